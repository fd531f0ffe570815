//! The data in a stream, computed on demand so that nobody stores or sends a copy.

use std::ops::Range;
use std::rc::Rc;

use super::random::GOLDEN;
use super::{Basic, Block, Class, Number, Operand, Operation, Predefined, Scalar};
use crate::problem::Result;

/// What a receive buffer starts as. No byte of default data has this value.
pub const POISON: u8 = 0xa5;

#[derive(Clone, Debug)]
pub enum Content {
    /// Default data for a move: any values of the type, made from a key.
    Pattern(u64),
    /// Default data for a reduction.
    Operand(Operand),
    Bytes(Rc<[u8]>),
    Fold(Fold),
}

/// The reduction, in rank order, of some ranks' streams.
#[derive(Clone, Debug)]
pub struct Fold {
    /// Any rank's default operand.
    pub operand: Operand,
    pub ranks: Range<usize>,
    /// Where in those streams the result starts.
    pub skip: usize,
    /// By rank, the streams of those that set `data`. Empty if none does.
    pub given: Vec<Option<Rc<[u8]>>>,
}

impl Content {
    /// Writes the elements from byte `offset` of the stream on. They are all of type `basic`.
    #[inline]
    pub fn fill(&self, basic: Basic, offset: usize, out: &mut [u8]) -> Result<()> {
        match self {
            Self::Pattern(key) => pattern(*key, basic, offset, out),
            Self::Operand(operand) => operand.fill(basic, offset, out),
            Self::Bytes(bytes) => copy_part(bytes, offset, out),
            Self::Fold(fold) => return fold.fill(basic, offset, out),
        }
        Ok(())
    }

    /// Writes the whole of a block's stream.
    #[inline]
    pub fn fill_stream(&self, block: &Block, stream: &mut [u8]) -> Result<()> {
        if let Some(basic) = block.datatype.uniform {
            return self.fill(basic, 0, stream);
        }
        let mut result = Ok(());
        block.for_each_run(|run, offset| {
            if result.is_ok() {
                result = self.fill(run.basic, offset, &mut stream[offset..][..run.bytes()]);
            }
        });
        result
    }

    /// The first `length` bytes of a block's stream.
    pub fn to_stream(&self, block: &Block, length: usize) -> Result<Vec<u8>> {
        let mut stream = vec![0; block.stream_bytes()];
        self.fill_stream(block, &mut stream)?;
        stream.truncate(length);
        Ok(stream)
    }

    /// Whether `got` is as right as `expected`, the element at `offset`, though its bits differ.
    pub fn admits(&self, basic: Basic, offset: usize, expected: &[u8], got: &[u8]) -> bool {
        let Self::Fold(fold) = self else { return basic.identical(expected, got) };
        let (expected, got) = (basic.read(expected), basic.read(got));
        let near = |a: Number, b: Number| {
            a == b || (a.to_f64() - b.to_f64()).abs() <= fold.error_bound(basic, offset)
        };
        match fold.operand.operation {
            _ if expected == got => true,
            // With nothing to combine, a library may or may not turn "true" into 1.
            Operation::Predefined(Predefined::Land | Predefined::Lor | Predefined::Lxor) => {
                fold.ranks.len() == 1 && got[0] == Number::Int(1) && expected[0] != Number::Int(0)
            }
            _ => {
                basic.scalar.is_floating() && near(expected[0], got[0]) && near(expected[1], got[1])
            }
        }
    }
}

/// A block's content, made ahead of its reader: one short run at a time would be slow.
pub struct Stream<'a> {
    content: &'a Content,
    room: &'a mut [u8],
    /// What `room` holds.
    held: Range<usize>,
    /// How far it may look ahead. A stream of several types cannot at all.
    horizon: usize,
}

impl<'a> Stream<'a> {
    /// No piece may end after `end`, or be longer than `room`.
    #[inline]
    pub fn new(block: &Block, end: usize, content: &'a Content, room: &'a mut [u8]) -> Self {
        let horizon = block.datatype.uniform.map_or(0, |_| block.stream_bytes().min(end));
        Self { content, room, held: 0..0, horizon }
    }

    #[inline]
    pub fn piece(&mut self, basic: Basic, offset: usize, length: usize) -> Result<&[u8]> {
        if offset < self.held.start || offset + length > self.held.end {
            let ahead = self.horizon.saturating_sub(offset).clamp(length, self.room.len());
            self.held = 0..0;
            self.content.fill(basic, offset, &mut self.room[..ahead])?;
            self.held = offset..offset + ahead;
        }
        Ok(&self.room[offset - self.held.start..][..length])
    }
}

/// Past the end of `bytes`, where only an invalid spec leads, the stream is zero.
fn copy_part(bytes: &[u8], offset: usize, out: &mut [u8]) {
    let part = &bytes[offset.min(bytes.len())..(offset + out.len()).min(bytes.len())];
    out[..part.len()].copy_from_slice(part);
    out[part.len()..].fill(0);
}

impl Fold {
    #[inline]
    fn input(&self, rank: usize, basic: Basic, offset: usize, out: &mut [u8]) {
        match self.given.get(rank) {
            Some(Some(bytes)) => copy_part(bytes, self.skip + offset, out),
            _ => self.operand.fill_as(rank, basic, self.skip + offset, out),
        }
    }

