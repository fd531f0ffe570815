//! What a run prints while it goes.

mod summary;
mod survey;

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use anstream::{AutoStream, ColorChoice};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use rustc_hash::FxHashMap;

use super::event::{RunInfo, Verdict};
use super::failure::{Cause, SHOWN_IN_FULL, describe, heading, rerun};
use super::record::{Place, Run};
use super::text::{BOLD, DIM, counted, paint, printable, some_of};

/// How often a log, which has no progress bar, is told that the run is alive.
const HEARTBEAT: Duration = Duration::from_secs(30);

#[derive(Default)]
struct Group {
    cases: usize,
    /// Set at the first case that is not printed.
    heading: String,
    rerun: Option<String>,
    examples: Vec<String>,
}

pub struct Terminal {
    out: Box<dyn Write + Send>,
    bar: Option<ProgressBar>,
    groups: FxHashMap<Cause, Group>,
    planned: u64,
    done: u64,
    failed: u64,
    last_heartbeat: Instant,
}

impl Terminal {
    pub fn stdout() -> Self {
        // Open MPI gives a rank a pseudo-terminal as stdout even where its own output is a file.
        // The rank's stderr is a pipe, so a real terminal shows in both.
        let is_watched = io::stdout().is_terminal() && io::stderr().is_terminal();
        let colours = match io::stderr().is_terminal() {
            true => AutoStream::choice(&io::stdout()),
            false => AutoStream::choice(&io::stderr()),
        };
        let mut terminal = Self::new(Box::new(io::stdout()), colours);
        terminal.bar = is_watched.then(|| {
            let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {elapsed} {wide_msg}");
            ProgressBar::with_draw_target(None, ProgressDrawTarget::stdout())
                .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        });
        terminal
    }

    pub fn new(out: Box<dyn Write + Send>, colours: ColorChoice) -> Self {
        Self {
            out: Box::new(AutoStream::new(out, colours)),
            bar: None,
            groups: FxHashMap::default(),
            planned: 0,
            done: 0,
            failed: 0,
            last_heartbeat: Instant::now(),
        }
    }

    pub fn started(&mut self, run: &RunInfo) {
        self.planned = run.cases;
        let library = paint(BOLD, printable(&run.library.to_string()));
        self.print(&format!("Running {} on {library}\n", counted(run.cases, "case")));
        if let Some(bar) = &self.bar {
            bar.set_length(run.cases);
            bar.tick();
        }
    }

    pub fn note(&mut self, note: &str) {
        let lines: Vec<_> = note.lines().map(printable).collect();
        self.print(&format!("{} {}\n", paint(BOLD, "note:"), lines.join("\n      ")));
    }

    /// Counts a case, whatever its verdict.
    pub fn advance(&mut self, verdict: Verdict) {
        self.done += 1;
        self.failed += u64::from(verdict.is_failure());
        if let Some(bar) = &self.bar {
            bar.inc(1);
            if verdict.is_failure() {
                bar.set_message(format!("{} failed", self.failed));
            }
        } else if self.last_heartbeat.elapsed() >= HEARTBEAT {
            self.last_heartbeat = Instant::now();
            let Self { done, planned, failed, .. } = *self;
            self.print(&format!("{done} of {planned} cases done, {failed} failed\n"));
        }
    }

    /// Prints a case that the reader should see at once.
    pub fn case(&mut self, run: Option<&RunInfo>, place: Place) {
        let outcome = &place.case.outcome;
        let verdict = outcome.verdict;
        if matches!(verdict, Verdict::Pass | Verdict::Skip | Verdict::Known) {
            return;
        }
        let group = self.groups.entry(Cause::of(place)).or_default();
        group.cases += 1;
        let text = if group.cases > SHOWN_IN_FULL {
            if group.examples.len() < SHOWN_IN_FULL {
                group.examples.push(place.case.label());
            }
            if group.cases > SHOWN_IN_FULL + 1 {
                return;
            }
            group.heading = heading(place, "");
            group.rerun = run.map(|run| rerun(run, &place.spec.info, &place.phase.name));
            paint(DIM, "(more cases like these are grouped at the end)") + "\n"
        } else if verdict == Verdict::Fixed {
            let reason = printable(outcome.headline());
            let heading = heading(place, &place.case.label());
            format!("{heading}\n   = passes now, but is listed as known: {reason}\n")
        } else {
            describe(run, place)
        };
        self.print(&format!("\n{text}"));
    }

    /// Takes a closed run.
    pub fn finish(&mut self, run: &Run) {
        if let Some(bar) = self.bar.take() {
            bar.finish_and_clear();
        }
        let mut groups: Vec<_> = self.groups.drain().collect();
        groups.sort_by(|a, b| a.0.cmp(&b.0));
        for (cause, group) in groups.into_iter().filter(|(_, it)| it.cases > SHOWN_IN_FULL) {
            let more = group.cases - SHOWN_IN_FULL;
            let line = cause.line.map_or(String::new(), |line| format!(" at line {line}"));
            let labels = (0..more).map(|at| group.examples[at].clone());
            self.print(&format!(
                "\n{}: {}{line}\n   = cases:   {}\n{}",
                group.heading,
                counted(more, "more case"),
                some_of(labels, SHOWN_IN_FULL),
                group.rerun.map_or(String::new(), |rerun| format!("   = rerun:   {rerun}\n")),
            ));
        }
        self.print(&summary::render(run));
    }

    fn print(&mut self, text: &str) {
        // A reader that has gone away must not cost the run its reports or its exit status.
        let mut write = || drop(self.out.write_all(text.as_bytes()).and(self.out.flush()));
        match &self.bar {
            Some(bar) => bar.suspend(write),
            None => write(),
        }
    }
}
