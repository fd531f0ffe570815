//! The files through which a job speaks when MPI no longer can.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Context, Result};
use mpispec::diagnostic::Diagnostic;
use mpispec::judge::RankOutcome;
use mpispec::report::event::CaseResult;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::position::{self, Position};
use super::waiting::wait_until;

/// What rank 0 writes to the journal.
#[derive(Serialize, Deserialize)]
pub enum Entry {
    /// The next case's result, before `[[known]]` is applied.
    Result(Box<CaseResult>),
    Note(String),
    /// The last case left the library in an unknown state, so no other follows.
    Tainted,
    Refused(Diagnostic),
}

/// What a worker has to say and may not be able to send.
#[derive(Clone, Serialize, Deserialize)]
pub enum Word {
    Outcome(RankOutcome),
    /// The runner cannot go on, for this reason.
    Broke(String),
}

/// How a worker ended, as its guard saw it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    Finished,
    Exited(i32),
    Signal(i32),
    TimedOut(Duration),
    /// No rank began an op for the length of a shortened timeout.
    Stalled,
    /// It abandoned its case, and the others did not come.
    Stranded,
    /// Because of another rank.
    Stopped,
    /// By the launcher or the user.
    Interrupted,
}

/// All that one rank left behind.
#[derive(Clone)]
pub struct Remains {
    pub rank: usize,
    pub position: Position,
    /// `None` if the guard was killed too.
    pub ending: Option<Ending>,
    pub word: Option<Word>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Folder(pub PathBuf);

impl Folder {
    /// The caller removes it.
    pub fn create_in(parent: &Path) -> Result<Self> {
        let create = || -> io::Result<_> {
            let folder = tempfile::Builder::new().prefix(".mpispec-job-").tempdir_in(parent)?;
            for name in ["stop", "pulse", "journal"] {
                File::create(folder.path().join(name))?;
            }
            std::path::absolute(folder.keep())
        };
        let failed = || format!("cannot make a folder for the job in {}", parent.display());
        create().map(Self).with_context(failed)
    }

    pub fn exists(&self) -> bool {
        self.0.is_dir()
    }

    pub fn remove(&self) {
        // A guard may just be adding its last file.
        (0..3).find(|_| fs::remove_dir_all(&self.0).is_ok());
    }

    /// Asks every guard to stop its worker.
    pub fn stop(&self) {
        self.set_number("stop", 1);
    }

    pub fn is_stopped(&self) -> bool {
        self.number("stop") != Some(0)
    }

    /// Tells the other guards that this rank gets on.
    pub fn beat(&self) {
        self.set_number("pulse", self.pulse() + 1);
    }

    /// It changes with each `beat`.
    pub fn pulse(&self) -> u64 {
        self.number("pulse").unwrap_or(0)
    }

    /// The number is the file's length, which needs no block of a full disk.
    fn set_number(&self, name: &str, number: u64) {
        let file = File::options().write(true).open(self.0.join(name));
        file.and_then(|file| file.set_len(number)).ok();
    }

    fn number(&self, name: &str) -> Option<u64> {
        // Opening a file makes a network file system look again, which `stat` does not.
        Some(File::open(self.0.join(name)).ok()?.metadata().ok()?.len())
    }

    pub fn put(&self, name: &str, value: &impl Serialize) -> Result<()> {
        let mut draft = tempfile::NamedTempFile::new_in(&self.0)?;
        draft.write_all(&postcard::to_stdvec(value)?)?;
        draft.persist(self.0.join(name))?;
        Ok(())
    }

    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        postcard::from_bytes(&fs::read(self.0.join(name)).ok()?).ok()
    }

    pub fn journal(&self) -> Result<Journal> {
        Ok(Journal(File::options().append(true).open(self.0.join("journal"))?))
    }

    /// The whole entries from `offset` on, which it moves past them.
    pub fn read_journal(&self, offset: &mut u64) -> Result<Vec<Entry>> {
        let mut bytes = Vec::new();
        let mut file = File::open(self.0.join("journal")).context("the job's folder is gone")?;
        file.seek(SeekFrom::Start(*offset))?;
        file.read_to_end(&mut bytes)?;
        let (mut entries, mut rest) = (Vec::new(), &bytes[..]);
        while let Ok((body, after)) = postcard::take_from_bytes::<&[u8]>(rest) {
            entries.push(postcard::from_bytes(body).context("the job's journal is damaged")?);
            rest = after;
        }
        *offset += (bytes.len() - rest.len()) as u64;
        Ok(entries)
    }

    pub fn position(&self, rank: usize) -> Option<Position> {
        Position::decode(&fs::read(self.0.join(format!("{rank}.position"))).ok()?)
    }

    pub fn has_ended(&self, rank: usize) -> bool {
        self.0.join(format!("{rank}.end")).exists()
    }

    /// Returns once so many ranks have ended, or after `longest`.
    pub fn await_endings(&self, ranks: usize, longest: Duration) {
        let mut awaited = (0..ranks).peekable();
        wait_until(longest, || {
            while awaited.next_if(|rank| self.has_ended(*rank)).is_some() {}
            awaited.peek().is_none()
        });
    }

    pub fn put_ending(&self, rank: usize, ending: Ending, position: &Position) {
        // Without the file, the rank reads as killed, which is no pass.
        self.put(&format!("{rank}.end"), &(ending, position)).ok();
    }

    pub fn remains(&self, rank: usize) -> Remains {
        let (ending, position) = self.get(&format!("{rank}.end")).unzip();
        let position: Position = position.or_else(|| self.position(rank)).unwrap_or_default();
        let word = self.get::<(usize, Word)>(&format!("{rank}.word"));
        let word = word.filter(|(case, _)| *case == position.case).map(|(_, word)| word);
        Remains { rank, position, ending, word }
    }
}

pub struct Journal(File);

impl Journal {
    pub fn write(&mut self, entry: &Entry) -> Result<()> {
        let framed = postcard::to_stdvec(&postcard::to_stdvec(entry)?[..])?;
        self.0.write_all(&framed).context("cannot write to the job's folder")
    }
}

/// A rank's place in a job that has started.
#[derive(Clone, Serialize, Deserialize)]
pub struct Seat {
    pub rank: usize,
    pub size: usize,
    pub folder: Folder,
    /// If not, each rank has a folder of its own.
    pub is_shared: bool,
}

impl Seat {
    /// From now on the worker's position and words go to the folder.
    pub fn take(&self) -> Result<()> {
        TAKEN.get_or_init(|| self.clone());
        let path = self.folder.0.join(format!("{}.position", self.rank));
        File::create_new(&path)
            .and_then(|file| position::keep_in(&file))
            .with_context(|| format!("cannot keep a rank's position in {}", path.display()))
    }
}

static TAKEN: OnceLock<Seat> = OnceLock::new();

/// About the case that this worker is in.
pub fn leave_word(word: Word) -> Result<()> {
    let seat = TAKEN.get().context("this rank has no folder")?;
    seat.folder.put(&format!("{}.word", seat.rank), &(position::current_case(), word))
}
