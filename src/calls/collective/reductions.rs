//! The collectives that combine data.

use std::ops::Range;

use super::operations::{OP, read_operation};
use super::{COMMON, Draft, IN_PLACE, ROOT};
use crate::calls::buffers::{Direction, Signature, buffer_in_place, read_count};
use crate::calls::fields::*;
use crate::calls::{Call, Field, Form};
use crate::constant;
use crate::formula::Value;
use crate::plan::{Agreed, Arg, CType, Context, Input, Word};
use crate::problem::Result;

const SAME_COUNT: &[Field] = &[COUNT.required()];

macro_rules! reducing {
    ($name:literal, $lower:expr, $fields:expr, $doc:literal, $example:literal) => {
        Call::new($name, $lower, $doc)
            .fields(&[$fields, &[OP, TYPE.required(), IN_PLACE], COMMON, TWO_BUFFERS])
            .forms(Form::ALL)
            .example(concat!("{ call = \"", $name, "\", ", $example, " },"))
    };
}

pub const CALLS: &[Call] = &[
    reducing!(
        "reduce",
        reduce,
        &[ROOT, COUNT.required()],
        "The root gets the reduction of all inputs.",
        r#"root = 1, op = "maxloc", type = "double_int", count = 3"#
    ),
    reducing!(
        "allreduce",
        allreduce,
        SAME_COUNT,
        "Each gets the reduction of all inputs.",
        r#"op = "sum", type = "int", count = 3, data = "rank + i", result = "2 * i + 1""#
    ),
    reducing!(
        "reduce_scatter_block",
        |cx| reduce_scatter(cx, false),
        SAME_COUNT,
        "Each gets its own `count` elements of the reduction.",
        r#"op = "bxor", type = "int", count = 3"#
    ),
    reducing!(
        "reduce_scatter",
        |cx| reduce_scatter(cx, true),
        &[COUNT
            .required()
            .of(&["peer"])
            .doc("The number of elements that `peer` of the own group gets, or a list.")],
        "`reduce_scatter_block`, with parts of any size.",
        r#"op = "min", type = "int", count = "peer + 1""#
    ),
    reducing!(
        "scan",
        |cx| scan(cx, 1),
        SAME_COUNT,
        "Each gets the reduction of the inputs up to its own.",
        r#"op = "sum", type = "double", count = 3"#
    ),
    reducing!(
        "exscan",
        |cx| scan(cx, 0),
        SAME_COUNT,
        "Each but rank 0 gets the reduction of the inputs before its own.",
        r#"op = "prod", type = "int", count = 3"#
    ),
];

/// What one process gives to a reduction and gets from it.
struct Share {
    /// The whole input, or `None` if it gives none.
    sends: Option<i64>,
    /// How many elements it gets, and from which element of the reduction on.
    receives: Option<(i64, i64)>,
    ranks: Range<usize>,
    counts: Arg,
}

impl Share {
    fn whole(count: i64, ranks: Range<usize>) -> Self {
        Self { sends: Some(count), receives: Some((count, 0)), ranks, counts: count.into() }
    }
}

