//! Each kind of check fails on a library that is wrong in its way, and says how.

use crate::support::{Project, RUNNER, Ran, library, repository, setting};

const MESSAGE: &str = r#"
    { call = "send", dest = 1, tag = 3, type = "int", count = 4, if = "rank == 0" },
    { call = "recv", source = 0, tag = 3, type = "int", count = 4, if = "rank == 1" },"#;
const BCAST: &str = r#"{ call = "bcast", root = 0, type = "int", count = 4 }"#;

#[track_caller]
fn caught(fault: &str, steps: &str, message: &str) {
    Project::with_steps(steps)
        .mpirun_with_fault(fault, 2, &["specs"])
        .exits(1)
        .says("FAIL specs/test.toml")
        .says(message);
}

#[test]
fn a_flipped_byte() {
    caught("bcast_flips_byte", BCAST, "rank 1, element ");
    caught("recv_flips_byte", MESSAGE, "rank 1, the message from rank 0, element ");
}

#[test]
fn a_byte_past_the_buffer() {
    caught("recv_overruns", MESSAGE, "1 byte past the data");
}

#[test]
fn a_changed_send_buffer() {
    caught("send_modifies_buffer", MESSAGE, "rank 0, the send buffer was changed");
}

#[test]
fn a_wrong_status() {
    caught("recv_wrong_status_tag", MESSAGE, "status tag: expected 3, got ");
}

#[test]
fn a_wrong_sum() {
    let steps =
        r#"{ call = "allreduce", op = "sum", type = "int", count = 1, data = "rank + 20" }"#;
    caught(
        "allreduce_off_by_one",
        steps,
        "rank 0, element 0: expected 41, got 42 (2 of 2 ranks differ)",
    );
}

