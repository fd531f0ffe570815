//! What differs between the JSON reports of two or more runs.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;
use serde::Serialize;
use unicode_width::UnicodeWidthStr;

use super::event::Verdict;
use super::grid::{same_tables, total};
use super::json::{Case, Report, Spec};
use super::record::{Counts, grouped};
use super::text::{
    BOLD, DIM, case_name, counted, number, paint, printable, some_of, style_of, within_specs,
};

const CASES_NAMED: usize = 3;
/// Longer lists of changes to one spec are cut short in the terminal.
const MOST_CHANGES: usize = 20;

#[derive(Serialize)]
pub struct Comparison {
    columns: Vec<Column>,
    /// Only those in which the runs differ.
    settings: Vec<Change>,
    rows: Vec<Row>,
    totals: Vec<Cell>,
    conclusion: String,
}

#[derive(Serialize)]
struct Column {
    title: String,
    file: String,
    is_complete: bool,
}

/// One spec at one size.
#[derive(Serialize)]
struct Row {
    title: String,
    cells: Vec<Cell>,
    changes: Vec<Change>,
}

#[derive(Serialize)]
struct Change {
    what: String,
    cases: String,
    cells: Vec<Cell>,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
struct Cell {
    text: String,
    verdict: Option<Verdict>,
}

impl Cell {
    fn plain(text: &str) -> Self {
        Self { text: printable(text), verdict: None }
    }

    fn counting<'a>(cases: impl Iterator<Item = &'a Case<'a>>) -> Self {
        let mut counts = Counts::default();
        cases.for_each(|case| counts.add(case.verdict, 1));
        Self { text: counts.to_string(), verdict: counts.gravest() }
    }

    fn absent() -> Self {
        Self::plain("not run")
    }
}

impl Comparison {
    /// Takes each report with the name of its file.
    pub fn new(reports: &[(String, Report)]) -> Self {
        let mut specs = BTreeMap::new();
        for (column, (_, report)) in reports.iter().enumerate() {
            for spec in &report.specs {
                let blank = || vec![None; reports.len()];
                let short = (within_specs(&spec.path), spec.ranks);
                // Two `specs` folders of one run may hold the same name.
                let is_taken = specs.entry(short).or_insert_with(blank)[column].is_some();
                let key = if is_taken { (&*spec.path, spec.ranks) } else { short };
                specs.entry(key).or_insert_with(blank)[column] = Some(spec);
            }
        }
        let rows: Vec<_> = specs.iter().map(|(&key, specs)| row(key, specs)).collect();
        let changed = rows.iter().filter(|row| !row.changes.is_empty()).count();
        let all_cases = |(_, report): &(_, Report)| {
            Cell::counting(report.specs.iter().flat_map(|spec| &spec.cases))
        };
        Self {
            columns: reports.iter().map(|(file, it)| column(file, it, reports)).collect(),
            settings: settings(reports),
            totals: reports.iter().map(all_cases).collect(),
            conclusion: match changed {
                0 => "No differences in verdicts or exact counters.".to_owned(),
                _ => format!("Differences in {changed} of {}.", counted(rows.len(), "row")),
            },
            rows,
        }
    }

    /// For the terminal, in colour.
    pub fn styled(&self) -> String {
        let titles: Vec<_> = self.columns.iter().map(|it| Cell::plain(&it.title)).collect();
        let mut matrix = vec![(String::new(), &titles)];
        for row in &self.rows {
            let mark = if row.changes.is_empty() { ' ' } else { '*' };
            matrix.push((format!("{mark} {}", row.title), &row.cells));
        }
        matrix.push(("  all".to_owned(), &self.totals));
        let mut text = aligned(&matrix);

        let sections = self.rows.iter().map(|row| (row.title.as_str(), &row.changes));
        for (title, changes) in sections.chain([("settings", &self.settings)]) {
            if !changes.is_empty() {
                text += &format!("\n{}\n", paint(BOLD, title));
            }
            for change in changes.iter().take(MOST_CHANGES) {
                let cells: Vec<_> = change.cells.iter().map(painted).collect();
                text += &format!("  {}: {}\n", change.what, cells.join(" -> "));
                if !change.cases.is_empty() {
                    text += &format!("    {}\n", paint(DIM, &change.cases));
                }
            }
            if changes.len() > MOST_CHANGES {
                text += &format!("  ... and {} more; see --html\n", changes.len() - MOST_CHANGES);
            }
        }
        text.push('\n');
        for column in self.columns.iter().filter(|column| !column.is_complete) {
            text += &format!("{} is the report of an incomplete run.\n", column.file);
        }
        text + &self.conclusion + "\n"
    }
}

fn column(file: &str, report: &Report, all: &[(String, Report)]) -> Column {
    let is_ambiguous = all.iter().filter(|(_, other)| other.library == report.library).count() > 1;
    let suffix = if is_ambiguous { format!(" ({file})") } else { String::new() };
    Column {
        title: printable(&format!("{}{suffix}", report.library)),
        file: printable(file),
        is_complete: report.complete,
    }
}

