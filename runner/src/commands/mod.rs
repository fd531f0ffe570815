//! One module a subcommand.

pub mod check;
pub mod compare;
pub mod help_files;
pub mod reference;
pub mod review;
pub mod run;
pub mod trace;

/// One item of `-n 1,2,4`.
fn world_size(text: &str) -> Result<usize, String> {
    const LARGEST: usize = 10_000_000;
    let size = text.trim().parse().ok().filter(|size| (1..=LARGEST).contains(size));
    size.ok_or_else(|| format!("a world size is a number from 1 to {LARGEST}"))
}
