//! What a formula evaluates to.

use std::fmt;
use std::rc::Rc;

use crate::limits::{within_items, within_nesting};
use crate::model::{
    Basic, Comm, Constant, Datatype, Element, NamedBuffer, Number, Operation, Predefined, Shape,
};
use crate::problem::{Problem, Result};

#[derive(Clone, Debug)]
pub enum Value {
    /// Not bound yet, or different for each rank where one value for all is wanted.
    Unset,
    Bool(bool),
    /// Within the range of `int64_t` or of `uint64_t`.
    Int(i128),
    Float(f64),
    Text(Rc<str>),
    List(Rc<List>),
    Range(i64, i64),
    Constant(Constant),
    Type(Rc<Datatype>),
    Operation(Operation),
    Shape(Shape),
    Comm(Rc<Comm>),
    Object(Object),
    Buffer(Rc<NamedBuffer>),
}

#[derive(Debug)]
pub struct List {
    pub items: Vec<Value>,
    weight: usize,
    depth: usize,
}

/// Something that a step made. The planner keeps its state by `var`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Object {
    pub kind: ObjectKind,
    pub var: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObjectKind {
    Request,
    Message,
    Group,
    Window,
    Info,
    Key,
    Errhandler,
    ErrorCode,
    Memory,
    Packed,
    Session,
    PvarHandle,
    CvarHandle,
}

impl ObjectKind {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Request => "a request",
            Self::Message => "a matched message",
            Self::Group => "a group",
            Self::Window => "a window",
            Self::Info => "an info object",
            Self::Key => "an attribute key",
            Self::Errhandler => "an error handler",
            Self::ErrorCode => "an error class or code",
            Self::Memory => "memory from `alloc_mem`",
            Self::Packed => "a packed buffer",
            Self::Session => "a session of performance variables",
            Self::PvarHandle => "a performance variable's handle",
            Self::CvarHandle => "a control variable's handle",
        }
    }
}

impl Value {
    pub fn list(items: Vec<Self>) -> Result<Self> {
        let nested =
            || items.iter().filter_map(|v| if let Self::List(l) = v { Some(l) } else { None });
        let weight = items.len() + nested().map(|list| list.weight).sum::<usize>();
        let depth = 1 + nested().map(|list| list.depth).max().unwrap_or(0);
        within_nesting(depth, "lists")?;
        within_items(weight, "a list may hold")?;
        Ok(Self::List(Rc::new(List { items, weight, depth })))
    }

    pub fn list_of<T: Into<Self>>(items: impl IntoIterator<Item = T>) -> Result<Self> {
        Self::list(items.into_iter().map(Into::into).collect())
    }

    /// A rank, or the constant that stands for none.
    pub fn rank_or(rank: Option<usize>, none: Constant) -> Self {
        rank.map_or(Self::Constant(none), Self::from)
    }

    pub fn from_constant(constant: Constant) -> Self {
        if let Some(basic) = Basic::find(constant) {
            return Self::Type(Datatype::predefined(basic));
        }
        match constant.name() {
            "comm_world" => Self::Shape(Shape::World),
            "comm_self" => Self::Shape(Shape::Alone),
            _ => Predefined::find(constant)
                .map_or(Self::Constant(constant), |op| Self::Operation(Operation::Predefined(op))),
        }
    }

    /// A complex number or a pair is a list of two.
    pub fn from_element(basic: Basic, element: Element) -> Self {
        match basic.second() {
            None => element[0].into(),
            Some(_) => {
                let items = element.map(Self::from).to_vec();
                Self::List(Rc::new(List { items, weight: 2, depth: 1 }))
            }
        }
    }

