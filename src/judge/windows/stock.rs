//! The data of a stretch of accesses that a loop repeats, made and judged for many rounds at once.
//!
//! Around each call only a copy is left to do. The accesses of one step take turns with the same
//! buffers, whose guard zones are checked when the rounds are over.

use std::rc::Rc;

use super::backlog::{Backlog, Event, Rounds};
use super::loan::Loan;
use super::{Machine, Windows, time_of_day};
use crate::diagnostic::Span;
use crate::judge::{Fault, Pool};
use crate::model::Scalar;
use crate::model::order::Timeline;
use crate::plan::{Buffer, OneSided, Route, WindowAccess};
use crate::problem::Result;

/// About how many bytes the data of all rounds may take.
const BULK: usize = 256 << 10;

#[derive(Default)]
pub struct Stock {
    rounds: Rounds,
    slots: Vec<Slot>,
    fault: Option<(Span, Fault)>,
}

struct Slot {
    loan: Loan,
    /// The last event that has used it.
    user: usize,
    is_open: bool,
}

/// An access's buffers, and its place in a round's data.
#[derive(Clone, Copy)]
pub struct Share {
    slot: u32,
    event: u32,
    start: u32,
}

impl Stock {
    /// Whether the access has a target and no request, and each of its buffers is one array.
    pub fn can_hold(access: &WindowAccess) -> bool {
        let is_array = |buffer: &Buffer| {
            let block = &buffer.layout.blocks[0];
            block.datatype.as_predefined().is_some()
                && block.stream_bytes() == access.block.stream_bytes()
        };
        access.target.is_some()
            && !matches!(access.route, Route::Request(_))
            && access.origin.iter().chain(&access.result).all(is_array)
            && access.result.as_ref().is_none_or(|result| result.stated.is_none())
    }

    /// Adds the stretch's next event. An access sets the window's variables to its buffers.
    pub fn add(
        &mut self,
        span: &Span,
        effect: &OneSided,
        machine: &mut impl Machine,
    ) -> Option<Share> {
        let (event, start) = (self.rounds.events.len(), self.rounds.round_bytes);
        let (span, reading, nothing) = (span.clone(), self.rounds.readings, start..start);
        Rc::make_mut(&mut self.rounds.events).push(Event {
            span,
            effect: effect.clone(),
            operand: nothing.clone(),
            fetched: nothing,
            reading,
        });
        let access = effect.event.access()?;
        let shape = |event: &Event| {
            let access = event.effect.event.access()?;
            let offsets =
                [&access.origin, &access.result].map(|it| it.as_ref().map(|it| it.offset));
            Some((event.span.clone(), access.block.stream_bytes(), offsets))
        };
        let suits = |it: &Slot| {
            !it.is_open && shape(&self.rounds.events[it.user]) == shape(&self.rounds.events[event])
        };
        let index = self.slots.iter().rposition(suits).unwrap_or_else(|| {
            let loan = Loan::new(access, &mut Pool::default());
            self.slots.push(Slot { loan, user: event, is_open: true });
            self.slots.len() - 1
        });
        let Slot { loan, user, is_open } = &mut self.slots[index];
        (*user, *is_open) = (event, true);
        loan.show(&effect.window, machine);
        let (operand, fetched) = loan.stream_lengths();
        self.rounds.round_bytes += operand + fetched;
        let added = &mut Rc::make_mut(&mut self.rounds.events)[event];
        added.operand = start..start + operand;
        added.fetched = start + operand..self.rounds.round_bytes;
        Some(Share { slot: index as u32, event: event as u32, start: start as u32 })
    }

    /// At this point of the stretch the access is complete, and a later one may have its buffers.
    pub fn add_completion(&mut self, share: Share) {
        self.slots[share.slot as usize].is_open = false;
        Rc::make_mut(&mut self.rounds.events)[share.event as usize].reading = self.rounds.readings;
    }

