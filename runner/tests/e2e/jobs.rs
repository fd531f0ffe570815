//! `mpirun runner`, when things go wrong.

use std::path::Path;

use crate::long_loops::{LOCKED, on_a_window};
use crate::mishaps::{PLAIN, SPEC, fault, mishap, slow_steps};
use crate::support::{Project, RUNNER, Ran, build_layer, install, library, repository, setting};

fn launch(project: &Project, variables: &[String], args: &[&str]) -> Ran {
    let mut command = project.command(&setting("MPIRUN"));
    command.args(["-n", "3", "env"]).args(variables).args([RUNNER, "specs", "--json=report.json"]);
    Ran::from(command.args(args))
}

#[test]
fn bad_input_gets_one_message() {
    let project = Project::with_spec(PLAIN);
    project.write("typo.toml", &PLAIN.replace("barrier", "barier"));
    for (args, message) in [
        (&["typo.toml"][..], "did you mean `barrier`"),
        (&["specs", "--timeout", "0"], "a timeout is a number"),
        (&["specs", "--filter", "nothing"], "no case matches"),
        (&["specs", "--junit", "no/report.xml"], "cannot write the report"),
    ] {
        project.mpirun(3, args).exits(2).says_once(message);
    }
}

#[test]
fn a_dead_rank_is_pinned_on_its_step() {
    for (variables, message) in [
        (fault("bcast_exits_silently"), "rank 1: exited with status 0 in MPI_Bcast, with k = 0"),
        (fault("bcast_kills_rank_1"), "rank 1: died of signal 9"),
        (mishap("third_bcast_crashes"), "signal 6 (Aborted) in MPI_Bcast, with k = 2"),
    ] {
        let project = Project::with_spec(SPEC);
        let ran = launch(&project, &variables, &[]);
        ran.exits(1).says_once(message).says("specs/test.toml:9:");
        ran.says("4 cases not run: this job cannot go on; `runner test` resumes");
        assert_eq!(project.tally(), "1 crash, 1 pass");
    }
}

#[test]
fn a_hang_names_where_each_rank_is_stuck() {
    let project = Project::with_spec(PLAIN);
    let ran = launch(&project, &fault("barrier_hangs_on_rank_1"), &["--timeout", "1"]);
    ran.exits(1).says("HANG specs/test.toml").says("ranks 0-2: stuck in MPI_Barrier");
    assert!(!ran.output.contains("may only be slow"), "{}", ran.output);
    assert_eq!(project.tally(), "1 hang");
}

#[test]
fn a_case_that_runs_out_of_time_is_told_from_one_that_is_stuck() {
    let project = Project::with_steps(&slow_steps(100_000));
    launch(&project, &mishap("barrier_is_slow_and_bcast_hangs"), &["--timeout", "4"])
        .exits(1)
        .says("rank 1: still at work in MPI_Barrier, with k = ")
        .says("ranks 0, 2: stuck in MPI_Barrier")
        .says("may only be slow: raise `--timeout`");
    assert_eq!(project.tally(), "1 hang");
}

#[test]
fn time_spent_on_judging_windows_is_no_hang() {
    // A window of this size does not stay in memory.
    let project = Project::with_steps(
        r#"{ call = "win_create", type = "char", count = 3000000, as = "w" },"#,
    );
    let ran = launch(&project, &mishap("record_is_slow_to_read"), &["--timeout", "4"]);
    ran.exits(0).says("the disk is slow");
    assert_eq!(project.tally(), "1 pass");
}

#[test]
fn time_spent_on_judging_counters_is_no_hang() {
    let bound = "expect = [{ counter = 'net:lo:collisions', equals = 0 }]";
    let project = Project::with_spec(&format!("{PLAIN}{bound}"));
    let ran = launch(&project, &mishap("counters_are_slow_to_judge"), &["--timeout", "4"]);
    ran.exits(0).says("the verdict is late");
    assert_eq!(project.tally(), "1 pass");
}

#[test]
fn damage_to_the_runners_own_messages_is_no_pass() {
    for (name, project) in [
        ("own_message_is_damaged", Project::with_spec(PLAIN)),
        ("long_own_message_is_damaged", Project::with_steps(&on_a_window(1000, LOCKED))),
    ] {
        launch(&project, &mishap(name), &[]).exits(1).says("damaged a message of the runner's own");
        assert_eq!(project.tally(), "1 crash");
    }
}

#[test]
fn no_support_for_threads_is_asked_for() {
    launch(&Project::with_spec(PLAIN), &mishap("threads_crash"), &[]).exits(0).says("1 pass");
}

#[test]
fn a_hang_shows_the_wrong_result_that_came_before_it() {
    let project = Project::with_steps(
        r#"{ call = "bcast", root = 0, type = "int", count = 1 },
           { call = "bcast", root = 1, type = "int", count = 1 },"#,
    );
    let ran = launch(&project, &mishap("bcast_is_left_out"), &["--timeout", "1"]);
    ran.exits(1).says("stuck in MPI_Bcast").says("rank 1, element 0: expected");
    assert_eq!(project.tally(), "1 hang");
}

#[test]
fn an_interruption_shows_the_wrong_result_that_came_before_it() {
    let project = Project::with_steps(
        r#"{ call = "allreduce", op = "sum", type = "int", count = 1 },
           { call = "bcast", root = 0, type = "int", count = 1 },"#,
    );
    let mut command = project.command(&setting("MPIRUN"));
    command.args(["-n", "1", "env"]).args(mishap("allreduce_is_lost_and_bcast_interrupted"));
    let ran = Ran::from(command.args([RUNNER, "specs"]));
    ran.exits(1).says("was in MPI_Bcast").says("wrong before that: rank 0, element 0: expected");
}

