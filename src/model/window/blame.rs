//! Says which observation a failed search could not explain, and what was possible instead.

use std::ops::Range;

use super::puzzle::{Change, Effect, Puzzle, ValueId};
use super::search::Search;
use super::{Access, Wrong, element};
use crate::model::Basic;

/// How many mismatches are examined for one that is wrong in every order.
const SUSPECTS: usize = 8192;
const VALUES_SHOWN: usize = 4;

/// A read, or without one the window's last contents, that differs from one serial order.
struct Mismatch {
    read: Option<Effect>,
    seen: ValueId,
    held: ValueId,
}

/// A value and its writer, which the initial contents lack.
type Source<'a> = (ValueId, Option<&'a Access>);

type Write<'a> = (ValueId, &'a Access);

/// `window` is the type in which the window's contents are shown.
pub fn blame(mut search: Search, window: Basic) -> Wrong {
    let is_computed: Vec<bool> = computed_cells(&search.puzzle);
    let is_lost: Vec<bool> = (0..search.puzzle.values.len()).map(|v| search.is_lost(v)).collect();
    let mut mismatches = mismatches(&mut search);
    mismatches.sort_by_key(|mismatch| !is_lost[mismatch.seen]);
    let puzzle = &search.puzzle;
    let writes = writes_by_cell(puzzle);
    let certain = mismatches.iter().take(SUSPECTS).find_map(|mismatch| {
        let cell = puzzle.values[mismatch.seen].cell;
        if is_computed[cell] {
            return (!search.has_branched).then(|| (mismatch, vec![(mismatch.held, None)]));
        }
        let such = |is_wanted: &dyn Fn(ValueId) -> bool| {
            sources(puzzle, mismatch, &writes[cell], is_wanted)
        };
        such(&|value| value == mismatch.seen).is_empty().then(|| (mismatch, such(&|_| true)))
    });
    match certain.or_else(|| Some((mismatches.first()?, Vec::new()))) {
        Some((mismatch, sources)) => describe(puzzle, mismatch, &sources, window),
        None => Wrong {
            by: None,
            step: None,
            message: "the locks were held in a way that excludes itself".into(),
        },
    }
}

/// By cell, whether some value in it depends on the one before.
fn computed_cells(puzzle: &Puzzle) -> Vec<bool> {
    let mut is_computed = vec![false; puzzle.cells.len()];
    for effect in puzzle.units.iter().flat_map(|unit| &unit.effects) {
        is_computed[puzzle.values[effect.value].cell] |=
            matches!(effect.change, Change::Update(..));
    }
    is_computed
}

/// Finishes the order in which the search got furthest, whatever the reads saw.
fn mismatches(search: &mut Search) -> Vec<Mismatch> {
    let mut found = Vec::new();
    loop {
        let ready = search.ready();
        let best = |&unit: &usize| (!search.may_match(unit), search.puzzle.units[unit].writes);
        let Some(unit) = ready.into_iter().min_by_key(best) else { break };
        search.force(unit, |read, held| {
            found.push(Mismatch { read: Some(read), seen: read.value, held });
        });
    }
    let last = search.puzzle.last.iter().zip(&search.held).filter(|(seen, held)| seen != held);
    found.extend(last.map(|(&seen, &held)| Mismatch { read: None, seen, held }));
    found
}

/// By cell and origin, in program order.
fn writes_by_cell<'a>(puzzle: &Puzzle<'a>) -> Vec<Vec<Vec<Write<'a>>>> {
    let mut writes = vec![Vec::<Vec<Write>>::new(); puzzle.cells.len()];
    let effects = puzzle.units.iter().flat_map(|unit| &unit.effects);
    for &effect in effects.filter(|effect| effect.change == Change::Write) {
        let write = (effect.value, puzzle.access_of(effect));
        let lines = &mut writes[puzzle.values[effect.value].cell];
        match lines.last_mut() {
            Some(line) if line[0].1.origin() == write.1.origin() => line.push(write),
            _ => lines.push(vec![write]),
        }
    }
    writes
}