#[test]
fn one_wrong_call_in_a_long_loop() {
    let sum = r#"{ call = "allreduce", op = "sum", type = "int", count = 1 }"#;
    let steps = format!(r#"{{ for = "k in 0..500", steps = [{MESSAGE} {sum}] }}"#);
    Project::with_steps(&steps).mpirun(2, &["specs"]).exits(0);
    for fault in [
        "recv_flips_byte",
        "recv_overruns",
        "send_modifies_buffer",
        "recv_wrong_status_tag",
        "allreduce_off_by_one",
    ] {
        caught(&format!("{fault}@300"), &steps, "with k = 300");
    }
}

#[test]
fn wrong_groups_topologies_and_attributes() {
    let reversed = r#"{ call = "comm_group", as = "g" },
        { call = "group_range_incl", group = "g", ranges = [["size - 1", 0, -1]], as = "h" }"#;
    caught("group_range_negative_stride_sorts", reversed, "expected 1, got 0");
    let weighted = r#"{ call = "dist_graph_create", edges = [["rank", "1 - rank", 5]], weighted = true, as = "c" },
        { call = "dist_graph_neighbors", comm = "c" }"#;
    caught("dist_graph_dest_weight_is_1", weighted, "MPI_Dist_graph_neighbors");
    let null = r#"{ call = "comm_create_keyval", as = "k" },
        { call = "comm_set_attr", key = "k", value = 0 },
        { call = "comm_get_attr", key = "k" }"#;
    caught("null_attribute_not_found", null, "MPI_Comm_get_attr");
}

#[test]
fn a_wrong_type_map() {
    let steps =
        r#"{ call = "bcast", root = 0, type = "indexed([1, 0, 1], [0, 1, 2], int)", count = 1 }"#;
    caught("indexed_stops_at_empty_block", steps, "element 1: expected");
}

#[test]
fn an_error_code() {
    caught("bcast_returns_error", BCAST, "MPI_Bcast: expected success, got MPI_ERR_");
}

#[test]
fn a_stated_result_is_checked_besides_the_model() {
    let steps =
        r#"{ call = "allreduce", op = "sum", type = "int", count = 2, data = "i", result = "i" }"#;
    Project::with_steps(steps).mpirun(2, &["specs"]).exits(1).says("element 1: expected 1, got 2");
}

#[test]
fn an_invalid_spec_never_reaches_the_library() {
    let project = Project::with_steps(r#"{ call = "recv", source = 0, type = "int", count = 1 }"#);
    project.runner(&["check", "specs"]).exits(2).says("deadlock");
    assert_eq!(project.mpirun(2, &["specs"]).exits(2).output.matches("deadlock").count(), 1);
}

/// One case is checked before `MPI_Init`, and the last of 70 in the third round after it.
#[test]
fn every_case_is_checked_whatever_their_number() {
    for cases in [1, 2, 70] {
        let project = Project::with_spec(&format!(
            r#"[[phase]]
            name = "test"
            sweep = {{ n = "0..{cases}" }}
            steps = [{{ call = "recv", source = 0, type = "int", count = 1, if = "n + 1 == {cases}" }}]"#
        ));
        project.mpirun(2, &["specs"]).exits(2).says("deadlock");
    }
}

#[test]
fn a_check_for_another_rank_or_size_than_mpi_gives_does_not_count() {
    let project = Project::with_steps(
        r#"{ call = "recv", source = 0, type = "int", count = 1, if = "size == 2" }"#,
    );
    for (rank, size) in [(0, 3), (1, 2)] {
        let told = [format!("OMPI_COMM_WORLD_RANK={rank}"), format!("OMPI_COMM_WORLD_SIZE={size}")];
        let mut mpirun = project.command(&setting("MPIRUN"));
        mpirun.args(["-n", "2", "env"]).args(told).args([RUNNER, "specs", "--timeout", "5"]);
        Ran::from(&mut mpirun).exits(2).says("deadlock");
    }
}

#[test]
fn callbacks_at_finalize() {
    let spec = repository().join("specs/finalize-attributes.toml");
    let args = [spec.to_str().unwrap(), "--snapshots", "off"];
    Project::new().mpirun(2, &args).exits(0);
    for (fault, message) in [
        (
            "callbacks_reordered",
            "number 1 of 20 should be the delete callback of the attribute with value 19",
        ),
        ("callback_twice", "ran twice"),
        ("callback_never", "never ran"),
        ("callback_sees_finalized", "MPI_Finalized: flag: expected false, got true"),
    ] {
        Project::new().mpirun_with_fault(fault, 2, &args).exits(1).says(message);
    }
}

#[test]
fn an_operation_that_fails_on_the_true_inputs_is_the_spec_s_mistake() {
    let steps = r#"{ call = "op_create", formula = "a + b + 0 / a", as = "own" },
        { call = "allreduce", op = "own", type = "int", count = 1, data = 0 }"#;
    Project::with_steps(steps).mpirun(2, &["specs"]).exits(2).says("by zero");
}

#[test]
fn a_probe_need_not_say_whether_it_was_cancelled() {
    let steps = r#"{ call = "isend", dest = 0, type = "int", count = 1 },
        { call = "probe", source = 0, type = "int" },
        { call = "recv", source = 0, type = "int", count = 1 }, { call = "waitall" }"#;
    Project::with_steps(steps).mpirun(1, &["specs"]).exits(0);
}

#[test]
fn the_fellows_of_a_root_give_a_real_buffer() {
    let steps = r#"{ call = "bcast", root = "root_of(inter_uneven, 1)", comm = "inter_uneven", type = "int", count = 4 }"#;
    let project = Project::with_steps(steps);
    let explained = project.runner(&["check", "specs", "-n", "3", "--explain", "--rank", "2"]);
    explained.exits(0).says("MPI_Bcast(recvbuf, 4, MPI_INT, MPI_PROC_NULL");
    project.mpirun(3, &["specs"]).exits(0);
}

#[test]
fn large_tags_are_used_where_the_library_has_them() {
    let steps = |most: u32| {
        let ask = format!(r#"{{ call = "comm_get_attr", key = "tag_ub", at_least = {most} }},"#);
        let exchange = |tag: u32| {
            format!(
                r#"{{ call = "sendrecv", dest = 0, source = 0, tag = {tag}, type = "int", count = 1 }}"#
            )
        };
        ask + &exchange(most)
    };
    Project::with_steps(&steps(70_000)).mpirun(1, &["specs"]).exits(0).says("1 pass");
    if library().starts_with("mpich") {
        let ran = Project::with_steps(&steps(2_147_483_647)).mpirun(1, &["specs"]);
        ran.exits(0).says("MPI_TAG_UB is below 2147483647");
    }
    let unasked = steps(70_000).replace("at_least = 70000", "at_least = 69999");
    Project::with_steps(&unasked).runner(&["check", "specs", "-n", "1"]).exits(2).says("at_least");
}

#[test]
fn the_shipped_specs_catch_the_other_kinds() {
    for (fault, spec, message) in [
        ("pack_at_odd_position_flips", "datatypes/pack", "FAIL"),
        ("ssend_init_completes_early", "point-to-point/synchronous", "but it cannot yet"),
        ("call_errhandler_passes_other", "errors/handlers", "FAIL"),
        ("parrived_answers_for_partition_0", "partitioned/arrival", "it was never written"),
    ] {
        // Only Open MPI 5 delivers one partition before the others.
        if spec.starts_with("partitioned") && library() != "openmpi-5" {
            continue;
        }
        let spec = repository().join(format!("specs/conformance/{spec}.toml"));
        let args = [spec.to_str().unwrap(), "--snapshots=off", "--fail-fast"];
        Project::new().mpirun_with_fault(fault, 2, &args).exits(1).says(message);
    }
}
