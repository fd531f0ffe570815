//! Turns one rank's ops into statements.

use std::collections::BTreeSet;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::code::{Expr, Item, Kind, Loop, c, roll};
use super::mail::Mail;
use super::messages::Arrival;
use super::shared::{Shared, array_name, type_name};
use super::windows::{Forecast, Windows};
use crate::model::{Basic, Ledger, Operation};
use crate::plan::{Arg, CType, CallbackKind, Effect, ExpectedError, Op, Var, Word};
use crate::problem::Result;
use crate::world::{Passage, Repeated, each_op};

/// The steps that callbacks run: each rank's bodies, in the order of its calls.
pub type CallbackSteps = Vec<(Vec<i64>, Vec<Item>)>;

/// What the ranks of one case share.
pub struct Company<'a> {
    pub shared: &'a mut Shared,
    pub case: Rc<crate::plan::Case>,
    pub mail: Mail,
    pub forecast: Forecast,
    pub key: u64,
    pub number: usize,
    /// By where the first of their steps starts in the spec.
    pub callbacks: indexmap::IndexMap<usize, CallbackSteps>,
}

pub struct Writer<'a, 'b> {
    pub all: &'a mut Company<'b>,
    pub rank: usize,
    pub ledger: Ledger,
    /// How many iterations the present op stands for, and which ops are repeated with it.
    pub times: u64,
    pub stretch: usize,
    /// The C expression of each variable.
    pub vars: FxHashMap<Var, Expr>,
    slots: FxHashMap<Var, (String, usize)>,
    /// By array, how many slots have been used and which of those are free again.
    free: FxHashMap<String, (usize, BTreeSet<usize>)>,
    /// The variables that some call is given.
    passed: FxHashSet<Var>,
    /// By a user operation's variable, the types that it is applied to.
    pub operand_types: FxHashMap<Var, Vec<Basic>>,
    /// Memory with a fixed address, and the request that holds it.
    pub homes: FxHashMap<Var, (Expr, Option<Var>)>,
    pub persistent: FxHashSet<Var>,
    pub matched: FxHashMap<Var, Arrival>,
    pub windows: Windows,
    pub counters: super::counters::Counters,
    /// By the subject of optional calls, its slot in `absent`.
    subjects: FxHashMap<Var, usize>,
    /// The member of `got` for the last text that a call was to write.
    pub last_text: String,
    step: usize,
    items: Vec<Item>,
}

pub fn write(all: &mut Company, rank: usize, passages: &[Passage]) -> Result<Vec<Item>> {
    let mut writer = Writer {
        rank,
        ledger: Ledger::new(all.key),
        times: 1,
        stretch: 0,
        vars: Default::default(),
        slots: Default::default(),
        free: Default::default(),
        passed: Default::default(),
        operand_types: Default::default(),
        homes: Default::default(),
        persistent: Default::default(),
        matched: Default::default(),
        windows: Default::default(),
        subjects: Default::default(),
        last_text: String::new(),
        counters: Default::default(),
        step: 0,
        items: Vec::new(),
        all,
    };
    each_op(passages, &mut |op, _, _| writer.survey(op));
    writer.nested(|writer| {
        writer.list_incoming()?;
        writer.passages(passages)
    })
}

impl Writer<'_, '_> {
    fn survey(&mut self, op: &Rc<Op>) {
        for arg in &op.args {
            let words = match arg {
                Arg::Word(word) => std::slice::from_ref(word),
                Arg::Array(_, words) => words,
                _ => &[],
            };
            let var = |word: &Word| if let Word::Var(var) = word { Some(*var) } else { None };
            self.passed.extend(words.iter().filter_map(var));
        }
        for (_, work) in super::mail::begun(op) {
            if let Some((Operation::User(user), buffer)) = super::transfers::reduction(work) {
                let types = self.operand_types.entry(user.var).or_default();
                let signature = buffer.layout.blocks[0].datatype.signature(1);
                for basic in buffer.layout.blocks[0].datatype.uniform.map_or_else(
                    || signature.into_iter().map(|run| run.0).collect(),
                    |only| vec![only],
                ) {
                    types.extend((!types.contains(&basic)).then_some(basic));
                }
            }
        }
    }

    pub fn line(&mut self, line: Expr) {
        self.items.push(Item { step: self.step, kind: Kind::Line(line) });
    }

