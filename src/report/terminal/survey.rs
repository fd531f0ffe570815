//! A table of counter by case, for the numbers that snapshots leave out.

use unicode_width::UnicodeWidthStr;

use crate::report::grid::total;
use crate::report::record::{Case, Phase, grouped};
use crate::report::text::{counted, number, printable};

const MOST_CASES: usize = 12;
const MOST_COUNTERS: usize = 100;

/// The sums over all ranks of a phase's noisy counters.
pub fn lines(phase: &Phase) -> Vec<String> {
    let is_measured = |case: &&Case| case.outcome.counters.iter().any(|table| table.noisy);
    let mut cases: Vec<_> = phase.cases.iter().filter(is_measured).collect();
    let more_cases = cases.split_off(cases.len().min(MOST_CASES)).len();
    let sums = cases.iter().enumerate().flat_map(|(column, case)| {
        let noisy = case.outcome.counters.iter().filter(|table| table.noisy);
        noisy.map(move |table| (&table.counter, (column, total(&table.rows))))
    });
    let mut counters = grouped(sums);
    let more_counters = counters.split_off(counters.len().min(MOST_COUNTERS)).len();
    let Some(first) = cases.first() else { return Vec::new() };

    let swept: Vec<_> = first.parameters().map(|(name, _)| format!(", by {name}")).collect();
    let values = |case: &&Case| case.parameters().map(|it| it.1).collect::<Vec<_>>().join(",");
    let corner = format!("sum over ranks{}", swept.concat());
    let mut rows = vec![[corner].into_iter().chain(cases.iter().map(values)).collect::<Vec<_>>()];
    for (counter, sums) in counters {
        let mut row = vec![number(f64::NAN); cases.len() + 1];
        row[0] = counter.clone();
        sums.into_iter().for_each(|(column, sum)| row[column + 1] = number(sum));
        rows.push(row);
    }
    rows.iter_mut().flatten().for_each(|cell| *cell = printable(cell));
    let width = |column: usize| rows.iter().map(|row| row[column].width()).max().unwrap_or(0);
    let widths: Vec<_> = (0..=cases.len()).map(width).collect();
    let line = |row: &Vec<String>| {
        let cells =
            row.iter().zip(&widths).skip(1).map(|(cell, width)| format!("  {cell:>width$}"));
        format!("{:1$}{2}", row[0], widths[0], cells.collect::<String>()).trim_end().to_owned()
    };
    let left_out = [(more_cases, "more case"), (more_counters, "more counter")].into_iter();
    let left_out = left_out.filter(|it| it.0 > 0);
    let left_out =
        left_out.map(|(count, noun)| format!("... and {} in --json", counted(count, noun)));
    rows.iter().map(line).chain(left_out).collect()
}
