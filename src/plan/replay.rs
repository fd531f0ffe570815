//! Finds the loops whose iterations all make the same calls, so that only one need be planned.

use std::rc::Rc;

use super::planner::Frame;
use super::{Effect, Op, Planner};
use crate::calls::OpenEpochs;
use crate::problem::Result;

/// A loop with no more iterations left is planned to its end.
const FEW: usize = 16;
/// With more left, a loop is worth more than the one around it.
const MANY: usize = 1000;
/// The first iterations may differ, since they make the datatypes.
const TRIES: u8 = 3;
/// The most work and ops of one iteration, which bounds the memory of its tape.
const HEAVIEST: i64 = 30_000;

/// The ops of one iteration, with the loops inside it unrolled.
#[derive(Default)]
pub struct Tape {
    pub ops: Vec<Rc<Op>>,
    /// For each op, the variables of those inner loops.
    pub positions: Vec<Rc<str>>,
}

/// An iteration so far, and how things stood at its start.
pub(super) struct Recording {
    tape: Tape,
    /// The loop is the last of so many frames.
    level: usize,
    lasting_changes: u64,
    epochs: OpenEpochs,
    fuel: i64,
}

impl Planner {
    /// Call it before each `advance`. If the rank is between two iterations of a loop, and all that
    /// are left make the same calls, this gives them; make them while `next_iteration` is true.
    #[inline]
    pub fn repetition(&mut self) -> Result<Option<Tape>> {
        while self.ready.is_empty() && !self.frames.is_empty() {
            if let Some(tape) = self.between_iterations() {
                return Ok(Some(tape));
            }
            self.step().map_err(|problem| self.locate(problem))?;
            if self.recording.is_some() && !self.ready.is_empty() {
                self.record();
            }
        }
        Ok(None)
    }

    #[inline]
    pub fn next_iteration(&mut self) -> bool {
        let Some(Frame::Loop { node, depth, over, next, length, .. }) = self.frames.last_mut()
        else {
            return false;
        };
        if next == length {
            return false;
        }
        self.values[node.loops[*depth].slot] = over.item(*next);
        *next += 1;
        true
    }

    /// Of the loop that is being replayed, after the current one.
    pub fn iterations_left(&self) -> usize {
        match self.frames.last() {
            Some(Frame::Loop { next, length, .. }) => length - next,
            _ => 0,
        }
    }

    #[inline]
    fn between_iterations(&mut self) -> Option<Tape> {
        let (level, lasting_changes) = (self.frames.len(), self.version - self.epoch_changes);
        let Some(Frame::Loop { node, depth, next, length, recorded, .. }) = self.frames.last_mut()
        else {
            return None;
        };
        if let Some(last) = self.recording.take_if(|recording| recording.level == level)
            && last.lasting_changes == lasting_changes
            && last.epochs == self.state.open_epochs()
        {
            return Some(last.tape);
        }
        let least = if self.recording.is_some() { MANY } else { FEW };
        if *recorded < TRIES && *length - *next > least {
            *recorded += 1;
            if !node.reads(node.loops[*depth].slot) {
                let (tape, epochs, fuel) =
                    (Tape::default(), self.state.open_epochs(), self.fuel.left());
                self.recording = Some(Recording { tape, level, lasting_changes, epochs, fuel });
            }
        }
        None
    }

    fn record(&mut self) {
        let Some(mut recording) = self.recording.take() else { return };
        let (position, tape) =
            (Rc::from(self.position_within(recording.level)), &mut recording.tape);
        tape.ops.extend(self.ready.iter().cloned());
        tape.positions.resize(tape.ops.len(), position);
        let weight = recording.fuel - self.fuel.left() + tape.ops.len() as i64;
        // The executor must hand a mark to its caller.
        let has_mark = self.ready.iter().any(|op| matches!(op.effect, Effect::Mark(_)));
        self.recording = (weight <= HEAVIEST && !has_mark).then_some(recording);
    }
}
