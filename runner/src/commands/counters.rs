//! `runner counters`: what this library and machine can count.

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use mpispec::report::text::printable;
use mpispec::spec::Origin;

use crate::counters::{Info, MONITORING, provider};
use crate::mpi::{self, Session};

pub fn run() -> Result<ExitCode> {
    mpi::check_headers()?;
    // Open MPI only has its monitoring variables while monitoring is on.
    let monitoring =
        std::env::var_os(MONITORING).is_none().then(|| (MONITORING.into(), "2".into()));
    let session = Session::start(monitoring.as_slice(), false)?;
    if session.rank == 0 {
        let titles = [
            (Origin::MpiT, format!("MPI_T performance variables of {}", mpi::identify())),
            (Origin::Papi, "PAPI events".to_owned()),
            (Origin::Network, "Network interfaces".to_owned()),
        ];
        let sections = titles.map(|(origin, title)| section(origin, &title));
        // A reader that stops early, such as `head`, is no error.
        std::io::stdout().write_all(sections.join("\n").as_bytes()).ok();
    }
    session.finalize()?;
    Ok(ExitCode::SUCCESS)
}

fn section(origin: Origin, title: &str) -> String {
    let provider = provider(origin);
    let entry = |Info { name, details, description, .. }: &Info| {
        let details = if details.is_empty() { String::new() } else { format!(" ({details})") };
        let description = printable(&description.split_whitespace().collect::<Vec<_>>().join(" "));
        let (prefix, name) = (origin.prefix(), printable(name));
        format!("  {prefix}{name}{details}: {description}\n")
    };
    let entries = match provider.catalogue() {
        Ok([]) => "  none\n".to_owned(),
        Ok(catalogue) => catalogue.iter().map(entry).collect(),
        Err(why) => format!("  none: {why}\n"),
    };
    let remarks = provider.remarks().into_iter().map(|it| format!("  note: {}\n", printable(&it)));
    format!("{title}\n{entries}{}", remarks.collect::<String>())
}
