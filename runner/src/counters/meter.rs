//! Reads a case's counters, so that its own calls are all that they count.

use std::cell::OnceCell;

use anyhow::Result;
use mpispec::constant;
use mpispec::judge::{Reach, Readings, check_length, check_reach};
use mpispec::plan::{Bindable, Case, Mark};
use mpispec::spec::Origin;

use super::fence::{Fence, host};
use super::qmpi::judge_chain;
use super::span::Span;
use super::{Info, Object, Provider, provider};
use crate::execute::Executor;
use crate::job::Coordinator;
use crate::job::position::{self, Stage};
use crate::mpi;

/// What is kept from one case to the next. A job that bounds no counter starts none of it.
#[derive(Default)]
pub struct Meter {
    providers: [OnceCell<Box<dyn Provider>>; Origin::ALL.len()],
    fence: Option<Option<Fence>>,
}

impl Meter {
    /// Runs a case to its end, and leaves the readings in the executor's outcome.
    pub fn run(
        &mut self,
        case: &Case,
        executor: &mut Executor,
        coordinator: &Coordinator,
    ) -> Result<()> {
        if case.phase().watch.probes.is_empty() {
            while executor.run_to_mark().is_some() {}
        } else {
            self.measure(case, executor, coordinator)?;
        }
        judge_chain(case, &mut executor.outcome);
        Ok(())
    }

    fn measure(
        &mut self,
        case: &Case,
        executor: &mut Executor,
        coordinator: &Coordinator,
    ) -> Result<()> {
        let watch = &case.phase().watch;
        let fence = match &mut self.fence {
            Some(fence) => fence,
            none => none.insert(Fence::build(coordinator)?),
        };
        let providers = &self.providers;
        let spans = watch.probes.iter().map(|it| Span::new(it, of(providers, it.source.origin)));
        let objects = vec![None; watch.objects.len()];
        let (spans, fence) = (spans.collect(), fence.as_mut());
        let mut run = Run { case, coordinator, providers, fence, spans, objects, rounds: 0 };
        run.follow(executor)?;
        let probes = std::mem::take(&mut run.spans).into_iter().map(Span::finish).collect();
        let readings = Readings { host: host(), probes };
        if let Err(problem) = run.check_lengths(&readings) {
            executor.outcome.invalid.get_or_insert(case.spec.explain(problem));
        }
        executor.outcome.readings = Some(readings);
        Ok(())
    }
}

fn of(providers: &[OnceCell<Box<dyn Provider>>], origin: Origin) -> &dyn Provider {
    &**providers[origin as usize].get_or_init(|| provider(origin))
}

/// The barriers of one case: before and after each of the two readings.
const ROUNDS: usize = 4;

struct Run<'a> {
    case: &'a Case,
    coordinator: &'a Coordinator,
    providers: &'a [OnceCell<Box<dyn Provider>>],
    fence: Option<&'a mut Fence>,
    spans: Vec<Span<'a>>,
    objects: Vec<Option<Bindable>>,
    /// The barriers that this rank has passed.
    rounds: usize,
}

