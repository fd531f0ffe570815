//! Steps that make no MPI call.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::buffers::{Direction, read_named, streams_of, within_limit};
use super::fields::{AS, BUFFER, COUNT, DATA, OFFSET, TYPE};
use super::{Call, Needs};
use crate::formula::Value;
use crate::model::random::mix;
use crate::model::{Block, Content, Datatype, NamedBuffer};
use crate::plan::{Context, Effect, Mark};
use crate::problem::Result;

const EXAMPLE: &str = r#"
    { call = "buffer", type = "double", count = 4, data = "0.5 * i", as = "x" },
    { call = "bcast", root = 0, buffer = "x", type = "double", count = 4 },
    { call = "compute", buffer = "x", data = "x[i] + rank" },
    { call = "allreduce", op = "sum", send_buffer = "x", type = "double", count = 4, result = "i + 1" },
"#;

pub const CALLS: &[Call] = &[
    Call::new(
        "buffer",
        buffer,
        "Makes an array of a predefined type that calls can share. Formulas read it as `x[i]`.",
    )
    .fields(&[&[TYPE.required(), COUNT.required(), DATA, OFFSET, AS.required()]])
    .needs(Needs::NO_FUNCTION.and(Needs::PEERS))
    .example(EXAMPLE),
    Call::new("compute", compute, "Sets every element of a named buffer.")
        .fields(&[&[BUFFER.required(), DATA.required()]])
        .needs(Needs::NO_FUNCTION)
        .example(EXAMPLE),
    Call::new(
        "read_counters",
        read_counters,
        "Takes this rank's second reading of the counters now, not at the end of the case.",
    )
    .needs(Needs::NO_FUNCTION)
    .example(r#"{ call = "barrier" }, { call = "read_counters" }, { call = "barrier" },"#),
];

fn buffer(cx: &mut Context) -> Result<()> {
    let predefined = |value: &Value| {
        value.datatype()?.as_predefined().ok_or_else(|| value.is_not("a predefined type"))
    };
    let basic = cx.get(&TYPE, predefined)?;
    let whole = Block::new(0, cx.get(&COUNT, Value::natural)? as i64, Datatype::predefined(basic))?;
    let length = whole.stream_bytes();
    within_limit(cx, length as u64)?;
    cx.spend(length / 1024)?;
    let var = cx.new_var();
    let bytes = match cx.has(&DATA) {
        true => streams_of(cx, &DATA, &[whole])?[0].to_vec(),
        false => Content::Pattern(mix(var.into(), cx.rank() as u64)).to_stream(&whole, length)?,
    };
    let offset = cx.optional(&OFFSET, Value::natural)?.unwrap_or(0) % 64;
    cx.act(Effect::Allocate { var, low: 0, high: length as i64, offset });
    let named = NamedBuffer { var, basic, bytes: RefCell::new(bytes), unknown: Cell::new(None) };
    cx.bind(Value::Buffer(Rc::new(named)));
    cx.state_mut().named_buffers.push(var);
    let unnamed = cx.discard_unnamed(cx.state().named_buffers.clone());
    cx.state_mut().named_buffers.retain(|var| !unnamed.contains(var));
    Ok(())
}

fn compute(cx: &mut Context) -> Result<()> {
    let named = read_named(cx, &BUFFER)?.expect("the field is required");
    super::requests::ensure_free(cx, &named, Direction::Recv)?;
    let whole = Block::new(0, named.length() as i64, Datatype::predefined(named.basic))?;
    named.bytes.replace(streams_of(cx, &DATA, &[whole])?[0].to_vec());
    named.unknown.set(None);
    Ok(())
}

fn read_counters(cx: &mut Context) -> Result<()> {
    cx.act(Effect::Mark(Mark::Read));
    Ok(())
}
