//! The reduction of two buffers of one process.

use super::operations::{OP, read_operation};
use crate::calls::buffers::{Direction, Signature, streams_of};
use crate::calls::fields::*;
use crate::calls::{Call, Field, local};
use crate::model::{Content, Operand};
use crate::plan::{Arg, Context, Input};
use crate::problem::Result;

const INOUT: Field =
    Field::new("inout_data", "`data`, for the right operand, which the result replaces.")
        .of(&["i"]);

pub const CALLS: &[Call] =
    &[Call::new("reduce_local", reduce_local, "Combines an input into a second buffer.")
        .fields(&[&[OP, TYPE.required(), COUNT.required(), DATA, INOUT, OFFSET, LARGE], OUTPUT])
        .example(r#"{ call = "reduce_local", op = "sum", type = "int", count = 3 },"#)];

fn reduce_local(cx: &mut Context) -> Result<()> {
    let signature = Signature::read(cx, Direction::Send, None)?;
    let (operation, handle) = read_operation(cx, &signature.datatype)?;
    let (send, recv) =
        (signature.buffer(cx, Direction::Send)?, signature.buffer(cx, Direction::Recv)?);
    let (block, key) = (signature.block(0)?, local::fresh_key(cx));
    let mut operand = |field: &Field, rank| match cx.has(field) {
        true => Ok(streams_of(cx, field, std::slice::from_ref(&block))?.remove(0)),
        false => {
            let operand = Operand { key, operation: operation.clone(), rank, ranks: 2 };
            local::stream_of(cx, &Content::Operand(operand), &block)
        }
    };
    let (left, right) = (operand(&DATA, 0)?, operand(&INOUT, 1)?);
    let mut args = vec![Arg::SendBuffer, Arg::RecvBuffer];
    args.extend(signature.args().into_iter().chain([handle.into()]));
    let (send, recv) = (local::holding(send, &left), (recv, Input::Combined(right)));
    local::call(cx, Some(operation), args, Some(send), Some(recv))
}
