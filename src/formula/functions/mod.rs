//! The functions and named sets of the language. The reference manual prints these tables.

mod communicators;
mod datatypes;
mod numbers;

use std::ops::RangeInclusive;

use super::Value;
use crate::problem::Result;

#[derive(Debug)]
pub struct Function {
    /// `pow(base, exponent)`. `x?` may be left out, `...` takes any number, and a set has no
    /// parentheses.
    pub signature: &'static str,
    pub doc: &'static str,
    pub(super) run: fn(&Arguments) -> Result<Value>,
}

pub struct Arguments<'a> {
    pub given: &'a [Value],
    /// Every slot, for `rank` and `size`.
    pub values: &'a [Value],
}

impl std::ops::Index<usize> for Arguments<'_> {
    type Output = Value;

    fn index(&self, index: usize) -> &Value {
        &self.given[index]
    }
}

const fn function(
    signature: &'static str,
    doc: &'static str,
    run: fn(&Arguments) -> Result<Value>,
) -> Function {
    Function { signature, doc, run }
}

pub static TOPICS: &[(&str, &[Function])] = &[
    ("Numbers and lists", numbers::FUNCTIONS),
    ("Datatypes and operations", datatypes::FUNCTIONS),
    ("Communicators and forms", communicators::FUNCTIONS),
];

pub fn all() -> impl Iterator<Item = &'static Function> {
    TOPICS.iter().flat_map(|topic| topic.1)
}

impl Function {
    pub fn name(&self) -> &'static str {
        self.signature.split('(').next().unwrap_or_default()
    }

    pub fn is_set(&self) -> bool {
        !self.signature.contains('(')
    }

    pub fn arity(&self) -> RangeInclusive<usize> {
        let most = self.signature.matches(',').count() + 1;
        match self.signature.contains("...") {
            true => 1..=usize::MAX,
            false => most - self.signature.matches('?').count()..=most,
        }
    }
}
