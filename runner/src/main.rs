//! The `runner` executable.

mod commands;
mod reporting;

use std::process::ExitCode;

use clap::Parser;

#[derive(Parser)]
enum Command {
    Trace(commands::trace::Args),
    Review(commands::review::Args),
    Compare(commands::compare::Args),
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Trace(args) => commands::trace::run(args),
        Command::Review(args) => commands::review::run(args),
        Command::Compare(args) => commands::compare::run(args),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("{error:#}");
        ExitCode::from(2)
    })
}