/// The wanted values whose writes neither follow the read nor are surely overwritten before it.
fn sources<'a>(
    puzzle: &Puzzle<'a>,
    mismatch: &Mismatch,
    writes: &[Vec<Write<'a>>],
    is_wanted: &dyn Fn(ValueId) -> bool,
) -> Vec<Source<'a>> {
    let order = puzzle.order;
    let reader = mismatch.read.map(|read| puzzle.access_of(read));
    let is_done = |write: &Write| reader.is_none_or(|reader| write.1.precedes(reader, order));
    let done = writes.iter().filter_map(|line| line[..line.partition_point(is_done)].last());
    let done: Vec<&Write> = done.collect();
    let is_visible = |writer: &Access| {
        reader.is_none_or(|r| !std::ptr::eq(r, writer) && !r.precedes(writer, order))
            && !done.iter().any(|later| writer.precedes(later.1, order))
    };
    let initial = puzzle.initial[puzzle.values[mismatch.seen].cell];
    let initial = (done.is_empty() && is_wanted(initial)).then_some((initial, None));
    let written = writes.iter().flatten().filter(|write| is_wanted(write.0) && is_visible(write.1));
    initial.into_iter().chain(written.map(|&(value, writer)| (value, Some(writer)))).collect()
}

fn describe(puzzle: &Puzzle, mismatch: &Mismatch, sources: &[Source], window: Basic) -> Wrong {
    let bytes_of = |value: ValueId| &puzzle.values[value].bytes[..];
    let seen = bytes_of(mismatch.seen);
    let agreement = |value| seen.iter().zip(bytes_of(value)).take_while(|(a, b)| a == b).count();
    let closest = sources.iter().max_by_key(|source| agreement(source.0));
    let byte = agreement(closest.map_or(mismatch.held, |source| source.0));

    let cell = &puzzle.cells[puzzle.values[mismatch.seen].cell];
    let (segment, within) = cell.evidence.region.locate(cell.bytes.start + byte);
    let touch = mismatch.read.map(|read| segment.touches[read.touch]);
    let offset = within + touch.map_or(segment.bytes.start, |touch| touch.offset);
    let counted_in = touch.map_or(window, |touch| touch.basic);
    let basic = touch.or(segment.touches.last().copied()).map_or(window, |touch| touch.basic);
    let width = element::width(basic);
    let whole = byte - byte % width..byte - byte % width + width;
    let show = |value: ValueId| match bytes_of(value).get(whole.clone()) {
        Some(bytes) => element::show(basic, bytes),
        None => format!("byte {:#04x}", bytes_of(value)[byte]),
    };

    let got = show(mismatch.seen);
    let what = match (sources, closest) {
        ([(only, _)], _) => format!("expected {}, got {got}", show(*only)),
        (_, Some(&closest)) => match sources_agreeing(puzzle, sources, seen, &whole) {
            Some(other) if whole.start > 0 => format!(
                "got {got}, which is from {}, but the elements before it are from {}, with {} here: \
                 a mixture of two writes",
                whose(other),
                whose(closest),
                show(closest.0)
            ),
            _ => {
                let shown = sources.iter().take(VALUES_SHOWN);
                let shown: Vec<_> =
                    shown.map(|&s| format!("{} ({})", show(s.0), whose(s))).collect();
                let more = match sources.len() - shown.len() {
                    0 => String::new(),
                    more => format!(" or one of {more} more"),
                };
                format!("expected {}{more}, got {got}", shown.join(" or "))
            }
        },
        _ => format!(
            "got {got}, but no serial order of the concurrent accesses explains all that was seen; \
             the one that explains most has {} here",
            show(mismatch.held)
        ),
    };
    let by = mismatch.read.map(|read| puzzle.access_of(read));
    let message = format!("element {}: {what}", offset / counted_in.extent());
    let mut touching = segment.touches.iter().rev().map(|touch| puzzle.accesses[touch.access]);
    let writer =
        || closest.and_then(|source| source.1).or_else(|| touching.find(|a| a.action.writes()));
    Wrong {
        by: by.map(Access::origin),
        step: by.or_else(writer).map(|access| access.step),
        message,
    }
}

/// The source that agrees longest with `seen` from `element` on, if one has that element.
fn sources_agreeing<'a>(
    puzzle: &Puzzle,
    sources: &[Source<'a>],
    seen: &[u8],
    element: &Range<usize>,
) -> Option<Source<'a>> {
    let length = |source: &Source| {
        let pairs = seen.iter().zip(puzzle.values[source.0].bytes.iter()).skip(element.start);
        pairs.take_while(|(a, b)| a == b).count()
    };
    sources.iter().copied().max_by_key(length).filter(|source| length(source) >= element.len())
}

fn whose((_, writer): Source) -> String {
    writer.map_or("the initial contents".into(), |w| format!("a write by rank {}", w.origin()))
}
