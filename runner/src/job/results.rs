//! The way from a case's result to the reporters, the same under `mpirun` and `runner test`.

use std::collections::{BTreeMap, HashSet};
use std::process::ExitCode;

use anyhow::Result;
use mpispec::judge::{Grader, RankOutcome, case_result};
use mpispec::plan::Case;
use mpispec::report::event::{CaseResult, Event, Library, RunInfo, SpecInfo};

use super::options::Options;
use super::plan::Setting;
use crate::reporting::Reporter;
use crate::selection::Chosen;

/// The variables that choose a library's transports and algorithms.
const TUNING: [&str; 7] = ["OMPI_MCA_", "MPIR_CVAR_", "MPICH_", "MV2_", "MVP_", "I_MPI_", "UCX_"];
/// What a launcher passes to its ranks under those prefixes. Some of it is keys.
const PLUMBING: [&str; 10] = [
    "OMPI_MCA_PREFIXES",
    "OMPI_MCA_orte_",
    "OMPI_MCA_ess",
    "OMPI_MCA_pmix",
    "OMPI_MCA_initial_wdir",
    "OMPI_MCA_num_procs",
    "OMPI_MCA_cpu_type",
    "OMPI_MCA_shmem_RUNTIME",
    "MPIR_CVAR_CH3_INTERFACE_HOSTNAME",
    "MPICH_CC",
];

pub struct Results {
    reporter: Reporter,
    grader: Grader,
    pub library: Library,
    /// Whether any case has failed, with nothing to excuse it.
    pub has_failure: bool,
    /// Many jobs can have the same to say.
    notes: HashSet<String>,
}

impl Results {
    pub fn new(options: &Options) -> Result<Self> {
        let reporter = Reporter::new(&options.report)?;
        Ok(Self {
            reporter,
            grader: Grader::default(),
            library: crate::mpi::identify(),
            has_failure: false,
            notes: HashSet::new(),
        })
    }

    /// `rerun` is the command that starts a run, up to its options.
    pub fn start(&mut self, options: &Options, cases: usize, rerun: &[&str], extra: Setting) {
        let conduct = options.conduct;
        let mut settings =
            vec![("--timeout".to_owned(), conduct.timeout.as_secs_f64().to_string())];
        settings.extend(conduct.yields.then(|| ("--yield".to_owned(), "true".to_owned())));
        settings
            .extend(options.known.iter().map(|it| ("--known".into(), it.display().to_string())));
        let starts = |name: &str, prefixes: &[&str]| prefixes.iter().any(|it| name.starts_with(it));
        let mut variables: BTreeMap<_, _> = std::env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
            .filter(|(name, _)| starts(name, &TUNING) && !starts(name, &PLUMBING))
            .collect();
        variables.extend(extra);
        settings.extend(variables);
        let mut rerun: Vec<_> = rerun.iter().map(|word| (*word).to_owned()).collect();
        if conduct.seed != 0 {
            rerun.extend(["--seed".to_owned(), conduct.seed.to_string()]);
        }
        rerun.extend(options.selection.raised_limits());
        let host = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
        self.reporter.event(Event::Started(RunInfo {
            library: self.library.clone(),
            host: host.trim().to_owned(),
            seed: conduct.seed,
            settings,
            rerun,
            cases: cases as u64,
        }));
    }

    /// Also reports the cases that the spec itself rules out. Only a spec that `can_be_whole` is
    /// compared with its snapshot.
    pub fn announce(&mut self, Chosen { spec, total, cases }: &Chosen, can_be_whole: bool) {
        self.reporter.event(Event::Spec(SpecInfo {
            path: spec.path.clone(),
            ranks: cases[0].size,
            description: spec.description.clone(),
            tags: spec.tags.clone(),
            phases: spec.phases.iter().map(|phase| phase.name.clone()).collect(),
            cases: if can_be_whole { *total } else { 0 },
        }));
        for case in cases.iter().filter(|case| case.skip.is_some()) {
            self.add(case, case_result(case, &[]));
        }
    }

    /// Once for each case.
    pub fn add(&mut self, case: &Case, result: CaseResult) {
        if let Some(result) = self.grader.admit(case, result) {
            self.report(case, result);
        }
    }

    fn report(&mut self, case: &Case, mut result: CaseResult) {
        result.weigh(case, &self.library);
        self.has_failure |= result.verdict.is_failure();
        self.reporter.event(Event::Case(Box::new(result)));
    }

    pub fn note(&mut self, note: String) {
        if self.notes.insert(note.clone()) {
            self.reporter.event(Event::Note(note));
        }
    }

    pub fn finish(mut self) -> Result<ExitCode> {
        for (case, result) in self.grader.release() {
            self.report(&case, result);
        }
        Ok(ExitCode::from(u8::from(!self.reporter.finish()?)))
    }
}

pub fn skipped(case: &Case, reason: String) -> CaseResult {
    case_result(case, &[(0, RankOutcome { skip: Some(reason), ..RankOutcome::default() })])
}

/// The runner as it was called, so that a rerun command can be pasted.
pub fn own_name() -> String {
    std::env::args_os().next().map_or("runner".into(), |name| name.to_string_lossy().into_owned())
}
