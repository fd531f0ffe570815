//! Statuses, probes, and the hand-over of completed receives to the judge.

use std::rc::Rc;

use mpispec::constant;
use mpispec::diagnostic::Span;
use mpispec::judge::{Books, Fault, Loaded, Receipt, Status, Ticket};
use mpispec::model::Datatype;
use mpispec::plan::{CType, Function, Op, Peer, Probe, Word, Work};

use super::completion::Patience;
use super::{Executor, Progress};
use crate::mpi::{self, Cell, ErrorCode, Frame};

/// What the call that completed a transfer said about it.
#[derive(Clone, Copy)]
pub struct Seen {
    /// An array of statuses, and an index. `None` if it was ignored.
    pub status: Option<(Cell, usize)>,
    pub truncated: bool,
    /// Whether a `cancel` step must have succeeded, if there was one.
    pub cancelled: Option<bool>,
}

impl Executor<'_> {
    /// Calls one of the functions that read a status.
    #[inline]
    fn query(
        &mut self,
        span: &Span,
        function: Function,
        inputs: &[i64],
        ctype: CType,
    ) -> Progress<i64> {
        let (entry, mut frame) = (self.entry(function)?, Frame::default());
        inputs.iter().for_each(|input| frame.push(*input));
        let (code, value) = frame.call_for(entry, ctype);
        match ErrorCode::of(code) {
            None => Ok(value),
            Some(error) => {
                Err(self.abandon(span, format!("{function}: expected success, got {error}")))
            }
        }
    }

    /// `unit` is the handle of the type to count in. `large` asks with the large-count functions.
    #[inline]
    pub(super) fn read_status(
        &mut self,
        span: &Span,
        frame: &mut Frame,
        (cell, item): (Cell, usize),
        unit: &Word,
        large: bool,
    ) -> Progress<Status> {
        let [source, tag, _] = frame.status_fields(cell, item);
        let inputs = [frame.address(cell, item), self.word(unit)];
        let ctype = if large { CType::Count } else { CType::Int };
        let mut count = |name: &'static str| {
            let count = self.query(span, Function { large, ..name.into() }, &inputs, ctype)?;
            Ok((count != mpi::constant(constant!("undefined"))).then_some(count))
        };
        Ok(Status {
            source: match source {
                _ if source == mpi::constant(constant!("any_source")) => Ok(Peer::Any),
                _ if source == mpi::constant(constant!("proc_null")) => Ok(Peer::Null),
                _ => usize::try_from(source).map(Peer::Rank).map_err(|_| source),
            },
            tag: (tag != mpi::constant(constant!("any_tag"))).then_some(tag),
            count: count("get_count")?,
            elements: count("get_elements")?,
            cancelled: self.query(span, "test_cancelled".into(), &inputs[..1], CType::Int)? != 0,
        })
    }

    /// A send's status says nothing but whether it was cancelled.
    #[inline]
    pub(super) fn check_send_status(
        &mut self,
        work: &Work,
        frame: &mut Frame,
        seen: Seen,
    ) -> Progress {
        if seen.truncated {
            return Err(
                self.abandon(&work.span, "expected success, got MPI_ERR_TRUNCATE".to_owned())
            );
        }
        if let (Some((cell, item)), Some(expected)) = (seen.status, seen.cancelled) {
            let got = self.query(
                &work.span,
                "test_cancelled".into(),
                &[frame.address(cell, item)],
                CType::Int,
            )? != 0;
            if got != expected {
                self.record(
                    &work.span,
                    Fault::Library(format!("MPI_Test_cancelled: expected {expected}, got {got}")),
                );
            }
        }
        Ok(())
    }

    /// A receipt for a receive's status, without its buffer.
    #[inline]
    pub(super) fn receipt_for(
        &mut self,
        work: &Work,
        frame: &mut Frame,
        seen: Seen,
    ) -> Progress<Receipt> {
        let recv = work.recv.as_ref().expect("a receive has a buffer");
        let block = &recv.layout.blocks[0];
        let large = block.count.max(block.count * block.datatype.elements) > i32::MAX.into();
        self.receipt(&work.span, frame, seen, (&block.datatype, &recv.datatype), large)
    }

    #[inline]
    fn receipt(
        &mut self,
        span: &Span,
        frame: &mut Frame,
        seen: Seen,
        unit: (&Rc<Datatype>, &Word),
        large: bool,
    ) -> Progress<Receipt> {
        Ok(Receipt {
            span: span.clone(),
            status: seen
                .status
                .map(|status| self.read_status(span, frame, status, unit.1, large))
                .transpose()?,
            unit: unit.0.clone(),
            loaded: None,
            truncated: seen.truncated,
            cancelled: seen.cancelled == Some(true),
            tick: self.timeline.reserve(),
        })
    }

    #[inline]
    pub(super) fn received(
        &mut self,
        ticket: Ticket,
        loaded: Loaded,
        frame: &mut Frame,
        seen: Seen,
    ) -> Progress {
        let receipt = self.receipt_for(&loaded.work, frame, seen)?;
        self.hand_in(ticket, Receipt { loaded: Some(loaded), ..receipt });
        Ok(())
    }

    #[inline]
    fn hand_in(&mut self, ticket: Ticket, receipt: Receipt) {
        let Self { script, ledger, timeline, shop, .. } = self;
        let mut books = Books { script, ledger, timeline, pool: &mut shop.pool };
        self.receives.complete(ticket, receipt, &mut books, &mut self.judged);
        self.judged.reverse();
        while let Some((receipt, judgement)) = self.judged.pop() {
            self.note(&receipt.span, judgement);
            receipt.loaded.into_iter().for_each(|loaded| self.release(loaded));
        }
    }

    pub(super) fn probe(&mut self, op: &Op, probe: &Probe) -> Progress {
        let mut patience = Patience::default();
        let mut call = loop {
            let mut call = self.prepare(op, None)?;
            let error = self.invoke(op, &mut call.frame)?;
            let flag = call.first_array().filter(|_| probe.polls);
            let found = flag.is_none_or(|flag| call.frame.read(flag, 0) != 0);
            // A probe of `proc_null` must succeed at once.
            if found
                || error.is_some()
                || probe.wanted.source == Peer::Null
                || (!probe.finds && patience.has_run_out())
            {
                self.conclude(op, &call, error)?;
                match (found, probe.finds) {
                    (true, true) => break call,
                    (false, false) => return Ok(()),
                    _ => {
                        return Err(
                            self.abandon(&op.span, format!("{}: the flag is wrong", op.name()))
                        );
                    }
                }
            }
            std::thread::yield_now();
        };
        let seen =
            Seen { status: call.status.map(|cell| (cell, 0)), truncated: false, cancelled: None };
        let mut receipt =
            self.receipt(&op.span, &mut call.frame, seen, (&probe.unit.0, &probe.unit.1), false)?;
        // A probe has no request to cancel, so a library need not write that part of its status.
        receipt.status.iter_mut().for_each(|status| status.cancelled = false);
        let ticket = self.receives.post(probe.comm.clone(), probe.wanted, &mut self.timeline);
        // The message is taken from here on, and the receive will have the probe's source and tag.
        if let Some(var) = probe.wanted.message {
            let mut wanted = probe.wanted;
            if let Some(Status { source: Ok(source @ Peer::Rank(_)), tag, .. }) = receipt.status {
                (wanted.source, wanted.tag) = (source, tag);
            }
            self.matched
                .insert(var, self.receives.post(probe.comm.clone(), wanted, &mut self.timeline));
        }
        self.hand_in(ticket, receipt);
        Ok(())
    }
}
