use mpispec::report::snapshot::Pending;
use mpispec::report::text::unpainted;

use super::*;

const SNAP: &str = "snapshots/openmpi-4.1.4/a@2.snap";
const PROPOSAL: &str = "snapshots/openmpi-4.1.4/a@2.snap.new";

impl Folder {
    fn events(&self, library: (&str, &str), mut cases: Vec<CaseResult>) -> Vec<Event> {
        for case in &mut cases {
            case.spec = self.path(&case.spec).display().to_string();
        }
        events(library, cases)
    }

    fn run(&self, snapshots: Snapshots, cases: Vec<CaseResult>) -> (bool, String) {
        report(&mode(snapshots), self.events(("Open MPI", "4.1.4"), cases))
    }
}

fn mode(snapshots: Snapshots) -> ReportArgs {
    ReportArgs { snapshots: Some(snapshots), ..ReportArgs::default() }
}

fn ring(bytes: usize) -> Vec<CaseResult> {
    vec![measured("size", to_others(2, bytes), pass("ring"))]
}

/// The snapshot of `cases`, as insta reads it.
fn body(cases: Vec<CaseResult>) -> String {
    let folder = Folder::new();
    assert!(folder.run(Snapshots::Accept, cases).0);
    let snapshot = insta::Snapshot::from_file(&folder.path(SNAP)).unwrap();
    assert_eq!(snapshot.metadata().source(), Some("specs/a.toml"));
    snapshot.as_text().unwrap().to_string()
}

fn drawn(rows: Vec<Vec<f64>>) -> String {
    body(vec![measured("c", rows, pass("p"))]).split_once("  c:").unwrap().1.to_owned()
}

#[test]
fn a_snapshot_is_new_then_matching_then_changed() {
    let folder = Folder::new();
    let (succeeded, text) = folder.run(Snapshots::New, ring(13));
    assert!(succeeded && !folder.path(SNAP).exists());
    assert_has(&text, "Snapshots: 1 new\nRun `runner review`");
    Pending::find(&folder.path("")).unwrap()[0].accept().unwrap();
    let accepted = folder.read(SNAP);

    let (succeeded, text) = folder.run(Snapshots::New, ring(14));
    assert!(!succeeded && folder.path(PROPOSAL).exists());
    assert_has(&text, "-            0   0  13\n-            1  13   0\n+            0   0  14\n");
    assert_eq!(folder.read(SNAP), accepted);

    let (succeeded, text) = folder.run(Snapshots::New, ring(13));
    assert!(succeeded && !folder.path(PROPOSAL).exists());
    assert_has(&text, "Snapshots: 1 matching");
}

#[test]
fn check_writes_nothing_and_fails_a_missing_or_changed_one() {
    let folder = Folder::new();
    assert!(!folder.run(Snapshots::Check, ring(13)).0);
    assert!(folder.run(Snapshots::Off, ring(13)).0);
    assert!(!folder.path("snapshots").exists());
    folder.run(Snapshots::Accept, ring(13));
    assert!(folder.run(Snapshots::Check, ring(13)).0);
    assert!(!folder.run(Snapshots::Check, ring(14)).0);
    assert!(!folder.path(PROPOSAL).exists());
}

#[test]
fn check_is_the_default_in_ci() {
    let defaults = [None, Some(""), Some("False"), Some("true"), Some("1")];
    let checks = defaults.map(|ci| Snapshots::default_where(ci) == Snapshots::Check);
    assert_eq!(checks, [false, false, false, true, true]);
}

#[test]
fn a_failed_or_partial_spec_is_never_accepted() {
    let folder = Folder::new();
    assert!(!folder.run(Snapshots::Accept, vec![pass("a"), case("b", &[], Verdict::Hang)]).0);
    let mut filtered = folder.events(("Open MPI", "4.1.4"), ring(13));
    let Event::Spec(spec) = &mut filtered[1] else { unreachable!() };
    spec.cases += 1;
    assert!(report(&mode(Snapshots::Accept), filtered).0);
    assert!(!folder.path("snapshots").exists());
}

#[test]
fn a_snapshot_saved_by_another_editor_still_matches() {
    let folder = Folder::new();
    folder.run(Snapshots::Accept, ring(13));
    let saved = format!("\u{feff}{}\r\n", folder.read(SNAP).replace('\n', " \r\n"));
    fs::write(folder.path(SNAP), saved).unwrap();
    assert!(folder.run(Snapshots::Check, ring(13)).0);
    for damaged in [&b""[..], b"---\n", b"\xff\xfe"] {
        fs::write(folder.path(SNAP), damaged).unwrap();
        assert!(!folder.run(Snapshots::New, ring(13)).0);
    }
}

#[test]
fn a_folder_that_cannot_be_written_is_named() {
    let folder = Folder::new();
    fs::write(folder.path("snapshots"), "").unwrap();
    for (snapshots, succeeds) in [(Snapshots::New, true), (Snapshots::Accept, false)] {
        let (succeeded, text) = folder.run(snapshots, ring(13));
        assert_eq!(succeeded, succeeds);
        assert_has(&text, &format!("cannot write {}", folder.path(SNAP).display()));
    }
}

#[test]
fn runs_at_once_leave_one_whole_snapshot() {
    let folder = &Folder::new();
    std::thread::scope(|scope| {
        for bytes in [13, 14, 13, 14] {
            scope.spawn(move || assert!(folder.run(Snapshots::Accept, ring(bytes)).0));
        }
    });
    assert!([13, 14].iter().any(|&bytes| folder.run(Snapshots::Check, ring(bytes)).0));
    assert_eq!(folder.path("snapshots/openmpi-4.1.4").read_dir().unwrap().count(), 1);
}

