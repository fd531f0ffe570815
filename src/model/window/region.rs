//! Divides a window into regions: sets of bytes that the same accesses touch.

use std::borrow::Cow;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::{Access, element};
use crate::model::Basic;

#[derive(Clone, Copy)]
pub struct Touch {
    /// An index into the accesses.
    pub access: usize,
    pub basic: Basic,
    /// Where in the access's streams the segment starts.
    pub offset: usize,
}

/// Adjacent bytes inside which no run starts or ends.
pub struct Segment {
    pub bytes: Range<usize>,
    pub touches: Vec<Touch>,
}

/// The n-th touch of every segment is by the same access, with the same type.
pub struct Region {
    pub segments: Vec<Segment>,
}

impl Region {
    pub fn touches(&self) -> &[Touch] {
        &self.segments[0].touches
    }

    pub fn len(&self) -> usize {
        self.segments.iter().map(|segment| segment.bytes.len()).sum()
    }

    /// The region's bytes in a copy of the window.
    pub fn in_window<'a>(&self, window: &'a [u8]) -> Cow<'a, [u8]> {
        self.gather(window, |segment| segment.bytes.start)
    }

    /// The region's bytes in a stream of its n-th touch. An empty stream has none.
    pub fn in_stream<'a>(&self, touch: usize, stream: &'a [u8]) -> Cow<'a, [u8]> {
        if stream.is_empty() {
            return Cow::Borrowed(stream);
        }
        self.gather(stream, |segment| segment.touches[touch].offset)
    }

    fn gather<'a>(&self, from: &'a [u8], start: impl Fn(&Segment) -> usize) -> Cow<'a, [u8]> {
        let piece = |segment: &Segment| &from[start(segment)..][..segment.bytes.len()];
        match &self.segments[..] {
            [only] => Cow::Borrowed(piece(only)),
            several => Cow::Owned(several.iter().map(piece).collect::<Vec<_>>().concat()),
        }
    }

    /// The segment that has the region's n-th byte, and how far into it that lies.
    pub fn locate(&self, mut byte: usize) -> (&Segment, usize) {
        for segment in &self.segments {
            if byte < segment.bytes.len() {
                return (segment, byte);
            }
            byte -= segment.bytes.len();
        }
        unreachable!("a byte of the region")
    }
}

/// Visits the bytes that hold values with their touch, and the padding between them without one.
fn for_each_piece(accesses: &[&Access], mut visit: impl FnMut(Range<usize>, Touch, bool)) {
    for (index, access) in accesses.iter().enumerate() {
        let mut offset = 0;
        for run in access.runs.iter() {
            let (basic, start) = (run.basic, run.displacement as usize);
            let mut piece = |bytes: Range<usize>, is_value| {
                let touch = Touch { access: index, basic, offset: offset + bytes.start };
                visit(start + bytes.start..start + bytes.end, touch, is_value);
            };
            if !element::has_padding(basic) {
                piece(0..run.bytes(), true);
            } else {
                for at in (0..run.bytes()).step_by(basic.extent()) {
                    piece(at..at + basic.extent(), false);
                    element::value_ranges(basic)
                        .for_each(|r| piece(at + r.start..at + r.end, true));
                }
            }
            offset += run.bytes();
        }
    }
}

/// The regions of a window of `size` bytes, within which the accesses lie. Bytes that are only
/// written as padding may hold anything, and belong to none.
pub fn regions(size: usize, accesses: &[&Access]) -> Vec<Region> {
    let mut cuts = vec![0, size];
    for_each_piece(accesses, |bytes, _, _| cuts.extend([bytes.start, bytes.end.min(size)]));
    cuts.sort_unstable();
    cuts.dedup();
    let between = |cut: &[usize]| Segment { bytes: cut[0]..cut[1], touches: Vec::new() };
    let mut segments: Vec<Segment> = cuts.windows(2).map(between).collect();
    let mut is_padding = vec![false; segments.len()];
    let writes = |touch: &Touch| accesses[touch.access].action.writes();
    for_each_piece(accesses, |bytes, touch, is_value| {
        let first = cuts.partition_point(|&cut| cut < bytes.start);
        let covered = segments[first..].iter_mut().take_while(|s| s.bytes.start < bytes.end);
        for (segment, is_padding) in covered.zip(&mut is_padding[first..]) {
            if is_value {
                let offset = touch.offset + segment.bytes.start - bytes.start;
                segment.touches.push(Touch { offset, ..touch });
            } else {
                *is_padding |= writes(&touch);
            }
        }
    });

    let mut regions: Vec<Region> = Vec::new();
    let mut known = FxHashMap::default();
    let mut key = Vec::new();
    for (segment, is_padding) in segments.into_iter().zip(is_padding) {
        if is_padding && !segment.touches.iter().any(writes) {
            continue;
        }
        key.clear();
        key.extend(segment.touches.iter().map(|touch| (touch.access, touch.basic.constant)));
        let index = known.get(&key).copied().unwrap_or_else(|| {
            known.insert(key.clone(), regions.len());
            regions.push(Region { segments: Vec::new() });
            regions.len() - 1
        });
        regions[index].segments.push(segment);
    }
    regions
}
