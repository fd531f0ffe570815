//! Checks on a runtime's communication logs.
//!
//! Each file is read once into a summary; the summaries of a job are compared; and only sequences
//! that differ are read again, to show where.

mod divergence;
mod expect;
mod format;
mod lines;
mod render;
mod run;
mod source;
mod summary;
mod template;

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::de::DeserializeOwned;
use toml::Spanned;

pub use self::expect::Expectations;
pub use self::format::{Direction, Format, Record};
use self::render::SHOWN_FAILURES;
use self::run::Run;
use self::source::Source;
use self::summary::Summary;
use crate::diagnostic::{Diagnostic, Excerpt, Span};
use crate::report::text::counted;
use crate::spec::table::ensure_shallow;

#[derive(Debug)]
pub struct Report {
    pub text: String,
    pub passed: bool,
}

/// An error means that the logs could not be judged.
pub fn check(
    logs: &[PathBuf],
    format: &Format,
    expectations: Option<&Expectations>,
) -> Result<Report, Diagnostic> {
    let files = Source::find(logs)?.into_iter().map(|source| Summary::read(source, format));
    let mut files = files.collect::<Result<Vec<_>, _>>()?;
    let jobs = files.iter().filter_map(|file| Some(file.source.job_and_rank()?.0.to_owned()));
    let places: BTreeSet<_> = jobs.chain(logs.iter().cloned()).collect();
    files.retain(|file| file.records > 0);

    let is_empty = |place: &&PathBuf| !files.iter().any(|file| file.source.path.starts_with(place));
    let empty: Vec<_> = places.iter().filter(is_empty).map(|p| p.display().to_string()).collect();
    let no_records = format!("no {} records in {}", format.name, empty.join(", "));
    if files.is_empty() {
        let error = Diagnostic::new(no_records).note("logs must be uncompressed ASCII or UTF-8");
        return Err(Diagnostic { hint: format.hint.clone(), ..error });
    }
    if files.iter().flat_map(|file| file.communicators.values()).all(|all| all.links.is_empty()) {
        return Err(Diagnostic::new("nothing to check: the only records are posted receives"));
    }

    let mut blocks = Vec::new();
    if !empty.is_empty() {
        blocks.push(format!("note: {no_records}"));
    }
    let (mut failures, mut messages) = (0, 0);
    for run in Run::group(files)? {
        let findings = run.check(format);
        blocks.extend(render::overview(format, &run));
        blocks.extend(render::notes(format, &run, &findings));
        blocks.extend(render::failures(format, &run, &findings)?);
        let found = findings.differences.len() + findings.unannounced.len();
        if found > SHOWN_FAILURES {
            blocks.push(format!("... and {} more", found - SHOWN_FAILURES));
        }
        failures += found as u64;
        if let Some(expectations) = expectations {
            let broken = expectations.failures(&run)?;
            failures += broken.len() as u64;
            blocks.extend(broken);
        }
        let sent = run.sent(|kind| !format.kinds[kind].control);
        messages += sent.values().map(|(messages, _)| messages).sum::<u64>();
    }
    let met = expectations.map(|all| format!(", {} met", counted(all.count(), "expectation")));
    blocks.push(match failures {
        0 => format!(
            "pass: {} received as sent{}",
            counted(messages, "message"),
            met.unwrap_or_default()
        ),
        _ => format!("fail: {}", counted(failures, "difference")),
    });
    Ok(Report { text: blocks.join("\n\n") + "\n", passed: failures == 0 })
}

/// A format description or a file of expectations.
struct TomlFile<'a> {
    path: &'a str,
    text: &'a str,
}

impl TomlFile<'_> {
    fn deserialize<T: DeserializeOwned>(&self) -> Result<T, Diagnostic> {
        let located = |e: toml::de::Error| self.error_at(e.span().unwrap_or(0..0), e.message());
        ensure_shallow(self.text).map_err(|problem| problem.in_file(self.path, self.text))?;
        toml::from_str(self.text).map_err(located)
    }

    fn error<T>(&self, value: &Spanned<T>, message: impl Into<String>) -> Diagnostic {
        self.error_at(value.span(), message)
    }

    fn error_at(&self, span: Span, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(message).at(Excerpt::new(self.path, self.text, span), "")
    }
}
