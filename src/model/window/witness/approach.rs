//! Which of several ranks' accumulates come before the next reads of their place.
//!
//! They commute, so a read only tells how many of each rank's it has seen. The fewest that give
//! some read its value lead to the earliest one. A maximum and its like need no search: any is
//! right that no read would notice as too early.

use rustc_hash::FxHashSet;

use super::lane::{Ahead, Lane};
use super::stretch::Stretch;
use crate::model::random::mix;
use crate::model::window::{Access, Bytes};
use crate::model::{Basic, Operation, Predefined};

/// The steps that a search needs to begin, and that it may spend on each read after its first.
pub const STAKE: usize = 5000;
/// Only so many bytes of each access guide the search. It is a multiple of every type's extent.
const LOOKED_AT: usize = 64;
/// Values of no more bytes are alike by chance in a long history. A way to a read of one is only
/// trusted if it leads on through more reads.
const NARROW: usize = 8;
const NARROW_READS: usize = 64;

/// Deeds in their order, each with its lane.
type Way<'a> = Vec<(usize, &'a Ahead)>;

pub struct Search<'a> {
    operation: Predefined,
    basic: Basic,
    stretches: Vec<Stretch<'a>>,
    /// How many a way should pass.
    reads: usize,
    /// The steps that are left, and how few may be.
    patience: &'a mut usize,
    floor: usize,
    way: Way<'a>,
    /// The first way that has passed the most reads, and their number.
    best: (Way<'a>, usize),
    /// Hashes of how far each stretch was taken after a read.
    seen: FxHashSet<u64>,
}

fn needs_search(operation: Predefined) -> bool {
    matches!(operation, Predefined::Sum | Predefined::Prod | Predefined::Bxor | Predefined::Lxor)
}

impl<'a> Search<'a> {
    /// `head` could be next to change its place, which is one array. `None` if no search helps.
    pub fn new(
        head: &Ahead,
        lanes: impl Iterator<Item = (usize, &'a Lane<'a>)>,
        patience: &'a mut usize,
    ) -> Option<Self> {
        let Access { action, runs, .. } = &head.deed.access;
        let operation = action.operation().filter(|it| *it != Predefined::Replace)?;
        let is_ambiguous = needs_search(operation) && runs[0].bytes() <= NARROW;
        if action.reads() && !is_ambiguous {
            return None;
        }
        let reads = if is_ambiguous { NARROW_READS } else { 1 };
        let mut stretches =
            Vec::from_iter(lanes.map(|lane| Stretch::new(lane, head, operation, reads)));
        stretches.retain(|it| !it.deeds.is_empty());
        *patience = patience.saturating_sub(stretches.iter().map(|it| it.deeds.len()).sum());
        let (basic, (floor, way, best, seen)) = (runs[0].basic, Default::default());
        Some(Self { operation, basic, stretches, reads, patience, floor, way, best, seen })
    }

    /// It ends halfway through the reads that can be reached, so that the rest vouch for it.
    pub fn way_from(mut self, held: &[u8]) -> Way<'a> {
        let held = &held[..held.len().min(LOOKED_AT)];
        if !needs_search(self.operation) {
            return self.unnoticed(held.len());
        }
        self.explore(held, 0);
        let (mut way, reads) = self.best;
        let mut places = (0..way.len()).filter(|at| way[*at].1.wants.is_some());
        way.truncate(places.nth(reads.saturating_sub(1) / 2).map_or(0, |at| at + 1));
        way
    }

    fn after(&self, held: &[u8], access: &Access) -> Bytes {
        let mut result = Bytes::from_slice(&access.operand[..held.len()]);
        let combined = Operation::Predefined(self.operation).combine(self.basic, held, &mut result);
        combined.expect("only a user's operation can fail");
        result
    }

    /// The first accumulate that would not change what any of the next reads has found.
    fn unnoticed(&self, length: usize) -> Way<'a> {
        let found: Vec<_> =
            self.stretches.iter().filter_map(|it| it.found()?.get(..length)).collect();
        let is_unnoticed = |term: &Ahead| {
            !found.is_empty()
                && term.wants.is_none()
                && found.iter().all(|found| *self.after(found, &term.deed.access) == **found)
        };
        let heads = self.stretches.iter().map(|it| (it.lane, it.deeds[0]));
        heads.filter(|it| is_unnoticed(it.1)).take(1).collect()
    }

    /// Whether the way, which has just passed so many reads, leads through all that it should.
    /// `None` if patience has run out.
    fn explore(&mut self, held: &[u8], passed: usize) -> Option<bool> {
        // A value can come back by chance, and then all of a later rank's deeds fit here too.
        let due = self.stretches.iter().filter_map(|it| Some(it.read()?.deed.clock)).min();
        if passed > 1 && due.is_some_and(|due| self.stretches.iter().any(|it| it.is_past(due))) {
            return Some(false);
        }
        if passed > self.best.1 {
            self.floor = self.patience.saturating_sub(STAKE);
            self.best = (self.way.clone(), passed);
        }
        let state = self.stretches.iter().fold(0, |hash, it| mix(hash, it.taken as u64));
        if passed == self.reads || !self.seen.insert(state) {
            return Some(passed == self.reads);
        }
        let with_reads = self.stretches.iter().filter(|it| it.found().is_some());
        let Some(fewest) = with_reads.map(Stretch::terms).min() else { return Some(false) };
        // Where the terms are alike, as in a counter, the rank whose read is nearest must go first.
        let number = |bytes: &[u8]| self.basic.read(bytes)[0].to_f64();
        let distance = |found| (number(found) - number(held)).abs();
        let mut order = Vec::from_iter(0..self.stretches.len());
        order.sort_by_cached_key(|at| {
            self.stretches[*at].found().map_or(f64::MAX, distance).to_bits()
        });
        for count in fewest..=self.stretches.iter().map(Stretch::terms).sum() {
            if self.spread(held, passed, &order, count)? {
                return Some(true);
            }
        }
        Some(false)
    }

    /// The same, if `count` accumulates come first, from these stretches.
    fn spread(&mut self, held: &[u8], passed: usize, from: &[usize], count: usize) -> Option<bool> {
        *self.patience = self.patience.checked_sub(1).filter(|left| *left >= self.floor)?;
        for at in 0..if count == 0 { self.stretches.len() } else { from.len() } {
            let index = if count == 0 { at } else { from[at] };
            let stretch = &self.stretches[index];
            let fits = |it: &&Ahead| match count {
                0 => it.wants.is_some() && it.deed.access.fetched.starts_with(held),
                _ => it.wants.is_none(),
            };
            let Some(next) = stretch.next().filter(fits) else { continue };
            let access = &next.deed.access;
            let is_alike = access.action.operation() == Some(self.operation);
            let result = if is_alike { self.after(held, access) } else { held.into() };
            self.way.push((stretch.lane, next));
            self.stretches[index].taken += 1;
            let leads_through = match count {
                0 => self.explore(&result, passed + 1)?,
                _ => self.spread(&result, passed, &from[at..], count - 1)?,
            };
            if leads_through {
                return Some(true);
            }
            self.stretches[index].taken -= 1;
            self.way.pop();
        }
        Some(false)
    }
}
