//! One-sided calls that a long loop makes again and again.
//!
//! Where ranks share cores, each call may wait for another rank's turn, and whatever follows it
//! runs from a cold cache. So a stretch of them has all its buffers filled first and examined
//! afterwards, and between two calls happens only what cannot wait.

use std::ops::Range;
use std::rc::Rc;

use mpispec::diagnostic::Span;
use mpispec::judge::{Loan, Windows};
use mpispec::plan::{
    Arg, Effect, ExpectedError, OneSided, Op, Route, Tape, WindowAccess, WindowEvent,
};

use super::arguments::Prepared;
use super::one_sided::Variables;
use super::{Executor, Progress};
use crate::job::position;
use crate::mpi::{Entry, ErrorCode, Frame};

/// Each access that it begins, it also completes at the origin.
pub struct Batch {
    /// Indices of the tape, like all others here.
    pub ops: Range<usize>,
    cues: Vec<Cue>,
    /// Its window events, with the loans of the accesses.
    events: Vec<(usize, Option<usize>)>,
}

enum Cue {
    Call {
        index: usize,
        step: Span,
        entry: Entry,
        frame: Frame,
    },
    /// A load or a store.
    Touch {
        index: usize,
        loan: usize,
    },
    Secure(usize),
}

fn one_sided(op: &Op) -> Option<&OneSided> {
    if let Effect::OneSided(effect) = &op.effect { Some(effect) } else { None }
}

fn access(effect: &OneSided) -> Option<&WindowAccess> {
    if let WindowEvent::Access(access) = &effect.event { Some(access) } else { None }
}

fn releases(effect: &OneSided, issued: &OneSided) -> bool {
    effect.window.id == issued.window.id
        && access(issued).is_some_and(|it| effect.event.releases(it))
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

/// How many of these ops can be one batch, and the bytes of its buffers.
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
            Some((effect, WindowEvent::Access(access))) if Loan::can_be_secured(access) => {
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

fn expect_windows(windows: &mut Option<Windows>) -> &mut Windows {
    windows.as_mut().expect("only a phase with windows has a batch")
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
        let (mut cues, mut events, mut open) =
            (Vec::with_capacity(2 * length / 3), Vec::new(), Vec::new());
        for (index, op) in tape.ops.iter().enumerate().skip(first).take(length) {
            let Some(effect) = one_sided(op) else {
                let entry = self.entry(op.function.expect("a call"))?;
                let Prepared { frame, .. } = self.prepare(op, None)?;
                cues.push(Cue::Call { index, step: op.span.clone(), entry, frame });
                continue;
            };
            let released = open.extract_if(.., |it: &mut (&OneSided, _)| releases(effect, it.0));
            cues.extend(released.map(|(_, loan)| Cue::Secure(loan)));
            let loan = access(effect).map(|access| {
                let windows = expect_windows(&mut self.windows);
                let loan = windows.lend(&effect.window, access, &mut Variables(&mut self.vars));
                windows.loan(loan).is_kept = true;
                match access.route {
                    Route::Call => open.push((effect, loan)),
                    _ => cues.extend([Cue::Touch { index, loan }, Cue::Secure(loan)]),
                }
                loan
            });
            events.push((index, loan));
        }
        Ok(Some(Batch { ops: first..first + length, cues, events }))
    }

    pub(super) fn run_batch(&mut self, batch: &mut Batch, tape: &Tape) -> Progress {
        let windows = expect_windows(&mut self.windows);
        // A flush would complete that too, with nobody there to secure it.
        if windows.has_open_access() {
            return batch.ops.clone().try_for_each(|index| self.run_taped(tape, index));
        }
        let events = batch.events.iter().filter_map(|&(index, loan)| {
            Some((&tape.ops[index].span, one_sided(&tape.ops[index])?, loan))
        });
        let mut accesses =
            events.clone().filter_map(|(_, effect, loan)| Some((effect, access(effect)?, loan?)));
        let filled = accesses
            .try_for_each(|(effect, access, loan)| windows.fill(loan, &effect.window, access));
        self.note_windows(filled);
        self.progress()?;
        self.follow_cues(&mut batch.cues, batch.ops.clone(), tape)?;
        let windows = expect_windows(&mut self.windows);
        let noted = { events }.try_for_each(|(span, effect, loan)| {
            windows.note(span, effect, loan.unwrap_or(0), &mut self.timeline)
        });
        self.note_windows(noted);
        self.progress()
    }

    #[inline(never)]
    fn follow_cues(&mut self, cues: &mut [Cue], ops: Range<usize>, tape: &Tape) -> Progress {
        let (windows, mut counted) = (expect_windows(&mut self.windows), ops.start);
        let mut reach = |index: usize, step: &Span| {
            position::advance(
                (index + 1 - std::mem::replace(&mut counted, index + 1)) as u64,
                step,
            );
        };
        for cue in cues {
            match *cue {
                Cue::Call { index, ref step, entry, ref mut frame } => {
                    reach(index, step);
                    if let Some(error) = ErrorCode::of(frame.call(entry)) {
                        self.locate_at(tape, index);
                        return self.conclude(&tape.ops[index], &Prepared::default(), Some(error));
                    }
                }
                Cue::Touch { index, loan } => {
                    reach(index, &tape.ops[index].span);
                    let access = one_sided(&tape.ops[index]).and_then(access).expect("an access");
                    windows.loan(loan).touch(access, &mut Variables(&mut self.vars));
                }
                Cue::Secure(loan) => windows.loan(loan).secure(),
            }
        }
        reach(ops.end - 1, &tape.ops[ops.end - 1].span);
        Ok(())
    }

    pub(super) fn release_batch(&mut self, batch: Batch) {
        let loans = batch.events.into_iter().filter_map(|(_, loan)| loan);
        loans.for_each(|loan| expect_windows(&mut self.windows).release(loan));
    }
}
