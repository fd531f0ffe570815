//! How much a spec may ask for. The command line can raise each limit.

use std::cell::Cell;

use crate::problem::{Problem, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Limits {
    /// Bytes in a spec file.
    pub file_bytes: u64,
    /// Cases of one spec at one world size.
    pub cases: u64,
    /// Loop iterations of one rank in one case.
    pub steps: u64,
    /// Bytes in one buffer, and in all the buffers of a rank's open requests.
    pub bytes: u64,
    /// Levels of operators in a formula, of lists in a list and of constructors in a datatype.
    pub nesting: u64,
}

thread_local! {
    /// It guards the thread's stack, and values are built far from their spec.
    static NESTING: Cell<u64> = const { Cell::new(Limits::DEFAULT.nesting) };
}

impl Limits {
    pub const DEFAULT: Self = Self {
        file_bytes: 4 << 20,
        cases: 1_000_000,
        steps: 1_000_000_000,
        bytes: 4 << 30,
        nesting: 100,
    };
    /// What a stack of 8 MiB holds with room to spare.
    pub const DEEPEST_NESTING: u64 = 1000;

    /// For the values that this thread builds from now on.
    pub fn enforce_nesting(self) {
        NESTING.set(self.nesting.min(Self::DEEPEST_NESTING));
    }
}

pub fn within_nesting(depth: usize, what: &str) -> Result<()> {
    let limit = NESTING.get();
    if depth as u64 > limit {
        return Err(Problem::new(format!("{what} may nest {limit} deep at most"))
            .hint("raise the limit with `--max-nesting`"));
    }
    Ok(())
}
