//! `where`, `min`, `max`, `equals` and their tolerances: what is asked of one number.

use std::cmp::Ordering;

use super::table::Table;
use crate::calls::Field;
use crate::diagnostic::Span;
use crate::formula::{Formula, Scope, Slot, Value};
use crate::problem::{Problem, Result};

pub const BOUND_FIELDS: &[Field] = &[
    Field::new("where", "The ranks and peers to which the bounds apply.").default("true"),
    Field::new("min", "The least value that passes."),
    Field::new("max", "The greatest value that passes."),
    Field::new("equals", "The value that passes."),
    Field::new("tolerance", "By how much a bound may be missed.").default("0"),
    Field::new("relative_tolerance", "A share of the bound, such as 0.01, to add to `tolerance`.")
        .default("0"),
];

#[derive(Debug)]
pub struct Bounds {
    pub condition: Option<Formula>,
    pub limits: Vec<Limit>,
    tolerance: Option<Formula>,
    relative_tolerance: Option<Formula>,
}

#[derive(Debug)]
pub struct Limit {
    sign: &'static str,
    words: &'static str,
    accepts: fn(Ordering) -> bool,
    pub formula: Formula,
}

/// A limit that a number missed.
pub struct Broken {
    pub span: Span,
    /// `at least 52`, `100 within 4`
    pub expected: String,
}

impl Bounds {
    /// `span` stands for the whole expectation.
    pub fn read(table: Table, span: &Span, scope: &mut Scope) -> Result<Self> {
        let mut limits = Vec::new();
        for (key, sign, words, accepts) in [
            ("min", ">=", "at least ", Ordering::is_ge as fn(_) -> _),
            ("max", "<=", "at most ", Ordering::is_le),
            ("equals", "==", "", Ordering::is_eq),
        ] {
            let formula = table.formula(key, scope)?;
            limits.extend(formula.map(|formula| Limit { sign, words, accepts, formula }));
        }
        if limits.is_empty() {
            let problem = Problem::new("this expectation has no bound").at(span);
            return Err(problem.hint("add `min`, `max` or `equals`"));
        }
        Ok(Self {
            condition: table.formula("where", scope)?,
            limits,
            tolerance: table.formula("tolerance", scope)?,
            relative_tolerance: table.formula("relative_tolerance", scope)?,
        })
    }

    pub fn formulas(&self) -> impl Iterator<Item = &Formula> {
        let others = [&self.condition, &self.tolerance, &self.relative_tolerance];
        self.limits.iter().map(|limit| &limit.formula).chain(others.into_iter().flatten())
    }

    /// The first formula that reads this name.
    pub fn user_of(&self, slot: Slot) -> Option<&Formula> {
        self.formulas().find(|formula| formula.uses.contains(&slot))
    }

    pub fn applies(&self, values: &mut [Value]) -> Result<bool> {
        self.condition.as_ref().map_or(Ok(true), |condition| condition.get(values, Value::truth))
    }

    /// Evaluates every limit, so that a mistake in one cannot hide behind another.
    pub fn first_broken(&self, seen: &Value, values: &mut [Value]) -> Result<Option<Broken>> {
        let absolute = amount(&self.tolerance, values)?;
        let relative = amount(&self.relative_tolerance, values)?;
        let mut broken = None;
        for Limit { words, accepts, formula, .. } in &self.limits {
            let limit = formula.get(values, number)?;
            let slack = absolute + relative * limit.float()?.abs();
            let excess = match (seen, &limit) {
                (Value::Int(seen), Value::Int(limit)) => (seen - limit) as f64,
                _ => seen.float()? - limit.float()?,
            };
            let holds = excess.abs() <= slack || excess.partial_cmp(&0.0).is_some_and(accepts);
            if !holds && broken.is_none() {
                let within = match slack {
                    0.0 => String::new(),
                    _ => format!(" within {}", format!("{slack:.6e}").parse().unwrap_or(slack)),
                };
                let expected = format!("{words}{limit}{within}");
                broken = Some(Broken { span: formula.span.clone(), expected });
            }
        }
        Ok(broken)
    }

    /// The least and the greatest number that pass.
    pub fn interval(&self, values: &mut [Value]) -> Result<[f64; 2]> {
        let absolute = amount(&self.tolerance, values)?;
        let relative = amount(&self.relative_tolerance, values)?;
        let [mut least, mut most] = [f64::NEG_INFINITY, f64::INFINITY];
        for Limit { accepts, formula, .. } in &self.limits {
            let limit = formula.get(values, Value::float)?;
            let slack = absolute + relative * limit.abs();
            least = if accepts(Ordering::Less) { least } else { least.max(limit - slack) };
            most = if accepts(Ordering::Greater) { most } else { most.min(limit + slack) };
        }
        Ok([least, most])
    }

    /// `>= 52 where peer != rank`. A formula that `values` cannot settle is shown as it is written.
    pub fn describe(&self, values: &mut [Value]) -> String {
        let mut show = |formula: &Formula| {
            formula.eval(values).map_or_else(|_| formula.text.clone(), |value| value.to_string())
        };
        let limits = self.limits.iter().map(|it| format!("{} {}", it.sign, show(&it.formula)));
        let mut text = limits.collect::<Vec<_>>().join(" and ");
        let absolute = self.tolerance.as_ref().map(&mut show);
        let relative = self.relative_tolerance.as_ref().map(|it| format!("{} of it", show(it)));
        let slack: Vec<_> = absolute.into_iter().chain(relative).collect();
        if !slack.is_empty() {
            text += &format!(" within {}", slack.join(" + "));
        }
        text + &self.condition.as_ref().map_or(String::new(), |it| format!(" where {}", it.text))
    }
}

fn number(value: &Value) -> Result<Value> {
    match value {
        Value::Int(_) | Value::Float(_) => Ok(value.clone()),
        _ => Err(value.is_not("a number")),
    }
}

fn amount(tolerance: &Option<Formula>, values: &mut [Value]) -> Result<f64> {
    let from_zero = |value: &Value| {
        let amount = number(value)?.float()?;
        if amount >= 0.0 { Ok(amount) } else { Err(value.is_not("a number from 0 up")) }
    };
    tolerance.as_ref().map_or(Ok(0.0), |formula| formula.get(values, from_zero))
}
