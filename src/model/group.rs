//! Ordered sets of processes.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::random::mix;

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

    /// Each member's rank, for many look-ups.
    pub fn ranks(&self) -> FxHashMap<usize, usize> {
        self.members().zip(0..).collect()
    }

    /// The same for equal groups, and all but certainly different for others.
    pub fn fingerprint(&self) -> u64 {
        self.members().fold(0, |key, member| mix(key, member as u64))
    }

    pub fn pick(&self, ranks: impl IntoIterator<Item = usize>) -> Self {
        ranks.into_iter().map(|rank| self.world_rank(rank)).collect()
    }

    pub fn union(&self, other: &Self) -> Self {
        self.members().chain(other.difference(self).members()).collect()
    }

    pub fn intersection(&self, other: &Self) -> Self {
        let theirs = other.ranks();
        self.members().filter(|member| theirs.contains_key(member)).collect()
    }

    pub fn difference(&self, other: &Self) -> Self {
        let theirs = other.ranks();
        self.members().filter(|member| !theirs.contains_key(member)).collect()
    }

    pub fn likeness(&self, other: &Self) -> Likeness {
        if self == other {
            Likeness::Same
        } else if self.len() == other.len() && self.difference(other).is_empty() {
            Likeness::Reordered
        } else {
            Likeness::Different
        }
    }
}

/// From the most alike to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Likeness {
    Same,
    Reordered,
    Different,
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
