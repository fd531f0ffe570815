//! What each kind of op does in the simulation.

use std::cell::Cell;
use std::rc::Rc;

use super::{Activity, Status, World};
use crate::model::{Comm, Shape};
use crate::plan::{Arity, Awaited, Collective, Effect, Flow, Next, Op, Peer, Timing, Work};
use crate::problem::Result;

impl World {
    /// Simulates a rank's next op. False if it cannot go on for now.
    pub(super) fn step(&mut self, rank: usize) -> Result<bool> {
        if let Status::Waiting(op, activities) =
            std::mem::replace(&mut self.ranks[rank].status, Status::Running)
        {
            activities.iter().try_for_each(|activity| self.conclude(&op, activity))?;
        }
        let op = match self.ranks[rank].queue.pop_front() {
            Some(op) => op,
            None if self.is_halting && !self.ranks[rank].planner.is_within_step() => {
                return Ok(false);
            }
            None if self.pauses(rank)? => return Ok(false),
            None => match self.ranks[rank].planner.advance()? {
                Next::Op(op) => self.admit(rank, op),
                Next::Ask(question) => {
                    self.ask(rank, question);
                    return Ok(false);
                }
                Next::Done => {
                    self.ranks[rank].status = Status::Done;
                    return Ok(false);
                }
            },
        };
        self.fuel.spend(1)?;
        let has_lock = self.ranks[rank].locks > 0;
        let awaited = self.apply(rank, &op)?;
        if awaited.is_empty() {
            return Ok(true);
        }
        self.windows.has_waited_with_lock |= has_lock;
        let open = awaited.iter().filter(|activity| activity.missing.get() > 0);
        let outstanding = open.inspect(|activity| activity.awaited.set(true)).count();
        self.ranks[rank].outstanding = outstanding;
        self.ranks[rank].status = Status::Waiting(op, awaited);
        Ok(outstanding == 0)
    }

    /// Takes an op from the planner. The ops of its callbacks come before it.
    fn admit(&mut self, rank: usize, op: Rc<Op>) -> Rc<Op> {
        fn flatten(op: &Rc<Op>, queue: &mut std::collections::VecDeque<Rc<Op>>) {
            let nested = op.callbacks.expected.iter().flat_map(|callback| &callback.ops);
            nested.for_each(|nested| flatten(nested, queue));
            queue.push_back(op.clone());
        }
        if let Some(facts) = &mut self.facts {
            facts.note_op(rank, &op);
        }
        if let Some(scribe) = &mut self.scribe {
            scribe.note(rank, &op, &self.ranks[rank].planner);
        }
        if op.callbacks.expected.is_empty() {
            return op;
        }
        let queue = &mut self.ranks[rank].queue;
        flatten(&op, queue);
        queue.pop_front().unwrap_or(op)
    }

    /// Returns what the op waits for.
    fn apply(&mut self, rank: usize, op: &Rc<Op>) -> Result<Vec<Rc<Activity>>> {
        let plain = |comm: &Rc<Comm>| {
            Rc::new(Work::without_data(
                op.span.clone(),
                comm.clone(),
                Flow::Collective(Collective::plain(comm)),
            ))
        };
        match &op.effect {
            Effect::Transfer(work, Timing::Blocking) => {
                return Ok(vec![self.begin(rank, op, work)?]);
            }
            Effect::Transfer(work, Timing::Request(var)) => {
                let activity = self.begin(rank, op, work)?;
                self.ranks[rank].requests.insert(*var, activity);
            }
            Effect::Transfer(work, Timing::Persistent(_))
                if matches!(work.flow, Flow::Collective(_)) =>
            {
                return Ok(vec![self.begin(rank, op, &plain(&work.comm))?]);
            }
            Effect::Finalize(world) => return Ok(vec![self.begin(rank, op, &plain(world))?]),
            Effect::Start(started) if op.function.is_none() => {
                let now = self.now(rank);
                self.claims.first_ready.extend(started.iter().map(|(var, _)| ((rank, *var), now)));
            }
            Effect::AllReady(var, work) => {
                let activity = self.begin(rank, op, work)?;
                activity.outcome.borrow_mut().first_ready =
                    self.claims.first_ready.remove(&(rank, *var));
                self.ranks[rank].requests.insert(*var, activity);
            }
            Effect::Arrived { request, bytes } => {
                let activity = self.ranks[rank].requests[request].clone();
                match bytes {
                    Some(_) => return Ok(vec![activity]),
                    None => self.claim_not_arrived(rank, op, &activity),
                }
            }
            Effect::Start(started) => {
                for (var, work) in started {
                    let activity = self.begin(rank, op, work)?;
                    self.ranks[rank].requests.insert(*var, activity);
                }
            }
            Effect::Complete(completion) => {
                let is_pending = |request: &Awaited| matches!(request, Awaited::Pending(_));
                let completes_none =
                    completion.arity == Arity::All && completion.requests.iter().any(is_pending);
                let mut awaited = Vec::new();
                for request in &completion.requests {
                    let requests = &mut self.ranks[rank].requests;
                    match request {
                        Awaited::Completes(_) if completes_none => {}
                        Awaited::Completes(var) if completion.peeks => {
                            awaited.extend(requests.get(var).cloned())
                        }
                        Awaited::Completes(var) => match requests.remove(var) {
                            Some(activity) => awaited.push(activity),
                            None => self.complete_access(rank, *var),
                        },
                        Awaited::Pending(_) | Awaited::Null | Awaited::Inactive(_) => {}
                    }
                }
                // What is pending must stay so until the call is over, so its claim comes last.
                if completion.requests.iter().any(is_pending) {
                    awaited.push(self.activity(rank, op, &plain(&self.alone(rank)), 0));
                }
                return Ok(awaited);
            }
            Effect::Probe(probe) if !probe.finds => {
                self.claim_quiet(rank, op, &probe.comm, probe.wanted, None)
            }
            Effect::Probe(probe) if probe.wanted.source != Peer::Null => {
                let flow = Flow::Messages(None, Some(probe.wanted));
                let work = Rc::new(Work::without_data(op.span.clone(), probe.comm.clone(), flow));
                let activity = self.activity(rank, op, &work, 1);
                self.post(&activity, probe.wanted)?;
                return Ok(vec![activity]);
            }
            Effect::Cancel { request, succeeds: true } => {
                let activity = self.ranks[rank].requests[request].clone();
                self.cancel(op, &activity)?;
            }
            Effect::FreeRequest(var) => drop(self.ranks[rank].requests.remove(var)),
            &Effect::Retire(comm) => {
                self.ranks[rank].ledger.retire(comm);
                self.mail.retire(comm, rank);
            }
            Effect::Detach => return Ok(self.buffered_messages(rank)),
            Effect::OneSided(effect) => return Ok(self.one_sided(rank, op, effect)),
            Effect::None
            | Effect::Poll
            | Effect::Sum { .. }
            | Effect::Optional { .. }
            | Effect::Transfer(..)
            | Effect::Probe(_)
            | Effect::Cancel { .. }
            | Effect::Allocate { .. }
            | Effect::Discard(_)
            | Effect::Mark(_) => {}
        }
        Ok(Vec::new())
    }

