//! Every rank's ops of one case, within the loops that they come from.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::World;
use crate::calls::Needs;
use crate::diagnostic::Span;
use crate::model::order::Order;
use crate::plan::{Arg, Awaited, CType, Case, Effect, Fuel, Iteration, Next, Op, Planner, Timing};
use crate::problem::{Problem, Result};

/// How many ops of all ranks a transcript may hold, repeats aside.
const MOST_OPS: usize = 1_000_000;
/// A loop of fewer ops is always planned to its end.
const WORTH_ABRIDGING: u64 = 1000;

pub enum Passage {
    Op(Rc<Op>),
    Loop(Repeated),
}

pub struct Repeated {
    pub name: String,
    pub span: Span,
    /// Its variable's first value, if it counts up; else 0.
    pub first: i64,
    /// Each body, and how many iterations it stands for.
    pub iterations: Vec<(Vec<Passage>, u64)>,
    /// Whether some iterations were not planned, since they only repeat the one before.
    pub is_abridged: bool,
}

pub struct Transcript {
    pub ranks: Vec<Vec<Passage>>,
    /// For a case with windows: each rank's journal, and the order that is sure to hold.
    pub windows: Option<(BTreeMap<usize, crate::judge::Journal>, Order)>,
}

/// Calls `visit` with each op, a callback's before its caller, and how many it stands for. Ops
/// that are repeated together also get the same number, which is 0 for all others.
pub fn each_op(passages: &[Passage], visit: &mut impl FnMut(&Rc<Op>, u64, usize)) {
    fn one(op: &Rc<Op>, visit: &mut impl FnMut(&Rc<Op>)) {
        op.callbacks.expected.iter().flat_map(|c| &c.ops).for_each(|nested| one(nested, visit));
        visit(op);
    }
    fn walk(all: &[Passage], times: u64, id: usize, visit: &mut impl FnMut(&Rc<Op>, u64, usize)) {
        for passage in all {
            match passage {
                Passage::Op(op) => one(op, &mut |op| visit(op, times, id)),
                Passage::Loop(repeated) => repeated.iterations.iter().for_each(|(body, more)| {
                    let id = if id == 0 && *more > 1 { body.as_ptr().addr() } else { id };
                    walk(body, times * more, id, visit);
                }),
            }
        }
    }
    walk(passages, 1, 0, visit);
}

/// With `abridge`, a long loop is cut short where it can be told that it only repeats itself.
pub fn transcribe(case: &Rc<Case>, seed: u64, abridge: bool) -> Result<Transcript> {
    let mut scribe = Scribe { ranks: (0..case.size).map(|_| Page::default()).collect(), ops: 0 };
    let needs = case.phase().traits.needs;
    let mut windows = None;
    if needs.has(Needs::PEERS) || needs.has(Needs::WINDOWS) {
        let world = World::new(case.clone(), seed, Fuel::unlimited(), true)?;
        let mut world = World { scribe: Some(scribe), ..world };
        while world.advance()? {
            world.scribe.iter().try_for_each(|scribe| scribe.within_limit(case))?;
        }
        if needs.has(Needs::WINDOWS) {
            // Another matching of the wildcards would give another order.
            let unordered: Vec<_> = world.ranks.iter().map(|_| Vec::new()).collect();
            let order = if world.mail.had_wildcard { None } else { Some(world.order()?) };
            let journals = std::mem::take(&mut world.windows.journals);
            windows = Some((journals, order.unwrap_or_else(|| Order::new(&unordered))));
        }
        scribe = world.scribe.take().expect("it was given one");
    } else {
        for rank in 0..case.size {
            let mut planner = Planner::new(case.clone(), rank, Fuel::unlimited())?;
            while let Next::Op(op) = planner.advance()? {
                scribe.note(rank, &op, &planner);
                scribe.within_limit(case)?;
                if abridge {
                    scribe.ranks[rank].abridge(&mut planner);
                }
            }
        }
    }
    let finish = |mut page: Page| {
        page.close(0);
        page.top
    };
    Ok(Transcript { ranks: scribe.ranks.into_iter().map(finish).collect(), windows })
}

pub(super) struct Scribe {
    ranks: Vec<Page>,
    ops: usize,
}

#[derive(Default)]
struct Page {
    top: Vec<Passage>,
    open: Vec<(Iteration, Repeated)>,
}

