//! The process of a rank that calls MPI.

use std::io::{PipeWriter, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use anyhow::Result;
use mpispec::diagnostic::Diagnostic;
use mpispec::judge::RankOutcome;
use mpispec::report::event::Library;
use mpispec::spec::Spec;

use super::check::Check;
use super::folder::{Entry, Folder, Journal, Seat, Word, leave_word};
use super::launched::{self, Launched};
use super::options::{Conduct, Options};
use super::orders::{Orders, SEGMENTS};
use super::plan::{Setting, Task, may_fail};
use super::position::{self, Stage};
use super::results::skipped;
use super::settings::Doubts;
use super::{After, Coordinator, Job};
use crate::commands::diagnose;
use crate::mpi::{self, Session};

pub enum Work<'a> {
    /// From the command line. Specs that this rank could not load are an error of the whole job.
    Direct {
        options: &'a Options,
        loaded: &'a Result<(Vec<Rc<Spec>>, Setting), Diagnostic>,
    },
    Ordered {
        orders: &'a Orders,
        folder: &'a Folder,
    },
}

impl Work<'_> {
    pub fn conduct(&self) -> Conduct {
        match self {
            Self::Direct { options, .. } => options.conduct,
            Self::Ordered { orders, .. } => orders.conduct,
        }
    }

    fn setting(&self) -> &[(String, String)] {
        match self {
            Self::Direct { loaded, .. } => loaded.as_ref().map_or(&[], |(_, setting)| setting),
            Self::Ordered { orders, .. } => &orders.setting,
        }
    }

    /// For the rank and the size that the launcher has named, which MPI has yet to confirm.
    fn early_check(&self) -> Option<Check> {
        let Self::Direct { options, loaded: Ok(loaded) } = self else { return None };
        let Launched { rank, size, .. } = Launched::get();
        Check::new(options, loaded, rank, size).ok().map(Check::get_ahead)
    }
}

/// Returns the process's exit status.
pub fn run(work: &Work, mut guard: PipeWriter) -> i32 {
    let conduct = work.conduct();
    if mpi::identify().name == "Open MPI" {
        // It only prints a backtrace for signals that nobody else handles.
        crate::os::default_fault_signals();
    }
    // After a panic it is made anew, where the runner can take the blame for one.
    let early = catch_unwind(AssertUnwindSafe(|| work.early_check())).ok().flatten();
    let start = || -> Result<_> {
        let yields = conduct.yields || launched::is_crowded();
        let session = launched::with_longer_sleeps(|| Session::start(work.setting(), yields))?;
        let coordinator = Coordinator { session };
        let greeting = work.find_seat(&coordinator)?;
        guard.write_all(&postcard::to_stdvec(&(coordinator.rank(), &greeting))?)?;
        Ok((coordinator, greeting))
    };
    let (coordinator, seat) = match { start }() {
        Ok((coordinator, Ok(seat))) => (coordinator, seat),
        Ok((coordinator, Err(_))) => return i32::from(coordinator.session.finalize().is_err()),
        Err(error) => {
            eprintln!("{error:#}");
            return 1;
        }
    };
    let print = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        leave_word(Word::Broke(format!("a defect of the runner itself: it {panic}"))).ok();
        print(panic);
    }));
    let job = Job {
        coordinator,
        seed: conduct.seed,
        shop: Default::default(),
        meter: Default::default(),
        seat,
    };
    let Err(error) = Worker::new(job, conduct).and_then(|worker| worker.run(work, early)) else {
        position::reach(Stage::Done);
        return 0;
    };
    leave_word(Word::Broke(format!("{error:#}"))).ok();
    1
}

struct Worker {
    job: Job,
    conduct: Conduct,
    library: Library,
    /// On rank 0.
    journal: Option<Journal>,
    /// How many cases are over.
    done: usize,
    doubts: Doubts,
}

impl Worker {
    fn new(job: Job, conduct: Conduct) -> Result<Self> {
        let journal = (job.seat.rank == 0).then(|| job.seat.folder.journal()).transpose()?;
        Ok(Self {
            job,
            conduct,
            library: mpi::identify(),
            journal,
            done: 0,
            doubts: Doubts::default(),
        })
    }

