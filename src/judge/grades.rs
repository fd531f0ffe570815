//! Graded expectations: a case's verdict depends on how many of its phase's cases held.

use indexmap::IndexMap;

use crate::plan::Case;
use crate::report::event::{CaseResult, Verdict};
use crate::spec::Grade;

type Ended = (Case, CaseResult);

/// Holds back the results of phases with graded expectations. It comes before `CaseResult::weigh`.
#[derive(Default)]
pub struct Grader {
    /// By spec, world size and phase.
    held: IndexMap<(String, usize, String), Vec<Ended>>,
}

impl Grader {
    /// Gives back a result that needs no grade.
    pub fn admit(&mut self, case: &Case, result: CaseResult) -> Option<CaseResult> {
        if result.trials.is_empty() {
            return Some(result);
        }
        let phase = (result.spec.clone(), result.ranks, result.phase.clone());
        self.held.entry(phase).or_default().push((case.clone(), result));
        None
    }

    /// Grades what was held back. Call it when no more cases will come.
    pub fn release(&mut self) -> Vec<Ended> {
        self.held.drain(..).flat_map(|(_, cases)| graded(cases)).collect()
    }
}

fn graded(mut cases: Vec<Ended>) -> Vec<Ended> {
    let first = cases[0].0.clone();
    for (index, expectation) in first.phase().watch.expectations.iter().enumerate() {
        let Some(Grade { pass, warn }) = expectation.grade else { continue };
        let trials = cases.iter().flat_map(|(_, result)| &result.trials);
        let trials = trials.filter(|trial| trial.expectation == index);
        let (all, held) = (trials.clone().count(), trials.filter(|it| it.miss.is_none()).count());
        let verdict = match held as f64 / all as f64 {
            share if share >= pass => Verdict::Pass,
            share if share >= warn => Verdict::Warn,
            _ => Verdict::Fail,
        };
        let percent = |share: f64| (share * 1e6).round() / 1e4;
        let shares = format!("{} % to pass and {} % to warn", percent(pass), percent(warn));
        let note = format!("the bound held {held} of {all} times; it takes {shares}");
        for (_, result) in &mut cases {
            settle(result, index, verdict, &note);
        }
    }
    cases
}

/// Gives the phase's verdict to a case that missed the expectation.
fn settle(result: &mut CaseResult, expectation: usize, verdict: Verdict, note: &str) {
    let trials = result.trials.extract_if(.., |trial| trial.expectation == expectation);
    let misses: Vec<_> = trials.filter_map(|trial| Some((trial.bound, trial.miss?))).collect();
    if misses.is_empty() {
        return;
    }
    result.notes.push(note.to_owned());
    for (bound, miss) in misses {
        result.bounds[bound].verdict = verdict;
        result.findings.extend((verdict != Verdict::Pass).then_some(miss));
    }
    match (verdict, result.verdict) {
        (Verdict::Fail, _) => (result.verdict, result.reason) = (verdict, None),
        (Verdict::Warn, Verdict::Pass | Verdict::Skip) => {
            let reason = "a graded bound held too seldom to pass".to_owned();
            (result.verdict, result.reason) = (verdict, Some(reason));
        }
        _ => {}
    }
}
