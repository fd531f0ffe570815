//! Turns an op's arguments into a C call, and checks its outputs and its return code.

use mpispec::constant;
use mpispec::judge::{Fault, Judgement, Loaded, Memory};
use mpispec::plan::{Arg, CType, Expect, ExpectedError, Function, Op, Word};

use super::{Executor, Progress};
use crate::job::lacks;
use crate::mpi::{self, Cell, Entry, ErrorCode, Frame};

/// A call that is ready to be made, or has been.
#[derive(Default)]
pub struct Prepared {
    pub frame: Frame,
    /// By position among the op's arguments.
    outputs: Vec<(usize, Cell)>,
    pub status: Option<Cell>,
}

impl Prepared {
    pub fn first_array(&self) -> Option<Cell> {
        self.outputs.first().map(|(_, cell)| *cell)
    }

    fn items(&self, position: usize, count: usize) -> Vec<i64> {
        let cell = self.outputs.iter().find(|output| output.0 == position).expect("an array").1;
        (0..count).map(|item| self.frame.read(cell, item)).collect()
    }

    /// For the arguments whose items cannot be judged one by one.
    fn check_whole_array(&self, op: &Op, position: usize) -> Judgement {
        match &op.args[position] {
            Arg::InOut { name, initial, allowed } => {
                let got = self.items(position, initial.len());
                if allowed.contains(&got) {
                    return Ok(());
                }
                let expected: Vec<_> = allowed.iter().map(|items| format!("{items:?}")).collect();
                Err(Fault::Library(format!(
                    "{name}: expected {}, got {got:?}",
                    expected.join(" or ")
                )))
            }
            Arg::Unordered { name, expect, paired } => {
                let got = self.items(position, expect.len());
                match paired.then(|| &op.args[position - 1]) {
                    Some(Arg::Unordered { name: keys, expect: wanted, .. }) => in_any_order(
                        &format!("({keys}, {name})"),
                        wanted.iter().zip(expect).collect(),
                        self.items(position - 1, wanted.len()).iter().zip(&got).collect(),
                    ),
                    _ => in_any_order(name, expect.clone(), got),
                }
            }
            _ => Ok(()),
        }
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

    /// Checks the return code, and the outputs of a call that succeeded.
    #[inline]
    pub(super) fn conclude(
        &mut self,
        op: &Op,
        call: &Prepared,
        error: Option<ErrorCode>,
    ) -> Progress {
        let succeeded = error.is_none();
        if !succeeded || op.error.is_refusal() {
            self.check_error(op, error)?;
        }
        for (position, cell) in call.outputs.iter().filter(|_| succeeded) {
            let arg = &op.args[*position];
            let judgement = self.check_output(arg, &call.frame, *cell);
            let judgement = judgement.and_then(|()| call.check_whole_array(op, *position));
            match (arg, judgement.map_err(|fault| fault.within(format!("{}: ", op.name())))) {
                // Later calls would be given a handle that is none.
                (Arg::Variable { last_use: false, .. }, Err(Fault::Library(text))) => {
                    return Err(self.abandon(&op.span, text));
                }
                (_, judgement) => self.note(&op.span, judgement),
            }
        }
        Ok(())
    }

    pub(super) fn outputs_hold(&mut self, op: &Op, call: &Prepared) -> bool {
        let mut outputs = call.outputs.iter();
        outputs.all(|(position, cell)| {
            self.check_output(&op.args[*position], &call.frame, *cell).is_ok()
        })
    }

    fn check_error(&mut self, op: &Op, error: Option<ErrorCode>) -> Progress {
        let expected = match (&op.error, &error) {
            (ExpectedError::Any, Some(_)) => return Ok(()),
            (ExpectedError::OneOf(classes), Some(ErrorCode { class: Some(class), .. }))
                if classes.contains(class) =>
            {
                return Ok(());
            }
            (ExpectedError::OneOf(classes), None) if classes.contains(&constant!("success")) => {
                return Ok(());
            }
            (expected, _) => expected,
        };
        let got = error.as_ref().map_or("success".to_owned(), ToString::to_string);
        let text = format!("{}: expected {expected}, got {got}", op.name());
        // A call that was to be refused, and was, has changed nothing.
        if op.error.is_refusal() && error.is_some() {
            self.record(&op.span, Fault::Library(text));
            return Ok(());
        }
        Err(self.abandon(&op.span, text))
    }

    fn check_output(&mut self, arg: &Arg, frame: &Frame, cell: Cell) -> Judgement {
        let wrong = |text: String| Err(Fault::Library(text));
        if frame.overran(cell) {
            return wrong("it wrote past the end of an argument".to_owned());
        }
        match arg {
            Arg::Variable { var, ctype, expect, last_use } => {
                match last_use {
                    true => self.vars.remove(var),
                    false => self.vars.insert(*var, frame.read(cell, 0)),
                };
                self.check_item(frame, cell, 0, *ctype, expect).map_err(|fault| match ctype {
                    CType::Handle(_) => fault.within("the handle: "),
                    _ => fault.within("the number that it sets: "),
                })
            }
            Arg::Out { name, ctype, expect, .. } => {
                expect.iter().enumerate().try_for_each(|(item, one)| {
                    if let Expect::Kept(var) = one {
                        self.vars.insert(*var, frame.read(cell, item));
                    }
                    self.check_item(frame, cell, item, *ctype, one).map_err(|fault| {
                        match expect.len() {
                            1 => fault.within(format!("{name}: ")),
                            _ => fault.within(format!("{name}[{item}]: ")),
                        }
                    })
                })
            }
            Arg::OutText { name, allowed, .. } => {
                let Ok(got) = std::ffi::CStr::from_bytes_until_nul(frame.bytes(cell)) else {
                    return wrong(format!("{name}: the text has no end"));
                };
                if allowed.is_empty()
                    || allowed.iter().any(|text| text.as_bytes() == got.to_bytes())
                {
                    return Ok(());
                }
                let expected: Vec<String> =
                    allowed.iter().map(|text| format!("{text:?}")).collect();
                wrong(format!("{name}: expected {}, got {got:?}", expected.join(" or ")))
            }
            _ => Ok(()),
        }
    }

    fn check_item(
        &self,
        frame: &Frame,
        cell: Cell,
        item: usize,
        ctype: CType,
        expect: &Expect,
    ) -> Judgement {
        let (got, unwritten) = (frame.read(cell, item), frame.is_unwritten(cell, item));
        let is_poison_right = matches!(expect, Expect::Is(word) if self.word(word) == got);
        if unwritten && *expect != Expect::Any && !is_poison_right {
            return Err(Fault::Library(format!("expected {expect:#}, but it was never written")));
        }
        if *expect == Expect::TextLength {
            let length = frame.text_length_before(cell) as i64;
            return self.check_value(got, ctype, &Expect::Is(length.into()));
        }
        self.check_value(got, ctype, expect)
    }

    pub(super) fn check_value(&self, got: i64, ctype: CType, expect: &Expect) -> Judgement {
        let holds = match expect {
            Expect::Any | Expect::Kept(_) | Expect::TextLength => true,
            Expect::Within(least, most) => {
                let ends = Expect::Between(self.word(least), self.word(most));
                return self.check_value(got, ctype, &ends);
            }
            Expect::Is(word) => got == self.word(word),
            Expect::IsNot(word) => got != self.word(word),
            Expect::OneOf(words) => words.iter().any(|word| got == self.word(word)),
            Expect::Between(least, most) => (*least..=*most).contains(&got),
            Expect::Flag(truth) => (got != 0) == *truth,
            Expect::PointsTo(..) if got == 0 => false,
            Expect::PointsTo(ctype, expect) => {
                return self.check_value(Frame::follow(got, *ctype), *ctype, expect);
            }
        };
        let got = match (ctype, expect) {
            _ if holds => return Ok(()),
            (_, Expect::IsNot(word)) => format!("{word:#}"),
            (_, Expect::Flag(truth)) => (!truth).to_string(),
            (CType::Handle(_), _) => "another handle".to_owned(),
            _ => got.to_string(),
        };
        let value = match (ctype, expect) {
            (
                CType::Int | CType::Aint | CType::Count,
                Expect::Is(word @ (Word::Constant(_) | Word::Var(_))),
            ) => format!(" ({})", self.word(word)),
            _ => String::new(),
        };
        Err(Fault::Library(format!("expected {expect:#}{value}, got {got}")))
    }
}

fn in_any_order<T: Ord + std::fmt::Debug>(
    name: &str,
    mut expected: Vec<T>,
    mut got: Vec<T>,
) -> Judgement {
    expected.sort_unstable();
    got.sort_unstable();
    if expected == got {
        return Ok(());
    }
    Err(Fault::Library(format!("{name}: expected {expected:?} in any order, got {got:?}")))
}
