//! One module a subcommand.

pub mod trace;
