//! What the checker refuses of groups, communicators, topologies and info objects, and what it
//! works out about them.

use crate::support::{refused, valid};

/// Each line is a step that follows `setup`, then ` => ` and a part of its refusal on 4 ranks.
fn each_refused(setup: &str, table: &str) {
    for line in table.trim().lines() {
        let (step, text) = line.split_once(" => ").unwrap();
        refused(&format!("{setup}\n{step},"), 4, text);
    }
}

/// After the steps, the formula holds on each of 4 ranks.
fn holds(steps: &str, formula: &str) {
    valid(&format!("{steps}\n{{ call = \"barrier\", if = \"1 / ({formula})\" }},"), 4);
}

const GROUP: &str = r#"{ call = "comm_group", as = "g" },"#;

#[test]
fn erroneous_group_arguments() {
    each_refused(
        GROUP,
        r#"
        { call = "group_incl", group = "g", ranks = [4] } => no rank 4 in a group of 4
        { call = "group_excl", group = "g", ranks = [1, 1] } => named twice
        { call = "group_range_incl", group = "g", ranges = [[0, 3, 0]] } => does not lead
        { call = "group_range_incl", group = "g", ranges = [[3, 0, 1]] } => does not lead
        { call = "group_range_excl", group = "g", ranges = [[0, 2000000000, 1]] } => no rank 4
        { call = "group_range_incl", group = "g", ranges = [[0, 3, 1], [2, 2, 1]] } => named twice
        { call = "group_translate_ranks", group = "g", ranks = [-1], other = "g" } => no rank -1
        { call = "group_size", group = "group_null" } => is no group
        { call = "group_free", group = "group_empty" } => that a step has made
        { call = "group_free", group = "g", for = "k in 0..2" } => is freed
        { call = "comm_remote_group" } => needs an intercommunicator"#,
    );
    valid(
        &format!(r#"{GROUP} {{ call = "group_incl", group = "g", ranks = [4], error = "rank" }},"#),
        4,
    );
}

#[test]
fn set_operations_keep_the_order_of_the_first_group() {
    let steps = r#"{ call = "comm_group", as = "g" },
        { call = "group_incl", group = "g", ranks = [3, 0, 2], as = "a" },
        { call = "group_range_incl", group = "g", ranges = [[0, 3, 1]], as = "b" },
        { call = "group_CALL", group = "a", other = "b", as = "c" },
        { call = "group_size", group = "c", as = "n" },
        { call = "group_translate_ranks", group = "c", ranks = "0..n", other = "g", as = "m" },"#;
    for (call, members) in
        [("union", "[3, 0, 2, 1]"), ("intersection", "[3, 0, 2]"), ("difference", "[]")]
    {
        holds(&steps.replace("CALL", call), &format!("m == {members}"));
    }
}

#[test]
fn split_orders_by_key_then_by_old_rank() {
    let split = r#"{ call = "comm_split", comm = "world_reversed", color = "rank == 1 ? undefined : 5", key = "rank == 0 ? -1 : 0", as = "c" },"#;
    holds(split, "rank == 1 ? c == comm_null : [world_rank(c, k) for k in 0..3] == [0, 3, 2]");
    let across = r#"{ call = "comm_split", comm = "inter_uneven", color = "rank % 2", as = "c" },"#;
    holds(across, "rank % 2 ? c == comm_null : world_rank(c, 0) == 2 - rank");
}

#[test]
fn erroneous_communicator_arguments() {
    each_refused(
        GROUP,
        r#"
        { call = "comm_split", color = -1 } => cannot be negative
        { call = "comm_split", color = 0, if = "rank > 0" } => never matched
        { call = "comm_dup", if = "rank > 0" } => never matched
        { call = "comm_split_type", as = "c" } => `as` cannot name it
        { call = "comm_create", comm = "world_halves", group = "g" } => not in the communicator
        { call = "comm_create", group = "rank == 2 ? group_empty : g" } => must give the same group
        { call = "comm_create_group", group = "g", tag = "rank" } => disagree on the tag
        { call = "comm_create_group", comm = "inter_halves", group = "group_empty" } => not defined on an intercommunicator
        { call = "intercomm_create", remote_leader = 1 } => in the local group
        { call = "intercomm_create", comm = "world_parity", remote_leader = "1 - rank % 2", tag = "rank % 2" } => never matched
        { call = "intercomm_merge", high = true } => needs an intercommunicator
        { call = "intercomm_merge", comm = "inter_halves", high = "rank == 0" } => disagree on `high`
        { call = "intercomm_merge", comm = "inter_halves", high = true, as = "c" } => `as` cannot name it
        { call = "comm_idup", as = "c", request_as = "r" }, { call = "barrier", comm = "c" } => not complete yet
        { call = "comm_idup", request_as = "r" } => still active
        { call = "comm_dup", as = "c" }, { call = "comm_free", comm = "c", for = "k in 0..2" } => is freed
        { call = "comm_free" } => that a step has made
        { call = "comm_set_info", info = "info_null" } => outlive the case"#,
    );
}

#[test]
fn a_duplicate_has_its_own_messages() {
    let steps = r#"{ call = "comm_dup", as = "a" }, { call = "comm_dup", as = "b" },
        { call = "send", comm = "a", dest = 1, type = "int", count = 1, if = "rank == 0" },
        { call = "recv", comm = "ON", source = 0, type = "int", count = 1, if = "rank == 1" },"#;
    valid(&steps.replace("ON", "a"), 2);
    refused(&steps.replace("ON", "b"), 2, "deadlock");
}

#[test]
fn erroneous_grids() {
    each_refused(
        r#"{ call = "cart_create", dims = [2, 2], as = "c" },"#,
        r#"
        { call = "cart_create", dims = [5] } => has 5 nodes
        { call = "cart_create", dims = [0] } => at least one process
        { call = "cart_create", dims = [4], periods = "rank == 0" } => disagree on the periods
        { call = "cart_create", dims = [4], periods = [1, 1] } => one item for each
        { call = "cart_create", dims = [4], reorder = true, as = "d" } => `as` cannot name it
        { call = "cart_create", dims = [3], reorder = true } => who gets `comm_null`
        { call = "cart_rank", comm = "c", coords = [2, 0] } => not periodic
        { call = "cart_shift", comm = "c", direction = 2 } => no dimension 2
        { call = "cart_get", comm = "c", maxdims = 1 } => room for 2
        { call = "cart_sub", comm = "c", remain_dims = "rank == 0" } => disagree on the dimensions
        { call = "graph_get", comm = "c" } => no graph topology
        { call = "dims_create", nnodes = 7, dims = [0, 3, 0] } => no grid of 7
        { call = "dims_create", nnodes = 72, dims = [0, 0], as = "d" } => `as` cannot name
        { call = "neighbor_alltoall", type = "int", count = 1 } => with a topology
        { call = "neighbor_alltoallv", comm = "c", type = "int", count = "peer" } => type signature"#,
    );
}

#[test]
fn inconsistent_graphs() {
    let exchange = r#"{ call = "neighbor_alltoall", comm = "c", type = "int", count = 1 }"#;
    each_refused("", &r#"
        { call = "graph_create", edges = [[2], []] } => no rank 2
        { call = "graph_create", edges = [["rank % 2"], []] } => disagree on the edges
        { call = "graph_create", edges = [[1, 1], [0], [], []], as = "c" }, EXCHANGE => symmetric graph
        { call = "dist_graph_create_adjacent", sources = [], destinations = [0] } => two ends disagree
        { call = "dist_graph_create_adjacent", sources = ["rank"], destinations = ["rank"], source_weights = [1], dest_weights = [2] } => their weights are
        { call = "dist_graph_create_adjacent", sources = [], destinations = [], source_weights = [] } => or neither
        { call = "dist_graph_create", edges = [], weighted = "rank == 0" } => use of weights
        { call = "dist_graph_create", edges = [[0, 1, -1]], weighted = true } => cannot be negative
        { call = "dist_graph_create", edges = [["rank", 0]], as = "c" }, EXCHANGE => chooses the order"#.replace("EXCHANGE", exchange));
}

#[test]
fn erroneous_info_arguments() {
    each_refused(
        r#"{ call = "info_create", as = "h" }, { call = "info_set", info = "h", key = "a", value = "b" },"#,
        r#"
        { call = "info_delete", info = "h", key = "b" } => no step has set
        { call = "info_get_nthkey", info = "h", n = 1 } => no key number 1
        { call = "info_set", info = "h", key = "{repeat('k', 32)}", value = "v" } => 1 to 31 bytes
        { call = "info_set", info = "info_env", key = "a", value = "b" } => cannot be changed
        { call = "info_get", info = "h", key = "a", value = "c" } => contradicts
        { call = "info_get", info = "info_env", key = "host" } => the library chooses
        { call = "info_free", info = "h" }, { call = "info_dup", info = "h" } => is freed"#,
    );
}
