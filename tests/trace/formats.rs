//! Descriptions of other runtimes' logs.

use super::*;

const COURIER: &str = r#"
name = "Courier"
line = "courier: node {rank} {direction} node {peer} (id={tag}, {count} bytes)"
send = "posts to"
receive = "collects from"

[[kind]]
name = "parcel"
same = ["tag", "size"]
"#;

const LOG: &str = "\
starting
0.01 courier: node 0 posts to node 1 (id=5, 100 bytes)
0.02 courier: node 0 posts to node 1 (id=-6, 20 bytes)
0.03 courier: node 1 collects from node 0 (id=5, 100 bytes)
0.04 courier: node 1 collects from node 0 (id=-6, 20 bytes)
";

fn courier(description: &str, log: &str) -> Result<Report, String> {
    let format = Format::parse("courier.toml", description).map_err(|error| error.to_string())?;
    in_folder(&[log], |folder| trace::check(folder, &format, None))
}

#[test]
fn another_runtime_needs_only_a_description() {
    assert_verdict(courier(COURIER, LOG), true, &["Courier, 4 records", "2 / 120"]);
    let windows = format!("\u{feff}{}", COURIER.replace('\n', "\r\n"));
    assert_verdict(courier(&windows, LOG), true, &["2 / 120"]);
    let short = LOG.replacen("20 bytes", "21 bytes", 1);
    let failure = ["FAIL parcel from rank 0 to rank 1:", "line 3: tag -6, 21 bytes"];
    assert_verdict(courier(COURIER, &short), false, &failure);
    assert_verdict(courier(&COURIER.replace(r#", "size""#, ""), &short), true, &["2 / 121"]);
}

#[test]
fn a_bad_description_is_refused_at_its_line() {
    for (from, to, line, why) in [
        ("{peer}", "{pear}", 3, "did you mean `peer`?"),
        ("{peer}", "{number}", 3, "`{peer}` is missing"),
        ("{peer}", "{rank}", 3, "appears twice"),
        ("{peer}", "{peer", 3, "not closed"),
        ("{peer}", "{peer}{text}", 3, "fixed text must separate"),
        ("courier: node ", "", 3, "begin with fixed text"),
        ("bytes)", "bytes) {communicator}", 3, "`world` go together"),
        ("collects from", "posts to", 5, "are the same"),
        ("send =", "sned =", 4, "unknown field `sned`"),
        ("bytes)", "bytes) {kind}", 8, "`value` go together"),
        ("{tag}", "{number}", 9, "no `{tag}` to compare"),
        ("same =", "after = 'letter'\nsame =", 9, "no other kind has this name"),
        ("[[kind]]", "[[kind]]\nname = 'a'\nsame = []\n[[kind]]", 11, "same name or value"),
    ] {
        let error = courier(&COURIER.replace(from, to), LOG).unwrap_err();
        assert_has(&error, &[&format!("courier.toml:{line}:"), why]);
    }
}

#[test]
fn the_manual_shows_the_built_in_description() {
    assert!(
        include_str!("../../docs/trace.md").contains(include_str!("../../src/trace/starpu.toml"))
    );
}
