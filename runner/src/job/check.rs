//! The proof that the cases of a job that `mpirun` started are valid. Its ranks share the work.

use std::rc::Rc;

use anyhow::Result;
use mpispec::diagnostic::Diagnostic;
use mpispec::spec::Spec;
use mpispec::world::{Thoroughness, check_case};

use super::Coordinator;
use super::options::Options;
use super::plan::{CHECK_WORK, Plan, Setting, Task, full_name, unfinished_check};

/// After so many cases for each rank, all learn whether one was invalid.
const ROUND: usize = 16;

/// One rank's part: every `size`-th case.
pub struct Check {
    pub tasks: Vec<Task>,
    rank: usize,
    size: usize,
    /// The first of its cases that is left.
    next: usize,
    invalid: Option<Diagnostic>,
    unfinished: Vec<String>,
}

impl Check {
    pub fn new(
        options: &Options,
        (specs, setting): &(Vec<Rc<Spec>>, Setting),
        rank: usize,
        size: usize,
    ) -> Result<Self> {
        let tasks = Plan::new(options, specs, setting, size)?.tasks;
        Ok(Self { tasks, rank, size, next: rank, invalid: None, unfinished: Vec::new() })
    }

    /// With fewer cases than ranks, the others would only wait for the check. This makes it while
    /// the launcher is still starting them.
    pub fn get_ahead(mut self) -> Self {
        if self.tasks.len() < self.size {
            self.work_until(self.tasks.len());
        }
        self
    }

    pub fn is_for(&self, coordinator: &Coordinator) -> bool {
        (self.rank, self.size) == (coordinator.rank(), coordinator.size())
    }

    fn work_until(&mut self, end: usize) {
        while let Some(Task { case, .. }) = self.tasks.get(self.next).filter(|_| self.next < end) {
            match check_case(case, CHECK_WORK) {
                Ok(Thoroughness::Unfinished) => self.unfinished.push(full_name(case)),
                Ok(_) => {}
                Err(problem) => _ = self.invalid.get_or_insert_with(|| case.spec.explain(problem)),
            }
            self.next += self.size;
        }
    }

    /// The same on all ranks, which must call it together.
    pub fn refusal(
        &mut self,
        coordinator: &Coordinator,
        begin_round: impl Fn(),
    ) -> Result<Option<Diagnostic>> {
        for start in (0..self.tasks.len()).step_by(ROUND * self.size) {
            begin_round();
            self.work_until(start + ROUND * self.size);
            let first = coordinator.gather(self.invalid.take())?.into_iter().next();
            coordinator.doze();
            if let Some((_, invalid)) = coordinator.broadcast(first)? {
                return Ok(Some(invalid));
            }
        }
        Ok(None)
    }

    /// On rank 0, a word on the cases that were too long. All ranks must call it together.
    pub fn note(&self, coordinator: &Coordinator) -> Result<Option<String>> {
        let own = self.unfinished.first().map(|name| (self.unfinished.len(), name.clone()));
        let all = coordinator.gather(own)?;
        let cases = all.iter().map(|(_, (cases, _))| cases).sum();
        Ok(all.first().map(|(_, (_, example))| unfinished_check(cases, example)))
    }
}