    fn write(&mut self, entry: Entry) -> Result<()> {
        self.journal.as_mut().map_or(Ok(()), |journal| journal.write(&entry))
    }

    fn begin(&self, stage: Stage) {
        position::begin(stage, self.done, self.conduct.setup_timeout());
    }

    fn run(mut self, work: &Work, early: Option<Check>) -> Result<()> {
        match self.run_all(work, early) {
            Ok(After::Finalized) => return Ok(()),
            Ok(After::GoOn) => self.begin(Stage::Finalizing),
            Ok(After::Tainted) => {
                self.write(Entry::Tainted)?;
                position::begin(Stage::Leaving, self.done - 1, self.conduct.grace());
            }
            // A bad spec. MPICH's launcher would replace the exit status of unfinalized ranks.
            Err(error) => {
                let invalid = Some(error.downcast()?);
                leave_word(Word::Outcome(RankOutcome { invalid, ..Default::default() }))?;
                position::begin(Stage::Leaving, position::current_case(), self.conduct.grace());
                self.job.coordinator.session.finalize().ok();
                return Ok(());
            }
        }
        launched::hasten_farewell();
        launched::with_longer_sleeps(|| self.job.coordinator.session.finalize())
    }

    fn run_all(&mut self, work: &Work, early: Option<Check>) -> Result<After> {
        self.begin(Stage::Preparing);
        let doubts = self.job.coordinator.share(Doubts::of(work.setting(), &self.library))?;
        self.doubts = doubts.into_iter().next().map(|(_, doubts)| doubts).unwrap_or_default();
        let mut after = After::GoOn;
        match work {
            Work::Direct { options, loaded } => {
                let loaded = loaded.as_ref().map_err(Clone::clone)?;
                let Seat { rank, size, .. } = self.job.seat;
                let anew = || Check::new(options, loaded, rank, size);
                match early.filter(|it| it.is_for(&self.job.coordinator)).map_or_else(anew, Ok) {
                    Err(error) => self.write(Entry::Refused(diagnose(error)))?,
                    Ok(mut check) => {
                        if self.passes(&mut check)? {
                            after = self.run_tasks(&check.tasks, options.fail_fast)?;
                        }
                    }
                }
            }
            Work::Ordered { orders, folder } => {
                if self.job.seat.rank == 0 {
                    folder.put(SEGMENTS, &crate::os::mapped_segments())?;
                }
                for tasks in orders.tasks() {
                    let tasks = tasks?;
                    // The time that another rank takes to read the spec is not the first case's.
                    self.job.coordinator.share::<()>(None)?;
                    after = self.run_tasks(&tasks, false)?;
                    if after != After::GoOn {
                        break;
                    }
                    self.begin(Stage::Preparing);
                }
            }
        }
        for note in self.doubts.clone().notes() {
            self.write(Entry::Note(note))?;
        }
        Ok(after)
    }

    /// Whether the cases are valid.
    fn passes(&mut self, check: &mut Check) -> Result<bool> {
        if let Some(reason) =
            check.refusal(&self.job.coordinator, || self.begin(Stage::Preparing))?
        {
            return self.write(Entry::Refused(reason)).map(|()| false);
        }
        if let Some(note) = check.note(&self.job.coordinator)? {
            self.write(Entry::Note(note))?;
        }
        Ok(true)
    }

    fn run_tasks(&mut self, tasks: &[Task], fail_fast: bool) -> Result<After> {
        for Task { case, timeout } in tasks {
            position::begin(Stage::Steps, self.done, *timeout);
            let (result, after) = match self.doubts.reason_to_skip(case) {
                Some(reason) => (skipped(case, reason), After::GoOn),
                None => self.job.run_case(case)?,
            };
            let failed = result.verdict.is_failure() && !may_fail(case, &self.library);
            if failed {
                position::note_failure();
            }
            if after == After::Finalized {
                return Ok(after);
            }
            self.write(Entry::Result(Box::new(result)))?;
            self.done += 1;
            if after != After::GoOn || (fail_fast && self.job.coordinator.broadcast(failed)?) {
                return Ok(after);
            }
        }
        Ok(After::GoOn)
    }
}
