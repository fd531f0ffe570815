//! One-sided calls: the runner's part around them, and the judging of windows after a case.

use anyhow::Result;
use mpispec::judge::{Machine, Windows};
use mpispec::model::order::Order;
use mpispec::plan::{OneSided, Op, Var};
use mpispec::problem::Problem;
use rustc_hash::FxHashMap;

use super::{Executor, Progress};
use crate::job::coordinator::Coordinator;
use crate::mpi::window_memory;

struct Variables<'a>(&'a mut FxHashMap<Var, i64>);

impl Machine for Variables<'_> {
    fn get(&self, var: Var) -> usize {
        self.0[&var] as usize
    }

    fn set(&mut self, var: Var, value: usize) {
        self.0.insert(var, value as i64);
    }

    fn load(&self, address: usize, into: &mut [u8]) {
        window_memory::load(address, into);
    }

    fn store(&mut self, address: usize, bytes: &[u8]) {
        window_memory::store(address, bytes);
    }
}

impl Executor<'_> {
    pub(super) fn one_sided(&mut self, op: &Op, effect: &OneSided) {
        let Some(windows) = &mut self.windows else { return };
        let result =
            windows.apply(&op.span, effect, &mut Variables(&mut self.vars), &mut self.timeline);
        self.note_windows(result);
    }

    /// The request is complete, and is not one of a transfer.
    pub(super) fn complete_access(&mut self, request: Var) {
        let Some(windows) = &mut self.windows else { return };
        let result = windows.complete(request, &self.timeline);
        self.note_windows(result);
    }

    fn note_windows(&mut self, result: Result<(), Problem>) {
        if let Some(failure) = self.windows.as_mut().and_then(Windows::take_failure) {
            self.outcome.failure.get_or_insert(failure);
        }
        self.note(&(0..0), result.map_err(Into::into));
    }

    /// Repeats a call until its flag is true.
    pub(super) fn poll(&mut self, op: &Op) -> Progress {
        loop {
            let mut call = self.prepare(op, None)?;
            let error = self.invoke(op, &mut call.frame)?;
            if error.is_some()
                || call.first_array().is_none_or(|flag| call.frame.read(flag, 0) != 0)
            {
                return self.conclude(op, &call, error);
            }
            std::thread::yield_now();
        }
    }

    /// Tells each target of the accesses to it, and judges this rank's windows. All ranks must
    /// call it together. False if the case has none.
    pub fn judge_windows(&mut self, coordinator: &Coordinator) -> Result<bool> {
        let Some(windows) = &mut self.windows else { return Ok(false) };
        let (rank, size) = (coordinator.rank(), coordinator.size());
        let timelines = coordinator.share(Some(std::mem::take(&mut self.timeline.ticks)))?;
        let timelines: Vec<_> = timelines.into_iter().map(|(_, ticks)| ticks).collect();
        let mut by_target = windows.take_entries(size);
        let mut entries = std::mem::take(&mut by_target[rank]);
        for shift in 1..size {
            let (to, from) = ((rank + shift) % size, (rank + size - shift) % size);
            let told = coordinator
                .exchange(Some((to, &std::mem::take(&mut by_target[to]))), Some(from))?;
            entries.extend(told.into_iter().flatten());
        }
        let result = windows.judge(entries, &Order::new(&timelines), &mut self.outcome);
        self.note_windows(result);
        Ok(true)
    }
}
