//! Compares what a rank observed with what the model expects.

mod bounds;
mod few_bytes;
mod grades;
mod memory;
mod readings;
mod receives;
mod repeated;
mod transfer;
mod verdict;
mod windows;

pub use bounds::{check_expectations, check_length, check_reach};
pub use grades::Grader;
pub use memory::{Memory, Pool};
pub use readings::{Reach, Readings, Series, Unread};
pub use receives::{Books, Receipt, Receives, Status, Ticket, expected_counts};
pub use repeated::Repeated;
pub use transfer::Loaded;
pub use verdict::{RankOutcome, case_result};
pub use windows::{
    Hearing, Journal, Machine, Parcel, Part, Seen, Share, Source, Stock, Windows, histories,
};

use serde::{Deserialize, Serialize};

use crate::diagnostic::Span;
use crate::problem::Problem;

/// One thing that the library got wrong on one rank.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub span: Span,
    /// To follow `rank 3, `: `element 0: expected 1, got 7`.
    pub text: String,
}

/// Why a check did not hold.
#[derive(Debug)]
pub enum Fault {
    Library(String),
    /// The model could not go on, so the spec is invalid.
    Spec(Problem),
}

impl From<Problem> for Fault {
    fn from(problem: Problem) -> Self {
        Self::Spec(problem)
    }
}

pub type Judgement = Result<(), Fault>;

impl Fault {
    /// Says which part of a call a wrong result is in.
    #[cold]
    pub fn within(self, part: impl std::fmt::Display) -> Self {
        match self {
            Self::Library(text) => Self::Library(format!("{part}{text}")),
            spec => spec,
        }
    }
}

/// Returns a `Fault` of the library's with a formatted message.
macro_rules! wrong {
    ($($message:tt)*) => {
        return Err($crate::judge::Fault::Library(format!($($message)*)))
    };
}
use wrong;
