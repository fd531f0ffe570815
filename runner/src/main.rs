//! The `runner` executable.
#![deny(unsafe_code)]

mod commands;
mod execute;
mod job;
mod mpi;
mod reporting;
mod selection;

use std::process::ExitCode;

use clap::Parser;
use mpispec::diagnostic::Diagnostic;

/// Runs declarative conformance tests on an MPI library: mpirun -n 4 runner SPEC...
#[derive(Parser)]
#[command(
    name = "runner",
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true,
    arg_required_else_help = true
)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    run: commands::run::Args,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Prove specs valid without starting MPI
    Check(commands::check::Args),
    Review(commands::review::Args),
    Compare(commands::compare::Args),
    Trace(commands::trace::Args),
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    let outcome = match cli.command {
        None => commands::run::run(cli.run),
        Some(Command::Check(args)) => commands::check::run(args),
        Some(Command::Review(args)) => commands::review::run(args),
        Some(Command::Compare(args)) => commands::compare::run(args),
        Some(Command::Trace(args)) => commands::trace::run(args),
    };
    outcome.unwrap_or_else(|error| {
        let diagnostic =
            error.downcast().unwrap_or_else(|error| Diagnostic::new(format!("{error:#}")));
        anstream::eprintln!("{}", diagnostic.styled());
        ExitCode::from(2)
    })
}
