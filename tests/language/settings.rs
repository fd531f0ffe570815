//! `library` and `[env]`: where a spec runs, and under which settings.

use mpispec::plan::{Case, cases, cases_on};
use mpispec::report::event::Library;

use crate::support::{parse, phase, spec_refused};

fn spec(top: &str) -> String {
    format!("{top}\n{}", phase(r#"{ call = "barrier" },"#))
}

#[test]
fn a_spec_for_another_library_is_one_skip_with_no_settings() {
    let spec = parse(&spec("library = ['MPICH', 'Open MPI >= 5']\nenv.A = [1, 2]")).unwrap();
    let on = |version: &str| {
        cases_on(&spec, 2, &Library { name: "Open MPI".into(), version: version.into() }).unwrap()
    };
    assert_eq!(on("5.0.11").iter().filter(|case| case.skip.is_none()).count(), 2);
    let [skipped] = &on("4.1.4")[..] else { panic!("one case for the phase") };
    assert_eq!(skipped.skip.as_deref(), Some("it is for MPICH or Open MPI >= 5"));
    assert!(skipped.env().is_empty());
}

#[test]
fn the_lists_of_a_group_advance_together() {
    let spec = parse(&spec("[env]\nA = [7, 8]\n[env.job]\nB = [1, 2, 3]\nC = ['x', 'y']")).unwrap();
    let shown = |case: &Case| {
        let values: String = case.env().iter().map(|(_, value)| value.as_str()).collect();
        format!("{} {values}", case.label())
    };
    let all: Vec<_> = cases(&spec, 1).unwrap().iter().map(shown).collect();
    assert_eq!(all.len(), 6);
    assert_eq!(all[3..], ["test[A=8,job=1] 81x", "test[A=8,job=2] 82y", "test[A=8,job=3] 83x"]);
}

#[test]
fn settings_that_mean_nothing_are_refused() {
    spec_refused(&spec("library = []"), 1, "names no library");
    spec_refused(&spec("[env]\nA = 1\n[env.job]\nA = [1, 2]"), 1, "`A` has a value already");
}
