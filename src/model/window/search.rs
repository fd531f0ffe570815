//! Looks for a serial order of a puzzle's units that gives every observed value.
//!
//! Most moves can be shown to lose no solution, and are never taken back: see [`Search::settle`].
//! So the work is near-linear when payloads differ, on right and on wrong histories.

use rustc_hash::FxHashSet;

use super::element;
use super::puzzle::{Change, Effect, Puzzle, ValueId};
use crate::model::random::mix;

pub enum Outcome {
    Solved,
    Impossible,
    OutOfBudget,
}

pub struct Search<'a> {
    pub puzzle: Puzzle<'a>,
    /// By cell.
    pub held: Vec<ValueId>,
    /// By lane, how many units have been taken.
    taken: Vec<usize>,
    /// By epoch, how many units have been taken.
    entered: Vec<usize>,
    /// How many shared and how many exclusive locks are held.
    locks: [usize; 2],
    trail: Vec<usize>,
    /// For each effect of the trail, what its cell held before.
    replaced: Vec<ValueId>,
    /// The longest trail that came to a dead end.
    deepest: Vec<usize>,
    /// Whether there was ever a choice that might matter.
    pub has_branched: bool,
    work: usize,
}

impl<'a> Search<'a> {
    pub fn new(puzzle: Puzzle<'a>) -> Self {
        Self {
            held: puzzle.initial.clone(),
            taken: vec![0; puzzle.lanes.len()],
            entered: vec![0; puzzle.epochs.len()],
            locks: [0; 2],
            trail: Vec::new(),
            replaced: Vec::new(),
            deepest: Vec::new(),
            has_branched: false,
            work: 0,
            puzzle,
        }
    }

    /// `patience` is the work allowed beyond what a search without wrong turns may need. Unless
    /// solved, the search is left where it got furthest.
    pub fn run(&mut self, patience: usize) -> Outcome {
        if (0..self.puzzle.values.len()).any(|value| self.is_lost(value)) {
            return Outcome::Impossible;
        }
        let effects = self.puzzle.units.iter().flat_map(|unit| &unit.effects);
        let bytes: usize = effects.map(|e| self.puzzle.values[e.value].bytes.len()).sum();
        let budget =
            patience + 2 * bytes + 16 * self.puzzle.units.len() * self.taken.len().min(256);
        let mut visited = FxHashSet::default();
        // The trail's length at each choice, and the units not yet tried there.
        let mut choices: Vec<(usize, Vec<usize>)> = Vec::new();
        while self.work <= budget {
            self.settle();
            if self.trail.len() == self.puzzle.units.len() && self.held == self.puzzle.last {
                return Outcome::Solved;
            }
            let mut options = self.ready();
            self.has_branched |= options.len() > 1;
            options.retain(|&unit| self.may_match(unit));
            if options.len() > 1 && !visited.insert(self.fingerprint()) {
                options.clear();
            }
            choices.push((self.trail.len(), options));
            while !choices.last_mut().and_then(|c| c.1.pop()).is_some_and(|u| self.take(u)) {
                if self.trail.len() > self.deepest.len() {
                    self.deepest.clone_from(&self.trail);
                }
                while choices.pop_if(|choice| choice.1.is_empty()).is_some() {}
                let Some(&(length, _)) = choices.last() else {
                    self.return_to_deepest();
                    return Outcome::Impossible;
                };
                self.undo_to(length);
            }
        }
        Outcome::OutOfBudget
    }

    fn return_to_deepest(&mut self) {
        self.undo_to(0);
        for unit in std::mem::take(&mut self.deepest) {
            self.force(unit, |_, _| ());
        }
    }

    fn fingerprint(&mut self) -> u64 {
        self.work += self.held.len();
        self.taken.iter().chain(&self.held).fold(0, |key, &fact| mix(key, fact as u64))
    }

    fn head(&self, lane: usize) -> Option<usize> {
        self.puzzle.lanes[lane].get(self.taken[lane]).copied()
    }

    /// The units that happens-before and the locks let come next.
    pub fn ready(&mut self) -> Vec<usize> {
        self.work += self.taken.len();
        let heads = (0..self.taken.len()).filter_map(|lane| self.head(lane));
        heads.filter(|&unit| self.is_ready(unit)).collect()
    }