    #[inline]
    fn fill(&self, basic: Basic, offset: usize, out: &mut [u8]) -> Result<()> {
        const CHUNK: usize = 1024;
        if out.len() <= 32 {
            return self.fill_chunk(basic, offset, &mut [0; 32][..out.len()], out);
        }
        let mut left = [0; CHUNK];
        let mut chunks = out.chunks_mut(CHUNK).enumerate();
        chunks.try_for_each(|(k, out)| {
            self.fill_chunk(basic, offset + k * CHUNK, &mut left[..out.len()], out)
        })
    }

    #[inline]
    fn fill_chunk(
        &self,
        basic: Basic,
        offset: usize,
        left: &mut [u8],
        out: &mut [u8],
    ) -> Result<()> {
        self.input(self.ranks.end - 1, basic, offset, out);
        for rank in (self.ranks.start..self.ranks.end - 1).rev() {
            self.input(rank, basic, offset, left);
            self.operand.operation.combine(basic, left, out)?;
        }
        Ok(())
    }

    /// How far another order of evaluation can be from ours: `n * epsilon` times the sum, or
    /// twice that times the product, of the magnitudes. Default operands are exact in any order.
    pub fn error_bound(&self, basic: Basic, offset: usize) -> f64 {
        let magnitude = |rank| {
            let mut element = [0; 32];
            self.input(rank, basic, offset, &mut element[..basic.extent()]);
            let [real, imaginary] = basic.read(&element);
            real.to_f64().hypot(imaginary.to_f64())
        };
        let magnitudes = self.ranks.clone().map(magnitude);
        let scale = match self.operand.operation {
            _ if self.given.iter().all(Option::is_none) || basic.class == Class::Pair => 0.0,
            Operation::Predefined(Predefined::Prod) => 2.0 * magnitudes.product::<f64>(),
            Operation::Predefined(Predefined::Sum) | Operation::User(_) => magnitudes.sum(),
            Operation::Predefined(_) => 0.0,
        };
        self.ranks.len() as f64 * basic.scalar.epsilon() * scale
    }
}

/// Eight bytes of a pattern's stream, from its position in a Weyl sequence.
#[inline(always)]
fn word(position: u64) -> u64 {
    const ONES: u64 = 0x0101_0101_0101_0101;
    let bits = position ^ position >> 32;
    let differs = bits ^ (ONES * POISON as u64);
    let poisoned = !(((differs & (ONES * 0x7f)) + ONES * 0x7f) | differs) & (ONES * 0x80);
    bits ^ poisoned >> 7
}

/// Writes `Content::Pattern(key)` from byte `offset` on.
#[inline(always)]
pub fn pattern(key: u64, basic: Basic, offset: usize, out: &mut [u8]) {
    let position = |offset: usize| key.wrapping_add((offset as u64 / 8 + 1).wrapping_mul(GOLDEN));
    let part = |out: &mut [u8], offset: usize| {
        let bits = word(position(offset)) >> (8 * (offset % 8));
        out.iter_mut().zip(bits.to_le_bytes()).for_each(|(out, byte)| *out = byte);
    };
    let (head, body) = out.split_at_mut((offset.wrapping_neg() % 8).min(out.len()));
    if !head.is_empty() {
        part(head, offset);
    }
    let (start, (words, tail)) = (offset + head.len(), body.as_chunks_mut::<8>());
    match words.len() {
        ..16 => write_words(position(start), words),
        _ => write_many_words(position(start), words),
    }
    if !tail.is_empty() {
        part(tail, start + 8 * words.len());
    }
    if !matches!(basic.scalar, Scalar::Signed(_) | Scalar::Unsigned(_)) {
        make_valid(basic, out);
    }
}

#[inline(always)]
fn write_words(mut position: u64, words: &mut [[u8; 8]]) {
    for out in words {
        *out = word(position).to_le_bytes();
        position = position.wrapping_add(GOLDEN);
    }
}

/// Twice as fast where the processor has wider vectors than every x86-64 has.
#[multiversion::multiversion(targets("x86_64+avx2"))]
fn write_many_words(position: u64, words: &mut [[u8; 8]]) {
    write_words(position, words);
}

/// Random bits can be a NaN or no `_Bool` at all, and a typed copy need not keep those.
fn make_valid(basic: Basic, elements: &mut [u8]) {
    let scalar = basic.scalar;
    let stride = if basic.class == Class::Complex { scalar.bytes() } else { basic.extent() };
    // Whole words in loops of a fixed stride can be vectorised.
    match (scalar, stride) {
        (Scalar::Bool, _) => elements.iter_mut().for_each(|value| *value &= 1),
        (Scalar::Float, 4) => elements.as_chunks_mut().0.iter_mut().for_each(|value| {
            *value = tame_top(u32::from_le_bytes(*value)).to_le_bytes();
        }),
        (Scalar::Double, 8) => elements.as_chunks_mut().0.iter_mut().for_each(|value| {
            let bits = u64::from_le_bytes(*value);
            let high = u64::from(tame_top((bits >> 32) as u32));
            *value = (high << 32 | bits & 0xffff_ffff).to_le_bytes();
        }),
        _ => elements.chunks_exact_mut(stride).for_each(|value| {
            let top = scalar.bytes().min(8) - 1;
            value[top] = (tame_top(u32::from(value[top]) << 24) >> 24) as u8;
            if scalar == Scalar::LongDouble {
                scalar.write(Scalar::Double.read(value), value);
            }
        }),
    }
}

/// Two different bits at the top of the exponent rule out infinities and subnormals. The top byte
/// must not become poison either.
#[inline(always)]
fn tame_top(bits: u32) -> u32 {
    let tamed = bits & 0xdfff_ffff | !bits >> 1 & 0x2000_0000;
    tamed & !(u32::from(bits >> 24 == 0x85) << 26)
}
