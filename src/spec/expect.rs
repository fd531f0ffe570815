//! `[[phase.expect]]`: bounds on counters, and what must be read for them.

use std::rc::Rc;

use super::bounds::{BOUND_FIELDS, Bounds};
use super::counters::{NamedCounter, Origin, SOURCE_FIELDS, Source, constant};
use super::keys;
use super::table::{Item, Table};
use crate::calls::Field;
use crate::diagnostic::Span;
use crate::formula::{Formula, Scope, Slot};
use crate::problem::{Problem, Result};

/// Every key of an `expect`.
pub const EXPECT_FIELDS: &[&[Field]] = &[SOURCE_FIELDS, BOUND_FIELDS, OWN_FIELDS];

const OWN_FIELDS: &[Field] = &[
    Field::new("bind", "The object that an MPI_T variable counts for; a step may make it.")
        .default("world"),
    Field::new("change", "False bounds the second reading itself, not its change.").default("true"),
    Field::new("each", "Bound each match of a pattern, not their sum.").default("false"),
    Field::new("noisy", "The values vary between runs: keep them out of snapshots.")
        .default("false"),
    Field::new(
        "pass",
        "Grades the phase: it passes if the bound holds in this share of its cases.",
    ),
    Field::new("warn", "Below `pass`, the share down to which the verdict is `warn`."),
];

/// All that a phase says about counters.
#[derive(Debug, Default)]
pub struct Watch {
    /// What each rank reads.
    pub probes: Vec<Probe>,
    pub counters: Vec<Counter>,
    /// The formulas of `bind`, each once.
    pub objects: Vec<Formula>,
    pub expectations: Vec<Expectation>,
}

#[derive(Debug, PartialEq)]
pub struct Probe {
    pub source: Source,
    pub manner: Manner,
}

/// How a source is read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Manner {
    /// In `objects`.
    pub object: Option<usize>,
    pub change: bool,
    pub each: bool,
}

#[derive(Debug, PartialEq)]
pub struct Counter {
    /// As reports show it.
    pub name: String,
    /// In `probes`. The first that every rank has is used.
    pub alternatives: Vec<usize>,
}

#[derive(Debug)]
pub struct Expectation {
    /// The counter's name in the file.
    pub span: Span,
    /// In `counters`.
    pub counter: usize,
    pub manner: Manner,
    pub bounds: Rc<Bounds>,
    /// The slots of `peer` and `i`.
    pub peer: Slot,
    pub element: Slot,
    /// The names from `[counters]` that the bounds read, each with its place in `counters`.
    pub others: Vec<(Slot, usize)>,
    pub noisy: bool,
    pub grade: Option<Grade>,
}

/// Shares from 0 to 1.
#[derive(Clone, Copy, Debug)]
pub struct Grade {
    pub pass: f64,
    pub warn: f64,
}

impl Watch {
    /// `scope` has the phase's names.
    pub(super) fn read(phase: Table, named: &[NamedCounter], scope: &mut Scope) -> Result<Self> {
        let mut watch = Self::default();
        for item in phase.items("expect") {
            let mark = scope.enter();
            watch.add(
                item.table()?.allow(&keys::names(EXPECT_FIELDS), "`expect`")?,
                named,
                scope,
            )?;
            scope.leave(mark);
        }
        Ok(watch)
    }

    fn add(&mut self, table: Table, named: &[NamedCounter], scope: &mut Scope) -> Result<()> {
        let names = table.require("counter", "`expect`")?;
        if names.items().is_empty() {
            return Err(names.problem("this list has no counter, so it would test nothing"));
        }
        let flag = |key, default| table.get(key).map_or(Ok(default), Item::boolean);
        let object = table
            .formula("bind", scope)?
            .map(|formula| position_or_push(&mut self.objects, formula, |a, b| a.text == b.text));
        let manner = Manner { object, change: flag("change", true)?, each: flag("each", false)? };
        let (bounds, peer, element) = read_bounds(table, &names.span(), named, scope)?;
        let mut others = Vec::new();
        for other in named.iter().filter(|other| bounds.user_of(other.slot).is_some()) {
            let manner = Manner { each: false, ..manner };
            others.push((other.slot, self.counter(&other.name, &other.alternatives, manner)));
        }
        let (bounds, noisy, grade) = (Rc::new(bounds), flag("noisy", false)?, grade(table)?);
        for name in names.items() {
            let (label, sources) = sources(name, table, named)?;
            if object.is_some() && sources.iter().any(|source| source.origin != Origin::MpiT) {
                return Err(name.problem("only an MPI_T variable can have `bind`"));
            }
            let (span, counter) = (name.span(), self.counter(&label, &sources, manner));
            let (bounds, others) = (bounds.clone(), others.clone());
            self.expectations.push(Expectation {
                span,
                counter,
                manner,
                bounds,
                peer,
                element,
                others,
                noisy,
                grade,
            });
        }
        Ok(())
    }

