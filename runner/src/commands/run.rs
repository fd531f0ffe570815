//! `mpirun runner SPEC...`: runs specs in the job that this process is a rank of.

use std::collections::HashSet;
use std::process::ExitCode;
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use mpispec::diagnostic::Diagnostic;
use mpispec::report::text::counted;
use mpispec::spec::Spec;

use super::{diagnose, print_error};
use crate::job::folder::{Ending, Folder, Remains, Seat};
use crate::job::follower::{Follower, News};
use crate::job::guard::{Guard, Start};
use crate::job::launched::{Launched, let_others_exit};
use crate::job::options::Options;
use crate::job::plan::{Plan, Setting, choose_setting, may_fail};
use crate::job::position::Stage;
use crate::job::postmortem::{Postmortem, is_only_interrupted};
use crate::job::results::{Results, own_name, skipped};
use crate::job::waiting::wait_until;
use crate::job::worker::Work;
use crate::mpi;

/// How long a rank waits for another's files, or for its last lines, once the job has gone wrong.
const GRACE: Duration = Duration::from_secs(3);

pub fn run(options: Options) -> Result<ExitCode> {
    let launched = Launched::get();
    if let Err(mismatch) = mpi::check_headers() {
        return Ok(launched.refuse_for_host(|| print_error(&mismatch)));
    }
    let mut results = None;
    let loaded = (|| {
        let specs = options.load()?;
        let setting = choose_setting(&options.selection, &specs, launched.size)?;
        results = (launched.rank == 0).then(|| Results::new(&options)).transpose()?;
        Ok((specs, setting))
    })()
    .map_err(diagnose);
    let mut guard = Guard::spawn(&Work::Direct { options: &options, loaded: &loaded })?;
    let (seat, failed_start) = match guard.start(None) {
        Start::Seated(seat) => (seat, None),
        Start::Refused { rank: 0, reason } => return Ok(launched.refuse(|| print_error(&reason))),
        Start::Refused { .. } => return Ok(ExitCode::SUCCESS),
        Start::Failed(ending) => {
            if let Err(reason) = Launched::check_vendor() {
                return Ok(launched.refuse(|| print_error(&reason)));
            }
            let folder = Folder::create_in(&std::env::temp_dir())?;
            let Launched { rank, size, .. } = launched;
            (Seat { rank, size, folder, is_shared: false }, Some(ending))
        }
    };
    let code = match loaded {
        Err(error) => Ok(launched.refuse(|| print_error(&error))),
        Ok((specs, setting)) => {
            let rank = Rank { options: &options, specs, setting, seat: &seat, failed_start };
            match seat.rank {
                0 => rank.report(&mut guard, results),
                _ => rank.stand_by(&mut guard),
            }
        }
    };
    // Before the others learn that they may exit, and the launcher kills what is left.
    let code = code.unwrap_or_else(|error| {
        print_error(&diagnose(error));
        ExitCode::from(2)
    });
    if code != ExitCode::SUCCESS && seat.is_shared {
        let_others_exit(GRACE);
    }
    if seat.rank == 0 || !seat.is_shared {
        seat.folder.remove();
    }
    if code == ExitCode::SUCCESS {
        guard.exit(0);
    }
    Ok(code)
}

struct Rank<'a> {
    options: &'a Options,
    specs: Vec<Rc<Spec>>,
    setting: Setting,
    seat: &'a Seat,
    /// How the worker ended, if that was before MPI had started.
    failed_start: Option<Ending>,
}

