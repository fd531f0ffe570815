//! `[[tool]]`: a chain of QMPI tools. It reaches the ranks as environment variables, so that a spec
//! with tools gets a job of its own, as one with `[env]` does.

use super::table::{Item, Table};
use super::{EnvVariable, Spec, keys};
use crate::calls::{self, Field, FieldKind};
use crate::diagnostic::did_you_mean;
use crate::formula::Scope;
use crate::model::spec_spelling;
use crate::problem::Result;

pub const TOOL_FIELDS: &[Field] = &[
    Field::new("name", "The tool's name. Each repeat of a name is another instance of that tool.")
        .kind(FieldKind::Text)
        .required(),
    Field::new("hooks", "The calls that it intercepts: those of steps, and `init_thread`.")
        .kind(FieldKind::Text)
        .required(),
];

/// The runner needs a C function for each distinct tool, and for each distinct hook.
pub const MOST_NAMES: usize = 128;
/// MPICH's list of the tools' names.
pub const LIST: &str = "MPIR_CVAR_QMPI_TOOL_LIST";
/// The calls of each.
const HOOKS: &str = "MPISPEC_QMPI_HOOKS";

pub struct Tool {
    pub name: String,
    pub hooks: Vec<String>,
}

impl Tool {
    /// The chain of this process's job, outermost first.
    pub fn from_environment() -> Vec<Self> {
        let (Ok(names), Ok(hooks)) = (std::env::var(LIST), std::env::var(HOOKS)) else {
            return Vec::new();
        };
        let tool = |(name, hooks): (&str, &str)| Self {
            name: name.to_owned(),
            hooks: hooks.split(',').map(str::to_owned).collect(),
        };
        names.split(':').zip(hooks.split(':')).map(tool).collect()
    }
}

impl Spec {
    pub fn has_tools(&self) -> bool {
        self.env.iter().any(|variable| variable.name == HOOKS)
    }
}

/// Adds the variables that describe the spec's chain, if it has one.
pub(super) fn read(top: Table, env: &mut Vec<EnvVariable>, scope: &mut Scope) -> Result<()> {
    let (mut names, mut chain) = (Vec::new(), Vec::new());
    let mut distinct: [rustc_hash::FxHashSet<String>; 2] = Default::default();
    for item in top.items("tool") {
        let table = item.table()?.allow(&keys::names(&[TOOL_FIELDS]), "a tool")?;
        let (name, hooks) =
            (name(table.require("name", "a tool")?)?, table.require("hooks", "a tool")?);
        let mut calls = hooks.items().into_iter().map(hook).collect::<Result<Vec<_>>>()?;
        calls.sort();
        calls.dedup();
        if calls.is_empty() {
            return Err(hooks.problem("this tool hooks no call, so it would test nothing"));
        }
        distinct[0].insert(name.to_owned());
        distinct[1].extend(calls.iter().cloned());
        if distinct.iter().any(|names| names.len() > MOST_NAMES) {
            let limit = format!("{MOST_NAMES} different tools and {MOST_NAMES} different hooks");
            return Err(item.problem(format!("a chain may have {limit} at most")));
        }
        if env.iter().any(|variable| [LIST, HOOKS].contains(&variable.name.as_str())) {
            return Err(item.problem(format!("`[[tool]]` sets {LIST}; take it out of `[env]`")));
        }
        names.push(name);
        chain.push(calls.join(","));
    }
    if !names.is_empty() {
        env.extend([(LIST, names.join(":")), (HOOKS, chain.join(":"))].map(|(name, value)| {
            let (name, values) = (name.to_owned(), vec![value]);
            EnvVariable { name, values, slot: scope.reserve(), group: None }
        }));
    }
    Ok(())
}

fn name(item: Item<'_>) -> Result<&str> {
    let name = item.text()?.trim();
    let is_word = name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    match is_word && (1..=100).contains(&name.len()) {
        true => Ok(name),
        false => Err(item.problem("a tool's name is 1 to 100 letters, digits, `_` and `-`")),
    }
}

fn hook(item: Item) -> Result<String> {
    let name = spec_spelling(item.text()?);
    // The hooks forward integers and pointers, and these two return a `double`.
    let is_hookable = |name: &String, call: &calls::Call| {
        !call.needs.has(calls::Needs::NO_FUNCTION) && !matches!(&**name, "wtime" | "wtick")
    };
    let hookable = || {
        let calls = calls::spellings().filter(|(name, call, _)| is_hookable(name, call));
        calls.map(|(name, ..)| name).chain(["init_thread".to_owned()])
    };
    if !hookable().any(|known| known == name) {
        let problem = item.problem(format!("there is no call `{name}` to hook"));
        return Err(problem.maybe_hint(did_you_mean(&name, hookable())));
    }
    Ok(calls::find(&name).map_or(name.clone(), |(call, form)| form.spell(call.name)))
}
