//! A place where a report can be written.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use mpispec::report::file::{draft_beside, write_atomically, write_buffered};

pub struct ReportFile {
    pub(super) path: PathBuf,
    /// A device, pipe or link, such as `/dev/stdout`: written through, never replaced.
    stream: Option<File>,
}

impl ReportFile {
    pub fn new(path: &Path) -> anyhow::Result<Self> {
        Self::open(path).with_context(|| cannot_write(path))
    }

    fn open(path: &Path) -> anyhow::Result<Self> {
        if path.extension().is_some_and(|it| it.eq_ignore_ascii_case("toml")) {
            bail!("that is a spec's name; the report's own name goes right after the option");
        }
        let names_folder = path.as_os_str().as_encoded_bytes().ends_with(b"/");
        ensure!(!names_folder && !path.is_dir(), "it is a folder");
        let path = std::path::absolute(path)?;
        if path.symlink_metadata().is_ok_and(|it| !it.is_file()) {
            let stream = File::options().append(true).create(true).open(&path)?;
            return Ok(Self { path, stream: Some(stream) });
        }
        if path.exists() {
            File::options().append(true).open(&path)?;
        }
        draft_beside(&path).context("its folder must exist and be writable")?;
        Ok(Self { path, stream: None })
    }

    /// If this run is killed, an earlier run's report must not pass for its own.
    pub(super) fn remove_stale(&self) {
        // Whatever stops this stops the write as well, and is reported then.
        let _ = match &self.stream {
            Some(_) if self.path.starts_with("/dev") => Ok(()),
            Some(stream) => stream.set_len(0),
            None => fs::remove_file(&self.path),
        };
    }

    pub fn write(&self, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> anyhow::Result<()> {
        match &self.stream {
            Some(stream) => {
                self.remove_stale();
                write_buffered(stream, fill)
            }
            None => write_atomically(&self.path, fill),
        }
        .with_context(|| cannot_write(&self.path))
    }
}

fn cannot_write(path: &Path) -> String {
    format!("cannot write the report {}", path.display())
}
