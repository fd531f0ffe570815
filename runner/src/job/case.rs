//! Runs one case on all ranks, and brings its result to rank 0.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Instant;

use anyhow::Result;
use mpispec::calls::Needs;
use mpispec::judge::{RankOutcome, Readings, case_result};
use mpispec::plan::Case;
use mpispec::report::event::CaseResult;

use super::Job;
use super::folder::{Word, leave_word};
use super::lacking::{first_missing, has_every_function, lacks};
use super::position::{self, Stage};
use crate::execute::Executor;

/// What the job can do after a case.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum After {
    GoOn,
    /// A rank stopped halfway, so the library's state is unknown.
    Tainted,
    Finalized,
}

/// A wrong result is often the cause of a later hang or crash, whose report must have it.
pub fn keep_failure(outcome: &RankOutcome) {
    leave_word(Word::Outcome(outcome.clone())).ok();
}

/// The rank has made its last call of the case, and may now wait for the others for ever.
pub fn end_steps(outcome: &RankOutcome) {
    // If the word is lost, the case reads as a hang.
    let has_told = outcome.abandoned && leave_word(Word::Outcome(outcome.clone())).is_ok();
    position::reach(if has_told { Stage::Abandoned } else { Stage::Waiting });
}

impl Job {
    /// On rank 0 the result is the whole case's, unless a step has ended MPI.
    pub fn run_case(&mut self, case: &Rc<Case>) -> Result<(CaseResult, After)> {
        let (began, rank) = (Instant::now(), self.coordinator.rank());
        if let Some(reason) = self.missing_function(case)? {
            return Ok((
                case_result(case, &[(0, RankOutcome { skip: Some(reason), ..Default::default() })]),
                After::GoOn,
            ));
        }
        let mut executor = Executor::new(case.clone(), rank, self.seed, &mut self.shop)
            .map_err(|p| case.spec.explain(p))?;
        self.meter.run(case, &mut executor, &self.coordinator)?;
        let own =
            |executor: &Executor| Some(executor.outcome.clone()).filter(|own| !own.is_clean());
        let finalized = executor.finalized;
        if finalized {
            leave_word(Word::Outcome(executor.outcome.clone()))?;
        }
        // Only rank 0 needs them all, and they grow with the square of the size.
        let readings = executor.outcome.readings.take_if(|_| !finalized);
        let mut outcomes: Vec<_> = match finalized {
            true => own(&executor).map(|own| (rank, own)).into_iter().collect(),
            false => self.coordinator.share(own(&executor))?,
        };
        let is_whole = !finalized && !outcomes.iter().any(|(_, outcome)| outcome.abandoned);
        if is_whole && case.phase().traits.needs.has(Needs::WINDOWS) {
            outcomes = position::with_more_time(|| {
                executor.judge_windows(&self.coordinator)?;
                self.coordinator.share(own(&executor))
            })?;
        }
        let is_idle = executor.is_idle();
        executor.close();
        let is_tainted = !finalized && !is_whole && !self.stopped_together(is_idle, &outcomes)?;
        if let Some(invalid) = outcomes.iter().find_map(|(_, outcome)| outcome.invalid.clone()) {
            return Err(invalid.into());
        }
        let after = match is_tainted {
            _ if finalized => After::Finalized,
            true => After::Tainted,
            false => After::GoOn,
        };
        let result = match finalized || case.phase().watch.probes.is_empty() {
            true => case_result(case, &outcomes),
            false => position::with_more_time(|| self.judge_counters(case, outcomes, readings))?,
        };
        Ok((CaseResult { seconds: began.elapsed().as_secs_f64(), ..result }, after))
    }

    /// On the other ranks, only the verdict is rank 0's.
    fn judge_counters(
        &self,
        case: &Case,
        outcomes: Vec<(usize, RankOutcome)>,
        readings: Option<Readings>,
    ) -> Result<CaseResult> {
        let mut outcomes = BTreeMap::from_iter(outcomes);
        for (rank, readings) in self.coordinator.gather(readings)? {
            outcomes.entry(rank).or_default().readings = Some(readings);
        }
        let result = case_result(case, &Vec::from_iter(outcomes));
        self.coordinator.doze();
        Ok(CaseResult { verdict: self.coordinator.broadcast(result.verdict)?, ..result })
    }

    /// Whether every rank gave up at the same step with nothing open, which leaves no harm behind.
    fn stopped_together(&self, is_idle: bool, outcomes: &[(usize, RankOutcome)]) -> Result<bool> {
        let abandoned = outcomes.iter().filter(|(_, outcome)| outcome.abandoned).count();
        if abandoned < self.coordinator.size() {
            return Ok(false);
        }
        let steps = self.coordinator.share(Some((position::current_step(), is_idle)))?;
        Ok(steps.iter().all(|(_, step)| *step == (steps[0].1.0, true)))
    }

    /// All ranks must skip together, so where the phase could need a function that the library
    /// lacks, each plans the case first to see whether it does.
    fn missing_function(&mut self, case: &Rc<Case>) -> Result<Option<String>> {
        let functions = &mut self.shop.functions;
        if has_every_function(case, functions) {
            return Ok(None);
        }
        let missing = first_missing(case, self.coordinator.rank(), self.seed, functions);
        Ok(self.coordinator.share(missing.map(lacks))?.into_iter().next().map(|(_, reason)| reason))
    }
}
