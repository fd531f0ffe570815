//! Steps that are only valid if one thing surely happens before another.

use std::rc::Rc;

use super::mail::{Message, Posted};
use super::{Activity, SharedOutcome, World};
use crate::diagnostic::Span;
use crate::model::order::{Moment, Order};
use crate::model::{Channel, Comm};
use crate::plan::{Awaited, Completion, Effect, Op, Receiving, SendMode, Var};
use crate::problem::Result;

#[derive(Default)]
pub struct Claims {
    pub deliveries: Vec<Delivery>,
    /// By rank and request, the partitioned sends that are partly ready, and since when.
    pub first_ready: rustc_hash::FxHashMap<(usize, Var), Moment>,
    made: Vec<(Span, Moment, Claim)>,
}

/// What claims need to know of a message and its receive. The activities would be far larger.
pub struct Delivery {
    channel: Channel,
    /// The sender's rank in the communicator.
    source: usize,
    is_ready_send: bool,
    sent: (Moment, Span),
    posted: (Moment, Span),
    /// The receive's, among all.
    number: u64,
    /// The send and the receive, if they are partitioned.
    partitioned: Option<[SharedOutcome; 2]>,
}

impl Delivery {
    pub fn new(message: &Message, posted: &Posted) -> Self {
        let (sender, receiver) = (&message.sender, &posted.receiver);
        let is_partitioned = matches!(sender.op.effect, Effect::AllReady(..));
        Self {
            channel: message.id.channel,
            source: sender.work.comm.rank,
            is_ready_send: message.mode == SendMode::Ready,
            sent: (message.sent, sender.work.span.clone()),
            posted: (posted.moment, receiver.work.span.clone()),
            number: posted.number,
            partitioned: is_partitioned.then(|| [sender, receiver].map(|it| it.outcome.clone())),
        }
    }
}

enum Claim {
    /// The request of that step cannot be complete yet.
    Pending(Span, SharedOutcome),
    /// No partition of this receive can be there yet.
    NotArrived(SharedOutcome),
    /// No such message can be there yet, but for those that receives up to this number take.
    Quiet { comm: u64, wanted: Receiving, after: u64 },
}

const HINT: &str = "order them with a `barrier` or a message";

impl World {
    pub(super) fn claim_pending(&mut self, rank: usize, op: &Op, completion: &Completion) {
        let kept = self.ranks[rank].timeline.kept;
        for request in completion.requests.iter().filter(|_| kept) {
            if let Awaited::Pending(var) = request
                && let Some(activity) = self.ranks[rank].requests.get(var)
            {
                let claim = Claim::Pending(activity.work.span.clone(), activity.outcome.clone());
                self.claim(rank, op, claim);
            }
        }
    }

    pub(super) fn claim_not_arrived(&mut self, rank: usize, op: &Op, activity: &Activity) {
        if self.ranks[rank].timeline.kept {
            let claim = Claim::NotArrived(activity.outcome.clone());
            self.claims.made.push((op.span.clone(), self.now(rank), claim));
        }
    }

    pub(super) fn claim_quiet(
        &mut self,
        rank: usize,
        op: &Op,
        comm: &Comm,
        wanted: Receiving,
        after: Option<u64>,
    ) {
        if self.ranks[rank].timeline.kept {
            let claim =
                Claim::Quiet { comm: comm.id, wanted, after: after.unwrap_or(self.mail.posts) };
            self.claim(rank, op, claim);
        }
    }

    fn claim(&mut self, rank: usize, op: &Op, claim: Claim) {
        self.claims.made.push((op.span.clone(), self.now(rank), claim));
        // Without a tick, the rank's own next call would not count as later.
        self.ranks[rank].timeline.reserve();
    }

    /// What happens before what, once every rank is done.
    pub(super) fn order(&mut self) -> Result<Order> {
        let timelines: Vec<_> =
            self.ranks.iter_mut().map(|rank| std::mem::take(&mut rank.timeline.ticks)).collect();
        self.fuel.spend(timelines.iter().map(Vec::len).sum::<usize>() * timelines.len() / 256)?;
        Ok(Order::new(&timelines))
    }

    pub(super) fn verify_claims(&self, order: &Order) -> Result<()> {
        let Claims { deliveries, made, .. } = &self.claims;
        for Delivery { sent, posted, .. } in deliveries.iter().filter(|it| it.is_ready_send) {
            if !order.before(posted.0, sent.0) {
                return Err(self
                    .problem(sent.0.rank, "this ready send may start before its receive is posted")
                    .at(&sent.1)
                    .label(&posted.1, format!("rank {}'s receive", posted.0.rank))
                    .hint(HINT));
            }
        }
        for (span, moment, claim) in made {
            let refusal = |message| self.problem(moment.rank, message).at(span).hint(HINT);
            match claim {
                Claim::Pending(request, outcome) => {
                    let outcome = outcome.borrow();
                    if outcome.cancelled.is_none()
                        && !outcome.causes.iter().any(|cause| order.before(*moment, *cause))
                    {
                        return Err(refusal("the standard lets this request be complete here")
                            .label(request, "the request"));
                    }
                }
                Claim::NotArrived(outcome) => {
                    self.fuel.spend(deliveries.len() / 64)?;
                    let mut pairs = deliveries.iter().filter_map(|it| it.partitioned.as_ref());
                    let own = pairs.find(|[_, receiver]| Rc::ptr_eq(receiver, outcome));
                    let ready = own.and_then(|[sender, _]| sender.borrow().first_ready);
                    if !ready.is_some_and(|ready| order.before(*moment, ready)) {
                        return Err(refusal("a partition may have arrived by now"));
                    }
                }
                Claim::Quiet { comm, wanted, after } => {
                    self.fuel.spend(deliveries.len() / 64)?;
                    let early = deliveries.iter().find(|it| {
                        (it.channel.comm, it.channel.to as usize) == (*comm, moment.rank)
                            && it.number > *after
                            && wanted.accepts(it.source, it.channel.tag)
                            && !order.before(*moment, it.sent.0)
                    });
                    if let Some(Delivery { sent: (sent, span), .. }) = early {
                        return Err(refusal("a matching message may have arrived by now")
                            .label(span, format!("rank {} sends it here", sent.rank)));
                    }
                }
            }
        }
        Ok(())
    }
}
