//! One rank's moves for the scout, which may hand them back, with the times that bound each deed.

use std::collections::VecDeque;

use super::lane::{Lane, Move, Wanted};
use super::{Deed, Testimony};
use crate::model::order::Tick;
use crate::model::window::Lock;
use crate::problem::Result;

/// How many moves are remembered that may overlap a later deed in time.
const OVERLAPPING: usize = 1024;

pub enum Event {
    Tick(Tick),
    Deed(Timed),
}

pub struct Timed {
    pub deed: Deed,
    /// A time of day before it was issued.
    pub start: u64,
    /// The lock of the rank's next deed, if that is on the same window.
    pub next_lock: Option<Lock>,
}

impl Timed {
    pub fn leaves_epoch_open(&self) -> bool {
        self.next_lock.is_some() && self.next_lock == self.deed.access.lock
    }
}

pub struct Track<'a> {
    lane: Lane<'a>,
    wanted: Wanted,
    /// The next one is last.
    events: Vec<Event>,
    /// How many of those are deeds.
    deeds: usize,
    /// For each move that has not yet bounded a deed, its serial number at completion and its clock.
    earlier: VecDeque<(u64, u64)>,
    start: u64,
}

impl<'a> Track<'a> {
    pub fn new(testimony: Testimony<'a>, ranks: usize) -> Result<Self> {
        let (wanted, events, deeds, earlier, start) = Default::default();
        let lane = Lane::new(testimony, ranks);
        let mut track = Self { lane, wanted, events, deeds, earlier, start };
        track.lane.read_ahead(&mut track.wanted)?;
        track.read_one().map(|()| track)
    }

    pub fn head(&self) -> Option<&Event> {
        self.events.last()
    }

    pub fn deed(&self) -> Option<&Timed> {
        if let Some(Event::Deed(timed)) = self.head() { Some(timed) } else { None }
    }

    pub fn has_deeds(&self) -> bool {
        self.deeds + self.wanted.deeds > 0
    }

    pub fn take(&mut self) -> Result<Event> {
        let event = self.events.pop().expect("the caller has seen its head");
        self.deeds -= usize::from(matches!(event, Event::Deed(_)));
        if self.events.is_empty() {
            self.events.shrink_to(OVERLAPPING);
            self.read_one()?;
        }
        Ok(event)
    }

    pub fn hand_back(&mut self, event: Event) {
        self.deeds += usize::from(matches!(event, Event::Deed(_)));
        self.events.push(event);
    }

    fn read_one(&mut self) -> Result<()> {
        if self.earlier.len() == OVERLAPPING {
            self.earlier.pop_front();
        }
        if let Some(Move::Tick(tick, clock)) = self.lane.next_move() {
            self.lane.pass_tick();
            self.earlier.push_back((0, clock));
            self.hand_back(Event::Tick(tick));
            return self.lane.read_ahead(&mut self.wanted);
        }
        let head = self.lane.ahead.front().map(|head| head.deed.clone());
        let Some(deed) = head.filter(|_| self.lane.pass_deed(&mut self.wanted)) else {
            return Ok(());
        };
        self.lane.read_ahead(&mut self.wanted)?;
        // Deeds that share a reading of the clock were all issued before it.
        while let Some(&(completed, clock)) = self.earlier.front()
            && completed < deed.access.issued.serial
            && clock < deed.clock
        {
            self.start = self.start.max(clock);
            self.earlier.pop_front();
        }
        self.earlier.push_back((deed.access.completed.serial, deed.clock));
        let next = self.lane.ahead.front().filter(|next| next.deed.window == deed.window);
        let next_lock = next.and_then(|next| next.deed.access.lock);
        self.hand_back(Event::Deed(Timed { start: self.start.min(deed.clock), deed, next_lock }));
        Ok(())
    }
}
