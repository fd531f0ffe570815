//! Makes one rank's calls of one case on the real library, and hands what it sees to the judge.

mod arguments;
mod batch;
mod callbacks;
mod completion;
mod messages;
mod one_sided;
mod optional;
mod outputs;
mod repetition;
mod routine;
mod transfers;
mod volley;

use std::rc::Rc;

use mpispec::calls::Needs;
use mpispec::diagnostic::Span;
use mpispec::judge::{
    Failure, Fault, Judgement, Memory, Pool, RankOutcome, Receipt, Receives, Ticket, Windows,
};
use mpispec::model::Ledger;
use mpispec::model::order::Timeline;
use mpispec::plan::{Case, Effect, Mark, Op, Var};
use mpispec::problem::Problem;
use mpispec::world::Script;
use rustc_hash::FxHashMap;

use crate::job::position;
use crate::mpi::{self, Functions};

/// What is worth keeping from one case to the next.
#[derive(Default)]
pub struct Workshop {
    pub functions: Functions,
    pool: Pool,
}

pub struct Executor<'a> {
    case: Rc<Case>,
    shop: &'a mut Workshop,
    script: Script,
    ledger: Ledger,
    timeline: Timeline,
    /// The values of the plan's variables.
    vars: FxHashMap<Var, i64>,
    /// Memory with a fixed address, while no transfer holds it.
    homes: FxHashMap<Var, Memory>,
    requests: FxHashMap<Var, transfers::Open>,
    /// Sends whose request was freed. The library may read them until the case is over on all ranks.
    orphans: Vec<transfers::Open>,
    receives: Receives,
    /// The receives that matched probes have begun.
    matched: FxHashMap<Var, Ticket>,
    /// The subjects of optional calls that the library lacks.
    absent: Vec<Var>,
    judged: Vec<(Receipt, Judgement)>,
    /// In a phase that has any.
    windows: Option<Windows>,
    /// While a tape runs, the variables of the loops that it has unrolled.
    inner_loops: Option<Rc<str>>,
    /// A spec's step has ended MPI.
    pub finalized: bool,
    /// The handle that came with the last `Mark::Bind`.
    pub marked: i64,
    pub outcome: RankOutcome,
}

/// The rank cannot go on with the case. `outcome` says why.
pub struct Abandoned;

type Progress<T = ()> = Result<T, Abandoned>;

impl<'a> Executor<'a> {
    pub fn new(
        case: Rc<Case>,
        rank: usize,
        seed: u64,
        shop: &'a mut Workshop,
    ) -> Result<Self, Problem> {
        let has_windows = case.phase().traits.needs.has(Needs::WINDOWS);
        Ok(Self {
            shop,
            script: Script::new(case.clone(), rank, seed)?,
            ledger: Ledger::new(case.key(seed)),
            // Other claims about order are the checker's to prove.
            timeline: Timeline::new(has_windows),
            vars: FxHashMap::default(),
            homes: FxHashMap::default(),
            requests: FxHashMap::default(),
            orphans: Vec::new(),
            receives: Receives::default(),
            matched: FxHashMap::default(),
            absent: Vec::new(),
            judged: Vec::new(),
            windows: has_windows.then(|| Windows::new(case.key(seed))),
            inner_loops: None,
            finalized: false,
            marked: 0,
            outcome: RankOutcome::default(),
            case,
        })
    }

    /// Runs up to the next mark. `None` at the end of the case, and once the rank has abandoned it.
    pub fn run_to_mark(&mut self) -> Option<Mark> {
        while !self.outcome.abandoned {
            let next = match self.script.repetition() {
                Ok(Some(tape)) => {
                    self.play(tape);
                    continue;
                }
                Ok(None) => self.script.next_op(),
                Err(problem) => Err(problem),
            };
            position::count_op();
            match next {
                Ok(None) => break,
                Ok(Some(op)) => match op.effect {
                    Effect::Mark(mark) => {
                        if let [mpispec::plan::Arg::Word(handle)] = &op.args[..] {
                            self.marked = self.word(handle);
                        }
                        return Some(mark);
                    }
                    _ => drop(self.run(&op)),
                },
                Err(problem) => self.record(&(0..0), problem.into()),
            }
        }
        crate::job::end_steps(&self.outcome);
        None
    }

    /// Whether no request is open, and the library holds none of the case's memory.
    pub fn is_idle(&self) -> bool {
        self.requests.is_empty() && self.orphans.is_empty() && self.homes.is_empty()
    }

