//! Works out which message each receive must have got, and checks its status and data.
//!
//! Receives match in the order in which they were posted, whatever the order in which they
//! complete. So one is only judged when every earlier one that could have taken its message is.

use std::collections::VecDeque;
use std::rc::Rc;

use super::{Fault, Judgement, Loaded, Pool, wrong};
use crate::diagnostic::Span;
use crate::model::order::{Tick, Timeline};
use crate::model::{Channel, Class, Comm, Content, Datatype, Ledger, MessageId};
use crate::plan::{Peer, Receiving};
use crate::world::Script;

/// An `MPI_Status`, with the library's special values translated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status {
    /// `Err` holds a number that is no rank.
    pub source: Result<Peer, i64>,
    /// `None` is `MPI_ANY_TAG`.
    pub tag: Option<i64>,
    /// From `MPI_Get_count` and `MPI_Get_elements`. `None` is `MPI_UNDEFINED`.
    pub count: Option<i64>,
    pub elements: Option<i64>,
    pub cancelled: bool,
}

/// What a completed receive or probe has to show.
#[derive(Debug)]
pub struct Receipt {
    pub span: Span,
    /// `None` if it was ignored.
    pub status: Option<Status>,
    /// The type that the status was counted in.
    pub unit: Rc<Datatype>,
    /// `None` for a probe.
    pub loaded: Option<Loaded>,
    /// Whether the library reported a truncation.
    pub truncated: bool,
    /// Whether a `cancel` step must have succeeded.
    pub cancelled: bool,
    /// Its place in the timeline.
    pub tick: usize,
}

/// A posted receive's place in the queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket(u64);

struct Entry {
    ticket: Ticket,
    comm: Rc<Comm>,
    wanted: Receiving,
    /// Where the timeline has the moment of posting.
    tick: usize,
    receipt: Option<Receipt>,
}

/// What judging draws on.
pub struct Books<'a> {
    pub script: &'a mut Script,
    pub ledger: &'a mut Ledger,
    pub timeline: &'a mut Timeline,
    pub pool: &'a mut Pool,
}

#[derive(Default)]
pub struct Receives {
    queue: VecDeque<Entry>,
    issued: u64,
}

impl Receives {
    pub fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    #[inline]
    pub fn post(&mut self, comm: Rc<Comm>, wanted: Receiving, timeline: &mut Timeline) -> Ticket {
        self.issued += 1;
        let ticket = Ticket(self.issued);
        self.queue.push_back(Entry {
            ticket,
            comm,
            wanted,
            tick: timeline.reserve(),
            receipt: None,
        });
        ticket
    }

    /// Judges all that can now be judged, and hands each receipt on with its verdict.
    #[inline]
    pub fn complete(
        &mut self,
        ticket: Ticket,
        receipt: Receipt,
        books: &mut Books,
        judged: &mut Vec<(Receipt, Judgement)>,
    ) {
        let mut at = self
            .queue
            .binary_search_by_key(&ticket.0, |entry| entry.ticket.0)
            .expect("a posted receive");
        self.queue[at].receipt = Some(receipt);
        let first = at;
        while at < self.queue.len() {
            if !self.is_ready(at) {
                // Nothing later can have become ready unless this one has left the queue.
                if at == first && self.queue[at].ticket == ticket {
                    return;
                }
                at += 1;
                continue;
            }
            let mut entry = self.queue.remove(at).expect("the index is within the queue");
            let receipt = entry.receipt.take().expect("a ready entry is complete");
            let judgement = judge(&entry, &receipt, books);
            judged.push((receipt, judgement));
        }
    }

