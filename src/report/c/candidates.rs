//! The values that some serial order of a window's accesses leaves in an element, or fetches.
//!
//! Each element is looked at alone. That accepts all that the runner's search accepts, and where
//! accesses race, somewhat more.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::model::order::Order;
use crate::model::window::{Access, Action};
use crate::model::{Basic, Operation, Predefined};

/// How many states of one window are visited, beyond those of one order.
const PATIENCE: usize = 20_000;

/// What a stream of elements can be.
#[derive(Clone, Default)]
pub struct Candidates {
    /// One of the possible streams.
    pub stream: Vec<u8>,
    /// By offset, the elements that can be several values; none listed is any.
    pub choices: std::collections::BTreeMap<usize, BTreeSet<Vec<u8>>>,
}

/// An element of an access.
#[derive(Clone, Copy)]
struct Touch {
    access: usize,
    basic: Basic,
    /// In the window, and in the access's streams.
    at: usize,
    offset: usize,
}

pub struct Outcome {
    pub last: Candidates,
    /// One for each access.
    pub fetched: Vec<Candidates>,
}

pub fn outcome(basic: Basic, initial: &[u8], accesses: &[Access], order: &Order) -> Outcome {
    let (mut touches, mut fetched) = (Vec::new(), Vec::new());
    for (access, each) in accesses.iter().enumerate() {
        let mut offset = 0;
        for run in each.runs.iter() {
            for at in (0..run.bytes()).step_by(run.basic.extent()) {
                let at = run.displacement as usize + at;
                touches.push(Touch { access, basic: run.basic, at, offset });
                offset += run.basic.extent();
            }
        }
        fetched.push(Candidates { stream: vec![0; offset], ..Default::default() });
    }
    touches.sort_by_key(|touch| touch.at);
    let last = Candidates { stream: initial.to_vec(), ..Default::default() };
    let outcome = Outcome { last, fetched };
    let mut search = Search { basic, accesses, order, patience: PATIENCE, outcome };
    let (unit, mut rest) = (basic.extent(), &mut touches[..]);
    while let Some(first) = rest.first() {
        let (start, mut end, mut length) = (first.at / unit * unit, first.at + 1, 0);
        while let Some(touch) = rest.get(length).filter(|touch| touch.at < end) {
            end = end.max(touch.at + touch.basic.true_extent()).next_multiple_of(unit);
            length += 1;
        }
        let region;
        (region, rest) = rest.split_at_mut(length);
        region.sort_by_key(|t| (accesses[t.access].origin(), accesses[t.access].issued.serial));
        search.region(region, start, &initial[start..end]);
    }
    search.outcome
}

struct Search<'a> {
    basic: Basic,
    accesses: &'a [Access],
    order: &'a Order,
    patience: usize,
    outcome: Outcome,
}

impl Candidates {
    fn set(&mut self, offset: usize, values: BTreeSet<Vec<u8>>) {
        if let Some(first) = values.first() {
            self.stream[offset..][..first.len()].copy_from_slice(first);
        }
        if values.len() != 1 {
            self.choices.insert(offset, values);
        }
    }
}

impl Search<'_> {
    /// The touches overlap each other, and are by origin in program order.
    fn region(&mut self, touches: &[Touch], start: usize, initial: &[u8]) {
        let access = |touch: &Touch| &self.accesses[touch.access];
        let lines: Vec<_> =
            touches.chunk_by(|a, b| access(a).origin() == access(b).origin()).collect();
        let mut writes = touches.iter().map(|t| access(t).action).filter(|action| action.writes());
        let operation = writes.clone().next().and_then(Action::operation);
        let commutes = operation.is_some_and(|operation| operation != Predefined::Replace)
            && writes.all(|action| action.operation() == operation);
        let (mut seen, mut ends) = (FxHashMap::<_, BTreeSet<_>>::default(), Vec::new());
        let mut states = FxHashSet::from_iter([(vec![0; lines.len()], initial.to_vec())]);
        let mut is_whole = true;
        for _ in touches {
            let mut later = FxHashSet::default();
            for (done, memory) in &states {
                let heads = || lines.iter().zip(done).map(|(line, done)| line.get(*done));
                let is_next = |touch: &Touch| {
                    let mut others = heads().flatten().map(access);
                    !others.any(|other| other.completed.before(access(touch).issued, self.order))
                };
                for (line, touch) in heads().enumerate() {
                    let Some(touch) = touch.filter(|touch| is_next(touch)) else { continue };
                    let (mut done, mut memory) = (done.clone(), memory.clone());
                    let before = apply(access(touch), touch, &mut memory[touch.at - start..]);
                    seen.entry((touch.access, touch.offset)).or_default().insert(before);
                    done[line] += 1;
                    later.insert((done, memory));
                }
            }
            self.patience = self.patience.saturating_sub(later.len().saturating_sub(1));
            is_whole &= later.len() <= 1 || self.patience > 0;
            states = later.into_iter().take(if is_whole { usize::MAX } else { 1 }).collect();
        }
        let only_overwrites = touches.iter().all(|touch| {
            let action = access(touch).action;
            (action == Action::Write || !action.writes()) && touch.basic.extent() == initial.len()
        });
        // With too many orders to walk, an element that is only overwritten has a value of someone's.
        let mut fallback = BTreeSet::new();
        if is_whole || commutes {
            ends.extend(states.into_iter().map(|(_, memory)| memory));
        } else if only_overwrites {
            let writers = touches.iter().filter(|touch| access(touch).action.writes());
            ends.extend(writers.map(|t| access(t).operand[t.offset..][..initial.len()].to_vec()));
            ends.extend(ends.is_empty().then(|| initial.to_vec()));
            fallback.extend(ends.iter().cloned().chain([initial.to_vec()]));
        }
        for ((access, offset), values) in seen {
            self.outcome.fetched[access]
                .set(offset, if is_whole { values } else { fallback.clone() });
        }
        for at in (0..initial.len()).step_by(self.basic.extent()) {
            let values = ends.iter().map(|end| end[at..][..self.basic.extent()].to_vec());
            self.outcome.last.set(start + at, values.collect());
        }
    }
}

/// Makes one element's access on `memory`, which starts there. Returns what the element was.
fn apply(access: &Access, touch: &Touch, memory: &mut [u8]) -> Vec<u8> {
    let (basic, used) = (touch.basic, touch.basic.true_extent());
    let mut before = memory[..used].to_vec();
    before.resize(basic.extent(), 0);
    if access.action.writes() {
        let operand = &access.operand[touch.offset..];
        let mut after = operand[..basic.extent()].to_vec();
        match access.action.operation() {
            Some(operation) => {
                let combined = Operation::Predefined(operation).combine(basic, &before, &mut after);
                combined.expect("only a user's operation can fail");
            }
            None if access.action == Action::CompareAndSwap
                && !basic.identical(&before, &operand[basic.extent()..]) =>
            {
                after.clone_from(&before)
            }
            None => {}
        }
        memory[..used].copy_from_slice(&after[..used]);
    }
    before
}
