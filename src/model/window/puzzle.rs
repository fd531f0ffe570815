//! Some cells of a window and the accesses to them, restated for the search.
//!
//! Values are numbered, so that the search compares no bytes. An atomic that fetches has told what
//! it found, so it becomes a read and a write of known values.

use std::borrow::Cow;
use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::region::Region;
use super::{Access, Action, Time, element};
use crate::model::order::Order;
use crate::model::{Basic, Predefined};

/// A region with its bytes gathered from the window and from each touch's streams.
pub struct Evidence<'a> {
    pub region: &'a Region,
    pub initial: Cow<'a, [u8]>,
    pub last: Cow<'a, [u8]>,
    pub operands: Vec<Cow<'a, [u8]>>,
    pub fetched: Vec<Cow<'a, [u8]>>,
}

/// Bytes of a region that are taken to change all at once.
#[derive(Clone)]
pub struct Cell<'a> {
    pub evidence: &'a Evidence<'a>,
    pub bytes: Range<usize>,
    /// Whether no order of its accumulates rounds.
    pub is_exact: bool,
    /// The type of its floating-point arithmetic, if it has any.
    pub floating: Option<Basic>,
}

pub type ValueId = usize;

pub struct Value {
    pub cell: usize,
    pub bytes: Rc<[u8]>,
    /// The units that read it.
    pub readers: Vec<usize>,
    /// How many reads of it are still to come, counting the window's last contents.
    pub wanted: u32,
    /// How many writes of it are still to come.
    pub supply: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Change {
    Read,
    Write,
    /// An accumulate whose result depends on what it finds.
    Update(Predefined, Basic),
}

#[derive(Clone, Copy)]
pub struct Effect {
    pub change: Change,
    pub value: ValueId,
    /// Which of the region's touches it comes from.
    pub touch: usize,
}

/// Effects that nothing need come between.
pub struct Unit {
    pub lane: usize,
    pub position: usize,
    pub effects: Vec<Effect>,
    pub epoch: Option<usize>,
    pub issued: Time,
    pub completed: Time,
    /// Lanes, and how many of their units come first.
    pub after: Vec<(usize, usize)>,
    pub writes: bool,
    /// One past the position of the lane's last earlier unit that writes.
    pub writes_before: usize,
    /// Units with the same such update commute.
    pub commutes_as: Option<Change>,
    /// The position of the lane's next unit that does not commute with this one.
    pub commutes_until: usize,
}

pub struct Epoch {
    pub exclusive: bool,
    pub units: usize,
}

pub struct Puzzle<'a> {
    pub cells: &'a [Cell<'a>],
    pub accesses: &'a [&'a Access],
    pub order: &'a Order,
    pub values: Vec<Value>,
    numbers: FxHashMap<(usize, Rc<[u8]>), ValueId>,
    pub initial: Vec<ValueId>,
    pub last: Vec<ValueId>,
    /// By cell, how many updates are still to come.
    pub updates: Vec<u32>,
    pub units: Vec<Unit>,
    /// Units that take effect in a fixed order.
    pub lanes: Vec<Vec<usize>>,
    pub epochs: Vec<Epoch>,
}

