//! From a spec and a world size to cases, and from a case to one rank's calls.

mod argument;
mod case;
mod completion;
mod context;
mod datatypes;
mod fuel;
mod handles;
mod lifetimes;
mod one_sided;
mod op;
mod planner;
mod replay;
mod shapes;
mod show;
mod sweep;
mod watch;
mod work;

pub use argument::*;
pub use case::Case;
pub use completion::*;
pub use context::{Context, Steps};
pub use fuel::Fuel;
pub use one_sided::*;
pub use op::*;
pub use planner::{Answer, Iteration, Next, Planner, Question};
pub use replay::Tape;
pub(crate) use replay::{Footing, Lap};
pub use sweep::{cases, cases_on};
pub use watch::Bindable;
pub use work::*;
