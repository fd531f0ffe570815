//! Attributes on communicators, types and windows.

mod keys;
mod store;

pub use store::{Attributes, at_finalize, copy_all, delete_all, has_any, name_copy};

use super::fields::{AS, COMM, TYPE};
use super::one_sided::{WIN, WIN_TYPE, window_attribute};
use super::{Call, Field};
use crate::constant;
use crate::formula::{ObjectKind, Value};
use crate::model::Constant;
use crate::plan::{Arg, CType, Context, Effect, Expect, Op, Var, Word};
use crate::problem::Result;

const KEY: Field = Field::new("key", "The key.").required();
const VALUE: Field =
    Field::new("value", "The attribute, an integer that is passed as a pointer.").required();
pub const OWN_TYPE: Field =
    TYPE.required().doc("A predefined type, or one from `type_create` or `type_dup`.");

const AT_LEAST: Field = Field::new(
    "at_least",
    "With `tag_ub`: the rank's later messages may have tags up to this. On a library with less, the case is a `skip`.",
);

macro_rules! family {
    ($prefix:literal, $family:ident, $object:expr, $make:literal, $on:literal, $asking:expr) => {{
        const EXAMPLE: &str = concat!(
            $make,
            "\n{ call = \"", $prefix, r#"_create_keyval", on_delete = [{ call = "finalized" }], as = "k" },"#,
            "\n{ call = \"", $prefix, "_set_attr\", ", $on, r#"key = "k", value = 42 },"#,
            "\n{ call = \"", $prefix, "_get_attr\", ", $on, r#"key = "k" },"#,
            "\n{ call = \"", $prefix, "_delete_attr\", ", $on, r#"key = "k" },"#,
            "\n{ call = \"", $prefix, r#"_free_keyval", key = "k" },"#,
        );
        &[
            Call::new(
                concat!($prefix, "_create_keyval"),
                |cx| keys::create(cx, Family::$family),
                "Makes a key. Its callbacks must run when the standard says, once, with the right arguments.",
            )
            .fields(&[keys::FIELDS, &[AS.required()]])
            .example(EXAMPLE),
            Call::new(concat!($prefix, "_set_attr"), |cx| set(cx, Family::$family), "Sets an attribute. An earlier value is deleted first.")
                .fields(&[&[$object, KEY, VALUE]])
                .example(EXAMPLE),
            Call::new(concat!($prefix, "_get_attr"), |cx| get(cx, Family::$family), "Checks an attribute, or that there is none, which `as` gives as `false`.")
                .fields(&[&[$object, KEY.doc("The key, or a predefined one such as `tag_ub`."), AS], $asking])
                .example(EXAMPLE),
            Call::new(concat!($prefix, "_delete_attr"), |cx| delete(cx, Family::$family), "Deletes an attribute.")
                .fields(&[&[$object, KEY]])
                .example(EXAMPLE),
            Call::new(concat!($prefix, "_free_keyval"), |cx| keys::free_step(cx, Family::$family), "Frees a key. Its attributes stay until they are deleted.")
                .fields(&[&[KEY]])
                .example(EXAMPLE),
        ]
    }};
}

pub const CALLS: &[Call] = family!("comm", Comm, COMM, "", "", &[AT_LEAST]);
pub const ON_TYPES: &[Call] = family!(
    "type",
    Type,
    OWN_TYPE,
    r#"{ call = "type_create", type = "contiguous(2, int)", as = "t" },"#,
    r#"type = "t", "#,
    &[]
);

pub const ON_WINDOWS: &[Call] = family!(
    "win",
    Win,
    WIN,
    r#"{ call = "win_create", type = "int", count = 8, as = "w" },"#,
    r#"win = "w", "#,
    &[]
);

/// The object that an attribute or an error handler is on.
pub type Holder = (CType, Word);

pub const WORLD: Holder = (CType::COMM, Word::Constant(constant!("comm_world")));
pub const SELF: Holder = (CType::COMM, Word::Constant(constant!("comm_self")));

/// The kinds of object that take attributes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Comm,
    Type,
    Win,
}

impl Family {
    pub fn pick<T>(self, comm: T, datatype: T, win: T) -> T {
        match self {
            Self::Comm => comm,
            Self::Type => datatype,
            Self::Win => win,
        }
    }

    pub fn field(self) -> &'static Field {
        self.pick(&COMM, &OWN_TYPE, &WIN)
    }

    /// The object that the step names.
    pub fn holder(self, cx: &mut Context) -> Result<Holder> {
        Ok(match self {
            Self::Comm => (CType::COMM, cx.comm(&COMM)?.1),
            Self::Type => (CType::DATATYPE, super::datatypes::own_handle(cx)?),
            Self::Win => (WIN_TYPE, Word::Var(cx.object(&WIN, ObjectKind::Window)?)),
        })
    }
}

