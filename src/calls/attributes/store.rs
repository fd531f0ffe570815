//! Which object has which attributes, and the callbacks that copying and deleting them runs.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::keys::Key;
use super::{Holder, SELF};
use crate::constant;
use crate::formula::{Object, ObjectKind, Value};
use crate::plan::{Arg, Callback, CallbackKind, Callbacks, Context, Effect, Op, Var, Word};
use crate::problem::{Problem, Result, refuse};

#[derive(Default)]
pub struct Attributes {
    pub(super) keys: FxHashMap<Var, Rc<Key>>,
    /// In the order of setting.
    attached: Vec<Attribute>,
    /// What is being deleted just now: one attribute, or all of an object's in any order.
    unsettled: Vec<(Holder, Option<Var>)>,
    /// The objects whose attributes are being copied.
    copying: Vec<Holder>,
}

impl Attributes {
    pub fn is_empty(&self) -> bool {
        self.attached.is_empty()
    }

    /// Drops a key that is freed, unless an attribute or a running callback still needs it.
    pub(super) fn release(&mut self, key: Var) -> bool {
        let is_unused = self.attached.iter().all(|found| found.key != key);
        is_unused && self.unsettled.is_empty() && self.keys.remove(&key).is_some()
    }
}

#[derive(Clone)]
struct Attribute {
    holder: Holder,
    /// The holder, as a callback's steps name it.
    object: Value,
    key: Var,
    value: i64,
    /// On a predefined object, the variable of its deletion at the end of the case.
    leftover: Option<Var>,
}

fn on<'a>(cx: &'a Context, holder: &'a Holder) -> impl DoubleEndedIterator<Item = &'a Attribute> {
    cx.state().attributes.attached.iter().filter(move |found| found.holder == *holder)
}

pub fn has_any(cx: &Context, holder: &Holder) -> bool {
    on(cx, holder).next().is_some()
}

pub fn value(cx: &Context, holder: &Holder, key: Var) -> Option<i64> {
    on(cx, holder).rfind(|found| found.key == key).map(|found| found.value)
}

fn key_of(cx: &Context, key: Var) -> Rc<Key> {
    cx.state().attributes.keys[&key].clone()
}

/// Refuses a callback's step on an attribute that may or may not be there.
pub fn ensure_settled(cx: &Context, holder: &Holder, key: Var) -> Result<()> {
    let mut unsettled = cx.state().attributes.unsettled.iter();
    if unsettled.any(|(object, one)| object == holder && one.is_none_or(|one| one == key)) {
        refuse!("this attribute is being deleted, so the standard leaves open whether it is there");
    }
    Ok(())
}

pub fn attach(cx: &mut Context, holder: Holder, object: Value, key: Var, value: i64) {
    // A predefined object outlives the case, and its attributes must not.
    let leftover = matches!(holder.1, Word::Constant(_)).then(|| {
        let (var, holder) = (cx.new_var(), holder.clone());
        cx.keep(var, move |cx| delete_leftover(cx, &holder, key));
        var
    });
    cx.state_mut().attributes.attached.push(Attribute { holder, object, key, value, leftover });
}

fn callback(cx: &mut Context, attribute: &Attribute, kind: CallbackKind) -> Result<Callback> {
    let Attribute { holder, object, key, value, .. } = attribute.clone();
    let own = key_of(cx, key);
    let steps = if kind == CallbackKind::Delete { &own.on_delete } else { &own.on_copy };
    let provided =
        [value.into(), object, Value::Object(Object { kind: ObjectKind::Key, var: key })];
    let ops = steps.as_ref().map(|steps| cx.run_steps(steps, &provided)).transpose()?;
    let returns = if cx.doomed() { constant!("err_other") } else { constant!("success") };
    Ok(Callback { kind, key, object: holder, value, ops: ops.unwrap_or_default(), returns })
}

/// Takes an attribute off its object, unless its callback fails, and plans that callback.
fn detach(cx: &mut Context, attribute: Attribute) -> Result<Option<Callback>> {
    let (key, stays) = (key_of(cx, attribute.key), cx.doomed());
    let attributes = &mut cx.state_mut().attributes;
    let is_it = |found: &Attribute| found.key == attribute.key && found.holder == attribute.holder;
    attributes.attached.retain(|found| stays || !is_it(found));
    attribute.leftover.filter(|_| !stays).into_iter().for_each(|var| cx.forget(var));
    if key.predefined_delete || (stays && !key.fails) {
        return Ok(None);
    }
    cx.state_mut().attributes.unsettled.push((attribute.holder.clone(), Some(attribute.key)));
    let callback = callback(cx, &attribute, CallbackKind::Delete)?;
    cx.state_mut().attributes.unsettled.pop();
    Ok(Some(callback))
}

