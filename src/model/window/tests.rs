use std::collections::BTreeSet;

use super::*;
use crate::model::Basic;
use crate::model::order::Tick;
use crate::model::random::Random;
use Action::*;
use Predefined::{Max, NoOp, Replace, Sum};

pub(super) fn basic(name: &str) -> Basic {
    *crate::model::BASICS.iter().find(|basic| basic.name() == name).unwrap()
}

/// Builds a history of accesses to bytes, each completed at once unless an epoch is open.
pub(super) struct History {
    pub(super) timelines: Vec<Vec<Tick>>,
    pub(super) accesses: Vec<Access>,
    locks: Vec<Option<Lock>>,
    serial: u64,
}

impl History {
    pub(super) fn new(ranks: usize) -> Self {
        let timelines = vec![Vec::new(); ranks];
        Self { timelines, accesses: Vec::new(), locks: vec![None; ranks], serial: 0 }
    }

    fn now(&mut self, rank: usize) -> Time {
        self.serial += 1;
        Time { moment: Moment { rank, ticks: self.timelines[rank].len() }, serial: self.serial }
    }

    pub(super) fn message(&mut self, from: usize, to: usize) {
        self.serial += 1;
        self.timelines[from].push(Tick::Signal(self.serial));
        self.timelines[to].push(Tick::Await(self.serial));
    }

    pub(super) fn lock(&mut self, rank: usize, exclusive: bool) -> &mut Self {
        self.serial += 1;
        self.locks[rank] = Some(Lock { epoch: self.serial, exclusive });
        self
    }

    pub(super) fn add(
        &mut self,
        rank: usize,
        action: Action,
        at: i64,
        operand: &[u8],
        fetched: &[u8],
    ) {
        let count = if action.reads() { fetched.len() } else { operand.len() };
        let issued = self.now(rank);
        self.accesses.push(Access {
            step: self.accesses.len() as u32,
            action,
            runs: vec![Run { displacement: at, basic: basic("uint8_t"), count }].into(),
            operand: operand.into(),
            fetched: fetched.into(),
            issued,
            completed: issued,
            lock: self.locks[rank],
        });
    }

    fn judge(&self, initial: &[u8], last: &[u8]) -> Verdict {
        verdict(basic("uint8_t"), initial, last, &self.accesses, &Order::new(&self.timelines))
    }

    /// `clock` says when each access, by its number, seems to have happened.
    fn testimonies(&self, clock: impl Fn(u64) -> u64) -> Vec<Testimony<'_>> {
        let testimony = |rank: usize| {
            let own = self.accesses.iter().filter(|access| access.origin() == rank);
            let deed = |access: &Access| {
                Ok(Deed { window: 0, clock: clock(access.step.into()), access: access.clone() })
            };
            let deeds = Box::new(own.map(deed).collect::<Vec<_>>().into_iter());
            Testimony {
                deeds,
                ticks: Box::new(self.timelines[rank].iter().map(|tick| Ok((*tick, 0)))),
            }
        };
        (0..self.timelines.len()).map(testimony).collect()
    }

    /// What the quick play and the scouted one find.
    fn witnesses(&self, initial: &[u8], last: &[u8], clock: impl Fn(u64) -> u64) -> [bool; 2] {
        let load = &mut |_| {
            Ok(Exposure { initial: initial.to_vec(), last: last.to_vec(), closed: u64::MAX })
        };
        let is_quick = witness(self.testimonies(&clock), 1, load).unwrap().is_none();
        [is_quick, has_scouted_witness(|| self.testimonies(&clock), 1, load).unwrap()]
    }

    fn has_witness(&self, initial: &[u8], last: &[u8], clock: impl Fn(u64) -> u64) -> bool {
        let [is_quick, is_scouted] = self.witnesses(initial, last, clock);
        assert_eq!(is_quick, is_scouted);
        is_quick
    }

    fn complaint(&self, initial: &[u8], last: &[u8]) -> (Option<(usize, u32)>, String) {
        match self.judge(initial, last) {
            Verdict::Wrong(wrong) => (wrong.by.zip(wrong.step), wrong.message),
            other => panic!("{other:?}"),
        }
    }

    pub(super) fn flaw(&self, size: usize) -> Option<Flaw<'_>> {
        flaw(size, &self.accesses, &Order::new(&self.timelines))
    }
}

