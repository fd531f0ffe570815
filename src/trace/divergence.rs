//! A second reading, of sequences known to differ, to find where they part.

use std::collections::VecDeque;
use std::path::Path;

use rustc_hash::FxHashMap;

use super::format::{Direction, Format, Signature};
use super::run::{Difference, End};
use super::source::Records;
use crate::diagnostic::Diagnostic;

/// Rows shown on each side of the one that differs.
const CONTEXT: usize = 2;

#[derive(Clone, Copy)]
pub struct Message<'a> {
    pub path: &'a Path,
    pub line: u64,
    pub signature: Signature,
}

/// The send and the receive at one position.
pub type Row<'a> = [Option<Message<'a>>; 2];

pub struct Divergence<'a> {
    /// Of the row that differs, from 1, where order counts.
    pub position: Option<u64>,
    pub before: Vec<Row<'a>>,
    pub row: Row<'a>,
    pub after: Vec<Row<'a>>,
}

/// The messages of one end.
struct Cursor<'a> {
    format: &'a Format,
    difference: &'a Difference<'a>,
    end: End<'a>,
    records: Records<'a>,
}

impl<'a> Cursor<'a> {
    fn open(
        format: &'a Format,
        difference: &'a Difference<'a>,
        end: End<'a>,
    ) -> Result<Self, Diagnostic> {
        Ok(Self { format, difference, end, records: end.source.records(format)? })
    }

    fn next(&mut self) -> Result<Option<Message<'a>>, Diagnostic> {
        let Difference { channel, kind, .. } = *self.difference;
        let End { source, member, direction, .. } = self.end;
        let peer = if direction == Direction::Send { channel.to } else { channel.from };
        self.records.find_map(|line, record| {
            let belongs = (record.rank, line.process) == (member.rank, member.process)
                && (record.direction, record.peer, record.kind) == (direction, Some(peer), kind)
                && record.communicator == channel.communicator;
            let signature = self.format.signature(record);
            belongs.then_some(Message { path: &source.path, line: line.number, signature })
        })
    }
}

pub fn locate<'a>(
    format: &'a Format,
    difference: &'a Difference<'a>,
) -> Result<Divergence<'a>, Diagnostic> {
    let search = if difference.in_order { first_unequal } else { first_surplus };
    search(format, difference)?.ok_or_else(|| {
        Diagnostic::new("the logs changed while they were read").hint("wait for the job to end")
    })
}

fn first_unequal<'a>(
    format: &'a Format,
    difference: &'a Difference<'a>,
) -> Result<Option<Divergence<'a>>, Diagnostic> {
    let open = |ends: &[End<'a>]| ends.first().map(|&end| Cursor::open(format, difference, end));
    let mut sender = open(&difference.senders).transpose()?;
    let mut receiver = open(&difference.receivers).transpose()?;
    let mut next_row = || -> Result<Option<Row<'a>>, Diagnostic> {
        let next = |cursor: &mut Option<Cursor<'a>>| cursor.as_mut().map_or(Ok(None), Cursor::next);
        let row = [next(&mut sender)?, next(&mut receiver)?];
        Ok(row.iter().any(Option::is_some).then_some(row))
    };
    let mut before = VecDeque::new();
    let mut position = 0;
    while let Some(row) = next_row()? {
        position += 1;
        let [sent, received] = row.map(|message| message.map(|message| message.signature));
        if sent != received {
            let after = (0..CONTEXT).filter_map(|_| next_row().transpose());
            let after = after.collect::<Result<_, _>>()?;
            return Ok(Some(Divergence {
                position: Some(position),
                before: before.into(),
                row,
                after,
            }));
        }
        if before.len() == CONTEXT {
            before.pop_front();
        }
        before.push_back(row);
    }
    Ok(None)
}

/// The first message that is left over when equal sends and receives cancel.
fn first_surplus<'a>(
    format: &'a Format,
    difference: &'a Difference<'a>,
) -> Result<Option<Divergence<'a>>, Diagnostic> {
    let ends = difference.senders.iter().chain(&difference.receivers);
    let cursors = ends.map(|&end| Cursor::open(format, difference, end));
    let mut cursors = cursors.collect::<Result<VecDeque<_>, _>>()?;
    let mut unmatched = FxHashMap::<Signature, (usize, VecDeque<Message>)>::default();
    // Taking turns keeps few messages unmatched.
    while let Some(mut cursor) = cursors.pop_front() {
        let Some(message) = cursor.next()? else { continue };
        let side = cursor.end.direction as usize;
        let (waiting_side, waiting) =
            unmatched.entry(message.signature).or_insert((side, VecDeque::new()));
        if *waiting_side == side {
            waiting.push_back(message);
        } else if waiting.pop_front().is_some() && waiting.is_empty() {
            unmatched.remove(&message.signature);
        }
        cursors.push_back(cursor);
    }
    let left = unmatched.values().map(|(side, waiting)| (*side, waiting[0]));
    Ok(left.min_by_key(|(side, message)| (*side, message.line)).map(|(side, message)| {
        let mut row = [None; 2];
        row[side] = Some(message);
        Divergence { position: None, before: Vec::new(), row, after: Vec::new() }
    }))
}
