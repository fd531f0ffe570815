use std::rc::Rc;

use mpispec::limits::Limits;
use mpispec::plan::cases;
use mpispec::report::event::Library;
use mpispec::spec::{LibraryPattern, Spec};
use mpispec::world::{Thoroughness, check_case};

use crate::support::{check, parse, phase, refused, spec_refused};

const BARRIER: &str = "steps = [{ call = \"barrier\" }]";

fn labels(text: &str, size: usize) -> Vec<String> {
    let label = |case: mpispec::plan::Case| {
        case.skip.as_ref().map_or(case.label(), |why| format!("skip: {why}"))
    };
    cases(&parse(text).unwrap(), size).unwrap().into_iter().map(label).collect()
}

#[test]
fn typing_mistakes_get_a_suggestion_and_their_line() {
    refused(r#"{ call = "bacst" }"#, 1, "did you mean `bcast`?");
    refused(r#"{ call = "bcast", rot = 0 }"#, 1, "did you mean `root`?");
    refused(r#"{ Call = "barrier" }"#, 1, "did you mean `call`?");
    let shown = refused(
        r#"{ call = "bcast", root = "1 + sise", type = "int", count = 1 }"#,
        1,
        "did you mean `size`?",
    );
    assert!(shown.contains("test.toml:4:31"), "{shown}");
    spec_refused("[[phases]]\nname = 'a'", 1, "did you mean `phase`?");
}

#[test]
fn a_spec_that_would_test_nothing_is_refused() {
    spec_refused("description = 'nothing'", 1, "no phase");
    spec_refused("[[phase]]\nname = 'a'\nsteps = []", 1, "no step");
}

#[test]
fn a_bom_crlf_and_capitals_change_nothing() {
    let spec = phase(r#"{ call = "MPI_Bcast", root = 0, type = "MPI_INT", count = 1 },"#);
    check(&format!("\u{feff}{}", spec.replace('\n', "\r\n")), 2).unwrap();
}

#[test]
fn a_provided_name_does_not_silently_hide_the_authors() {
    refused(
        r#"{ for = "i in 0..2", call = "bcast", root = 0, type = "int", count = 1, data = "i" }"#,
        1,
        "its own meaning",
    );
}

#[test]
fn sweeps_make_a_case_of_each_combination_that_if_keeps() {
    let spec = format!(
        "[[phase]]\nname = 'p'\nsweep = {{ a = '0..size', b = [0, 'a', 'int'] }}\nif = 'b != 1'\n{BARRIER}"
    );
    assert_eq!(labels(&spec, 2), ["p[a=0,b=0]", "p[a=0,b=int]", "p[a=1,b=0]", "p[a=1,b=int]"]);
}

#[test]
fn spread_shares_a_sweep_between_sizes() {
    let spec = |spread: &str| {
        let sweep = "sweep = { a = [0, 1], b = [5, 6] }";
        format!("[[phase]]\nname = 'p'\n{sweep}\nspread = '{spread}'\n{BARRIER}")
    };
    let spread = spec("size > 2 ? 2 : 1");
    assert_eq!(labels(&spread, 2).len(), 4);
    assert_eq!(labels(&spread, 3), ["p[a=0,b=6]", "p[a=1,b=5]"]);
    assert_eq!(labels(&spread, 4), ["p[a=0,b=5]", "p[a=1,b=6]"]);
    spec_refused(&spec("size - 1"), 1, "at least 1");
}

#[test]
fn what_cannot_run_is_a_skip_with_its_reason() {
    let spec = format!(
        "requires = 'size >= 2'\n[let]\nx = '1 / (size - 1)'\n[[phase]]\nname = 'p'\n{BARRIER}"
    );
    assert_eq!(labels(&spec, 1), ["skip: requires size >= 2"]);
    let spec = format!("[[phase]]\nname = 'p'\nsweep = {{ r = '1..size' }}\n{BARRIER}");
    assert!(labels(&spec, 1)[0].starts_with("skip: "));
}

#[test]
fn a_filter_selects_by_phase_value_or_tag() {
    let spec = format!(
        "tags = ['Slow']\n[[phase]]\nname = 'p'\nsweep = {{ t = ['int', 'contiguous(2, int)'], n = [1, 10] }}\n{BARRIER}"
    );
    let all = cases(&parse(&spec).unwrap(), 1).unwrap();
    let count = |filter| all.iter().filter(|case| case.matches(filter)).count();
    assert_eq!(
        ["p", "slow", "p[n=1]", "p[t=contiguous(2, int),n=10]", "p[n=2]", "q"].map(count),
        [4, 4, 2, 1, 0, 0]
    );
}

#[test]
fn library_patterns_compare_versions_digit_by_digit() {
    let library = Library { name: "Open MPI".into(), version: "4.1.14rc1".into() };
    let matches = |pattern| LibraryPattern::parse(pattern).unwrap().matches(&library);
    assert!(
        ["Open MPI", "openmpi 4.1", "Open MPI < 5", "Open MPI >= 4.1.4, < 4.2"]
            .map(matches)
            .iter()
            .all(|m| *m)
    );
    assert!(
        ["MPICH", "Open MPI 4.1.1", "Open MPI > 4", "Open MPI 5"].map(matches).iter().all(|m| !*m)
    );
}

#[test]
fn input_past_a_limit_is_refused_with_its_flag() {
    refused(
        r#"{ for = ["a in 0..100000", "b in 0..100000"], call = "barrier" }"#,
        2,
        "--max-steps",
    );
    refused(
        r#"{ call = "bcast", root = 0, type = "double", count = 2000000000 }"#,
        2,
        "--max-bytes",
    );
    let spec =
        format!("[[phase]]\nname = 'p'\nsweep = {{ a = '0..100000', b = '0..100000' }}\n{BARRIER}");
    spec_refused(&spec, 1, "--max-cases");
}

#[test]
fn nesting_can_be_raised_as_far_as_the_stack_allows() {
    let deepest = Limits::DEEPEST_NESTING as usize - 5;
    let nested = |open: &str, inner: &str, close: &str| {
        format!("{}{inner}{}", open.repeat(deepest), close.repeat(deepest))
    };
    let (of, count) = (nested("resized(", "int", ", 0, 8)"), nested("(", "2", ")"));
    let steps = format!(r#"{{ call = "bcast", root = 0, type = "{of}", count = "{count}" }}"#);
    let run = move || {
        refused(&steps, 2, "--max-nesting");
        let limits = Limits { nesting: Limits::DEEPEST_NESTING, ..Limits::DEFAULT };
        let spec = Rc::new(Spec::parse("test.toml", &phase(&steps), limits).unwrap());
        check_case(&Rc::new(cases(&spec, 2).unwrap().remove(0)), u64::MAX).unwrap()
    };
    // A main thread's 8 MiB, but for the larger frames of a build without optimisation.
    let stack = if cfg!(debug_assertions) { 64 << 20 } else { 8 << 20 };
    let thread = std::thread::Builder::new().stack_size(stack).spawn(run).unwrap();
    assert_eq!(thread.join().unwrap(), Thoroughness::Whole);
}

#[test]
fn habits_from_elsewhere_get_the_way_here() {
    refused(r#"{ call = "barrier", if = "size > 0 and true" }"#, 1, "`&&`");
    let derived = r#"{ call = "allreduce", op = "sum", type = "contiguous(2, int)", count = 1 }"#;
    refused(derived, 1, "`op_create`");
}
