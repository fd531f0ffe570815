//! Partitioned communication.
//!
//! To the model, each matching pair of requests has a communicator of its own, and each round is
//! one message that leaves when its last partition is ready.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::buffers::{Direction, Signature, read_type};
use super::fields::*;
use super::point_to_point::{DEST, SOURCE, TAG, read_peer, read_tag};
use super::requests::{self, REQUEST};
use super::{Call, Field, Needs};
use crate::constant;
use crate::formula::Value;
use crate::model::random::{mix, mix_text};
use crate::model::{Channel, Comm, Ledger};
use crate::plan::{
    Arg, CType, Context, Effect, Flow, Peer, Receiving, SendMode, Sending, Timing, Var, Word, Work,
};
use crate::problem::{Problem, Result, refuse};

const PARTITIONS: Field = Field::new("partitions", "The number of partitions.").required();
const PARTITION: Field = Field::new("partition", "The partition, from 0.").required();
const LOW: Field = Field::new("low", "The first partition.").required();
const HIGH: Field = Field::new("high", "The last partition, which is included.").required();
const FLAG: Field =
    Field::new("flag", "`false`: it must not have arrived, since no partition is ready yet.")
        .needs(Needs::ORDER);
const BOTH: &[Field] = &[
    PARTITIONS,
    TYPE.required(),
    COUNT.required().doc("The elements in each partition."),
    TAG,
    COMM,
    OFFSET,
    AS,
];

const MOST_PARTITIONS: i64 = 1 << 24;

const EXAMPLE: &str = r#"
    { call = "psend_init", dest = "1 - rank", partitions = 4, type = "int", count = 3, as = "s" },
    { call = "precv_init", source = "1 - rank", partitions = 4, type = "int", count = 3, as = "r" },
    { call = "startall" },
    { call = "pready", request = "s", partition = 3 },
    { call = "pready_range", request = "s", low = 1, high = 2 },
    { call = "pready_list", request = "s", partitions = [0] },
    { call = "parrived", request = "r", partition = 1 },
    { call = "waitall" },
"#;

pub const CALLS: &[Call] = &[
    Call::new("psend_init", |cx| init(cx, Direction::Send), "A partitioned send. Its data is written after each `start`, just before the first partition is marked ready.")
        .fields(&[&[DEST], BOTH, &[DATA]])
        .example(EXAMPLE),
    Call::new("precv_init", |cx| init(cx, Direction::Recv), "A partitioned receive. It matches sends in the order of their `psend_init`, and must be just as long.")
        .fields(&[&[SOURCE.doc("The sender's rank, or `proc_null`.")], BOTH, OUTPUT])
        .example(EXAMPLE),
    Call::new("pready", ready_one, "Marks a partition ready.").fields(&[&[REQUEST, PARTITION]]).example(EXAMPLE),
    Call::new("pready_range", ready_range, "Marks adjacent partitions ready.").fields(&[&[REQUEST, LOW, HIGH]]).example(EXAMPLE),
    Call::new("pready_list", ready_list, "Marks the listed partitions ready.")
        .fields(&[&[REQUEST, PARTITIONS.doc("A list of partitions.")]])
        .example(EXAMPLE),
    Call::new("parrived", arrived, "Polls until a partition has arrived, and checks its data. A library may wait with that until all are ready.")
        .fields(&[&[REQUEST, PARTITION, FLAG]])
        .example(EXAMPLE),
];

#[derive(Default)]
pub struct Partitioned {
    /// Numbers the requests as if they were messages, since they match like those.
    pub made: Ledger,
    requests: FxHashMap<Var, Request>,
}

impl Partitioned {
    /// Gives the request's communicator, if this rank has no other use for it.
    pub fn forget(&mut self, request: Var) -> Option<u64> {
        let Request { comm, is_to_self, .. } = self.requests.remove(&request)?;
        let is_shared = is_to_self && self.requests.values().any(|other| other.comm == comm);
        (!is_shared).then_some(comm)
    }
}

struct Request {
    comm: u64,
    is_to_self: bool,
    sends: bool,
    partitions: usize,
    partition_bytes: usize,
    /// Of a send that is started, until all its partitions are ready.
    round: Option<Round>,
}

struct Round {
    work: Rc<Work>,
    ready: Vec<bool>,
    missing: usize,
}

