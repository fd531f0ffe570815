//! Numbers one rank's messages and collective calls.
//!
//! Messages on one channel cannot overtake each other, so both ends give the same message the
//! same number without talking. Default data is made from that number.

use rustc_hash::FxHashMap;

use super::random::mix;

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

impl MessageId {
    /// With the length in the key, the right bytes prove the right length.
    #[inline]
    pub fn data_key(&self, stream_bytes: usize) -> u64 {
        mix(self.key, stream_bytes as u64)
    }

    /// The key of the moment at which its receive was posted.
    pub fn posted_key(&self) -> u64 {
        !self.key
    }
}

#[derive(Debug)]
pub struct Ledger {
    case_key: u64,
    sent: FxHashMap<Channel, u64>,
    received: FxHashMap<Channel, u64>,
    collectives: FxHashMap<u64, u64>,
}

impl Ledger {
    pub fn new(case_key: u64) -> Self {
        let (sent, received) = Default::default();
        Self { case_key, sent, received, collectives: FxHashMap::default() }
    }

    #[inline]
    fn id(&self, channel: Channel, number: u64) -> MessageId {
        let ends = u64::from(channel.from) << 32 | u64::from(channel.to);
        let key = mix(mix(self.case_key ^ channel.comm, ends), (channel.tag as u64) << 32 ^ number);
        MessageId { channel, number, key }
    }

    #[inline]
    pub fn send(&mut self, channel: Channel) -> MessageId {
        let number = advance(self.sent.entry(channel).or_default());
        self.id(channel, number)
    }

    #[inline]
    pub fn receive(&mut self, channel: Channel) -> MessageId {
        let number = advance(self.received.entry(channel).or_default());
        self.id(channel, number)
    }

    /// What `receive` would return.
    #[inline]
    pub fn next_to_receive(&self, channel: Channel) -> MessageId {
        self.id(channel, self.received.get(&channel).copied().unwrap_or(0))
    }

    /// The key of the next collective call in a lane: a communicator, or a persistent request.
    #[inline]
    pub fn collective(&mut self, lane: u64) -> u64 {
        mix(self.case_key ^ lane, advance(self.collectives.entry(lane).or_default()))
    }
}

#[inline]
fn advance(count: &mut u64) -> u64 {
    *count += 1;
    *count - 1
}