#[test]
fn a_rank_that_gives_up_does_not_wait_for_the_timeout() {
    let project = Project::with_spec(SPEC);
    launch(&project, &mishap("bcast_fails_on_rank_1"), &["--timeout", "9999"])
        .exits(1)
        .says("rank 1, MPI_Bcast: expected success");
    assert_eq!(project.tally(), "1 fail, 1 pass");
}

#[test]
fn ranks_that_cannot_finalize_exit_by_themselves() {
    let project = Project::with_spec(SPEC);
    // Rank 0 exits first. A launcher that kills the others then may exit with that signal.
    let script = r#""$0" specs; status=$?; sleep "0.$((PMI_RANK * 2))"; touch "left-$PMI_RANK"; exit $status"#;
    let mut command = project.command(&setting("MPIRUN"));
    command.args(["-n", "3", "env"]).args(mishap("bcast_fails_on_rank_1"));
    Ran::from(command.args(["sh", "-c", script, RUNNER])).exits(1);
    assert!(library().starts_with("openmpi") || project.path("left-2").exists());
}

#[test]
fn the_same_error_on_all_ranks_does_not_end_the_job() {
    let project = Project::with_spec(SPEC);
    launch(&project, &fault("bcast_returns_error"), &[]).exits(1);
    assert_eq!(project.tally(), "2 fail, 4 pass");
    launch(&project, &fault("bcast_returns_error"), &["--fail-fast"]).exits(1);
    assert_eq!(project.tally(), "1 fail, 1 pass");
}

#[test]
fn the_start_and_the_end_of_a_job_are_watched_too() {
    let project = Project::with_spec(SPEC);
    launch(&project, &mishap("finalize_crashes"), &[])
        .exits(1)
        .says("in the MPI_Finalize that ends");
    assert_eq!(project.tally(), "1 crash, 5 pass");
    launch(&project, &mishap("init_crashes"), &[]).fails().says("(Aborted) in MPI_Init");
}

#[test]
fn only_the_connection_to_a_pmix_launcher_is_hastened() {
    let ran = launch(&Project::with_spec(PLAIN), &mishap("connections_are_listed"), &[]);
    ran.exits(0).says_once("its own connection is delayed");
    if library().starts_with("openmpi") {
        ran.says_once("another is prompt");
    }
}

#[test]
fn what_one_rank_sees_after_finalize_is_in_the_report() {
    let spec = std::fs::read_to_string(repository().join("specs/finalize-attributes.toml"));
    let project = Project::with_spec(&spec.unwrap());
    let fault = fault("callbacks_reordered_on_last_rank");
    launch(&project, &fault, &[])
        .exits(1)
        .says_once("rank 2, MPI_Finalize: callbacks out of order");
    assert_eq!(project.tally(), "1 fail");
}

#[test]
fn a_job_has_one_setting_and_one_end() {
    let project = Project::with_spec(&format!("[env]\nCOLOUR = [1, 2, 3]\n{PLAIN}"));
    launch(&project, &[], &["--snapshots", "accept"]).exits(0).says("another `[env]`");
    assert_eq!(project.tally(), "1 pass, 2 skip");
    assert!(!project.path("snapshots").exists());
    launch(&project, &[], &["--filter", "plain[COLOUR=3]"]).exits(0);
    assert_eq!(project.tally(), "1 pass");

    let project = Project::with_steps(r#"{ call = "finalize" }"#);
    project.write("specs/twin.toml", &PLAIN.replace("barrier", "finalize"));
    launch(&project, &[], &[]).exits(0).says("only call `finalize` once");
    assert_eq!(project.tally(), "1 pass, 1 skip");
}

#[test]
fn the_other_vendors_launcher_is_noticed() {
    let other = if library().starts_with("openmpi") { "mpich-4" } else { "openmpi-4" };
    let project = Project::with_spec(PLAIN);
    let mut command = project.command(install(other).to_str().unwrap());
    command.args([other, "sh", "-c", r#""$MPIRUN" -n 2 "$0" specs"#, RUNNER]);
    Ran::from(&mut command).exits(2).says_once(": the launcher is not ");
}

#[test]
fn another_version_than_the_headers_is_refused() {
    // The other pairs have different names for their shared objects, which the loader tells apart.
    if library() != "openmpi-5" {
        return;
    }
    let project = Project::with_spec(PLAIN);
    install("openmpi-4");
    let multiarch = format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
    let older = Path::new(&multiarch).join("libmpi.so.40");
    Ran::from(
        project
            .command("env")
            .arg(format!("LD_PRELOAD={}", older.display()))
            .args([RUNNER, "specs"]),
    )
    .exits(2)
    .says_once("but has loaded Open MPI 4");
    // The rpath wins over the system's library of the same name.
    project.runner(&["--version"]).exits(0).says("Open MPI 5");
}

#[test]
fn a_thread_that_the_library_starts_as_it_loads_is_no_hang() {
    let source = repository().join("runner/tests/e2e/early_thread.c");
    let layer = build_layer("early-thread", [source].into_iter());
    let (project, preload) = (Project::with_spec(PLAIN), format!("LD_PRELOAD={}", layer.display()));
    let mut command = project.command(&setting("MPIRUN"));
    Ran::from(command.args(["-n", "1", "env", &preload, RUNNER, "specs", "--timeout=1"])).exits(0);
}