impl Rank<'_> {
    fn plan(&self) -> Result<Plan> {
        Plan::new(self.options, &self.specs, &self.setting, self.seat.size)
    }

    fn watch(&self, guard: &mut Guard, meanwhile: impl FnMut()) -> Ending {
        let Seat { rank, folder, .. } = self.seat;
        self.failed_start.inspect(|ending| folder.put_ending(*rank, *ending, &guard.position));
        self.failed_start.unwrap_or_else(|| guard.watch(self.seat, meanwhile))
    }

    /// Rank 0's part.
    fn report(&self, guard: &mut Guard, results: Option<Results>) -> Result<ExitCode> {
        let Seat { folder, size, is_shared, .. } = self.seat;
        let mut results = results.map_or_else(|| Results::new(self.options), Ok)?;
        let heard = if *is_shared { *size } else { 1 };
        // A rank that finds the folder gone cannot tell that it has finished, and exits with 1.
        let await_all = |patience| folder.await_endings(heard, patience);
        let mut plan = self.plan().inspect_err(|_| {
            self.watch(guard, || {});
            await_all(GRACE);
        })?;
        let (tasks, seed) = (std::mem::take(&mut plan.tasks), self.options.conduct.seed);
        let mut follower = Follower::new(folder.clone(), tasks, seed, results.library.clone());
        let (mut plan, mut error) = (Some(plan), None);
        // Nothing is printed while a spec may still be refused.
        let mut tell = |results: &mut Results, news: Vec<News>| {
            plan.take().inspect(|plan| self.announce(results, plan));
            for news in news {
                match news {
                    News::Result(finished) => results.add(&finished.case, finished.result),
                    News::Note(note) => results.note(note),
                }
            }
        };
        let ending = self.watch(guard, || match follower.poll() {
            Err(refusal) => error = error.take().or(Some(refusal)),
            Ok(news) if !news.is_empty() || has_begun(folder) => tell(&mut results, news),
            Ok(_) => {}
        });
        let patience = match ending {
            Ending::Finished => self.options.conduct.setup_timeout() + GRACE,
            // The launcher's SIGKILL is on its way.
            Ending::Interrupted => GRACE / 10,
            _ => GRACE,
        };
        await_all(patience);
        error.map_or(Ok(()), Err)?;
        let ranks: Vec<Remains> = (0..heard).map(|rank| folder.remains(rank)).collect();
        let is_interrupted =
            is_only_interrupted(&ranks) && !ranks.iter().all(Remains::has_finished);
        let interruption = is_interrupted.then(|| follower.whereabouts(&ranks)).flatten();
        let end = if is_interrupted { follower.abandon()? } else { follower.conclude(&ranks)? };
        tell(&mut results, end.news);
        if let Some((fatal, _)) = end.fatal {
            results.add(&fatal.case, fatal.result);
        }
        if heard < *size {
            results.note(
                "the ranks share no folder, so on crashes, hangs and what follows MPI_Finalize this \
                 report has only rank 0's word; the others print their own"
                    .to_owned(),
            );
        }
        if let Some(place) = interruption {
            results.note(format!("the job was interrupted, or the library aborted it, in {place}"));
        } else if !end.unrun.is_empty() {
            let why = match self.options.fail_fast && results.has_failure {
                true => "--fail-fast stopped the job",
                false => "this job cannot go on; `runner test` resumes in a new one",
            };
            results.note(format!("{} not run: {why}", counted(end.unrun.len(), "case")));
        }
        results.finish()
    }

    fn announce(&self, results: &mut Results, plan: &Plan) {
        let cases = plan.chosen.iter().map(|chosen| chosen.cases.len()).sum();
        let rerun = ["mpirun", "-n", "{ranks}", &own_name()];
        results.start(self.options, cases, &rerun, self.setting.clone());
        let partial: HashSet<_> = plan.left_out.iter().map(|(case, _)| &case.spec.path).collect();
        for chosen in &plan.chosen {
            results.announce(chosen, !partial.contains(&chosen.spec.path));
        }
        for (case, why) in &plan.left_out {
            results.add(case, skipped(case, (*why).to_owned()));
        }
    }

    /// The part of every other rank.
    fn stand_by(&self, guard: &mut Guard) -> Result<ExitCode> {
        let Seat { rank, folder, is_shared, .. } = self.seat;
        let ending = self.watch(guard, || {});
        // MPICH's launcher may only keep the status of the first rank that exits unfinalized.
        let mut failed = guard.position.failed || ending != Ending::Finished;
        if !failed && (*is_shared || folder.remains(*rank).word.is_none()) {
            return Ok(ExitCode::SUCCESS);
        }
        // The launcher kills rank 0, report written or not, as soon as this rank exits.
        if *is_shared {
            let is_invalid = folder.remains(*rank).invalid().is_some();
            wait_until(self.options.conduct.setup_timeout() + GRACE, || !folder.exists());
            if is_invalid {
                return Ok(ExitCode::from(2));
            }
        } else {
            failed |= self.speak_alone(folder.remains(*rank))?;
            std::thread::sleep(if failed { GRACE } else { Duration::ZERO });
        }
        Ok(ExitCode::from(u8::from(failed)))
    }

    /// Prints what rank 0 cannot know. Returns whether that was a failure.
    fn speak_alone(&self, remains: Remains) -> Result<bool> {
        if let Some(invalid) = remains.invalid() {
            return Err(invalid.into());
        }
        let (ranks, tasks) = ([remains], self.plan()?.tasks);
        let (stage, at) = (ranks[0].position.stage, ranks[0].position.case);
        let Some(last) = tasks.len().checked_sub(1) else { return Ok(false) };
        let (serial, seed) = (at.min(last), self.options.conduct.seed);
        let case = &tasks[serial].case;
        if stage == Stage::Leaving || is_only_interrupted(&ranks) && ranks[0].word.is_none() {
            return Ok(false);
        }
        let (result, _) = Postmortem { case, serial, seed, ranks: &ranks }.verdict();
        for finding in &result.findings {
            let message = format!("{} in `{}`", result.verdict.name(), case.label());
            print_error(&match finding.at.clone() {
                Some(at) => Diagnostic::new(message).at(at, &finding.message),
                None => Diagnostic::new(message).note(&finding.message),
            });
        }
        Ok(result.verdict.is_failure() && !may_fail(case, &mpi::identify()))
    }
}

fn has_begun(folder: &Folder) -> bool {
    folder.position(0).is_some_and(|position| position.stage == Stage::Steps)
}
