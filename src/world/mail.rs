//! Matches messages with receives, in the standard's order.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::claims::Delivery;
use super::{Activity, World};
use crate::model::order::{Moment, Tick};
use crate::model::{Block, MessageId};
use crate::plan::{Effect, Op, Peer, Receiving, SendMode, Sending, Var};
use crate::problem::Result;

/// A communicator's id, and the receiver's rank in the world.
type Address = (u64, usize);

#[derive(Default)]
pub struct Mail {
    boxes: FxHashMap<Address, Mailbox>,
    /// The boxes with a receive from `any_source`.
    undecided: BTreeSet<Address>,
    /// By rank and variable, what matched probes have taken.
    taken: FxHashMap<(usize, Var), (Message, Posted)>,
    /// By rank, the buffered messages since the last detach.
    buffered: FxHashMap<usize, Vec<Rc<Activity>>>,
    pub posts: u64,
    pub had_wildcard: bool,
}

#[derive(Default)]
struct Mailbox {
    /// By the sender's rank in the communicator, in the order of sending.
    messages: BTreeMap<usize, VecDeque<Message>>,
    receives: VecDeque<Posted>,
}

#[derive(Clone)]
pub struct Message {
    pub sender: Rc<Activity>,
    /// Whether the sender still waits for the match.
    waits: bool,
    pub mode: SendMode,
    pub id: MessageId,
    pub sent: Moment,
}

#[derive(Clone)]
pub struct Posted {
    pub receiver: Rc<Activity>,
    wanted: Receiving,
    pub moment: Moment,
    /// Counts up over all receives.
    pub number: u64,
}

impl Message {
    pub fn block(&self) -> &Block {
        &self.sender.work.send.as_ref().expect("a send has a buffer").layout.blocks[0]
    }
}

impl Mail {
    pub fn is_empty(&self) -> bool {
        self.boxes.values().all(Mailbox::is_empty)
    }

    /// Drops a rank's box for a communicator, unless a message in it was never received.
    pub fn retire(&mut self, comm: u64, rank: usize) {
        if self.boxes.get(&(comm, rank)).is_some_and(Mailbox::is_empty) {
            self.boxes.remove(&(comm, rank));
        }
    }
}

impl Mailbox {
    fn is_empty(&self) -> bool {
        self.messages.is_empty() && self.receives.is_empty()
    }

    /// Where the message lies that receive number `at` would take from `source` now.
    fn candidate(&self, at: usize, source: usize) -> Option<usize> {
        let (queue, wanted) = (self.messages.get(&source)?, self.receives[at].wanted);
        let found =
            queue.iter().position(|message| wanted.accepts(source, message.id.channel.tag))?;
        let tag = queue[found].id.channel.tag;
        (!self.receives.range(..at).any(|earlier| earlier.wanted.accepts(source, tag)))
            .then_some(found)
    }
}

impl World {
    pub(super) fn send(&mut self, activity: &Rc<Activity>, sending: Sending) -> Result<()> {
        let (rank, comm) = (activity.rank, &activity.work.comm);
        let channel = sending.channel(comm).expect("the destination is a rank");
        let (id, sent) = (self.ranks[rank].ledger.send(channel), self.now(rank));
        self.ranks[rank].timeline.push(Tick::Signal(id.key));
        let mut message =
            Message { sender: activity.clone(), waits: true, mode: sending.mode, id, sent };
        if sending.mode == SendMode::Buffered {
            message.sender = self.activity(rank, &activity.op, &activity.work, 1);
            self.mail.buffered.entry(rank).or_default().push(message.sender.clone());
            self.progress(activity);
        } else if self.schedule.eager && sending.mode == SendMode::Standard {
            message.waits = false;
            self.progress(activity);
        }
        if let Some(facts) = &mut self.facts {
            facts.note_message(&message);
        }
        let address = (comm.id, channel.to as usize);
        let mailbox = self.mail.boxes.entry(address).or_default();
        mailbox.messages.entry(comm.rank).or_default().push_back(message);
        match mailbox
            .receives
            .iter()
            .position(|posted| posted.wanted.accepts(comm.rank, channel.tag))
        {
            Some(at) => {
                self.fuel.spend(at / 64).and_then(|()| self.try_match(address, at).map(drop))
            }
            None => Ok(()),
        }
    }

