//! What a running rank asks of the model: its next call, and what the others have sent it.
//!
//! Most phases need only the rank's own planner, since default data follows from a `Ledger`. The
//! other ranks are simulated when a phase needs its peers, or at the first message that cannot be
//! judged without them.

use std::collections::VecDeque;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::World;
use super::mail::Message;
use crate::calls::Needs;
use crate::model::{Block, Content, Ledger, MessageId};
use crate::plan::{Case, Fuel, Next, Op, Planner, Tape, Work};
use crate::problem::Result;

pub struct Script {
    case: Rc<Case>,
    rank: usize,
    seed: u64,
    /// `None` where the rank's ops come from the simulation.
    planner: Option<Planner>,
    world: Option<Box<World>>,
}

/// A message to the running rank.
#[derive(Clone, Debug)]
pub struct Sent {
    pub id: MessageId,
    pub block: Block,
    pub content: Content,
}

/// What the simulation has found out for the running rank, and it has not used yet.
pub(super) struct Facts {
    rank: usize,
    is_source_of_ops: bool,
    ops: VecDeque<Rc<Op>>,
    /// By communicator and sender, in the order of sending.
    inbox: FxHashMap<(u64, u32), VecDeque<Sent>>,
    /// How many have come since it was last tidied.
    arrivals: usize,
    /// By a collective's key, the work of each peer.
    peers: FxHashMap<u64, Vec<Rc<Work>>>,
}

impl Facts {
    pub(super) fn note_op(&mut self, rank: usize, op: &Rc<Op>) {
        if self.is_source_of_ops && rank == self.rank {
            self.ops.push_back(op.clone());
        }
    }

    pub(super) fn note_message(&mut self, message: &Message) {
        let (id, block) = (message.id, message.block());
        if id.channel.to as usize == self.rank {
            let content = message.sender.work.content(id.data_key(block.stream_bytes()), 0);
            let queue = self.inbox.entry((id.channel.comm, id.channel.from)).or_default();
            queue.push_back(Sent { id, block: block.clone(), content });
            self.arrivals += 1;
        }
    }

    pub(super) fn note_collective(
        &mut self,
        rank: usize,
        key: u64,
        peers: impl FnOnce() -> Vec<Rc<Work>>,
    ) {
        if self.is_source_of_ops && rank == self.rank {
            self.peers.insert(key, peers());
        }
    }
}

impl Script {
    pub fn new(case: Rc<Case>, rank: usize, seed: u64) -> Result<Self> {
        let alone = !case.phase().traits.needs.has(Needs::PEERS);
        let planner =
            alone.then(|| Planner::new(case.clone(), rank, Fuel::unlimited())).transpose()?;
        Ok(Self { case, rank, seed, planner, world: None })
    }

    /// Whether all data is default data, and no message is truncated on purpose.
    #[inline]
    pub fn is_plain(&self) -> bool {
        self.planner.is_some()
    }

    /// The loop variables of the last op, where they are known.
    pub fn position(&self) -> String {
        self.planner.as_ref().map(Planner::position).unwrap_or_default()
    }

    /// See `Planner::repetition`.
    #[inline]
    pub fn repetition(&mut self) -> Result<Option<Tape>> {
        self.planner.as_mut().map_or(Ok(None), Planner::repetition)
    }

    #[inline]
    pub fn next_iteration(&mut self) -> bool {
        self.planner.as_mut().is_some_and(Planner::next_iteration)
    }

    pub fn iterations_left(&self) -> usize {
        self.planner.as_ref().map_or(0, Planner::iterations_left)
    }

    #[inline]
    pub fn next_op(&mut self) -> Result<Option<Rc<Op>>> {
        match self.planner.as_mut().map(Planner::advance).transpose()? {
            Some(Next::Op(op)) => Ok(Some(op)),
            Some(Next::Done) => Ok(None),
            Some(Next::Ask(_)) => unreachable!("a call that asks its peers needs `Needs::PEERS`"),
            None => self.find(|facts| facts.ops.pop_front()),
        }
    }

    /// The first message from a rank of the world that `ledger` has not received, if there ever is
    /// one. With no tag, any.
    pub fn message(
        &mut self,
        ledger: &mut Ledger,
        comm: u64,
        from: usize,
        tag: Option<i64>,
    ) -> Result<Option<Sent>> {
        let mut is_new =
            |sent: &Sent| sent.id.number >= ledger.next_to_receive(sent.id.channel).number;
        self.find(|facts| {
            let mut drop_received = |queue: &mut VecDeque<Sent>| {
                while queue.front().is_some_and(|sent| !is_new(sent)) {
                    queue.pop_front();
                }
            };
            // Nobody asks for the messages that could be judged without their sender.
            if facts.arrivals > 64 * facts.inbox.len() {
                facts.inbox.values_mut().for_each(&mut drop_received);
                facts.arrivals = 0;
            }
            let queue = facts.inbox.get_mut(&(comm, from as u32))?;
            drop_received(queue);
            queue
                .iter()
                .find(|sent| tag.is_none_or(|tag| tag == sent.id.channel.tag) && is_new(sent))
                .cloned()
        })
    }

    /// Forgets the messages of a communicator that will not be used again.
    pub fn retire(&mut self, comm: u64) {
        if let Some(facts) = self.world.as_mut().and_then(|world| world.facts.as_mut()) {
            facts.inbox.retain(|key, _| key.0 != comm);
        }
    }

    /// The peers' work in a collective that this rank receives from, unless the phase is plain.
    #[inline]
    pub fn peers(&mut self, key: u64) -> Result<Option<Vec<Rc<Work>>>> {
        if self.is_plain() { Ok(None) } else { self.find(|facts| facts.peers.remove(&key)) }
    }

    /// Simulates until there is such a fact, or to the end.
    fn find<T>(&mut self, mut look: impl FnMut(&mut Facts) -> Option<T>) -> Result<Option<T>> {
        if self.world.is_none() {
            let (ops, inbox, arrivals, peers) = Default::default();
            let facts = Some(Facts {
                rank: self.rank,
                is_source_of_ops: !self.is_plain(),
                ops,
                inbox,
                arrivals,
                peers,
            });
            let world = World::new(self.case.clone(), self.seed, Fuel::unlimited(), false)?;
            self.world = Some(Box::new(World { facts, ..world }));
        }
        let world = self.world.as_mut().expect("it was just made");
        loop {
            let found = world.facts.as_mut().and_then(&mut look);
            if found.is_some() || !world.advance()? {
                return Ok(found);
            }
        }
    }
}
