//! Info objects.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::fields::AS;
use super::{Call, Field, FieldKind};
use crate::constant;
use crate::formula::{ObjectKind, Value};
use crate::model::Constant;
use crate::plan::{Arg, CType, Context, Effect, Expect, Var, Word};
use crate::problem::{Problem, Result};

pub const INFO: Field = Field::new("info", "The info object.").required();
pub const HINTS: Field = Field::new("info", "An info object with hints.").default("info_null");
const KEY: Field =
    Field::new("key", "The key, of 31 bytes at most.").kind(FieldKind::Text).required();
const VALUE: Field = Field::new("value", "The value, of 255 bytes at most.").kind(FieldKind::Text);
const STATED: &[Field] = &[
    INFO,
    KEY,
    VALUE.doc("What the value must be, in an object that the library has filled."),
    FLAG,
];
const FLAG: Field = Field::new("flag", "`false`: such an object must lack the key.");
const VALUELEN: Field =
    Field::new("valuelen", "The room for the value, without its NUL.").default("255");
const BUFLEN: Field = Field::new("buflen", "The room for the value, with its NUL.").default("256");
const N: Field = Field::new(
    "n",
    "The key's number. By default the step asks for all, and deletes each from a copy to show that none comes twice.",
);

const CTYPE: CType = CType::Handle("MPI_Info");
const NULL: Constant = constant!("info_null");
/// With its NUL, it fits the least `MPI_MAX_INFO_KEY` that the standard allows.
const LONGEST_KEY: usize = 31;
/// The standard sets no least `MPI_MAX_INFO_VAL`; Open MPI's is the lowest known.
const LONGEST_VALUE: usize = 255;

macro_rules! on_info {
    ($name:literal, $lower:expr, $fields:expr, $doc:literal, $example:literal) => {
        Call::new($name, $lower, $doc).fields($fields).example(concat!(
            "{ call = \"info_create\", as = \"h\" },\n",
            "{ call = \"info_set\", info = \"h\", key = \"colour\", value = \"red {rank}\" },\n",
            "{ call = \"",
            $name,
            "\", info = \"h\"",
            $example,
            " },"
        ))
    };
}