#[test]
fn no_name_leads_out_of_the_snapshot_folder() {
    for (spec, library, expected) in [
        ("specs/x/y.z.TOML", ("MPICH", "5.0.2"), "snapshots/mpich-5.0.2/x/y.z@2.snap"),
        ("specs/x/../a.toml", ("MPICH", "5"), "snapshots/mpich-5/a@2.snap"),
        ("specs/../own/a.toml", ("MPICH", "5"), "own/snapshots/mpich-5/a@2.snap"),
        ("specs/specs/a.toml", ("MPICH", "5"), "specs/snapshots/mpich-5/a@2.snap"),
        ("specs/a.toml", ("../..", "/../1"), "snapshots/-_.._1/a@2.snap"),
    ] {
        let folder = Folder::new();
        let cases = vec![CaseResult { spec: spec.into(), ..pass("p") }];
        let (_, text) = report(&mode(Snapshots::Accept), folder.events(library, cases));
        assert!(folder.path(expected).exists(), "{text}");
    }
}

#[test]
fn a_new_version_is_reviewed_against_the_nearest_earlier_one() {
    let folder = Folder::new();
    let versions = [("4.1.9", 9), ("4.1.10", 10), ("4.1.10rc1", 11), ("5.0.0", 12)];
    for (version, bytes) in versions {
        report(&mode(Snapshots::Accept), folder.events(("Open MPI", version), ring(bytes)));
    }
    report(&mode(Snapshots::Accept), folder.events(("MPICH", "4.1.11"), ring(13)));
    report(&mode(Snapshots::New), folder.events(("Open MPI", "4.2.0"), ring(20)));
    let text = unpainted(&Pending::find(&folder.path("")).unwrap()[0].describe().unwrap());
    assert_has(&text, "snapshots/openmpi-4.1.10/a@2.snap\n");
    assert_has(&text, "-            1  10   0\n+            0   0  20\n");
}

#[test]
fn many_cases_take_few_lines() {
    let cases = [
        sweep(5000, |n| case("sums", n, Verdict::Pass)),
        sweep(40, |n| because("no MPI 4", case("mixed", n, Verdict::Skip))),
        sweep(2, |n| because("bug 1", case("mixed", n, Verdict::Known))),
        sweep(9, |n| measured("size", vec![vec![13.0]; 2], case("counted", n, Verdict::Pass))),
    ];
    let expected = r#"2 ranks, 5051 cases
phase "sums": 5000 pass
phase "mixed": 40 skip, 2 known
  40 skip: no MPI 4
  2 known: bug 1
phase "counted": 9 pass
  pass size >= 13 where peer != rank (9 cases)
  size: 13 on every rank"#;
    assert_eq!(body(cases.concat()), expected);
}

#[test]
fn what_varies_between_runs_is_left_out() {
    let run = |verdict, noise| {
        let flaky = CaseResult { intermittent: true, ..case("flaky", &[], verdict) };
        let flaky = if verdict == Verdict::Known { because("races", flaky) } else { flaky };
        let known = found(&format!("{noise}"), because("bug", case("known", &[], Verdict::Known)));
        let mut timed = pass("timed");
        timed.notes.push(format!("{noise}"));
        let mut cases = [flaky, known, timed].map(|it| measured("c", to_others(2, noise), it));
        cases[2].counters[0].noisy = true;
        body(cases.into())
    };
    assert_eq!(run(Verdict::Known, 1), run(Verdict::Pass, 2));
}

#[test]
fn the_order_in_which_cases_arrive_does_not_matter() {
    let folder = Folder::new();
    let cases = || sweep(5, |n| measured(n[0].1, to_others(2, 1), case("p", n, Verdict::Pass)));
    folder.run(Snapshots::Accept, cases());
    let mut events = folder.events(("Open MPI", "4.1.4"), cases());
    events[2..].reverse();
    assert!(report(&mode(Snapshots::Check), events).0);
}

#[test]
fn large_tables_fold() {
    assert_eq!(
        drawn(to_others(1000, 52)),
        "\n    rank\\peer  self  0-999\n        0-999     0     52"
    );
    assert_eq!(
        drawn(table(100, |rank, peer| usize::from(peer == (rank + 1) % 100))),
        "\n    rank\\peer  self  rank+1  rank+2-99\n         0-99     0       1          0"
    );
    assert_eq!(
        drawn(table(100, |rank, peer| usize::from(rank == 0 && peer != 0))),
        "\n    rank\\peer  0  1-99\n            0  0     1\n         1-99  0     0"
    );
    assert_eq!(drawn(table(4, |_, _| 7)), " 7 on every rank, for every peer");
    let scalar = (0..100).map(|rank| vec![f64::from(rank.min(1))]).collect();
    assert_eq!(drawn(scalar), " 0 on 0, 1 on 1-99");
    assert_has(&drawn(table(64, |rank, peer| rank * peer)), "64 by 64 values from 0 to 3969");
}

#[test]
fn folding_hides_no_cell() {
    let mut seen = std::collections::BTreeSet::from([drawn(to_others(9, 5))]);
    for cell in 0..81 {
        let mut rows = to_others(9, 5);
        rows[cell / 9][cell % 9] += 1.0;
        assert!(seen.insert(drawn(rows)), "cell {cell}");
    }
}
