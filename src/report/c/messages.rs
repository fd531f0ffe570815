//! Sends, receives, probes and the completion of requests.

use std::rc::Rc;

use super::code::{Expr, c};
use super::data::{lane, written_out};
use super::rank::Writer;
use crate::judge::expected_counts;
use crate::model::{Block, Channel, Comm, Content, Datatype, MessageId};
use crate::plan::{
    Arity, Awaited, Completion, ExpectedError, Op, Peer, Probe, Receiving, Sending, Var, Word, Work,
};
use crate::problem::{Problem, Result};

/// What a receive or a probe will find.
#[derive(Clone)]
pub enum Arrival {
    /// The source is `proc_null`.
    Nothing,
    Known(Known),
    /// With wildcards, the program works it out by this `struct receipt`.
    Open(Expr),
}

#[derive(Clone)]
pub struct Known {
    source: usize,
    id: MessageId,
    block: Block,
    content: Content,
    /// The C for its data.
    data: Expr,
}

fn sent_block(work: &Work) -> &Block {
    &work.send.as_ref().expect("a send has a buffer").layout.blocks[0]
}

impl Writer<'_, '_> {
    pub fn list_incoming(&mut self) -> Result<()> {
        for letters in self.all.mail.take_for_wildcards(self.rank) {
            let (Channel { comm, from, tag, .. }, block) = (letters.channel, letters.block());
            let data = match letters.work.stated(0) {
                Some(bytes) => written_out(block, &Content::Bytes(bytes))?,
                None => "TEST_DATA".into(),
            };
            let (bytes, size) = (block.stream_bytes(), block.count * block.datatype.size);
            let (form, source) = ("incoming($, $, $, $, $, $, $, $)", letters.work.comm.rank);
            self.line(c!(form, lane(comm), from, source, tag, letters.times, bytes, size, data));
        }
        Ok(())
    }

    /// The C for a message's data. Both ends count every message of a channel with default data.
    fn message_data(&mut self, id: MessageId, sends: bool, work: &Work) -> Result<(Content, Expr)> {
        let (Channel { comm, from, to, tag }, block) = (id.channel, sent_block(work));
        let content = work.content(id.data_key(block.stream_bytes()), 0);
        let (form, peer) =
            if sends { ("next_to($, $, $, $)", to) } else { ("next_from($, $, $, $)", from) };
        let next = c!(form, lane(comm), peer, tag, block.stream_bytes());
        if self.all.mail.generates && self.all.mail.keyed_channels.contains(&id.channel) {
            if matches!(content, Content::Pattern(_)) {
                return Ok((content, next));
            }
            self.line(next);
        }
        let data = written_out(block, &content)?;
        Ok((content, data))
    }

    pub fn send(&mut self, work: &Work, sending: &Sending, buffer: &Expr) -> Result<()> {
        let data = match (sending.channel(&work.comm), work.stated(0)) {
            (Some(channel), _) => {
                let id = self.ledger.send(channel);
                self.message_data(id, true, work)?.1
            }
            (None, Some(stated)) => written_out(sent_block(work), &Content::Bytes(stated))?,
            (None, None) => c!("series(1, 0)"),
        };
        self.fill(buffer, sent_block(work), data);
        Ok(())
    }

    /// Finds the message, and unless this is a plain probe takes it.
    fn find(&mut self, comm: &Comm, wanted: Receiving, takes: bool) -> Result<Arrival> {
        let (source, tag) = match (wanted.source, wanted.tag) {
            (Peer::Null, _) => return Ok(Arrival::Nothing),
            (Peer::Rank(source), Some(tag))
                if !self.all.mail.wildcards.contains(&(self.rank, comm.id)) =>
            {
                (source, tag)
            }
            (source, tag) => {
                self.all.shared.has_wildcards = true;
                let source = if let Peer::Rank(rank) = source {
                    rank.into()
                } else {
                    Expr::from("MPI_ANY_SOURCE")
                };
                let tag = tag.map_or("MPI_ANY_TAG".into(), Expr::from);
                return Ok(Arrival::Open(c!("post($, $, $)", lane(comm.id), source, tag)));
            }
        };
        let (from, to) = (comm.peers().world_rank(source) as u32, self.rank as u32);
        let channel = Channel { comm: comm.id, from, to, tag };
        let sender = self.all.mail.take(channel, if takes { self.times } else { 0 }, self.stretch);
        let sender = sender.ok_or_else(|| Problem::new("no message is sent to this receive"))?;
        let id = self.ledger.next_to_receive(channel);
        let (content, data) = match takes {
            true => self.message_data(id, false, &sender)?,
            false => (Content::Pattern(0), "ANYTHING".into()),
        };
        if takes {
            self.ledger.received(channel).advance();
        }
        Ok(Arrival::Known(Known { source, id, block: sent_block(&sender).clone(), content, data }))
    }

