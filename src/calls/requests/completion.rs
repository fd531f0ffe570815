//! The Wait and Test calls.

use super::{IGNORE_STATUS, REQUEST, REQUESTS, close, ensure_status, is_active, listed, one};
use crate::calls::{Call, Field, Needs, partitioned};
use crate::formula::Value;
use crate::plan::{Arity, Awaited, Completion, Context, Effect, ExpectedError, Op, Var};
use crate::problem::{Result, refuse};

const FLAG: Field =
    Field::new("flag", "`false`: it must not be complete yet, however long it is polled.")
        .needs(Needs::ORDER);
const PENDING: Field =
    Field::new("pending", "Those of the requests that must not complete yet.").needs(Needs::ORDER);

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

pub const COMPLETIONS: &[Call] = &[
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
];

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
