//! Packing in the library's own format, which only unpacking or a receive can show to be right.

use std::rc::Rc;

use super::BOTTOM;
use crate::calls::buffers::{Direction, Signature, plain_buffer, within_limit};
use crate::calls::fields::*;
use crate::calls::point_to_point::{DEST, SOURCE, TAG, read_peer, read_tag};
use crate::calls::{Call, Field, Needs, local};
use crate::constant;
use crate::formula::{ObjectKind, Value};
use crate::model::{Basic, Block, Datatype};
use crate::plan::{
    Arg, CType, Context, Effect, Expect, Flow, Function, Op, Peer, Receiving, SendMode, Sending,
    Timing, Var, Word, Work,
};
use crate::problem::{Problem, Result, refuse};

const PACKED: Field = Field::new("packed", "A buffer that a `pack` step has made.");
const ROOM: Field = Field::new("room", "For a new buffer, the bytes to leave for later steps.");
const ITEMS: &[Field] = &[TYPE.required(), COUNT.required(), COMM, LARGE];

const EXAMPLE: &str = r#"
    { call = "pack_size", type = "int", count = 4 },
    { call = "pack", type = "vector(2, 1, 3, int)", count = 2, as = "p" },
    { call = "pack", packed = "p", type = "double", count = 1 },
    { call = "unpack", packed = "p", type = "int", count = 4 },
    { call = "unpack", packed = "p", type = "double", count = 1 },
"#;
const MESSAGES: &str = r#"
    { call = "pack", type = "int", count = 3, as = "p" },
    { call = "send_packed", packed = "p", dest = 1, if = "rank == 0" },
    { call = "recv_packed", source = 0, type = "int", count = 3, if = "rank == 1" },
"#;

pub const CALLS: &[Call] = &[
    Call::new("pack_size", size_step, "Asks for the room that `pack` may need.").fields(&[ITEMS]).example(EXAMPLE),
    Call::new("pack", pack, "Packs into a new buffer, or behind what `packed` holds. It gets just the room that `MPI_Pack_size` asks for, and the position must stay within that.")
        .fields(&[ITEMS, &[PACKED, ROOM, DATA, OFFSET, BOTTOM, AS]])
        .example(EXAMPLE),
    Call::new("unpack", unpack, "Unpacks the next elements, with any type of their signature. After the last, the position must be that of `pack`.")
        .fields(&[ITEMS, &[PACKED.required(), OFFSET, BOTTOM], OUTPUT])
        .example(EXAMPLE),
    Call::new("send_packed", send, "`MPI_Send` of all that a buffer holds, as `MPI_PACKED`. Any receive of its signature matches it.")
        .fields(&[&[PACKED.required(), DEST, TAG, COMM]])
        .needs(Needs::NO_FUNCTION.and(Needs::PEERS))
        .example(MESSAGES),
    Call::new("recv_packed", recv, "`MPI_Recv` of any message as `MPI_PACKED`, and `MPI_Unpack` of all of it.")
        .fields(&[&[SOURCE, TAG, COMM, TYPE.required(), COUNT.required()], OUTPUT])
        .needs(Needs::NO_FUNCTION)
        .example(MESSAGES),
];

pub struct Packed {
    comm: u64,
    /// Of `int` or of `MPI_Count` positions.
    ctype: CType,
    /// The positions behind what is packed, and behind what is unpacked.
    end: Word,
    cursor: Word,
    room: i64,
    signature: Vec<(Basic, usize)>,
    stream: Vec<u8>,
    /// In `stream`.
    unpacked: usize,
}

/// The standard sets no limit to `MPI_Pack_size`, but the memory must be there before it is known.
fn most_room(signature: &Signature) -> i64 {
    signature.count.max(0).saturating_mul(2 * signature.datatype.size).saturating_add(1024)
}

fn position_type(cx: &Context) -> CType {
    if cx.function.large { CType::Count } else { CType::Int }
}

fn ensure_fits(cx: &Context, bytes: i64) -> Result<()> {
    if bytes > i32::MAX.into() && !cx.function.large {
        refuse!("this much packed data needs `large = true`");
    }
    Ok(())
}

fn size_args(cx: &mut Context, signature: &Signature, comm: Word) -> Result<(Var, Vec<Arg>)> {
    ensure_fits(cx, most_room(signature))?;
    let (var, ctype) = (cx.new_var(), position_type(cx));
    let least = i64::from(signature.count > 0 && signature.datatype.size > 0);
    let expect = Expect::Between(least, most_room(signature));
    let size = Arg::Variable { var, ctype, expect, last_use: false };
    Ok((cx.discard(var), signature.args().into_iter().chain([comm.into(), size]).collect()))
}

fn size_step(cx: &mut Context) -> Result<()> {
    let (comm, signature) = (cx.comm(&COMM)?.1, Signature::read(cx, Direction::Send, None)?);
    let args = size_args(cx, &signature, comm)?.1;
    cx.call(args, Effect::None);
    Ok(())
}

