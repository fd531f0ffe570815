//! One rank's C statements, in a form that lets those of different ranks and iterations be merged.

use std::rc::Rc;

#[derive(Clone, Debug, PartialEq)]
pub enum Expr {
    Int(i128),
    /// C, as it is.
    Text(Rc<str>),
    /// C in which each `$` stands for the next of the expressions.
    Form(Rc<str>, Vec<Expr>),
    /// The address of a static array of these constants, which have this C type.
    List(&'static str, Rc<[String]>),
}

/// An `Expr::Form`.
macro_rules! c {
    ($form:expr $(, $hole:expr)* $(,)?) => {
        $crate::report::c::code::Expr::Form(
            $form.into(),
            vec![$($crate::report::c::code::Expr::from($hole)),*],
        )
    };
}
pub(super) use c;

macro_rules! from_integers {
    ($($integer:ty)*) => {$(
        impl From<$integer> for Expr {
            fn from(value: $integer) -> Self {
                Self::Int(value as i128)
            }
        }
    )*};
}
from_integers!(i32 i64 u32 u64 usize bool);

impl From<&str> for Expr {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Expr {
    fn from(text: String) -> Self {
        Self::Text(text.into())
    }
}

impl From<&Expr> for Expr {
    fn from(expr: &Self) -> Self {
        expr.clone()
    }
}

impl Expr {
    /// Makes the first hole part of the form. Statements about variables of different types must
    /// not be folded, since a `?:` between those would not compile.
    pub fn about_first(self) -> Self {
        let Self::Form(form, mut holes) = self else { return self };
        let (inner, first) = match holes.remove(0) {
            Self::Form(inner, first) => (inner, first),
            Self::Text(inner) => (inner, Vec::new()),
            other => ("$".into(), vec![other]),
        };
        Self::Form(form.replacen('$', &inner, 1).into(), [first, holes].concat())
    }

    fn differs_only_in_numbers(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Form(form, ours), Self::Form(other, theirs)) => {
                form == other && ours.iter().zip(theirs).all(|(a, b)| a.differs_only_in_numbers(b))
            }
            (Self::Int(_), Self::Int(_)) | (Self::List(..), Self::List(..)) => true,
            _ => self == other,
        }
    }

    /// The items with `separator` between them, inside `around` at its `$`.
    pub fn joined(around: &str, separator: &str, items: Vec<Self>) -> Self {
        Self::Form(around.replace('$', &vec!["$"; items.len()].join(separator)).into(), items)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Item {
    /// Where its step starts in the spec.
    pub step: usize,
    pub kind: Kind,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    Line(Expr),
    Loop(Loop),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Loop {
    pub name: Rc<str>,
    /// The variable's first value.
    pub first: i64,
    /// Each body, and how often it comes in a row.
    pub iterations: Vec<(Vec<Item>, u64)>,
}

impl Loop {
    pub fn new(name: &str, first: i64) -> Self {
        Self { name: name.into(), first, iterations: Vec::new() }
    }

    pub fn push(&mut self, body: Vec<Item>, times: u64) {
        match self.iterations.last_mut() {
            _ if times == 0 => {}
            Some((last, so_far)) if *last == body => *so_far += times,
            _ => self.iterations.push((body, times)),
        }
    }

    pub fn length(&self) -> u64 {
        self.iterations.iter().map(|(_, times)| times).sum()
    }
}

/// Items of one shape can become one statement.
pub type Shape<'a> = (usize, bool, &'a str);

impl Item {
    pub fn shape(&self) -> Shape<'_> {
        match &self.kind {
            Kind::Line(Expr::Form(form, _) | Expr::Text(form)) => (self.step, false, form),
            Kind::Line(_) => (self.step, false, ""),
            Kind::Loop(repeated) => (self.step, true, &repeated.name),
        }
    }
}

/// Makes loops of the repeats that the spec has no loop for, such as freeing many objects.
pub fn roll(items: Vec<Item>) -> Vec<Item> {
    const LONGEST_BODY: usize = 16;
    const FEWEST_REPEATS: usize = 4;
    let mut rest = std::collections::VecDeque::from(items);
    let mut rolled = Vec::new();
    while let Some(step) = rest.front().map(|item| item.step) {
        let repeats = |period: usize| {
            let is_repeat = |at: &usize| match (&rest[*at], &rest[at - period]) {
                (ours, theirs) if ours.shape() != theirs.shape() => false,
                (Item { kind: Kind::Line(a), .. }, Item { kind: Kind::Line(b), .. }) => {
                    a.differs_only_in_numbers(b)
                }
                _ => true,
            };
            1 + (period..rest.len()).take_while(is_repeat).count() / period
        };
        let mut found = (1..=LONGEST_BODY).map(|period| (period, repeats(period)));
        let Some((period, times)) = found.find(|(_, times)| *times >= FEWEST_REPEATS) else {
            rolled.extend(rest.pop_front());
            continue;
        };
        let mut repeated = Loop::new("k", 0);
        (0..times).for_each(|_| repeated.push(rest.drain(..period).collect(), 1));
        rolled.push(Item { step, kind: Kind::Loop(repeated) });
    }
    rolled
}
