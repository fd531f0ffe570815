//! Error classes, codes and strings.

mod handlers;

use std::collections::BTreeMap;
use std::rc::Rc;

pub use handlers::{CALLS as HANDLERS, ON_WINDOWS as WINDOW_HANDLERS, observe};

use super::fields::AS;
use super::{Call, Field, FieldKind};
use crate::constant;
use crate::formula::{ObjectKind, Value};
use crate::model::Kind;
use crate::plan::{Arg, CType, Context, Effect, Expect, Var, Word};
use crate::problem::{Result, refuse};

const CODE: Field = Field::new(
    "code",
    "An error class such as `err_tag`, or a class or code that a step has added.",
)
.required();
const CLASS: Field = Field::new("class", "A predefined error class, or an added one.").required();
const TEXT: Field = Field::new("text", "The string.").kind(FieldKind::Text).required();

/// The least `MPI_MAX_ERROR_STRING` in use, without the NUL.
const LONGEST_TEXT: usize = 255;

const EXAMPLE: &str = r#"
    { call = "add_error_class", as = "class" },
    { call = "add_error_code", class = "class", as = "code" },
    { call = "add_error_string", code = "code", text = "out of cheese" },
    { call = "error_class", code = "code" },
    { call = "error_string", code = "code" },
"#;
const REMOVAL: &str = r#"
    { call = "add_error_class", as = "class" },
    { call = "add_error_code", class = "class", as = "code" },
    { call = "add_error_string", code = "code", text = "out of cheese" },
    { call = "remove_error_string", code = "code" },
    { call = "remove_error_code", code = "code" },
    { call = "remove_error_class", code = "class" },
"#;

pub const CALLS: &[Call] = &[
    Call::new("error_class", class, "Checks a code's class.").fields(&[&[CODE]]).example(EXAMPLE),
    Call::new(
        "error_string",
        string,
        "Checks the length of a code's string, and the string itself if a step has added the code.",
    )
    .fields(&[&[CODE]])
    .example(EXAMPLE),
    Call::new(
        "add_error_class",
        |cx| add(cx, None),
        "Adds a class. It stays after the case, and a library may have room for few.",
    )
    .fields(&[&[AS.required()]])
    .example(EXAMPLE),
    Call::new("add_error_code", add_code, "Adds a code to a class.")
        .fields(&[&[CLASS, AS.required()]])
        .example(EXAMPLE),
    Call::new(
        "add_error_string",
        add_string,
        "Sets or replaces the string of an added class or code.",
    )
    .fields(&[&[CODE, TEXT]])
    .example(EXAMPLE),
    Call::new("remove_error_string", remove_string, "Removes an added string.")
        .fields(&[&[CODE]])
        .example(REMOVAL),
    Call::new(
        "remove_error_code",
        |cx| remove(cx, false),
        "Removes an added code that has no string.",
    )
    .fields(&[&[CODE]])
    .example(REMOVAL),
    Call::new(
        "remove_error_class",
        |cx| remove(cx, true),
        "Removes an added class that has no code and no string.",
    )
    .fields(&[&[CODE]])
    .example(REMOVAL),
];

#[derive(Default)]
pub struct Errors {
    added: BTreeMap<Var, Added>,
    handlers: handlers::Handlers,
}

impl Errors {
    /// Whether a step has set an error handler.
    #[inline]
    pub fn has_handlers(&self) -> bool {
        !self.handlers.set.is_empty()
    }
}

struct Added {
    /// `None` if it is a class itself.
    class: Option<Word>,
    text: Option<Rc<str>>,
}

/// What `MPI_LASTUSEDCODE` must at least be.
pub fn last_class(cx: &Context) -> Word {
    let last = cx.state().errors.added.iter().rfind(|(_, added)| added.class.is_none());
    last.map_or(constant!("err_lastcode").into(), |(var, _)| Word::Var(*var))
}

fn read_code(cx: &mut Context, field: &Field) -> Result<Word> {
    match cx.value(field)? {
        Value::Constant(class) if class.kind() == Kind::ErrorClass => Ok(class.into()),
        Value::Int(_) if cx.doomed() => cx.get(field, Word::of),
        _ => cx.object(field, ObjectKind::ErrorCode).map(Word::Var),
    }
}

