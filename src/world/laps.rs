//! Lets a check leave out the iterations of a loop that only repeat an earlier one.
//!
//! Ranks pause before a loop's first iterations. If all have, with nothing on its way, that is a
//! cut. An iteration that leads from one cut to another just like it stands for all that follow.

use rustc_hash::FxHashMap;

use super::World;
use crate::plan::{Footing, Lap};
use crate::problem::Result;

#[derive(Default)]
pub struct Laps {
    pub are_watched: bool,
    pub has_skipped: bool,
    paused: Vec<(usize, Lap)>,
    cuts: u64,
    /// By rank and level, the loop's last lap, and the cut that it was part of.
    last: FxHashMap<(usize, usize), (Footing, Option<u64>)>,
}

impl World {
    /// Whether the rank now waits for `resume`.
    pub(super) fn pauses(&mut self, rank: usize) -> Result<bool> {
        if !self.laps.are_watched || self.depends_on_timing() {
            return Ok(false);
        }
        let Some(lap) = self.ranks[rank].planner.lap()? else { return Ok(false) };
        self.laps.paused.push((rank, lap));
        Ok(true)
    }

    /// Call it when no rank can go on. False if none has paused.
    pub(super) fn resume(&mut self) -> Result<bool> {
        let mut paused = std::mem::take(&mut self.laps.paused);
        paused.sort_by_key(|(rank, _)| *rank);
        let is_cut = paused.len() == self.ranks.len()
            && self.mail.is_empty()
            && self.meetings.is_empty()
            && !self.depends_on_timing();
        let skipped = if is_cut && self.repeats(&paused) { self.spare_iterations() } else { 0 };
        self.laps.has_skipped |= skipped > 0;
        self.laps.cuts += 1;
        let cut = is_cut.then_some(self.laps.cuts);
        for (rank, lap) in paused {
            self.laps.last.insert((rank, lap.level), (lap.footing, cut));
            self.ranks[rank].planner.pass_lap(skipped)?;
            self.runnable.push_back(rank);
        }
        Ok(!self.runnable.is_empty())
    }

    /// Then an iteration need not go like the one before.
    fn depends_on_timing(&self) -> bool {
        self.mail.had_wildcard || self.windows.has_waited_with_lock
    }

    /// Whether each rank has made one iteration since the same cut, and is as it was there.
    fn repeats(&self, paused: &[(usize, Lap)]) -> bool {
        let since = |(rank, lap): &(usize, Lap)| {
            let (footing, cut) = self.laps.last.get(&(*rank, lap.level))?;
            cut.filter(|_| !lap.is_first && *footing == lap.footing)
        };
        since(&paused[0]).is_some_and(|cut| paused.iter().all(|other| since(other) == Some(cut)))
    }

    /// Accesses that conflict across iterations also do so across two in a row.
    fn spare_iterations(&self) -> usize {
        let left = self.ranks.iter().map(|rank| rank.planner.iterations_left()).min();
        left.unwrap_or(0).saturating_sub(usize::from(self.ranks[0].timeline.kept))
    }
}
