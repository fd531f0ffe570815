//! Input that is too large, and what a run leaves behind when it is cut short.

use std::fs;

use crate::mishaps::{PLAIN, SPEC, fault};
use crate::support::{Project, RUNNER, Ran, library, repository};

/// With 500 MB of address space, far less than any of these specs asks for.
fn check_in_little_memory(project: &Project, args: &[&str]) -> Ran {
    let mut command = project.command("prlimit");
    Ran::from(command.args(["--as=500000000", RUNNER, "check", "specs", "-n", "2"]).args(args))
}

#[test]
fn input_past_a_limit_is_refused_before_it_takes_memory() {
    let bcast =
        |more: &str| PLAIN.replace(r#""barrier""#, &format!(r#""bcast", root = 0, {more}"#));
    let deep =
        |open: &str, close: &str| format!("{}1{}", open.repeat(50_000), close.repeat(50_000));
    for (spec, message) in [
        (format!("{PLAIN}{}", "# padding\n".repeat(500_000)), "--max-file-bytes"),
        (format!("{PLAIN}if = '{}'", deep("(", ")")), "--max-nesting"),
        (format!("{PLAIN}if = {}", deep("[", "]")), "--max-nesting"),
        (format!("{PLAIN}{}b = 1", "a.".repeat(50_000)), "--max-nesting"),
        (format!("{PLAIN}if = {}", "[}".repeat(50_000)), "--max-nesting"),
        (format!("{PLAIN}sweep = {{ a = '0..100000', b = '0..100000' }}"), "--max-cases"),
        (format!("{PLAIN}for = ['a in 0..100000', 'b in 0..100000']"), "--max-steps"),
        (format!("{PLAIN}let = {{ a = '[k for k in 0..1000000000]' }}"), "--max-items"),
        (bcast("type = 'double', count = 2000000000"), "--max-bytes"),
        (bcast("type = 'vector(2000000000, 1, 2, int)', count = 1"), "--max-bytes"),
    ] {
        check_in_little_memory(&Project::with_spec(&spec), &[]).exits(2).says(message);
    }
    let raised = format!("{PLAIN}if = '{}true{}'", "(".repeat(500), ")".repeat(500));
    check_in_little_memory(&Project::with_spec(&raised), &["--max-nesting=600"]).exits(0);
    let groups =
        format!("{}{{ call = 'barrier' }}{}", "{ steps = [".repeat(490), "] }".repeat(490));
    check_in_little_memory(&Project::with_steps(&groups), &["--max-nesting=1000"]).exits(0);
    let long = format!("{PLAIN}if = 'sum(0..5000000) > 0'");
    check_in_little_memory(&Project::with_spec(&long), &[]).exits(2).says("--max-items");
    check_in_little_memory(&Project::with_spec(&long), &["--max-items=6000000"]).exits(0);
}

#[test]
fn a_message_above_2_gib_is_checked() {
    let spec = repository().join("specs/large-message.toml");
    let ran = Project::new().mpirun(2, &[spec.to_str().unwrap(), "--snapshots=off"]);
    let has_large_counts = library().starts_with("mpich");
    ran.exits(0).says(if has_large_counts { "1 pass" } else { "1 case" });
}

#[test]
fn a_killed_rank_leaves_the_snapshot_as_it_was() {
    let project = Project::with_spec(SPEC);
    project.mpirun(2, &["specs", "--snapshots=accept"]).exits(0);
    let folder = project.path("snapshots").read_dir().unwrap().next().unwrap().unwrap().path();
    let before = fs::read(folder.join("test@2.snap")).unwrap();
    let mut command = project.command("env");
    command.args(fault("bcast_crashes_on_rank_1"));
    Ran::from(command.args([RUNNER, "test", "specs", "-n", "2", "--snapshots=accept"])).exits(1);
    project
        .mpirun_with_fault("bcast_crashes_on_rank_1", 2, &["specs", "--snapshots=accept"])
        .exits(1);
    assert_eq!(fs::read(folder.join("test@2.snap")).unwrap(), before);
    assert_eq!(folder.read_dir().unwrap().count(), 1);
}
