//! The bound on the work of a check.

use std::cell::Cell;
use std::rc::Rc;

use crate::problem::{Result, refuse};

/// The work that the planners of one check may still do, in units of about one call.
#[derive(Clone, Debug)]
pub struct Fuel(Rc<Cell<i64>>);

impl Fuel {
    pub fn new(work: u64) -> Self {
        Self(Rc::new(Cell::new(work.try_into().unwrap_or(i64::MAX))))
    }

    pub fn unlimited() -> Self {
        Self::new(u64::MAX)
    }

    #[inline]
    pub fn spend(&self, work: usize) -> Result<()> {
        self.0.set(self.0.get().saturating_sub_unsigned(work as u64));
        if self.is_spent() {
            refuse!("this is more work than a check does");
        }
        Ok(())
    }

    pub fn add(&self, work: i64) {
        self.0.set(self.0.get().saturating_add(work));
    }

    #[inline]
    pub fn left(&self) -> i64 {
        self.0.get()
    }

    #[inline]
    pub fn is_spent(&self) -> bool {
        self.left() < 0
    }
}
