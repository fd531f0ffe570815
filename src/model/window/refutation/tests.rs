use super::excerpt::Survey;
use super::*;
use crate::model::Run;
use crate::model::random::{Random, mix};
use crate::model::window::Action::{self, Accumulate, Fetch, Read, Write};
use crate::model::window::tests::{BYTES, History, basic, observe, outcomes, random_history};

/// Accesses and ticks happen at the times of their numbers, unless a seed scrambles them.
struct Timed<'a> {
    history: &'a History,
    seed: Option<u64>,
    most_kept: usize,
}

impl Timed<'_> {
    fn clock(&self, number: u64) -> u64 {
        self.seed.map_or(number, |seed| mix(seed, number))
    }
}

impl Record for Timed<'_> {
    fn ranks(&self) -> usize {
        self.history.timelines.len()
    }

    fn ticks(&self, rank: usize) -> impl Iterator<Item = Result<(Tick, u64)>> {
        self.history.timelines[rank].iter().map(|&tick| {
            let (Tick::Signal(key) | Tick::Await(key) | Tick::AwaitAll(key, _)) = tick;
            Ok((tick, self.clock(key)))
        })
    }

    fn sift(&mut self, mut keeps: impl FnMut(&Deed) -> bool) -> Result<Vec<Access>> {
        let mut kept = self.history.accesses.clone();
        kept.retain(|access| {
            keeps(&Deed {
                window: 0,
                clock: self.clock(access.issued.serial),
                access: access.clone(),
            })
        });
        self.most_kept = self.most_kept.max(kept.len());
        Ok(kept)
    }
}

fn exposure(initial: &[u8], last: &[u8]) -> Exposure {
    Exposure { initial: initial.to_vec(), last: last.to_vec(), closed: 0 }
}

/// The message for a snag at access number `at`, from a short history.
fn refuted(history: &History, at: usize, initial: &[u8], last: &[u8]) -> Option<String> {
    let mut record = Timed { history, seed: None, most_kept: 0 };
    let snag = history.accesses[at].issued.serial;
    let wrong = refutation(&mut record, basic("uint8_t"), &exposure(initial, last), snag).unwrap();
    assert!(record.most_kept < 12_000, "{} accesses", record.most_kept);
    wrong.map(|wrong| wrong.message)
}

#[test]
fn nothing_that_some_order_gives_is_refuted() {
    let (mut right, mut refuted) = (0, 0);
    for seed in 0..3000 {
        let mut random = Random::new(seed, 3);
        let mut history = random_history(&mut random);
        let outcomes = if history.flaw(BYTES).is_none() { outcomes(&history) } else { Vec::new() };
        for mut outcome in outcomes.iter().step_by(outcomes.len() / 8 + 1).cloned() {
            let changed = random.below(outcome.len() as u64) as usize;
            outcome[changed] ^= random.below(2) as u8;
            let exposure = exposure(&[0; BYTES], observe(&mut history, &outcome));
            let mut record = Timed { history: &history, seed: Some(seed), most_kept: 0 };
            let basic = basic("uint8_t");
            let mut verdicts = vec![total::verdict(&mut record, basic, &exposure).unwrap()];
            if let Some(survey) = Survey::new(&mut record, &exposure, mix(seed, 99)).unwrap() {
                verdicts.extend([0, 1].map(|it| survey.verdict(&mut record, basic, it).unwrap()));
            }
            let is_refuted = verdicts.iter().any(|it| matches!(it, Some(Verdict::Wrong(_))));
            assert!(!is_refuted || !outcomes.contains(&outcome), "seed {seed}: {outcome:?}");
            right += usize::from(outcomes.contains(&outcome));
            refuted += usize::from(is_refuted);
        }
    }
    assert!(right > 2000 && refuted > 500, "{right} right, {refuted} refuted");
}

const ROUNDS: u32 = 20_000;

/// One rank writes, tells the other, and hears that it has read. One read is `age` rounds old.
fn relay(age: u32) -> History {
    let mut history = History::new(2);
    for round in 1..=ROUNDS {
        history.add(0, Write, 0, &round.to_le_bytes(), &[]);
        history.message(0, 1);
        let seen = if round == ROUNDS / 2 { round - age } else { round };
        history.add(1, Read, 0, &[], &seen.to_le_bytes());
        history.message(1, 0);
    }
    history
}

