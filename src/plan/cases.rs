//! Expands a spec's sweeps into cases.

use std::rc::Rc;

use crate::calls::Needs;
use crate::formula::{Formula, RANK, Value, if_known};
use crate::model::random::mix_text;
use crate::problem::{Problem, Result};
use crate::report::event::Library;
use crate::spec::{Binding, EnvVariable, Known, Phase, Spec};

/// One independent run of a phase.
#[derive(Clone, Debug)]
pub struct Case {
    pub spec: Rc<Spec>,
    pub size: usize,
    phase: usize,
    /// Among all of the spec's cases at this size.
    pub index: u64,
    setting: Rc<Setting>,
    /// The value of each name in the phase's sweep. Empty if the phase could not be expanded.
    pub swept: Vec<Value>,
    /// Why the spec itself rules the case out at this size.
    pub skip: Option<Rc<str>>,
}

/// One choice of a value for each environment variable.
#[derive(Debug, Default)]
struct Setting {
    env: Vec<(String, String)>,
    /// The swept variables with their values, and the groups with their positions.
    parameters: Vec<(String, String)>,
    /// With the variables and every top-level name that is the same on all ranks.
    values: Vec<Value>,
}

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

/// Sets the names whose formulas can be evaluated so far.
fn bind_known(bindings: &[Binding], values: &mut [Value]) -> Result<()> {
    for binding in bindings {
        values[binding.slot] = if_known(binding.formula.eval(values))?.unwrap_or(Value::Unset);
    }
    Ok(())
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

impl Case {
    pub fn phase(&self) -> &Phase {
        &self.spec.phases[self.phase]
    }

    /// What must be set before `MPI_Init`.
    pub fn env(&self) -> &[(String, String)] {
        &self.setting.env
    }

    /// The swept environment variables and names, with their values.
    pub fn parameters(&self) -> Vec<(String, String)> {
        let env = self.setting.parameters.iter().cloned();
        let swept = self.phase().sweep.iter().zip(&self.swept);
        env.chain(swept.map(|(binding, value)| (binding.name.clone(), value.to_string()))).collect()
    }

    /// `phase[a=1,b=int]`
    pub fn label(&self) -> String {
        let parameters =
            self.parameters().into_iter().map(|(name, value)| format!("{name}={value}"));
        match parameters.collect::<Vec<_>>().join(",") {
            none if none.is_empty() => self.phase().name.clone(),
            parameters => format!("{}[{parameters}]", self.phase().name),
        }
    }

    /// For `--filter`: a tag, a phase's name, part of the path, or `phase[a=1]` with some or all of
    /// the values. Where the spec has a phase of just that name, only it matches.
    pub fn matches(&self, filter: &str) -> bool {
        let (filter, spec, name) = (filter.trim(), &self.spec, &self.phase().name);
        if spec.phases.iter().any(|phase| phase.name == filter) {
            return name == filter;
        }
        let values = filter.strip_prefix(name.as_str()).unwrap_or(filter).strip_prefix('[');
        if let Some(values) = values.and_then(|values| values.strip_suffix(']')) {
            let squeeze = |text: &str| text.replace(' ', "");
            let mut wanted = format!(",{},", squeeze(values));
            for (name, value) in self.parameters() {
                wanted = wanted.replace(&format!(",{name}={},", squeeze(&value)), ",");
            }
            return wanted == ",";
        }
        let has = |text: &str| text.to_lowercase().contains(&filter.to_lowercase());
        spec.tags.iter().any(|tag| tag.eq_ignore_ascii_case(filter)) || has(&spec.path) || has(name)
    }

    /// What its default data is made from: the same when it is run alone.
    pub fn key(&self, seed: u64) -> u64 {
        mix_text(seed, &self.label())
    }

    /// The names' values before any step. With no rank, those that depend on it are unset.
    pub fn initial_values(&self, rank: Option<usize>) -> Result<Vec<Value>> {
        let mut values = self.setting.values.clone();
        if let Some(rank) = rank {
            values[RANK] = rank.into();
            for binding in &self.spec.lets {
                if matches!(values[binding.slot], Value::Unset) {
                    values[binding.slot] = binding.formula.eval(&mut values)?;
                }
            }
        }
        for (binding, value) in self.phase().sweep.iter().zip(&self.swept) {
            values[binding.slot] = value.clone();
        }
        Ok(values)
    }

    /// Adds the phase's `let` names, but for those that depend on its loops.
    pub fn phase_values(&self, rank: Option<usize>) -> Result<Vec<Value>> {
        let mut values = self.initial_values(rank)?;
        bind_known(&self.phase().body.lets, &mut values)?;
        Ok(values)
    }

    /// The first `[[known]]` entry that covers this case. With no library, for any library.
    pub fn known(&self, library: Option<&Library>) -> Result<Option<&Known>> {
        let mut found = None;
        for known in &self.phase().known {
            let is_named = |library| known.libraries.iter().any(|pattern| pattern.matches(library));
            let holds = |formula: &Formula| {
                let holds = formula.get(&mut self.phase_values(None)?, Value::truth);
                holds.map_err(|problem| match &known.origin {
                    Some(origin) => Problem::new(format!("{origin}: {}", problem.message())),
                    None => problem,
                })
            };
            if library.is_none_or(is_named) && known.condition.as_ref().map_or(Ok(true), holds)? {
                found = found.or(Some(known));
            }
        }
        Ok(found)
    }

    /// Says which case, and which rank, a problem belongs to.
    pub fn locate(&self, problem: Problem, rank: Option<usize>) -> Problem {
        let ranks = match rank {
            Some(rank) => format!("on rank {rank} of {}", self.size),
            None => format!("at world size {}", self.size),
        };
        problem.note(format!("{ranks}, in `{}`", self.label()))
    }
}
