//! The binding to Linux: processes, signals, sockets and shared memory.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::fs::File;
use std::io;
use std::mem::ManuallyDrop;
use std::net::{SocketAddr, TcpStream};
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::ptr::null_mut;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use libc::{SIG_BLOCK, SIG_UNBLOCK, SIGCHLD, SIGHUP, SIGINT, SIGKILL, SIGTERM, c_int};

const INTERRUPTS: [c_int; 3] = [SIGINT, SIGTERM, SIGHUP];

fn checked(code: c_int) -> io::Result<c_int> {
    if code < 0 { Err(io::Error::last_os_error()) } else { Ok(code) }
}

fn awaited_signals() -> libc::sigset_t {
    // SAFETY: all zeroes is the empty set, and the signals are valid.
    unsafe {
        let mut set = std::mem::zeroed();
        for signal in INTERRUPTS.into_iter().chain([SIGCHLD]) {
            libc::sigaddset(&mut set, signal);
        }
        set
    }
}

fn mask(how: c_int) {
    // SAFETY: the set is initialised, and the old one is not asked for.
    unsafe { libc::sigprocmask(how, &awaited_signals(), null_mut()) };
}

/// From now on, interrupts only show in `pause`. Call it while there is one thread.
pub fn defer_interrupts() {
    mask(SIG_BLOCK);
}

pub fn is_interrupt(signal: c_int) -> bool {
    INTERRUPTS.contains(&signal)
}

/// Sleeps until a child ends, at the longest. Returns whether the process was asked to stop.
pub fn pause(longest: Duration) -> bool {
    let time =
        libc::timespec { tv_sec: longest.as_secs() as _, tv_nsec: longest.subsec_nanos().into() };
    // SAFETY: the set and the time are initialised, and no details are asked for.
    is_interrupt(unsafe { libc::sigtimedwait(&awaited_signals(), null_mut(), &time) })
}

/// In a new process: it takes signals as usual, and gets `signal` when its parent ends.
fn follow_parent(signal: c_int) {
    mask(SIG_UNBLOCK);
    // SAFETY: this option takes one integer.
    unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, signal as libc::c_ulong) };
}

/// A forked copy of this process. Dropping it kills it.
pub struct Forked {
    id: libc::pid_t,
    status: Option<ExitStatus>,
}

/// Whether this thread is the only one that runs.
pub fn are_other_threads_asleep() -> bool {
    let threads = std::fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    let states = threads.filter_map(|it| std::fs::read_to_string(it.path().join("stat")).ok());
    states.filter(|stat| !stat.contains(") S ")).count() <= 1
}

/// Returns `None` in the copy, which does not outlive the original. Call it while other threads
/// are asleep.
pub fn fork() -> io::Result<Option<Forked>> {
    // SAFETY: idle threads hold no lock that the copy could never take.
    let id = checked(unsafe { libc::fork() })?;
    if id == 0 {
        follow_parent(SIGKILL);
    }
    Ok((id != 0).then(|| Forked { id, status: None }))
}

impl Forked {
    pub fn status(&mut self) -> Option<ExitStatus> {
        self.wait(libc::WNOHANG)
    }

    fn wait(&mut self, options: c_int) -> Option<ExitStatus> {
        let mut status = 0;
        // SAFETY: `status` is a place for one `int`.
        if self.status.is_none() && unsafe { libc::waitpid(self.id, &mut status, options) } > 0 {
            self.status = Some(ExitStatus::from_raw(status));
        }
        self.status
    }

    pub fn signal(&self, signal: c_int) {
        if self.status.is_none() {
            // SAFETY: it takes two integers. The child has not been reaped, so the id is its own.
            unsafe { libc::kill(self.id, signal) };
        }
    }
}

impl Drop for Forked {
    fn drop(&mut self) {
        self.signal(SIGKILL);
        self.wait(0);
    }
}

