//! One-sided calls: windows, the buffers of accesses, and what both must come to hold.

use std::collections::VecDeque;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::candidates::{Candidates, outcome};
use super::code::{Expr, c};
use super::data::{list, literal, numbers};
use super::rank::Writer;
use super::shared::Shared;
use crate::judge::{Part, Source, histories};
use crate::model::Block;
use crate::model::window::{Access, Bytes};
use crate::plan::{Buffer, Effect, OneSided, Route, Var, Window, WindowAccess, WindowEvent, Word};
use crate::problem::Result;
use crate::world::{Passage, Transcript, each_op};

/// All the data of a case's windows.
#[derive(Default)]
pub struct Forecast {
    /// By rank and window: what it starts with, and what it may end with.
    windows: FxHashMap<(usize, u64), (Vec<u8>, Candidates)>,
    /// By rank, in program order.
    accesses: Vec<VecDeque<Planned>>,
}

struct Planned {
    /// The streams of its origin and compare buffers.
    inputs: Bytes,
    fetched: Option<Candidates>,
}

#[derive(Default)]
pub struct Windows {
    /// By window, its slot in `exposed`.
    slots: FxHashMap<u64, usize>,
    lent: Vec<Lent>,
}

/// A buffer of an access that is not complete at its origin.
struct Lent {
    window: u64,
    access: Rc<WindowAccess>,
    slot: usize,
    result: Option<(Buffer, Candidates)>,
}

const BUFFER: &str = "struct buffer *";

impl Forecast {
    pub fn new(transcript: &mut Transcript, key: u64, shared: &mut Shared) -> Result<Self> {
        let mut forecast = Self::default();
        let Some((mut journals, order)) = transcript.windows.take() else { return Ok(forecast) };
        let mut histories = histories(&mut journals)?;
        // By origin, the serial numbers of its accesses that have a target, and their places.
        let mut serials = vec![Vec::new(); transcript.ranks.len()];
        let all = histories.iter().flat_map(|history| &history.accesses);
        all.for_each(|access| serials[access.origin()].push(access.issued.serial));
        let mut places = FxHashMap::default();
        for (rank, (ops, mut serials)) in transcript.ranks.iter().zip(serials).enumerate() {
            serials.sort_unstable();
            let targeted = forecast.add_rank(rank, ops, key)?;
            places.extend(serials.into_iter().map(|serial| (rank, serial)).zip(targeted));
        }
        let place = |access: &Access| places[&(access.origin(), access.issued.serial)];
        for history in &mut histories {
            history.verify(&order)?;
            for access in &mut history.accesses {
                access.operand = forecast.accesses[access.origin()][place(access)].inputs.clone();
            }
            let (&Part { window, rank, basic, .. }, accesses) = (history.part, &history.accesses);
            let (initial, last) = forecast.windows.entry((rank, window)).or_default();
            let found = outcome(basic, initial, accesses, &order);
            let mut races = !found.last.choices.is_empty();
            *last = found.last;
            for (access, fetched) in
                accesses.iter().zip(found.fetched).filter(|a| a.0.action.reads())
            {
                races |= !fetched.choices.is_empty();
                forecast.accesses[access.origin()][place(access)].fetched = Some(fetched);
            }
            shared.gaps.extend(races.then(|| {
                "where one-sided accesses race, each element may have any value that some order \
                 gives it, or any at all if those are too many to list; only the runner searches for one order that explains them all"
                    .to_owned()
            }));
        }
        Ok(forecast)
    }

    /// Adds a rank's windows and inputs. Returns the places of its accesses that have a target.
    fn add_rank(&mut self, rank: usize, ops: &[Passage], key: u64) -> Result<Vec<usize>> {
        let (mut source, mut all) = (Source::new(key), Vec::new());
        let (mut own, mut targeted) = (VecDeque::new(), Vec::new());
        each_op(ops, &mut |op, _, _| all.push(op.clone()));
        for op in &all {
            let Effect::OneSided(effect) = &op.effect else { continue };
            let window = &*effect.window;
            if let WindowEvent::Fill { contents, .. } = &effect.event {
                let initial = source.contents(window, contents)?;
                self.windows.insert((rank, window.id), (initial, Candidates::default()));
            }
            let WindowEvent::Access(access) = &effect.event else { continue };
            targeted.extend(access.target.map(|_| own.len()));
            own.push_back(Planned { inputs: source.inputs(window, access)?, fetched: None });
        }
        self.accesses.push(own);
        Ok(targeted)
    }
}

impl Writer<'_, '_> {
    pub fn one_sided(&mut self, effect: &OneSided) -> Result<()> {
        let window = &*effect.window;
        let address = |writer: &Self, var| c!("(char *)$", writer.word(&Word::Var(var)));
        self.take_back(|lent| lent.window == window.id && effect.event.releases(&lent.access));
        match effect.event {
            WindowEvent::Fill { offset, .. } => self.expose(window, offset),
            WindowEvent::Close => {
                let slot = self.windows.slots[&window.id];
                let last = std::mem::take(&mut self.forecast_of(window).1);
                self.check_candidates(&c!("exposed[$]", slot), &window.memory, &last);
                self.free_slot("exposed", slot);
            }
            WindowEvent::Access(ref access) => self.access(window, access),
            WindowEvent::Point { var, from, bytes } => {
                self.vars.insert(var, c!("$ + $", address(self, from), bytes));
            }
            WindowEvent::LookUp { var, table, target, bytes } => {
                let table = self.word(&Word::Var(table));
                self.vars.insert(var, c!("((MPI_Aint *)$)[$] + $", table, target, bytes));
            }
            WindowEvent::Locate { var, bytes } => {
                self.line(c!(
                    "EQUAL($ - $, $)",
                    address(self, var),
                    address(self, window.base),
                    bytes
                ));
            }
            _ => {}
        }
        Ok(())
    }

