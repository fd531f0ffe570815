//! Checks specs as `runner check` does.

use std::rc::Rc;

use mpispec::diagnostic::Diagnostic;
use mpispec::limits::Limits;
use mpispec::plan::cases;
use mpispec::spec::Spec;
use mpispec::world::{Thoroughness, check_case};

pub fn parse(text: &str) -> Result<Rc<Spec>, Diagnostic> {
    Spec::parse("test.toml", text, Limits::DEFAULT).map(Rc::new)
}

pub fn check(text: &str, size: usize) -> Result<Thoroughness, Diagnostic> {
    let spec = parse(text)?;
    let mut least = Thoroughness::Whole;
    for case in cases(&spec, size).map_err(|problem| spec.explain(problem))? {
        least = least
            .max(check_case(&Rc::new(case), 2_000_000).map_err(|problem| spec.explain(problem))?);
    }
    Ok(least)
}

/// A spec of one phase. Its first step is on line 4.
pub fn phase(steps: &str) -> String {
    format!("[[phase]]\nname = \"test\"\nsteps = [\n{}\n]\n", steps.trim())
}

#[track_caller]
pub fn valid(steps: &str, size: usize) {
    if let Err(diagnostic) = check(&phase(steps), size) {
        panic!("{diagnostic}");
    }
}

/// The steps are refused, with a source line and a message that holds `text`.
#[track_caller]
pub fn refused(steps: &str, size: usize, text: &str) -> String {
    spec_refused(&phase(steps), size, text)
}

#[track_caller]
pub fn spec_refused(spec: &str, size: usize, text: &str) -> String {
    let diagnostic = check(spec, size).expect_err("it should be refused");
    let shown = diagnostic.to_string();
    assert!(
        shown.contains(text) && !diagnostic.places.is_empty(),
        "no `{text}`, or no place, in:\n{shown}"
    );
    shown
}
