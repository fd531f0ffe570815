//! Communicators, as one member sees them.

use std::rc::Rc;

use super::Group;
use super::random::mix;
use super::topology::Topology;

#[derive(Clone, Debug)]
pub struct Comm {
    /// The same on all members, and different for each communicator of a case.
    pub id: u64,
    pub handle: CommHandle,
    pub local: Group,
    pub remote: Option<Group>,
    /// In `local`.
    pub rank: usize,
    pub topology: Option<Rc<Topology>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CommHandle {
    Shape(Shape),
    /// Made by a step, and held in this variable.
    Var(u32),
}

impl Comm {
    /// The group that `dest`, `source` and `peer` count in.
    #[inline]
    pub fn peers(&self) -> &Group {
        self.remote.as_ref().unwrap_or(&self.local)
    }

    #[inline]
    pub fn world_rank(&self) -> usize {
        self.local.world_rank(self.rank)
    }

    /// How many processes take part in a collective call.
    pub fn population(&self) -> usize {
        self.local.len() + self.remote.as_ref().map_or(0, Group::len)
    }

    /// Whether this side of an intercommunicator has the lower first member.
    pub fn is_first_side(&self) -> bool {
        self.local.world_rank(0) <= self.peers().world_rank(0)
    }
}

/// A communicator that a formula can name. The runner makes those that a case uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    World,
    Alone,
    Duplicate,
    Reversed,
    Halves,
    Parity,
    InterHalves,
    InterUneven,
}

impl Shape {
    pub const ALL: [(Self, &str, &str); 8] = [
        (Self::World, "world", "`MPI_COMM_WORLD`"),
        (Self::Alone, "self", "`MPI_COMM_SELF`"),
        (Self::Duplicate, "world_dup", "a duplicate of the world"),
        (Self::Reversed, "world_reversed", "the world in reverse order"),
        (Self::Halves, "world_halves", "the lower ranks, and the upper ranks"),
        (Self::Parity, "world_parity", "the even ranks, and the odd ranks"),
        (Self::InterHalves, "inter_halves", "an intercommunicator between the two halves"),
        (Self::InterUneven, "inter_uneven", "an intercommunicator between rank 0 and the rest"),
    ];

    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }

    pub fn is_inter(self) -> bool {
        matches!(self, Self::InterHalves | Self::InterUneven)
    }

    /// `None` for an intercommunicator in a world of one.
    pub fn realize(self, rank: usize, size: usize) -> Option<Comm> {
        let cut = if self == Self::InterUneven { 1 } else { size.div_ceil(2) };
        let (mine, other) = if rank < cut { (0..cut, cut..size) } else { (cut..size, 0..cut) };
        let local = match self {
            Self::World | Self::Duplicate => Group::range(0..size),
            Self::Alone => Group::range(rank..rank + 1),
            Self::Reversed => Group::Strided { first: size - 1, step: -1, len: size },
            Self::Parity => {
                Group::Strided { first: rank % 2, step: 2, len: (size - rank % 2).div_ceil(2) }
            }
            Self::Halves | Self::InterHalves | Self::InterUneven => Group::range(mine),
        };
        let remote = self.is_inter().then(|| Group::range(other));
        if remote.as_ref().is_some_and(Group::is_empty) {
            return None;
        }
        let part = if self.is_inter() { 0 } else { local.world_rank(0) };
        let id = mix(mix(1, self as u64), part as u64);
        Some(Comm {
            id,
            handle: CommHandle::Shape(self),
            rank: local.rank_of(rank)?,
            local,
            remote,
            topology: None,
        })
    }
}
