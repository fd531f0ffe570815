//! Buffers with guard zones: filling them, and finding the first byte that is wrong.

use super::{Judgement, wrong};
use crate::model::window::Bytes;
use crate::model::{Basic, Block, Content, Run, Stream};
use crate::problem::Result;

/// A multiple of every predefined type's extent, and small enough to stay in the first cache.
const CHUNK: usize = 8192;
const ALIGNMENT: usize = 64;

/// Allocations to use again, and room for expected data.
#[derive(Default)]
pub struct Pool {
    spare: Vec<Vec<u8>>,
    scratch: Vec<u8>,
}

impl Pool {
    #[inline]
    pub fn give_back(&mut self, memory: Memory) {
        const KEPT: usize = 8;
        if self.spare.len() < KEPT {
            self.spare.push(memory.bytes);
        }
    }
}

/// The bytes from `low` to `high` around an address, and a guard zone on either side.
#[derive(Debug)]
pub struct Memory {
    bytes: Vec<u8>,
    /// Indices into `bytes`.
    origin: usize,
    guarded: std::ops::Range<usize>,
    /// What every byte holds that is not data.
    filler: u8,
}

impl Clone for Memory {
    /// A reused allocation may be far longer than what is in use.
    fn clone(&self) -> Self {
        let (bytes, guarded) = (self.bytes[..self.guarded.end].to_vec(), self.guarded.clone());
        Self { bytes, guarded, ..*self }
    }
}

impl Memory {
    /// The address is `offset` bytes past a 64-byte boundary. Nothing is filled yet.
    #[inline]
    pub fn new(pool: &mut Pool, low: i64, high: i64, offset: usize) -> Self {
        let (below, length) = (-low as usize, (high - low) as usize);
        let guard = if length <= 64 { 64 } else { length.min(4096) };
        let needed = length + 2 * guard + ALIGNMENT;
        let bytes = pool
            .spare
            .pop()
            .filter(|spare| spare.len() >= needed)
            .unwrap_or_else(|| vec![0; needed]);
        let lowest = bytes.as_ptr().addr() + guard + below;
        let start = offset.wrapping_sub(lowest) % ALIGNMENT;
        Self {
            bytes,
            origin: start + guard + below,
            guarded: start..start + length + 2 * guard,
            filler: 0,
        }
    }

    /// For the library, which may use it for as long as this lives.
    #[inline]
    pub fn address(&mut self) -> usize {
        self.bytes.as_mut_ptr().expose_provenance() + self.origin
    }

    #[inline]
    fn index(&self, displacement: i64) -> usize {
        self.origin.wrapping_add_signed(displacement as isize)
    }

    #[inline]
    pub fn clear(&mut self, filler: u8) {
        self.filler = filler;
        self.bytes[self.guarded.clone()].fill(filler);
    }

    /// Clears all but a block that is about to be written, if that saves time.
    #[inline]
    pub fn clear_around(&mut self, filler: u8, block: &Block) {
        if !block.datatype.dense || block.stream_bytes() < CHUNK {
            return self.clear(filler);
        }
        let start = self.index(block.displacement + block.datatype.true_lb);
        self.filler = filler;
        self.bytes[self.guarded.start..start].fill(filler);
        self.bytes[start + block.stream_bytes()..self.guarded.end].fill(filler);
    }

    #[inline]
    pub fn write(&mut self, block: &Block, content: &Content) -> Result<()> {
        if block.datatype.dense {
            return self
                .write_with(block, |basic, offset, chunk| content.fill(basic, offset, chunk));
        }
        self.scatter(block, content)
    }

    #[inline(never)]
    fn scatter(&mut self, block: &Block, content: &Content) -> Result<()> {
        let mut room = [0; CHUNK];
        let mut stream = Stream::new(block, usize::MAX, content, &mut room);
        self.write_with(block, |basic, offset, chunk| {
            stream.piece(basic, offset, chunk.len()).map(|piece| chunk.copy_from_slice(piece))
        })
    }

    /// `fill` is given each piece of the block, with its place in the stream.
    #[inline]
    fn write_with(
        &mut self,
        block: &Block,
        mut fill: impl FnMut(Basic, usize, &mut [u8]) -> Result<()>,
    ) -> Result<()> {
        let mut result = Ok(());
        block.for_each_run(|run, offset| {
            let start = self.index(run.displacement);
            for (k, chunk) in self.bytes[start..start + run.bytes()].chunks_mut(CHUNK).enumerate() {
                if let Err(problem) = fill(run.basic, offset + k * CHUNK, chunk) {
                    result = Err(problem);
                }
            }
        });
        result
    }

    #[inline]
    pub fn write_stream(&mut self, block: &Block, stream: &[u8]) {
        block.for_each_run(|run, offset| {
            let start = self.index(run.displacement);
            self.bytes[start..][..run.bytes()].copy_from_slice(&stream[offset..][..run.bytes()]);
        });
    }

    /// The bytes from the address on.
    #[inline]
    pub(super) fn start_mut(&mut self, length: usize) -> &mut [u8] {
        &mut self.bytes[self.origin..self.origin + length]
    }

    /// Whether a clone still has the same bytes, guard zones included.
    #[inline]
    pub(super) fn equals(&self, clone: &Self) -> bool {
        self.bytes[self.guarded.clone()] == clone.bytes[clone.guarded.clone()]
    }

