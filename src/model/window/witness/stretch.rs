//! A lane's next accumulates to one place and the reads among them, as far as a search has come.

use super::lane::{Ahead, Lane};
use crate::model::Predefined;
use crate::model::window::Action;

pub struct Stretch<'a> {
    pub lane: usize,
    pub deeds: Vec<&'a Ahead>,
    pub taken: usize,
}

impl<'a> Stretch<'a> {
    /// It has `head`'s place, and ends after so many reads or at a change of another kind.
    pub fn new(
        (index, lane): (usize, &'a Lane),
        head: &Ahead,
        operation: Predefined,
        mut reads: usize,
    ) -> Self {
        let is_here =
            |it: &&Ahead| it.place == head.place && it.deed.access.runs == head.deed.access.runs;
        let mut deeds = Vec::new();
        for next in lane.reached().take_while(is_here) {
            let action = next.deed.access.action;
            if reads == 0 || !(action == Action::Accumulate(operation) || action.reads()) {
                break;
            }
            deeds.push(next);
            let is_foreign = next.changes && action.operation() != Some(operation);
            reads -= if is_foreign { reads } else { usize::from(action.reads()) };
        }
        Self { lane: index, deeds, taken: 0 }
    }

    pub fn next(&self) -> Option<&'a Ahead> {
        self.deeds.get(self.taken).copied()
    }

    /// How many accumulates are left before its next read or its end.
    pub fn terms(&self) -> usize {
        self.deeds[self.taken..].iter().take_while(|it| it.wants.is_none()).count()
    }

    pub fn read(&self) -> Option<&'a Ahead> {
        self.deeds.get(self.taken + self.terms()).copied()
    }

    pub fn found(&self) -> Option<&'a [u8]> {
        self.read().map(|it| &it.deed.access.fetched[..])
    }

    /// Whether a deed that was taken began after this time, as an earlier reading of the clock did.
    pub fn is_past(&self, clock: u64) -> bool {
        let mut clocks = self.deeds[..self.taken].iter().rev().map(|it| it.deed.clock);
        let last = clocks.next();
        clocks.find(|earlier| Some(*earlier) != last).is_some_and(|earlier| earlier > clock)
    }
}
