//! Ordered sets of processes.

use std::rc::Rc;

/// Members are named by their rank in the world.
#[derive(Clone, Debug)]
pub enum Group {
    /// Takes no room, however large the world is.
    Strided {
        first: usize,
        step: isize,
        len: usize,
    },
    Listed(Rc<[usize]>),
}

impl Group {
    pub fn range(members: std::ops::Range<usize>) -> Self {
        Self::Strided { first: members.start, step: 1, len: members.len() }
    }

    #[inline]
    pub fn len(&self) -> usize {
        match self {
            Self::Strided { len, .. } => *len,
            Self::Listed(members) => members.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    pub fn world_rank(&self, rank: usize) -> usize {
        match self {
            Self::Strided { first, step, .. } => first.wrapping_add_signed(rank as isize * step),
            Self::Listed(members) => members[rank],
        }
    }

    pub fn rank_of(&self, world_rank: usize) -> Option<usize> {
        match self {
            Self::Strided { first, step, len } => {
                let distance = world_rank as isize - *first as isize;
                let rank = usize::try_from(distance / step).ok()?;
                (distance % step == 0 && rank < *len).then_some(rank)
            }
            Self::Listed(members) => members.iter().position(|&member| member == world_rank),
        }
    }

    pub fn members(&self) -> impl Iterator<Item = usize> + '_ {
        (0..self.len()).map(|rank| self.world_rank(rank))
    }
}

impl FromIterator<usize> for Group {
    fn from_iter<T: IntoIterator<Item = usize>>(members: T) -> Self {
        Self::Listed(members.into_iter().collect())
    }
}

impl PartialEq for Group {
    fn eq(&self, other: &Self) -> bool {
        self.members().eq(other.members())
    }
}
