//! The buffers of a call that moves data: filling them, and what they must come to hold.

use std::rc::Rc;

use super::code::{Expr, c};
use super::data::{lane, tolerance, written_out};
use super::messages::Arrival;
use super::rank::Writer;
use super::text;
use crate::model::{Block, Content, Number, Operation};
use crate::plan::{
    Arg, Buffer, CType, Collective, ExpectedError, Flow, Input, Op, Timing, Var, Word, Work,
};
use crate::problem::Result;

/// The C expressions of a transfer's buffers. In place, both are the receive buffer.
pub struct Buffers {
    pub send: Expr,
    pub recv: Expr,
}

pub fn reduction(work: &Work) -> Option<(&Operation, &Buffer)> {
    let Flow::Collective(collective) = &work.flow else { return None };
    collective.operation.as_ref().zip(work.send.as_ref().or(work.recv.as_ref()))
}

impl Writer<'_, '_> {
    pub fn transfer(&mut self, op: &Op, work: &Rc<Work>, timing: Timing) -> Result<()> {
        let request = match timing {
            Timing::Request(var) | Timing::Persistent(var) => Some(var),
            Timing::Blocking | Timing::Refused => None,
        };
        let (send, recv) = (work.send.as_ref().filter(|_| !work.in_place), work.recv.as_ref());
        for (name, buffer, also) in [("out", send, None), ("in", recv, work.send.as_ref())] {
            if let Some(buffer) = buffer {
                let also = also.filter(|_| work.in_place);
                let memory = self.allocate(buffer, also, name == "out" || work.in_place, request);
                self.line(c!(format!("{name} = $"), memory));
            }
        }
        let name = |buffer: Option<&Buffer>, name| buffer.map_or("NULL", |_| name);
        let (out, into) = (name(send, "out"), name(recv, "in"));
        let buffers =
            Buffers { send: if work.in_place { into } else { out }.into(), recv: into.into() };
        let arrival = match timing {
            Timing::Blocking | Timing::Request(_) => self.begin(op, work, request, &buffers)?,
            Timing::Persistent(_) if matches!(work.flow, Flow::Collective(_)) => {
                self.next_collective(work.comm.id);
                None
            }
            Timing::Persistent(_) | Timing::Refused => None,
        };
        self.call(op)?;
        match timing {
            Timing::Request(var) => {
                self.line(c!("hold($, $, $)", self.slot(var), out, into));
                self.await_arrival(var, work, arrival);
            }
            Timing::Persistent(var) => {
                self.line(c!("hold_persistent($, $, $)", self.slot(var), out, into));
                self.persistent.insert(var);
            }
            Timing::Blocking => {
                send.into_iter().for_each(|_| self.line(c!("check(out)")));
                let has_status = op.args.iter().any(|arg| matches!(arg, Arg::Status));
                self.conclude(work, arrival, has_status, op.error.is_truncation());
            }
            Timing::Refused => {}
        }
        Ok(())
    }

    /// `also` lies in the same memory. A home that a request holds is replaced by fresh memory.
    pub fn allocate(
        &mut self,
        buffer: &Buffer,
        also: Option<&Buffer>,
        is_input: bool,
        request: Option<Var>,
    ) -> Expr {
        let filler = if is_input { "FILLER" } else { "POISON" };
        let home = buffer.home.filter(|_| also.is_none_or(|also| also.home == buffer.home));
        if let Some((memory, holder @ None)) = home.and_then(|var| self.homes.get_mut(&var)) {
            *holder = request;
            return c!("reuse($, $)", &*memory, filler);
        }
        let layouts = || [buffer].into_iter().chain(also).map(|buffer| &buffer.layout);
        let low = layouts().map(|layout| layout.low).min().unwrap_or(0);
        let high = layouts().map(|layout| layout.high).max().unwrap_or(0);
        match (low, buffer.offset) {
            (0, 0) if is_input => c!("input($)", high),
            (0, 0) => c!("output($)", high),
            _ => c!("buffer($, $, $, $)", low, high, buffer.offset, filler),
        }
    }

