//! One call of a C function, with all that is needed to make it, check it and print it.

use std::fmt;
use std::rc::Rc;

use super::{Arg, CType, Word};
use super::{Completion, Probe, Work};
use crate::calls::Form;
use crate::constant;
use crate::diagnostic::Span;
use crate::model::Constant;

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
    /// No later op uses the communicator, or the persistent collective's lane, with this id.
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
