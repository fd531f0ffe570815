//! Rounds of a loop's accesses that are over and not yet in the journal.
//!
//! Slower ranks may need this one to be in the library, so that work waits, if it can, until a call
//! such as `MPI_Win_free` has met them all.

use std::ops::Range;
use std::rc::Rc;

use super::{Journal, Seen};
use crate::diagnostic::Span;
use crate::model::order::Timeline;
use crate::plan::{OneSided, WindowAccess};

#[derive(Default)]
pub struct Rounds {
    /// Of one round.
    pub events: Rc<Vec<Event>>,
    /// For each round, the operand and then the fetched stream of each access.
    pub data: Vec<u8>,
    pub round_bytes: usize,
    /// The readings of the clock, so many a round.
    pub clocks: Vec<u64>,
    pub readings: usize,
}

#[derive(Clone)]
pub struct Event {
    pub span: Span,
    pub effect: OneSided,
    pub operand: Range<usize>,
    pub fetched: Range<usize>,
    /// The first reading of the clock after it.
    pub reading: usize,
}

impl Event {
    pub fn access(&self) -> &WindowAccess {
        self.effect.event.access().expect("only an access has a share or a slot")
    }
}

pub struct Backlog {
    rounds: Rounds,
    /// As it stood during the rounds, which have no ticks.
    timeline: Timeline,
}

impl Backlog {
    /// Takes what the rounds saw, and leaves their events for further ones.
    pub fn take(rounds: &mut Rounds, timeline: &Timeline) -> Self {
        let (data, clocks) = (std::mem::take(&mut rounds.data), std::mem::take(&mut rounds.clocks));
        let rounds = Rounds { events: rounds.events.clone(), data, clocks, ..*rounds };
        Self { rounds, timeline: timeline.stopped() }
    }

    pub fn enter_into(mut self, journal: &mut Journal) {
        let Rounds { events, data, round_bytes, clocks, readings } = self.rounds;
        for (round, clocks) in clocks.chunks(readings).enumerate() {
            let data = &data[round * round_bytes..];
            for (index, Event { span, effect, .. }) in events.iter().enumerate() {
                journal.note(span, effect, index, &mut self.timeline);
                while let Some(finished) = journal.next_finished() {
                    let Event { operand, fetched, reading, .. } = &events[finished.loan];
                    let (operand, fetched) = (&data[operand.clone()], &data[fetched.clone()]);
                    journal.log(finished, Seen { operand, fetched, clock: clocks[*reading] });
                }
            }
        }
    }
}
