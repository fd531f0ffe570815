//! A running rank's windows and one-sided buffers, from filling them to the verdict.
//!
//! An origin cannot know what its get should fetch. It logs what it saw, and after the case each
//! target judges all the accesses that were aimed at it.

mod archive;
mod backlog;
mod data;
mod hearing;
mod history;
mod journal;
mod loan;
mod log;
mod part;
mod spool;
mod stock;

use std::time::{SystemTime, UNIX_EPOCH};

use rustc_hash::FxHashMap;

use archive::{Archive, Closed};
pub use data::Source;
pub use hearing::{Hearing, Parcel};
pub use history::histories;
pub use journal::Journal;
use loan::Loan;
pub use log::Seen;
pub use part::Part;
use spool::{Chunk, Reel};
pub use stock::{Share, Stock};

use super::{Failure, Fault, Judgement, Memory, Pool};
use crate::diagnostic::Span;
use crate::model::order::Timeline;
use crate::model::window::Bytes;
use crate::plan::{OneSided, Var, Window, WindowAccess, WindowEvent};
use crate::problem::Result;

/// What surrounds a window.
const FILLER: u8 = 0xc3;
/// How many ticks stay in the timeline, where receives can still fill in theirs.
const RECENT_TICKS: usize = 4096;
/// How many attachments and promises of one window are kept to hold accesses against.
const MOST_PERIODS: usize = 10_000;

/// The running program's variables and memory.
pub trait Machine {
    fn get(&self, var: Var) -> usize;
    fn set(&mut self, var: Var, value: usize);
    fn load(&self, address: usize, into: &mut [u8]);
    fn store(&mut self, address: usize, bytes: &[u8]);
}

pub struct Windows {
    journal: Journal,
    source: Source,
    pool: Pool,
    /// Of the windows that are not closed.
    images: FxHashMap<u64, Image>,
    archive: Archive,
    /// Of the accesses that are not complete at their origin, each with its operand.
    loans: Vec<(Loan, Bytes)>,
    /// The places in `loans` that are free.
    vacant: Vec<usize>,
    /// The retired ticks, each with its clock.
    ticks: Reel,
    /// The clocks of the others.
    clocks: Vec<u64>,
    failure: Option<Failure>,
}

struct Image {
    /// `None` if it is the library's.
    memory: Option<Memory>,
    initial: Chunk,
    /// How many windows were closed before it was made.
    elders: usize,
}

/// In nanoseconds. It is comparable between ranks, on other hosts roughly. No verdict rests on it.
#[inline]
fn time_of_day() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as u64)
}

impl Windows {
    /// `key` is the case's, from which default data is made.
    pub fn new(key: u64) -> Self {
        let (journal, pool, images, archive, loans, vacant, ticks, clocks, failure) =
            Default::default();
        Self {
            journal,
            source: Source::new(key),
            pool,
            images,
            archive,
            loans,
            vacant,
            ticks,
            clocks,
            failure,
        }
    }

    /// The first thing that was wrong since the last time.
    pub fn take_failure(&mut self) -> Option<Failure> {
        self.failure.take()
    }

    #[inline]
    fn record(&mut self, span: &Span, judgement: Judgement) -> Result<()> {
        match judgement {
            Err(Fault::Spec(problem)) => return Err(problem.at(span)),
            Err(Fault::Library(text)) => {
                self.failure.get_or_insert(Failure { span: span.clone(), text });
            }
            Ok(()) => {}
        }
        Ok(())
    }

