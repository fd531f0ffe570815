//! Runs ahead of the play by trial and error, for values that are too often alike to guide it.
//!
//! It tries only orders in which each deed lies between two readings of its origin's clock, which
//! leaves few. The play checks every move again, so a mistake here can only lose a proof.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use rustc_hash::{FxHashMap, FxHashSet};

use super::gates::Gates;
use super::pane::{Memento, Pane};
use super::track::{Event, Timed, Track};
use super::{Load, Testimony};
use crate::model::random::mix;
use crate::problem::Result;

/// The most moves that can be taken back, their bytes, and the windows that are held for them.
const DEPTH: usize = 16_000;
const BYTES: usize = 4 << 20;
const PANES: usize = 64;
const DEAD_ENDS: usize = 200_000;
/// Moves that may be taken back for each one that stands, and the most that can be saved up.
const INCOME: usize = 100;
const SAVINGS: usize = 2_000_000;
/// The choice of a move that had no alternative worth trying.
const FORCED: usize = usize::MAX;

struct Step {
    lane: usize,
    event: Event,
    memento: Option<Memento>,
    /// Its place among the moves that could be tried.
    choice: usize,
    state_before: u64,
}

impl Step {
    fn bytes(&self) -> usize {
        let Event::Deed(Timed { deed, .. }) = &self.event else { return 0 };
        2 * deed.access.operand.len() + deed.access.fetched.len()
    }
}

pub struct Scout<'a> {
    tracks: Vec<Track<'a>>,
    gates: Gates,
    panes: FxHashMap<usize, Pane>,
    trail: VecDeque<Step>,
    trail_bytes: usize,
    /// How many moves have left the trail for good.
    told: u64,
    /// A hash of how far each lane has come, and of what the windows hold.
    state: u64,
    dead_ends: FxHashSet<u64>,
    patience: usize,
}

impl<'a> Scout<'a> {
    pub fn new(testimonies: Vec<Testimony<'a>>) -> Result<Self> {
        let ranks = testimonies.len();
        let tracks = testimonies.into_iter().map(|it| Track::new(it, ranks));
        let (gates, panes, trail, trail_bytes, told, state, dead_ends) = Default::default();
        let (tracks, patience) = (tracks.collect::<Result<_>>()?, SAVINGS);
        Ok(Self { tracks, gates, panes, trail, trail_bytes, told, state, dead_ends, patience })
    }

    /// The lane of the next move. `None` if the scout has found no way on.
    pub fn next_lane(&mut self, load: Load) -> Result<Option<usize>> {
        while !self.is_far_ahead() && !self.has_arrived() {
            if !self.advance(load)? {
                return Ok(None);
            }
        }
        let Some(step) = self.trail.pop_front() else { return Ok(None) };
        self.trail_bytes -= step.bytes();
        self.told += 1;
        self.patience = (self.patience + INCOME).min(SAVINGS);
        if let Event::Deed(Timed { start, .. }) = step.event {
            self.panes.retain(|_, pane| pane.closed >= start);
        }
        Ok(Some(step.lane))
    }

    fn is_far_ahead(&self) -> bool {
        let is_heavy = self.trail_bytes > BYTES || self.panes.len() > PANES;
        self.trail.len() >= if is_heavy { self.tracks.len() } else { DEPTH }
    }

    fn has_arrived(&self) -> bool {
        !self.tracks.iter().any(Track::has_deeds) && self.panes.values().all(Pane::is_final)
    }

    /// Makes a move, after taking back as many as it must.
    fn advance(&mut self, load: Load) -> Result<bool> {
        let is_open = !self.dead_ends.contains(&self.state);
        if is_open && (self.make_harmless_move(load)? || self.make_choice(0, load)?) {
            return Ok(true);
        }
        while self.patience > 0 {
            self.patience -= 1;
            if self.dead_ends.len() == DEAD_ENDS {
                self.dead_ends.clear();
            }
            self.dead_ends.insert(self.state);
            match self.take_back() {
                None => break,
                Some(FORCED) => {}
                Some(choice) if self.make_choice(choice + 1, load)? => return Ok(true),
                Some(_) => {}
            }
        }
        Ok(false)
    }