#[test]
fn any_whole_payload_is_right_and_a_mixture_is_wrong() {
    let history = |seen: [u8; 3]| {
        let mut history = History::new(3);
        history.lock(0, true).add(0, Write, 0, &[1, 2, 3], &[]);
        history.lock(1, true).add(1, Write, 0, &[4, 5, 6], &[]);
        history.lock(2, false).add(2, Read, 0, &[], &seen);
        history
    };
    for seen in [[0, 0, 0], [1, 2, 3], [4, 5, 6]] {
        assert_eq!(history(seen).judge(&[0; 4], &[1, 2, 3, 0]), Verdict::Explained);
    }
    let (by, message) = history([1, 2, 6]).complaint(&[0; 4], &[1, 2, 3, 0]);
    assert_eq!(by, Some((2, 2)));
    assert_eq!(
        message,
        "element 2: got 6, which is from a write by rank 1, but the elements before it are from \
         a write by rank 0, with 3 here: a mixture of two writes"
    );
    let untouched = history([0; 3]).complaint(&[0; 4], &[1, 2, 3, 9]);
    assert_eq!(untouched, (None, "element 3: expected 0, got 9".into()));
}

#[test]
fn a_stale_value_is_wrong() {
    let mut history = History::new(2);
    history.add(0, Write, 0, &[1, 2], &[]);
    history.message(0, 1);
    history.add(1, Read, 0, &[], &[0, 0]);
    let expected = (Some((1, 1)), "element 0: expected 1, got 0".into());
    assert_eq!(history.complaint(&[0; 2], &[1, 2]), expected);
}

#[test]
fn a_lost_update_is_found_among_many() {
    let mut history = History::new(50);
    for index in 0..200 {
        history.add(index % 50, Accumulate(Sum), 0, &[1, 1], &[]);
    }
    assert_eq!(history.judge(&[0, 1], &[200, 201]), Verdict::Explained);
    let expected = (None, "element 1: expected 201, got 200".into());
    assert_eq!(history.complaint(&[0, 1], &[200, 200]), expected);
}

#[test]
fn a_ticket_given_twice_is_wrong() {
    let mut history = History::new(50);
    for ticket in 0..200 {
        history.add(ticket * 7 % 50, Fetch(Sum), 0, &[1], &[ticket as u8]);
    }
    assert_eq!(history.judge(&[0], &[200]), Verdict::Explained);
    history.accesses[100].fetched = vec![99].into();
    assert!(matches!(history.judge(&[0], &[200]), Verdict::Wrong(_)));
}

#[test]
fn a_hopeless_search_is_undecided() {
    let mut history = History::new(41);
    (0..40).for_each(|rank| history.add(rank, Accumulate(Sum), 0, &[2], &[]));
    history.add(40, Fetch(NoOp), 0, &[], &[7]);
    assert!(matches!(history.judge(&[0], &[80]), Verdict::Undecided(_)));
}

#[test]
fn thousands_of_racing_epochs_are_decided() {
    let (ranks, mut random) = (64, Random::new(1, 0));
    let mut history = History::new(ranks);
    let (mut held, mut steps) = (vec![0; 13], vec![0; ranks]);
    while steps.iter().any(|&done| done < 2 * ranks) {
        let rank = random.below(ranks as u64) as usize;
        steps[rank] += 1;
        if steps[rank] % 2 == 1 {
            held.fill_with(|| random.below(256) as u8);
            history.lock(rank, true).add(rank, Write, 0, &held, &[]);
        } else {
            history.lock(rank, false).add(rank, Read, 0, &[], &held);
        }
    }
    assert!(history.flaw(13).is_none());
    assert_eq!(history.judge(&[0; 13], &held), Verdict::Explained);
    // Each clock is read up to a hundred accesses late.
    let clock = |number| number + crate::model::random::mix(1, number) % 100;
    assert!(history.witnesses(&[0; 13], &held, clock)[0]);
    let own = |action| {
        let is_wanted = move |access: &&Access| access.origin() == 5 && access.action == action;
        history.accesses.iter().filter(is_wanted)
    };
    let stale = own(Write).nth(20).unwrap().operand.clone();
    let step = own(Read).nth(30).unwrap().step;
    history.accesses[step as usize].fetched = stale;
    assert_eq!(history.complaint(&[0; 13], &held).0, Some((5, step)));
    assert!(!history.has_witness(&[0; 13], &held, clock));
}

