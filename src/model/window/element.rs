//! Elements without their padding, which a library may or may not copy.

use std::ops::Range;

use crate::model::{Basic, Class, Element, Number, Predefined, Run};

const WIDEST: usize = 32;

/// The bytes of an element that hold its value.
pub fn value_ranges(basic: Basic) -> impl Iterator<Item = Range<usize>> {
    basic.parts().map(|(scalar, offset)| offset..offset + scalar.value_bytes())
}

pub fn width(basic: Basic) -> usize {
    value_ranges(basic).map(|range| range.len()).sum()
}

pub fn has_padding(basic: Basic) -> bool {
    width(basic) != basic.extent()
}

/// The bytes of a run's stream that hold values.
pub fn values_of(run: &Run) -> impl Iterator<Item = Range<usize>> {
    let starts = (0..run.bytes()).step_by(run.basic.extent());
    starts.flat_map(|at| value_ranges(run.basic).map(move |it| at + it.start..at + it.end))
}

fn padded(basic: Basic, mut tight: &[u8]) -> [u8; WIDEST] {
    let mut bytes = [0; WIDEST];
    for range in value_ranges(basic) {
        let (part, rest) = tight.split_at(range.len());
        bytes[range].copy_from_slice(part);
        tight = rest;
    }
    bytes
}

pub fn show(basic: Basic, tight: &[u8]) -> String {
    basic.show(&padded(basic, tight))
}

pub fn elements(basic: Basic, tight: &[u8]) -> impl Iterator<Item = Element> {
    let width = width(basic);
    let is_padded = has_padding(basic);
    let read = move |bytes| basic.read(bytes);
    tight
        .chunks_exact(width)
        .map(move |bytes| if is_padded { basic.read(&padded(basic, bytes)) } else { read(bytes) })
}

/// What an accumulate of `operand` leaves where `target` was.
pub fn accumulate(operation: Predefined, basic: Basic, target: &[u8], operand: &[u8]) -> Vec<u8> {
    if operation == Predefined::Replace {
        return operand.to_vec();
    }
    let mut result = Vec::with_capacity(target.len());
    let ranges: Vec<_> = value_ranges(basic).collect();
    let mut bytes = [0; WIDEST];
    for (a, b) in elements(basic, target).zip(elements(basic, operand)) {
        basic.write(operation.apply(basic, a, b), &mut bytes);
        for range in &ranges {
            result.extend_from_slice(&bytes[range.clone()]);
        }
    }
    result
}

/// The sign of a zero that arithmetic gives depends on the order of the operands.
pub fn clear_signs_of_zeros(basic: Basic, tight: &mut [u8]) {
    let scalar = basic.scalar.value_bytes();
    let stride = if basic.class == Class::Pair { width(basic) } else { scalar };
    for number in tight.chunks_exact_mut(stride) {
        if number[scalar - 1] == 0x80 && number[..scalar - 1].iter().all(|&byte| byte == 0) {
            number[scalar - 1] = 0;
        }
    }
}

/// The largest magnitude among the elements; infinite if one is not a whole number.
pub fn magnitude(basic: Basic, tight: &[u8]) -> f64 {
    let of = |number: Number| match number.to_f64() {
        whole if whole.fract() == 0.0 => whole.abs(),
        _ => f64::INFINITY,
    };
    elements(basic, tight).map(|[real, imaginary]| of(real) + of(imaginary)).fold(0.0, f64::max)
}
