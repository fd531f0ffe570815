//! Calls on what a library need not have, such as a variable of the tool interface.

use mpispec::constant;
use mpispec::model::Constant;
use mpispec::plan::{ExpectedError, Op, Var};

use super::{Executor, Progress};

const LACKS: [Constant; 3] = [
    constant!("t_err_invalid_name"),
    constant!("t_err_cvar_set_not_now"),
    constant!("t_err_cvar_set_never"),
];

impl Executor<'_> {
    /// The rank goes on without the calls on a missing subject, so that no other is left waiting.
    pub(super) fn optional(&mut self, op: &Op, subject: Var, missing: Option<&str>) -> Progress {
        if self.absent.contains(&subject) {
            return Ok(());
        }
        let mut call = self.prepare(op, None)?;
        let error = self.invoke(op, &mut call.frame)?;
        let is_lacking = match &error {
            Some(error) => error.class.is_some_and(|class| LACKS.contains(&class)),
            None => missing.is_some() && !self.outputs_hold(op, &call),
        };
        match missing.filter(|_| is_lacking && op.error == ExpectedError::None) {
            Some(reason) => {
                self.absent.push(subject);
                self.outcome.skip.get_or_insert_with(|| reason.to_owned());
                Ok(())
            }
            None => self.conclude(op, &call, error),
        }
    }
}