    #[inline]
    fn is_ready(&self, at: usize) -> bool {
        let entry = &self.queue[at];
        let Some(receipt) = &entry.receipt else { return false };
        let source =
            receipt.status.and_then(|status| status.source.ok()).unwrap_or(entry.wanted.source);
        let Peer::Rank(source) = source else { return true };
        let could_take = |earlier: &Entry| {
            let tags = earlier.wanted.tag.zip(entry.wanted.tag);
            earlier.comm.id == entry.comm.id
                && matches!(earlier.wanted.source, Peer::Any | Peer::Rank(_))
                && earlier.wanted.accepts(source, earlier.wanted.tag.unwrap_or(0))
                && tags.is_none_or(|(theirs, ours)| theirs == ours)
        };
        !self.queue.range(..at).any(could_take)
    }
}

impl Status {
    /// The status of `proc_null`, or with `Peer::Any` the empty status of an inactive request.
    pub fn check_empty(&self, source: Peer) -> Judgement {
        if self.source != Ok(source) {
            wrong!(
                "status source: expected {}, got {}",
                show_source(Ok(source)),
                show_source(self.source)
            );
        }
        if let Some(tag) = self.tag {
            wrong!("status tag: expected any_tag, got {tag}");
        }
        expect_number("MPI_Get_count", Some(0), self.count)
    }
}

fn show_source(source: Result<Peer, i64>) -> String {
    match source {
        Ok(Peer::Rank(rank)) => rank.to_string(),
        Ok(Peer::Any) => "any_source".to_owned(),
        Ok(Peer::Null) => "proc_null".to_owned(),
        Err(number) => number.to_string(),
    }
}

fn expect_number(what: &str, expected: Option<i64>, got: Option<i64>) -> Judgement {
    let show =
        |number: Option<i64>| number.map_or("undefined".to_owned(), |number| number.to_string());
    if expected != got {
        wrong!("{what}: expected {}, got {}", show(expected), show(got));
    }
    Ok(())
}

#[inline]
fn judge(entry: &Entry, receipt: &Receipt, books: &mut Books) -> Judgement {
    let (wanted, comm) = (entry.wanted, &*entry.comm);
    let untouched = |books: &mut Books| {
        receipt.loaded.iter().try_for_each(|l| l.check_message(books.pool, 0, None))
    };
    if receipt.status.is_some_and(|status| status.cancelled != receipt.cancelled) {
        wrong!("MPI_Test_cancelled: expected {}, got {}", receipt.cancelled, !receipt.cancelled);
    }
    if receipt.cancelled {
        return untouched(books);
    }
    if wanted.source == Peer::Null {
        receipt.status.iter().try_for_each(|status| status.check_empty(Peer::Null))?;
        return untouched(books);
    }
    let (source, envelope) = sender(wanted, comm, receipt.status);
    let Some(source) = source else { return envelope };
    let from = comm.peers().world_rank(source);
    if let Some(id) = as_default_data(entry, receipt, from, books) {
        settle(entry, receipt, id, books);
        return envelope;
    }
    let Some(sent) = books.script.message(books.ledger, comm.id, from, wanted.tag)? else {
        wrong!("status source: got {source}, which has no such message left to send");
    };
    settle(entry, receipt, sent.id, books);
    envelope?;
    if let Some(status) = receipt.status {
        expect_number("status tag", Some(sent.id.channel.tag), status.tag)?;
    }
    let length = sent.block.stream_bytes();
    let room = receipt.loaded.as_ref().and_then(|loaded| loaded.work.recv.as_ref());
    let room = room.map_or(usize::MAX, |recv| recv.layout.blocks[0].stream_bytes());
    match (length > room, receipt.truncated) {
        (true, false) => wrong!("a message of {} did not fit, and no error said so", sent.block),
        (false, true) => {
            wrong!("a truncation was reported, but the message of {} fits", sent.block)
        }
        (true, true) => {
            return receipt.loaded.iter().try_for_each(|l| l.check_message(books.pool, room, None));
        }
        (false, false) => {}
    }
    if let Some(status) = receipt.status {
        check_counts(status, &receipt.unit, &sent.block)?;
    }
    let data = receipt
        .loaded
        .iter()
        .try_for_each(|l| l.check_message(books.pool, length, Some(&sent.content)));
    data.map_err(|fault: Fault| fault.within(format!("the message from rank {source}, ")))
}

