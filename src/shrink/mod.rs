//! Reduces a failing case to a spec from which nothing more can be taken.

mod draft;
mod edits;

use std::rc::Rc;

use rustc_hash::FxHashSet;

use crate::limits::Limits;
use crate::plan::cases;
use crate::spec::Spec;
use crate::world::{Thoroughness, check_case};
pub use draft::Draft;
use edits::Edit;

/// How many calls of a candidate are simulated, over all ranks.
const CHECK_WORK: u64 = 1_000_000;

const EDITS: [Edit; 6] = [
    edits::drop_step,
    edits::drop_key,
    edits::unwrap_group,
    edits::inline_name,
    edits::evaluate,
    edits::plain_type,
];

pub struct Shrinker<F> {
    /// The smallest so far that fails.
    pub best: Draft,
    limits: Limits,
    /// Runs a valid candidate, and says whether it fails in the same way.
    fails: F,
    tried: FxHashSet<(usize, String)>,
}

impl<E, F: FnMut(&Draft) -> Result<bool, E>> Shrinker<F> {
    pub fn new(failing: Draft, limits: Limits, fails: F) -> Self {
        let tried = FxHashSet::from_iter([(failing.size, failing.text())]);
        Self { best: failing, limits, fails, tried }
    }

    /// Stops at the first error of `fails`, and leaves `best` as it is then.
    pub fn shrink(&mut self) -> Result<(), E> {
        loop {
            let before = self.best.clone();
            self.edit(edits::drop_step)?;
            self.fewer_ranks()?;
            EDITS.into_iter().try_for_each(|edit| self.edit(edit))?;
            self.smaller_numbers()?;
            if self.best == before {
                return Ok(());
            }
        }
    }

    /// For a failure of what the author claims, such as a bound. With other steps or numbers a
    /// right library would fail it too, so those stay.
    pub fn tidy(&mut self) -> Result<(), E> {
        self.edit(edits::drop_unused)
    }

    fn is_valid(&self, size: usize, text: &str) -> bool {
        let Ok(spec) = Spec::parse("", text, self.limits) else { return false };
        let Ok(Ok([case])) = cases(&Rc::new(spec), size).map(<[_; 1]>::try_from) else {
            return false;
        };
        case.skip.is_none()
            && check_case(&Rc::new(case), CHECK_WORK).is_ok_and(|it| it != Thoroughness::Unfinished)
    }

    fn attempt(&mut self, candidate: Option<Draft>) -> Result<bool, E> {
        let Some(candidate) = candidate else { return Ok(false) };
        let (size, text) = (candidate.size, candidate.text());
        let is_better = self.tried.insert((size, text.clone()))
            && self.is_valid(size, &text)
            && (self.fails)(&candidate)?;
        if is_better {
            self.best = candidate;
        }
        Ok(is_better)
    }

    fn edit(&mut self, edit: Edit) -> Result<(), E> {
        let mut at = 0;
        while let Some(path) = self.best.paths().get(at) {
            at += usize::from(!self.attempt(edit(&self.best, path))?);
        }
        Ok(())
    }

    fn fewer_ranks(&mut self) -> Result<(), E> {
        let (tree, size) = (self.best.tree.clone(), self.best.size);
        let powers = (3..usize::BITS).map(|power| 1 << power);
        for size in (1..8).chain(powers).take_while(|fewer| *fewer < size) {
            if self.attempt(Some(Draft { size, tree: tree.clone() }))? {
                break;
            }
        }
        Ok(())
    }

    fn smaller_numbers(&mut self) -> Result<(), E> {
        for path in self.best.paths() {
            for (which, number) in edits::numbers(&self.best, &path).into_iter().enumerate() {
                self.least(number, |draft, less| edits::set_number(draft, &path, which, less))?;
            }
        }
        Ok(())
    }

    /// Tries the smallest values and the next below, then bisects.
    fn least(
        &mut self,
        mut fails: u64,
        with: impl Fn(&Draft, u64) -> Option<Draft>,
    ) -> Result<(), E> {
        for small in (0..2).filter(|small| *small < fails) {
            if self.attempt(with(&self.best, small))? {
                return Ok(());
            }
        }
        let mut passes = 1;
        if fails > 2 && !self.attempt(with(&self.best, fails - 1))? {
            // Perhaps it must be a multiple of something.
            if !self.attempt(with(&self.best, fails / 2))? {
                return Ok(());
            }
            fails = fails / 2 + 1;
        }
        fails = fails.saturating_sub(1);
        while passes + 1 < fails {
            let middle = passes.midpoint(fails);
            *if self.attempt(with(&self.best, middle))? { &mut fails } else { &mut passes } =
                middle;
        }
        Ok(())
    }
}
