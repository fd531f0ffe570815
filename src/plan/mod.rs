//! From a spec and a world size to cases, and from a case to one rank's calls.

mod cases;
mod context;
mod fuel;
mod handles;
mod lifetimes;
mod one_sided;
mod op;
mod planner;
mod replay;
mod show;
mod watch;
mod work;

pub use cases::{Case, cases, cases_on};
pub use context::{Context, Steps};
pub use fuel::Fuel;
pub use one_sided::*;
pub use op::*;
pub use planner::{Answer, Iteration, Next, Planner, Question};
pub use replay::Tape;
pub use watch::Bindable;
pub use work::*;
