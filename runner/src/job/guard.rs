//! The process of a rank that watches its worker, and never calls MPI.

use std::io::{PipeReader, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use mpispec::diagnostic::Diagnostic;

use super::clock::{Clock, is_shortened};
use super::folder::{Ending, Folder, Seat};
use super::launched::Launched;
use super::options::Conduct;
use super::position::{Position, Stage};
use super::seating::Greeting;
use super::waiting::{TICK, wait_until};
use super::worker::{self, Work};
use crate::os;

/// How often a guard looks. Those of a large job would together take time from the workers, if
/// they shared a few cores. Only rank 0's has news to pass on.
fn interval(Launched { rank, size, .. }: Launched) -> Duration {
    TICK * if rank == 0 { 1 } else { (size / 8).clamp(1, 8) as u32 }
}

/// Dropping it kills the worker.
pub struct Guard {
    worker: os::Forked,
    greeting: Receiver<(usize, Greeting)>,
    conduct: Conduct,
    pub position: Position,
    interval: Duration,
    last_look: Instant,
    clock: Clock,
    /// The job's, at the last look.
    pulse: u64,
}

pub enum Start {
    Seated(Seat),
    /// Nothing can run. Every rank has the same reason.
    Refused {
        rank: usize,
        reason: Diagnostic,
    },
    Failed(Ending),
}

impl Guard {
    /// Call it before the runner starts any thread.
    pub fn spawn(work: &Work) -> Result<Self> {
        let (reader, writer) = std::io::pipe()?;
        os::defer_interrupts();
        // A library may start a thread as it loads, as UCX does, which takes locks while it sets up.
        wait_until(Duration::from_secs(2), os::are_other_threads_asleep);
        let Some(worker) = os::fork().context("cannot start the rank's second process")? else {
            std::process::exit(worker::run(work, writer));
        };
        Ok(Self {
            worker,
            greeting: listen(reader),
            conduct: work.conduct(),
            position: Position { timeout: work.conduct().setup_timeout(), ..Position::default() },
            interval: interval(Launched::get()),
            last_look: Instant::now(),
            clock: Clock::default(),
            pulse: 0,
        })
    }

    /// Waits for MPI to start. `folder` is the job's, if it has one yet.
    pub fn start(&mut self, folder: Option<&Folder>) -> Start {
        loop {
            let ending = self.look(Duration::ZERO, folder);
            match self.greeting.recv_timeout(self.interval) {
                Ok((_, Ok(seat))) => return Start::Seated(seat),
                Ok((rank, Err(reason))) => {
                    // The launcher has less to say about ranks that have finalized.
                    while ending.is_none() && self.look(TICK, None).is_none() {}
                    return Start::Refused { rank, reason };
                }
                Err(mpsc::RecvTimeoutError::Disconnected) => std::thread::sleep(TICK / 10),
                Err(mpsc::RecvTimeoutError::Timeout) => {}
            }
            if let Some(ending) = ending {
                return Start::Failed(ending);
            }
        }
    }

    /// Calls `meanwhile` now and then until the worker has ended or must end, and records how.
    pub fn watch(&mut self, seat: &Seat, mut meanwhile: impl FnMut()) -> Ending {
        let Seat { rank, folder, .. } = seat;
        let mut ending = loop {
            let ending = self.look(self.interval, Some(folder));
            // A verdict on time counts only if the worker has not moved on since the last look.
            self.follow(seat);
            match ending {
                Some(Ending::TimedOut(_) | Ending::Stalled | Ending::Stranded)
                    if self.overdue().is_none() => {}
                Some(ending) => break ending,
                None => meanwhile(),
            }
        };
        if ending == Ending::Exited(0) && self.position.stage == Stage::Done {
            ending = Ending::Finished;
        }
        // If it were killed now, its peers could crash before their guards have looked.
        self.worker.signal(libc::SIGSTOP);
        folder.put_ending(*rank, ending, &self.position);
        if ending != Ending::Finished {
            folder.stop();
        }
        ending
    }

    /// The libraries' destructors are the worker's to run: here they would only cost time.
    pub fn exit(self, status: i32) -> ! {
        drop(self);
        std::io::stdout().flush().ok();
        os::exit_at_once(status)
    }

    fn follow(&mut self, Seat { rank, folder, .. }: &Seat) {
        let Some(mut position) = folder.position(*rank) else { return };
        if position.timeout.is_zero() {
            position.timeout = self.conduct.setup_timeout();
        }
        let is_shortened = is_shortened(&position, &self.conduct);
        if position.turn != self.position.turn {
            self.clock = Clock::default();
        } else if position.ops != self.position.ops {
            self.clock.note_own_op();
            if is_shortened {
                folder.beat();
            }
        }
        if is_shortened && std::mem::replace(&mut self.pulse, folder.pulse()) != self.pulse {
            self.clock.note_any_op();
        }
        self.position = Position { is_at_work: self.clock.is_at_work(&position), ..position };
    }

    fn overdue(&self) -> Option<Ending> {
        self.clock.overdue(&self.position, &self.conduct)
    }

    fn look(&mut self, wait: Duration, folder: Option<&Folder>) -> Option<Ending> {
        let wait = if self.worker.status().is_some() { Duration::ZERO } else { wait };
        if os::pause(wait) {
            return Some(Ending::Interrupted);
        }
        if let Some(status) = self.worker.status() {
            return Some(match status.signal() {
                Some(signal) if os::is_interrupt(signal) && os::pause(TICK) => Ending::Interrupted,
                Some(signal) => Ending::Signal(signal),
                None => Ending::Exited(status.code().unwrap_or(1)),
            });
        }
        // Time for which the whole job was suspended does not count.
        let passed =
            std::mem::replace(&mut self.last_look, Instant::now()).elapsed().min(TICK * 10);
        self.clock.advance(passed, &self.position);
        self.overdue().or_else(|| folder.is_some_and(Folder::is_stopped).then_some(Ending::Stopped))
    }
}

fn listen(mut pipe: PipeReader) -> Receiver<(usize, Greeting)> {
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let (mut bytes, mut piece) = (Vec::new(), [0; 4096]);
        while let Ok(length @ 1..) = pipe.read(&mut piece) {
            bytes.extend(&piece[..length]);
            if let Ok(greeting) = postcard::from_bytes(&bytes) {
                return drop(sender.send(greeting));
            }
        }
    });
    receiver
}
