//! The signals that have been given lately.

use rustc_hash::FxHashMap;

use crate::model::order::Tick;

/// Many signals are never awaited, so old ones are forgotten. Whoever awaits one of those is stuck.
const GENERATION: usize = 50_000;

#[derive(Default)]
pub struct Gates {
    young: FxHashMap<u64, u32>,
    old: FxHashMap<u64, u32>,
}

impl Gates {
    pub fn let_pass(&self, tick: Tick) -> bool {
        let signals =
            |key| [&self.young, &self.old].iter().filter_map(|it| it.get(&key)).sum::<u32>();
        match tick {
            Tick::Signal(_) => true,
            Tick::Await(key) => signals(key) > 0,
            Tick::AwaitAll(key, ranks) => signals(key) >= ranks,
        }
    }

    pub fn pass(&mut self, tick: Tick) {
        let Tick::Signal(key) = tick else { return };
        *self.young.entry(key).or_default() += 1;
        if self.young.len() == GENERATION {
            std::mem::swap(&mut self.young, &mut self.old);
            self.young.clear();
        }
    }

    pub fn take_back(&mut self, tick: Tick) {
        let Tick::Signal(key) = tick else { return };
        let counts = [&mut self.young, &mut self.old].into_iter().filter_map(|it| it.get_mut(&key));
        counts.filter(|count| **count > 0).take(1).for_each(|count| *count -= 1);
    }
}
