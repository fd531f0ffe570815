//! The tool information interface. A variable that the library lacks makes the case a skip.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::environment::any_thread_level;
use super::fields::{AS, COMM};
use super::{Call, Field, FieldKind};
use crate::constant;
use crate::formula::{ObjectKind, Value};
use crate::model::Constant;
use crate::plan::{Arg, CType, Context, Effect, Expect, ExpectedError, Op, Var, Word};
use crate::problem::{Result, refuse};

const NAME: Field = Field::new("name", "The variable's name.").kind(FieldKind::Text).required();
const CLASS: Field = Field::new("class", "Its class, such as `t_pvar_class_counter`.").required();
const SESSION: Field = Field::new("session", "The session.").required();
const HANDLE: Field = Field::new("handle", "The handle.").required();
const VALUE: Field = Field::new("value", "The value, an `int`.");

const SESSION_TYPE: CType = CType::Handle("MPI_T_pvar_session");
const PVAR_TYPE: CType = CType::Handle("MPI_T_pvar_handle");
const CVAR_TYPE: CType = CType::Handle("MPI_T_cvar_handle");

const GENERAL: &str = r#"
    { call = "t_init_thread" },
    { call = "t_cvar_get_num" },
    { call = "t_pvar_get_num" },
    { call = "t_category_get_num" },
    { call = "t_finalize" },
"#;
const PVARS: &str = r#"
    { call = "t_init_thread" },
    { call = "t_pvar_get_index", name = "pml_ob1_unexpected_msgq_length", class = "t_pvar_class_size" },
    { call = "t_pvar_session_create", as = "s" },
    { call = "t_pvar_handle_alloc", session = "s", name = "pml_ob1_unexpected_msgq_length", class = "t_pvar_class_size", as = "h" },
    { call = "t_pvar_start", handle = "h" },
    { call = "t_pvar_read", handle = "h" },
    { call = "t_pvar_stop", handle = "h" },
    { call = "t_pvar_handle_free", handle = "h" },
    { call = "t_pvar_session_free", session = "s" },
"#;
const READRESET: &str = r#"
    { call = "t_init_thread" },
    { call = "t_pvar_session_create", as = "s" },
    { call = "t_pvar_handle_alloc", session = "s", name = "recvq_match_attempts", class = "t_pvar_class_counter", as = "h" },
    { call = "t_pvar_reset", handle = "h" },
    { call = "t_pvar_readreset", handle = "h" },
"#;
const CVARS: &str = r#"
    { call = "t_init_thread" },
    { call = "t_cvar_get_index", name = "MPIR_CVAR_BCAST_MIN_PROCS" },
    { call = "t_cvar_handle_alloc", name = "MPIR_CVAR_BCAST_MIN_PROCS", as = "h" },
    { call = "t_cvar_write", handle = "h", value = 5 },
    { call = "t_cvar_read", handle = "h" },
    { call = "t_cvar_handle_free", handle = "h" },
"#;

macro_rules! on_pvar {
    ($name:literal, $reads:literal, [$($excuse:literal)*], $example:expr, $doc:literal) => {
        Call::new($name, |cx| use_pvar(cx, $reads, &[$(constant!($excuse)),*]), $doc)
            .fields(&[&[HANDLE]])
            .example($example)
    };
}

