//! One rank's next ticks and deeds, and what the reads among them want to find.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::{Deed, Testimony};
use crate::model::order::Tick;
use crate::model::random::mix;
use crate::model::window::{Action, element};
use crate::model::{Predefined, Run};
use crate::problem::Result;

/// How many deeds, and bytes of theirs, all lanes together read ahead.
const DEEDS_AHEAD: usize = 1024;
const BYTES_AHEAD: usize = 4 << 20;
const FEWEST_AHEAD: usize = 8;

/// A hash of where an access starts and of the first bytes there. It only ever guides a choice.
pub type Sample = u64;

pub struct Ahead {
    pub deed: Deed,
    /// A hash of where it starts.
    pub place: u64,
    pub changes: bool,
    /// What it found.
    pub wants: Option<Sample>,
    /// What it leaves, if that does not depend on what it found.
    pub gives: Option<Sample>,
    start: usize,
    /// Which of the eight bytes from there on are in a sample, as a mask.
    sampled: u64,
}

impl Ahead {
    #[inline(always)]
    fn new(deed: Deed) -> Self {
        let access = &deed.access;
        let first = access.runs.first();
        let start = first.map_or(0, |run| run.displacement as usize);
        let (place, sampled) = (mix(deed.window as u64, start as u64), first.map_or(0, sampled));
        let of = |stream: &[u8]| sample(place, sampled, stream);
        let replaces = access.action == Action::Write
            || access.action.operation() == Some(Predefined::Replace);
        Self {
            place,
            changes: access.changes(),
            wants: access.action.reads().then(|| of(&access.fetched)),
            gives: replaces.then(|| of(&access.operand)),
            start,
            sampled,
            deed,
        }
    }

    pub fn sample_of(&self, window: &[u8]) -> Sample {
        sample(self.place, self.sampled, window.get(self.start..).unwrap_or_default())
    }

    fn bytes(&self) -> usize {
        let access = &self.deed.access;
        access.operand.len() + access.fetched.len() + size_of_val(&*access.runs)
    }
}

/// The first four bytes that are no padding.
fn sampled(run: &Run) -> u64 {
    if !element::has_padding(run.basic) {
        return (1 << (8 * run.bytes().min(4))) - 1;
    }
    element::values_of(run).flatten().take(4).fold(0, |mask, byte| mask | 0xff << (8 * byte))
}

fn sample(place: u64, sampled: u64, bytes: &[u8]) -> Sample {
    let short = || bytes.iter().rfold(0, |word, byte| word << 8 | u64::from(*byte));
    place ^ (bytes.first_chunk().map_or_else(short, |word| u64::from_le_bytes(*word)) & sampled)
}

/// The reads that want one sample.
#[derive(Clone, Copy, Default)]
pub struct Readers {
    pub count: u32,
    /// A bit for each rank that has had one, modulo 64.
    ranks: u64,
}

impl Readers {
    /// Those of so many ranks that may have one.
    pub fn ranks(mut self, all: usize) -> impl Iterator<Item = usize> {
        let bits = std::iter::from_fn(move || {
            let lowest = (self.ranks != 0).then(|| self.ranks.trailing_zeros() as usize)?;
            self.ranks &= self.ranks - 1;
            Some(lowest)
        });
        bits.flat_map(move |bit| (bit..all).step_by(64))
    }
}

/// Counts over the deeds that all lanes have read ahead.
#[derive(Default)]
pub struct Wanted {
    pub deeds: usize,
    by_window: FxHashMap<usize, u32>,
    readers: FxHashMap<Sample, Readers>,
}

impl Wanted {
    pub fn readers(&self, sample: Sample) -> Readers {
        self.readers.get(&sample).copied().unwrap_or_default()
    }

    pub fn has_readers(&self) -> bool {
        !self.readers.is_empty()
    }

    pub fn concerns(&self, window: usize) -> bool {
        self.by_window.contains_key(&window)
    }

    fn add(&mut self, ahead: &Ahead) {
        self.deeds += 1;
        *self.by_window.entry(ahead.deed.window).or_default() += 1;
        if let Some(readers) = ahead.wants.map(|sample| self.readers.entry(sample).or_default()) {
            readers.count += 1;
            readers.ranks |= 1 << (ahead.deed.access.origin() % 64);
        }
    }

    fn remove(&mut self, ahead: &Ahead) {
        self.deeds -= 1;
        match self.by_window.entry(ahead.deed.window) {
            Entry::Occupied(only) if *only.get() == 1 => _ = only.remove(),
            several => _ = several.and_modify(|count| *count -= 1),
        }
        match ahead.wants.map(|sample| self.readers.entry(sample)) {
            Some(Entry::Occupied(only)) if only.get().count == 1 => drop(only.remove()),
            Some(Entry::Occupied(several)) => several.into_mut().count -= 1,
            _ => {}
        }
    }
}

