//! Default values that any order of a few dozen sums, or any number of products, keeps exact.

use crate::model::random::{mix, scale};
use crate::model::{Basic, Class, Number, Scalar};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// What a window starts with, or a term of a sum.
    Term,
    /// Only the first product of each of the lowest origins makes an element grow.
    Factor { origin: usize, is_first: bool },
}

/// Whether the type's sums or products could overflow.
pub fn is_arithmetic(basic: Basic) -> bool {
    matches!(basic.class, Class::Integer | Class::MultiLanguage | Class::Floating | Class::Complex)
}

/// How many of a type's high bits a term leaves free.
fn headroom(scalar: Scalar) -> u32 {
    let bits = scalar.exact_range().1.ilog2() + 1;
    (bits / 2 + 2).min(20)
}

pub fn modest_values(basic: Basic, role: Role, key: u64, count: usize) -> Vec<u8> {
    let ((least, most), headroom) = (basic.scalar.exact_range(), headroom(basic.scalar));
    let number = |bits: u64, magnitude: u64| {
        let value = i128::from(magnitude);
        Number::Int(if least < 0 && bits & 1 == 1 { -value } else { value })
    };
    let term = |bits| number(bits, 1 + scale(bits, (most >> headroom) as u64));
    let mut stream = vec![0; count * basic.extent()];
    for (index, element) in stream.chunks_exact_mut(basic.extent()).enumerate() {
        let (bits, more) = (mix(key, index as u64), mix(!key, index as u64));
        let mut parts = match role {
            Role::Term => [term(bits), term(more)],
            // A factor of 3 takes less than two bits.
            Role::Factor { origin, is_first: true } if origin < (headroom as usize).div_ceil(2) => {
                let real = if basic.class == Class::Complex { 2 } else { 2 + scale(bits, 2) };
                [number(bits, real), number(more, 1)]
            }
            Role::Factor { .. } => [number(bits, 1), Number::Int(0)],
        };
        if basic.class == Class::Complex && more & 2 == 0 {
            parts.reverse();
        }
        basic.write(parts, element);
    }
    stream
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::BASICS;

    #[test]
    fn sums_and_products_stay_exact() {
        for &basic in BASICS.iter().filter(|basic| is_arithmetic(**basic)) {
            let size = |role| {
                let values = modest_values(basic, role, 7, 100);
                let sizes =
                    values.chunks(basic.extent()).map(|e| basic.read(e).map(|n| n.to_int().abs()));
                sizes.map(|[real, imaginary]| real + imaginary).max().unwrap()
            };
            let most = basic.scalar.exact_range().1;
            let product: i128 =
                (0..64).map(|origin| size(Role::Factor { origin, is_first: true })).product();
            assert!(product > 8 && size(Role::Term) * product <= most, "{}", basic.name());
            assert!(size(Role::Term) * 32 <= most, "{}", basic.name());
            assert_eq!(size(Role::Factor { origin: 0, is_first: false }), 1);
        }
    }
}
