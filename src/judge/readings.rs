//! What each rank read from the counters, and how that becomes one table for all ranks.

use serde::{Deserialize, Serialize};

use crate::formula::Value;
use crate::problem::Result;
use crate::spec::{Counter, Watch};

/// One rank's part of one case.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Readings {
    /// Equal on the ranks that share devices.
    pub host: String,
    /// For each of the phase's probes what it found, or why there is no such counter.
    pub probes: Vec<Result<Vec<Series>, String>>,
}

/// A probe gives one, or with `each` one for each match.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Series {
    pub name: String,
    pub noisy: bool,
    pub reach: Reach,
    /// Empty on a rank that does not have the object of `bind`.
    pub values: Result<Vec<f64>, Unread>,
}

/// Whose doings a counter counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reach {
    Process,
    Host,
    /// What leaves or enters the host.
    Network,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Unread {
    Unusable(String),
    /// The library broke MPI_T's own rules.
    Wrong(String),
}

/// One counter on all ranks.
pub(super) struct Column {
    pub name: String,
    pub noisy: bool,
    pub reach: Reach,
    /// A row for each rank. It is empty where a lower rank stands for the host.
    pub rows: Result<Vec<Vec<f64>>, Unread>,
}

/// The counter's first alternative that every rank has, or why there is none.
pub(super) fn columns(
    watch: &Watch,
    counter: &Counter,
    ranks: &[&Readings],
) -> Result<Vec<Column>, String> {
    let mut reasons = Vec::new();
    for &index in &counter.alternatives {
        let found = ranks.iter().map(|readings| readings.probes[index].as_ref());
        let found = match found.collect::<Result<Vec<_>, _>>() {
            Ok(found) => found,
            Err(reason) => {
                reasons.push(reason.as_str());
                continue;
            }
        };
        let probe = &watch.probes[index];
        let mut seen = rustc_hash::FxHashSet::default();
        let distinct = found.iter().copied().flatten().filter(|it| seen.insert(it.name.as_str()));
        let column = |Series { name, noisy, reach, .. }: &Series| Column {
            name: if probe.manner.each { name } else { &counter.name }.clone()
                + &watch.suffix(probe),
            noisy: *noisy,
            reach: *reach,
            rows: rows(name, &found, ranks),
        };
        return Ok(distinct.map(column).collect());
    }
    Err(reasons.join("; and "))
}

fn rows(name: &str, found: &[&Vec<Series>], ranks: &[&Readings]) -> Result<Vec<Vec<f64>>, Unread> {
    let mut hosts = rustc_hash::FxHashSet::default();
    let row = |(rank, all): (usize, &&Vec<Series>)| {
        let absent = || Unread::Unusable(format!("rank {rank} has no `{name}`"));
        let series = all.iter().find(|series| series.name == name).ok_or_else(absent)?;
        match series.reach == Reach::Process || hosts.insert(&ranks[rank].host) {
            true => series.values.clone(),
            false => Ok(Vec::new()),
        }
    };
    found.iter().enumerate().map(row).collect()
}

/// A whole number is an integer, so that formulas treat it exactly.
pub(super) fn value_of(number: f64) -> Value {
    match number.fract() == 0.0 && number.abs() < i64::MAX as f64 {
        true => Value::Int(number as i128),
        false => Value::Float(number),
    }
}

/// For formulas: an item for each rank, which is a list for a counter with several values.
pub(super) fn by_rank(rows: &[Vec<f64>]) -> Result<Value> {
    let item = |row: &Vec<f64>| match row[..] {
        [] => Ok(Value::Int(0)),
        [only] => Ok(value_of(only)),
        _ => Value::list(row.iter().copied().map(value_of).collect()),
    };
    Value::list(rows.iter().map(item).collect::<Result<_>>()?)
}