    /// The statements that `write` makes, apart from those around them.
    fn nested(&mut self, write: impl FnOnce(&mut Self) -> Result<()>) -> Result<Vec<Item>> {
        let (outer, step) = (std::mem::take(&mut self.items), self.step);
        write(self)?;
        self.step = step;
        Ok(roll(std::mem::replace(&mut self.items, outer)))
    }

    /// Calls `write` for each index, inside a loop if there are several.
    pub fn each(
        &mut self,
        name: &str,
        length: usize,
        mut write: impl FnMut(&mut Self, usize) -> Result<()>,
    ) -> Result<()> {
        if length == 1 {
            return write(self, 0);
        }
        let mut repeated = Loop::new(name, 0);
        for index in 0..length {
            repeated.push(self.nested(|writer| write(writer, index))?, 1);
        }
        self.push_loop(repeated);
        Ok(())
    }

    fn push_loop(&mut self, repeated: Loop) {
        if repeated.iterations.iter().any(|(body, _)| !body.is_empty()) {
            self.items.push(Item { step: self.step, kind: Kind::Loop(repeated) });
        }
    }

    fn passages(&mut self, passages: &[Passage]) -> Result<()> {
        passages.iter().try_for_each(|passage| match passage {
            Passage::Op(op) => self.op(op).map_err(|problem| problem.at(&op.span)),
            Passage::Loop(repeated) => self.repeat(repeated),
        })
    }

    fn repeat(&mut self, repeated: &Repeated) -> Result<()> {
        let (times, stretch) = (self.times, self.stretch);
        let mut whole = Loop::new(&repeated.name, repeated.first);
        for (body, more) in &repeated.iterations {
            self.times = times * more;
            self.stretch = if stretch == 0 && *more > 1 { body.as_ptr().addr() } else { stretch };
            whole.push(self.nested(|writer| writer.passages(body))?, *more);
        }
        (self.times, self.stretch, self.step) = (times, stretch, repeated.span.start);
        if !repeated.is_abridged {
            self.push_loop(whole);
            return Ok(());
        }
        // An iteration that differs comes out of the loop, which is too long to look at each.
        for (body, times) in std::mem::take(&mut whole.iterations) {
            match times {
                1 => self.items.extend(body),
                _ => self.push_loop(Loop { iterations: vec![(body, times)], ..whole.clone() }),
            }
        }
        Ok(())
    }

    fn op(&mut self, op: &Op) -> Result<()> {
        self.step = op.span.start;
        self.expect_callbacks(op)?;
        match &op.effect {
            Effect::Transfer(work, timing) => self.transfer(op, work, *timing)?,
            Effect::Start(started) => self.start(op, started)?,
            Effect::Complete(completion) => self.complete(op, completion)?,
            Effect::Probe(probe) => self.probe(op, probe)?,
            Effect::Cancel { request, succeeds } => {
                self.call(op)?;
                let outcome = if *succeeds { "CANCELLED" } else { "TOO_LATE" };
                self.line(c!("held[$].cancel = $", self.slot(*request), outcome));
            }
            Effect::FreeRequest(var) => {
                self.call(op)?;
                self.forget_request(*var);
            }
            &Effect::Allocate { var, low, high, offset } if self.passed.contains(&var) => {
                let memory = self.place(var, "memory", "struct buffer *");
                self.line(c!("$ = buffer($, $, $, 0)", &memory, low, high, offset));
                self.vars.insert(var, c!("$->data", &memory));
                self.homes.insert(var, (memory, None));
            }
            Effect::OneSided(effect) => self.one_sided(effect)?,
            Effect::Sum { var, ctype, terms } => {
                let terms = terms.iter().map(|term| self.word(term)).collect();
                let variable = self.variable(*var, *ctype);
                self.line(c!("$ = $", variable, Expr::joined("$", " + ", terms)).about_first());
            }
            Effect::Optional { subject, missing, is_essential } => {
                self.optional(op, *subject, missing.as_deref())?;
                if *is_essential {
                    self.line(c!("if (absent[$]) return", self.subjects[subject]));
                }
            }
            Effect::Arrived { request, bytes: Some(bytes) } => {
                self.call(op)?;
                let slot = self.slot(*request);
                self.line(c!("check_part(held[$].received, $, $)", slot, bytes.start, bytes.end));
            }
            Effect::Allocate { .. } | Effect::Discard(_) | Effect::Retire(_) => {}
            Effect::Mark(mark) => self.mark(op, *mark)?,
            Effect::None
            | Effect::Poll
            | Effect::AllReady(..)
            | Effect::Arrived { bytes: None, .. }
            | Effect::Detach
            | Effect::Finalize(_) => self.call(op)?,
        }
        if !op.callbacks.expected.is_empty() {
            self.line(c!("check_callbacks()"));
        }
        Ok(())
    }