    fn counter(&mut self, name: &str, sources: &[Source], manner: Manner) -> usize {
        let probe = |source: &Source| {
            position_or_push(&mut self.probes, Probe { source: source.clone(), manner }, Probe::eq)
        };
        let alternatives = sources.iter().map(probe).collect();
        let counter = Counter { name: name.to_owned(), alternatives };
        position_or_push(&mut self.counters, counter, Counter::eq)
    }

    /// What sets this way of reading a counter apart from the usual one: ` of half`.
    pub fn suffix(&self, Probe { source, manner }: &Probe) -> String {
        let class = source.class.map(|class| format!(" ({class})"));
        let object = manner.object.map(|object| format!(" of {}", self.objects[object].text));
        let reading = (!manner.change).then(|| " as last read".to_owned());
        [class, object, reading].into_iter().flatten().collect()
    }
}

/// With the slots of `peer` and `i`.
fn read_bounds(
    table: Table,
    span: &Span,
    named: &[NamedCounter],
    scope: &mut Scope,
) -> Result<(Bounds, Slot, Slot)> {
    let (peer, element) = (scope.reserve(), scope.reserve());
    let counters = named.iter().map(|counter| (counter.name.as_str(), counter.slot));
    let mut hiding = Vec::new();
    for (name, slot) in counters.chain([("peer", peer), ("i", element)]) {
        hiding.extend(scope.find(name).map(|_| (name, slot)));
        scope.reveal(name, slot)?;
    }
    let bounds = Bounds::read(table, span, scope)?;
    if let Some((name, user)) = hiding.iter().find_map(|it| Some((it.0, bounds.user_of(it.1)?))) {
        return Err(Problem::new(format!("`{name}` has its own meaning in `expect`"))
            .at(&user.span)
            .hint(format!("give your `{name}` another name")));
    }
    let reads_counter = |it: &&Formula| named.iter().any(|counter| it.uses.contains(&counter.slot));
    match bounds.condition.as_ref().filter(reads_counter) {
        Some(condition) => Err(Problem::new("`where` cannot read a counter").at(&condition.span)),
        None => Ok((bounds, peer, element)),
    }
}

fn sources(name: Item, table: Table, named: &[NamedCounter]) -> Result<(String, Vec<Source>)> {
    let text = name.text()?.trim();
    let Some(counter) = named.iter().find(|counter| counter.name == text) else {
        let source = Source::read(name, Some(table))?;
        return Ok((source.to_string(), vec![source]));
    };
    match table.get("class").or(table.get("scale")) {
        Some(key) => Err(key.problem(format!("this belongs to `{text}` in `[counters]`"))),
        None => Ok((counter.name.clone(), counter.alternatives.clone())),
    }
}

fn grade(table: Table) -> Result<Option<Grade>> {
    let share = |key| {
        let is_share = |share| share > 0.0 && share <= 1.0;
        table.get(key).map(|it| constant(it, is_share, "a share above 0 and up to 1")).transpose()
    };
    let (pass, warn) = (share("pass")?, share("warn")?);
    let grade = Grade { pass: pass.unwrap_or(1.0), warn: warn.or(pass).unwrap_or(1.0) };
    match table.get("warn") {
        Some(item) if grade.warn > grade.pass => Err(item.problem("`warn` cannot exceed `pass`")),
        _ => Ok(pass.or(warn).map(|_| grade)),
    }
}

fn position_or_push<T>(list: &mut Vec<T>, item: T, same: fn(&T, &T) -> bool) -> usize {
    list.iter().position(|known| same(known, &item)).unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    })
}