    fn is_ready(&self, unit: usize) -> bool {
        let unit = &self.puzzle.units[unit];
        let is_locked_out = unit.epoch.is_some_and(|epoch| {
            let [shared, exclusive] = self.locks;
            let wants_all = self.puzzle.epochs[epoch].exclusive;
            self.entered[epoch] == 0 && (exclusive > 0 || (wants_all && shared > 0))
        });
        !is_locked_out && unit.after.iter().all(|&(lane, count)| self.taken[lane] >= count)
    }

    /// Whether taking the unit leaves no lock held that was not held before.
    fn blocks_nobody(&self, unit: usize) -> bool {
        let epoch = self.puzzle.units[unit].epoch;
        epoch.is_none_or(|epoch| self.puzzle.epochs[epoch].units == 1 || self.entered[epoch] > 0)
    }

    pub fn may_match(&self, unit: usize) -> bool {
        let first = self.puzzle.units[unit].effects.first();
        first.is_none_or(|effect| effect.change != Change::Read || self.is_held(effect.value))
    }

    fn is_held(&self, value: ValueId) -> bool {
        self.held[self.puzzle.values[value].cell] == value
    }

    /// Whether a read still wants the value, and nothing can bring it back.
    pub fn is_lost(&self, id: ValueId) -> bool {
        let value = &self.puzzle.values[id];
        let is_gone = value.supply == 0 && self.puzzle.updates[value.cell] == 0;
        value.wanted > 0 && is_gone && !self.is_held(id)
    }

    /// Makes the moves with which some solution starts, if any solution exists: a read that sees
    /// what it observed; an update that commutes with all that could come before it; and a write,
    /// together with all its readers, over a value that nobody wants.
    fn settle(&mut self) {
        self.take_reads();
        let lanes = self.taken.len();
        let (mut lane, mut idle) = (0, 0);
        while idle < lanes {
            self.work += 1;
            let head = self.head(lane).filter(|&unit| self.puzzle.units[unit].writes);
            let moved = head.is_some_and(|unit| {
                self.blocks_nobody(unit) && (self.take_update(unit) || self.take_write(unit))
            });
            idle = if moved { 0 } else { idle + 1 };
            lane = (lane + 1) % lanes;
        }
    }

    fn take_reads(&mut self) {
        loop {
            let before = self.trail.len();
            self.work += self.taken.len();
            for lane in 0..self.taken.len() {
                while let Some(unit) = self.head(lane)
                    && !self.puzzle.units[unit].writes
                    && self.may_match(unit)
                    && self.blocks_nobody(unit)
                    && self.is_ready(unit)
                    && self.take(unit)
                {}
            }
            if self.trail.len() == before {
                return;
            }
        }
    }

    fn take_update(&mut self, index: usize) -> bool {
        let Puzzle { units, lanes, order, .. } = &self.puzzle;
        let unit = &units[index];
        if unit.commutes_as.is_none() || !self.is_ready(index) {
            return false;
        }
        let is_harmless = |lane: usize| {
            let Some(head) = self.head(lane).map(|head| &units[head]) else { return true };
            let commutes = head.commutes_as == unit.commutes_as;
            let other = lanes[lane].get(if commutes { head.commutes_until } else { head.position });
            other.is_none_or(|&other| unit.completed.before(units[other].issued, order))
        };
        let is_safe = (0..lanes.len()).filter(|&lane| lane != unit.lane).all(is_harmless);
        self.work += lanes.len();
        let moved = is_safe && self.take(index);
        if moved {
            self.take_reads();
        }
        moved
    }

    fn take_write(&mut self, index: usize) -> bool {
        if !self.may_match(index) || !self.readers_could_follow(index) || !self.is_ready(index) {
            return false;
        }
        let (length, first) = (self.trail.len(), self.replaced.len());
        if !self.take(index) {
            return false;
        }
        self.take_reads();
        let is_unwanted = |value: ValueId| self.puzzle.values[value].wanted == 0;
        let mut effects = self.puzzle.units[index].effects.iter().zip(&self.replaced[first..]);
        let leaves_no_trace = effects.all(|(effect, &old)| {
            effect.change == Change::Read || (is_unwanted(old) && is_unwanted(effect.value))
        });
        if !leaves_no_trace {
            self.undo_to(length);
        }
        leaves_no_trace
    }

