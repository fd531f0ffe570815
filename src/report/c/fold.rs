//! Prints the statements of all ranks and iterations as one piece of C.

use indexmap::{IndexMap, IndexSet};
use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::code::{Expr, Item, Kind, Loop, Shape};
use super::fit::{Point, Samples};
use super::text::{self, integer, operand};

/// What a rank does at one point.
pub type Instance<'a> = (Vec<i64>, &'a [Item]);

/// The items of one shape that become one statement, each with the index of its instance.
type Column<'a> = Vec<(usize, &'a Item)>;

pub struct Folder<'a> {
    pub size: usize,
    /// The variables in scope, `rank` first.
    pub names: Vec<String>,
    /// What a loop variable must not be called.
    pub is_taken: &'a dyn Fn(&str) -> bool,
    /// Each array's type, dimensions and contents. Its name has its index.
    pub tables: &'a mut IndexSet<(&'static str, String)>,
}

impl Folder<'_> {
    pub fn block(&mut self, instances: &[Instance], depth: usize) -> String {
        let columns = align(instances);
        let members = |column: &Column| column.iter().map(|(at, _)| *at).collect::<Vec<_>>();
        let (mut out, mut last_step) = (String::new(), None);
        // The instances that no branch of the last `if` has taken.
        let mut untaken: Vec<usize> = Vec::new();
        for group in columns.chunk_by(|a, b| members(a) == members(b)) {
            let present = members(&group[0]);
            let is_guarded = present.len() < instances.len();
            let is_else = is_guarded && present.iter().all(|at| untaken.binary_search(at).is_ok());
            let (mut body, opens_step) = (String::new(), last_step != Some(group[0][0].1.step));
            for (position, column) in group.iter().enumerate() {
                let is_new = last_step.replace(column[0].1.step) != Some(column[0].1.step);
                body += if is_new && position > 0 { "\n" } else { "" };
                body += &self.statement(instances, column, depth + usize::from(is_guarded));
            }
            if !is_else {
                untaken = (0..instances.len()).collect();
                out += if opens_step && !out.is_empty() { "\n" } else { "" };
            }
            let truth = |at: &usize| (&instances[*at].0[..], present.binary_search(at).is_ok());
            let truths: Vec<_> = untaken.iter().map(truth).collect();
            untaken.retain(|at| present.binary_search(at).is_err());
            if !is_guarded {
                out += &body;
                continue;
            }
            let head = match untaken.is_empty() {
                true => "{".to_owned(),
                false => format!("if ({}) {{", self.condition(&truths)),
            };
            if is_else {
                out.pop();
                out += &format!(" else {head}\n");
            } else {
                out += &text::line(depth, &head);
            }
            out += &(body + &text::line(depth, "}"));
        }
        out
    }

    fn statement(&mut self, instances: &[Instance], column: &Column, depth: usize) -> String {
        let (mut lines, mut loops) = (Vec::new(), Vec::new());
        for (at, item) in column {
            match &item.kind {
                Kind::Line(line) => lines.push((&instances[*at].0[..], line)),
                Kind::Loop(repeated) => loops.push((&instances[*at].0[..], repeated)),
            }
        }
        match loops.is_empty() {
            true => text::line(depth, &format!("{};", self.expression(&lines))),
            false => self.repeat(&loops, depth),
        }
    }

    fn repeat(&mut self, loops: &[(&Point, &Loop)], depth: usize) -> String {
        let bounds = |of: fn(&Loop) -> i128| loops.iter().map(move |(p, each)| (*p, of(each)));
        let firsts: Vec<_> = bounds(|each| each.first.into()).collect();
        let ends: Vec<_> =
            bounds(|each| i128::from(each.first) + i128::from(each.length())).collect();
        let (first, end) = (self.number(&firsts), self.number(&ends));
        let is_wide = firsts.iter().chain(&ends).any(|(_, bound)| bound.abs() >= 1 << 30);
        let mut name = loops[0].1.name.to_string();
        while (self.is_taken)(&name) || self.names.contains(&name) {
            name.push('_');
        }
        let is_uniform = loops.iter().all(|(_, each)| each.iterations.len() == 1);
        let mut inner = Vec::new();
        for (point, each) in loops {
            let bodies = each.iterations.iter().flat_map(|(body, times)| {
                std::iter::repeat_n(&body[..], if is_uniform { 1 } else { *times as usize })
            });
            // A variable that is the same at all points appears in no expression.
            let values = if is_uniform { 0 } else { each.first }..;
            inner.extend(values.zip(bodies).map(|(x, body)| ([point, &[x][..]].concat(), body)));
        }
        let (ctype, end) = (if is_wide { "long" } else { "int" }, comparand(&end));
        let head = format!("for ({ctype} {name} = {first}; {name} < {end}; {name}++) {{");
        self.names.push(name);
        let body = self.block(&inner, depth + 1);
        self.names.pop();
        text::line(depth, &head) + &body + &text::line(depth, "}")
    }

    fn expression(&mut self, values: &[(&Point, &Expr)]) -> String {
        let mut kinds: IndexMap<_, Vec<(&Point, &Expr)>> = IndexMap::new();
        values.iter().for_each(|value| kinds.entry(kind(value.1)).or_default().push(*value));
        if kinds.len() > 1 {
            return self.choice(kinds.into_values().collect());
        }
        match values[0].1 {
            Expr::Text(text) => text.to_string(),
            Expr::Int(_) => {
                let numbers = values.iter().filter_map(|(point, value)| match value {
                    Expr::Int(number) => Some((*point, *number)),
                    _ => None,
                });
                self.number(&numbers.collect::<Vec<_>>())
            }
            Expr::List(ctype, _) => self.rows(ctype, values),
            Expr::Form(form, _) => {
                let mut pieces = form.split('$');
                let mut out = pieces.next().unwrap_or_default().to_owned();
                for (index, after) in pieces.enumerate() {
                    let holes = values.iter().filter_map(|(point, value)| match value {
                        Expr::Form(_, holes) => Some((*point, &holes[index])),
                        _ => None,
                    });
                    let hole = self.expression(&holes.collect::<Vec<_>>());
                    let is_whole = ["(", "[", ", ", " = "].iter().any(|end| out.ends_with(end))
                        && (after.is_empty() || after.starts_with([',', ')', ']']));
                    out += &(if is_whole { hole } else { operand(&hole) } + after);
                }
                out
            }
        }
    }

    fn choice(&mut self, mut branches: Vec<Vec<(&Point, &Expr)>>) -> String {
        branches.sort_by_key(Vec::len);
        let mut out = String::new();
        for (at, branch) in branches.iter().enumerate() {
            let later = branches[at + 1..].iter().flatten().map(|(point, _)| (*point, false));
            let truths: Vec<_> = branch.iter().map(|(p, _)| (*p, true)).chain(later).collect();
            let value = self.expression(branch);
            out += &match truths.len() == branch.len() {
                true => value,
                false => format!("{} ? {value} : ", comparand(&self.condition(&truths))),
            };
        }
        out
    }

    fn rows(&mut self, ctype: &'static str, values: &[(&Point, &Expr)]) -> String {
        let mut rows = IndexSet::new();
        let indices = values.iter().filter_map(|(point, value)| match value {
            Expr::List(_, row) => Some((*point, rows.insert_full(row).0 as i128)),
            _ => None,
        });
        let indices: Vec<_> = indices.collect();
        let width = rows.iter().map(|row| row.len()).max().unwrap_or(0).max(1);
        let braced = |row: &[String]| match row {
            [] => "{0}".to_owned(),
            _ => format!("{{{}}}", row.join(", ")),
        };
        let rows: Vec<String> = rows.iter().map(|row| braced(row)).collect();
        match &rows[..] {
            [only] => self.table(ctype, format!("[] = {only}")),
            _ => {
                let table = self.table(ctype, format!("[][{width}] = {}", braced(&rows)));
                format!("{table}[{}]", self.number(&indices))
            }
        }
    }

    fn table(&mut self, ctype: &'static str, definition: String) -> String {
        format!("table{}", self.tables.insert_full((ctype, definition)).0)
    }

    fn number(&mut self, values: &[(&Point, i128)]) -> String {
        if values.iter().all(|(_, value)| *value == values[0].1) {
            return integer(values[0].1);
        }
        let samples = Samples::new(&self.names, values);
        samples.number(self.size).unwrap_or_else(|| self.look_up(&samples))
    }

    fn condition(&mut self, truths: &[(&Point, bool)]) -> String {
        let values: Vec<_> = truths.iter().map(|(point, is)| (*point, i128::from(*is))).collect();
        let samples = Samples::new(&self.names, &values);
        samples.condition().unwrap_or_else(|| self.look_up(&samples))
    }

    /// Through an array with a dimension for each variable.
    fn look_up(&mut self, samples: &Samples) -> String {
        fn nest(values: &[&(Vec<i64>, i128)], lows: &[i64], axis: usize) -> String {
            let Some(mut next) = lows.get(axis).copied() else { return integer(values[0].1) };
            let items = values.chunk_by(|a, b| a.0[axis] == b.0[axis]).map(|part| {
                let (at, inner) = (part[0].0[axis], nest(part, lows, axis + 1));
                match std::mem::replace(&mut next, at + 1) == at {
                    true => inner,
                    false => format!("[{}] = {inner}", at - lows[axis]),
                }
            });
            format!("{{{}}}", items.collect::<Vec<_>>().join(", "))
        }
        let ranges: Vec<_> = (0..samples.names.len()).map(|axis| samples.range(axis)).collect();
        let lows: Vec<i64> = ranges.iter().map(|range| range.0).collect();
        let mut values: Vec<_> = samples.values.iter().collect();
        values.sort();
        let ctype = match values.iter().map(|(_, value)| value.abs()).max().unwrap_or(0) {
            most if most <= i32::MAX.into() => "const int",
            _ if values.iter().any(|(_, value)| *value > i64::MAX.into()) => "const uint64_t",
            _ => "const int64_t",
        };
        let dimensions: String =
            ranges.iter().map(|(low, high)| format!("[{}]", high - low + 1)).collect();
        let index = |(name, low): (&String, &i64)| match low {
            0 => format!("[{name}]"),
            ..0 => format!("[{name} + {}]", -low),
            _ => format!("[{name} - {low}]"),
        };
        self.table(ctype, format!("{dimensions} = {}", nest(&values, &lows, 0)))
            + &samples.names.iter().zip(&lows).map(index).collect::<String>()
    }
}

