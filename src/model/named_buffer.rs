//! An array that a spec names, so that data flows from one call to the next.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::{Basic, Block, Element};
use crate::problem::{Problem, Result};

/// What the standard says the array holds.
#[derive(Debug)]
pub struct NamedBuffer {
    /// The variable that holds its address.
    pub var: u32,
    pub basic: Basic,
    pub bytes: RefCell<Vec<u8>>,
    /// Why its contents cannot be told just now.
    pub unknown: Cell<Option<&'static str>>,
}

impl NamedBuffer {
    pub fn length(&self) -> usize {
        self.bytes.borrow().len() / self.basic.extent()
    }

    pub fn readable_length(&self) -> Result<usize> {
        match self.unknown.get() {
            Some(why) => Err(Problem::new(format!("this buffer cannot be read here: {why}"))),
            None => Ok(self.length()),
        }
    }

    pub fn element(&self, index: usize) -> Element {
        self.basic.read(&self.bytes.borrow()[index * self.basic.extent()..])
    }

    /// The stream of a block that lies within the array.
    pub fn gather(&self, block: &Block) -> Rc<[u8]> {
        let (bytes, mut stream) = (self.bytes.borrow(), Vec::new());
        block.for_each_run(|run, _| {
            stream.extend(&bytes[run.displacement as usize..][..run.bytes()])
        });
        stream.into()
    }

    /// Stores a stream, which may be shorter than the block.
    pub fn scatter(&self, block: &Block, stream: &[u8]) {
        let mut bytes = self.bytes.borrow_mut();
        block.for_each_run(|run, offset| {
            let part = &stream[offset.min(stream.len())..(offset + run.bytes()).min(stream.len())];
            bytes[run.displacement as usize..][..part.len()].copy_from_slice(part);
        });
    }
}
