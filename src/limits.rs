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
    /// Levels of tables and arrays in a file, of operators in a formula, of lists in a list and of
    /// constructors in a datatype.
    pub nesting: u64,
    /// Items in a list with those of its lists, and items that one formula goes through.
    pub items: u64,
}

thread_local! {
    /// Values are built far from their spec, so their limits go with the thread.
    static ON_VALUES: Cell<Limits> = const { Cell::new(Limits::DEFAULT) };
}

impl Limits {
    pub const DEFAULT: Self = Self {
        file_bytes: 4 << 20,
        cases: 1_000_000,
        steps: 1_000_000_000,
        bytes: 4 << 30,
        nesting: 100,
        items: 4_000_000,
    };
    /// What a stack of 8 MiB holds with room to spare.
    pub const DEEPEST_NESTING: u64 = 1000;

    /// For the files that this thread reads and the values that it builds from now on.
    pub fn enforce(self) {
        ON_VALUES.set(Self { nesting: self.nesting.min(Self::DEEPEST_NESTING), ..self });
    }
}

pub fn within_nesting(depth: usize, what: &str) -> Result<()> {
    let limit = ON_VALUES.get().nesting;
    if depth as u64 > limit {
        return Err(Problem::new(format!("{what} may nest {limit} deep at most"))
            .hint("raise the limit with `--max-nesting`"));
    }
    Ok(())
}

/// `what` goes before the limit: "a list may hold".
#[inline]
pub fn within_items(items: usize, what: &str) -> Result<()> {
    let limit = ON_VALUES.get().items;
    if items as u64 > limit {
        return Err(Problem::new(format!(
            "{what} {limit} items at most, and this has {items} or more"
        ))
        .hint("raise the limit with `--max-items`"));
    }
    Ok(())
}
