//! Plays a history through once, in search of a serial order, holding only a stretch of it.
//!
//! An order that it finds keeps each rank's program order, happens-before and the locks, and gives
//! every observed byte, so it proves the library right. Finding none proves nothing: no move is
//! ever taken back. Clocks, the reads that lie ahead and the scout only guide the choice of moves.

mod approach;
mod gates;
mod guide;
mod lane;
mod pane;
mod scout;
mod stretch;
#[cfg(test)]
mod tests;
mod track;

use std::mem::replace;

use rustc_hash::FxHashMap;

use super::Access;
use crate::model::order::Tick;
use crate::problem::Result;
use gates::Gates;
use guide::Guide;
use lane::{Ahead, Lane, Move, Wanted};
pub use pane::Exposure;
use pane::Pane;
use scout::Scout;

/// An access to one of the rank's windows.
#[derive(Clone)]
pub struct Deed {
    pub window: usize,
    /// Its origin's time of day soon after it was complete there.
    pub clock: u64,
    pub access: Access,
}

impl Deed {
    fn snag(&self) -> Snag {
        Snag { window: self.window, clock: self.clock }
    }
}

/// What one rank has told: its deeds in about their program order, and its ticks with their clocks.
pub struct Testimony<'a> {
    pub deeds: Box<dyn Iterator<Item = Result<Deed>> + 'a>,
    pub ticks: Box<dyn Iterator<Item = Result<(Tick, u64)>> + 'a>,
}

/// Where the play could not go on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Snag {
    pub window: usize,
    pub clock: u64,
}

/// How many windows are held that seem to be done with, but have not reached their last contents.
const MOST_OVERDUE: usize = 256;

/// Describes one of the rank's windows.
pub type Load<'a> = &'a mut dyn FnMut(usize) -> Result<Exposure>;

/// `None` if an order was found for all of the rank's `windows`.
pub fn witness<'a>(
    testimonies: Vec<Testimony<'a>>,
    windows: usize,
    load: Load<'a>,
) -> Result<Option<Snag>> {
    Play::new(testimonies, windows, load)
        .run(|play| Ok(play.choose()?.map(|place| play.towards_a_read(place).unwrap_or(place))))
}

/// Whether a slower play finds one, which rests on the clocks of all ranks being one.
pub fn has_scouted_witness<'a>(
    testimonies: impl Fn() -> Vec<Testimony<'a>>,
    windows: usize,
    load: Load<'a>,
) -> Result<bool> {
    let mut scout = Scout::new(testimonies())?;
    let snag = Play::new(testimonies(), windows, load).run(|play| {
        let Some(lane) = scout.next_lane(play.load)? else { return Ok(None) };
        let is_possible = play.is_possible(lane)?;
        Ok(play.queue.iter().position(|entry| entry.1 == lane).filter(|_| is_possible))
    });
    Ok(snag?.is_none())
}

/// What the reads that lie ahead say of a move, from best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Outlook {
    Safe,
    /// All reads that want its value can follow it, but one that is further ahead could not.
    Awaited,
    /// No read wants its value, unless one further ahead does.
    Unopposed,
    Doubtful,
}

struct Play<'a> {
    lanes: Vec<Lane<'a>>,
    /// The lanes that have a move, by its clock.
    queue: Vec<(u64, usize)>,
    /// The time up to which all lanes had been read, when that was last asked.
    horizon: u64,
    wanted: Wanted,
    gates: Gates,
    /// The windows in use.
    panes: FxHashMap<usize, Pane>,
    /// By window, whether it has reached its last contents and was dropped.
    is_over: Vec<bool>,
    /// The first of too many that should have.
    overdue: Option<Snag>,
    load: Load<'a>,
    /// How many deeds have been taken.
    turn: u64,
    guide: Guide,
}

impl<'a> Play<'a> {
    fn new(testimonies: Vec<Testimony<'a>>, windows: usize, load: Load<'a>) -> Self {
        let ranks = testimonies.len();
        Self {
            lanes: testimonies.into_iter().map(|testimony| Lane::new(testimony, ranks)).collect(),
            queue: Vec::new(),
            horizon: 0,
            wanted: Wanted::default(),
            gates: Gates::default(),
            panes: FxHashMap::default(),
            is_over: vec![false; windows],
            overdue: None,
            load,
            turn: 0,
            guide: Guide::new(),
        }
    }

