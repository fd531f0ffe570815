//! The communicators that a step names, and those that the runner makes for a case.

use std::rc::Rc;

use super::{Arg, CType, Collective, Context, Effect, Flow, Timing, Word, Work};
use crate::calls::Field;
use crate::constant;
use crate::formula::Value;
use crate::model::{Comm, CommHandle, Shape};
use crate::problem::{Problem, Result};

impl Context<'_> {
    /// The communicator that a field names, and its handle. For `comm_null`, in a step that
    /// expects an error, the model goes on with `self`.
    pub fn comm(&mut self, field: &Field) -> Result<(Rc<Comm>, Word)> {
        match self.value(field)? {
            Value::Shape(shape) => self.shape(shape).map_err(|p| self.blame(field, p.message())),
            Value::Comm(comm) => match comm.handle {
                CommHandle::Shape(shape) => self.shape(shape),
                CommHandle::Var(var)
                    if self
                        .state()
                        .communicators
                        .made_by(var)
                        .is_some_and(|request| self.is_alive(request)) =>
                {
                    Err(self.blame(field, "this communicator's request is not complete yet"))
                }
                CommHandle::Var(var) if self.is_alive(var) => Ok((comm, Word::Var(var))),
                CommHandle::Var(_) => Err(self.blame(field, "this communicator is freed")),
            },
            null if null.is(constant!("comm_null")) => {
                self.invalid(field, "this is `comm_null` here; guard the step with `if`")?;
                Ok((self.shape(Shape::Alone)?.0, constant!("comm_null").into()))
            }
            other => Err(self.blame(field, other.is_not("a communicator").message())),
        }
    }

    pub fn shape(&mut self, shape: Shape) -> Result<(Rc<Comm>, Word)> {
        let mut made = self.planner.handles.shapes.iter();
        if let Some(found) = made.find(|(comm, _)| comm.handle == CommHandle::Shape(shape)) {
            return Ok(found.clone());
        }
        let absent = || Problem::new(format!("`{}` does not exist at this size", shape.name()));
        let comm = Rc::new(shape.realize(self.rank(), self.size()).ok_or_else(absent)?);
        let word = match shape {
            Shape::World => constant!("comm_world").into(),
            Shape::Alone => constant!("comm_self").into(),
            _ => return Err(absent()),
        };
        self.planner.handles.shapes.push((comm, word));
        self.shape(shape)
    }

    /// Makes the named communicators that the case can use. All ranks do so before any step.
    pub(super) fn make_shapes(&mut self) -> Result<()> {
        fn within(value: &Value) -> u8 {
            match value {
                Value::Shape(shape) => 1 << *shape as u8,
                Value::List(list) => list.items.iter().fold(0, |all, item| all | within(item)),
                _ => 0,
            }
        }
        let case = self.planner.case.clone();
        let wanted = case.swept.iter().fold(case.phase().traits.shapes, |all, v| all | within(v));
        for (shape, ..) in &Shape::ALL[2..] {
            if wanted & 1 << *shape as u8 != 0
                && let Some(comm) = shape.realize(self.rank(), self.size())
            {
                self.make_shape(*shape, Rc::new(comm))?;
            }
        }
        Ok(())
    }

    fn make_shape(&mut self, shape: Shape, comm: Rc<Comm>) -> Result<()> {
        let (world, world_word) = self.shape(Shape::World)?;
        let create = |var| Arg::create(var, CType::COMM, constant!("comm_null"));
        let mut var = self.new_var();
        let together = self.together(&world);
        if shape == Shape::Duplicate {
            self.also("comm_dup", vec![world_word.into(), create(var)], together);
        } else {
            let (color, key) = (comm.local.world_rank(0).into(), comm.rank.into());
            self.also(
                "comm_split",
                vec![world_word.clone().into(), color, key, create(var)],
                together,
            );
            if let Some(remote) = &comm.remote {
                let local = std::mem::replace(&mut var, self.new_var());
                let (leader, tag) = (0usize.into(), (shape as usize).into());
                let remote_leader = remote.world_rank(0).into();
                let args = vec![
                    Word::Var(local).into(),
                    leader,
                    world_word.into(),
                    remote_leader,
                    tag,
                    create(var),
                ];
                self.also("intercomm_create", args, self.together(&comm));
                let release = Arg::release(local, CType::COMM, constant!("comm_null"));
                self.also("comm_free", vec![release], Effect::None);
            }
        }
        self.handles().shapes.push((comm.clone(), Word::Var(var)));
        self.keep(var, move |cx| crate::calls::free_comm(cx, &comm, var));
        Ok(())
    }

    /// The effect of a blocking collective call that moves no data of the user's.
    pub fn together(&self, comm: &Rc<Comm>) -> Effect {
        let flow = Flow::Collective(Collective::plain(comm));
        let work = Rc::new(Work::without_data(self.span.clone(), comm.clone(), flow));
        Effect::Transfer(work, if self.doomed() { Timing::Refused } else { Timing::Blocking })
    }
}
