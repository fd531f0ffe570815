//! Records that move to a temporary file once there are too many to hold.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::problem::{Problem, Result};

const MOST_HELD: usize = 2 << 20;
const CHUNK: usize = 8 << 10;

#[derive(Default)]
pub struct Spool {
    held: usize,
    /// It has no name, so it goes with the process.
    file: Option<File>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Chunk {
    Held(Box<[u8]>),
    Stored { start: u64, length: usize },
}

impl Chunk {
    pub fn len(&self) -> usize {
        match self {
            Self::Held(bytes) => bytes.len(),
            Self::Stored { length, .. } => *length,
        }
    }
}

impl Spool {
    /// A full disk costs memory, and no verdict.
    pub fn keep(&mut self, bytes: Vec<u8>) -> Chunk {
        let stored = (self.held + bytes.len() > MOST_HELD).then(|| self.store(&bytes).ok());
        stored.flatten().unwrap_or_else(|| {
            self.held += bytes.len();
            Chunk::Held(bytes.into())
        })
    }

    fn store(&mut self, bytes: &[u8]) -> io::Result<Chunk> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?),
        };
        let start = file.seek(SeekFrom::End(0))?;
        file.write_all(bytes).map(|()| Chunk::Stored { start, length: bytes.len() })
    }

    pub fn read<'a>(&self, chunk: &'a Chunk) -> Result<Cow<'a, [u8]>> {
        let (start, mut bytes) = match *chunk {
            Chunk::Held(ref bytes) => return Ok(Cow::Borrowed(bytes)),
            Chunk::Stored { start, length } => (start, vec![0; length]),
        };
        let mut file = self.file.as_ref().expect("a chunk was stored");
        file.seek(SeekFrom::Start(start))
            .and_then(|_| file.read_exact(&mut bytes))
            .map_err(unreadable)?;
        Ok(bytes.into())
    }
}

pub fn unreadable(error: impl std::fmt::Display) -> Problem {
    Problem::new(format!("cannot read back the record of one-sided accesses: {error}"))
}

/// A series of records, in chunks that each hold whole ones.
#[derive(Default)]
pub struct Reel {
    pub chunks: Vec<Chunk>,
    tail: Vec<u8>,
}

impl Reel {
    pub fn push(&mut self, record: &impl Serialize, spool: &mut Spool) {
        self.push_with(record, [&[], &[]], spool);
    }

    /// The record must tell its reader how many `bytes` follow it.
    #[inline]
    pub fn push_with(&mut self, record: &impl Serialize, bytes: [&[u8]; 2], spool: &mut Spool) {
        postcard::to_io(record, &mut self.tail).expect("a record has a plain shape");
        bytes.iter().for_each(|bytes| self.tail.extend_from_slice(bytes));
        // Chunks grow with their number, so that their list stays short.
        if self.tail.len() >= CHUNK + 8 * self.chunks.len() {
            self.seal(spool);
        }
    }

    pub fn seal(&mut self, spool: &mut Spool) {
        if !self.tail.is_empty() {
            self.chunks.push(spool.keep(std::mem::take(&mut self.tail)));
        }
    }
}

/// Reads the records of a reel's chunks.
pub struct Cursor<'a> {
    spool: &'a Spool,
    chunks: std::slice::Iter<'a, Chunk>,
    bytes: Cow<'a, [u8]>,
    at: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(spool: &'a Spool, chunks: &'a [Chunk]) -> Self {
        Self { spool, chunks: chunks.iter(), bytes: Cow::default(), at: 0 }
    }

    #[inline]
    pub fn take<T: DeserializeOwned>(&mut self) -> Result<Option<T>> {
        if self.at == self.bytes.len() {
            let Some(chunk) = self.chunks.next() else { return Ok(None) };
            (self.bytes, self.at) = (self.spool.read(chunk)?, 0);
        }
        let (record, rest) =
            postcard::take_from_bytes(&self.bytes[self.at..]).map_err(unreadable)?;
        self.at = self.bytes.len() - rest.len();
        Ok(Some(record))
    }

    /// Those that follow the last record.
    #[inline]
    pub fn take_bytes(&mut self, length: usize) -> Result<&[u8]> {
        let bytes =
            self.bytes[self.at..].get(..length).ok_or_else(|| unreadable("it is cut short"))?;
        self.at += length;
        Ok(bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_disk_loses_nothing() {
        let full = File::options().write(true).open("/dev/full").unwrap();
        let mut spool = Spool { held: MOST_HELD, file: Some(full) };
        let chunk = spool.keep(vec![1, 2, 3]);
        assert_eq!(*spool.read(&chunk).unwrap(), [1, 2, 3]);
    }

    #[test]
    fn a_record_that_is_gone_is_an_error() {
        let mut spool = Spool { held: MOST_HELD, file: None };
        let chunk = spool.keep(vec![1, 2, 3]);
        assert_eq!(*spool.read(&chunk).unwrap(), [1, 2, 3]);
        spool.file.as_ref().unwrap().set_len(2).unwrap();
        assert!(spool.read(&chunk).unwrap_err().message().starts_with("cannot read back"));
    }
}
