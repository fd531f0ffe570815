//! Line plots of counters against a swept number, usually the message size.

use serde_json::{Value, json};

use super::counters::short;
use crate::report::grid::total;
use crate::report::record::{Case, grouped};

/// The plotting area within the template's `viewBox`.
const LEFT_TO_RIGHT: (f64, f64) = (70.0, 410.0);
const BOTTOM_TO_TOP: (f64, f64) = (190.0, 12.0);
/// As many as the style sheet has colours.
const MOST_SERIES: usize = 8;

/// A plot for each counter that `cases` moved, if they sweep a number.
pub fn of_sweep(cases: &[&Case]) -> Vec<Value> {
    let Some(swept) = swept_number(cases) else { return Vec::new() };
    let points = cases.iter().flat_map(|case| {
        let others = case.parameters().filter(|&(name, _)| name != swept);
        let others: Vec<_> = others.map(|(name, value)| format!("{name} = {value}")).collect();
        let (series, x) = (others.join(", "), value_of(case, swept));
        case.outcome.counters.iter().filter_map(move |table| {
            let y = Some(total(&table.rows)).filter(|y| y.is_finite())?;
            Some((&table.counter, (series.clone(), (x?, y))))
        })
    });
    let counters = grouped(points).into_iter();
    let moved = counters.filter(|(_, points)| points.iter().any(|(_, (_, y))| *y != 0.0));
    moved.map(|(counter, points)| plot(counter, swept, grouped(points))).collect()
}

fn value_of(case: &Case, parameter: &str) -> Option<f64> {
    let (_, value) = case.parameters().find(|&(name, _)| name == parameter)?;
    value.parse().ok().filter(|value: &f64| value.is_finite())
}

/// Of several numbers, the size is taken to be the one with the widest range.
fn swept_number<'a>(cases: &[&'a Case]) -> Option<&'a str> {
    let ranges = cases.first()?.parameters().filter_map(|(name, _)| {
        let values: Option<Vec<_>> = cases.iter().map(|case| value_of(case, name)).collect();
        let (least, most) = bounds(values?.into_iter());
        (most > least).then_some((name, most - least))
    });
    ranges.max_by(|a, b| a.1.total_cmp(&b.1)).map(|(name, _)| name)
}

fn bounds(values: impl Iterator<Item = f64>) -> (f64, f64) {
    values.fold((f64::MAX, f64::MIN), |(least, most), it| (least.min(it), most.max(it)))
}

fn plot(counter: &str, swept: &str, mut series: Vec<(String, Vec<(f64, f64)>)>) -> Value {
    let more = series.len().saturating_sub(MOST_SERIES);
    series.truncate(MOST_SERIES);
    series.iter_mut().for_each(|(_, points)| points.sort_by(|a, b| a.0.total_cmp(&b.0)));
    let points = series.iter().flat_map(|(_, points)| points);
    let across = Axis::new(points.clone().map(|it| it.0).collect(), LEFT_TO_RIGHT, 60.0);
    let up = Axis::new(points.map(|it| it.1).chain([0.0]).collect(), BOTTOM_TO_TOP, 24.0);
    let point = |&(x, y): &(f64, f64)| {
        let text = format!("{swept} = {}: {}", short(x), short(y));
        json!({ "x": across.pixel(x), "y": up.pixel(y), "text": text })
    };
    let line = |(name, points): &(String, Vec<_>)| {
        let points: Value = points.iter().map(point).collect();
        json!({ "name": name, "points": points })
    };
    json!({
        "counter": counter,
        "swept": swept,
        "across": across.ticks(),
        "up": up.ticks(),
        "is_log_across": across.unit.is_some(),
        "is_log_up": up.unit.is_some(),
        "series": series.iter().map(line).collect::<Value>(),
        "more": more,
    })
}

struct Axis {
    /// Ascending, and not empty.
    values: Vec<f64>,
    /// On a logarithmic axis, the least positive value. Zero lies just below it.
    unit: Option<f64>,
    pixels: (f64, f64),
    /// The pixels that a tick's label needs.
    room: f64,
}

impl Axis {
    fn new(mut values: Vec<f64>, pixels: (f64, f64), room: f64) -> Self {
        values.sort_by(f64::total_cmp);
        values.dedup();
        let (least, most) = bounds(values.iter().copied());
        let unit = values.iter().copied().find(|&value| value > 0.0);
        let unit = unit.filter(|unit| least >= 0.0 && most >= 50.0 * unit);
        Self { values, unit, pixels, room }
    }

    fn pixel(&self, value: f64) -> f64 {
        let scaled = |it: f64| self.unit.map_or(it, |unit| (it / unit).max(0.25).ln());
        let (least, most) = (scaled(self.values[0]), scaled(self.values[self.values.len() - 1]));
        let share = if most > least { (scaled(value) - least) / (most - least) } else { 0.5 };
        (self.pixels.0 + share * (self.pixels.1 - self.pixels.0)).round()
    }

    /// At values that occur, from the greatest down, wherever there is room.
    fn ticks(&self) -> Value {
        let mut values: Vec<_> = self.values.iter().rev().copied().collect();
        values.dedup_by(|next, kept| (self.pixel(*next) - self.pixel(*kept)).abs() < self.room);
        values.iter().map(|&it| json!({ "at": self.pixel(it), "text": short(it) })).collect()
    }
}