    pub fn apply(
        &mut self,
        span: &Span,
        effect: &OneSided,
        machine: &mut impl Machine,
        timeline: &mut Timeline,
    ) -> Result<()> {
        let window = &*effect.window;
        let loan = effect.event.access().map(|access| self.lend(window, access, machine));
        self.journal.note(span, effect, loan.transpose()?.unwrap_or(0), timeline);
        self.log_finished()?;
        match effect.event {
            WindowEvent::Fill { offset, ref contents } => {
                let initial = self.source.contents(window, contents)?;
                let memory = offset.map(|offset| {
                    let mut memory = Memory::new(&mut self.pool, 0, initial.len() as i64, offset);
                    memory.clear(FILLER);
                    machine.set(window.base, memory.address());
                    memory
                });
                machine.store(machine.get(window.base), &initial);
                let initial = self.journal.spool.keep(initial);
                self.images
                    .insert(window.id, Image { memory, initial, elders: self.archive.len() });
            }
            WindowEvent::Close => self.close(window, machine)?,
            WindowEvent::Point { var, from, bytes } => {
                machine.set(var, machine.get(from).wrapping_add_signed(bytes as isize));
            }
            WindowEvent::LookUp { var, table, target, bytes } => {
                let mut address = [0; size_of::<usize>()];
                machine.load(machine.get(table) + target * address.len(), &mut address);
                machine.set(var, usize::from_ne_bytes(address).wrapping_add_signed(bytes as isize));
            }
            WindowEvent::Locate { var, bytes } => {
                let got = machine.get(var).wrapping_sub(machine.get(window.base)) as i64;
                if got != bytes {
                    let text = format!(
                        "`baseptr`: expected {bytes} bytes from this rank's own, got {got}"
                    );
                    self.record(span, Err(Fault::Library(text)))?;
                }
            }
            WindowEvent::Attach(_) | WindowEvent::Fence { .. } | WindowEvent::Post { .. } => {
                self.journal.parts.of(window).forget_periods_beyond(MOST_PERIODS);
            }
            _ => {}
        }
        Ok(())
    }

    /// Gives an access its buffers, and returns their number.
    fn lend(
        &mut self,
        window: &Window,
        access: &WindowAccess,
        machine: &mut impl Machine,
    ) -> Result<usize> {
        let (mut loan, operand) =
            (Loan::new(access, &mut self.pool), self.source.inputs(window, access)?);
        loan.show(window, machine);
        loan.fill(access, &operand);
        loan.touch(access, machine);
        let number = self.vacant.pop().unwrap_or(self.loans.len());
        self.loans.resize_with(self.loans.len().max(number + 1), Default::default);
        self.loans[number] = (loan, operand);
        Ok(number)
    }

    /// A Wait or a Test has completed this request, which may be a one-sided call's.
    pub fn complete(&mut self, request: Var, timeline: &Timeline) -> Result<()> {
        self.journal.note_completion(request, timeline);
        self.log_finished()
    }

    pub fn has_open_access(&self) -> bool {
        self.journal.has_open_access()
    }

    #[inline]
    fn log_finished(&mut self) -> Result<()> {
        while let Some(finished) = self.journal.next_finished() {
            let ((loan, operand), span) =
                (std::mem::take(&mut self.loans[finished.loan]), finished.span.clone());
            self.vacant.push(finished.loan);
            let (fetched, judgement) = loan.examine(&finished.access, &operand, &mut self.pool);
            self.journal.log(
                &finished,
                Seen { operand: &operand, fetched: &fetched, clock: time_of_day() },
            );
            self.record(&span, judgement)?;
        }
        Ok(())
    }

    /// Call it after each op: it notes the time of the new ticks, and logs the old ones.
    #[inline]
    pub fn follow(&mut self, timeline: &mut Timeline) {
        if self.clocks.len() < timeline.ticks.len() {
            self.clocks.resize(timeline.ticks.len(), time_of_day());
        }
        if self.clocks.len() >= 2 * RECENT_TICKS {
            self.log_ticks(timeline, self.clocks.len() - RECENT_TICKS);
        }
    }

    fn log_ticks(&mut self, timeline: &mut Timeline, count: usize) {
        for timed in timeline.retire(count).zip(self.clocks.drain(..count)) {
            self.ticks.push(&timed, &mut self.journal.spool);
        }
    }

    fn close(&mut self, window: &Window, machine: &impl Machine) -> Result<()> {
        let Some(image) = self.images.remove(&window.id) else { return Ok(()) };
        let mut last = vec![0; image.initial.len()];
        machine.load(machine.get(window.base), &mut last);
        let last = self.journal.spool.keep(last);
        self.shelve(window.id, &image, last, time_of_day());
        let Some(memory) = image.memory else { return Ok(()) };
        let guards = memory.check_rest([(&window.memory, usize::MAX)].into_iter());
        self.record(&window.span, guards.map_err(|fault| fault.within("outside the window, ")))
    }

    fn shelve(&mut self, window: u64, image: &Image, last: Chunk, clock: u64) {
        let (part, initial) = (self.journal.parts.remove(window), image.initial.clone());
        let closed = Closed { part, initial, last, clock };
        self.archive.add(closed, image.elders, &mut self.journal.spool);
    }
}
