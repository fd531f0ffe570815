//! A guard's timekeeping: when a rank is overdue, and whether it was stuck or only slow.

use std::time::Duration;

use super::folder::Ending;
use super::options::Conduct;
use super::position::{Position, Stage};

/// Each of these is a time since the turn began.
#[derive(Default)]
pub struct Clock {
    now: Duration,
    /// When this rank was last seen to begin an op.
    own_op: Option<Duration>,
    /// The same for any rank.
    any_op: Duration,
    abandoned_for: Duration,
}

/// Whether the case has less time than `--timeout`, since it may well hang.
pub fn is_shortened(position: &Position, conduct: &Conduct) -> bool {
    position.timeout < conduct.timeout
}

impl Clock {
    pub fn advance(&mut self, passed: Duration, position: &Position) {
        self.now += passed;
        if position.stage == Stage::Abandoned {
            self.abandoned_for += passed;
        }
    }

    pub fn note_own_op(&mut self) {
        self.own_op = Some(self.now);
        self.note_any_op();
    }

    pub fn note_any_op(&mut self) {
        self.any_op = self.now;
    }

    pub fn is_at_work(&self, position: &Position) -> bool {
        let is_recent = |time| self.now - time < position.timeout / 4;
        position.stage == Stage::Steps && self.own_op.is_some_and(is_recent)
    }

    /// A shortened timeout only saves the wait for a hang, so it runs while no rank gets on.
    pub fn overdue(&self, position: &Position, conduct: &Conduct) -> Option<Ending> {
        let longest = position.timeout.max(conduct.timeout);
        let late = if self.now > longest {
            Some(Ending::TimedOut(longest))
        } else {
            (self.now - self.any_op > position.timeout).then_some(Ending::Stalled)
        };
        match position.stage {
            Stage::Abandoned if late.is_some() || self.abandoned_for > conduct.grace() => {
                Some(Ending::Stranded)
            }
            _ => late,
        }
    }
}
