//! From a spec and a world size to cases, and from a case to one rank's calls.

mod cases;
mod context;
mod handles;
mod one_sided;
mod op;
mod planner;
mod show;
mod watch;
mod work;

pub use cases::{Case, cases, cases_on};
pub use context::{Context, Steps};
pub use one_sided::*;
pub use op::*;
pub use planner::{Answer, Fuel, Iteration, Next, Planner, Question};
pub use watch::Bindable;
pub use work::*;
