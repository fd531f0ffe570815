//! Bounds, written as formulas, on the traced counts.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use serde::Deserialize;
use toml::Spanned;

use super::TomlFile;
use super::format::Format;
use super::render::{communicator_name, plural};
use super::run::{Channel, Run};
use crate::diagnostic::{Diagnostic, Excerpt, Span};
use crate::formula::{Formula, Scope, Slot, Value};
use crate::problem::{Problem, Result, refuse};

/// Bounds are evaluated for every pair of ranks.
const MOST_RANKS: u32 = 16_384;

type Written = Spanned<toml::Value>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    #[serde(default, rename = "let")]
    names: BTreeMap<String, Written>,
    expect: Spanned<Vec<Table>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    counter: Spanned<Counter>,
    kind: Option<Spanned<String>>,
    communicator: Option<String>,
    #[serde(rename = "where")]
    condition: Option<Written>,
    min: Option<Written>,
    max: Option<Written>,
    equals: Option<Written>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Counter {
    Messages,
    Bytes,
    Ranks,
}

#[derive(Debug)]
struct Bound {
    words: &'static str,
    accepts: fn(Ordering) -> bool,
    formula: Formula,
}

#[derive(Debug)]
struct Expectation {
    counter: Counter,
    span: Span,
    /// By kind, whether it counts.
    counted: Vec<bool>,
    communicator: String,
    condition: Option<Formula>,
    bounds: Vec<Bound>,
}

#[derive(Debug)]
pub struct Expectations {
    path: String,
    text: String,
    world: String,
    scope: Scope,
    peer: Slot,
    names: Vec<(Slot, Formula)>,
    list: Vec<Expectation>,
}

impl Expectations {
    pub fn parse(path: &str, text: &str, format: &Format) -> Result<Self, Diagnostic> {
        let document = TomlFile { path, text }.deserialize()?;
        Self::compile(path, text, format, document).map_err(|problem| problem.in_file(path, text))
    }

    fn compile(path: &str, text: &str, format: &Format, document: Document) -> Result<Self> {
        if document.expect.get_ref().is_empty() {
            return Err(Problem::new("nothing is expected").at(&document.expect.span()));
        }
        let mut scope = Scope::default();
        let mut written: Vec<_> = document.names.into_iter().collect();
        written.sort_by_key(|(_, value)| value.span().start);
        let mut names = Vec::new();
        for (name, value) in written {
            let formula = formula(value.get_ref(), value.span(), &mut scope)?;
            names.push((scope.bind(&name).map_err(|problem| problem.at(&value.span()))?, formula));
        }
        let peer = scope.bind("peer")?;
        let tables = document.expect.into_inner().into_iter();
        let list = tables.map(|table| Expectation::new(table, format, &mut scope));
        let list = list.collect::<Result<_>>()?;
        let (path, text, world) = (path.into(), text.into(), format.world.clone());
        Ok(Self { path, text, world, scope, peer, names, list })
    }

    pub(super) fn count(&self) -> u64 {
        self.list.len() as u64
    }

    /// A description of each expectation that does not hold.
    pub(super) fn failures(&self, run: &Run) -> Result<Vec<String>, Diagnostic> {
        let failure = |expectation: &Expectation| {
            let failure = self.failure(expectation, run);
            failure.map_err(|problem| problem.at(&expectation.span).in_file(&self.path, &self.text))
        };
        self.list.iter().filter_map(|expectation| failure(expectation).transpose()).collect()
    }

