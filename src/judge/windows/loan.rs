//! The buffers of one access, from filling them to the verdict on what the library did to them.

use std::rc::Rc;

use super::{Machine, Seen, Source, time_of_day};
use crate::judge::{Judgement, Memory, Pool};
use crate::model::window::Bytes;
use crate::model::{Content, Layout, POISON};
use crate::plan::{Buffer, Route, Window, WindowAccess};
use crate::problem::Result;

/// What surrounds an origin buffer.
const FILLER: u8 = 0x3c;

#[derive(Default)]
pub struct Loan {
    /// The origin buffer and the compare buffer.
    inputs: [Option<Memory>; 2],
    result: Option<Memory>,
    /// The streams of the inputs, one after the other.
    operand: Bytes,
    fetched: Bytes,
    /// Of a stream.
    length: usize,
    /// When `secure` was called, if it was.
    secured: Option<u64>,
    /// Whether its owner fills it again for the next iteration.
    pub is_kept: bool,
}

impl Loan {
    /// Sets the window's variables to the addresses of the buffers.
    pub fn new(
        window: &Window,
        access: &WindowAccess,
        pool: &mut Pool,
        machine: &mut impl Machine,
    ) -> Self {
        let compare = access.origin.as_ref().filter(|_| access.compare.is_some());
        let mut vars = window.buffers.into_iter();
        let [origin, compare, result] = [access.origin.as_ref(), compare, access.result.as_ref()]
            .map(|buffer| {
                let (var, buffer) = vars.next().zip(buffer)?;
                let Layout { low, high, .. } = buffer.layout;
                let mut memory = Memory::new(pool, low, high, buffer.offset);
                machine.set(var, memory.address());
                Some(memory)
            });
        Self {
            inputs: [origin, compare],
            result,
            length: access.block.stream_bytes(),
            ..Self::default()
        }
    }

    #[inline]
    pub fn fill(
        &mut self,
        window: &Window,
        access: &WindowAccess,
        source: &mut Source,
    ) -> Result<()> {
        self.result.iter_mut().for_each(|memory| memory.clear(POISON));
        let Some(origin) = &access.origin else { return Ok(()) };
        self.operand = source.operand(window, access, origin)?;
        self.operand.extend_from_slice(access.compare.as_deref().unwrap_or_default());
        let block = &origin.layout.blocks[0];
        for (index, memory) in self.inputs.iter_mut().flatten().enumerate() {
            memory.clear(FILLER);
            memory.write_stream(block, &self.operand[index * block.stream_bytes()..]);
        }
        Ok(())
    }

    /// Makes a load or a store, and does nothing for a call.
    pub fn touch(&mut self, access: &WindowAccess, machine: &mut impl Machine) {
        let Route::Memory(base, start) = access.route else { return };
        let start = machine.get(base).wrapping_add_signed(start as isize);
        let mut loaded = Bytes::from_elem(0, if access.action.reads() { self.length } else { 0 });
        access.block.for_each_run(|run, offset| {
            let address = start.wrapping_add_signed(run.displacement as isize);
            match access.action.writes() {
                true => machine.store(address, &self.operand[offset..][..run.bytes()]),
                false => machine.load(address, &mut loaded[offset..][..run.bytes()]),
            }
        });
        self.result.iter_mut().for_each(|memory| memory.write_stream(&access.block, &loaded));
    }

    /// Whether the access has a target and no request, and each buffer is one array.
    pub fn can_be_secured(access: &WindowAccess) -> bool {
        let is_array = |buffer: &Buffer| {
            let block = &buffer.layout.blocks[0];
            block.datatype.as_predefined().is_some()
                && block.stream_bytes() == access.block.stream_bytes()
        };
        access.target.is_some()
            && !matches!(access.route, Route::Request(_))
            && access.origin.iter().chain(&access.result).all(is_array)
            && access.result.as_ref().is_none_or(|result| result.stated.is_none())
    }

    /// The least that must happen as soon as the access is complete, so that `examine` can wait:
    /// data that arrives later must not count, and data that is read later must be wrong.
    #[inline]
    pub fn secure(&mut self) {
        if let Some(memory) = &mut self.result {
            self.fetched = Bytes::from_slice(memory.start_mut(self.length));
        }
        self.invert_inputs();
        self.secured = Some(time_of_day());
    }

    #[inline]
    fn invert_inputs(&mut self) {
        for memory in self.inputs.iter_mut().flatten() {
            memory.start_mut(self.length).iter_mut().for_each(|byte| *byte = !*byte);
        }
    }

    /// Call it once the access is complete at its origin.
    #[inline]
    pub fn examine(&mut self, access: &WindowAccess, pool: &mut Pool) -> (Seen<'_>, Judgement) {
        let secured = self.secured.take();
        match (secured, &self.result, &access.result) {
            (Some(_), ..) => self.invert_inputs(),
            (None, Some(memory), Some(result)) => {
                self.fetched = memory.read(&result.layout.blocks[0])
            }
            _ => {}
        }
        let inputs = self
            .check_inputs(access, pool)
            .map_err(|fault| fault.within("the origin buffer was changed at "));
        // A library that still reads them now sends the wrong data.
        self.inputs.iter_mut().flatten().for_each(|memory| memory.clear(POISON));
        let judgement = inputs.and_then(|()| self.check_result(access, pool));
        let operand = if access.action.writes() { &self.operand[..] } else { &[] };
        (
            Seen { operand, fetched: &self.fetched, clock: secured.unwrap_or_else(time_of_day) },
            judgement,
        )
    }

    #[inline]
    fn check_inputs(&self, access: &WindowAccess, pool: &mut Pool) -> Judgement {
        let Some(origin) = &access.origin else { return Ok(()) };
        let block = &origin.layout.blocks[0];
        self.inputs.iter().flatten().enumerate().try_for_each(|(index, memory)| {
            let stream = &self.operand[index * block.stream_bytes()..][..block.stream_bytes()];
            if *memory.read(block) != *stream {
                memory.compare(pool, block, 0..usize::MAX, &Content::Bytes(stream.into()), None)?;
            }
            memory.check_rest([(block, usize::MAX)].into_iter())
        })
    }

    #[inline]
    fn check_result(&self, access: &WindowAccess, pool: &mut Pool) -> Judgement {
        let Some((memory, buffer)) = self.result.as_ref().zip(access.result.as_ref()) else {
            return Ok(());
        };
        let block = &buffer.layout.blocks[0];
        memory.check_rest(access.target.map(|_| (block, usize::MAX)).into_iter())?;
        let Some(stated) = buffer.stated.as_ref().filter(|_| access.target.is_some()) else {
            return Ok(());
        };
        let stated = Content::Bytes(Rc::clone(&stated[0]));
        let compared = memory.compare(pool, block, 0..usize::MAX, &stated, Some(buffer.tolerance));
        compared.map_err(|fault| fault.within("against the spec's own `result`, "))
    }

    pub fn release(self, pool: &mut Pool) {
        let all = self.inputs.into_iter().chain([self.result]).flatten();
        all.rev().for_each(|memory| pool.give_back(memory));
    }
}
