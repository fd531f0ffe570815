//! The ways to make a spec simpler. Each looks at one place, and need not leave the spec valid.

use std::ops::Range;

use toml::Value;

use super::draft::{Draft, Key, names, spell};
use crate::formula::{self, Formula, Scope};

pub type Edit = fn(&Draft, &[Key]) -> Option<Draft>;

/// Keys whose values are not formulas.
const TEXTS: [&str; 8] = ["name", "call", "as", "key", "env", "counters", "expect", "library"];

fn is_formula(path: &[Key]) -> bool {
    !names(path).iter().any(|name| TEXTS.contains(name))
}

pub fn drop_step(draft: &Draft, path: &[Key]) -> Option<Draft> {
    matches!((path.last()?, draft.get(path)?), (Key::Index(_), Value::Table(_)))
        .then(|| draft.without(path))?
}

/// An option, a loop, a condition, a name or a setting.
pub fn drop_key(draft: &Draft, path: &[Key]) -> Option<Draft> {
    let is_inner =
        names(path).iter().rev().skip(1).any(|name| ["expect", "counters"].contains(name));
    let is_loop = names(path).last() == Some(&"for");
    (!is_inner && (is_loop || matches!(path.last()?, Key::Name(_)))).then(|| draft.without(path))?
}

/// What cannot change the calls that are made, or make a bound untrue.
pub fn drop_unused(draft: &Draft, path: &[Key]) -> Option<Draft> {
    match (&names(path)[..], path.last()?) {
        (["phase", "expect"], _) | (["let" | "counters", _], Key::Name(_)) => draft.without(path),
        _ => None,
    }
}

/// Puts a group's steps in its place.
pub fn unwrap_group(draft: &Draft, path: &[Key]) -> Option<Draft> {
    let (Key::Index(index), parent) = path.split_last()? else { return None };
    let steps = draft.get(path)?.as_table().filter(|group| group.len() == 1)?.get("steps")?;
    let mut changed = draft.clone();
    changed.get_mut(parent)?.as_array_mut()?.splice(*index..=*index, steps.as_array()?.clone());
    Some(changed)
}

/// The names and numbers in a formula.
pub fn words(text: &str) -> Vec<Range<usize>> {
    let mut at = 0;
    let pieces = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let ranges = pieces.map(|word| {
        let start = at;
        at += word.len() + text[start + word.len()..].chars().next().map_or(0, char::len_utf8);
        start..start + word.len()
    });
    ranges.filter(|range| !range.is_empty()).collect()
}

/// Writes the value of a name from `let` or `sweep` wherever it is used.
pub fn inline_name(draft: &Draft, path: &[Key]) -> Option<Draft> {
    let [scope @ .., Key::Name(kind), Key::Name(name)] = path else { return None };
    let value = match (kind.as_str(), draft.get(path)?) {
        ("let", value) => value,
        ("sweep", value) => value.get(0)?,
        _ => return None,
    };
    let text = match value {
        Value::String(text) if words(text).len() == 1 => text.clone(),
        Value::String(text) => format!("({text})"),
        Value::Integer(_) | Value::Boolean(_) | Value::Float(_) => value.to_string(),
        _ => return None,
    };
    let mut changed = draft.without(path)?;
    for user in
        changed.paths().into_iter().filter(|user| user.starts_with(scope) && is_formula(user))
    {
        let Some(Value::String(formula)) = changed.get_mut(&user) else { continue };
        if formula.trim() == name {
            *changed.get_mut(&user)? = value.clone();
            continue;
        }
        for word in words(formula).into_iter().rev() {
            if formula[word.clone()] == *name {
                formula.replace_range(word, &text);
            }
        }
    }
    Some(changed)
}

/// Replaces a formula that is the same on all ranks by its value.
pub fn evaluate(draft: &Draft, path: &[Key]) -> Option<Draft> {
    let text = draft.get(path)?.as_str().filter(|_| is_formula(path))?;
    let mut scope = Scope::default();
    let formula = Formula::parse(text, 0..0, &mut scope).ok()?;
    match formula.eval(&mut scope.values(None, draft.size)).ok()? {
        value @ (formula::Value::Int(_) | formula::Value::Bool(_)) => {
            draft.with(path, spell(&value))
        }
        _ => None,
    }
}

pub fn plain_type(draft: &Draft, path: &[Key]) -> Option<Draft> {
    let Key::Name(name) = path.last()? else { return None };
    (name.ends_with("type") && is_formula(path)).then(|| draft.with(path, "int".into()))?
}

/// The numbers at a place: itself, or those in its formula.
pub fn numbers(draft: &Draft, path: &[Key]) -> Vec<u64> {
    match draft.get(path).filter(|_| is_formula(path)) {
        Some(Value::Integer(number)) => Vec::from_iter(u64::try_from(*number).ok()),
        Some(Value::String(text)) => {
            words(text).into_iter().filter_map(|at| text[at].parse().ok()).collect()
        }
        _ => Vec::new(),
    }
}

/// With another value for one of `numbers`.
pub fn set_number(draft: &Draft, path: &[Key], which: usize, number: u64) -> Option<Draft> {
    let Value::String(text) = draft.get(path)? else {
        return draft.with(path, (number as i64).into());
    };
    let mut places = words(text).into_iter().filter(|at| text[at.clone()].parse::<u64>().is_ok());
    let mut changed = text.clone();
    changed.replace_range(places.nth(which)?, &number.to_string());
    draft.with(path, changed.into())
}