fn init(cx: &mut Context, direction: Direction) -> Result<()> {
    let ((comm, handle), sends) = (cx.comm(&COMM)?, direction == Direction::Send);
    let field = direction.pick(&DEST, &SOURCE);
    let ((peer, peer_word), (tag, tag_word)) =
        (read_peer(cx, field, &comm)?, read_tag(cx, &TAG, true)?);
    if peer == Peer::Any || tag.is_none() {
        cx.invalid(
            if tag.is_none() { &TAG } else { field },
            "a partitioned call takes no wildcard",
        )?;
    }
    let (partitions, count) = (cx.get(&PARTITIONS, Value::c_int)?, cx.get(&COUNT, Value::i64)?);
    if partitions > MOST_PARTITIONS {
        refuse!("a request may have {MOST_PARTITIONS} partitions at most");
    }
    if partitions < 1 || count < 0 {
        let field = if count < 0 { &COUNT } else { &PARTITIONS };
        cx.invalid(field, "this needs a partition or more, and a count from 0")?;
    }
    let (datatype, type_word) = read_type(cx, &TYPE, None)?;
    let whole =
        Signature { count: partitions.max(0).saturating_mul(count), datatype, handle: type_word };
    let mut buffer = whole.buffer(cx, direction)?;
    if let Some(owner) = &whole.datatype.owner {
        buffer.datatype = cx.datatype(&owner.written);
    }
    let partition_bytes = buffer.layout.blocks[0].stream_bytes() / partitions.max(1) as usize;

    let (mut id, mut is_to_self) = (mix_text(comm.id, "partitioned"), false);
    if let (Peer::Rank(peer), Some(tag), false) = (peer, tag, cx.doomed()) {
        let ends = (comm.world_rank() as u32, comm.peers().world_rank(peer) as u32);
        let (from, to) = if sends { ends } else { (ends.1, ends.0) };
        let (channel, made) =
            (Channel { comm: comm.id, from, to, tag }, &mut cx.state_mut().partitioned.made);
        let tally = if sends { made.sent(channel) } else { made.received(channel) };
        (id, is_to_self) = (mix(id, tally.key()), from == to);
        tally.advance();
    }
    let sending = Sending { dest: peer, tag: tag.unwrap_or(0), mode: SendMode::Standard };
    let receiving = Receiving { source: peer, tag, message: None };
    let flow = Flow::Messages(sends.then_some(sending), (!sends).then_some(receiving));
    let mut work =
        Work::without_data(cx.span.clone(), Rc::new(Comm { id, ..Comm::clone(&comm) }), flow);
    *direction.pick(&mut work.send, &mut work.recv) = Some(buffer);

    let (var, work, info) = (cx.new_var(), Rc::new(work), constant!("info_null").into());
    let words = [partitions.into(), count.into(), whole.handle, peer_word, tag_word, handle, info];
    let mut args = vec![direction.pick(Arg::SendBuffer, Arg::RecvBuffer)];
    args.extend(words.map(Arg::from));
    args.push(Arg::create(var, CType::REQUEST, constant!("request_null")));
    let timing = if cx.doomed() { Timing::Refused } else { Timing::Persistent(var) };
    cx.call(args, Effect::Transfer(work.clone(), timing));
    let partitions = partitions as usize;
    let request = Request { comm: id, is_to_self, sends, partitions, partition_bytes, round: None };
    cx.state_mut().partitioned.requests.insert(var, request);
    requests::open(cx, var, Some(work), true)
}

pub fn is_one(cx: &Context, var: Var) -> bool {
    cx.state().partitioned.requests.contains_key(&var)
}

pub fn is_send(cx: &Context, var: Var) -> bool {
    cx.state().partitioned.requests.get(&var).is_some_and(|request| request.sends)
}

/// Keeps the work of a send that is started until a partition is ready.
pub fn begin_round(cx: &mut Context, var: Var, work: Rc<Work>) -> Result<()> {
    let request = cx.state_mut().partitioned.requests.get_mut(&var).expect("a partitioned send");
    let missing = request.partitions;
    request.round = Some(Round { work, ready: vec![false; missing], missing });
    cx.spend(missing / 1024)
}

