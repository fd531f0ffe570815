//! `runner shrink` finds the smallest spec that still fails.

use crate::support::{Project, fault_layer, library, setting};

const SPEC: &str = r#"
[let]
many = 5000

[[phase]]
name = "busy"
sweep = { r = [2] }
steps = [
  { call = "barrier" },
  { for = "k in 0..3", steps = [
    { call = "bcast", root = 0, type = "double", count = 7, offset = 8 },
    { call = "reduce", op = "sum", type = "int", count = "many", root = "r", in_place = true },
  ] },
]

[[known]]
library = ["MPICH", "Open MPI"]
reason = "it is on record, which must not matter"
"#;

#[test]
fn a_failure_shrinks_to_its_cause() {
    let project = Project::with_spec(SPEC);
    let mut args = vec!["shrink", "specs/test.toml", "-n", "4", "--timeout", "60"];
    // The launcher passes the fault on, since `-n N` must follow it directly.
    let (layer, mpirun) = (fault_layer().display(), setting("MPIRUN"));
    project.write(
        "launch",
        &format!(
            "n=$2; shift 2; exec '{mpirun}' -n $n env LD_PRELOAD='{layer}' MPISPEC_FAULT=bcast_flips_byte \"$@\""
        ),
    );
    let step = if library() == "mpich-4" {
        r#"{ call = "reduce", op = "sum", type = "int", count = 513, root = 1, in_place = true }"#
    } else {
        args.extend(["--launcher", "sh launch"]);
        r#"{ call = "bcast", root = 0, type = "int", count = 1 }"#
    };
    let ran = project.runner(&args);
    ran.exits(0).says("SPEC -n 2\n").says(&format!("name = \"busy\"\nsteps = [\n  {step},\n]\n"));
}

#[test]
fn a_spec_that_passes_is_refused() {
    let project = Project::with_steps(r#"{ call = "barrier" }"#);
    project.runner(&["shrink", "specs", "-n", "1"]).exits(2).says("nothing to shrink");
}
