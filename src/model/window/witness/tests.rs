//! Long races as a busy machine runs them: ranks stall, and read their clocks late.

use super::{Deed, Exposure, Testimony, witness};
use crate::model::order::Moment;
use crate::model::random::Random;
use crate::model::window::{Access, Action, Lock, Time};
use crate::model::{BASICS, Operation, Predefined, Run};

const ACCESSES: u64 = 20_000;
const BYTES: usize = 16;

fn any(random: &mut Random, _: usize) -> u8 {
    random.below(256) as u8
}

/// Each rank repeats `round` on one place, and reads its clock after each.
fn has_witness(
    ranks: usize,
    round: &[Action],
    seed: u64,
    byte: fn(&mut Random, usize) -> u8,
) -> bool {
    let basic = *BASICS.iter().find(|basic| basic.name() == "int").unwrap();
    let mut random = Random::new(seed, 0);
    let (mut held, mut lanes) = (vec![0; BYTES], Vec::new());
    lanes.resize_with(ranks, Vec::<Deed>::new);
    let (mut rank, mut turn_ends) = (0, 0);
    for now in 0..ACCESSES {
        if now == turn_ends {
            let longest = [2, 10, 100, 3000][random.below(4) as usize];
            (rank, turn_ends) =
                (random.below(ranks as u64) as usize, now + 1 + random.below(longest));
        }
        let lane = &mut lanes[rank];
        let (serial, action) = (lane.len() as u64 + 1, round[lane.len() % round.len()]);
        if lane.len() % round.len() == 0 {
            lane.iter_mut().rev().take(round.len()).for_each(|deed| deed.clock = now);
        }
        let length = if action.writes() { BYTES } else { 0 };
        let operand: Vec<u8> = (0..length).map(|at| byte(&mut random, at)).collect();
        let fetched = if action.reads() { held.clone() } else { Vec::new() };
        if action.writes() {
            let before = std::mem::replace(&mut held, operand.clone());
            if let Some(operation) = action.operation() {
                Operation::Predefined(operation).combine(basic, &before, &mut held).unwrap();
            }
        }
        let issued = Time { moment: Moment { rank, ticks: 0 }, serial };
        let access = Access {
            step: 0,
            action,
            runs: [Run { displacement: 0, basic, count: BYTES / 4 }].into(),
            operand: operand.into(),
            fetched: fetched.into(),
            issued,
            completed: issued,
            lock: Some(Lock { epoch: serial, exclusive: action == Action::Write }),
        };
        lane.push(Deed { window: 0, clock: ACCESSES, access });
    }
    let testimony = |lane: Vec<Deed>| Testimony {
        deeds: Box::new(lane.into_iter().map(Ok)),
        ticks: Box::new(std::iter::empty()),
    };
    let load = |_| Ok(Exposure { initial: vec![0; BYTES], last: held.clone(), closed: u64::MAX });
    witness(lanes.into_iter().map(testimony).collect(), 1, &load).unwrap()
}

#[test]
fn late_clocks_do_not_hide_the_order_of_puts_and_gets() {
    use Action::{Fetch, Read, Write};
    let tickets = [Fetch(Predefined::Sum)];
    for round in [&[Write, Read][..], &[Write, Write, Read], &[Write, Read, Read], &tickets] {
        for (ranks, seed) in [2, 3, 4, 8, 32].into_iter().cycle().zip(0..100) {
            assert!(
                has_witness(ranks, round, seed, any),
                "{round:?} on {ranks} ranks, seed {seed}"
            );
        }
    }
}

#[test]
fn accumulates_that_race_against_fetches_are_put_in_order() {
    use Action::{Accumulate, Fetch};
    use Predefined::{Bor, Bxor, Max, NoOp, Replace, Sum};
    let pairs = [Sum, Bxor, Max, Bor, Replace].map(|it| vec![Accumulate(it), Fetch(NoOp)]);
    let longer = vec![Accumulate(Sum), Accumulate(Sum), Accumulate(Sum), Fetch(Sum)];
    for round in pairs.iter().chain([&longer]) {
        for (ranks, seed) in [2, 3, 4, 8].into_iter().cycle().zip(0..20) {
            assert!(
                has_witness(ranks, round, seed, any),
                "{round:?} on {ranks} ranks, seed {seed}"
            );
        }
    }
}

#[test]
fn a_shared_counter_is_put_in_order() {
    let round = [Action::Accumulate(Predefined::Sum), Action::Fetch(Predefined::NoOp)];
    for (ranks, seed) in [2, 3, 4, 8].into_iter().cycle().zip(0..20) {
        assert!(
            has_witness(ranks, &round, seed, |_, at| u8::from(at % 4 == 0)),
            "{ranks} ranks, seed {seed}"
        );
    }
}
