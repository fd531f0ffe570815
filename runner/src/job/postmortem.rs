//! From what the ranks left behind to the verdict on the case that ended their job.

use std::rc::Rc;

use mpispec::diagnostic::Diagnostic;
use mpispec::judge::{RankOutcome, case_result};
use mpispec::plan::{Case, Function};
use mpispec::report::event::{CaseResult, Finding, Verdict};
use mpispec::report::record::grouped;
use mpispec::report::text::{runs_of, some_of};
use mpispec::world::Script;

use super::folder::{Ending, Remains, Word};
use super::position::Stage;
use crate::os;

/// How many ops are planned again, over all ranks, to find their loop variables.
const REPLAY: u64 = 2_000_000;

pub struct Postmortem<'a> {
    pub case: &'a Rc<Case>,
    /// The case's place in the job.
    pub serial: usize,
    pub seed: u64,
    pub ranks: &'a [Remains],
}

/// Where a rank was.
struct Place {
    is_step: bool,
    function: Option<Function>,
    text: String,
}

impl Remains {
    fn has_died(&self) -> bool {
        matches!(self.ending, Some(Ending::Exited(_) | Ending::Signal(_)))
            && self.position.stage != Stage::Leaving
    }

    /// It neither crashed nor hung, but may have exited or aborted the job.
    pub fn has_left_in_order(&self) -> bool {
        !matches!(self.ending, Some(Ending::Signal(_))) && self.lateness().is_none()
    }

    /// The seconds that ran out, and a note on them.
    fn lateness(&self) -> Option<(f64, String)> {
        match self.ending? {
            Ending::TimedOut(timeout) => {
                let seconds = timeout.as_secs_f64();
                Some((seconds, format!("the job was stopped after {seconds} s")))
            }
            Ending::Stalled => {
                let seconds = self.position.timeout.as_secs_f64();
                let note = format!(
                    "the job was stopped after {seconds} s without a new call; the wait is shorter \
                     than `--timeout` after other hangs, and for `[[known]]` cases"
                );
                Some((seconds, note))
            }
            _ => None,
        }
    }

    pub fn outcome(&self) -> Option<&RankOutcome> {
        match &self.word {
            Some(Word::Outcome(outcome)) => Some(outcome),
            _ => None,
        }
    }

    pub fn invalid(&self) -> Option<Diagnostic> {
        self.outcome()?.invalid.clone()
    }

    pub fn has_finished(&self) -> bool {
        self.ending == Some(Ending::Finished)
    }
}

/// Whether the ranks were only told to stop, and none has anything against the library.
pub fn is_only_interrupted(ranks: &[Remains]) -> bool {
    use Ending::*;
    ranks.iter().all(|it| matches!(it.ending, Some(Interrupted | Stopped | Finished)))
}