pub const CALLS: &[Call] = &[
    Call::new(
        "info_create",
        |cx| make(cx, Vec::new(), Info::default()).map(drop),
        "An empty info object.",
    )
    .fields(&[&[AS]])
    .example(r#"{ call = "info_create", as = "h" },"#),
    Call::new(
        "info_create_env",
        |cx| make_open(cx, vec![0usize.into(), Word::NULL.into()]),
        "An object like `info_env`, whose keys the library chooses.",
    )
    .fields(&[&[AS]])
    .example(r#"{ call = "info_create_env", as = "h" },"#),
    on_info!(
        "info_set",
        set,
        &[&[INFO, KEY, VALUE.required()]],
        "Adds a key, or replaces its value.",
        r#", key = "colour", value = "blue""#
    ),
    on_info!("info_delete", delete, &[&[INFO, KEY]], "Removes a key.", r#", key = "colour""#),
    on_info!(
        "info_get",
        get,
        &[STATED, &[VALUELEN]],
        "Checks a value, cut to fit, or that the key is absent and the buffer untouched.",
        r#", key = "colour", valuelen = 8"#
    ),
    on_info!(
        "info_get_string",
        get_string,
        &[STATED, &[BUFLEN]],
        "As `info_get`, and checks the room that the value needs.",
        r#", key = "colour", buflen = 0"#
    ),
    on_info!(
        "info_get_valuelen",
        get_valuelen,
        &[STATED],
        "Checks the length of a value.",
        r#", key = "colour""#
    ),
    on_info!(
        "info_get_nkeys",
        get_nkeys,
        &[&[INFO, AS]],
        "Checks the number of keys.",
        r#", as = "n""#
    ),
    on_info!(
        "info_get_nthkey",
        get_nthkey,
        &[&[INFO, N]],
        "Checks the keys, which may come in any order.",
        ""
    ),
    on_info!(
        "info_dup",
        duplicate,
        &[&[INFO, AS]],
        "A copy. The step checks that its keys have the same order, by setting those of one in a third object and deleting those of the other.",
        r#", as = "copy""#
    ),
    on_info!("info_free", free_step, &[&[INFO]], "Frees an info object.", ""),
];

pub type Infos = FxHashMap<Var, Info>;

#[derive(Clone, Default)]
pub struct Info {
    /// `None` for a key that was deleted.
    entries: BTreeMap<Rc<str>, Option<Rc<str>>>,
    /// Whether the library may have put in other keys.
    open: bool,
}

impl Info {
    fn open() -> Self {
        Self { open: true, ..Self::default() }
    }

    fn keys(&self) -> Vec<Rc<str>> {
        self.entries.iter().filter(|entry| entry.1.is_some()).map(|entry| entry.0.clone()).collect()
    }
}

fn read(cx: &mut Context) -> Result<(Info, Word)> {
    match cx.value(&INFO)? {
        env if env.is(constant!("info_env")) => Ok((Info::open(), constant!("info_env").into())),
        null if null.is(NULL) => {
            cx.invalid(&INFO, "this call needs an info object, not `info_null`")?;
            Ok((Info::default(), NULL.into()))
        }
        _ => {
            let var = cx.object(&INFO, ObjectKind::Info)?;
            cx.spend(cx.state().infos[&var].entries.len() / 8)?;
            Ok((cx.state().infos[&var].clone(), Word::Var(var)))
        }
    }
}

/// The handle for a call that takes hints in its `info` field.
pub fn hints(cx: &mut Context) -> Result<Word> {
    if cx.value(&HINTS)?.is(NULL) {
        return Ok(NULL.into());
    }
    let (info, handle) = read(cx)?;
    match info.entries.get("mpi_assert_allow_overtaking") {
        Some(Some(value)) if &**value != "false" => {
            Err(cx.blame(&HINTS, "the model cannot judge messages that may overtake each other"))
        }
        _ => Ok(handle),
    }
}

/// Emits the step's call, whose one more argument is an object that the library fills.
pub fn make_open(cx: &mut Context, args: Vec<Arg>) -> Result<()> {
    make(cx, args, Info::open()).map(drop)
}

fn make(cx: &mut Context, mut args: Vec<Arg>, info: Info) -> Result<Var> {
    let var = cx.new_var();
    args.push(Arg::create(var, CTYPE, NULL));
    cx.call(args, Effect::None);
    if !cx.doomed() {
        cx.also("info_get_nkeys", vec![Word::Var(var).into(), key_count(&info)], Effect::None);
        cx.state_mut().infos.insert(var, info);
        cx.bind_object(ObjectKind::Info, var);
        cx.keep(var, move |cx| {
            free(cx, var);
            Ok(())
        });
    }
    Ok(var)
}

fn free(cx: &mut Context, var: Var) {
    cx.forget(var);
    cx.state_mut().infos.remove(&var);
    cx.also("info_free", vec![Arg::release(var, CTYPE, NULL)], Effect::None);
}

/// The variable of the object that the step changes, unless it expects an error.
fn changed(cx: &Context, handle: &Word) -> Result<Option<Var>> {
    match handle {
        Word::Var(var) => Ok((!cx.doomed()).then_some(*var)),
        _ => cx.invalid(&INFO, "a predefined info object cannot be changed").map(|()| None),
    }
}

fn free_step(cx: &mut Context) -> Result<()> {
    let handle = read(cx)?.1;
    match changed(cx, &handle)? {
        Some(var) => free(cx, var),
        None => cx.call(vec![Arg::copy("info", CTYPE, handle)], Effect::None),
    }
    Ok(())
}

fn read_text(cx: &mut Context, field: &Field, least: usize, most: usize) -> Result<Rc<str>> {
    let text = cx.text(field)?;
    if !(least..=most).contains(&text.len()) {
        let (name, length) = (field.name, text.len());
        cx.invalid(field, format!("a {name} that every library takes has {least} to {most} bytes, and this has {length}"))?;
    }
    Ok(text)
}

fn read_key(cx: &mut Context) -> Result<Rc<str>> {
    read_text(cx, &KEY, 1, LONGEST_KEY)
}

fn store(cx: &mut Context, handle: &Word, key: Rc<str>, value: Option<Rc<str>>) -> Result<()> {
    if let Some(var) = changed(cx, handle)? {
        cx.state_mut().infos.entry(var).or_default().entries.insert(key, value);
    }
    Ok(())
}

fn set(cx: &mut Context) -> Result<()> {
    let (handle, key) = (read(cx)?.1, read_key(cx)?);
    let value = read_text(cx, &VALUE, 0, LONGEST_VALUE)?;
    cx.call(
        vec![handle.clone().into(), Arg::Text(key.clone()), Arg::Text(value.clone())],
        Effect::None,
    );
    store(cx, &handle, key, Some(value))
}

fn delete(cx: &mut Context) -> Result<()> {
    let ((info, handle), key) = (read(cx)?, read_key(cx)?);
    if !info.keys().contains(&key) {
        cx.invalid(&KEY, format!("no step has set the key `{key}` in this object"))?;
    }
    cx.call(vec![handle.clone().into(), Arg::Text(key.clone())], Effect::None);
    store(cx, &handle, key, None)
}

/// The first two arguments of a look-up, and the value that it must find.
fn look_up(cx: &mut Context) -> Result<(Vec<Arg>, Option<Rc<str>>)> {
    let ((info, handle), key) = (read(cx)?, read_key(cx)?);
    let known = info.entries.get(&key).cloned().or((!info.open).then_some(None));
    let stated = match cx.optional(&FLAG, Value::truth)? {
        Some(false) => Some(None),
        _ if cx.has(&VALUE) => Some(Some(cx.text(&VALUE)?)),
        Some(true) => return Err(cx.blame(&FLAG, "state the `value` that the key must have")),
        None => None,
    };
    match (known, stated) {
        (Some(known), Some(stated)) if known != stated => {
            let known = known.map_or("nothing".to_owned(), |value| format!("`{value}`"));
            Err(Problem::new(format!(
                "this contradicts the earlier steps, which leave {known} under `{key}`"
            )))
        }
        (Some(value), _) | (_, Some(value)) => Ok((vec![handle.into(), Arg::Text(key)], value)),
        (None, None) => {
            Err(Problem::new(format!("the library chooses whether this object has `{key}`"))
                .hint("state its `value`, or `flag = false`"))
        }
    }
}

/// A buffer of `room` bytes, for as much of the value as fits before a NUL.
fn value_buffer(value: Option<&str>, room: i64) -> Result<Arg> {
    let room = room.max(0) as usize;
    let Some(value) = value.filter(|_| room > 0) else {
        return Ok(Arg::untouched("value", room / 4 + 1));
    };
    let cut = value.get(..value.len().min(room - 1));
    let cut = cut.ok_or_else(|| Problem::new("this length cuts the value inside a character"))?;
    Ok(Arg::OutText { name: "value", capacity: room.into(), allowed: vec![cut.into()] })
}

fn read_room(cx: &mut Context, field: &Field) -> Result<i64> {
    const MOST: i64 = 1 << 16;
    let room = cx.get(field, Value::c_int)?;
    match room {
        ..0 => cx.invalid(field, "a length cannot be negative").map(|()| room),
        0..=MOST => Ok(room),
        _ => Err(cx.blame(field, format!("the room for a value is {MOST} bytes at most"))),
    }
}

fn get(cx: &mut Context) -> Result<()> {
    let ((mut args, value), room) = (look_up(cx)?, read_room(cx, &VALUELEN)?);
    args.extend([
        room.into(),
        value_buffer(value.as_deref(), room + 1)?,
        Arg::flag(value.is_some()),
    ]);
    cx.call(args, Effect::None);
    Ok(())
}

fn get_string(cx: &mut Context) -> Result<()> {
    let ((mut args, value), room) = (look_up(cx)?, read_room(cx, &BUFLEN)?);
    let expect =
        vec![Expect::Is(value.as_ref().map_or(room.into(), |value| (value.len() + 1).into()))];
    let buflen = Arg::Out { name: "buflen", ctype: CType::Int, initial: Some(room.into()), expect };
    args.extend([buflen, value_buffer(value.as_deref(), room)?, Arg::flag(value.is_some())]);
    cx.call(args, Effect::None);
    Ok(())
}

fn get_valuelen(cx: &mut Context) -> Result<()> {
    let (mut args, value) = look_up(cx)?;
    let length = value
        .as_ref()
        .map_or(Arg::untouched("valuelen", 1), |value| Arg::out("valuelen", value.len()));
    args.extend([length, Arg::flag(value.is_some())]);
    cx.call(args, Effect::None);
    Ok(())
}

fn key_count(info: &Info) -> Arg {
    let known = info.keys().len() as i64;
    let expect =
        if info.open { Expect::Between(known, i64::MAX) } else { Expect::Is(known.into()) };
    Arg::out_as("nkeys", CType::Int, expect)
}

fn ensure_closed(cx: &Context, info: &Info) -> Result<()> {
    match info.open {
        true => cx.invalid(&INFO, "the library chooses the keys of this object"),
        false => Ok(()),
    }
}

fn get_nkeys(cx: &mut Context) -> Result<()> {
    let (info, handle) = read(cx)?;
    if cx.has(&AS) {
        ensure_closed(cx, &info)?;
        cx.bind(info.keys().len().into());
    }
    cx.call(vec![handle.into(), key_count(&info)], Effect::None);
    Ok(())
}

fn get_nthkey(cx: &mut Context) -> Result<()> {
    let (info, handle) = read(cx)?;
    ensure_closed(cx, &info)?;
    let (keys, chosen) = (info.keys(), cx.optional(&N, Value::c_int)?);
    let count = keys.len() as i64;
    if let Some(n) = chosen.filter(|n| !(0..count).contains(n)) {
        cx.invalid(&N, format!("there is no key number {n} among {count}"))?;
    }
    cx.spend(keys.len() * keys.len() / 8)?;
    for n in chosen.map_or(0..count, |n| n..n + 1) {
        let capacity = Word::Scaled { constant: constant!("max_info_key"), factor: 1, addend: 1 };
        let key = Arg::OutText { name: "key", capacity, allowed: keys.clone() };
        cx.call(vec![handle.clone().into(), n.into(), key], Effect::None);
    }
    if chosen.is_none() {
        with_scratch(cx, |cx, scratch| {
            keys.iter().for_each(|key| scratch.set(cx, Arg::Text(key.clone())));
            for n in 0..keys.len() {
                let key = scratch.nth_key(cx, &handle, n);
                scratch.delete(cx, key);
            }
        });
    }
    Ok(())
}

fn duplicate(cx: &mut Context) -> Result<()> {
    let (info, handle) = read(cx)?;
    let copy = Word::Var(make(cx, vec![handle.clone().into()], info.clone())?);
    with_scratch(cx, |cx, scratch| {
        for n in 0..info.keys().len() {
            let key = scratch.nth_key(cx, &handle, n);
            scratch.set(cx, key);
            let key = scratch.nth_key(cx, &copy, n);
            scratch.delete(cx, key);
        }
    });
    Ok(())
}

/// Compares keys that no plan can know: deleting one fails unless the same was set.
struct Scratch {
    info: Word,
    key: Word,
}

impl Scratch {
    fn nth_key(&self, cx: &mut Context, of: &Word, n: usize) -> Arg {
        cx.also(
            "info_get_nthkey",
            vec![of.clone().into(), n.into(), self.key.clone().into()],
            Effect::None,
        );
        self.key.clone().into()
    }

    fn set(&self, cx: &mut Context, key: Arg) {
        cx.also(
            "info_set",
            vec![self.info.clone().into(), key, Arg::Text("seen".into())],
            Effect::None,
        );
    }

    fn delete(&self, cx: &mut Context, key: Arg) {
        cx.also("info_delete", vec![self.info.clone().into(), key], Effect::None);
    }
}

fn with_scratch(cx: &mut Context, check: impl FnOnce(&mut Context, &Scratch)) {
    if cx.doomed() {
        return;
    }
    let (info, key) = (cx.new_var(), cx.new_var());
    // `MPI_MAX_INFO_KEY` is 255 at most.
    cx.act(Effect::Allocate { var: key, low: 0, high: 256, offset: 0 });
    cx.also("info_create", vec![Arg::create(info, CTYPE, NULL)], Effect::None);
    check(cx, &Scratch { info: Word::Var(info), key: Word::Var(key) });
    free(cx, info);
    cx.discard(key);
}
