//! Expands a spec's sweeps into cases.

use std::rc::Rc;

use super::case::{Case, Setting, bind_known};
use crate::calls::Needs;
use crate::formula::{Formula, Value, if_known};
use crate::problem::{Problem, Result};
use crate::report::event::Library;
use crate::spec::{EnvVariable, Phase, Spec};

/// The cases on one library. A spec for other libraries has one skip for each phase, and no `env`.
pub fn cases_on(spec: &Rc<Spec>, size: usize, library: &Library) -> Result<Vec<Case>> {
    if spec.libraries.is_empty() || spec.libraries.iter().any(|pattern| pattern.matches(library)) {
        return cases(spec, size);
    }
    let wanted: Vec<_> = spec.libraries.iter().map(|pattern| pattern.text.as_str()).collect();
    let skip: Option<Rc<str>> = Some(format!("it is for {}", wanted.join(" or ")).into());
    let setting = Rc::new(Setting { values: spec.scope.values(None, size), ..Setting::default() });
    let skipped = |phase: usize| {
        let (spec, setting, skip) = (spec.clone(), setting.clone(), skip.clone());
        Case { spec, size, phase, index: phase as u64, setting, swept: vec![], skip }
    };
    Ok((0..spec.phases.len()).map(skipped).collect())
}

/// The environment variables that advance together, and through how many values.
fn axes(spec: &Spec) -> impl DoubleEndedIterator<Item = (&[EnvVariable], usize)> {
    let axes = spec.env.chunk_by(|a, b| a.group.is_some() && a.group == b.group);
    axes.map(|axis| (axis, axis.iter().fold(1, |most, variable| variable.values.len().max(most))))
}

pub fn cases(spec: &Rc<Spec>, size: usize) -> Result<Vec<Case>> {
    let mut expansion = Expansion { cases: Vec::new(), visited: 0 };
    let settings = axes(spec).map(|(_, length)| length as u64).fold(1, u64::saturating_mul);
    expansion.count(spec, settings, settings, &spec.phases[0])?;
    for choice in 0..settings as usize {
        let (setting, skip) = setting(spec, size, choice)?;
        for phase in 0..spec.phases.len() {
            let (spec, setting, skip) = (spec.clone(), setting.clone(), skip.clone());
            expansion.phase(Case { spec, size, phase, index: 0, setting, swept: vec![], skip })?;
        }
    }
    Ok(expansion.cases)
}

fn setting(spec: &Spec, size: usize, mut choice: usize) -> Result<(Rc<Setting>, Option<Rc<str>>)> {
    let mut values = spec.scope.values(None, size);
    let (mut env, mut parameters) = (Vec::new(), Vec::new());
    for (axis, length) in axes(spec).rev() {
        let position = choice % length;
        choice /= length;
        for variable in axis.iter().rev() {
            let text = &variable.values[position % variable.values.len()];
            let number = text.parse::<i64>().map(Value::from);
            values[variable.slot] = number.unwrap_or_else(|_| Value::Text(text.as_str().into()));
            env.insert(0, (variable.name.clone(), text.clone()));
        }
        if length > 1 {
            let numbered = axis[0].group.clone().map(|group| (group, (position + 1).to_string()));
            parameters.insert(0, numbered.unwrap_or_else(|| env[0].clone()));
        }
    }
    // A name may be undefined at just the sizes that `requires` rules out.
    let bound = bind_known(&spec.lets, &mut values);
    let skip = match unmet(&spec.requires, &mut values) {
        Ok(Some(reason)) => Some(reason),
        other => bound.and(other)?,
    };
    Ok((Rc::new(Setting { env, parameters, values }), skip))
}

fn unmet(requires: &Option<Formula>, values: &mut [Value]) -> Result<Option<Rc<str>>> {
    let Some(formula) = requires else { return Ok(None) };
    Ok((!formula.get(values, Value::truth)?).then(|| format!("requires {}", formula.text).into()))
}