#[test]
fn padding_must_keep_what_another_access_has_written() {
    for padded in 0..2 {
        let mut history = History::new(1);
        (0..2).for_each(|_| history.add(0, Write, 0, &[7; 8], &[]));
        history.accesses[padded].runs =
            [Run { displacement: 0, basic: basic("short_int"), count: 1 }].into();
        let damaged = [7, 7, 1, 7, 7, 7, 7, 7];
        assert!(history.has_witness(&[0; 8], &[7; 8], |number| number));
        assert!(!history.has_witness(&[0; 8], &damaged, |number| number));
        assert!(matches!(history.judge(&[0; 8], &damaged), Verdict::Wrong(_)));
    }
}

#[test]
fn padding_may_hold_anything() {
    let mut history = History::new(1);
    history.add(0, Write, 0, &[7; 16], &[]);
    history.accesses[0].runs =
        vec![Run { displacement: 0, basic: basic("short_int"), count: 2 }].into();
    let mut last = [7, 7, 1, 2, 7, 7, 7, 7, 7, 7, 3, 4, 7, 7, 7, 7];
    assert_eq!(history.judge(&[0; 16], &last), Verdict::Explained);
    assert!(history.has_witness(&[0; 16], &last, |number| number));
    history.add(0, Read, 0, &[], &[7, 7, 5, 6, 7, 7, 7, 7]);
    history.accesses[1].runs = [Run { count: 1, ..history.accesses[0].runs[0] }].into();
    assert!(history.has_witness(&[0; 16], &last, |number| number));
    history.accesses[1].fetched[4] = 0;
    assert!(!history.has_witness(&[0; 16], &last, |number| number));
    history.accesses.pop();
    last[12] = 0;
    assert!(!history.has_witness(&[0; 16], &last, |number| number));
    assert!(matches!(history.judge(&[0; 16], &last), Verdict::Wrong(_)));
}

#[test]
fn an_access_must_lie_in_the_window() {
    let mut history = History::new(1);
    history.add(0, Write, 2, &[1, 2, 3], &[]);
    assert!(history.flaw(5).is_none());
    assert!(matches!(history.flaw(4), Some(Flaw::Outside { byte: 4, .. })));
}

pub(super) const BYTES: usize = 2;

pub(super) fn random_history(random: &mut Random) -> History {
    let mut below = |bound: usize| random.below(bound as u64) as usize;
    let mut history = History::new(3);
    let operation = [Sum, Replace, Max][below(3)];
    let atomics = [Accumulate(operation), Fetch(operation), Fetch(NoOp), CompareAndSwap];
    let (locking, plain) = (below(3), below(3));
    while history.accesses.len() < 5 {
        let rank = below(3);
        if below(4) == 0 {
            history.message(rank, (rank + 1 + below(2)) % 3);
        }
        if locking > 0 && (history.locks[rank].is_none() || below(2) == 0) {
            history.lock(rank, below(3) < locking);
        }
        let action = if below(2) < plain { [Read, Write][below(2)] } else { atomics[below(4)] };
        let at = below(BYTES);
        let count = if action == CompareAndSwap { 1 } else { 1 + below(BYTES - at) };
        let length = if action == CompareAndSwap { 2 } else { count };
        let operand: Vec<u8> = (0..length).map(|_| below(4) as u8).collect();
        let fetched = vec![0; if action.reads() { count } else { 0 }];
        history.add(
            rank,
            action,
            at as i64,
            if action.writes() { &operand } else { &[] },
            &fetched,
        );
    }
    history
}

