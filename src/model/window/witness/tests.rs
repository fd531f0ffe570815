//! Long races as a busy machine runs them: ranks stall, and read their clocks late.

use super::{Deed, Exposure, MOST_OVERDUE, Testimony, has_scouted_witness, witness};
use crate::model::order::Moment;
use crate::model::random::Random;
use crate::model::window::{Access, Action, Lock, Role, Time, modest_values};
use crate::model::{BASICS, Basic, Operation, Predefined, Run};

const ACCESSES: u64 = 20_000;

fn int() -> Basic {
    *BASICS.iter().find(|basic| basic.name() == "int").unwrap()
}

/// Four `int`s.
fn any(random: &mut Random) -> Vec<u8> {
    (0..16).map(|_| random.below(256) as u8).collect()
}

struct Race {
    lanes: Vec<Vec<Deed>>,
    initial: Vec<u8>,
    last: Vec<u8>,
}

impl Race {
    fn testimonies(&self) -> Vec<Testimony<'_>> {
        let lanes = self.lanes.iter().map(|lane| Box::new(lane.iter().cloned().map(Ok)));
        lanes.map(|deeds| Testimony { deeds, ticks: Box::new(std::iter::empty()) }).collect()
    }

    fn exposure(&self) -> Exposure {
        Exposure { initial: self.initial.clone(), last: self.last.clone(), closed: u64::MAX }
    }

    fn has_witness(&self) -> bool {
        witness(self.testimonies(), 1, &mut |_| Ok(self.exposure())).unwrap().is_none()
    }

    fn has_scouted_witness(&self) -> bool {
        has_scouted_witness(|| self.testimonies(), 1, &mut |_| Ok(self.exposure())).unwrap()
    }
}

type Value = fn(&mut Random) -> Vec<u8>;

/// With a reading of the clock after each round.
fn has_witness(machine: (usize, usize), round: &[Action], seed: u64, value: Value) -> bool {
    race(machine, round, round.len(), seed, value).has_witness()
}

/// Each rank repeats `round` on one place, and reads its clock after every `batch` accesses. So many
/// run at once as there are cores.
fn race(
    (ranks, cores): (usize, usize),
    round: &[Action],
    batch: usize,
    seed: u64,
    value: Value,
) -> Race {
    let (basic, mut random) = (int(), Random::new(seed, 0));
    let initial = value(&mut random);
    let (mut held, mut lanes) = (initial.clone(), Vec::new());
    lanes.resize_with(ranks, Vec::<Deed>::new);
    let (mut running, mut turn_ends) = (vec![0; cores], 0);
    for now in 0..ACCESSES {
        if now == turn_ends {
            let longest = [2, 10, 100, 3000][random.below(4) as usize];
            running.rotate_left(1);
            (running[0], turn_ends) =
                (random.below(ranks as u64) as usize, now + 1 + random.below(longest));
        }
        let rank = running[if cores > 1 { random.below(cores as u64) as usize } else { 0 }];
        let lane = &mut lanes[rank];
        let (serial, action) = (lane.len() as u64 + 1, round[lane.len() % round.len()]);
        if lane.len() % batch == 0 {
            lane.iter_mut().rev().take(batch).for_each(|deed| deed.clock = now);
        }
        let operand = if action.writes() { value(&mut random) } else { Vec::new() };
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
            runs: [Run { displacement: 0, basic, count: held.len() / 4 }].into(),
            operand: operand.into(),
            fetched: fetched.into(),
            issued,
            completed: issued,
            lock: Some(Lock { epoch: serial, exclusive: action == Action::Write }),
        };
        lane.push(Deed { window: 0, clock: ACCESSES, access });
    }
    Race { lanes, initial, last: held }
}

#[test]
fn the_scout_puts_values_in_order_that_are_often_alike() {
    use Action::{Accumulate, Fetch, Read, Write};
    use Predefined::{Band, Bxor, Replace};
    let byte: Value = |random| vec![random.below(256) as u8, 0, 0, 0];
    let bit: Value = |random| vec![random.below(2) as u8, 0, 0, 0];
    let mixed = [Accumulate(Bxor), Accumulate(Band), Read];
    let mut beyond_the_quick_play = 0;
    for round in [&[Write, Read][..], &[Write, Write, Read], &[Fetch(Replace)], &mixed] {
        for (machine, seed) in [(2, 2), (4, 2), (4, 4)].into_iter().cycle().zip(0..6) {
            let race = race(machine, round, 1, seed, [byte, bit][seed as usize % 2]);
            assert!(race.has_scouted_witness(), "{round:?} on {machine:?}, seed {seed}");
            beyond_the_quick_play += usize::from(!race.has_witness());
        }
    }
    assert!(beyond_the_quick_play >= 8, "{beyond_the_quick_play}");
}