    /// Posts a receive, or a probe.
    pub(super) fn post(&mut self, activity: &Rc<Activity>, wanted: Receiving) -> Result<()> {
        let rank = activity.rank;
        if let Some((message, probe)) =
            wanted.message.and_then(|var| self.mail.taken.remove(&(rank, var)))
        {
            return self.deliver(message, Posted { receiver: activity.clone(), ..probe });
        }
        self.mail.posts += 1;
        let posted = Posted {
            receiver: activity.clone(),
            wanted,
            moment: self.now(rank),
            number: self.mail.posts,
        };
        self.ranks[rank].timeline.reserve();
        let address = (activity.work.comm.id, rank);
        let receives = &mut self.mail.boxes.entry(address).or_default().receives;
        receives.push_back(posted);
        let at = receives.len() - 1;
        if wanted.source == Peer::Any {
            self.mail.undecided.insert(address);
            self.mail.had_wildcard = true;
        }
        self.try_match(address, at).map(drop)
    }

    /// Matches a receive that names its source, if it can be matched now.
    fn try_match(&mut self, address: Address, at: usize) -> Result<bool> {
        let mailbox = &self.mail.boxes[&address];
        let Peer::Rank(source) = mailbox.receives[at].wanted.source else { return Ok(false) };
        let Some(found) = mailbox.candidate(at, source) else { return Ok(false) };
        self.fuel.spend((at + found) / 64)?;
        self.take(address, at, source, found).map(|()| true)
    }

    /// When nothing else can happen, lets one receive from `any_source` choose.
    pub(super) fn match_a_wildcard(&mut self) -> Result<bool> {
        let Mail { boxes, undecided, .. } = &mut self.mail;
        let is_open = |posted: &Posted| posted.wanted.source == Peer::Any;
        undecided
            .retain(|address| boxes.get(address).is_some_and(|b| b.receives.iter().any(is_open)));
        let choice = undecided.iter().find_map(|address| {
            let mailbox = &boxes[address];
            (0..mailbox.receives.len()).filter(|at| is_open(&mailbox.receives[*at])).find_map(
                |at| {
                    let from = |&source: &usize| Some((source, mailbox.candidate(at, source)?));
                    let candidates: Vec<_> = mailbox.messages.keys().filter_map(from).collect();
                    (!candidates.is_empty()).then_some((*address, at, candidates))
                },
            )
        });
        let Some((address, at, candidates)) = choice else { return Ok(false) };
        self.fuel.spend((self.mail.undecided.len() + candidates.len()) / 16)?;
        let schedule = &mut self.schedule;
        let mut chosen = 0;
        if candidates.len() > 1 && self.facts.is_none() {
            let default = if schedule.prefers_last { candidates.len() - 1 } else { 0 };
            chosen = schedule.choices.get(schedule.options.len()).copied().unwrap_or(default);
            schedule.options.push(candidates.len());
        }
        let (source, found) = candidates[chosen];
        self.take(address, at, source, found)?;
        self.rematch(address).map(|()| true)
    }

    /// Matches the receives that were held up behind one that is gone.
    fn rematch(&mut self, address: Address) -> Result<()> {
        let mut at = 0;
        while self.mail.boxes.get(&address).is_some_and(|mailbox| at < mailbox.receives.len()) {
            at += usize::from(!self.try_match(address, at)?);
        }
        Ok(())
    }

    fn take(&mut self, address: Address, at: usize, source: usize, found: usize) -> Result<()> {
        let mailbox = self.mail.boxes.get_mut(&address).expect("the caller looked inside");
        let posted = mailbox.receives.remove(at).expect("the caller's index");
        let queue = mailbox.messages.get_mut(&source).expect("the caller's source");
        let is_probe = matches!(posted.receiver.op.effect, Effect::Probe(_));
        let message = queue[found].clone();
        if !is_probe || posted.wanted.message.is_some() {
            queue.remove(found);
        }
        if queue.is_empty() {
            mailbox.messages.remove(&source);
        }
        if !is_probe {
            return self.deliver(message, posted);
        }
        posted.receiver.outcome.borrow_mut().gates.push(Tick::Await(message.id.key));
        self.progress(&posted.receiver);
        if let Some(var) = posted.wanted.message {
            self.mail.taken.insert((address.1, var), (message, posted));
        }
        Ok(())
    }