    pub fn start(&mut self, op: &Op, started: &[(Var, Rc<Work>)]) -> Result<()> {
        for (var, work) in started {
            let slot = self.slot(*var);
            self.line(c!("activate($)", slot));
            let recv = c!("held[$].received", slot);
            let send = if work.in_place { recv.clone() } else { c!("held[$].sent", slot) };
            let arrival = self.begin(op, work, Some(*var), &Buffers { send, recv })?;
            self.await_arrival(*var, work, arrival);
        }
        if op.function.is_none() {
            return Ok(());
        }
        let Some(Arg::Array(_, handles)) =
            op.args.get(1).filter(|_| op.error == ExpectedError::None)
        else {
            return self.call(op);
        };
        let slot =
            |word: &Word| if let Word::Var(var) = word { Some(self.slot(*var)) } else { None };
        let slots: Vec<usize> = handles.iter().filter_map(slot).collect();
        if slots.is_empty() {
            return self.call(op);
        }
        if slots.is_sorted_by(|a, b| a + 1 == *b) {
            self.line(c!("OK(MPI_Startall($, &request[$]))", slots.len(), slots[0]));
            return Ok(());
        }
        // A library may give a request another handle when it starts it.
        let array = self.array(CType::REQUEST, handles);
        let list = self.all.shared.output("started", "MPI_Request *", None);
        self.line(c!(format!("{list} = $"), array));
        self.line(c!(format!("OK(MPI_Startall($, {list}))"), slots.len()));
        self.each("k", slots.len(), |writer, k| {
            writer.line(c!(format!("request[$] = {list}[$]"), slots[k], k));
            Ok(())
        })
    }

    fn begin(
        &mut self,
        op: &Op,
        work: &Work,
        request: Option<Var>,
        buffers: &Buffers,
    ) -> Result<Option<Arrival>> {
        match &work.flow {
            Flow::Collective(collective) => {
                self.collective(work, collective, buffers).map(|()| None)
            }
            Flow::Messages(sending, receiving) => {
                sending.iter().try_for_each(|sending| self.send(work, sending, &buffers.send))?;
                let wanted = receiving.filter(|_| !self.all.mail.is_cancelled(op, request));
                wanted.map(|wanted| self.receive(work, wanted, &buffers.recv)).transpose()
            }
        }
    }

    pub fn fill(&mut self, buffer: &Expr, block: &Block, data: Expr) {
        let datatype = self.all.shared.datatype(&block.datatype);
        self.line(c!(
            "fill($, $, $, $, $)",
            buffer,
            block.displacement,
            block.count,
            datatype,
            data
        ));
    }

    pub fn expect(&mut self, buffer: &Expr, block: &Block, data: Expr, tolerance: Option<Expr>) {
        let datatype = self.all.shared.datatype(&block.datatype);
        let call =
            c!("expect($, $, $, $, $)", buffer, block.displacement, block.count, datatype, data);
        self.line(tolerance.map_or(call.clone(), |within| c!("$->tolerance = $", call, within)));
    }

    fn next_collective(&mut self, id: u64) -> u64 {
        if self.all.mail.generates && self.all.mail.keyed_lanes.contains(&id) {
            self.line(c!("next_collective($)", lane(id)));
        }
        self.ledger.collective(id)
    }