/// The key's variable is `None` in a step that must be refused for its key.
fn read_place(cx: &mut Context, family: Family) -> Result<(Holder, Option<Var>, Word)> {
    let (holder, (key, word)) = (family.holder(cx)?, keys::read(cx, family)?);
    key.into_iter().try_for_each(|key| store::ensure_settled(cx, &holder, key))?;
    Ok((holder, key, word))
}

fn set(cx: &mut Context, family: Family) -> Result<()> {
    let ((holder, key, word), value) = (read_place(cx, family)?, cx.get(&VALUE, Value::i64)?);
    let callbacks = store::delete_one(cx, &holder, key)?;
    let args = vec![holder.1.clone().into(), word.into(), Word::Pointer(value).into()];
    cx.emit(Op { callbacks, ..cx.own_op(args, Effect::None) });
    if let Some(key) = key.filter(|_| !cx.doomed()) {
        let object = cx.value(family.field())?;
        store::attach(cx, holder, object, key, value);
    }
    Ok(())
}

fn get(cx: &mut Context, family: Family) -> Result<()> {
    let predefined = cx.value(&KEY)?.constant().ok().filter(|_| !cx.doomed());
    if cx.has(&AT_LEAST) && predefined != Some(constant!("tag_ub")) {
        return Err(cx.blame(&AT_LEAST, "this is only for the key `tag_ub`"));
    }
    if let Some(key) = predefined {
        return get_predefined(cx, family, key);
    }
    let (holder, key, word) = read_place(cx, family)?;
    let value = key.and_then(|key| store::value(cx, &holder, key));
    let expect = value.map_or(Expect::Any, |value| Expect::Is(Word::Pointer(value)));
    let value_out = Arg::out_as("attribute_val", CType::Pointer, expect);
    cx.call(
        vec![holder.1.into(), word.into(), value_out, Arg::flag(value.is_some())],
        Effect::None,
    );
    cx.bind(value.map_or(Value::Bool(false), Value::from));
    Ok(())
}

fn get_predefined(cx: &mut Context, family: Family, key: Constant) -> Result<()> {
    let holder = family.holder(cx)?;
    let int = |expect| Expect::PointsTo(CType::Int, Box::new(expect));
    let most = i64::from(i32::MAX);
    let rank_or = |others: &[Constant]| {
        let ranks = (0..cx.size()).map(Word::from);
        int(Expect::OneOf(others.iter().map(|other| (*other).into()).chain(ranks).collect()))
    };
    let value = match (holder == WORLD).then(|| key.name()) {
        _ if family == Family::Win => window_attribute(cx, key)?,
        Some("tag_ub") => int(Expect::Between(32767, most)),
        Some("host") => rank_or(&[constant!("proc_null")]),
        Some("io") => rank_or(&[constant!("proc_null"), constant!("any_source")]),
        // It need not be there, so there may be nothing to point to.
        Some("wtime_is_global") => Expect::Any,
        Some("lastusedcode") => int(Expect::Within(super::errors::last_class(cx), most.into())),
        _ => {
            return Err(cx
                .blame(&KEY, format!("this object need not have an attribute `{}`", key.name()))
                .hint("`world` has `tag_ub`, `host`, `io`, `wtime_is_global` and `lastusedcode`"));
        }
    };
    if cx.has(&AS) {
        return Err(cx.blame(&KEY, "this attribute is up to the library, so `as` cannot name it"));
    }
    let flag = if key == constant!("wtime_is_global") {
        Expect::Between(0, 1)
    } else {
        Expect::Flag(true)
    };
    let args = |value| {
        let value = Arg::out_as("attribute_val", CType::Pointer, value);
        vec![
            holder.1.clone().into(),
            key.into(),
            value,
            Arg::out_as("flag", CType::Int, flag.clone()),
        ]
    };
    cx.call(args(value), Effect::None);
    if let Some(least) = cx.optional(&AT_LEAST, Value::c_int)? {
        let (subject, missing) =
            (cx.new_var(), Some(format!("MPI_TAG_UB is below {least}").into()));
        let effect = Effect::Optional { subject, missing, is_essential: true };
        cx.call(args(int(Expect::Between(least, most))), effect);
        cx.state_mut().promised_tag = least;
    }
    Ok(())
}

fn delete(cx: &mut Context, family: Family) -> Result<()> {
    let (holder, key, word) = read_place(cx, family)?;
    if key.and_then(|key| store::value(cx, &holder, key)).is_none() {
        cx.invalid(&KEY, "the object has no attribute with this key")?;
    }
    let callbacks = store::delete_one(cx, &holder, key)?;
    cx.emit(Op { callbacks, ..cx.own_op(vec![holder.1.into(), word.into()], Effect::None) });
    Ok(())
}
