//! One reading of a file. Each sequence of messages is folded into a digest, so that memory does
//! not depend on how far apart, or in which files, a send and its receive are logged.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hasher};

use rustc_hash::FxHashMap;

use super::format::{Direction, Format, Record};
use super::lines::Line;
use super::source::Source;
use crate::diagnostic::Diagnostic;

/// One kind of message that one process sent to, or received from, one peer.
#[derive(Clone, Debug, Default)]
pub struct Sequence {
    pub messages: u64,
    pub bytes: u128,
    in_order: DefaultHasher,
    /// The same for any order, and adds up over sequences.
    pub in_any_order: u64,
}

impl Sequence {
    pub fn matches(&self, other: &Self) -> bool {
        self.messages == other.messages && self.in_order.finish() == other.in_order.finish()
    }
}

/// A receive that no unconsumed message announced.
#[derive(Debug)]
pub struct Unannounced {
    pub line: u64,
    pub kind: usize,
    pub announcer: usize,
    pub tag: i64,
}

/// What one process did with one peer.
#[derive(Debug)]
pub struct Link {
    /// By kind.
    pub sent: Vec<Sequence>,
    pub received: Vec<Sequence>,
    /// How many receives of each kind and tag are not yet consumed.
    pub unconsumed: FxHashMap<(usize, i64), u64>,
    pub first_unannounced: Option<Unannounced>,
}

/// A rank of a communicator, and the rank in `mpirun`'s tag of the process that logged it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Member {
    pub rank: u32,
    pub process: Option<u32>,
}

/// The records under one communicator's name.
#[derive(Debug, Default)]
pub struct Traffic {
    /// By member and peer.
    pub links: FxHashMap<(Member, u32), Link>,
    /// The buffer of each member's first wildcard receive.
    inboxes: FxHashMap<Member, Vec<u8>>,
    /// Ranks with wildcard receives into several buffers: the name stands for several
    /// communicators, whose records are mixed.
    pub mixed: BTreeSet<u32>,
}

#[derive(Debug)]
pub struct Summary {
    pub source: Source,
    pub records: u64,
    pub communicators: BTreeMap<Vec<u8>, Traffic>,
    /// In the world, where the file tells.
    pub ranks: BTreeSet<u32>,
}

impl Summary {
    pub fn read(source: Source, format: &Format) -> Result<Self, Diagnostic> {
        let mut records = 0;
        let mut communicators = BTreeMap::<Vec<u8>, Traffic>::new();
        source.records(format)?.for_each(|line, record| {
            records += 1;
            match communicators.get_mut(record.communicator) {
                Some(traffic) => traffic,
                None => communicators.entry(record.communicator.into()).or_default(),
            }
            .add(format, line, record);
        })?;

        let folder_rank = source.job_and_rank().map(|(_, rank)| rank);
        let mut ranks = BTreeSet::new();
        for (name, traffic) in &mut communicators {
            let is_world = name == format.world.as_bytes();
            if is_world {
                // There is one world; its buffer changes when the runtime is restarted.
                traffic.mixed.clear();
            }
            ranks.extend(traffic.members().filter_map(|member| match is_world {
                true => Some(member.rank),
                false => member.process.or(folder_rank),
            }));
        }
        Ok(Self { source, records, communicators, ranks })
    }
}

impl Traffic {
    /// With repeats.
    pub fn members(&self) -> impl Iterator<Item = Member> {
        self.links.keys().map(|&(member, _)| member).chain(self.inboxes.keys().copied())
    }

    fn add(&mut self, format: &Format, line: &Line, record: &Record) {
        let member = Member { rank: record.rank, process: line.process };
        let Some(peer) = record.peer else {
            if self.inboxes.entry(member).or_insert_with(|| record.buffer.into()) != record.buffer {
                self.mixed.insert(record.rank);
            }
            return;
        };
        let link = self.links.entry((member, peer)).or_insert_with(|| Link::new(format));
        link.add(format, line.number, record);
    }
}

impl Link {
    fn new(format: &Format) -> Self {
        let empty = vec![Sequence::default(); format.kinds.len()];
        let unconsumed = FxHashMap::default();
        Self { sent: empty.clone(), received: empty, unconsumed, first_unannounced: None }
    }

    fn add(&mut self, format: &Format, line: u64, record: &Record) {
        let &Record { kind, tag, .. } = record;
        let rules = &format.kinds[kind];
        let sequence = match record.direction {
            Direction::Send => {
                if let Some(request) = rules.answers {
                    self.consume(request, tag);
                }
                &mut self.sent[kind]
            }
            Direction::Receive => {
                if let Some(announcer) = rules.after
                    && !self.consume(announcer, tag)
                {
                    self.first_unannounced.get_or_insert(Unannounced {
                        line,
                        kind,
                        announcer,
                        tag,
                    });
                }
                if rules.awaited {
                    *self.unconsumed.entry((kind, tag)).or_default() += 1;
                }
                &mut self.received[kind]
            }
        };
        let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(format.signature(record));
        sequence.messages += 1;
        sequence.bytes += u128::from(record.bytes);
        sequence.in_order.write_u64(hash);
        sequence.in_any_order = sequence.in_any_order.wrapping_add(hash);
    }

    fn consume(&mut self, kind: usize, tag: i64) -> bool {
        let Entry::Occupied(mut waiting) = self.unconsumed.entry((kind, tag)) else {
            return false;
        };
        *waiting.get_mut() -= 1;
        if *waiting.get() == 0 {
            waiting.remove();
        }
        true
    }
}
