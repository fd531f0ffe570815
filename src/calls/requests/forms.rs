//! The blocking, the nonblocking and the persistent form of a call that moves data.

use std::rc::Rc;

use super::{IGNORE_STATUS, STARTS, ensure_status, free, open, start, wait};
use crate::calls::{Form, datatypes, point_to_point};
use crate::constant;
use crate::formula::Value;
use crate::plan::{Arg, CType, Context, Effect, Flow, Timing, Work};
use crate::problem::{Problem, Result, refuse};

/// Adds what the step's form needs to a call's arguments, and emits it.
pub fn transfer(cx: &mut Context, mut args: Vec<Arg>, mut work: Work) -> Result<()> {
    datatypes::from_bottom(cx, &mut args, &mut work)?;
    // A step may free the type before the status is counted in it.
    if let (Flow::Messages(..), Some(recv)) = (&work.flow, &mut work.recv)
        && let Some(owner) = &recv.layout.blocks[0].datatype.owner
        && cx.function.form != Form::Blocking
    {
        recv.datatype = cx.datatype(&owner.written);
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