    /// Whether the access's values are so often alike that only its time tells its place.
    pub fn needs_own_reading(&self, share: Share) -> bool {
        const ENOUGH_BITS: usize = 32;
        let WindowAccess { block, .. } = self.rounds.events[share.event as usize].access();
        let is_bool = block.datatype.as_predefined().is_some_and(|it| it.scalar == Scalar::Bool);
        block.stream_bytes() * if is_bool { 1 } else { 8 } < ENOUGH_BITS
    }

    /// At this point of the stretch `read_clock` is called. One must be at its end.
    pub fn add_reading(&mut self) {
        self.rounds.readings += 1;
    }

    pub fn most_rounds(&self) -> usize {
        BULK.div_ceil(self.rounds.round_bytes + 8 * self.rounds.readings)
    }

    #[inline]
    pub fn desk(&mut self, round: usize) -> Desk<'_> {
        let Self { rounds: Rounds { events, data, round_bytes, clocks, .. }, slots, fault } = self;
        Desk { events, slots, data: &mut data[round * *round_bytes..], clocks, fault }
    }
}

/// What one round needs of the stock. It fits into the caller's frame, which is never cold.
pub struct Desk<'a> {
    events: &'a [Event],
    slots: &'a mut [Slot],
    data: &'a mut [u8],
    clocks: &'a mut Vec<u64>,
    fault: &'a mut Option<(Span, Fault)>,
}

impl Desk<'_> {
    /// Call it just before the access.
    #[inline(always)]
    pub fn lend(&mut self, share: Share) {
        self.slots[share.slot as usize].loan.copy_in(&self.data[share.start as usize..]);
    }

    pub fn touch(&mut self, share: Share, machine: &mut impl Machine) {
        let access = self.events[share.event as usize].access();
        self.slots[share.slot as usize].loan.touch(access, machine);
    }

    /// Call it as soon as the access is complete at its origin.
    #[inline(always)]
    pub fn take_back(&mut self, share: Share) {
        if !self.slots[share.slot as usize].loan.copy_out(&mut self.data[share.start as usize..]) {
            self.explain(share);
        }
    }

    #[cold]
    fn explain(&mut self, share: Share) {
        let (event, slot) = (&self.events[share.event as usize], &self.slots[share.slot as usize]);
        let operand = &self.data[event.operand.clone()];
        let changed = slot.loan.check_inputs(event.access(), operand, &mut Pool::default());
        *self.fault = self.fault.take().or(changed.err().map(|fault| (event.span.clone(), fault)));
    }

    #[inline(always)]
    pub fn read_clock(&mut self) {
        self.clocks.push(time_of_day());
    }
}

impl Windows {
    /// Makes the operands of the next rounds.
    pub fn stock_up(&mut self, stock: &mut Stock, rounds: usize) -> Result<()> {
        stock.rounds.data = vec![0; rounds * stock.rounds.round_bytes];
        stock.rounds.clocks = Vec::with_capacity(rounds * stock.rounds.readings);
        for round in 0..rounds {
            let data = &mut stock.rounds.data[round * stock.rounds.round_bytes..];
            for Event { effect, operand, .. } in stock.rounds.events.iter() {
                let Some(access) = effect.event.access() else { continue };
                data[operand.clone()].copy_from_slice(&self.source.inputs(&effect.window, access)?);
            }
        }
        Ok(())
    }

    /// Judges the buffers after those rounds, and makes their events the backlog.
    pub fn take_stock(&mut self, stock: &mut Stock, timeline: &Timeline) -> Result<()> {
        if let Some((span, fault)) = stock.fault.take() {
            self.record(&span, Err(fault))?;
        }
        for Slot { loan, user, .. } in &stock.slots {
            let event = &stock.rounds.events[*user];
            self.record(&event.span, loan.check_guards(event.access()))?;
        }
        self.journal.put_off(Backlog::take(&mut stock.rounds, timeline));
        Ok(())
    }
}