pub fn ensure_all_ready(cx: &Context, var: Var) -> Result<()> {
    let round =
        cx.state().partitioned.requests.get(&var).and_then(|request| request.round.as_ref());
    match round.and_then(|round| round.ready.iter().position(|ready| !ready)) {
        None => Ok(()),
        Some(partition) => Err(Problem::new(format!(
            "this would wait for ever: partition {partition} is not marked ready"
        ))),
    }
}

fn handle(var: Option<Var>) -> Arg {
    var.map_or(constant!("request_null").into(), Word::Var).into()
}

fn ready_one(cx: &mut Context) -> Result<()> {
    let partition = cx.get(&PARTITION, Value::c_int)?;
    ready(cx, &PARTITION, [partition].into_iter(), vec![partition.into()])
}

fn ready_range(cx: &mut Context) -> Result<()> {
    let (low, high) = (cx.get(&LOW, Value::c_int)?, cx.get(&HIGH, Value::c_int)?);
    if low > high {
        cx.invalid(&HIGH, "the range is empty")?;
    }
    ready(cx, &HIGH, low..=high, vec![low.into(), high.into()])
}

fn ready_list(cx: &mut Context) -> Result<()> {
    let listed = cx.get(&PARTITIONS, |list| list.one_or_each(Value::c_int))?;
    let array = Arg::Array(CType::Int, listed.iter().map(|one| Word::Int(*one)).collect());
    ready(cx, &PARTITIONS, listed.iter().copied(), vec![listed.len().into(), array])
}

fn ready(
    cx: &mut Context,
    field: &Field,
    partitions: impl Iterator<Item = i64>,
    mut args: Vec<Arg>,
) -> Result<()> {
    let var = requests::one(cx)?;
    args.push(handle(var));
    if cx.doomed() {
        cx.call(args, Effect::None);
        return Ok(());
    }
    let take = |var| Some((var, cx.state_mut().partitioned.requests.get_mut(&var)?.round.take()?));
    let Some((var, mut round)) = var.and_then(take) else {
        return Err(cx.blame(&REQUEST, "this is no started partitioned send with a partition left"));
    };
    let (all, before) = (round.ready.len(), round.missing);
    for partition in partitions {
        match usize::try_from(partition).ok().and_then(|at| round.ready.get_mut(at)) {
            None => {
                return Err(cx.blame(field, format!("there is no partition {partition} of {all}")));
            }
            Some(true) => {
                return Err(cx.blame(field, format!("partition {partition} is ready already")));
            }
            Some(ready) => *ready = true,
        }
        round.missing -= 1;
    }
    cx.spend((before - round.missing) / 64)?;
    if before == all && round.missing < all {
        cx.act(Effect::Start(vec![(var, round.work.clone())]));
    }
    if round.missing == 0 {
        cx.call(args, Effect::AllReady(var, round.work));
        return Ok(());
    }
    cx.call(args, Effect::None);
    cx.state_mut()
        .partitioned
        .requests
        .entry(var)
        .and_modify(|request| request.round = Some(round));
    Ok(())
}

fn arrived(cx: &mut Context) -> Result<()> {
    let (var, partition) = (requests::one(cx)?, cx.get(&PARTITION, Value::c_int)?);
    let (has, mut effect) = (cx.optional(&FLAG, Value::truth)?.unwrap_or(true), Effect::None);
    if let Some(var) = var.filter(|_| !cx.doomed()) {
        let request = cx.state().partitioned.requests.get(&var).filter(|request| !request.sends);
        let request =
            request.ok_or_else(|| cx.blame(&REQUEST, "this is no partitioned receive"))?;
        let Some(at) = usize::try_from(partition).ok().filter(|at| *at < request.partitions) else {
            let all = request.partitions;
            return Err(cx.blame(&PARTITION, format!("there is no partition {partition} of {all}")));
        };
        if requests::is_active(cx, var) {
            let bytes = at * request.partition_bytes..(at + 1) * request.partition_bytes;
            effect = Effect::Arrived { request: var, bytes: has.then_some(bytes) };
        }
    }
    if !has && matches!(effect, Effect::None) {
        cx.invalid(&FLAG, "on a request that is null or inactive, the flag is true")?;
    }
    cx.call(vec![handle(var), partition.into(), Arg::flag(has)], effect);
    Ok(())
}
