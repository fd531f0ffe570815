//! `runner reference` and `runner schema`.

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use mpispec::diagnostic::{Diagnostic, did_you_mean};
use mpispec::model::spec_spelling;
use mpispec::{calls, reference};

#[derive(clap::Args)]
pub struct Args {
    /// Print only this call
    call: Option<String>,
    /// Print which of the standard's functions a spec can reach
    #[arg(long, conflicts_with = "call")]
    coverage: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let page = match args.call.as_deref().map(spec_spelling) {
        None if args.coverage => reference::coverage()?,
        None => reference::manual(),
        Some(name) => {
            let hint = did_you_mean(&name, calls::spellings().map(|found| found.0))
                .or(Some("`runner reference` alone also has the keys and functions".to_owned()));
            let unknown =
                Diagnostic { hint, ..Diagnostic::new(format!("there is no call `{name}`")) };
            reference::describe_call(calls::find(&name).ok_or(unknown)?.0)
        }
    };
    std::io::stdout().write_all(page.as_bytes())?;
    Ok(ExitCode::SUCCESS)
}

pub fn schema() -> Result<ExitCode> {
    writeln!(std::io::stdout(), "{}", reference::schema())?;
    Ok(ExitCode::SUCCESS)
}