    fn failure(&self, expectation: &Expectation, run: &Run) -> Result<Option<String>> {
        let Expectation { counter, counted, condition, bounds, .. } = expectation;
        let communicator = expectation.communicator.as_bytes();
        let sent = run.sent(|kind| counted[kind]);
        let mut ranks = run.members(communicator);
        if expectation.communicator == self.world {
            ranks.extend(run.ranks());
        }
        let peers = sent.keys().filter(|on| on.communicator == communicator).map(|on| on.to);
        let size = match peers.chain(ranks.last().copied()).max() {
            None => refuse!("the logs have no records in {}", communicator_name(communicator)),
            Some(MOST_RANKS..) => refuse!("counts can be bounded on at most {MOST_RANKS} ranks"),
            Some(last) => last + 1,
        };

        let side = if *counter == Counter::Ranks { 1 } else { size };
        let (mut checked, mut wrong, mut first) = (0, 0, None);
        for from in 0..side {
            let values = &mut self.scope.values(Some(from as usize), size as usize);
            for (slot, formula) in &self.names {
                values[*slot] = formula.eval(values)?;
            }
            for to in 0..side {
                values[self.peer] = (to as usize).into();
                if !condition.as_ref().map_or(Ok(true), |only| only.get(values, Value::truth))? {
                    continue;
                }
                let totals = sent.get(&Channel { communicator, from, to });
                let (messages, bytes) = totals.copied().unwrap_or_default();
                let count = match counter {
                    Counter::Messages => messages.into(),
                    Counter::Bytes => bytes as i128,
                    Counter::Ranks => ranks.len() as i128,
                };
                checked += 1;
                if let Some(broken) = first_broken(bounds, count, values)? {
                    wrong += 1;
                    first.get_or_insert((from, to, count, broken));
                }
            }
        }
        if checked == 0 {
            let problem = Problem::new("this expectation applies to nothing");
            return Err(problem.note(format!("`where` holds for no rank and peer below {size}")));
        }
        Ok(first.map(|(from, to, count, (bound, limit))| {
            let what = match counter {
                Counter::Messages => format!("messages from rank {from} to rank {to}"),
                Counter::Bytes => format!("bytes from rank {from} to rank {to}"),
                Counter::Ranks => "ranks with records".into(),
            };
            let others = match checked {
                1 => String::new(),
                _ => format!(" (wrong for {wrong} of {})", plural(checked, "pair")),
            };
            let Excerpt { path, line, text, .. } =
                Excerpt::new(&self.path, &self.text, bound.formula.span.clone());
            let (words, text) = (bound.words, text.trim());
            format!("FAIL {what}: expected {words}{limit}, got {count}{others}\n  --> {path}:{line}: {text}")
        }))
    }
}

/// With its value.
fn first_broken<'a>(
    bounds: &'a [Bound],
    count: i128,
    values: &mut [Value],
) -> Result<Option<(&'a Bound, Value)>> {
    for bound in bounds {
        let (order, limit) = bound.formula.get(values, |limit| match limit {
            Value::Int(exact) => Ok((Some(count.cmp(exact)), limit.clone())),
            Value::Float(real) => Ok(((count as f64).partial_cmp(real), limit.clone())),
            _ => Err(limit.is_not("a number")),
        })?;
        if !order.is_some_and(bound.accepts) {
            return Ok(Some((bound, limit)));
        }
    }
    Ok(None)
}

impl Expectation {
    fn new(table: Table, format: &Format, scope: &mut Scope) -> Result<Self> {
        let span = table.counter.span();
        let mut parse = |written: Option<Written>| {
            written.map(|written| formula(written.get_ref(), written.span(), scope)).transpose()
        };
        let mut bounds = Vec::new();
        for (written, words, accepts) in [
            (table.min, "at least ", Ordering::is_ge as fn(_) -> _),
            (table.max, "at most ", Ordering::is_le),
            (table.equals, "", Ordering::is_eq),
        ] {
            bounds.extend(parse(written)?.map(|formula| Bound { words, accepts, formula }));
        }
        if bounds.is_empty() {
            let problem = Problem::new("this expectation has no bound").at(&span);
            return Err(problem.hint("add `min`, `max` or `equals`"));
        }
        let names: Vec<_> = format.kinds.iter().map(|kind| kind.name.as_str()).collect();
        let counted = match &table.kind {
            None => format.kinds.iter().map(|kind| !kind.control).collect(),
            Some(kind) if names.contains(&kind.get_ref().as_str()) => {
                names.iter().map(|name| name == kind.get_ref()).collect()
            }
            Some(kind) => {
                let problem = Problem::new(format!("{} has no such kind", format.name));
                return Err(problem.at(&kind.span()).hint(format!("use {}", names.join(", "))));
            }
        };
        Ok(Self {
            counter: table.counter.into_inner(),
            communicator: table.communicator.unwrap_or_else(|| format.world.clone()),
            condition: parse(table.condition)?,
            span,
            counted,
            bounds,
        })
    }
}

fn formula(written: &toml::Value, span: Span, scope: &mut Scope) -> Result<Formula> {
    let value = match written {
        toml::Value::String(text) => {
            return Formula::parse(text, span.start + 1..span.end - 1, scope);
        }
        toml::Value::Array(items) => {
            let items = items.iter().map(|item| formula(item, span.clone(), scope));
            return Ok(Formula::list(items.collect::<Result<_>>()?, span));
        }
        &toml::Value::Integer(value) => value.into(),
        &toml::Value::Float(value) => Value::Float(value),
        &toml::Value::Boolean(value) => Value::Bool(value),
        _ => return Err(Problem::new("expected a formula or a number").at(&span)),
    };
    Ok(Formula::literal(value, span))
}
