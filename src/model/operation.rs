//! Reduction operations.

use std::cell::RefCell;
use std::rc::Rc;

use super::scalar::specialized;
use super::{Basic, Class, Constant, Element, Number, Scalar};
use crate::formula::{Formula, Slot, Value};
use crate::problem::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
pub enum Predefined {
    Max,
    Min,
    Sum,
    Prod,
    Land,
    Lor,
    Lxor,
    Band,
    Bor,
    Bxor,
    Maxloc,
    Minloc,
    Replace,
    NoOp,
}
use Predefined::*;

impl Predefined {
    /// In the order of the constants' table.
    pub const ALL: [Self; 14] =
        [Max, Min, Sum, Prod, Land, Lor, Lxor, Band, Bor, Bxor, Maxloc, Minloc, Replace, NoOp];

    pub fn constant(self) -> Constant {
        let mut operations = Constant::all().filter(|c| c.kind() == super::Kind::Operation);
        operations.nth(self as usize).expect("a constant for each operation")
    }

    pub fn find(constant: Constant) -> Option<Self> {
        Self::ALL.into_iter().find(|operation| operation.constant() == constant)
    }

    pub fn is_one_sided_only(self) -> bool {
        matches!(self, Replace | NoOp)
    }

    pub fn is_defined_for(self, basic: Basic) -> bool {
        use Class::*;
        match self {
            Max | Min => matches!(basic.class, Integer | MultiLanguage | Floating),
            Sum | Prod => matches!(basic.class, Integer | MultiLanguage | Floating | Complex),
            Land | Lor | Lxor => matches!(basic.class, Integer | Logical),
            Band | Bor | Bxor => matches!(basic.class, Integer | MultiLanguage | Byte),
            Maxloc | Minloc => basic.class == Pair,
            Replace | NoOp => true,
        }
    }

    #[inline(always)]
    fn combine_scalars(self, basic: Basic, scalar: Scalar, left: &[u8], right: &mut [u8]) {
        for (left, right) in
            left.chunks_exact(scalar.bytes()).zip(right.chunks_exact_mut(scalar.bytes()))
        {
            let [a, b] =
                [[scalar.read(left), Number::Int(0)], [scalar.read(right), Number::Int(0)]];
            scalar.write(self.apply(basic, a, b)[0], right);
        }
    }

    /// `a op b`. For an accumulate, `a` is the target's element. Integers wrap when written.
    #[inline(always)]
    pub fn apply(self, basic: Basic, a: Element, b: Element) -> Element {
        let bits = |value: i128| [Number::Int(value), a[1]];
        let (x, y) = (a[0], b[0]);
        let truth = |number: Number| number != Number::Int(0);
        match self {
            Max => [if y > x { y } else { x }, a[1]],
            Min => [if y < x { y } else { x }, a[1]],
            Sum => [add(x, y), add(a[1], b[1])],
            Prod if basic.class == Class::Complex => {
                let [p, q, r, s] = [x, a[1], y, b[1]].map(Number::to_f64);
                [Number::Float(p * r - q * s), Number::Float(p * s + q * r)]
            }
            Prod => match (x, y) {
                (Number::Int(x), Number::Int(y)) => bits(x.wrapping_mul(y)),
                _ => [Number::Float(x.to_f64() * y.to_f64()), a[1]],
            },
            Land => bits((truth(x) && truth(y)).into()),
            Lor => bits((truth(x) || truth(y)).into()),
            Lxor => bits((truth(x) != truth(y)).into()),
            Band => bits(x.to_int() & y.to_int()),
            Bor => bits(x.to_int() | y.to_int()),
            Bxor => bits(x.to_int() ^ y.to_int()),
            Maxloc | Minloc if x == y => [x, if b[1] < a[1] { b[1] } else { a[1] }],
            Maxloc | Minloc if (y > x) == (self == Maxloc) => b,
            Replace => b,
            Maxloc | Minloc | NoOp => a,
        }
    }
}

#[inline(always)]
fn add(x: Number, y: Number) -> Number {
    match (x, y) {
        (Number::Int(x), Number::Int(y)) => Number::Int(x.wrapping_add(y)),
        _ => Number::Float(x.to_f64() + y.to_f64()),
    }
}

/// An operation written as a formula of `a`, the lower ranks' operand, and `b`.
#[derive(Debug)]
pub struct UserOperation {
    /// The variable that holds its handle.
    pub var: u32,
    pub commutes: bool,
    pub formula: Rc<Formula>,
    /// The slots of `a` and `b`.
    pub operands: [Slot; 2],
    /// The names' values when the operation was created.
    pub values: RefCell<Vec<Value>>,
}

impl UserOperation {
    pub fn apply(&self, basic: Basic, a: Element, b: Element) -> Result<Element> {
        let mut values = self.values.borrow_mut();
        values[self.operands[0]] = Value::from_element(basic, a);
        values[self.operands[1]] = Value::from_element(basic, b);
        let result = self.formula.eval(&mut values)?;
        result.to_element(basic).map_err(|problem| problem.at(&self.formula.span))
    }
}

#[derive(Clone, Debug)]
pub enum Operation {
    Predefined(Predefined),
    User(Rc<UserOperation>),
}

impl Operation {
    /// Sets each element of `right` to `left op right`, as a user function does.
    pub fn combine(&self, basic: Basic, left: &[u8], right: &mut [u8]) -> Result<()> {
        if let (Self::Predefined(operation), None) = (self, basic.second()) {
            specialized!(basic.scalar, |scalar| operation
                .combine_scalars(basic, scalar, left, right));
            return Ok(());
        }
        let extent = basic.extent();
        for (left, right) in left.chunks_exact(extent).zip(right.chunks_exact_mut(extent)) {
            let (a, b) = (basic.read(left), basic.read(right));
            let result = match self {
                Self::Predefined(operation) => operation.apply(basic, a, b),
                Self::User(operation) => operation.apply(basic, a, b)?,
            };
            basic.write(result, right);
        }
        Ok(())
    }

    pub fn name(&self) -> String {
        match self {
            Self::Predefined(operation) => operation.constant().name().to_owned(),
            Self::User(operation) => format!("`{}`", operation.formula.text),
        }
    }
}

impl PartialEq for Operation {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Predefined(a), Self::Predefined(b)) => a == b,
            (Self::User(a), Self::User(b)) => {
                a.formula.text == b.formula.text && a.commutes == b.commutes
            }
            _ => false,
        }
    }
}
