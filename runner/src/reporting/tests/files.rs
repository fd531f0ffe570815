use mpispec::report::compare::Comparison;
use mpispec::report::text::unpainted;
use mpispec::report::{html, json};
use serde_json::Value;

use super::*;

/// Written by the first release. It must open in every later one, so never change it.
const VERSION_1: &str = include_str!("version-1.json");

fn all_formats(folder: &Folder) -> ReportArgs {
    let [junit, tap, json, html] = ["xml", "tap", "json", "html"].map(|it| Some(folder.path(it)));
    ReportArgs { junit, tap, json, html, ..no_snapshots() }
}

fn written(events: Vec<Event>) -> Folder {
    let folder = Folder::new();
    report(&all_formats(&folder), events);
    folder
}

fn one_of_each() -> Vec<CaseResult> {
    let each = |verdict: Verdict| {
        let case = case(verdict.name(), &[("t", "int"), ("n", "1")], verdict);
        match verdict {
            Verdict::Pass => measured("size", vec![vec![0.0, 13.0], vec![13.0, f64::NAN]], case),
            Verdict::Fail => found("wrong", case),
            Verdict::Crash | Verdict::Hang => CaseResult { notes: vec!["output".into()], ..case },
            _ => because("why", CaseResult { intermittent: verdict == Verdict::Known, ..case }),
        }
    };
    Verdict::ALL.map(each).into()
}

fn compared(reports: &[&str]) -> Comparison {
    let read = |(at, text): (usize, &&str)| (format!("{at}.json"), json::read(text).unwrap());
    Comparison::new(&reports.iter().enumerate().map(read).collect::<Vec<_>>())
}

