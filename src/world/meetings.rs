//! Brings the members of a collective call together, and checks that they agree.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{Activity, Status, World};
use crate::model::order::Moment;
use crate::plan::{Agreed, Collective, Effect, Flow, Function, Input, Question, Work};
use crate::problem::{Problem, Result};

#[derive(Default)]
pub struct Meetings {
    /// By the call's key.
    calls: FxHashMap<u64, Meeting>,
    /// By the question's key, the ranks that have asked.
    pub questions: FxHashMap<u64, Vec<usize>>,
}

impl Meetings {
    pub fn is_empty(&self) -> bool {
        self.calls.is_empty()
    }
}

#[derive(Default)]
struct Meeting {
    /// By rank in the world.
    members: FxHashMap<usize, (Rc<Activity>, Moment)>,
    first: Option<Rc<Activity>>,
    /// The first to state each thing, in each group or everywhere.
    statements: Vec<(&'static str, Option<bool>, Agreed, Rc<Activity>)>,
}

fn collective(work: &Work) -> &Collective {
    let Flow::Collective(collective) = &work.flow else { unreachable!("only collectives meet") };
    collective
}

/// The large-count form of a call matches the plain one, and `start` matches `startall`.
fn identity(activity: &Activity) -> Option<Function> {
    let function = activity.op.function.filter(|_| !matches!(activity.op.effect, Effect::Start(_)));
    function.map(|function| Function { large: false, ..function })
}

impl World {
    pub(super) fn join(&mut self, activity: &Rc<Activity>) -> Result<()> {
        let (rank, work) = (activity.rank, &activity.work);
        let (key, entered) =
            (self.ranks[rank].ledger.collective(collective(work).lane), self.now(rank));
        work.signals(key).into_iter().for_each(|tick| self.ranks[rank].timeline.push(tick));
        let meeting = self.meetings.calls.entry(key).or_default();
        if let Err(problem) = meeting.compare(activity) {
            return Err(self.case.locate(problem, Some(rank)));
        }
        meeting.members.insert(rank, (activity.clone(), entered));
        if meeting.members.len() < work.comm.population() {
            return Ok(());
        }
        let meeting = self.meetings.calls.remove(&key).expect("it was just joined");
        let mut ranks: Vec<usize> = meeting.members.keys().copied().collect();
        ranks.sort_unstable();
        for rank in ranks {
            let member = &meeting.members[&rank].0;
            self.serve(key, member, &meeting)?;
            self.progress(member);
        }
        Ok(())
    }

    /// Checks one member's inputs against what its peers send, and notes what it gets.
    fn serve(&mut self, key: u64, member: &Rc<Activity>, meeting: &Meeting) -> Result<()> {
        let (work, group) = (&member.work, member.work.comm.peers());
        let peer = |rank: usize| &meeting.members[&group.world_rank(rank)].0;
        let inputs = &collective(work).inputs;
        let blocks = work.recv.iter().flat_map(|recv| &recv.layout.blocks);
        self.fuel.spend(inputs.len() / 8)?;
        for (input, room) in inputs.iter().zip(blocks.clone()) {
            let (senders, block) = match input {
                Input::Block { from, block } => (*from..from + 1, Some(*block)),
                Input::Fold { ranks, .. } if work.comm.remote.is_some() => (ranks.clone(), None),
                _ => continue,
            };
            for sender in senders.map(peer) {
                let sent = sender
                    .work
                    .send
                    .as_ref()
                    .and_then(|send| send.layout.blocks.get(block.unwrap_or(0)));
                if !sent.is_some_and(|sent| block.is_none() || sent.has_signature_of(room)) {
                    let sent = sent.map_or("nothing".to_owned(), ToString::to_string);
                    return Err(self
                        .problem(
                            member.rank,
                            "the ranks disagree on the type signature of this collective",
                        )
                        .label(
                            &work.span,
                            format!(
                                "rank {} expects {room} from rank {}",
                                member.rank, sender.rank
                            ),
                        )
                        .label(
                            &sender.work.span,
                            format!("rank {} sends it {sent}", sender.rank),
                        ));
                }
            }
        }
        let peers = || (0..group.len()).map(|rank| peer(rank).work.clone()).collect::<Vec<_>>();
        let mut outcome = member.outcome.borrow_mut();
        if work.recv.as_ref().is_some_and(|recv| recv.named.is_some()) {
            let peers = peers();
            for (index, (input, room)) in inputs.iter().zip(blocks).enumerate() {
                if let Some(content) = work.expected(key, input, Some(&peers)) {
                    outcome.arrived.push((index, content.to_stream(room, room.stream_bytes())?));
                }
            }
        }
        if self.ranks[member.rank].timeline.kept {
            self.fuel.spend(group.len() / 32)?;
            outcome.gates = work.awaits(key);
            outcome.causes =
                work.needed_ranks().iter().map(|rank| meeting.members[rank].1).collect();
        }
        if let Some(facts) = self.facts.as_mut().filter(|_| work.recv.is_some()) {
            facts.note_collective(member.rank, key, peers);
        }
        Ok(())
    }