fn settings(reports: &[(String, Report)]) -> Vec<Change> {
    let all: Vec<BTreeMap<_, _>> = reports
        .iter()
        .map(|(_, report)| {
            let given = report.settings.iter().map(|(name, value)| (name, value.to_owned()));
            let always = [("host", report.host.to_string()), ("seed", report.seed.to_string())];
            given.chain(always).collect()
        })
        .collect();
    let names: BTreeSet<_> = all.iter().flat_map(BTreeMap::keys).collect();
    let changes = names.into_iter().map(|name| Change {
        what: printable(name),
        cases: String::new(),
        cells: all.iter().map(|it| Cell::plain(it.get(name).map_or("unset", |it| it))).collect(),
    });
    changes.filter(|change| !all_equal(&change.cells)).collect()
}

fn all_equal(cells: &[Cell]) -> bool {
    cells.iter().all(|cell| *cell == cells[0])
}

fn row((path, ranks): (&str, usize), specs: &[Option<&Spec>]) -> Row {
    let cell =
        |spec: &Option<&Spec>| spec.map_or_else(Cell::absent, |it| Cell::counting(it.cases.iter()));
    let mut keyed = Vec::new();
    for (column, spec) in specs.iter().enumerate() {
        // A sweep may list one value twice.
        let mut repeats = FxHashMap::<String, usize>::default();
        for case in spec.iter().flat_map(|spec| &spec.cases) {
            let name = case_name(&case.phase, case.parameters.iter());
            let repeat = repeats.entry(name.clone()).and_modify(|it| *it += 1).or_default();
            keyed.push(((name, *repeat), (column, case)));
        }
    }
    let differences = grouped(keyed).into_iter().flat_map(|((name, _), found)| {
        let mut cases = vec![None; specs.len()];
        found.iter().for_each(|&(column, case)| cases[column] = Some(case));
        let differences = differences(&found[0].1.phase, &cases).into_iter();
        differences.map(move |difference| (difference, name.clone()))
    });
    let change = |((what, cells), names): ((String, Vec<Cell>), Vec<String>)| Change {
        what: printable(&what),
        cases: match &names[..] {
            [only] if !only.ends_with(']') => String::new(),
            _ => {
                let examples = some_of(names.iter().map(|it| printable(it)), CASES_NAMED);
                format!("{}: {examples}", counted(names.len(), "case"))
            }
        },
        cells,
    };
    Row {
        title: format!("{}, {}", printable(path), counted(ranks, "rank")),
        cells: specs.iter().map(cell).collect(),
        changes: grouped(differences).into_iter().map(change).collect(),
    }
}

/// How the runs of one case differ: in verdict, and in each exact counter that two of them read.
fn differences(phase: &str, cases: &[Option<&Case>]) -> Vec<(String, Vec<Cell>)> {
    let verdict = |it: &Case| Cell { verdict: Some(it.verdict), ..Cell::plain(it.verdict.name()) };
    let verdicts: Vec<_> = cases.iter().map(|it| it.map_or_else(Cell::absent, verdict)).collect();
    let mut found = Vec::new();
    if !all_equal(&verdicts) {
        found.push((format!("phase \"{phase}\""), verdicts));
    }
    let counters = cases.iter().enumerate().flat_map(|(column, case)| {
        let exact = case.iter().flat_map(|case| &case.counters).filter(|it| !it.noisy);
        exact.map(move |it| (&it.counter, (column, &it.rows)))
    });
    for (counter, tables) in grouped(counters) {
        let first = tables[0].1;
        if tables.iter().all(|(_, rows)| same_tables(rows, first)) {
            continue;
        }
        let mut cells = vec![Cell::plain("not read"); cases.len()];
        for (column, rows) in tables {
            let is_moved = total(rows) == total(first) && !same_tables(rows, first);
            let remark = if is_moved { ", spread differently" } else { "" };
            cells[column] = Cell::plain(&format!("{}{remark}", number(total(rows))));
        }
        found.push((format!("phase \"{phase}\", total of {counter}"), cells));
    }
    found
}

fn painted(cell: &Cell) -> String {
    paint(cell.verdict.map(style_of).unwrap_or_default(), &cell.text)
}

fn aligned(matrix: &[(String, &Vec<Cell>)]) -> String {
    let margin = matrix.iter().map(|(title, _)| title.width()).max().unwrap_or(0);
    let width = |at: usize| matrix.iter().map(|(_, cells)| cells[at].text.width()).max();
    let widths: Vec<_> = (0..matrix[0].1.len()).filter_map(width).collect();
    let mut text = String::new();
    for (title, cells) in matrix {
        text += title;
        let mut gap = margin - title.width();
        for (cell, width) in cells.iter().zip(&widths) {
            text += &format!("{}   {}", " ".repeat(gap), painted(cell));
            gap = width - cell.text.width();
        }
        text.push('\n');
    }
    text
}
