//! The operators: C's, with exact integers, a flooring `/` and a `%` that follows it.

use std::cmp::Ordering;

use super::Value;
use crate::problem::{Problem, Result, refuse};

#[derive(Clone, Copy, Debug)]
pub enum Unary {
    Plus,
    Minus,
    Not,
    Complement,
}

impl Unary {
    pub fn find(symbol: &str) -> Option<Self> {
        Some(match symbol {
            "+" => Self::Plus,
            "-" => Self::Minus,
            "!" => Self::Not,
            "~" => Self::Complement,
            _ => return None,
        })
    }

    pub fn apply(self, operand: &Value) -> Result<Value> {
        match (self, operand) {
            (Self::Minus, Value::Float(value)) => Ok(Value::Float(-value)),
            (Self::Minus, _) => exact(Some(-operand.int()?)),
            (Self::Plus, _) => operand.float().map(|_| operand.clone()),
            (Self::Not, _) => Ok(Value::Bool(!operand.truth()?)),
            (Self::Complement, _) => exact(Some(!operand.int()?)),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binary {
    Or,
    And,
    BitOr,
    BitXor,
    BitAnd,
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
    In,
    Range,
    ShiftLeft,
    ShiftRight,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Index,
}
use Binary::*;

impl Binary {
    /// With its precedence; higher binds tighter.
    pub fn find(symbol: &str) -> Option<(Self, u8)> {
        Some(match symbol {
            "||" => (Or, 0),
            "&&" => (And, 1),
            "|" => (BitOr, 2),
            "^" => (BitXor, 3),
            "&" => (BitAnd, 4),
            "==" => (Equal, 5),
            "!=" => (NotEqual, 5),
            "<" => (Less, 6),
            "<=" => (AtMost, 6),
            ">" => (Greater, 6),
            ">=" => (AtLeast, 6),
            "in" => (In, 6),
            ".." => (Range, 7),
            "<<" => (ShiftLeft, 8),
            ">>" => (ShiftRight, 8),
            "+" => (Add, 9),
            "-" => (Subtract, 9),
            "*" => (Multiply, 10),
            "/" => (Divide, 10),
            "%" => (Remainder, 10),
            _ => return None,
        })
    }

    #[inline]
    pub fn apply(self, left: &Value, right: &Value) -> Result<Value> {
        let is_float = |value: &Value| matches!(value, Value::Float(_));
        Ok(match self {
            Or => Value::Bool(left.truth()? || right.truth()?),
            And => Value::Bool(left.truth()? && right.truth()?),
            Equal => Value::Bool(equal(left, right)),
            NotEqual => Value::Bool(!equal(left, right)),
            Less => Value::Bool(compare(left, right)?.is_lt()),
            AtMost => Value::Bool(compare(left, right)?.is_le()),
            Greater => Value::Bool(compare(left, right)?.is_gt()),
            AtLeast => Value::Bool(compare(left, right)?.is_ge()),
            In => Value::Bool(contains(right, left)?),
            Range => Value::Range(left.i64()?, right.i64()?),
            Index => index(left, right)?,
            Add if matches!(left, Value::List(_) | Value::Range(..)) => {
                let items = |list: &Value| list.each(|item| Ok(item.clone()));
                Value::list([items(left)?, items(right)?].concat())?
            }
            Add | Subtract | Multiply | Divide if is_float(left) || is_float(right) => {
                self.on_floats(left.float()?, right.float()?)?
            }
            _ => self.on_integers(left.int()?, right.int()?)?,
        })
    }

    fn on_floats(self, a: f64, b: f64) -> Result<Value> {
        finite(match self {
            Add => a + b,
            Subtract => a - b,
            Multiply => a * b,
            _ if b == 0.0 => refuse!("division by zero"),
            _ => a / b,
        })
    }

    #[inline]
    fn on_integers(self, a: i128, b: i128) -> Result<Value> {
        exact(match self {
            Add => Some(a + b),
            Subtract => Some(a - b),
            Multiply => a.checked_mul(b),
            Divide | Remainder if b == 0 => refuse!("division by zero"),
            Divide => Some(floor_divide(a, b)),
            Remainder => Some(a - b * floor_divide(a, b)),
            BitOr => Some(a | b),
            BitXor => Some(a ^ b),
            BitAnd => Some(a & b),
            _ if !(0..=64).contains(&b) => refuse!("cannot shift by {b}: a shift is 0 to 64 bits"),
            ShiftLeft => a.checked_mul(1 << b),
            _ => Some(a >> b),
        })
    }
}

#[inline]
fn floor_divide(a: i128, b: i128) -> i128 {
    // 128-bit division is slow, and hardly any formula needs it.
    match (i64::try_from(a), i64::try_from(b)) {
        (Ok(a), Ok(b)) if b > 0 => a.div_euclid(b).into(),
        _ if b > 0 => a.div_euclid(b),
        _ => (-a).div_euclid(-b),
    }
}

/// An integer result, where `None` is one that overflowed already.
#[inline]
pub fn exact(value: Option<i128>) -> Result<Value> {
    match value {
        Some(value) if (i64::MIN.into()..=u64::MAX.into()).contains(&value) => {
            Ok(Value::Int(value))
        }
        _ => Err(Problem::new("integer overflow").hint("integers go from -2^63 to 2^64 - 1")),
    }
}

pub fn finite(value: f64) -> Result<Value> {
    if value.is_finite() {
        Ok(Value::Float(value))
    } else {
        refuse!("the result is not a finite number")
    }
}

#[inline]
pub fn compare(left: &Value, right: &Value) -> Result<Ordering> {
    match (left, right) {
        (Value::Int(a), Value::Int(b)) => Ok(a.cmp(b)),
        _ => Ok(left.float()?.partial_cmp(&right.float()?).unwrap_or(Ordering::Less)),
    }
}

#[inline]
pub fn equal(left: &Value, right: &Value) -> bool {
    let is_number =
        |value: &Value| matches!(value, Value::Int(_) | Value::Float(_) | Value::Bool(_));
    match (left, right) {
        _ if is_number(left) && is_number(right) => compare(left, right).is_ok_and(Ordering::is_eq),
        (Value::List(_) | Value::Range(..), Value::List(_) | Value::Range(..)) => {
            let length = left.length().unwrap_or(0);
            right.length() == Ok(length)
                && (0..length).all(|k| equal(&left.item(k), &right.item(k)))
        }
        _ => left == right,
    }
}

fn contains(list: &Value, wanted: &Value) -> Result<bool> {
    if let Value::Range(start, end) = list {
        return Ok(wanted.i64().is_ok_and(|value| (*start..*end).contains(&value)));
    }
    Ok((0..list.length()?).any(|index| equal(&list.item(index), wanted)))
}

fn index(list: &Value, at: &Value) -> Result<Value> {
    let (length, at) = (list.length()?, at.int()?);
    match usize::try_from(at) {
        Ok(at) if at < length => Ok(list.item(at)),
        _ => refuse!("index {at} is outside a list of {length}"),
    }
}
