//! `runner test`: launches the jobs itself, and survives crashes and hangs.

use std::process::ExitCode;

use anyhow::Result;

use crate::job::options::Options;
use crate::job::results::{Results, own_name};
use crate::mpi;
use crate::suite::{self, Launcher, Suite};

#[derive(clap::Args)]
#[group(id = "test")]
pub struct Args {
    /// The world sizes
    #[arg(short = 'n', value_name = "RANKS", value_delimiter = ',', default_value = "1,2,4", value_parser = super::world_size)]
    sizes: Vec<usize>,
    /// A command to which `-n N runner ...` is appended [default: the library's own; srun inside a
    /// Slurm allocation]
    #[arg(long, value_name = "COMMAND")]
    launcher: Option<String>,
    /// How many jobs may run at once [default: up to 4, as the cores allow; 1 with `--launcher`, in
    /// a Slurm allocation, and for specs that read counters]
    #[arg(short, long, value_name = "N")]
    jobs: Option<std::num::NonZeroUsize>,
    #[command(flatten)]
    options: Options,
}

pub fn run(Args { mut sizes, launcher: given, jobs, options }: Args) -> Result<ExitCode> {
    mpi::check_headers()?;
    sizes.sort_unstable();
    sizes.dedup();
    let specs = options.load()?;
    let mut results = Results::new(&options)?;
    let mut launcher = Launcher::new(given.as_deref(), &results.library)?;
    // Another job's traffic shows in the machine's counters, and its load in the library's timers.
    let measures = specs.iter().flat_map(|it| &it.phases).any(|it| !it.watch.probes.is_empty());
    launcher.jobs = match jobs {
        Some(jobs) => jobs.get(),
        None if measures => 1,
        None => launcher.room_for(sizes[sizes.len() - 1]),
    };
    let mut chosen = Vec::new();
    for size in sizes {
        chosen.extend(options.selection.choose(&specs, size)?);
    }
    options.selection.ensure_any(!chosen.is_empty())?;
    let unfinished = suite::check(&chosen)?;

    let name = own_name();
    let mut rerun = vec![&name, "test", "-n", "{ranks}"];
    rerun.extend(given.iter().flat_map(|launcher| ["--launcher", launcher]));
    let cases = chosen.iter().map(|chosen| chosen.cases.len()).sum();
    results.start(&options, cases, &rerun, vec![("--launcher".to_owned(), launcher.to_string())]);
    unfinished.into_iter().for_each(|note| results.note(note));
    chosen.iter().for_each(|chosen| results.announce(chosen, true));
    let outcome = Suite::new(&options, &launcher, &mut results, &chosen).run();
    // What has run is reported, whatever ended the run.
    let code = results.finish();
    outcome.and(code)
}
