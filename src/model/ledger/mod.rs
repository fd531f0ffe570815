//! Numbers one rank's messages and collective calls.
//!
//! Messages on one channel cannot overtake each other, so both ends give the same message the
//! same number without talking. Default data is made from that number.

mod tallies;

use std::cell::Cell;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::random::mix;
use tallies::Tallies;

/// Ranks are the world's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Channel {
    pub comm: u64,
    pub from: u32,
    pub to: u32,
    pub tag: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MessageId {
    pub channel: Channel,
    pub number: u64,
    pub key: u64,
}

/// With the length in the key, the right bytes prove the right length.
#[inline]
fn data_key(message_key: u64, stream_bytes: usize) -> u64 {
    mix(message_key, stream_bytes as u64)
}

impl MessageId {
    #[inline]
    pub fn data_key(&self, stream_bytes: usize) -> u64 {
        data_key(self.key, stream_bytes)
    }

    /// The key of the moment at which its receive was posted.
    pub fn posted_key(&self) -> u64 {
        !self.key
    }
}

/// The count of a channel's messages or of a lane's calls. A clone counts along.
#[derive(Clone, Debug)]
pub struct Tally {
    seed: u64,
    salt: u64,
    count: Rc<Cell<u64>>,
}

impl Tally {
    fn of_channel(case_key: u64, channel: Channel, count: u64) -> Self {
        let ends = u64::from(channel.from) << 32 | u64::from(channel.to);
        let (seed, salt) = (mix(case_key ^ channel.comm, ends), (channel.tag as u64) << 32);
        Self { seed, salt, count: Rc::new(count.into()) }
    }

    /// Of the next message or call.
    #[inline]
    pub fn key(&self) -> u64 {
        mix(self.seed, self.salt ^ self.count.get())
    }

    /// Of the next message, if it has this length.
    #[inline]
    pub fn data_key(&self, stream_bytes: usize) -> u64 {
        data_key(self.key(), stream_bytes)
    }

    #[inline]
    pub fn advance(&self) {
        self.count.set(self.count.get() + 1);
    }

    #[inline]
    fn id(&self, channel: Channel) -> MessageId {
        MessageId { channel, number: self.count.get(), key: self.key() }
    }
}

#[derive(Debug, Default)]
pub struct Ledger {
    case_key: u64,
    sent: Tallies,
    received: Tallies,
    collectives: FxHashMap<u64, Tally>,
}

impl Ledger {
    pub fn new(case_key: u64) -> Self {
        Self { case_key, ..Self::default() }
    }

    #[inline]
    pub fn sent(&mut self, channel: Channel) -> &Tally {
        self.sent.of(self.case_key, channel)
    }

    #[inline]
    pub fn received(&mut self, channel: Channel) -> &Tally {
        self.received.of(self.case_key, channel)
    }

    /// A lane is a communicator, or a persistent request.
    #[inline]
    pub fn calls(&mut self, lane: u64) -> &Tally {
        let seed = self.case_key ^ lane;
        self.collectives.entry(lane).or_insert_with(|| Tally {
            seed,
            salt: 0,
            count: Rc::default(),
        })
    }

    #[inline]
    pub fn send(&mut self, channel: Channel) -> MessageId {
        let tally = self.sent(channel);
        let id = tally.id(channel);
        tally.advance();
        id
    }

    #[inline]
    pub fn next_to_receive(&mut self, channel: Channel) -> MessageId {
        self.received(channel).id(channel)
    }

    /// Forgets a communicator that will not be used again.
    pub fn retire(&mut self, comm: u64) {
        self.sent.retire(comm);
        self.received.retire(comm);
        self.collectives.remove(&comm);
    }

    /// Counts a collective call, and gives its key.
    #[inline]
    pub fn collective(&mut self, lane: u64) -> u64 {
        let tally = self.calls(lane);
        let key = tally.key();
        tally.advance();
        key
    }
}
