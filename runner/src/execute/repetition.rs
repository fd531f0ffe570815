//! Long loops of the same small blocking calls, at nearly the speed of C.
//!
//! Each call keeps its arguments and buffers. It still gets fresh data and has every byte checked;
//! one that is not exactly as expected is judged like any other call.

use std::rc::Rc;

use mpispec::constant;
use mpispec::judge::{Loaded, Repeated};
use mpispec::model::{Channel, Content};
use mpispec::plan::{Effect, ExpectedError, Flow, Op, Peer, Timing};

use super::arguments::Prepared;
use super::messages::Seen;
use super::transfers::Underway;
use super::{Executor, Progress};
use crate::job::position;
use crate::mpi::{Entry, ErrorCode};

struct Routine {
    entry: Entry,
    call: Prepared,
    data: Repeated,
    to: Option<Channel>,
    from: Option<Channel>,
    /// The bytes of a status that the full judge has found right for a message of full length.
    good_status: Option<Vec<u8>>,
}

impl Executor<'_> {
    pub(super) fn repeat(&mut self, ops: &[Rc<Op>]) -> Progress {
        let mut routines = ops.iter().map(|op| self.routine(op)).collect::<Progress<Vec<_>>>()?;
        while self.script.next_iteration() {
            for (op, routine) in ops.iter().zip(&mut routines) {
                position::count_op();
                match routine {
                    Some(routine) => self.run_routine(op, routine)?,
                    None => self.run(op)?,
                }
            }
        }
        Ok(())
    }

    fn routine(&mut self, op: &Op) -> Progress<Option<Routine>> {
        let (Effect::Transfer(work, Timing::Blocking), Some(function)) = (&op.effect, op.function)
        else {
            return Ok(None);
        };
        let (comm, mut to, mut from) = (&work.comm, None, None);
        if let Flow::Messages(sending, receiving) = work.flow {
            to = sending.and_then(|sending| sending.channel(comm));
            from = receiving.and_then(|wanted| {
                let Peer::Rank(source) = wanted.source else { return None };
                let (from, to) = (comm.peers().world_rank(source) as u32, comm.world_rank() as u32);
                Some(Channel { comm: comm.id, from, to, tag: wanted.tag? })
            });
            // An open receive could take this one's message.
            if receiving.is_some() && (from.is_none() || !self.receives.is_empty()) {
                return Ok(None);
            }
        }
        let is_simple = !self.timeline.kept
            && op.error == ExpectedError::None
            && op.callbacks.expected.is_empty();
        let mut buffers = work.send.iter().chain(&work.recv);
        if !is_simple || buffers.any(|buffer| buffer.home.is_some()) {
            return Ok(None);
        }
        let loaded = Loaded::allocate(work.clone(), &mut self.shop.pool, &mut self.homes);
        let Some(mut data) = Repeated::new(loaded) else { return Ok(None) };
        let call = self.prepare(op, Some(&mut data.loaded))?;
        let routine =
            Routine { entry: self.entry(function)?, call, data, to, from, good_status: None };
        Ok(Some(routine).filter(|routine| routine.call.first_array().is_none()))
    }

    #[inline]
    fn run_routine(&mut self, op: &Op, routine: &mut Routine) -> Progress {
        position::enter(op);
        let Routine { entry, call, data, .. } = routine;
        let key = match (&data.loaded.work.flow, routine.to) {
            (Flow::Collective(collective), _) => self.ledger.collective(collective.lane),
            (_, Some(channel)) => self.ledger.send(channel).data_key(data.send_length()),
            _ => 0,
        };
        data.fill(key);
        call.status.inspect(|status| call.frame.poison(*status));
        let code = call.frame.call(*entry);
        let work = &data.loaded.work;
        let expected = match (&work.flow, routine.from) {
            (Flow::Collective(collective), _) => {
                collective.inputs.first().and_then(|input| work.expected(key, input, None))
            }
            (_, from) => from.map(|from| {
                Content::Pattern(self.ledger.next_to_receive(from).data_key(data.recv_length()))
            }),
        };
        let is_exact = code == 0 && data.is_exact(expected.as_ref());
        if is_exact
            && call.status.is_none_or(|status| {
                routine.good_status.as_deref() == Some(call.frame.bytes(status))
            })
        {
            routine.from.map(|from| self.ledger.receive(from));
            return Ok(());
        }
        self.judge_in_full(op, routine, code, is_exact)
    }

    #[inline(never)]
    fn judge_in_full(
        &mut self,
        op: &Op,
        routine: &mut Routine,
        code: i64,
        is_exact: bool,
    ) -> Progress {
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
        self.finish(
            data.loaded.clone(),
            Underway { receive, synchronous: None },
            &mut call.frame,
            seen,
        )?;
        if is_exact {
            routine.good_status = call.status.map(|status| call.frame.bytes(status).to_vec());
        } else {
            let refilled = data.loaded.fill(0);
            self.note(&op.span, refilled.map_err(Into::into));
        }
        if self.outcome.abandoned { Err(super::Abandoned) } else { Ok(()) }
    }
}
