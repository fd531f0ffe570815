//! A small blocking transfer that a long loop makes again and again.

use mpispec::constant;
use mpispec::diagnostic::Span;
use mpispec::judge::{Loaded, Repeated};
use mpispec::model::{Channel, Tally};
use mpispec::plan::{Effect, ExpectedError, Flow, Op, Peer, Timing};

use super::arguments::Prepared;
use super::messages::Seen;
use super::transfers::Underway;
use super::{Executor, Progress};
use crate::job::position;
use crate::mpi::{Entry, ErrorCode};

pub struct Routine {
    step: Span,
    entry: Entry,
    counts: Counts,
    /// The bytes of a status that the full judge has found right for a message of full length.
    good_status: Option<Vec<u8>>,
    call: Prepared,
    data: Repeated,
}

enum Counts {
    Messages { sent: Option<Tally>, received: Option<Tally> },
    Collective(Tally),
}

impl Routine {
    /// Unless all is exactly as expected, the call is left to `judge_routine`, with its code.
    #[inline]
    pub fn run(&mut self) -> Result<(), i64> {
        position::advance(1, &self.step);
        let Self { call, data, .. } = self;
        match &self.counts {
            Counts::Messages { sent, received } => {
                data.load_messages(sent.as_ref(), received.as_ref());
                sent.iter().for_each(Tally::advance);
            }
            Counts::Collective(calls) => {
                data.load_collective(calls.key());
                calls.advance();
            }
        }
        call.status.inspect(|status| call.frame.poison(*status));
        let code = call.frame.call(self.entry);
        let is_good = |status| self.good_status.as_deref() == Some(call.frame.bytes(status));
        if code != 0 || !data.is_exact() || !call.status.is_none_or(is_good) {
            return Err(code);
        }
        if let Counts::Messages { received: Some(received), .. } = &self.counts {
            received.advance();
        }
        Ok(())
    }
}

impl Executor<'_> {
    /// `None` if the op needs the full judge each time, or its buffers more than is left of `room`.
    pub(super) fn routine(&mut self, op: &Op, room: &mut usize) -> Progress<Option<Routine>> {
        let (Effect::Transfer(work, Timing::Blocking), Some(function)) = (&op.effect, op.function)
        else {
            return Ok(None);
        };
        let is_simple = !self.timeline.kept
            && op.error == ExpectedError::None
            && op.callbacks.expected.is_empty();
        let Some(bytes) = Repeated::bytes(work).filter(|bytes| is_simple && bytes <= room) else {
            return Ok(None);
        };
        let comm = &work.comm;
        let counts = match work.flow {
            Flow::Collective(ref collective) => {
                Counts::Collective(self.ledger.calls(collective.lane).clone())
            }
            Flow::Messages(sending, receiving) => {
                let from = receiving.and_then(|wanted| {
                    let Peer::Rank(source) = wanted.source else { return None };
                    let (from, to) =
                        (comm.peers().world_rank(source) as u32, comm.world_rank() as u32);
                    Some(Channel { comm: comm.id, from, to, tag: wanted.tag? })
                });
                // An open receive could take this one's message.
                if receiving.is_some() && (from.is_none() || !self.receives.is_empty()) {
                    return Ok(None);
                }
                let to = sending.and_then(|sending| sending.channel(comm));
                let sent = to.map(|channel| self.ledger.sent(channel).clone());
                Counts::Messages {
                    sent,
                    received: from.map(|channel| self.ledger.received(channel).clone()),
                }
            }
        };
        // A spare of the pool's may be far larger than it needs.
        let loaded = Loaded::allocate(work.clone(), &mut Default::default(), &mut self.homes);
        let Some(mut data) = Repeated::new(loaded) else { return Ok(None) };
        let (call, entry) = (self.prepare(op, Some(&mut data.loaded))?, self.entry(function)?);
        *room -= bytes;
        let routine =
            Routine { step: op.span.clone(), entry, counts, good_status: None, call, data };
        Ok(Some(routine).filter(|routine| routine.call.first_array().is_none()))
    }

    #[inline(never)]
    pub(super) fn judge_routine(&mut self, op: &Op, routine: &mut Routine, code: i64) -> Progress {
        let Routine { call, data, .. } = routine;
        let mut error = ErrorCode::of(code);
        let truncated =
            error.take_if(|error| error.class == Some(constant!("err_truncate"))).is_some();
        self.conclude(op, call, error)?;
        let work = &data.loaded.work;
        let receive = match work.flow {
            Flow::Messages(_, Some(wanted)) => {
                Some(self.receives.post(work.comm.clone(), wanted, &mut self.timeline))
            }
            _ => None,
        };
        let seen = Seen { status: call.status.map(|cell| (cell, 0)), truncated, cancelled: None };
        let underway = Underway { receive, synchronous: None };
        self.finish(data.loaded.clone(), underway, &mut call.frame, seen)?;
        if code == 0 && data.is_exact() {
            routine.good_status = call.status.map(|status| call.frame.bytes(status).to_vec());
        } else {
            let refilled = data.loaded.fill(0);
            self.note(&op.span, refilled.map_err(Into::into));
        }
        self.progress()
    }
}
