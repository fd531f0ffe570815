//! The life of requests: the three forms of a call, starting, completing, cancelling, freeing.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::buffers::{Direction, snapshot, streams_of, within_limit};
use super::fields::DATA;
use super::{Call, Field, Form, Needs, datatypes, partitioned, point_to_point};
use crate::constant;
use crate::formula::{ObjectKind, Value};
use crate::model::{Datatype, NamedBuffer};
use crate::plan::{
    Arg, Arity, Awaited, CType, Completion, Context, Effect, ExpectedError, Flow, Op, Timing, Var,
    Word, Work,
};
use crate::problem::{Problem, Result, refuse};

pub const REQUEST: Field = Field::new("request", "The request.").required();
const REQUESTS: Field = Field::new(
    "requests",
    "A list of requests, which may hold `request_null`. By default, every open request.",
);
const FLAG: Field =
    Field::new("flag", "`false`: it must not be complete yet, however long it is polled.")
        .needs(Needs::ORDER);
const PENDING: Field =
    Field::new("pending", "Those of the requests that must not complete yet.").needs(Needs::ORDER);
const CANCELLED: Field =
    Field::new("cancelled", "`false`: the request is complete already, so it is not cancelled.")
        .default("true");
pub const IGNORE_STATUS: Field = Field::new("ignore_status", "Pass `MPI_STATUS_IGNORE`.");
pub const STARTS: Field = Field::new(
    "starts",
    "How often a step with `form = \"persistent\"` starts its request; by default once.",
);

macro_rules! completion {
    ($name:literal, $arity:ident, $polls:literal, $fields:expr, $doc:literal) => {
        Call::new($name, |cx| complete(cx, Arity::$arity, $polls), $doc)
            .fields(&[$fields, &[IGNORE_STATUS]])
    };
}

macro_rules! after_exchange {
    ($steps:literal) => {
        concat!(
            r#"{ call = "irecv", source = "1 - rank", type = "int", count = 3, as = "r" },
               { call = "isend", dest = "1 - rank", type = "int", count = 3, as = "s" },
            "#,
            $steps
        )
    };
}

const PERSISTENT_EXAMPLE: &str = r#"
    { call = "allreduce_init", op = "max", type = "int", count = 3, as = "r" },
    { call = "start", request = "r" },
    { call = "wait", request = "r" },
    { call = "startall" },
    { call = "waitall" },
    { call = "request_free", request = "r" },
"#;

