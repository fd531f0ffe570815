//! MPI's start and end, and the runner's own messages.

use std::ffi::{c_int, c_void};

use anyhow::{Result, bail};

use super::ErrorCode;

unsafe extern "C" {
    fn mpispec_init(rank: *mut c_int, size: *mut c_int) -> c_int;
    fn mpispec_finalize() -> c_int;
    safe fn mpispec_yield_when_idle();
    fn mpispec_has_message(source: c_int) -> c_int;
    fn mpispec_exchange(
        out: *const c_void,
        out_bytes: c_int,
        dest: c_int,
        into: *mut c_void,
        into_bytes: c_int,
        source: c_int,
    ) -> c_int;
}

/// MPI is initialised. Dropping this does not finalize it, since that could hang.
pub struct Session {
    pub rank: usize,
    pub size: usize,
}

impl Session {
    /// Call it once, before any thread is started.
    pub fn start(env: &[(String, String)], yields: bool) -> Result<Self> {
        if yields {
            mpispec_yield_when_idle();
        }
        for (name, value) in env {
            // SAFETY: the process has no other thread yet that could read the environment.
            unsafe { std::env::set_var(name, value) };
        }
        super::qmpi::register();
        let (mut rank, mut size) = (0, 0);
        // SAFETY: both are places for one `int`.
        check("MPI_Init_thread", unsafe { mpispec_init(&mut rank, &mut size) })?;
        Ok(Self { rank: rank as usize, size: size as usize })
    }

    pub fn finalize(&self) -> Result<()> {
        // SAFETY: it takes no argument, and MPI is initialised.
        if unsafe { mpispec_finalize() } != 0 {
            bail!("MPI_Finalize failed");
        }
        Ok(())
    }

    /// Whether `exchange` has something to receive from that rank.
    pub fn has_message(&self, source: usize) -> bool {
        // SAFETY: it takes one integer, and MPI is initialised.
        unsafe { mpispec_has_message(source as c_int) != 0 }
    }

    /// Sends and receives at once, on the runner's private communicator. Each is under 2 GiB.
    pub fn exchange(
        &self,
        out: Option<(usize, &[u8])>,
        into: Option<(usize, &mut [u8])>,
    ) -> Result<()> {
        let (dest, out) = out.map_or((-1, &[][..]), |(dest, out)| (dest as c_int, out));
        let (source, into) =
            into.map_or((-1, &mut [][..]), |(source, into)| (source as c_int, into));
        let (out_bytes, into_bytes) = (out.len().try_into()?, into.len().try_into()?);
        // SAFETY: each pointer goes with its slice's own length, and the call blocks until done.
        let code = unsafe {
            mpispec_exchange(
                out.as_ptr().cast(),
                out_bytes,
                dest,
                into.as_mut_ptr().cast(),
                into_bytes,
                source,
            )
        };
        check("a message of the runner's own", code)
    }
}

fn check(what: &str, code: c_int) -> Result<()> {
    ErrorCode::of(code.into()).map_or(Ok(()), |error| bail!("{what} failed with {error}"))
}
