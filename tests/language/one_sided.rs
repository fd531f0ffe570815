//! One-sided programs that the standard does not define are refused, and their neighbours are not.

use std::rc::Rc;

use mpispec::plan::cases;
use mpispec::world::{Thoroughness, check_case};

use crate::support::{parse, phase, refused, valid};

const WINDOW: &str = r#"{ call = "win_create", type = "int", count = 4, as = "w" },"#;
const DYNAMIC: &str = r#"{ call = "win_create_dynamic", type = "int", count = 4, as = "w" },"#;
const PUT: &str = r#"put target = 0, type = "int", count = 1"#;
const GET: &str = r#"get target = 0, type = "int", count = 1"#;
const SUM: &str = r#"accumulate target = 0, type = "int", count = 1, op = "sum""#;

/// Each of `calls` is a name, then the fields other than `win`.
fn steps(window: &str, calls: &[&str]) -> String {
    let step = |call: &&str| match call.split_once(' ') {
        _ if *call == "barrier" => r#"{ call = "barrier" },"#.to_owned(),
        Some((name, fields)) => format!(r#"{{ call = "{name}", win = "w", {fields} }},"#),
        None => format!(r#"{{ call = "{call}", win = "w" }},"#),
    };
    [window.to_owned()].into_iter().chain(calls.iter().map(step)).collect::<Vec<_>>().join("\n")
}

fn on(rank: usize, call: &str) -> String {
    format!(r#"{call}{} if = "rank == {rank}""#, if call.contains(' ') { "," } else { "" })
}

#[track_caller]
fn bad(calls: &[&str], text: &str) {
    refused(&steps(WINDOW, calls), 2, text);
}

#[track_caller]
fn good(calls: &[&str]) {
    valid(&steps(WINDOW, calls), 2);
}

#[test]
fn accesses_need_an_epoch_that_ends() {
    bad(&[GET], "outside an epoch");
    bad(&["lock target = 1", GET, "unlock target = 1"], "the lock is on another target");
    bad(&[r#"fence assert = "mode_nosucceed""#, GET, "fence"], "outside an epoch");
    bad(&["fence", GET], "await the next");
    bad(&["lock_all"], "a lock is held");
    bad(&["unlock target = 0"], "no such lock");
    bad(&["fence", &format!("r{GET}"), "fence"], "needs a lock");
}

#[test]
fn accesses_stay_in_the_window() {
    good(&["fence", &format!("{GET}, disp = 3"), "fence"]);
    bad(&["fence", &format!("{GET}, disp = 4"), "fence"], "byte 16, outside rank 0's window");
    bad(&["load disp = 2, count = 3"], "outside the window");
    bad(&["load target = 1"], "only in a shared window");
}

#[test]
fn conflicts_need_an_order_or_a_lock() {
    bad(&["fence", PUT, "fence"], "conflict at byte 0 of rank 0's window");
    bad(&["fence", &on(1, PUT), "load", "fence"], "rank 0 reads");
    good(&["fence", &on(1, PUT), "fence", "load"]);
    good(&["lock target = 0", PUT, "unlock target = 0"]);
    bad(&["lock_all", PUT, "unlock_all"], "conflict");
    bad(&["lock target = 0", PUT, GET, "unlock target = 0"], "conflict");
    let flushed =
        |flush| ["lock_all", &on(0, PUT), flush, "barrier", GET, "unlock_all"].map(String::from);
    good(&flushed("flush_all").each_ref().map(String::as_str));
    bad(&flushed("flush_local_all").each_ref().map(String::as_str), "conflict");
}

#[test]
fn accumulates_must_agree() {
    good(&["fence", SUM, SUM, "fence"]);
    bad(&["fence", SUM, &SUM.replace("sum", "max"), "fence"], "the same operation");
    bad(&["fence", SUM, &SUM.replace("int", "float"), "fence"], "the same predefined type");
    bad(&["fence", &SUM.replace("int", "byte"), "fence"], "not defined for `byte`");
    bad(&["fence", &format!("{GET}, target_count = 2"), "fence"], "signatures differ");
}

#[test]
fn waiting_for_ever_is_refused() {
    bad(&["lock target = 0", "barrier", "unlock target = 0"], "to unlock");
    bad(&[r#"win_start group = ["1 - rank"]"#, r#"win_post group = ["1 - rank"]"#], "deadlock");
    bad(&["win_post group = [0]", "win_wait"], "to call MPI_Win_complete");
}

#[test]
fn promises_are_kept() {
    bad(&["fence", GET, r#"fence assert = "mode_noprecede""#], "despite `mode_noprecede`");
    bad(&[r#"fence assert = "rank ? mode_nosucceed : mode_noput""#], "disagree");
    bad(&["store", r#"fence assert = "mode_nostore""#], "was stored to");
    bad(&[r#"fence assert = "mode_noput""#, SUM, "fence"], "promise of `mode_noput`");
    let [post, start] = ["win_post", "win_start"]
        .map(|call| format!(r#"{call} group = ["1 - rank"], assert = "mode_nocheck""#));
    bad(&[&post, &start, "win_complete", "win_wait"], "must surely have posted");
    good(&[&post, "barrier", &start, "win_complete", "win_wait"]);
}

#[test]
fn dynamic_memory_must_be_attached() {
    let attached = |calls: &[&str]| steps(DYNAMIC, calls);
    valid(&attached(&["win_attach", "fence", GET, "fence", "win_detach"]), 2);
    refused(&attached(&["win_attach disp = 1", "fence", GET, "fence"]), 2, "attached");
    refused(&attached(&["win_attach", "fence", GET, "win_detach", "fence"]), 2, "attached");
}

#[test]
fn a_race_is_refused_in_a_loop_that_is_too_long_to_check() {
    let steps = |second: &str| {
        format!(
            r#"{{ call = "win_create", type = "int", count = 4, as = "w" }},
               {{ for = "k in 0..100000000", steps = [
                   {{ call = "win_fence", win = "w" }},
                   {{ call = "put", win = "w", target = "(rank + 1) % size", type = "int", count = 1 }},
                   {{ call = "win_fence", win = "w", if = {second} }},
                   {{ call = "load", win = "w" }},
               ] }},
               {{ call = "win_fence", win = "w" }},"#
        )
    };
    let check = |second, work| {
        let spec = parse(&phase(&steps(second))).unwrap();
        check_case(&Rc::new(cases(&spec, 3).unwrap().remove(0)), work)
    };
    // Wherever the simulation stops, it must not take a fence that is half over for none.
    for work in 2000..2100 {
        assert_eq!(check("'k >= 0'", work), Ok(Thoroughness::Unfinished), "{work}");
        assert!(check("'k < 0'", work).unwrap_err().message().contains("conflict"), "{work}");
    }
}