    fn forecast_of(&mut self, window: &Window) -> &mut (Vec<u8>, Candidates) {
        self.all.forecast.windows.entry((self.rank, window.id)).or_default()
    }

    fn expose(&mut self, window: &Window, offset: Option<usize>) {
        let (slot, bytes) = (self.take_slot("exposed", BUFFER), window.memory.stream_bytes());
        let memory = c!("exposed[$]", slot);
        self.windows.slots.insert(window.id, slot);
        match offset {
            Some(offset) => {
                self.line(c!("$ = buffer(0, $, $, 0xc3)", &memory, bytes, offset));
                self.vars.insert(window.base, c!("$->data", &memory));
            }
            None => {
                self.line(c!("$ = adopt($, $)", &memory, self.word(&Word::Var(window.base)), bytes))
            }
        }
        let initial = literal(&numbers(&window.memory, &self.forecast_of(window).0));
        self.fill(&memory, &window.memory, initial);
    }

    fn access(&mut self, window: &Window, access: &Rc<WindowAccess>) {
        let planned = self.all.forecast.accesses[self.rank].pop_front();
        let Planned { inputs, fetched } = planned.expect("the forecast saw the same ops");
        let WindowAccess { route, ref block, .. } = **access;
        let place = |writer: &Self, base, at: i64| {
            c!("(char *)$ + $", writer.word(&Word::Var(base)), at + block.displacement)
        };
        let (operand, compare) =
            inputs.split_at(inputs.len() - access.compare.as_ref().map_or(0, |it| it.len()));
        if let (Route::Memory(base, at), true) = (route, access.action.writes()) {
            let (datatype, data) =
                (self.all.shared.datatype(&block.datatype), literal(&numbers(block, operand)));
            let bytes = block.stream_bytes();
            return self.line(c!(
                "write_data($, $, $, $)",
                place(self, base, at),
                bytes,
                datatype,
                data
            ));
        }
        let lend = |writer: &mut Self, buffer: &Buffer, var: Var, result| {
            let slot = writer.take_slot("lent", BUFFER);
            let memory = writer.allocate(buffer, None, var != window.buffers[2], None);
            writer.line(c!("lent[$] = $", slot, memory));
            writer.vars.insert(var, c!("lent[$]->data", slot));
            writer.windows.lent.push(Lent {
                window: window.id,
                access: access.clone(),
                slot,
                result,
            });
            c!("lent[$]", slot)
        };
        let streams = [operand].into_iter().chain(access.compare.as_ref().map(|_| compare));
        for (origin, (stream, var)) in access.origin.iter().cycle().zip(streams.zip(window.buffers))
        {
            let (memory, block) = (lend(self, origin, var, None), &origin.layout.blocks[0]);
            self.fill(&memory, block, literal(&numbers(block, stream)));
        }
        let Some(result) = &access.result else { return };
        let memory =
            lend(self, result, window.buffers[2], fetched.map(|all| (result.clone(), all)));
        if let Route::Memory(base, at) = route {
            let (datatype, bytes) =
                (self.all.shared.datatype(&block.datatype), block.stream_bytes());
            self.line(c!("read_data($, $, $, $)", memory, place(self, base, at), bytes, datatype));
            self.take_back(|lent| lent.access.route == route);
        }
    }

    pub fn take_back_request(&mut self, request: Var) {
        self.take_back(|lent| lent.access.route == Route::Request(request));
    }

    fn take_back(&mut self, is_complete: impl Fn(&Lent) -> bool) {
        let complete: Vec<_> = self.windows.lent.extract_if(.., |lent| is_complete(lent)).collect();
        for Lent { slot, result, .. } in complete {
            let memory = c!("lent[$]", slot);
            match result {
                Some((buffer, _)) if buffer.stated.is_some() => {
                    let block = &buffer.layout.blocks[0];
                    let stated = buffer.stated.iter().flatten().flat_map(|s| numbers(block, s));
                    let within =
                        (buffer.tolerance > 0.0).then(|| format!("{:?}", buffer.tolerance).into());
                    self.expect(&memory, block, literal(&stated.collect::<Vec<_>>()), within);
                    self.line(c!("check($)", memory));
                }
                Some((buffer, fetched)) => {
                    self.check_candidates(&memory, &buffer.layout.blocks[0], &fetched)
                }
                None => self.line(c!("check($)", memory)),
            }
            self.free_slot("lent", slot);
        }
    }

    fn check_candidates(&mut self, memory: &Expr, block: &Block, candidates: &Candidates) {
        self.expect(memory, block, literal(&numbers(block, &candidates.stream)), None);
        let mut elements = Vec::new();
        block.for_each_run(|run, offset| {
            let choices = candidates.choices.range(offset..offset + run.bytes());
            elements.extend(choices.map(|(at, values)| (*at, run.basic, values)));
        });
        for (offset, basic, values) in elements {
            let parts = values
                .iter()
                .flat_map(|value| basic.read(value).into_iter().take(basic.parts().count()));
            let (datatype, parts) =
                (self.all.shared.datatype(&block.datatype), list(&parts.collect::<Vec<_>>()));
            self.line(c!("allow($, $, $, $, $)", memory, offset, datatype, values.len(), parts));
        }
        self.line(c!("check($)", memory));
    }
}