fn allocate(cx: &mut Context, bytes: i64) -> Result<Var> {
    within_limit(cx, bytes as u64)?;
    ensure_fits(cx, bytes)?;
    let var = cx.new_var();
    cx.act(Effect::Allocate { var, low: 0, high: bytes, offset: 0 });
    Ok(var)
}

/// A new position that starts at `from`, and the argument by which a call moves it.
fn advancing(cx: &mut Context, from: &Word, expect: Expect) -> (Word, Arg) {
    let ctype = position_type(cx);
    let var = cx.sum(ctype, vec![from.clone()]);
    (Word::Var(var), Arg::Variable { var, ctype, expect, last_use: false })
}

/// The step's buffer, which must have been packed for the same communicator.
fn read_packed(cx: &mut Context, comm: u64) -> Result<Var> {
    let var = cx.get(&PACKED, |value| value.object(ObjectKind::Packed))?;
    let packed = &cx.state().datatypes.packed[&var];
    if packed.comm != comm {
        return Err(cx.blame(&PACKED, "this was packed for another communicator"));
    }
    if packed.ctype != position_type(cx) {
        return Err(cx.blame(&PACKED, "all steps on one buffer must agree on `large`"));
    }
    Ok(var)
}

fn packed_mut<'a>(cx: &'a mut Context, var: Var) -> &'a mut Packed {
    cx.state_mut().datatypes.packed.get_mut(&var).expect("a buffer lasts as long as its name")
}

fn pack(cx: &mut Context) -> Result<()> {
    const USUAL_ROOM: usize = 1 << 16;
    let ((comm, handle), signature) =
        (cx.comm(&COMM)?, Signature::read(cx, Direction::Send, None)?);
    let (input, stream) = local::input(cx, &signature)?;
    let var = match cx.has(&PACKED) {
        true => read_packed(cx, comm.id)?,
        false => {
            let later = cx.optional(&ROOM, Value::natural)?.unwrap_or(USUAL_ROOM) as i64;
            let room = most_room(&signature).saturating_add(later.saturating_mul(2));
            let (var, ctype) = (allocate(cx, room)?, position_type(cx));
            let (end, cursor, (signature, stream)) =
                (Word::Int(0), Word::Int(0), Default::default());
            let packed =
                Packed { comm: comm.id, ctype, end, cursor, room, signature, stream, unpacked: 0 };
            cx.state_mut().datatypes.packed.insert(var, packed);
            var
        }
    };
    let packed = packed_mut(cx, var);
    packed.room -= most_room(&signature);
    let (start, room) = (packed.end.clone(), packed.room);
    if room < 0 {
        return Err(
            Problem::new("this buffer has no room left").hint("give its first `pack` more `room`")
        );
    }
    let mut size = Word::Int(most_room(&signature));
    if !cx.doomed() {
        let (asked, args) = size_args(cx, &signature, handle.clone())?;
        cx.also(Function { name: "pack_size", ..cx.function }, args, Effect::None);
        size = Word::Var(asked);
    }
    let limit = cx.sum(position_type(cx), vec![start.clone(), size]);
    let limit = Word::Var(cx.discard(limit));
    let (end, position) = advancing(cx, &start, Expect::Within(start.clone(), limit.clone()));
    let mut args = vec![Arg::SendBuffer];
    args.extend(signature.args());
    args.extend([Word::Var(var).into(), limit.into(), position, handle.into()]);
    local::call(cx, None, args, Some(input), None)?;
    cx.discard_word(if cx.doomed() { &end } else { &start });
    if !cx.doomed() {
        let packed = packed_mut(cx, var);
        packed.end = end;
        packed.signature.extend(signature.datatype.signature(signature.count));
        packed.stream.extend(&*stream);
    }
    cx.bind_object(ObjectKind::Packed, var);
    for var in cx.discard_unnamed(cx.state().datatypes.packed.keys().copied().collect()) {
        let packed = cx.state_mut().datatypes.packed.remove(&var).expect("it was just listed");
        [packed.end, packed.cursor].iter().for_each(|position| cx.discard_word(position));
    }
    Ok(())
}

impl Packed {
    /// The elements from a byte of the stream on, one behind the other.
    fn elements(&self, mut skipped: usize) -> Result<Block> {
        let left = |(basic, count): &(Basic, usize)| {
            let bytes = count * basic.extent();
            let left = bytes.saturating_sub(skipped);
            skipped = skipped.saturating_sub(bytes);
            (left > 0).then(|| (*basic, left / basic.extent()))
        };
        let runs: Vec<_> = self.signature.iter().filter_map(left).collect();
        Block::new(0, 1, Datatype::of_signature(&runs)?)
    }
}

