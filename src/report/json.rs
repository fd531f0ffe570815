//! The JSON report. Within a version, fields are added but never renamed or removed.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::event::Verdict;
use super::record::{self, Counts, Run};
use super::snapshot::shown;
use super::text::unpainted;

const VERSION: u64 = 1;

#[derive(Debug, Serialize, Deserialize)]
pub struct Report<'a> {
    pub version: u64,
    pub mpispec: Cow<'a, str>,
    pub library: String,
    pub host: Cow<'a, str>,
    pub seed: u64,
    pub settings: Pairs<'a>,
    pub seconds: f64,
    pub success: bool,
    pub complete: bool,
    pub summary: BTreeMap<Verdict, u64>,
    pub notes: Cow<'a, [String]>,
    pub specs: Vec<Spec<'a>>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Spec<'a> {
    pub path: Cow<'a, str>,
    pub ranks: usize,
    pub description: Cow<'a, str>,
    pub tags: Cow<'a, [String]>,
    pub summary: BTreeMap<Verdict, u64>,
    pub snapshot: Option<Snapshot>,
    pub cases: Vec<Case<'a>>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Snapshot {
    pub path: String,
    pub status: String,
    pub details: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Case<'a> {
    pub phase: Cow<'a, str>,
    pub parameters: Pairs<'a>,
    pub verdict: Verdict,
    pub seconds: f64,
    pub data_checked: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<Cow<'a, str>>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub intermittent: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding<'a>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub bounds: Vec<Bound<'a>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub counters: Vec<Counter<'a>>,
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub notes: Cow<'a, [String]>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Finding<'a> {
    pub message: Cow<'a, str>,
    pub at: Option<Source<'a>>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Source<'a> {
    pub path: Cow<'a, str>,
    pub line: usize,
    pub column: usize,
    pub text: Cow<'a, str>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Bound<'a> {
    pub counter: Cow<'a, str>,
    pub bound: Cow<'a, str>,
    pub verdict: Verdict,
    pub reason: Option<Cow<'a, str>>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Counter<'a> {
    pub counter: Cow<'a, str>,
    pub noisy: bool,
    #[serde(deserialize_with = "null_as_nan")]
    pub rows: Cow<'a, [Vec<f64>]>,
}

fn null_as_nan<'de, 'a, D: Deserializer<'de>>(from: D) -> Result<Cow<'a, [Vec<f64>]>, D::Error> {
    let rows = Vec::<Vec<Option<f64>>>::deserialize(from)?.into_iter();
    Ok(rows.map(|row| row.into_iter().map(|it| it.unwrap_or(f64::NAN)).collect()).collect())
}

/// An object of strings that keeps its order, which is part of a case's name.
#[derive(Debug)]
pub struct Pairs<'a>(Vec<(Cow<'a, str>, Cow<'a, str>)>);

impl<'a> Pairs<'a> {
    fn new(pairs: impl Iterator<Item = (&'a str, &'a str)>) -> Self {
        Self(pairs.map(|(name, value)| (name.into(), value.into())).collect())
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (&**name, &**value))
    }
}

impl Serialize for Pairs<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_map(self.iter())
    }
}

impl<'de> Deserialize<'de> for Pairs<'_> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let pairs = indexmap::IndexMap::<String, String>::deserialize(from)?.into_iter();
        Ok(Self(pairs.map(|(name, value)| (name.into(), value.into())).collect()))
    }
}

pub fn write(run: &Run, out: &mut dyn Write) -> io::Result<()> {
    let info = run.info.as_ref();
    let settings = info.iter().flat_map(|info| &info.settings);
    let report = Report {
        version: VERSION,
        mpispec: env!("CARGO_PKG_VERSION").into(),
        library: run.library(),
        host: info.map_or("", |info| &info.host).into(),
        seed: info.map_or(0, |info| info.seed),
        settings: Pairs::new(settings.map(|(name, value)| (&**name, &**value))),
        seconds: run.seconds,
        success: run.succeeded(),
        complete: run.shortfall().is_none(),
        summary: summary(run.counts()),
        notes: (&run.notes).into(),
        specs: run.specs.iter().map(spec).collect(),
    };
    serde_json::to_writer(&mut *out, &report)?;
    writeln!(out)
}

/// The error says what is wrong with the text, to follow the file's name.
pub fn read(text: &str) -> Result<Report<'static>, String> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u64,
    }
    let text = text.trim_start_matches('\u{feff}');
    let not_a_report = |error| format!("is not a report written by `--json`: {error}");
    match serde_json::from_str(text).map_err(not_a_report)? {
        Versioned { version: VERSION } => serde_json::from_str(text).map_err(not_a_report),
        Versioned { version } => Err(format!(
            "is a version {version} report, and this runner reads version {VERSION}; \
             use a newer runner"
        )),
    }
}

fn summary(counts: Counts) -> BTreeMap<Verdict, u64> {
    Verdict::ALL.into_iter().map(|verdict| (verdict, counts.of(verdict))).collect()
}

fn spec(spec: &record::Spec) -> Spec<'_> {
    Spec {
        path: (&spec.info.path).into(),
        ranks: spec.info.ranks,
        description: (&spec.info.description).into(),
        tags: (&spec.info.tags).into(),
        summary: summary(spec.counts()),
        snapshot: spec.snapshot.as_ref().map(|checked| Snapshot {
            path: shown(&checked.path),
            status: checked.status.name().to_owned(),
            details: unpainted(&checked.details()),
        }),
        cases: spec.cases().map(case).collect(),
    }
}

fn case(record::Place { phase, case, .. }: record::Place<'_>) -> Case<'_> {
    let outcome = &case.outcome;
    let findings = outcome.findings.iter().map(|it| Finding {
        message: (&it.message).into(),
        at: it.at.as_ref().map(|at| Source {
            path: (&at.path).into(),
            line: at.line,
            column: at.column(),
            text: (&at.text).into(),
        }),
    });
    let bounds = outcome.bounds.iter().map(|it| Bound {
        counter: (&it.counter).into(),
        bound: (&it.bound).into(),
        verdict: it.verdict,
        reason: it.reason.as_ref().map(Cow::from),
    });
    let counters = outcome.counters.iter().map(|it| Counter {
        counter: (&it.counter).into(),
        noisy: it.noisy,
        rows: (&it.rows).into(),
    });
    Case {
        phase: (&phase.name).into(),
        parameters: Pairs::new(case.parameters()),
        verdict: outcome.verdict,
        seconds: case.seconds,
        data_checked: outcome.data_checked,
        reason: outcome.reason.as_ref().map(Cow::from),
        intermittent: outcome.intermittent,
        findings: findings.collect(),
        bounds: bounds.collect(),
        counters: counters.collect(),
        notes: (&outcome.notes).into(),
    }
}
