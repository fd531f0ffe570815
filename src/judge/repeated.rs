//! A small transfer that a long loop makes again and again, checked at the price of a `memcmp`.
//!
//! It can only say that all is exactly as expected. Anything else goes to the full judge.

use super::{Loaded, Memory};
use crate::model::{Basic, Content, POISON};
use crate::plan::{Buffer, Flow, Input};

pub struct Repeated {
    pub loaded: Loaded,
    send: Option<Image>,
    recv: Option<Image>,
}

/// What a buffer must look like after the call. Its data is one array at its address.
struct Image {
    memory: Memory,
    basic: Basic,
    length: usize,
}

impl Image {
    fn of(buffer: &Buffer, memory: &Memory) -> Option<Self> {
        const LONGEST: usize = 4096;
        let [block] = &buffer.layout.blocks[..] else { return None };
        let (basic, length) = (block.datatype.as_predefined()?, block.stream_bytes());
        let is_plain = block.displacement == 0 && buffer.stated.is_none() && buffer.home.is_none();
        (is_plain && length <= LONGEST).then(|| Self { memory: memory.clone(), basic, length })
    }

    #[inline]
    fn set(&mut self, content: &Content) -> bool {
        content.fill(self.basic, 0, self.memory.start_mut(self.length)).is_ok()
    }
}

impl Repeated {
    /// `None` unless each buffer is one short array of default data.
    pub fn new(mut loaded: Loaded) -> Option<Self> {
        let work = loaded.work.clone();
        let has_source = |input: &Input| matches!(input, Input::Block { .. } | Input::Fold { .. });
        if work.in_place
            || matches!(&work.flow, Flow::Collective(call) if !call.inputs.iter().all(has_source))
        {
            return None;
        }
        loaded.fill(0).ok()?;
        let image = |buffer: &Option<Buffer>, memory: &Option<Memory>| match (buffer, memory) {
            (Some(buffer), Some(memory)) => Image::of(buffer, memory).map(Some),
            _ => Some(None),
        };
        Some(Self {
            send: image(&work.send, &loaded.send)?,
            recv: image(&work.recv, &loaded.recv)?,
            loaded,
        })
    }

    /// Like `Loaded::fill`, for buffers whose guard zones are known to be intact.
    #[inline]
    pub fn fill(&mut self, key: u64) {
        self.loaded.key = key;
        if let (Some(image), Some(memory)) = (&mut self.send, &mut self.loaded.send) {
            image.set(&self.loaded.work.content(key, 0));
            memory.start_mut(image.length).copy_from_slice(image.memory.start_mut(image.length));
        }
        if let (Some(image), Some(memory)) = (&self.recv, &mut self.loaded.recv) {
            memory.start_mut(image.length).fill(POISON);
        }
    }

    pub fn send_length(&self) -> usize {
        self.send.as_ref().map_or(0, |image| image.length)
    }

    pub fn recv_length(&self) -> usize {
        self.recv.as_ref().map_or(0, |image| image.length)
    }

    /// Whether the receive buffer is full of `content`, and every other byte as it was.
    #[inline]
    pub fn is_exact(&mut self, content: Option<&Content>) -> bool {
        let sent = self.send.as_ref().zip(self.loaded.send.as_ref());
        sent.is_none_or(|(image, memory)| memory.equals(&image.memory))
            && match (&mut self.recv, &self.loaded.recv, content) {
                (Some(image), Some(memory), Some(content)) => {
                    image.set(content) && memory.equals(&image.memory)
                }
                (image, ..) => image.is_none(),
            }
    }
}
