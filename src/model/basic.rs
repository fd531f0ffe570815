//! The predefined datatypes.

use super::{Constant, Number, Scalar};

/// The standard's groups of types, which decide the operations that apply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Class {
    Character,
    Integer,
    /// `aint`, `offset` and `count`: integers without the logical operations.
    MultiLanguage,
    Floating,
    Complex,
    Logical,
    Byte,
    Packed,
    /// A value and an `int` index, for `minloc` and `maxloc`.
    Pair,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub struct Basic {
    pub constant: Constant,
    pub class: Class,
    pub scalar: Scalar,
    extent: u8,
}

macro_rules! basics {
    ($($class:ident: $($name:literal $scalar:expr),*;)*) => {{
        use Scalar::*;
        &[$($(Basic::new(Constant::named($name), Class::$class, $scalar),)*)*]
    }};
}

pub const BASICS: &[Basic] = basics! {
    Character: "char" Signed(1), "wchar" Signed(4);
    Integer: "signed_char" Signed(1), "unsigned_char" Unsigned(1), "short" Signed(2),
        "unsigned_short" Unsigned(2), "int" Signed(4), "unsigned" Unsigned(4), "long" Signed(8),
        "unsigned_long" Unsigned(8), "long_long" Signed(8), "unsigned_long_long" Unsigned(8),
        "int8_t" Signed(1), "uint8_t" Unsigned(1), "int16_t" Signed(2), "uint16_t" Unsigned(2),
        "int32_t" Signed(4), "uint32_t" Unsigned(4), "int64_t" Signed(8), "uint64_t" Unsigned(8);
    MultiLanguage: "aint" Signed(8), "offset" Signed(8), "count" Signed(8);
    Floating: "float" Float, "double" Double, "long_double" LongDouble;
    Complex: "c_float_complex" Float, "c_double_complex" Double, "c_long_double_complex" LongDouble;
    Logical: "c_bool" Bool;
    Byte: "byte" Unsigned(1);
    Packed: "packed" Unsigned(1);
    Pair: "2int" Signed(4), "short_int" Signed(2), "long_int" Signed(8), "float_int" Float,
        "double_int" Double, "long_double_int" LongDouble;
};

/// One value of a predefined type. Only complex numbers and pairs use the second half.
pub type Element = [Number; 2];

impl Basic {
    const fn new(constant: Constant, class: Class, scalar: Scalar) -> Self {
        let extent = match class {
            Class::Pair if scalar.bytes() < 4 => 8,
            Class::Complex | Class::Pair => 2 * scalar.bytes(),
            _ => scalar.bytes(),
        };
        Self { constant, class, scalar, extent: extent as u8 }
    }

    pub fn find(constant: Constant) -> Option<Self> {
        BASICS.iter().copied().find(|basic| basic.constant == constant)
    }

    pub fn name(self) -> &'static str {
        self.constant.name()
    }

    /// The type and the offset of the imaginary part, or of a pair's index.
    #[inline(always)]
    pub fn second(self) -> Option<(Scalar, usize)> {
        match self.class {
            Class::Complex => Some((self.scalar, self.scalar.bytes())),
            Class::Pair => Some((Scalar::Signed(4), self.scalar.bytes().max(4))),
            _ => None,
        }
    }

    pub fn parts(self) -> impl Iterator<Item = (Scalar, usize)> {
        [(self.scalar, 0)].into_iter().chain(self.second())
    }

    /// What `MPI_Type_size` says: no gaps.
    pub fn size(self) -> usize {
        self.parts().map(|(scalar, _)| scalar.bytes()).sum()
    }

    /// C's `sizeof`.
    #[inline(always)]
    pub fn extent(self) -> usize {
        self.extent.into()
    }

    pub fn true_extent(self) -> usize {
        self.second().map_or(self.scalar.bytes(), |(scalar, offset)| offset + scalar.bytes())
    }

    pub fn alignment(self) -> usize {
        self.second().map_or(self.scalar.bytes(), |(_, offset)| offset)
    }

    #[inline(always)]
    pub fn read(self, bytes: &[u8]) -> Element {
        let second = self.second().map(|(scalar, offset)| scalar.read(&bytes[offset..]));
        [self.scalar.read(bytes), second.unwrap_or(Number::Int(0))]
    }

    #[inline(always)]
    pub fn write(self, element: Element, bytes: &mut [u8]) {
        self.scalar.write(element[0], bytes);
        if let Some((scalar, offset)) = self.second() {
            scalar.write(element[1], &mut bytes[offset..]);
        }
    }

    /// Whether two elements have the same bits, padding aside.
    pub fn identical(self, a: &[u8], b: &[u8]) -> bool {
        self.parts().all(|(scalar, offset)| {
            let value = offset..offset + scalar.value_bytes();
            a[value.clone()] == b[value]
        })
    }

    pub fn show(self, bytes: &[u8]) -> String {
        let [first, second] = self.read(bytes);
        match self.class {
            Class::Character | Class::Byte | Class::Packed if self.extent() == 1 => {
                format!("{:#04x}", bytes[0])
            }
            Class::Complex | Class::Pair => format!("[{first}, {second}]"),
            _ => first.to_string(),
        }
    }
}
