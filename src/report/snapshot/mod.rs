//! Snapshots: what a spec showed on a library, kept in insta's format and compared at each run.

mod location;
mod pending;
mod render;

use std::path::{Path, PathBuf};
use std::{fs, io};

use similar::{ChangeTag, TextDiff};

use self::location::Location;
pub use self::pending::Pending;
use super::event::Library;
use super::file::write_atomically;
use super::record::Spec;
use super::text::{BLUE, GREEN, RED, paint, printable};

/// What to do about a snapshot that is missing or differs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Check,
    New,
    Accept,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Matching,
    New,
    Accepted,
    /// Only part of the spec ran, or some of it failed.
    NotCompared,
    Missing,
    Changed,
    /// It could not be read, or not be accepted.
    Error,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Matching => "matching",
            Self::New => "new",
            Self::Accepted => "accepted",
            Self::NotCompared => "not compared",
            Self::Missing => "missing",
            Self::Changed => "changed",
            Self::Error => "error",
        }
    }
}

/// What became of one spec's snapshot.
#[derive(Debug)]
pub struct Checked {
    pub path: PathBuf,
    pub status: Status,
    /// In colour; empty unless an accepted snapshot differs.
    pub diff: String,
    /// Whether a `.snap.new` now waits for review.
    pub is_pending: bool,
    pub error: Option<String>,
}

impl Checked {
    pub fn fails(&self) -> bool {
        matches!(self.status, Status::Missing | Status::Changed | Status::Error)
    }

    /// `snapshot changed: PATH`
    pub fn headline(&self) -> String {
        format!("snapshot {}: {}", self.status.name(), shown(&self.path))
    }

    /// The diff and the error, in colour.
    pub fn details(&self) -> String {
        self.diff.clone() + &self.error.as_ref().map_or(String::new(), |it| format!("  {it}\n"))
    }
}

/// Compares a closed run's `spec` with its snapshot, and writes what `mode` asks for.
pub fn check(spec: &Spec, library: &Library, mode: Mode) -> Checked {
    let location = Location::of(&spec.info, library);
    let path = &location.snapshot;
    let mut checked = Checked {
        path: path.clone(),
        status: Status::NotCompared,
        diff: String::new(),
        is_pending: false,
        error: None,
    };
    if !spec.is_whole() || spec.counts().has_failure() {
        return checked;
    }
    let old = match read(path) {
        Ok(old) => old,
        Err(error) => {
            let error = Some(format!("cannot read it: {error}"));
            return Checked { status: Status::Error, error, ..checked };
        }
    };
    let new = normalized(&render::body(spec));
    checked.status = match (&old, mode) {
        (Some(old), _) if *old == new => Status::Matching,
        (_, Mode::Accept) => Status::Accepted,
        (Some(_), _) => Status::Changed,
        (None, Mode::New) => Status::New,
        (None, Mode::Check) => Status::Missing,
    };
    checked.diff = old.map_or(String::new(), |old| diff(&old, &new));
    if mode == Mode::Check {
        return checked;
    }

    let pending = path.with_extension("snap.new");
    let target = match checked.status {
        Status::Matching => None,
        Status::Accepted => Some(path),
        _ => Some(&pending),
    };
    match target.map(|target| (target, write(target, &location.source, &new))) {
        Some((target, Err(error))) => {
            checked.error = Some(format!("cannot write {}: {error}", shown(target)));
            if mode == Mode::Accept {
                checked.status = Status::Error;
            }
        }
        _ if target == Some(&pending) => checked.is_pending = true,
        // Usually there is no stale proposal to remove.
        _ => drop(fs::remove_file(&pending)),
    }
    checked
}

/// `path` from the current folder, if it lies below it.
pub fn shown(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    let path = path.strip_prefix(here).or_else(|_| path.strip_prefix(".")).unwrap_or(path);
    printable(&path.to_string_lossy())
}

fn write(path: &Path, source: &str, body: &str) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    // Bare where `cargo insta accept` leaves it bare. A JSON string is a YAML string too.
    let is_bare = source.starts_with(|c: char| c.is_ascii_alphabetic())
        && source.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
    let source = if is_bare { source.into() } else { serde_json::to_string(&printable(source))? };
    write_atomically(path, |out| write!(out, "---\nsource: {source}\n---\n{body}"))
}

/// The text below the header; `None` if there is no such file.
fn read(path: &Path) -> io::Result<Option<String>> {
    use io::ErrorKind::{NotADirectory, NotFound};
    let text = match fs::read(path) {
        Ok(bytes) => normalized(&String::from_utf8_lossy(&bytes)),
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => return Ok(None),
        Err(error) => return Err(error),
    };
    let body = text.strip_prefix("---").and_then(|rest| rest.split_once("\n---\n"));
    // A file without a header is damaged; showing all of it makes the diff say how.
    Ok(Some(body.map_or(&*text, |(_, body)| body.trim_start_matches('\n')).to_owned()))
}

/// Without what an editor or a checkout may add or take.
fn normalized(text: &str) -> String {
    let lines = text.trim_start_matches('\u{feff}').trim().lines();
    lines.flat_map(|line| [line.trim_end(), "\n"]).collect()
}

fn diff(old: &str, new: &str) -> String {
    let diff = TextDiff::from_lines(old, new);
    let mut text = String::new();
    for hunk in diff.unified_diff().context_radius(6).iter_hunks() {
        text += &(paint(BLUE, hunk.header()) + "\n");
        for change in hunk.iter_changes() {
            let line = format!("{}{}", change.tag(), printable(change.value().trim_end()));
            text += &match change.tag() {
                ChangeTag::Delete => paint(RED, line),
                ChangeTag::Insert => paint(GREEN, line),
                ChangeTag::Equal => line,
            };
            text.push('\n');
        }
    }
    text
}
