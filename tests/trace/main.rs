//! `mpispec::trace` on logs of real StarPU runs, intact and spoiled.

mod expectations;
mod formats;
mod inputs;
mod properties;
mod rules;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use mpispec::diagnostic::Diagnostic;
use mpispec::trace::{self, Format, Report};

static STARPU: LazyLock<Format> = LazyLock::new(Format::starpu);

fn sample(name: &str) -> PathBuf {
    Path::new("tests/data/starpu").join(name)
}

fn read(name: &str) -> String {
    fs::read_to_string(sample(name)).unwrap()
}

/// The standard error of each rank of a sample made with `--output-filename`.
fn per_rank(name: &str, size: usize) -> Vec<String> {
    (0..size).map(|rank| read(&format!("{name}.files/1/rank.{rank}/stderr"))).collect()
}

/// Hands `check` a folder that holds the logs as `0.log`, `1.log`..., and hides its name.
fn in_folder(
    logs: &[impl AsRef<[u8]>],
    check: impl FnOnce(&[PathBuf]) -> Result<Report, Diagnostic>,
) -> Result<Report, String> {
    let folder = tempfile::tempdir().unwrap();
    for (index, log) in logs.iter().enumerate() {
        fs::write(folder.path().join(format!("{index}.log")), log).unwrap();
    }
    let hide = |text: String| text.replace(&format!("{}/", folder.path().display()), "");
    match check(&[folder.path().into()]) {
        Ok(report) => Ok(Report { text: hide(report.text), ..report }),
        Err(error) => Err(hide(error.to_string())),
    }
}

fn check(logs: &[impl AsRef<[u8]>]) -> Result<Report, String> {
    in_folder(logs, |folder| trace::check(folder, &STARPU, None))
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no `{part}` in:\n{text}");
    }
}

#[track_caller]
fn assert_verdict(report: Result<Report, String>, passed: bool, parts: &[&str]) {
    let report = report.unwrap();
    assert_eq!(report.passed, passed, "{}", report.text);
    assert_has(&report.text, parts);
}

/// A StarPU record in the world; `kind` is its MPI tag.
fn record(rank: u32, direction: &str, peer: u32, kind: u32, tag: i64, bytes: u64) -> String {
    let fields = format!("{rank}:{direction}:{peer}:{kind}:{tag}:MPI_COMM_WORLD:0x10:1:{bytes}");
    format!("[{rank}][starpu_mpi] :{fields}:function:7\n")
}