pub const CALLS: &[Call] = &[
    completion!("wait", One, false, &[REQUEST], "Completes a request.").example(after_exchange!(
        r#"{ call = "wait", request = "r" }, { call = "wait", request = "s" },"#
    )),
    completion!("waitall", All, false, &[REQUESTS], "Completes the requests in one call.")
        .example(after_exchange!(r#"{ call = "waitall" },"#)),
    completion!(
        "waitany",
        Any,
        false,
        &[REQUESTS, PENDING],
        "Is repeated until all the requests are complete, and then must give `MPI_UNDEFINED`."
    )
    .example(after_exchange!(r#"{ call = "waitany", requests = ["r", "request_null", "s"] },"#)),
    completion!("waitsome", Some, false, &[REQUESTS, PENDING], "As `waitany`.")
        .example(after_exchange!(r#"{ call = "waitsome" },"#)),
    completion!("test", One, true, &[REQUEST, FLAG], "Polls until the request is complete.")
        .example(
            r#"{ call = "issend", dest = 1, type = "int", count = 1, as = "s", if = "rank == 0" },
           { call = "test", request = "s", flag = false, if = "rank == 0" },
           { call = "barrier" },
           { call = "recv", source = 0, type = "int", count = 1, if = "rank == 1" },
           { call = "test", request = "s", if = "rank == 0" },"#,
        ),
    completion!(
        "testall",
        All,
        true,
        &[REQUESTS, PENDING],
        "Polls until all are complete. With `pending`, it must complete none."
    )
    .example(after_exchange!(r#"{ call = "testall" },"#)),
    completion!("testany", Any, true, &[REQUESTS, PENDING], "As `waitany`, polling.")
        .example(after_exchange!(r#"{ call = "testany" },"#)),
    completion!("testsome", Some, true, &[REQUESTS, PENDING], "As `waitsome`, polling.")
        .example(after_exchange!(r#"{ call = "testsome" },"#)),
    completion!(
        "request_get_status",
        One,
        true,
        &[REQUEST, FLAG],
        "Polls until the request is complete, and leaves it open."
    )
    .example(after_exchange!(
        r#"{ call = "request_get_status", request = "r" }, { call = "waitall" },"#
    )),
    Call::new("start", |cx| start_step(cx, false), "Starts a persistent request, with fresh data.")
        .fields(&[&[REQUEST, DATA]])
        .example(PERSISTENT_EXAMPLE),
    Call::new(
        "startall",
        |cx| start_step(cx, true),
        "Starts persistent requests; by default, all that are inactive.",
    )
    .fields(&[&[REQUESTS.doc("A list of requests.")]])
    .example(PERSISTENT_EXAMPLE),
    Call::new("request_free", free_step, "Frees an inactive request, or an active send.")
        .fields(&[&[REQUEST]])
        .example(PERSISTENT_EXAMPLE),
    Call::new(
        "cancel",
        cancel,
        "Cancels a receive that no message can reach. A later step completes it.",
    )
    .fields(&[&[REQUEST, CANCELLED]])
    .needs(Needs::ORDER)
    .example(
        r#"{ call = "irecv", source = "any_source", type = "int", count = 1, as = "r" },
               { call = "cancel", request = "r" },
               { call = "wait", request = "r" },"#,
    ),
];

#[derive(Default)]
pub struct Requests {
    open: BTreeMap<Var, Request>,
    /// In the buffers of those.
    bytes: u64,
}

struct Request {
    /// `None` for a request that moves no data of the kinds that `Work` describes.
    work: Option<Rc<Work>>,
    persistent: bool,
    active: bool,
    seen_complete: bool,
}

impl Request {
    fn bytes(&self) -> u64 {
        let buffers = self.work.iter().flat_map(|work| work.send.iter().chain(&work.recv));
        buffers.map(|buffer| 256 + (buffer.layout.high - buffer.layout.low) as u64).sum()
    }
}

/// Adds what the step's form needs to a call's arguments, and emits it.
pub fn transfer(cx: &mut Context, mut args: Vec<Arg>, mut work: Work) -> Result<()> {
    datatypes::from_bottom(cx, &mut args, &mut work)?;
    // A step may free the type before the status is counted in it.
    if let (Flow::Messages(..), Some(recv)) = (&work.flow, &mut work.recv)
        && let Some((_, twin)) = &recv.layout.blocks[0].datatype.owner
        && cx.function.form != Form::Blocking
    {
        recv.datatype = cx.datatype(twin);
    }
    let (form, work) = (cx.function.form, Rc::new(work));
    if let (Some(send), Some(recv), false) = (&work.send, &work.recv, work.in_place)
        && send.home.is_some()
        && send.home == recv.home
    {
        return Err(
            Problem::new("the send and the receive buffer are the same").hint("use `in_place`")
        );
    }
    if form != Form::Persistent && !cx.doomed() {
        point_to_point::reserve_buffering(cx, &work)?;
    }
    if form == Form::Blocking {
        if matches!(work.flow, Flow::Messages(_, Some(_))) {
            let ignored = cx.flag(&IGNORE_STATUS)?;
            ensure_status(&work, ignored)?;
            args.push(if ignored { constant!("status_ignore").into() } else { Arg::Status });
        }
        cx.call(
            args,
            Effect::Transfer(work, if cx.doomed() { Timing::Refused } else { Timing::Blocking }),
        );
        return Ok(());
    }
    if form == Form::Persistent && matches!(work.flow, Flow::Collective(_)) {
        args.push(constant!("info_null").into());
    }
    let var = cx.new_var();
    args.push(Arg::create(var, CType::REQUEST, constant!("request_null")));
    let timing = match form {
        _ if cx.doomed() => Timing::Refused,
        Form::Persistent => Timing::Persistent(var),
        _ => Timing::Request(var),
    };
    let mut op = cx.own_op(args, Effect::Transfer(work.clone(), timing));
    // Only its completion can report a truncation.
    let truncation =
        if op.error.is_truncation() { std::mem::take(&mut op.error) } else { Default::default() };
    if truncation.is_truncation() && !cx.sweeps_form() {
        refuse!("expect the truncation from the step that completes this request");
    }
    cx.emit(op);
    open(cx, var, Some(work), form == Form::Persistent)?;
    if cx.sweeps_form() && !cx.doomed() {
        let starts = cx.optional(&STARTS, Value::natural)?.filter(|_| form == Form::Persistent);
        for _ in 0..starts.map_or(1, |starts| starts.clamp(1, 1000)) {
            if form == Form::Persistent {
                let started = start(cx, var, false)?;
                cx.also(
                    "start",
                    vec![Arg::update(var, CType::REQUEST)],
                    Effect::Start(vec![started]),
                );
            }
            wait(cx, var, truncation.clone())?;
        }
        if form == Form::Persistent {
            free(cx, var);
        }
    }
    Ok(())
}

/// Completes a request on behalf of the step that made it.
pub fn wait(cx: &mut Context, var: Var, error: ExpectedError) -> Result<()> {
    let ignore_status = cx.flag(&IGNORE_STATUS)?;
    let requests = vec![settle(cx, var, ignore_status)?];
    let completion =
        Completion { arity: Arity::One, polls: false, peeks: false, ignore_status, requests };
    let wait =
        Op::new(cx.span.clone(), Some("wait".into()), Vec::new(), Effect::Complete(completion));
    cx.emit(Op { error, ..wait });
    Ok(())
}

/// Records the request that a call has made, and gives it the step's name.
pub fn open(cx: &mut Context, var: Var, work: Option<Rc<Work>>, persistent: bool) -> Result<()> {
    if cx.doomed() {
        return Ok(());
    }
    let request = Request { work, persistent, active: !persistent, seen_complete: false };
    let requests = &mut cx.state_mut().requests;
    requests.bytes += request.bytes();
    requests.open.insert(var, request);
    within_limit(cx, cx.state().requests.bytes)?;
    cx.bind_object(ObjectKind::Request, var);
    cx.keep(var, move |cx| {
        if cx.state().requests.open[&var].active {
            return Err(never_completed());
        }
        free(cx, var);
        Ok(())
    });
    Ok(())
}

fn never_completed() -> Problem {
    Problem::new("a request is still active at the end of the case")
        .hint("complete it, for example with `{ call = \"waitall\" }`")
}

pub fn ensure_none_active(cx: &Context) -> Result<()> {
    match cx.state().requests.open.values().any(|request| request.active) {
        true => Err(never_completed()),
        false => Ok(()),
    }
}

/// The types that open requests use.
pub fn open_types<'a>(cx: &'a Context) -> impl Iterator<Item = &'a Datatype> {
    let works = cx.state().requests.open.values().flat_map(|request| &request.work);
    let buffers = works.flat_map(|work| work.send.iter().chain(&work.recv));
    buffers.flat_map(|buffer| &buffer.layout.blocks).map(|block| &*block.datatype)
}

fn close(cx: &mut Context, var: Var) {
    let requests = &mut cx.state_mut().requests;
    requests.bytes -= requests.open.remove(&var).map_or(0, |request| request.bytes());
    cx.forget(var);
}

fn free(cx: &mut Context, var: Var) {
    close(cx, var);
    let release = Arg::release(var, CType::REQUEST, constant!("request_null"));
    cx.also("request_free", vec![release], Effect::FreeRequest(var));
}

/// Refuses a use of a named buffer that an active request forbids.
pub fn ensure_free(cx: &Context, named: &NamedBuffer, direction: Direction) -> Result<()> {
    let active = cx.state().requests.open.values().filter(|request| request.active);
    for work in active.filter_map(|request| request.work.as_ref()) {
        let sends = work.send.iter().filter(|_| direction == Direction::Recv);
        if sends.chain(&work.recv).any(|buffer| buffer.home == Some(named.var)) {
            return Err(Problem::new("this buffer belongs to a request that is not complete")
                .at(&cx.span)
                .label(&work.span, "the request"));
        }
    }
    Ok(())
}

fn ensure_status(work: &Work, ignored: bool) -> Result<()> {
    if ignored && matches!(&work.flow, Flow::Messages(_, Some(wanted)) if wanted.has_wildcard()) {
        refuse!("without its status, nothing tells what a wildcard receive has matched");
    }
    Ok(())
}

/// The variable of an open request. A request that is done with has become `request_null`.
fn resolve(cx: &Context, value: &Value) -> Result<Option<Var>> {
    if value.is(constant!("request_null")) {
        return Ok(None);
    }
    Ok(Some(value.object(ObjectKind::Request)?)
        .filter(|var| cx.state().requests.open.contains_key(var)))
}

fn listed(cx: &mut Context, field: &Field) -> Result<Vec<Option<Var>>> {
    let value = cx.value(field)?;
    let vars =
        value.one_or_each(|item| resolve(cx, item)).map_err(|p| cx.blame(field, p.message()))?;
    let mut distinct = rustc_hash::FxHashSet::default();
    if !vars.iter().flatten().all(|var| distinct.insert(*var)) {
        return Err(cx.blame(field, "a request is listed twice"));
    }
    Ok(vars)
}

pub fn one(cx: &mut Context) -> Result<Option<Var>> {
    let value = cx.value(&REQUEST)?;
    resolve(cx, &value).map_err(|problem| cx.blame(&REQUEST, problem.message()))
}

/// Notes that a call completes this request.
fn settle(cx: &mut Context, var: Var, ignore_status: bool) -> Result<Awaited> {
    let request = cx.state_mut().requests.open.get_mut(&var).expect("an open request");
    request.work.iter().try_for_each(|work| ensure_status(work, ignore_status))?;
    (request.active, request.seen_complete) = (false, false);
    if !request.persistent {
        close(cx, var);
    }
    Ok(Awaited::Completes(var))
}

pub fn is_active(cx: &Context, var: Var) -> bool {
    cx.state().requests.open[&var].active
}

fn complete(cx: &mut Context, arity: Arity, polls: bool) -> Result<()> {
    let vars = match arity {
        Arity::One => vec![one(cx)?],
        _ if cx.has(&REQUESTS) => listed(cx, &REQUESTS)?,
        _ => cx.state_mut().requests.open.keys().copied().map(Some).collect(),
    };
    cx.spend(vars.len() / 4)?;
    let mut pending = if cx.has(&PENDING) { listed(cx, &PENDING)? } else { Vec::new() };
    if cx.optional(&FLAG, Value::truth)? == Some(false) {
        pending.clone_from(&vars);
    }
    if !pending.iter().all(|var| vars.contains(var) && var.is_some_and(|var| is_active(cx, var))) {
        refuse!("only an active request that this call is given can be incomplete");
    }
    let (peeks, ignore_status) =
        (cx.function.name == "request_get_status", cx.flag(&IGNORE_STATUS)?);
    // A `testall` that returns false leaves every request as it is.
    let leaves = peeks || (arity == Arity::All && !pending.is_empty());
    let mut requests = Vec::new();
    for var in vars {
        var.filter(|_| !pending.contains(&var))
            .map_or(Ok(()), |var| partitioned::ensure_all_ready(cx, var))?;
        requests.push(match var {
            None => Awaited::Null,
            Some(var) if pending.contains(&Some(var)) => Awaited::Pending(var),
            Some(var) if !is_active(cx, var) => Awaited::Inactive(var),
            Some(var) if leaves => {
                cx.state_mut()
                    .requests
                    .open
                    .entry(var)
                    .and_modify(|open| open.seen_complete |= peeks);
                Awaited::Completes(var)
            }
            Some(var) => settle(cx, var, ignore_status)?,
        });
    }
    if !polls && !pending.is_empty() && !requests.iter().any(|r| matches!(r, Awaited::Completes(_)))
    {
        refuse!("this call would wait for ever: each of its active requests is `pending`");
    }
    if cx.doomed() {
        refuse!("a call that completes requests can only expect `truncate`");
    }
    cx.call(
        Vec::new(),
        Effect::Complete(Completion { arity, polls, peeks, ignore_status, requests }),
    );
    Ok(())
}

/// Marks a request active, and gives the work of this start.
fn start(cx: &mut Context, var: Var, with_data: bool) -> Result<(Var, Rc<Work>)> {
    let request = &cx.state().requests.open[&var];
    let (Some(mut work), true, false) = (request.work.clone(), request.persistent, request.active)
    else {
        refuse!("only a persistent request that is inactive can be started");
    };
    if let Some(named) = work.recv.as_ref().and_then(|recv| recv.named.as_ref()) {
        ensure_free(cx, named, Direction::Recv)?;
    }
    let fresh = match &work.send {
        Some(send) if with_data => Some(streams_of(cx, &DATA, &send.layout.blocks)?),
        Some(send) => send.named.as_ref().map(|named| snapshot(named, &send.layout)).transpose()?,
        None => None,
    };
    if fresh.is_some() {
        Rc::make_mut(&mut work).send.as_mut().expect("matched above").stated = fresh;
    }
    point_to_point::reserve_buffering(cx, &work)?;
    cx.state_mut().requests.open.entry(var).and_modify(|request| request.active = true);
    Ok((var, work))
}

fn start_step(cx: &mut Context, all: bool) -> Result<()> {
    let vars = match all {
        false => vec![one(cx)?],
        true if cx.has(&REQUESTS) => listed(cx, &REQUESTS)?,
        true => {
            let open = cx.state_mut().requests.open.iter();
            open.filter(|(_, request)| !request.active).map(|(var, _)| Some(*var)).collect()
        }
    };
    let Some(mut vars) = vars.into_iter().collect::<Option<Vec<Var>>>().filter(|_| !cx.doomed())
    else {
        return misuse(cx, all);
    };
    // Partitioned sends are loaded later, and the others must keep their places among the handles.
    vars.sort_by_key(|var| partitioned::is_send(cx, *var));
    let mut started = Vec::new();
    for var in &vars {
        match start(cx, *var, cx.has(&DATA))? {
            (var, work) if partitioned::is_send(cx, var) => {
                partitioned::begin_round(cx, var, work)?
            }
            other => started.push(other),
        }
    }
    let args = match all {
        true => vec![
            vars.len().into(),
            Arg::Array(CType::REQUEST, vars.into_iter().map(Word::Var).collect()),
        ],
        false => vec![Arg::update(vars[0], CType::REQUEST)],
    };
    cx.call(args, Effect::Start(started));
    Ok(())
}

/// The call on `request_null`, for a step that expects its error.
fn misuse(cx: &mut Context, with_count: bool) -> Result<()> {
    cx.invalid(
        &REQUEST,
        "this request is `request_null`: it is freed, or complete and not persistent",
    )?;
    let null = Arg::Array(CType::REQUEST, vec![constant!("request_null").into()]);
    if !cx.has(&REQUEST) || one(cx)?.is_some() {
        refuse!("this call can only be expected to fail for `request_null`");
    }
    cx.call(with_count.then(|| 1usize.into()).into_iter().chain([null]).collect(), Effect::None);
    Ok(())
}

fn free_step(cx: &mut Context) -> Result<()> {
    let Some(var) = one(cx)?.filter(|_| !cx.doomed()) else { return misuse(cx, false) };
    let request = &cx.state().requests.open[&var];
    if request.active && partitioned::is_one(cx, var) {
        refuse!("a partitioned request cannot be freed while it is active");
    }
    let only_sends = |work: &Rc<Work>| matches!(work.flow, Flow::Messages(Some(_), None));
    if request.active && !request.work.as_ref().is_some_and(only_sends) {
        refuse!("this request is active, and only a send may be freed before it completes");
    }
    free(cx, var);
    Ok(())
}

fn cancel(cx: &mut Context) -> Result<()> {
    let Some(var) = one(cx)?.filter(|_| !cx.doomed()) else { return misuse(cx, false) };
    if partitioned::is_one(cx, var) {
        refuse!("a partitioned request cannot be cancelled");
    }
    let succeeds = cx.get(&CANCELLED, Value::truth)?;
    let request = &cx.state().requests.open[&var];
    match request.work.as_ref().map(|work| &work.flow).filter(|_| request.active) {
        Some(Flow::Messages(..)) if !succeeds && !request.seen_complete => {
            return Err(Problem::new("nothing shows that this request is past cancelling")
                .hint("poll it with `request_get_status` first"));
        }
        Some(Flow::Messages(Some(_), _)) if succeeds => {
            refuse!("a library need not cancel a send, so no outcome can be expected");
        }
        Some(Flow::Messages(..)) => {}
        _ => refuse!("only an active send or receive can be cancelled"),
    }
    cx.call(vec![Arg::update(var, CType::REQUEST)], Effect::Cancel { request: var, succeeds });
    Ok(())
}
