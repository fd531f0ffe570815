//! Whether the values fetched from a window, and its last contents, are ones the standard allows.
//!
//! Regions are judged one by one, and where accumulates race, element by element: the standard
//! orders nothing across locations. Only locks tie regions together, so those that are contended
//! for are judged once more as a whole.

use std::slice;

use super::blame::blame;
use super::puzzle::{Cell, Evidence, Puzzle};
use super::region::{Region, Touch, regions};
use super::search::{Outcome, Search};
use super::{Access, concurrent, element, in_program_order};
use crate::model::order::Order;
use crate::model::{Basic, Class, Predefined, Scalar};

/// Steps of search beyond those that a history without wrong turns needs.
const PATIENCE: usize = 20_000_000;
/// The same for a first try that a finer one follows.
const BRIEF_PATIENCE: usize = 20_000;
/// How many elements are searched together at most.
const MOST_CELLS: usize = 256;
const TOO_MANY_ORDERS: &str = "the concurrent one-sided accesses allow too many orders to search";

#[derive(Debug, PartialEq)]
pub enum Verdict {
    Explained,
    Wrong(Wrong),
    /// Neither shown right nor wrong, for this reason.
    Undecided(&'static str),
}

#[derive(Debug, PartialEq)]
pub struct Wrong {
    /// The origin that fetched the value; none for the window's last contents.
    pub by: Option<usize>,
    /// The step that fetched it, or else one that writes there.
    pub step: Option<u32>,
    /// Starts with the element, counted in what was fetched or in the window.
    pub message: String,
}

/// Judges accesses that have no [`flaw`](super::flaw), to a window of `basic` elements that held
/// `initial` before them and `last` after.
pub fn verdict(
    basic: Basic,
    initial: &[u8],
    last: &[u8],
    accesses: &[Access],
    order: &Order,
) -> Verdict {
    let accesses = &in_program_order(accesses)[..];
    let judge = Judge { basic, accesses, order };
    let regions = regions(initial.len(), accesses);
    let evidence: Vec<_> = regions.iter().map(|r| judge.evidence(r, initial, last)).collect();
    // Then even a read of constant bytes shows when its epoch had begun.
    let epochs_communicate = accesses.windows(2).any(|pair| {
        pair[0].lock == pair[1].lock
            && pair[0].issued.moment.ticks != pair[1].issued.moment.ticks
            && pair[0].origin() == pair[1].origin()
    });
    let mut undecided = None;
    let mut contended = Vec::new();
    let mut is_coarse_enough = true;
    for evidence in &evidence {
        let (verdict, as_a_whole) = judge.region(evidence);
        match verdict {
            Verdict::Wrong(_) => return verdict,
            Verdict::Undecided(_) => undecided = Some(verdict),
            Verdict::Explained => {}
        }
        let touching = || judge.touching(evidence).map(|(access, _)| access);
        let matters = epochs_communicate || touching().any(|access| access.action.writes());
        if matters && touching().any(|access| access.lock.is_some()) {
            contended.push(evidence);
            is_coarse_enough &= as_a_whole;
        }
    }
    match undecided {
        Some(verdict) => verdict,
        None if contended.len() < 2 && is_coarse_enough => Verdict::Explained,
        None => judge.together(&contended),
    }
}

struct Judge<'a> {
    basic: Basic,
    accesses: &'a [&'a Access],
    order: &'a Order,
}