    fn deliver(&mut self, message: Message, posted: Posted) -> Result<()> {
        let (sender, receiver) = (&message.sender, &posted.receiver);
        let recv = receiver.work.recv.as_ref().expect("a receive has a buffer");
        let (sent, room) = (message.block(), &recv.layout.blocks[0]);
        let truncated = sent.stream_bytes() > room.stream_bytes();
        // A partitioned receive takes just its length, and so does one that unpacks.
        let is_exact = matches!(sender.op.effect, Effect::AllReady(..))
            || receiver.op.function.is_some_and(|function| function.name == "unpack");
        let fits = if truncated { room.is_prefix_of(sent) } else { sent.is_prefix_of(room) };
        if !fits || (is_exact && sent.stream_bytes() != room.stream_bytes()) {
            return Err(self
                .problem(receiver.rank, "a message and its receive have different type signatures")
                .label(&receiver.work.span, format!("rank {} receives {room}", receiver.rank))
                .label(&sender.work.span, format!("rank {} sends {sent}", sender.rank)));
        }
        receiver.outcome.borrow_mut().truncated = truncated;
        if recv.named.is_some() && !truncated {
            let content = sender.work.content(message.id.data_key(sent.stream_bytes()), 0);
            receiver
                .outcome
                .borrow_mut()
                .arrived
                .push((0, content.to_stream(sent, sent.stream_bytes())?));
        }
        if self.ranks[receiver.rank].timeline.kept {
            let posted_key = message.id.posted_key();
            self.ranks[receiver.rank].timeline.fill(posted.moment.ticks, Tick::Signal(posted_key));
            receiver.outcome.borrow_mut().gates.push(Tick::Await(message.id.key));
            receiver.outcome.borrow_mut().causes.push(message.sent);
            if message.mode == SendMode::Synchronous {
                sender.outcome.borrow_mut().gates.push(Tick::Await(posted_key));
                sender.outcome.borrow_mut().causes.push(posted.moment);
            }
            self.claims.deliveries.push(Delivery::new(&message, &posted));
        }
        self.progress(receiver);
        if message.waits {
            self.progress(sender);
        }
        Ok(())
    }

    pub(super) fn cancel(&mut self, op: &Op, activity: &Rc<Activity>) -> Result<()> {
        let address = (activity.work.comm.id, activity.rank);
        let is_it = |posted: &Posted| Rc::ptr_eq(&posted.receiver, activity);
        let mailbox = self.mail.boxes.get_mut(&address);
        let removed = mailbox.and_then(|b| b.receives.remove(b.receives.iter().position(is_it)?));
        let Some(posted) = removed else {
            return Err(self
                .problem(activity.rank, "this receive may be complete before it is cancelled")
                .at(&op.span));
        };
        activity.outcome.borrow_mut().cancelled = Some(posted.number);
        self.progress(activity);
        self.rematch(address)
    }

    pub(super) fn buffered_messages(&mut self, rank: usize) -> Vec<Rc<Activity>> {
        self.mail.buffered.remove(&rank).unwrap_or_default()
    }

    /// Whether an activity's receive is still unmatched.
    pub(super) fn is_posted(&self, activity: &Rc<Activity>) -> bool {
        let mailbox = self.mail.boxes.get(&(activity.work.comm.id, activity.rank));
        mailbox
            .is_some_and(|b| b.receives.iter().any(|posted| Rc::ptr_eq(&posted.receiver, activity)))
    }

    pub(super) fn ensure_all_received(&self) -> Result<()> {
        let left = self.mail.boxes.values().flat_map(|mailbox| mailbox.messages.values().flatten());
        match left.min_by_key(|message| (message.sender.rank, message.id.channel.to)) {
            None => Ok(()),
            Some(Message { sender, id, .. }) => Err(self
                .problem(sender.rank, format!("rank {} never receives this message", id.channel.to))
                .at(&sender.work.span)),
        }
    }
}
