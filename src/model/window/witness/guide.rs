//! Leads the play along the ways that searches find, in a time in proportion to the history.

use std::collections::VecDeque;

use super::approach::{STAKE, Search};
use super::lane::{Ahead, Lane};

/// Steps of search that each deed earns, and the most that can be saved up.
const INCOME: usize = 200;
const SAVINGS: usize = 1_000_000;

pub struct Guide {
    patience: usize,
    /// What is left of the last way: the lane and the serial number of each change.
    way: VecDeque<(usize, u64)>,
}

impl Guide {
    pub fn new() -> Self {
        Self { patience: SAVINGS, way: VecDeque::new() }
    }

    pub fn earn(&mut self) {
        self.patience = (self.patience + INCOME).min(SAVINGS);
    }

    /// The lane to go on with, where `head` could be next to change its place, which holds `held`.
    /// `order` has the lanes with a move, by their clocks.
    pub fn next_lane(
        &mut self,
        head: &Ahead,
        held: &[u8],
        lanes: &[Lane],
        order: impl Iterator<Item = usize>,
    ) -> Option<usize> {
        let is_due = |&(lane, serial): &(usize, u64)| {
            let next = lanes[lane].reached().next();
            next.is_some_and(|it| it.place == head.place && it.deed.access.issued.serial == serial)
        };
        if !self.way.front().is_some_and(is_due) {
            self.way.clear();
            if self.patience < STAKE {
                return None;
            }
            let lanes = order.map(|index| (index, &lanes[index]));
            let way = Search::new(head, lanes, &mut self.patience)?.way_from(held);
            let changes = way.into_iter().filter(|(_, it)| it.changes);
            self.way.extend(changes.map(|(lane, it)| (lane, it.deed.access.issued.serial)));
        }
        self.way.pop_front().map(|(lane, _)| lane)
    }
}
