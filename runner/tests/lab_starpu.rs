//! `runner trace` on live runs of StarPU's own programs, from `scripts/lab/build starpu`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

fn example(name: &str) -> PathBuf {
    let variable =
        |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let cache = variable("MPISPEC_CACHE").unwrap_or_else(|| {
        let home = || variable("HOME").expect("HOME is set").join(".cache");
        variable("XDG_CACHE_HOME").unwrap_or_else(home).join("mpispec")
    });
    cache.join("lab/starpu/examples").join(name)
}

/// Runs a program on 12 ranks in `folder`, and leaves the launcher's output in `job.log` there.
fn launch(folder: &Path, program: &str, options: &[&str], tracing: bool) -> PathBuf {
    let path = folder.join("job.log");
    let log = File::create(&path).unwrap();
    let status = Command::new("mpirun.openmpi")
        .args(["-n", "12", "--timeout", "300"])
        .args(options)
        // With one home, a rank may read a calibration file that another has only begun to write.
        .args(["sh", "-c", r#"STARPU_HOME="$PWD/home-$OMPI_COMM_WORLD_RANK" exec "$0""#])
        .arg(example(program))
        .envs([("STARPU_WORKERS_NOBIND", "1"), ("STARPU_MPI_NOBIND", "1")])
        .envs([("STARPU_SILENT", "1"), ("STARPU_NCPU", "1")])
        .env_remove("STARPU_MPI_COMM")
        .envs(tracing.then_some(("STARPU_MPI_COMM", "1")))
        .current_dir(folder)
        .stdout(log.try_clone().unwrap())
        .stderr(log)
        .status()
        .unwrap();
    assert!(status.success(), "{program}: {}", fs::read_to_string(&path).unwrap());
    path
}

#[track_caller]
fn assert_trace(log: &Path, status: i32, parts: &[&str]) {
    let output = Command::new(env!("CARGO_BIN_EXE_runner")).arg("trace").arg(log).output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(status), "{text}");
    assert!(parts.iter().all(|part| text.contains(part)), "not all of {parts:?} in:\n{text}");
}

#[test]
#[ignore = "needs the lab: make test-lab"]
fn a_tagged_ring_passes_until_a_line_is_dropped() {
    let folder = tempfile::tempdir().unwrap();
    let log = launch(folder.path(), "ring_sync", &["--tag-output"], true);
    // 32 laps, the last of which ends one hop short.
    assert_trace(&log, 0, &["ranks: 12 (0-11)", "pass: 383 messages"]);

    let text = fs::read_to_string(&log).unwrap();
    let dropped = text.lines().find(|line| line.contains(":10:-->:11:44:")).unwrap();
    fs::write(&log, text.replace(dropped, "")).unwrap();
    assert_trace(
        &log,
        1,
        &["FAIL synchronous data from rank 10 to rank 11", "31 sent, 32 received"],
    );
}

#[test]
#[ignore = "needs the lab: make test-lab"]
fn per_rank_folders_pass() {
    for (program, found) in [("sync", "ranks: 12"), ("comm", "(unnamed)"), ("stencil5", "pass")] {
        let folder = tempfile::tempdir().unwrap();
        launch(folder.path(), program, &["--output-filename", "out"], true);
        assert_trace(&folder.path().join("out"), 0, &[found]);
    }
}

#[test]
#[ignore = "needs the lab: make test-lab"]
fn an_untagged_log_passes_if_tracing_was_on() {
    let folder = tempfile::tempdir().unwrap();
    // On one core, a build whose threads can starve each other hangs reliably, not by chance.
    let one_core = ["--cpu-set", "0"];
    assert_trace(&launch(folder.path(), "sync", &one_core, true), 0, &["pass: 12 messages"]);
    assert_trace(&launch(folder.path(), "sync", &one_core, false), 2, &["STARPU_MPI_COMM=1"]);
}
