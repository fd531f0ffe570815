//! Attributes, their keys and their callbacks.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::fields::{AS, COMM};
use super::{Call, Field, FieldKind};
use crate::constant;
use crate::formula::{ObjectKind, Value};
use crate::plan::{
    Arg, CFunction, CType, Callback, CallbackKind, Callbacks, Context, Effect, Expect, Op, Steps,
    Var, Word,
};
use crate::problem::{Problem, Result};

const KEY: Field = Field::new("key", "The key.").required();
const VALUE: Field =
    Field::new("value", "The attribute, an integer that is passed as a pointer.").required();
const ON_DELETE: Field =
    Field::new("on_delete", "Steps for the delete callback to run. `value` is the attribute.")
        .kind(FieldKind::Steps(&["value"]));

const EXAMPLE: &str = r#"
    { call = "comm_create_keyval", on_delete = [{ call = "finalized" }], as = "k" },
    { call = "comm_set_attr", key = "k", value = 42 },
    { call = "comm_get_attr", key = "k" },
    { call = "comm_delete_attr", key = "k" },
    { call = "comm_free_keyval", key = "k" },
"#;

pub const CALLS: &[Call] = &[
    Call::new("comm_create_keyval", create_key, "Makes a key. Its callbacks must run when the standard says, once, with the right arguments.")
        .fields(&[&[ON_DELETE, AS.required()]])
        .example(EXAMPLE),
    Call::new("comm_set_attr", set, "Sets an attribute. An earlier value is deleted first.")
        .fields(&[&[COMM, KEY, VALUE]])
        .example(EXAMPLE),
    Call::new("comm_get_attr", get, "Checks an attribute, or that there is none.").fields(&[&[COMM, KEY]]).example(EXAMPLE),
    Call::new("comm_delete_attr", delete_step, "Deletes an attribute.").fields(&[&[COMM, KEY]]).example(EXAMPLE),
    Call::new("comm_free_keyval", free_key_step, "Frees a key. Its attributes stay until they are deleted.")
        .fields(&[&[KEY]])
        .example(EXAMPLE),
];

/// The object that an attribute is on.
pub type Holder = (CType, Word);

const WORLD: Holder = (CType::COMM, Word::Constant(constant!("comm_world")));
const SELF: Holder = (CType::COMM, Word::Constant(constant!("comm_self")));

#[derive(Default)]
pub struct Attributes {
    on_delete: FxHashMap<Var, Rc<Steps>>,
    /// In the order of setting.
    attached: Vec<Attribute>,
}

struct Attribute {
    holder: Holder,
    key: Var,
    value: i64,
}

fn create_key(cx: &mut Context) -> Result<()> {
    let var = cx.new_var();
    if let Some(steps) = cx.steps(&ON_DELETE) {
        cx.state_mut().attributes.on_delete.insert(var, Rc::new(steps));
    }
    let callbacks = [CFunction::Copy, CFunction::Delete].map(Arg::Function);
    let rest = [
        Arg::create(var, CType::Int, constant!("keyval_invalid")),
        Word::Pointer(var.into()).into(),
    ];
    cx.call(callbacks.into_iter().chain(rest).collect(), Effect::None);
    cx.bind_object(ObjectKind::Key, var);
    cx.keep(var, move |cx| free_key(cx, var));
    Ok(())
}

fn free_key_step(cx: &mut Context) -> Result<()> {
    let key = cx.object(&KEY, ObjectKind::Key)?;
    free_key(cx, key)
}

/// Frees a copy of the variable, since later callbacks must still be given the key's value.
fn free_key(cx: &mut Context, key: Var) -> Result<()> {
    cx.forget(key);
    let expect = vec![Expect::Is(constant!("keyval_invalid").into())];
    let copy =
        Arg::Out { name: "comm_keyval", ctype: CType::Int, initial: Some(Word::Var(key)), expect };
    cx.also("comm_free_keyval", vec![copy], Effect::None);
    Ok(())
}

fn read_place(cx: &mut Context) -> Result<(Holder, Var)> {
    Ok(((CType::COMM, cx.comm(&COMM)?.1), cx.object(&KEY, ObjectKind::Key)?))
}

fn position(cx: &Context, holder: &Holder, key: Var) -> Option<usize> {
    cx.state()
        .attributes
        .attached
        .iter()
        .rposition(|found| found.key == key && found.holder == *holder)
}

