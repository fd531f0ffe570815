//! `runner test`: launching, and going on after what ends a job.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::mishaps::{ANY_LIBRARY, PLAIN, SPEC, fault, mishap, slow_steps};
use crate::support::{Project, RUNNER, Ran, library, setting};

fn command(project: &Project, variables: &[String]) -> Command {
    let mut command = project.command("env");
    command.args(["-u", "SLURM_JOB_ID"]).args(variables);
    command.args([RUNNER, "test", "specs", "--json=report.json", "--snapshots=off"]);
    command
}

/// At two ranks.
fn test(project: &Project, variables: &[String], args: &[&str]) -> Ran {
    let ran = Ran::from(command(project, variables).args(["-n", "2"]).args(args));
    assert!(!project.has_job_folder());
    ran
}

#[test]
fn sizes_settings_and_ends_share_as_few_jobs_as_they_can() {
    let project = Project::with_spec(SPEC);
    project.write("specs/plain.toml", PLAIN);
    project.write("specs/swept.toml", &format!("[env]\nCOLOUR = [1, 2]\n{PLAIN}"));
    project.write("specs/end.toml", &PLAIN.replace("barrier", "finalize"));
    let launcher =
        format!(r#"sh -c 'echo "$2" >> launches; exec "$0" "$@"' {}"#, setting("MPIRUN"));
    test(&project, &[], &["-n", "1", "--jobs", "2", "--launcher", &launcher]).exits(0);
    assert_eq!(project.tally(), "20 pass");
    assert_eq!(std::fs::read_to_string(project.path("launches")).unwrap().lines().count(), 8);
}

#[test]
fn nothing_runs_with_a_bad_spec_or_launcher() {
    let project = Project::with_spec(PLAIN);
    test(&project, &[], &["--launcher", "no-such-launcher"]).exits(2).says("there is no launcher");
    test(&project, &[], &["--launcher", "true"]).exits(2).says("did not start a job of 2 ranks");
    project.write("specs/z.toml", &PLAIN.replace(r#""barrier""#, r#""barrier", if = "rank == 0""#));
    let ran = test(&project, &[], &[]);
    assert!(!ran.exits(2).says_once("error").output.contains("Running"));
}

#[test]
fn the_run_resumes_after_whatever_ends_a_job() {
    for (variables, message, tally) in [
        (fault("bcast_crashes_on_rank_1"), "rank 1: died of signal 11", "1 crash, 2 pass"),
        (fault("bcast_exits_silently"), "exited with status 0 in MPI_Bcast", "1 crash, 2 pass"),
        (mishap("bcast_aborts"), "in MPI_Bcast, with k = 0", "1 crash, 2 pass"),
        (mishap("third_bcast_crashes"), "last words", "1 crash, 2 pass"),
        (mishap("bcast_fails_on_rank_1"), "MPI_Bcast: expected success", "1 fail, 2 pass"),
    ] {
        let project = Project::with_spec(SPEC);
        let filters = ["--filter=before", "--filter=casts[n=1]", "--filter=meeting", "--seed=5"];
        let ran = test(&project, &variables, &filters);
        ran.exits(1).says(message).says("confirmed alone in a fresh job");
        ran.says("test -n 2 --seed 5 specs/test.toml --filter 'casts[n=1]'");
        assert_eq!(project.tally(), tally);
    }
}

#[test]
fn damage_from_an_earlier_case_is_told_apart() {
    let project = Project::with_spec(SPEC);
    test(&project, &mishap("allreduce_damages_bcast"), &["--fail-fast"])
        .exits(1)
        .says_once("it passes alone in a fresh job")
        .says("--fail-fast stopped the run");
}

#[test]
fn a_job_that_cannot_start_or_end_is_no_pass() {
    let project = Project::with_spec(SPEC);
    test(&project, &mishap("init_crashes"), &[]).exits(1).says("(Aborted) in MPI_Init");
    assert_eq!(project.tally(), "2 crash, 4 skip");
    test(&project, &mishap("finalize_crashes"), &[]).exits(1).says("in the MPI_Finalize that ends");
    assert_eq!(project.tally(), "1 crash, 5 pass");
}

#[test]
fn hangs_of_one_cause_are_cut_short() {
    let project = Project::with_spec(&format!("{PLAIN}sweep = {{ n = \"0..500\" }}"));
    test(&project, &fault("barrier_hangs_on_rank_1"), &["--timeout", "0.5"])
        .exits(1)
        .says("stuck in MPI_Barrier")
        .says("497 cases: too many cases of this phase hung");
    assert_eq!(project.tally(), "3 hang, 497 skip");
}

#[test]
fn a_slow_case_is_no_hang_for_coming_after_one() {
    let spec = format!(
        r#"[[phase]]
           name = "test"
           sweep = {{ n = [0, 1, 2] }}
           steps = [
               {{ if = "n == 0", steps = [{endless}] }},
               {{ if = "n == 1", steps = [{slow}] }},
               {{ if = "n == 2", call = "bcast", root = 0, type = "int", count = 1 }},
           ]"#,
        endless = slow_steps(100_000),
        slow = slow_steps(125),
    );
    let project = Project::with_spec(&spec);
    test(&project, &mishap("barrier_is_slow_and_bcast_hangs"), &["--timeout", "8"])
        .exits(1)
        .says("the job was stopped after 8 s")
        .says("the job was stopped after 2 s without a new call");
    assert_eq!(project.tally(), "2 hang, 1 pass");
}

#[test]
fn a_sites_list_makes_a_crash_known() {
    let project = Project::with_spec(SPEC);
    let entry = |more: &str| format!("[[known]]\n{ANY_LIBRARY}\nreason = \"ticket 7\"\n{more}\n");
    let elsewhere = entry("spec = \"other.toml\"\nphase = \"unheard of\"");
    let casts = entry("spec = \"test.toml\"\nphase = [\"casts\", \"meeting\"]");
    project.write("site.toml", &format!("\u{feff}{elsewhere}{casts}").replace('\n', "\r\n"));
    let known = ["--known", "site.toml"];
    test(&project, &fault("bcast_crashes_on_rank_1"), &known).exits(0).says("2 cases: ticket 7");
    assert_eq!(project.tally(), "1 fixed, 2 known, 3 pass");

    for (more, message) in [
        ("", "needs `spec`"),
        ("spec = \"specs\"\nphase = \"cast\"", "did you mean `casts`"),
        ("spec = \"specs\"\nphase = \"casts\"\nif = \"1 / (n - 1) > 0\"", "site.toml:1: "),
    ] {
        project.write("site.toml", &entry(more));
        test(&project, &[], &known).exits(2).says(message);
    }
}

#[test]
fn a_setting_that_has_no_effect_is_a_skip() {
    let (env, reason) = match library().starts_with("openmpi") {
        true => (
            "OMPI_MCA_coll_tuned_use_dynamic_rules = 1\nOMPI_MCA_coll_tuned_bcast_algorithm",
            "bcast_algorithm did not take effect",
        ),
        false => ("MPIR_CVAR_BCAST_INTRA_ALGORITHM", "MPI_Init refuses its `[env]`"),
    };
    let project =
        Project::with_spec(&format!("[env]\n{env} = [\"bimonial\", \"binomial\"]\n{PLAIN}"));
    test(&project, &[], &[]).exits(0).says(reason);
    assert_eq!(project.tally(), "1 pass, 1 skip");
}

#[test]
fn an_interrupt_leaves_reports_and_no_process() {
    let project = Project::with_spec(SPEC);
    let mut command = command(&project, &mishap("bcast_waits_for_ever"));
    let mut run = command.args(["-n", "2"]).stdout(Stdio::piped()).spawn().unwrap();
    while !project.path("stuck").exists() {
        assert!(run.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(20));
    }
    let interrupt = format!("kill -INT {}", run.id());
    assert!(Command::new("sh").args(["-c", &interrupt]).status().unwrap().success());
    let ended = run.wait_with_output().unwrap();
    let ran =
        Ran { code: ended.status.code(), output: String::from_utf8_lossy(&ended.stdout).into() };
    ran.exits(1).says("interrupted in specs/test.toml, casts[n=1]").says("INCOMPLETE");
    assert_eq!(project.tally(), "1 pass");
    assert!(!project.has_job_folder());
    for id in std::fs::read_to_string(project.path("stuck")).unwrap().split(' ') {
        // A process that has ended has no executable, reaped or not.
        assert!(!Path::new(&format!("/proc/{id}/exe")).exists());
    }
}

#[test]
fn an_announced_hang_is_not_waited_for() {
    let known = format!("[[known]]\n{ANY_LIBRARY}\nreason = \"ticket 8\"\nhangs = true");
    let project = Project::with_spec(&format!("{PLAIN}sweep = {{ n = \"0..4\" }}\n{known}"));
    test(&project, &fault("barrier_hangs_on_rank_1"), &[]).exits(0);
    assert_eq!(project.tally(), "4 known");
    assert!(std::fs::read_to_string(project.path("report.json")).unwrap().contains("after 0.5 s"));
}

#[test]
fn a_dead_job_leaves_no_shared_memory() {
    let project = Project::with_spec(SPEC);
    let segment = format!("/dev/shm/mpispec-test-{}", std::process::id());
    let variables = [mishap("bcast_aborts"), vec![format!("MISHAP_SEGMENT={segment}")]].concat();
    test(&project, &variables, &["--filter=casts[n=1]"]).exits(1).says("in MPI_Bcast");
    assert!(!Path::new(&segment).exists());
}

#[test]
fn damage_from_a_known_case_does_not_reach_an_advisory_one() {
    let steps =
        |step: &str| PLAIN.replace(r#""barrier""#, &format!(r#"{step}, type = "int", count = 1"#));
    let known = format!("[[known]]\n{ANY_LIBRARY}\nreason = \"ticket 9\"\nintermittent = true");
    let project = Project::with_spec(&(steps(r#""allreduce", op = "sum""#) + &known));
    project
        .write("specs/z.toml", &format!("tags = ['advisory']\n{}", steps(r#""bcast", root = 0"#)));
    test(&project, &mishap("allreduce_damages_bcast"), &[]).exits(0);
    assert_eq!(project.tally(), "2 pass");
}
