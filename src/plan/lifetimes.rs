//! Tells the runner which variables and memory no later op can use, so that loops take no room.

use std::rc::Weak;

use super::planner::Frame;
use super::{Context, Effect, Var, Word};
use crate::formula::Value;
use crate::problem::Result;

fn holds(value: &Value, var: Var) -> bool {
    match value {
        Value::Object(object) => object.var == var,
        Value::Buffer(buffer) => buffer.var == var,
        Value::List(list) => list.items.iter().any(|item| holds(item, var)),
        _ => false,
    }
}

impl Context<'_> {
    /// The variable ends with this step. So does its memory, or the object that `keep` has for it.
    pub fn discard(&mut self, var: Var) -> Var {
        self.discarded.push(var);
        var
    }

    pub fn discard_all(&mut self, vars: impl IntoIterator<Item = Var>) {
        self.discarded.extend(vars);
    }

    pub fn discard_word(&mut self, word: &Word) {
        if let Word::Var(var) = word {
            self.discard(*var);
        }
    }

    /// Discards those of `vars` that no name leads to any more, and returns them.
    pub fn discard_unnamed(&mut self, mut vars: Vec<Var>) -> Vec<Var> {
        let planner = &*self.planner;
        // The library may run callbacks in another order than they were planned in.
        if planner.is_in_callback {
            return Vec::new();
        }
        let captures: Vec<_> = planner.captures.iter().filter_map(Weak::upgrade).collect();
        let lists = planner.frames.iter().filter_map(|frame| match frame {
            Frame::Loop { over, .. } => Some(over),
            _ => None,
        });
        let all = planner.values.iter().chain(lists).chain(captures.iter().flat_map(|it| &**it));
        vars.retain(|var| !all.clone().any(|value| holds(value, *var)));
        self.discarded.extend(&vars);
        vars
    }

    #[inline]
    pub(super) fn end_lifetimes(&mut self) -> Result<()> {
        if self.discarded.is_empty() {
            return Ok(());
        }
        let vars = std::mem::take(&mut self.discarded);
        vars.iter().rev().try_for_each(|var| self.free_now(*var))?;
        self.act(Effect::Discard(vars));
        Ok(())
    }
}
