//! Steps that are only valid if one thing surely happens before another.

use std::rc::Rc;

use super::mail::{Message, Posted};
use super::{Activity, World};
use crate::diagnostic::Span;
use crate::model::Comm;
use crate::model::order::{Moment, Order};
use crate::plan::{Awaited, Completion, Op, Receiving, SendMode, Var};
use crate::problem::Result;

#[derive(Default)]
pub struct Claims {
    pub deliveries: Vec<Delivery>,
    /// By rank and request, the partitioned sends that are partly ready, and since when.
    pub first_ready: rustc_hash::FxHashMap<(usize, Var), Moment>,
    made: Vec<(Span, Moment, Claim)>,
}

pub struct Delivery {
    pub message: Message,
    pub posted: Posted,
}

enum Claim {
    /// The activity cannot be complete yet.
    Pending(Rc<Activity>),
    /// No partition of this receive can be there yet.
    NotArrived(Rc<Activity>),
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
                self.claim(rank, op, Claim::Pending(activity.clone()));
            }
        }
    }

    pub(super) fn claim_not_arrived(&mut self, rank: usize, op: &Op, activity: Rc<Activity>) {
        if self.ranks[rank].timeline.kept {
            self.claims.made.push((op.span.clone(), self.now(rank), Claim::NotArrived(activity)));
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
        for Delivery { message, posted } in deliveries {
            if message.mode == SendMode::Ready && !order.before(posted.moment, message.sent) {
                return Err(self
                    .problem(
                        message.sender.rank,
                        "this ready send may start before its receive is posted",
                    )
                    .at(&message.sender.work.span)
                    .label(
                        &posted.receiver.work.span,
                        format!("rank {}'s receive", posted.receiver.rank),
                    )
                    .hint(HINT));
            }
        }
        for (span, moment, claim) in made {
            let refusal = |message| self.problem(moment.rank, message).at(span).hint(HINT);
            match claim {
                Claim::Pending(activity) => {
                    let outcome = activity.outcome.borrow();
                    if outcome.cancelled.is_none()
                        && !outcome.causes.iter().any(|cause| order.before(*moment, *cause))
                    {
                        return Err(refusal("the standard lets this request be complete here")
                            .label(&activity.work.span, "the request"));
                    }
                }
                Claim::NotArrived(activity) => {
                    self.fuel.spend(deliveries.len() / 64)?;
                    let own =
                        deliveries.iter().find(|one| Rc::ptr_eq(&one.posted.receiver, activity));
                    let ready = own.and_then(|own| own.message.sender.outcome.borrow().first_ready);
                    if !ready.is_some_and(|ready| order.before(*moment, ready)) {
                        return Err(refusal("a partition may have arrived by now"));
                    }
                }
                Claim::Quiet { comm, wanted, after } => {
                    self.fuel.spend(deliveries.len() / 64)?;
                    let early = deliveries.iter().find(|Delivery { message, posted }| {
                        let channel = message.id.channel;
                        (channel.comm, channel.to as usize) == (*comm, moment.rank)
                            && posted.number > *after
                            && wanted.accepts(message.sender.work.comm.rank, channel.tag)
                            && !order.before(*moment, message.sent)
                    });
                    if let Some(Delivery { message: Message { sender, .. }, .. }) = early {
                        return Err(refusal("a matching message may have arrived by now").label(
                            &sender.work.span,
                            format!("rank {} sends it here", sender.rank),
                        ));
                    }
                }
            }
        }
        Ok(())
    }
}
