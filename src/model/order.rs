//! Which moments of different ranks the standard puts in order.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

/// A step of one rank's timeline. Keys name a message, a block of a collective, a barrier...
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Tick {
    Signal(u64),
    /// The rank cannot pass until the one signal with this key has happened.
    Await(u64),
    /// The same for a key that so many ranks signal.
    AwaitAll(u64, u32),
}

impl Tick {
    /// It waits for nothing, and only lets time pass.
    pub const IDLE: Self = Self::AwaitAll(0, 0);
}

/// The time on `rank` after `ticks` of its ticks and before the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Moment {
    pub rank: usize,
    pub ticks: usize,
}

/// One rank's ticks. Only phases that reason about order keep them.
#[derive(Debug, Default)]
pub struct Timeline {
    pub kept: bool,
    /// Those that are not retired.
    pub ticks: Vec<Tick>,
    retired: usize,
    /// The places that were filled after they had been retired.
    pub amendments: Vec<(usize, Tick)>,
}

impl Timeline {
    pub fn new(kept: bool) -> Self {
        Self { kept, ..Self::default() }
    }

    /// One whose `now` stays what this one's is.
    pub fn stopped(&self) -> Self {
        Self { retired: self.retired + self.ticks.len(), ..Self::default() }
    }

    /// Hands over the oldest ticks.
    pub fn retire(&mut self, count: usize) -> impl Iterator<Item = Tick> {
        self.retired += count;
        self.ticks.drain(..count)
    }

    #[inline]
    pub fn push(&mut self, tick: Tick) {
        if self.kept {
            self.ticks.push(tick);
        }
    }

    /// A place for a tick whose key depends on what a receive will match.
    #[inline]
    pub fn reserve(&mut self) -> usize {
        let place = self.retired + self.ticks.len();
        self.push(Tick::IDLE);
        place
    }

    #[inline]
    pub fn fill(&mut self, place: usize, tick: Tick) {
        match place.checked_sub(self.retired) {
            _ if !self.kept => {}
            Some(index) => self.ticks[index] = tick,
            None => self.amendments.push((place, tick)),
        }
    }

    pub fn now(&self, rank: usize) -> Moment {
        Moment { rank, ticks: self.retired + self.ticks.len() }
    }
}

/// For each rank, how many of its ticks are known to have happened.
type Clock = Rc<Vec<u32>>;

pub struct Order {
    /// By rank and tick count. A rank's own entry in its clock is not kept up.
    clocks: Vec<Vec<Clock>>,
}

impl Order {
    /// Timelines that wait for each other in a circle stop learning at that point.
    pub fn new(timelines: &[Vec<Tick>]) -> Self {
        let start: Clock = Rc::new(vec![0; timelines.len()]);
        let mut gates: FxHashMap<u64, (usize, Clock)> = FxHashMap::default();
        for tick in timelines.iter().flatten() {
            if let Tick::Signal(key) = tick {
                gates.entry(*key).or_insert((0, start.clone())).0 += 1;
            }
        }
        let mut clocks = vec![vec![start]; timelines.len()];
        let mut moved = true;
        while std::mem::take(&mut moved) {
            for (rank, clocks) in clocks.iter_mut().enumerate() {
                while let Some(tick) = timelines[rank].get(clocks.len() - 1) {
                    let mut now = clocks[clocks.len() - 1].clone();
                    let (Tick::Signal(key) | Tick::Await(key) | Tick::AwaitAll(key, _)) = tick;
                    match (tick, gates.get_mut(key)) {
                        (_, None) => {}
                        (Tick::Signal(_), Some((missing, known))) => {
                            *missing -= 1;
                            learn(known, &now);
                            Rc::make_mut(known)[rank] = clocks.len() as u32;
                        }
                        (_, Some((0, known))) => learn(&mut now, known),
                        (_, Some(_)) => break,
                    }
                    clocks.push(now);
                    moved = true;
                }
            }
        }
        Self { clocks }
    }

    /// How many of `other`'s ticks have surely happened at `moment`.
    pub fn known(&self, moment: Moment, other: usize) -> usize {
        let clocks = &self.clocks[moment.rank];
        if other == moment.rank {
            return moment.ticks;
        }
        clocks[moment.ticks.min(clocks.len() - 1)][other] as usize
    }

    /// Whether `earlier` is over before `later` begins, in every execution.
    pub fn before(&self, earlier: Moment, later: Moment) -> bool {
        earlier.ticks < self.known(later, earlier.rank)
    }
}

fn learn(clock: &mut Clock, from: &Clock) {
    if clock.iter().zip(from.iter()).any(|(ours, theirs)| ours < theirs) {
        for (ours, theirs) in Rc::make_mut(clock).iter_mut().zip(from.iter()) {
            *ours = (*ours).max(*theirs);
        }
    }
}
