//! The life of requests: opening, starting, cancelling, freeing.

mod completion;
mod forms;

use std::collections::BTreeMap;
use std::rc::Rc;

pub use completion::{COMPLETIONS, wait};
pub use forms::transfer;

use super::buffers::{Direction, snapshot, streams_of, within_limit};
use super::fields::DATA;
use super::{Call, Field, Needs, partitioned, point_to_point};
use crate::constant;
use crate::formula::{ObjectKind, Value};
use crate::model::{Datatype, NamedBuffer};
use crate::plan::{Arg, CType, Context, Effect, Flow, Var, Word, Work};
use crate::problem::{Problem, Result, refuse};

pub const REQUEST: Field = Field::new("request", "The request.").required();
const REQUESTS: Field = Field::new(
    "requests",
    "A list of requests, which may hold `request_null`. By default, every open request.",
);
const CANCELLED: Field =
    Field::new("cancelled", "`false`: the request is complete already, so it is not cancelled.")
        .default("true");
pub const IGNORE_STATUS: Field = Field::new("ignore_status", "Pass `MPI_STATUS_IGNORE`.");
pub const STARTS: Field = Field::new(
    "starts",
    "How often a step with `form = \"persistent\"` starts its request; by default once.",
);

const PERSISTENT_EXAMPLE: &str = r#"
    { call = "allreduce_init", op = "max", type = "int", count = 3, as = "r" },
    { call = "start", request = "r" },
    { call = "wait", request = "r" },
    { call = "startall" },
    { call = "waitall" },
    { call = "request_free", request = "r" },
"#;

pub const CALLS: &[Call] = &[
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

impl Requests {
    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }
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
    let work = cx.state().requests.open[&var].work.clone();
    close(cx, var);
    let release = Arg::release(var, CType::REQUEST, constant!("request_null"));
    cx.also("request_free", vec![release], Effect::FreeRequest(var));
    let own_lane = work.and_then(|work| match &work.flow {
        Flow::Collective(collective) => Some(collective.lane).filter(|it| *it != work.comm.id),
        Flow::Messages(..) => cx.state_mut().partitioned.forget(var),
    });
    own_lane.into_iter().for_each(|lane| cx.act(Effect::Retire(lane)));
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

pub fn is_active(cx: &Context, var: Var) -> bool {
    cx.state().requests.open[&var].active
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
