//! A spec's counters on the page: bounds, heat maps, and a table of counter by case.

use serde_json::{Value, json};

use super::plot;
use crate::report::event::CounterTable;
use crate::report::grid::{Grid, extremes, total, width_of};
use crate::report::record::{Case, Phase, Place, Spec, grouped, merged_bounds};
use crate::report::text::{counted, number};

const MOST_BOUNDS: usize = 40;
/// Heat maps are drawn for a phase's first and last cases only.
const MOST_MAPPED_CASES: usize = 4;
const MOST_FIGURES: usize = 24;
/// A heat map with more rows or columns shows the means of blocks.
const MOST_SIDE: usize = 32;
/// A heat map with more columns has no room for numbers.
const MOST_NUMBERED: usize = 10;
/// A case that reads more counters is a survey.
const MANY_COUNTERS: usize = 8;
const MOST_SURVEYED_CASES: usize = 200;

pub fn section(spec: &Spec) -> Option<Value> {
    let phases: Vec<_> = spec.phases.iter().filter_map(phase).collect();
    (!phases.is_empty())
        .then(|| json!({ "title": spec.title(), "phases": phases, "survey": survey(spec) }))
}

fn phase(phase: &Phase) -> Option<Value> {
    let mut bounds = merged_bounds(phase.cases.iter());
    bounds.sort_by_key(|(bound, _)| std::cmp::Reverse(bound.verdict));
    let measured: Vec<_> = phase.cases.iter().filter(|it| is_measured(it)).collect();
    if bounds.is_empty() && measured.is_empty() {
        return None;
    }
    let mapped = match &measured[..] {
        [first, .., last] if measured.len() > MOST_MAPPED_CASES => &[*first, *last][..],
        all => all,
    };
    let tables = mapped.iter().flat_map(|&case| {
        let is_survey = case.outcome.counters.len() > MANY_COUNTERS;
        let tables = case.outcome.counters.iter().filter(|it| width_of(&it.rows) > 0);
        tables.filter(move |it| !is_survey || has_moved(it)).map(move |table| (case, table))
    });
    let plots = plot::of_sweep(&measured);
    let left_out = [
        (bounds.len().saturating_sub(MOST_BOUNDS), "more bound"),
        (plots.len().saturating_sub(MOST_FIGURES), "more plot"),
        (tables.clone().count().saturating_sub(MOST_FIGURES), "more heat map"),
        (measured.len() - mapped.len(), "other case"),
    ];
    let left_out = left_out.iter().filter(|it| it.0 > 0).map(|&(count, noun)| counted(count, noun));
    Some(json!({
        "name": phase.name,
        "bounds": bounds[..bounds.len().min(MOST_BOUNDS)],
        "plots": plots[..plots.len().min(MOST_FIGURES)],
        "maps": tables.take(MOST_FIGURES).map(|(case, it)| heat_map(case, it)).collect::<Value>(),
        "left_out": left_out.collect::<Vec<_>>().join(", "),
    }))
}

fn is_measured(case: &Case) -> bool {
    !case.outcome.counters.is_empty()
}

fn has_moved(table: &CounterTable) -> bool {
    table.rows.iter().flatten().any(|value| value.abs() > 0.0)
}

fn heat_map(case: &Case, table: &CounterTable) -> Value {
    let mut grid = Grid::fold(&table.rows);
    let is_blurred = grid.rows.len().max(grid.columns.len()) > MOST_SIDE;
    if is_blurred {
        grid = Grid::blurred(&table.rows, MOST_SIDE);
    }
    let width = width_of(&table.rows);
    let corner = match width {
        1 => "rank",
        _ if width == table.rows.len() => "rank \\ peer",
        _ => "rank \\ index",
    };
    if width == 1 {
        // A scalar lies on its side, with a column for each rank.
        let cells = vec![grid.cells.concat()];
        grid = Grid { columns: grid.rows, rows: vec![String::new()], cells };
    }
    let (least, most) = extremes(&grid.cells);
    let row = |(name, values): (&String, &Vec<f64>)| {
        let cells = values.iter().map(|&value| cell(value, most.max(-least)));
        json!({ "name": name, "cells": cells.collect::<Value>() })
    };
    json!({
        "counter": table.counter,
        "case": case.label(),
        "noisy": table.noisy,
        "is_blurred": is_blurred,
        "is_dense": grid.columns.len() > MOST_NUMBERED,
        "range": format!("{} to {}", short(least), short(most)),
        "corner": corner,
        "columns": grid.columns,
        "rows": grid.rows.iter().zip(&grid.cells).map(row).collect::<Value>(),
    })
}

/// `heat` is a percentage.
fn cell(value: f64, greatest: f64) -> Value {
    json!({ "text": short(value), "heat": (100.0 * value.abs() / greatest).round() as u8 })
}

/// Counts in full; timers and means to four digits.
pub fn short(value: f64) -> String {
    match value.fract() == 0.0 {
        true => number(value),
        false => number(format!("{value:.3e}").parse().unwrap_or(value)),
    }
}

fn survey(spec: &Spec) -> Option<Value> {
    let places: Vec<_> = spec.cases().filter(|place| is_measured(place.case)).collect();
    let is_wide = places.iter().any(|it| it.case.outcome.counters.len() > MANY_COUNTERS);
    let is_swept = places.iter().any(|it| it.phase.counts.total() > 1);
    if !is_wide && !is_swept {
        return None;
    }
    let shown = &places[..places.len().min(MOST_SURVEYED_CASES)];
    let tables = shown.iter().enumerate().flat_map(|(column, place)| {
        place.case.outcome.counters.iter().map(move |it| (&it.counter, (column, it)))
    });
    let (moved, still): (Vec<_>, Vec<_>) =
        grouped(tables).into_iter().partition(|(_, all)| all.iter().any(|it| has_moved(it.1)));
    let row = |(counter, tables): &(&String, Vec<(usize, &CounterTable)>)| {
        let mut totals = vec![f64::NAN; shown.len()];
        tables.iter().for_each(|&(column, table)| totals[column] = total(&table.rows));
        let greatest = totals.iter().fold(0.0, |most: f64, it| most.max(it.abs()));
        let cells: Value = totals.iter().map(|&total| cell(total, greatest)).collect();
        json!({ "name": counter, "cells": cells })
    };
    let name = |place: &Place| place.phase.name_of(place.case);
    Some(json!({
        "columns": shown.iter().map(name).collect::<Vec<_>>(),
        "more": places.len() - shown.len(),
        "rows": moved.iter().map(row).collect::<Value>(),
        "still": still.iter().map(|(counter, _)| counter).collect::<Vec<_>>(),
    }))
}