    pub fn receive(&mut self, work: &Work, wanted: Receiving, buffer: &Expr) -> Result<Arrival> {
        let recv = work.recv.as_ref().expect("a receive has a buffer");
        let room = &recv.layout.blocks[0];
        let arrival = match wanted.message.and_then(|var| self.matched.remove(&var)) {
            Some(matched) => matched,
            None => self.find(&work.comm, wanted, true)?,
        };
        self.all.shared.has_large_statuses |=
            room.count.max(room.count * room.datatype.elements) > i32::MAX.into();
        match &arrival {
            Arrival::Nothing => {}
            Arrival::Known(Known { block, content, data, .. }) => {
                let (bytes, data) = (block.stream_bytes(), data.clone());
                if bytes == room.stream_bytes() {
                    self.expect_with_result(buffer, recv, 0, data, content)?;
                } else if bytes < room.stream_bytes() {
                    let datatype = self.all.shared.datatype(&room.datatype);
                    self.line(c!("expect_bytes($, 0, $, $, $)", buffer, bytes, datatype, data));
                } else {
                    self.expect(buffer, room, c!("($, ANYTHING)", c!("(void)$", data)), None);
                }
            }
            Arrival::Open(receipt) => {
                let (datatype, unit) =
                    (self.all.shared.datatype(&room.datatype), self.word(&recv.datatype));
                let into = c!("into($, $, $, $, $)", receipt, buffer, room.count, datatype, unit);
                let receipt = self.all.shared.output("receipt", "struct receipt *", None);
                self.line(c!(format!("{receipt} = $"), into));
                return Ok(Arrival::Open(receipt.into()));
            }
        }
        Ok(arrival)
    }

    /// The arguments of `check_status` after the first, and whether the message is too long.
    fn envelope(
        &self,
        arrival: &Arrival,
        unit: (&Datatype, &Word),
        room: usize,
    ) -> (Vec<Expr>, bool) {
        let (open, handle) = (|| Expr::from("OPEN"), self.word(unit.1));
        let Arrival::Known(Known { source, id, block, .. }) = arrival else {
            return (
                vec!["MPI_PROC_NULL".into(), "MPI_ANY_TAG".into(), handle, 0.into(), open()],
                false,
            );
        };
        let number = |number: Option<i64>| number.map_or("MPI_UNDEFINED".into(), Expr::from);
        let ((count, elements), truncates) =
            (expected_counts(unit.0, block), block.stream_bytes() > room);
        let counts = if truncates {
            [open(), open()]
        } else {
            [number(count), elements.map_or(open(), number)]
        };
        (
            [(*source).into(), id.channel.tag.into(), handle].into_iter().chain(counts).collect(),
            truncates,
        )
    }

    fn envelope_of(&self, work: &Work, arrival: &Arrival) -> (Vec<Expr>, bool) {
        let recv = work.recv.as_ref().expect("a receive has a buffer");
        let room = &recv.layout.blocks[0];
        self.envelope(arrival, (&room.datatype, &recv.datatype), room.stream_bytes())
    }

    /// After a blocking call.
    pub fn conclude(
        &mut self,
        work: &Work,
        arrival: Option<Arrival>,
        has_status: bool,
        truncated: bool,
    ) {
        match arrival {
            Some(Arrival::Open(receipt)) => {
                let status = if has_status { "&status" } else { "NULL" };
                return self.line(c!("arrived($, $, $)", receipt, status, truncated));
            }
            Some(arrival) if has_status => {
                let envelope = self.envelope_of(work, &arrival).0;
                self.line(Expr::joined("check_status(&status, $)", ", ", envelope));
            }
            _ => {}
        }
        work.recv.iter().for_each(|_| self.line(c!("check(in)")));
    }

    /// Leaves the checks to the call that completes the request.
    pub fn await_arrival(&mut self, request: Var, work: &Rc<Work>, arrival: Option<Arrival>) {
        let slot = self.slot(request);
        match arrival {
            None => {}
            Some(Arrival::Open(receipt)) => self.line(c!("held[$].receipt = $", slot, receipt)),
            Some(arrival) => {
                let (mut envelope, truncates) = self.envelope_of(work, &arrival);
                envelope.insert(0, slot.into());
                self.line(Expr::joined("expect_status($)", ", ", envelope));
                if truncates {
                    self.line(c!("held[$].truncates = 1", slot));
                }
            }
        }
    }

    pub fn probe(&mut self, op: &Op, probe: &Probe) -> Result<()> {
        self.call(op)?;
        if !probe.finds {
            return Ok(());
        }
        // A probe need not write that part of its status.
        self.line(c!("MPI_Status_set_cancelled(&status, 0)"));
        let mut arrival = self.find(&probe.comm, probe.wanted, probe.wanted.message.is_some())?;
        if let Arrival::Open(receipt) = &arrival {
            let (datatype, unit) =
                (self.all.shared.datatype(&probe.unit.0), self.word(&probe.unit.1));
            self.line(c!("arrived(into($, NULL, 0, $, $), &status, 0)", receipt, datatype, unit));
        } else {
            let envelope = self.envelope(&arrival, (&probe.unit.0, &probe.unit.1), usize::MAX).0;
            self.line(Expr::joined("check_status(&status, $)", ", ", envelope));
        }
        let Some(var) = probe.wanted.message else { return Ok(()) };
        // The message has its turn now, whenever it is received.
        let (array, ctype, place) = match &mut arrival {
            Arrival::Nothing => return Ok(()),
            Arrival::Known(known) => ("matched_data", "struct data", &mut known.data),
            Arrival::Open(receipt) => {
                *receipt = c!("post($, status.MPI_SOURCE, status.MPI_TAG)", lane(probe.comm.id));
                ("matched_receipt", "struct receipt *", receipt)
            }
        };
        let kept = c!(format!("{array}[$]"), self.slot(var));
        self.all.shared.reserve(array, ctype, self.slot(var));
        self.line(c!("$ = $", &kept, std::mem::replace(place, kept.clone())).about_first());
        self.matched.insert(var, arrival);
        Ok(())
    }

