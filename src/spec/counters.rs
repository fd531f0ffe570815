//! How a spec names counters, directly and in `[counters]`.

use super::keys;
use super::table::{Item, Table};
use crate::calls::{Field, FieldKind};
use crate::diagnostic::did_you_mean;
use crate::formula::{Scope, Slot, Value};
use crate::model::spec_spelling;
use crate::problem::Result;

/// What may stand beside a counter's name, in `[counters]` and in `expect`.
pub const SOURCE_FIELDS: &[Field] = &[
    Field::new(
        "counter",
        "An MPI_T performance variable, `papi:EVENT`, `net:INTERFACE:STATISTIC` or \
         `qmpi:TOOL:INSTANCE:CALL`. A pattern (`*`, `?`, `{a,b}`) gives the sum of its matches. In \
         `expect` also a name from `[counters]`, or a list of counters to bound alike.",
    )
    .kind(FieldKind::Text)
    .required(),
    Field::new("class", "The MPI_T class, such as `level`, where two variables share a name.")
        .kind(FieldKind::Text),
    Field::new("scale", "What one count is worth: 4 makes bytes of InfiniBand's words.")
        .default("1"),
];

/// MPI_T's classes of performance variables.
pub const CLASSES: [&str; 10] = [
    "state",
    "level",
    "size",
    "percentage",
    "highwatermark",
    "lowwatermark",
    "counter",
    "aggregate",
    "timer",
    "generic",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    MpiT,
    Papi,
    Network,
    Qmpi,
}

impl Origin {
    pub const ALL: [Self; 4] = [Self::MpiT, Self::Papi, Self::Network, Self::Qmpi];

    pub fn prefix(self) -> &'static str {
        ["", "papi:", "net:", "qmpi:"][self as usize]
    }
}

/// A counter, or a pattern of them, of the library or the machine.
#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    pub origin: Origin,
    /// Without the origin's prefix.
    pub name: String,
    pub class: Option<&'static str>,
    pub scale: f64,
}

/// An entry of `[counters]`.
#[derive(Debug)]
pub struct NamedCounter {
    pub name: String,
    /// Where bounds find its value on each rank.
    pub slot: Slot,
    /// The first that every rank has is used.
    pub alternatives: Vec<Source>,
}

impl Source {
    /// `table` holds the name's `class` and `scale`.
    pub fn read(name: Item, table: Option<Table>) -> Result<Self> {
        let text = name.text()?.trim();
        let (origin, bare) = match text.split_once(':') {
            None => (Origin::MpiT, text),
            Some((prefix, rest)) => {
                let is_named = |it: &Origin| it.prefix() == format!("{}:", prefix.to_lowercase());
                let unknown = || {
                    name.problem(format!("there is no source of counters named `{prefix}`"))
                        .hint("write `papi:`, `net:` or `qmpi:`, or nothing for an MPI_T variable")
                };
                (Origin::ALL.into_iter().find(is_named).ok_or_else(unknown)?, rest)
            }
        };
        const LONGEST: usize = 500;
        if bare.is_empty() || bare.len() > LONGEST || bare.contains(char::is_control) {
            return Err(
                name.problem(format!("a counter's name is one line of 1 to {LONGEST} bytes"))
            );
        }
        let key = |key| table.and_then(|table| table.get(key));
        let class = key("class").map(|item| class(item, origin)).transpose()?;
        let positive = |scale: f64| scale > 0.0;
        let scale =
            key("scale").map_or(Ok(1.0), |it| constant(it, positive, "a number above 0"))?;
        Ok(Self { origin, name: bare.to_owned(), class, scale })
    }

    pub fn is_pattern(&self) -> bool {
        self.name.contains(['*', '?', '{'])
    }

    pub fn matches(&self, name: &str) -> bool {
        if self.is_pattern() { fast_glob::glob_match(&self.name, name) } else { self.name == name }
    }
}

impl std::fmt::Display for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}{}", self.origin.prefix(), self.name)
    }
}

fn class(item: Item, origin: Origin) -> Result<&'static str> {
    if origin != Origin::MpiT {
        return Err(item.problem("only an MPI_T variable has a class"));
    }
    let name = spec_spelling(item.text()?);
    let name = name.trim_start_matches("t_pvar_class_");
    CLASSES.into_iter().find(|class| *class == name).ok_or_else(|| {
        item.problem(format!("MPI_T has no class `{name}`"))
            .hint(format!("its classes are `{}`", CLASSES.join("`, `")))
            .maybe_hint(did_you_mean(name, CLASSES))
    })
}

/// A number that is the same at every size.
pub(super) fn constant(item: Item, is_valid: fn(f64) -> bool, wanted: &str) -> Result<f64> {
    let mut scope = Scope::default();
    let formula = item.formula(&mut scope)?;
    let mut values = vec![Value::Unset; scope.values(None, 0).len()];
    let number = formula.get(&mut values, Value::float).ok().filter(|number| is_valid(*number));
    number.ok_or_else(|| item.problem(format!("expected {wanted}")))
}

pub(super) fn read_named(table: Table, scope: &mut Scope) -> Result<Vec<NamedCounter>> {
    let alternative = |item: Item| match item.table() {
        Err(_) => Source::read(item, None),
        Ok(table) => {
            let table = table.allow(&keys::names(&[SOURCE_FIELDS]), "a counter")?;
            Source::read(table.require("counter", "this entry")?, Some(table))
        }
    };
    let mut named = Vec::new();
    for (name, span, item) in table.entries() {
        if scope.find(name).is_some() || matches!(name, "peer" | "i") || item.items().is_empty() {
            return Err(item.problem(format!("`{name}` needs a counter, and a name of its own")));
        }
        let mark = scope.enter();
        let slot = scope.bind(name).map_err(|problem| problem.at(&span))?;
        scope.leave(mark);
        let alternatives = item.items().into_iter().map(alternative).collect::<Result<_>>()?;
        named.push(NamedCounter { name: name.to_owned(), slot, alternatives });
    }
    Ok(named)
}
