//! What the runner does and notes around one-sided calls. These effects have no call of their own.

use std::rc::Rc;

use super::{Buffer, Var};
use crate::diagnostic::Span;
use crate::model::window::Action;
use crate::model::{Block, Comm};

/// One rank's part of a window.
#[derive(Debug)]
pub struct Window {
    pub span: Span,
    /// The same on all members, and different for each window of a case.
    pub id: u64,
    pub comm: Rc<Comm>,
    /// An array of a predefined type.
    pub memory: Block,
    pub disp_unit: i64,
    /// The variable that holds its address.
    pub base: Var,
    /// Variables for the addresses of an access's origin, compare and result buffers.
    pub buffers: [Var; 3],
    /// Whether only attached memory may be accessed.
    pub is_dynamic: bool,
}

#[derive(Clone, Debug)]
pub struct OneSided {
    pub window: Rc<Window>,
    pub event: WindowEvent,
}

/// Targets and peers are ranks in the window's group.
#[derive(Clone, Debug)]
pub enum WindowEvent {
    /// Fills the window. With an `offset` the runner provides the memory, and sets `base`.
    Fill {
        offset: Option<usize>,
        contents: Contents,
    },
    /// The window has its last contents.
    Close,
    /// Comes before the call, and prepares its buffers.
    Access(Rc<WindowAccess>),
    /// `None` is `lock_all`.
    Lock {
        target: Option<usize>,
        exclusive: bool,
        nocheck: bool,
    },
    /// Accesses to the target, or to all, are complete.
    Flush {
        target: Option<usize>,
        reach: Reach,
    },
    /// Completes all accesses, and orders them before those of every member's next epoch.
    Fence {
        key: u64,
        noput: bool,
    },
    /// A post signals a key for each origin, which that origin's start awaits.
    Post {
        keys: Vec<u64>,
        noput: bool,
    },
    Start {
        posts: Vec<(usize, u64)>,
        nocheck: bool,
    },
    /// A complete signals a key for each target, which that target's wait awaits.
    Complete(Vec<u64>),
    Wait(Vec<(usize, u64)>),
    Attach(std::ops::Range<i64>),
    Detach(i64),
    /// Sets `var` to the address in `from`, plus `bytes`.
    Point {
        var: Var,
        from: Var,
        bytes: i64,
    },
    /// Sets `var` to an entry of the array of addresses at `table`, plus `bytes`.
    LookUp {
        var: Var,
        table: Var,
        target: usize,
        bytes: i64,
    },
    /// The variable must hold the address this many bytes from the window's.
    Locate {
        var: Var,
        bytes: i64,
    },
}

impl WindowEvent {
    #[inline]
    pub fn access(&self) -> Option<&WindowAccess> {
        if let Self::Access(access) = self { Some(access) } else { None }
    }

    /// Whether it completes, at its origin, an access to the same window.
    pub fn releases(&self, access: &WindowAccess) -> bool {
        match *self {
            Self::Flush { target: Some(target), reach } => match access.target {
                Some(own) => own == target,
                None => access.route == Route::Call && reach == Reach::Unlock,
            },
            Self::Flush { target: None, .. }
            | Self::Fence { .. }
            | Self::Complete(_)
            | Self::Close => true,
            _ => false,
        }
    }
}

#[derive(Clone, Debug)]
pub enum Contents {
    Stated(Rc<[u8]>),
    /// Any values of the type.
    Pattern,
    /// Values that leave room for sums and products.
    Modest,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    Origin,
    Target,
    /// At the target, and the lock is given up.
    Unlock,
}

#[derive(Debug)]
pub struct WindowAccess {
    pub action: Action,
    /// `None` for `proc_null`, and for a call that must be refused.
    pub target: Option<usize>,
    /// In the target's displacement units.
    pub disp: i64,
    pub block: Block,
    pub origin: Option<Buffer>,
    pub compare: Option<Rc<[u8]>>,
    pub result: Option<Buffer>,
    pub route: Route,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    Call,
    Request(Var),
    /// A load or a store, this many bytes from the address in the variable.
    Memory(Var, i64),
}
