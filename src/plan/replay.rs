//! Finds the loops whose iterations all make the same calls, so that only one need be planned.

use std::rc::Rc;

use super::planner::Frame;
use super::{Effect, Op, Planner};
use crate::problem::{Problem, Result};

/// A loop with no more iterations left is planned to its end.
const FEW: usize = 16;
/// With more left, a loop is worth more than the one around it.
const MANY: usize = 1000;
/// The first iterations may differ, since they make the datatypes.
const TRIES: u8 = 3;
/// The most work and ops of one iteration, which bounds the memory of its tape.
const HEAVIEST: i64 = 30_000;

/// Ops that are planned ahead: one iteration or its start, with the loops inside it unrolled.
#[derive(Default)]
pub struct Tape {
    pub ops: Vec<Rc<Op>>,
    /// For each op, the variables of those inner loops.
    pub positions: Vec<Rc<str>>,
    /// Whether each iteration that is left makes these calls too.
    pub repeats: bool,
}

#[derive(Default)]
pub(super) struct Replay {
    /// While a tape is out, the rank is only in so many of the frames.
    pub level: Option<usize>,
    /// What stopped the planning of that tape.
    problem: Option<Problem>,
}

impl Planner {
    /// Call it before each `advance`, and make the ops of a tape that it gives. If that `repeats`,
    /// make them again for as long as `next_iteration` is true.
    #[inline]
    pub fn repetition(&mut self) -> Result<Option<Tape>> {
        self.replay.level = None;
        self.replay.problem.take().map_or(Ok(()), Err)?;
        while self.ready.is_empty() && !self.frames.is_empty() {
            if self.begins_recording() {
                return Ok(Some(self.record()));
            }
            self.step().map_err(|problem| self.locate(problem))?;
        }
        Ok(None)
    }

    /// Nothing reads the loop's name, so it is not set.
    #[inline]
    pub fn next_iteration(&mut self) -> bool {
        match self.frames.last_mut() {
            Some(Frame::Loop { next, length, .. }) if *next < *length => *next += 1,
            _ => return false,
        }
        true
    }

    /// Of the loop that is being replayed, after the current one.
    pub fn iterations_left(&self) -> usize {
        match self.frames.last() {
            Some(Frame::Loop { next, length, .. }) => length - next,
            _ => 0,
        }
    }

    /// Whether the rank is before an iteration of a loop that may repeat itself for over `least`.
    #[inline]
    fn may_repeat(&self, least: usize) -> bool {
        matches!(self.frames.last(), Some(Frame::Loop { node, depth, next, length, recorded, .. })
            if *recorded < TRIES && length - next > least && !node.reads(node.loops[*depth].slot))
    }

    /// Counts the try, so that a loop that reads its name is not searched for it each time.
    #[inline]
    fn begins_recording(&mut self) -> bool {
        let may_repeat = self.may_repeat(FEW);
        if let Some(Frame::Loop { recorded, .. }) = self.frames.last_mut() {
            *recorded = if may_repeat { *recorded + 1 } else { TRIES };
        }
        may_repeat
    }

    /// Plans the next iteration, or as much of it as is wise.
    fn record(&mut self) -> Tape {
        let lasting_changes = |planner: &Self| planner.version - planner.epoch_changes;
        let (before, fuel) = ((lasting_changes(self), self.state.open_epochs()), self.fuel.left());
        let (mut tape, level) = (Tape::default(), self.frames.len());
        loop {
            if let Err(problem) = self.step() {
                self.replay.problem = Some(self.locate(problem));
                break;
            }
            // The executor must hand a mark to its caller.
            if self.ready.iter().any(|op| matches!(op.effect, Effect::Mark(_))) {
                break;
            }
            if !self.ready.is_empty() {
                let position = Rc::from(self.position_within(level..self.frames.len()));
                tape.ops.extend(self.ready.drain(..));
                tape.positions.resize(tape.ops.len(), position);
            }
            if self.frames.len() == level {
                tape.repeats = before == (lasting_changes(self), self.state.open_epochs());
                break;
            }
            if fuel - self.fuel.left() + tape.ops.len() as i64 > HEAVIEST || self.may_repeat(MANY) {
                break;
            }
        }
        self.replay.level = Some(level);
        tape
    }
}
