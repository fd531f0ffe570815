//! Calls that move data, in their three forms.

use std::ops::Range;
use std::rc::Rc;

use mpispec::constant;
use mpispec::diagnostic::Span;
use mpispec::judge::{Fault, Judgement, Loaded, Status, Ticket};
use mpispec::model::order::Tick;
use mpispec::model::{MessageId, Operation, POISON};
use mpispec::plan::{Collective, Flow, Op, Peer, SendMode, Timing, Var, Work};

use super::arguments::Prepared;
use super::messages::Seen;
use super::{Executor, Progress};
use crate::mpi;

/// A request, with the memory that the library may use until it is complete.
pub struct Open {
    pub loaded: Loaded,
    _arguments: Prepared,
    pub persistent: bool,
    /// `None` while a persistent request is inactive.
    pub underway: Option<Underway>,
    /// Whether a `cancel` step must have succeeded, if there was one.
    pub cancelled: Option<bool>,
    /// What a `request_get_status` step saw.
    pub peeked: Option<(Span, Status)>,
}

impl Open {
    pub fn is_receive(&self) -> bool {
        self.underway.is_some_and(|underway| underway.receive.is_some())
    }
}

#[derive(Clone, Copy)]
pub struct Underway {
    pub receive: Option<Ticket>,
    pub synchronous: Option<MessageId>,
}

