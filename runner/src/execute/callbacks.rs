//! Runs an op's callbacks when the library calls them, and checks how it does.

use std::mem::discriminant;

use mpispec::judge::{Fault, Judgement};
use mpispec::plan::{Arg, Callback, CallbackKind, ExpectedError, Op, Word};

use super::Executor;
use crate::job::position;
use crate::mpi::callbacks::{Invocation, Reply, handling};
use crate::mpi::{self, Entry, ErrorCode, Frame};

impl Executor<'_> {
    pub(super) fn call_with_callbacks(&mut self, op: &Op, frame: &mut Frame, entry: Entry) -> i64 {
        let expected = &op.callbacks.expected;
        let mut ran = vec![false; expected.len()];
        let mut handler = |invocation: Invocation| {
            let reply = self.answer(op, &mut ran, invocation);
            position::enter(&op.span);
            reply
        };
        let code = handling(&mut handler, || frame.call(entry));
        if let Some(missed) = ran.iter().position(|ran| !ran) {
            let (name, missing) =
                (describe(&expected[missed]), ran.iter().filter(|ran| !**ran).count());
            let text =
                format!("{}: {name} never ran ({missing} of {} did not)", op.name(), ran.len());
            self.record(&op.span, Fault::Library(text));
        }
        code
    }

    fn answer(&mut self, op: &Op, ran: &mut [bool], invocation: Invocation) -> Reply {
        let expected = &op.callbacks.expected;
        let is_its = |at: &usize| {
            let callback = &expected[*at];
            i64::from(callback.key) == invocation.extra_state
                && discriminant(&invocation.kind) == discriminant(&callback.kind)
        };
        let wrong = |executor: &mut Self, text: String| {
            executor.record(&op.span, Fault::Library(format!("{}: {text}", op.name())));
        };
        let Some(at) = (0..ran.len()).filter(is_its).find(|at| !ran[*at]) else {
            wrong(
                self,
                match (0..ran.len()).find(is_its) {
                    Some(at) => format!("{} ran twice", describe(&expected[at])),
                    None => format!(
                        "a callback ran that should not, with the value {}",
                        invocation.value
                    ),
                },
            );
            return Reply { code: 0, copied: None };
        };
        let callback = &expected[at];
        if let Some(next) =
            ran.iter().position(|ran| !ran).filter(|next| op.callbacks.in_order && *next != at)
        {
            let (turn, all) = (ran.iter().filter(|ran| **ran).count() + 1, ran.len());
            let (first, got) = (describe(&expected[next]), describe(callback));
            wrong(
                self,
                format!(
                    "callbacks out of order: number {turn} of {all} should be {first}, but was {got}"
                ),
            );
        }
        ran[at] = true;
        if let Err(Fault::Library(text)) = self.check_arguments(op, callback, &invocation) {
            wrong(self, format!("{} was given {text}", describe(callback)));
        }
        // An abandoned case shows in `outcome` once the outer call is over.
        callback.ops.iter().try_for_each(|nested| self.run(nested)).ok();
        let copied = if let CallbackKind::Copy(copied) = callback.kind { copied } else { None };
        Reply { code: mpi::constant(callback.returns), copied }
    }

    fn check_arguments(&self, op: &Op, callback: &Callback, got: &Invocation) -> Judgement {
        let is_error = callback.kind == CallbackKind::Error;
        let wrong = if is_error && !self.is_its_error(op, got.value) {
            ErrorCode::of(got.value).map_or("success".to_owned(), |error| error.to_string())
        } else if !is_error && got.value != callback.value {
            format!("the value {}", got.value)
        } else if !is_error && got.keyval != self.word(&Word::Var(callback.key)) {
            "another key".to_owned()
        } else if got.object != self.word(&callback.object.1) {
            "another object".to_owned()
        } else {
            return Ok(());
        };
        Err(Fault::Library(wrong))
    }

    fn is_its_error(&self, op: &Op, code: i64) -> bool {
        match (&op.error, ErrorCode::of(code)) {
            (ExpectedError::None, _) => {
                matches!(op.args.last(), Some(Arg::Word(word)) if self.word(word) == code)
            }
            (ExpectedError::OneOf(classes), Some(error)) => {
                error.class.is_some_and(|class| classes.contains(&class))
            }
            (_, error) => error.is_some(),
        }
    }
}

fn describe(callback: &Callback) -> String {
    let kind = match callback.kind {
        CallbackKind::Error => return "the error handler".to_owned(),
        CallbackKind::Copy(_) => "copy",
        CallbackKind::Delete => "delete",
    };
    format!("the {kind} callback of the attribute with value {}", callback.value)
}
