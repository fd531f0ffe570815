//! What authors read, made from the same descriptions that the parser uses.

mod coverage;
mod explain;
mod manual;
mod schema;

pub use coverage::coverage;
pub use explain::explain;
pub use manual::{describe_call, manual};
pub use schema::schema;

use crate::calls::Call;

/// A call's example as a whole spec, with one step a line.
pub fn example_spec(call: &Call) -> String {
    let lines = call.example.lines().map(str::trim).filter(|line| !line.is_empty());
    let steps: String = lines.map(|line| format!("  {line}\n")).collect();
    format!("[[phase]]\nname = \"{}\"\nsteps = [\n{steps}]\n", call.name)
}
