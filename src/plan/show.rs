//! The parts of an op in words.

use std::fmt;

use super::{Expect, ExpectedError, Word};

/// The alternate form, `{:#}`, is for a reader who does not see the variables.
impl fmt::Display for Word {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(value) | Self::Pointer(value) => write!(f, "{value}"),
            Self::Constant(constant) => f.write_str(&constant.c_name()),
            Self::Flags(flags) if flags.is_empty() => f.write_str("0"),
            Self::Flags(flags) => {
                f.write_str(&flags.iter().map(|flag| flag.c_name()).collect::<Vec<_>>().join(" | "))
            }
            Self::Scaled { constant, factor, addend } => {
                write!(f, "{factor} * {} + {addend}", constant.c_name())
            }
            Self::Var(_) if f.alternate() => f.write_str("the one from before"),
            Self::Var(var) => write!(f, "v{var}"),
        }
    }
}

impl fmt::Display for Expect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Any => f.write_str("anything"),
            Self::Is(word) => word.fmt(f),
            Self::IsNot(word) => f.write_str("anything but ").and_then(|()| word.fmt(f)),
            Self::OneOf(words) => words.iter().enumerate().try_for_each(|(at, word)| {
                f.write_str(if at == 0 { "" } else { " or " }).and_then(|()| word.fmt(f))
            }),
            Self::Between(least, i64::MAX) => write!(f, "at least {least}"),
            Self::Between(least, most) => write!(f, "{least} to {most}"),
            Self::Within(least, most) => {
                least.fmt(f).and_then(|()| f.write_str(" to ")).and_then(|()| most.fmt(f))
            }
            Self::Kept(_) => f.write_str("a value"),
            Self::TextLength => f.write_str("the length of the text"),
            Self::Flag(truth) => write!(f, "{truth}"),
            Self::PointsTo(_, expect) => f.write_str("a pointer to ").and_then(|()| expect.fmt(f)),
        }
    }
}

impl fmt::Display for ExpectedError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::None => f.write_str("success"),
            Self::Any => f.write_str("an error"),
            Self::OneOf(classes) => f.write_str(
                &classes.iter().map(|class| class.c_name()).collect::<Vec<_>>().join(" or "),
            ),
        }
    }
}
