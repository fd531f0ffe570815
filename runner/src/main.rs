//! The `runner` executable.
#![deny(unsafe_code)]

mod commands;
mod counters;
mod execute;
mod job;
mod mpi;
mod os;
mod reporting;
mod selection;
mod suite;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

/// Runs declarative conformance tests on an MPI library: mpirun -n 4 runner SPEC...
#[derive(Parser)]
#[command(
    name = "runner",
    version,
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true,
    arg_required_else_help = true
)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    run: job::options::Options,
}

// Deferred, so that a rank does not build the arguments of every command.
#[derive(clap::Subcommand)]
#[command(defer = true)]
enum Command {
    /// Launch the jobs itself, and go on after crashes and hangs
    Test(Box<commands::test::Args>),
    #[command(hide = true)]
    Job(commands::job::Args),
    /// Prove specs valid without starting MPI
    Check(commands::check::Args),
    /// Write the shipped specs and snapshots into this folder, overwriting nothing
    Init,
    /// List what this library and machine can count
    Counters,
    /// Print the reference of every call, field and function
    Reference(commands::reference::Args),
    /// Print a JSON Schema of specs, for completion in editors
    Schema,
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Print the man page
    Man,
    /// Show the diff of each pending snapshot; accept or reject it
    Review(commands::review::Args),
    /// Show what differs between two libraries or two runs
    Compare(commands::compare::Args),
    /// Write a spec, or some of its cases, as a standalone C program on standard output
    Export(commands::export::Args),
    /// Reduce a failing case to a minimal spec on standard output
    Shrink(commands::shrink::Args),
    /// Check that every message in a job's communication logs was received as it was sent
    Trace(commands::trace::Args),
}

fn main() -> ExitCode {
    let code = run();
    if code != ExitCode::SUCCESS {
        job::launched::let_output_drain();
    }
    code
}

fn run() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        // The library is only asked now: a job's tools must register before any MPI call.
        Err(error) if error.kind() == clap::error::ErrorKind::DisplayVersion => {
            anstream::println!("{} on {}", error.to_string().trim_end(), mpi::identify());
            return ExitCode::SUCCESS;
        }
        Err(error) => {
            job::launched::Launched::get().refuse(|| drop(error.print()));
            return ExitCode::from(error.exit_code() as u8);
        }
    };
    let outcome = match cli.command {
        None => commands::run::run(cli.run),
        Some(Command::Test(args)) => commands::test::run(*args),
        Some(Command::Job(args)) => commands::job::run(args),
        Some(Command::Check(args)) => commands::check::run(args),
        Some(Command::Counters) => commands::counters::run(),
        Some(Command::Reference(args)) => commands::reference::run(args),
        Some(Command::Init) => commands::init::run(),
        Some(Command::Schema) => commands::reference::schema(),
        Some(Command::Completions { shell }) => {
            commands::help_files::completions(Cli::command(), shell)
        }
        Some(Command::Man) => commands::help_files::man(Cli::command()),
        Some(Command::Review(args)) => commands::review::run(args),
        Some(Command::Compare(args)) => commands::compare::run(args),
        Some(Command::Shrink(args)) => commands::shrink::run(args),
        Some(Command::Export(args)) => commands::export::run(args),
        Some(Command::Trace(args)) => commands::trace::run(args),
    };
    outcome.unwrap_or_else(|error| {
        // As after `| head`, whose user needs no word on it.
        let kind = error.downcast_ref().map(std::io::Error::kind);
        if kind != Some(std::io::ErrorKind::BrokenPipe) {
            commands::print_error(&commands::diagnose(error));
        }
        ExitCode::from(2)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_command_has_a_description_that_its_arguments_do_not_replace() {
        let (listed, mut built) = (Cli::command(), Cli::command());
        built.build();
        for (listed, built) in listed.get_subcommands().zip(built.get_subcommands()) {
            assert!(listed.get_about().is_some() || listed.is_hide_set(), "{listed}");
            assert_eq!(listed.get_about(), built.get_about(), "{listed}");
        }
    }
}