/// The callback of deleting or replacing an attribute, if it is there.
pub fn delete_one(cx: &mut Context, holder: &Holder, key: Option<Var>) -> Result<Callbacks> {
    if cx.state().attributes.copying.contains(holder) {
        refuse!("a copy callback cannot change the attributes that are being copied");
    }
    let found = on(cx, holder).find(|found| Some(found.key) == key).cloned();
    let callback = found.map(|found| detach(cx, found)).transpose()?.flatten();
    Ok(Callbacks { expected: callback.into_iter().collect(), in_order: true })
}

/// The callbacks of freeing an object. Only on `self` does the standard fix their order.
pub fn delete_all(cx: &mut Context, holder: &Holder) -> Result<Callbacks> {
    let in_order = *holder == SELF || on(cx, holder).count() < 2;
    if !in_order {
        cx.state_mut().attributes.unsettled.push((holder.clone(), None));
    }
    let mut expected = Vec::new();
    while let Some(last) = { on(cx, holder).next_back().cloned() } {
        cx.spend(1)?;
        expected.extend(detach(cx, last)?);
    }
    if in_order {
        return Ok(Callbacks { expected, in_order });
    }
    cx.state_mut().attributes.unsettled.pop();
    in_any_order(expected)
}

/// The callbacks of duplicating an object. They give `to` its attributes.
pub fn copy_all(cx: &mut Context, from: &Holder, to: &Holder) -> Result<Callbacks> {
    let mut attributes: Vec<Attribute> = on(cx, from).cloned().collect();
    if cx.doomed() && !attributes.iter().any(|found| key_of(cx, found.key).fails) {
        attributes.clear();
    } else if cx.doomed() && attributes.len() > 1 {
        refuse!("when one copy callback fails, the standard leaves open which others run");
    }
    cx.state_mut().attributes.copying.push(from.clone());
    let mut expected = Vec::new();
    for attribute in attributes {
        let key = key_of(cx, attribute.key);
        let copied = key.copied(attribute.value)?.filter(|_| !cx.doomed());
        if key.predefined_copy.is_none() {
            expected.push(callback(cx, &attribute, CallbackKind::Copy(copied))?);
        }
        copied
            .into_iter()
            .for_each(|value| attach(cx, to.clone(), Value::Unset, attribute.key, value));
    }
    cx.state_mut().attributes.copying.pop();
    in_any_order(expected)
}

/// Gives a duplicate's callbacks their `object`.
pub fn name_copy(cx: &mut Context, holder: &Holder, object: &Value) {
    let attached = cx.state_mut().attributes.attached.iter_mut();
    attached
        .filter(|found| found.holder == *holder)
        .for_each(|found| found.object = object.clone());
}

/// The plan has the callbacks in one order, which must not matter.
fn in_any_order(expected: Vec<Callback>) -> Result<Callbacks> {
    let only_asks = |op: &Rc<Op>| {
        let is_output =
            |arg: &Arg| matches!(arg, Arg::Out { initial: None, .. } | Arg::OutText { .. });
        matches!(op.effect, Effect::None) && op.args.iter().any(is_output)
    };
    let mut ops = expected.iter().flat_map(|callback| &callback.ops);
    if expected.iter().filter(|callback| !callback.ops.is_empty()).count() > 1
        && let Some(op) = ops.find(|op| !only_asks(op))
    {
        return Err(Problem::new("the order of these callbacks is up to the library")
            .label(&op.span, "and this step changes something")
            .hint("where several callbacks of one object have steps, those may only ask"));
    }
    Ok(Callbacks { expected, in_order: false })
}

/// The callbacks of `MPI_Finalize`. It need only run those on `self`, so the attributes of other
/// predefined objects are deleted before it.
pub fn at_finalize(cx: &mut Context) -> Result<Callbacks> {
    let is_early =
        |found: &&Attribute| found.holder != SELF && matches!(found.holder.1, Word::Constant(_));
    while let Some(last) = cx.state().attributes.attached.iter().rfind(is_early).cloned() {
        cx.spend(1)?;
        delete_leftover(cx, &last.holder, last.key)?;
    }
    delete_all(cx, &SELF)
}

fn delete_leftover(cx: &mut Context, holder: &Holder, key: Var) -> Result<()> {
    if value(cx, holder, key).is_none() {
        return Ok(());
    }
    if !cx.is_alive(key) {
        return Err(Problem::new(
            "an attribute would outlive its case: its key is freed, so nothing can delete it",
        )
        .hint("delete it first, or put it on `self` and end the phase with `finalize`"));
    }
    let family = key_of(cx, key).family;
    let function = family.pick("comm_delete_attr", "type_delete_attr", "win_delete_attr");
    let callbacks = delete_one(cx, holder, Some(key))?;
    let args = vec![holder.1.clone().into(), Word::Var(key).into()];
    cx.emit(Op {
        callbacks,
        ..Op::new(cx.span.clone(), Some(function.into()), args, Effect::None)
    });
    Ok(())
}
