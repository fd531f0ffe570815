//! Racing one-sided accesses pass on a right library, and fail on a wrong one.

use crate::long_loops::{LOCKED, on_a_window};
use crate::support::Project;

#[test]
fn any_whole_payload_passes() {
    Project::with_steps(&on_a_window(5, LOCKED))
        .mpirun(3, &["specs", "--yield"])
        .exits(0)
        .says("1 pass");
}

#[test]
fn a_mixture_of_payloads_fails() {
    let ran = Project::with_steps(&on_a_window(5, LOCKED)).mpirun_with_fault(
        "get_mixes_writers",
        2,
        &["specs"],
    );
    ran.exits(1).says("its window as rank ").says(r#"call = "get""#);
}

#[test]
fn a_dropped_put_fails_though_nobody_reads_it() {
    let steps = r#"
        { call = "win_allocate", type = "int", count = 4, data = 0, as = "w" },
        { call = "win_fence", win = "w" },
        { call = "put", win = "w", target = "1 - rank", disp = 2, type = "int", count = 1, data = 7 },
        { call = "win_fence", win = "w" },"#;
    let ran = Project::with_steps(steps).mpirun_with_fault("put_dropped", 2, &["specs"]);
    ran.exits(1).says("rank 0, its window at the end, element 2: expected 7, got 0");
}

#[test]
fn a_stated_result_is_checked_too() {
    let steps = r#"
        { call = "win_create", type = "int", count = 4, data = "i", as = "w" },
        { call = "load", win = "w", disp = 1, result = "i" },"#;
    let ran = Project::with_steps(steps).mpirun(2, &["specs"]);
    ran.exits(1).says("`result`, element 0: expected 0, got 1");
}
