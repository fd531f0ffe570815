//! `runner test`: sorts cases into jobs, launches them, and resumes after each that ends early.

mod causes;
mod check;
mod launcher;
mod running;

use std::collections::VecDeque;
use std::rc::Rc;

use anyhow::Result;
use mpispec::diagnostic::Diagnostic;
use mpispec::plan::Case;
use mpispec::report::event::{CaseResult, Verdict};
use mpispec::report::record::grouped;
use mpispec::report::text::counted;

pub use check::check;
pub use launcher::Launcher;

use crate::job::folder::Remains;
use crate::job::follower::{Conclusion, Finished, Follower, News};
use crate::job::options::Options;
use crate::job::orders::REFUSAL;
use crate::job::plan::{Task, finalizes, may_fail, suspicion};
use crate::job::position::Stage;
use crate::job::results::{Results, skipped};
use crate::job::waiting::TICK;
use crate::mpi::Functions;
use crate::os;
use crate::selection::Chosen;
use causes::Causes;
use running::Running;

/// Cases that can share a job.
#[derive(Default)]
struct Batch {
    cases: Vec<Rc<Case>>,
    /// The failure of its one case, which this job is to confirm.
    doubted: Option<Finished>,
    /// The job before ended inside `MPI_Init`.
    has_failed_to_start: bool,
}

struct Launch {
    running: Running,
    follower: Follower,
    /// Without its cases, which the follower has.
    batch: Batch,
}

pub struct Suite<'a> {
    options: &'a Options,
    launcher: &'a Launcher,
    results: &'a mut Results,
    causes: Causes,
    queue: VecDeque<Batch>,
    /// `--fail-fast` has seen its failure.
    is_stopping: bool,
    /// Some job has got through `MPI_Init`.
    has_started_any: bool,
}

impl<'a> Suite<'a> {
    pub fn new(
        options: &'a Options,
        launcher: &'a Launcher,
        results: &'a mut Results,
        chosen: &[Chosen],
    ) -> Self {
        let library = &results.library;
        let cases = chosen.iter().flat_map(|it| &it.cases).filter(|case| case.skip.is_none());
        // Cases that may fail run apart, so that the damage they do is not taken for a new failure.
        let functions = &mut Functions::default();
        let keyed = cases.enumerate().map(|(at, case)| {
            let alone = finalizes(case).then_some(at);
            ((case.size, case.env(), suspicion(case, library, functions), alone), case.clone())
        });
        let batches =
            grouped(keyed).into_iter().map(|(_, cases)| Batch { cases, ..Batch::default() });
        let (queue, causes) = (batches.collect(), Causes::new(library.clone()));
        Self {
            options,
            launcher,
            results,
            causes,
            queue,
            is_stopping: false,
            has_started_any: false,
        }
    }

    pub fn run(mut self) -> Result<()> {
        os::defer_interrupts();
        let mut launches = Vec::new();
        let outcome = self.drive(&mut launches);
        let stopped: Vec<_> = launches.into_iter().map(|launch| self.stop(launch)).collect();
        for doubted in std::mem::take(&mut self.queue).into_iter().filter_map(|it| it.doubted) {
            self.results.add(&doubted.case, doubted.result);
        }
        outcome.and(stopped.into_iter().collect())
    }

    fn drive(&mut self, launches: &mut Vec<Launch>) -> Result<()> {
        loop {
            while launches.len() < self.launcher.jobs
                && let Some(launch) = self.launch_next()?
            {
                launches.push(launch);
            }
            if launches.is_empty() {
                if self.is_stopping {
                    self.results.note("--fail-fast stopped the run".to_owned());
                }
                return Ok(());
            }
            if os::pause(TICK) {
                for Launch { running, follower, .. } in launches {
                    let place = running.remains().and_then(|ranks| follower.whereabouts(&ranks));
                    let place = place.map(|place| format!(" in {place}")).unwrap_or_default();
                    self.results.note(format!("interrupted{place}"));
                }
                return Ok(());
            }
            for at in (0..launches.len()).rev() {
                let Launch { running, follower, batch } = &mut launches[at];
                follower.poll()?.into_iter().for_each(|news| self.hear(news, batch));
                if running.is_over(follower.done) {
                    self.conclude(launches.remove(at))?;
                } else if self.is_stopping
                    && batch.doubted.is_none()
                    && !running.folder.is_stopped()
                {
                    self.stop(launches.remove(at))?;
                }
            }
        }
    }

    fn launch_next(&mut self) -> Result<Option<Launch>> {
        let (conduct, library) = (self.options.conduct, self.results.library.clone());
        while let Some(mut batch) = self.queue.pop_front() {
            if self.is_stopping && batch.doubted.is_none() {
                continue;
            }
            let mut tasks = Vec::new();
            for case in std::mem::take(&mut batch.cases) {
                if let Some(why) =
                    self.causes.reason_to_skip(&case).filter(|_| batch.doubted.is_none())
                {
                    self.results.add(&case, skipped(&case, why));
                    continue;
                }
                let mut task = Task::new(&case, &conduct, &library);
                if self.causes.is_likely_to_hang(&case) {
                    task.timeout = task.timeout.min(conduct.short_timeout());
                }
                tasks.push(task);
            }
            if tasks.is_empty() {
                continue;
            }
            return match Running::launch(self.launcher, &tasks, conduct, &library) {
                Ok(running) => {
                    let follower =
                        Follower::new(running.folder.clone(), tasks, conduct.seed, library);
                    Ok(Some(Launch { running, follower, batch }))
                }
                Err(error) => {
                    self.queue.push_front(batch);
                    Err(error)
                }
            };
        }
        Ok(None)
    }

