//! TAP version 13: a test point for each case.

use std::io::{self, Write};

use super::event::Verdict;
use super::failure::describe;
use super::record::Run;
use super::text::{printable, unpainted};

pub fn write(run: &Run, out: &mut dyn Write) -> io::Result<()> {
    let shortfall = run.shortfall();
    let snapshots = || run.snapshots().filter(|checked| checked.fails());
    let points = run.cases().count() + snapshots().count() + shortfall.iter().count();
    writeln!(out, "TAP version 13\n1..{points}\n# {}", printable(&run.library()))?;

    let mut number = 0;
    let mut point = |is_ok: bool, name: &str, directive: &str, details: &str| {
        number += 1;
        // A bare `#` would begin a directive, and could turn a failure into a skip.
        let name = printable(name).replace('\\', r"\\").replace('#', r"\#");
        let status = if is_ok { "ok" } else { "not ok" };
        writeln!(out, "{status} {number} - {name}{}", printable(directive))?;
        unpainted(details).lines().try_for_each(|line| writeln!(out, "# {line}"))
    };
    for place in run.cases() {
        let outcome = &place.case.outcome;
        let name = format!("{}: {}", place.spec.title(), place.phase.name_of(place.case));
        let directive = |word: &str| format!(" # {word} {}", outcome.headline());
        match outcome.verdict {
            Verdict::Pass => point(true, &name, "", ""),
            Verdict::Skip => point(true, &name, &directive("SKIP"), ""),
            Verdict::Known => point(false, &name, &directive("TODO"), ""),
            Verdict::Fixed => point(true, &name, &directive("TODO"), ""),
            other => point(!other.is_failure(), &name, "", &describe(run.info.as_ref(), place)),
        }?;
    }
    for checked in snapshots() {
        point(false, &checked.headline(), "", &checked.details())?;
    }
    shortfall.map_or(Ok(()), |why| point(false, &format!("the run is incomplete: {why}"), "", ""))
}
