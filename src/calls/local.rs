//! Calls that work on buffers within one process, so that the planner knows all their data.

use std::rc::Rc;

use super::buffers::{Direction, Signature, plain_buffer};
use super::datatypes::from_bottom;
use crate::constant;
use crate::formula::Value;
use crate::model::random::mix;
use crate::model::{Block, Content, Operation, Shape};
use crate::plan::{Arg, Buffer, Collective, Context, Effect, Flow, Input, Timing, Work};
use crate::problem::Result;

/// A key for default data that no other step or rank has.
pub fn fresh_key(cx: &mut Context) -> u64 {
    mix(cx.new_var().into(), cx.rank() as u64)
}

pub fn stream_of(cx: &Context, content: &Content, block: &Block) -> Result<Rc<[u8]>> {
    cx.spend(block.stream_bytes() / 256)?;
    content.to_stream(block, block.stream_bytes()).map(Rc::from)
}

/// The step's input buffer, and its stream.
pub fn input(cx: &mut Context, signature: &Signature) -> Result<(Buffer, Rc<[u8]>)> {
    let buffer = signature.buffer(cx, Direction::Send)?;
    let stream = match &buffer.stated {
        Some(stated) => stated[0].clone(),
        None => {
            let content = Content::Pattern(fresh_key(cx));
            stream_of(cx, &content, &buffer.layout.blocks[0])?
        }
    };
    Ok((holding(buffer, &stream), stream))
}

pub fn holding(buffer: Buffer, stream: &Rc<[u8]>) -> Buffer {
    Buffer { stated: Some(vec![stream.clone()]), ..buffer }
}

pub fn bytes(cx: &Context, displacement: i64, length: usize) -> Result<Buffer> {
    let byte = Value::from_constant(constant!("byte")).datatype()?;
    let block = Block::new(displacement.into(), length as i64, byte)?;
    plain_buffer(cx, vec![block], constant!("byte").into())
}

/// What a buffer that the call only writes must come to hold.
pub fn output(buffer: Buffer, after: Rc<[u8]>) -> Option<(Buffer, Input)> {
    Some((buffer, Input::Known(after)))
}

/// Emits a call with these buffers. To the model it is a collective call on `self`.
pub fn call(
    cx: &mut Context,
    operation: Option<Operation>,
    mut args: Vec<Arg>,
    send: Option<Buffer>,
    recv: Option<(Buffer, Input)>,
) -> Result<()> {
    let (comm, (recv, input)) = (cx.shape(Shape::Alone)?.0, recv.unzip());
    let inputs = input.into_iter().collect();
    let flow = Flow::Collective(Collective { inputs, operation, ..Collective::plain(&comm) });
    let mut work = Work { send, recv, ..Work::without_data(cx.span.clone(), comm, flow) };
    from_bottom(cx, &mut args, &mut work)?;
    let timing = if cx.doomed() { Timing::Refused } else { Timing::Blocking };
    cx.call(args, Effect::Transfer(Rc::new(work), timing));
    Ok(())
}
