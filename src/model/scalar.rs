//! C's arithmetic types as bytes, on little-endian LP64 machines.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Scalar {
    Signed(u8),
    Unsigned(u8),
    Bool,
    Float,
    Double,
    /// Holds only values that a `double` holds.
    LongDouble,
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Number {
    Int(i128),
    Float(f64),
}

impl Number {
    #[inline]
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Int(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    #[inline]
    pub fn to_int(self) -> i128 {
        match self {
            Self::Int(value) => value,
            Self::Float(value) => value as i128,
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(value) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{value:?}"),
        }
    }
}

/// Evaluates `$body` with `$name` as a constant, so that its loops are compiled for each type.
macro_rules! specialized {
    ($scalar:expr, |$name:ident| $body:expr) => {
        $crate::model::scalar::specialized!(@each $scalar, $name, $body;
            Signed(1), Signed(2), Signed(4), Signed(8), Unsigned(1), Unsigned(2), Unsigned(4), Unsigned(8), Float, Double)
    };
    (@each $scalar:expr, $name:ident, $body:expr; $($variant:ident $(($bytes:literal))?),*) => {
        match $scalar {
            $($crate::model::Scalar::$variant $(($bytes))? => {
                let $name = $crate::model::Scalar::$variant $(($bytes))?;
                $body
            })*
            $name => $body,
        }
    };
}
pub(super) use specialized;

/// x86's `long double` has 80 bits and an explicit leading one; elsewhere it is IEEE binary128.
const X87: bool = cfg!(target_arch = "x86_64");
const LONG_FRACTION_BITS: u32 = if X87 { 63 } else { 112 };
const LONG_EXPONENT_AT: u32 = if X87 { 64 } else { 112 };
const LONG_BIAS: i32 = 16383;

impl Scalar {
    #[inline]
    pub const fn bytes(self) -> usize {
        match self {
            Self::Signed(bytes) | Self::Unsigned(bytes) => bytes as usize,
            Self::Bool => 1,
            Self::Float => 4,
            Self::Double => 8,
            Self::LongDouble => 16,
        }
    }

    /// The bytes that hold the value; the rest is padding that a copy may drop.
    pub const fn value_bytes(self) -> usize {
        if X87 && matches!(self, Self::LongDouble) { 10 } else { self.bytes() }
    }

    #[inline(always)]
    pub fn is_floating(self) -> bool {
        matches!(self, Self::Float | Self::Double | Self::LongDouble)
    }

    /// The least and the greatest of the consecutive integers that the type holds exactly.
    #[inline(always)]
    pub fn exact_range(self) -> (i128, i128) {
        match self {
            Self::Signed(bytes) => (-(1 << (8 * bytes - 1)), (1 << (8 * bytes - 1)) - 1),
            Self::Unsigned(bytes) => (0, (1 << (8 * bytes)) - 1),
            Self::Bool => (0, 1),
            Self::Float => (-(1 << 24), 1 << 24),
            Self::Double | Self::LongDouble => (-(1 << 53), 1 << 53),
        }
    }

    /// The relative error of one operation, as far as the model can see it.
    pub fn epsilon(self) -> f64 {
        match self {
            Self::Float => f32::EPSILON.into(),
            Self::Double | Self::LongDouble => f64::EPSILON,
            _ => 0.0,
        }
    }

    #[inline(always)]
    pub fn read(self, bytes: &[u8]) -> Number {
        match self {
            Self::Signed(1) => Number::Int((bytes[0] as i8).into()),
            Self::Signed(2) => Number::Int(i16::from_le_bytes(first(bytes)).into()),
            Self::Signed(4) => Number::Int(i32::from_le_bytes(first(bytes)).into()),
            Self::Signed(_) => Number::Int(i64::from_le_bytes(first(bytes)).into()),
            Self::Unsigned(1) | Self::Bool => Number::Int(bytes[0].into()),
            Self::Unsigned(2) => Number::Int(u16::from_le_bytes(first(bytes)).into()),
            Self::Unsigned(4) => Number::Int(u32::from_le_bytes(first(bytes)).into()),
            Self::Unsigned(_) => Number::Int(u64::from_le_bytes(first(bytes)).into()),
            Self::Float => Number::Float(f32::from_le_bytes(first(bytes)).into()),
            Self::Double => Number::Float(f64::from_le_bytes(first(bytes))),
            Self::LongDouble => Number::Float(narrow(u128::from_le_bytes(first(bytes)))),
        }
    }

    /// Integers wrap, as a C conversion does.
    #[inline(always)]
    pub fn write(self, number: Number, bytes: &mut [u8]) {
        let mut put = |value: &[u8]| bytes[..value.len()].copy_from_slice(value);
        match self {
            Self::Signed(1) | Self::Unsigned(1) => put(&[number.to_int() as u8]),
            Self::Signed(2) | Self::Unsigned(2) => put(&(number.to_int() as u16).to_le_bytes()),
            Self::Signed(4) | Self::Unsigned(4) => put(&(number.to_int() as u32).to_le_bytes()),
            Self::Signed(_) | Self::Unsigned(_) => put(&(number.to_int() as u64).to_le_bytes()),
            Self::Bool => put(&[u8::from(number.to_int() != 0)]),
            Self::Float => put(&(number.to_f64() as f32).to_le_bytes()),
            Self::Double => put(&number.to_f64().to_le_bytes()),
            Self::LongDouble => put(&widen(number.to_f64()).to_le_bytes()),
        }
    }
}

#[inline(always)]
fn first<const N: usize>(bytes: &[u8]) -> [u8; N] {
    *bytes.first_chunk().expect("a whole element")
}

/// Subnormal values become zero.
fn widen(value: f64) -> u128 {
    let bits = value.to_bits();
    let sign = u128::from(bits >> 63) << (LONG_EXPONENT_AT + 15);
    let exponent = match (bits >> 52 & 0x7ff) as i32 {
        0 => return sign,
        0x7ff => 0x7fff,
        biased => biased - 1023 + LONG_BIAS,
    };
    let fraction = u128::from(bits & ((1 << 52) - 1)) << (LONG_FRACTION_BITS - 52);
    sign | (exponent as u128) << LONG_EXPONENT_AT | u128::from(X87) << 63 | fraction
}

fn narrow(bits: u128) -> f64 {
    let sign = if bits >> (LONG_EXPONENT_AT + 15) & 1 == 1 { -1.0 } else { 1.0 };
    let fraction = bits & ((1 << LONG_FRACTION_BITS) - 1);
    match (bits >> LONG_EXPONENT_AT & 0x7fff) as i32 {
        0 => sign * 0.0,
        0x7fff if fraction != 0 => f64::NAN,
        _ if X87 && bits >> 63 & 1 == 0 => f64::NAN,
        biased => {
            let significand = 1.0 + fraction as f64 / 2f64.powi(LONG_FRACTION_BITS as i32);
            sign * significand * 2f64.powi(biased - LONG_BIAS)
        }
    }
}
