//! The command that starts a job.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use mpispec::diagnostic::Diagnostic;
use mpispec::report::event::Library;
use mpispec::report::text::shell_word;

use crate::job::launched::cores;

pub struct Launcher {
    words: Vec<String>,
    /// It is Open MPI's `mpirun`, and the user has not given its options.
    is_ours_to_tune: bool,
    /// It is the library's own, and its ranks run on this machine.
    is_local: bool,
    /// How many run at once.
    pub jobs: usize,
}

impl Launcher {
    pub fn new(given: Option<&str>, library: &Library) -> Result<Self, Diagnostic> {
        let is_open_mpi = library.name == "Open MPI";
        let in_allocation = std::env::var_os("SLURM_JOB_ID").is_some();
        let (words, is_ours_to_tune) = if let Some(given) = given {
            let words = shlex::split(given).filter(|words| !words.is_empty());
            let unreadable = || Diagnostic::new("`--launcher` is empty, or has an open quote");
            (words.ok_or_else(unreadable)?, false)
        } else if in_allocation && on_path("srun").is_some() {
            (srun(is_open_mpi), false)
        } else {
            let wrapper = Path::new(env!("MPISPEC_MPICC"));
            let found = beside(wrapper).ok_or_else(|| {
                Diagnostic::new(format!("cannot find the launcher of {library}"))
                    .note(format!("there is no mpiexec or mpirun beside {}", wrapper.display()))
                    .hint("name it with `--launcher`")
            })?;
            (vec![found.to_string_lossy().into_owned()], is_open_mpi)
        };
        if on_path(&words[0]).is_none() {
            return Err(Diagnostic::new(format!("there is no launcher `{}`", words[0])));
        }
        // Other schedulers give their nodes to `mpirun` through these.
        let schedulers = ["PBS_JOBID", "LSB_JOBID", "PE_HOSTFILE", "FLUX_URI"];
        let is_scheduled =
            in_allocation || schedulers.iter().any(|it| std::env::var_os(it).is_some());
        Ok(Self { words, is_ours_to_tune, is_local: given.is_none() && !is_scheduled, jobs: 1 })
    }

    /// How many jobs of this size to run at once, unasked.
    pub fn room_for(&self, size: usize) -> usize {
        const MOST: usize = 4;
        // Open MPI's ranks yield when crowded, so a second job fills the time that they wait.
        let least = if self.is_ours_to_tune && size <= 2 * cores() { 2 } else { 1 };
        if self.is_local { (cores() / size).clamp(least, MOST) } else { 1 }
    }

    pub fn is_crowded(&self, size: usize) -> bool {
        self.jobs > 1 && size * self.jobs > cores()
    }

    /// Up to the program.
    pub fn command(&self, size: usize) -> Command {
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]);
        if self.is_ours_to_tune {
            // It counts cores and not threads, so only it can tell whether this is needed.
            command.arg("--oversubscribe");
            command.args(if self.jobs > 1 { &["--bind-to", "none"][..] } else { &[] });
        }
        let mut defaults = vec![
            // Open MPI would give the ranks of a dead job seconds to end, which they have done.
            ("OMPI_MCA_odls_base_sigkill_timeout", "0"),
            ("PRTE_MCA_odls_base_sigkill_timeout", "0"),
        ];
        defaults.extend(self.is_crowded(size).then_some(("OMPI_MCA_mpi_yield_when_idle", "1")));
        command.envs(defaults.into_iter().filter(|(name, _)| std::env::var_os(name).is_none()));
        command.args(["-n", &size.to_string()]);
        command
    }
}

impl std::fmt::Display for Launcher {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.words.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" "))
    }
}

fn on_path(program: &str) -> Option<PathBuf> {
    if program.contains('/') {
        return Some(PathBuf::from(program)).filter(|path| path.is_file());
    }
    let folders = std::env::var_os("PATH")?;
    std::env::split_paths(&folders).map(|folder| folder.join(program)).find(|path| path.is_file())
}

/// With the process manager interface that the library speaks, unless the site has chosen one.
fn srun(is_open_mpi: bool) -> Vec<String> {
    let output = |program, args: &[&str]| {
        let output = Command::new(program).args(args).output().ok()?;
        Some(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned())
    };
    let has_no_default = output("scontrol", &["show", "config"]).is_some_and(|config| {
        let line = config.lines().find(|line| line.starts_with("MpiDefault"));
        line.is_some_and(|line| line.ends_with("none") || line.ends_with("(null)"))
    });
    let interface = if is_open_mpi { "pmix" } else { "pmi2" };
    let chooses = has_no_default
        && std::env::var_os("SLURM_MPI_TYPE").is_none()
        && output("srun", &["--mpi=list"]).is_some_and(|list| list.contains(interface));
    let words = ["srun", "--kill-on-bad-exit", "--overcommit"].map(String::from);
    words.into_iter().chain(chooses.then(|| format!("--mpi={interface}"))).collect()
}

/// The launcher beside a compiler wrapper. Debian's `mpicc` and `mpirun` are links that may lead
/// to different libraries, so the match that is furthest along the wrapper's links counts.
fn beside(wrapper: &Path) -> Option<PathBuf> {
    let follow = |path: &PathBuf| Some(path.parent()?.join(path.read_link().ok()?));
    let links = std::iter::successors(Some(wrapper.to_owned()), follow).take(40);
    let sibling = |path: PathBuf| {
        let suffix = path.file_name()?.to_str()?.strip_prefix("mpicc")?;
        let names =
            ["mpirun", "mpiexec"].map(|name| path.with_file_name(format!("{name}{suffix}")));
        names.into_iter().find(|path| path.is_file())
    };
    let plain = || Some(wrapper.with_file_name("mpiexec")).filter(|path| path.is_file());
    links.filter_map(sibling).last().or_else(plain)
}
