//! The runner's own messages between ranks.
//!
//! The library under test carries them but is not trusted: they are checksummed, and use nothing
//! but byte messages between two ranks. None may be sent while counters are measured.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::launched::harmless_sleep;
use crate::mpi::Session;

/// The most bytes of a value's first message, which has its length, its checksum and what fits.
const HEAD: usize = 8 << 10;
const PREFIX: usize = 12;

pub struct Coordinator {
    pub session: Session,
}

impl Coordinator {
    pub fn rank(&self) -> usize {
        self.session.rank
    }

    pub fn size(&self) -> usize {
        self.session.size
    }

    /// Sends a value to one rank while receiving one from another.
    pub fn exchange<T: Serialize + DeserializeOwned>(
        &self,
        out: Option<(usize, &T)>,
        source: Option<usize>,
    ) -> Result<Option<T>> {
        let sealed = out.map(|(dest, value)| seal(value).map(|bytes| (dest, bytes))).transpose()?;
        let mut bytes = vec![0; HEAD];
        let parts = sealed.as_ref().map(|(dest, it)| (*dest, it.split_at(HEAD.min(it.len()))));
        let head = parts.map(|(dest, (head, _))| (dest, head));
        self.session.exchange(head, source.map(|source| (source, &mut bytes[..])))?;
        let field = |at: usize| {
            u32::from_le_bytes([bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]])
        };
        let (length, length_again, checksum) = (field(0) as usize, !field(4) as usize, field(8));
        const DAMAGED: &str =
            "the library damaged a message of the runner's own, so no verdict can be trusted";
        ensure!(source.is_none() || length == length_again, DAMAGED);
        bytes.resize(HEAD.max(PREFIX + length), 0);
        let rest = parts.map(|(dest, (_, rest))| (dest, rest)).filter(|rest| !rest.1.is_empty());
        let room =
            source.map(|source| (source, &mut bytes[HEAD..])).filter(|room| !room.1.is_empty());
        self.session.exchange(rest, room)?;
        let body = &bytes[PREFIX..PREFIX + length];
        ensure!(source.is_none() || crc32fast::hash(body) == checksum, DAMAGED);
        source.map(|_| postcard::from_bytes(body).context(DAMAGED)).transpose()
    }

    /// The ranks below this one in a binomial tree, nearest first, and the one above.
    fn tree(&self) -> (impl DoubleEndedIterator<Item = usize>, Option<usize>) {
        let (rank, size) = (self.rank(), self.size());
        let levels = rank.trailing_zeros().min(size.next_power_of_two().ilog2());
        let children =
            (0..levels).map(move |level| rank + (1 << level)).filter(move |child| *child < size);
        (children, (rank > 0).then(|| rank & (rank - 1)))
    }

    /// On rank 0, the values of the ranks that have one, in rank order. Elsewhere nothing.
    pub fn gather<T: Serialize + DeserializeOwned>(
        &self,
        value: Option<T>,
    ) -> Result<Vec<(usize, T)>> {
        let (children, parent) = self.tree();
        let mut values: Vec<(usize, T)> =
            value.map(|value| (self.rank(), value)).into_iter().collect();
        for child in children {
            values
                .extend(self.exchange::<Vec<(usize, T)>>(None, Some(child))?.into_iter().flatten());
        }
        let Some(parent) = parent else { return Ok(values) };
        self.exchange(Some((parent, &values)), None).map(|_| Vec::new())
    }

    /// Rank 0's value, on every rank.
    pub fn broadcast<T: Serialize + DeserializeOwned>(&self, value: T) -> Result<T> {
        let (children, parent) = self.tree();
        let value = self.exchange(None, parent)?.unwrap_or(value);
        children
            .rev()
            .try_for_each(|child| self.exchange(Some((child, &value)), None).map(drop))?;
        Ok(value)
    }

    /// Call it before a `broadcast` that some rank has yet to work for. A rank that spins in the
    /// library takes time from those that share its core. No spec's call may need its progress.
    pub fn doze(&self) {
        /// Then the receive takes over, so nothing rests on the library's probe.
        const LONGEST: Duration = Duration::from_secs(1);
        let (Some(parent), began) = (self.tree().1, Instant::now()) else { return };
        // Each level of the tree oversleeps in turn, which a short wait would not make up for.
        let spin = Duration::from_millis(1) + 4 * harmless_sleep();
        while !self.session.has_message(parent) && began.elapsed() < LONGEST {
            let waited = began.elapsed().saturating_sub(spin);
            std::thread::sleep(harmless_sleep().clamp(waited / 32, waited / 4));
        }
    }

    /// `gather`, on every rank. It is also a barrier.
    pub fn share<T: Serialize + DeserializeOwned>(
        &self,
        value: Option<T>,
    ) -> Result<Vec<(usize, T)>> {
        self.broadcast(self.gather(value)?)
    }
}

fn seal<T: Serialize>(value: &T) -> Result<Vec<u8>> {
    let mut bytes = postcard::to_extend(value, vec![0; PREFIX])?;
    let length = u32::try_from(bytes.len() - PREFIX)?;
    let prefix = [length, !length, crc32fast::hash(&bytes[PREFIX..])].map(u32::to_le_bytes);
    bytes[..PREFIX].copy_from_slice(prefix.as_flattened());
    Ok(bytes)
}