    fn collective(
        &mut self,
        work: &Work,
        collective: &Collective,
        buffers: &Buffers,
    ) -> Result<()> {
        let key = self.next_collective(collective.lane);
        if let Some((Operation::User(_), buffer)) = reduction(work) {
            let datatype = self.all.shared.datatype(&buffer.layout.blocks[0].datatype);
            self.line(c!("describe($, $)", self.word(&buffer.datatype), datatype));
        }
        if let ([Input::Combined(before)], Some(recv)) = (&collective.inputs[..], &work.recv) {
            let data = written_out(&recv.layout.blocks[0], &Content::Bytes(before.clone()))?;
            self.fill(&buffers.recv, &recv.layout.blocks[0], data);
        }
        let sent = work.send.as_ref().map_or(&[][..], |send| &send.layout.blocks);
        self.each("peer", sent.len(), |writer, index| {
            let content = work.content(key, index);
            let origin = (work.comm.world_rank(), index, work.comm.local.world_rank(0));
            let data = writer.collective_data(&sent[index], &content, origin)?;
            writer.fill(&buffers.send, &sent[index], data);
            Ok(())
        })?;
        let Some(recv) = &work.recv else { return Ok(()) };
        let group = work.comm.peers();
        let peer = |rank| self.all.mail.works.get(&(key, rank)).cloned();
        let peers: Option<Vec<_>> = group.members().map(peer).collect();
        self.each(
            "peer",
            collective.inputs.len().min(recv.layout.blocks.len()),
            |writer, index| {
                let (input, block) = (&collective.inputs[index], &recv.layout.blocks[index]);
                let origin = match input {
                    Input::Block { from, block } => (group.world_rank(*from), *block, 0),
                    _ => (0, 0, group.world_rank(0)),
                };
                if let Some(content) = work.expected(key, input, peers.as_deref()) {
                    let data = writer.collective_data(block, &content, origin)?;
                    writer.expect_with_result(&buffers.recv, recv, index, data, &content)?;
                } else if *input == Input::Undefined {
                    writer.expect(&buffers.recv, block, "ANYTHING".into(), None);
                }
                Ok(())
            },
        )?;
        // What is left of a reduction's input in place is undefined.
        if let ([input], [result], true) = (sent, &recv.layout.blocks[..], work.in_place)
            && input.count > result.count
        {
            self.expect(&buffers.recv, input, "ANYTHING".into(), None);
        }
        Ok(())
    }

    /// `origin` has a block's sender and index, and the first of the group that is reduced.
    fn collective_data(
        &mut self,
        block: &Block,
        content: &Content,
        (from, index, leader): (usize, usize, usize),
    ) -> Result<Expr> {
        Ok(match content {
            _ if !self.all.mail.generates => written_out(block, content)?,
            Content::Pattern(_) => c!("block_of($, $)", from, index),
            Content::Operand(own) => {
                c!(
                    "operand($, $, $, $)",
                    self.operation(&own.operation)?,
                    own.rank,
                    own.ranks,
                    leader
                )
            }
            Content::Fold(fold) if fold.given.iter().all(Option::is_none) => {
                let (operation, ranks) = (self.operation(&fold.operand.operation)?, &fold.ranks);
                let (first, last, all) = (ranks.start, ranks.end - 1, fold.operand.ranks);
                c!("reduced($, $, $, $, $, $)", operation, first, last, all, leader, fold.skip)
            }
            Content::Fold(_) | Content::Bytes(_) => written_out(block, content)?,
        })
    }

    /// Expects the model's `data`. Where the spec's `result` contradicts it, that is expected
    /// instead, so that the program fails on a right library as the runner does.
    pub fn expect_with_result(
        &mut self,
        memory: &Expr,
        recv: &Buffer,
        index: usize,
        data: Expr,
        model: &Content,
    ) -> Result<()> {
        let block = &recv.layout.blocks[index];
        let Some(stated) = recv.stated.as_ref().map(|stated| &stated[index]) else {
            self.expect(memory, block, data, tolerance(block, model));
            return Ok(());
        };
        let modelled = super::data::numbers(block, &model.to_stream(block, block.stream_bytes())?);
        let stated = super::data::numbers(block, stated);
        let agree = |(a, b): (&Number, &Number)| {
            a == b
                || matches!((a, b), (Number::Float(a), Number::Float(b)) if (a - b).abs() <= recv.tolerance)
        };
        if modelled.iter().zip(&stated).all(agree) {
            self.expect(memory, block, data, tolerance(block, model));
        } else {
            let within =
                (recv.tolerance > 0.0).then(|| text::number(Number::Float(recv.tolerance)));
            self.expect(memory, block, super::data::literal(&stated), within.map(Expr::from));
        }
        Ok(())
    }
}
