//! Virtual topologies, and who sends which block to whom in a neighbourhood collective.

mod dimensions;
mod grid;
#[cfg(test)]
mod tests;

pub use dimensions::{balanced, grids};
pub use grid::Grid;
use rustc_hash::FxHashMap;

use crate::problem::{Result, refuse};

#[derive(Debug)]
pub enum Topology {
    Grid(Grid),
    /// Each node's neighbours.
    Graph(Vec<Vec<usize>>),
    Distributed(Adjacency),
}

/// One process's part of a distributed graph.
#[derive(Clone, Debug, Default)]
pub struct Adjacency {
    pub incoming: Vec<Edge>,
    pub outgoing: Vec<Edge>,
    /// For each incoming edge, its position among its source's outgoing ones.
    pub blocks: Vec<usize>,
    pub weighted: bool,
    /// False where the library chooses the order of the edges.
    pub ordered: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Edge {
    /// The other end.
    pub rank: usize,
    pub weight: i64,
}

/// `None` is `proc_null`.
pub struct Neighbourhood {
    pub sources: Vec<Option<Source>>,
    pub destinations: Vec<Option<usize>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Source {
    pub rank: usize,
    /// Which of its blocks it sends here.
    pub block: usize,
}

impl Topology {
    pub fn neighbourhood(&self, rank: usize) -> Result<Neighbourhood> {
        let (sources, blocks, destinations) = match self {
            Self::Grid(grid) => return Ok(grid.neighbourhood(rank)),
            Self::Graph(edges) => {
                let own = &edges[rank];
                match matching_blocks(rank, own, |source| edges[source].clone()) {
                    Ok(blocks) => (own.clone(), blocks, own.clone()),
                    Err(other) => refuse!(
                        "a neighbourhood collective needs a symmetric graph, but node {rank} has \
                         more edges to node {other} than there are back"
                    ),
                }
            }
            Self::Distributed(adjacency) => {
                (ends(&adjacency.incoming), adjacency.blocks.clone(), ends(&adjacency.outgoing))
            }
        };
        let sources = sources.into_iter().zip(blocks);
        Ok(Neighbourhood {
            sources: sources.map(|(rank, block)| Some(Source { rank, block })).collect(),
            destinations: destinations.into_iter().map(Some).collect(),
        })
    }
}

pub fn ends(edges: &[Edge]) -> Vec<usize> {
    edges.iter().map(|edge| edge.rank).collect()
}

/// The block that each source sends to `rank`: repeated edges match in their order, as messages
/// do. The error is a source that has too few edges to it.
pub fn matching_blocks(
    rank: usize,
    sources: &[usize],
    destinations_of: impl Fn(usize) -> Vec<usize>,
) -> Result<Vec<usize>, usize> {
    let mut unmatched = FxHashMap::default();
    let block = |&source: &usize| {
        let blocks = unmatched.entry(source).or_insert_with(|| {
            destinations_of(source).into_iter().enumerate().filter(move |(_, to)| *to == rank)
        });
        blocks.next().map(|(block, _)| block).ok_or(source)
    };
    sources.iter().map(block).collect()
}
