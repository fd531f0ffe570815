//! Where this rank is, for whoever has to explain a hang or a crash.

use std::fs::File;
use std::io;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use mpispec::diagnostic::Span;
use serde::{Deserialize, Serialize};

/// The span of the step that is running: its start in the high half, its end in the low one.
const STEP: usize = 0;
const OPS: usize = 1;
const CASE: usize = 2;
const STAGE: usize = 3;
const TURN: usize = 4;
const MILLISECONDS: usize = 5;
const FAILED: usize = 6;
const WORDS: usize = 7;

static BOARD: OnceLock<&[AtomicU64; WORDS]> = OnceLock::new();

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    /// In `MPI_Init`, in the check before it, or in the runner's first messages.
    #[default]
    Starting,
    /// Reading and checking specs.
    Preparing,
    Steps,
    /// Through its steps, and in the runner's own messages.
    Waiting,
    /// The same, but it gave up halfway, so the others may never come.
    Abandoned,
    Finalizing,
    /// Finalizing after a case that left the library in an unknown state. It may well fail.
    Leaving,
    Done,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Position {
    pub stage: Stage,
    /// Among the job's cases, from 0.
    pub case: usize,
    pub step: Span,
    /// How many of the case's ops have begun.
    pub ops: u64,
    /// Changes whenever the clock starts anew.
    pub turn: u64,
    pub timeout: Duration,
    /// The rank has seen a failure that nothing excuses.
    pub failed: bool,
    /// It began an op shortly before it was stopped. Only its guard can tell.
    pub is_at_work: bool,
}

impl Position {
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        use Stage::*;
        let words = bytes.as_chunks().0.first_chunk::<WORDS>()?.map(u64::from_ne_bytes);
        let stages = [Starting, Preparing, Steps, Waiting, Abandoned, Finalizing, Leaving, Done];
        Some(Self {
            stage: stages.into_iter().find(|stage| *stage as u64 == words[STAGE])?,
            case: words[CASE] as usize,
            step: (words[STEP] >> 32) as usize..words[STEP] as u32 as usize,
            ops: words[OPS],
            turn: words[TURN],
            timeout: Duration::from_millis(words[MILLISECONDS]),
            failed: words[FAILED] != 0,
            is_at_work: false,
        })
    }
}

pub fn keep_in(file: &File) -> io::Result<()> {
    let board = crate::os::map_words(file)?;
    BOARD.get_or_init(|| board);
    Ok(())
}

/// The mapped words, for a loop in which even finding them would show.
#[derive(Clone, Copy)]
pub struct Board(&'static [AtomicU64; WORDS]);

impl Board {
    /// Until the rank has its file, nobody reads them.
    #[inline]
    pub fn get() -> Self {
        static UNMAPPED: [AtomicU64; WORDS] = [const { AtomicU64::new(0) }; WORDS];
        Self(BOARD.get().copied().unwrap_or(&UNMAPPED))
    }

    #[inline]
    fn update(self, word: usize, change: impl FnOnce(u64) -> u64) {
        self.0[word].store(change(self.0[word].load(Relaxed)), Relaxed);
    }

    /// So many more ops have begun, the last of them in this step.
    #[inline]
    pub fn advance(self, ops: u64, step: &Span) {
        self.update(OPS, |before| before + ops);
        self.update(STEP, |_| (step.start as u64) << 32 | step.end as u64);
    }
}

#[inline]
fn update(word: usize, change: impl FnOnce(u64) -> u64) {
    Board::get().update(word, change);
}

#[inline]
pub fn enter(step: &Span) {
    Board::get().advance(0, step);
}

/// Call it for each op of the script. The count leads back to the loop variables.
#[inline]
pub fn count_op() {
    update(OPS, |ops| ops + 1);
}

pub fn reach(stage: Stage) {
    update(STAGE, |_| stage as u64);
}

/// Starts the clock anew.
pub fn begin(stage: Stage, case: usize, timeout: Duration) {
    update(STEP, |_| 0);
    update(OPS, |_| 0);
    update(CASE, |_| case as u64);
    update(TURN, |turn| turn + 1);
    update(MILLISECONDS, |_| timeout.as_millis() as u64);
    reach(stage);
}

/// For work of the runner's own that all ranks do together. A timeout that it used up would blame
/// the library, so it gets a far longer one, and what follows it a new one.
pub fn with_more_time<T>(work: impl FnOnce() -> T) -> T {
    const FACTOR: u64 = 10;
    let restart = |milliseconds| {
        update(MILLISECONDS, |_| milliseconds);
        update(TURN, |turn| turn + 1);
    };
    let usual = read(MILLISECONDS);
    restart(usual.saturating_mul(FACTOR));
    let result = work();
    restart(usual);
    result
}

pub fn note_failure() {
    update(FAILED, |_| 1);
}

fn read(word: usize) -> u64 {
    Board::get().0[word].load(Relaxed)
}

pub fn current_case() -> usize {
    read(CASE) as usize
}

/// The same on all ranks that are in the same step.
pub fn current_step() -> u64 {
    read(STEP)
}
