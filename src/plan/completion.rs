//! Calls that wait for a request or look for a message.

use std::rc::Rc;

use super::Receiving;
use super::{Var, Word};
use crate::model::Comm;

/// A Wait or Test call. It is repeated until each request that `Completes` has.
#[derive(Clone, Debug)]
pub struct Completion {
    pub arity: Arity,
    /// A Test call, rather than a Wait.
    pub polls: bool,
    /// `MPI_Request_get_status`, which leaves the request as it is.
    pub peeks: bool,
    pub ignore_status: bool,
    pub requests: Vec<Awaited>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arity {
    One,
    All,
    Any,
    Some,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Awaited {
    Null,
    /// Persistent, and not started.
    Inactive(Var),
    Completes(Var),
    /// It must not complete yet.
    Pending(Var),
}

impl Awaited {
    pub fn var(self) -> Option<Var> {
        match self {
            Self::Null => None,
            Self::Inactive(var) | Self::Completes(var) | Self::Pending(var) => Some(var),
        }
    }
}

/// A probe. Its flag, if it has one, is its only `Arg::Out`.
#[derive(Debug)]
pub struct Probe {
    pub comm: Rc<Comm>,
    /// `message` is set for a matched probe.
    pub wanted: Receiving,
    pub polls: bool,
    /// False if no such message can have been sent yet.
    pub finds: bool,
    /// The type to count the message in, and its handle.
    pub unit: (Rc<crate::model::Datatype>, Word),
}