/// Whose turn it is under `spread`. Going by the sum of a combination's positions in the sweep's
/// lists leaves each size every pair of values, given a third name.
#[derive(Clone, Copy)]
struct Turn {
    sum: usize,
    sizes: usize,
}

impl Turn {
    fn of(case: &Case, values: &mut [Value]) -> Result<Self> {
        let positive = |value: &Value| match value.natural()? {
            0 => Err(Problem::new("`spread` must be at least 1")),
            sizes => Ok(sizes),
        };
        let sizes = case.phase().spread.as_ref().map_or(Ok(1), |it| it.get(values, positive))?;
        Ok(Self { sum: case.size, sizes })
    }
}

struct Expansion {
    cases: Vec<Case>,
    /// Combinations looked at, also those that `if` drops.
    visited: u64,
}

impl Expansion {
    /// `forecast` lets a huge product be refused before it is walked.
    fn count(&mut self, spec: &Spec, more: u64, forecast: u64, phase: &Phase) -> Result<()> {
        self.visited = self.visited.saturating_add(more);
        let limit = spec.limits.cases;
        if self.visited.max(forecast) / 4 > limit || self.cases.len() as u64 > limit {
            return Err(Problem::new(format!("this spec has more than {limit} cases"))
                .at(&phase.span)
                .hint("sweep fewer values, or raise the limit with `--max-cases`"));
        }
        Ok(())
    }

    fn phase(&mut self, mut case: Case) -> Result<()> {
        let before = self.cases.len();
        if case.skip.is_none() {
            let mut values = case.setting.values.clone();
            // A `requires` that does not look at the sweep also guards the sweep's formulas.
            case.skip = if_known(unmet(&case.phase().requires, &mut values))?.flatten();
            if case.skip.is_none() {
                let turn = Turn::of(&case, &mut values)?;
                self.sweep(&mut case, &mut values, 1, turn)?;
            }
        }
        let phase = case.phase();
        if self.cases.len() > before + 1 && phase.traits.needs.has(Needs::FINALIZE) {
            let message = "a phase that calls `finalize` cannot sweep: a job can only end once";
            return Err(Problem::new(message).at(&phase.span));
        }
        if self.cases.len() == before {
            case.skip
                .get_or_insert_with(|| "its `sweep` and `if` leave no case at this size".into());
            self.cases.push(Case { index: before as u64, ..case });
        }
        Ok(())
    }

    fn sweep(
        &mut self,
        case: &mut Case,
        values: &mut [Value],
        above: u64,
        turn: Turn,
    ) -> Result<()> {
        let spec = case.spec.clone();
        let phase = &spec.phases[case.phase];
        let Some(binding) = phase.sweep.get(case.swept.len()) else {
            let skip = unmet(&phase.requires, values)?;
            let mut runs = turn.sum.is_multiple_of(turn.sizes);
            if let (true, None, Some(condition)) = (runs, &skip, &phase.body.condition) {
                bind_known(&phase.body.lets, values)?;
                runs = if_known(condition.get(values, Value::truth))?.unwrap_or(true);
            }
            if runs {
                self.cases.push(Case { index: self.cases.len() as u64, skip, ..case.clone() });
            }
            return self.count(&spec, 0, 0, phase);
        };
        let choices = binding.formula.eval(values)?;
        let length = choices.length().map_err(|problem| problem.at(&binding.formula.span))?;
        let forecast = above.saturating_mul(length as u64);
        self.count(&spec, length as u64, forecast, phase)?;
        let mut seen = Vec::new();
        for (index, choice) in (0..length).map(|index| (index, choices.item(index))) {
            // `[0, size - 1]` is one root in a world of one, and two cases must not share a name.
            if length <= 1000 && matches!(choices, Value::List(_)) {
                if seen.contains(&choice) {
                    continue;
                }
                seen.push(choice.clone());
            }
            values[binding.slot] = choice.clone();
            case.swept.push(choice);
            self.sweep(case, values, forecast, Turn { sum: turn.sum + index, ..turn })?;
            case.swept.pop();
        }
        Ok(())
    }
}
