//! Repeatable pseudo-random numbers, the same on every rank, machine and release.

pub const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

/// A new key from a key and one more fact about the data.
#[inline]
pub fn mix(key: u64, fact: u64) -> u64 {
    let mut bits = key.rotate_left(23) ^ fact.wrapping_add(1).wrapping_mul(GOLDEN);
    bits = (bits ^ bits >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93);
    bits ^ bits >> 29
}

pub fn mix_text(key: u64, text: &str) -> u64 {
    text.bytes().fold(key, |key, byte| mix(key, byte.into()))
}

/// `bits` scaled into `0..bound`.
#[inline]
pub fn scale(bits: u64, bound: u64) -> u64 {
    ((u128::from(bits) * u128::from(bound)) >> 64) as u64
}

pub struct Random(u64);

impl Random {
    pub fn new(seed: u64, stream: u64) -> Self {
        Self(mix(mix(0, seed), stream))
    }

    pub fn below(&mut self, bound: u64) -> u64 {
        self.0 = mix(self.0, 0);
        scale(self.0, bound)
    }
}
