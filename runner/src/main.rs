//! The `runner` executable.

mod commands;

use std::process::ExitCode;

use clap::Parser;

#[derive(Parser)]
enum Command {
    Trace(commands::trace::Args),
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Trace(args) => commands::trace::run(args),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("{error:#}");
        ExitCode::from(2)
    })
}
