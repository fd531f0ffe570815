use super::*;

fn printed(cases: Vec<CaseResult>) -> (bool, String) {
    report(&no_snapshots(), on_open_mpi(cases))
}

#[test]
fn a_failure_names_its_line_library_and_rerun() {
    let failure = case("extremes", &[("t", "unsigned_long")], Verdict::Fail);
    let (succeeded, text) = printed(vec![found("rank 0, element 0: expected 1, got 7", failure)]);
    assert!(!succeeded);
    assert_has(
        &text,
        r#"
FAIL specs/a.toml, phase "extremes", t = unsigned_long, 2 ranks
  --> specs/a.toml:14:10
   |
14 | steps = [{ call = "allreduce", op = "min", type = "t", count = 1 }]
   |          ^ rank 0, element 0: expected 1, got 7
   = library: Open MPI 4.1.4
   = rerun:   mpirun -n 2 runner specs/a.toml --filter 'extremes[t=unsigned_long]'
"#,
    );
}

#[test]
fn a_shell_reads_the_rerun_command_back() {
    let failure = case("it's $HOME", &[("t", "vector(1, `2`)")], Verdict::Crash);
    let (_, text) = printed(vec![CaseResult { spec: "my specs/*.toml".into(), ..failure }]);
    let words = text.split_once("mpirun -n 2 runner").unwrap().1.lines().next().unwrap();
    let script = format!("printf '%s\\n' {words}");
    let echoed = std::process::Command::new("sh").args(["-c", &script]).output().unwrap().stdout;
    assert_eq!(echoed, b"my specs/*.toml\n--filter\nit's $HOME[t=vector(1, `2`)]\n");
}

#[test]
fn only_fail_crash_and_hang_fail_the_run() {
    let failing: Vec<_> =
        Verdict::ALL.into_iter().filter(|&it| !printed(vec![case("p", &[], it)]).0).collect();
    assert_eq!(failing, [Verdict::Fail, Verdict::Crash, Verdict::Hang]);
}

#[test]
fn failures_at_one_line_are_grouped_after_the_first_few() {
    let mut cases = sweep(500, |n| found("wrong", case("sums", n, Verdict::Fail)));
    cases.push(found("also wrong", case("other", &[], Verdict::Fail)));
    let (_, text) = printed(cases);
    assert_eq!(text.matches("^ wrong").count(), 3);
    assert_has(&text, "^ also wrong");
    assert_has(
        &text,
        "2 ranks: 497 more cases at line 14\n   = cases:   n = 3; n = 4; n = 5 and 494",
    );
    assert_has(&text, "FAILED: 501 fail");
}

#[test]
fn a_small_run_shows_what_it_checked() {
    let lacking = CaseResult { data_checked: true, ..case("rings", &[], Verdict::Skip) };
    let (succeeded, text) = printed(vec![
        measured("coll_size", to_others(2, 13), pass("collectives")),
        because("no such counter", measured("pml_size", Vec::new(), lacking)),
        because("size >= 4", case("wide", &[], Verdict::Skip)),
    ]);
    assert!(succeeded);
    assert_has(
        &text,
        "
specs/a.toml, 2 ranks
  pass  collectives (1 case)
        pass  coll_size >= 13 where peer != rank
  skip  rings (1 case)
        skip  pml_size >= 13 where peer != rank
        the data was checked and is right; skipped: no such counter
  skip  wide (1 case)
        not run: size >= 4
",
    );
}

#[test]
fn a_large_run_is_short_and_groups_its_skips() {
    let cases = (0..2000).map(|n| {
        let result =
            if n % 4 == 0 { because("no MPI 4", case("p", &[], Verdict::Skip)) } else { pass("p") };
        CaseResult { spec: format!("specs/{}.toml", n % 50), ..result }
    });
    let (_, text) = printed(cases.collect());
    assert_has(
        &text,
        "Skipped:\n  500 cases: no MPI 4\n\nOK: 1500 pass, 500 skip (2000 cases of 50",
    );
    assert_eq!(text.lines().count(), 6, "{text}");
}

#[test]
fn fixed_cases_and_advisory_failures_are_announced() {
    let (succeeded, text) = printed(vec![
        because("bug 6540", case("sums", &[], Verdict::Fixed)),
        because("advisory", found("slow path", case("hints", &[], Verdict::Warn))),
    ]);
    assert!(succeeded);
    assert_has(&text, "FIXED specs/a.toml, phase \"sums\", 2 ranks\n   = passes now");
    assert_has(&text, "WARN specs/a.toml, phase \"hints\"");
    assert_has(&text, "^ slow path");
}

#[test]
fn no_skip_fails_a_skipped_case_or_bound() {
    let args = ReportArgs { no_skip: true, ..no_snapshots() };
    let skip = because("no counter", measured("c", Vec::new(), case("p", &[], Verdict::Skip)));
    let (succeeded, text) = report(&args, on_open_mpi(vec![skip.clone()]));
    assert!(!succeeded);
    assert_has(&text, "--no-skip forbids: no counter");
    assert!(!report(&args, on_open_mpi(vec![CaseResult { verdict: Verdict::Warn, ..skip }])).0);
    assert!(report(&args, on_open_mpi(vec![pass("p")])).0);
}

#[test]
fn a_run_that_lost_a_case_never_succeeds() {
    let mut events = on_open_mpi(vec![pass("a"), pass("b")]);
    events.pop();
    let (succeeded, text) = report(&no_snapshots(), events.clone());
    assert!(!succeeded);
    assert_has(&text, "incomplete: only 1 of 2 cases reported.\nINCOMPLETE: 1 pass");

    events.push(events[2].clone());
    assert!(!report(&no_snapshots(), events).0, "a repeat stood in for the lost case");
    assert!(!report(&no_snapshots(), Vec::new()).0);
    assert!(!printed(Vec::new()).0);
}

#[test]
fn names_cannot_steer_the_terminal() {
    let failure = found(HOSTILE, case(HOSTILE, &[(HOSTILE, HOSTILE)], Verdict::Fail));
    let failure = CaseResult { spec: HOSTILE.into(), notes: vec![HOSTILE.into()], ..failure };
    let (_, text) = printed(vec![because(HOSTILE, measured(HOSTILE, Vec::new(), failure))]);
    assert_has(&text, r"\nok 9\u{1b}[2J\u{0}");
    assert!(!text.contains(|c: char| c.is_control() && c != '\n'));
    assert!(!text.contains("\nok 9"));
}
