//! The variables that hold a rank's handles, and the objects that the runner makes and frees.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{Arg, CType, Collective, Context, Effect, Flow, Function, Timing, Var, Word, Work};
use crate::calls::Field;
use crate::constant;
use crate::diagnostic::Span;
use crate::formula::{ObjectKind, Value};
use crate::model::datatype::{Argument, Definition};
use crate::model::{Comm, CommHandle, Datatype, Shape};
use crate::problem::{Problem, Result};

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
    types: FxHashMap<u64, Var>,
    /// Each derived type that is alive, but for the members of others.
    made: FxHashMap<Var, Rc<Datatype>>,
    shapes: Vec<(Rc<Comm>, Word)>,
}

impl Handles {
    pub fn take_cleanup(&mut self) -> Option<Cleanup> {
        self.cleanups.pop_last().map(|(_, cleanup)| cleanup)
    }
}

impl Context<'_> {
    fn handles(&mut self) -> &mut Handles {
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

    fn keep_always(&mut self, var: Var, free: Free) {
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

    /// A type's handle. A derived type is made and committed at its first use in a case.
    pub fn datatype(&mut self, datatype: &Rc<Datatype>) -> Word {
        if let Some(handle) = self.existing(datatype) {
            return handle;
        }
        let known = self.planner.handles.types.get(&datatype.id).copied();
        Word::Var(known.filter(|var| self.is_alive(*var)).unwrap_or_else(|| {
            let var = self.construct(datatype, false);
            self.also("type_commit", vec![Arg::update(var, CType::DATATYPE)], Effect::None);
            self.handles().types.insert(datatype.id, var);
            self.note_type(var, datatype);
            self.keep_always(var, Box::new(move |cx| crate::calls::free_type(cx, var)));
            var
        }))
    }

    /// The handle of a predefined type, or of one that a step has made and not freed.
    #[inline]
    fn existing(&self, datatype: &Datatype) -> Option<Word> {
        let held = || datatype.held().filter(|var| self.is_alive(*var)).map(Word::Var);
        datatype.as_predefined().map(|basic| basic.constant.into()).or_else(held)
    }

    pub fn note_type(&mut self, var: Var, datatype: &Rc<Datatype>) {
        self.handles().made.insert(var, datatype.clone());
    }

    pub fn living_types(&self) -> impl Iterator<Item = &Datatype> {
        self.planner.handles.made.iter().filter(|made| self.is_alive(*made.0)).map(|made| &**made.1)
    }

    /// Makes a derived type and leaves it uncommitted. Its members are freed at once, as the
    /// standard allows.
    pub fn construct(&mut self, datatype: &Datatype, large: bool) -> Var {
        let Definition::Derived(constructor) = &datatype.definition else {
            unreachable!("a predefined type has no constructor")
        };
        let mut members = Vec::new();
        let mut member = |cx: &mut Self, of: &Rc<Datatype>| match cx.existing(of) {
            Some(handle) => handle,
            None => {
                members.push(cx.construct(of, large));
                Word::Var(members[members.len() - 1])
            }
        };
        let large = large && constructor.name != "dup";
        let array = |ctype, values: &[i64]| {
            Arg::Array(ctype, values.iter().map(|v| Word::Int(*v)).collect())
        };
        let mut args = Vec::new();
        for (position, argument) in constructor.arguments.iter().enumerate() {
            let is_process_grid = constructor.name == "darray" && position == 6;
            args.push(match argument {
                Argument::Length(n) | Argument::Int(n) | Argument::Address(n) => (*n).into(),
                Argument::Ints(values) if !large || is_process_grid => array(CType::Int, values),
                Argument::Addresses(values) if !large => array(CType::Aint, values),
                Argument::Ints(values) | Argument::Addresses(values) => array(CType::Count, values),
                Argument::Constant(constant) => (*constant).into(),
                Argument::Constants(all) => {
                    Arg::Array(CType::Int, all.iter().map(|c| (*c).into()).collect())
                }
                Argument::BlockSizes(sizes) => {
                    let default = Word::from(constant!("distribute_dflt_darg"));
                    let sizes = sizes.iter().map(|size| size.map_or(default.clone(), Word::Int));
                    Arg::Array(CType::Int, sizes.collect())
                }
                Argument::Type(of) => member(self, of).into(),
                Argument::Types(types) => {
                    Arg::Array(CType::DATATYPE, types.iter().map(|of| member(self, of)).collect())
                }
            });
        }
        let var = self.new_var();
        args.push(Arg::create(var, CType::DATATYPE, constant!("datatype_null")));
        self.also(Function { large, ..constructor.function().into() }, args, Effect::None);
        for member in members {
            let release = Arg::release(member, CType::DATATYPE, constant!("datatype_null"));
            self.also("type_free", vec![release], Effect::None);
        }
        var
    }
}
