//! What a run prints at its end.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use crate::report::event::Verdict;
use crate::report::record::{Phase, Run, Spec, grouped, merged_bounds};
use crate::report::snapshot::Status;
use crate::report::text::{BOLD, DIM, GREEN, RED, YELLOW, counted, paint, printable, style_of};

/// A run of at most this many specs and sizes lists its phases.
const FEW_SPECS: usize = 6;
const MOST_BOUNDS: usize = 16;
const MOST_ENTRIES: usize = 12;
const MOST_DIFF_LINES: usize = 120;

pub fn render(run: &Run) -> String {
    let mut sections = Vec::new();
    if run.specs.len() <= FEW_SPECS {
        sections.extend(run.specs.iter().map(listing));
    } else {
        sections.push(failed_specs(run));
    }
    sections.extend([Verdict::Skip, Verdict::Known, Verdict::Fixed].map(|it| reasons(run, it)));
    sections.extend([snapshots(run), totals(run)]);
    let sections = sections.iter().filter(|lines| !lines.is_empty());
    sections.map(|lines| format!("\n{}\n", lines.join("\n"))).collect()
}

fn badge(verdict: Verdict) -> String {
    paint(style_of(verdict), format!("{:5}", verdict.name()))
}

fn at_most(limit: usize, indent: &str, lines: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut lines = lines.into_iter().map(|line| format!("{indent}{line}"));
    let mut shown: Vec<_> = lines.by_ref().take(limit).collect();
    let more = lines.count();
    shown.extend((more > 0).then(|| format!("{indent}... and {more} more")));
    shown
}

fn listing(spec: &Spec) -> Vec<String> {
    let mut lines = vec![paint(BOLD, spec.title())];
    for phase in spec.reported_phases() {
        let Some(verdict) = phase.counts.gravest() else { continue };
        let extent = match phase.counts.present().count() {
            1 => counted(phase.counts.total(), "case"),
            _ => phase.counts.to_string(),
        };
        let name = printable(&phase.name);
        lines.push(format!("  {} {name} {}", badge(verdict), paint(DIM, format!("({extent})"))));
        lines.extend(checks(phase));
    }
    lines
}

fn checks(phase: &Phase) -> Vec<String> {
    const INDENT: &str = "        ";
    let mut bounds = merged_bounds(phase.cases.iter());
    if bounds.len() > MOST_BOUNDS {
        bounds.sort_by_key(|(bound, _)| Reverse(bound.verdict));
    }
    let excused = bounds.iter().filter(|(it, _)| it.verdict == Verdict::Pass);
    let excused = grouped(excused.filter_map(|(it, _)| Some((it.reason.as_ref()?, ()))));
    let excused = excused.iter().map(|it| format!("missed, within its grade: {}", printable(it.0)));
    let bounds = bounds.iter().map(|(it, _)| {
        let (counter, bound) = (printable(&it.counter), printable(&it.bound));
        (format!("{} {counter} {bound}", badge(it.verdict)), ())
    });
    let bounds = grouped(bounds).into_iter().map(|(line, _)| line);
    let outcomes = phase.cases.iter().map(|case| &case.outcome);
    let skips = outcomes.filter(|it| it.verdict == Verdict::Skip);
    let skips = grouped(skips.map(|it| ((it.headline(), it.data_checked), ())));
    let skips = skips.iter().map(|&((reason, data_checked), _)| match data_checked {
        true => format!("the data was checked and is right; skipped: {}", printable(reason)),
        false => format!("not run: {}", printable(reason)),
    });
    [
        at_most(MOST_BOUNDS, INDENT, bounds),
        at_most(MOST_ENTRIES, INDENT, excused),
        at_most(MOST_ENTRIES, INDENT, skips),
        at_most(usize::MAX, INDENT, super::survey::lines(phase)),
    ]
    .concat()
}

fn failed_specs(run: &Run) -> Vec<String> {
    let failed = run.specs.iter().filter(|spec| spec.counts().has_failure());
    let lines = failed.map(|spec| format!("  {}: {}", spec.title(), spec.counts()));
    titled(paint(RED.bold(), "Failed:"), lines.collect())
}

fn titled(title: String, mut lines: Vec<String>) -> Vec<String> {
    if !lines.is_empty() {
        lines.insert(0, title);
    }
    lines
}

fn reasons(run: &Run, verdict: Verdict) -> Vec<String> {
    let line = |(reason, cases)| format!("{}: {}", counted(cases, "case"), printable(reason));
    let lines = run.reasons(verdict).into_iter().map(line);
    let title = match verdict {
        Verdict::Skip => "Skipped:",
        Verdict::Known => "Known failures:",
        _ => "Fixed (narrow or remove their [[known]] entries):",
    };
    titled(paint(style_of(verdict), title), at_most(MOST_ENTRIES, "  ", lines))
}

fn snapshots(run: &Run) -> Vec<String> {
    let mut lines = Vec::new();
    let mut quiet = Vec::new();
    let mut tally = BTreeMap::<Status, usize>::new();
    for checked in run.snapshots() {
        *tally.entry(checked.status).or_default() += 1;
        let headline = paint(if checked.fails() { RED } else { YELLOW }, checked.headline());
        if !checked.diff.is_empty() {
            lines.push(headline);
            lines.extend(at_most(MOST_DIFF_LINES, "", checked.details().lines().map(String::from)));
        } else if !matches!(checked.status, Status::Matching | Status::NotCompared) {
            quiet.push(format!("{headline}\n{}", checked.details()).trim_end().to_owned());
        }
    }
    lines.extend(at_most(MOST_ENTRIES, "", quiet));
    if tally.is_empty() {
        return lines;
    }
    let parts = tally.iter().map(|(&status, count)| match status {
        Status::NotCompared => format!("{count} not compared (the spec failed or ran in part)"),
        _ => format!("{count} {}", status.name()),
    });
    lines.push(format!("Snapshots: {}", parts.collect::<Vec<_>>().join(", ")));
    if run.snapshots().any(|checked| checked.is_pending) {
        lines.push("Run `runner review` to accept or reject them.".to_owned());
    } else if run.snapshots().any(|it| it.fails() && it.error.is_none()) {
        lines.push("Run again with `--snapshots new`, then `runner review`.".to_owned());
    }
    lines
}

fn totals(run: &Run) -> Vec<String> {
    let counts = run.counts();
    let shortfall = run.shortfall();
    let result = match &shortfall {
        _ if run.succeeded() => paint(GREEN.bold(), "OK"),
        Some(_) if !counts.has_failure() => paint(RED.bold(), "INCOMPLETE"),
        _ => paint(RED.bold(), "FAILED"),
    };
    let mut parts: Vec<_> = counts
        .present()
        .map(|(verdict, cases)| paint(style_of(verdict), format!("{cases} {}", verdict.name())))
        .collect();
    let snapshots = run.snapshots().filter(|checked| checked.fails()).count();
    parts.extend((snapshots > 0).then(|| paint(RED.bold(), counted(snapshots, "failed snapshot"))));
    let specs: BTreeSet<_> = run.specs.iter().map(|spec| &spec.info.path).collect();
    let total = format!(
        "{result}: {} ({} of {} on {}, {:.1} s)",
        if parts.is_empty() { "no results".to_owned() } else { parts.join(", ") },
        counted(counts.total(), "case"),
        counted(specs.len(), "spec"),
        printable(&run.library()),
        run.seconds,
    );
    shortfall
        .map(|why| format!("The run is incomplete: {why}."))
        .into_iter()
        .chain([total])
        .collect()
}