fn added<'a>(cx: &'a Context, code: &Word) -> Option<&'a Added> {
    if let Word::Var(var) = code { cx.state().errors.added.get(var) } else { None }
}

fn class(cx: &mut Context) -> Result<()> {
    let code = read_code(cx, &CODE)?;
    let class = added(cx, &code).and_then(|added| added.class.clone()).unwrap_or(code.clone());
    cx.call(vec![code.into(), Arg::out("errorclass", class)], Effect::None);
    Ok(())
}

fn string(cx: &mut Context) -> Result<()> {
    let code = read_code(cx, &CODE)?;
    let allowed = added(cx, &code).map(|added| added.text.clone().unwrap_or_default());
    let capacity = constant!("max_error_string").into();
    let text = Arg::OutText { name: "string", capacity, allowed: allowed.into_iter().collect() };
    cx.call(vec![code.into(), text, Arg::text_length()], Effect::None);
    Ok(())
}

fn add(cx: &mut Context, class: Option<Word>) -> Result<()> {
    let last = cx.state().errors.added.keys().next_back().copied();
    let expect = Expect::IsNot(last.map_or(constant!("success").into(), Word::Var));
    let var = cx.new_var();
    let made = Arg::Variable { var, ctype: CType::Int, expect, last_use: false };
    cx.call(class.iter().cloned().map(Arg::from).chain([made]).collect(), Effect::None);
    if !cx.doomed() {
        cx.state_mut().errors.added.insert(var, Added { class, text: None });
    }
    cx.keep(var, |_| Ok(()));
    cx.bind_object(ObjectKind::ErrorCode, var);
    Ok(())
}

fn add_code(cx: &mut Context) -> Result<()> {
    let class = read_code(cx, &CLASS)?;
    if added(cx, &class).is_some_and(|added| added.class.is_some())
        || class == constant!("success").into()
    {
        cx.invalid(&CLASS, "this is no class of errors")?;
    }
    add(cx, Some(class))
}

/// The step's code, with its variable unless the step expects an error.
fn read_added(cx: &mut Context) -> Result<(Word, Option<Var>)> {
    Ok(match read_code(cx, &CODE)? {
        Word::Var(var) => (Word::Var(var), Some(var).filter(|_| !cx.doomed())),
        predefined => {
            cx.invalid(&CODE, "a predefined class cannot be changed")?;
            (predefined, None)
        }
    })
}

fn set_text(cx: &mut Context, var: Option<Var>, text: Option<Rc<str>>) {
    if let Some(added) = var.and_then(|var| cx.state_mut().errors.added.get_mut(&var)) {
        added.text = text;
    }
}

fn add_string(cx: &mut Context) -> Result<()> {
    let ((code, var), text) = (read_added(cx)?, cx.text(&TEXT)?);
    if text.len() > LONGEST_TEXT && !cx.doomed() {
        refuse!("not every library takes more than {LONGEST_TEXT} characters");
    }
    cx.call(vec![code.into(), Arg::Text(text.clone())], Effect::None);
    set_text(cx, var, Some(text));
    Ok(())
}

fn remove_string(cx: &mut Context) -> Result<()> {
    let (code, var) = read_added(cx)?;
    if added(cx, &code).is_none_or(|added| added.text.is_none()) {
        cx.invalid(&CODE, "this has no string")?;
    }
    cx.call(vec![code.into()], Effect::None);
    set_text(cx, var, None);
    Ok(())
}

fn remove(cx: &mut Context, is_class: bool) -> Result<()> {
    let (code, var) = read_added(cx)?;
    let is_bare = |added: &Added| added.class.is_none() == is_class && added.text.is_none();
    let has_codes =
        cx.state().errors.added.values().any(|added| added.class.as_ref() == Some(&code));
    if has_codes || !added(cx, &code).is_some_and(is_bare) {
        cx.invalid(&CODE, "this is of the other kind, or still has a string or codes")?;
    }
    cx.call(vec![code.into()], Effect::None);
    if let Some(var) = var {
        cx.state_mut().errors.added.remove(&var);
        cx.forget(var);
    }
    Ok(())
}
