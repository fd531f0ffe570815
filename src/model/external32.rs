//! The `external32` representation: big-endian, of fixed sizes, and without padding.

use super::{Basic, Block, Number, Scalar};

/// The bytes of each of a predefined type's parts.
fn width(basic: Basic, scalar: Scalar) -> usize {
    match (basic.name(), scalar) {
        ("wchar", _) => 2,
        ("long" | "unsigned_long" | "long_int", _) => 4,
        _ => scalar.bytes(),
    }
}

/// Visits each number of a block: its type, its offset in the stream, and its external bytes.
fn for_each_number(block: &Block, mut visit: impl FnMut(Scalar, usize, usize)) {
    block.for_each_run(|run, offset| {
        for element in (offset..offset + run.bytes()).step_by(run.basic.extent()) {
            for (scalar, part) in run.basic.parts() {
                visit(scalar, element + part, width(run.basic, scalar));
            }
        }
    });
}

pub fn size(block: &Block) -> usize {
    let one = |basic: Basic| basic.parts().map(|part| width(basic, part.0)).sum::<usize>();
    let runs = block.datatype.signature(1).into_iter();
    runs.map(|(basic, count)| count * one(basic)).sum::<usize>() * block.count as usize
}

/// Cuts each integer down to what its external form holds.
pub fn narrow(block: &Block, stream: &mut [u8]) {
    for_each_number(block, |scalar, at, width| {
        let external = match scalar {
            _ if width == scalar.bytes() => return,
            Scalar::Signed(8) => Scalar::Signed(4),
            _ => Scalar::Unsigned(width as u8),
        };
        scalar.write(external.read(&stream[at..]), &mut stream[at..]);
    });
}

pub fn encode(block: &Block, stream: &[u8]) -> Vec<u8> {
    let mut external = Vec::new();
    for_each_number(block, |scalar, at, width| match scalar {
        Scalar::LongDouble => external.extend(quadruple(scalar.read(&stream[at..])).to_be_bytes()),
        _ => external.extend(stream[at..at + width].iter().rev()),
    });
    external
}

/// IEEE binary128, of a normal number or zero.
fn quadruple(number: Number) -> u128 {
    let bits = u128::from(number.to_f64().to_bits());
    let (sign, magnitude) = (bits >> 63 << 127, bits & u128::from(u64::MAX >> 1));
    if magnitude == 0 { sign } else { sign | ((magnitude << 60) + ((16383 - 1023) << 112)) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Constant, Datatype};

    fn encoded(name: &str, number: Number) -> Vec<u8> {
        let basic = Basic::find(Constant::named(name)).unwrap();
        let block = Block::new(0, 1, Datatype::predefined(basic)).unwrap();
        let mut stream = vec![0; basic.extent()];
        basic.write([number, Number::Int(7)], &mut stream);
        let external = encode(&block, &stream);
        assert_eq!(external.len(), size(&block));
        external
    }

    #[test]
    fn numbers_have_the_standards_bytes() {
        assert_eq!(encoded("long", Number::Int(-2)), [0xff, 0xff, 0xff, 0xfe]);
        assert_eq!(encoded("short_int", Number::Int(0x102)), [1, 2, 0, 0, 0, 7]);
        assert_eq!(encoded("float", Number::Float(1.0)), [0x3f, 0x80, 0, 0]);
        assert_eq!(encoded("long_double", Number::Float(-1.5))[..4], [0xbf, 0xff, 0x80, 0]);
    }
}
