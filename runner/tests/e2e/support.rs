//! Launches the runner on the library that `scripts/with-mpi` has chosen.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use tempfile::TempDir;

pub const RUNNER: &str = env!("CARGO_BIN_EXE_runner");

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

pub fn setting(name: &str) -> String {
    std::env::var(name)
        .unwrap_or_else(|_| panic!("{name} is not set: use scripts/with-mpi, or make test"))
}

/// `openmpi-4`, `mpich-5`...
pub fn library() -> String {
    setting("MPISPEC_TEST_LIBRARY")
}

/// Installs another library, outside the timeout of a test's commands: a download may be slow.
pub fn install(library: &str) -> PathBuf {
    let with_mpi = repository().join("scripts/with-mpi");
    Ran::from(Command::new(&with_mpi).args([library, "true"])).exits(0);
    with_mpi
}

/// The PMPI layer of `tests/faults`, built once.
pub fn fault_layer() -> &'static Path {
    static LAYER: OnceLock<PathBuf> = OnceLock::new();
    LAYER.get_or_init(|| {
        let files = fs::read_dir(repository().join("runner/tests/faults")).unwrap();
        let sources = files
            .map(|file| file.unwrap().path())
            .filter(|path| path.extension() == Some("c".as_ref()));
        build_layer("faults", sources)
    })
}

pub fn build_layer(name: &str, sources: impl Iterator<Item = PathBuf>) -> PathBuf {
    let layer = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}-{}.so", library()));
    // Another test process may be loading it, and would run without one that is half written.
    let draft = layer.with_extension(std::process::id().to_string());
    let mut compiler = Command::new(setting("MPICC"));
    compiler.args(["-Wall", "-Werror", "-shared", "-fPIC", "-o"]).arg(&draft).args(sources);
    assert!(compiler.status().unwrap().success());
    fs::rename(draft, &layer).unwrap();
    layer
}

/// A scratch folder to run in, with a `specs` folder.
pub struct Project {
    pub folder: TempDir,
}

impl Project {
    pub fn new() -> Self {
        Self { folder: TempDir::new().unwrap() }
    }

    /// With `text` as `specs/test.toml`.
    pub fn with_spec(text: &str) -> Self {
        let project = Self::new();
        project.write("specs/test.toml", text);
        project
    }

    /// With one phase, `test`, of these steps.
    pub fn with_steps(steps: &str) -> Self {
        Self::with_spec(&format!("[[phase]]\nname = \"test\"\nsteps = [\n{steps}\n]\n"))
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().join(relative)
    }

    pub fn write(&self, relative: &str, text: &str) {
        fs::create_dir_all(self.path(relative).parent().unwrap()).unwrap();
        fs::write(self.path(relative), text).unwrap();
    }

    /// A program in this folder, under a timeout and outside CI.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new("timeout");
        command.args(["--kill-after=5", "300", program]).current_dir(&self.folder).env_remove("CI");
        command.stdin(Stdio::null());
        command
    }

    pub fn runner(&self, args: &[&str]) -> Ran {
        Ran::from(self.command(RUNNER).args(args))
    }

    pub fn mpirun(&self, ranks: usize, args: &[&str]) -> Ran {
        Ran::from(
            self.command(&setting("MPIRUN")).args(["-n", &ranks.to_string(), RUNNER]).args(args),
        )
    }

    /// On a library with one of the faults of `tests/faults/table.h`.
    pub fn mpirun_with_fault(&self, fault: &str, ranks: usize, args: &[&str]) -> Ran {
        let preload = format!("LD_PRELOAD={}", fault_layer().display());
        let mut command = self.command(&setting("MPIRUN"));
        command.args([
            "-n",
            &ranks.to_string(),
            "env",
            &preload,
            &format!("MPISPEC_FAULT={fault}"),
            RUNNER,
        ]);
        Ran::from(command.args(args))
    }
}

pub struct Ran {
    pub code: Option<i32>,
    /// Standard output, then standard error.
    pub output: String,
}

impl From<&mut Command> for Ran {
    fn from(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        Self {
            code: output.status.code(),
            output: String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into(),
        }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(&self, code: i32) -> &Self {
        assert_eq!(self.code, Some(code), "{}", self.output);
        self
    }

    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        assert!(self.output.contains(text), "no `{text}` in:\n{}", self.output);
        self
    }
}
