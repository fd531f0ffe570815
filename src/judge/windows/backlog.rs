//! Rounds of a loop's accesses that are over and not yet in the journal.
//!
//! Slower ranks may need this one to be in the library, so that work waits, if it can, until a call
//! such as `MPI_Win_free` has met them all.

use std::ops::Range;
use std::rc::Rc;

use super::journal::Issued;
use super::{Journal, Seen};
use crate::diagnostic::Span;
use crate::model::order::Timeline;
use crate::plan::{OneSided, WindowAccess};

#[derive(Default)]
pub struct Rounds {
    /// Of one round.
    pub events: Rc<Vec<Event>>,
    /// For each round, the operand and then the fetched stream of each access.
    pub data: Vec<u8>,
    pub round_bytes: usize,
    /// The readings of the clock, so many a round.
    pub clocks: Vec<u64>,
    pub readings: usize,
}

#[derive(Clone)]
pub struct Event {
    pub span: Span,
    pub effect: OneSided,
    pub operand: Range<usize>,
    pub fetched: Range<usize>,
    /// The first reading of the clock after it.
    pub reading: usize,
}

impl Event {
    pub fn access(&self) -> &WindowAccess {
        self.effect.event.access().expect("only an access has a share or a slot")
    }
}

pub struct Backlog {
    rounds: Rounds,
    /// As it stood during the rounds, which have no ticks.
    timeline: Timeline,
}

impl Backlog {
    /// Takes what the rounds saw, and leaves their events for further ones.
    pub fn take(rounds: &mut Rounds, timeline: &Timeline) -> Self {
        let (data, clocks) = (std::mem::take(&mut rounds.data), std::mem::take(&mut rounds.clocks));
        let rounds = Rounds { events: rounds.events.clone(), data, clocks, ..*rounds };
        Self { rounds, timeline: timeline.stopped() }
    }

    pub fn enter_into(mut self, journal: &mut Journal) {
        let Rounds { events, data, round_bytes, clocks, readings } = self.rounds;
        let (mut finished, mut is_self_contained) = (Vec::new(), false);
        for (round, clocks) in clocks.chunks(readings).enumerate() {
            let data = &data[round * round_bytes..];
            let log = |journal: &mut Journal, access: &Issued| {
                let Event { operand, fetched, reading, .. } = &events[access.loan];
                let (operand, fetched) = (&data[operand.clone()], &data[fetched.clone()]);
                journal.log(access, Seen { operand, fetched, clock: clocks[*reading] });
            };
            if is_self_contained {
                journal.note_again(events.len(), &mut finished);
                finished.iter().for_each(|access| log(journal, access));
                continue;
            }
            let held_lock = journal.holds_lock();
            finished.clear();
            for (index, Event { span, effect, .. }) in events.iter().enumerate() {
                journal.note(span, effect, index, &mut self.timeline);
                while let Some(access) = journal.next_finished() {
                    log(journal, &access);
                    finished.push(access);
                }
            }
            is_self_contained = !held_lock
                && !journal.holds_lock()
                && finished.iter().all(|access| access.completed.is_some());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::log::{Reader, Told};
    use super::super::part::Listing;
    use super::*;
    use crate::limits::Limits;
    use crate::plan::{Effect, WindowEvent, cases};
    use crate::spec::Spec;
    use crate::world::Script;

    const LOCK: &str = r#"{ call = "win_lock", win = "w", target = 0, lock = "exclusive" },"#;
    const PUT: &str = r#"{ call = "put", win = "w", target = 0, type = "char", count = 1 },"#;
    const LOAD: &str = r#"{ call = "load", win = "w" },"#;
    const FLUSH: &str = r#"{ call = "win_flush", win = "w", target = 0 },"#;
    const FLUSH_LOCAL: &str = r#"{ call = "win_flush_local", win = "w", target = 0 },"#;
    const UNLOCK: &str = r#"{ call = "win_unlock", win = "w", target = 0 },"#;
    const ROUNDS: usize = 5;

    /// One for each of the steps, which come after a `win_create`.
    fn events(steps: &[&str]) -> Vec<Event> {
        let create = r#"{ call = "win_create", type = "char", count = 1, as = "w" },"#;
        let text = format!("[[phase]]\nname = \"test\"\nsteps = [{create}{}]", steps.concat());
        let spec = Rc::new(Spec::parse("", &text, Limits::DEFAULT).unwrap());
        let mut script = Script::new(cases(&spec, 1).unwrap().remove(0).into(), 0, 0).unwrap();
        let events = std::iter::from_fn(|| script.next_op().unwrap()).filter_map(|op| {
            let Effect::OneSided(effect) = &op.effect else { return None };
            let (span, effect) = (op.span.clone(), OneSided::clone(effect));
            Some(Event { span, effect, operand: 0..1, fetched: 1..2, reading: 0 })
        });
        let is_of_window = |it: &Event| matches!(it.effect.event, WindowEvent::Fill { .. });
        events.filter(|it| !is_of_window(it)).take(steps.len()).collect()
    }

    /// What the target is told, if so many rounds at a time become a backlog.
    fn told(parts: [&[&str]; 3], at_once: usize) -> Vec<String> {
        let (mut events, mut journal) = (events(&parts.concat()).into_iter(), Journal::default());
        for (part, rounds) in parts.into_iter().zip([1, ROUNDS, 1]) {
            let events = Rc::new(Vec::from_iter(events.by_ref().take(part.len())));
            for some in Vec::from_iter(0..rounds as u8).chunks(at_once) {
                let data = some.iter().flat_map(|round| [*round, !round]).collect();
                let clocks = some.iter().map(|round| 100 + u64::from(*round)).collect();
                let mut rounds =
                    Rounds { events: events.clone(), data, round_bytes: 2, clocks, readings: 1 };
                journal.put_off(Backlog::take(&mut rounds, &Timeline::default()));
            }
        }
        journal.seal();
        let find = |_| Ok(Some(Listing { index: 0, disp_unit: 1 }));
        let mut reader = Reader::new(&journal.spool, &journal.logs[&0].reel.chunks, 0, find);
        let all = std::iter::from_fn(|| reader.read().unwrap()).map(|told| match told {
            Told::Access { deed, awaits_flush, .. } => {
                format!("{:?}", (deed.access, deed.clock, awaits_flush))
            }
            Told::Flush { at, .. } => format!("{at:?}"),
        });
        all.collect()
    }

    #[test]
    fn many_rounds_tell_what_one_at_a_time_does() {
        let epoch: &[&str] = &[LOCK, PUT, UNLOCK];
        let unchecked = &LOCK.replace("lock =", r#"assert = "mode_nocheck", lock ="#);
        for parts in [
            [epoch, &[LOCK, PUT, FLUSH, LOAD, UNLOCK, LOAD], epoch],
            [&[], &[LOCK, PUT, FLUSH_LOCAL, UNLOCK], epoch],
            [&[LOCK], &[PUT, FLUSH], &[PUT, UNLOCK]],
            [&[LOCK], &[PUT, UNLOCK, unchecked], &[PUT, UNLOCK]],
            [&[unchecked], &[PUT, UNLOCK, LOCK], &[PUT, UNLOCK]],
            [&[unchecked, PUT, FLUSH_LOCAL], &[FLUSH, PUT, FLUSH], &[PUT, UNLOCK]],
        ] {
            let singly = told(parts, 1);
            assert!(singly.len() > ROUNDS, "{parts:?}");
            assert_eq!(told(parts, ROUNDS), singly, "{parts:?}");
        }
    }
}
