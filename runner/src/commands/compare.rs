//! `runner compare`: what differs between two libraries or two runs.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, anyhow, ensure};
use mpispec::report::compare::Comparison;
use mpispec::report::{html, json};

use crate::reporting::ReportFile;

#[derive(clap::Args)]
pub struct Args {
    /// Two or more reports written by --json
    #[arg(value_name = "REPORT", required = true, num_args = 2..)]
    reports: Vec<PathBuf>,
    /// Also write the comparison as a self-contained HTML page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let reports = args.reports.iter().map(|path| read(path)).collect::<anyhow::Result<Vec<_>>>()?;
    let comparison = Comparison::new(&reports);
    if let Some(path) = &args.html {
        let is_report = path.extension().is_some_and(|it| it.eq_ignore_ascii_case("json"));
        ensure!(!is_report, "--html takes the name of the page to write, not {}", path.display());
        ReportFile::new(path)?.write(|out| html::write_comparison(&comparison, out))?;
    }
    // A reader such as `head` may stop early.
    let _ = anstream::stdout().write_all(comparison.styled().as_bytes());
    Ok(ExitCode::SUCCESS)
}

fn read(path: &Path) -> anyhow::Result<(String, json::Report<'static>)> {
    let name = path.display().to_string();
    let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {name}"))?;
    let report = json::read(&text).map_err(|why| anyhow!("{name} {why}"))?;
    Ok((name, report))
}
