//! Logs as they are really saved, and damaged ones.

use super::*;

#[test]
fn the_way_a_log_was_saved_does_not_matter() {
    let log = read("packed-n2.tagged.log");
    let clean = check(&[&log]).unwrap();
    assert!(clean.passed);
    let untagged = log.replace("[1,0]<stderr>:", "").replace("[1,1]<stderr>:", "");
    let variants = [
        log.replace('\n', "\r\n").into_bytes(),
        format!("\u{feff}{log}").into_bytes(),
        log.replace('\n', " \t\n\n").into_bytes(),
        log.trim_end().into(),
        log.replace("[1,", "[prterun-node-77@1,").replace("<stderr>:", "<stderr>: ").into_bytes(),
        [b"\xff\xfe\0caf\xe9\n", log.as_bytes()].concat(),
        ("x".repeat(1 << 20) + &untagged).into_bytes(),
        untagged.lines().flat_map(|line| ["12:00:01 ", line, "\n"]).collect::<String>().into(),
    ];
    for (index, variant) in variants.iter().enumerate() {
        assert_eq!(check(&[variant]).unwrap().text, clean.text, "variant {index}");
    }
}

#[test]
fn a_communicator_may_have_any_name() {
    let log = per_rank("sync-n2", 2).concat().replace("MPI_COMM_WORLD", "grid:1:2 é");
    assert_verdict(check(&[log]), true, &["sent in grid:1:2 é\n"]);
}

#[test]
fn a_log_without_records_says_how_to_get_them() {
    for log in ["", "[0][starpu_mpi][main] hello\n"] {
        assert_has(&check(&[log]).unwrap_err(), &["no StarPU-MPI records", "STARPU_MPI_COMM=1"]);
    }
}

#[test]
fn posted_receives_alone_are_no_pass() {
    let log = record(0, "<--", 1, 42, 42, 32).replace("<--:1", "<--:-1");
    assert_has(&check(&[log]).unwrap_err(), &["nothing to check"]);
}

#[test]
fn a_file_given_twice_is_read_once() {
    let logs = [sample("sync-n2.files"), sample("sync-n2.files/1/rank.0/stderr")];
    let text = |logs| trace::check(logs, &STARPU, None).unwrap().text;
    assert_eq!(text(&logs), text(&logs[..1]));
}

#[test]
fn an_argument_without_records_is_named() {
    let report = trace::check(&[sample("sync-n2.files"), "LICENSE".into()], &STARPU, None);
    assert_has(&report.unwrap().text, &["note: no StarPU-MPI records in LICENSE"]);
}

#[test]
fn a_path_that_does_not_exist_is_an_error() {
    let error = trace::check(&[sample("sync-n2.files"), "absent.log".into()], &STARPU, None);
    assert_has(&error.unwrap_err().message, &["cannot read absent.log"]);
}

#[test]
fn a_rank_in_two_files_of_one_job_is_an_error() {
    let mut logs = per_rank("sync-n2", 2);
    logs.push(logs[1].clone());
    assert_has(&check(&logs).unwrap_err(), &["rank 1 is in both 1.log and 2.log"]);
}

#[test]
fn a_damaged_record_is_an_error_with_its_place() {
    let good = record(0, "-->", 1, 43, 7, 4);
    for (bad, why) in [
        (good[..40].to_owned(), "`{communicator}`"),
        (good[..40].to_owned(), "cut short"),
        (good.repeat(2).replace('\n', "\r"), "CR alone"),
        (good[9..].to_owned(), "beginning is missing"),
        (good[..50].to_owned() + &good, "another record begins inside it"),
        (good.replace(":7:", ":x:"), "`{tag}`"),
        (good.replace(":7:", ":99999999999999999999:"), "not a valid `{tag}`"),
        (good.replace(":43:", ":45:"), "`45` is not a valid `{kind}`"),
        (good.replace("-->", "->"), "not a valid `{direction}`"),
        (good.replace("-->:1", "-->:-1"), "not a valid `{peer}`"),
        (good.replace(":1:4:", ":-1:4:"), "not a valid `{count}`"),
        (good.replace(":1:4:", ":9223372036854775807:4:"), "not a valid `{count}`"),
        (good.replace("function", &":".repeat(5000)), "longer than 4096 bytes"),
    ] {
        assert_has(&check(&[good.clone() + &bad]).unwrap_err(), &["damaged", "0.log:2", why]);
    }
}

#[test]
fn a_tagged_record_that_never_ends_is_an_error() {
    let log =
        read("stencil5-n2.tagged.log") + "[1,0]<stderr>:[0][starpu_mpi] :0:[1,1]<stdout>:bye\n";
    assert_has(&check(&[log]).unwrap_err(), &["damaged", "0.log:235"]);
}

#[test]
fn an_endless_line_is_refused() {
    assert_has(&check(&[vec![0; 17 << 20]]).unwrap_err(), &["0.log:1", "longer than 16 MiB"]);
}
