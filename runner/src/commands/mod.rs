//! One module a subcommand.

pub mod compare;
pub mod review;
pub mod trace;
