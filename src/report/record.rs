//! A run's events, gathered by spec and phase for the reports to read.

use std::collections::BTreeMap;
use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::event::{BoundResult, CaseResult, CounterTable, Finding, RunInfo, SpecInfo, Verdict};
use super::snapshot;
use super::text::{case_name, counted, printable};

/// How many cases had each verdict.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts([u64; Verdict::ALL.len()]);

impl Counts {
    pub fn add(&mut self, verdict: Verdict, cases: u64) {
        self.0[verdict as usize] += cases;
    }

    pub fn of(&self, verdict: Verdict) -> u64 {
        self.0[verdict as usize]
    }

    pub fn total(&self) -> u64 {
        self.0.iter().sum()
    }

    /// The verdicts that occurred, mildest first.
    pub fn present(&self) -> impl Iterator<Item = (Verdict, u64)> {
        Verdict::ALL.into_iter().zip(self.0).filter(|&(_, cases)| cases > 0)
    }

    pub fn gravest(&self) -> Option<Verdict> {
        self.present().last().map(|(verdict, _)| verdict)
    }

    pub fn has_failure(&self) -> bool {
        self.gravest().is_some_and(Verdict::is_failure)
    }
}

impl std::iter::Sum for Counts {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let mut sum = Self::default();
        for part in parts {
            part.present().for_each(|(verdict, cases)| sum.add(verdict, cases));
        }
        sum
    }
}

/// `12 pass, 1 skip`
impl std::fmt::Display for Counts {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let parts: Vec<_> =
            self.present().map(|(verdict, cases)| format!("{cases} {}", verdict.name())).collect();
        f.write_str(&parts.join(", "))
    }
}

/// The part of a result that many cases of a sweep have in common, and so share.
#[derive(Debug, PartialEq)]
pub struct Outcome {
    pub verdict: Verdict,
    pub reason: Option<String>,
    pub intermittent: bool,
    pub data_checked: bool,
    pub findings: Vec<Finding>,
    pub bounds: Vec<BoundResult>,
    pub counters: Vec<CounterTable>,
    pub notes: Vec<String>,
}

impl Outcome {
    /// The reason, or else the first thing that went wrong.
    pub fn headline(&self) -> &str {
        let finding = self.findings.first().map(|finding| finding.message.as_str());
        self.reason.as_deref().or(finding).unwrap_or_default()
    }
}

#[derive(Debug)]
pub struct Case {
    pub index: u64,
    parameters: Box<[Arc<(String, String)>]>,
    pub seconds: f64,
    pub outcome: Arc<Outcome>,
}

impl Case {
    pub fn parameters(&self) -> impl Iterator<Item = (&str, &str)> {
        self.parameters.iter().map(|pair| (pair.0.as_str(), pair.1.as_str()))
    }

    /// `a = 1, b = int`
    pub fn label(&self) -> String {
        let pairs: Vec<_> =
            self.parameters().map(|(name, value)| format!("{name} = {value}")).collect();
        printable(&pairs.join(", "))
    }
}

#[derive(Debug, Default)]
pub struct Phase {
    pub name: String,
    pub counts: Counts,
    /// Without the bare passes, unless the run keeps them.
    pub cases: Vec<Case>,
}

impl Phase {
    pub fn name_of(&self, case: &Case) -> String {
        case_name(&self.name, case.parameters())
    }
}

/// One spec at one world size.
#[derive(Debug)]
pub struct Spec {
    pub info: SpecInfo,
    pub phases: Vec<Phase>,
    pub snapshot: Option<snapshot::Checked>,
    /// A bit for each reported index, so that a case told twice cannot stand in for a lost one.
    seen: FxHashMap<u64, u64>,
}

impl Spec {
    pub fn counts(&self) -> Counts {
        self.phases.iter().map(|phase| phase.counts).sum()
    }

    fn distinct_cases(&self) -> u64 {
        self.seen.values().map(|bits| u64::from(bits.count_ones())).sum()
    }

    /// Whether every case was reported, and once.
    pub fn is_whole(&self) -> bool {
        let cases = self.info.cases;
        cases > 0 && self.distinct_cases() == cases && self.counts().total() == cases
    }

    /// `specs/ring.toml, 4 ranks`
    pub fn title(&self) -> String {
        format!("{}, {}", printable(&self.info.path), counted(self.info.ranks, "rank"))
    }