    pub fn complete(&mut self, op: &Op, completion: &Completion) -> Result<()> {
        let Completion { arity, polls, peeks, ignore_status, ref requests } = *completion;
        let due = |request: &Awaited| {
            if let Awaited::Completes(var) = request { Some(*var) } else { None }
        };
        let due: Vec<Var> = requests.iter().filter_map(due).collect();
        let slots: Vec<usize> = due.iter().map(|var| self.slot(*var)).collect();
        self.all.shared.longest_list = self.all.shared.longest_list.max(requests.len());
        let is_plain = !polls
            && op.error == ExpectedError::None
            && !due.is_empty()
            && due.len() == requests.len()
            && slots.is_sorted_by(|a, b| a + 1 == *b);
        match arity {
            Arity::One | Arity::All if is_plain => self.wait(arity, &slots, ignore_status)?,
            _ => self.repeat_until_complete(op, completion),
        }
        let has_pending = requests.iter().any(|request| matches!(request, Awaited::Pending(_)));
        if !(peeks || (arity == Arity::All && has_pending)) {
            for var in due {
                self.take_back_request(var);
                if !self.persistent.contains(&var) {
                    self.forget_request(var);
                }
            }
        }
        Ok(())
    }

    pub fn forget_request(&mut self, var: Var) {
        self.release(var);
        self.homes.values_mut().for_each(|(_, holder)| _ = holder.take_if(|holder| *holder == var));
    }

    fn wait(&mut self, arity: Arity, slots: &[usize], ignores: bool) -> Result<()> {
        let (one, first) = (arity == Arity::One, slots[0]);
        if !ignores {
            self.line(c!(if one { "CLEAR(status)" } else { "CLEAR(statuses)" }));
        }
        self.line(match (one, ignores) {
            (true, true) => c!("OK(MPI_Wait(&request[$], MPI_STATUS_IGNORE))", first),
            (true, false) => c!("OK(MPI_Wait(&request[$], &status))", first),
            (false, _) => {
                let statuses = if ignores { "MPI_STATUSES_IGNORE" } else { "statuses" };
                c!("OK(MPI_Waitall($, &request[$], $))", slots.len(), first, statuses)
            }
        });
        self.each("k", slots.len(), |writer, k| {
            let status = match (one, ignores) {
                (_, true) => "NULL".into(),
                (true, _) => "&status".into(),
                _ => c!("&statuses[$]", k),
            };
            writer.line(c!("finish($, $, 0)", slots[k], status));
            Ok(())
        })
    }

    fn repeat_until_complete(&mut self, op: &Op, completion: &Completion) {
        let Completion { arity, polls, peeks, ignore_status, ref requests } = *completion;
        let (name, outputs) = match arity {
            Arity::One if peeks => ("ONE", "list.requests[0]"),
            Arity::One => ("ONE", "list.requests"),
            Arity::All => ("ALL", "list.length, list.requests"),
            Arity::Any => ("ANY", "list.length, list.requests, &list.count"),
            Arity::Some => ("SOME", "list.length, list.requests, &list.count, list.indices"),
        };
        let flags =
            [(true, name), (polls, "POLLS"), (peeks, "PEEKS"), (ignore_status, "NO_STATUS")];
        let how: Vec<_> = flags.iter().filter(|flag| flag.0).map(|flag| flag.1).collect();
        let flag = if polls && arity != Arity::Some { ", &list.flag" } else { "" };
        let statuses = match (ignore_status, arity) {
            (false, _) => "list.statuses",
            (true, Arity::One | Arity::Any) => "MPI_STATUS_IGNORE",
            (true, Arity::All | Arity::Some) => "MPI_STATUSES_IGNORE",
        };
        let slot = |request: &Awaited| match request {
            Awaited::Null => "NO_REQUEST".to_owned(),
            Awaited::Pending(var) => format!("PENDING + {}", self.slot(*var)),
            Awaited::Inactive(var) | Awaited::Completes(var) => self.slot(*var).to_string(),
        };
        let slots = Expr::List("const int", requests.iter().map(slot).collect());
        let form = format!(
            "COMPLETE({}, $, $, {}({outputs}{flag}, {statuses}))",
            how.join(" | "),
            op.name()
        );
        self.line(c!(form, requests.len(), slots));
    }
}
