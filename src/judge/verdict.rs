//! From what each rank found to a case's verdict.

use serde::{Deserialize, Serialize};

use super::{Failure, Readings, bounds};
use crate::diagnostic::Diagnostic;
use crate::plan::Case;
use crate::report::event::{CaseResult, Finding, Library, Verdict};

/// What one rank has to say about one case.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RankOutcome {
    /// The first thing that was wrong. Later ones mostly follow from it.
    pub failure: Option<Failure>,
    /// Why something could not be run or checked.
    pub skip: Option<String>,
    /// The spec turned out to be invalid, past what the check had simulated.
    pub invalid: Option<Diagnostic>,
    /// The rank stopped before the end of its steps.
    pub abandoned: bool,
    /// In a phase with expectations.
    pub readings: Option<Readings>,
}

impl RankOutcome {
    pub fn is_clean(&self) -> bool {
        *self == Self::default()
    }
}

/// The lowest rank's failure for each step, with how many ranks failed there.
fn merge_failures<'a>(
    case: &Case,
    failures: impl Iterator<Item = (usize, &'a Failure)>,
) -> Vec<Finding> {
    let mut by_step: Vec<(usize, &Failure, usize)> = Vec::new();
    for (rank, failure) in failures {
        match by_step.iter_mut().find(|(_, first, _)| first.span == failure.span) {
            Some((.., ranks)) => *ranks += 1,
            None => by_step.push((rank, failure, 1)),
        }
    }
    let finding = |(rank, failure, ranks): (usize, &Failure, usize)| Finding {
        at: Some(case.spec.excerpt(failure.span.clone())),
        message: format!("rank {rank}, {} ({ranks} of {} ranks differ)", failure.text, case.size),
    };
    by_step.into_iter().map(finding).collect()
}

/// The verdict on the calls, their data and the counters. `outcomes` has each rank that is not clean, in order.
pub fn case_result(case: &Case, outcomes: &[(usize, RankOutcome)]) -> CaseResult {
    let failures =
        outcomes.iter().filter_map(|(rank, outcome)| Some((*rank, outcome.failure.as_ref()?)));
    let findings = merge_failures(case, failures);
    let skip =
        case.skip.as_deref().or(outcomes.iter().find_map(|(_, outcome)| outcome.skip.as_deref()));
    let verdict = match skip {
        _ if !findings.is_empty() => Verdict::Fail,
        Some(_) => Verdict::Skip,
        None => Verdict::Pass,
    };
    let mut result = CaseResult {
        spec: case.spec.path.clone(),
        ranks: case.size,
        phase: case.phase().name.clone(),
        index: case.index,
        parameters: case.parameters(),
        verdict,
        reason: skip.filter(|_| verdict == Verdict::Skip).map(str::to_owned),
        intermittent: false,
        data_checked: skip.is_none(),
        findings,
        bounds: Vec::new(),
        counters: Vec::new(),
        notes: Vec::new(),
        trials: Vec::new(),
        seconds: 0.0,
    };
    bounds::judge(case, outcomes, &mut result);
    result
}

impl CaseResult {
    /// Applies `[[known]]` and the `advisory` tag. It is the last word on a case.
    pub fn weigh(&mut self, case: &Case, library: &Library) {
        let known =
            case.known(Some(library)).ok().flatten().filter(|_| self.verdict != Verdict::Skip);
        self.intermittent = known.is_some_and(|known| known.intermittent);
        (self.verdict, self.reason) = match known {
            Some(known) if self.verdict.is_failure() => {
                (Verdict::Known, Some(known.reason.clone()))
            }
            Some(known) if self.verdict == Verdict::Pass && !known.intermittent => {
                (Verdict::Fixed, Some(known.reason.clone()))
            }
            None if self.verdict.is_failure() && case.spec.is_advisory() => {
                (Verdict::Warn, Some("advisory: the standard does not require this".to_owned()))
            }
            _ => return,
        };
    }
}
