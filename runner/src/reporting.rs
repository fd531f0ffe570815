//! The one place that a run's events go to: the terminal, snapshots and report files.

#[cfg(test)]
mod tests;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, bail, ensure};
use mpispec::report::event::Event;
use mpispec::report::file::{draft_beside, write_atomically, write_buffered};
use mpispec::report::record::{Run, forbid_skip};
use mpispec::report::terminal::Terminal;
use mpispec::report::{html, json, junit, snapshot, tap};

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

/// A place where a report can be written.
pub struct ReportFile {
    path: PathBuf,
    /// A device, pipe or link, such as `/dev/stdout`: written through, never replaced.
    stream: Option<File>,
}

impl ReportFile {
    pub fn new(path: &Path) -> anyhow::Result<Self> {
        Self::open(path).with_context(|| cannot_write(path))
    }

    fn open(path: &Path) -> anyhow::Result<Self> {
        if path.extension().is_some_and(|it| it.eq_ignore_ascii_case("toml")) {
            bail!("that is a spec's name; the report's own name goes right after the option");
        }
        let names_folder = path.as_os_str().as_encoded_bytes().ends_with(b"/");
        ensure!(!names_folder && !path.is_dir(), "it is a folder");
        let path = std::path::absolute(path)?;
        if path.symlink_metadata().is_ok_and(|it| !it.is_file()) {
            let stream = File::options().append(true).create(true).open(&path)?;
            return Ok(Self { path, stream: Some(stream) });
        }
        if path.exists() {
            File::options().append(true).open(&path)?;
        }
        draft_beside(&path).context("its folder must exist and be writable")?;
        Ok(Self { path, stream: None })
    }

    /// If this run is killed, an earlier run's report must not pass for its own.
    fn remove_stale(&self) {
        // Whatever stops this stops the write as well, and is reported then.
        let _ = match &self.stream {
            Some(_) if self.path.starts_with("/dev") => Ok(()),
            Some(stream) => stream.set_len(0),
            None => fs::remove_file(&self.path),
        };
    }

    pub fn write(&self, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> anyhow::Result<()> {
        match &self.stream {
            Some(stream) => {
                self.remove_stale();
                write_buffered(stream, fill)
            }
            None => write_atomically(&self.path, fill),
        }
        .with_context(|| cannot_write(&self.path))
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write the report {}", path.display())
}
