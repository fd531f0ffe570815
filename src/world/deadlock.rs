//! Explains why no rank can go on.

use super::{Status, World};
use crate::diagnostic::Span;
use crate::plan::{Flow, Peer};
use crate::problem::Problem;

/// A stuck rank.
struct Link {
    rank: usize,
    span: Span,
    /// `waits in MPI_Send for rank 1 to receive tag 0`
    waits: String,
    /// A rank that could release it.
    on: Option<usize>,
}

impl World {
    pub(super) fn deadlock(&self) -> Problem {
        const SHOWN: usize = 6;
        let is_stuck = |rank: &usize| !matches!(self.ranks[*rank].status, Status::Done);
        let mut position = vec![None; self.ranks.len()];
        let mut chain: Vec<Link> = Vec::new();
        let mut next = (0..self.ranks.len()).find(is_stuck);
        while let Some(rank) = next.filter(|rank| is_stuck(rank) && position[*rank].is_none()) {
            position[rank] = Some(chain.len());
            chain.push(self.link(rank));
            next = chain[chain.len() - 1].on;
        }
        let (message, links) = match next.map(|rank| (rank, position[rank])) {
            Some((_, Some(start))) => {
                ("deadlock: these calls wait for each other".to_owned(), &chain[start..])
            }
            Some((rank, None)) => (
                format!("this call is never matched: rank {rank} ends without its part"),
                &chain[chain.len() - 1..],
            ),
            None => ("this call is never matched".to_owned(), &chain[chain.len() - 1..]),
        };
        let mut problem = self.problem(links[0].rank, message);
        for link in links.iter().take(SHOWN) {
            problem = problem.label(&link.span, format!("rank {} {}", link.rank, link.waits));
        }
        if links.len() > 1 {
            let mut ranks: Vec<String> =
                links.iter().take(SHOWN).map(|link| link.rank.to_string()).collect();
            ranks.extend((links.len() > SHOWN).then(|| format!("({} more)", links.len() - SHOWN)));
            problem =
                problem.note(format!("the cycle: {} -> {}", ranks.join(" -> "), links[0].rank));
        }
        problem
    }

    fn link(&self, rank: usize) -> Link {
        let (op, activities) = match &self.ranks[rank].status {
            Status::Waiting(op, activities) => (op, activities),
            Status::Asking(question) => {
                let waits = "waits for the others to make this call".to_owned();
                return Link { rank, span: question.span.clone(), waits, on: None };
            }
            Status::Running | Status::Done => unreachable!("only a stuck rank is linked"),
        };
        if let Some((call, on, action)) = self.holdup(rank, op) {
            let waits = format!("waits in {call} for rank {on} to {action}");
            return Link { rank, span: op.span.clone(), waits, on: Some(on) };
        }
        let activity = activities
            .iter()
            .find(|activity| activity.missing.get() > 0)
            .expect("what it waits for");
        let world_rank = |peer| {
            if let Peer::Rank(peer) = peer {
                Some(activity.work.comm.peers().world_rank(peer))
            } else {
                None
            }
        };
        let (on, action) = match activity.work.flow {
            Flow::Messages(_, Some(wanted)) if self.is_posted(activity) => (
                world_rank(wanted.source),
                wanted.tag.map_or("send".to_owned(), |tag| format!("send tag {tag}")),
            ),
            Flow::Messages(Some(sending), _) => {
                (world_rank(sending.dest), format!("receive tag {}", sending.tag))
            }
            _ => (self.absentee(activity), format!("call {}", activity.op.name())),
        };
        let who = on.map_or("some rank".to_owned(), |on| format!("rank {on}"));
        Link {
            rank,
            span: op.span.clone(),
            waits: format!("waits in {} for {who} to {action}", op.name()),
            on,
        }
    }
}
