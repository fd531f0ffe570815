//! Plans loops ahead: one iteration where all make the same calls, and otherwise many at once.

use std::rc::Rc;

use super::planner::Frame;
use super::{Effect, Op, Planner};
use crate::calls::OpenEpochs;
use crate::problem::{Problem, Result};

/// A loop with no more iterations left is planned to its end.
const FEW: usize = 16;
/// With more left, a loop is worth more than the one around it.
const MANY: usize = 1000;
/// The first iterations may differ, since they make the datatypes.
const TRIES: u8 = 3;
/// The most work and ops of one tape, which bounds its memory.
const HEAVIEST: i64 = 30_000;

/// Ops that are planned ahead, with the loops among them unrolled.
#[derive(Default)]
pub struct Tape {
    pub ops: Vec<Rc<Op>>,
    /// For each op, the variables of those loops.
    pub positions: Vec<Rc<str>>,
    /// Whether each iteration that is left makes these calls too.
    pub repeats: bool,
}

/// If it is the same before and after an iteration, the next makes the same calls.
#[derive(PartialEq)]
pub(crate) struct Footing {
    lasting_changes: u64,
    epochs: OpenEpochs,
}

/// The rank is before one of the first iterations of a loop that may repeat itself.
pub(crate) struct Lap {
    /// Tells the loop from the other open ones.
    pub level: usize,
    pub is_first: bool,
    pub footing: Footing,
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
        while self.is_between_steps() {
            if let Some(lap) = self.begin_lap() {
                return Ok(Some(self.record(&lap)));
            }
            if (FEW + 1..=MANY).contains(&self.iterations_left()) {
                return Ok(Some(self.unroll()));
            }
            self.step().map_err(|problem| self.locate(problem))?;
        }
        Ok(None)
    }

    /// For a caller that makes no tapes: call it before each `advance`, and `pass_lap` after a lap.
    #[inline]
    pub(crate) fn lap(&mut self) -> Result<Option<Lap>> {
        while self.is_between_steps() {
            if let Some(lap) = self.begin_lap() {
                return Ok(Some(lap));
            }
            self.step().map_err(|problem| self.locate(problem))?;
        }
        Ok(None)
    }

    /// Leaves out so many of the iterations that are left, and goes on.
    pub(crate) fn pass_lap(&mut self, skipped: usize) -> Result<()> {
        if let Some(Frame::Loop { next, .. }) = self.frames.last_mut() {
            *next += skipped;
        }
        self.step().map_err(|problem| self.locate(problem))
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

    /// Those of the innermost loop that have not begun.
    pub fn iterations_left(&self) -> usize {
        match self.frames.last() {
            Some(Frame::Loop { next, length, .. }) => length - next,
            _ => 0,
        }
    }

    /// Whether the rank is before an iteration of a loop that may repeat itself for over `least`.
    #[inline]
    fn may_repeat(&self, least: usize) -> bool {
        matches!(self.frames.last(), Some(Frame::Loop { node, depth, next, length, tries, .. })
            if *tries < TRIES && length - next > least && !node.reads(node.loops[*depth].slot))
    }

    #[inline]
    fn is_between_steps(&self) -> bool {
        self.ready.is_empty() && !self.frames.is_empty()
    }

    /// A loop that reads its name uses up its tries, so that it is not searched for that each time.
    #[inline]
    fn begin_lap(&mut self) -> Option<Lap> {
        let may_repeat = self.may_repeat(FEW);
        let Some(Frame::Loop { tries, .. }) = self.frames.last_mut() else { return None };
        *tries = if may_repeat { *tries + 1 } else { TRIES };
        let is_first = *tries == 1;
        may_repeat.then(|| Lap { level: self.frames.len(), is_first, footing: self.footing() })
    }

    fn footing(&self) -> Footing {
        let lasting_changes = self.version - self.epoch_changes;
        Footing { lasting_changes, epochs: self.state.open_epochs() }
    }

    /// Plans the next iteration, or as much of it as is wise.
    fn record(&mut self, lap: &Lap) -> Tape {
        let fences = self.state.fences();
        let (tape, is_whole) = self.plan_within(lap.level, MANY);
        // A fence's op has its number in it.
        let is_alike = lap.footing == self.footing() && fences == self.state.fences();
        Tape { repeats: is_whole && is_alike, ..tape }
    }

    /// Plans the rest of the loop, or as much of it as is wise. Where ranks share cores, planning
    /// between the calls would run from a cold cache.
    fn unroll(&mut self) -> Tape {
        self.plan_within(self.frames.len() - 1, FEW).0
    }

    /// Plans until the rank is back in `level` frames, and says whether it got there. It stops
    /// before a loop that may repeat itself for over `least` iterations.
    fn plan_within(&mut self, level: usize, least: usize) -> (Tape, bool) {
        let (mut tape, fuel, mut position) = (Tape::default(), self.fuel.left(), None);
        let is_whole = loop {
            position.take_if(|_| matches!(self.frames.last(), Some(Frame::Loop { .. })));
            if let Err(problem) = self.step() {
                self.replay.problem = Some(self.locate(problem));
                break false;
            }
            // The executor must hand a mark to its caller.
            if self.ready.iter().any(|op| matches!(op.effect, Effect::Mark(_))) {
                break false;
            }
            if !self.ready.is_empty() {
                let inner = || Rc::<str>::from(self.position_within(level..self.frames.len()));
                let position = position.get_or_insert_with(inner).clone();
                tape.ops.extend(self.ready.drain(..));
                tape.positions.resize(tape.ops.len(), position);
            }
            if self.frames.len() == level {
                break true;
            }
            if fuel - self.fuel.left() + tape.ops.len() as i64 > HEAVIEST || self.may_repeat(least)
            {
                break false;
            }
        };
        self.replay.level = Some(level);
        (tape, is_whole)
    }
}
