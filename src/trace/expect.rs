//! Bounds, written as formulas, on the traced counts.

use super::format::Format;
use super::render::communicator_name;
use super::run::{Channel, Run};
use crate::diagnostic::{Diagnostic, Excerpt, Span};
use crate::formula::{Scope, Slot, Value};
use crate::problem::{Problem, Result, refuse};
use crate::report::text::counted;
use crate::spec::table::{Item, Table, parse_document};
use crate::spec::{BOUND_FIELDS, Binding, Bounds, keys};

/// Bounds are evaluated for every pair of ranks.
const MOST_RANKS: u32 = 16_384;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Counter {
    Messages,
    Bytes,
    Ranks,
}

#[derive(Debug)]
struct Expectation {
    counter: Counter,
    span: Span,
    /// By kind, whether it counts.
    kinds: Vec<bool>,
    communicator: String,
    bounds: Bounds,
}

#[derive(Debug)]
pub struct Expectations {
    path: String,
    text: String,
    world: String,
    scope: Scope,
    peer: Slot,
    names: Vec<Binding>,
    list: Vec<Expectation>,
}

impl Expectations {
    pub fn parse(path: &str, text: &str, format: &Format) -> Result<Self, Diagnostic> {
        Self::compile(path, text, format).map_err(|problem| problem.in_file(path, text))
    }

    fn compile(path: &str, text: &str, format: &Format) -> Result<Self> {
        let (document, what) = (parse_document(text)?, "a file of expectations");
        let top =
            Item { value: &document, source: text }.table()?.allow(&["let", "expect"], what)?;
        let tables = top.require("expect", what)?;
        if tables.items().is_empty() {
            return Err(tables.problem("nothing is expected"));
        }
        let mut scope = Scope::default();
        let names = top.bindings("let", &mut scope)?;
        let peer = scope.bind("peer")?;
        let read = |item: Item| Expectation::read(item.table()?, format, &mut scope);
        let list = tables.items().into_iter().map(read).collect::<Result<_>>()?;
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
        let Expectation { counter, kinds, bounds, .. } = expectation;
        let communicator = expectation.communicator.as_bytes();
        let sent = run.sent(|kind| kinds[kind]);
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
            for Binding { slot, formula, .. } in &self.names {
                values[*slot] = formula.eval(values)?;
            }
            for to in 0..side {
                values[self.peer] = (to as usize).into();
                if !bounds.applies(values)? {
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
                if let Some(broken) = bounds.first_broken(&Value::Int(count), values)? {
                    wrong += 1;
                    first.get_or_insert((from, to, count, broken));
                }
            }
        }
        if checked == 0 {
            let problem = Problem::new("this expectation applies to nothing");
            return Err(problem.note(format!("`where` holds for no rank and peer below {size}")));
        }
        Ok(first.map(|(from, to, count, broken)| {
            let what = match counter {
                Counter::Messages => format!("messages from rank {from} to rank {to}"),
                Counter::Bytes => format!("bytes from rank {from} to rank {to}"),
                Counter::Ranks => "ranks with records".into(),
            };
            let others = match checked {
                1 => String::new(),
                _ => format!(" (wrong for {wrong} of {})", counted(checked, "pair")),
            };
            let Excerpt { path, line, text, .. } =
                Excerpt::new(&self.path, &self.text, broken.span);
            let (expected, text) = (broken.expected, text.trim());
            format!(
                "FAIL {what}: expected {expected}, got {count}{others}\n  --> {path}:{line}: {text}"
            )
        }))
    }
}

impl Expectation {
    fn read(table: Table, format: &Format, scope: &mut Scope) -> Result<Self> {
        let keys =
            [&["counter", "kind", "communicator"][..], &keys::names(&[BOUND_FIELDS])].concat();
        let name = table.allow(&keys, "`expect`")?.require("counter", "`expect`")?;
        let counter = match name.text()? {
            "messages" => Counter::Messages,
            "bytes" => Counter::Bytes,
            "ranks" => Counter::Ranks,
            other => {
                let problem = name.problem(format!("a log has no counter `{other}`"));
                return Err(problem.hint("use messages, bytes or ranks"));
            }
        };
        let kinds: Vec<_> = format.kinds.iter().map(|kind| kind.name.as_str()).collect();
        let chosen = match table.get("kind") {
            None => format.kinds.iter().map(|kind| !kind.control).collect(),
            Some(kind) if kinds.contains(&kind.text()?) => {
                kinds.iter().map(|name| kind.text() == Ok(name)).collect()
            }
            Some(kind) => {
                let problem = kind.problem(format!("{} has no such kind", format.name));
                return Err(problem.hint(format!("use {}", kinds.join(", "))));
            }
        };
        let communicator = table.get("communicator").map_or(Ok(&*format.world), Item::text)?;
        let (span, communicator) = (name.span(), communicator.to_owned());
        Ok(Self {
            bounds: Bounds::read(table, &span, scope)?,
            counter,
            span,
            kinds: chosen,
            communicator,
        })
    }
}