    pub fn to_element(&self, basic: Basic) -> Result<Element> {
        let part = |value: &Self, floating: bool| {
            if floating { value.float().map(Number::Float) } else { value.int().map(Number::Int) }
        };
        let floating = basic.scalar.is_floating();
        match (basic.second(), self) {
            (None, _) => Ok([part(self, floating)?, Number::Int(0)]),
            (Some((second, _)), Self::List(list)) if list.items.len() == 2 => {
                Ok([part(&list.items[0], floating)?, part(&list.items[1], second.is_floating())?])
            }
            (Some((second, _)), _) if second.is_floating() => {
                Ok([part(self, true)?, Number::Float(0.0)])
            }
            _ => Err(self.is_not(&format!("`[value, index]` for a `{}`", basic.name()))),
        }
    }

    #[cold]
    pub fn is_not(&self, wanted: &str) -> Problem {
        let noun = match self {
            Self::Unset => "nothing",
            Self::Bool(_) => "the truth value",
            Self::Int(_) => "the integer",
            Self::Float(_) => "the real number",
            Self::Text(_) => "the text",
            Self::List(_) => "the list",
            Self::Range(..) => "the range",
            Self::Constant(_) => "the constant",
            Self::Type(_) => "the datatype",
            Self::Operation(_) => "the operation",
            Self::Shape(_) => "the communicator",
            Self::Comm(_) | Self::Object(_) | Self::Buffer(_) => {
                return Problem::new(format!("expected {wanted}, but this is {self}"));
            }
        };
        Problem::new(format!("expected {wanted}, but this is {noun} `{:.60}`", self.to_string()))
    }

    #[inline]
    pub fn int(&self) -> Result<i128> {
        match self {
            Self::Int(value) => Ok(*value),
            Self::Bool(value) => Ok((*value).into()),
            _ => Err(self.is_not("an integer")),
        }
    }

    #[inline]
    pub fn i64(&self) -> Result<i64> {
        self.int()?.try_into().map_err(|_| self.is_not("an integer below 2^63"))
    }

    /// What fits C's `int`.
    #[inline]
    pub fn c_int(&self) -> Result<i64> {
        let value = i32::try_from(self.int()?);
        value.map(i64::from).map_err(|_| self.is_not("an integer that fits a C `int`"))
    }

    #[inline]
    pub fn natural(&self) -> Result<usize> {
        self.i64()?.try_into().map_err(|_| self.is_not("an integer from 0 up"))
    }

    pub fn float(&self) -> Result<f64> {
        match self {
            Self::Float(value) => Ok(*value),
            _ => self.int().map(|value| value as f64).map_err(|_| self.is_not("a number")),
        }
    }

    /// As in C, any integer but 0 is true.
    #[inline]
    pub fn truth(&self) -> Result<bool> {
        self.int().map(|value| value != 0).map_err(|_| self.is_not("true or false"))
    }

    pub fn text(&self) -> Result<Rc<str>> {
        if let Self::Text(text) = self { Ok(text.clone()) } else { Err(self.is_not("text")) }
    }

    pub fn constant(&self) -> Result<Constant> {
        if let Self::Constant(c) = self {
            Ok(*c)
        } else {
            Err(self.is_not("one of MPI's constants"))
        }
    }

    #[inline]
    pub fn is(&self, constant: Constant) -> bool {
        matches!(self, Self::Constant(own) if *own == constant)
    }

    pub fn datatype(&self) -> Result<Rc<Datatype>> {
        if let Self::Type(of) = self { Ok(of.clone()) } else { Err(self.is_not("a datatype")) }
    }

    pub fn operation(&self) -> Result<Operation> {
        if let Self::Operation(op) = self {
            Ok(op.clone())
        } else {
            Err(self.is_not("an operation"))
        }
    }

    /// The variable of an object of this kind.
    pub fn object(&self, kind: ObjectKind) -> Result<u32> {
        match self {
            Self::Object(object) if object.kind == kind => Ok(object.var),
            _ => Err(self.is_not(kind.noun())),
        }
    }

