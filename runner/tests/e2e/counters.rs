//! Bounds on counters, on each library with what it can count.

use crate::support::{Project, library, repository};

const MONITORED: &str = "[env]\nOMPI_MCA_pml_monitoring_enable = 2\n";

fn showcase(name: &str) -> Project {
    Project::with_spec(&std::fs::read_to_string(repository().join("specs").join(name)).unwrap())
}

fn is_open_mpi() -> bool {
    library().starts_with("openmpi")
}

#[test]
fn monitoring_passes_or_says_what_is_missing() {
    let ran = showcase("monitoring.toml").mpirun(3, &["specs"]);
    let (summary, detail) = match library().as_str() {
        "openmpi-5" => ("OK: 3 pass", "pml_monitoring_messages_size >= 39 where peer != rank"),
        "openmpi-4" => ("2 pass, 1 skip", "use Open MPI 5"),
        _ => ("3 skip", "the data was checked and is right; skipped: this library has no MPI_T"),
    };
    ran.exits(0).says(summary).says(detail);
}

#[test]
fn a_library_that_undercounts_fails() {
    if is_open_mpi() {
        let ran = showcase("monitoring.toml").mpirun_with_fault("pvar_undercounts", 2, &["specs"]);
        ran.exits(1).says(
            "rank 0, peer 1, coll_monitoring_messages_count: expected at least 12, got 6 (2 of 2 pairs differ)",
        );
    }
}

#[test]
fn wrong_data_fails_though_counters_are_missing() {
    let ran = showcase("monitoring.toml").mpirun_with_fault("bcast_flips_byte", 2, &["specs"]);
    ran.exits(1).says("rank 0, element 0: expected ");
}

#[test]
fn tools_without_qmpi_are_a_skip() {
    let project = showcase("qmpi-tools.toml");
    project.write(
        "specs/unbounded.toml",
        "tool = [{ name = 'a', hooks = 'barrier' }]\n[[phase]]\nname = 'a'\nsteps = [{ call = 'barrier' }]",
    );
    project.runner(&["test", "specs", "-n", "2"]).exits(0).says("OK: 3 skip").says("--enable-qmpi");
}

#[test]
fn the_list_has_what_specs_can_name() {
    let expected = match is_open_mpi() {
        true => {
            "coll_monitoring_a2a_count (counter, unsigned_long_long, of a communicator): Number"
        }
        false => "--enable-mpit-pvars",
    };
    Project::new().runner(&["counters"]).exits(0).says(expected).says("net:lo:tx_bytes: Bytes");
    let ran = Project::new().mpirun(2, &["counters"]);
    assert_eq!(ran.exits(0).output.matches(expected).count(), 1);
}

#[test]
fn counters_follow_their_object_and_see_none_of_the_runners_traffic() {
    if !is_open_mpi() {
        return;
    }
    let phases = r#"
        [[phase]]
        name = "idle"
        sweep = { repeat = "0..20" }
        steps = [{ call = "buffer", type = "int", count = 1, as = "x" }]
        expect = [{ counter = "{pml,coll}_monitoring_*_{count,size}", each = true, equals = 0 }]

        [[phase]]
        name = "made and freed by steps"
        steps = [
          { call = "comm_dup", as = "copy" },
          { call = "barrier", comm = "copy", for = "k in 0..3" },
          { call = "barrier", comm = "world_halves", for = "k in 0..2" },
          { call = "comm_free", comm = "copy" },
        ]
        expect = [
          { counter = "coll_monitoring_a2a_count", bind = "copy", equals = 3 },
          { counter = "coll_monitoring_a2a_count", bind = "world_halves", equals = 2 },
        ]

        [[phase]]
        name = "read early"
        steps = [{ call = "barrier" }, { call = "read_counters" }, { call = "barrier" }]
        expect = [{ counter = "coll_monitoring_a2a_count", class = "counter", scale = 10, equals = 10 }]

        [[phase]]
        name = "missing"
        steps = [{ call = "barrier" }]
        expect = [{ counter = ["coll_monitoring_a2a_cuont", "pml_monitoring_flush"], min = 0 }]
    "#;
    let ran = Project::with_spec(&format!("{MONITORED}{phases}")).mpirun(4, &["specs"]);
    ran.exits(0).says("OK: 22 pass, 1 skip").says("did you mean `coll_monitoring_a2a_count`?");
}

#[test]
fn a_missed_bound_on_another_communicator_points_to_bind() {
    if !is_open_mpi() {
        return;
    }
    let phase = "[[phase]]\nname = 'a'\nsteps = [{ call = 'barrier', comm = 'world_dup' }]\n\
                 expect = [{ counter = 'coll_monitoring_a2a_count', min = 1 }]";
    let ran = Project::with_spec(&format!("{MONITORED}{phase}")).mpirun(2, &["specs"]);
    ran.exits(1).says("got 0").says("unless `bind` names another");
}

#[test]
fn peer_on_a_single_value_is_a_mistake_in_the_spec() {
    let spec = "[[phase]]\nname = 'a'\nsteps = [{ call = 'barrier' }]\n\
                expect = [{ counter = 'net:lo:tx_bytes', where = 'peer != rank', min = 0 }]";
    Project::with_spec(spec).mpirun(2, &["specs"]).exits(2).says("not one for each peer");
}

#[test]
fn grades_are_the_same_under_both_launchers() {
    let phase = |name, holding| {
        format!(
            "[[phase]]\nname = '{name}'\nsweep = {{ k = '0..10' }}\nsteps = [{{ call = 'barrier' }}]\n\
             [[phase.expect]]\ncounter = 'net:lo:collisions'\nequals = 'k < {holding} ? 0 : 1'\n\
             pass = 0.9\nwarn = 0.5\n"
        )
    };
    let project = Project::with_spec(&[phase("a", 9), phase("b", 5), phase("c", 4)].concat());
    for ran in [project.mpirun(2, &["specs"]), project.runner(&["test", "specs", "-n", "2"])] {
        ran.exits(1).says("19 pass, 5 warn, 6 fail").says("the bound held 4 of 10 times");
    }
}
