//! The collectives that move data without combining it.

use super::side::{RECV_DISPL, SEND_DISPL, Side, Spread, TYPED, VARIED, ignored, in_place_args};
use super::{COMMON, Draft, IN_PLACE, ROOT};
use crate::calls::buffers::Direction::{Recv, Send};
use crate::calls::buffers::{Signature, plain_buffer, read_integer};
use crate::calls::datatypes::BOTTOM;
use crate::calls::fields::*;
use crate::calls::requests::STARTS;
use crate::calls::{Call, Form};
use crate::constant;
use crate::plan::{Arg, Buffer, Context, Input};
use crate::problem::Result;

macro_rules! moving {
    ($name:literal, $lower:ident($spread:ident), ($own:expr, $signatures:expr), $doc:literal, $example:literal) => {
        Call::new($name, |cx| $lower(cx, Spread::$spread), $doc)
            .fields(&[$own, $signatures, &[IN_PLACE], COMMON, TWO_BUFFERS])
            .forms(Form::ALL)
            .example(concat!("{ call = \"", $name, "\", ", $example, " },"))
    };
}

pub const CALLS: &[Call] = &[
    Call::new("barrier", barrier, "No process leaves before all have entered.")
        .fields(&[&[COMM, STARTS]])
        .forms(Form::ALL)
        .example(r#"{ call = "barrier" },"#),
    Call::new("bcast", bcast, "The root's data goes to all.")
        .fields(&[&[ROOT, BOTTOM], ONE_BUFFER, COMMON])
        .forms(Form::ALL)
        .example(r#"{ call = "bcast", root = 0, type = "vector(4, 1, 2, double)", count = 3 },"#),
    moving!(
        "gather",
        gather(Even),
        (&[ROOT], TWO_SIGNATURES),
        "The root gets a block from each.",
        r#"root = 1, type = "int", count = 3"#
    ),
    moving!(
        "gatherv",
        gather(Varied),
        (&[ROOT, RECV_DISPL], VARIED),
        "`gather`, with blocks of any size and place.",
        r#"root = 1, type = "int", count = "peer + 1", recv_displ = "8 - 4 * peer""#
    ),
    moving!(
        "scatter",
        scatter(Even),
        (&[ROOT], TWO_SIGNATURES),
        "Each gets a block from the root.",
        r#"root = 1, type = "int", count = 3"#
    ),
    moving!(
        "scatterv",
        scatter(Varied),
        (&[ROOT, SEND_DISPL], VARIED),
        "`scatter`, with blocks of any size and place.",
        r#"root = 1, type = "int", count = "peer + 1""#
    ),
    moving!(
        "allgather",
        allgather(Even),
        (&[], TWO_SIGNATURES),
        "Each gets a block from each.",
        r#"type = "int", count = 3, in_place = true"#
    ),
    moving!(
        "allgatherv",
        allgather(Varied),
        (&[RECV_DISPL], VARIED),
        "`allgather`, with blocks of any size and place.",
        r#"type = "int", count = [3, 0]"#
    ),
    moving!(
        "alltoall",
        alltoall(Even),
        (&[], TWO_SIGNATURES),
        "Each gets its own block from each.",
        r#"send_type = "contiguous(3, int)", send_count = 1, recv_type = "int", recv_count = 3"#
    ),
    moving!(
        "alltoallv",
        alltoall(Varied),
        (&[SEND_DISPL, RECV_DISPL], VARIED),
        "`alltoall`, with blocks of any size and place.",
        r#"type = "int", send_count = "peer + 1", recv_count = "rank + 1""#
    ),
    moving!(
        "alltoallw",
        alltoall(Typed),
        (&[SEND_DISPL, RECV_DISPL], TYPED),
        "`alltoallv`, with a type for each block.",
        r#"type = "peer == rank ? int : double", count = 2"#
    ),
];

fn barrier(cx: &mut Context) -> Result<()> {
    let mut draft = Draft::new(cx)?;
    draft.collective.synchronizes = true;
    draft.finish(cx)
}

fn bcast(cx: &mut Context) -> Result<()> {
    let mut draft = Draft::new(cx)?;
    let role = draft.role(cx)?;
    match role.spoke {
        _ if role.hub => {
            draft.send = Side::read(cx, Send, Spread::One(None), 1)?.pass(cx, &mut draft.args)?
        }
        Some(from) => {
            draft.recv = Side::read(cx, Recv, Spread::One(None), 1)?.pass(cx, &mut draft.args)?;
            draft.collective.inputs.push(Input::Block { from, block: 0 });
        }
        None => {
            draft.args = ignored(cx, Recv, Spread::One(None))?;
            draft.recv = idle_buffer(cx)?;
            if draft.recv.is_some() {
                draft.args[0] = Arg::RecvBuffer;
                draft.collective.inputs.push(Input::Untouched);
            }
        }
    }
    draft.args.push(role.root.into());
    draft.finish(cx)
}

/// For the root's fellows on an intercommunicator. The standard does not say that their one buffer
/// is ignored, so they pass a real one, which must stay as it is.
fn idle_buffer(cx: &mut Context) -> Result<Option<Buffer>> {
    let is_typed = cx.get(&TYPE, |value| Ok(!value.is(constant!("datatype_null"))))?;
    if !is_typed || read_integer(cx, &COUNT, None)? <= 0 {
        return Ok(None);
    }
    let signature = Signature::read(cx, Recv, None)?;
    plain_buffer(cx, vec![signature.block(0)?], signature.handle).map(Some)
}

/// The side with one block that faces a side spread like this.
fn single(draft: &Draft, spread: Spread) -> Spread {
    Spread::One((spread != Spread::Even).then_some(draft.comm.rank))
}

/// The sides of `gather` and `allgather`.
fn collect(
    cx: &mut Context,
    draft: &mut Draft,
    spread: Spread,
    sends: bool,
    receives: bool,
) -> Result<()> {
    let (own, peers, single) = (draft.comm.rank, draft.comm.peers().len(), single(draft, spread));
    let all = receives.then(|| Side::read(cx, Recv, spread, peers)).transpose()?;
    match &all {
        Some(all) if draft.in_place => {
            draft.args = in_place_args(single);
            draft.send = all.in_place(cx, own..own + 1)?;
        }
        _ if sends => draft.send = Side::read(cx, Send, single, 1)?.pass(cx, &mut draft.args)?,
        _ => draft.args = ignored(cx, Send, single)?,
    }
    match all {
        Some(all) => {
            draft.recv = all.pass(cx, &mut draft.args)?;
            draft.collective.inputs =
                (0..peers).map(|from| Input::Block { from, block: 0 }).collect();
        }
        None => draft.args.extend(ignored(cx, Recv, spread)?),
    }
    Ok(())
}

fn gather(cx: &mut Context, spread: Spread) -> Result<()> {
    let mut draft = Draft::new(cx)?;
    let role = draft.role(cx)?;
    draft.in_place_at(cx, role.hub)?;
    collect(cx, &mut draft, spread, role.spoke.is_some(), role.hub)?;
    draft.args.push(role.root.into());
    draft.finish(cx)
}

fn allgather(cx: &mut Context, spread: Spread) -> Result<()> {
    let mut draft = Draft::new(cx)?;
    draft.in_place_everywhere(cx)?;
    collect(cx, &mut draft, spread, true, true)?;
    draft.finish(cx)
}

fn scatter(cx: &mut Context, spread: Spread) -> Result<()> {
    let mut draft = Draft::new(cx)?;
    let role = draft.role(cx)?;
    draft.in_place_at(cx, role.hub)?;
    let (peers, single) = (draft.comm.peers().len(), single(&draft, spread));
    match role.hub {
        true => draft.send = Side::read(cx, Send, spread, peers)?.pass(cx, &mut draft.args)?,
        false => draft.args = ignored(cx, Send, spread)?,
    }
    match role.spoke {
        // The root's block stays in the send buffer, so there is no receive buffer to share.
        _ if std::mem::take(&mut draft.in_place) => draft.args.extend(in_place_args(single)),
        Some(from) => {
            draft.recv = Side::read(cx, Recv, single, 1)?.pass(cx, &mut draft.args)?;
            draft.collective.inputs.push(Input::Block { from, block: draft.comm.rank });
        }
        None => draft.args.extend(ignored(cx, Recv, single)?),
    }
    draft.args.push(role.root.into());
    draft.finish(cx)
}

fn alltoall(cx: &mut Context, spread: Spread) -> Result<()> {
    let mut draft = Draft::new(cx)?;
    draft.in_place_everywhere(cx)?;
    let (own, peers) = (draft.comm.rank, draft.comm.peers().len());
    let received = Side::read(cx, Recv, spread, peers)?;
    if draft.in_place {
        draft.args = in_place_args(spread);
        draft.send = received.in_place(cx, 0..peers)?;
    } else {
        draft.send = Side::read(cx, Send, spread, peers)?.pass(cx, &mut draft.args)?;
    }
    draft.recv = received.pass(cx, &mut draft.args)?;
    draft.collective.inputs = (0..peers).map(|from| Input::Block { from, block: own }).collect();
    draft.finish(cx)
}
