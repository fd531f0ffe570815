//! The variables that hold a rank's handles, and which of their objects are alive.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{CType, Context, Effect, Var, Word};
use crate::calls::Field;
use crate::diagnostic::Span;
use crate::formula::ObjectKind;
use crate::model::{Comm, Datatype};
use crate::problem::Result;

type Free = Box<dyn FnOnce(&mut Context) -> Result<()>>;

pub struct Cleanup {
    pub span: Span,
    pub free: Free,
}

#[derive(Default)]
pub struct Handles {
    variables: Var,
    /// The objects that are alive. Variables count up, so the last is the newest.
    cleanups: BTreeMap<Var, Cleanup>,
    /// The committed types, by their id.
    pub(super) types: FxHashMap<u64, Var>,
    /// Each derived type that is alive, but for the members of others.
    pub(super) made: FxHashMap<Var, Rc<Datatype>>,
    pub(super) shapes: Vec<(Rc<Comm>, Word)>,
}

impl Handles {
    pub fn take_cleanup(&mut self) -> Option<Cleanup> {
        self.cleanups.pop_last().map(|(_, cleanup)| cleanup)
    }
}

impl Context<'_> {
    pub(super) fn handles(&mut self) -> &mut Handles {
        self.planner.version += 1;
        &mut self.planner.handles
    }

    pub fn new_var(&mut self) -> Var {
        let handles = self.handles();
        handles.variables = handles.variables.wrapping_add(1);
        handles.variables
    }

    /// A new variable that holds the sum of values that only the run knows.
    pub fn sum(&mut self, ctype: CType, terms: Vec<Word>) -> Var {
        let var = self.new_var();
        self.act(Effect::Sum { var, ctype, terms });
        var
    }

    /// Makes an object alive. If it still is at the end of the case, `free` runs.
    pub fn keep(&mut self, var: Var, free: impl FnOnce(&mut Context) -> Result<()> + 'static) {
        if !self.doomed() {
            self.keep_always(var, Box::new(free));
        }
    }

    pub(super) fn keep_always(&mut self, var: Var, free: Free) {
        let span = self.span.clone();
        self.handles().cleanups.insert(var, Cleanup { span, free });
    }

    /// Ends an object's life, for a step that frees it.
    pub fn forget(&mut self, var: Var) {
        self.handles().cleanups.remove(&var);
        self.handles().made.remove(&var);
    }

    /// Does now what the end of the case would do with an object, if it is alive.
    pub(super) fn free_now(&mut self, var: Var) -> Result<()> {
        self.handles().cleanups.remove(&var).map_or(Ok(()), |cleanup| (cleanup.free)(self))
    }

    pub fn is_alive(&self, var: Var) -> bool {
        self.planner.handles.cleanups.contains_key(&var)
    }

    /// Leaves every object to `MPI_Finalize`.
    pub fn forget_all(&mut self) {
        self.handles().cleanups.clear();
    }

    /// The variable of the living object that a field names.
    pub fn object(&mut self, field: &Field, kind: ObjectKind) -> Result<Var> {
        let var = self.get(field, |value| value.object(kind))?;
        match self.is_alive(var) {
            true => Ok(var),
            false => Err(self.blame(field, format!("this names {} that is freed", kind.noun()))),
        }
    }
}
