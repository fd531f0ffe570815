//! Shows a history wrong that is too long to hold, by a short one that stands for it.
//!
//! A right library that gave the long history could have given the short one too. So a wrong short
//! history proves the library wrong, and a right one proves nothing.

mod excerpt;
#[cfg(test)]
mod tests;
mod total;

use super::{Access, Deed, Exposure, Verdict, Wrong, element};
use crate::model::order::Tick;
use crate::model::{Basic, Class, Predefined};
use crate::problem::Result;

/// How many accesses on each side of the snag an excerpt has, of all ranks together. Few bring in
/// few others, and many reach further.
const REACHES: [usize; 2] = [8, 1024];

/// All that was told of one window, to be read again and again. It has no [`flaw`](super::flaw).
pub trait Record {
    fn ranks(&self) -> usize;
    /// Each with its clock.
    fn ticks(&self, rank: usize) -> impl Iterator<Item = Result<(Tick, u64)>>;
    /// The accesses that `keeps` accepts, in the order in which it was asked.
    fn sift(&mut self, keeps: impl FnMut(&Deed) -> bool) -> Result<Vec<Access>>;
}

/// `snag` is the time of day at which a witness got stuck. A step in the result is one of the
/// accesses that were sifted last.
pub fn refutation(
    record: &mut impl Record,
    basic: Basic,
    exposure: &Exposure,
    snag: u64,
) -> Result<Option<Wrong>> {
    if let Some(Verdict::Wrong(wrong)) = total::verdict(record, basic, exposure)? {
        return Ok(Some(wrong));
    }
    let Some(survey) = excerpt::Survey::new(record, exposure, snag)? else { return Ok(None) };
    for reach in REACHES.map(|reach| reach.div_ceil(record.ranks()).max(2)) {
        if let Some(Verdict::Wrong(wrong)) = survey.verdict(record, basic, reach)? {
            let message = format!("{} (judged from an excerpt of a long history)", wrong.message);
            return Ok(Some(Wrong { message, ..wrong }));
        }
    }
    Ok(None)
}

/// Whether it lies within the window and has no padding, to which a library may write.
fn is_plain(access: &Access, exposure: &Exposure) -> bool {
    access.runs.iter().all(|run| {
        let start = usize::try_from(run.displacement);
        start.is_ok_and(|start| start + run.bytes() <= exposure.last.len())
            && !element::has_padding(run.basic)
    })
}

/// Whether a library's result can differ from the model's, by rounding or in the sign of a zero.
fn is_inexact(operation: Predefined, basic: Basic) -> bool {
    !operation.is_one_sided_only() && (basic.scalar.is_floating() || basic.class == Class::Complex)
}
