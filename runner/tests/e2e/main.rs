//! The runner on a real MPI library. `make test` runs this once for each.

mod authoring;
mod examples;
mod one_sided;
mod support;
mod wrong_results;
