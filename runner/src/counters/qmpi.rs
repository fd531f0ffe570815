//! How often each QMPI tool has intercepted each call.

use std::sync::atomic::{AtomicU64, Ordering};

use mpispec::judge::{Failure, RankOutcome, Reach};
use mpispec::model::Number;
use mpispec::plan::Case;
use mpispec::spec::Origin;

use super::{Gauge, Info, Object, Provider};
use crate::mpi::qmpi;

pub struct Interceptions {
    catalogue: Vec<Info>,
    counts: Vec<&'static AtomicU64>,
}

impl Interceptions {
    pub fn new() -> Self {
        let mut all = Self { catalogue: Vec::new(), counts: Vec::new() };
        let Ok(chain) = qmpi::chain() else { return all };
        for call in &chain.calls {
            for (instance, count) in &call.hooks {
                let name = format!("{}:{}", chain.instances[*instance].label, call.name);
                let info = Info::new(all.counts.len(), name, "Interceptions", Reach::Process);
                all.catalogue.push(Info { noisy: false, ..info });
                all.counts.push(count);
            }
        }
        all
    }
}

impl Provider for Interceptions {
    fn catalogue(&self) -> Result<&[Info], String> {
        qmpi::chain().map(|_| &self.catalogue[..])
    }

    fn open(&self, info: &Info, _: Object) -> Result<Box<dyn Gauge>, String> {
        Ok(Box::new(self.counts[info.position]))
    }
}

impl Gauge for &AtomicU64 {
    fn read(&self) -> Result<Vec<Number>, String> {
        Ok(vec![Number::Int(self.load(Ordering::Relaxed).into())])
    }
}

/// Adds what the tools saw go wrong. Without its tools a case cannot pass, whatever it expects.
pub fn judge_chain(case: &Case, outcome: &mut RankOutcome) {
    if !case.spec.has_tools() {
        return;
    }
    if let Some(text) = qmpi::take_trouble() {
        outcome.failure.get_or_insert(Failure { span: case.phase().span.clone(), text });
    }
    let watch = &case.phase().watch;
    let is_of_tools = |probe: &usize| watch.probes[*probe].source.origin == Origin::Qmpi;
    let bounds_will_say_so =
        watch.counters.iter().any(|it| it.alternatives.iter().all(is_of_tools));
    if let (Err(why), false) = (qmpi::chain(), bounds_will_say_so) {
        outcome.skip.get_or_insert(why);
    }
}