    pub fn reported_phases(&self) -> impl Iterator<Item = &Phase> {
        self.phases.iter().filter(|phase| phase.counts.total() > 0)
    }

    pub fn cases(&self) -> impl Iterator<Item = Place<'_>> {
        self.phases.iter().flat_map(move |phase| {
            phase.cases.iter().map(move |case| Place { spec: self, phase, case })
        })
    }
}

/// A case, with the spec and phase that it belongs to.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub spec: &'a Spec,
    pub phase: &'a Phase,
    pub case: &'a Case,
}

/// Where `Run::add_case` put a case.
#[derive(Clone, Copy)]
pub struct Added {
    spec: usize,
    phase: usize,
}

#[derive(Debug, Default)]
pub struct Run {
    pub info: Option<RunInfo>,
    pub specs: Vec<Spec>,
    pub notes: Vec<String>,
    pub seconds: f64,
    keeps_passes: bool,
    /// Specs by path, then by world size.
    positions: FxHashMap<String, BTreeMap<usize, usize>>,
    parameters: FxHashSet<Arc<(String, String)>>,
}

impl Run {
    /// Only report files list every case; without them a bare pass is just counted.
    pub fn new(keeps_passes: bool) -> Self {
        Self { keeps_passes, ..Self::default() }
    }

    pub fn add_spec(&mut self, info: SpecInfo) -> usize {
        let sizes = self.positions.entry(info.path.clone()).or_default();
        *sizes.entry(info.ranks).or_insert_with(|| {
            let phase = |name: &String| Phase { name: name.clone(), ..Phase::default() };
            let phases = info.phases.iter().map(phase).collect();
            self.specs.push(Spec { info, phases, snapshot: None, seen: FxHashMap::default() });
            self.specs.len() - 1
        })
    }

    /// Returns nothing for a case that was only counted.
    pub fn add_case(&mut self, result: CaseResult) -> Option<Added> {
        let added = self.position_of(&result);
        let spec = &mut self.specs[added.spec];
        *spec.seen.entry(result.index / 64).or_default() |= 1 << (result.index % 64);
        let phase = &mut spec.phases[added.phase];
        phase.counts.add(result.verdict, 1);

        let is_bare_pass = result.verdict == Verdict::Pass
            && !result.intermittent
            && result.bounds.is_empty()
            && result.counters.is_empty();
        if is_bare_pass && !self.keeps_passes {
            return None;
        }
        let outcome = Outcome {
            verdict: result.verdict,
            reason: result.reason,
            intermittent: result.intermittent,
            data_checked: result.data_checked,
            findings: result.findings,
            bounds: result.bounds,
            counters: result.counters,
            notes: result.notes,
        };
        const LOOK_BACK: usize = 8;
        let mut recent = phase.cases.iter().rev().take(LOOK_BACK).map(|case| &case.outcome);
        let outcome = recent.find(|it| ***it == outcome).cloned().unwrap_or_else(|| outcome.into());
        let intern = |pair: (String, String)| {
            self.parameters.get(&pair).cloned().unwrap_or_else(|| {
                let pair = Arc::new(pair);
                self.parameters.insert(Arc::clone(&pair));
                pair
            })
        };
        let mut parameters = Vec::with_capacity(result.parameters.len());
        parameters.extend(result.parameters.into_iter().map(intern));
        let seconds = if result.seconds.is_finite() { result.seconds.max(0.0) } else { 0.0 };
        phase.cases.push(Case {
            index: result.index,
            parameters: parameters.into(),
            seconds,
            outcome,
        });
        Some(added)
    }

    /// A case of a spec or phase that was never announced still counts.
    fn position_of(&mut self, result: &CaseResult) -> Added {
        let known = self.positions.get(&result.spec).and_then(|sizes| sizes.get(&result.ranks));
        let spec = known.copied().unwrap_or_else(|| {
            self.add_spec(SpecInfo {
                path: result.spec.clone(),
                ranks: result.ranks,
                description: String::new(),
                tags: Vec::new(),
                phases: Vec::new(),
                cases: 0,
            })
        });
        let phases = &mut self.specs[spec].phases;
        let phase = phases.iter().position(|it| it.name == result.phase).unwrap_or_else(|| {
            phases.push(Phase { name: result.phase.clone(), ..Phase::default() });
            phases.len() - 1
        });
        Added { spec, phase }
    }

