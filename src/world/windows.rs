//! One-sided calls in the simulation: who waits for a lock, a post or a complete, and afterwards
//! whether each window's accesses are valid.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{Activity, World};
use crate::diagnostic::Span;
use crate::judge::{Journal, Seen, histories};
use crate::model::order::{Moment, Order};
use crate::plan::{Collective, Effect, Flow, OneSided, Op, Reach, Var, WindowEvent, Work};
use crate::problem::Result;

#[derive(Default)]
pub struct Windows {
    pub(super) journals: BTreeMap<usize, Journal>,
    /// By key, when each post and complete was made.
    signalled: FxHashMap<u64, Moment>,
    awaiting: FxHashMap<u64, Rc<Activity>>,
    /// The starts with `mode_nocheck`, by the key of a post that they rely on.
    unchecked: Vec<(u64, Span, Moment)>,
    /// By window.
    locks: FxHashMap<u64, Locks>,
    /// A rank with a lock has made a call that can wait. That may deadlock in any one iteration.
    pub(super) has_waited_with_lock: bool,
}

#[derive(Default)]
struct Locks {
    held: Vec<Lock>,
    wanted: Vec<(Lock, Rc<Activity>)>,
}

#[derive(Clone, Copy)]
struct Lock {
    holder: usize,
    /// `None` is every target.
    target: Option<usize>,
    exclusive: bool,
}

impl Locks {
    fn obstacle(&self, wanted: Lock) -> Option<&Lock> {
        self.held.iter().find(|held| {
            (held.exclusive || wanted.exclusive)
                && held.target.zip(wanted.target).is_none_or(|(a, b)| a == b)
        })
    }
}

/// A simulated access has no buffers to look at.
fn log_unseen(journal: &mut Journal) {
    while let Some(finished) = journal.next_finished() {
        journal.log(&finished, Seen::default());
    }
}

impl World {
    /// Returns what the rank waits for.
    pub(super) fn one_sided(
        &mut self,
        rank: usize,
        op: &Rc<Op>,
        effect: &OneSided,
    ) -> Vec<Rc<Activity>> {
        let (now, timeline) = (self.now(rank), &mut self.ranks[rank].timeline);
        if timeline.kept {
            let journal = self.windows.journals.entry(rank).or_default();
            journal.note(&op.span, effect, 0, timeline);
            log_unseen(journal);
        }
        let comm = &effect.window.comm;
        let waiting = |world: &Self| {
            let work = Work::without_data(
                op.span.clone(),
                comm.clone(),
                Flow::Collective(Collective::plain(comm)),
            );
            world.activity(rank, op, &Rc::new(work), 1)
        };
        let mut awaited = Vec::new();
        match &effect.event {
            WindowEvent::Post { keys, .. } | WindowEvent::Complete(keys) => {
                for key in keys {
                    self.windows.signalled.insert(*key, now);
                    self.windows.awaiting.remove(key).inspect(|activity| self.progress(activity));
                }
            }
            WindowEvent::Start { posts: peers, .. } | WindowEvent::Wait(peers) => {
                for &(_, key) in peers {
                    if matches!(effect.event, WindowEvent::Start { nocheck: true, .. }) {
                        self.windows.unchecked.push((key, op.span.clone(), now));
                    }
                    if !self.windows.signalled.contains_key(&key) {
                        awaited.push(waiting(self));
                        self.windows.awaiting.insert(key, awaited[awaited.len() - 1].clone());
                    }
                }
            }
            &WindowEvent::Lock { target, exclusive, .. } => {
                let lock = Lock { holder: rank, target, exclusive };
                self.windows.has_waited_with_lock |= self.ranks[rank].locks > 0;
                self.ranks[rank].locks += 1;
                let is_free = self.locks(effect).obstacle(lock).is_none();
                if is_free {
                    self.locks(effect).held.push(lock);
                } else {
                    awaited.push(waiting(self));
                    self.locks(effect).wanted.push((lock, awaited[0].clone()));
                }
            }
            &WindowEvent::Flush { target, reach: Reach::Unlock } => {
                self.unlock(rank, effect, target)
            }
            _ => {}
        }
        awaited
    }

    fn locks(&mut self, effect: &OneSided) -> &mut Locks {
        self.windows.locks.entry(effect.window.id).or_default()
    }

    fn unlock(&mut self, rank: usize, effect: &OneSided, target: Option<usize>) {
        self.ranks[rank].locks -= 1;
        self.locks(effect).held.retain(|held| (held.holder, held.target) != (rank, target));
        loop {
            let locks = self.locks(effect);
            let may_go_on = |(lock, _): &(Lock, _)| {
                let is_freed = target.zip(lock.target).is_none_or(|(a, b)| a == b);
                is_freed && locks.obstacle(*lock).is_none()
            };
            let Some(next) = locks.wanted.iter().position(may_go_on) else { return };
            let (lock, activity) = locks.wanted.remove(next);
            locks.held.push(lock);
            self.progress(&activity);
        }
    }

    pub(super) fn complete_access(&mut self, rank: usize, request: Var) {
        if let Some(journal) = self.windows.journals.get_mut(&rank) {
            journal.note_completion(request, &self.ranks[rank].timeline);
            log_unseen(journal);
        }
    }

    /// For a rank that is stuck in a one-sided call: the call, whom it waits for, and for what.
    pub(super) fn holdup(
        &self,
        rank: usize,
        op: &Op,
    ) -> Option<(&'static str, usize, &'static str)> {
        let Effect::OneSided(effect) = &op.effect else { return None };
        let late = |peers: &[(usize, u64)]| {
            let peer = peers.iter().find(|peer| !self.windows.signalled.contains_key(&peer.1))?;
            Some(effect.window.comm.local.world_rank(peer.0))
        };
        match effect.event {
            WindowEvent::Start { ref posts, .. } => Some((
                "MPI_Win_start",
                late(posts)?,
                "post, with `mode_nocheck` on both sides or neither",
            )),
            WindowEvent::Wait(ref completes) => {
                Some(("MPI_Win_wait", late(completes)?, "call MPI_Win_complete"))
            }
            WindowEvent::Lock { target, exclusive, .. } => {
                let locks = self.windows.locks.get(&effect.window.id)?;
                Some((
                    "MPI_Win_lock",
                    locks.obstacle(Lock { holder: rank, target, exclusive })?.holder,
                    "unlock",
                ))
            }
            _ => None,
        }
    }

    pub(super) fn verify_windows(&mut self, order: &Order) -> Result<()> {
        for (key, span, start) in &self.windows.unchecked {
            if self.windows.signalled.get(key).is_some_and(|post| !order.before(*post, *start)) {
                let message = "with `mode_nocheck`, the target must surely have posted by now";
                return Err(self
                    .problem(start.rank, message)
                    .at(span)
                    .hint("put a `barrier` after `win_post`"));
            }
        }
        for history in histories(&mut self.windows.journals)? {
            let rank = history.part.rank;
            history.verify(order).map_err(|problem| self.case.locate(problem, Some(rank)))?;
        }
        Ok(())
    }
}
