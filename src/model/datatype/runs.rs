//! Walks a type map as runs of adjacent elements.

use std::cell::OnceCell;
use std::rc::Rc;

use super::{Basic, Datatype};

/// A type with more elements is walked through its parts each time, so that it takes no memory.
const MOST_FLATTENED: i64 = 1024;

/// Adjacent elements of one predefined type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Run {
    pub displacement: i64,
    pub basic: Basic,
    pub count: usize,
}

impl Run {
    #[inline]
    pub fn bytes(&self) -> usize {
        self.count * self.basic.extent()
    }
}

/// What a walk of one element has found, kept for the next time.
#[derive(Clone, Debug, Default)]
pub(super) struct Walked {
    runs: OnceCell<Rc<[Run]>>,
    overlaps: OnceCell<bool>,
}

impl Datatype {
    /// Visits the data of `count` elements at `displacement`, in the stream's order.
    #[inline]
    pub fn for_each_run(&self, displacement: i64, count: i64, visit: &mut impl FnMut(Run)) {
        match self.uniform {
            _ if count <= 0 || self.size == 0 => {}
            Some(basic) if self.dense => visit(Run {
                displacement: displacement + self.true_lb,
                basic,
                count: (count * self.elements) as usize,
            }),
            _ => self.visit_scattered(displacement, count, visit),
        }
    }

    fn visit_scattered(&self, displacement: i64, count: i64, visit: &mut impl FnMut(Run)) {
        let starts = (0..count).map(|element| displacement + element * self.extent());
        if self.elements > MOST_FLATTENED {
            return starts.for_each(|start| self.visit_parts(start, visit));
        }
        let runs = self.walked.runs.get_or_init(|| self.flatten());
        for start in starts {
            runs.iter()
                .for_each(|run| visit(Run { displacement: start + run.displacement, ..*run }));
        }
    }

    fn visit_parts(&self, displacement: i64, visit: &mut impl FnMut(Run)) {
        for part in &self.parts {
            let start = displacement + part.displacement as i64;
            for block in 0..part.blocks {
                part.of.for_each_run(start + block * part.stride as i64, part.count, visit);
            }
        }
    }

    fn flatten(&self) -> Rc<[Run]> {
        let mut runs: Vec<Run> = Vec::new();
        self.visit_parts(0, &mut |run: Run| match runs.last_mut() {
            Some(last)
                if last.basic == run.basic
                    && run.basic.extent() == run.basic.true_extent()
                    && last.displacement + last.bytes() as i64 == run.displacement =>
            {
                last.count += run.count;
            }
            _ => runs.push(run),
        });
        runs.into()
    }

    /// Whether some byte belongs to two of the predefined elements in `count` of this type.
    pub fn overlaps(&self, count: i64) -> bool {
        let of = |count| any_overlap(|mut visit| self.for_each_run(0, count, &mut visit));
        // Elements that lie a true extent or more apart cannot meet.
        let span = self.true_ub - self.true_lb;
        let within_reach =
            if self.extent() == 0 { 2 } else { (span - 1) / self.extent().abs() + 1 };
        match count.min(within_reach) {
            _ if self.dense || count <= 0 => false,
            ..=1 => *self.walked.overlaps.get_or_init(|| of(1)),
            count => of(count),
        }
    }
}

/// Whether two of the runs that `walk` visits share a byte other than trailing padding.
pub fn any_overlap(walk: impl FnOnce(&mut dyn FnMut(Run))) -> bool {
    let mut ranges = Vec::new();
    walk(&mut |run: Run| {
        let padding = run.basic.extent() - run.basic.true_extent();
        ranges.push((run.displacement, run.displacement + (run.bytes() - padding) as i64));
    });
    ranges.sort();
    ranges.windows(2).any(|pair| pair[0].1 > pair[1].0)
}