    /// Whether no update and no other write stands between the unit's writes and their readers.
    fn readers_could_follow(&self, index: usize) -> bool {
        let Puzzle { units, values, updates, last, .. } = &self.puzzle;
        let lane = units[index].lane;
        let could_follow = |&reader: &usize| {
            let reader = &units[reader];
            let taken = self.taken[reader.lane] + usize::from(reader.lane == lane);
            reader.position < taken || (!reader.writes && reader.writes_before <= taken)
        };
        units[index].effects.iter().filter(|effect| effect.change != Change::Read).all(|effect| {
            let value = &values[effect.value];
            updates[value.cell] == 0
                && last[value.cell] != effect.value
                && value.readers.iter().rev().all(could_follow)
        })
    }

    /// Takes the unit, unless one of its reads saw something else or it destroys a wanted value.
    fn take(&mut self, unit: usize) -> bool {
        let (length, first) = (self.trail.len(), self.replaced.len());
        let mut matches = true;
        self.force(unit, |_, _| matches = false);
        let is_good = matches && !self.replaced[first..].iter().any(|&old| self.is_lost(old));
        if !is_good {
            self.undo_to(length);
        }
        is_good
    }

    /// Takes the unit, and tells of each read that did not see what its cell holds.
    pub fn force(&mut self, unit: usize, mut mismatch: impl FnMut(Effect, ValueId)) {
        for index in 0..self.puzzle.units[unit].effects.len() {
            let effect = self.puzzle.units[unit].effects[index];
            let cell = self.puzzle.values[effect.value].cell;
            let old = self.held[cell];
            self.replaced.push(old);
            *self.still_to_come(effect) -= 1;
            self.work += 1;
            match effect.change {
                Change::Read if effect.value != old => mismatch(effect, old),
                Change::Read => {}
                Change::Write => self.held[cell] = effect.value,
                Change::Update(operation, basic) => {
                    let [target, operand] =
                        [old, effect.value].map(|v| &self.puzzle.values[v].bytes);
                    let result = element::accumulate(operation, basic, target, operand);
                    self.work += result.len();
                    self.held[cell] = self.puzzle.number(cell, &result);
                }
            }
        }
        self.trail.push(unit);
        self.shift(unit, 1);
    }

    fn undo_to(&mut self, length: usize) {
        while self.trail.len() > length {
            let unit = self.trail.pop().expect("a longer trail");
            for index in (0..self.puzzle.units[unit].effects.len()).rev() {
                let effect = self.puzzle.units[unit].effects[index];
                let old = self.replaced.pop().expect("a value for each effect");
                self.held[self.puzzle.values[old].cell] = old;
                *self.still_to_come(effect) += 1;
            }
            self.shift(unit, -1);
        }
    }

    fn still_to_come(&mut self, effect: Effect) -> &mut u32 {
        let value = &mut self.puzzle.values[effect.value];
        match effect.change {
            Change::Read => &mut value.wanted,
            Change::Write => &mut value.supply,
            Change::Update(..) => &mut self.puzzle.updates[value.cell],
        }
    }

    /// Moves the unit's lane and epoch one step forwards or back.
    fn shift(&mut self, unit: usize, step: isize) {
        let unit = &self.puzzle.units[unit];
        self.taken[unit.lane] = self.taken[unit.lane].wrapping_add_signed(step);
        if let Some(index) = unit.epoch {
            let (epoch, entered) = (&self.puzzle.epochs[index], &mut self.entered[index]);
            let is_open = |entered: usize| usize::from((1..epoch.units).contains(&entered));
            let locks = &mut self.locks[usize::from(epoch.exclusive)];
            *locks -= is_open(*entered);
            *entered = entered.wrapping_add_signed(step);
            *locks += is_open(*entered);
        }
    }
}
