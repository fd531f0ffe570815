//! `runner trace`: checks communication logs.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;
use mpispec::diagnostic::Diagnostic;
use mpispec::trace::{self, Expectations, Format};

#[derive(clap::Args)]
pub struct Args {
    /// Per-rank files, folders of them, or one merged log
    #[arg(required = true, value_name = "LOG|DIR")]
    logs: Vec<PathBuf>,

    /// A TOML description of the records and their rules [default: StarPU-MPI's]
    #[arg(long, value_name = "FILE")]
    format: Option<PathBuf>,

    /// A TOML file of bounds on the numbers of messages, bytes and ranks
    #[arg(long, value_name = "FILE")]
    expect: Option<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let format = load(args.format.as_deref(), Format::parse)?.unwrap_or_else(Format::starpu);
    let bounds =
        load(args.expect.as_deref(), |path, text| Expectations::parse(path, text, &format))?;
    let report = trace::check(&args.logs, &format, bounds.as_ref())?;
    match io::stdout().write_all(report.text.as_bytes()) {
        // A reader that leaves early, such as `head`, does not change the verdict.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(if report.passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }),
    }
}

fn load<T>(
    path: Option<&Path>,
    parse: impl FnOnce(&str, &str) -> Result<T, Diagnostic>,
) -> anyhow::Result<Option<T>> {
    let Some(path) = path else { return Ok(None) };
    let name = path.display().to_string();
    let text = fs::read_to_string(path).with_context(|| format!("cannot read {name}"))?;
    Ok(Some(parse(&name, &text)?))
}