/// Each access's byte with the value fetched from it, then the window's last contents.
type Observation = Vec<u8>;

/// Tries every order of the accesses' single bytes.
struct Oracle<'a> {
    bytes: Vec<(&'a Access, usize)>,
    order: Order,
    outcomes: BTreeSet<Observation>,
    visited: BTreeSet<(u32, Observation)>,
}

impl Oracle<'_> {
    fn explore(&mut self, done: u32, state: Observation) {
        let count = self.bytes.len();
        if done.count_ones() as usize == count {
            self.outcomes.insert(state);
            return;
        }
        if !self.visited.insert((done, state.clone())) {
            return;
        }
        for next in (0..count).filter(|index| done >> index & 1 == 0) {
            let (access, index) = self.bytes[next];
            let such = |is_done: u32| {
                (0..count)
                    .filter(move |index| done >> index & 1 == is_done)
                    .map(|i| self.bytes[i].0)
            };
            let must_wait = such(0).any(|other| other.completed.before(access.issued, &self.order));
            let is_locked_out = such(1).any(|other| {
                access.lock.zip(other.lock).is_some_and(|(ours, theirs)| {
                    ours != theirs
                        && (ours.exclusive || theirs.exclusive)
                        && such(0).any(|rest| rest.lock == other.lock)
                })
            });
            if must_wait || is_locked_out {
                continue;
            }
            let mut state = state.clone();
            let at = count + access.runs[0].displacement as usize + index;
            let old = state[at];
            state[next] = if access.action.reads() { old } else { 0 };
            state[at] = match (access.action.operation(), access.operand.get(index)) {
                (_, None) => old,
                _ if access.action == CompareAndSwap && access.operand[1] != old => old,
                (Some(Sum), Some(operand)) => old + operand,
                (Some(Max), Some(&operand)) => old.max(operand),
                (_, Some(&operand)) => operand,
            };
            self.explore(done | 1 << next, state);
        }
    }
}

pub(super) fn outcomes(history: &History) -> Vec<Observation> {
    let bytes = history.accesses.iter().flat_map(|a| (0..a.runs[0].count).map(move |i| (a, i)));
    let mut oracle = Oracle {
        bytes: bytes.collect(),
        order: Order::new(&history.timelines),
        outcomes: BTreeSet::new(),
        visited: BTreeSet::new(),
    };
    oracle.explore(0, vec![0; oracle.bytes.len() + BYTES]);
    oracle.outcomes.into_iter().collect()
}

/// Gives the accesses what they fetched, and returns the window's last contents.
pub(super) fn observe<'a>(history: &mut History, mut observation: &'a [u8]) -> &'a [u8] {
    for access in &mut history.accesses {
        let (fetched, rest) = observation.split_at(access.runs[0].count);
        if access.action.reads() {
            access.fetched = fetched.into();
        }
        observation = rest;
    }
    observation
}

fn judge_observation(history: &mut History, observation: &[u8]) -> Verdict {
    let last = observe(history, observation);
    history.judge(&[0; BYTES], last)
}

#[test]
fn a_witness_is_found_only_for_what_some_order_gives() {
    let (mut found, mut scouted, mut wrong) = (0, 0, 0);
    for seed in 0..1500 {
        let mut random = Random::new(seed, 2);
        let mut history = random_history(&mut random);
        let outcomes = outcomes(&history);
        // With neither locks nor messages there are more outcomes, each wrong in a subtle way.
        let mut looser = History::new(3);
        let loosen = |access: &Access| Access { lock: None, ..access.clone() };
        looser.accesses = history.accesses.iter().map(loosen).collect();
        let tried = self::outcomes(&looser);
        for observation in tried.iter().step_by(tried.len().div_ceil(24)) {
            let last = observe(&mut history, observation);
            let clock = |number| crate::model::random::mix(seed, number);
            let [is_quick, is_misled] = history.witnesses(&[0; BYTES], last, clock);
            // Clocks that say nothing let the scout try every order.
            let [_, is_scouted] = history.witnesses(&[0; BYTES], last, |_| 0);
            let has_witness = is_quick || is_misled || is_scouted;
            assert!(!has_witness || outcomes.contains(observation), "seed {seed}: {observation:?}");
            assert!(is_scouted || !is_quick, "seed {seed}: {observation:?}");
            found += usize::from(is_quick);
            scouted += usize::from(is_scouted && !is_quick);
            wrong += usize::from(!outcomes.contains(observation));
        }
    }
    assert!(found > 2000 && scouted > 100 && wrong > 2000, "{found}, {scouted} and {wrong}");
}

