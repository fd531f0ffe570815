//! The text of a snapshot. Users commit it, so any change here makes all of theirs differ.

use crate::report::event::Verdict;
use crate::report::grid::{Grid, extremes, total, width_of};
use crate::report::record::{Case, Phase, Spec, grouped, merged_bounds};
use crate::report::text::{counted, number, printable, some_of};

/// A table that folds to more cells than this is summed up in a line.
const MOST_CELLS: usize = 1200;
const CASES_NAMED: usize = 3;

pub fn body(spec: &Spec) -> String {
    let mut text =
        format!("{}, {}\n", counted(spec.info.ranks, "rank"), counted(spec.info.cases, "case"));
    for phase in spec.reported_phases() {
        let details = [reasons(phase), bounds(phase), counters(phase)].concat();
        text += &format!("phase \"{}\": {}\n", printable(&phase.name), verdicts(phase));
        text.extend(details.iter().map(|line| format!("  {line}\n")));
    }
    text
}

/// Whether chance decided its verdict.
fn is_intermittent(case: &Case) -> bool {
    case.outcome.intermittent && case.outcome.verdict != Verdict::Skip
}

/// The cases whose measurements repeat. A known failure may crash in one run and miscount in the
/// next.
fn steady_cases(phase: &Phase) -> impl Iterator<Item = &Case> {
    phase.cases.iter().filter(|it| !is_intermittent(it) && it.outcome.verdict != Verdict::Known)
}

fn verdicts(phase: &Phase) -> String {
    let intermittent: Vec<_> = phase.cases.iter().filter(|case| is_intermittent(case)).collect();
    let steady = phase.counts.present().map(|(verdict, cases)| {
        let by_chance = intermittent.iter().filter(|it| it.outcome.verdict == verdict).count();
        (cases - by_chance as u64, verdict.name())
    });
    let all = steady.chain([(intermittent.len() as u64, "intermittent")]);
    let parts: Vec<_> =
        all.filter(|&(cases, _)| cases > 0).map(|(n, name)| format!("{n} {name}")).collect();
    parts.join(", ")
}

fn reasons(phase: &Phase) -> Vec<String> {
    let outcomes = phase.cases.iter().filter(|it| !is_intermittent(it)).map(|it| &it.outcome);
    let keyed = outcomes.filter(|it| it.verdict != Verdict::Pass).filter_map(|it| {
        let data_checked = it.verdict == Verdict::Skip && it.data_checked;
        Some(((it.verdict, it.reason.as_ref()?, data_checked), ()))
    });
    let line = |((verdict, reason, data_checked), cases): ((Verdict, &String, bool), Vec<()>)| {
        let data = if data_checked { " (data checked)" } else { "" };
        format!("{} {}{data}: {}", cases.len(), verdict.name(), printable(reason))
    };
    grouped(keyed).into_iter().map(line).collect()
}

/// A bound's own reason is left out: that of a `warn` may quote a noisy number.
fn bounds(phase: &Phase) -> Vec<String> {
    let is_swept = phase.counts.total() > 1;
    let keyed = merged_bounds(steady_cases(phase)).into_iter().map(|(it, cases)| {
        (printable(&format!("{} {} {}", it.verdict.name(), it.counter, it.bound)), cases)
    });
    let line = |(bound, cases): (String, Vec<usize>)| match is_swept {
        true => format!("{bound} ({})", counted(cases.iter().sum::<usize>(), "case")),
        false => bound,
    };
    grouped(keyed).into_iter().map(line).collect()
}

fn counters(phase: &Phase) -> Vec<String> {
    let tables = steady_cases(phase).flat_map(|case| {
        let exact = case.outcome.counters.iter().filter(|table| !table.noisy);
        exact.map(move |it| (&it.counter, (table(&it.rows), case)))
    });
    let mut lines = Vec::new();
    for (counter, tables) in grouped(tables) {
        for (table, cases) in grouped(tables) {
            let scope = match cases.len() as u64 == phase.counts.total() {
                true => String::new(),
                false => format!(" [{}]", some_of(cases.iter().map(|it| it.label()), CASES_NAMED)),
            };
            lines.push(format!("{}{scope}: {}", printable(counter), table[0]));
            lines.extend(table[1..].iter().map(|line| format!("  {line}")));
        }
    }
    lines
}

/// What follows the counter's name, then any lines below it.
fn table(rows: &[Vec<f64>]) -> Vec<String> {
    let width = width_of(rows);
    if width == 0 {
        return vec!["no values".to_owned()];
    }
    let grid = Grid::fold(rows);
    if grid.size() > MOST_CELLS {
        return vec![digest(rows)];
    }
    let cells: Vec<Vec<_>> =
        grid.cells.iter().map(|row| row.iter().copied().map(number).collect()).collect();
    if cells.iter().flatten().all(|cell| *cell == cells[0][0]) {
        let each = if width == 1 { String::new() } else { format!(", for all {width} indices") };
        let each = if width > 1 && width == rows.len() { ", for every peer" } else { &each };
        return vec![format!("{} on every rank{each}", cells[0][0])];
    }
    if width == 1 {
        let each = grid.rows.iter().zip(&cells).map(|(at, row)| format!("{} on {at}", row[0]));
        return vec![each.collect::<Vec<_>>().join(", ")];
    }
    let corner = if width == rows.len() { "rank\\peer" } else { "rank\\index" };
    let labelled = [(corner, &grid.columns)];
    let labelled = labelled.into_iter().chain(grid.rows.iter().map(String::as_str).zip(&cells));
    let margin = grid.rows.iter().map(String::len).fold(corner.len(), usize::max);
    let column_width = |at: usize| labelled.clone().map(|(_, row)| row[at].len()).max();
    let widths: Vec<_> = (0..grid.columns.len()).filter_map(column_width).collect();
    let line = |(label, row): (&str, &Vec<String>)| {
        let cells = row.iter().zip(&widths).map(|(cell, width)| format!("  {cell:>width$}"));
        format!("{label:>margin$}{}", cells.collect::<String>())
    };
    [String::new()].into_iter().chain(labelled.map(line)).collect()
}

/// The checksum shows drift that leaves the other figures alone.
fn digest(rows: &[Vec<f64>]) -> String {
    let mut checksum = crc32fast::Hasher::new();
    rows.iter().flatten().for_each(|value| checksum.update(&value.to_le_bytes()));
    let (least, most) = extremes(rows);
    format!(
        "{} by {} values from {} to {}, sum {}, checksum {:08x}",
        rows.len(),
        width_of(rows),
        number(least),
        number(most),
        number(total(rows)),
        checksum.finalize(),
    )
}