#[test]
fn the_scout_finds_no_order_for_a_value_that_nobody_wrote() {
    let round = [Action::Write, Action::Read];
    let right = || race((4, 2), &round, 1, 0, |random| vec![random.below(200) as u8, 0, 0, 0]);
    assert!(right().has_scouted_witness());
    let (mut fetched, mut left) = (right(), right());
    fetched.lanes[1][99].access.fetched[0] = 255;
    left.last[0] = 255;
    assert!(!fetched.has_scouted_witness() && !left.has_scouted_witness());
}

#[test]
fn late_clocks_do_not_hide_the_order_of_puts_and_gets() {
    use Action::{Fetch, Read, Write};
    let tickets = [Fetch(Predefined::Sum)];
    for round in [&[Write, Read][..], &[Write, Write, Read], &[Write, Read, Read], &tickets] {
        for (ranks, seed) in [2, 3, 4, 8, 32].into_iter().cycle().zip(0..100) {
            assert!(
                has_witness((ranks, 1), round, seed, any),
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
                has_witness((ranks, 1), round, seed, any),
                "{round:?} on {ranks} ranks, seed {seed}"
            );
        }
    }
}

#[test]
fn shared_counters_of_four_ints_are_put_in_order() {
    let round = [Action::Accumulate(Predefined::Sum), Action::Fetch(Predefined::NoOp)];
    for (ranks, seed) in [2, 3, 4, 8].into_iter().cycle().zip(0..20) {
        let is_found = has_witness((ranks, 1), &round, seed, |_| [1, 0, 0, 0].repeat(4));
        assert!(is_found, "{ranks} ranks, seed {seed}");
    }
}

#[test]
fn a_shared_counter_is_put_in_order() {
    for fetch in [Predefined::NoOp, Predefined::Sum] {
        let round = [Action::Accumulate(Predefined::Sum), Action::Fetch(fetch)];
        for (machine, seed) in [(2, 1), (3, 2), (4, 2), (8, 1)].into_iter().cycle().zip(0..20) {
            let is_found = has_witness(machine, &round, seed, |_| vec![1, 0, 0, 0]);
            assert!(is_found, "{fetch:?} on {machine:?}, seed {seed}");
        }
    }
}

#[test]
fn sums_of_one_int_are_put_in_order_though_values_come_back_by_chance() {
    let term = |random: &mut Random| modest_values(int(), Role::Term, random.below(u64::MAX), 1);
    let (sum, ticket) = (Action::Accumulate(Predefined::Sum), Action::Fetch(Predefined::Sum));
    for round in [&[sum, Action::Fetch(Predefined::NoOp)][..], &[sum, ticket], &[ticket]] {
        let machines = [(3, 1), (8, 1), (4, 2), (4, 4), (8, 8)].into_iter().cycle();
        for (machine, seed) in machines.zip(0..40) {
            assert!(
                has_witness(machine, round, seed, term),
                "{round:?} on {machine:?}, seed {seed}"
            );
        }
    }
}

#[test]
fn windows_that_all_end_wrong_are_not_all_held() {
    const WINDOWS: usize = 5000;
    let play = |last: u8| {
        let deeds = (0..WINDOWS).map(|window| {
            let issued = Time { moment: Moment { rank: 0, ticks: 0 }, serial: window as u64 + 1 };
            let access = Access {
                step: 0,
                action: Action::Write,
                runs: [Run { displacement: 0, basic: int(), count: 1 }].into(),
                operand: vec![1; 4].into(),
                fetched: Default::default(),
                issued,
                completed: issued,
                lock: None,
            };
            Ok(Deed { window, clock: 2 * window as u64, access })
        });
        let testimony = Testimony { deeds: Box::new(deeds), ticks: Box::new(std::iter::empty()) };
        let mut loaded = 0;
        let mut load = |window| {
            loaded += 1;
            Ok(Exposure { initial: vec![0; 4], last: vec![last; 4], closed: 2 * window as u64 + 1 })
        };
        (witness(vec![testimony], WINDOWS, &mut load).unwrap().map(|snag| snag.window), loaded)
    };
    assert_eq!(play(1), (None, WINDOWS));
    let (wrong, loaded) = play(2);
    assert!(wrong == Some(0) && loaded < 2 * MOST_OVERDUE, "{wrong:?} after {loaded}");
}
