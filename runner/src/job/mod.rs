//! One MPI job: the cases that its ranks run together.

mod case;
pub mod coordinator;
pub mod position;

pub use case::{After, lacks};
pub use coordinator::Coordinator;

use crate::execute::Workshop;

pub struct Job {
    pub coordinator: Coordinator,
    pub seed: u64,
    pub shop: Workshop,
}
