//! The one place that a run's events go to: the terminal, snapshots and report files.

mod file;
#[cfg(test)]
mod tests;

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Instant;

use anyhow::ensure;
use mpispec::report::event::Event;
use mpispec::report::record::{Run, forbid_skip};
use mpispec::report::terminal::Terminal;
use mpispec::report::{html, json, junit, snapshot, tap};

pub use file::ReportFile;

#[derive(clap::Args, Clone, Debug, Default)]
pub struct ReportArgs {
    /// Count every skip as a failure
    #[arg(long)]
    pub no_skip: bool,
    /// Write a JUnit XML report
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
    /// Write a TAP report
    #[arg(long, value_name = "FILE")]
    pub tap: Option<PathBuf>,
    /// Write a JSON report, which `runner compare` reads
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
    /// Write a self-contained HTML report
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    /// What to do with snapshots [default: new; check where CI is set]
    #[arg(long, value_name = "MODE", ignore_case = true)]
    pub snapshots: Option<Snapshots>,
}

#[derive(clap::ValueEnum, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Snapshots {
    /// Neither compare nor write
    Off,
    /// Write nothing; fail if one is missing or differs
    Check,
    /// Write a .snap.new for review; fail if one differs
    New,
    /// Overwrite the snapshots of specs that did not fail
    Accept,
}

impl Snapshots {
    fn default_where(ci: Option<&str>) -> Self {
        match ci.unwrap_or_default().to_lowercase().as_str() {
            "" | "0" | "false" => Self::New,
            _ => Self::Check,
        }
    }

    fn mode(self) -> Option<snapshot::Mode> {
        match self {
            Self::Off => None,
            Self::Check => Some(snapshot::Mode::Check),
            Self::New => Some(snapshot::Mode::New),
            Self::Accept => Some(snapshot::Mode::Accept),
        }
    }
}

type Format = fn(&Run, &mut dyn Write) -> io::Result<()>;

pub struct Reporter {
    run: Run,
    terminal: Terminal,
    files: Vec<(ReportFile, Format)>,
    snapshots: Option<snapshot::Mode>,
    no_skip: bool,
    began: Instant,
}

impl Reporter {
    /// Refuses a report that could not be written, before anything runs.
    pub fn new(args: &ReportArgs) -> anyhow::Result<Self> {
        Self::printing_to(Terminal::stdout(), args)
    }

    fn printing_to(terminal: Terminal, args: &ReportArgs) -> anyhow::Result<Self> {
        let formats: [(_, Format); 4] = [
            (&args.junit, junit::write),
            (&args.tap, tap::write),
            (&args.json, json::write),
            (&args.html, html::write),
        ];
        let mut files: Vec<(ReportFile, Format)> = Vec::new();
        for (path, format) in formats {
            let Some(path) = path else { continue };
            let file = ReportFile::new(path)?;
            let is_taken = files.iter().any(|(other, _)| other.path == file.path);
            ensure!(!is_taken, "two reports would be written to {}", path.display());
            files.push((file, format));
        }
        let ci = std::env::var("CI").ok();
        Ok(Self {
            run: Run::new(!files.is_empty()),
            terminal,
            files,
            snapshots: args.snapshots.unwrap_or(Snapshots::default_where(ci.as_deref())).mode(),
            no_skip: args.no_skip,
            began: Instant::now(),
        })
    }

    pub fn event(&mut self, event: Event) {
        match event {
            Event::Started(info) => {
                self.files.iter().for_each(|(file, _)| file.remove_stale());
                self.terminal.started(&info);
                self.run.info = Some(info);
            }
            Event::Spec(info) => drop(self.run.add_spec(info)),
            Event::Case(mut result) => {
                if self.no_skip {
                    forbid_skip(&mut result);
                }
                self.terminal.advance(result.verdict);
                if let Some(added) = self.run.add_case(*result) {
                    self.terminal.case(self.run.info.as_ref(), self.run.latest(added));
                }
            }
            Event::Note(note) => {
                self.terminal.note(&note);
                self.run.notes.push(note);
            }
        }
    }

    /// Whether the run should exit with 0.
    pub fn finish(mut self) -> anyhow::Result<bool> {
        self.run.close(self.began.elapsed().as_secs_f64());
        if let (Some(mode), Some(info)) = (self.snapshots, &self.run.info) {
            for spec in &mut self.run.specs {
                spec.snapshot = Some(snapshot::check(spec, &info.library, mode));
            }
        }
        self.terminal.finish(&self.run);
        // One report that cannot be written does not cost the others.
        let written =
            self.files.iter().map(|(file, format)| file.write(|out| format(&self.run, out)));
        let errors: Vec<_> = written.filter_map(Result::err).map(|it| format!("{it:#}")).collect();
        ensure!(errors.is_empty(), "{}", errors.join("\n"));
        Ok(self.run.succeeded())
    }
}
