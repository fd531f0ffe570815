//! One launched job, from its folder's creation to its removal.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result};
use mpispec::report::event::Library;

use super::Launcher;
use crate::job::folder::{Ending, Folder, Remains};
use crate::job::options::Conduct;
use crate::job::orders::{LAST_LINE, ORDERS, Orders, RECEIPT, SEGMENTS};
use crate::job::plan::{Task, may_fail};
use crate::job::waiting::wait_until;
use crate::os;

/// How long a launcher is given to end, before each harder way of asking.
const GRACE: Duration = Duration::from_secs(3);
const MOST_OUTPUT: u64 = 16 << 10;

/// Dropping it leaves no process and no file.
pub struct Running {
    pub folder: Folder,
    size: usize,
    launcher: Child,
    began: SystemTime,
    /// The guards keep the time. This is for when they are gone too, or never came.
    patience: Duration,
    silent_for: Duration,
    over_for: Duration,
    last_look: Instant,
    /// How many results there were at the last look, and since the output was last passed over.
    progress: usize,
    old_output: [u64; 2],
}

impl Running {
    pub fn launch(
        launcher: &Launcher,
        tasks: &[Task],
        mut conduct: Conduct,
        library: &Library,
    ) -> Result<Self> {
        let size = tasks[0].case.size;
        conduct.yields |= launcher.is_crowded(size);
        conduct.is_excused = tasks.iter().all(|task| may_fail(&task.case, library));
        // Other hosts are likelier to see the current folder.
        let folder = Folder::create_in(Path::new("."))
            .or_else(|_| Folder::create_in(&std::env::temp_dir()))?;
        let spawn = || -> Result<Child> {
            folder.put(ORDERS, &Orders::new(tasks, conduct, library.clone()))?;
            let output = File::options().append(true).create(true).open(folder.0.join("output"))?;
            let mut command = launcher.command(size);
            command.arg(std::env::current_exe()?).arg("job").arg(&folder.0);
            command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
            Ok(os::in_own_group(&mut command).spawn()?)
        };
        let began = SystemTime::now();
        let child = spawn().inspect_err(|_| folder.remove());
        Ok(Self {
            launcher: child.with_context(|| format!("cannot start a job with `{launcher}`"))?,
            began,
            folder,
            size,
            patience: conduct.setup_timeout() * 2 + GRACE,
            silent_for: Duration::ZERO,
            over_for: Duration::ZERO,
            last_look: Instant::now(),
            progress: 0,
            old_output: [0; 2],
        })
    }

    fn has_exited(&mut self) -> bool {
        !matches!(self.launcher.try_wait(), Ok(None))
    }

    /// `progress` is how many results the job has had.
    pub fn is_over(&mut self, progress: usize) -> bool {
        let passed =
            std::mem::replace(&mut self.last_look, Instant::now()).elapsed().min(GRACE / 6);
        self.silent_for += passed;
        if std::mem::replace(&mut self.progress, progress) != progress {
            self.silent_for = Duration::ZERO;
            // What was printed two looks ago came before the case that is running now.
            self.old_output = [self.old_output[1], self.output_length()];
        }
        // The ranks allow themselves more time to judge a case.
        if self.silent_for > self.patience / 2
            && let Some(position) = self.folder.position(0)
        {
            self.patience = self.patience.max(position.timeout * 2);
        }
        if self.folder.is_stopped() || (0..self.size).all(|rank| self.folder.has_ended(rank)) {
            self.over_for += passed;
        }
        let is_over = self.has_exited() || self.over_for > GRACE || self.silent_for > self.patience;
        if is_over {
            self.end();
        }
        is_over
    }

    pub fn end(&mut self) {
        self.folder.stop();
        for signal in [libc::SIGTERM, libc::SIGKILL] {
            if !self.has_exited() {
                os::signal_group(&self.launcher, signal);
                wait_until(GRACE, || self.has_exited());
            }
        }
    }

    /// `None` if no rank has left any sign that it ran.
    pub fn remains(&self) -> Option<Vec<Remains>> {
        let folder = &self.folder;
        let mut ranks: Vec<_> = (0..self.size).map(|rank| folder.remains(rank)).collect();
        let has_run = folder.get::<()>(RECEIPT).is_some();
        if has_run && self.silent_for > self.patience {
            ranks[0].ending = Some(Ending::TimedOut(self.patience));
        }
        has_run.then_some(ranks)
    }

    /// A suite's known crashes would otherwise fill a container's `/dev/shm`. A file that is older
    /// than the job is someone else's.
    fn remove_segments(&self) {
        let birth = |path: &Path| path.metadata().and_then(|it| it.created()).ok();
        for path in self.folder.get::<Vec<PathBuf>>(SEGMENTS).unwrap_or_default() {
            if birth(&path).is_some_and(|birth| birth > self.began) {
                std::fs::remove_file(path).ok();
            }
        }
    }

    fn output_length(&self) -> u64 {
        self.folder.0.join("output").metadata().map_or(0, |it| it.len())
    }

    /// What the launcher and the ranks have printed lately. It is only ever shown to the reader.
    pub fn output(&self) -> Option<String> {
        let start = self.old_output[0].max(self.output_length().saturating_sub(MOST_OUTPUT));
        let mut file = File::open(self.folder.0.join("output")).ok()?;
        let mut bytes = Vec::new();
        file.seek(SeekFrom::Start(start)).ok()?;
        file.take(MOST_OUTPUT).read_to_end(&mut bytes).ok()?;
        let text = String::from_utf8_lossy(&bytes).replace('\0', "");
        let lines: Vec<_> = text
            .lines()
            .take_while(|it| !it.contains(LAST_LINE))
            .filter(|it| it.contains(char::is_alphanumeric))
            .collect();
        (!lines.is_empty()).then(|| format!("the job's output:\n{}", lines.join("\n")))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.end();
        self.remove_segments();
        self.folder.remove();
    }
}