fn unpack(cx: &mut Context) -> Result<()> {
    let ((comm, handle), signature) =
        (cx.comm(&COMM)?, Signature::read(cx, Direction::Recv, None)?);
    let (var, buffer) = (read_packed(cx, comm.id)?, signature.buffer(cx, Direction::Recv)?);
    let (packed, block) = (&cx.state().datatypes.packed[&var], &buffer.layout.blocks[0]);
    cx.spend(packed.signature.len() / 8 + block.stream_bytes() / 1024)?;
    let rest = &packed.stream[packed.unpacked..];
    if !block.is_prefix_of(&packed.elements(packed.unpacked)?) {
        cx.invalid(&TYPE, format!("what comes next in the buffer is not {block}"))?;
    }
    let stream: Rc<[u8]> = rest[..block.stream_bytes().min(rest.len())].into();
    let (start, end) = (packed.cursor.clone(), packed.end.clone());
    let expect = match !stream.is_empty() && stream.len() == rest.len() {
        true => Expect::Is(end.clone()),
        false => Expect::Within(start.clone(), end.clone()),
    };
    let (cursor, position) = advancing(cx, &start, expect);
    cx.discard_word(if cx.doomed() { &cursor } else { &start });
    if !cx.doomed() {
        let packed = packed_mut(cx, var);
        (packed.cursor, packed.unpacked) = (cursor, packed.unpacked + stream.len());
    }
    let mut args = vec![Word::Var(var).into(), end.into(), position, Arg::RecvBuffer];
    args.extend(signature.args().into_iter().chain([handle.into()]));
    local::call(cx, None, args, None, local::output(buffer, stream))
}

/// The model sends the elements themselves, and the library their packed form.
fn send(cx: &mut Context) -> Result<()> {
    let (comm, handle) = cx.comm(&COMM)?;
    let ((dest, dest_word), (tag, tag_word)) =
        (read_peer(cx, &DEST, &comm)?, read_tag(cx, &TAG, false)?);
    let var = read_packed(cx, comm.id)?;
    let (packed, datatype) = (&cx.state().datatypes.packed[&var], Word::from(constant!("packed")));
    cx.spend(packed.signature.len() / 8 + packed.stream.len() / 1024)?;
    let elements = plain_buffer(cx, vec![packed.elements(0)?], datatype.clone())?;
    let send = Some(local::holding(elements, &packed.stream[..].into()));
    let args = [Word::Var(var), packed.end.clone(), datatype, dest_word, tag_word, handle];
    let sending = Sending { dest, tag: tag.unwrap_or(0), mode: SendMode::Standard };
    let work = Work::without_data(cx.span.clone(), comm, Flow::Messages(Some(sending), None));
    let effect = Effect::Transfer(Rc::new(Work { send, ..work }), Timing::Blocking);
    cx.also("send", args.map(Arg::from).into(), effect);
    Ok(())
}

/// To the model, the message arrives as it is unpacked.
fn recv(cx: &mut Context) -> Result<()> {
    let ((comm, handle), signature) =
        (cx.comm(&COMM)?, Signature::read(cx, Direction::Recv, None)?);
    let ((source, from), (tag, tag_word)) =
        (read_peer(cx, &SOURCE, &comm)?, read_tag(cx, &TAG, true)?);
    if !matches!(source, Peer::Rank(_)) || tag.is_none() {
        refuse!("`recv_packed` needs a rank and a tag");
    }
    let (recv, room) = (Some(signature.buffer(cx, Direction::Recv)?), most_room(&signature));
    let (memory, status) = (Word::Var(allocate(cx, room)?), crate::calls::statuses::allocate(cx));
    let packed = Word::from(constant!("packed"));
    let args = [
        memory.clone(),
        room.into(),
        packed.clone(),
        from,
        tag_word,
        handle.clone(),
        status.clone(),
    ];
    cx.also("recv", args.map(Arg::from).into(), Effect::None);
    let (length, expect) = (cx.new_var(), Expect::Between(0, room));
    let count = Arg::Variable { var: length, ctype: CType::Int, expect, last_use: false };
    cx.also("get_count", vec![status.into(), packed.into(), count], Effect::None);
    let (end, position) = advancing(cx, &Word::Int(0), Expect::Is(Word::Var(length)));
    [&memory, &Word::Var(length), &end].into_iter().for_each(|word| cx.discard_word(word));
    let mut args = vec![memory.into(), Word::Var(length).into(), position, Arg::RecvBuffer];
    args.extend(signature.args().into_iter().chain([handle.into()]));
    let flow = Flow::Messages(None, Some(Receiving { source, tag, message: None }));
    let work = Work { recv, ..Work::without_data(cx.span.clone(), comm, flow) };
    let effect = Effect::Transfer(Rc::new(work), Timing::Blocking);
    cx.emit(Op::new(cx.span.clone(), Some("unpack".into()), args, effect));
    Ok(())
}
