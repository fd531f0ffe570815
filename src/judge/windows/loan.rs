//! The buffers of one access, from filling them to the verdict on what the library did to them.

use std::rc::Rc;

use super::Machine;
use crate::judge::{Judgement, Memory, Pool, few_bytes};
use crate::model::window::Bytes;
use crate::model::{Content, Layout, POISON};
use crate::plan::{Buffer, Route, Window, WindowAccess};

/// What surrounds an origin buffer.
const FILLER: u8 = 0x3c;
const CHANGED: &str = "the origin buffer was changed at ";

/// An `operand` is the streams of the inputs, one after the other.
#[derive(Default)]
pub struct Loan {
    /// The origin buffer and the compare buffer.
    inputs: [Option<Memory>; 2],
    result: Option<Memory>,
    /// Of the target's stream.
    length: usize,
}

impl Loan {
    #[inline]
    pub fn new(access: &WindowAccess, pool: &mut Pool) -> Self {
        let mut memory = |buffer: Option<&Buffer>, filler| {
            let &Buffer { layout: Layout { low, high, .. }, offset, .. } = buffer?;
            let mut memory = Memory::new(pool, low, high, offset);
            memory.clear(filler);
            Some(memory)
        };
        let origin = access.origin.as_ref();
        let inputs =
            [origin, origin.filter(|_| access.compare.is_some())].map(|it| memory(it, FILLER));
        Self {
            inputs,
            result: memory(access.result.as_ref(), POISON),
            length: access.block.stream_bytes(),
        }
    }

    /// Sets the window's variables to the addresses of the buffers.
    #[inline]
    pub fn show(&mut self, window: &Window, machine: &mut impl Machine) {
        for (memory, var) in self.inputs.iter_mut().chain([&mut self.result]).zip(window.buffers) {
            memory.iter_mut().for_each(|memory| machine.set(var, memory.address()));
        }
    }

    #[inline]
    pub fn fill(&mut self, access: &WindowAccess, operand: &[u8]) {
        let Some(block) = access.origin.as_ref().map(|origin| &origin.layout.blocks[0]) else {
            return;
        };
        for (index, memory) in self.inputs.iter_mut().flatten().enumerate() {
            memory.write_stream(block, &operand[index * block.stream_bytes()..]);
        }
    }

    /// Makes a load or a store, and does nothing for a call.
    #[inline]
    pub fn touch(&mut self, access: &WindowAccess, machine: &mut impl Machine) {
        let Route::Memory(base, start) = access.route else { return };
        let start = machine.get(base).wrapping_add_signed(start as isize);
        let stored = self.inputs[0].as_ref().map(|memory| memory.read(&access.block));
        let mut stream = stored.unwrap_or_else(|| Bytes::from_elem(0, self.length));
        access.block.for_each_run(|run, offset| {
            let address = start.wrapping_add_signed(run.displacement as isize);
            match access.action.writes() {
                true => machine.store(address, &stream[offset..][..run.bytes()]),
                false => machine.load(address, &mut stream[offset..][..run.bytes()]),
            }
        });
        self.result.iter_mut().for_each(|memory| memory.write_stream(&access.block, &stream));
    }

    /// Call it once the access is complete at its origin. Gives what it has fetched.
    #[inline]
    pub fn examine(
        mut self,
        access: &WindowAccess,
        operand: &[u8],
        pool: &mut Pool,
    ) -> (Bytes, Judgement) {
        let judgement = self.check_inputs(access, operand, pool);
        let judgement = judgement.and_then(|()| self.check_guards(access));
        let judgement = judgement.and_then(|()| self.check_stated(access, pool));
        let result = self.result.as_ref().zip(access.result.as_ref());
        let fetched = result.map(|(memory, buffer)| memory.read(&buffer.layout.blocks[0]));
        // A library that still reads them now sends the wrong data.
        self.inputs.iter_mut().flatten().for_each(|memory| memory.clear(POISON));
        let all = self.inputs.into_iter().chain([self.result]).flatten();
        all.rev().for_each(|memory| pool.give_back(memory));
        (fetched.unwrap_or_default(), judgement)
    }

    #[inline]
    pub fn check_inputs(
        &self,
        access: &WindowAccess,
        operand: &[u8],
        pool: &mut Pool,
    ) -> Judgement {
        let Some(block) = access.origin.as_ref().map(|origin| &origin.layout.blocks[0]) else {
            return Ok(());
        };
        for (index, memory) in self.inputs.iter().flatten().enumerate() {
            let stream = &operand[index * block.stream_bytes()..][..block.stream_bytes()];
            if *memory.read(block) != *stream {
                let compared = memory.compare(
                    pool,
                    block,
                    0..usize::MAX,
                    &Content::Bytes(stream.into()),
                    None,
                );
                compared.map_err(|fault| fault.within(CHANGED))?;
            }
        }
        Ok(())
    }

    /// With no target, the result buffer must stay as it was too.
    #[inline]
    pub fn check_guards(&self, access: &WindowAccess) -> Judgement {
        let around = |memory: &Memory, buffer: Option<&Buffer>| {
            memory.check_rest(buffer.map(|it| (&it.layout.blocks[0], usize::MAX)).into_iter())
        };
        let inputs =
            self.inputs.iter().flatten().try_for_each(|it| around(it, access.origin.as_ref()));
        inputs.map_err(|fault| fault.within(CHANGED))?;
        self.result.iter().try_for_each(|it| around(it, access.target.and(access.result.as_ref())))
    }

    fn check_stated(&self, access: &WindowAccess, pool: &mut Pool) -> Judgement {
        let (Some(memory), Some(Buffer { stated: Some(stated), layout, tolerance, .. }), Some(_)) =
            (&self.result, &access.result, access.target)
        else {
            return Ok(());
        };
        let stated = Content::Bytes(Rc::clone(&stated[0]));
        let compared =
            memory.compare(pool, &layout.blocks[0], 0..usize::MAX, &stated, Some(*tolerance));
        compared.map_err(|fault| fault.within("against the spec's own `result`, "))
    }
}

/// For buffers that are plain arrays, and are used again and again.
impl Loan {
    /// Of the operand, and of what is fetched.
    pub fn stream_lengths(&self) -> (usize, usize) {
        (
            self.inputs.iter().flatten().count() * self.length,
            self.result.iter().count() * self.length,
        )
    }

    /// `data` starts with the operand.
    #[inline(always)]
    pub fn copy_in(&mut self, data: &[u8]) {
        for (index, memory) in self.inputs.iter_mut().flatten().enumerate() {
            few_bytes::copy(memory.start_mut(self.length), &data[index * self.length..]);
        }
        self.result
            .iter_mut()
            .for_each(|memory| few_bytes::fill(memory.start_mut(self.length), POISON));
    }

    /// Puts what was fetched behind the operand. Spoils the inputs, unless they have changed.
    #[inline(always)]
    pub fn copy_out(&mut self, data: &mut [u8]) -> bool {
        let (mut at, mut is_unchanged) = (0, true);
        for memory in self.inputs.iter_mut().flatten() {
            is_unchanged &= few_bytes::starts_with(&data[at..], memory.start_mut(self.length));
            at += self.length;
        }
        if let Some(memory) = &mut self.result {
            few_bytes::copy(&mut data[at..][..self.length], memory.start_mut(self.length));
        }
        let spoiled = self.inputs.iter_mut().flatten().filter(|_| is_unchanged);
        spoiled.for_each(|memory| few_bytes::fill(memory.start_mut(self.length), POISON));
        is_unchanged
    }
}
