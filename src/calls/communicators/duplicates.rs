//! The four calls that duplicate a communicator.

use super::{Construction, Members, NULL, adopt, verify};
use crate::calls::fields::{AS, COMM};
use crate::calls::info::{self, HINTS};
use crate::calls::{Call, Field, FieldKind, attributes, requests};
use crate::constant;
use crate::formula::{Object, ObjectKind, Value};
use crate::model::Comm;
use crate::plan::{Arg, CType, Context, Op, Timing, Word};
use crate::problem::Result;

const REQUEST_AS: Field = Field::new(
    "request_as",
    "A name for the request, which a later step completes. Without it this step waits, and checks the result.",
)
.kind(FieldKind::Name);

pub const CALLS: &[Call] = &[
    Call::new("comm_dup", |cx| duplicate(cx, false), "The same groups and topology in a new context. Attributes are copied by their callbacks. Each step that makes a communicator checks its kind, size, rank and members.")
        .fields(&[&[COMM, AS]])
        .example(r#"{ call = "comm_dup", as = "c" },
    { call = "barrier", comm = "c" },"#),
    Call::new("comm_dup_with_info", |cx| duplicate(cx, false), "`comm_dup`, with hints.")
        .fields(&[&[COMM, HINTS, AS]])
        .example(r#"{ call = "info_create", as = "hints" },
    { call = "comm_dup_with_info", info = "hints", as = "c" },"#),
    Call::new("comm_idup", |cx| duplicate(cx, true), "`comm_dup`, nonblocking.")
        .fields(&[&[COMM, AS, REQUEST_AS]])
        .example(r#"{ call = "comm_idup", as = "c", request_as = "r" },
    { call = "wait", request = "r" },
    { call = "barrier", comm = "c" },"#),
    Call::new("comm_idup_with_info", |cx| duplicate(cx, true), "`comm_idup`, with hints.")
        .fields(&[&[COMM, HINTS, AS, REQUEST_AS]])
        .example(r#"{ call = "comm_idup_with_info", as = "c" },"#),
];

fn duplicate(cx: &mut Context, nonblocking: bool) -> Result<()> {
    let mut call = Construction::new(cx)?;
    if cx.has(&HINTS) {
        call.args.push(info::hints(cx)?.into());
    }
    let Comm { local, remote, topology, .. } = (*call.parent).clone();
    let made = call.add_result(cx, Some(Members { local, remote, topology }));
    let request = nonblocking.then(|| cx.new_var());
    call.args
        .extend(request.map(|var| Arg::create(var, CType::REQUEST, constant!("request_null"))));
    let effect = call.effect(cx, request.map_or(Timing::Blocking, Timing::Request));
    let Arg::Word(original) = call.args[0].clone() else { unreachable!("`comm` comes first") };
    let copy = (CType::COMM, made.as_ref().map_or(NULL.into(), |made| Word::Var(made.1)));
    let callbacks = attributes::copy_all(cx, &(CType::COMM, original), &copy)?;
    cx.emit(Op { callbacks, ..cx.own_op(call.args, effect) });
    let Some((comm, var)) = made else { return Ok(()) };
    attributes::name_copy(cx, &copy, &Value::Comm(comm.clone()));
    if let Some(request) = request {
        requests::open(cx, request, None, false)?;
        cx.state_mut().communicators.requests.insert(var, request);
        cx.bind_to(&REQUEST_AS, Value::Object(Object { kind: ObjectKind::Request, var: request }));
    }
    adopt(cx, &comm, var);
    match request {
        Some(_) if cx.has(&REQUEST_AS) => return Ok(()),
        Some(request) => requests::wait(cx, request, Default::default())?,
        None => {}
    }
    verify(cx, &comm, var)
}
