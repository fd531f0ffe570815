//! Turns a step's `type`, `count`, `data` and `buffer` fields into buffers.

use std::rc::Rc;

use super::Field;
use super::fields::*;
use crate::constant;
use crate::formula::Value;
use crate::model::{Basic, Block, Datatype, Layout, NamedBuffer};
use crate::plan::{Arg, Buffer, Context, Word};
use crate::problem::{Problem, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Send,
    Recv,
}

impl Direction {
    pub fn pick<T>(self, send: T, recv: T) -> T {
        if self == Self::Send { send } else { recv }
    }
}

/// A count and a datatype, as the model and as the library get them.
pub struct Signature {
    pub count: i64,
    pub datatype: Rc<Datatype>,
    pub handle: Word,
}

impl Signature {
    /// `peer` is for the calls whose fields are formulas of it, or lists.
    pub fn read(cx: &mut Context, direction: Direction, peer: Option<usize>) -> Result<Self> {
        let count =
            read_count(cx, cx.either(direction.pick(&SEND_COUNT, &RECV_COUNT), &COUNT), peer)?;
        let field = cx.either(direction.pick(&SEND_TYPE, &RECV_TYPE), &TYPE);
        let (datatype, handle) = read_type(cx, field, peer)?;
        Ok(Self { count, datatype, handle })
    }

    pub fn block(&self, displacement: i128) -> Result<Block> {
        Block::new(displacement, self.count, self.datatype.clone())
    }

    pub fn args(&self) -> [Arg; 2] {
        [self.count.into(), self.handle.clone().into()]
    }

    /// A buffer of just these elements.
    pub fn buffer(&self, cx: &mut Context, direction: Direction) -> Result<Buffer> {
        buffer(cx, direction, vec![self.block(0)?], self.handle.clone())
    }
}

/// A field's value for one peer. A list has an item for each.
pub fn for_peer<T>(
    cx: &mut Context,
    field: &Field,
    peer: Option<usize>,
    convert: impl FnOnce(&Value) -> Result<T>,
) -> Result<T> {
    cx.with(field, peer.as_slice(), |value| match (value, peer) {
        (Value::List(list), Some(peer)) => {
            let short = || Problem::new(format!("this list has no item for peer {peer}"));
            convert(list.items.get(peer).ok_or_else(short)?)
        }
        _ => convert(value),
    })
}

/// An `int`, or in a large-count call an `MPI_Count`.
pub fn read_integer(cx: &mut Context, field: &Field, peer: Option<usize>) -> Result<i64> {
    let large = cx.function.large;
    for_peer(cx, field, peer, |value| match large {
        true => value.i64(),
        false => value.int().and_then(|_| value.c_int().map_err(|p| p.hint("set `large = true`"))),
    })
}

pub fn read_count(cx: &mut Context, field: &Field, peer: Option<usize>) -> Result<i64> {
    let count = read_integer(cx, field, peer)?;
    if count < 0 {
        cx.invalid(field, format!("a count cannot be negative, and this is {count}"))?;
    }
    Ok(count)
}

/// For `datatype_null`, in a step that expects an error, the model goes on with the widest type.
pub fn read_type(
    cx: &mut Context,
    field: &Field,
    peer: Option<usize>,
) -> Result<(Rc<Datatype>, Word)> {
    let null = constant!("datatype_null");
    match for_peer(cx, field, peer, |v| if v.is(null) { Ok(None) } else { v.datatype().map(Some) })?
    {
        Some(datatype) => {
            super::datatypes::ensure_committed(cx, field, &datatype)?;
            Ok((datatype.clone(), cx.datatype(&datatype)))
        }
        None => {
            cx.invalid(field, "`datatype_null` is only valid where the call ignores the type")?;
            Ok((Value::from_constant(constant!("long_double_int")).datatype()?, null.into()))
        }
    }
}

/// Validates the layout, and adds the step's `data` or `result`, `offset` and named buffer.
pub fn buffer(
    cx: &mut Context,
    direction: Direction,
    blocks: Vec<Block>,
    datatype: Word,
) -> Result<Buffer> {
    let named = cx.either(direction.pick(&SEND_BUFFER, &RECV_BUFFER), &BUFFER);
    buffer_in(cx, named, direction, blocks, datatype)
}

/// The input of a call in place, which lies in the receive buffer.
pub fn buffer_in_place(cx: &mut Context, blocks: Vec<Block>, datatype: Word) -> Result<Buffer> {
    let named = cx.either(&RECV_BUFFER, &SEND_BUFFER);
    buffer_in(cx, named, Direction::Send, blocks, datatype)
}

/// One with none of the step's data, names or offset.
pub fn plain_buffer(cx: &Context, blocks: Vec<Block>, datatype: Word) -> Result<Buffer> {
    let layout = Layout::new(blocks);
    let streams = layout.blocks.iter().map(|block| block.stream_bytes() as u64);
    within_limit(cx, streams.fold(0, u64::saturating_add).max((layout.high - layout.low) as u64))?;
    let (stated, tolerance, offset, home, named) = Default::default();
    Ok(Buffer { layout, datatype, stated, tolerance, offset, home, named })
}

