//! A running rank's windows and one-sided buffers, from filling them to the verdict.
//!
//! An origin cannot know what its get should fetch. It records what it saw, and after the case
//! each target judges all the accesses that were aimed at it.

mod data;
mod history;
mod journal;

use std::rc::Rc;

pub use data::Source;
use journal::Entry;
pub use journal::Journal;

use super::{Failure, Fault, Judgement, Memory, Pool, RankOutcome};
use crate::diagnostic::Span;
use crate::model::order::{Order, Timeline};
use crate::model::window::{Verdict, Wrong, verdict};
use crate::model::{Block, Content, Layout, POISON};
use crate::plan::{Buffer, OneSided, Reach, Route, Var, Window, WindowAccess, WindowEvent};
use crate::problem::Result;

/// What surrounds a window, and an origin buffer.
const WINDOW_FILLER: u8 = 0xc3;
const ORIGIN_FILLER: u8 = 0x3c;

/// The running program's variables and memory.
pub trait Machine {
    fn get(&self, var: Var) -> usize;
    fn set(&mut self, var: Var, value: usize);
    fn load(&self, address: usize, into: &mut [u8]);
    fn store(&mut self, address: usize, bytes: &[u8]);
}

pub struct Windows {
    journal: Journal,
    data: data::Source,
    pool: Pool,
    /// One for each of the journal's parts.
    images: Vec<Image>,
    lent: Vec<Lent>,
    failure: Option<Failure>,
}

struct Image {
    /// `None` if it is the library's.
    memory: Option<Memory>,
    initial: Vec<u8>,
    last: Option<Vec<u8>>,
}

/// The buffers of an access that is not complete at its origin.
struct Lent {
    span: Span,
    window: u64,
    target: Option<usize>,
    route: Route,
    entry: Option<usize>,
    inputs: Vec<(Memory, Block, Content)>,
    result: Option<(Memory, Buffer)>,
}

impl Windows {
    /// `key` is the case's, from which default data is made.
    pub fn new(key: u64) -> Self {
        let (journal, pool, images, lent, failure) = Default::default();
        Self { journal, data: data::Source::new(key), pool, images, lent, failure }
    }

    /// The first thing that was wrong since the last time.
    pub fn take_failure(&mut self) -> Option<Failure> {
        self.failure.take()
    }

    fn record(&mut self, span: &Span, judgement: Judgement) -> Result<()> {
        match judgement {
            Err(Fault::Spec(problem)) => return Err(problem.at(span)),
            Err(Fault::Library(text)) => {
                self.failure.get_or_insert(Failure { span: span.clone(), text });
            }
            Ok(()) => {}
        }
        Ok(())
    }

