//! The epochs that one rank has open on a window.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::problem::{Problem, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Origin,
    Target,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Fence {
    #[default]
    Shut,
    /// A fence only begins an epoch if an access follows it.
    Ajar,
    Used,
}

#[derive(Clone, Default, PartialEq)]
pub struct Epochs {
    pub fence: Fence,
    pub fences: u64,
    /// `None` is `lock_all`.
    pub locks: FxHashSet<Option<usize>>,
    /// By side, the peers of the open start and the open post, each with their epoch's key.
    pub groups: [Option<Vec<(usize, u64)>>; 2],
    /// By origin and target, how many such epochs they have had.
    pub pairings: FxHashMap<[usize; 2], [u64; 2]>,
    /// Whether the rank has stored to its window since its last synchronization call.
    pub has_stored: bool,
}

impl Epochs {
    pub fn is_locked(&self, target: Option<usize>) -> bool {
        let any = target.is_none() && !self.locks.is_empty();
        any || self.locks.contains(&None) || self.locks.contains(&target)
    }

    /// Why a new access epoch of another kind cannot begin.
    pub fn access_epoch(&self) -> Option<&'static str> {
        match self {
            Self { fence: Fence::Used, .. } => {
                Some("accesses since the last `win_fence` await the next")
            }
            Self { groups: [Some(_), _], .. } => Some("the epoch of a `win_start` is open"),
            _ => (!self.locks.is_empty()).then_some("a lock is held"),
        }
    }

    pub fn exposure_epoch(&self) -> Option<&'static str> {
        self.groups[Side::Target as usize].as_ref().map(|_| "the epoch of a `win_post` is open")
    }

    pub fn ensure_closed(&self) -> Result<()> {
        match self.access_epoch().or(self.exposure_epoch()) {
            Some(why) => Err(Problem::new(format!("the window cannot be freed: {why}"))
                .hint("end each epoch before the end of the case")),
            None => Ok(()),
        }
    }

    /// Notes an access, or says why it is outside an epoch. `None` is `proc_null`.
    pub fn admit(&mut self, target: Option<usize>, with_request: bool) -> Result<(), &'static str> {
        match &self.groups[Side::Origin as usize] {
            _ if self.is_locked(target) => {}
            _ if with_request => return Err("a call with a request needs a lock on its target"),
            _ if !self.locks.is_empty() => {
                return Err("this access is outside an epoch: the lock is on another target");
            }
            Some(group)
                if target.is_none_or(|target| group.iter().any(|peer| peer.0 == target)) => {}
            Some(_) => {
                return Err(
                    "this access is outside an epoch: `win_start` did not name this target",
                );
            }
            None if self.fence != Fence::Shut => self.fence = Fence::Used,
            None => {
                return Err(
                    "this access is outside an epoch: begin one with `win_fence`, `win_lock` or `win_start`",
                );
            }
        }
        Ok(())
    }
}
