//! One rank's part of a window, judged from the history of the accesses aimed at it.
//!
//! [`flaw`] says whether the standard defines the history's outcome, and [`verdict`] whether some
//! serial order of the accesses gives what was observed. [`witness`] is a quick try at such an
//! order, for a history that is too long to hold, [`has_scouted_witness`] a slower one, and
//! [`refutation`] a try at showing it has none.

mod blame;
mod element;
mod operand;
mod puzzle;
mod refutation;
mod region;
mod search;
#[cfg(test)]
mod tests;
mod validity;
mod verdict;
mod witness;

pub use operand::{Role, is_arithmetic, modest_values};
pub use refutation::{Record, refutation};
pub use validity::{Flaw, flaw};
pub use verdict::{Verdict, Wrong, verdict};
pub use witness::{Deed, Exposure, Snag, Testimony, has_scouted_witness, witness};

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::order::{Moment, Order};
use super::{Predefined, Run};

/// A moment, made exact among one rank's own one-sided calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Time {
    pub moment: Moment,
    /// Grows with each of the rank's calls on the window.
    pub serial: u64,
}

impl Time {
    pub fn before(self, later: Self, order: &Order) -> bool {
        if self.moment.rank == later.moment.rank {
            self.serial < later.serial
        } else {
            order.before(self.moment, later.moment)
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Action {
    /// A get or a load.
    Read,
    /// A put or a store.
    Write,
    Accumulate(Predefined),
    /// A get_accumulate or a fetch_and_op.
    Fetch(Predefined),
    CompareAndSwap,
}

impl Action {
    pub fn reads(self) -> bool {
        !matches!(self, Self::Write | Self::Accumulate(_))
    }

    pub fn writes(self) -> bool {
        self != Self::Read && self.operation() != Some(Predefined::NoOp)
    }

    pub fn is_atomic(self) -> bool {
        !matches!(self, Self::Read | Self::Write)
    }

    pub fn operation(self) -> Option<Predefined> {
        match self {
            Self::Accumulate(operation) | Self::Fetch(operation) => Some(operation),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lock {
    /// Tells the origin's epochs apart.
    pub epoch: u64,
    pub exclusive: bool,
}

/// Most accesses are short, and there may be millions.
pub type Bytes = smallvec::SmallVec<[u8; 24]>;

#[derive(Clone, Debug)]
pub struct Access {
    /// The caller's name for the step.
    pub step: u32,
    pub action: Action,
    /// In bytes from the window's start, in the order of the streams below.
    pub runs: Rc<[Run]>,
    /// For a compare-and-swap, the new element and then the one to compare with.
    pub operand: Bytes,
    pub fetched: Bytes,
    pub issued: Time,
    /// When the origin knows it to be over at the target.
    pub completed: Time,
    pub lock: Option<Lock>,
}

impl Access {
    pub fn origin(&self) -> usize {
        self.issued.moment.rank
    }

    /// Whether it writes, and is no compare-and-swap that found another value.
    fn changes(&self) -> bool {
        self.action.writes()
            && (self.action != Action::CompareAndSwap || self.operand.ends_with(&self.fetched))
    }

    fn is_exclusive(&self) -> bool {
        self.lock.is_some_and(|lock| lock.exclusive)
    }

    /// Whether other ranks' accesses may come between its elements.
    fn interleaves(&self) -> bool {
        self.action.is_atomic() && !self.is_exclusive()
    }

    /// Whether it takes effect before `later` wherever they overlap.
    fn precedes(&self, later: &Self, order: &Order) -> bool {
        let in_line = self.origin() == later.origin() && self.issued.serial < later.issued.serial;
        in_line || self.completed.before(later.issued, order)
    }
}

/// By origin, and in each origin's program order.
fn in_program_order(accesses: &[Access]) -> Vec<&Access> {
    let mut sorted: Vec<&Access> = accesses.iter().collect();
    sorted.sort_by_key(|access| (access.origin(), access.issued.serial));
    sorted
}

/// Two accesses of different origins that nothing orders. `theirs` is in program order.
fn concurrent<'a>(
    ours: &[&'a Access],
    theirs: &[&'a Access],
    order: &Order,
) -> Option<[&'a Access; 2]> {
    theirs.chunk_by(|a, b| a.origin() == b.origin()).find_map(|line| {
        let mut latest = line[0].completed;
        let all_over = line.iter().map(|access| {
            latest = std::cmp::max_by_key(latest, access.completed, |time| time.serial);
            latest
        });
        let all_over: Vec<Time> = all_over.collect();
        ours.iter().filter(|access| access.origin() != line[0].origin()).find_map(|&access| {
            let open = line.get(all_over.partition_point(|at| at.before(access.issued, order)))?;
            (!access.completed.before(open.issued, order)).then_some([access, *open])
        })
    })
}
