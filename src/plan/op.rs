//! One call of a C function, with all that is needed to make it, check it and print it.

use std::fmt;
use std::rc::Rc;

use super::{Completion, Probe, Work};
use crate::calls::Form;
use crate::constant;
use crate::diagnostic::Span;
use crate::formula::Value;
use crate::model::{Constant, Kind, UserOperation};
use crate::problem::Result;

/// A C variable of one rank in one case. No number is used twice.
pub type Var = u32;

#[derive(Debug)]
pub struct Op {
    /// The step that it comes from.
    pub span: Span,
    /// `None` for what the runner does by itself.
    pub function: Option<Function>,
    pub args: Vec<Arg>,
    pub effect: Effect,
    pub error: ExpectedError,
    pub callbacks: Callbacks,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Function {
    /// In lower case and without `MPI_`, as in a spec.
    pub name: &'static str,
    pub form: Form,
    pub large: bool,
}

impl From<&'static str> for Function {
    fn from(name: &'static str) -> Self {
        Self { name, form: Form::Blocking, large: false }
    }
}

/// Its C name.
impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.form.spell(self.name);
        let suffix = if self.large { "_c" } else { "" };
        write!(f, "MPI_{}{}{suffix}", name[..1].to_uppercase(), &name[1..])
    }
}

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

#[derive(Clone, Debug, Default, PartialEq)]
pub enum ExpectedError {
    #[default]
    None,
    Any,
    OneOf(Vec<Constant>),
}

impl ExpectedError {
    /// A truncated receive is a valid call in every other way, so it still takes its message.
    pub fn is_truncation(&self) -> bool {
        matches!(self, Self::OneOf(classes) if classes.contains(&constant!("err_truncate")))
    }

    /// Whether the call must refuse its arguments and do nothing.
    pub fn is_refusal(&self) -> bool {
        *self != Self::None && !self.is_truncation()
    }
}

/// The callbacks that a call must run, each exactly once.
#[derive(Debug, Default)]
pub struct Callbacks {
    pub expected: Vec<Callback>,
    pub in_order: bool,
}

#[derive(Debug)]
pub struct Callback {
    pub kind: CallbackKind,
    /// The variable of the attribute's key.
    pub key: Var,
    /// The handle that it must be given.
    pub object: (CType, Word),
    pub value: i64,
    /// What it does while it runs.
    pub ops: Vec<Rc<Op>>,
    pub returns: Constant,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallbackKind {
    /// With the value for the new object, or `None` to leave the attribute out.
    Copy(Option<i64>),
    /// An error handler. It gets the call's error or, if that succeeds, its last argument.
    Error,
    Delete,
}

/// What a call does beyond its outputs.
#[derive(Debug)]
pub enum Effect {
    None,
    Transfer(Rc<Work>, Timing),
    /// Persistent requests, each with the data of this start.
    Start(Vec<(Var, Rc<Work>)>),
    /// The executor makes up the arguments, since it repeats the call until all is complete.
    Complete(Completion),
    Probe(Probe),
    Cancel {
        request: Var,
        succeeds: bool,
    },
    FreeRequest(Var),
    /// Waits until the buffered messages are on their way.
    Detach,
    /// Sets the variable to the address of memory that lasts as long as it does. That reaches
    /// from `low` to `high` around an address that is `offset` bytes past a 64-byte boundary.
    Allocate {
        var: Var,
        low: i64,
        high: i64,
        offset: usize,
    },
    /// No later op uses these variables.
    Discard(Vec<Var>),
    /// No later op uses the communicator with this id.
    Retire(u64),
    OneSided(Box<super::OneSided>),
    /// The call is repeated until its flag, its only output, is true.
    Poll,
    /// Sets the variable.
    Sum {
        var: Var,
        ctype: CType,
        terms: Vec<Word>,
    },
    /// The call marks the last partition of a send ready. Its data was loaded by a `Start` with no
    /// function, before the first.
    AllReady(Var, Rc<Work>),
    /// `MPI_Parrived`. With the partition's `bytes` of the stream it is a `Poll`, after which they
    /// must be there.
    Arrived {
        request: Var,
        bytes: Option<std::ops::Range<usize>>,
    },
    /// The call is left out if its `subject` is missing. With a reason for the skip, it finds that
    /// out: by an output, or by an error that says that there is no such variable or no setting it.
    Optional {
        subject: Var,
        missing: Option<Rc<str>>,
        /// No later call can be made without the subject.
        is_essential: bool,
    },
    Mark(Mark),
    /// With the world, over which it is collective.
    Finalize(Rc<crate::model::Comm>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    Blocking,
    Request(Var),
    /// Only prepares the work.
    Persistent(Var),
    /// The call must fail, so it has buffers but moves nothing.
    Refused,
}

/// The span over which counters are measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    /// The case's communicators exist, and its steps begin.
    Begin,
    /// The object of the phase's `bind` with this index exists. The op's argument is its handle.
    Bind(usize, super::Bindable),
    /// The next ops free that object.
    Free(usize),
    /// A step asks for the second reading now.
    Read,
    /// The steps are done; what follows only frees objects.
    End,
}

impl Op {
    pub fn new(span: Span, function: Option<Function>, args: Vec<Arg>, effect: Effect) -> Self {
        let (error, callbacks) = Default::default();
        Self { span, function, args, effect, error, callbacks }
    }

    /// Its own function, and those that its callbacks call.
    pub fn functions(&self) -> Vec<Function> {
        let nested = self.callbacks.expected.iter().flat_map(|callback| &callback.ops);
        self.function.into_iter().chain(nested.flat_map(|op| op.functions())).collect()
    }

    /// For messages.
    pub fn name(&self) -> String {
        self.function.map_or("this step".to_owned(), |function| function.to_string())
    }
}
