//! Which of several ranks' accumulates come before the next read of their place.
//!
//! They commute, so a read only tells how many of each rank's it has seen. The fewest that give
//! some read its value lead to the earliest one. A maximum and its like need no search: any is
//! right that no read would notice as too early.

use super::lane::{Ahead, Lane};
use crate::model::window::{Access, Action, Bytes};
use crate::model::{Basic, Operation, Predefined};

/// Steps of search that each deed earns, and the most that can be saved up.
const INCOME: usize = 200;
const SAVINGS: usize = 1_000_000;
/// No search begins with less.
const STAKE: usize = 5000;
/// Only so many bytes of each access guide the search. It is a multiple of every type's extent.
const LOOKED_AT: usize = 64;

/// Keeps the time of all searches in proportion to the length of the history.
pub struct Patience(usize);

impl Patience {
    pub fn new() -> Self {
        Self(SAVINGS)
    }

    pub fn earn(&mut self) {
        self.0 = (self.0 + INCOME).min(SAVINGS);
    }

    fn spend(&mut self, steps: usize) -> Option<()> {
        self.0 = self.0.saturating_sub(steps);
        (self.0 > 0).then_some(())
    }
}

/// A lane's next accumulates to the place, and what the read after them has found there.
struct Stretch<'a> {
    lane: usize,
    operands: Vec<&'a [u8]>,
    found: Option<&'a [u8]>,
    taken: usize,
}

struct Search<'a> {
    operation: Predefined,
    basic: Basic,
    stretches: Vec<Stretch<'a>>,
    patience: &'a mut Patience,
}

/// The lane to go on with, where `head` could change its place next, which holds `held`.
/// `lanes` are in the order of their clocks.
pub fn first_step<'a>(
    head: &'a Ahead,
    held: &[u8],
    lanes: impl Iterator<Item = (usize, &'a Lane<'a>)>,
    patience: &'a mut Patience,
) -> Option<usize> {
    let Access { action, runs, .. } = &head.deed.access;
    let operation = action.operation().filter(|it| *it != Predefined::Replace)?;
    if patience.0 < STAKE {
        return None;
    }
    let length = held.len().min(LOOKED_AT);
    let held = &held[..length];
    let is_here = |it: &&Ahead| it.place == head.place && it.deed.access.runs == *runs;
    let mut stretches = Vec::new();
    for (lane, deeds) in lanes {
        let mut accesses = deeds.reached().take_while(is_here).map(|it| &it.deed.access).peekable();
        let is_term = |access: &&Access| access.action == Action::Accumulate(operation);
        let terms = std::iter::from_fn(|| accesses.next_if(is_term));
        let operands: Vec<_> = terms.map(|access| &access.operand[..length]).collect();
        let found = accesses.next().filter(|it| it.action.reads()).map(|it| &it.fetched[..length]);
        patience.spend(operands.len())?;
        stretches.push(Stretch { lane, operands, found, taken: 0 });
    }
    let reads = stretches.iter().filter(|it| it.found.is_some());
    let fewest = reads.map(|it| it.operands.len().max(1)).min()?;
    let most = stretches.iter().map(|it| it.operands.len()).sum();
    let mut search = Search { operation, basic: runs[0].basic, stretches, patience };
    if !matches!(
        operation,
        Predefined::Sum | Predefined::Prod | Predefined::Bxor | Predefined::Lxor
    ) {
        return if action.reads() { None } else { search.unnoticed() };
    }
    // A value can come back by chance, and then a later rank's accesses fit here too.
    let earliest = &search.stretches[0];
    let own = earliest
        .operands
        .iter()
        .fold(Bytes::from_slice(held), |sum, term| search.after(&sum, term));
    if !earliest.operands.is_empty() && earliest.found == Some(&own) {
        return Some(earliest.lane);
    }
    if action.reads() {
        return None;
    }
    // Where the terms are alike, as in a counter, the rank whose read is nearest must go first.
    let number = |bytes: &[u8]| runs[0].basic.read(bytes)[0].to_f64();
    let distance = |it: &Stretch| it.found.map_or(f64::MAX, |it| (number(it) - number(held)).abs());
    search.stretches.sort_by_cached_key(|it| distance(it).to_bits());
    for count in fewest..=most {
        if search.reaches_a_read(held, 0, count)? {
            return search.stretches.iter().find(|it| it.taken > 0).map(|it| it.lane);
        }
    }
    None
}

impl Search<'_> {
    fn after(&self, held: &[u8], operand: &[u8]) -> Bytes {
        let mut result = Bytes::from_slice(operand);
        let combined = Operation::Predefined(self.operation).combine(self.basic, held, &mut result);
        combined.expect("only a user's operation can fail");
        result
    }

    /// The first lane whose next accumulate would not change what any of the reads has found.
    fn unnoticed(&self) -> Option<usize> {
        let is_unnoticed = |operand: &&[u8]| {
            let mut reads = self.stretches.iter().filter_map(|it| it.found);
            reads.all(|found| *self.after(found, operand) == *found)
        };
        self.stretches
            .iter()
            .find(|it| it.operands.first().is_some_and(is_unnoticed))
            .map(|it| it.lane)
    }

    /// With `count` more accumulates, from the stretches at `first` and after. `None` if patience
    /// has run out.
    fn reaches_a_read(&mut self, held: &[u8], first: usize, count: usize) -> Option<bool> {
        self.patience.spend(1)?;
        if count == 0 {
            let is_reached = |it: &Stretch| it.taken == it.operands.len() && it.found == Some(held);
            return Some(self.stretches.iter().any(is_reached));
        }
        for index in first..self.stretches.len() {
            let stretch = &self.stretches[index];
            let Some(operand) = stretch.operands.get(stretch.taken) else { continue };
            let result = self.after(held, operand);
            self.stretches[index].taken += 1;
            if self.reaches_a_read(&result, index, count - 1)? {
                return Some(true);
            }
            self.stretches[index].taken -= 1;
        }
        Some(false)
    }
}
