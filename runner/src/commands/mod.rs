//! One module a subcommand.

pub mod check;
pub mod compare;
pub mod counters;
pub mod export;
pub mod help_files;
pub mod init;
pub mod job;
pub mod reference;
pub mod review;
pub mod run;
pub mod shrink;
pub mod test;
pub mod trace;

use mpispec::diagnostic::Diagnostic;

pub fn diagnose(error: anyhow::Error) -> Diagnostic {
    error.downcast().unwrap_or_else(|error| Diagnostic::new(format!("{error:#}")))
}

pub fn print_error(diagnostic: &Diagnostic) {
    anstream::eprintln!("{}", diagnostic.styled());
}

/// One item of `-n 1,2,4`.
fn world_size(text: &str) -> Result<usize, String> {
    const LARGEST: usize = 10_000_000;
    let size = text.trim().parse().ok().filter(|size| (1..=LARGEST).contains(size));
    size.ok_or_else(|| format!("a world size is a number from 1 to {LARGEST}"))
}
