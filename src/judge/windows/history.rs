//! All the accesses to one rank's part of a window, and whether they are erroneous.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::journal::Journal;
use super::log::{Reader, Told};
use super::part::{Part, Parts, Period};
use crate::diagnostic::Span;
use crate::model::order::Order;
use crate::model::window::{Access, Action, Deed, Flaw, flaw};
use crate::problem::{Problem, Result};

pub struct History<'a> {
    pub part: &'a Part,
    /// An access's `step` is its index here and in `spans`.
    pub accesses: Vec<Access>,
    pub(super) spans: Vec<Span>,
    /// The indices of those that are no load and no store.
    calls: Vec<usize>,
}

/// The history of every part, by rank, from the journals of a simulation.
pub fn histories(journals: &mut BTreeMap<usize, Journal>) -> Result<Vec<History<'_>>> {
    journals.values_mut().for_each(Journal::seal);
    let journals = &*journals;
    let mut by_target: BTreeMap<_, _> =
        journals.iter().map(|(rank, journal)| (*rank, History::of_each(&journal.parts))).collect();
    for (origin, journal) in journals {
        for (target, log) in &journal.logs {
            if let Some(histories) = by_target.get_mut(target) {
                let find = |window| Ok(journals[target].parts.find(window));
                History::add(
                    histories,
                    Reader::new(&journal.spool, &log.reel.chunks, *origin, find),
                    |_| true,
                )?;
            }
        }
    }
    Ok(by_target.into_values().flatten().collect())
}

impl<'a> History<'a> {
    pub(super) fn new(part: &'a Part) -> Self {
        Self { part, accesses: Vec::new(), spans: Vec::new(), calls: Vec::new() }
    }

    pub(super) fn of_each(parts: &'a Parts) -> Vec<Self> {
        parts.all.iter().map(Self::new).collect()
    }

    /// Adds the accesses of one origin that it `keeps` to the histories of their target's parts.
    pub(super) fn add(
        histories: &mut [Self],
        mut log: Reader,
        mut keeps: impl FnMut(&Deed) -> bool,
    ) -> Result<()> {
        let mut unflushed = FxHashMap::<usize, Vec<usize>>::default();
        while let Some(told) = log.read()? {
            match told {
                Told::Access { deed, .. } if !keeps(&deed) => {}
                Told::Access { deed, span, is_direct, awaits_flush } => {
                    let history = &mut histories[deed.window];
                    let index = history.accesses.len();
                    history.accesses.push(Access { step: index as u32, ..deed.access });
                    history.spans.push(span);
                    history.calls.extend((!is_direct).then_some(index));
                    if awaits_flush {
                        unflushed.entry(deed.window).or_default().push(index);
                    }
                }
                Told::Flush { window, at } => {
                    let flushed = unflushed.remove(&window).unwrap_or_default();
                    flushed
                        .into_iter()
                        .for_each(|index| histories[window].accesses[index].completed = at);
                }
            }
        }
        Ok(())
    }

    /// Refuses accesses that are erroneous.
    pub fn verify(&self, order: &Order) -> Result<()> {
        let part = self.part;
        if let Some(flaw) = flaw(part.bytes, &self.accesses, order) {
            return Err(part.refusal(self, flaw));
        }
        for index in self.calls.iter().filter(|_| !part.has_forgotten) {
            part.ensure_attached(self, &self.accesses[*index], order)?;
            part.ensure_promises(self, &self.accesses[*index], order)?;
        }
        Ok(())
    }

    fn label(&self, problem: Problem, access: &Access) -> Problem {
        let verb = match access.action {
            Action::Read => "reads",
            Action::Write => "writes",
            Action::Accumulate(_) | Action::Fetch(_) => "accumulates",
            Action::CompareAndSwap => "swaps",
        };
        problem.label(&self.spans[access.step as usize], format!("rank {} {verb}", access.origin()))
    }
}

impl Part {
    fn refusal(&self, history: &History, flaw: Flaw) -> Problem {
        let (rank, size) = (self.rank, self.bytes);
        match flaw {
            Flaw::Outside { access, byte } => history
                .label(
                    Problem::new(format!(
                        "this access reaches byte {byte}, outside rank {rank}'s window"
                    )),
                    access,
                )
                .label(&self.span, format!("the window has {size} bytes")),
            Flaw::Conflict { accesses, byte, why } => {
                let problem = Problem::new(format!(
                    "these accesses conflict at byte {byte} of rank {rank}'s window"
                ));
                let problem =
                    accesses.into_iter().fold(problem, |p, access| history.label(p, access));
                problem.note(why).hint(
                    "complete one before the other begins (a fence, or a flush or an unlock and then \
                     a barrier), or use exclusive locks",
                )
            }
        }
    }

    fn ensure_attached(&self, history: &History, access: &Access, order: &Order) -> Result<()> {
        let lasts = |period: &Period| {
            period.from.before(access.issued, order)
                && period.until.is_none_or(|until| access.completed.before(until, order))
        };
        let mut attached = self.attachments.iter().filter(|attachment| lasts(&attachment.1));
        let holds_all = |bytes: &std::ops::Range<i64>| {
            let mut runs = access.runs.iter();
            runs.all(|run| {
                bytes.start <= run.displacement
                    && run.displacement + run.bytes() as i64 <= bytes.end
            })
        };
        if !self.is_dynamic || access.runs.is_empty() || attached.any(|a| holds_all(&a.0)) {
            return Ok(());
        }
        let rank = self.rank;
        let problem = Problem::new(format!(
            "this access is not within memory that rank {rank} surely has attached"
        ));
        Err(history
            .label(problem, access)
            .hint("order `win_attach` before it, and `win_detach` after it"))
    }

    fn ensure_promises(&self, history: &History, access: &Access, order: &Order) -> Result<()> {
        let is_over =
            |period: &Period| period.until.is_some_and(|until| until.before(access.issued, order));
        match self.unwritten.get(self.unwritten.partition_point(is_over)) {
            Some(period)
                if access.action.writes() && !access.completed.before(period.from, order) =>
            {
                let problem = Problem::new("this access breaks a promise of `mode_noput`");
                let promise = format!("rank {} promises it", self.rank);
                Err(history.label(problem, access).label(&period.span, promise))
            }
            _ => Ok(()),
        }
    }
}