#[test]
fn a_stale_value_is_refuted_however_old() {
    let last = ROUNDS.to_le_bytes();
    for at in [0, 3, ROUNDS as usize - 1, ROUNDS as usize + 5000, 2 * ROUNDS as usize - 1] {
        assert_eq!(refuted(&relay(0), at, &[0; 4], &last), None);
    }
    for age in [1, 9000, ROUNDS / 2] {
        // A witness can get stuck some way before the cause.
        for at in [ROUNDS as usize - 1, ROUNDS as usize - 400] {
            let message = refuted(&relay(age), at, &[0; 4], &last).unwrap();
            assert!(message.starts_with("element 0: expected 16, got "), "{message}");
        }
    }
}

#[test]
fn a_write_from_far_away_in_time_explains_a_read() {
    let mut history = History::new(2);
    for round in 1..=ROUNDS {
        history.lock(0, true).add(0, Write, 0, &round.to_le_bytes(), &[]);
    }
    history.lock(1, false).add(1, Read, 0, &[], &7u32.to_le_bytes());
    let last = ROUNDS.to_le_bytes();
    assert_eq!(refuted(&history, ROUNDS as usize, &[0; 4], &last), None);
    history.accesses[ROUNDS as usize].fetched[3] = 1;
    assert!(refuted(&history, ROUNDS as usize, &[0; 4], &last).is_some());
}

#[test]
fn a_lost_update_is_refuted_by_the_total() {
    let sums = |other: Action| {
        let mut history = History::new(4);
        for index in 0..ROUNDS as usize {
            let action = if index == 700 { other } else { Accumulate(Predefined::Sum) };
            history.lock(index % 4, true).add(
                index % 4,
                action,
                0,
                &[1],
                &[9][..action.reads().into()],
            );
        }
        history
    };
    let total = ROUNDS as u8;
    for other in [Accumulate(Predefined::Sum), Fetch(Predefined::Sum)] {
        assert_eq!(refuted(&sums(other), 0, &[0], &[total]), None);
        assert_eq!(
            refuted(&sums(other), 0, &[0], &[total - 1]).unwrap(),
            "element 0: expected 32, got 31"
        );
    }
    for other in [Accumulate(Predefined::Max), Accumulate(Predefined::Replace), Write] {
        assert_eq!(refuted(&sums(other), 0, &[0], &[total - 1]), None);
    }
}

/// Of the accesses that the last contents may have come from, and those just before the snag.
fn excerpt_verdict(history: &History, snag: u64, last: &[u8]) -> Option<Verdict> {
    let mut record = Timed { history, seed: None, most_kept: 0 };
    let exposure = exposure(&vec![0; last.len()], last);
    let survey = Survey::new(&mut record, &exposure, snag).unwrap().unwrap();
    survey.verdict(&mut record, basic("uint8_t"), 0).unwrap()
}

#[test]
fn an_accumulate_of_which_one_element_stays_is_in_the_excerpt() {
    let mut history = History::new(2);
    history.add(0, Accumulate(Predefined::Replace), 0, &[1, 1], &[]);
    history.add(1, Accumulate(Predefined::Replace), 0, &[2, 2], &[]);
    assert!(matches!(excerpt_verdict(&history, 0, &[1, 2]), Some(Verdict::Explained)));
    assert!(matches!(excerpt_verdict(&history, 0, &[1, 3]), Some(Verdict::Wrong(_))));
}

#[test]
fn an_excerpt_without_the_message_that_orders_its_writes_is_not_judged() {
    let mut history = History::new(2);
    history.add(0, Write, 0, &[1], &[]);
    history.message(0, 1);
    history.add(1, Write, 0, &[2], &[]);
    assert!(matches!(excerpt_verdict(&history, u64::MAX, &[1]), Some(Verdict::Wrong(_))));
    (0..ROUNDS).for_each(|_| history.message(0, 1));
    assert!(excerpt_verdict(&history, u64::MAX, &[1]).is_none());
}

#[test]
fn sums_that_round_have_no_total() {
    let (float, zero) = (basic("float"), 0f32.to_ne_bytes());
    let total = |terms: [f32; 3]| {
        let mut history = History::new(3);
        for (rank, term) in terms.into_iter().enumerate() {
            history.add(rank, Accumulate(Predefined::Sum), 0, &term.to_ne_bytes(), &[]);
            history.accesses[rank].runs = [Run { displacement: 0, basic: float, count: 1 }].into();
        }
        let mut record = Timed { history: &history, seed: None, most_kept: 0 };
        total::verdict(&mut record, float, &exposure(&zero, &zero)).unwrap()
    };
    assert!(matches!(total([1.0, 16.0, 1.0]), Some(Verdict::Wrong(_))));
    assert!(total([1.0, 16_777_216.0, 1.0]).is_none());
}
