//! Keys, and what their callbacks do.

use std::rc::Rc;

use super::{Family, KEY};
use crate::calls::{Field, FieldKind};
use crate::constant;
use crate::formula::{Formula, ObjectKind, Slot, Value};
use crate::model::Constant;
use crate::plan::{Arg, CFunction, CType, Context, Effect, Expect, Op, Steps, Var, Word};
use crate::problem::{Result, refuse};

const PROVIDED: FieldKind = FieldKind::Steps(&["value", "object", "own_key"]);
const COPY: Field = Field::new(
    "copy",
    "What the copy callback gives a duplicate: a formula of `value`, `true` for the same value, \
     or `false`, the default, for no attribute.",
)
.of(&["value"]);
const ON_COPY: Field = Field::new(
    "on_copy",
    "Steps for the copy callback to run. `value` is the attribute, `object` what it is on, and \
     `own_key` the key.",
)
.kind(PROVIDED);
const ON_DELETE: Field =
    Field::new("on_delete", "As `on_copy`, for the delete callback.").kind(PROVIDED);
const COPY_FN: Field = Field::new(
    "copy_fn",
    "A predefined copy callback in place of the runner's, such as `comm_dup_fn` or `type_null_copy_fn`.",
);
const DELETE_FN: Field =
    Field::new("delete_fn", "A predefined delete callback, such as `comm_null_delete_fn`.");
const FAILS: Field =
    Field::new("fails", "The callbacks return `MPI_ERR_OTHER` in a step that expects an error.");

pub const FIELDS: &[Field] = &[COPY, ON_COPY, ON_DELETE, COPY_FN, DELETE_FN, FAILS];

pub struct Key {
    pub family: Family,
    copy: Option<(Rc<Formula>, Vec<Slot>, Vec<Value>)>,
    /// For a predefined copy callback, whether it copies.
    pub predefined_copy: Option<bool>,
    pub predefined_delete: bool,
    pub on_copy: Option<Steps>,
    pub on_delete: Option<Steps>,
    pub fails: bool,
}

impl Key {
    /// The attribute of a duplicate.
    pub fn copied(&self, value: i64) -> Result<Option<i64>> {
        let Some((formula, slots, values)) = &self.copy else {
            return Ok((self.predefined_copy == Some(true)).then_some(value));
        };
        let mut values = values.clone();
        values[slots[0]] = value.into();
        formula.get(&mut values, |copied| match copied {
            Value::Bool(copies) => Ok(copies.then_some(value)),
            other => other.i64().map(Some),
        })
    }
}

/// The constant in `field`, which must be one of the family's callbacks of these `kinds`.
fn predefined(
    cx: &mut Context,
    family: Family,
    field: &Field,
    kinds: &[&str],
) -> Result<Option<Constant>> {
    cx.optional(field, |value| {
        let prefix = family.pick("comm", "type", "win");
        let names: Vec<String> = kinds.iter().map(|kind| format!("{prefix}_{kind}_fn")).collect();
        let found = value.constant().ok().filter(|c| names.iter().any(|name| name == c.name()));
        found.ok_or_else(|| value.is_not(&format!("`{}`", names.join("` or `"))))
    })
}

pub fn create(cx: &mut Context, family: Family) -> Result<()> {
    let copy_fn = predefined(cx, family, &COPY_FN, &["dup", "null_copy"])?;
    let delete_fn = predefined(cx, family, &DELETE_FN, &["null_delete"])?;
    if (copy_fn.is_some() && (cx.has(&COPY) || cx.has(&ON_COPY)))
        || (delete_fn.is_some() && cx.has(&ON_DELETE))
    {
        refuse!("a predefined callback cannot be given a formula or steps");
    }
    let key = Key {
        family,
        copy: cx.closure(&COPY),
        predefined_copy: copy_fn.map(|function| function.name().ends_with("dup_fn")),
        predefined_delete: delete_fn.is_some(),
        on_copy: cx.steps(&ON_COPY),
        on_delete: cx.steps(&ON_DELETE),
        fails: cx.flag(&FAILS)?,
    };
    let var = cx.new_var();
    cx.state_mut().attributes.keys.insert(var, Rc::new(key));
    let args = vec![
        copy_fn.map_or(Arg::Function(CFunction::Copy), Arg::from),
        delete_fn.map_or(Arg::Function(CFunction::Delete), Arg::from),
        Arg::create(var, CType::Int, constant!("keyval_invalid")),
        Word::Pointer(var.into()).into(),
    ];
    cx.call(args, Effect::None);
    cx.bind_object(ObjectKind::Key, var);
    cx.keep(var, move |cx| {
        free(cx, family, Word::Var(var));
        Ok(())
    });
    Ok(())
}

/// The step's key. It has no variable if the call must refuse it.
pub fn read(cx: &mut Context, family: Family) -> Result<(Option<Var>, Word)> {
    if let Ok(constant) = cx.value(&KEY)?.constant() {
        cx.invalid(&KEY, format!("`{}` is no key that a step has made", constant.name()))?;
        return Ok((None, constant.into()));
    }
    let var = cx.object(&KEY, ObjectKind::Key)?;
    let own = cx.state().attributes.keys[&var].family;
    if own != family {
        cx.invalid(
            &KEY,
            format!("this key is for {}", own.pick("communicators", "types", "windows")),
        )?;
    }
    Ok(((own == family).then_some(var), Word::Var(var)))
}

pub fn free_step(cx: &mut Context, family: Family) -> Result<()> {
    let (key, word) = read(cx, family)?;
    if let Some(key) = key {
        cx.forget(key);
        if cx.state_mut().attributes.release(key) {
            cx.discard(key);
        }
    }
    free(cx, family, word);
    Ok(())
}

/// Frees a copy of the variable, since later callbacks must still be given the key's value.
fn free(cx: &mut Context, family: Family, key: Word) {
    let expect = vec![Expect::Is(constant!("keyval_invalid").into())];
    let copy = Arg::Out { name: "keyval", ctype: CType::Int, initial: Some(key), expect };
    let function = family.pick("comm_free_keyval", "type_free_keyval", "win_free_keyval");
    cx.emit(Op { function: Some(function.into()), ..cx.own_op(vec![copy], Effect::None) });
}
