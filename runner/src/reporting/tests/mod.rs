//! The reporter, fed with events and read as a user reads it.

mod files;
mod snapshots;
mod terminal;

use std::fs;
use std::path::PathBuf;

use anstream::ColorChoice;
use mpispec::diagnostic::Excerpt;
use mpispec::report::event::*;
use mpispec::report::terminal::Terminal;
use tempfile::{NamedTempFile, TempDir};

use super::{ReportArgs, Reporter, Snapshots};

const HOSTILE: &str =
    "</pre><script>alert(1)</script>\"'&]]> # SKIP {{7*7}}\nok 9\x1b[2J\0\u{ffff}";

fn case(phase: &str, parameters: &[(&str, &str)], verdict: Verdict) -> CaseResult {
    CaseResult {
        spec: "specs/a.toml".into(),
        ranks: 2,
        phase: phase.into(),
        index: 0,
        parameters: parameters.iter().map(|&(name, value)| (name.into(), value.into())).collect(),
        verdict,
        reason: None,
        intermittent: false,
        data_checked: verdict != Verdict::Skip,
        findings: Vec::new(),
        bounds: Vec::new(),
        counters: Vec::new(),
        notes: Vec::new(),
        trials: Vec::new(),
        seconds: 0.25,
    }
}

fn pass(phase: &str) -> CaseResult {
    case(phase, &[], Verdict::Pass)
}

fn because(reason: &str, case: CaseResult) -> CaseResult {
    CaseResult { reason: Some(reason.into()), ..case }
}

/// With a finding at line 14.
fn found(message: &str, case: CaseResult) -> CaseResult {
    let text = r#"steps = [{ call = "allreduce", op = "min", type = "t", count = 1 }]"#;
    let at = Excerpt { path: case.spec.clone(), line: 14, text: text.into(), marked: 9..66 };
    CaseResult { findings: vec![Finding { at: Some(at), message: message.into() }], ..case }
}

/// With a counter and a bound on it.
fn measured(counter: &str, rows: Vec<Vec<f64>>, mut case: CaseResult) -> CaseResult {
    let bound = ">= 13 where peer != rank".into();
    case.bounds.push(BoundResult {
        counter: counter.into(),
        bound,
        verdict: case.verdict,
        reason: None,
    });
    case.counters.push(CounterTable { counter: counter.into(), noisy: false, rows });
    case
}

fn table(ranks: usize, value: impl Fn(usize, usize) -> usize) -> Vec<Vec<f64>> {
    (0..ranks).map(|rank| (0..ranks).map(|peer| value(rank, peer) as f64).collect()).collect()
}

fn to_others(ranks: usize, bytes: usize) -> Vec<Vec<f64>> {
    table(ranks, |rank, peer| if rank == peer { 0 } else { bytes })
}

fn sweep(cases: usize, make: impl Fn(&[(&str, &str)]) -> CaseResult) -> Vec<CaseResult> {
    (0..cases).map(|n| make(&[("n", &n.to_string())])).collect()
}

/// The whole run in which `cases` are all that there is, each spec's in their order.
fn events(library: (&str, &str), mut cases: Vec<CaseResult>) -> Vec<Event> {
    let mut specs: Vec<SpecInfo> = Vec::new();
    for case in &mut cases {
        let is_its = |spec: &SpecInfo| spec.path == case.spec && spec.ranks == case.ranks;
        if !specs.iter().any(is_its) {
            specs.push(SpecInfo {
                path: case.spec.clone(),
                ranks: case.ranks,
                description: "What it shows".into(),
                tags: vec!["quick".into()],
                phases: Vec::new(),
                cases: 0,
            });
        }
        let spec = specs.iter_mut().find(|spec| is_its(spec)).unwrap();
        if !spec.phases.contains(&case.phase) {
            spec.phases.push(case.phase.clone());
        }
        case.index = spec.cases;
        spec.cases += 1;
    }
    let started = Event::Started(RunInfo {
        library: Library { name: library.0.into(), version: library.1.into() },
        host: "node1".into(),
        seed: 7,
        settings: vec![("timeout".into(), "60".into())],
        rerun: ["mpirun", "-n", "{ranks}", "runner"].map(String::from).into(),
        cases: cases.len() as u64,
    });
    let cases = cases.into_iter().map(|case| Event::Case(case.into()));
    [started].into_iter().chain(specs.into_iter().map(Event::Spec)).chain(cases).collect()
}

fn on_open_mpi(cases: Vec<CaseResult>) -> Vec<Event> {
    events(("Open MPI", "4.1.4"), cases)
}

fn no_snapshots() -> ReportArgs {
    ReportArgs { snapshots: Some(Snapshots::Off), ..ReportArgs::default() }
}

/// Whether the run succeeded, and what it printed.
fn report(args: &ReportArgs, events: Vec<Event>) -> (bool, String) {
    let screen = NamedTempFile::new().unwrap();
    let terminal = Terminal::new(Box::new(screen.reopen().unwrap()), ColorChoice::Never);
    let mut reporter = Reporter::printing_to(terminal, args).unwrap();
    events.into_iter().for_each(|event| reporter.event(event));
    (reporter.finish().unwrap(), fs::read_to_string(screen.path()).unwrap())
}

struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}

#[test]
fn the_reporter_can_move_to_another_thread() {
    let reporter = Reporter::new(&no_snapshots()).unwrap();
    assert!(std::thread::spawn(move || reporter.snapshots.is_none()).join().unwrap());
}