    fn alone(&self, rank: usize) -> Rc<Comm> {
        Rc::new(Shape::Alone.realize(rank, self.case.size).expect("every rank has `self`"))
    }

    pub(super) fn activity(
        &self,
        rank: usize,
        op: &Rc<Op>,
        work: &Rc<Work>,
        missing: u8,
    ) -> Rc<Activity> {
        let (op, work, missing) = (op.clone(), work.clone(), Cell::new(missing));
        Rc::new(Activity {
            rank,
            op,
            work,
            missing,
            awaited: Cell::new(false),
            outcome: Default::default(),
        })
    }

    fn begin(&mut self, rank: usize, op: &Rc<Op>, work: &Rc<Work>) -> Result<Rc<Activity>> {
        if let Some(named) = work.recv.as_ref().and_then(|recv| recv.named.as_ref()) {
            named.unknown.set(named.unknown.get().or(Some(RECEIVING)));
        }
        let Flow::Messages(sending, receiving) = work.flow else {
            let activity = self.activity(rank, op, work, 1);
            return self.join(&activity).map(|()| activity);
        };
        let sending = sending.filter(|sending| sending.dest != Peer::Null);
        let receiving = receiving.filter(|receiving| receiving.source != Peer::Null);
        let activity = self.activity(
            rank,
            op,
            work,
            u8::from(sending.is_some()) + u8::from(receiving.is_some()),
        );
        receiving.into_iter().try_for_each(|receiving| self.post(&activity, receiving))?;
        sending.into_iter().try_for_each(|sending| self.send(&activity, sending))?;
        Ok(activity)
    }

    /// What follows from `op` having completed an activity.
    fn conclude(&mut self, op: &Rc<Op>, activity: &Rc<Activity>) -> Result<()> {
        let (rank, work) = (activity.rank, &activity.work);
        if let (Effect::Complete(completion), true) = (&op.effect, Rc::ptr_eq(op, &activity.op)) {
            self.claim_pending(rank, op, completion);
            return Ok(());
        }
        // One partition can arrive before the others are ready, so it proves no order.
        if matches!(op.effect, Effect::Arrived { .. }) {
            return Ok(());
        }
        let mut outcome = activity.outcome.borrow_mut();
        outcome.gates.iter().for_each(|tick| self.ranks[rank].timeline.push(*tick));
        if let (Some(posted), Flow::Messages(_, Some(wanted))) = (outcome.cancelled, &work.flow) {
            self.claim_quiet(rank, op, &work.comm, *wanted, Some(posted));
        }
        if op.error.is_truncation() || outcome.truncated {
            self.ensure_truncation(op, activity, outcome.truncated)?;
        }
        let Some((recv, Some(named))) = work.recv.as_ref().map(|recv| (recv, &recv.named)) else {
            return Ok(());
        };
        for (block, stream) in outcome.arrived.drain(..) {
            named.scatter(&recv.layout.blocks[block], &stream);
        }
        let has_wildcard =
            matches!(work.flow, Flow::Messages(_, Some(wanted)) if wanted.has_wildcard());
        if has_wildcard || outcome.truncated {
            named.unknown.set(Some("what it received is up to the library"));
        } else if named.unknown.get() == Some(RECEIVING) {
            named.unknown.set(None);
        }
        Ok(())
    }

    fn ensure_truncation(&self, op: &Op, activity: &Activity, truncated: bool) -> Result<()> {
        let several =
            matches!(&op.effect, Effect::Complete(completion) if completion.requests.len() > 1);
        if truncated && !op.error.is_truncation() {
            return Err(self
                .problem(activity.rank, "the message is longer than this receive")
                .at(&activity.work.span)
                .hint("to test that, set `error = \"truncate\"` on the step that completes it"));
        }
        if !truncated && !several {
            return Err(self
                .problem(activity.rank, "this step expects a truncation, but has none")
                .at(&op.span));
        }
        Ok(())
    }
}

const RECEIVING: &str = "a receive into it is not complete";