    fn hear(&mut self, news: News, batch: &mut Batch) {
        let mut finished = match news {
            News::Note(note) => return self.results.note(note),
            News::Result(finished) => finished,
        };
        if let Some(doubted) = batch.doubted.take() {
            return self.results.add(&finished.case, compare(doubted, finished.result));
        }
        let is_new = finished.result.verdict.is_failure()
            && !may_fail(&finished.case, &self.results.library);
        let is_too_late = self.is_stopping;
        self.is_stopping |= is_new && self.options.fail_fast;
        if is_new && finished.serial > 0 {
            if !is_too_late && self.causes.may_confirm(&finished.case) {
                let cases = vec![finished.case.clone()];
                let doubted = Some(finished);
                return self.queue.push_front(Batch { cases, doubted, ..Batch::default() });
            }
            finished.result.notes.insert(0, "not run again alone, as other failures were".into());
        }
        self.results.add(&finished.case, finished.result);
    }

    fn stop(&mut self, Launch { mut running, follower, mut batch }: Launch) -> Result<()> {
        running.end();
        let end = follower.abandon();
        if let Some(doubted) = batch.doubted.take() {
            self.results.add(&doubted.case, doubted.result);
        } else {
            end?.news.into_iter().for_each(|news| self.hear(news, &mut batch));
        }
        Ok(())
    }

    fn conclude(&mut self, Launch { running, follower, mut batch }: Launch) -> Result<()> {
        let outcome = self.settle(&running, follower, &mut batch);
        if let Some(doubted) = batch.doubted {
            self.results.add(&doubted.case, doubted.result);
        }
        outcome
    }

    fn settle(&mut self, running: &Running, follower: Follower, batch: &mut Batch) -> Result<()> {
        if let Some(refusal) = running.folder.get::<Diagnostic>(REFUSAL) {
            return Err(refusal.into());
        }
        let Some(ranks) = running.remains() else {
            let cases = follower.abandon()?.unrun;
            let size = counted(cases[0].size, "rank");
            let message = format!("`{}` did not start a job of {size}", self.launcher);
            let output = running.output().unwrap_or("it printed nothing".to_owned());
            if !self.has_started_any {
                return Err(Diagnostic::new(message).note(output).into());
            }
            let lost = counted(cases.len(), "case");
            self.results.note(format!("{lost} not run: {message}; {output}"));
            return Ok(());
        };
        let failed_to_start = ranks.iter().all(|it| it.position.stage == Stage::Starting);
        self.has_started_any |= !failed_to_start;
        if failed_to_start && follower.has_setting() && ranks.iter().all(Remains::has_left_in_order)
        {
            // MPICH exits on a value that it does not know. So does a library that never starts.
            if self.has_started_any {
                let why = "MPI_Init refuses its `[env]`";
                for case in follower.abandon()?.unrun {
                    self.results.add(&case, skipped(&case, why.to_owned()));
                }
                running
                    .output()
                    .into_iter()
                    .for_each(|it| self.results.note(format!("{why}; {it}")));
                return Ok(());
            } else if !batch.has_failed_to_start && !self.queue.is_empty() {
                let cases = follower.abandon()?.unrun;
                self.queue.push_back(Batch { cases, doubted: None, has_failed_to_start: true });
                return Ok(());
            }
        }
        let Conclusion { news, fatal, tainted, mut unrun } = follower.conclude(&ranks)?;
        if let Some(case) = tainted.filter(|_| self.results.has_failure) {
            self.causes.charge(&case, Verdict::Fail, None);
        }
        let mut rest = Batch { has_failed_to_start: failed_to_start, ..Batch::default() };
        let mut fatal = fatal.map(|(mut fatal, function)| {
            fatal.result.notes.extend(running.output());
            if batch.doubted.is_none() && !failed_to_start {
                self.causes.charge(&fatal.case, fatal.result.verdict, function);
            }
            fatal
        });
        // Twice in a row: no case of this batch will ever run.
        if let Some(fatal) = fatal.as_mut().filter(|_| failed_to_start && batch.has_failed_to_start)
        {
            for case in unrun.drain(..) {
                self.results.add(&case, skipped(&case, "MPI_Init fails in its job".to_owned()));
            }
            fatal.result.notes.insert(0, "this happened in two jobs in a row".to_owned());
        }
        if batch.doubted.is_none() && !unrun.is_empty() {
            rest.cases = unrun;
            self.queue.push_front(rest);
        }
        news.into_iter().chain(fatal.map(News::Result)).for_each(|news| self.hear(news, batch));
        Ok(())
    }
}

/// The verdict on a case that failed among others and was then run alone.
fn compare(
    Finished { result: mut first, serial, .. }: Finished,
    mut alone: CaseResult,
) -> CaseResult {
    if alone.verdict == first.verdict {
        alone.notes.insert(0, "confirmed alone in a fresh job".to_owned());
        return alone;
    }
    let note = match alone.verdict {
        Verdict::Fail | Verdict::Crash | Verdict::Hang => {
            let finding = alone.findings.first().map_or("", |finding| &finding.message);
            format!("alone in a fresh job it is a {}: {finding}", alone.verdict.name())
        }
        _ => format!(
            "it passes alone in a fresh job, so the rerun below may pass: the failure comes and \
             goes, or needs the {} that ran before it",
            counted(serial, "case")
        ),
    };
    first.notes.insert(0, note);
    first
}
