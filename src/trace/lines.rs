//! The lines that each process wrote, recovered from a log that `mpirun` may have tagged.
//!
//! `--tag-output` puts `[job,rank]<stderr>:` before every line, and before every block that it
//! reads from a process. A block can end anywhere, so a line's pieces may lie far apart.

use std::collections::BTreeMap;
use std::io::{self, BufRead, Read};
use std::ops::Range;

use memchr::memmem::Finder;

use super::format::parse_integer;

const LONGEST_LINE: usize = 16 << 20;
const LONGEST_JOB_NAME: usize = 300;

pub struct Line<'a> {
    /// Where it begins, from 1.
    pub number: u64,
    /// The rank in `mpirun`'s tag.
    pub process: Option<u32>,
    pub text: &'a [u8],
}

/// A rank, and whether this is its standard error.
type Stream = (u32, bool);

struct Unfinished {
    number: u64,
    /// Open MPI 5 ends its tags with a space.
    padded: bool,
    text: Vec<u8>,
}

pub struct Lines<R> {
    reader: R,
    tag_middle: Finder<'static>,
    raw: Vec<u8>,
    /// Lines read so far.
    pub count: u64,
    /// The tag at the start of what is left of `raw`.
    next_tag: Option<(Stream, Range<usize>)>,
    unfinished: BTreeMap<Stream, Unfinished>,
    joined: Vec<u8>,
}

/// Where [`Lines::advance`] left a line.
enum Found {
    Raw(Option<u32>, Range<usize>),
    Joined(u32, Unfinished),
}

impl<R: BufRead> Lines<R> {
    pub fn new(reader: R) -> Self {
        Self {
            reader,
            tag_middle: Finder::new("]<std"),
            raw: Vec::new(),
            count: 0,
            next_tag: None,
            unfinished: BTreeMap::new(),
            joined: Vec::new(),
        }
    }

    pub fn next_line(&mut self) -> io::Result<Option<Line<'_>>> {
        Ok(self.advance()?.map(|found| match found {
            Found::Raw(process, span) => {
                Line { number: self.count, process, text: &self.raw[span] }
            }
            Found::Joined(rank, Unfinished { number, text, .. }) => {
                self.joined = text;
                Line { number, process: Some(rank), text: &self.joined }
            }
        }))
    }

    fn advance(&mut self) -> io::Result<Option<Found>> {
        loop {
            let Some((stream, tag)) = self.next_tag.take() else {
                if !self.read()? {
                    let left = self.unfinished.pop_first();
                    return Ok(left.map(|((rank, _), line)| Found::Joined(rank, line)));
                }
                self.next_tag = self.find_tag(0);
                match self.next_tag.as_ref().map_or(self.raw.len(), |(_, tag)| tag.start) {
                    0 => continue,
                    end => return Ok(Some(Found::Raw(None, 0..end))),
                }
            };
            self.next_tag = self.find_tag(tag.end);
            let piece = tag.end..self.next_tag.as_ref().map_or(self.raw.len(), |(_, t)| t.start);
            let ends_line = self.next_tag.is_none();
            if ends_line && !self.unfinished.contains_key(&stream) {
                return Ok(Some(Found::Raw(Some(stream.0), piece)));
            }
            let piece = &self.raw[piece];
            let mut line = self.unfinished.remove(&stream).unwrap_or_else(|| Unfinished {
                number: self.count,
                padded: piece.starts_with(b" "),
                text: Vec::new(),
            });
            line.text.extend(piece.strip_prefix(b" ").filter(|_| line.padded).unwrap_or(piece));
            check_length(&line.text)?;
            if ends_line {
                return Ok(Some(Found::Joined(stream.0, line)));
            }
            self.unfinished.insert(stream, line);
        }
    }

    fn read(&mut self) -> io::Result<bool> {
        self.raw.clear();
        let read =
            (&mut self.reader).take(LONGEST_LINE as u64 + 1).read_until(b'\n', &mut self.raw);
        self.count += 1;
        check_length(&self.raw)?;
        Ok(read? > 0)
    }

    fn find_tag(&self, from: usize) -> Option<(Stream, Range<usize>)> {
        self.tag_middle.find_iter(&self.raw[from..]).find_map(|at| {
            let close = from + at;
            let end = close + b"]<stderr>:".len();
            let is_stderr = match self.raw.get(close..end)? {
                b"]<stderr>:" => true,
                b"]<stdout>:" => false,
                _ => return None,
            };
            let earliest = from.max(close.saturating_sub(LONGEST_JOB_NAME));
            let start = earliest + self.raw[earliest..close].iter().rposition(|&b| b == b'[')?;
            let rank = self.raw[start..close].rsplit(|&b| b == b',').next()?;
            Some(((parse_integer(rank)?, is_stderr), start..end))
        })
    }
}

fn check_length(line: &[u8]) -> io::Result<()> {
    if line.len() > LONGEST_LINE {
        return Err(io::Error::other(format!("a line is longer than {} MiB", LONGEST_LINE >> 20)));
    }
    Ok(())
}
