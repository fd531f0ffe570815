//! Point-to-point communication.

mod buffering;
mod probes;
mod transfers;

pub use buffering::{Attached, CALLS as BUFFERING, reserve as reserve_buffering};
pub use probes::{CALLS as PROBES, Matched};
pub use transfers::CALLS as TRANSFERS;

use super::Field;
use crate::constant;
use crate::formula::Value;
use crate::model::Comm;
use crate::plan::{Context, Peer, Receiving, Word};
use crate::problem::Result;

pub const DEST: Field = Field::new("dest", "The receiver's rank, or `proc_null`.").required();
pub const SOURCE: Field =
    Field::new("source", "The sender's rank, `any_source` or `proc_null`.").required();
pub const TAG: Field =
    Field::new("tag", "The tag, up to 32767; a receive also takes `any_tag`.").default("0");

/// The greatest tag that every library must take.
const PORTABLE_TAG: i64 = 32767;

pub fn read_peer(cx: &mut Context, field: &Field, comm: &Comm) -> Result<(Peer, Word)> {
    let value = cx.value(field)?;
    if value.is(constant!("proc_null")) {
        return Ok((Peer::Null, constant!("proc_null").into()));
    }
    if value.is(constant!("any_source")) && (field.id == SOURCE.id || cx.doomed()) {
        return Ok((Peer::Any, constant!("any_source").into()));
    }
    let (rank, size) =
        (value.c_int().map_err(|p| cx.blame(field, p.message()))?, comm.peers().len());
    if !(0..size as i64).contains(&rank) {
        cx.invalid(field, format!("there is no rank {rank} in a communicator of {size}"))?;
        return Ok((Peer::Null, rank.into()));
    }
    Ok((Peer::Rank(rank as usize), rank.into()))
}

/// `None` is `any_tag`, which only a receive may name.
pub fn read_tag(cx: &mut Context, field: &Field, receives: bool) -> Result<(Option<i64>, Word)> {
    let any = constant!("any_tag");
    let tag = cx.get(
        field,
        |value: &Value| if value.is(any) { Ok(None) } else { value.c_int().map(Some) },
    )?;
    match tag {
        None if !receives => cx.invalid(field, "a send cannot use `any_tag`")?,
        Some(tag) if !(0..=PORTABLE_TAG.max(cx.state().promised_tag)).contains(&tag) => {
            cx.invalid(
                field,
                format!(
                    "the standard only promises tags from 0 to {PORTABLE_TAG}, not {tag}; \
                     `comm_get_attr` with `at_least` asks for more"
                ),
            )?;
        }
        _ => {}
    }
    Ok((tag, tag.map_or(any.into(), Word::Int)))
}

fn read_receiving(cx: &mut Context, comm: &Comm, tag: &Field) -> Result<(Receiving, [Word; 2])> {
    let (source, source_word) = read_peer(cx, &SOURCE, comm)?;
    let (tag, tag_word) = read_tag(cx, tag, true)?;
    Ok((Receiving { source, tag, message: None }, [source_word, tag_word]))
}
