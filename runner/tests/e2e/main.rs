//! The runner on a real MPI library. `make test` runs this once for each.

mod authoring;
mod counters;
mod examples;
mod jobs;
mod mishaps;
mod one_sided;
mod suites;
mod support;
mod wrong_results;
