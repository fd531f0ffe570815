//! One-sided calls: the runner's part around them, and the judging of windows after a case.

use anyhow::{Result, anyhow};
use mpispec::judge::{Hearing, Machine, Parcel, Windows};
use mpispec::plan::{OneSided, Op, Var};
use mpispec::problem::Problem;
use mpispec::world::{Thoroughness, check_case};
use rustc_hash::FxHashMap;

use super::Executor;
use crate::job::coordinator::Coordinator;
use crate::job::plan::CHECK_WORK;
use crate::mpi::window_memory;

pub struct Variables<'a>(pub &'a mut FxHashMap<Var, i64>);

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

    pub(super) fn note_windows(&mut self, result: Result<(), Problem>) {
        if let Some(failure) = self.windows.as_mut().and_then(Windows::take_failure) {
            self.fail(failure);
        }
        self.note(&(0..0), result.map_err(Into::into));
    }

    /// Tells each target of the accesses to it, and judges this rank's windows. All ranks must
    /// call it together.
    pub fn judge_windows(&mut self, coordinator: &Coordinator) -> Result<()> {
        let Some(windows) = self.windows.take() else { return Ok(()) };
        let mut hearing =
            Hearing::new(windows, std::mem::take(&mut self.timeline), coordinator.size());
        exchange_parcels(&mut hearing, coordinator)?;
        let is_valid = || matches!(check_case(&self.case, CHECK_WORK), Ok(Thoroughness::Whole));
        let result = hearing.judge(&mut self.outcome, is_valid);
        self.note_windows(result);
        Ok(())
    }
}

/// One pair of ranks at a time, so that a rank holds one parcel each way.
fn exchange_parcels(hearing: &mut Hearing, coordinator: &Coordinator) -> Result<()> {
    let (rank, size) = (coordinator.rank(), coordinator.size());
    for shift in 0..size {
        let (mut to, mut from) = (Some((rank + shift) % size), Some((rank + size - shift) % size));
        let mut sent = 0;
        while to.is_some() || from.is_some() {
            let out = to.map(|to| hearing.parcel(to, &mut sent)).transpose();
            let out = out.map_err(|problem| anyhow!("{}", problem.message()))?;
            let (dest, has_more) = (to, |parcel: &Parcel| !parcel.is_last);
            to = to.filter(|_| out.as_ref().is_some_and(has_more));
            let told = if shift == 0 {
                out
            } else {
                coordinator.exchange(dest.zip(out.as_ref()), from)?
            };
            if let Some((source, parcel)) = from.zip(told) {
                from = has_more(&parcel).then_some(source);
                hearing.accept(source, parcel);
            }
        }
    }
    Ok(())
}