    /// Call it when the case is over on every rank.
    pub fn close(self) {
        if self.outcome.abandoned {
            // The library may still hold addresses in any of this.
            std::mem::forget((
                self.homes,
                self.requests,
                self.orphans,
                self.receives,
                self.windows,
            ));
        }
    }

    #[inline]
    fn run(&mut self, op: &Op) -> Progress {
        position::enter(&op.span);
        match &op.effect {
            Effect::Transfer(work, timing) => self.transfer(op, work, *timing)?,
            Effect::Start(started) => self.start(op, started)?,
            Effect::Complete(completion) => self.complete(op, completion)?,
            Effect::Probe(probe) => self.probe(op, probe)?,
            Effect::Cancel { request, succeeds } => {
                self.plain_call(op)?;
                self.requests.entry(*request).and_modify(|open| open.cancelled = Some(*succeeds));
            }
            Effect::FreeRequest(var) => self.free_request(op, *var)?,
            Effect::Allocate { var, low, high, offset } => {
                let mut memory = Memory::new(&mut self.shop.pool, *low, *high, *offset);
                self.vars.insert(*var, memory.address() as i64);
                self.homes.insert(*var, memory);
            }
            Effect::Discard(vars) => {
                for var in vars {
                    self.vars.remove(var);
                    self.homes.remove(var).into_iter().for_each(|it| self.shop.pool.give_back(it));
                }
            }
            &Effect::Retire(comm) => {
                self.ledger.retire(comm);
                self.script.retire(comm);
            }
            Effect::Finalize(_) => {
                self.finalized = true;
                self.plain_call(op)?;
            }
            Effect::None | Effect::Detach => self.plain_call(op)?,
            Effect::OneSided(effect) => self.one_sided(op, effect),
            Effect::Poll => self.poll(op)?,
            Effect::Sum { var, terms, .. } => {
                self.vars.insert(*var, terms.iter().map(|term| self.word(term)).sum());
            }
            Effect::AllReady(..) | Effect::Arrived { bytes: None, .. } => self.plain_call(op)?,
            Effect::Arrived { request, bytes: Some(bytes) } => {
                self.poll(op)?;
                let judgement = self.check_partition(*request, bytes.clone());
                self.note(&op.span, judgement);
            }
            Effect::Optional { subject, missing, is_essential } => {
                self.optional(op, *subject, missing.as_deref())?;
                self.outcome.abandoned |= *is_essential && self.absent.contains(subject);
            }
            Effect::Mark(_) => {}
        }
        if let Some(fault) = mpi::callbacks::take_trouble() {
            self.record(&op.span, fault);
        }
        if let Some(windows) = &mut self.windows {
            windows.follow(&mut self.timeline);
        }
        self.progress()
    }

    #[inline]
    fn progress(&self) -> Progress {
        if self.outcome.abandoned { Err(Abandoned) } else { Ok(()) }
    }

    /// After a wrong result the rank goes on, so that the others are not left waiting.
    #[inline]
    fn note(&mut self, span: &Span, judgement: Judgement) {
        if let Err(fault) = judgement {
            self.record(span, fault);
        }
    }

    #[cold]
    fn record(&mut self, span: &Span, fault: Fault) {
        match fault {
            Fault::Library(_) if self.outcome.failure.is_some() => {}
            Fault::Library(text) => {
                let text =
                    match (&*self.script.position(), self.inner_loops.as_deref().unwrap_or("")) {
                        ("", "") => text,
                        (loops, "") | ("", loops) => format!("{text}, with {loops}"),
                        (outer, inner) => format!("{text}, with {outer}, {inner}"),
                    };
                self.fail(Failure { span: span.clone(), text });
            }
            Fault::Spec(problem) => {
                self.outcome
                    .invalid
                    .get_or_insert_with(|| self.case.spec.explain(problem.at(span)));
                self.outcome.abandoned = true;
            }
        }
    }

    /// Only the first counts.
    #[cold]
    fn fail(&mut self, failure: Failure) {
        if self.outcome.failure.is_none() {
            self.outcome.failure = Some(failure);
            crate::job::keep_failure(&self.outcome);
        }
    }

    /// For a failure after which the library's state is unknown.
    #[cold]
    fn abandon(&mut self, span: &Span, text: String) -> Abandoned {
        self.record(span, Fault::Library(text));
        self.outcome.abandoned = true;
        Abandoned
    }

    #[cold]
    fn skip(&mut self, reason: String) -> Abandoned {
        self.outcome.skip.get_or_insert(reason);
        self.outcome.abandoned = true;
        Abandoned
    }
}
