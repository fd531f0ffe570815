//! The files behind the command line's arguments, and the records in each.

use std::collections::HashSet;
use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;
use walkdir::WalkDir;

use super::format::{Format, Record};
use super::lines::{Line, Lines};
use crate::diagnostic::{Diagnostic, Excerpt};

#[derive(Debug)]
pub struct Source {
    pub path: PathBuf,
    /// The contents of a pipe, since showing a difference takes a second reading.
    copy: Option<NamedTempFile>,
}

fn unreadable(place: impl Display, error: impl Display) -> Diagnostic {
    Diagnostic::new(format!("cannot read {place}: {error}"))
}

impl Source {
    /// Each file once, folders searched to any depth.
    pub fn find(arguments: &[PathBuf]) -> Result<Vec<Self>, Diagnostic> {
        let mut sources = Vec::new();
        let mut seen = HashSet::new();
        for root in arguments {
            let failed = |error: io::Error| unreadable(root.display(), error);
            let kind = fs::metadata(root).map_err(failed)?;
            if !kind.is_dir() && !kind.is_file() {
                let mut copy = NamedTempFile::new().map_err(failed)?;
                io::copy(&mut File::open(root).map_err(failed)?, &mut copy).map_err(failed)?;
                sources.push(Self { path: root.clone(), copy: Some(copy) });
                continue;
            }
            for entry in WalkDir::new(root).follow_links(true).sort_by_file_name() {
                let path = entry.map_err(|error| failed(error.into()))?.into_path();
                if path.is_file() && seen.insert(path.canonicalize().map_err(failed)?) {
                    sources.push(Self { path, copy: None });
                }
            }
        }
        Ok(sources)
    }

    /// The job's folder and the rank, for a file in one of `--output-filename`'s `rank.N` folders.
    pub fn job_and_rank(&self) -> Option<(&Path, u32)> {
        let folder = self.path.parent()?;
        let rank = folder.file_name()?.to_str()?.strip_prefix("rank.")?.parse().ok()?;
        Some((folder.parent()?, rank))
    }

    pub fn records<'a>(&'a self, format: &'a Format) -> Result<Records<'a>, Diagnostic> {
        let file = File::open(self.copy.as_ref().map_or(&*self.path, NamedTempFile::path));
        let file = file.map_err(|error| unreadable(self.path.display(), error))?;
        let lines = Lines::new(BufReader::with_capacity(64 << 10, file));
        Ok(Records { path: &self.path, format, lines })
    }
}

pub struct Records<'a> {
    path: &'a Path,
    format: &'a Format,
    lines: Lines<BufReader<File>>,
}

impl Records<'_> {
    /// Reads on until `visit` returns something or the file ends.
    pub fn find_map<T>(
        &mut self,
        mut visit: impl FnMut(&Line, &Record) -> Option<T>,
    ) -> Result<Option<T>, Diagnostic> {
        loop {
            let line = match self.lines.next_line() {
                Ok(Some(line)) => line,
                Ok(None) => return Ok(None),
                Err(error) => {
                    let place = format!("{}:{}", self.path.display(), self.lines.count);
                    return Err(unreadable(place, error));
                }
            };
            let record = self.format.record(line.text);
            let record = record.map_err(|why| damaged(self.path, self.format, &line, &why))?;
            if let Some(found) = record.and_then(|record| visit(&line, &record)) {
                return Ok(Some(found));
            }
        }
    }

    pub fn for_each(mut self, mut visit: impl FnMut(&Line, &Record)) -> Result<(), Diagnostic> {
        let never = |line: &Line, record: &Record| -> Option<()> {
            visit(line, record);
            None
        };
        self.find_map(never).map(drop)
    }
}

fn damaged(path: &Path, format: &Format, line: &Line, why: &str) -> Diagnostic {
    const SHOWN: usize = 400;
    let hint = if line.text.trim_ascii_end().contains(&b'\r') {
        "lines must end with LF or CRLF, not with CR alone"
    } else if !line.text.ends_with(b"\n") {
        "the log ends inside this line: was it cut short?"
    } else {
        "if ranks wrote over each other, give mpirun --tag-output or --output-filename"
    };
    let text = String::from_utf8_lossy(line.text[..line.text.len().min(SHOWN)].trim_ascii_end());
    let text = text.replace(char::is_control, " ");
    let (path, marked) = (path.display().to_string(), 0..text.len());
    Diagnostic::new(format!("a damaged {} record: {why}", format.name))
        .at(Excerpt { path, line: line.number as usize, text, marked }, "")
        .note(format!("a record reads `{}`", format.line))
        .hint(hint)
}
