//! The arguments of a C call, with what each output must be.

use std::rc::Rc;

use super::Var;
use crate::constant;
use crate::formula::Value;
use crate::model::{Constant, Kind, UserOperation};
use crate::problem::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CType {
    Int,
    Aint,
    Count,
    /// `void *`
    Pointer,
    /// By its C name: `MPI_Comm`.
    Handle(&'static str),
}

impl CType {
    pub const COMM: Self = Self::Handle("MPI_Comm");
    pub const DATATYPE: Self = Self::Handle("MPI_Datatype");
    pub const GROUP: Self = Self::Handle("MPI_Group");
    pub const MESSAGE: Self = Self::Handle("MPI_Message");
    pub const OP: Self = Self::Handle("MPI_Op");
    pub const REQUEST: Self = Self::Handle("MPI_Request");
}

/// A value that fits a register.
#[derive(Clone, Debug, PartialEq)]
pub enum Word {
    Int(i64),
    /// An integer passed as `void *`.
    Pointer(i64),
    Constant(Constant),
    /// Constants joined with `|`.
    Flags(Vec<Constant>),
    /// `constant * factor + addend`
    Scaled {
        constant: Constant,
        factor: i64,
        addend: i64,
    },
    Var(Var),
}

impl Word {
    pub const NULL: Self = Self::Constant(constant!("null"));

    /// An `int`, or a constant that stands for one.
    pub fn of(value: &Value) -> Result<Self> {
        match value {
            Value::Constant(constant)
                if matches!(constant.kind(), Kind::Integer | Kind::ErrorClass) =>
            {
                Ok((*constant).into())
            }
            _ => value.c_int().map(Self::Int),
        }
    }
}

impl From<i64> for Word {
    fn from(value: i64) -> Self {
        Self::Int(value)
    }
}

impl From<usize> for Word {
    fn from(value: usize) -> Self {
        Self::Int(value as i64)
    }
}

impl From<Constant> for Word {
    fn from(constant: Constant) -> Self {
        Self::Constant(constant)
    }
}

/// What the standard allows an output to be.
#[derive(Clone, Debug, PartialEq)]
pub enum Expect {
    Any,
    Is(Word),
    IsNot(Word),
    OneOf(Vec<Word>),
    /// Both ends included.
    Between(i64, i64),
    /// `Between`, for ends that only the run knows.
    Within(Word, Word),
    /// Anything. The variable keeps it.
    Kept(Var),
    /// The length of the text in the argument before.
    TextLength,
    /// A C truth value: any number but 0 is true.
    Flag(bool),
    /// The output is the address of such a value.
    PointsTo(CType, Box<Expect>),
}

#[derive(Clone, Debug)]
pub enum Arg {
    Word(Word),
    /// It stays valid for as long as the call's request.
    Array(CType, Vec<Word>),
    Text(Rc<str>),
    /// The addresses of the buffers of the effect's `Work`.
    SendBuffer,
    RecvBuffer,
    /// The address of a variable, which the call may read and write.
    Variable {
        var: Var,
        ctype: CType,
        expect: Expect,
        last_use: bool,
    },
    /// The address of one value for each of `expect`, all set to `initial` or else poisoned.
    Out {
        name: &'static str,
        ctype: CType,
        initial: Option<Word>,
        expect: Vec<Expect>,
    },
    /// A `char` array of `capacity` bytes, which must come to hold one of `allowed`; if that is
    /// empty, any text.
    OutText {
        name: &'static str,
        capacity: Word,
        allowed: Vec<Rc<str>>,
    },
    /// An `int` array that starts as `initial` and must come to equal one of `allowed`.
    InOut {
        name: &'static str,
        initial: Vec<i64>,
        allowed: Vec<Vec<i64>>,
    },
    /// An `int` array that must come to hold `expect` in any order. If it is `paired`, that is the
    /// order of the argument before it, which is unordered too.
    Unordered {
        name: &'static str,
        expect: Vec<i64>,
        paired: bool,
    },
    Status,
    Function(CFunction),
}

impl<T: Into<Word>> From<T> for Arg {
    fn from(word: T) -> Self {
        Self::Word(word.into())
    }
}

impl Arg {
    /// An `int *` that must come to hold this.
    pub fn out(name: &'static str, expected: impl Into<Word>) -> Self {
        Self::out_as(name, CType::Int, Expect::Is(expected.into()))
    }

    pub fn out_as(name: &'static str, ctype: CType, expect: Expect) -> Self {
        Self::Out { name, ctype, initial: None, expect: vec![expect] }
    }

    /// The output that a formula's value stands for: a number, a constant, a flag or a list.
    pub fn out_value(name: &'static str, value: &Value) -> Result<Self> {
        let expect = |item: &Value| match item {
            Value::Bool(truth) => Ok(Expect::Flag(*truth)),
            _ => Word::of(item).map(Expect::Is),
        };
        Ok(Self::out_each(name, value.one_or_each(expect)?))
    }

    /// The address of a copy of a handle, for a call that must refuse to free it.
    pub fn copy(name: &'static str, ctype: CType, handle: Word) -> Self {
        Self::Out { name, ctype, initial: Some(handle), expect: vec![Expect::Any] }
    }

    pub fn ints<T: Into<Word>>(items: impl IntoIterator<Item = T>) -> Self {
        Self::Array(CType::Int, items.into_iter().map(Into::into).collect())
    }

    /// An `int` array, with what each item must come to be.
    pub fn out_each(name: &'static str, expect: impl IntoIterator<Item = Expect>) -> Self {
        Self::Out { name, ctype: CType::Int, initial: None, expect: expect.into_iter().collect() }
    }

    /// Room for so many `int`s, which the call must leave alone.
    pub fn untouched(name: &'static str, items: usize) -> Self {
        const MARK: Word = Word::Int(0x2a2a_2a2a);
        Self::Out {
            name,
            ctype: CType::Int,
            initial: Some(MARK),
            expect: vec![Expect::Is(MARK); items],
        }
    }

    pub fn flag(expected: bool) -> Self {
        Self::out_as("flag", CType::Int, Expect::Flag(expected))
    }

    pub fn text_length() -> Self {
        Self::out_as("resultlen", CType::Int, Expect::TextLength)
    }

    /// A handle that the call makes, which must not be `null`.
    pub fn create(var: Var, ctype: CType, null: Constant) -> Self {
        Self::Variable { var, ctype, expect: Expect::IsNot(null.into()), last_use: false }
    }

    /// A variable that the call may set to anything.
    pub fn update(var: Var, ctype: CType) -> Self {
        Self::Variable { var, ctype, expect: Expect::Any, last_use: false }
    }

    /// A handle that the call frees and must set to `null`.
    pub fn release(var: Var, ctype: CType, null: Constant) -> Self {
        Self::Variable { var, ctype, expect: Expect::Is(null.into()), last_use: true }
    }
}

/// A function of the runner's for the library to call.
#[derive(Clone, Debug)]
pub enum CFunction {
    Reduction(Rc<UserOperation>),
    /// An attribute's callbacks. Their `extra_state` is the number of the key's variable.
    Copy,
    Delete,
    /// One of `ERROR_HANDLERS` alike. Its number stands for the `key` of its callbacks.
    ErrorHandler(Var),
}

impl CFunction {
    pub const ERROR_HANDLERS: usize = 4;
}
