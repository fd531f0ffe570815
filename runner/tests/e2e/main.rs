//! The runner on a real MPI library. `make test` runs this once for each.

mod authoring;
mod counters;
mod examples;
mod export;
mod jobs;
mod limits;
mod long_loops;
mod mishaps;
mod one_sided;
mod shrink;
mod suites;
mod support;
mod wrong_results;
