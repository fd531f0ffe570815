//! Misuse of attributes, types, packed buffers, error handlers, partitions and tool handles.

use crate::support::{refused, valid};

/// Each of `cases`, after the valid steps `before`, is refused with its message.
#[track_caller]
fn each_refused(before: &str, cases: &[(&str, &str)]) {
    valid(before, 2);
    for (steps, message) in cases {
        refused(&format!("{before}\n{steps}"), 2, message);
    }
}

#[test]
fn attributes_whose_outcome_is_open_are_refused() {
    let before = r#"{ call = "type_create", type = "contiguous(2, int)", as = "t" },
        { call = "type_create_keyval", as = "k" },
        { call = "type_set_attr", type = "t", key = "k", value = 1 },"#;
    each_refused(
        before,
        &[
            (r#"{ call = "comm_get_attr", key = "k" }"#, "this key is for types"),
            (
                r#"{ call = "type_get_attr", type = "contiguous(2, int)", key = "k" }"#,
                "no handle of its own",
            ),
            (r#"{ call = "type_size", type = "dup(t)" }"#, "needs a `type_dup` step"),
            (
                r#"{ call = "type_dup", type = "t", as = "u" }, { call = "type_free", type = "t" }"#,
                "may put off",
            ),
            (
                r#"{ call = "type_create_keyval", as = "other", on_delete = [{ call = "type_get_attr", type = "object", key = "k" }] },
               { call = "type_set_attr", type = "t", key = "other", value = 2 },
               { call = "type_free", type = "t" }"#,
                "is being deleted",
            ),
            (
                r#"{ for = "n in 0..2", steps = [
                 { call = "comm_create_keyval", as = "c", on_delete = [{ call = "barrier" }] },
                 { call = "comm_set_attr", comm = "world_dup", key = "c", value = 1 }] }"#,
                "order of these callbacks",
            ),
        ],
    );
}

#[test]
fn a_type_must_be_committed_and_alive() {
    each_refused(
        r#"{ call = "type_create", type = "contiguous(2, int)", commit = false, as = "t" },"#,
        &[
            (r#"{ call = "bcast", root = 0, type = "t", count = 1 }"#, "not committed"),
            (
                r#"{ call = "type_free", type = "t" }, { call = "type_size", type = "dup(t)" }"#,
                "is freed",
            ),
            (r#"{ call = "type_get_contents", type = "int" }"#, "has no contents"),
        ],
    );
}

#[test]
fn only_what_was_packed_can_be_unpacked() {
    each_refused(
        r#"{ call = "pack", type = "int", count = 2, room = 0, as = "p" },"#,
        &[
            (r#"{ call = "unpack", packed = "p", type = "float", count = 1 }"#, "what comes next"),
            (r#"{ call = "unpack", packed = "p", type = "int", count = 3 }"#, "what comes next"),
            (
                r#"{ call = "unpack", packed = "p", comm = "self", type = "int", count = 2 }"#,
                "another communicator",
            ),
            (r#"{ call = "pack", packed = "p", type = "int", count = 1 }"#, "no room left"),
            (
                r#"{ call = "send_packed", packed = "p", dest = 1, if = "rank == 0" },
               { call = "recv_packed", source = 0, type = "int", count = 3, if = "rank == 1" }"#,
                "different type signatures",
            ),
        ],
    );
}

#[test]
fn an_error_must_have_one_handler_that_returns() {
    each_refused(
        r#"{ call = "comm_set_errhandler", handler = "errors_are_fatal" },"#,
        &[
            (
                r#"{ call = "bcast", root = 9, type = "int", count = 1, error = "root" }"#,
                "would end the job",
            ),
            (
                r#"{ call = "comm_dup", as = "c" }, { call = "comm_call_errhandler", comm = "c", code = "err_tag" }"#,
                "would end the job",
            ),
            (r#"{ call = "type_size", type = "datatype_null", error = "type" }"#, "which handler"),
        ],
    );
}

#[test]
fn partitions_are_marked_ready_once_and_before_they_are_awaited() {
    let before = r#"{ call = "psend_init", dest = "1 - rank", partitions = 2, type = "int", count = 3, as = "s" },
        { call = "precv_init", source = "1 - rank", partitions = 3, type = "int", count = 2, as = "r" },"#;
    let started = |steps: &str| {
        format!(
            r#"{{ call = "startall" }}, {{ call = "pready", request = "s", partition = 0 }}, {steps}"#
        )
    };
    each_refused(
        before,
        &[
            (r#"{ call = "pready", request = "s", partition = 0 }"#, "no started partitioned send"),
            (&started(r#"{ call = "pready", request = "s", partition = 0 }"#), "ready already"),
            (
                &started(r#"{ call = "pready", request = "s", partition = 2 }"#),
                "no partition 2 of 2",
            ),
            (&started(r#"{ call = "waitall" }"#), "partition 1 is not marked ready"),
            (&started(r#"{ call = "parrived", request = "r", partition = 0 }"#), "deadlock"),
            (&started(r#"{ call = "request_free", request = "s" }"#), "cannot be freed"),
            (
                &started(
                    r#"{ call = "parrived", request = "r", partition = 0, flag = false }, { call = "barrier" },
                   { call = "pready", request = "s", partition = 1 }, { call = "waitall" }"#,
                ),
                "may have arrived",
            ),
        ],
    );
}

#[test]
fn tool_handles_live_within_their_start() {
    refused(r#"{ call = "t_pvar_session_create", as = "s" }"#, 1, "needs `t_init_thread`");
    each_refused(
        r#"{ call = "t_init_thread" }, { call = "t_pvar_session_create", as = "s" },"#,
        &[
            (r#"{ call = "t_finalize" }"#, "free the sessions"),
            (r#"{ call = "t_pvar_session_free", session = "s", for = "k in 0..2" }"#, "is freed"),
        ],
    );
}
