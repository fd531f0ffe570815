//! A barrier that sends no message, so that no counter can see it.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use crate::job::Coordinator;
use crate::mpi::pvars::progress;

/// Each rank appends a byte to one file, and waits until all have.
pub struct Fence {
    file: File,
    ranks: u64,
    /// How often this rank has arrived.
    rounds: u64,
}

/// The same for all processes of one running kernel.
fn kernel() -> String {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default()
}

/// The same for the processes that share network devices.
pub fn host() -> String {
    format!("{}{}", kernel(), fs::read_link("/proc/self/ns/net").unwrap_or_default().display())
}

impl Fence {
    /// All ranks call it. There is no fence unless all can open the file under one kernel: a network
    /// file system neither appends atomically nor keeps off the network.
    pub fn build(coordinator: &Coordinator) -> Result<Option<Self>> {
        let made = (coordinator.rank() == 0).then(|| tempfile::NamedTempFile::new().ok()).flatten();
        let offer = made.as_ref().map(|file| (file.path().to_owned(), kernel()));
        let offer = coordinator.share::<(PathBuf, String)>(offer)?.pop();
        let offer = offer.map(|(_, offer)| offer).filter(|(_, theirs)| *theirs == kernel());
        let file = offer.and_then(|(path, _)| File::options().append(true).open(path).ok());
        let all_have_it = coordinator.share(file.is_none().then_some(()))?.is_empty();
        let ranks = coordinator.size() as u64;
        Ok(file.filter(|_| all_have_it).map(|file| Self { file, ranks, rounds: 0 }))
    }

    /// Lets the others pass this round without waiting for them.
    pub fn arrive(&mut self) -> Result<()> {
        self.rounds += 1;
        Ok(self.file.write_all(&[0])?)
    }

    /// While MPI runs, other ranks may need this one to make progress.
    pub fn wait(&mut self, mpi_runs: bool) -> Result<()> {
        const EAGER_POLLS: usize = 200;
        self.arrive()?;
        let mut polls = 0;
        while self.file.metadata()?.len() < self.rounds * self.ranks {
            if mpi_runs {
                progress();
            }
            polls += 1;
            match polls < EAGER_POLLS {
                true => std::thread::yield_now(),
                false => std::thread::sleep(Duration::from_micros(200)),
            }
        }
        Ok(())
    }
}
