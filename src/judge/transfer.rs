//! The buffers of one transfer, from filling them to the verdict on their contents.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{Judgement, Memory, Pool};
use crate::model::{Content, POISON};
use crate::plan::{Buffer, Flow, Input, Var, Work};
use crate::problem::Result;

#[derive(Clone, Debug)]
pub struct Loaded {
    pub work: Rc<Work>,
    /// What its default data is made from.
    pub key: u64,
    pub send: Option<Memory>,
    pub recv: Option<Memory>,
}

impl Loaded {
    /// A home that another request holds just now is replaced by fresh memory.
    #[inline]
    pub fn allocate(work: Rc<Work>, pool: &mut Pool, homes: &mut FxHashMap<Var, Memory>) -> Self {
        let mut memory = |buffer: &Buffer, also: Option<&Buffer>| {
            let (mut low, mut high) = (buffer.layout.low, buffer.layout.high);
            if let Some(also) = also {
                (low, high) = (low.min(also.layout.low), high.max(also.layout.high));
            }
            let home = buffer.home.filter(|_| also.is_none_or(|also| also.home == buffer.home));
            home.and_then(|var| homes.remove(&var))
                .unwrap_or_else(|| Memory::new(pool, low, high, buffer.offset))
        };
        let inside = work.send.as_ref().filter(|_| work.in_place);
        let send = work.send.as_ref().filter(|_| !work.in_place).map(|send| memory(send, None));
        let recv = work.recv.as_ref().map(|recv| memory(recv, inside));
        Self { work, key: 0, send, recv }
    }

    #[inline]
    pub fn release(
        self,
        pool: &mut Pool,
        homes: &mut FxHashMap<Var, Memory>,
        is_home: impl Fn(Var, usize) -> bool,
    ) {
        // In the reverse order of taking, so that the next transfer finds each the right size.
        for (memory, buffer) in [(self.recv, &self.work.recv), (self.send, &self.work.send)] {
            let Some(mut memory) = memory else { continue };
            match buffer
                .as_ref()
                .and_then(|buffer| buffer.home)
                .filter(|var| is_home(*var, memory.address()))
            {
                Some(var) => drop(homes.insert(var, memory)),
                None => pool.give_back(memory),
            }
        }
    }

    /// Writes the input and poisons the rest.
    #[inline]
    pub fn fill(&mut self, key: u64) -> Result<()> {
        self.key = key;
        let work = &*self.work;
        // Each rank has its own filler around its input, so that a copied gap shows.
        let filler = 0x40 + (work.comm.world_rank() % 32) as u8;
        if let Some(recv) = &mut self.recv {
            recv.clear(if work.in_place { filler | 0x80 } else { POISON });
        }
        if let (Flow::Collective(collective), Some(memory), Some(recv)) =
            (&work.flow, &mut self.recv, &work.recv)
            && let [Input::Combined(before)] = &collective.inputs[..]
        {
            memory.write(&recv.layout.blocks[0], &Content::Bytes(before.clone()))?;
        }
        let Some(send) = &work.send else { return Ok(()) };
        let memory = match (&mut self.send, &send.layout.blocks[..]) {
            (Some(memory), [only]) => {
                memory.clear_around(filler, only);
                memory
            }
            (Some(memory), _) => {
                memory.clear(filler);
                memory
            }
            (None, _) => self.recv.as_mut().expect("a call in place has a receive buffer"),
        };
        let mut blocks = send.layout.blocks.iter().enumerate();
        blocks.try_for_each(|(index, block)| memory.write(block, &work.content(key, index)))
    }

    /// The send buffer must come back as it was.
    #[inline]
    pub fn check_send(&self, pool: &mut Pool) -> Judgement {
        let (Some(memory), Some(send)) = (&self.send, &self.work.send) else { return Ok(()) };
        let blocks = &send.layout.blocks;
        let check = |pool: &mut Pool| {
            for (index, block) in blocks.iter().enumerate() {
                memory.compare(
                    pool,
                    block,
                    0..usize::MAX,
                    &self.work.content(self.key, index),
                    None,
                )?;
            }
            memory.check_rest(blocks.iter().map(|block| (block, usize::MAX)))
        };
        check(pool).map_err(|fault| fault.within("the send buffer was changed at "))
    }

    /// `peers` is as for `Work::expected`.
    #[inline]
    pub fn check_collective(&self, pool: &mut Pool, peers: Option<&[Rc<Work>]>) -> Judgement {
        let work = &*self.work;
        let (Some(memory), Some(recv), Flow::Collective(collective)) =
            (&self.recv, &work.recv, &work.flow)
        else {
            return Ok(());
        };
        let blocks = &recv.layout.blocks;
        for (index, (input, block)) in collective.inputs.iter().zip(blocks).enumerate() {
            let own = || {
                (work.in_place && *input == Input::Untouched).then(|| work.content(self.key, index))
            };
            let Some(content) = work.expected(self.key, input, peers).or_else(own) else {
                continue;
            };
            self.check_block(pool, index, block.stream_bytes(), &content).map_err(|fault| {
                match input {
                    Input::Block { from, .. } if blocks.len() > 1 => {
                        fault.within(format!("the block from rank {from}, "))
                    }
                    _ => fault,
                }
            })?;
        }
        let written =
            collective.inputs.iter().zip(blocks).filter(|(input, _)| **input != Input::Untouched);
        let inputs =
            work.send.iter().filter(|_| work.in_place).flat_map(|send| &send.layout.blocks);
        let written = written.map(|(_, block)| block);
        memory.check_rest(written.chain(inputs).map(|block| (block, usize::MAX)))
    }

    /// The first `length` bytes of the stream must be `content`, and the rest as it was. With no
    /// content they may be anything.
    #[inline]
    pub fn check_message(
        &self,
        pool: &mut Pool,
        length: usize,
        content: Option<&Content>,
    ) -> Judgement {
        let (Some(memory), Some(recv)) = (&self.recv, &self.work.recv) else { return Ok(()) };
        let block = &recv.layout.blocks[0];
        content.into_iter().try_for_each(|content| self.check_block(pool, 0, length, content))?;
        if !self.work.in_place {
            return memory.check_rest([(block, length)].into_iter());
        }
        memory.compare(pool, block, length..usize::MAX, &self.work.content(self.key, 0), None)?;
        memory.check_rest([(block, usize::MAX)].into_iter())
    }

    #[inline]
    fn check_block(
        &self,
        pool: &mut Pool,
        index: usize,
        length: usize,
        content: &Content,
    ) -> Judgement {
        let (Some(memory), Some(recv)) = (&self.recv, &self.work.recv) else { return Ok(()) };
        let block = &recv.layout.blocks[index];
        memory.compare(pool, block, 0..length, content, None)?;
        let Some(stated) = &recv.stated else { return Ok(()) };
        let result = Content::Bytes(stated[index].clone());
        let compared = memory.compare(pool, block, 0..length, &result, Some(recv.tolerance));
        compared.map_err(|fault| fault.within("`result` (the model agrees with the library), "))
    }
}
