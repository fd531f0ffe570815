//! The data that a call moves.

use std::ops::Range;
use std::rc::Rc;

use super::{Var, Word};
use crate::diagnostic::Span;
use crate::model::order::Tick;
use crate::model::random::mix;
use crate::model::{Channel, Comm, Content, Fold, Layout, NamedBuffer, Operand, Operation};

#[derive(Clone, Debug)]
pub struct Work {
    /// The step that describes it.
    pub span: Span,
    pub comm: Rc<Comm>,
    pub send: Option<Buffer>,
    pub recv: Option<Buffer>,
    /// Both layouts lie in the receive buffer's memory.
    pub in_place: bool,
    pub flow: Flow,
}

#[derive(Clone, Debug)]
pub struct Buffer {
    pub layout: Layout,
    /// The datatype's handle, for questions about a status.
    pub datatype: Word,
    /// Each block's stream where the spec states it: `data` to send, or the `result`.
    pub stated: Option<Vec<Rc<[u8]>>>,
    /// How far a floating-point element may be from `result`.
    pub tolerance: f64,
    /// Bytes past a 64-byte boundary.
    pub offset: usize,
    /// The variable of the memory to use, where the address matters.
    pub home: Option<Var>,
    pub named: Option<Rc<NamedBuffer>>,
}