/// Takes an attribute off its object, and plans its delete callback.
fn detach(cx: &mut Context, position: usize) -> Result<Callback> {
    let attributes = &mut cx.state_mut().attributes;
    let Attribute { holder, key, value } = attributes.attached.remove(position);
    let ops = match attributes.on_delete.get(&key).cloned() {
        Some(steps) => cx.run_steps(&steps, &[value.into()])?,
        None => Vec::new(),
    };
    Ok(Callback {
        kind: CallbackKind::Delete,
        key,
        object: holder,
        value,
        ops,
        returns: constant!("success"),
    })
}

fn detach_any(cx: &mut Context, holder: &Holder, key: Var) -> Result<Callbacks> {
    let found = position(cx, holder, key).filter(|_| !cx.doomed());
    let expected = found.map(|position| detach(cx, position)).into_iter().collect::<Result<_>>()?;
    Ok(Callbacks { expected, in_order: true })
}

/// The callbacks of freeing an object. Only on `self` does the standard fix their order.
pub fn delete_all(cx: &mut Context, holder: &Holder) -> Result<Callbacks> {
    let mut expected = Vec::new();
    while let Some(last) =
        cx.state().attributes.attached.iter().rposition(|found| found.holder == *holder)
    {
        expected.push(detach(cx, last)?);
    }
    Ok(Callbacks { expected, in_order: *holder == SELF })
}

/// The callbacks of `MPI_Finalize`. It need not run the world's, so those are deleted before it.
pub fn at_finalize(cx: &mut Context) -> Result<Callbacks> {
    while let Some(key) = cx
        .state()
        .attributes
        .attached
        .iter()
        .rfind(|found| found.holder == WORLD)
        .map(|found| found.key)
    {
        delete_leftover(cx, &WORLD, key)?;
    }
    delete_all(cx, &SELF)
}

fn set(cx: &mut Context) -> Result<()> {
    let ((holder, key), value) = (read_place(cx)?, cx.get(&VALUE, Value::i64)?);
    let callbacks = detach_any(cx, &holder, key)?;
    let args = vec![holder.1.clone().into(), Word::Var(key).into(), Word::Pointer(value).into()];
    cx.emit(Op { callbacks, ..cx.own_op(args, Effect::None) });
    if cx.doomed() {
        return Ok(());
    }
    cx.state_mut().attributes.attached.push(Attribute { holder: holder.clone(), key, value });
    // A predefined object outlives the case, and its attributes must not.
    if matches!(holder.1, Word::Constant(_)) {
        let var = cx.new_var();
        cx.keep(var, move |cx| delete_leftover(cx, &holder, key));
    }
    Ok(())
}

fn get(cx: &mut Context) -> Result<()> {
    let (holder, key) = read_place(cx)?;
    let value = position(cx, &holder, key).map(|at| cx.state().attributes.attached[at].value);
    let expect = value.map_or(Expect::Any, |value| Expect::Is(Word::Pointer(value)));
    let value_out = Arg::out_as("attribute_val", CType::Pointer, expect);
    cx.call(
        vec![holder.1.into(), Word::Var(key).into(), value_out, Arg::flag(value.is_some())],
        Effect::None,
    );
    Ok(())
}

fn delete_step(cx: &mut Context) -> Result<()> {
    let (holder, key) = read_place(cx)?;
    if position(cx, &holder, key).is_none() {
        cx.invalid(&KEY, "the object has no attribute with this key")?;
    }
    delete(cx, &holder, key)
}

fn delete(cx: &mut Context, holder: &Holder, key: Var) -> Result<()> {
    let callbacks = detach_any(cx, holder, key)?;
    let op = cx.own_op(vec![holder.1.clone().into(), Word::Var(key).into()], Effect::None);
    cx.emit(Op { function: Some("comm_delete_attr".into()), callbacks, ..op });
    Ok(())
}

fn delete_leftover(cx: &mut Context, holder: &Holder, key: Var) -> Result<()> {
    match position(cx, holder, key) {
        None => Ok(()),
        Some(_) if cx.is_alive(key) => delete(cx, holder, key),
        Some(_) => Err(Problem::new(
            "an attribute would outlive its case: its key is freed, so nothing can delete it",
        )
        .hint("delete it first, or put it on `self` and end the phase with `finalize`")),
    }
}
