//! Tool chains and MPI_T on the MPICH of `scripts/lab/build mpich-qmpi`.

#[allow(dead_code)]
#[path = "e2e/support.rs"]
mod support;

use support::{Project, RUNNER, Ran, repository, setting};

const BOUNCE: &str = r#"
[[phase]]
name = "bounce"
steps = [
  { call = "send", dest = 1, type = "int", count = 1, if = "rank == 0" },
  { call = "recv", source = "1 - rank", type = "int", count = 1 },
  { call = "send", dest = 0, type = "int", count = 1, if = "rank == 1" },
  { call = "sendrecv", dest = "rank", source = "rank", type = "int", count = 3 },
]
"#;

/// Each expectation is a counter and what it must equal.
fn chain(tools: &[(&str, &[&str])], expectations: &[(&str, u32)]) -> Project {
    let tool = |(name, hooks): &(_, _)| format!("[[tool]]\nname = {name:?}\nhooks = {hooks:?}\n");
    let expect =
        |(name, n): &(_, _)| format!("[[phase.expect]]\ncounter = {name:?}\nequals = {n}\n");
    let (tools, expectations) = (tools.iter().map(tool), expectations.iter().map(expect));
    Project::with_spec(&tools.chain([BOUNCE.to_owned()]).chain(expectations).collect::<String>())
}

const STRICT: &[&str] = &["specs", "--no-skip", "--snapshots", "off"];

#[test]
#[ignore = "needs the lab: make test-lab"]
fn qmpi_showcases_pass_in_one_run() {
    let project = Project::new();
    for name in ["specs/qmpi-tools.toml", "specs/mpich-unexpected-queue.toml"] {
        project.write(name, &std::fs::read_to_string(repository().join(name)).unwrap());
    }
    let launch = ["test", "-n", "2,3", "--launcher", &setting("MPIRUN")];
    project.runner(&[&launch, STRICT].concat()).exits(0).says("8 pass");
}

#[test]
#[ignore = "needs the lab: make test-lab"]
fn qmpi_chains_of_any_length_count_only_the_specs_calls() {
    // The runner itself sends, receives and probes.
    let hooks: &[&str] = &["send", "recv", "iprobe"];
    for length in [1, 2, 3, 40] {
        let tools: Vec<_> = (0..length).map(|at| (["a", "b"][at % 2], hooks)).collect();
        let counts = [("qmpi:*", 2 * length as u32), ("qmpi:a:1:send", 1), ("qmpi:*:iprobe", 0)];
        chain(&tools, &counts).mpirun(2, STRICT).exits(0);
    }
}

#[test]
#[ignore = "needs the lab: make test-lab"]
fn qmpi_tools_see_only_their_own_hooks() {
    let tools: &[(_, &[_])] =
        &[("a", &["send"]), ("b", &["recv", "sendrecv"]), ("c", &["send", "sendrecv"])];
    chain(tools, &[("qmpi:a:*", 1), ("qmpi:b:*", 2), ("qmpi:c:*", 2)]).mpirun(2, STRICT).exits(0);
    chain(tools, &[("qmpi:a:*", 2)]).mpirun(2, STRICT).exits(1).says("expected 2, got 1");
}

#[test]
#[ignore = "needs the lab: make test-lab"]
fn qmpi_that_skips_a_tool_or_mixes_up_storage_fails() {
    let project = chain(&[("a", &["send"]), ("b", &["send"]), ("c", &["send"])], &[]);
    project.mpirun(2, STRICT).exits(0);
    let mut compiler = project.command(&setting("MPICC"));
    compiler.args(["-Wall", "-Werror", "-shared", "-fPIC", "-o", "wrong.so"]);
    Ran::from(compiler.arg(repository().join("runner/tests/lab/wrong_qmpi.c"))).exits(0);
    for (fault, message) in [
        ("skips", "`send` entered the tool `c:1` where `b:1` was due"),
        ("storage", "storage that is not its own"),
    ] {
        let mut command = project.command(&setting("MPIRUN"));
        command.args([
            "-n",
            "2",
            "env",
            "LD_PRELOAD=./wrong.so",
            &format!("FAULT={fault}"),
            RUNNER,
        ]);
        Ran::from(command.args(STRICT)).exits(1).says(message);
    }
}
