//! A long loop takes short cuts. They miss nothing, and its memory does not grow.

use std::fs;

use crate::mishaps::fault;
use crate::support::{Project, RUNNER, Ran, library, setting};

const MESSAGE: &str = r#"
    { call = "send", dest = 1, tag = "j", type = "int", count = 4, if = "rank == 0" },
    { call = "recv", source = 0, tag = "j", type = "int", count = 4, if = "rank == 1" },"#;
pub const LOCKED: &str = r#"
    { for = "t in 0..size", steps = [
        { call = "win_lock", win = "w", target = "t" },
        { call = "put", win = "w", target = "t", type = "char", count = 13 },
        { call = "win_unlock", win = "w", target = "t" },
        { call = "win_lock", win = "w", target = "t", lock = "shared" },
        { call = "get", win = "w", target = "t", type = "char", count = 13 },
        { call = "win_unlock", win = "w", target = "t" },
    ] },"#;
const FENCED: &str = r#"
    { call = "win_fence", win = "w" },
    { call = "put", win = "w", target = "1 - rank", type = "char", count = 13 },
    { call = "win_fence", win = "w" },
    { call = "load", win = "w" },"#;
const SUMMED: &str = r#"
    { call = "win_lock", win = "w", target = 0, lock = "shared" },
    { call = "accumulate", win = "w", target = 0, op = "sum", type = "int", count = 4 },
    { call = "get_accumulate", win = "w", target = 0, op = "no_op", type = "int", count = 4 },
    { call = "win_unlock", win = "w", target = 0 },"#;

pub fn on_a_window(rounds: usize, steps: &str) -> String {
    format!(
        r#"{{ call = "win_create", type = "char", count = 20, as = "w" }},
           {{ for = "k in 0..{rounds}", steps = [{steps}] }},"#
    )
}

#[track_caller]
fn caught(fault: &str, steps: &str, message: &str) {
    let ran = Project::with_steps(steps).mpirun_with_fault(fault, 2, &["specs"]);
    ran.exits(1).says("FAIL specs/test.toml").says(message);
}

