//! Where all changes commute, the last contents are the same in every order.

use super::{Record, is_inexact, is_plain};
use crate::model::order::Order;
use crate::model::window::{self, Access, Action, Bytes, Deed, Exposure, Verdict, element};
use crate::model::{Basic, Class, Operation, Predefined};
use crate::problem::Result;

struct Total<'a> {
    exposure: &'a Exposure,
    /// What the first change does, and all others must.
    manner: Option<(Predefined, Basic)>,
    /// After all changes but the first.
    contents: Vec<u8>,
    /// A bound on each floating-point sum of the terms so far.
    magnitude: f64,
    commutes: bool,
}

/// The verdict on the last contents alone. `None` if they depend on the order.
pub fn verdict(
    record: &mut impl Record,
    basic: Basic,
    exposure: &Exposure,
) -> Result<Option<Verdict>> {
    let contents = exposure.initial.clone();
    let mut total = Total { exposure, manner: None, contents, magnitude: 0.0, commutes: true };
    // One access stays, so that a failure can name its step.
    let mut first = record.sift(|deed| total.is_first_change(deed))?;
    let (Some((operation, _)), true) = (total.manner, total.commutes) else { return Ok(None) };
    first[0].action = Action::Accumulate(operation);
    let order = Order::new(&vec![Vec::new(); record.ranks()]);
    Ok(Some(window::verdict(basic, &total.contents, &exposure.last, &first, &order)))
}

impl Total<'_> {
    fn is_first_change(&mut self, Deed { access, .. }: &Deed) -> bool {
        if !self.commutes || !access.action.writes() || access.runs.is_empty() {
            return false;
        }
        let is_first = self.manner.is_none();
        self.commutes = self.admit(access).is_some();
        let Some((operation, basic)) = self.manner.filter(|_| self.commutes && !is_first) else {
            return is_first;
        };
        let mut operand = &access.operand[..];
        for run in access.runs.iter() {
            let target = &mut self.contents[run.displacement as usize..][..run.bytes()];
            let mut result = Bytes::from_slice(&operand[..run.bytes()]);
            let combined = Operation::Predefined(operation).combine(basic, target, &mut result);
            combined.expect("only a user's operation can fail");
            target.copy_from_slice(&result);
            operand = &operand[run.bytes()..];
        }
        false
    }

    fn admit(&mut self, access: &Access) -> Option<()> {
        let operation = access.action.operation().filter(|it| *it != Predefined::Replace)?;
        let basic = access.runs[0].basic;
        let is_alike = access.runs.iter().all(|run| {
            run.basic == basic && (run.displacement as usize).is_multiple_of(basic.extent())
        });
        if !is_alike || !is_plain(access, self.exposure) {
            return None;
        }
        if is_inexact(operation, basic) {
            if self.manner.is_none() {
                self.magnitude = element::magnitude(basic, &self.exposure.initial);
            }
            self.magnitude += element::magnitude(basic, &access.operand);
            let is_sum = operation == Predefined::Sum && basic.class == Class::Floating;
            (is_sum && self.magnitude < basic.scalar.exact_range().1 as f64).then_some(())?;
        }
        (*self.manner.get_or_insert((operation, basic)) == (operation, basic)).then_some(())
    }
}
