//! `runner check`: proves specs valid without starting MPI.

use std::io::Write;
use std::process::ExitCode;
use std::rc::Rc;

use anyhow::{Result, ensure};
use mpispec::plan::Case;
use mpispec::reference::explain;
use mpispec::world::{Thoroughness, check_case};

use crate::selection::{Chosen, Selection};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// The world sizes
    #[arg(short = 'n', value_name = "RANKS", value_delimiter = ',', default_value = "1,2,4", value_parser = super::world_size)]
    sizes: Vec<usize>,
    /// Print one rank's calls and evaluated bounds for each case
    #[arg(long)]
    explain: bool,
    /// The rank to explain
    #[arg(long, default_value_t = 0, requires = "explain")]
    rank: usize,
    /// How many calls of one case to simulate, over all ranks
    #[arg(long, value_name = "N", default_value_t = 10_000_000, help_heading = "Limits")]
    max_check: u64,
}

pub fn run(mut args: Args) -> Result<ExitCode> {
    args.selection.any_library = true;
    let specs = args.selection.load()?;
    ensure!(
        args.sizes.iter().any(|size| args.rank < *size),
        "no world of these sizes has a rank {}",
        args.rank
    );
    let (mut out, mut found) = (anstream::stdout(), false);
    for &size in &args.sizes {
        for chosen in args.selection.choose(&specs, size)? {
            found = true;
            check(&args, &chosen, size, &mut out)?;
        }
    }
    args.selection.ensure_any(found)?;
    Ok(ExitCode::SUCCESS)
}

fn check(args: &Args, chosen: &Chosen, size: usize, out: &mut impl Write) -> Result<()> {
    let (spec, mut partial) = (&chosen.spec, Vec::new());
    for case in &chosen.cases {
        let thoroughness =
            check_case(case, args.max_check).map_err(|problem| spec.explain(problem))?;
        partial.extend((thoroughness != Thoroughness::Whole).then_some((thoroughness, case)));
        if args.explain && args.rank < size {
            print_calls(case, args.rank, out)?;
        }
    }
    let skipped = chosen.cases.iter().filter(|case| case.skip.is_some()).count();
    let counts = [
        (chosen.cases.len() - skipped - partial.len(), "valid"),
        (partial.len(), "checked in part"),
        (skipped, "skipped"),
    ];
    let counts =
        counts.iter().filter(|count| count.0 > 0).map(|(count, what)| format!("{count} {what}"));
    writeln!(out, "{} at size {size}: {}", spec.path, counts.collect::<Vec<_>>().join(", "))?;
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
    Ok(())
}

fn print_calls(case: &Rc<Case>, rank: usize, out: &mut impl Write) -> Result<()> {
    const MOST_CALLS: usize = 500;
    writeln!(out, "{}, rank {rank} of {}", case.label(), case.size)?;
    let lines = match &case.skip {
        Some(reason) => vec![format!("        skip: {reason}")],
        None => explain(case, rank, MOST_CALLS).map_err(|problem| case.spec.explain(problem))?,
    };
    Ok(writeln!(out, "{}\n", lines.join("\n"))?)
}
