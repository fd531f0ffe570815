//! The options that `mpirun runner` and `runner test` share.

use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use mpispec::spec::Spec;
use serde::{Deserialize, Serialize};

use crate::reporting::ReportArgs;
use crate::selection::Selection;

#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    pub selection: Selection,
    #[command(flatten)]
    pub report: ReportArgs,
    #[command(flatten)]
    pub conduct: Conduct,
    /// Stop at the first failure
    #[arg(long)]
    pub fail_fast: bool,
    /// A site's own [[known]] entries, each with a `spec`
    #[arg(long, value_name = "FILE")]
    pub known: Option<PathBuf>,
}

// How the ranks run their cases. As a doc comment, this would be the help of `runner test`.
#[derive(clap::Args, Clone, Copy, Serialize, Deserialize)]
pub struct Conduct {
    /// How long one case may take before it counts as a hang
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = seconds)]
    pub timeout: Duration,
    /// What default data is made from
    #[arg(long, default_value_t = 0)]
    pub seed: u64,
    /// Make MPICH give up its core while it waits [default: with more ranks than cores]
    #[arg(long = "yield", env = "MPISPEC_YIELD", value_parser = clap::builder::FalseyValueParser::new())]
    pub yields: bool,
    /// Every case of the job is `[[known]]` or advisory.
    #[arg(skip)]
    pub is_excused: bool,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.trim().parse().ok().filter(|seconds| (0.001..=1e9).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("a timeout is a number of seconds from 0.001 to 1e9")
}

impl Conduct {
    /// For `MPI_Init`, `MPI_Finalize` and the like, which take a while however small the cases are.
    pub fn setup_timeout(&self) -> Duration {
        self.timeout.max(Duration::from_secs(10))
    }

    /// How long ranks that may never come are waited for, so that they can say what they saw.
    pub fn grace(&self) -> Duration {
        Duration::from_millis(if self.is_excused { 200 } else { 1000 })
    }

    /// For a case whose `[[known]]` entry says that it hangs.
    pub fn known_hang_timeout(&self) -> Duration {
        (self.timeout / 120).max(Duration::from_millis(500)).min(self.timeout)
    }

    /// For a case that may well hang.
    pub fn short_timeout(&self) -> Duration {
        (self.timeout / 12).max(Duration::from_secs(2)).min(self.timeout)
    }
}

impl Options {
    pub fn load(&self) -> Result<Vec<Rc<Spec>>> {
        let mut specs = self.selection.load()?;
        if let Some(path) = &self.known {
            mpispec::spec::add_site_list(&mut specs, path, self.selection.limits())?;
        }
        Ok(specs)
    }
}
