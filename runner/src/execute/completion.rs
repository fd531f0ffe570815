//! The Wait and Test calls. Each is repeated until what it must complete is complete.

use std::time::{Duration, Instant};

use mpispec::constant;
use mpispec::judge::Fault;
use mpispec::plan::{Arity, Awaited, CType, Completion, Op, Peer, Var};

use super::messages::Seen;
use super::{Executor, Progress};
use crate::mpi::{self, Cell, ErrorCode, Frame};

/// How long something that must not happen yet is given to happen.
#[derive(Default)]
pub struct Patience(Option<Instant>);

impl Patience {
    pub fn has_run_out(&mut self) -> bool {
        self.0.get_or_insert_with(Instant::now).elapsed() > Duration::from_millis(3)
    }
}

/// One call, made.
struct Round {
    frame: Frame,
    handles: Cell,
    statuses: Option<Cell>,
    /// Each request that it reports, with the index of its status.
    reported: Vec<(usize, usize)>,
    /// It said that no request is active.
    undefined: bool,
    error: Option<ErrorCode>,
}

impl Executor<'_> {
    pub(super) fn complete(&mut self, op: &Op, completion: &Completion) -> Progress {
        let mut requests = completion.requests.clone();
        let one_by_one = matches!(completion.arity, Arity::Any | Arity::Some);
        let has_pending = requests.iter().any(|request| matches!(request, Awaited::Pending(_)));
        let mut patience = Patience::default();
        loop {
            let is_due = |request: &Awaited| matches!(request, Awaited::Completes(_));
            let due = requests.iter().any(is_due) && (one_by_one || !has_pending);
            if has_pending && !due && (!completion.polls || patience.has_run_out()) {
                return Ok(());
            }
            let mut round = self.call_once(op, completion, &requests)?;
            if !due && !has_pending {
                return self.check_idle(op, completion, &requests, round);
            }
            if round.undefined {
                return Err(self.abandon(
                    &op.span,
                    format!("{}: got MPI_UNDEFINED, but a request is active", op.name()),
                ));
            }
            if round.reported.is_empty() {
                std::thread::yield_now();
            }
            for (index, status) in std::mem::take(&mut round.reported) {
                self.take_report(op, completion, &mut requests[index], &mut round, index, status)?;
            }
            self.check_handles_kept(op, &requests, &round)?;
            if !one_by_one && !has_pending && !requests.iter().any(is_due) {
                return Ok(());
            }
        }
    }

    fn handle_of(&self, request: Awaited) -> i64 {
        request
            .var()
            .and_then(|var| self.vars.get(&var).copied())
            .unwrap_or(mpi::constant(constant!("request_null")))
    }

    fn call_once(
        &mut self,
        op: &Op,
        completion: &Completion,
        requests: &[Awaited],
    ) -> Progress<Round> {
        let (arity, polls, count) = (completion.arity, completion.polls, requests.len());
        let mut frame = Frame::default();
        if arity != Arity::One {
            frame.push(count as i64);
        }
        let handles = frame
            .push_array(CType::REQUEST, requests.iter().map(|request| self.handle_of(*request)));
        if completion.peeks {
            frame.pass_last_by_value(handles);
        }
        let number =
            matches!(arity, Arity::Any | Arity::Some).then(|| frame.push_output(CType::Int, 1));
        let indices = (arity == Arity::Some).then(|| frame.push_output(CType::Int, count));
        let flag = (polls && arity != Arity::Some).then(|| frame.push_output(CType::Int, 1));
        let several = matches!(arity, Arity::All | Arity::Some);
        let statuses = (!completion.ignore_status)
            .then(|| frame.push_statuses(if several { count } else { 1 }));
        if statuses.is_none() {
            frame.push(mpi::constant(if several {
                constant!("statuses_ignore")
            } else {
                constant!("status_ignore")
            }));
        }
        let error = self.invoke(op, &mut frame)?;
        let expected = if several { constant!("err_in_status") } else { constant!("err_truncate") };
        if let Some(error) = error.as_ref().filter(|error| error.class != Some(expected)) {
            return Err(self.abandon(&op.span, format!("{}: got {error}", op.name())));
        }

        let flagged = flag.is_none_or(|flag| frame.read(flag, 0) != 0 || error.is_some());
        let number = number.map(|cell| frame.read(cell, 0));
        let is_undefined = number == Some(mpi::constant(constant!("undefined")));
        let below =
            |limit: usize, value: i64| usize::try_from(value).ok().filter(|value| *value < limit);
        let reported = match (number, indices) {
            _ if flag.is_some_and(|flag| frame.is_unwritten(flag, 0)) && error.is_none() => None,
            (Some(_), None) if !flagged => is_undefined.then(Vec::new),
            _ if !flagged || is_undefined => Some(Vec::new()),
            (None, _) => Some((0..count).map(|index| (index, index)).collect()),
            (Some(index), None) => below(count, index).map(|index| vec![(index, 0)]),
            (Some(outcount), Some(indices)) => {
                below(count + 1, outcount).filter(|n| *n > 0 || polls).and_then(|n| {
                    (0..n).map(|at| Some((below(count, frame.read(indices, at))?, at))).collect()
                })
            }
        };
        let overran = [Some(handles), indices, statuses]
            .into_iter()
            .flatten()
            .any(|cell| frame.overran(cell));
        let Some(reported) = reported.filter(|_| !overran) else {
            let got =
                number.map_or(String::new(), |number| format!(" ({number}, of {count} requests)"));
            return Err(self.abandon(
                &op.span,
                format!("{}: its flag, index or count is impossible{got}", op.name()),
            ));
        };
        Ok(Round { frame, handles, statuses, reported, undefined: is_undefined && flagged, error })
    }

    /// With no active request, a call must return at once, with an empty status.
    fn check_idle(
        &mut self,
        op: &Op,
        completion: &Completion,
        requests: &[Awaited],
        mut round: Round,
    ) -> Progress {
        let one_by_one = matches!(completion.arity, Arity::Any | Arity::Some);
        let is_right =
            if one_by_one { round.undefined } else { round.reported.len() == requests.len() };
        if !is_right || round.error.is_some() {
            let expected = if one_by_one { "MPI_UNDEFINED" } else { "true" };
            return Err(self.abandon(
                &op.span,
                format!("{}: expected {expected}, as no request is active", op.name()),
            ));
        }
        let empty = match completion.arity {
            Arity::One | Arity::Any => 1,
            Arity::All => requests.len(),
            Arity::Some => 0,
        };
        (0..empty).try_for_each(|status| self.check_empty(op, &mut round, status))?;
        self.check_handles_kept(op, requests, &round)
    }

    fn check_empty(&mut self, op: &Op, round: &mut Round, status: usize) -> Progress {
        if let Some(cell) = round.statuses {
            let status = self.read_status(
                &op.span,
                &mut round.frame,
                (cell, status),
                &constant!("byte").into(),
                false,
            )?;
            let part = format!("{} on a request that is null or inactive: ", op.name());
            self.note(&op.span, status.check_empty(Peer::Any).map_err(|fault| fault.within(part)));
        }
        Ok(())
    }

    fn check_handles_kept(&mut self, op: &Op, requests: &[Awaited], round: &Round) -> Progress {
        let changed = |index: &usize| {
            round.frame.read(round.handles, *index) != self.handle_of(requests[*index])
        };
        match (0..requests.len()).find(changed).filter(|_| round.error.is_none()) {
            None => Ok(()),
            Some(index) => {
                let text = match requests[index] {
                    Awaited::Null => "was not set to MPI_REQUEST_NULL",
                    _ => "was changed, though it is persistent or not complete",
                };
                Err(self.abandon(
                    &op.span,
                    format!("{}: the handle of request {index} {text}", op.name()),
                ))
            }
        }
    }

    fn take_report(
        &mut self,
        op: &Op,
        completion: &Completion,
        request: &mut Awaited,
        round: &mut Round,
        index: usize,
        status: usize,
    ) -> Progress {
        let name = || format!("{}: request {index}", op.name());
        let var = match *request {
            Awaited::Completes(var) => var,
            Awaited::Pending(_) => {
                return Err(
                    self.abandon(&op.span, format!("{} completed, but it cannot yet", name()))
                );
            }
            _ if completion.arity == Arity::All => return self.check_empty(op, round, status),
            _ => {
                return Err(
                    self.abandon(&op.span, format!("{} is reported, but it is not active", name()))
                );
            }
        };
        let own_error = match (&round.error, round.statuses) {
            (Some(ErrorCode { class, .. }), Some(cell))
                if *class == Some(constant!("err_in_status")) =>
            {
                Some(ErrorCode::of(round.frame.status_fields(cell, status)[2]))
            }
            _ => None,
        };
        let truncated = match own_error {
            None => round.error.is_some(),
            Some(None) => false,
            Some(Some(error)) if error.class == Some(constant!("err_pending")) => return Ok(()),
            Some(Some(error)) if error.class == Some(constant!("err_truncate")) => true,
            Some(Some(error)) => {
                return Err(self.abandon(&op.span, format!("{}: got {error}", name())));
            }
        };
        let seen =
            Seen { status: round.statuses.map(|cell| (cell, status)), truncated, cancelled: None };
        *request = match completion.peeks {
            true => self.peek(op, var, &mut round.frame, seen).map(|()| Awaited::Inactive(var))?,
            false => self.settle(var, &mut round.frame, seen)?,
        };
        Ok(())
    }

    /// Remembers the status of a request that stays open, which its completion must repeat.
    fn peek(&mut self, op: &Op, var: Var, frame: &mut Frame, seen: Seen) -> Progress {
        let Some(open) = self.requests.get(&var).filter(|open| open.is_receive()) else {
            return Ok(());
        };
        let work = open.loaded.work.clone();
        let status = self.receipt_for(&work, frame, seen)?.status;
        self.requests
            .entry(var)
            .and_modify(|open| open.peeked = status.map(|status| (op.span.clone(), status)));
        Ok(())
    }

    /// Judges a request that is complete, and says what has become of it.
    fn settle(&mut self, var: Var, frame: &mut Frame, seen: Seen) -> Progress<Awaited> {
        let Some(mut open) = self.requests.remove(&var) else {
            self.vars.remove(&var);
            self.complete_access(var);
            return Ok(Awaited::Null);
        };
        let underway = open.underway.take().expect("the planner completes only what is active");
        let seen = Seen { cancelled: open.cancelled, ..seen };
        if let (Some((span, peeked)), Some(_)) = (open.peeked.take(), seen.status) {
            let status = self.receipt_for(&open.loaded.work, frame, seen)?.status;
            if status != Some(peeked) && !peeked.cancelled {
                let text = "MPI_Request_get_status gave another status than the call that completed the request";
                self.record(&span, Fault::Library(text.to_owned()));
            }
        }
        if !open.persistent {
            self.vars.remove(&var);
            return self.finish(open.loaded, underway, frame, seen).map(|()| Awaited::Null);
        }
        // The judge may keep a receive for a while, and the next start needs the buffer back.
        let copy = open.loaded.clone();
        self.requests.insert(var, open);
        self.finish(copy, underway, frame, seen).map(|()| Awaited::Inactive(var))
    }
}