    /// The stream that a block holds.
    #[inline]
    pub fn read(&self, block: &Block) -> Bytes {
        let mut stream = Bytes::with_capacity(block.stream_bytes());
        block.for_each_run(|run, _| {
            stream.extend_from_slice(&self.bytes[self.index(run.displacement)..][..run.bytes()])
        });
        stream
    }

    /// Compares the part of a block's stream within `range`. With a `tolerance`, floating-point
    /// elements are compared as numbers.
    #[inline]
    pub fn compare(
        &self,
        pool: &mut Pool,
        block: &Block,
        range: std::ops::Range<usize>,
        content: &Content,
        tolerance: Option<f64>,
    ) -> Judgement {
        let (mut result, mut elements) = (Ok(()), 0);
        pool.scratch.resize(CHUNK, 0);
        let mut stream = Stream::new(block, range.end, content, &mut pool.scratch);
        block.for_each_run(|run, offset| {
            let (mut at, end) = (range.start.max(offset), range.end.min(offset + run.bytes()));
            while at < end && result.is_ok() {
                let length = (end - at).min(CHUNK);
                let got = &self.bytes[self.index(run.displacement) + at - offset..][..length];
                match stream.piece(run.basic, at, length) {
                    Err(problem) => result = Err(problem.into()),
                    Ok(expected) if expected != got => {
                        let first = elements + (at - offset) / run.basic.extent();
                        let chunk = Chunk { basic: run.basic, offset: at, first, expected, got };
                        result = self.explain(chunk, content, tolerance);
                    }
                    Ok(_) => {}
                }
                at += length;
            }
            elements += run.count;
        });
        result
    }

    #[inline(never)]
    fn explain(&self, chunk: Chunk, content: &Content, tolerance: Option<f64>) -> Judgement {
        let Chunk { basic, offset, first, expected, got } = chunk;
        let extent = basic.extent();
        for (k, (expected, got)) in
            expected.chunks_exact(extent).zip(got.chunks_exact(extent)).enumerate()
        {
            let within = |tolerance: f64| {
                let mut parts = basic.read(expected).into_iter().zip(basic.read(got));
                basic.scalar.is_floating()
                    && parts.all(|(a, b)| (a.to_f64() - b.to_f64()).abs() <= tolerance)
            };
            if expected == got
                || content.admits(basic, offset + k * extent, expected, got)
                || tolerance.is_some_and(within)
            {
                continue;
            }
            let (element, shown) = (first + k, basic.show(expected));
            if got.iter().all(|byte| *byte == self.filler) {
                wrong!("element {element}: expected {shown}, but it was never written");
            }
            if basic.show(got) == shown {
                wrong!("element {element}: expected the bytes {expected:02x?}, got {got:02x?}");
            }
            wrong!("element {element}: expected {shown}, got {}", basic.show(got));
        }
        Ok(())
    }

    /// Checks every byte outside the given blocks, of which only so many stream bytes count.
    #[inline]
    pub fn check_rest<'a>(
        &self,
        covered: impl Iterator<Item = (&'a Block, usize)> + Clone,
    ) -> Judgement {
        let (mut next, mut clean) = (self.guarded.start, true);
        for_each_range(covered.clone(), |displacement, bytes| {
            let start = self.index(displacement);
            clean = clean && start >= next && self.is_filler(next..start);
            next = start + bytes;
        });
        if clean && self.is_filler(next..self.guarded.end) {
            Ok(())
        } else {
            self.check_sorted(covered)
        }
    }

    #[inline]
    fn is_filler(&self, range: std::ops::Range<usize>) -> bool {
        self.bytes[range].iter().fold(0, |differences, byte| differences | (byte ^ self.filler))
            == 0
    }

    #[inline(never)]
    fn check_sorted<'a>(&self, covered: impl Iterator<Item = (&'a Block, usize)>) -> Judgement {
        let mut ranges = vec![(self.guarded.end, 0)];
        for_each_range(covered, |displacement, bytes| {
            ranges.push((self.index(displacement), bytes))
        });
        ranges.sort();
        let mut next = self.guarded.start;
        for (position, (start, bytes)) in ranges.iter().enumerate() {
            if let Some(at) = (next..*start).find(|at| self.bytes[*at] != self.filler) {
                let place = match position {
                    _ if ranges.len() == 1 => "though there is no data".to_owned(),
                    0 => format!("{} before the data", count_bytes(start - at)),
                    _ if position + 1 == ranges.len() => {
                        format!("{} past the data", count_bytes(at - next + 1))
                    }
                    _ => "in a gap".to_owned(),
                };
                let (byte, got) = (at as i64 - self.origin as i64, self.bytes[at]);
                wrong!("byte {byte}: overwritten with {got:#04x}, {place}");
            }
            next = next.max(start + bytes);
        }
        Ok(())
    }
}

fn count_bytes(count: usize) -> String {
    format!("{count} byte{}", if count == 1 { "" } else { "s" })
}

#[inline]
fn for_each_range<'a>(
    covered: impl Iterator<Item = (&'a Block, usize)>,
    mut visit: impl FnMut(i64, usize),
) {
    for (block, length) in covered {
        block.for_each_run(|run: Run, offset| {
            if offset < length {
                visit(run.displacement, run.bytes().min(length - offset));
            }
        });
    }
}

/// Elements of one type, not all as expected.
struct Chunk<'a> {
    basic: Basic,
    /// In the stream.
    offset: usize,
    /// The number of its first element.
    first: usize,
    expected: &'a [u8],
    got: &'a [u8],
}