pub enum Move<'a> {
    Tick(Tick, u64),
    Deed(&'a Ahead),
}

impl Move<'_> {
    pub fn clock(&self) -> u64 {
        match self {
            Self::Tick(_, clock) => *clock,
            Self::Deed(head) => head.deed.clock,
        }
    }
}

pub struct Lane<'a> {
    testimony: Testimony<'a>,
    /// In program order.
    pub ahead: VecDeque<Ahead>,
    bytes_ahead: usize,
    ranks: usize,
    has_more: bool,
    tick: Option<(Tick, u64)>,
    ticks_passed: usize,
    /// Of the last deed that was taken.
    serial: u64,
}

impl<'a> Lane<'a> {
    pub fn new(testimony: Testimony<'a>, ranks: usize) -> Self {
        let (ahead, bytes_ahead, tick, ticks_passed, serial) = Default::default();
        Self { testimony, ahead, bytes_ahead, ranks, has_more: true, tick, ticks_passed, serial }
    }

    pub fn read_ahead(&mut self, wanted: &mut Wanted) -> Result<()> {
        if self.tick.is_none() {
            self.tick = self.testimony.ticks.next().transpose()?;
        }
        while self.has_more && !self.is_full() {
            let Some(deed) = self.testimony.deeds.next().transpose()? else {
                self.has_more = false;
                break;
            };
            let is_later =
                |other: &&Ahead| other.deed.access.issued.serial > deed.access.issued.serial;
            let place = self.ahead.len() - self.ahead.iter().rev().take_while(is_later).count();
            // Only a push is inlined, which spares a copy.
            match place == self.ahead.len() {
                true => self.ahead.push_back(Ahead::new(deed)),
                false => self.ahead.insert(place, Ahead::new(deed)),
            }
            wanted.add(&self.ahead[place]);
            self.bytes_ahead += self.ahead[place].bytes();
        }
        Ok(())
    }

    fn is_full(&self) -> bool {
        let deeds = self.ahead.len();
        (deeds >= FEWEST_AHEAD && deeds * self.ranks >= DEEDS_AHEAD)
            || (deeds >= 2 && self.bytes_ahead * self.ranks >= BYTES_AHEAD)
    }

    /// The time up to which its deeds have been read.
    pub fn horizon(&self) -> u64 {
        self.ahead.back().filter(|_| self.has_more).map_or(u64::MAX, |last| last.deed.clock)
    }

    pub fn next_move(&self) -> Option<Move<'_>> {
        match self.ahead.front().filter(|head| self.has_reached(head)) {
            Some(head) => Some(Move::Deed(head)),
            None => self.tick.map(|(tick, clock)| Move::Tick(tick, clock)),
        }
    }

    fn has_reached(&self, ahead: &Ahead) -> bool {
        ahead.deed.access.issued.moment.ticks <= self.ticks_passed
    }

    /// The deeds that no tick holds back.
    pub fn reached(&self) -> impl Iterator<Item = &Ahead> {
        self.ahead.iter().take_while(|ahead| self.has_reached(ahead))
    }

    /// How many of its reads, from number `first` on, want `sample` before all else at that place.
    pub fn ready_readers(&self, place: u64, sample: Sample, first: usize) -> u32 {
        let here = self.reached().skip(first).filter(|ahead| ahead.place == place);
        here.take_while(|ahead| ahead.wants == Some(sample)).count() as u32
    }

    /// Whether another lane's `head` must wait for this one, while its place holds `held`.
    pub fn holds_up(&self, head: &Ahead, held: Sample) -> bool {
        let reads = |sample| self.ahead.iter().filter(|it| it.wants == Some(sample)).count() as u32;
        match (head.wants, head.gives) {
            (Some(wanted), _) => self.ahead.iter().any(|it| it.gives == Some(wanted)),
            (None, Some(given)) if reads(given) > self.ready_readers(head.place, given, 0) => true,
            (None, _) => reads(held) > 0,
        }
    }

    pub fn pass_tick(&mut self) {
        (self.tick, self.ticks_passed) = (None, self.ticks_passed + 1);
    }

    /// False if it was told too late: the lane has moved past its place.
    pub fn pass_deed(&mut self, wanted: &mut Wanted) -> bool {
        let head = &self.ahead[0];
        wanted.remove(head);
        self.bytes_ahead -= head.bytes();
        let issued = head.deed.access.issued;
        self.ahead.pop_front();
        let previous = std::mem::replace(&mut self.serial, issued.serial);
        previous < issued.serial && issued.moment.ticks == self.ticks_passed
    }
}
