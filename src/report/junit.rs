//! JUnit XML: a suite for each spec and size, a test for each case.

use std::io::{self, Write};
use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::event::Verdict;
use super::failure::describe;
use super::record::{Place, Run, Spec};
use super::text::{printable, unpainted};

pub fn write(run: &Run, out: &mut dyn Write) -> io::Result<()> {
    let mut report = Report::new(printable(&format!("mpispec on {}", run.library())));
    report.set_time(duration(run.seconds));
    report.add_test_suites(run.specs.iter().map(|spec| suite(run, spec)));
    if let Some(shortfall) = run.shortfall() {
        let status = problem(NonSuccessKind::Error, "incomplete", &shortfall, "");
        let mut suite = TestSuite::new("mpispec");
        suite.add_test_case(TestCase::new("the run is complete", status));
        report.add_test_suite(suite);
    }
    report.serialize(out).map_err(io::Error::other)
}

fn suite(run: &Run, spec: &Spec) -> TestSuite {
    let mut suite = TestSuite::new(spec.title());
    suite.add_property(("library", printable(&run.library()).as_str()));
    suite.set_time(duration(spec.cases().map(|place| place.case.seconds).sum()));
    let mut tests: Vec<_> = spec.cases().map(|place| test(run, place)).collect();
    if let Some(checked) = spec.snapshot.as_ref().filter(|checked| checked.fails()) {
        let (headline, details) = (checked.headline(), checked.details());
        let status = problem(NonSuccessKind::Failure, "snapshot", &headline, &details);
        tests.push(TestCase::new("snapshot", status));
    }
    let class = format!("{}@{}", printable(&spec.info.path), spec.info.ranks);
    for test in &mut tests {
        test.set_classname(class.as_str());
    }
    suite.add_test_cases(tests);
    suite
}

fn test(run: &Run, place: Place) -> TestCase {
    let outcome = &place.case.outcome;
    let verdict = outcome.verdict;
    let details = || describe(run.info.as_ref(), place);
    let failure = |kind| problem(kind, verdict.name(), outcome.headline(), &details());
    let status = match verdict {
        Verdict::Pass | Verdict::Warn | Verdict::Fixed => TestCaseStatus::success(),
        Verdict::Skip | Verdict::Known => {
            let prefix = if verdict == Verdict::Known { "known failure: " } else { "" };
            let mut status = TestCaseStatus::skipped();
            status.set_message(format!("{prefix}{}", printable(outcome.headline())));
            status
        }
        Verdict::Fail => failure(NonSuccessKind::Failure),
        Verdict::Crash | Verdict::Hang => failure(NonSuccessKind::Error),
    };
    let mut test = TestCase::new(printable(&place.phase.name_of(place.case)), status);
    test.set_time(duration(place.case.seconds));
    if matches!(verdict, Verdict::Warn | Verdict::Fixed) {
        test.set_system_out(unpainted(&details()));
    }
    test
}

fn problem(kind: NonSuccessKind, name: &str, message: &str, details: &str) -> TestCaseStatus {
    let mut status = TestCaseStatus::non_success(kind);
    status.set_type(name).set_message(printable(message)).set_description(unpainted(details));
    status
}

fn duration(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or_default()
}
