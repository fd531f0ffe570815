//! What windows start with and what origins send, where the spec does not say.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use crate::model::random::mix;
use crate::model::window::{Bytes, Role, is_arithmetic, modest_values};
use crate::model::{Block, Content, Operand, Operation, Predefined};
use crate::plan::{Contents, Window, WindowAccess};
use crate::problem::Result;

/// How many places have a count of their own.
const MOST_PLACES: usize = 100_000;

pub struct Source {
    key: u64,
    /// By a place in a window and an operation, how often this rank has aimed it there.
    visits: FxHashMap<u64, u64>,
    /// The same for all further places together. None of those visits counts as a first.
    other_visits: u64,
}

impl Source {
    pub fn new(key: u64) -> Self {
        Self { key, visits: FxHashMap::default(), other_visits: 1 }
    }

    pub fn contents(&self, window: &Window, contents: &Contents) -> Result<Vec<u8>> {
        let (block, key) = (&window.memory, mix(self.key ^ window.id, window.comm.rank as u64));
        match (contents, block.datatype.uniform) {
            (Contents::Stated(bytes), _) => Ok(bytes.to_vec()),
            (Contents::Modest, Some(basic)) if is_arithmetic(basic) => {
                Ok(modest_values(basic, Role::Term, key, block.count as usize))
            }
            _ => Content::Pattern(key).to_stream(block, block.stream_bytes()),
        }
    }

    /// The streams of the origin buffer and of the compare buffer, one after the other.
    #[inline]
    pub fn inputs(&mut self, window: &Window, access: &WindowAccess) -> Result<Bytes> {
        let Some(origin) = &access.origin else { return Ok(Bytes::new()) };
        let block = &origin.layout.blocks[0];
        let values = match &origin.stated {
            Some(stated) => Bytes::from_slice(&stated[0]),
            None => self.default_operand(window, access, block)?,
        };
        let mut inputs =
            if block.datatype.dense { values } else { as_read_back(block, &values).into() };
        access.compare.iter().for_each(|compare| inputs.extend_from_slice(compare));
        Ok(inputs)
    }

    fn default_operand(
        &mut self,
        window: &Window,
        access: &WindowAccess,
        block: &Block,
    ) -> Result<Bytes> {
        let operation =
            access.action.operation().filter(|operation| !operation.is_one_sided_only());
        let facts = [
            access.target.map_or(0, |t| t as u64),
            access.disp as u64,
            operation.map_or(0, |o| o as u64 + 1),
        ];
        let place = facts.into_iter().fold(!self.key ^ window.id, mix);
        let has_room = self.visits.len() < MOST_PLACES;
        let visits = match self.visits.entry(place) {
            Entry::Vacant(_) if !has_room => &mut self.other_visits,
            entry => entry.or_default(),
        };
        *visits += 1;
        let (rank, ranks) = (window.comm.rank, window.comm.local.len());
        // The ranks' n-th accumulates to a place share a key, so that they can tie and take turns.
        let (shared, is_first) = (mix(place, *visits), *visits == 1);
        let own = mix(shared, rank as u64);
        match (operation, block.datatype.uniform) {
            (Some(operation @ (Predefined::Sum | Predefined::Prod)), Some(basic))
                if is_arithmetic(basic) =>
            {
                let role = if operation == Predefined::Sum {
                    Role::Term
                } else {
                    Role::Factor { origin: rank, is_first }
                };
                Ok(modest_values(basic, role, own, block.stream_bytes() / basic.extent()).into())
            }
            (Some(operation), _) => {
                let operation = Operation::Predefined(operation);
                stream(&Content::Operand(Operand { key: shared, operation, rank, ranks }), block)
            }
            (None, _) => stream(&Content::Pattern(own), block),
        }
    }
}

#[inline]
fn stream(content: &Content, block: &Block) -> Result<Bytes> {
    let mut stream = Bytes::from_elem(0, block.stream_bytes());
    content.fill_stream(block, &mut stream).map(|()| stream)
}

/// A type that names a byte twice sends what was written there last, both times.
fn as_read_back(block: &Block, stream: &[u8]) -> Vec<u8> {
    let (low, high) = block.reach().unwrap_or_default();
    let mut memory = vec![0; (high - low) as usize + size_of::<[u128; 2]>()];
    let place = |displacement: i64| (displacement - low) as usize;
    block.for_each_run(|run, offset| {
        memory[place(run.displacement)..][..run.bytes()]
            .copy_from_slice(&stream[offset..][..run.bytes()]);
    });
    let mut read = Vec::with_capacity(stream.len());
    block.for_each_run(|run, _| read.extend(&memory[place(run.displacement)..][..run.bytes()]));
    read
}