impl Scribe {
    pub(super) fn note(&mut self, rank: usize, op: &Rc<Op>, planner: &Planner) {
        self.ops += 1;
        let page = &mut self.ranks[rank];
        for (level, now) in planner.iterations().enumerate() {
            let open = page.open.get(level).map(|(last, _)| last);
            if !open.is_some_and(|last| Rc::ptr_eq(&last.node, &now.node)) {
                page.close(level);
                let binding = &now.node.loops[now.depth];
                let (name, span) = (binding.name.clone(), binding.formula.span.clone());
                let (first, iterations) = (now.first, Vec::new());
                let repeated = Repeated { name, span, first, iterations, is_abridged: false };
                page.open.push((Iteration { begun: 0, ..now.clone() }, repeated));
            }
            if page.open[level].0.begun < now.begun {
                page.close(level + 1);
                let (last, repeated) = &mut page.open[level];
                let idle = (now.begun - last.begun - 1) as u64;
                repeated.iterations.extend((idle > 0).then(|| (Vec::new(), idle)));
                repeated.iterations.push((Vec::new(), 1));
                last.begun = now.begun;
            }
        }
        page.close(planner.iterations().count());
        page.body().push(Passage::Op(op.clone()));
    }

    fn within_limit(&self, case: &Case) -> Result<()> {
        if self.ops <= MOST_OPS {
            return Ok(());
        }
        let problem = Problem::new(format!("this case has more than {MOST_OPS} calls to write"))
            .at(&case.phase().span)
            .hint("shorten its loops, or export it for fewer ranks");
        Err(case.locate(problem, None))
    }
}

impl Page {
    fn body(&mut self) -> &mut Vec<Passage> {
        let innermost = self.open.last_mut().and_then(|open| open.1.iterations.last_mut());
        innermost.map_or(&mut self.top, |(body, _)| body)
    }

    /// Leaves this many loops open.
    fn close(&mut self, levels: usize) {
        while self.open.len() > levels {
            let (last, mut repeated) = self.open.pop().expect("there is an open loop");
            let idle = (last.length - last.begun) as u64;
            if (1..WORTH_ABRIDGING).contains(&idle) {
                repeated.iterations.push((Vec::new(), idle));
            }
            self.body().push(Passage::Loop(repeated));
        }
    }

    /// Makes a third iteration that has just begun the last, if the second stands for the rest.
    fn abridge(&mut self, planner: &mut Planner) {
        for (level, (now, repeated)) in self.open.iter_mut().enumerate() {
            let [(first, 1), (second, times @ 1), (third, 1)] = &mut repeated.iterations[..] else {
                continue;
            };
            let mut weight = 0;
            if third.len() <= 1 && now.length > 3 {
                each_op(second, &mut |_, times, _| weight += times);
            }
            if weight.saturating_mul(now.length as u64) >= WORTH_ABRIDGING
                && !now.node.reads(now.node.loops[now.depth].slot)
                && is_steady(first, second)
            {
                (*times, repeated.is_abridged) = (now.length as u64 - 2, true);
                now.begun = now.length;
                planner.end_loop(level);
            }
        }
    }
}

/// Whether an iteration leaves all as it found it: each op is a replay, or belongs to a transfer
/// that is over within the iteration.
fn is_steady(before: &[Passage], iteration: &[Passage]) -> bool {
    let (mut replays, mut open, mut steady) = (FxHashSet::default(), FxHashSet::default(), true);
    each_op(before, &mut |op, _, _| _ = replays.insert(Rc::as_ptr(op)));
    each_op(iteration, &mut |op, _, _| {
        steady &= match &op.effect {
            Effect::Transfer(_, Timing::Request(var)) => makes_no_object(op) && open.insert(*var),
            Effect::Transfer(_, Timing::Blocking) => makes_no_object(op),
            Effect::Start(started) => started.iter().all(|(var, _)| open.insert(*var)),
            Effect::Complete(completion) => completion.requests.iter().all(|request| {
                !matches!(request, Awaited::Completes(var) if !completion.peeks && !open.remove(var))
            }),
            Effect::Probe(_) => true,
            _ => replays.contains(&Rc::as_ptr(op)),
        }
    });
    steady && open.is_empty()
}

fn makes_no_object(op: &Op) -> bool {
    op.args.iter().all(|arg| match arg {
        Arg::Variable { ctype, .. } => [CType::REQUEST, CType::MESSAGE].contains(ctype),
        _ => true,
    })
}
