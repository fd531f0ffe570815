//! Turns an op's arguments into a C call.

use mpispec::judge::{Loaded, Memory};
use mpispec::plan::{Arg, CType, Function, Op, Word};

use super::{Executor, Progress};
use crate::job::lacks;
use crate::mpi::{self, Cell, Entry, ErrorCode, Frame};

/// A call that is ready to be made, or has been.
#[derive(Default)]
pub struct Prepared {
    pub frame: Frame,
    /// By position among the op's arguments.
    pub(super) outputs: Vec<(usize, Cell)>,
    pub status: Option<Cell>,
}

impl Prepared {
    pub fn first_array(&self) -> Option<Cell> {
        self.outputs.first().map(|(_, cell)| *cell)
    }
}

impl Executor<'_> {
    #[inline]
    pub(super) fn word(&self, word: &Word) -> i64 {
        match word {
            Word::Int(value) | Word::Pointer(value) => *value,
            Word::Constant(constant) => mpi::constant(*constant),
            Word::Flags(flags) => flags.iter().fold(0, |all, flag| all | mpi::constant(*flag)),
            Word::Scaled { constant, factor, addend } => mpi::constant(*constant) * factor + addend,
            Word::Var(var) => self.vars.get(var).copied().unwrap_or(0),
        }
    }

    #[inline]
    pub(super) fn entry(&mut self, function: Function) -> Progress<Entry> {
        self.shop.functions.find(function).ok_or_else(|| self.skip(lacks(function)))
    }

    #[inline]
    pub(super) fn prepare(
        &mut self,
        op: &Op,
        mut loaded: Option<&mut Loaded>,
    ) -> Progress<Prepared> {
        let address = |memory: Option<&mut Memory>| memory.map_or(0, Memory::address) as i64;
        let mut call = Prepared::default();
        for (position, arg) in op.args.iter().enumerate() {
            match arg {
                Arg::Word(word) => call.frame.push(self.word(word)),
                Arg::SendBuffer => {
                    call.frame.push(address(loaded.as_mut().and_then(|l| l.send.as_mut())))
                }
                Arg::RecvBuffer => {
                    call.frame.push(address(loaded.as_mut().and_then(|l| l.recv.as_mut())))
                }
                Arg::Status => call.status = Some(call.frame.push_statuses(1)),
                _ => call.outputs.extend(
                    self.push_indirect(op, arg, &mut call.frame)?.map(|cell| (position, cell)),
                ),
            }
        }
        Ok(call)
    }

    /// Returns the cell if there is something to check in it.
    fn push_indirect(&mut self, op: &Op, arg: &Arg, frame: &mut Frame) -> Progress<Option<Cell>> {
        Ok(Some(match arg {
            Arg::Array(ctype, words) => {
                frame.push_array(*ctype, words.iter().map(|word| self.word(word)))
            }
            Arg::Variable { var, ctype, .. } => match self.vars.get(var) {
                Some(value) => frame.push_array(*ctype, [*value].into_iter()),
                None => frame.push_output(*ctype, 1),
            },
            Arg::Out { ctype, initial: Some(initial), expect, .. } => {
                frame.push_array(*ctype, expect.iter().map(|_| self.word(initial)))
            }
            Arg::Out { ctype, expect, .. } => frame.push_output(*ctype, expect.len()),
            Arg::OutText { capacity, .. } => {
                frame.push_text("", self.word(capacity).max(1) as usize)
            }
            Arg::InOut { initial, .. } => frame.push_array(CType::Int, initial.iter().copied()),
            Arg::Unordered { expect, .. } => frame.push_output(CType::Int, expect.len()),
            Arg::Text(text) => frame.push_text(text, 0),
            Arg::Function(function) => {
                let large = op.function.is_some_and(|function| function.large);
                let most = mpi::callbacks::MOST_OPERATIONS;
                let address = mpi::callbacks::address(function, large);
                frame.push(address.ok_or_else(|| {
                    self.skip(format!("the runner holds {most} user operations at most"))
                })?);
                return Ok(None);
            }
            Arg::Word(_) | Arg::SendBuffer | Arg::RecvBuffer | Arg::Status => return Ok(None),
        }))
    }

    /// Makes the call, with its callbacks, and returns its error.
    #[inline]
    pub(super) fn invoke(&mut self, op: &Op, frame: &mut Frame) -> Progress<Option<ErrorCode>> {
        let entry = self.entry(op.function.expect("only a call is invoked"))?;
        let code = match op.callbacks.expected.is_empty() {
            true => frame.call(entry),
            false => self.call_with_callbacks(op, frame, entry),
        };
        Ok(ErrorCode::of(code))
    }

    /// A call with nothing to it but its outputs.
    pub(super) fn plain_call(&mut self, op: &Op) -> Progress {
        let mut call = self.prepare(op, None)?;
        let error = self.invoke(op, &mut call.frame)?;
        self.conclude(op, &call, error)
    }

    /// Repeats a call until its flag is true.
    pub(super) fn poll(&mut self, op: &Op) -> Progress {
        loop {
            let mut call = self.prepare(op, None)?;
            let error = self.invoke(op, &mut call.frame)?;
            if error.is_some()
                || call.first_array().is_none_or(|flag| call.frame.read(flag, 0) != 0)
            {
                return self.conclude(op, &call, error);
            }
            std::thread::yield_now();
        }
    }
}
