//! What the checker refuses, each beside its nearest valid neighbour.

use mpispec::calls;
use mpispec::world::Thoroughness;

use crate::support::{check, phase, refused, valid};

/// `send 1 if 0` is a send of one int to rank 1, made by rank 0. More fields follow a comma.
fn steps(lines: &[&str]) -> String {
    let step = |line: &&str| {
        let (head, more) = line
            .split_once(',')
            .map_or((*line, String::new()), |(head, more)| (head, format!(",{more}")));
        let (head, guard) = head
            .split_once(" if ")
            .map_or((head, "true".to_owned()), |(head, on)| (head, format!("rank == {on}")));
        let Some((call, peer)) = head.split_once(' ') else {
            return format!("{{ call = '{head}', if = '{guard}'{more} }},\n");
        };
        let side = if call.contains("send") { "dest" } else { "source" };
        let data = if call.contains("probe") || more.contains("count") {
            ""
        } else {
            ", type = 'int', count = 1"
        };
        format!("{{ call = '{call}', {side} = '{peer}', if = '{guard}'{data}{more} }},\n")
    };
    lines.iter().map(step).collect()
}

#[test]
fn every_example_of_the_reference_is_valid() {
    for call in calls::all() {
        let named = calls::spellings().any(|(name, found, _)| {
            found.name == call.name && call.example.contains(&format!("\"{name}\""))
        });
        assert!(named, "the example of `{}` does not use it", call.name);
        valid(call.example, 2);
    }
}

#[test]
fn a_deadlock_that_buffering_would_hide_shows_its_cycle() {
    let ring = steps(&["send (rank+1)%size", "recv (rank-1)%size"]);
    let shown = refused(&ring, 3, "the cycle: 0 -> 1 -> 2 -> 0");
    assert!(shown.contains("buffers a send") && shown.contains("on rank 0 of 3"), "{shown}");
    assert!(!refused(&steps(&["recv 1-rank", "send 1-rank"]), 2, "deadlock").contains("buffers"));
    valid(&steps(&["isend (rank+1)%size", "recv (rank-1)%size", "waitall"]), 3);
}

#[test]
fn unmatched_messages() {
    refused(&steps(&["send 1 if 0"]), 2, "never matched");
    refused(&steps(&["send 1 if 0, tag = 1", "recv 0 if 1, tag = 2"]), 2, "deadlock");
    refused(&steps(&["buffer_attach, bytes = 4", "ibsend 1 if 0", "waitall"]), 2, "never matched");
    refused(
        &steps(&["isend 1 if 0, as = 'r'", "request_free if 0, request = 'r'"]),
        2,
        "never receives",
    );
}

#[test]
fn a_wildcard_that_can_starve_a_later_receive() {
    let sends = ["send 0 if 1", "send 0 if 2"];
    refused(
        &steps(&[&sends[..], &["recv any_source if 0", "recv 2 if 0"]].concat()),
        3,
        "wildcard receives match in a certain order",
    );
    valid(&steps(&[&sends[..], &["recv 2 if 0", "recv any_source if 0"]].concat()), 3);
}

#[test]
fn signatures_must_match_but_types_need_not() {
    let receive = |how: &str| {
        steps(&["send 1 if 0, type = 'int', count = 2", &format!("recv 0 if 1, {how}")])
    };
    refused(&receive("type = 'float', count = 2"), 2, "different type signatures");
    refused(&receive("type = 'int', count = 1"), 2, "longer than this receive");
    refused(&receive("type = 'int', count = 2, error = 'truncate'"), 2, "expects a truncation");
    refused(&receive("type = 'vector(2, 1, 0, int)', count = 1"), 2, "overlap");
    valid(&receive("type = 'int', count = 1, error = 'truncate'"), 2);
    valid(&receive("type = 'struct([2, 1], [8, 0], [int, double])', count = 1"), 2);
}

#[test]
fn collectives_must_agree() {
    let one = "type = 'int', count = 1";
    refused(&steps(&["barrier if 0", &format!("bcast, root = 0, {one}")]), 2, "different orders");
    refused(&steps(&["barrier if 0"]), 2, "never matched");
    refused(&steps(&["barrier, form = 'forms[rank]'"]), 2, "different orders");
    refused(&steps(&[&format!("bcast, root = 'rank', {one}")]), 2, "disagree on the root");
    refused(&steps(&["gather, root = 0, type = 'int', count = 'rank + 1'"]), 2, "type signature");
    refused(
        &steps(&[&format!("allreduce, op = 'rank ? min : max', {one}")]),
        2,
        "disagree on the operation",
    );
    refused(&steps(&[&format!("alltoall, in_place = 'rank', {one}")]), 2, "in_place");
}