impl Run<'_> {
    fn follow(&mut self, executor: &mut Executor) -> Result<()> {
        while let Some(mark) = executor.run_to_mark() {
            match mark {
                Mark::Bind(index, kind) => {
                    self.objects[index] = Some(kind);
                    self.open(Some(index), Object { kind, handle: executor.marked });
                    if self.rounds > 0 {
                        self.spans.iter_mut().for_each(|span| span.first_reading(|_| true));
                    }
                }
                Mark::Begin => self.begin()?,
                Mark::Free(index) => {
                    let bound =
                        self.spans.iter_mut().filter(|it| it.probe.manner.object == Some(index));
                    bound.for_each(|span| span.second_reading(|_| true));
                }
                Mark::Read => self.spans.iter_mut().for_each(|span| span.second_reading(|_| true)),
                Mark::End => self.end(!executor.finalized)?,
            }
        }
        mpi::qmpi::count(false);
        // A rank that has abandoned the case must not keep the others waiting.
        if let Some(fence) = &mut self.fence {
            (self.rounds..ROUNDS).try_for_each(|_| fence.arrive())?;
        }
        Ok(())
    }

    fn open(&mut self, index: Option<usize>, object: Object) {
        for span in self.spans.iter_mut().filter(|span| span.probe.manner.object == index) {
            span.open(of(self.providers, span.probe.source.origin), object);
        }
    }

    fn barrier(&mut self, mpi_runs: bool) -> Result<()> {
        self.rounds += 1;
        match &mut self.fence {
            Some(fence) => fence.wait(mpi_runs),
            None if mpi_runs => self.coordinator.share::<()>(None).map(drop),
            None => Ok(()),
        }
    }

    /// Which counters are read while all ranks stand between two barriers. Where the barriers are
    /// messages, a process's own counters are read on their inner side instead.
    fn between_barriers(&self) -> impl Fn(Reach) -> bool + Copy + use<> {
        let is_silent = self.fence.is_some();
        move |reach| is_silent || reach != Reach::Process
    }

    fn begin(&mut self) -> Result<()> {
        let handle = mpi::constant(constant!("comm_world"));
        self.open(None, Object { kind: Bindable::Comm(self.case.size), handle });
        self.forgo_levels(|span| span.probe.manner.change);
        let between = self.between_barriers();
        self.barrier(true)?;
        self.spans.iter_mut().for_each(|span| span.first_reading(between));
        self.barrier(true)?;
        self.spans.iter_mut().for_each(|span| span.first_reading(|_| true));
        mpi::qmpi::count(true);
        Ok(())
    }

    fn end(&mut self, mpi_runs: bool) -> Result<()> {
        mpi::qmpi::count(false);
        position::reach(Stage::Waiting);
        self.forgo_levels(|_| true);
        for span in &mut self.spans {
            if !mpi_runs && span.probe.source.origin == Origin::MpiT {
                span.forgo(|_| true, "MPI is over; add a `read_counters` step before `finalize`");
            }
        }
        let between = self.between_barriers();
        self.spans.iter_mut().for_each(|span| span.second_reading(|reach| !between(reach)));
        self.barrier(mpi_runs)?;
        self.spans.iter_mut().for_each(|span| span.second_reading(|_| true));
        self.barrier(mpi_runs)?;
        position::reach(Stage::Steps);
        Ok(())
    }

    /// A faster rank's barrier message may wait in the very queue that a level measures.
    fn forgo_levels(&mut self, is_exposed: fn(&Span) -> bool) {
        const WHY: &str = "the ranks share no temporary folder, so the runner's own messages could \
            show in it; set `change = false`, and read it with `read_counters` before a `barrier`";
        // Open MPI gives its queues' lengths the class `size`.
        let is_level = |Info { class, name, .. }: &Info| {
            *class == "level" || class.ends_with("watermark") || name.ends_with("q_length")
        };
        for span in self.spans.iter_mut().filter(|span| self.fence.is_none() && is_exposed(span)) {
            span.forgo(is_level, WHY);
        }
    }

    fn check_lengths(&self, readings: &Readings) -> mpispec::problem::Result<()> {
        let watch = &self.case.phase().watch;
        for expectation in &watch.expectations {
            let peers = match expectation.manner.object.map(|index| self.objects[index]) {
                None => Some(self.case.size),
                Some(Some(Bindable::Comm(peers))) => Some(peers),
                Some(_) => None,
            };
            let alternatives = &watch.counters[expectation.counter].alternatives;
            for series in alternatives.iter().flat_map(|probe| &readings.probes[*probe]).flatten() {
                if let Ok(length @ 1..) = series.values.as_ref().map(Vec::len) {
                    check_length(expectation, &series.name, length, peers)?;
                    let has_elements = expectation.bounds.user_of(expectation.element).is_some();
                    if has_elements
                        && expectation.manner.object.is_none()
                        && self.coordinator.rank() == 0
                    {
                        check_reach(self.case, expectation, length, u64::MAX)?;
                    }
                }
            }
        }
        Ok(())
    }
}
