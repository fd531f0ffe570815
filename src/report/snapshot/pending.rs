//! Snapshots that wait for a review.

use std::path::{Path, PathBuf};
use std::{fs, io};

use walkdir::{DirEntry, WalkDir};

use super::location::predecessor;
use super::{diff, read, shown};
use crate::report::text::{BOLD, paint};

/// A `NAME@RANKS.snap.new` file.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pending(PathBuf);

impl Pending {
    /// Those in or below `path`. Naming an accepted snapshot finds its proposal.
    pub fn find(path: &Path) -> io::Result<Vec<Self>> {
        if path.extension().is_some_and(|it| it == "snap") {
            let proposal = path.with_extension("snap.new");
            if proposal.exists() {
                return Self::find(&proposal);
            }
        }
        // The walk would report this cause twice.
        path.metadata()?;
        let is_searched = |entry: &DirEntry| {
            let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
            let is_build_folder = || entry.path().join("CACHEDIR.TAG").exists();
            entry.depth() == 0 || !entry.file_type().is_dir() || !(is_hidden || is_build_folder())
        };
        let mut found = Vec::new();
        for entry in WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(is_searched) {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy();
            let ranks = name.strip_suffix(".snap.new").and_then(|stem| stem.rsplit_once('@'));
            if ranks.is_some_and(|(_, ranks)| ranks.parse::<usize>().is_ok()) {
                found.push(Self(entry.into_path()));
            }
        }
        Ok(found)
    }

    /// The snapshot that it would become.
    pub fn target(&self) -> PathBuf {
        self.0.with_extension("")
    }

    /// A heading and a coloured diff: against the accepted snapshot, or else against that of the
    /// library's nearest earlier version.
    pub fn describe(&self) -> io::Result<String> {
        let target = self.target();
        let new = read(&self.0)?.ok_or(io::ErrorKind::NotFound)?;
        let (standing, old) = match (read(&target)?, predecessor(&target)) {
            (Some(old), _) => ("changed".to_owned(), old),
            (None, Some(earlier)) => {
                let old = read(&earlier)?.unwrap_or_default();
                let relation = if old == new { "the same as" } else { "shown against" };
                (format!("new, {relation} {}", shown(&earlier)), old)
            }
            (None, None) => ("new".to_owned(), String::new()),
        };
        Ok(format!("{}: {standing}\n{}", paint(BOLD, shown(&target)), diff(&old, &new)))
    }

    pub fn accept(&self) -> io::Result<()> {
        fs::rename(&self.0, self.target())
    }

    pub fn reject(&self) -> io::Result<()> {
        fs::remove_file(&self.0)
    }
}