/// Ends the process without the destructors of its libraries.
pub fn exit_at_once(status: c_int) -> ! {
    // SAFETY: it takes one integer, and does not return.
    unsafe { libc::_exit(status) }
}

/// Keeps a socket open after this process has exited: until its peer closes it, at the `longest`.
pub fn keep_open(socket: RawFd, longest: Duration) {
    let mut hangup = libc::pollfd { fd: socket, events: 0, revents: 0 };
    // SAFETY: the copy only makes calls that are safe after a fork, on one valid `pollfd`.
    unsafe {
        if libc::fork() == 0 {
            // The launcher waits for the end of the output, of which it has passed on many copies.
            for other in (0..socket + 1024).filter(|it| *it != socket) {
                libc::close(other);
            }
            libc::poll(&mut hangup, 1, longest.as_millis() as c_int);
            libc::_exit(0);
        }
    }
}

/// The command will lead a process group, which Ctrl-C does not reach, and ends with this process.
pub fn in_own_group(command: &mut Command) -> &mut Command {
    // SAFETY: `follow_parent` only makes calls that are safe between fork and exec.
    unsafe {
        command.process_group(0).pre_exec(|| {
            follow_parent(SIGTERM);
            Ok(())
        })
    }
}

pub fn signal_group(leader: &std::process::Child, signal: c_int) {
    // SAFETY: it takes two integers.
    unsafe { libc::killpg(leader.id() as libc::pid_t, signal) };
}

/// Lets this thread's sleeps, and those of threads that it starts, end so much later. Zero is the
/// default.
pub fn allow_oversleeping(slack: Duration) {
    // SAFETY: this option takes one integer.
    unsafe { libc::prctl(libc::PR_SET_TIMERSLACK, slack.as_nanos() as libc::c_ulong) };
}

/// Turns off Nagle's algorithm on this process's TCP connections to one address.
pub fn send_without_delay(peer: SocketAddr) {
    let files = std::fs::read_dir("/proc/self/fd").into_iter().flatten().flatten();
    for file in files.filter_map(|it| it.file_name().to_str()?.parse().ok()) {
        // SAFETY: it is never closed here, and a file that is no socket only makes the calls fail.
        let connection = ManuallyDrop::new(unsafe { TcpStream::from_raw_fd(file) });
        if connection.peer_addr().is_ok_and(|address| address == peer) {
            connection.set_nodelay(true).ok();
        }
    }
}

/// Removes Rust's handlers for memory faults.
pub fn default_fault_signals() {
    for signal in [libc::SIGSEGV, libc::SIGBUS] {
        // SAFETY: the default action runs no code of this process.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
}

/// `Segmentation fault`
pub fn signal_name(signal: c_int) -> String {
    // SAFETY: `strsignal` returns a string for any number, which is copied at once.
    unsafe { CStr::from_ptr(libc::strsignal(signal)) }.to_string_lossy().into_owned()
}

/// The start of a file, as memory. What is stored there outlasts the process, however it ends.
pub fn map_words<const N: usize>(file: &File) -> io::Result<&'static [AtomicU64; N]> {
    use std::os::unix::fs::FileExt;
    // Real bytes, so that a full disk is an error here and no SIGBUS later.
    file.write_all_at([[0; 8]; N].as_flattened(), 0)?;
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: the kernel chooses the address, so nothing is replaced.
    let address =
        unsafe { libc::mmap(null_mut(), N * 8, access, libc::MAP_SHARED, file.as_raw_fd(), 0) };
    if address == libc::MAP_FAILED {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the mapping is aligned, long enough and never unmapped, and any bits are valid.
    Ok(unsafe { &*address.cast() })
}

/// The files of shared memory that this process has mapped.
pub fn mapped_segments() -> Vec<PathBuf> {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
    let names = maps.lines().filter_map(|line| Some(line.split_once(" /dev/shm/")?.1));
    names.map(|name| Path::new("/dev/shm").join(name)).collect()
}
