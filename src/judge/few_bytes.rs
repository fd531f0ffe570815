//! Copies and comparisons that need no call for a value or two. After another rank's turn, the
//! way into the C library costs far more than the bytes.

/// `N` to `2 * N` bytes are their first `N` and their last.
#[inline(always)]
fn ends<const N: usize>(bytes: &[u8]) -> Option<([u8; N], [u8; N])> {
    Some((*bytes.first_chunk()?, *bytes.last_chunk()?)).filter(|_| bytes.len() <= 2 * N)
}

#[inline(always)]
fn set_ends<const N: usize>(bytes: &mut [u8], (first, last): ([u8; N], [u8; N])) {
    let start_of_last = bytes.len() - N;
    bytes[..N].copy_from_slice(&first);
    bytes[start_of_last..].copy_from_slice(&last);
}

/// `from` may be longer.
#[inline(always)]
pub fn copy(into: &mut [u8], from: &[u8]) {
    let from = &from[..into.len()];
    match (ends::<8>(from), ends::<4>(from)) {
        (Some(ends), _) => set_ends(into, ends),
        (_, Some(ends)) => set_ends(into, ends),
        _ => into.copy_from_slice(from),
    }
}

#[inline(always)]
pub fn fill(into: &mut [u8], byte: u8) {
    match into.len() {
        8..=16 => set_ends(into, ([byte; 8], [byte; 8])),
        4..8 => set_ends(into, ([byte; 4], [byte; 4])),
        _ => into.fill(byte),
    }
}

#[inline(always)]
pub fn starts_with(bytes: &[u8], start: &[u8]) -> bool {
    let bytes = &bytes[..start.len()];
    match start.len() {
        8..=16 => ends::<8>(bytes) == ends(start),
        4..8 => ends::<4>(bytes) == ends(start),
        _ => bytes == start,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_of_every_length_counts() {
        let source = Vec::from_iter(1..=40);
        for length in 0..source.len() {
            let mut bytes = vec![0; length];
            copy(&mut bytes, &source);
            assert_eq!(bytes, source[..length]);
            assert!(starts_with(&source, &bytes));
            for wrong in 0..length {
                let mut changed = bytes.clone();
                changed[wrong] ^= 0x80;
                assert!(!starts_with(&source, &changed), "byte {wrong} of {length}");
            }
            fill(&mut bytes, 0xa5);
            assert_eq!(bytes, vec![0xa5; length]);
        }
    }
}