impl<'a> Judge<'a> {
    fn evidence(&self, region: &'a Region, initial: &'a [u8], last: &'a [u8]) -> Evidence<'a> {
        let streams = |of: fn(&Access) -> &[u8]| {
            let touches = region.touches().iter().enumerate();
            touches.map(|(n, touch)| region.in_stream(n, of(self.accesses[touch.access]))).collect()
        };
        Evidence {
            region,
            initial: region.in_window(initial),
            last: region.in_window(last),
            operands: streams(|access| &access.operand),
            fetched: streams(|access| &access.fetched),
        }
    }

    fn touching(&self, evidence: &Evidence<'a>) -> impl Iterator<Item = (&'a Access, &'a Touch)> {
        evidence.region.touches().iter().map(|touch| (self.accesses[touch.access], touch))
    }

    /// The verdict, and whether it was reached without dividing the region.
    fn region(&self, evidence: &'a Evidence<'a>) -> (Verdict, bool) {
        let Some(width) = self.grain(evidence) else {
            let why =
                "an element that is accumulated into is also accessed in parts or as a wider type";
            return (Verdict::Undecided(why), true);
        };
        let length = evidence.region.len();
        let whole = [self.cell(evidence, 0..length)];
        if width == length {
            return (self.solve(&whole), true);
        }
        if self.is_quickly_solved(&whole) {
            return (Verdict::Explained, true);
        }
        let mut verdicts = self.cells(evidence, width).map(|c| self.solve(slice::from_ref(&c)));
        (verdicts.find(|v| *v != Verdict::Explained).unwrap_or(Verdict::Explained), false)
    }

    fn together(&self, contended: &[&'a Evidence<'a>]) -> Verdict {
        let such =
            |test: fn(&&Access) -> bool| self.accesses.iter().copied().filter(test).collect();
        let exclusive: Vec<&Access> = such(|access| access.is_exclusive());
        let locked: Vec<&Access> = such(|access| access.lock.is_some());
        if concurrent(&exclusive, &locked, self.order).is_none() {
            return Verdict::Explained;
        }
        let whole: Vec<_> = contended.iter().map(|e| self.cell(e, 0..e.region.len())).collect();
        let fine = contended.iter().flat_map(|evidence| {
            let interleaves = self.touching(evidence).any(|(access, _)| access.interleaves());
            let width = self.grain(evidence).filter(|_| interleaves);
            self.cells(evidence, width.unwrap_or(evidence.region.len()))
        });
        let fine: Vec<_> = fine.collect();
        if fine.len() == whole.len() {
            return self.solve(&whole);
        }
        match self.solve(&whole) {
            Verdict::Explained => Verdict::Explained,
            _ if fine.len() > MOST_CELLS => Verdict::Undecided(TOO_MANY_ORDERS),
            _ => self.solve(&fine),
        }
    }

    /// How many bytes of the region surely change at once. None if its atomics do not agree on
    /// that, or if it has only a part of one's element.
    fn grain(&self, evidence: &Evidence<'a>) -> Option<usize> {
        let length = evidence.region.len();
        let mut grain = None;
        for (index, (access, touch)) in self.touching(evidence).enumerate() {
            if !access.action.is_atomic() {
                continue;
            }
            let (width, extent) = (element::width(touch.basic), touch.basic.extent());
            let mut position = 0;
            let is_aligned = evidence.region.segments.iter().all(|segment| {
                let starts_element = segment.touches[index].offset % extent == 0;
                let at_boundary = position % width == 0;
                position += segment.bytes.len();
                starts_element == at_boundary
            });
            if !is_aligned || !length.is_multiple_of(width) || *grain.get_or_insert(width) != width
            {
                return None;
            }
        }
        Some(grain.unwrap_or(length))
    }

    fn cells(&self, evidence: &'a Evidence<'a>, width: usize) -> impl Iterator<Item = Cell<'a>> {
        (0..evidence.region.len()).step_by(width).map(move |at| self.cell(evidence, at..at + width))
    }

    fn cell(&self, evidence: &'a Evidence<'a>, bytes: std::ops::Range<usize>) -> Cell<'a> {
        let floating = self.touching(evidence).find_map(|(access, touch)| {
            let operation = access.action.operation()?;
            (touch.basic.scalar.is_floating() && !operation.is_one_sided_only())
                .then_some(touch.basic)
        });
        let rounds = |(access, _): (&Access, _)| {
            matches!(access.action.operation(), Some(Predefined::Sum | Predefined::Prod))
        };
        let arithmetic = floating.filter(|_| self.touching(evidence).any(rounds));
        let is_exact = arithmetic.is_none_or(|basic| {
            let magnitude = |stream: &[u8]| {
                element::magnitude(basic, stream.get(bytes.clone()).unwrap_or_default())
            };
            let (mut sum, mut product) = (magnitude(&evidence.initial), 1.0);
            for ((access, _), operand) in self.touching(evidence).zip(&evidence.operands) {
                match access.action.operation() {
                    Some(Predefined::Prod) => product *= magnitude(operand).max(1.0),
                    _ => sum += magnitude(operand),
                }
            }
            sum * product <= basic.scalar.exact_range().1 as f64
        });
        Cell { evidence, bytes, is_exact, floating }
    }

    fn is_quickly_solved(&self, cells: &[Cell]) -> bool {
        let mut search = Search::new(Puzzle::new(cells, self.accesses, self.order));
        matches!(search.run(BRIEF_PATIENCE), Outcome::Solved)
    }

    fn solve(&self, cells: &[Cell]) -> Verdict {
        let rounds_unlike_the_model = |cell: &Cell| {
            let is_foreign = |b: Basic| b.scalar == Scalar::LongDouble || b.class == Class::Complex;
            !cell.is_exact && cell.floating.is_some_and(is_foreign)
        };
        let mut search = Search::new(Puzzle::new(cells, self.accesses, self.order));
        match search.run(PATIENCE) {
            Outcome::Solved => Verdict::Explained,
            Outcome::OutOfBudget => Verdict::Undecided(TOO_MANY_ORDERS),
            Outcome::Impossible if cells.iter().any(rounds_unlike_the_model) => Verdict::Undecided(
                "accumulates of complex or long double values are judged only if nothing is rounded",
            ),
            Outcome::Impossible => Verdict::Wrong(blame(search, self.basic)),
        }
    }
}
