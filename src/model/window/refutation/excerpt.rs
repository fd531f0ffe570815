//! The accesses near one time, with every other write that they or the last contents may have seen.
//!
//! Any order of all accesses is also one of these, since no read loses the write that it saw.

use std::collections::BTreeSet;
use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashSet};

use super::{Record, is_inexact, is_plain};
use crate::model::order::Order;
use crate::model::window::{self, Access, Action, Bytes, Deed, Exposure, Verdict, element, flaw};
use crate::model::{Basic, Predefined};
use crate::problem::Result;

const MOST_CUTS: usize = 50_000;
/// What an excerpt may take to judge, beyond a few copies of the window, and what an access takes.
const MOST_BYTES: usize = 12 << 20;
const BYTES_AN_ACCESS: usize = 1024;
/// The entries of all vector clocks on each side of the snag.
const CLOCK_ENTRIES: usize = 1 << 19;
const MOST_TICKS: usize = 4096;

pub struct Survey<'a> {
    exposure: &'a Exposure,
    /// Between two neighbours lies a piece, which each write changes at once or not at all.
    cuts: BTreeSet<usize>,
    /// By origin, how many accesses came before the snag.
    earlier: Vec<usize>,
    /// Of the ticks near the snag, with by rank how many come before those and how many those are.
    order: Order,
    ticks: Vec<(usize, usize)>,
}

impl<'a> Survey<'a> {
    /// `None` if the bytes that some change leaves are not known from it alone.
    pub fn new(
        record: &mut impl Record,
        exposure: &'a Exposure,
        snag: u64,
    ) -> Result<Option<Self>> {
        let (ranks, mut is_known) = (record.ranks(), true);
        let (mut cuts, mut earlier) = (BTreeSet::from([0, exposure.last.len()]), vec![0; ranks]);
        record.sift(|Deed { access, clock, .. }| {
            is_known &= cuts.len() < MOST_CUTS && is_plain(access, exposure) && tells_all(access);
            earlier[access.origin()] += usize::from(*clock <= snag);
            for run in access.runs.iter().filter(|_| is_known) {
                let width =
                    if access.action.is_atomic() { run.basic.extent() } else { run.bytes() };
                let within = (0..=run.bytes()).step_by(width.max(1)).take(MOST_CUTS);
                cuts.extend(within.map(|at| run.displacement as usize + at));
            }
            false
        })?;
        if !is_known || cuts.len() >= MOST_CUTS {
            return Ok(None);
        }
        let reach = (CLOCK_ENTRIES / ranks.pow(2)).clamp(8, MOST_TICKS);
        let (mut timelines, mut ticks) = (Vec::new(), Vec::new());
        for rank in 0..ranks {
            let is_earlier = record.ticks(rank).map(|timed| Ok(usize::from(timed?.1 <= snag)));
            let skipped = is_earlier.sum::<Result<usize>>()?.saturating_sub(reach);
            let near = record.ticks(rank).skip(skipped).take(2 * reach).map(|timed| Ok(timed?.0));
            timelines.push(near.collect::<Result<Vec<_>>>()?);
            ticks.push((skipped, timelines[rank].len()));
        }
        Ok(Some(Self { exposure, cuts, earlier, order: Order::new(&timelines), ticks }))
    }

    /// `None` if the excerpt is too long, or lacks the ticks that keep its accesses apart.
    pub fn verdict(
        &self,
        record: &mut impl Record,
        basic: Basic,
        reach: usize,
    ) -> Result<Option<Verdict>> {
        let Exposure { initial, last, .. } = self.exposure;
        let mut seen = FxHashSet::from_iter(self.pieces(0, last));
        let (mut is_near, most) = (self.nearness(reach), MOST_BYTES / 32);
        record.sift(|Deed { access, .. }| {
            if is_near(access) && access.action.reads() && seen.len() < most {
                self.for_each_piece(access, &access.fetched, |piece| _ = seen.insert(piece));
            }
            false
        })?;
        if seen.len() >= most {
            return Ok(None);
        }
        let (mut is_near, mut are_near) = (self.nearness(reach), Vec::new());
        let mut room = Some(MOST_BYTES + 16 * last.len());
        let mut accesses = record.sift(|Deed { access, .. }| {
            let (is_near, mut was_seen) = (is_near(access), false);
            if access.changes() && room.is_some() {
                self.for_each_piece(access, &result(access), |it| was_seen |= seen.contains(&it));
            }
            if is_near || was_seen {
                let data = access.operand.len() + access.fetched.len();
                let bytes = BYTES_AN_ACCESS + 2 * data + 32 * self.count_pieces(access);
                room = room.and_then(|room| room.checked_sub(bytes));
                are_near.extend(room.map(|_| is_near));
            }
            (is_near || was_seen) && room.is_some()
        })?;
        for time in accesses.iter_mut().flat_map(|it| [&mut it.issued, &mut it.completed]) {
            let (skipped, kept) = self.ticks[time.moment.rank];
            time.moment.ticks = time.moment.ticks.saturating_sub(skipped).min(kept);
        }
        if room.is_none() || flaw(last.len(), &accesses, &self.order).is_some() {
            return Ok(None);
        }
        // The writes that these have read are not all here.
        for (access, _) in accesses.iter_mut().zip(are_near).filter(|(_, is_near)| !is_near) {
            if access.action.reads() {
                access.operand = result(access);
                access.action = Action::Accumulate(Predefined::Replace);
            }
        }
        Ok(Some(window::verdict(basic, initial, last, &accesses, &self.order)))
    }

    /// It must be asked of every access in turn.
    fn nearness(&self, reach: usize) -> impl FnMut(&Access) -> bool {
        let mut passed = vec![0; self.earlier.len()];
        move |access| {
            passed[access.origin()] += 1;
            self.earlier[access.origin()].abs_diff(passed[access.origin()]) <= reach
        }
    }

    /// A hash of each piece of these bytes, which start at `start` in the window.
    fn pieces(&self, start: usize, bytes: &[u8]) -> impl Iterator<Item = u64> {
        let cuts = self.cuts.range(start..=start + bytes.len());
        let ends = cuts.clone().zip(cuts.skip(1));
        ends.map(move |(from, to)| FxBuildHasher.hash_one((from, &bytes[from - start..to - start])))
    }

    fn for_each_piece(&self, access: &Access, mut stream: &[u8], mut visit: impl FnMut(u64)) {
        for run in access.runs.iter() {
            self.pieces(run.displacement as usize, &stream[..run.bytes()]).for_each(&mut visit);
            stream = &stream[run.bytes()..];
        }
    }

    fn count_pieces(&self, access: &Access) -> usize {
        let starts = access.runs.iter().map(|run| (run.displacement as usize, run.bytes()));
        starts.map(|(start, bytes)| self.cuts.range(start..start + bytes).count()).sum()
    }
}

/// Whether what it leaves follows from its own operand and from what it has fetched.
fn tells_all(access: &Access) -> bool {
    match access.action {
        Action::Accumulate(operation) => operation.is_one_sided_only(),
        Action::Fetch(operation) => !access.runs.iter().any(|it| is_inexact(operation, it.basic)),
        _ => true,
    }
}

/// What a change leaves.
fn result(access: &Access) -> Bytes {
    match (access.action, access.runs.first()) {
        (Action::Fetch(operation), Some(run)) => {
            element::accumulate(operation, run.basic, &access.fetched, &access.operand).into()
        }
        (Action::CompareAndSwap, _) => access.operand[..access.fetched.len()].into(),
        _ => access.operand.clone(),
    }
}
