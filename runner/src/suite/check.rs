//! Proves all cases valid before the first job, on every core.

use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use mpispec::diagnostic::Diagnostic;
use mpispec::limits::Limits;
use mpispec::plan::cases;
use mpispec::spec::Spec;
use mpispec::world::{Thoroughness, check_case};

use crate::job::launched::cores;
use crate::job::plan::{CHECK_WORK, full_name, unfinished_check};
use crate::selection::Chosen;

/// Some cases of one spec at one size. A parsed spec cannot be shared between threads.
struct Share<'a> {
    path: &'a str,
    source: &'a str,
    limits: Limits,
    size: usize,
    indices: Vec<u64>,
}

impl<'a> Share<'a> {
    fn of(Chosen { spec, cases, .. }: &'a Chosen) -> impl Iterator<Item = Self> {
        cases.chunks(cases.len().div_ceil(cores()).max(1000)).map(|cases| Self {
            path: &spec.path,
            source: &spec.source,
            limits: spec.limits,
            size: cases[0].size,
            indices: cases
                .iter()
                .filter(|case| case.skip.is_none())
                .map(|case| case.index)
                .collect(),
        })
    }

    /// Names the cases that were too long to check.
    fn check(&self) -> Result<Vec<String>, Diagnostic> {
        let spec = Rc::new(Spec::parse(self.path, self.source, self.limits)?);
        let all = cases(&spec, self.size).map_err(|problem| spec.explain(problem))?;
        let mut unfinished = Vec::new();
        for case in self.indices.iter().map(|index| Rc::new(all[*index as usize].clone())) {
            if check_case(&case, CHECK_WORK).map_err(|p| spec.explain(p))?
                == Thoroughness::Unfinished
            {
                unfinished.push(full_name(&case));
            }
        }
        Ok(unfinished)
    }
}

/// Returns a note if some cases were too long to check.
pub fn check(chosen: &[Chosen]) -> Result<Option<String>, Diagnostic> {
    let shares: Vec<_> = chosen.iter().flat_map(Share::of).collect();
    let next = AtomicUsize::new(0);
    let work = || {
        let turns = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
        let check = |at| Some((at, shares.get(at).map(Share::check)?));
        let give_up = |(_, outcome): &(_, Result<_, _>)| {
            next.fetch_add(if outcome.is_err() { shares.len() } else { 0 }, Relaxed);
        };
        turns.map_while(check).inspect(give_up).collect::<Vec<_>>()
    };
    let mut outcomes: Vec<_> = std::thread::scope(|scope| {
        // As much stack as a main thread has, for deeply nested specs.
        let spawn = |_| std::thread::Builder::new().stack_size(8 << 20).spawn_scoped(scope, work);
        let others: Vec<_> = (1..cores().min(shares.len())).flat_map(spawn).collect();
        let own = work();
        others.into_iter().flat_map(|it| it.join().expect("a check panicked")).chain(own).collect()
    });
    outcomes.sort_by_key(|(at, _)| *at);
    let outcomes = outcomes.into_iter().map(|(_, outcome)| outcome);
    let unfinished = outcomes.collect::<Result<Vec<_>, _>>()?.concat();
    // The threads' copies lack a site's own entries.
    for case in chosen.iter().flat_map(|it| &it.cases).filter(|case| case.skip.is_none()) {
        case.known(None).map_err(|problem| case.spec.explain(case.locate(problem, None)))?;
    }
    Ok(unfinished.first().map(|example| unfinished_check(unfinished.len(), example)))
}