    /// A tick, or a read that leaves all as it was: no order is lost by making it at once.
    fn make_harmless_move(&mut self, load: Load) -> Result<bool> {
        for lane in 0..self.tracks.len() {
            let is_worth_a_try = match self.tracks[lane].head() {
                Some(Event::Tick(_)) => true,
                Some(Event::Deed(it)) => it.deed.access.action.reads() && !it.leaves_epoch_open(),
                None => false,
            };
            match is_worth_a_try.then(|| self.make(lane, FORCED, load)).transpose()?.flatten() {
                Some(Outcome::Unchanged) => return Ok(true),
                Some(Outcome::Changed) => _ = self.take_back(),
                None => {}
            }
        }
        Ok(false)
    }

    /// Tries the deeds that the clocks allow next, by their clocks, from number `first` on.
    fn make_choice(&mut self, first: usize, load: Load) -> Result<bool> {
        let heads = self.tracks.iter().filter_map(Track::deed);
        let mut heads =
            Vec::from_iter(heads.map(|it| (it.deed.clock, it.deed.access.origin(), it.start)));
        heads.sort_unstable();
        for (choice, &(_, lane, start)) in heads.iter().enumerate().skip(first) {
            let is_overdue = |pane: &Pane| pane.closed < start && !pane.is_final();
            let is_too_early = start > heads[0].0 || self.panes.values().any(is_overdue);
            if !is_too_early && self.make(lane, choice, load)?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// `None` if the lane's next move is not possible now.
    fn make(&mut self, lane: usize, choice: usize, load: Load) -> Result<Option<Outcome>> {
        let (ranks, turn) = (self.tracks.len(), self.told + self.trail.len() as u64 + 1);
        let (memento, change) = match self.tracks[lane].head() {
            Some(&Event::Tick(tick)) if self.gates.let_pass(tick) => {
                self.gates.pass(tick);
                (None, 0)
            }
            Some(Event::Deed(Timed { deed, next_lock, .. })) => {
                let pane = match self.panes.entry(deed.window) {
                    Entry::Occupied(held) => held.into_mut(),
                    Entry::Vacant(room) => room.insert(Pane::new(load(deed.window)?, ranks)),
                };
                if !pane.admits(lane, &deed.access) {
                    return Ok(None);
                }
                let memento = pane.memento(&deed.access);
                if !pane.apply(lane, &deed.access, turn) {
                    pane.restore(&deed.access, &memento);
                    return Ok(None);
                }
                pane.expect(lane, *next_lock);
                let change = pane.change_since(&deed.access, &memento, deed.window as u64);
                (Some(memento), change)
            }
            _ => return Ok(None),
        };
        let (event, state_before) = (self.tracks[lane].take()?, self.state);
        self.state = self.state.wrapping_add(mix(0, lane as u64)).wrapping_add(change);
        let step = Step { lane, event, memento, choice, state_before };
        self.trail_bytes += step.bytes();
        self.trail.push_back(step);
        Ok(Some(if change == 0 { Outcome::Unchanged } else { Outcome::Changed }))
    }

    /// Gives the choice that the last move was.
    fn take_back(&mut self) -> Option<usize> {
        let step = self.trail.pop_back()?;
        self.trail_bytes -= step.bytes();
        self.state = step.state_before;
        match (&step.event, &step.memento) {
            (Event::Tick(tick), _) => self.gates.take_back(*tick),
            (Event::Deed(Timed { deed, .. }), memento) => {
                self.panes.get_mut(&deed.window)?.restore(&deed.access, memento.as_ref()?);
            }
        }
        self.tracks[step.lane].hand_back(step.event);
        Some(step.choice)
    }
}

/// Of the windows' contents.
enum Outcome {
    Unchanged,
    Changed,
}
