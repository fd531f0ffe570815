//! What the launcher has told this process, before MPI can be asked.

use std::process::ExitCode;
use std::sync::LazyLock;
use std::time::Duration;

use mpispec::diagnostic::Diagnostic;

/// Each launcher's variables for the rank, the size and the rank on its host. Slurm's come last,
/// since an `mpirun` inside an allocation inherits them.
const VARIABLES: [[&str; 3]; 3] = [
    ["OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK"],
    ["PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID"],
    ["SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID"],
];

#[derive(Clone, Copy)]
pub struct Launched {
    pub rank: usize,
    pub size: usize,
    is_first_on_host: bool,
}

fn number(variable: &str) -> Option<usize> {
    std::env::var(variable).ok()?.parse().ok()
}

impl Launched {
    /// Under no launcher, or an unknown one, every process takes itself for the only one.
    pub fn get() -> Self {
        let read = |[rank, size, local]: [&str; 3]| {
            let (rank, size) = (number(rank)?, number(size).filter(|size| *size > 0)?);
            Some(Self { rank, size, is_first_on_host: number(local).unwrap_or(rank) == 0 })
        };
        let alone = Self { rank: 0, size: 1, is_first_on_host: true };
        VARIABLES.into_iter().find_map(read).unwrap_or(alone)
    }

    /// Refuses a world that is not the one that was launched.
    pub fn check_world(size: usize, wanted: usize) -> Result<(), Diagnostic> {
        if size == wanted {
            return Ok(());
        }
        Err(wrong_launcher(&format!("{wanted} ranks were launched, but MPI_COMM_WORLD has {size}")))
    }

    /// For when `MPI_Init` has failed, as MPICH 5's does under Open MPI's launcher.
    pub fn check_vendor() -> Result<(), Diagnostic> {
        match is_under_open_mpi() && crate::mpi::identify().name != "Open MPI" {
            true => Err(wrong_launcher("MPI_Init fails under Open MPI's launcher")),
            false => Ok(()),
        }
    }

    /// For an error that every rank has: rank 0 prints it.
    pub fn refuse(self, print: impl FnOnce()) -> ExitCode {
        match self.rank {
            0 => print(),
            // The first rank to fail makes the launcher kill the others, spoken or not.
            _ => std::thread::sleep(Duration::from_secs(1)),
        }
        ExitCode::from(2)
    }

    /// For an error that may be this host's alone.
    pub fn refuse_for_host(self, print: impl FnOnce()) -> ExitCode {
        Self { rank: usize::from(!self.is_first_on_host), ..self }.refuse(print)
    }
}

fn is_under_open_mpi() -> bool {
    number(VARIABLES[0][1]).is_some()
}

/// Open MPI 5's launcher drops what it has not yet forwarded when a rank exits with an error.
pub fn let_output_drain() {
    if is_under_open_mpi() {
        std::thread::sleep(Duration::from_millis(300));
    }
}

/// MPICH's launcher kills all ranks when the socket of an unfinalized one closes, and then often
/// exits with 9. This gives the others that long to exit with their own status.
pub fn let_others_exit(longest: Duration) {
    if let Some(socket) = number("PMI_FD").and_then(|it| u16::try_from(it).ok()) {
        crate::os::keep_open(socket.into(), longest);
    }
}

/// How long a waiting rank may sleep without the job noticing, given how many share its core.
pub fn harmless_sleep() -> Duration {
    static SLEEP: LazyLock<Duration> = LazyLock::new(|| {
        let on_host = number("OMPI_COMM_WORLD_LOCAL_SIZE").or_else(|| number("MPI_LOCALNRANKS"));
        Duration::from_micros(100) * (on_host.unwrap_or(0) / cores()).min(30) as u32
    });
    *SLEEP
}

/// Open MPI's ranks wait in `MPI_Init` and `MPI_Finalize` by waking every 0.1 ms. Where many share a
/// core, that takes a fifth of the time from those that they wait for, so they sleep longer in `call`.
pub fn with_longer_sleeps<T>(call: impl FnOnce() -> T) -> T {
    crate::os::allow_oversleeping(harmless_sleep());
    let result = call();
    crate::os::allow_oversleeping(Duration::ZERO);
    result
}

/// In `MPI_Finalize`, PMIx sends its launcher two short messages in a row, and TCP holds the second
/// back for 40 ms. This spares a job that wait. No message between ranks takes that connection.
pub fn hasten_farewell() {
    let address = |uri: String| uri.split_once(";tcp4://")?.1.parse().ok();
    if let Some(launcher) = std::env::var("PMIX_SERVER_URI2").ok().and_then(address) {
        crate::os::send_without_delay(launcher);
    }
}

fn wrong_launcher(symptom: &str) -> Diagnostic {
    Diagnostic::new(format!("{symptom}: the launcher is not {}'s", crate::mpi::identify()))
        .hint("use the `mpirun` that came with this library; `runner test` finds it by itself")
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Whether MPICH's launcher has put more ranks on this host than it has cores.
pub fn is_crowded() -> bool {
    number("MPI_LOCALNRANKS").is_some_and(|ranks| ranks > cores())
}
