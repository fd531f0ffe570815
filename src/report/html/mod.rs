//! Self-contained pages: no scripts, and nothing fetched.

mod counters;
mod plot;

use std::io::{self, Write};

use serde::Serialize;
use serde_json::{Value, json};
use tera::{Context, Tera};

use super::compare::Comparison;
use super::event::Verdict;
use super::failure::{Cause, SHOWN_IN_FULL, describe};
use super::record::{Counts, Run, Spec, grouped};
use super::text::{counted, printable, some_of, unpainted, within_specs};

/// Groups of failures past this many are only counted, to keep the page quick to open.
const MOST_CAUSES: usize = 300;
const CASES_NAMED: usize = 40;

pub fn write(run: &Run, out: &mut dyn Write) -> io::Result<()> {
    let info = run.info.as_ref();
    let failures = failures(run);
    let snapshots = run.snapshots().filter(|checked| checked.fails()).map(|checked| {
        let details = unpainted(&checked.details());
        json!({ "headline": checked.headline(), "lines": details.lines().collect::<Vec<_>>() })
    });
    let reasons = [Verdict::Fixed, Verdict::Known, Verdict::Skip].into_iter().flat_map(|verdict| {
        let row = move |(text, cases)| json!({ "verdict": verdict, "text": text, "cases": cases });
        run.reasons(verdict).into_iter().map(row)
    });
    let page = json!({
        "library": run.library(),
        "succeeded": run.succeeded(),
        "shortfall": run.shortfall(),
        "counts": shares(run.counts()),
        "extent": format!("{} in {:.1} s", counted(run.counts().total(), "case"), run.seconds),
        "host": info.map(|info| &info.host),
        "seed": info.map(|info| info.seed),
        "settings": info.map_or(&[][..], |info| &info.settings),
        "notes": run.notes,
        "chapters": chapters(run),
        "failures": failures[..failures.len().min(MOST_CAUSES)],
        "more_failures": failures.len().saturating_sub(MOST_CAUSES),
        "snapshots": snapshots.collect::<Vec<_>>(),
        "reasons": reasons.collect::<Vec<_>>(),
        "measured": run.specs.iter().filter_map(counters::section).collect::<Vec<_>>(),
    });
    render(include_str!("templates/run.html"), &page, out)
}

pub fn write_comparison(comparison: &Comparison, out: &mut dyn Write) -> io::Result<()> {
    render(include_str!("templates/compare.html"), comparison, out)
}

fn render(template: &str, page: &impl Serialize, out: &mut dyn Write) -> io::Result<()> {
    // Tera escapes every value in a template whose name ends in `.html`.
    let templates = [
        ("base.html", include_str!("templates/base.html")),
        ("counters.html", include_str!("templates/counters.html")),
        ("page.html", template),
    ];
    let mut tera = Tera::new();
    tera.add_raw_templates(templates)
        .and_then(|()| Context::from_serialize(page))
        .and_then(|context| tera.render_to("page.html", &context, out))
        .map_err(io::Error::other)
}

fn shares(counts: Counts) -> Value {
    counts.present().map(|(verdict, cases)| json!({ "verdict": verdict, "cases": cases })).collect()
}

/// The folder that a spec is in, such as `collectives`.
fn chapter_of(spec: &Spec) -> &str {
    let folder = within_specs(&spec.info.path).rsplit_once('/').map_or("specs", |it| it.0);
    folder.strip_prefix("conformance/").unwrap_or(folder)
}

fn chapters(run: &Run) -> Value {
    let mut chapters = grouped(run.specs.iter().map(|spec| (chapter_of(spec), spec)));
    chapters.sort_by_key(|&(name, _)| name);
    let is_alone = chapters.len() == 1;
    let spec = |spec: &&Spec| {
        let phases = spec.reported_phases();
        let phases = phases.map(|it| json!({ "name": it.name, "counts": shares(it.counts) }));
        json!({
            "title": spec.title(),
            "description": spec.info.description,
            "counts": shares(spec.counts()),
            "phases": phases.collect::<Vec<_>>(),
        })
    };
    let chapter = |(name, specs): &(&str, Vec<&Spec>)| {
        let counts: Counts = specs.iter().map(|spec| spec.counts()).sum();
        json!({
            "name": printable(name),
            "is_open": is_alone || counts.has_failure(),
            "counts": shares(counts),
            "specs": specs.iter().map(spec).collect::<Value>(),
        })
    };
    chapters.iter().map(chapter).collect()
}

/// Failures, then warnings.
fn failures(run: &Run) -> Vec<Value> {
    let is_shown = |verdict: Verdict| verdict.is_failure() || verdict == Verdict::Warn;
    let places = run.cases().filter(|place| is_shown(place.case.outcome.verdict));
    let mut groups = grouped(places.map(|place| (Cause::of(place), place)));
    groups.sort_by_key(|(cause, _)| !cause.verdict.is_failure());
    let mut failures = Vec::new();
    for (cause, places) in groups {
        let (shown, rest) = places.split_at(places.len().min(SHOWN_IN_FULL));
        let texts = shown.iter().map(|&place| unpainted(&describe(run.info.as_ref(), place)));
        failures.push(json!({
            "verdict": cause.verdict,
            "title": format!("{}: {}", places[0].spec.title(), places[0].phase.name),
            "extent": counted(places.len(), "case"),
            "texts": texts.collect::<Vec<_>>(),
            "others": some_of(rest.iter().map(|place| place.case.label()), CASES_NAMED),
        }));
    }
    failures
}