#[test]
fn verdicts_agree_with_trying_every_order() {
    let (mut right, mut wrong) = (0, 0);
    for seed in 0..1500 {
        let mut random = Random::new(seed, 0);
        let mut history = random_history(&mut random);
        let outcomes = if history.flaw(BYTES).is_none() { outcomes(&history) } else { Vec::new() };
        // Without contended locks the standard orders nothing across locations; the oracle does.
        let all: Vec<&Access> = in_program_order(&history.accesses);
        let exclusive: Vec<&Access> = all.iter().copied().filter(|a| a.is_exclusive()).collect();
        let is_comparable = all.iter().all(|access| !access.interleaves())
            || concurrent(&exclusive, &all, &Order::new(&history.timelines)).is_some();
        for outcome in outcomes.iter().take(12) {
            assert_eq!(judge_observation(&mut history, outcome), Verdict::Explained, "seed {seed}");
            right += 1;
            let other = &outcomes[random.below(outcomes.len() as u64) as usize];
            let pick = |(&ours, &theirs)| if random.below(2) == 0 { ours } else { theirs };
            let mut mixed: Observation = outcome.iter().zip(other).map(pick).collect();
            *mixed.last_mut().unwrap() += u8::from(random.below(8) == 0);
            let is_wrong = matches!(judge_observation(&mut history, &mixed), Verdict::Wrong(_));
            if is_comparable {
                assert_eq!(is_wrong, !outcomes.contains(&mixed), "seed {seed}: {mixed:?}");
            }
            assert!(!is_wrong || !outcomes.contains(&mixed), "seed {seed}: {mixed:?}");
            wrong += usize::from(is_wrong);
        }
    }
    assert!(right > 2000 && wrong > 500, "{right} right, {wrong} wrong");
}

#[test]
fn flaws_agree_with_comparing_every_pair() {
    let mut flawed = 0;
    for seed in 0..2000 {
        let mut random = Random::new(seed, 1);
        let mut history = random_history(&mut random);
        let late = random.below(5) as usize;
        history.accesses[late].completed = history.now(history.accesses[late].origin());
        let order = Order::new(&history.timelines);
        let conflict = |a: &Access, b: &Access| {
            let bytes = |access: &Access| {
                access.runs[0].displacement
                    ..access.runs[0].displacement + access.runs[0].count as i64
            };
            let [x, y] = [a.action, b.action];
            let agree = !x.writes() || !y.writes() || x.operation() == y.operation();
            let is_protected = a.origin() != b.origin()
                && a.lock.zip(b.lock).is_some_and(|(a, b)| a.exclusive || b.exclusive);
            let is_ordered =
                a.completed.before(b.issued, &order) || b.completed.before(a.issued, &order);
            let is_atomic = x.is_atomic() && y.is_atomic() && agree;
            bytes(a).any(|byte| bytes(b).contains(&byte))
                && (x.writes() || y.writes())
                && !(is_atomic || is_protected || is_ordered)
        };
        let all = &history.accesses;
        let expected = (0..all.len()).any(|a| (0..a).any(|b| conflict(&all[a], &all[b])));
        assert_eq!(history.flaw(BYTES).is_some(), expected, "seed {seed}");
        flawed += usize::from(expected);
    }
    assert!((200..1800).contains(&flawed), "{flawed} flawed");
}
