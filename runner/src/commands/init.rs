//! `runner init`: writes the shipped specs and snapshots into the current folder.

use std::io::{ErrorKind, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use mpispec::report::file::draft_beside;

/// Each file's path and contents, packed by `build.rs`.
static SHIPPED: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/shipped"));

pub fn run() -> Result<ExitCode> {
    let (mut written, mut same, mut out) = (0, 0, std::io::stdout());
    for (name, contents) in postcard::from_bytes::<Vec<(&str, &[u8])>>(SHIPPED)? {
        let path = Path::new(name);
        if create(path, contents).with_context(|| format!("cannot write {name}"))? {
            written += 1;
        } else if std::fs::read(path).is_ok_and(|own| own == contents) {
            same += 1;
        } else {
            writeln!(out, "kept your {name}, which differs from the shipped one")?;
        }
    }
    writeln!(out, "Wrote {written} files under specs/ and snapshots/; {same} were there already.")?;
    writeln!(out, "Next: runner test specs/conformance -n 1,2,4")?;
    Ok(ExitCode::SUCCESS)
}

/// False if something is there already.
fn create(path: &Path, contents: &[u8]) -> std::io::Result<bool> {
    if path.symlink_metadata().is_ok() {
        return Ok(false);
    }
    path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
    let mut draft = draft_beside(path)?;
    draft.write_all(contents)?;
    match draft.persist_noclobber(path) {
        Err(error) if error.error.kind() == ErrorKind::AlreadyExists => Ok(false),
        other => other.map(|_| true).map_err(Into::into),
    }
}