#[test]
fn junit_counts_every_verdict() {
    let xml = written(on_open_mpi(one_of_each())).read("xml");
    assert_has(&xml, r#"tests="8" skipped="2" errors="2" failures="1""#);
    assert_has(&xml, r#"<testcase name="fail[t=int,n=1]" classname="specs/a.toml@2""#);
    assert_has(&xml, r#"<failure message="wrong" type="fail">FAIL specs/a.toml"#);
}

#[test]
fn tap_has_a_point_for_every_case() {
    let tap =
        written(on_open_mpi(one_of_each())).read("tap").replace("specs/a.toml, 2 ranks: ", "");
    let lines: Vec<_> = tap.lines().filter(|line| !line.starts_with('#')).collect();
    let expected = "TAP version 13
1..8
ok 1 - pass
ok 2 - warn
ok 3 - skip # SKIP why
not ok 4 - known # TODO why
ok 5 - fixed # TODO why
not ok 6 - fail
not ok 7 - crash
not ok 8 - hang";
    assert_eq!(lines.join("\n").replace("[t=int,n=1]", ""), expected);
}

#[test]
fn json_keeps_every_field_of_version_1() {
    fn assert_kept(old: &Value, new: &Value) {
        match old {
            Value::Object(old) => old.iter().for_each(|(key, old)| assert_kept(old, &new[key])),
            Value::Array(old) => {
                old.iter().enumerate().for_each(|(at, it)| assert_kept(it, &new[at]))
            }
            _ => assert_eq!(old, new),
        }
    }
    let text = written(on_open_mpi(one_of_each())).read("json");
    let [old, mut new] = [VERSION_1, &text].map(|it| serde_json::from_str::<Value>(it).unwrap());
    for varying in ["seconds", "mpispec"] {
        new[varying] = old[varying].clone();
    }
    assert_kept(&old, &new);
    assert_has(&compared(&[VERSION_1, &text]).styled(), "No differences");
}

#[test]
fn a_file_that_is_no_report_of_ours_is_refused() {
    assert!(json::read(&format!("\u{feff}{}", VERSION_1.replace('\n', "\r\n"))).is_ok());
    assert_has(&json::read(r#"{"version": 2}"#).unwrap_err(), "use a newer runner");
    for text in ["", "[]", r#"{"version": 1}"#, &VERSION_1[..500], &"[".repeat(100_000)] {
        assert_has(&json::read(text).unwrap_err(), "is not a report");
    }
}

#[test]
fn whatever_fails_the_run_fails_every_report() {
    let mut incomplete = on_open_mpi(vec![pass("a"), pass("b")]);
    incomplete.pop();
    let folder = Folder::new();
    let spec = folder.path("a.toml").display().to_string();
    let without_snapshot = on_open_mpi(vec![CaseResult { spec, ..pass("a") }]);
    for (events, snapshots) in [(incomplete, Snapshots::Off), (without_snapshot, Snapshots::Check)]
    {
        report(&ReportArgs { snapshots: Some(snapshots), ..all_formats(&folder) }, events);
        let xml = folder.read("xml");
        assert!(xml.contains("<error ") || xml.contains("<failure "));
        assert_has(&folder.read("tap"), "\nnot ok 2 - ");
        assert_has(&folder.read("json"), r#""success":false"#);
        assert_has(&folder.read("html"), ">FAILED<");
    }
}

#[test]
fn names_stay_text_in_every_format() {
    let cases = Verdict::ALL.into_iter().zip(1..).map(|(verdict, n)| {
        let size = n.to_string();
        let case = case(HOSTILE, &[(HOSTILE, &size), ("t", HOSTILE)], verdict);
        let case = CaseResult { spec: HOSTILE.into(), notes: vec![HOSTILE.into()], ..case };
        because(HOSTILE, found(HOSTILE, measured(HOSTILE, to_others(2, n), case)))
    });
    let mut events = events((HOSTILE, HOSTILE), cases.collect());
    events.push(Event::Note(HOSTILE.into()));
    let folder = written(events);

    let xml = folder.read("xml");
    assert!(!xml.contains("<script") && !xml.contains("]]>"));
    assert!(!xml.contains(['\0', '\x1b', '\u{ffff}']));

    let tap = folder.read("tap");
    let points: Vec<_> = tap.lines().skip(2).filter(|line| !line.starts_with('#')).collect();
    assert_eq!(points.len(), 8);
    assert!(!points[5].replace(r"\#", "").contains('#'), "a failure has a directive");

    let text = folder.read("json");
    assert_eq!(json::read(&text).unwrap().specs[0].cases[0].phase, HOSTILE);

    let comparison = compared(&[&text, VERSION_1]);
    assert!(!comparison.styled().contains("\x1b[2J"));
    let mut page = Vec::new();
    html::write_comparison(&comparison, &mut page).unwrap();
    for page in [folder.read("html"), String::from_utf8(page).unwrap()] {
        assert_has(&page, "&lt;script&gt;alert(1)&lt;");
        assert!(!page.contains("<script") && !page.contains("\"'&"));
    }
}

#[test]
fn the_page_draws_chapters_maps_plots_and_surveys() {
    let sized = ["1", "1024", "1048576"].map(|n| {
        let case = case("sizes", &[("n", n), ("root", "0")], Verdict::Pass);
        let case = CaseResult { spec: "specs/conformance/one-sided/a.toml".into(), ..case };
        measured("idle", to_others(2, 0), measured("size", to_others(2, n.parse().unwrap()), case))
    });
    let page = written(on_open_mpi(sized.into())).read("html");
    assert_has(&page, "<b>one-sided</b>");
    assert_has(&page, r#"<td style="--h:0">0</td><td style="--h:100">1024</td>"#);
    assert_has(&page, "n (log scale)");
    assert_has(&page, "<title>n = 1024: 2048</title>");
    assert_eq!(page.matches("<svg").count(), 1);
    assert_has(&page, r#"<th>size</th><td style="--h:0">2</td>"#);
    assert_has(&page, "Counters that stayed at 0: 1");
}

#[test]
fn compare_names_what_changed() {
    let run = |version, spec: &str, verdict, rows: Vec<Vec<f64>>| {
        let mut cases = sweep(5, |n| case("sums", n, verdict));
        cases.push(measured("size", rows, pass("ring")));
        cases.iter_mut().for_each(|case| case.spec = spec.into());
        cases.push(CaseResult { spec: "specs/b.toml".into(), ..pass("p") });
        written(events(("MPICH", version), cases)).read("json")
    };
    let old = run("4", "specs/a.toml", Verdict::Crash, to_others(2, 13));
    let new = run("5", "/src/specs/a.toml", Verdict::Pass, table(2, |rank, _| 13 * rank));
    let expected = r#"                    MPICH 4           MPICH 5
* a.toml, 2 ranks   1 pass, 5 crash   6 pass
  b.toml, 2 ranks   1 pass            1 pass
  all               2 pass, 5 crash   7 pass

a.toml, 2 ranks
  phase "sums": crash -> pass
    5 cases: sums[n=0]; sums[n=1]; sums[n=2] and 2 more
  phase "ring", total of size: 26 -> 26, spread differently

Differences in 1 of 2 rows.
"#;
    assert_eq!(unpainted(&compared(&[&old, &new]).styled()), expected);
}

#[test]
fn a_report_that_cannot_be_written_is_refused_at_once() {
    let folder = Folder::new();
    for (name, why) in [
        ("missing/report", "its folder must exist"),
        ("", "it is a folder"),
        ("a.toml", "a spec's name"),
        ("json", "two reports"),
    ] {
        let args = ReportArgs { junit: Some(folder.path(name)), ..all_formats(&folder) };
        assert_has(&format!("{:#}", Reporter::new(&args).err().unwrap()), why);
    }
    assert_eq!(folder.path("").read_dir().unwrap().count(), 0);
}

#[test]
fn an_old_report_does_not_outlive_the_start_and_a_full_disk_is_an_error() {
    let folder = written(on_open_mpi(vec![pass("p")]));
    // Through a link, so that a fault here could not replace the device.
    std::os::unix::fs::symlink("/dev/full", folder.path("full")).unwrap();
    let args = ReportArgs { junit: Some(folder.path("full")), ..all_formats(&folder) };
    let terminal = Terminal::new(Box::new(std::io::sink()), ColorChoice::Never);
    let mut reporter = Reporter::printing_to(terminal, &args).unwrap();
    assert!(folder.path("json").exists());
    on_open_mpi(vec![pass("p")]).into_iter().for_each(|event| reporter.event(event));
    assert!(!folder.path("json").exists());
    assert_has(&reporter.finish().unwrap_err().to_string(), "No space left on device");
    assert_has(&folder.read("json"), r#""success":true"#);
}

#[test]
fn reports_of_a_thousand_ranks_stay_short() {
    let folder = Folder::new();
    let irregular = table(1000, |rank, peer| rank * peer % 97);
    let cases = [
        measured("even", to_others(1000, 52), pass("even")),
        measured("irregular", irregular, found("rank 7, peer 9", case("odd", &[], Verdict::Fail))),
    ];
    let cases = cases.map(|case| CaseResult { ranks: 1000, ..case });
    let [html, junit, tap] = ["html", "junit", "tap"].map(|name| Some(folder.path(name)));
    let args = ReportArgs { html, junit, tap, ..no_snapshots() };
    let (_, screen) = report(&args, on_open_mpi(cases.into()));
    for text in [screen, folder.read("junit"), folder.read("tap")] {
        assert!(text.len() < 3000, "{text}");
    }
    assert_has(&folder.read("html"), "0-999");
    assert!(folder.read("html").len() < 150_000);
}