impl Postmortem<'_> {
    /// With the function that is most to blame.
    pub fn verdict(&self) -> (CaseResult, Option<Function>) {
        let outcomes = self.outcomes();
        let mut result = case_result(self.case, &outcomes);
        let mut dead: Vec<_> = self.ranks.iter().filter(|it| it.has_died()).collect();
        // A rank that exits has often only noticed that another is gone.
        dead.sort_by_key(|it| !matches!(it.ending, Some(Ending::Signal(_))));
        let (verdict, (findings, function)) = if !dead.is_empty() {
            (Verdict::Crash, self.findings(&dead, death))
        } else if self.ranks.iter().all(Remains::has_finished)
            || outcomes.iter().any(|(_, outcome)| outcome.abandoned)
        {
            return (result, None);
        } else if let Some((seconds, note)) = self.ranks.iter().find_map(Remains::lateness) {
            result.seconds = seconds;
            result.notes.push(note);
            if self.ranks.iter().any(|it| it.position.is_at_work) {
                let note =
                    "calls were still being made, so the case may only be slow: raise `--timeout`";
                result.notes.push(note.to_owned());
            }
            (Verdict::Hang, self.findings(&self.unfinished(&mut result), pace))
        } else {
            // Which guards get to record their end is a race, so it cannot tell who is to blame.
            let killed = self.unfinished(&mut result);
            let note = "the launcher ended the job: the library aborted it, or a rank was killed";
            result.notes.push(note.to_owned());
            (Verdict::Crash, self.findings(&killed, |_| "killed".into()))
        };
        result.findings.splice(..0, findings);
        (CaseResult { verdict, reason: None, data_checked: false, ..result }, function)
    }

    fn outcomes(&self) -> Vec<(usize, RankOutcome)> {
        let here = self.ranks.iter().filter(|it| it.position.case == self.serial);
        here.filter_map(|it| Some((it.rank, it.outcome()?.clone()))).collect()
    }

    /// Where each rank was and what it had found wrong, in one line.
    pub fn whereabouts(&self) -> String {
        let places = in_one_line(self.findings(&Vec::from_iter(self.ranks), |_| "was".into()).0);
        let mut outcomes = self.outcomes();
        outcomes.retain(|(_, outcome)| outcome.failure.is_some());
        if outcomes.is_empty() {
            return places;
        }
        let wrong = in_one_line(case_result(self.case, &outcomes).findings);
        format!("{places}; wrong before that: {wrong}")
    }

    /// The ranks that had not got through their steps, unless all had. The rest go into a note.
    fn unfinished(&self, result: &mut CaseResult) -> Vec<&Remains> {
        let is_through = |it: &&Remains| matches!(it.position.stage, Stage::Waiting | Stage::Done);
        let (through, behind): (Vec<_>, Vec<_>) = self.ranks.iter().partition(is_through);
        if behind.is_empty() {
            return through;
        }
        if !through.is_empty() {
            let ranks: Vec<_> = through.iter().map(|it| it.rank).collect();
            result.notes.push(format!("{} had finished every step", rank_list(&ranks)));
        }
        behind
    }

    fn findings(
        &self,
        ranks: &[&Remains],
        what: fn(&Remains) -> String,
    ) -> (Vec<Finding>, Option<Function>) {
        let (mut blamed, mut replay) = (None, REPLAY);
        let keyed = ranks.iter().map(|it| {
            let Place { is_step, function, text } = self.place(it, &mut replay);
            blamed = blamed.or(function);
            let span = if is_step { &it.position.step } else { &self.case.phase().span };
            let text = match &it.word {
                Some(Word::Broke(why)) if it.has_died() => format!("{why}, {text}"),
                _ => format!("{} {text}", what(it)),
            };
            ((span.clone(), text), it.rank)
        });
        let findings = grouped(keyed).into_iter().map(|((span, text), ranks)| Finding {
            at: Some(self.case.spec.excerpt(span)),
            message: format!("{}: {text}", rank_list(&ranks)),
        });
        (findings.collect(), blamed)
    }

    fn place(&self, rank: &Remains, replay: &mut u64) -> Place {
        let position = &rank.position;
        let text = match position.stage {
            Stage::Starting => "in MPI_Init, or in the runner's own work around it",
            Stage::Finalizing | Stage::Leaving => "in the MPI_Finalize that ends the job",
            Stage::Done => "after MPI_Finalize",
            Stage::Preparing => "in the runner's preparations for this case",
            _ if position.case != self.serial => "at the end of the case before",
            Stage::Waiting | Stage::Abandoned => "in the runner's own messages after the steps",
            Stage::Steps if position.step.is_empty() => "before the first step",
            Stage::Steps => return self.step(rank, replay),
        };
        Place { is_step: false, function: None, text: text.to_owned() }
    }

    /// Plans the rank's ops again, which costs a running rank nothing but a count.
    fn step(&self, Remains { rank, position, .. }: &Remains, replay: &mut u64) -> Place {
        let mut found = None;
        if let Ok(mut script) = Script::new(self.case.clone(), *rank, self.seed) {
            let is_near = position.ops <= *replay;
            for number in 1..=position.ops.min((*replay).max(1000)) {
                let Ok(Some(op)) = script.next_op() else { break };
                *replay = replay.saturating_sub(1);
                if op.span == position.step && op.function.is_some() {
                    let loops = (number == position.ops).then(|| script.position());
                    found = op.function.zip(Some(loops.unwrap_or_default()));
                    if !is_near {
                        break;
                    }
                }
            }
        }
        let text = match &found {
            None => "in this step".to_owned(),
            Some((function, loops)) if loops.is_empty() => format!("in {function}"),
            Some((function, loops)) => format!("in {function}, with {loops}"),
        };
        Place { is_step: true, function: found.map(|(function, _)| function), text }
    }
}

fn in_one_line(findings: Vec<Finding>) -> String {
    let lines = findings.into_iter().map(|Finding { at, message }| match at {
        Some(at) => format!("{message} ({}:{})", at.path, at.line),
        None => message,
    });
    some_of(lines, 4)
}

fn pace(rank: &Remains) -> String {
    if rank.position.is_at_work { "still at work" } else { "stuck" }.to_owned()
}

fn death(rank: &Remains) -> String {
    match rank.ending {
        Some(Ending::Signal(signal)) => {
            format!("died of signal {signal} ({})", os::signal_name(signal))
        }
        Some(Ending::Exited(status)) => format!("exited with status {status}"),
        _ => "ended".to_owned(),
    }
}

/// `rank 1`, `ranks 0, 2-5`
fn rank_list(ranks: &[usize]) -> String {
    format!("{} {}", if ranks.len() == 1 { "rank" } else { "ranks" }, runs_of(ranks, 8))
}
