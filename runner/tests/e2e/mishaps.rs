//! What the tests of jobs and of suites share.

use std::path::PathBuf;
use std::sync::LazyLock;

use serde_json::Value;

use crate::support::{Project, Ran, build_layer, fault_layer, repository};

/// Six cases: one before the broadcasts, and two after.
pub const SPEC: &str = r#"
[[phase]]
name = "before"
steps = [{ call = "allreduce", op = "sum", type = "int", count = 1 }]

[[phase]]
name = "casts"
sweep = { n = [1, 2] }
steps = [{ for = "k in 0..4", call = "bcast", root = "k % size", type = "int", count = "n" }]

[[phase]]
name = "meeting"
steps = [{ call = "barrier" }]

[[phase]]
name = "after"
sweep = { n = [1, 2] }
steps = [{ call = "allreduce", op = "sum", type = "int", count = "n" }]
"#;

pub const PLAIN: &str = "[[phase]]\nname = \"plain\"\nsteps = [{ call = \"barrier\" }]\n";
pub const ANY_LIBRARY: &str = r#"library = ["Open MPI", "MPICH", "MVAPICH"]"#;

/// With `barrier_is_slow_and_bcast_hangs`, the others wait for rank 1 for 20 ms a round.
pub fn slow_steps(rounds: usize) -> String {
    format!(
        r#"{{ for = "k in 0..{rounds}", call = "barrier", comm = "self", if = "rank == 1" }},
           {{ call = "barrier" }},"#
    )
}

/// The variables that give the library a fault of `tests/faults/table.h`.
pub fn fault(name: &str) -> Vec<String> {
    vec![format!("LD_PRELOAD={}", fault_layer().display()), format!("MPISPEC_FAULT={name}")]
}

/// The same for `mishaps.c`.
pub fn mishap(name: &str) -> Vec<String> {
    static LAYER: LazyLock<PathBuf> = LazyLock::new(|| {
        build_layer("mishaps", [repository().join("runner/tests/e2e/mishaps.c")].into_iter())
    });
    vec![format!("LD_PRELOAD={}", LAYER.display()), format!("MISHAP={name}")]
}

impl Project {
    /// The counts in `report.json` that are not 0: `1 crash, 4 pass`.
    pub fn tally(&self) -> String {
        let report: Value =
            serde_json::from_slice(&std::fs::read(self.path("report.json")).unwrap()).unwrap();
        let counts = report["summary"].as_object().unwrap().iter().filter(|(_, n)| **n != 0);
        let mut counts: Vec<_> = counts.collect();
        counts.sort_by_key(|(verdict, _)| *verdict);
        counts.iter().map(|(verdict, n)| format!("{n} {verdict}")).collect::<Vec<_>>().join(", ")
    }

    pub fn has_job_folder(&self) -> bool {
        let mut files = self.folder.path().read_dir().unwrap();
        files.any(|file| file.unwrap().file_name().to_string_lossy().starts_with(".mpispec"))
    }
}

impl Ran {
    /// Where the ranks share no folder, MPICH's launcher kills some, and may exit with that signal.
    #[track_caller]
    pub fn fails(&self) -> &Self {
        assert!(!matches!(self.code, Some(0 | 124 | 137)), "{:?}\n{}", self.code, self.output);
        self
    }

    #[track_caller]
    pub fn says_once(&self, text: &str) -> &Self {
        assert_eq!(self.output.matches(text).count(), 1, "`{text}` in:\n{}", self.output);
        self
    }
}