    /// A call on a variable of the tool interface, which is left out once that is found missing.
    fn optional(&mut self, op: &Op, subject: Var, missing: Option<&str>) -> Result<()> {
        let known = self.subjects.len();
        let slot = *self.subjects.entry(subject).or_insert(known);
        self.all.shared.reserve("absent", "int", slot);
        if slot == known {
            self.line(c!("absent[$] = 0", slot));
        }
        let first = self.items.len();
        let excuse =
            missing.map(|reason| [c!("absent[$]", slot), super::text::string(reason).into()]);
        self.call_with(op, excuse)?;
        for item in &mut self.items[first..] {
            if let Kind::Line(Expr::Form(form, holes)) = &mut item.kind {
                *form = format!("if (!absent[$]) {form}").into();
                holes.insert(0, slot.into());
            }
        }
        Ok(())
    }

    fn expect_callbacks(&mut self, op: &Op) -> Result<()> {
        for callback in &op.callbacks.expected {
            let key = match callback.kind {
                CallbackKind::Error => callback.key.into(),
                _ => self.word(&Word::Var(callback.key)),
            };
            let object = self.word(&callback.object.1);
            let body =
                self.nested(|writer| callback.ops.iter().try_for_each(|op| writer.op(op)))?;
            let (mut steps, mut turn) = ("NULL".to_owned(), 0);
            if let Some(first) = body.first() {
                let entry = self.all.callbacks.entry(first.step);
                steps = format!("callback_{}_{}", self.all.number, entry.index() + 1);
                let bodies = entry.or_default();
                let rank = self.rank as i64;
                turn =
                    bodies.last().filter(|last| last.0[0] == rank).map_or(0, |last| last.0[1] + 1);
                bodies.push((vec![rank, turn], body));
            }
            let (kind, copied) = match callback.kind {
                CallbackKind::Error => ("HANDLE_ERROR", 0),
                CallbackKind::Delete => ("DELETE", 0),
                CallbackKind::Copy(None) => ("NO_COPY", 0),
                CallbackKind::Copy(Some(value)) => ("COPY", value),
            };
            let value = match (callback.kind, &op.error, op.args.last()) {
                (CallbackKind::Error, ExpectedError::None, Some(Arg::Word(code))) => {
                    self.word(code)
                }
                _ => callback.value.into(),
            };
            let returns = callback.returns.c_name();
            let form = "expect_callback($, $, $, $, $, $, $, $)";
            self.line(c!(form, kind, key, object, value, copied, returns, steps, turn));
        }
        if op.callbacks.in_order && op.callbacks.expected.len() > 1 {
            self.line(c!("expect_in_order()"));
        }
        Ok(())
    }

    /// The lowest free element of an array.
    pub fn take_slot(&mut self, array: &str, ctype: &str) -> usize {
        let (used, free) = self.free.entry(array.to_owned()).or_default();
        let slot = free.pop_first().unwrap_or(*used);
        *used = (*used).max(slot + 1);
        self.all.shared.reserve(array, ctype, slot);
        slot
    }

    pub fn free_slot(&mut self, array: &str, slot: usize) {
        self.free.entry(array.to_owned()).or_default().1.insert(slot);
    }

    fn place(&mut self, var: Var, array: &str, ctype: &str) -> Expr {
        let slot = self.take_slot(array, ctype);
        self.slots.insert(var, (array.to_owned(), slot));
        c!(format!("{array}[$]"), slot)
    }

    /// The variable, which gets a place at its first use.
    pub fn variable(&mut self, var: Var, ctype: CType) -> Expr {
        if !self.slots.contains_key(&var) {
            let place = self.place(var, &array_name(ctype), type_name(ctype));
            self.vars.insert(var, place);
        }
        self.vars[&var].clone()
    }

    pub fn slot(&self, var: Var) -> usize {
        self.slots.get(&var).map_or(0, |(_, slot)| *slot)
    }

    pub fn release(&mut self, var: Var) {
        if let Some((array, slot)) = self.slots.remove(&var) {
            self.free_slot(&array, slot);
        }
    }
}