pub const CALLS: &[Call] = &[
    Call::new("t_init_thread", init, "Starts the interface, or counts one more start.").example(GENERAL),
    Call::new("t_finalize", finalize, "Undoes one `t_init_thread`.").example(GENERAL),
    Call::new("t_cvar_get_num", get_num, "Counts the control variables.").example(GENERAL),
    Call::new("t_pvar_get_num", get_num, "Counts the performance variables.").example(GENERAL),
    Call::new("t_category_get_num", get_num, "Counts the categories.").example(GENERAL),
    Call::new("t_pvar_get_index", |cx| look_up(cx, true).map(drop), "Finds a performance variable, and checks its name and class with `MPI_T_pvar_get_info`.")
        .fields(&[&[NAME, CLASS]])
        .example(PVARS),
    Call::new("t_pvar_session_create", create_session, "Makes a session.").fields(&[&[AS.required()]]).example(PVARS),
    Call::new("t_pvar_session_free", free_session, "Frees a session, and with it its handles.").fields(&[&[SESSION]]).example(PVARS),
    Call::new("t_pvar_handle_alloc", allocate_pvar, "Makes a handle of a variable that is bound to a communicator or to nothing.")
        .fields(&[&[SESSION, NAME, CLASS, COMM, AS.required()]])
        .example(PVARS),
    Call::new("t_pvar_handle_free", |cx| free_step(cx, ObjectKind::PvarHandle), "Frees a handle.").fields(&[&[HANDLE]]).example(PVARS),
    on_pvar!("t_pvar_start", false, ["t_err_pvar_no_startstop"], PVARS, "Must succeed, or say that the variable is continuous."),
    on_pvar!("t_pvar_stop", false, ["t_err_pvar_no_startstop"], PVARS, "As `t_pvar_start`."),
    on_pvar!("t_pvar_read", true, [], PVARS, "Must succeed. To bound the value, use `expect`."),
    on_pvar!("t_pvar_reset", false, ["t_err_pvar_no_write"], READRESET, "Must succeed, or say that the variable is read-only."),
    on_pvar!("t_pvar_readreset", true, ["t_err_pvar_no_write" "t_err_pvar_no_atomic"], READRESET, "Must succeed, or say that the variable is read-only or not atomic."),
    Call::new("t_cvar_get_index", |cx| look_up(cx, false).map(drop), "Finds a control variable, and checks its name with `MPI_T_cvar_get_info`.")
        .fields(&[&[NAME]])
        .example(CVARS),
    Call::new("t_cvar_handle_alloc", allocate_cvar, "Makes a handle of a variable that is one `int` and bound to nothing.")
        .fields(&[&[NAME, AS.required()]])
        .example(CVARS),
    Call::new("t_cvar_handle_free", |cx| free_step(cx, ObjectKind::CvarHandle), "Frees a handle.").fields(&[&[HANDLE]]).example(CVARS),
    Call::new("t_cvar_read", read_cvar, "Checks the value: `value`, or else what a step has written.").fields(&[&[HANDLE, VALUE]]).example(CVARS),
    Call::new("t_cvar_write", write_cvar, "Sets the value, until the handle is freed. If the library says that it cannot, the case is a skip.")
        .fields(&[&[HANDLE, VALUE.required()]])
        .example(CVARS),
];

#[derive(Default)]
pub struct Tools {
    /// One for each `t_init_thread` that is not undone.
    starts: Vec<Var>,
    /// The sessions and handles that are alive.
    objects: FxHashMap<Var, Handle>,
    /// By name, a control variable's index, so that all steps find it missing together.
    indices: FxHashMap<Rc<str>, Var>,
    /// By name, the control variables that steps have set.
    written: FxHashMap<Rc<str>, i64>,
}

#[derive(Clone)]
struct Handle {
    /// The variable of the index; for a session, its own.
    index: Var,
    name: Rc<str>,
    session: Option<Var>,
    /// The variable of a control variable's value before this handle first wrote it.
    saved: Option<Var>,
}

fn ensure_started(cx: &Context) -> Result<()> {
    if cx.state().tools.starts.is_empty() {
        refuse!("this needs `t_init_thread` first");
    }
    Ok(())
}

fn init(cx: &mut Context) -> Result<()> {
    let (level, is_first) =
        (Word::from(constant!("thread_single")), cx.state().tools.starts.is_empty());
    // Whether a case's first start is the process's first depends on what ran before it, and no
    // verdict may. So its `provided` starts valid, and one more start is never undone.
    let (initial, expect) = (is_first.then(|| level.clone()), vec![any_thread_level()]);
    let args =
        vec![level.into(), Arg::Out { name: "provided", ctype: CType::Int, initial, expect }];
    cx.call(args.clone(), Effect::None);
    if is_first {
        cx.also("t_init_thread", args, Effect::None);
    }
    let var = cx.new_var();
    cx.state_mut().tools.starts.push(var);
    cx.keep(var, |cx| {
        cx.also("t_finalize", Vec::new(), Effect::None);
        Ok(())
    });
    Ok(())
}

fn finalize(cx: &mut Context) -> Result<()> {
    ensure_started(cx)?;
    let tools = &mut cx.state_mut().tools;
    if tools.starts.len() == 1 && !tools.objects.is_empty() {
        refuse!("free the sessions and handles before the last `t_finalize`");
    }
    tools.starts.pop().into_iter().for_each(|var| cx.forget(var));
    cx.call(Vec::new(), Effect::None);
    Ok(())
}

fn get_num(cx: &mut Context) -> Result<()> {
    ensure_started(cx)?;
    cx.call(
        vec![Arg::out_as("num", CType::Int, Expect::Between(0, i32::MAX.into()))],
        Effect::None,
    );
    Ok(())
}

/// A call that is left out once the variable has been found missing.
fn if_found(index: Var) -> Effect {
    Effect::Optional { subject: index, missing: None, is_essential: false }
}

fn or_skip(index: Var, reason: String) -> Effect {
    Effect::Optional { subject: index, missing: Some(reason.into()), is_essential: false }
}

