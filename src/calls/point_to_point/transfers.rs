//! Sends and receives.

use super::{DEST, SOURCE, TAG, read_peer, read_receiving, read_tag};
use crate::calls::buffers::{Direction, Signature};
use crate::calls::datatypes::BOTTOM;
use crate::calls::fields::*;
use crate::calls::requests::{IGNORE_STATUS, STARTS, transfer};
use crate::calls::{Call, Field, Form, Needs};
use crate::formula::Value;
use crate::model::Comm;
use crate::plan::{Arg, Context, Flow, SendMode, Sending, Word, Work};
use crate::problem::Result;

const MODE: Field = Field::new(
    "mode",
    "`standard`, `synchronous`, `buffered` or `ready`, for a sweep over the four sends.",
)
.needs(Needs::ORDER);
const SEND_TAG: Field = Field::new("send_tag", "`tag`, for the send.");
const RECV_TAG: Field = Field::new("recv_tag", "`tag`, for the receive.");

const SENDS: &[Field] = &[DEST, TAG, COMM, DATA, STARTS, BOTTOM];
const EXCHANGES: &[Field] =
    &[DEST, SOURCE, TAG, SEND_TAG, RECV_TAG, COMM, DATA, IGNORE_STATUS, BOTTOM];

const EXAMPLE: &str = r#"
    { call = "send", dest = 1, tag = 7, type = "int", count = 3, if = "rank == 0" },
    { call = "recv", source = 0, tag = "any_tag", type = "int", count = 5, if = "rank == 1" },
"#;

pub const CALLS: &[Call] = &[
    Call::new("send", send, "A send in standard mode.")
        .fields(&[SENDS, ONE_BUFFER, &[MODE]])
        .forms(Form::ALL)
        .example(EXAMPLE),
    Call::new("ssend", |cx| send_in(cx, SendMode::Synchronous), "A send that completes only once it is matched.")
        .fields(&[SENDS, ONE_BUFFER])
        .forms(Form::ALL)
        .example(
            r#"{ call = "ssend", dest = 1, type = "int", count = 3, if = "rank == 0" },
               { call = "recv", source = 0, type = "int", count = 3, if = "rank == 1" },"#,
        ),
    Call::new("bsend", |cx| send_in(cx, SendMode::Buffered), "A send through the attached buffer.")
        .fields(&[SENDS, ONE_BUFFER])
        .forms(Form::ALL)
        .example(super::buffering::EXAMPLE),
    Call::new("rsend", |cx| send_in(cx, SendMode::Ready), "A send whose receive is sure to be posted.")
        .fields(&[SENDS, ONE_BUFFER])
        .forms(Form::ALL)
        .needs(Needs::ORDER)
        .example(
            r#"{ call = "irecv", source = "1 - rank", type = "int", count = 3 },
               { call = "barrier" },
               { call = "rsend", dest = "1 - rank", type = "int", count = 3 },
               { call = "waitall" },"#,
        ),
    Call::new("recv", recv, "A receive. Its status is checked, with `MPI_Get_count` and `MPI_Get_elements`.")
        .fields(&[&[SOURCE, TAG, COMM], ONE_BUFFER, OUTPUT, &[IGNORE_STATUS, STARTS, BOTTOM]])
        .forms(Form::ALL)
        .example(EXAMPLE),
    Call::new("sendrecv", |cx| exchange(cx, false), "A send and a receive at once.")
        .fields(&[EXCHANGES, TWO_SIGNATURES, TWO_BUFFERS, OUTPUT])
        .forms(Form::NOT_PERSISTENT)
        .example(r#"{ call = "sendrecv", dest = "1 - rank", source = "1 - rank", type = "int", count = 3 },"#),
    Call::new("sendrecv_replace", |cx| exchange(cx, true), "A send and a receive with one buffer.")
        .fields(&[EXCHANGES, ONE_BUFFER, OUTPUT])
        .forms(Form::NOT_PERSISTENT)
        .example(r#"{ call = "sendrecv_replace", dest = "1 - rank", source = "1 - rank", type = "int", count = 3 },"#),
];

fn read_sending(
    cx: &mut Context,
    comm: &Comm,
    tag: &Field,
    mode: SendMode,
) -> Result<(Sending, [Word; 2])> {
    let (dest, dest_word) = read_peer(cx, &DEST, comm)?;
    let (tag, tag_word) = read_tag(cx, tag, false)?;
    Ok((Sending { dest, tag: tag.unwrap_or(0), mode }, [dest_word, tag_word]))
}

fn send(cx: &mut Context) -> Result<()> {
    let named = |value: &Value| match value.constant().map(|constant| constant.name()) {
        Ok("standard") => Ok(("send", SendMode::Standard)),
        Ok("synchronous") => Ok(("ssend", SendMode::Synchronous)),
        Ok("buffered") => Ok(("bsend", SendMode::Buffered)),
        Ok("ready") => Ok(("rsend", SendMode::Ready)),
        _ => Err(value.is_not("a send mode")),
    };
    let (name, mode) = cx.optional(&MODE, named)?.unwrap_or(("send", SendMode::Standard));
    cx.function.name = name;
    send_in(cx, mode)
}

fn send_in(cx: &mut Context, mode: SendMode) -> Result<()> {
    let (comm, handle) = cx.comm(&COMM)?;
    let signature = Signature::read(cx, Direction::Send, None)?;
    let (sending, [dest, tag]) = read_sending(cx, &comm, &TAG, mode)?;
    let send = Some(signature.buffer(cx, Direction::Send)?);
    let [count, datatype] = signature.args();
    let args = vec![Arg::SendBuffer, count, datatype, dest.into(), tag.into(), handle.into()];
    let work = Work::without_data(cx.span.clone(), comm, Flow::Messages(Some(sending), None));
    transfer(cx, args, Work { send, ..work })
}

fn recv(cx: &mut Context) -> Result<()> {
    let (comm, handle) = cx.comm(&COMM)?;
    let signature = Signature::read(cx, Direction::Recv, None)?;
    let (receiving, [source, tag]) = read_receiving(cx, &comm, &TAG)?;
    let recv = Some(signature.buffer(cx, Direction::Recv)?);
    let [count, datatype] = signature.args();
    let args = vec![Arg::RecvBuffer, count, datatype, source.into(), tag.into(), handle.into()];
    let work = Work::without_data(cx.span.clone(), comm, Flow::Messages(None, Some(receiving)));
    transfer(cx, args, Work { recv, ..work })
}

fn exchange(cx: &mut Context, in_place: bool) -> Result<()> {
    let (comm, handle) = cx.comm(&COMM)?;
    let sent = Signature::read(cx, Direction::Send, None)?;
    let received = Signature::read(cx, Direction::Recv, None)?;
    let (sending, to) = read_sending(cx, &comm, cx.either(&SEND_TAG, &TAG), SendMode::Standard)?;
    let (receiving, from) = read_receiving(cx, &comm, cx.either(&RECV_TAG, &TAG))?;
    let mut args = vec![if in_place { Arg::RecvBuffer } else { Arg::SendBuffer }];
    args.extend(sent.args().into_iter().chain(to.map(Arg::from)));
    if !in_place {
        args.extend([Arg::RecvBuffer].into_iter().chain(received.args()));
    }
    args.extend(from.into_iter().chain([handle]).map(Arg::from));
    let send = Some(sent.buffer(cx, Direction::Send)?);
    let recv = Some(received.buffer(cx, Direction::Recv)?);
    let flow = Flow::Messages(Some(sending), Some(receiving));
    transfer(cx, args, Work { span: cx.span.clone(), comm, send, recv, in_place, flow })
}