    /// `choose` gives the place in the queue of a move that `is_possible`.
    fn run(
        mut self,
        mut choose: impl FnMut(&mut Self) -> Result<Option<usize>>,
    ) -> Result<Option<Snag>> {
        (0..self.lanes.len()).try_for_each(|lane| self.enqueue(lane))?;
        while self.wanted.deeds > 0 {
            let Some(place) = choose(&mut self)? else { return Ok(Some(self.snag())) };
            let (_, lane) = self.queue.remove(place);
            if let Some(snag) = self.take(lane).err().or(self.overdue) {
                return Ok(Some(snag));
            }
            self.enqueue(lane)?;
        }
        for window in (0..self.is_over.len()).filter(|window| !self.is_over[*window]) {
            let is_final = match self.panes.get(&window) {
                Some(pane) => pane.is_final(),
                None => Pane::new((self.load)(window)?, 0).is_final(),
            };
            if !is_final {
                return Ok(Some(Snag { window, clock: u64::MAX }));
            }
        }
        Ok(None)
    }

    /// Whether the lane's next move could come now.
    #[inline]
    fn is_possible(&mut self, index: usize) -> Result<bool> {
        let Snag { window, clock } = match self.lanes[index].next_move() {
            Some(Move::Deed(head)) => head.deed.snag(),
            Some(Move::Tick(tick, _)) => return Ok(self.gates.let_pass(tick)),
            None => return Ok(false),
        };
        if !self.panes.contains_key(&window) {
            self.open(window, clock)?;
        }
        let access = &self.lanes[index].ahead[0].deed.access;
        Ok(self.panes.get(&window).is_some_and(|pane| pane.admits(index, access)))
    }

    fn enqueue(&mut self, index: usize) -> Result<()> {
        let lane = &mut self.lanes[index];
        lane.read_ahead(&mut self.wanted)?;
        if let Some(head) = lane.ahead.front()
            && let Some(pane) = self.panes.get_mut(&head.deed.window)
        {
            pane.expect(index, head.deed.access.lock);
        }
        if let Some(next) = lane.next_move() {
            let entry = (next.clock(), index);
            self.queue.insert(self.queue.partition_point(|other| *other < entry), entry);
        }
        Ok(())
    }

    /// The place in the queue of the earliest move among those with the best outlook.
    fn choose(&mut self) -> Result<Option<usize>> {
        let (mut best, mut is_horizon_new) = (None, false);
        for place in 0..self.queue.len() {
            let (clock, index) = self.queue[place];
            if !self.is_possible(index)? {
                continue;
            }
            let outlook = match self.lanes[index].next_move() {
                Some(Move::Deed(head)) if head.changes => {
                    self.outlook(index, head, &self.panes[&head.deed.window])
                }
                Some(Move::Deed(_)) => Outlook::Safe,
                _ => Outlook::Unopposed,
            };
            // Beyond it, a write's readers may not have been read ahead yet.
            let mut is_in_sight = || {
                if place > 0 && clock > self.horizon && !replace(&mut is_horizon_new, true) {
                    self.horizon = self.lanes.iter().map(Lane::horizon).min().unwrap_or(0);
                }
                place == 0 || clock <= self.horizon
            };
            if outlook == Outlook::Safe || (outlook < Outlook::Doubtful && is_in_sight()) {
                return Ok(Some(place));
            }
            best = best.into_iter().chain([(outlook, place)]).min();
        }
        Ok(self.needed_move().or(best.map(|(_, place)| place)))
    }