/// `get_info` with these outputs at their positions, and no others.
fn describe(
    cx: &mut Context,
    is_pvar: bool,
    index: Var,
    outputs: Vec<(usize, Arg)>,
    effect: Effect,
) {
    let mut args = vec![Arg::from(Word::NULL); if is_pvar { 13 } else { 10 }];
    args[0] = Word::Var(index).into();
    outputs.into_iter().for_each(|(position, output)| args[position] = output);
    cx.also(if is_pvar { "t_pvar_get_info" } else { "t_cvar_get_info" }, args, effect);
}

fn look_up(cx: &mut Context, is_pvar: bool) -> Result<Handle> {
    ensure_started(cx)?;
    let class = cx.optional(&CLASS, |value| {
        let class = value.constant().ok().filter(|class| class.name().starts_with("t_pvar_class"));
        class.ok_or_else(|| value.is_not("a class such as `t_pvar_class_counter`"))
    })?;
    let (name, fresh) = (cx.text(&NAME)?, cx.new_var());
    let indices = &mut cx.state_mut().tools.indices;
    let index = if is_pvar { fresh } else { *indices.entry(name.clone()).or_insert(fresh) };
    let mut args = vec![Arg::Text(name.clone())];
    args.extend(class.map(Arg::from).into_iter().chain([Arg::update(index, CType::Int)]));
    let function = if is_pvar { "t_pvar_get_index" } else { "t_cvar_get_index" };
    let kind = if is_pvar { "performance" } else { "control" };
    let op = cx
        .own_op(args, or_skip(index, format!("this library has no MPI_T {kind} variable {name}")));
    cx.emit(Op { function: Some(function.into()), ..op });
    if !cx.doomed() {
        // A name may be a synonym, so only the length and the class are sure.
        let room = Word::from(1024usize);
        let text = Arg::OutText { name: "name", capacity: room.clone(), allowed: Vec::new() };
        let expect = vec![Expect::Between(2, 1024)];
        let length = Arg::Out { name: "name_len", ctype: CType::Int, initial: Some(room), expect };
        let mut outputs = vec![(1, text), (2, length)];
        outputs.extend(class.map(|class| (4, Arg::out("var_class", class))));
        describe(cx, is_pvar, index, outputs, if_found(index));
    }
    Ok(Handle { index, name, session: None, saved: None })
}

fn hold(cx: &mut Context, kind: ObjectKind, var: Var, handle: Handle) -> Result<()> {
    if cx.doomed() {
        refuse!("this call cannot be expected to fail");
    }
    cx.state_mut().tools.objects.insert(var, handle);
    cx.bind_object(kind, var);
    cx.keep(var, move |cx| {
        free(cx, kind, var);
        Ok(())
    });
    Ok(())
}

fn create_session(cx: &mut Context) -> Result<()> {
    ensure_started(cx)?;
    let var = cx.new_var();
    cx.call(vec![Arg::create(var, SESSION_TYPE, constant!("t_pvar_session_null"))], Effect::None);
    hold(
        cx,
        ObjectKind::Session,
        var,
        Handle { index: var, name: "".into(), session: None, saved: None },
    )
}

/// How many values of up to 8 bytes a step has room for.
fn most_values(cx: &Context) -> usize {
    1024 + cx.size()
}

fn allocate_pvar(cx: &mut Context) -> Result<()> {
    let (session, comm) = (cx.object(&SESSION, ObjectKind::Session)?, cx.comm(&COMM)?.1);
    let (found, var) = (look_up(cx, true)?, cx.new_var());
    let unusual =
        || or_skip(found.index, format!("steps cannot use a variable like {}", found.name));
    let binds = [constant!("t_bind_no_object"), constant!("t_bind_mpi_comm")].map(Word::from);
    let bind = Arg::out_as("bind", CType::Int, Expect::OneOf(binds.into()));
    describe(cx, true, found.index, vec![(9, bind)], unusual());
    let args = vec![
        Word::Var(session).into(),
        Word::Var(found.index).into(),
        Arg::Array(CType::COMM, vec![comm]),
        Arg::create(var, PVAR_TYPE, constant!("t_pvar_handle_null")),
        Arg::out_as("count", CType::Int, Expect::Between(0, most_values(cx) as i64)),
    ];
    cx.call(args, unusual());
    hold(cx, ObjectKind::PvarHandle, var, Handle { session: Some(session), ..found })
}

fn allocate_cvar(cx: &mut Context) -> Result<()> {
    let (found, var) = (look_up(cx, false)?, cx.new_var());
    let unusual = || or_skip(found.index, format!("{} is not one `int` of no object", found.name));
    let types = Expect::OneOf([constant!("int"), constant!("unsigned")].map(Word::from).into());
    let datatype = Arg::out_as("datatype", CType::DATATYPE, types);
    let outputs = vec![(4, datatype), (8, Arg::out("bind", constant!("t_bind_no_object")))];
    describe(cx, false, found.index, outputs, unusual());
    let made = Arg::create(var, CVAR_TYPE, constant!("t_cvar_handle_null"));
    cx.call(
        vec![Word::Var(found.index).into(), Word::NULL.into(), made, Arg::out("count", 1usize)],
        unusual(),
    );
    hold(cx, ObjectKind::CvarHandle, var, found)
}