    /// A member that has not entered the collective that `activity` waits in.
    pub(super) fn absentee(&self, activity: &Rc<Activity>) -> Option<usize> {
        let is_its = |meeting: &&Meeting| {
            meeting.members.get(&activity.rank).is_some_and(|m| Rc::ptr_eq(&m.0, activity))
        };
        let (meeting, comm) = (self.meetings.calls.values().find(is_its)?, &activity.work.comm);
        comm.local
            .members()
            .chain(comm.peers().members())
            .find(|rank| !meeting.members.contains_key(rank))
    }

    pub(super) fn ask(&mut self, rank: usize, question: Question) {
        let (key, parties) = (question.key, question.parties);
        self.ranks[rank].status = Status::Asking(question);
        let askers = self.meetings.questions.entry(key).or_default();
        askers.push(rank);
        if askers.len() < parties {
            return;
        }
        let askers = self.meetings.questions.remove(&key).unwrap_or_default();
        let value = |&rank: &usize| match std::mem::replace(
            &mut self.ranks[rank].status,
            Status::Running,
        ) {
            Status::Asking(question) => (rank, question.value),
            _ => unreachable!("a rank waits for its answer"),
        };
        let answer: crate::plan::Answer = Rc::new(askers.iter().map(value).collect());
        for rank in askers {
            self.ranks[rank].planner.answer(answer.clone());
            self.runnable.push_back(rank);
        }
    }
}

impl Meeting {
    fn compare(&mut self, activity: &Rc<Activity>) -> Result<()> {
        let first = self.first.get_or_insert_with(|| activity.clone());
        if identity(first) != identity(activity) {
            let calls = |one: &Activity| format!("rank {} calls {}", one.rank, one.op.name());
            return Err(Problem::new("the ranks make their collective calls in different orders")
                .label(&activity.op.span, calls(activity))
                .label(&first.op.span, calls(first)));
        }
        for (what, agreed) in &collective(&activity.work).agreed {
            let side =
                matches!(agreed, Agreed::InGroup(_)).then(|| activity.work.comm.is_first_side());
            match self.statements.iter().find(|stated| stated.0 == *what && stated.1 == side) {
                None => self.statements.push((what, side, agreed.clone(), activity.clone())),
                Some((_, _, theirs, other)) if theirs != agreed => {
                    let has = |one: &Activity, (Agreed::Everywhere(value) | Agreed::InGroup(value)): &Agreed| {
                        format!("rank {} has {value}", one.rank)
                    };
                    return Err(Problem::new(format!("the ranks disagree on the {what}"))
                        .label(&activity.work.span, has(activity, agreed))
                        .label(&other.work.span, has(other, theirs)));
                }
                Some(_) => {}
            }
        }
        Ok(())
    }
}
