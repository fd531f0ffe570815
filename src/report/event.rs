//! What a run tells its reporters.

use serde::{Deserialize, Serialize};

use crate::diagnostic::Excerpt;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Event {
    /// First, once.
    Started(RunInfo),
    /// Before any case of this spec at this world size.
    Spec(SpecInfo),
    /// Cases of different specs may interleave, and one spec's may come in any order.
    Case(Box<CaseResult>),
    /// Something that the reader should know and that is no verdict.
    Note(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunInfo {
    pub library: Library,
    pub host: String,
    pub seed: u64,
    /// Options and environment variables that could change a result.
    pub settings: Vec<(String, String)>,
    /// A rerun command up to the spec's path, as words: `mpirun -n {ranks} runner`.
    pub rerun: Vec<String>,
    /// How many cases the run means to report.
    pub cases: u64,
}

/// The library that is loaded, as it names itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Library {
    /// `Open MPI`, `MPICH`, `MVAPICH`...
    pub name: String,
    /// `4.1.4`
    pub version: String,
}

impl std::fmt::Display for Library {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {}", self.name, self.version)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SpecInfo {
    /// The path as the user gave it.
    pub path: String,
    pub ranks: usize,
    pub description: String,
    pub tags: Vec<String>,
    /// The phases' names, in the file's order.
    pub phases: Vec<String>,
    /// How many cases the whole spec has at this size. With fewer reported (a filter, an
    /// interruption) its snapshot is neither compared nor written.
    pub cases: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Pass,
    Warn,
    Skip,
    Known,
    Fixed,
    Fail,
    Crash,
    Hang,
}

impl Verdict {
    /// From the mildest to the gravest.
    pub const ALL: [Self; 8] = [
        Self::Pass,
        Self::Warn,
        Self::Skip,
        Self::Known,
        Self::Fixed,
        Self::Fail,
        Self::Crash,
        Self::Hang,
    ];

    pub fn name(self) -> &'static str {
        ["pass", "warn", "skip", "known", "fixed", "fail", "crash", "hang"][self as usize]
    }

    pub fn is_failure(self) -> bool {
        matches!(self, Self::Fail | Self::Crash | Self::Hang)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CaseResult {
    /// With `ranks`, identifies a `SpecInfo`.
    pub spec: String,
    pub ranks: usize,
    pub phase: String,
    /// The case's position among all of its spec's cases at this size, from 0.
    pub index: u64,
    /// The swept names and their values. `--filter` selects a case as `phase[a=1,b=int]`.
    pub parameters: Vec<(String, String)>,
    pub verdict: Verdict,
    /// Why it is a `skip`, `warn`, `known` or `fixed`.
    pub reason: Option<String>,
    /// A known failure that comes and goes: `known` and `pass` read the same in a snapshot.
    pub intermittent: bool,
    /// Whether the calls were made and their data checked. True of a `skip` that only lacked a
    /// counter.
    pub data_checked: bool,
    pub findings: Vec<Finding>,
    pub bounds: Vec<BoundResult>,
    pub counters: Vec<CounterTable>,
    /// Remarks for the reader of a failure, and the library's own output. Not in snapshots.
    pub notes: Vec<String>,
    /// The graded bounds, until `Grader` has settled them.
    pub trials: Vec<Trial>,
    pub seconds: f64,
}

/// One counter held against one graded expectation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    /// Among the phase's expectations, and the case's `bounds`.
    pub expectation: usize,
    pub bound: usize,
    pub miss: Option<Finding>,
}

/// One thing that went wrong.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub at: Option<Excerpt>,
    /// Whole: `rank 0, element 0: expected 1, got 7 (2 of 2 ranks differ)`.
    pub message: String,
}

/// One `expect` of one case, over all ranks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BoundResult {
    pub counter: String,
    /// The bound as evaluated, the same in every run: `>= 52 where peer != rank`.
    pub bound: String,
    /// `pass`, `warn`, `skip` or `fail`.
    pub verdict: Verdict,
    pub reason: Option<String>,
}

/// How much one counter changed during one case.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CounterTable {
    pub counter: String,
    /// Varies between runs (timers, network bytes), so snapshots leave the numbers out.
    pub noisy: bool,
    /// A row for each rank; a column for each peer, or one column for a scalar.
    pub rows: Vec<Vec<f64>>,
}
