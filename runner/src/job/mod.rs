//! One MPI job: the cases that its ranks run together, and what is left when it goes wrong.
//!
//! Each rank is two processes. The *worker* calls MPI. Its parent, the *guard*, never does, so it
//! can tell how the worker ended and stop one that hangs. Both write to the job's *folder*. A
//! *follower* reads that and gives the verdicts: in rank 0's guard, or in `runner test`.

mod case;
mod check;
mod clock;
pub mod coordinator;
pub mod folder;
pub mod follower;
pub mod guard;
mod lacking;
pub mod launched;
pub mod options;
pub mod orders;
pub mod plan;
pub mod position;
pub mod postmortem;
pub mod results;
mod seating;
mod settings;
pub mod waiting;
pub mod worker;

pub use case::{After, end_steps, keep_failure};
pub use coordinator::Coordinator;
pub use lacking::lacks;

use crate::execute::Workshop;

pub struct Job {
    pub coordinator: Coordinator,
    pub seed: u64,
    pub shop: Workshop,
    pub seat: folder::Seat,
    pub meter: crate::counters::Meter,
}