/// As one side of a comparison, or before a `?`.
fn comparand(expression: &str) -> String {
    if expression.contains(['?', '|', '&']) { operand(expression) } else { expression.to_owned() }
}

/// Expressions of one kind fold into one.
fn kind(expr: &Expr) -> (std::mem::Discriminant<Expr>, &str) {
    let text = match expr {
        Expr::Int(_) => "",
        Expr::Text(text) | Expr::Form(text, _) => text,
        Expr::List(ctype, _) => *ctype,
    };
    (std::mem::discriminant(expr), text)
}

/// Merges the instances into one sequence, of which each is a part in its own order.
fn align<'a>(instances: &[Instance<'a>]) -> Vec<Column<'a>> {
    let mut alike: IndexMap<Vec<Shape>, Vec<usize>> = IndexMap::new();
    for (at, (_, items)) in instances.iter().enumerate() {
        alike.entry(items.iter().map(Item::shape).collect()).or_default().push(at);
    }
    let mut columns: Vec<Column> = Vec::new();
    for (shapes, members) in alike {
        let column = |position: usize| -> Column {
            members.iter().map(|at| (*at, &instances[*at].1[position])).collect()
        };
        let known: Vec<Shape> = columns.iter().map(|column| column[0].1.shape()).collect();
        let mut old = std::mem::take(&mut columns).into_iter();
        for change in capture_diff_slices(Algorithm::Myers, &known, &shapes) {
            let (tag, kept, new) = change.as_tag_tuple();
            let (kept, new) = (old.by_ref().take(kept.len()), new.map(column));
            match tag {
                DiffTag::Equal => columns.extend(kept.zip(new).map(|(a, b)| [a, b].concat())),
                _ => columns.extend(kept.chain(new)),
            }
        }
    }
    columns.iter_mut().for_each(|column| column.sort_by_key(|(at, _)| *at));
    columns
}