#[derive(Clone, Debug)]
pub enum Flow {
    Messages(Option<Sending>, Option<Receiving>),
    Collective(Collective),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Peer {
    Rank(usize),
    Any,
    Null,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SendMode {
    Standard,
    Synchronous,
    Buffered,
    Ready,
}

#[derive(Clone, Copy, Debug)]
pub struct Sending {
    pub dest: Peer,
    pub tag: i64,
    pub mode: SendMode,
}

#[derive(Clone, Copy, Debug)]
pub struct Receiving {
    pub source: Peer,
    /// `None` is `any_tag`.
    pub tag: Option<i64>,
    /// The message that a matched probe took for it.
    pub message: Option<Var>,
}

impl Sending {
    /// `None` for `proc_null`.
    #[inline]
    pub fn channel(&self, comm: &Comm) -> Option<Channel> {
        let Peer::Rank(dest) = self.dest else { return None };
        let (from, to) = (comm.world_rank() as u32, comm.peers().world_rank(dest) as u32);
        Some(Channel { comm: comm.id, from, to, tag: self.tag })
    }
}

impl Receiving {
    /// `source` is a rank in the communicator.
    #[inline]
    pub fn accepts(&self, source: usize, tag: i64) -> bool {
        (self.source == Peer::Rank(source) || self.source == Peer::Any)
            && self.tag.is_none_or(|wanted| wanted == tag)
    }

    pub fn has_wildcard(&self) -> bool {
        self.source == Peer::Any || self.tag.is_none()
    }
}

/// Any collective call is a list of where each block that this rank receives comes from.
#[derive(Clone, Debug)]
pub struct Collective {
    /// The calls of one lane match in order: a communicator's, or a persistent request's.
    pub lane: u64,
    /// What all ranks must agree on besides the function: the root, for one.
    pub agreed: Vec<(&'static str, Agreed)>,
    pub operation: Option<Operation>,
    /// One for each block of the receive buffer.
    pub inputs: Vec<Input>,
    /// Whether it cannot complete before every peer has entered it, even without data.
    pub synchronizes: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Agreed {
    /// The same on every rank that states it.
    Everywhere(crate::formula::Value),
    /// The same within each group of an intercommunicator.
    InGroup(crate::formula::Value),
}

/// Ranks count in the communicator's peers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Input {
    Block {
        from: usize,
        block: usize,
    },
    /// The reduction of these ranks' streams, from byte `skip` on.
    Fold {
        ranks: Range<usize>,
        skip: usize,
    },
    /// In a call of one process: this stream.
    Known(Rc<[u8]>),
    /// In a call of one process: it starts as this stream, and the input is combined into it.
    Combined(Rc<[u8]>),
    /// It keeps what it held.
    Untouched,
    /// The standard leaves its contents open.
    Undefined,
}

impl Collective {
    /// A call that moves no data of the user's, such as a communicator's constructor.
    pub fn plain(comm: &Comm) -> Self {
        let (agreed, inputs) = Default::default();
        Self { lane: comm.id, agreed, operation: None, inputs, synchronizes: false }
    }
}

impl Work {
    pub fn without_data(span: Span, comm: Rc<Comm>, flow: Flow) -> Self {
        Self { span, comm, send: None, recv: None, in_place: false, flow }
    }

    #[inline]
    pub fn stated(&self, block: usize) -> Option<Rc<[u8]>> {
        self.send.as_ref()?.stated.as_ref()?.get(block).cloned()
    }

    /// What this rank sends from a block. `key` is the message's data key, or the collective's.
    #[inline(always)]
    pub fn content(&self, key: u64, block: usize) -> Content {
        let comm = &self.comm;
        match (self.stated(block), &self.flow) {
            (Some(bytes), _) => Content::Bytes(bytes),
            (None, Flow::Messages(..)) => Content::Pattern(key),
            (None, Flow::Collective(Collective { operation: Some(operation), .. })) => {
                let key = key.wrapping_add(comm.local.world_rank(0) as u64);
                let (operation, rank, ranks) = (operation.clone(), comm.rank, comm.local.len());
                Content::Operand(Operand { key, operation, rank, ranks })
            }
            (None, Flow::Collective(_)) => block_pattern(key, comm.world_rank(), block),
        }
    }

    /// What a collective must leave in a block. `peers` has the work of each peer, in a phase in
    /// which any of them can state its data.
    #[inline(always)]
    pub fn expected(&self, key: u64, input: &Input, peers: Option<&[Rc<Self>]>) -> Option<Content> {
        let group = self.comm.peers();
        match (input, &self.flow) {
            (Input::Block { from, block }, _) => {
                Some(match peers.and_then(|peers| peers[*from].stated(*block)) {
                    Some(bytes) => Content::Bytes(bytes),
                    None => block_pattern(key, group.world_rank(*from), *block),
                })
            }
            (Input::Fold { ranks, skip }, Flow::Collective(collective)) => {
                let key = key.wrapping_add(group.world_rank(0) as u64);
                let operation = collective.operation.clone()?;
                Some(Content::Fold(Fold {
                    operand: Operand { key, operation, rank: 0, ranks: group.len() },
                    ranks: ranks.clone(),
                    skip: *skip,
                    given: peers.unwrap_or_default().iter().map(|peer| peer.stated(0)).collect(),
                }))
            }
            (Input::Known(stream), _) => Some(Content::Bytes(stream.clone())),
            (Input::Combined(before), Flow::Collective(collective)) => {
                let operation = collective.operation.clone()?;
                let operand = Operand { key, operation, rank: 0, ranks: 2 };
                let given = vec![self.stated(0), Some(before.clone())];
                Some(Content::Fold(Fold { operand, ranks: 0..2, skip: 0, given }))
            }
            _ => None,
        }
    }

    /// The world ranks that must have entered a collective before it can complete here.
    pub fn needed_ranks(&self) -> Vec<usize> {
        let (Flow::Collective(collective), group) = (&self.flow, self.comm.peers()) else {
            return Vec::new();
        };
        if collective.synchronizes {
            return group.members().collect();
        }
        let blocks = self.recv.iter().flat_map(|recv| &recv.layout.blocks);
        let filled = collective.inputs.iter().zip(blocks).filter(|(_, to)| to.stream_bytes() > 0);
        let ranks = filled.flat_map(|(input, _)| match input {
            Input::Block { from, .. } => *from..from + 1,
            Input::Fold { ranks, .. } => ranks.clone(),
            Input::Known(_) | Input::Combined(_) | Input::Untouched | Input::Undefined => 0..0,
        });
        ranks.map(|rank| group.world_rank(rank)).collect()
    }

    /// A collective's ticks on entry.
    pub fn signals(&self, key: u64) -> [Tick; 2] {
        [key, mix(!key, self.comm.world_rank() as u64)].map(Tick::Signal)
    }

    /// Its ticks on completion.
    pub fn awaits(&self, key: u64) -> Vec<Tick> {
        let mut needed = self.needed_ranks();
        needed.sort_unstable();
        needed.dedup();
        match needed.len() == self.comm.population() {
            true => vec![Tick::AwaitAll(key, needed.len() as u32)],
            false => needed.into_iter().map(|rank| Tick::Await(mix(!key, rank as u64))).collect(),
        }
    }
}

#[inline]
fn block_pattern(key: u64, world_rank: usize, block: usize) -> Content {
    Content::Pattern(mix(key, (world_rank as u64) << 32 | block as u64))
}
