//! Proves one case a valid MPI program.

use std::rc::Rc;

use super::{Schedule, World};
use crate::calls::Needs;
use crate::plan::{Case, Fuel};
use crate::problem::{Problem, Result};

/// How many ways of matching wildcard receives are tried, with and without buffering.
const SCHEDULES: usize = 32;
/// More than a rank's turn takes, unless its steps are huge.
const LAST_WORK: i64 = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Thoroughness {
    Whole,
    /// Its wildcard receives can match in more ways than were tried.
    SomeOrders,
    /// It is more work than allowed. What was simulated of it is valid.
    Unfinished,
}

/// `work` bounds the simulation, in calls of all ranks together.
pub fn check_case(case: &Rc<Case>, work: u64) -> Result<Thoroughness> {
    if case.skip.is_some() {
        return Ok(Thoroughness::Whole);
    }
    case.known(None).map_err(|problem| case.locate(problem, None))?;
    crate::judge::check_expectations(case, work)?;
    let fuel = Fuel::new(work);
    let first = match simulate(case, &fuel, Schedule::default()) {
        Err(_) if fuel.is_spent() => return Ok(Thoroughness::Unfinished),
        Err(problem) => return Err(blame_buffering(case, &fuel, problem)),
        Ok(first) => first,
    };
    if !first.chose {
        return Ok(Thoroughness::Whole);
    }
    match explore(case, &fuel) {
        Err(_) if fuel.is_spent() => Ok(Thoroughness::SomeOrders),
        Err(problem) => {
            Err(problem.note("this happens when the wildcard receives match in a certain order"))
        }
        whole => whole,
    }
}

struct Run {
    /// Whether any receive was from `any_source`.
    chose: bool,
    options: Vec<usize>,
}

fn simulate(case: &Rc<Case>, fuel: &Fuel, schedule: Schedule) -> Result<Run> {
    // Named buffers and peers' answers can change without a planner's state showing it.
    let mut may_skip = !case.phase().traits.needs.has(Needs::PEERS);
    let has_windows = case.phase().traits.needs.has(Needs::WINDOWS);
    loop {
        let world = World::new(case.clone(), 0, fuel.clone(), true)?;
        let mut world = World { schedule: schedule.clone(), ..world };
        world.laps.are_watched = std::mem::take(&mut may_skip);
        let mut goes_on = true;
        while goes_on && !(has_windows && fuel.left() < LAST_WORK) {
            goes_on = world.advance()?;
        }
        let verified = if goes_on { verify_beginning(&mut world) } else { verify(&mut world) };
        match verified {
            // News may take more iterations to get around than were simulated.
            Err(_) if world.laps.has_skipped => continue,
            verified => verified?,
        }
        fuel.spend(if goes_on { usize::MAX } else { 0 })?;
        return Ok(Run { chose: world.mail.had_wildcard, options: world.schedule.options });
    }
}

fn verify(world: &mut World) -> Result<()> {
    if !world.ranks[0].timeline.kept {
        return Ok(());
    }
    let order = world.order()?;
    world.verify_claims(&order)?;
    world.verify_windows(&order)
}

/// A race in a loop that is too long to check mostly shows in its first iterations.
fn verify_beginning(world: &mut World) -> Result<()> {
    world.fuel.add(100 * LAST_WORK);
    world.halt()?;
    let order = world.order()?;
    world.verify_windows(&order)
}

fn blame_buffering(case: &Rc<Case>, fuel: &Fuel, problem: Problem) -> Problem {
    let eager = Schedule { eager: true, ..Schedule::default() };
    if !problem.message().starts_with("deadlock") || simulate(case, fuel, eager).is_err() {
        return problem;
    }
    problem.hint(
        "it only completes if the library buffers a send, which the standard does not promise; use \
         `sendrecv` or `isend`, or let one side receive first",
    )
}

/// Walks the tree of choices depth first, after a look at its far end.
fn explore(case: &Rc<Case>, fuel: &Fuel) -> Result<Thoroughness> {
    let mut thoroughness = Thoroughness::Whole;
    for eager in [false, true] {
        simulate(case, fuel, Schedule { eager, prefers_last: true, ..Schedule::default() })?;
        let mut next = Some(Vec::new());
        for _ in 0..SCHEDULES {
            let Some(choices) = next else { break };
            let run = simulate(
                case,
                fuel,
                Schedule { eager, choices: choices.clone(), ..Schedule::default() },
            )?;
            next = successor(choices, &run.options);
        }
        if next.is_some() {
            thoroughness = Thoroughness::SomeOrders;
        }
    }
    Ok(thoroughness)
}

fn successor(mut choices: Vec<usize>, options: &[usize]) -> Option<Vec<usize>> {
    choices.resize(options.len(), 0);
    let last = (0..options.len()).rfind(|at| choices[*at] + 1 < options[*at])?;
    choices.truncate(last + 1);
    choices[last] += 1;
    Some(choices)
}
