//! One-sided calls that a long loop makes again and again.
//!
//! Where ranks share cores, each call may wait for another rank's turn, and whatever follows it
//! runs from a cold cache. So between two calls happens only what cannot wait, from few pages.

use std::ops::Range;
use std::rc::Rc;

use mpispec::diagnostic::Span;
use mpispec::judge::{Share, Stock};
use mpispec::plan::{Arg, Effect, ExpectedError, OneSided, Op, Route, Tape, WindowEvent};

use super::arguments::Prepared;
use super::one_sided::Variables;
use super::{Executor, Progress};
use crate::job::position::Board;
use crate::mpi::{Entry, ErrorCode, MOST_ARGUMENTS};

/// The clock is read after so many accesses at the latest.
const ACCESSES_PER_READING: usize = 8;

/// Each access that it begins, it also completes at the origin.
pub struct Batch {
    /// Indices of the tape, like all others here.
    pub ops: Range<usize>,
    cues: Vec<Cue>,
    stock: Stock,
}

/// What happens around one op, in this order. It is all in one place, since after another rank's
/// turn each further page of memory costs about as much as a call.
#[derive(Default)]
struct Cue {
    lends: Option<Share>,
    /// The op that begins, or has begun last.
    index: usize,
    step: Span,
    call: Option<(Entry, [i64; MOST_ARGUMENTS])>,
    /// A load or a store.
    touches: Option<Share>,
    takes_back: Option<Share>,
    reads_clock: bool,
}

impl Cue {
    fn at(index: usize, step: &Span) -> Self {
        Self { index, step: step.clone(), ..Self::default() }
    }

    /// Whether it only lends the buffers of the call that follows.
    fn is_bare_loan(&self) -> bool {
        self.lends.is_some() && self.call.is_none() && self.takes_back.is_none()
    }
}

fn one_sided(op: &Op) -> Option<&OneSided> {
    if let Effect::OneSided(effect) = &op.effect { Some(effect) } else { None }
}

fn releases(effect: &OneSided, issued: &OneSided) -> bool {
    effect.window.id == issued.window.id
        && issued.event.access().is_some_and(|it| effect.event.releases(it))
}

/// A call on a window with nothing to it but its code. No other op changes its arguments.
fn is_plain_call(op: &Op, before: Option<&Rc<Op>>) -> bool {
    let is_access = before.is_some_and(|note| note.span == op.span && one_sided(note).is_some());
    op.function.is_some_and(|function| is_access || function.name.starts_with("win_"))
        && matches!(op.effect, Effect::None)
        && op.args.iter().all(|arg| matches!(arg, Arg::Word(_)))
        && op.error == ExpectedError::None
        && op.callbacks.expected.is_empty()
}

/// How many of these ops can be one batch, and the most bytes that it needs for its accesses.
fn extent(ops: &[Rc<Op>], room: usize) -> (usize, usize) {
    const MOST_OPEN: usize = 256;
    let (mut open, mut bytes, mut longest) = (Vec::<&OneSided>::new(), 0, (0, 0));
    for (index, op) in ops.iter().enumerate() {
        match one_sided(op).map(|effect| (effect, &effect.event)) {
            None if is_plain_call(op, ops[..index].last()) => {}
            Some((_, WindowEvent::Lock { .. })) => {}
            Some((effect, WindowEvent::Flush { .. })) => {
                open.retain(|issued| !releases(effect, issued))
            }
            Some((effect, WindowEvent::Access(access))) if Stock::can_hold(access) => {
                bytes += 1024 + 8 * access.block.stream_bytes();
                open.extend((access.route == Route::Call).then_some(effect));
            }
            _ => break,
        }
        if bytes > room || open.len() > MOST_OPEN {
            break;
        }
        if open.is_empty() {
            longest = (index + 1, bytes);
        }
    }
    longest
}

impl Batch {
    fn last_cue(&mut self) -> &mut Cue {
        self.cues.last_mut().expect("an access has a cue before it completes")
    }

    fn add_completion(&mut self, share: Share, unread: &mut usize) {
        self.stock.add_completion(share);
        if let Cue { takes_back: Some(_), index, step, .. } = self.last_cue() {
            let further = Cue::at(*index, step);
            self.cues.push(further);
        }
        self.last_cue().takes_back = Some(share);
        *unread += 1;
        if *unread == ACCESSES_PER_READING || self.stock.needs_own_reading(share) {
            self.add_reading(unread);
        }
    }

