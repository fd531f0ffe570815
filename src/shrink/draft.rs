//! A spec of one case, as a TOML tree that can be edited and printed.

use toml::{Table, Value};

use crate::formula;
use crate::plan::Case;

#[derive(Clone, Debug, PartialEq)]
pub struct Draft {
    pub size: usize,
    /// Its `phase` is a table, not a list.
    pub tree: Value,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Key {
    Name(String),
    Index(usize),
}

pub type Path = Vec<Key>;

/// The keys that lead to a value, without the indices.
pub fn names(path: &[Key]) -> Vec<&str> {
    path.iter()
        .filter_map(|key| if let Key::Name(name) = key { Some(&**name) } else { None })
        .collect()
}

impl Draft {
    /// The case alone, with nothing that would excuse its failure.
    pub fn of(case: &Case) -> Self {
        let mut top: Table = case.spec.source.parse().expect("the spec has been read");
        let phases = match top.remove("phase") {
            Some(Value::Array(all)) => all,
            only => Vec::from_iter(only),
        };
        let position = case.spec.phases.iter().position(|it| std::ptr::eq(it, case.phase()));
        let mut phase = phases[position.unwrap_or(0)].as_table().cloned().unwrap_or_default();
        top.retain(|key, _| !["known", "tags", "description", "env"].contains(&key));
        phase.retain(|key, _| !["sweep", "spread", "description"].contains(&key));
        let env: Table = case.env().iter().map(|(k, v)| (k.clone(), v.as_str().into())).collect();
        top.extend((!env.is_empty()).then(|| ("env".to_owned(), env.into())));
        // A sweep of one keeps the case's name, from which its data is made.
        let swept = case.phase().sweep.iter().zip(&case.swept);
        let sweep: Table =
            swept.map(|(it, value)| (it.name.clone(), vec![spell(value)].into())).collect();
        phase.extend((!sweep.is_empty()).then(|| ("sweep".to_owned(), sweep.into())));
        top.insert("phase".to_owned(), phase.into());
        Self { size: case.size, tree: top.into() }
    }

    /// Of every value, parents first.
    pub fn paths(&self) -> Vec<Path> {
        fn walk(value: &Value, path: Path, all: &mut Vec<Path>) {
            let children: Vec<_> = match value {
                Value::Table(table) => {
                    table.iter().map(|(k, v)| (Key::Name(k.clone()), v)).collect()
                }
                Value::Array(items) => (0..).map(Key::Index).zip(items).collect(),
                _ => Vec::new(),
            };
            for (key, child) in children {
                let path = [&path[..], &[key]].concat();
                all.push(path.clone());
                walk(child, path, all);
            }
        }
        let mut all = Vec::new();
        walk(&self.tree, Path::new(), &mut all);
        all
    }

    pub fn get_mut(&mut self, path: &[Key]) -> Option<&mut Value> {
        path.iter().try_fold(&mut self.tree, |value, key| match key {
            Key::Name(name) => value.get_mut(name.as_str()),
            Key::Index(index) => value.get_mut(*index),
        })
    }

    pub fn get(&self, path: &[Key]) -> Option<&Value> {
        path.iter().try_fold(&self.tree, |value, key| match key {
            Key::Name(name) => value.get(name.as_str()),
            Key::Index(index) => value.get(*index),
        })
    }

    pub fn with(&self, path: &[Key], value: Value) -> Option<Self> {
        let mut changed = self.clone();
        *changed.get_mut(path)? = value;
        Some(changed)
    }

    pub fn without(&self, path: &[Key]) -> Option<Self> {
        let (mut changed, (last, parent)) = (self.clone(), path.split_last()?);
        match (changed.get_mut(parent)?, last) {
            (Value::Table(table), Key::Name(name)) => table.retain(|key, _| key != name),
            (Value::Array(items), Key::Index(index)) if *index < items.len() => {
                drop(items.remove(*index))
            }
            _ => return None,
        }
        Some(changed)
    }

    /// As people write specs: a step a line.
    pub fn text(&self) -> String {
        let entries = |table: &Table| -> String {
            table.iter().map(|(key, value)| format!("{}\n", entry(key, value, 0))).collect()
        };
        let (mut plain, mut sections) = (String::new(), String::new());
        for (key, value) in self.tree.as_table().into_iter().flatten() {
            match value {
                Value::Table(table) if key == "phase" => {
                    sections += &format!("\n[[phase]]\n{}", entries(table))
                }
                Value::Table(table) => sections += &format!("\n[{key}]\n{}", entries(table)),
                _ => plain += &(entry(key, value, 0) + "\n"),
            }
        }
        (plain + &sections).trim_start().to_owned()
    }
}

fn entry(key: &str, value: &Value, depth: usize) -> String {
    let is_bare = key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let key = if is_bare { key.to_owned() } else { Value::from(key).to_string() };
    format!("{key} = {}", inline(value, depth))
}

fn inline(value: &Value, depth: usize) -> String {
    match value {
        Value::Table(table) => {
            let entries: Vec<_> = table.iter().map(|(k, v)| entry(k, v, depth)).collect();
            format!("{{ {} }}", entries.join(", "))
        }
        Value::Array(items) if items.iter().any(Value::is_table) => {
            let indent = "  ".repeat(depth);
            let line = |item| format!("{indent}  {},\n", inline(item, depth + 1));
            format!("[\n{}{indent}]", items.iter().map(line).collect::<String>())
        }
        other => other.to_string(),
    }
}

/// A value as a spec would write it.
pub fn spell(value: &formula::Value) -> Value {
    fn formula(value: &formula::Value) -> String {
        match value {
            formula::Value::Text(text) => format!("'{text}'"),
            formula::Value::List(list) => {
                format!("[{}]", list.items.iter().map(formula).collect::<Vec<_>>().join(", "))
            }
            other => other.to_string(),
        }
    }
    match value {
        formula::Value::Bool(truth) => (*truth).into(),
        formula::Value::Int(number) if i64::try_from(*number).is_ok() => (*number as i64).into(),
        other => formula(other).into(),
    }
}
