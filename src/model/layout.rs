//! Where in a buffer a call's data lies.

use std::rc::Rc;

use super::datatype::{addressable, any_overlap};
use super::{Datatype, Run};
use crate::problem::Result;

/// `count` elements at `displacement` bytes from the address that the library is given.
#[derive(Clone, Debug)]
pub struct Block {
    pub displacement: i64,
    pub count: i64,
    pub datatype: Rc<Datatype>,
}

impl Block {
    /// A negative count, which only a step that expects an error has, selects nothing.
    pub fn new(displacement: i128, count: i64, datatype: Rc<Datatype>) -> Result<Self> {
        datatype.reach(count)?;
        Ok(Self { displacement: addressable(displacement)?, count: count.max(0), datatype })
    }

    #[inline]
    pub fn stream_bytes(&self) -> usize {
        (self.count * self.datatype.stream_bytes) as usize
    }

    /// Visits each run with its offset in the block's stream.
    #[inline]
    pub fn for_each_run(&self, mut visit: impl FnMut(Run, usize)) {
        let mut offset = 0;
        self.datatype.for_each_run(self.displacement, self.count, &mut |run: Run| {
            visit(run, offset);
            offset += run.bytes();
        });
    }

    /// The lowest and one past the highest byte of data.
    pub fn reach(&self) -> Option<(i64, i64)> {
        let (low, high) = self.datatype.reach(self.count).ok()??;
        Some((low + self.displacement, high + self.displacement))
    }

    /// Whether a message of this block's signature is `longer`'s, or the start of it.
    pub fn is_prefix_of(&self, longer: &Self) -> bool {
        if self.stream_bytes() > longer.stream_bytes() {
            return false;
        }
        let (ours, theirs) = (&self.datatype, &longer.datatype);
        if ours.id == theirs.id || (ours.uniform.is_some() && ours.uniform == theirs.uniform) {
            return true;
        }
        let (ours, theirs) = (ours.signature(self.count), theirs.signature(longer.count));
        let Some((last, before)) = ours.split_last() else { return true };
        theirs.starts_with(before)
            && theirs.get(before.len()).is_some_and(|run| run.0 == last.0 && run.1 >= last.1)
    }

    pub fn has_signature_of(&self, other: &Self) -> bool {
        self.stream_bytes() == other.stream_bytes() && self.is_prefix_of(other)
    }
}

impl std::fmt::Display for Block {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} x {}", self.count, self.datatype)
    }
}

/// One block, or one for each peer.
#[derive(Clone, Debug)]
pub struct Layout {
    pub blocks: Vec<Block>,
    /// The data lies in `low..high`, which always has 0 at or within its ends.
    pub low: i64,
    pub high: i64,
}

impl Layout {
    pub fn new(blocks: Vec<Block>) -> Self {
        let reaches = blocks.iter().filter_map(Block::reach);
        let (low, high) = reaches.fold((0, 0), |a, b| (b.0.min(a.0), b.1.max(a.1)));
        Self { blocks, low, high }
    }

    /// Whether some byte belongs to two elements, which a receive buffer must not allow.
    pub fn overlaps(&self) -> bool {
        if self.blocks.len() > 1 {
            let mut reaches: Vec<_> = self.blocks.iter().filter_map(Block::reach).collect();
            reaches.sort_unstable();
            if reaches.windows(2).any(|pair| pair[0].1 > pair[1].0) {
                return any_overlap(|visit| {
                    self.blocks.iter().for_each(|block| block.for_each_run(|run, _| visit(run)));
                });
            }
        }
        self.blocks.iter().any(|block| block.datatype.overlaps(block.count))
    }
}
