//! A small transfer that a long loop makes again and again, checked at the price of a `memcmp`.
//!
//! It can only say that all is exactly as expected. Anything else goes to the full judge.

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

/// The type and the bytes of a buffer that is one short array of default data.
fn array(buffer: &Buffer) -> Option<(Basic, usize)> {
    let [block] = &buffer.layout.blocks[..] else { return None };
    let (basic, length) = (block.datatype.as_predefined()?, block.stream_bytes());
    let is_plain = block.displacement == 0 && buffer.stated.is_none() && buffer.home.is_none();
    (is_plain && length <= LONGEST).then_some((basic, length))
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
        && array(work.send.as_ref()?)? == (basic, length);
    let is_plain = matches!(own.operation, Operation::Predefined(_)) && basic.second().is_none();
    (is_whole && is_plain && length <= SHORT).then_some(own)
}

impl Image {
    #[inline(always)]
    fn set(&mut self, content: &Content) -> bool {
        content.fill(self.basic, 0, self.memory.start_mut(self.length)).is_ok()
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

    /// Whether other work, which has `bytes`, can use the same buffers.
    pub fn suits(&self, other: &Work) -> bool {
        let shape = |work: &Work| {
            let buffers =
                [&work.send, &work.recv].map(|it| it.as_ref().map(|it| (array(it), it.offset)));
            matches!(work.flow, Flow::Messages(..)).then_some(buffers)
        };
        shape(other).is_some() && shape(other) == shape(&self.loaded.work)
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
        let work = &*self.loaded.work;
        if let (Some(image), Some(memory)) = (&mut self.send, &mut self.loaded.send) {
            image.set(&work.content(key, 0));
            image.copy_to(memory);
        }
        if let (Some(image), Some(memory), Flow::Collective(call)) =
            (&mut self.recv, &mut self.loaded.recv, &work.flow)
        {
            few_bytes::fill(memory.start_mut(image.length), POISON);
            let expected = call.inputs.first().and_then(|input| work.expected(key, input, None));
            self.is_foreseen = expected.is_some_and(|expected| image.set(&expected));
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
