//! Expectations: their mistakes, and their verdicts on given readings.

use mpispec::judge::{RankOutcome, Reach, Readings, Series, Unread, case_result};
use mpispec::plan::cases;
use mpispec::report::event::{CaseResult, Verdict};

use crate::support::{parse, spec_refused};

fn spec(expectation: &str) -> String {
    format!(
        "counters = {{ out = ['papi:x', 'net:y'] }}\n[[phase]]\nname = 'a'\nfor = 'k in 0..2'\n\
         steps = [{{ call = 'comm_dup', as = 'c' }}]\nexpect = [{{ {expectation} }}]"
    )
}

#[test]
fn mistakes_are_found_without_a_library() {
    for (expectation, message) in [
        ("counter = 'x'", "has no bound"),
        ("counter = [], min = 0", "has no counter"),
        ("counter = 'x', mni = 0", "did you mean `min`?"),
        ("counter = 'x', min = 0, where = 'peer == size'", "applies to no rank or peer"),
        ("counter = 'x', min = 0, where = 'rank > 1'", "applies to no rank or peer"),
        ("counter = 'x', min = 1, max = '1 / (1 - peer)'", "zero"),
        ("counter = 'x', min = 'k'", "`k` has no value here"),
        ("counter = 'x', min = 'true'", "expected a number"),
        ("counter = 'x', min = 0, tolerance = -1", "from 0 up"),
        ("counter = 'x', min = 0, class = 'levle'", "did you mean `level`?"),
        ("counter = 'x', min = 0, scale = 0", "above 0"),
        ("counter = 'x', min = 0, pass = 90", "a share"),
        ("counter = 'x', min = 0, pass = 0.5, warn = 0.9", "cannot exceed"),
        ("counter = 'x', min = 0, bind = 3", "expected a communicator"),
        ("counter = 'x', min = 0, bind = 'c'", "only one object"),
        ("counter = 'x', min = 0, bind = 'k'", "`k` has no value here"),
        ("counter = 'nett:x', min = 0", "no source of counters named `nett`"),
        ("counter = 'out', min = 0, scale = 2", "belongs to `out`"),
        ("counter = 'out', min = 0, where = 'out[0] > 0'", "cannot read a counter"),
    ] {
        spec_refused(&spec(expectation), 2, message);
    }
    for (tool, message) in [
        ("name = 'a:b', hooks = 'send'", "a tool's name"),
        ("name = 'a', hooks = ['sned']", "did you mean `send`?"),
        ("name = 'a', hooks = []", "hooks no call"),
    ] {
        spec_refused(
            &format!("tool = [{{ {tool} }}]\n{}", spec("counter = 'x', min = 0")),
            2,
            message,
        );
    }
}

/// Each rank's host and its reading of `net:y`. Only rank 0 has `papi:x`.
fn judged(bounds: &str, ranks: &[(&str, Result<f64, Unread>)]) -> CaseResult {
    let spec = parse(&spec(&format!("counter = 'out', {bounds}"))).unwrap();
    let outcome = |(rank, (host, value)): (usize, &(&str, Result<f64, Unread>))| {
        let values = value.clone().map(|value| vec![value]);
        let series = Series { name: "n".into(), noisy: true, reach: Reach::Network, values };
        let first = if rank == 0 { Ok(vec![series.clone()]) } else { Err("no PAPI".to_owned()) };
        let readings = Readings { host: (*host).to_owned(), probes: vec![first, Ok(vec![series])] };
        (rank, RankOutcome { readings: Some(readings), ..RankOutcome::default() })
    };
    let outcomes: Vec<_> = ranks.iter().enumerate().map(outcome).collect();
    case_result(&cases(&spec, 3).unwrap()[0], &outcomes)
}

const BALANCE: &str = "where = 'rank == 0', equals = 'out[1] + out[2]'";

#[test]
fn tolerances_add_up_and_include_their_ends() {
    for (tolerance, root, verdict) in [
        ("tolerance = 0", 100.0, Verdict::Pass),
        ("tolerance = 4", 96.0, Verdict::Pass),
        ("tolerance = 4", 105.0, Verdict::Fail),
        ("relative_tolerance = 0.25", 125.0, Verdict::Pass),
        ("relative_tolerance = 0.25", 74.0, Verdict::Fail),
        ("relative_tolerance = 0.25, tolerance = 1", 74.0, Verdict::Pass),
        ("tolerance = 4", f64::NAN, Verdict::Fail),
    ] {
        let ranks = [("a", Ok(root)), ("b", Ok(60.0)), ("c", Ok(40.0))];
        assert_eq!(judged(&format!("{BALANCE}, {tolerance}"), &ranks).verdict, verdict, "{root}");
    }
}

#[test]
fn a_shared_device_counts_once() {
    let ranks = [("a", Ok(60.0)), ("b", Ok(60.0)), ("b", Ok(60.0))];
    assert_eq!(judged(BALANCE, &ranks).verdict, Verdict::Pass);
}

#[test]
fn what_cannot_be_used_is_a_skip_with_the_data_checked() {
    let wrapped = Err(Unread::Unusable("it went backwards".into()));
    for (ranks, reason) in [
        (&[("a", Ok(0.0)), ("a", Ok(0.0)), ("a", Ok(0.0))][..], "all ranks share one host"),
        (&[("a", Ok(0.0)), ("b", Ok(0.0)), ("c", wrapped)], "it went backwards"),
        (&[("a", Ok(0.0)), ("b", Ok(0.0))], "not every rank's counters"),
    ] {
        let result = judged(BALANCE, ranks);
        assert_eq!((result.verdict, result.data_checked), (Verdict::Skip, true));
        assert!(result.reason.unwrap().contains(reason));
    }
}