    /// The place of an unopposed write that the earliest move waits for, maybe by way of others.
    /// The clock of a rank that has stalled says little, so this goes by the values alone.
    fn needed_move(&self) -> Option<usize> {
        let mut index = self.queue.first()?.1;
        for _ in 0..self.lanes.len() {
            let Move::Deed(head) = self.lanes[index].next_move()? else { return None };
            let pane = self.panes.get(&head.deed.window)?;
            if pane.admits(index, &head.deed.access)
                && self.outlook(index, head, pane) < Outlook::Doubtful
            {
                return self.queue.iter().position(|entry| entry.1 == index);
            }
            let held = head.sample_of(pane.contents()[0]);
            let holds_up =
                |&other: &usize| other != index && self.lanes[other].holds_up(head, held);
            index = (0..self.lanes.len()).find(holds_up)?;
        }
        None
    }

    /// If the chosen move is a change, the place of one that the next reads seem to have seen first.
    fn towards_a_read(&mut self, chosen: usize) -> Option<usize> {
        let Move::Deed(head) = self.lanes[self.queue[chosen].1].next_move()? else { return None };
        let [run] = head.deed.access.runs[..] else { return None };
        if !head.changes || run.count == 0 || !self.wanted.has_readers() {
            return None;
        }
        let pane = &self.panes[&head.deed.window];
        let held = &pane.contents()[0][run.displacement as usize..][..run.bytes()];
        let order = self.queue.iter().map(|entry| entry.1);
        let index = self.guide.next_lane(head, held, &self.lanes, order)?;
        let is_possible = pane.admits(index, &self.lanes[index].ahead[0].deed.access);
        self.queue.iter().position(|entry| entry.1 == index).filter(|_| is_possible)
    }

    /// No read may still want what a write replaces, and all that want its value must follow it.
    fn outlook(&self, lane: usize, write: &Ahead, pane: &Pane) -> Outlook {
        let [held, last] = pane.contents().map(|bytes| write.sample_of(bytes));
        let own = u32::from(write.wants.is_some());
        if write.gives != Some(held) && self.wanted.readers(held).count > own {
            return Outlook::Doubtful;
        }
        let Some(gives) = write.gives else {
            return if write.wants.is_some() { Outlook::Safe } else { Outlook::Unopposed };
        };
        let following = |index: usize| {
            self.lanes[index].ready_readers(write.place, gives, usize::from(index == lane))
        };
        let readers = self.wanted.readers(gives);
        let lanes = readers.ranks(self.lanes.len());
        match readers.count {
            _ if gives == last => Outlook::Doubtful,
            0 => Outlook::Unopposed,
            count if lanes.map(following).sum::<u32>() == count => Outlook::Awaited,
            _ => Outlook::Doubtful,
        }
    }

    /// Loads a window, and drops those that are done with by this time.
    fn open(&mut self, window: usize, clock: u64) -> Result<()> {
        let mut overdue = Vec::new();
        self.panes.retain(|&other, pane| {
            let is_due = pane.closed < clock && !self.wanted.concerns(other);
            self.is_over[other] = is_due && pane.is_final();
            overdue.extend((is_due && !self.is_over[other]).then_some(other));
            !self.is_over[other]
        });
        let first = overdue.iter().min().filter(|_| overdue.len() > MOST_OVERDUE);
        self.overdue = first.map(|&window| Snag { window, clock: u64::MAX });
        if !self.is_over[window] {
            self.panes.insert(window, Pane::new((self.load)(window)?, self.lanes.len()));
        }
        Ok(())
    }

    /// The earliest deed that is left.
    fn snag(&self) -> Snag {
        let heads = self.lanes.iter().filter_map(|lane| lane.ahead.front());
        heads.map(|head| head.deed.snag()).min_by_key(|it| it.clock).expect("a deed is left")
    }

    /// It fails if the move turns out to break program order or a lock.
    fn take(&mut self, index: usize) -> std::result::Result<(), Snag> {
        let lane = &mut self.lanes[index];
        if let Some(Move::Tick(tick, _)) = lane.next_move() {
            lane.pass_tick();
            self.gates.pass(tick);
            return Ok(());
        }
        self.turn += 1;
        self.guide.earn();
        let deed = &lane.ahead[0].deed;
        let (snag, pane) = (deed.snag(), self.panes.get_mut(&deed.window));
        let keeps_locks = pane.is_some_and(|pane| pane.apply(index, &deed.access, self.turn));
        (keeps_locks && lane.pass_deed(&mut self.wanted)).then_some(()).ok_or(snag)
    }
}
