//! Keeps failures that share a cause from costing hours of timeouts and launches.

use mpispec::plan::{Case, Function};
use mpispec::report::event::{Library, Verdict};
use rustc_hash::FxHashMap;

use crate::job::plan::may_fail;

/// How many jobs one cause may end before the rest of its cases are skipped.
struct Allowance {
    hangs: u32,
    others: u32,
}

const PHASE: Allowance = Allowance { hangs: 3, others: 20 };
const EXCUSED_PHASE: Allowance = Allowance { hangs: 3, others: 200 };
const FUNCTION: Allowance = Allowance { hangs: 12, others: 100 };
/// After so many hangs, every case gets the short timeout.
const FULL_TIMEOUTS: u32 = 5;
const CONFIRMATIONS_OF_PHASE: u32 = 2;
const CONFIRMATIONS: u32 = 40;

#[derive(Clone, Copy, Default)]
struct Cost {
    hangs: u32,
    others: u32,
    confirmations: u32,
}

impl Cost {
    fn exceeds(self, allowance: Allowance) -> Option<&'static str> {
        let hung = (self.hangs >= allowance.hangs).then_some("hung");
        hung.or((self.others >= allowance.others).then_some("ended their jobs"))
    }
}

/// A phase at one size and setting. Its cases that may fail are counted apart.
type PhaseKey = (usize, usize, usize, bool);

pub struct Causes {
    library: Library,
    phases: FxHashMap<PhaseKey, Cost>,
    /// By name. `None` stands for what every case needs, such as the runner's own messages.
    functions: FxHashMap<Option<&'static str>, Cost>,
    total: Cost,
}

impl Causes {
    pub fn new(library: Library) -> Self {
        let (phases, functions, total) = Default::default();
        Self { library, phases, functions, total }
    }

    fn key(&self, case: &Case) -> PhaseKey {
        // One spec's cases share their phases and their settings, so addresses tell them apart.
        let (phase, setting) = (std::ptr::from_ref(case.phase()), case.env().as_ptr());
        (phase.addr(), setting.addr(), case.size, may_fail(case, &self.library))
    }

    /// Records a case that ended its job.
    pub fn charge(&mut self, case: &Case, verdict: Verdict, function: Option<Function>) {
        let key = self.key(case);
        // An announced hang costs no more time than a crash.
        let is_announced = matches!(case.known(Some(&self.library)), Ok(Some(it)) if it.hangs);
        let is_slow = verdict == Verdict::Hang && !is_announced;
        let mut costs = vec![self.phases.entry(key).or_default()];
        // What is excused must not make other cases skip, or the run could succeed without them.
        if !key.3 && verdict.is_failure() {
            costs.push(&mut self.total);
            if verdict != Verdict::Fail {
                costs.push(self.functions.entry(function.map(|it| it.name)).or_default());
            }
        }
        for cost in costs {
            *if is_slow { &mut cost.hangs } else { &mut cost.others } += 1;
        }
    }

    fn of_phase(&self, case: &Case) -> Cost {
        let cost = (!self.phases.is_empty()).then(|| self.phases.get(&self.key(case))).flatten();
        cost.copied().unwrap_or_default()
    }

    fn of_functions(&self, case: &Case) -> impl Iterator<Item = (Option<&'static str>, Cost)> {
        let uses = |name| case.phase().traits.functions.iter().any(|it| it.name == name);
        let used = self.functions.iter().filter(move |(name, _)| name.is_none_or(uses));
        used.map(|(name, cost)| (*name, *cost))
    }

    pub fn is_likely_to_hang(&self, case: &Case) -> bool {
        self.total.hangs >= FULL_TIMEOUTS
            || self.of_phase(case).hangs > 0
            || self.of_functions(case).any(|(name, cost)| name.is_some() && cost.hangs > 0)
    }

    pub fn reason_to_skip(&self, case: &Case) -> Option<String> {
        let cost = self.of_phase(case);
        if cost.hangs + cost.others > 0
            && let Some(what) = cost.exceeds(if self.key(case).3 { EXCUSED_PHASE } else { PHASE })
        {
            return Some(format!("too many cases of this phase {what}; `--filter` runs any one"));
        }
        self.of_functions(case).find_map(|(name, cost)| {
            let what = cost.exceeds(FUNCTION)?;
            let place =
                name.map_or("outside their steps".to_owned(), |name| format!("in `{name}`"));
            Some(format!("too many cases {what} {place}; `--filter` runs any one"))
        })
    }

    /// Whether this failure is still worth a job of its own. A yes is counted.
    pub fn may_confirm(&mut self, case: &Case) -> bool {
        let cost = self.phases.entry(self.key(case)).or_default();
        let may =
            cost.confirmations < CONFIRMATIONS_OF_PHASE && self.total.confirmations < CONFIRMATIONS;
        cost.confirmations += u32::from(may);
        self.total.confirmations += u32::from(may);
        may
    }
}
