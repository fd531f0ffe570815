//! `[[known]]`: failures that are the library's, and on record.

use std::cmp::Ordering;

use super::Spec;
use super::table::{Item, Table};
use crate::diagnostic::did_you_mean;
use crate::formula::Formula;
use crate::problem::Result;
use crate::report::event::Library;

#[derive(Debug)]
pub struct Known {
    pub libraries: Vec<LibraryPattern>,
    pub condition: Option<Formula>,
    pub reason: String,
    /// It depends on timing or on the CPU, so a pass does not mean that it is fixed.
    pub intermittent: bool,
}

/// `MPICH`, `MPICH 4.0`, `Open MPI < 5` or `Open MPI >= 4.1, < 5`.
#[derive(Clone, Debug)]
pub struct LibraryPattern {
    /// As it was written.
    pub text: String,
    name: String,
    /// A version, and how the library's may compare with it, digit for digit.
    limits: Vec<(Vec<u64>, &'static [Ordering])>,
}

/// Adds an entry to the phases that it names, or to all.
pub fn add(spec: &mut Spec, table: Table) -> Result<()> {
    let what = "`[[known]]`";
    let libraries = LibraryPattern::read_all(table.require("library", what)?)?;
    let reason = table.require("reason", what)?.text()?.trim();
    let intermittent = table.get("intermittent").map_or(Ok(false), Item::boolean)?;
    let mut wanted = Vec::new();
    for item in table.items("phase") {
        let (name, names) = (item.text()?, || spec.phases.iter().map(|phase| &phase.name));
        if !names().any(|known| known == name) {
            let problem = item.problem(format!("this spec has no phase `{name}`"));
            return Err(problem.maybe_hint(did_you_mean(name, names())));
        }
        wanted.push(name);
    }
    let is_wanted = |name: &str| table.get("phase").is_none() || wanted.contains(&name);
    for phase in spec.phases.iter_mut().filter(|phase| is_wanted(&phase.name)) {
        let mark = spec.scope.enter();
        phase.names.iter().try_for_each(|(name, slot)| spec.scope.reveal(name, *slot))?;
        let condition = table.formula("if", &mut spec.scope)?;
        spec.scope.leave(mark);
        let (libraries, reason) = (libraries.clone(), reason.to_owned());
        phase.known.push(Known { libraries, condition, reason, intermittent });
    }
    Ok(())
}

impl LibraryPattern {
    /// One pattern, or a list of them.
    pub fn read_all(item: Item) -> Result<Vec<Self>> {
        if item.items().is_empty() {
            return Err(item.problem("this list names no library"));
        }
        item.items().into_iter().map(Self::read).collect()
    }

    pub fn read(item: Item) -> Result<Self> {
        Self::parse(item.text()?).ok_or_else(|| {
            item.problem("this names no library and version").hint(
                "write `MPICH`, a version prefix as in `MPICH 4.0`, or a range as in \
                 `Open MPI >= 4.1, < 5`",
            )
        })
    }

    pub fn parse(text: &str) -> Option<Self> {
        use Ordering::*;
        const RELATIONS: [(&str, &[Ordering]); 7] = [
            ("<=", &[Less, Equal]),
            (">=", &[Greater, Equal]),
            ("==", &[Equal]),
            ("<", &[Less]),
            (">", &[Greater]),
            ("=", &[Equal]),
            ("", &[Equal]),
        ];
        let starts_version = |&(at, c): &(usize, char)| {
            "<>=".contains(c) || (c.is_ascii_digit() && text[..at].ends_with([' ', '-']))
        };
        let split = text.char_indices().find(starts_version).map_or(text.len(), |found| found.0);
        let (name, limits) = text.split_at(split);
        let limit = |limit: &str| {
            let (version, allowed) = RELATIONS
                .iter()
                .find_map(|(sign, allowed)| Some((limit.trim().strip_prefix(sign)?, *allowed)))?;
            let digits = version.trim().split('.').map(|number| number.parse().ok());
            Some((digits.collect::<Option<_>>()?, allowed))
        };
        let limits = limits.split_terminator(',').map(limit).collect::<Option<_>>()?;
        Some(Self { text: text.trim().to_owned(), name: squeezed(name), limits })
            .filter(|pattern| !pattern.name.is_empty())
    }

    pub fn matches(&self, library: &Library) -> bool {
        let numbers = library.version.split(|c: char| !c.is_ascii_digit() && c != '.').next();
        let numbers = || numbers.unwrap_or("").split('.').map(|number| number.parse().unwrap_or(0));
        let holds = |(version, allowed): &(Vec<u64>, &[Ordering])| {
            let own = numbers().chain(std::iter::repeat(0)).take(version.len());
            allowed.contains(&own.cmp(version.iter().copied()))
        };
        squeezed(&library.name) == self.name && self.limits.iter().all(holds)
    }
}

/// `Open MPI`, `OpenMPI` and `open-mpi` are one name.
fn squeezed(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).collect::<String>().to_lowercase()
}