impl Executor<'_> {
    #[inline]
    pub(super) fn transfer(&mut self, op: &Op, work: &Rc<Work>, timing: Timing) -> Progress {
        let mut loaded = Loaded::allocate(work.clone(), &mut self.shop.pool, &mut self.homes);
        let mut call = self.prepare(op, Some(&mut loaded))?;
        let underway = match timing {
            Timing::Blocking | Timing::Request(_) => Some(self.begin(&mut loaded)),
            // Input that a library takes too early must not look like that of any start.
            Timing::Persistent(_) | Timing::Refused => {
                self.prefill(&mut loaded, timing);
                None
            }
        };
        let mut error = self.invoke(op, &mut call.frame)?;
        let receives = underway.is_some_and(|underway| underway.receive.is_some());
        let truncated = error
            .take_if(|error| receives && error.class == Some(constant!("err_truncate")))
            .is_some();
        // The outputs of a call that returned an error are undefined.
        if !truncated && let Err(abandoned) = self.conclude(op, &call, error) {
            std::mem::forget((loaded, call));
            return Err(abandoned);
        }
        match (timing, underway) {
            (Timing::Request(var) | Timing::Persistent(var), _) => {
                let persistent = underway.is_none();
                self.requests.insert(
                    var,
                    Open {
                        loaded,
                        _arguments: call,
                        persistent,
                        underway,
                        cancelled: None,
                        peeked: None,
                    },
                );
            }
            (_, Some(underway)) => {
                let seen =
                    Seen { status: call.status.map(|cell| (cell, 0)), truncated, cancelled: None };
                self.finish(loaded, underway, &mut call.frame, seen)?;
            }
            (_, None) => self.release(loaded),
        }
        Ok(())
    }

    fn prefill(&mut self, loaded: &mut Loaded, timing: Timing) {
        if let (Flow::Collective(_), Timing::Persistent(_)) = (&loaded.work.flow, timing) {
            self.ledger.collective(loaded.work.comm.id);
        }
        [&mut loaded.send, &mut loaded.recv]
            .into_iter()
            .flatten()
            .for_each(|memory| memory.clear(POISON));
    }

    /// Numbers a transfer, fills its buffers and posts its receive.
    #[inline]
    fn begin(&mut self, loaded: &mut Loaded) -> Underway {
        let (work, mut key) = (&*loaded.work, 0);
        let mut underway = Underway { receive: None, synchronous: None };
        match &work.flow {
            Flow::Messages(sending, receiving) => {
                underway.receive = receiving.map(|wanted| {
                    let matched = wanted.message.and_then(|var| self.matched.remove(&var));
                    matched.unwrap_or_else(|| {
                        self.receives.post(work.comm.clone(), wanted, &mut self.timeline)
                    })
                });
                if let (Some(sending), Some(send)) = (sending, &work.send)
                    && let Some(channel) = sending.channel(&work.comm)
                {
                    let id = self.ledger.send(channel);
                    self.timeline.push(Tick::Signal(id.key));
                    key = id.data_key(send.layout.blocks[0].stream_bytes());
                    underway.synchronous = (sending.mode == SendMode::Synchronous).then_some(id);
                }
            }
            Flow::Collective(Collective { lane, .. }) => {
                key = self.ledger.collective(*lane);
                if self.timeline.kept {
                    self.timeline.ticks.extend(work.signals(key));
                }
                self.introduce_type(work);
            }
        }
        if let Err(problem) = loaded.fill(key) {
            self.record(&loaded.work.span, problem.into());
        }
        underway
    }

    /// A user's operation is only given the handle of the type that it works on.
    #[inline]
    pub(super) fn introduce_type(&self, work: &Work) {
        if let Flow::Collective(Collective { operation: Some(Operation::User(_)), .. }) = &work.flow
            && let Some(buffer) = work.send.as_ref().or(work.recv.as_ref())
        {
            mpi::callbacks::describe_type(
                self.word(&buffer.datatype),
                &buffer.layout.blocks[0].datatype,
            );
        }
    }

    pub(super) fn start(&mut self, op: &Op, started: &[(Var, Rc<Work>)]) -> Progress {
        for (var, work) in started {
            let mut open = self.requests.remove(var).expect("the planner starts only what exists");
            open.loaded.work = work.clone();
            (open.underway, open.cancelled) = (Some(self.begin(&mut open.loaded)), None);
            self.requests.insert(*var, open);
        }
        if op.function.is_none() {
            return Ok(());
        }
        let mut call = self.prepare(op, None)?;
        let error = self.invoke(op, &mut call.frame)?;
        // A library may give a request another handle when it starts it.
        if let Some(handles) = call.first_array() {
            self.vars.extend(
                started
                    .iter()
                    .enumerate()
                    .map(|(at, (var, _))| (*var, call.frame.read(handles, at))),
            );
        }
        self.conclude(op, &call, error)
    }

    /// These bytes of a partitioned receive's stream must be there, though it is not complete.
    pub(super) fn check_partition(&mut self, request: Var, bytes: Range<usize>) -> Judgement {
        let Loaded { work, recv, .. } = &self.requests[&request].loaded;
        let (Flow::Messages(_, Some(wanted)), Some(memory), Some(buffer)) =
            (&work.flow, recv, &work.recv)
        else {
            unreachable!("only a receive has partitions that arrive")
        };
        let Peer::Rank(source) = wanted.source else { return Ok(()) };
        let from = work.comm.peers().world_rank(source);
        let Some(sent) = self.script.message(&mut self.ledger, work.comm.id, from, wanted.tag)?
        else {
            return Ok(());
        };
        let compared = memory.compare(
            &mut self.shop.pool,
            &buffer.layout.blocks[0],
            bytes,
            &sent.content,
            None,
        );
        compared.map_err(|fault| fault.within("MPI_Parrived said true, but "))
    }

    /// Judges a transfer that is complete. Its status, if any, is in `frame`.
    #[inline]
    pub(super) fn finish(
        &mut self,
        loaded: Loaded,
        underway: Underway,
        frame: &mut mpi::Frame,
        seen: Seen,
    ) -> Progress {
        let work = &*loaded.work;
        if let Some(id) = underway.synchronous {
            self.timeline.push(Tick::Await(id.posted_key()));
        }
        let mut judgement = Ok(());
        if let (Flow::Collective(_), true) = (&work.flow, self.timeline.kept) {
            self.timeline.ticks.extend(work.awaits(loaded.key));
        }
        if let (Flow::Collective(_), Some(_)) = (&work.flow, &work.recv) {
            let peers = self.script.peers(loaded.key).map_err(Fault::from);
            judgement = peers
                .and_then(|peers| loaded.check_collective(&mut self.shop.pool, peers.as_deref()));
        }
        let judgement = judgement.and_then(|()| loaded.check_send(&mut self.shop.pool));
        self.note(&work.span, judgement);
        match underway.receive {
            Some(ticket) => self.received(ticket, loaded, frame, seen),
            None => {
                let checked = self.check_send_status(&loaded.work, frame, seen);
                self.release(loaded);
                checked
            }
        }
    }

    #[inline]
    pub(super) fn release(&mut self, loaded: Loaded) {
        let vars = &self.vars;
        loaded.release(&mut self.shop.pool, &mut self.homes, |var, address| {
            vars.get(&var) == Some(&(address as i64))
        });
    }

    pub(super) fn free_request(&mut self, op: &Op, var: Var) -> Progress {
        self.plain_call(op)?;
        match self.requests.remove(&var) {
            Some(open) if open.underway.is_some() => self.orphans.push(open),
            Some(open) => self.release(open.loaded),
            None => {}
        }
        Ok(())
    }
}