    pub fn apply(
        &mut self,
        span: &Span,
        effect: &OneSided,
        machine: &mut impl Machine,
        timeline: &mut Timeline,
    ) -> Result<()> {
        self.journal.note(span, effect, timeline);
        let window = &*effect.window;
        match effect.event {
            WindowEvent::Fill { offset, ref contents } => {
                let initial = self.data.contents(window, contents)?;
                let memory = offset.map(|offset| {
                    let mut memory = Memory::new(&mut self.pool, 0, initial.len() as i64, offset);
                    memory.clear(WINDOW_FILLER);
                    machine.set(window.base, memory.address());
                    memory
                });
                machine.store(machine.get(window.base), &initial);
                self.images.push(Image { memory, initial, last: None });
            }
            WindowEvent::Close => {
                self.take_back(|lent| lent.window == window.id)?;
                self.close(window, machine)?;
            }
            WindowEvent::Access(ref access) => self.lend(span, window, access, machine)?,
            WindowEvent::Flush { target: Some(target), reach } => self.take_back(|lent| {
                let is_void =
                    lent.target.is_none() && lent.route == Route::Call && reach == Reach::Unlock;
                lent.window == window.id && (lent.target == Some(target) || is_void)
            })?,
            WindowEvent::Flush { target: None, .. }
            | WindowEvent::Fence { .. }
            | WindowEvent::Complete(_) => {
                self.take_back(|lent| lent.window == window.id)?;
            }
            WindowEvent::Point { var, from, bytes } => {
                machine.set(var, machine.get(from).wrapping_add_signed(bytes as isize));
            }
            WindowEvent::LookUp { var, table, target, bytes } => {
                let mut address = [0; size_of::<usize>()];
                machine.load(machine.get(table) + target * address.len(), &mut address);
                machine.set(var, usize::from_ne_bytes(address).wrapping_add_signed(bytes as isize));
            }
            WindowEvent::Locate { var, bytes } => {
                let got = machine.get(var).wrapping_sub(machine.get(window.base)) as i64;
                if got != bytes {
                    let text = format!(
                        "`baseptr`: expected {bytes} bytes from this rank's own, got {got}"
                    );
                    self.record(span, Err(Fault::Library(text)))?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// A Wait or a Test has completed this request, which may be a one-sided call's.
    pub fn complete(&mut self, request: Var, timeline: &Timeline) -> Result<()> {
        self.journal.note_completion(request, timeline);
        self.take_back(|lent| lent.route == Route::Request(request))
    }

    fn close(&mut self, window: &Window, machine: &impl Machine) -> Result<()> {
        let index = self.journal.parts.iter().rposition(|part| part.window.id == window.id);
        let image = &mut self.images[index.expect("a filled window")];
        machine.load(machine.get(window.base), image.last.insert(vec![0; image.initial.len()]));
        let Some(memory) = image.memory.take() else { return Ok(()) };
        let guards = memory.check_rest([(&window.memory, usize::MAX)].into_iter());
        self.record(&window.span, guards.map_err(|fault| fault.within("outside the window, ")))
    }

    fn lend(
        &mut self,
        span: &Span,
        window: &Window,
        access: &WindowAccess,
        machine: &mut impl Machine,
    ) -> Result<()> {
        let &WindowAccess { target, route, .. } = access;
        let entry = target.map(|_| self.journal.entries.len() - 1);
        let (span, inputs) = (span.clone(), Vec::new());
        let mut lent = Lent { span, window: window.id, target, route, entry, inputs, result: None };
        let mut operand = Vec::new();
        if let Some(origin) = &access.origin {
            let streams = [self.data.operand(window, access, origin)?]
                .into_iter()
                .chain(access.compare.clone());
            for (stream, var) in streams.zip(window.buffers) {
                operand.extend_from_slice(&stream);
                let (block, content) = (origin.layout.blocks[0].clone(), Content::Bytes(stream));
                let mut memory = self.allocate(origin, ORIGIN_FILLER);
                memory.write(&block, &content)?;
                machine.set(var, memory.address());
                lent.inputs.push((memory, block, content));
            }
        }
        if let Some(result) = &access.result {
            let memory = &mut lent.result.insert((self.allocate(result, POISON), result.clone())).0;
            machine.set(window.buffers[2], memory.address());
        }
        if let Route::Memory(base, start) = route {
            let start = machine.get(base).wrapping_add_signed(start as isize);
            let mut loaded = vec![0; access.block.stream_bytes()];
            access.block.for_each_run(|run, offset| {
                let address = start.wrapping_add_signed(run.displacement as isize);
                match access.action.writes() {
                    true => machine.store(address, &operand[offset..][..run.bytes()]),
                    false => machine.load(address, &mut loaded[offset..][..run.bytes()]),
                }
            });
            if let Some((memory, _)) = &mut lent.result {
                memory.write(&access.block, &Content::Bytes(loaded.into()))?;
            }
        }
        if let Some(entry) = entry.filter(|_| access.action.writes()) {
            self.journal.entries[entry].1.access.operand = operand;
        }
        match route {
            Route::Memory(..) => self.examine(lent),
            Route::Call | Route::Request(_) => {
                self.lent.push(lent);
                Ok(())
            }
        }
    }

    fn allocate(&mut self, buffer: &Buffer, filler: u8) -> Memory {
        let Layout { low, high, .. } = buffer.layout;
        let mut memory = Memory::new(&mut self.pool, low, high, buffer.offset);
        memory.clear(filler);
        memory
    }

    fn take_back(&mut self, is_complete: impl Fn(&Lent) -> bool) -> Result<()> {
        let complete: Vec<Lent> = self.lent.extract_if(.., |lent| is_complete(lent)).collect();
        complete.into_iter().try_for_each(|lent| self.examine(lent))
    }

    fn examine(&mut self, lent: Lent) -> Result<()> {
        for (mut memory, block, content) in lent.inputs {
            let unchanged = memory.compare(&mut self.pool, &block, 0..usize::MAX, &content, None);
            let unchanged =
                unchanged.and_then(|()| memory.check_rest([(&block, usize::MAX)].into_iter()));
            self.record(
                &lent.span,
                unchanged.map_err(|fault| fault.within("the origin buffer was changed at ")),
            )?;
            // A library that still reads it now sends the wrong data.
            memory.clear(POISON);
            self.pool.give_back(memory);
        }
        let Some((memory, buffer)) = lent.result else { return Ok(()) };
        let block = &buffer.layout.blocks[0];
        let written = lent.entry.map(|_| (block, usize::MAX));
        self.record(&lent.span, memory.check_rest(written.into_iter()))?;
        if let Some(entry) = lent.entry {
            self.journal.entries[entry].1.access.fetched = memory.read(block);
            if let Some(stated) = &buffer.stated {
                let stated = Content::Bytes(Rc::clone(&stated[0]));
                let compared = memory.compare(
                    &mut self.pool,
                    block,
                    0..usize::MAX,
                    &stated,
                    Some(buffer.tolerance),
                );
                let whose = "against the spec's own `result`, ";
                self.record(&lent.span, compared.map_err(|fault| fault.within(whose)))?;
            }
        }
        self.pool.give_back(memory);
        Ok(())
    }

    /// What to tell each rank of a world of this size, once the case is over.
    pub fn take_entries(&mut self, size: usize) -> Vec<Vec<Entry>> {
        let mut by_target: Vec<Vec<Entry>> = (0..size).map(|_| Vec::new()).collect();
        self.journal.entries.drain(..).for_each(|(target, entry)| by_target[target].push(entry));
        by_target
    }

    /// Judges this rank's windows by what all ranks have told it.
    pub fn judge(
        &self,
        mut entries: Vec<Entry>,
        order: &Order,
        outcome: &mut RankOutcome,
    ) -> Result<()> {
        for (part, image) in self.journal.parts.iter().zip(&self.images) {
            let Some(last) = &image.last else { continue };
            let history = part.history(&mut entries, order)?;
            let basic = part.window.memory.datatype.uniform.expect("a predefined type");
            match verdict(basic, &image.initial, last, &history.accesses, order) {
                Verdict::Explained => {}
                Verdict::Undecided(why) => _ = outcome.skip.get_or_insert(why.to_owned()),
                Verdict::Wrong(Wrong { by, step, message }) => {
                    let whose = match by {
                        Some(origin) => format!("its window as rank {origin} read it"),
                        None => "its window at the end".to_owned(),
                    };
                    let span = step
                        .map_or(&part.window.span, |step| &history.spans[step as usize])
                        .clone();
                    outcome
                        .failure
                        .get_or_insert(Failure { span, text: format!("{whose}, {message}") });
                }
            }
        }
        Ok(())
    }
}
