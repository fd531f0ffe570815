//! Probes, and the receives of matched messages.

use std::rc::Rc;

use super::{SOURCE, TAG, read_receiving};
use crate::calls::buffers::{Direction, Signature, read_type};
use crate::calls::fields::*;
use crate::calls::requests::{IGNORE_STATUS, transfer};
use crate::calls::{Call, Field, Form, Needs};
use crate::constant;
use crate::formula::{ObjectKind, Value};
use crate::model::Comm;
use crate::plan::{Arg, CType, Context, Effect, Expect, Flow, Peer, Probe, Receiving, Var, Work};
use crate::problem::{Problem, Result, refuse};

const FLAG: Field =
    Field::new("flag", "`false`: a nonblocking probe must find nothing, however long it polls.")
        .needs(Needs::ORDER);
const UNIT: Field =
    TYPE.doc("The datatype in which the status is counted: the message's own.").default("byte");
const MESSAGE: Field = Field::new("message", "The message, from `mprobe`.").required();

const MATCHED_EXAMPLE: &str = r#"
    { call = "isend", dest = "1 - rank", type = "int", count = 3 },
    { call = "mprobe", source = "any_source", type = "int", as = "m" },
    { call = "mrecv", message = "m", type = "int", count = 3 },
    { call = "waitall" },
"#;

pub const CALLS: &[Call] = &[
    Call::new(
        "probe",
        |cx| probe(cx, false),
        "Waits for a message without receiving it; `iprobe` polls until it is there.",
    )
    .fields(&[&[SOURCE, TAG, COMM, UNIT, FLAG]])
    .forms(Form::NOT_PERSISTENT)
    .needs(Needs::NO_REQUEST)
    .example(
        r#"{ call = "isend", dest = "1 - rank", type = "int", count = 3 },
               { call = "probe", source = "1 - rank", type = "int" },
               { call = "recv", source = "1 - rank", type = "int", count = 3 },
               { call = "waitall" },"#,
    ),
    Call::new(
        "mprobe",
        |cx| probe(cx, true),
        "A probe that takes the message out of the matching.",
    )
    .fields(&[&[SOURCE, TAG, COMM, UNIT, FLAG, AS]])
    .forms(Form::NOT_PERSISTENT)
    .example(MATCHED_EXAMPLE),
    Call::new("mrecv", mrecv, "Receives a message that `mprobe` took.")
        .fields(&[&[MESSAGE], ONE_BUFFER, OUTPUT, &[IGNORE_STATUS]])
        .forms(Form::NOT_PERSISTENT)
        .example(MATCHED_EXAMPLE),
];

/// By variable, the messages that are matched and not yet received.
pub type Matched = rustc_hash::FxHashMap<Var, (Rc<Comm>, Receiving)>;

fn probe(cx: &mut Context, matches: bool) -> Result<()> {
    let (comm, handle) = cx.comm(&COMM)?;
    let (mut wanted, [source, tag]) = read_receiving(cx, &comm, &TAG)?;
    let polls = cx.function.form == Form::Nonblocking;
    let finds = cx.optional(&FLAG, Value::truth)?.unwrap_or(true);
    if !finds && (!polls || wanted.source == Peer::Null) {
        refuse!("only a nonblocking probe for a real source can find nothing");
    }
    let mut args = vec![source.into(), tag.into(), handle.into()];
    args.extend(polls.then(|| Arg::flag(finds)));
    if matches {
        let var = cx.new_var();
        let expect = match wanted.source {
            _ if !finds => Expect::Any,
            Peer::Null => Expect::Is(constant!("message_no_proc").into()),
            _ => Expect::IsNot(constant!("message_null").into()),
        };
        args.push(Arg::Variable { var, ctype: CType::MESSAGE, expect, last_use: !finds });
        if finds {
            wanted.message = Some(var);
            cx.state_mut().matched.insert(var, (comm.clone(), wanted));
            cx.bind_object(ObjectKind::Message, var);
            cx.keep(var, |_| {
                Err(Problem::new("this message is never received").hint("add an `mrecv`"))
            });
        }
    }
    args.push(Arg::Status);
    let probe = Probe { comm, wanted, polls, finds, unit: read_type(cx, &UNIT, None)? };
    cx.call(args, if cx.doomed() { Effect::None } else { Effect::Probe(probe) });
    Ok(())
}

fn mrecv(cx: &mut Context) -> Result<()> {
    let var = cx.object(&MESSAGE, ObjectKind::Message)?;
    let (comm, receiving) = cx.state().matched[&var].clone();
    let signature = Signature::read(cx, Direction::Recv, None)?;
    let recv = Some(signature.buffer(cx, Direction::Recv)?);
    if !cx.doomed() {
        cx.forget(var);
        cx.state_mut().matched.remove(&var);
    }
    let [count, datatype] = signature.args();
    let args = vec![
        Arg::RecvBuffer,
        count,
        datatype,
        Arg::release(var, CType::MESSAGE, constant!("message_null")),
    ];
    let work = Work::without_data(cx.span.clone(), comm, Flow::Messages(None, Some(receiving)));
    transfer(cx, args, Work { recv, ..work })
}
