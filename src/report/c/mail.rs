//! What a rank's checks need to know of the other ranks: what they send it.

use std::collections::VecDeque;
use std::rc::Rc;

use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::model::{Block, Channel, Ledger};
use crate::plan::{Effect, Flow, Op, Timing, Var, Work};
use crate::world::{Passage, each_op};

/// Default data of up to this many elements in a case is written out.
const MOST_LITERALS: u64 = 128;

/// Messages of the same length and tag, one after another.
pub struct Letters {
    pub work: Rc<Work>,
    pub channel: Channel,
    pub times: u64,
}

impl Letters {
    pub fn block(&self) -> &Block {
        &self.work.send.as_ref().expect("a send has a buffer").layout.blocks[0]
    }

    fn are_like(&self, other: &Self) -> bool {
        let facts = |of: &Self| (of.channel, of.block().count, of.block().datatype.id);
        facts(self) == facts(other) && self.work.stated(0) == other.work.stated(0)
    }
}

#[derive(Default)]
struct Queue {
    letters: VecDeque<Letters>,
    /// The repeated ops that last added to it, or took from it.
    stretch: usize,
    /// Whether they took the last of some `Letters`.
    ran_out: bool,
}

#[derive(Default)]
pub struct Mail {
    /// For a receiver with wildcards, all tags are under the tag -1.
    queues: IndexMap<Channel, Queue>,
    /// The communicators on which a rank has wildcards.
    pub wildcards: FxHashSet<(usize, u64)>,
    /// The receives that take no message, by the op that posts them and their request.
    cancelled: FxHashSet<(*const Op, Var)>,
    /// By a collective's key and a rank of the world.
    pub works: FxHashMap<(u64, usize), Rc<Work>>,
    /// The channels and the lanes that carry default data.
    pub keyed_channels: FxHashSet<Channel>,
    pub keyed_lanes: FxHashSet<u64>,
    /// Whether the program computes default data itself.
    pub generates: bool,
    /// An abridged loop's messages are not all alike, so their order has been lost.
    pub is_muddled: bool,
}

/// The transfers that an op begins, each with its request.
pub fn begun(op: &Op) -> Vec<(Option<Var>, &Rc<Work>)> {
    match &op.effect {
        Effect::Transfer(work, Timing::Blocking) => vec![(None, work)],
        Effect::Transfer(work, Timing::Request(var)) => vec![(Some(*var), work)],
        Effect::Start(started) => started.iter().map(|(var, work)| (Some(*var), work)).collect(),
        _ => Vec::new(),
    }
}

impl Mail {
    pub fn new(ranks: &[Vec<Passage>], case_key: u64) -> Self {
        let mut mail = Self::default();
        ranks.iter().enumerate().for_each(|(rank, ops)| mail.note_receives(rank, ops));
        let (mut elements, mut is_abridged) = (0u64, false);
        for (rank, ops) in ranks.iter().enumerate() {
            let mut ledger = Ledger::new(case_key);
            each_op(ops, &mut |op, times, stretch| {
                if let Effect::Transfer(work, Timing::Persistent(_)) = &op.effect
                    && matches!(work.flow, Flow::Collective(_))
                {
                    ledger.collective(work.comm.id);
                }
                for (_, work) in begun(op) {
                    let default = work.send.iter().filter(|send| send.stated.is_none());
                    let blocks = default.flat_map(|send| &send.layout.blocks);
                    let own: i64 = blocks.map(|block| block.count * block.datatype.elements).sum();
                    elements = elements.saturating_add(own as u64);
                    is_abridged |= own > 0 && times > 1;
                    match &work.flow {
                        Flow::Collective(collective) => {
                            mail.keyed_lanes.extend((own > 0).then_some(collective.lane));
                            let key = ledger.collective(collective.lane);
                            mail.works.insert((key, rank), work.clone());
                        }
                        Flow::Messages(sending, _) => {
                            let channel = sending.and_then(|sending| sending.channel(&work.comm));
                            if let Some(channel) = channel {
                                mail.keyed_channels.extend((own > 0).then_some(channel));
                                mail.add(Letters { work: work.clone(), channel, times }, stretch);
                            }
                        }
                    }
                }
            });
        }
        mail.queues.values_mut().for_each(|queue| queue.stretch = 0);
        mail.generates = elements > MOST_LITERALS || is_abridged || !mail.wildcards.is_empty();
        mail
    }

    fn note_receives(&mut self, rank: usize, ops: &[Passage]) {
        let (mut posted, mut wild) = (FxHashMap::default(), Vec::new());
        each_op(ops, &mut |op, _, _| {
            for (var, work) in begun(op) {
                posted.extend(var.map(|var| (var, Rc::as_ptr(op))));
                if matches!(work.flow, Flow::Messages(_, Some(wanted)) if wanted.has_wildcard()) {
                    wild.push((var.map(|var| (Rc::as_ptr(op), var)), work.comm.id));
                }
            }
            match &op.effect {
                Effect::Cancel { request, succeeds: true } => {
                    self.cancelled.extend(posted.get(request).map(|op| (*op, *request)));
                }
                Effect::Probe(probe) if probe.finds && probe.wanted.has_wildcard() => {
                    wild.push((None, probe.comm.id));
                }
                _ => {}
            }
        });
        wild.retain(|(receive, _)| receive.is_none_or(|found| !self.cancelled.contains(&found)));
        self.wildcards.extend(wild.into_iter().map(|(_, comm)| (rank, comm)));
    }

    fn add(&mut self, letters: Letters, stretch: usize) {
        let mut channel = letters.channel;
        if self.wildcards.contains(&(channel.to as usize, channel.comm)) {
            channel.tag = -1;
        }
        let queue = self.queues.entry(channel).or_default();
        match queue.letters.back_mut().filter(|last| last.are_like(&letters)) {
            Some(last) => last.times += letters.times,
            None => {
                self.is_muddled |= stretch != 0 && stretch == queue.stretch;
                queue.letters.push_back(letters);
            }
        }
        queue.stretch = stretch;
    }

    pub fn is_cancelled(&self, op: &Op, request: Option<Var>) -> bool {
        request.is_some_and(|var| self.cancelled.contains(&(op, var)))
    }

    /// The sender's work of the next message. `times` receives take one each; a probe takes none.
    pub fn take(&mut self, channel: Channel, times: u64, stretch: usize) -> Option<Rc<Work>> {
        let queue = self.queues.get_mut(&channel)?;
        let next = queue.letters.front_mut()?;
        let work = next.work.clone();
        self.is_muddled |=
            next.times < times || (stretch != 0 && stretch == queue.stretch && queue.ran_out);
        next.times = next.times.saturating_sub(times);
        (queue.stretch, queue.ran_out) = (stretch, next.times == 0);
        if queue.ran_out {
            queue.letters.pop_front();
        }
        Some(work)
    }

    /// All that a rank is sent on the communicators where it has wildcards.
    pub fn take_for_wildcards(&mut self, rank: usize) -> Vec<Letters> {
        let own = self.queues.iter_mut().filter(|(c, _)| c.to as usize == rank && c.tag == -1);
        own.flat_map(|(_, queue)| queue.letters.drain(..)).collect()
    }
}
