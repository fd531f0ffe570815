//! Tells the runner when the objects that counters are bound to come and go.

use std::rc::Rc;

use super::{Context, Effect, Mark, Op, Word};
use crate::formula::{ObjectKind, Value};
use crate::model::CommHandle;
use crate::problem::{Problem, Result};

/// One `bind` of the phase, on this rank.
#[derive(Clone, Default)]
pub(super) enum Watched {
    #[default]
    Unmade,
    Alive(Value, Word),
    Freed(Value),
}

/// What an MPI_T variable can be bound to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bindable {
    /// With the number of its peers.
    Comm(usize),
    Datatype,
    Object(ObjectKind),
}

impl Bindable {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Comm(_) => "a communicator",
            Self::Datatype => "a datatype",
            Self::Object(kind) => kind.noun(),
        }
    }
}

impl Context<'_> {
    /// Call it before the steps and after each, whose ops start at `first`.
    pub(super) fn watch_objects(&mut self, first: usize) -> Result<()> {
        let case = self.planner.case.clone();
        let formulas = &case.phase().watch.objects;
        if formulas.is_empty() {
            return Ok(());
        }
        self.planner.watched.resize(formulas.len(), Watched::Unmade);
        let mut unlooped = case.phase_values(Some(self.rank()))?;
        let outputs = &case.phase().traits.outputs;
        for slot in outputs {
            unlooped[*slot] = self.planner.values[*slot].clone();
        }
        for (index, formula) in formulas.iter().enumerate() {
            let is_made_by_step = formula.uses.iter().any(|slot| outputs.contains(slot));
            let value = match formula.eval(&mut unlooped) {
                Err(problem) if problem.is_not_known_yet() && is_made_by_step => continue,
                value => value?,
            };
            let mark = |mark, args| Rc::new(Op::new(formula.span.clone(), None, args, mark));
            match self.planner.watched[index].clone() {
                Watched::Unmade => {
                    let found = self.handle(&value).map_err(|problem| problem.at(&formula.span))?;
                    let Some((kind, word)) = found else { continue };
                    let op = mark(Effect::Mark(Mark::Bind(index, kind)), vec![word.clone().into()]);
                    self.planner.ready.push_back(op);
                    self.planner.watched[index] = Watched::Alive(value, word);
                }
                Watched::Alive(old, Word::Var(var)) if !self.is_alive(var) => {
                    self.planner.ready.insert(first, mark(Effect::Mark(Mark::Free(index)), vec![]));
                    self.planner.watched[index] = Watched::Freed(old);
                }
                Watched::Alive(old, _) | Watched::Freed(old) if old != value => {
                    return Err(Problem::new(
                        "a counter can be bound to only one object in a case",
                    )
                    .label(&formula.span, "this names one")
                    .label(&self.span, "and this step makes another"));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// `None` for a null handle.
    fn handle(&mut self, value: &Value) -> Result<Option<(Bindable, Word)>> {
        let (comm, word) = match value {
            Value::Shape(shape) => self.shape(*shape)?,
            Value::Comm(comm) => match comm.handle {
                CommHandle::Shape(shape) => self.shape(shape)?,
                CommHandle::Var(var) => (comm.clone(), Word::Var(var)),
            },
            Value::Type(of) => return Ok(Some((Bindable::Datatype, self.datatype(of)))),
            Value::Object(it) => return Ok(Some((Bindable::Object(it.kind), Word::Var(it.var)))),
            Value::Constant(constant) if constant.name().ends_with("_null") => return Ok(None),
            _ => return Err(value.is_not("a communicator, a window or another of MPI's objects")),
        };
        Ok(Some((Bindable::Comm(comm.peers().len()), word)))
    }
}