    fn add_reading(&mut self, unread: &mut usize) {
        if std::mem::take(unread) > 0 {
            self.stock.add_reading();
            self.last_cue().reads_clock = true;
        }
    }

    /// One round. A call that returns an error ends it, and its index is given with that.
    #[inline(never)]
    fn follow_cues(
        &mut self,
        round: usize,
        machine: &mut Variables,
    ) -> Result<(), (usize, ErrorCode)> {
        let (board, mut counted) = (Board::get(), self.ops.start);
        let mut desk = self.stock.desk(round);
        for cue in &self.cues {
            cue.lends.into_iter().for_each(|share| desk.lend(share));
            board.advance((cue.index + 1 - counted) as u64, &cue.step);
            counted = cue.index + 1;
            if let Some((entry, words)) = &cue.call
                && let Some(error) = ErrorCode::of(entry.call(words))
            {
                return Err((cue.index, error));
            }
            cue.touches.into_iter().for_each(|share| desk.touch(share, machine));
            cue.takes_back.into_iter().for_each(|share| desk.take_back(share));
            if cue.reads_clock {
                desk.read_clock();
            }
        }
        Ok(())
    }
}

impl Executor<'_> {
    /// The longest that starts at `first` and whose buffers fit what is left of `room`.
    pub(super) fn batch(
        &mut self,
        tape: &Tape,
        first: usize,
        room: &mut usize,
    ) -> Progress<Option<Batch>> {
        let (length, bytes) = extent(&tape.ops[first..], *room);
        if bytes == 0 {
            return Ok(None);
        }
        *room -= bytes;
        let mut batch =
            Batch { ops: first..first + length, cues: Vec::new(), stock: Stock::default() };
        let (mut open, mut unread) = (Vec::<(&OneSided, Share)>::new(), 0);
        for (op, index) in tape.ops[batch.ops.clone()].iter().zip(first..) {
            let Some(effect) = one_sided(op) else {
                let entry = self.entry(op.function.expect("a call"))?;
                let call = Some((entry, self.prepare(op, None)?.frame.words()));
                let access = batch.cues.pop_if(|cue| cue.is_bare_loan());
                let lends = access.and_then(|cue| cue.lends);
                batch.cues.push(Cue { lends, call, ..Cue::at(index, &op.span) });
                continue;
            };
            for (_, share) in open.extract_if(.., |it| releases(effect, it.0)) {
                batch.add_completion(share, &mut unread);
            }
            let Some(share) = batch.stock.add(&op.span, effect, &mut Variables(&mut self.vars))
            else {
                continue;
            };
            batch.cues.push(Cue { lends: Some(share), ..Cue::at(index, &op.span) });
            if effect.event.access().is_some_and(|access| access.route == Route::Call) {
                open.push((effect, share));
            } else {
                batch.last_cue().touches = Some(share);
                batch.add_completion(share, &mut unread);
            }
        }
        batch.add_reading(&mut unread);
        let last = batch.ops.end - 1;
        batch.cues.push(Cue::at(last, &tape.ops[last].span));
        Ok(Some(batch))
    }

    /// A batch that is the whole tape goes on through further iterations.
    pub(super) fn run_batch(&mut self, batch: &mut Batch, tape: &Tape) -> Progress {
        let windows = self.windows.as_mut().expect("only a phase with windows has a batch");
        // A flush would complete that access too, and the batch would not take back its buffers.
        if windows.has_open_access() {
            return batch.ops.clone().try_for_each(|index| self.run_taped(tape, index));
        }
        let further =
            if batch.ops.len() == tape.ops.len() { self.script.iterations_left() } else { 0 };
        let rounds = batch.stock.most_rounds().min(1 + further);
        let mut result = windows.stock_up(&mut batch.stock, rounds);
        for round in (0..rounds).take_while(|_| result.is_ok()) {
            if round > 0 {
                self.script.next_iteration();
            }
            if let Err((index, error)) = batch.follow_cues(round, &mut Variables(&mut self.vars)) {
                // The library may still hold the addresses of its buffers.
                std::mem::forget(std::mem::take(&mut batch.stock));
                self.locate_at(tape, index);
                return self.conclude(&tape.ops[index], &Prepared::default(), Some(error));
            }
        }
        result = result.and_then(|()| windows.take_stock(&mut batch.stock, &self.timeline));
        self.note_windows(result);
        self.progress()
    }
}
