//! `runner check`: proves specs valid without starting MPI.

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use mpispec::world::{Thoroughness, check_case};

use crate::selection::Selection;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// The world sizes
    #[arg(short = 'n', value_name = "RANKS", value_delimiter = ',', default_value = "1,2,4", value_parser = super::world_size)]
    sizes: Vec<usize>,
    /// How many calls of one case to simulate, over all ranks
    #[arg(long, value_name = "N", default_value_t = 10_000_000, help_heading = "Limits")]
    max_check: u64,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let specs = args.selection.load()?;
    let (mut out, mut found) = (anstream::stdout(), false);
    for size in args.sizes {
        for chosen in args.selection.choose(&specs, size)? {
            found = true;
            let (spec, mut partial) = (&chosen.spec, Vec::new());
            for case in &chosen.cases {
                let thoroughness =
                    check_case(case, args.max_check).map_err(|problem| spec.explain(problem))?;
                partial
                    .extend((thoroughness != Thoroughness::Whole).then_some((thoroughness, case)));
            }
            let skipped = chosen.cases.iter().filter(|case| case.skip.is_some()).count();
            let valid = chosen.cases.len() - skipped - partial.len();
            writeln!(
                out,
                "{} at size {size}: {valid} valid, {skipped} skipped, {} checked in part",
                spec.path,
                partial.len()
            )?;
            for (thoroughness, why) in [
                (
                    Thoroughness::SomeOrders,
                    "its wildcard receives can match in more orders than were tried",
                ),
                (Thoroughness::Unfinished, "it has more calls than `--max-check` allows"),
            ] {
                if let Some((_, case)) = partial.iter().find(|found| found.0 == thoroughness) {
                    writeln!(out, "  `{}` was not checked to its end: {why}", case.label())?;
                }
            }
        }
    }
    args.selection.ensure_any(found)?;
    Ok(ExitCode::SUCCESS)
}