/// The sender as far as it can be told, and whether the status has it and the tag right.
#[inline]
fn sender(wanted: Receiving, comm: &Comm, status: Option<Status>) -> (Option<usize>, Judgement) {
    let named = if let Peer::Rank(source) = wanted.source { Some(source) } else { None };
    let Some(status) = status else { return (named, Ok(())) };
    match status.source {
        Ok(Peer::Rank(source))
            if source < comm.peers().len() && named.is_none_or(|named| named == source) =>
        {
            (
                Some(source),
                wanted.tag.map_or(Ok(()), |tag| expect_number("status tag", Some(tag), status.tag)),
            )
        }
        other => {
            let expected = named.map_or("a rank".to_owned(), |named| named.to_string());
            (
                named,
                Err(Fault::Library(format!(
                    "status source: expected {expected}, got {}",
                    show_source(other)
                ))),
            )
        }
    }
}

/// The message, if the buffer is full of the default data for exactly that length. Then the
/// sender need not be simulated.
#[inline]
fn as_default_data(
    entry: &Entry,
    receipt: &Receipt,
    from: usize,
    books: &mut Books,
) -> Option<MessageId> {
    let loaded =
        receipt.loaded.as_ref().filter(|_| books.script.is_plain() && !receipt.truncated)?;
    let tag = entry.wanted.tag.filter(|_| entry.wanted.source != Peer::Any)?;
    let block = &loaded.work.recv.as_ref()?.layout.blocks[0];
    receipt.status.map_or(Ok(()), |status| check_counts(status, &receipt.unit, block)).ok()?;
    let channel =
        Channel { comm: entry.comm.id, from: from as u32, to: entry.comm.world_rank() as u32, tag };
    let (id, length) = (books.ledger.next_to_receive(channel), block.stream_bytes());
    loaded.check_message(books.pool, length, Some(&Content::Pattern(id.data_key(length)))).ok()?;
    Some(id)
}

/// Books a message as received; a probe only learns of it.
#[inline]
fn settle(entry: &Entry, receipt: &Receipt, id: MessageId, books: &mut Books) {
    books.timeline.fill(receipt.tick, Tick::Await(id.key));
    if receipt.loaded.is_some() {
        books.ledger.received(id.channel).advance();
        // Only a synchronous sender awaits this.
        books.timeline.fill(entry.tick, Tick::Signal(id.posted_key()));
    }
}

#[inline]
fn check_counts(status: Status, unit: &Datatype, sent: &crate::model::Block) -> Judgement {
    let (count, elements) = expected_counts(unit, sent);
    expect_number("MPI_Get_count", count, status.count)?;
    elements.map_or(Ok(()), |elements| expect_number("MPI_Get_elements", elements, status.elements))
}

/// What `MPI_Get_count` must say, and `MPI_Get_elements` if the standard settles it.
#[inline]
pub fn expected_counts(
    unit: &Datatype,
    sent: &crate::model::Block,
) -> (Option<i64>, Option<Option<i64>>) {
    let bytes = sent.count * sent.datatype.size;
    let count = match unit.size {
        0 => Some(0),
        _ if unit.id == sent.datatype.id => Some(sent.count),
        size => (bytes % size == 0).then(|| bytes / size),
    };
    let elements = match unit.uniform {
        // The standard leaves open whether a pair is one basic element or two.
        Some(basic) if basic.class == Class::Pair => None,
        Some(_) if unit.elements == 1 => Some(count),
        Some(basic) => {
            let size = basic.extent() as i64;
            Some((bytes % size == 0).then(|| bytes / size))
        }
        None if unit.signature(1).iter().any(|run| run.0.class == Class::Pair) => None,
        None => Some(Some(unit.elements_in(sent.stream_bytes() as i64))),
    };
    (count, elements)
}
