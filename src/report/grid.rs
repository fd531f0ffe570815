//! Rank-by-peer tables, folded until a person can read them.

use std::ops::Range;

/// Up to this many rows and columns, a table is shown as it is.
const SMALL: usize = 8;

/// A table in which one row or column may stand for a range of equal ones.
#[derive(Debug)]
pub struct Grid {
    pub columns: Vec<String>,
    pub rows: Vec<String>,
    /// NaN where there is no value.
    pub cells: Vec<Vec<f64>>,
}

/// A cell that is `None` is shown elsewhere, and so agrees with any value.
type Line = Vec<Option<f64>>;

impl Grid {
    /// Loses nothing: two different tables never fold to the same grid.
    pub fn fold(table: &[Vec<f64>]) -> Self {
        let (height, width) = (table.len(), width_of(table));
        let at = |rank: usize, peer: usize| table[rank].get(peer).copied().unwrap_or(f64::NAN);
        if height <= SMALL && width <= SMALL {
            return Self {
                columns: (0..width).map(|peer| peer.to_string()).collect(),
                rows: (0..height).map(|rank| rank.to_string()).collect(),
                cells: (0..height).map(|r| (0..width).map(|p| at(r, p)).collect()).collect(),
            };
        }
        let plain = Self::merge(height, width, |rank, peer| Some(at(rank, peer)), None, span);
        if height != width {
            return plain;
        }
        let own = |rank| at(rank, rank);
        let off_diagonal = |rank, peer| (rank != peer).then(|| at(rank, peer));
        let by_peer = Self::merge(height, width, off_diagonal, Some(&own), span);
        // Rings and shifts look the same from every rank.
        let ahead = |rank, step| Some(at(rank, (rank + step + 1) % width));
        let steps = |it: &Range<usize>| format!("rank+{}", span(&(it.start + 1..it.end + 1)));
        let by_distance = Self::merge(height, width - 1, ahead, Some(&own), steps);
        [by_peer, by_distance]
            .into_iter()
            .fold(plain, |best, other| if other.size() < best.size() { other } else { best })
    }

    /// The means of at most `side` by `side` blocks, for a table that does not fold.
    pub fn blurred(table: &[Vec<f64>], side: usize) -> Self {
        let blocks = |length: usize| -> Vec<_> {
            let step = length.div_ceil(side).max(1);
            (0..length).step_by(step).map(|start| start..length.min(start + step)).collect()
        };
        let (rows, columns) = (blocks(table.len()), blocks(width_of(table)));
        let mean = |ranks: &Range<usize>, peers: &Range<usize>| {
            let rows = table[ranks.clone()].iter();
            let sum: f64 = rows.flat_map(|row| row.iter().take(peers.end).skip(peers.start)).sum();
            sum / (ranks.len() * peers.len()) as f64
        };
        Self {
            cells: rows.iter().map(|r| columns.iter().map(|p| mean(r, p)).collect()).collect(),
            columns: columns.iter().map(span).collect(),
            rows: rows.iter().map(span).collect(),
        }
    }

    pub fn size(&self) -> usize {
        self.rows.len() * self.columns.len()
    }

    fn merge(
        height: usize,
        width: usize,
        cell: impl Fn(usize, usize) -> Option<f64>,
        own: Option<&dyn Fn(usize) -> f64>,
        name: impl Fn(&Range<usize>) -> String,
    ) -> Self {
        let columns = runs((0..width).map(|peer| (0..height).map(|r| cell(r, peer)).collect()));
        let rows = runs((0..height).map(|rank| {
            let others = columns.iter().map(|(_, column)| column[rank]);
            own.map(|own| Some(own(rank))).into_iter().chain(others).collect()
        }));
        let names = columns.iter().map(|(range, _)| name(range));
        let filled = |row: &Line| row.iter().map(|it| it.unwrap_or(f64::NAN)).collect();
        Self {
            columns: own.map(|_| "self".to_owned()).into_iter().chain(names).collect(),
            rows: rows.iter().map(|(range, _)| span(range)).collect(),
            cells: rows.iter().map(|(_, row)| filled(row)).collect(),
        }
    }
}

pub fn width_of(table: &[Vec<f64>]) -> usize {
    table.iter().map(Vec::len).max().unwrap_or(0)
}

/// The least and the greatest value.
pub fn extremes(table: &[Vec<f64>]) -> (f64, f64) {
    let widen = |(least, most): (f64, f64), &value: &f64| (least.min(value), most.max(value));
    table.iter().flatten().fold((f64::NAN, f64::NAN), widen)
}

/// `3`, or `3-7` with both ends included.
fn span(range: &Range<usize>) -> String {
    match range.len() {
        1 => range.start.to_string(),
        _ => format!("{}-{}", range.start, range.end - 1),
    }
}

/// Joins neighbouring lines that agree.
fn runs(lines: impl Iterator<Item = Line>) -> Vec<(Range<usize>, Line)> {
    let agree = |(a, b): (&Option<f64>, &Option<f64>)| a.zip(*b).is_none_or(|(a, b)| same(a, b));
    let mut runs: Vec<(Range<usize>, Line)> = Vec::new();
    for (position, line) in lines.enumerate() {
        match runs.last_mut() {
            Some((range, joined)) if joined.iter().zip(&line).all(agree) => {
                range.end += 1;
                joined.iter_mut().zip(line).for_each(|(cell, new)| *cell = cell.or(new));
            }
            _ => runs.push((position..position + 1, line)),
        }
    }
    runs
}

/// The sum over all ranks and peers that gave a value.
pub fn total(table: &[Vec<f64>]) -> f64 {
    table.iter().flatten().filter(|value| !value.is_nan()).sum()
}

/// Whether two values are the same, or both absent.
fn same(a: f64, b: f64) -> bool {
    a == b || (a.is_nan() && b.is_nan())
}

pub fn same_tables(a: &[Vec<f64>], b: &[Vec<f64>]) -> bool {
    let same_rows = |(a, b): (&Vec<f64>, &Vec<f64>)| {
        a.len() == b.len() && a.iter().zip(b).all(|(&a, &b)| same(a, b))
    };
    a.len() == b.len() && a.iter().zip(b).all(same_rows)
}
