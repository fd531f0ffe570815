//! Which cases a job runs, and in which order.

use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use mpispec::calls::Needs;
use mpispec::plan::Case;
use mpispec::report::event::Library;
use mpispec::spec::Spec;

use super::lacking::{first_missing, has_every_function};
use super::options::{Conduct, Options};
use crate::mpi::Functions;
use crate::selection::{Chosen, Selection};

/// How many calls of one case are simulated before it runs, over all ranks.
pub const CHECK_WORK: u64 = 200_000;

/// The environment variables that are set before `MPI_Init`.
pub type Setting = Vec<(String, String)>;

#[derive(Clone)]
pub struct Task {
    pub case: Rc<Case>,
    pub timeout: Duration,
}

impl Task {
    pub fn new(case: &Rc<Case>, conduct: &Conduct, library: &Library) -> Self {
        let timeout = match case.known(Some(library)) {
            Ok(Some(known)) if known.hangs => conduct.known_hang_timeout(),
            Ok(Some(_)) => conduct.short_timeout(),
            _ => conduct.timeout,
        };
        Self { case: case.clone(), timeout }
    }
}

pub fn finalizes(case: &Case) -> bool {
    case.phase().traits.needs.has(Needs::FINALIZE)
}

fn is_known(case: &Case, library: &Library) -> bool {
    matches!(case.known(Some(library)), Ok(Some(_)))
}

/// Whether the run can succeed though this case fails.
pub fn may_fail(case: &Case, library: &Library) -> bool {
    case.spec.is_advisory() || is_known(case, library)
}

/// A case must not run after one of a higher suspicion, which may have damaged the heap.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Suspicion {
    None,
    /// Advisory, or known but bound to be a skip: it must not be charged with any damage.
    Excusable,
    Known,
}

pub fn suspicion(case: &Rc<Case>, library: &Library, functions: &mut Functions) -> Suspicion {
    let mut runs =
        || has_every_function(case, functions) || first_missing(case, 0, 0, functions).is_none();
    match may_fail(case, library) {
        true if is_known(case, library) && runs() => Suspicion::Known,
        true => Suspicion::Excusable,
        false => Suspicion::None,
    }
}

pub fn unfinished_check(cases: usize, example: &str) -> String {
    format!(
        "{} too long to be proved valid before the run, such as {example}. If one of them fails, \
         try `runner check` on its spec",
        if cases == 1 { "1 case is".to_owned() } else { format!("{cases} cases are") }
    )
}

/// `specs/ring.toml, shift[n=3]`
pub fn full_name(case: &Case) -> String {
    format!("{}, {}", case.spec.path, case.label())
}

/// The one setting of a job that `mpirun` started. A swept one would change what the other specs
/// test, so it is only taken where nothing else is asked for.
pub fn choose_setting(selection: &Selection, specs: &[Rc<Spec>], size: usize) -> Result<Setting> {
    let is_swept = |spec: &Spec| spec.env.iter().any(|variable| variable.values.len() > 1);
    if specs.iter().all(|spec| spec.env.is_empty()) {
        return Ok(Setting::new());
    }
    let mut specs = specs.to_vec();
    specs.sort_by_key(|spec| (is_swept(spec), spec.env.is_empty()));
    for spec in specs {
        let chosen = selection.choose(&[spec], size)?;
        if let Some(case) = chosen.iter().flat_map(|it| &it.cases).find(|it| it.skip.is_none()) {
            return Ok(case.env().to_vec());
        }
    }
    Ok(Setting::new())
}

/// For a job that `mpirun` started. Every rank and the follower work out the same one.
pub struct Plan {
    pub chosen: Vec<Chosen>,
    pub tasks: Vec<Task>,
    /// The cases that need a job of their own, and why.
    pub left_out: Vec<(Rc<Case>, &'static str)>,
}

impl Plan {
    pub fn new(
        options: &Options,
        specs: &[Rc<Spec>],
        setting: &Setting,
        size: usize,
    ) -> Result<Self> {
        let (library, chosen) = (crate::mpi::identify(), options.selection.choose(specs, size)?);
        options.selection.ensure_any(!chosen.is_empty())?;
        let (mut tasks, mut left_out, mut ends) = (Vec::new(), Vec::new(), false);
        for case in chosen.iter().flat_map(|it| &it.cases).filter(|case| case.skip.is_none()) {
            if !case.env().iter().all(|variable| setting.contains(variable)) {
                let why = "it needs another `[env]` than this job has; `runner test` runs them all";
                left_out.push((case.clone(), why));
            } else if finalizes(case) && std::mem::replace(&mut ends, true) {
                let why = "a job can only call `finalize` once; `runner test` runs them all";
                left_out.push((case.clone(), why));
            } else {
                tasks.push(Task::new(case, &options.conduct, &library));
            }
        }
        // A crash ends the job, so the cases that are expected to fail come late.
        let functions = &mut Functions::default();
        tasks.sort_by_cached_key(|task| {
            (finalizes(&task.case), suspicion(&task.case, &library, functions))
        });
        Ok(Self { chosen, tasks, left_out })
    }
}