fn reduction(
    cx: &mut Context,
    draft: &mut Draft,
    signature: Signature,
    share: Share,
) -> Result<()> {
    let (operation, handle) = read_operation(cx, &signature.datatype)?;
    let of = |count| Signature {
        count,
        datatype: signature.datatype.clone(),
        handle: signature.handle.clone(),
    };
    if let Some(count) = share.sends.or(share.receives.map(|(count, _)| count)) {
        draft.agree("number of elements", count.into());
        let written =
            signature.datatype.owner.as_ref().map_or(&signature.datatype, |own| &own.written);
        draft.agree("type", Value::Type(written.clone()));
        draft.agree("operation", Value::Text(operation.name().into()));
    }
    draft.args.push(match share.sends.map(of) {
        Some(sent) if draft.in_place => {
            draft.send = Some(buffer_in_place(cx, vec![sent.block(0)?], sent.handle)?);
            constant!("in_place").into()
        }
        Some(sent) => {
            draft.send = Some(sent.buffer(cx, Direction::Send)?);
            Arg::SendBuffer
        }
        None => Word::NULL.into(),
    });
    draft.args.push(if share.receives.is_some() { Arg::RecvBuffer } else { Word::NULL.into() });
    if let Some((count, first)) = share.receives {
        draft.recv = Some(of(count).buffer(cx, Direction::Recv)?);
        draft.collective.inputs.push(match share.ranks {
            none if none.is_empty() && draft.in_place => Input::Untouched,
            none if none.is_empty() => Input::Undefined,
            ranks => Input::Fold { ranks, skip: of(first).block(0)?.stream_bytes() },
        });
    }
    draft.collective.operation = Some(operation);
    draft.args.extend([share.counts, signature.handle.into(), handle.into()]);
    Ok(())
}

fn reduce(cx: &mut Context) -> Result<()> {
    let (mut draft, signature) = (Draft::new(cx)?, Signature::read(cx, Direction::Send, None)?);
    let role = draft.role(cx)?;
    draft.in_place_at(cx, role.hub)?;
    let mut share = Share::whole(signature.count, 0..draft.comm.peers().len());
    share.sends = role.spoke.and(share.sends);
    share.receives = share.receives.filter(|_| role.hub);
    reduction(cx, &mut draft, signature, share)?;
    draft.args.push(role.root.into());
    draft.finish(cx)
}

fn allreduce(cx: &mut Context) -> Result<()> {
    let (mut draft, signature) = (Draft::new(cx)?, Signature::read(cx, Direction::Send, None)?);
    draft.in_place_everywhere(cx)?;
    let share = Share::whole(signature.count, 0..draft.comm.peers().len());
    reduction(cx, &mut draft, signature, share)?;
    draft.finish(cx)
}

/// `own` is 1 if a rank's own input counts.
fn scan(cx: &mut Context, own: usize) -> Result<()> {
    let (mut draft, signature) = (Draft::new(cx)?, Signature::read(cx, Direction::Send, None)?);
    if draft.comm.remote.is_some() {
        cx.invalid(&COMM, "a scan is not defined on an intercommunicator")?;
    }
    draft.in_place_at(cx, true)?;
    let share = Share::whole(signature.count, 0..draft.comm.rank + own);
    reduction(cx, &mut draft, signature, share)?;
    draft.finish(cx)
}

fn reduce_scatter(cx: &mut Context, varied: bool) -> Result<()> {
    let mut draft = Draft::new(cx)?;
    draft.in_place_everywhere(cx)?;
    let (own, size) = (draft.comm.rank, draft.comm.local.len());
    let signature = Signature::read(cx, Direction::Send, varied.then_some(own))?;
    cx.spend(size / 8)?;
    let counts = (0..size)
        .map(|peer| if varied { read_count(cx, &COUNT, Some(peer)) } else { Ok(signature.count) });
    let counts = counts.collect::<Result<Vec<i64>>>()?;
    let total =
        |counts: &[i64]| counts.iter().fold(0i64, |sum, count| sum.saturating_add(*count.max(&0)));
    let listed = Value::list(counts.iter().map(|count| Value::from(*count)).collect())?;
    draft.collective.agreed.push(("counts", Agreed::InGroup(listed)));
    let ctype = if cx.function.large { CType::Count } else { CType::Int };
    let share = Share {
        sends: Some(total(&counts)),
        receives: Some((signature.count, total(&counts[..own]))),
        ranks: 0..draft.comm.peers().len(),
        counts: if varied {
            Arg::Array(ctype, counts.into_iter().map(Word::Int).collect())
        } else {
            signature.count.into()
        },
    };
    reduction(cx, &mut draft, signature, share)?;
    draft.finish(cx)
}
