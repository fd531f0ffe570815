//! All the ranks of one case, simulated together.
//!
//! The simulation proves a spec valid, and it tells a running rank what only other ranks know. It
//! gives a library no benefit of the doubt: a send waits for its receive, and a collective for
//! all its members.

mod check;
mod claims;
mod deadlock;
mod laps;
mod mail;
mod meetings;
mod rank;
mod script;
mod transcript;
mod windows;

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

pub use check::{Thoroughness, check_case};
pub use script::Script;
pub use transcript::{Passage, Repeated, Transcript, each_op, transcribe};

use crate::calls::Needs;
use crate::model::Ledger;
use crate::model::order::{Moment, Tick, Timeline};
use crate::plan::{Case, Fuel, Op, Planner, Var, Work};
use crate::problem::{Problem, Result};
use rustc_hash::FxHashMap;

struct World {
    case: Rc<Case>,
    ranks: Vec<Rank>,
    runnable: VecDeque<usize>,
    schedule: Schedule,
    mail: mail::Mail,
    meetings: meetings::Meetings,
    claims: claims::Claims,
    windows: windows::Windows,
    laps: laps::Laps,
    facts: Option<script::Facts>,
    scribe: Option<transcript::Scribe>,
    fuel: Fuel,
    /// The ranks only finish the steps that they are in.
    is_halting: bool,
}

/// The choices that the standard leaves to a library.
#[derive(Clone, Default)]
struct Schedule {
    /// Standard sends complete at once.
    eager: bool,
    /// Which candidate each wildcard receive takes, in turn.
    choices: Vec<usize>,
    /// Past those, the last candidate rather than the first.
    prefers_last: bool,
    /// Filled in by the run: how many candidates there were each time.
    options: Vec<usize>,
}

struct Rank {
    planner: Planner,
    ledger: Ledger,
    timeline: Timeline,
    /// Ops that are planned and not yet simulated: a callback's, then their caller.
    queue: VecDeque<Rc<Op>>,
    status: Status,
    requests: FxHashMap<Var, Rc<Activity>>,
    /// How many of the activities that it waits for are not over.
    outstanding: usize,
    /// How many locks of windows it holds or waits for.
    locks: usize,
}

enum Status {
    Running,
    Waiting(Rc<Op>, Vec<Rc<Activity>>),
    Asking(crate::plan::Question),
    Done,
}

/// A transfer, or a probe, from its start until a call completes it.
struct Activity {
    rank: usize,
    op: Rc<Op>,
    work: Rc<Work>,
    /// How many of its halves, or meetings, are not over.
    missing: Cell<u8>,
    awaited: Cell<bool>,
    outcome: SharedOutcome,
}

/// Claims keep it to the end of the case, and let the far larger activity go.
type SharedOutcome = Rc<RefCell<Outcome>>;

#[derive(Default)]
struct Outcome {
    /// What its completion awaits.
    gates: Vec<Tick>,
    /// It cannot complete before any of these.
    causes: Vec<Moment>,
    truncated: bool,
    cancelled: Option<u64>,
    /// For a partitioned send, when its first partition was marked ready.
    first_ready: Option<Moment>,
    /// For a named buffer: the stream for each block.
    arrived: Vec<(usize, Vec<u8>)>,
}

impl World {
    /// Only a check keeps timelines: a running rank has its own.
    fn new(case: Rc<Case>, seed: u64, fuel: Fuel, checks: bool) -> Result<Self> {
        let kept = checks && case.phase().traits.needs.has(Needs::ORDER);
        let key = case.key(seed);
        fuel.spend(case.size)?;
        let rank = |rank| {
            Ok(Rank {
                planner: Planner::new(case.clone(), rank, fuel.clone())?,
                ledger: Ledger::new(key),
                timeline: Timeline::new(kept),
                queue: VecDeque::new(),
                status: Status::Running,
                requests: FxHashMap::default(),
                outstanding: 0,
                locks: 0,
            })
        };
        Ok(Self {
            ranks: (0..case.size).map(rank).collect::<Result<_>>()?,
            runnable: (0..case.size).collect(),
            schedule: Schedule::default(),
            mail: Default::default(),
            meetings: Default::default(),
            claims: Default::default(),
            windows: Default::default(),
            laps: Default::default(),
            facts: None,
            scribe: None,
            is_halting: false,
            case,
            fuel,
        })
    }

    /// Moves one rank on by a few calls. False once every rank is done.
    fn advance(&mut self) -> Result<bool> {
        const TURN: usize = 16;
        let Some(rank) = self.runnable.pop_front() else {
            if self.resume()? || self.match_a_wildcard()? {
                return Ok(true);
            }
            return match self.ranks.iter().all(|rank| matches!(rank.status, Status::Done)) {
                true => self.ensure_all_received().map(|()| false),
                false => Err(self.deadlock()),
            };
        };
        for _ in 0..TURN {
            if !self.step(rank)? {
                return Ok(true);
            }
        }
        self.runnable.push_back(rank);
        Ok(true)
    }

    /// Stops at a point where no rank has passed a call that it has only half noted.
    fn halt(&mut self) -> Result<()> {
        self.is_halting = true;
        while let Some(rank) = self.runnable.pop_front() {
            while self.step(rank)? {}
        }
        Ok(())
    }

    /// Ends one of the things that an activity is missing.
    fn progress(&mut self, activity: &Activity) {
        activity.missing.set(activity.missing.get() - 1);
        if activity.missing.get() == 0 && activity.awaited.take() {
            let rank = &mut self.ranks[activity.rank];
            rank.outstanding -= 1;
            if rank.outstanding == 0 {
                self.runnable.push_back(activity.rank);
            }
        }
    }

    fn now(&self, rank: usize) -> Moment {
        self.ranks[rank].timeline.now(rank)
    }

    fn problem(&self, rank: usize, message: impl Into<String>) -> Problem {
        self.case.locate(Problem::new(message), Some(rank))
    }
}
