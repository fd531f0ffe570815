//! Cartesian grids, numbered in row-major order.

use super::{Neighbourhood, Source};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Grid {
    pub dims: Vec<usize>,
    pub periods: Vec<bool>,
}

impl Grid {
    pub fn nodes(&self) -> usize {
        self.dims.iter().fold(1, |nodes, extent| nodes.saturating_mul(*extent))
    }

    pub fn coords(&self, mut rank: usize) -> Vec<i64> {
        let mut coords = vec![0; self.dims.len()];
        for (coord, extent) in coords.iter_mut().zip(&self.dims).rev() {
            *coord = (rank % extent) as i64;
            rank /= extent;
        }
        coords
    }

    /// `None` past the border of a dimension that is not periodic.
    pub fn rank(&self, coords: &[i64]) -> Option<usize> {
        let axes = self.dims.iter().zip(&self.periods);
        coords.iter().zip(axes).try_fold(0, |rank, (&coord, (&extent, &periodic))| {
            let wrapped = coord.rem_euclid(extent as i64);
            (periodic || wrapped == coord).then_some(rank * extent + wrapped as usize)
        })
    }

    pub fn shifted(&self, rank: usize, direction: usize, by: i64) -> Option<usize> {
        let mut coords = self.coords(rank);
        coords[direction] += by;
        self.rank(&coords)
    }

    /// The part through `rank` that keeps these dimensions, and the ranks that its nodes have here.
    pub fn slice(&self, rank: usize, remain: &[bool]) -> (Self, Vec<usize>) {
        let kept: Vec<usize> = (0..self.dims.len()).filter(|axis| remain[*axis]).collect();
        let part = Self {
            dims: kept.iter().map(|axis| self.dims[*axis]).collect(),
            periods: kept.iter().map(|axis| self.periods[*axis]).collect(),
        };
        let mut coords = self.coords(rank);
        let ranks = (0..part.nodes()).filter_map(|node| {
            kept.iter().zip(part.coords(node)).for_each(|(axis, coord)| coords[*axis] = coord);
            self.rank(&coords)
        });
        let ranks = ranks.collect();
        (part, ranks)
    }

    /// What is sent down a dimension arrives from above, also where both neighbours are one process.
    pub(super) fn neighbourhood(&self, rank: usize) -> Neighbourhood {
        let neighbour = |block: usize| self.shifted(rank, block / 2, [-1, 1][block % 2]);
        let source = |block: usize| Some(Source { rank: neighbour(block)?, block: block ^ 1 });
        let blocks = 0..2 * self.dims.len();
        Neighbourhood {
            sources: blocks.clone().map(source).collect(),
            destinations: blocks.map(neighbour).collect(),
        }
    }
}
