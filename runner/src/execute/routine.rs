//! A small blocking transfer of a long loop, with its arguments and buffers kept ready.

use std::rc::Rc;

use mpispec::constant;
use mpispec::diagnostic::Span;
use mpispec::judge::{Loaded, Memory, Pool, Repeated};
use mpispec::model::{Channel, Tally};
use mpispec::plan::{Arg, Effect, ExpectedError, Flow, Op, Peer, Timing, Work};

use super::arguments::Prepared;
use super::messages::Seen;
use super::transfers::Underway;
use super::{Executor, Progress};
use crate::job::position::Board;
use crate::mpi::{Cell, Entry, ErrorCode, Frame};

pub struct Routine {
    step: Span,
    entry: Entry,
    /// Its place among the loop's stations.
    pub station: usize,
    counts: Counts,
    /// A status that the full judge has found right for a message of full length.
    good_status: Option<[u64; 4]>,
    frame: Frame,
}

enum Counts {
    Messages { sent: Option<Tally>, received: Option<Tally> },
    Collective(Tally),
}

/// Buffers and a status. Routines share them where they can, which keeps them in the cache.
pub struct Station {
    data: Repeated,
    frame: Frame,
    status: Cell,
}

impl Routine {
    /// Numbers the next call, and makes its data.
    #[inline(always)]
    pub fn load(&self, Station { data, .. }: &mut Station) {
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
    }

    /// Unless all is exactly as expected, the call is left to `judge_routine`, with its code.
    #[inline(always)]
    pub fn call(&mut self, station: &mut Station, board: Board) -> Result<(), i64> {
        board.advance(1, &self.step);
        let Station { data, frame, status } = station;
        let received = match &self.counts {
            Counts::Messages { received, .. } => received.as_ref(),
            Counts::Collective(_) => None,
        };
        received.inspect(|_| frame.poison(*status));
        let code = self.frame.call(self.entry);
        let has_good_status =
            received.is_none() || self.good_status == Some(frame.first_words(*status));
        if code != 0 || !has_good_status || !data.is_exact() {
            return Err(code);
        }
        received.into_iter().for_each(Tally::advance);
        Ok(())
    }
}

impl Executor<'_> {
    /// Its work and the bytes of its buffers, unless the op needs the full judge each time.
    pub(super) fn small_transfer<'o>(&self, op: &'o Op) -> Option<(&'o Rc<Work>, usize)> {
        let Effect::Transfer(work, Timing::Blocking) = &op.effect else { return None };
        let is_simple = !self.timeline.kept
            && op.function.is_some()
            && op.error == ExpectedError::None
            && op.callbacks.expected.is_empty()
            && op.args.iter().all(|arg| {
                matches!(arg, Arg::Word(_) | Arg::SendBuffer | Arg::RecvBuffer | Arg::Status)
            });
        Some((work, is_simple.then(|| Repeated::bytes(work))??))
    }

    /// `None` if the op is no small transfer, or its buffers need more than is left of `room`.
    pub(super) fn routine(
        &mut self,
        op: &Op,
        stations: &mut Vec<Station>,
        room: &mut usize,
    ) -> Progress<Option<Routine>> {
        const LOOKED_AT: usize = 8;
        let fitting = self.small_transfer(op).filter(|(_, bytes)| bytes <= room);
        let Some(((work, bytes), function)) = fitting.zip(op.function) else { return Ok(None) };
        let Some(counts) = self.counts(work) else { return Ok(None) };
        let mut latest = (0..stations.len()).rev().take(LOOKED_AT);
        let index =
            latest.find(|index| stations[*index].data.suits(work)).unwrap_or(stations.len());
        if index == stations.len() {
            // A spare of the shop's pool may be far larger than it needs.
            let loaded = Loaded::allocate(work.clone(), &mut Pool::default(), &mut self.homes);
            let (Some(data), mut frame) = (Repeated::new(loaded), Frame::default()) else {
                return Ok(None);
            };
            stations.push(Station { data, status: frame.push_statuses(1), frame });
            *room -= bytes;
        }
        let (Station { data, frame: holder, status }, mut frame) =
            (&mut stations[index], Frame::default());
        let address =
            |memory: &mut Option<Memory>| memory.as_mut().map_or(0, Memory::address) as i64;
        for arg in &op.args {
            frame.push(match arg {
                Arg::Word(word) => self.word(word),
                Arg::SendBuffer => address(&mut data.loaded.send),
                Arg::RecvBuffer => address(&mut data.loaded.recv),
                _ => holder.address(*status, 0),
            });
        }
        self.introduce_type(work);
        let (step, entry) = (op.span.clone(), self.entry(function)?);
        Ok(Some(Routine { step, entry, station: index, counts, good_status: None, frame }))
    }

    /// `None` for a receive that could get any but the next message of one channel.
    fn counts(&mut self, work: &Work) -> Option<Counts> {
        let comm = &work.comm;
        let (sending, receiving) = match &work.flow {
            Flow::Collective(call) => {
                return Some(Counts::Collective(self.ledger.calls(call.lane).clone()));
            }
            Flow::Messages(sending, receiving) => (sending, receiving),
        };
        let mut received = None;
        if let Some(wanted) = receiving {
            let (Peer::Rank(source), true) = (wanted.source, self.receives.is_empty()) else {
                return None;
            };
            let (from, to) = (comm.peers().world_rank(source) as u32, comm.world_rank() as u32);
            let channel = Channel { comm: comm.id, from, to, tag: wanted.tag? };
            received = Some(self.ledger.received(channel).clone());
        }
        let to = sending.and_then(|sending| sending.channel(comm));
        Some(Counts::Messages {
            sent: to.map(|channel| self.ledger.sent(channel).clone()),
            received,
        })
    }

    #[inline(never)]
    pub(super) fn judge_routine(
        &mut self,
        op: &Op,
        routine: &mut Routine,
        Station { data, frame, status }: &mut Station,
        code: i64,
    ) -> Progress {
        let Effect::Transfer(work, _) = &op.effect else { unreachable!("a routine is a transfer") };
        let mut error = ErrorCode::of(code);
        let truncated =
            error.take_if(|error| error.class == Some(constant!("err_truncate"))).is_some();
        if let Err(abandoned) = self.conclude(op, &Prepared::default(), error) {
            // The library may still hold the addresses of its buffers.
            std::mem::forget((data.loaded.send.take(), data.loaded.recv.take()));
            std::mem::forget(std::mem::take(frame));
            return Err(abandoned);
        }
        let receive = match work.flow {
            Flow::Messages(_, Some(wanted)) => {
                Some(self.receives.post(work.comm.clone(), wanted, &mut self.timeline))
            }
            _ => None,
        };
        let has_status = op.args.iter().any(|arg| matches!(arg, Arg::Status));
        let seen = Seen { status: has_status.then_some((*status, 0)), truncated, cancelled: None };
        let loaded = Loaded { work: work.clone(), ..data.loaded.clone() };
        self.finish(loaded, Underway { receive, synchronous: None }, frame, seen)?;
        if code == 0 && data.is_exact() {
            routine.good_status = Some(frame.first_words(*status));
        } else {
            let refilled = data.loaded.fill(0);
            self.note(&op.span, refilled.map_err(Into::into));
        }
        self.progress()
    }
}