fn buffer_in(
    cx: &mut Context,
    named: &Field,
    direction: Direction,
    blocks: Vec<Block>,
    datatype: Word,
) -> Result<Buffer> {
    let Buffer { layout, datatype, .. } = plain_buffer(cx, blocks, datatype)?;
    let scattered = layout.blocks.iter().filter(|block| !block.datatype.dense);
    let runs =
        scattered.map(|block| (block.count * block.datatype.elements) as usize).sum::<usize>();
    cx.spend(layout.blocks.len() / 8 + runs / 32)?;
    if direction == Direction::Recv && !cx.doomed() && layout.overlaps() {
        return Err(Problem::new("two elements of the receive buffer overlap")
            .hint("a type or displacements that name a byte twice can only be sent from"));
    }
    let field = direction.pick(&DATA, &RESULT);
    let mut stated =
        if cx.has(field) { Some(streams_of(cx, field, &layout.blocks)?) } else { None };
    let named = named_buffer(cx, named, direction, &layout)?;
    if direction == Direction::Send && named.is_none() && !cx.doomed() && layout.overlaps() {
        return Err(Problem::new(
            "two elements to send overlap, so they cannot each have their own value",
        )
        .hint("send from a named buffer, made by a `buffer` step"));
    }
    if let (Some(named), Direction::Send) = (&named, direction) {
        if stated.is_some() {
            return Err(
                cx.blame(&DATA, "the data comes from the named buffer; set it with `compute`")
            );
        }
        stated = Some(snapshot(named, &layout)?);
    }
    Ok(Buffer {
        layout,
        datatype,
        stated,
        tolerance: cx.optional(&TOLERANCE, Value::float)?.unwrap_or(0.0),
        offset: cx.optional(&OFFSET, Value::natural)?.unwrap_or(0) % 64,
        home: named.as_ref().map(|named| named.var),
        named,
    })
}

pub fn within_limit(cx: &Context, bytes: u64) -> Result<()> {
    let limit = cx.limits().bytes;
    if bytes > limit {
        return Err(Problem::new(format!(
            "this needs {bytes} bytes of buffers; the limit is {limit}"
        ))
        .hint("raise the limit with `--max-bytes`"));
    }
    Ok(())
}

/// What each block of a named buffer holds now.
pub fn snapshot(named: &NamedBuffer, layout: &Layout) -> Result<Vec<Rc<[u8]>>> {
    named.readable_length()?;
    Ok(layout.blocks.iter().map(|block| named.gather(block)).collect())
}

/// Evaluates `data` or `result` for each block. `i` runs on from one block to the next.
pub fn streams_of(cx: &mut Context, field: &Field, blocks: &[Block]) -> Result<Vec<Rc<[u8]>>> {
    let mut index = 0;
    let mut streams = Vec::new();
    for (peer, block) in blocks.iter().enumerate() {
        cx.spend((block.count * block.datatype.elements) as usize / 8)?;
        let (mut stream, mut result) = (vec![0; block.stream_bytes()], Ok(()));
        block.for_each_run(|run, offset| {
            for element in stream[offset..][..run.bytes()].chunks_exact_mut(run.basic.extent()) {
                if result.is_ok() {
                    result =
                        cx.with(field, &[index, peer], |v| store(v, index, run.basic, element));
                }
                index += 1;
            }
        });
        streams.push(result.map(|()| stream.into())?);
    }
    Ok(streams)
}

fn store(value: &Value, index: usize, basic: Basic, element: &mut [u8]) -> Result<()> {
    let item = match value {
        Value::List(list)
            if basic.second().is_none() || matches!(list.items.first(), Some(Value::List(_))) =>
        {
            list.items
                .get(index)
                .ok_or_else(|| Problem::new(format!("this list has no element {index}")))?
        }
        single => single,
    };
    basic.write(item.to_element(basic)?, element);
    Ok(())
}

pub fn read_named(cx: &mut Context, field: &Field) -> Result<Option<Rc<NamedBuffer>>> {
    cx.optional(field, |value| match value {
        Value::Buffer(named) => Ok(named.clone()),
        other => Err(other.is_not("a buffer from a `buffer` step")),
    })
}

fn named_buffer(
    cx: &mut Context,
    field: &Field,
    direction: Direction,
    layout: &Layout,
) -> Result<Option<Rc<NamedBuffer>>> {
    let Some(named) = read_named(cx, field)? else { return Ok(None) };
    let (basic, bytes) = (named.basic, named.bytes.borrow().len() as i64);
    let mut used = layout.blocks.iter().filter(|block| block.stream_bytes() > 0);
    if let Some(block) = used.find(|block| block.datatype.uniform != Some(basic)) {
        return Err(cx.blame(
            field,
            format!("this buffer holds `{}`, not `{}`", basic.name(), block.datatype),
        ));
    }
    let mut aligned = true;
    for block in &layout.blocks {
        block.for_each_run(|run, _| aligned &= run.displacement % basic.extent() as i64 == 0);
    }
    if layout.low < 0 || layout.high > bytes || !aligned {
        let (low, high) = (layout.low, layout.high);
        let message = format!(
            "the call uses bytes {low}..{high}, which are not whole elements of this buffer of {bytes}"
        );
        return Err(cx.blame(field, message));
    }
    cx.spend(bytes as usize / 1024)?;
    super::requests::ensure_free(cx, &named, direction)?;
    Ok(Some(named))
}
