//! One case: its names' values, its label, and what selects or excuses it.

use std::rc::Rc;

use crate::formula::{Formula, RANK, Value, if_known};
use crate::model::random::mix_text;
use crate::problem::{Problem, Result};
use crate::report::event::Library;
use crate::report::text::case_name;
use crate::spec::{Binding, Known, Phase, Spec};

/// One independent run of a phase.
#[derive(Clone, Debug)]
pub struct Case {
    pub spec: Rc<Spec>,
    pub size: usize,
    pub(super) phase: usize,
    /// Among all of the spec's cases at this size.
    pub index: u64,
    pub(super) setting: Rc<Setting>,
    /// The value of each name in the phase's sweep. Empty if the phase could not be expanded.
    pub swept: Vec<Value>,
    /// Why the spec itself rules the case out at this size.
    pub skip: Option<Rc<str>>,
}

/// One choice of a value for each environment variable.
#[derive(Debug, Default)]
pub(super) struct Setting {
    pub(super) env: Vec<(String, String)>,
    /// The swept variables with their values, and the groups with their positions.
    pub(super) parameters: Vec<(String, String)>,
    /// With the variables and every top-level name that is the same on all ranks.
    pub(super) values: Vec<Value>,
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
        let parameters = self.parameters();
        case_name(&self.phase().name, parameters.iter().map(|(name, value)| (&**name, &**value)))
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

/// Sets the names whose formulas can be evaluated so far.
pub(super) fn bind_known(bindings: &[Binding], values: &mut [Value]) -> Result<()> {
    for binding in bindings {
        values[binding.slot] = if_known(binding.formula.eval(values))?.unwrap_or(Value::Unset);
    }
    Ok(())
}