impl<'a> Puzzle<'a> {
    pub fn new(cells: &'a [Cell<'a>], accesses: &'a [&'a Access], order: &'a Order) -> Self {
        let mut puzzle = Self {
            cells,
            accesses,
            order,
            values: Vec::new(),
            numbers: FxHashMap::default(),
            initial: Vec::new(),
            last: Vec::new(),
            updates: vec![0; cells.len()],
            units: Vec::new(),
            lanes: Vec::new(),
            epochs: Vec::new(),
        };
        for (index, Cell { evidence, bytes, .. }) in cells.iter().enumerate() {
            let [initial, last] = [&evidence.initial, &evidence.last]
                .map(|contents| puzzle.number(index, &contents[bytes.clone()]));
            puzzle.initial.push(initial);
            puzzle.last.push(last);
            puzzle.values[last].wanted += 1;
        }
        puzzle.form_units();
        puzzle.count_effects();
        puzzle.relate_units();
        puzzle
    }

    pub fn number(&mut self, cell: usize, bytes: &[u8]) -> ValueId {
        let mut bytes = Rc::<[u8]>::from(bytes);
        if let Some(basic) = self.cells[cell].floating {
            element::clear_signs_of_zeros(basic, Rc::make_mut(&mut bytes));
        }
        *self.numbers.entry((cell, bytes.clone())).or_insert_with(|| {
            self.values.push(Value { cell, bytes, readers: Vec::new(), wanted: 0, supply: 0 });
            self.values.len() - 1
        })
    }

    pub fn access_of(&self, effect: Effect) -> &'a Access {
        let region = self.cells[self.values[effect.value].cell].evidence.region;
        self.accesses[region.touches()[effect.touch].access]
    }

    fn form_units(&mut self) {
        let mut touches = Vec::new();
        for (index, cell) in self.cells.iter().enumerate() {
            let of_cell = cell.evidence.region.touches().iter().enumerate();
            touches.extend(of_cell.map(|(number, touch)| (touch.access, index, number)));
        }
        touches.sort_unstable();
        let (mut lanes, mut epochs) = (FxHashMap::default(), FxHashMap::default());
        let mut previous: Option<&Access> = None;
        for (access, cell, touch) in touches {
            let access = self.accesses[access];
            let continues = previous.replace(access).is_some_and(|previous| {
                (previous.issued.moment, previous.lock) == (access.issued.moment, access.lock)
                    && !previous.interleaves()
                    && !access.interleaves()
            });
            if !continues {
                // Accumulates from one origin keep their order only where they overlap.
                let apart = (access.interleaves() && self.cells.len() > 1).then_some(cell);
                let lane = *lanes.entry((access.origin(), apart)).or_insert_with(|| {
                    self.lanes.push(Vec::new());
                    self.lanes.len() - 1
                });
                let epoch = access.lock.map(|lock| {
                    *epochs.entry((access.origin(), lock.epoch)).or_insert_with(|| {
                        self.epochs.push(Epoch { exclusive: lock.exclusive, units: 0 });
                        self.epochs.len() - 1
                    })
                });
                self.begin_unit(lane, epoch, access);
            }
            let effects = self.effects(access, cell, touch);
            let unit = self.units.last_mut().expect("a unit has begun");
            unit.effects.extend(effects.into_iter().flatten());
            unit.issued = access.issued;
            unit.completed = std::cmp::min_by_key(unit.completed, access.completed, |t| t.serial);
        }
    }

    fn begin_unit(&mut self, lane: usize, epoch: Option<usize>, access: &Access) {
        if let Some(epoch) = epoch {
            self.epochs[epoch].units += 1;
        }
        let position = self.lanes[lane].len();
        self.lanes[lane].push(self.units.len());
        self.units.push(Unit {
            lane,
            position,
            effects: Vec::new(),
            epoch,
            issued: access.issued,
            completed: access.completed,
            after: Vec::new(),
            writes: false,
            writes_before: 0,
            commutes_as: None,
            commutes_until: position + 1,
        });
    }

    fn effects(&mut self, access: &Access, cell: usize, touch: usize) -> [Option<Effect>; 2] {
        let Cell { evidence, bytes, .. } = &self.cells[cell];
        let basic = evidence.region.touches()[touch].basic;
        let operand = evidence.operands[touch].get(bytes.clone()).unwrap_or_default();
        let fetched = evidence.fetched[touch].get(bytes.clone()).unwrap_or_default();
        let mut effect =
            |change, bytes: &[u8]| Some(Effect { change, value: self.number(cell, bytes), touch });
        let read = if access.action.reads() { effect(Change::Read, fetched) } else { None };
        let write = match access.action {
            _ if !access.action.writes() => None,
            Action::Accumulate(operation) if operation != Predefined::Replace => {
                effect(Change::Update(operation, basic), operand)
            }
            Action::Fetch(operation) => {
                effect(Change::Write, &element::accumulate(operation, basic, fetched, operand))
            }
            Action::CompareAndSwap if access.operand[basic.extent()..] != *fetched => None,
            _ => effect(Change::Write, operand),
        };
        [read, write.filter(|write| read.is_none_or(|read| read.value != write.value))]
    }

    fn count_effects(&mut self) {
        for (index, unit) in self.units.iter_mut().enumerate() {
            let first = unit.effects.first().map(|effect| effect.change);
            unit.commutes_as = first.filter(|change| matches!(change, Change::Update(..)));
            for effect in &unit.effects {
                let value = &mut self.values[effect.value];
                match effect.change {
                    Change::Read => {
                        value.wanted += 1;
                        value.readers.push(index);
                    }
                    Change::Write => value.supply += 1,
                    Change::Update(..) => self.updates[value.cell] += 1,
                }
                unit.writes |= effect.change != Change::Read;
                unit.commutes_as
                    .take_if(|change| *change != effect.change || !self.cells[value.cell].is_exact);
            }
        }
    }

    fn relate_units(&mut self) {
        // By lane and position, the earliest completion from there on.
        let mut earliest: Vec<Vec<Time>> = Vec::new();
        for lane in &self.lanes {
            let mut times: Vec<Time> = lane.iter().map(|&u| self.units[u].completed).collect();
            for position in (1..lane.len()).rev() {
                let [earlier, later] = [lane[position - 1], lane[position]];
                if times[position].serial < times[position - 1].serial {
                    times[position - 1] = times[position];
                }
                if self.units[earlier].commutes_as == self.units[later].commutes_as {
                    self.units[earlier].commutes_until = self.units[later].commutes_until;
                }
            }
            earliest.push(times);
        }
        for (index, lane) in self.lanes.iter().enumerate() {
            let origin = earliest[index][0].moment.rank;
            let others: Vec<usize> = (0..earliest.len()).filter(|&other| other != index).collect();
            let mut own = others.clone();
            own.retain(|&other| earliest[other][0].moment.rank == origin);
            let mut passed = vec![0; earliest.len()];
            let (mut writes_before, mut moment) = (0, None);
            for &unit in lane {
                let unit = &mut self.units[unit];
                let has_news = moment.replace(unit.issued.moment) != Some(unit.issued.moment);
                for &other in if has_news { &others } else { &own } {
                    let ahead = earliest[other][passed[other]..].iter();
                    let over = ahead.take_while(|at| at.before(unit.issued, self.order)).count();
                    if over > 0 {
                        passed[other] += over;
                        unit.after.push((other, passed[other]));
                    }
                }
                unit.writes_before = writes_before;
                if unit.writes {
                    writes_before = unit.position + 1;
                }
            }
        }
    }
}
