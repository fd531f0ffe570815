//! A small transfer of a long loop, checked at the price of a `memcmp`.
//!
//! It can only say that all is exactly as expected. Anything else goes to the full judge.

use std::rc::Rc;

use super::{Loaded, Memory, few_bytes};
use crate::model::{Basic, Content, Operand, Operation, POISON, Tally, pattern};
use crate::plan::{Buffer, Flow, Input, Work};

const LONGEST: usize = 4096;

pub struct Repeated {
    pub loaded: Loaded,
    send: Option<Image>,
    recv: Option<Image>,
    /// False if the model could not say what to expect.
    is_foreseen: bool,
    /// For a short reduction of all the ranks' inputs: this rank's, and its key in call 0.
    reduction: Option<(Operand, u64)>,
}

/// What a buffer must look like after the call. Its data is one array at its address.
struct Image {
    memory: Memory,
    basic: Basic,
    length: usize,
}

/// The type and the bytes of a buffer whose blocks make up one short array of default data.
fn array(buffer: &Buffer) -> Option<(Basic, usize)> {
    let blocks = &buffer.layout.blocks;
    let basic = blocks.first()?.datatype.as_predefined()?;
    let length = blocks.iter().try_fold(0, |before, block| {
        let follows =
            block.displacement == before as i64 && Rc::ptr_eq(&block.datatype, &blocks[0].datatype);
        follows.then(|| before + block.stream_bytes()).filter(|length| *length <= LONGEST)
    })?;
    (buffer.stated.is_none() && buffer.home.is_none()).then_some((basic, length))
}

/// This rank's input, if the result is the reduction of every rank's whole input, its own too.
fn short_reduction(work: &Work) -> Option<Operand> {
    const SHORT: usize = 64;
    let (Flow::Collective(call), Content::Operand(own)) = (&work.flow, work.content(0, 0)) else {
        return None;
    };
    let (basic, length) = array(work.recv.as_ref()?)?;
    let is_whole = call.inputs == [Input::Fold { ranks: 0..own.ranks, skip: 0 }]
        && work.comm.remote.is_none()
        && work.send.as_ref()?.layout.blocks.len() == 1
        && array(work.send.as_ref()?)? == (basic, length);
    let is_plain = matches!(own.operation, Operation::Predefined(_)) && basic.second().is_none();
    (is_whole && is_plain && length <= SHORT).then_some(own)
}

impl Image {
    /// False if there is no `content` for some block.
    #[inline(always)]
    fn set(&mut self, buffer: &Buffer, content: impl Fn(usize) -> Option<Content>) -> bool {
        let array = self.memory.start_mut(self.length);
        buffer.layout.blocks.iter().enumerate().all(|(index, block)| {
            let bytes = &mut array[block.displacement as usize..][..block.stream_bytes()];
            content(index).is_some_and(|content| content.fill(self.basic, 0, bytes).is_ok())
        })
    }

    #[inline(always)]
    fn set_pattern(&mut self, key: u64) {
        pattern(key, self.basic, 0, self.memory.start_mut(self.length));
    }

    #[inline(always)]
    fn copy_to(&mut self, memory: &mut Memory) {
        few_bytes::copy(memory.start_mut(self.length), self.memory.start_mut(self.length));
    }
}

impl Repeated {
    /// About how much memory it would hold. `None` for work that cannot be repeated this way.
    pub fn bytes(work: &Work) -> Option<usize> {
        let has_source = |input: &Input| matches!(input, Input::Block { .. } | Input::Fold { .. });
        if work.in_place
            || matches!(&work.flow, Flow::Collective(call) if !call.inputs.iter().all(has_source))
        {
            return None;
        }
        work.send.iter().chain(&work.recv).map(|buffer| Some(512 + 6 * array(buffer)?.1)).sum()
    }

    /// For work that has `bytes`.
    pub fn new(mut loaded: Loaded) -> Option<Self> {
        loaded.fill(0).ok()?;
        let image = |buffer: &Option<Buffer>, memory: &Option<Memory>| {
            let (basic, length) = array(buffer.as_ref()?)?;
            Some(Image { memory: memory.clone()?, basic, length })
        };
        let (send, recv) =
            (image(&loaded.work.send, &loaded.send), image(&loaded.work.recv, &loaded.recv));
        let reduction = short_reduction(&loaded.work).map(|operand| (operand.clone(), operand.key));
        Some(Self { loaded, send, recv, is_foreseen: true, reduction })
    }

    /// Whether other work, which has `bytes`, can use the same buffers. No collective call does, so
    /// many can be loaded before the first is made.
    pub fn suits(&self, other: &Work) -> bool {
        let shape = |work: &Work| {
            [&work.send, &work.recv].map(|it| it.as_ref().map(|it| (array(it), it.offset)))
        };
        let own = &*self.loaded.work;
        [own, other].iter().all(|work| matches!(work.flow, Flow::Messages(..)))
            && shape(own) == shape(other)
    }

    /// Like `Loaded::fill`, for buffers whose guard zones are known to be intact. What must arrive
    /// is worked out now, while it is on its way.
    #[inline(always)]
    pub fn load_messages(&mut self, sent: Option<&Tally>, received: Option<&Tally>) {
        if let (Some(image), Some(memory)) = (&mut self.send, &mut self.loaded.send) {
            self.loaded.key = sent.map_or(0, |sent| sent.data_key(image.length));
            image.set_pattern(self.loaded.key);
            image.copy_to(memory);
        }
        if let (Some(image), Some(memory), Some(received)) =
            (&mut self.recv, &mut self.loaded.recv, received)
        {
            few_bytes::fill(memory.start_mut(image.length), POISON);
            image.set_pattern(received.data_key(image.length));
        }
    }

    /// The same for a collective call.
    #[inline]
    pub fn load_collective(&mut self, key: u64) {
        self.loaded.key = key;
        if let (
            Some((own, first_key)),
            Some(send),
            Some(recv),
            Loaded { send: Some(input), recv: Some(output), .. },
        ) = (&mut self.reduction, &mut self.send, &mut self.recv, &mut self.loaded)
        {
            own.key = first_key.wrapping_add(key);
            let (sent, expected) =
                (send.memory.start_mut(send.length), recv.memory.start_mut(recv.length));
            own.fill_and_fold(send.basic, sent, expected);
            send.copy_to(input);
            return few_bytes::fill(output.start_mut(recv.length), POISON);
        }
        let Loaded { work, send, recv, .. } = &mut self.loaded;
        self.is_foreseen = true;
        if let (Some(image), Some(memory), Some(buffer)) = (&mut self.send, send, &work.send) {
            self.is_foreseen = image.set(buffer, |block| Some(work.content(key, block)));
            image.copy_to(memory);
        }
        if let (Some(image), Some(memory), Some(buffer), Flow::Collective(call)) =
            (&mut self.recv, recv, &work.recv, &work.flow)
        {
            few_bytes::fill(memory.start_mut(image.length), POISON);
            self.is_foreseen &=
                image.set(buffer, |block| work.expected(key, call.inputs.get(block)?, None));
        }
    }

    /// Whether the receive buffer has what was expected, and every other byte is as it was.
    #[inline(always)]
    pub fn is_exact(&self) -> bool {
        let is_alike = |image: &Option<Image>, memory: &Option<Memory>| {
            image
                .as_ref()
                .zip(memory.as_ref())
                .is_none_or(|(image, memory)| memory.equals(&image.memory))
        };
        self.is_foreseen
            && is_alike(&self.send, &self.loaded.send)
            && is_alike(&self.recv, &self.loaded.recv)
    }
}