    /// The case that was just added.
    pub fn latest(&self, added: Added) -> Place<'_> {
        let spec = &self.specs[added.spec];
        let phase = &spec.phases[added.phase];
        Place { spec, phase, case: &phase.cases[phase.cases.len() - 1] }
    }

    /// Puts everything in an order that does not depend on how the jobs were batched.
    pub fn close(&mut self, seconds: f64) {
        self.seconds = seconds;
        self.positions.clear();
        self.specs.retain(|spec| spec.counts().total() > 0);
        self.specs.sort_by_cached_key(|spec| (spec.info.path.clone(), spec.info.ranks));
        for phase in self.specs.iter_mut().flat_map(|spec| &mut spec.phases) {
            phase.cases.sort_by_key(|case| case.index);
        }
    }

    pub fn counts(&self) -> Counts {
        self.specs.iter().map(Spec::counts).sum()
    }

    pub fn cases(&self) -> impl Iterator<Item = Place<'_>> {
        self.specs.iter().flat_map(Spec::cases)
    }

    /// The reasons given for `verdict` and how many cases had each, commonest first.
    pub fn reasons(&self, verdict: Verdict) -> Vec<(&str, usize)> {
        let outcomes = self.cases().map(|place| &place.case.outcome);
        let keyed = outcomes.filter(|it| it.verdict == verdict).map(|it| (it.headline(), ()));
        let mut reasons: Vec<_> =
            grouped(keyed).into_iter().map(|(reason, cases)| (reason, cases.len())).collect();
        reasons.sort_by_key(|&(_, cases)| std::cmp::Reverse(cases));
        reasons
    }

    pub fn library(&self) -> String {
        self.info.as_ref().map_or("unknown library".to_owned(), |info| info.library.to_string())
    }

    /// Why the run says too little to be a success, if it does.
    pub fn shortfall(&self) -> Option<String> {
        let reported: u64 = self.specs.iter().map(Spec::distinct_cases).sum();
        match &self.info {
            None => Some("the run never started".to_owned()),
            Some(info) if reported < info.cases => {
                Some(format!("only {reported} of {} reported", counted(info.cases, "case")))
            }
            Some(_) => (reported == 0).then(|| "no case ran".to_owned()),
        }
    }

    pub fn snapshots(&self) -> impl Iterator<Item = &snapshot::Checked> {
        self.specs.iter().filter_map(|spec| spec.snapshot.as_ref())
    }

    pub fn succeeded(&self) -> bool {
        self.shortfall().is_none()
            && !self.counts().has_failure()
            && !self.snapshots().any(snapshot::Checked::fails)
    }
}

/// Turns whatever `result` left unchecked into a failure.
pub fn forbid_skip(result: &mut CaseResult) {
    let skipped_bound = result.bounds.iter().find(|bound| bound.verdict == Verdict::Skip);
    let reason = match (result.verdict, skipped_bound) {
        (Verdict::Skip, _) => result.reason.take(),
        (Verdict::Pass | Verdict::Warn | Verdict::Fixed, Some(bound)) => bound.reason.clone(),
        _ => return,
    };
    let message = format!("skipped, which --no-skip forbids: {}", reason.unwrap_or_default());
    result.verdict = Verdict::Fail;
    result.reason = None;
    result.findings.push(Finding { at: None, message });
}

/// Gathers the values of equal keys, keeping the keys in the order of their first appearance.
pub fn grouped<K: Eq + std::hash::Hash, V>(
    pairs: impl IntoIterator<Item = (K, V)>,
) -> Vec<(K, Vec<V>)> {
    let mut groups = IndexMap::<K, Vec<V>>::new();
    pairs.into_iter().for_each(|(key, value)| groups.entry(key).or_default().push(value));
    groups.into_iter().collect()
}

/// The bounds of `cases`, each once, with the number of cases that had it.
pub fn merged_bounds<'a>(cases: impl Iterator<Item = &'a Case>) -> Vec<(&'a BoundResult, usize)> {
    let bounds = cases.flat_map(|case| &case.outcome.bounds);
    let keyed = bounds.map(|it| ((&it.counter, &it.bound, it.verdict, &it.reason), it));
    grouped(keyed).into_iter().map(|(_, equal)| (equal[0], equal.len())).collect()
}
