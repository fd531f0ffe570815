//! `runner export`: writes cases as a standalone C program.

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use mpispec::report::c::{Options, program};
use mpispec::report::text::{counted, printable};
use mpispec::world::check_case;

use crate::job::lacks;
use crate::mpi::Functions;
use crate::selection::Selection;

/// How many calls of one case are simulated before it is written, over all ranks.
const CHECK_WORK: u64 = 50_000;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// The world size
    #[arg(short = 'n', value_name = "RANKS", default_value_t = 2, value_parser = super::world_size)]
    size: usize,
    /// What default data is made from
    #[arg(long, default_value_t = 0)]
    seed: u64,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let chosen = args.selection.choose(&args.selection.load()?, args.size)?;
    args.selection.ensure_any(!chosen.is_empty())?;
    let all: Vec<_> = chosen.into_iter().flat_map(|chosen| chosen.cases).collect();
    let env = all.iter().find(|case| case.skip.is_none()).unwrap_or(&all[0]).env();
    let (cases, others): (Vec<_>, Vec<_>) = all.iter().cloned().partition(|case| case.env() == env);
    for case in &cases {
        check_case(case, CHECK_WORK).map_err(|problem| case.spec.explain(problem))?;
    }
    let mut functions = Functions::default();
    let lacks = &mut |function| functions.find(function).is_none().then(|| lacks(function));
    let mut program = program(&cases, Options { seed: args.seed, lacks })?;
    program.gaps.extend(others.first().map(|other| {
        let (left, label) = (counted(others.len(), "case"), other.label());
        format!("a program has one `[env]`, which leaves out {left}; try `--filter '{label}'`")
    }));
    program.gaps.iter().for_each(|gap| anstream::eprintln!("note: {}", printable(gap)));
    std::io::stdout().write_all(program.source.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}
