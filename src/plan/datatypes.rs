//! The handles of datatypes, and the calls that make derived ones.

use std::rc::Rc;

use super::{Arg, CType, Context, Effect, Function, Var, Word};
use crate::constant;
use crate::model::Datatype;
use crate::model::datatype::{Argument, Definition};

impl Context<'_> {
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