    /// The number of items in a list or a range.
    #[inline]
    pub fn length(&self) -> Result<usize> {
        match self {
            Self::List(list) => Ok(list.items.len()),
            Self::Buffer(buffer) => buffer.readable_length(),
            Self::Range(start, end) => {
                Ok(if start < end { end.abs_diff(*start) as usize } else { 0 })
            }
            _ => Err(self.is_not("a list or a range such as `0..size`")),
        }
    }

    /// An item of a list or a range, by an index below its `length`.
    #[inline]
    pub fn item(&self, index: usize) -> Self {
        match self {
            Self::List(list) => list.items[index].clone(),
            Self::Buffer(buffer) => Self::from_element(buffer.basic, buffer.element(index)),
            Self::Range(start, _) => Self::Int(i128::from(*start) + index as i128),
            _ => Self::Unset,
        }
    }

    /// Converts each item of a list or a range.
    pub fn each<T>(&self, mut convert: impl FnMut(&Self) -> Result<T>) -> Result<Vec<T>> {
        let length = self.length()?;
        within_items(length, "a list may hold")?;
        (0..length).map(|index| convert(&self.item(index))).collect()
    }

    /// Like `each`, but a single value stands for a list of one.
    pub fn one_or_each<T>(&self, mut convert: impl FnMut(&Self) -> Result<T>) -> Result<Vec<T>> {
        match self {
            Self::List(_) | Self::Range(..) | Self::Buffer(_) => self.each(convert),
            single => Ok(vec![convert(single)?]),
        }
    }
}

impl From<usize> for Value {
    fn from(value: usize) -> Self {
        Self::Int(value as i128)
    }
}

impl From<i64> for Value {
    fn from(value: i64) -> Self {
        Self::Int(value.into())
    }
}

impl From<Number> for Value {
    fn from(number: Number) -> Self {
        match number {
            Number::Int(value) => Self::Int(value),
            Number::Float(value) => Self::Float(value),
        }
    }
}

/// The same kind and the same value. A formula's `==` also equates `1` and `1.0`.
impl PartialEq for Value {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Int(a), Self::Int(b)) => a == b,
            (Self::Unset, Self::Unset) => true,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Float(a), Self::Float(b)) => a == b,
            (Self::Text(a), Self::Text(b)) => a == b,
            (Self::List(a), Self::List(b)) => Rc::ptr_eq(a, b) || a.items == b.items,
            (Self::Range(a, b), Self::Range(c, d)) => (a, b) == (c, d),
            (Self::Constant(a), Self::Constant(b)) => a == b,
            (Self::Type(a), Self::Type(b)) => a == b,
            (Self::Operation(Operation::User(a)), Self::Operation(Operation::User(b))) => {
                a.var == b.var
            }
            (Self::Operation(a), Self::Operation(b)) => a == b,
            (Self::Shape(a), Self::Shape(b)) => a == b,
            (Self::Comm(a), Self::Comm(b)) => a.handle == b.handle,
            (Self::Object(a), Self::Object(b)) => a == b,
            (Self::Buffer(a), Self::Buffer(b)) => Rc::ptr_eq(a, b),
            _ => false,
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unset => f.write_str("?"),
            Self::Bool(value) => write!(f, "{value}"),
            Self::Int(value) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{value:?}"),
            Self::Text(text) => f.write_str(text),
            Self::List(list) => {
                let items: Vec<String> = list.items.iter().map(Self::to_string).collect();
                write!(f, "[{}]", items.join(", "))
            }
            Self::Range(start, end) => write!(f, "{start}..{end}"),
            Self::Constant(constant) => f.write_str(constant.name()),
            Self::Type(datatype) => write!(f, "{datatype}"),
            Self::Operation(operation) => f.write_str(&operation.name()),
            Self::Shape(shape) => f.write_str(shape.name()),
            Self::Comm(_) => f.write_str("a communicator"),
            Self::Buffer(_) => f.write_str("a buffer"),
            Self::Object(object) => f.write_str(object.kind.noun()),
        }
    }
}
