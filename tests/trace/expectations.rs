//! Bounds on the traced counts.

use mpispec::trace::Expectations;

use super::*;

const RING: &str = r#"[let]
laps = 32
hops = "laps - (rank == size - 1)"

[[expect]]
counter = "messages"
where = "peer == (rank + 1) % size"
equals = "hops"

[[expect]]
counter = "bytes"
min = "peer == (rank + 1) % size ? 4 * hops : 0"
max = 128

[[expect]]
counter = "messages"
kind = "envelope"
where = "peer != rank"
min = 30.5

[[expect]]
counter = "ranks"
equals = 3
"#;

fn expect(text: &str, log: &str) -> Result<Report, String> {
    let expectations = Expectations::parse("ring.toml", text, &STARPU);
    let report = expectations.and_then(|all| trace::check(&[sample(log)], &STARPU, Some(&all)));
    report.map_err(|error| error.to_string())
}

fn ring(from: &str, to: &str) -> Result<Report, String> {
    expect(&RING.replacen(from, to, 1), "ring_sync-n3.tagged.log")
}

#[test]
fn true_bounds_pass() {
    assert_verdict(ring("", ""), true, &["4 expectations met"]);
    assert_verdict(ring("laps - (rank == size - 1)", "[32, 32, 31][rank]"), true, &[]);
}

#[test]
fn a_false_bound_fails_at_its_line() {
    for (from, to, line, why) in [
        (
            "\"hops\"",
            "32",
            8,
            "from rank 2 to rank 0: expected 32, got 31 (wrong for 1 of 3 pairs)",
        ),
        ("4 *", "5 *", 12, "bytes from rank 0 to rank 1: expected at least 160, got 128"),
        ("128", "127", 13, "expected at most 127, got 128 (wrong for 2 of 9 pairs)"),
        ("envelope", "data", 19, "expected at least 30.5, got 0"),
        ("max = 128", "max = 126\ntolerance = 1", 13, "expected at most 126 within 1, got 128"),
        ("equals = 3", "equals = 4", 23, "ranks with records: expected 4, got 3"),
    ] {
        assert_verdict(ring(from, to), false, &[why, &format!("ring.toml:{line}:")]);
    }
}

#[test]
fn a_bound_that_cannot_be_checked_is_an_error() {
    for (from, to, line, why) in [
        ("peer != rank", "peer > size", 16, "applies to nothing"),
        ("max = 128", "communicator = 'rows'", 11, "no records in rows"),
        ("equals = 3", "", 22, "has no bound"),
        ("\"bytes\"", "\"byte\"", 11, "a log has no counter `byte`"),
        ("30.5", "nan", 19, "cannot hold this number"),
        ("envelope", "letter", 17, "use envelope, data, synchronous data"),
        ("max", "most", 13, "has no `most`"),
        ("\"hops\"", "\"hop\"", 8, "did you mean `hops`?"),
        ("128", "true", 13, "expected a number"),
        ("128", "'1 / rank'", 13, "zero"),
    ] {
        assert_has(&ring(from, to).unwrap_err(), &[why, &format!("ring.toml:{line}:")]);
    }
    assert_has(&ring(RING, "").unwrap_err(), &["needs `expect`"]);
    assert_has(&ring(RING, "expect = []").unwrap_err(), &["nothing is expected"]);
}

#[test]
fn another_communicator_has_its_own_ranks() {
    let text = "[[expect]]\ncounter = 'messages'\ncommunicator = ''\nwhere = 'rank != peer'\n\
                equals = 'size * (rank == 0 ? 3 : 1)'";
    assert_verdict(expect(text, "comm-n4.files"), true, &["1 expectation met"]);
}
