//! The accesses to one rank's part of a window, from all origins.

use super::journal::{Entry, Part, Period};
use crate::diagnostic::Span;
use crate::model::order::Order;
use crate::model::window::{Access, Action, Flaw, flaw};
use crate::problem::{Problem, Result};

pub struct History {
    /// An access's `step` is its index here and in `spans`.
    pub accesses: Vec<Access>,
    pub(super) spans: Vec<Span>,
}

impl Part {
    /// Takes the part's accesses out of `entries`, and refuses them if they are erroneous.
    pub fn history(&self, entries: &mut Vec<Entry>, order: &Order) -> Result<History> {
        let mut history = History { accesses: Vec::new(), spans: Vec::new() };
        let mut calls = Vec::new();
        for entry in entries.extract_if(.., |entry| entry.window == self.window.id) {
            let Entry { mut access, span, disp, is_direct, .. } = entry;
            let start = disp.saturating_mul(self.window.disp_unit).min(1 << 60);
            access.runs.iter_mut().for_each(|run| run.displacement += start);
            calls.extend((!is_direct).then_some(history.spans.len()));
            history.accesses.push(Access { step: history.spans.len() as u32, ..access });
            history.spans.push(span);
        }
        let size = self.window.memory.stream_bytes();
        if let Some(flaw) = flaw(size, &history.accesses, order) {
            return Err(self.refusal(&history, flaw));
        }
        for access in calls.into_iter().map(|index| &history.accesses[index]) {
            self.ensure_attached(&history, access, order)?;
            self.ensure_promises(&history, access, order)?;
        }
        Ok(history)
    }

    fn refusal(&self, history: &History, flaw: Flaw) -> Problem {
        let (rank, size) = (self.window.comm.world_rank(), self.window.memory.stream_bytes());
        match flaw {
            Flaw::Outside { access, byte } => history
                .label(
                    Problem::new(format!(
                        "this access reaches byte {byte}, outside rank {rank}'s window"
                    )),
                    access,
                )
                .label(&self.window.span, format!("the window has {size} bytes")),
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
        if !self.window.is_dynamic || access.runs.is_empty() || attached.any(|a| holds_all(&a.0)) {
            return Ok(());
        }
        let rank = self.window.comm.world_rank();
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
                let promise = format!("rank {} promises it", self.window.comm.world_rank());
                Err(history.label(problem, access).label(&period.span, promise))
            }
            _ => Ok(()),
        }
    }
}

impl History {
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