fn read_handle(cx: &mut Context, kind: ObjectKind) -> Result<(Var, Handle)> {
    let var = cx.object(&HANDLE, kind)?;
    Ok((var, cx.state().tools.objects[&var].clone()))
}

fn free_step(cx: &mut Context, kind: ObjectKind) -> Result<()> {
    let var = cx.object(if kind == ObjectKind::Session { &SESSION } else { &HANDLE }, kind)?;
    if cx.doomed() {
        refuse!("this call cannot be expected to fail");
    }
    free(cx, kind, var);
    Ok(())
}

fn free_session(cx: &mut Context) -> Result<()> {
    let session = cx.object(&SESSION, ObjectKind::Session)?;
    let objects = &mut cx.state_mut().tools.objects;
    let own: Vec<_> = objects.extract_if(|_, handle| handle.session == Some(session)).collect();
    own.into_iter().for_each(|(var, _)| cx.forget(var));
    free_step(cx, ObjectKind::Session)
}

fn free(cx: &mut Context, kind: ObjectKind, var: Var) {
    cx.forget(var);
    let handle = cx.state_mut().tools.objects.remove(&var).expect("it was alive");
    if let Some(saved) = handle.saved {
        cx.state_mut().tools.written.remove(&handle.name);
        let args = vec![Word::Var(var).into(), Arg::Array(CType::Int, vec![Word::Var(saved)])];
        cx.also("t_cvar_write", args, if_found(handle.index));
    }
    let (function, ctype, null) = match kind {
        ObjectKind::Session => {
            ("t_pvar_session_free", SESSION_TYPE, constant!("t_pvar_session_null"))
        }
        ObjectKind::PvarHandle => {
            ("t_pvar_handle_free", PVAR_TYPE, constant!("t_pvar_handle_null"))
        }
        _ => ("t_cvar_handle_free", CVAR_TYPE, constant!("t_cvar_handle_null")),
    };
    let session = handle.session.map(|session| Word::Var(session).into());
    let args = session.into_iter().chain([Arg::release(var, ctype, null)]).collect();
    cx.also(function, args, if_found(handle.index));
}

/// `excuses` are the errors that a variable of some kind may give.
fn use_pvar(cx: &mut Context, reads: bool, excuses: &[Constant]) -> Result<()> {
    let (var, handle) = read_handle(cx, ObjectKind::PvarHandle)?;
    let mut args: Vec<Arg> =
        handle.session.into_iter().chain([var]).map(|var| Word::Var(var).into()).collect();
    let expect = vec![Expect::Any; most_values(cx)];
    args.extend(reads.then_some(Arg::Out {
        name: "buf",
        ctype: CType::Count,
        initial: None,
        expect,
    }));
    let mut op = cx.own_op(args, if_found(handle.index));
    if op.error == ExpectedError::None && !excuses.is_empty() {
        op.error = ExpectedError::OneOf([&[constant!("success")], excuses].concat());
    }
    cx.emit(op);
    Ok(())
}

fn read_cvar(cx: &mut Context) -> Result<()> {
    let (var, handle) = read_handle(cx, ObjectKind::CvarHandle)?;
    let value =
        cx.optional(&VALUE, Value::c_int)?.or(cx.state().tools.written.get(&handle.name).copied());
    let expect = value.map_or(Expect::Any, |value| Expect::Is(value.into()));
    cx.call(
        vec![Word::Var(var).into(), Arg::out_as("buf", CType::Int, expect)],
        if_found(handle.index),
    );
    Ok(())
}

fn write_cvar(cx: &mut Context) -> Result<()> {
    let ((var, handle), value) =
        (read_handle(cx, ObjectKind::CvarHandle)?, cx.get(&VALUE, Value::c_int)?);
    if handle.saved.is_none() && !cx.doomed() {
        if cx.state().tools.written.contains_key(&handle.name) {
            refuse!("another handle has written this variable; free it first");
        }
        let saved = cx.new_var();
        let args = vec![Word::Var(var).into(), Arg::update(saved, CType::Int)];
        cx.also("t_cvar_read", args, if_found(handle.index));
        cx.state_mut().tools.objects.entry(var).and_modify(|handle| handle.saved = Some(saved));
    }
    let args = vec![Word::Var(var).into(), Arg::Array(CType::Int, vec![value.into()])];
    cx.call(args, or_skip(handle.index, format!("{} cannot be set now", handle.name)));
    if !cx.doomed() {
        cx.state_mut().tools.written.insert(handle.name, value);
    }
    Ok(())
}