#[test]
fn one_wrong_message_is_placed_in_every_loop() {
    let steps = format!(r#"{{ for = ["k in 0..200", "j in 0..3"], steps = [{MESSAGE}] }}"#);
    Project::with_steps(&steps).mpirun(2, &["specs"]).exits(0);
    for fault in ["recv_flips_byte@302", "recv_wrong_status_tag@302", "send_modifies_buffer@302"] {
        caught(fault, &steps, "with k = 100, j = 2 ");
    }
}

#[test]
fn a_loop_that_reads_its_name_keeps_its_place() {
    let alone = format!(r#"{{ for = "j in 0..40", steps = [{MESSAGE}] }}"#);
    caught("recv_flips_byte@30", &alone, "with j = 30 ");
    let twice = format!(r#"{{ for = "k in 0..2", steps = [{MESSAGE}] }}, {MESSAGE}"#);
    let around = format!(r#"{{ for = "j in 0..40", steps = [{twice}] }}"#);
    caught("recv_flips_byte@31", &around, "with j = 10, k = 1 ");
    caught("recv_flips_byte@32", &around, "with j = 10 ");
    let within = format!(r#"{{ for = ["k in 0..2", "j in 0..40"], steps = [{MESSAGE}] }}"#);
    caught("recv_flips_byte@70", &within, "with k = 1, j = 30 ");
}

#[test]
fn a_loop_that_does_not_repeat_itself_keeps_its_place() {
    // Each request is new, so no iteration stands for the next.
    let request = r#"{ call = "ibarrier" }, { call = "waitall" },"#;
    let steps =
        format!(r#"{{ for = ["k in 0..200", "j in 0..3"], steps = [{MESSAGE} {request}] }}"#);
    caught("recv_flips_byte@4", &steps, "with k = 1, j = 1 ");
}

/// Over `k`, a loop that repeats itself and one that does not.
fn loops_of_collectives(datatype: &str, count: usize) -> [String; 2] {
    ["0", "k % size"].map(|root| {
        let data = format!(r#"type = "{datatype}", count = {count}"#);
        format!(
            r#"{{ for = "k in 0..40", steps = [
                {{ call = "allgather", {data} }},
                {{ call = "alltoall", {data} }},
                {{ call = "gather", root = "{root}", {data} }},
                {{ call = "scatter", root = "{root}", {data} }},
                {{ call = "bcast", root = "{root}", {data} }},
                {{ call = "barrier" }},
                {{ call = "allreduce", op = "sum", type = "int", count = {count} }},
                {{ call = "reduce_scatter_block", op = "max", type = "double", count = {count} }},
            ] }},"#
        )
    })
}

#[test]
fn loops_of_collectives_pass_whatever_their_blocks() {
    // With and without padding, empty, and too long for one volley's room.
    let blocks = [
        ("char", 13),
        ("c_bool", 3),
        ("long_double", 2),
        ("short_int", 1),
        ("double_int", 3),
        ("int", 0),
        ("int", 340),
    ];
    let loops = blocks.iter().flat_map(|(datatype, count)| loops_of_collectives(datatype, *count));
    Project::with_steps(&loops.collect::<String>()).mpirun(3, &["specs"]).exits(0).says("1 pass");
}

#[test]
fn one_wrong_collective_is_placed_in_every_loop() {
    for steps in loops_of_collectives("char", 13) {
        for (fault, message) in [
            ("alltoall_flips_byte@21", "the block from rank 1, element 12: expected "),
            ("alltoall_overruns@21", "1 byte past the data"),
            ("alltoall_modifies_buffer@21", "the send buffer was changed at "),
            ("allreduce_off_by_one@21", "element 0: expected "),
            ("bcast_returns_error@21", "MPI_ERR_OTHER"),
        ] {
            let ran = Project::with_steps(&steps).mpirun_with_fault(fault, 2, &["specs"]);
            ran.exits(1).says("with k = 21 ").says(message);
        }
        let fault = "bcast_crashes_on_rank_1@21";
        let ran = Project::with_steps(&steps).mpirun_with_fault(fault, 2, &["specs"]);
        ran.exits(1).says("CRASH specs/test.toml").says("k = 21").says(r#"call = "bcast""#);
    }
}

#[test]
fn an_operation_of_the_spec_works_from_the_first_iteration() {
    let steps = r#"{ call = "op_create", formula = "a + b", as = "o" },
        { for = "k in 0..100", call = "allreduce", op = "o", type = "short", count = 3 },"#;
    Project::with_steps(steps).mpirun(2, &["specs"]).exits(0).says("1 pass");
}

#[test]
fn only_operations_that_have_a_name_count_towards_their_limit() {
    let looped = r#"{ for = "k in 0..40", steps = [
        { call = "op_create", formula = "a + b + k - k", as = "o" },
        { call = "allreduce", op = "o", type = "int", count = 3 },
        { call = "op_free", op = "o" },
    ] },"#;
    for steps in [looped.to_owned(), format!(r#"{{ for = "j in 0..20", steps = [{looped}] }}"#)] {
        Project::with_steps(&steps).mpirun(2, &["specs"]).exits(0).says("1 pass");
    }
    let create = |k| format!(r#"{{ call = "op_create", formula = "a", as = "o{k}" }},"#);
    let named = |count| Project::with_steps(&(0..count).map(create).collect::<String>());
    named(16).mpirun(2, &["specs"]).exits(0).says("1 pass");
    named(17).mpirun(2, &["specs"]).says("1 skip").says("16 user operations at most");
}

#[test]
fn one_wrong_access_is_caught() {
    let steps = on_a_window(3000, LOCKED);
    Project::with_steps(&steps).mpirun(2, &["specs"]).exits(0).says("1 pass");
    caught("get_flips_byte@4001", &steps, "its window as rank ");
    caught("get_overruns@4001", &steps, "1 byte past the data");
    caught("put_modifies_buffer@4001", &steps, "the origin buffer was changed at element 0");
    caught("put_returns_error@4001", &steps, "with k = 2000, t = 1 ");
}

#[test]
fn the_accesses_of_a_loop_stay_before_what_follows_it() {
    let steps = r#"
        { for = "j in 0..100", if = "rank == 0", steps = [
            { call = "win_lock", win = "w", target = 1, lock = "shared" },
            { call = "put", win = "w", target = 1, type = "char", count = 13 },
            { call = "win_unlock", win = "w", target = 1 },
        ] },
        { call = "barrier" },
        { call = "win_lock", win = "w", target = 1, lock = "shared" },
        { call = "get", win = "w", target = 1, type = "char", count = 13 },
        { call = "win_unlock", win = "w", target = 1 },
        { call = "barrier" },
        { call = "store", win = "w" },"#;
    let steps = on_a_window(1, steps);
    Project::with_steps(&steps).mpirun(2, &["specs"]).exits(0).says("1 pass");
    caught("put_dropped@99", &steps, "its window as rank ");
}

#[test]
fn one_wrong_fetch_among_racing_sums_is_caught() {
    let steps = on_a_window(3000, SUMMED);
    Project::with_steps(&steps).mpirun(2, &["specs"]).exits(0).says("1 pass");
    caught("get_accumulate_no_op_fetches_one@2000", &steps, "its window ");
}

#[test]
fn a_value_that_is_one_fence_old_is_wrong() {
    let steps = on_a_window(3000, FENCED);
    Project::with_steps(&steps).mpirun(2, &["specs"]).exits(0).says("1 pass");
    caught("put_dropped@2000", &steps, "element 0: expected ");
}

#[test]
fn data_is_judged_past_the_promises_that_a_window_keeps() {
    let promising = FENCED.replace(
        r#"count = 13 },
    { call = "win_fence", win = "w" }"#,
        r#"count = 13 },
    { call = "win_fence", win = "w", assert = "mode_noput" }"#,
    );
    assert_ne!(promising, FENCED);
    let steps = on_a_window(10_500, &promising);
    Project::with_steps(&steps).mpirun(2, &["specs"]).exits(0).says("1 pass");
    caught("put_dropped@10400", &steps, "element 0: expected ");
}

/// Each round has a window of its own, and now and then one that lasts is used too.
const FRESH: &str = r#"
    { call = "win_create", type = "char", count = 20, as = "v" },
    { call = "win_fence", win = "v" },
    { call = "put", win = "v", target = "1 - rank", type = "char", count = 13 },
    { call = "win_fence", win = "v" },
    { call = "win_free", win = "v" },
    { if = "k % 300 == 0", steps = [
        { call = "win_lock", win = "w", target = 0 },
        { call = "get", win = "w", target = 0, type = "char", count = 13 },
        { call = "win_unlock", win = "w", target = 0 },
    ] },"#;

#[test]
fn every_one_of_many_windows_is_judged() {
    let steps = on_a_window(700, FRESH);
    Project::with_steps(&steps).mpirun(2, &["specs"]).exits(0).says("1 pass");
    for fault in ["put_dropped@0", "put_dropped@300", "put_dropped@699"] {
        caught(fault, &steps, "its window at the end, element 0: expected ");
    }
    caught("get_flips_byte@2", &steps, "its window as rank ");
}

#[test]
fn a_tag_keeps_its_count_among_many() {
    let steps = format!(r#"{{ for = ["k in 0..2", "j in 0..20000"], steps = [{MESSAGE}] }}"#);
    Project::with_steps(&steps).mpirun(2, &["specs"]).exits(0).says("1 pass");
    caught("recv_flips_byte@20005", &steps, "with k = 1, j = 5 ");
}

#[test]
fn a_freed_partitioned_request_takes_no_other_count_along() {
    let pair = |peer: &str, tag: u8| {
        format!(
            r#"{{ call = "psend_init", dest = "{peer}", tag = {tag}, partitions = 1, type = "int", count = 3, as = "s{tag}" }},
               {{ call = "precv_init", source = "{peer}", tag = {tag}, partitions = 1, type = "int", count = 3, as = "r{tag}" }},"#
        )
    };
    let round = r#"{ call = "startall", requests = ["s1", "r1"] },
        { call = "pready", request = "s1", partition = 0 },
        { call = "wait", request = "s1" },"#;
    let rest = format!(
        r#"{round}
           {{ call = "wait", request = "r1" }},
           {{ call = "request_free", request = "s2", if = "rank == 0" }},
           {round}
           {{ call = "request_free", request = "s1" }},
           {{ call = "wait", request = "r1" }},"#
    );
    let verdict = if library() == "openmpi-4" { "1 skip" } else { "1 pass" };
    for peer in ["1 - rank", "rank"] {
        Project::with_steps(&(pair(peer, 1) + &pair(peer, 2) + &rest))
            .mpirun(2, &["specs"])
            .exits(0)
            .says(verdict);
    }
}

#[test]
fn a_callback_keeps_the_buffer_that_it_has_seen() {
    let steps = r#"
        { call = "buffer", type = "int", count = 2, data = 7, as = "x" },
        { let = { old = "x" }, call = "comm_create_keyval", as = "key", on_delete = [
            { call = "allreduce", comm = "self", op = "sum", send_buffer = "old", type = "int", count = 2, result = 7 },
        ] },
        { call = "comm_set_attr", key = "key", value = 1 },
        { for = "k in 0..3", call = "buffer", type = "int", count = 2, data = "k", as = "x" },
        { call = "comm_delete_attr", key = "key" },"#;
    Project::with_steps(steps).mpirun(2, &["specs"]).exits(0).says("1 pass");
}

#[test]
fn a_receive_that_was_posted_long_ago_still_orders_accesses() {
    let steps = r#"
        { call = "win_lock_all", win = "w" },
        { if = "rank == 1", steps = [
            { call = "store", win = "w" },
            { call = "win_sync", win = "w" },
            { call = "irecv", source = 0, type = "int", count = 1 },
            { for = "j in 0..5000", call = "barrier", comm = "self" },
            { call = "waitall" },
        ] },
        { if = "rank == 0", steps = [
            { call = "ssend", dest = 1, type = "int", count = 1 },
            { call = "get", win = "w", target = 1, type = "char", count = 20 },
        ] },
        { call = "win_unlock_all", win = "w" },"#;
    Project::with_steps(&on_a_window(1, steps)).mpirun(2, &["specs"]).exits(0).says("1 pass");
}

/// Of the largest rank.
fn megabytes_with(variables: &[String], steps: &str, says: &str) -> u64 {
    let project = Project::with_steps(steps);
    let mut command = project.command(&setting("MPIRUN"));
    // A rank that exits with 1 would have the others killed before they are measured.
    let script = r#"/usr/bin/time -q -a -o memory -f %M env "$@"; exit 0"#;
    command.args(["-n", "2", "sh", "-c", script, "sh"]).args(variables);
    Ran::from(command.args([RUNNER, "specs", "--timeout=200"])).exits(0).says(says);
    most_megabytes(&project)
}

/// Of the processes that `time` has measured.
fn most_megabytes(project: &Project) -> u64 {
    let sizes = fs::read_to_string(project.path("memory")).unwrap();
    sizes.lines().map(|line| line.parse::<u64>().unwrap() / 1024).max().unwrap()
}

fn megabytes(steps: &str) -> u64 {
    megabytes_with(&[], steps, "1 pass")
}

#[test]
fn a_wrong_result_in_a_long_history_is_found_in_little_memory() {
    let added = r#"
        { call = "win_lock", win = "w", target = 0, lock = "shared" },
        { call = "accumulate", win = "w", target = 0, op = "sum", type = "contiguous(4, int)", count = 1 },
        { call = "win_unlock", win = "w", target = 0 },"#;
    let least = megabytes(&on_a_window(1, LOCKED));
    let excerpt = "(judged from an excerpt of a long history)";
    for (name, rounds, steps, message) in [
        ("get_flips_byte@40001", 30_000, LOCKED, excerpt),
        ("put_dropped@40000", 60_000, FENCED, excerpt),
        ("accumulate_into_derived_replaces@40000", 60_000, added, "its window at the end, "),
    ] {
        let used = megabytes_with(&fault(name), &on_a_window(rounds, steps), message);
        assert!(used < least + 25, "{used} MB against {least} MB for {name}");
    }
}

#[test]
fn single_bytes_that_race_get_a_verdict_in_little_memory() {
    let bytes = LOCKED.replace("count = 13", "count = 1");
    let least = megabytes(&on_a_window(1, LOCKED));
    let more = megabytes(&on_a_window(30_000, &bytes)).saturating_sub(least);
    assert!(more < 25, "{more} MB more");
    // Too few values are written for the damaged one to be among them.
    let few = bytes.replace(r#""put","#, r#""put", data = "2 * rank + 4 * (k % 2)","#);
    let steps = on_a_window(3000, &few);
    Project::with_steps(&steps).mpirun(2, &["specs"]).exits(0).says("1 pass");
    caught("get_flips_byte@4001", &steps, "its window as rank ");
}

#[test]
fn memory_does_not_follow_the_number_of_windows() {
    let [fewer, more] = [10_000, 30_000].map(|rounds| megabytes(&on_a_window(rounds, FRESH)));
    assert!(more < fewer + 10, "{more} MB against {fewer} MB");
}

#[test]
fn the_check_before_a_run_takes_little_memory() {
    let pending = r#"
        { call = "issend", dest = 1, type = "int", count = 1, as = "s", if = "rank == 0" },
        { call = "test", request = "s", flag = false, if = "rank == 0" },
        { call = "barrier" },
        { call = "recv", source = 0, type = "int", count = 1, if = "rank == 1" },
        { call = "test", request = "s", if = "rank == 0" },"#;
    let partitioned = r#"
        { call = "psend_init", dest = "1 - rank", partitions = 1, type = "int", count = 3, as = "s" },
        { call = "precv_init", source = "1 - rank", partitions = 1, type = "int", count = 3, as = "r" },"#;
    let not_arrived = r#"
        { call = "startall" },
        { call = "parrived", request = "r", partition = 0, flag = false },
        { call = "barrier" },
        { call = "pready", request = "s", partition = 0 },
        { call = "waitall" },"#;
    // `flag = false` polls for 3 ms, so a real run would take minutes. This is its check's budget.
    let to_check = |before: &str, rounds: usize, steps: &str| {
        let steps = format!(r#"{before} {{ for = "k in 0..{rounds}", steps = [{steps}] }}"#);
        let project = Project::with_steps(&steps);
        let mut command = project.command("/usr/bin/time");
        command.args(["-o", "memory", "-f", "%M", RUNNER, "check", "specs", "-n", "2"]);
        Ran::from(command.arg("--max-check=200000")).exits(0);
        most_megabytes(&project)
    };
    for (before, steps) in [("", pending), (partitioned, not_arrived)] {
        let [least, most] = [1, 1_000_000].map(|rounds| to_check(before, rounds, steps));
        assert!(most < least + 25, "{most} MB against {least} MB for {steps}");
    }
}

#[test]
fn memory_does_not_follow_the_loop_count() {
    let scratch = r#"
        { call = "pack", type = "int", count = 3, as = "p" },
        { call = "unpack", packed = "p", type = "int", count = 3 },
        { call = "buffer_attach", bytes = 20000 },
        { call = "buffer_detach" },
        { call = "bcast", root = 0, type = "int", count = 5000, bottom = true },"#;
    let handles = r#"
        { call = "type_create", type = "contiguous(2, int)", as = "t" },
        { call = "type_free", type = "t" },
        { call = "comm_create_errhandler", as = "h" },
        { call = "errhandler_free", handler = "h" },
        { call = "comm_create_keyval", as = "key" },
        { call = "comm_free_keyval", key = "key" },"#;
    let called_back = r#"
        { call = "comm_create_keyval", on_delete = [{ call = "finalized" }], as = "key" },
        { call = "comm_free_keyval", key = "key" },
        { call = "pack", type = "int", count = 5000, as = "p" },"#;
    let padded = LOCKED.replace(r#"type = "char", count = 13"#, r#"type = "short_int", count = 2"#);
    let least = megabytes(&on_a_window(1, LOCKED));
    let windows = [(30_000, LOCKED), (30_000, FENCED), (10_000, &padded), (20_000, SUMMED)];
    let objects = [(5_000, scratch), (250_000, handles), (5_000, called_back)];
    let tagged = MESSAGE.replace(r#""j""#, r#""2 * k""#)
        + r#"{ call = "comm_get_attr", key = "tag_ub", at_least = 1000000, if = "k == 0" },"#;
    for (rounds, steps) in windows.into_iter().chain(objects).chain([(500_000, &*tagged)]) {
        let more = megabytes(&on_a_window(rounds, steps)).saturating_sub(least);
        assert!(more < 25, "{more} MB more for {steps}");
    }
}