#[test]
fn operations_must_be_defined() {
    let reduce = |op: &str, of: &str| {
        format!("{{ call = 'allreduce', op = '{op}', type = '{of}', count = 1 }}")
    };
    for (op, of) in
        [("band", "float"), ("sum", "char"), ("maxloc", "int"), ("sum", "contiguous(2, int)")]
    {
        refused(&reduce(op, of), 1, "is not defined for");
    }
    let user = |fields: &str| {
        format!("{{ call = 'op_create', as = 'f', {fields} }}, {}", reduce("f", "int"))
    };
    refused(&user("formula = 'a - b'"), 1, "not associative");
    refused(&user("formula = 'a', commute = true"), 1, "not commutative");
}

#[test]
fn requests_and_buffers_must_be_used_in_turn() {
    refused(&steps(&["irecv proc_null"]), 1, "still active");
    refused(
        &steps(&["recv_init proc_null, as = 'r'", "start, request = 'r'", "start, request = 'r'"]),
        1,
        "inactive",
    );
    refused(&steps(&["bsend 0"]), 1, "no attached buffer has room");
    let buffer = "buffer, type = 'int', count = 1, as = 'x'";
    refused(
        &steps(&[buffer, "irecv 0, buffer = 'x'", "send 0, buffer = 'x'", "waitall"]),
        1,
        "not complete",
    );
    refused(
        &steps(&[buffer, "isend 0, buffer = 'x'", "recv 0, buffer = 'x'", "waitall"]),
        1,
        "not complete",
    );
    refused(
        &steps(&[buffer, "send proc_null, buffer = 'x', type = 'int', count = 2"]),
        1,
        "bytes 0..8",
    );
}

#[test]
fn claims_about_order_need_proof() {
    refused(
        &steps(&["irecv 0 if 1", "rsend 1 if 0", "waitall"]),
        2,
        "before its receive is posted",
    );
    let early = |send: &str, fence: &str| {
        steps(&[
            &format!("{send} 1 if 0, as = 'r'"),
            "test if 0, request = 'r', flag = false",
            fence,
            "recv 0 if 1",
            "waitall",
        ])
    };
    valid(&early("issend", "barrier"), 2);
    refused(&early("isend", "barrier"), 2, "lets this request be complete");
    refused(
        &early("issend", "bcast, root = 1, type = 'int', count = 1"),
        2,
        "lets this request be complete",
    );
    refused(
        &steps(&["iprobe 0 if 1, flag = false", "send 1 if 0", "recv 0 if 1"]),
        2,
        "may have arrived",
    );
    valid(&steps(&["iprobe 0 if 1, flag = false", "barrier", "send 1 if 0", "recv 0 if 1"]), 2);
}

#[test]
fn a_step_that_expects_an_error_may_be_invalid() {
    refused(&steps(&["send size"]), 2, "no rank 2");
    valid(&steps(&["send size, error = 'rank'"]), 2);
}

#[test]
fn a_check_that_runs_out_of_work_says_so() {
    let long = phase("{ for = 'k in 0..100000000', call = 'barrier', if = 'k >= 0' }");
    assert_eq!(check(&long, 2), Ok(Thoroughness::Unfinished));
}

#[test]
fn a_rank_s_own_next_call_comes_after_its_claim() {
    let receive = r#"{ call = "irecv", source = "rank", type = "int", count = 1, as = "r" },"#;
    let send = r#"{ call = "send", dest = "rank", type = "int", count = 1 },"#;
    let finish = r#"{ call = "waitall" },"#;
    let pending = r#"{ call = "test", request = "r", flag = false },"#;
    let cancel = r#"{ call = "cancel", request = "r" }, { call = "wait", request = "r" },"#;
    valid(&[receive, pending, send, finish].concat(), 1);
    valid(&[receive, cancel, receive, send, finish].concat(), 1);
    refused(&[receive, send, pending, finish].concat(), 1, "complete here");
}

#[test]
fn overlapping_elements_are_only_sent_from_a_named_buffer() {
    let scatter = r#"{ call = "scatterv", root = 0, type = "int", count = 2, send_displ = 0"#;
    refused(&format!("{scatter} }},"), 2, "send from a named buffer");
    let buffer = r#"{ call = "buffer", type = "int", count = 2, as = "x" },"#;
    valid(&format!(r#"{buffer} {scatter}, send_buffer = "x" }},"#), 2);
}
