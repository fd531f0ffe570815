//! Checks a call's return code and outputs.

use mpispec::constant;
use mpispec::judge::{Fault, Judgement};
use mpispec::plan::{Arg, CType, Expect, ExpectedError, Op, Word};

use super::arguments::Prepared;
use super::{Executor, Progress};
use crate::mpi::{Cell, ErrorCode, Frame};

impl Executor<'_> {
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

impl Prepared {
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
