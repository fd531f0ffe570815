//! Reads steps and groups, guided by the descriptions of the calls.

use std::rc::Rc;

use super::table::{Item, Table};
use super::{Action, Binding, Node, Traits, keys};
use crate::calls::{self, Call, Field, FieldKind, Form, Needs};
use crate::diagnostic::{Span, did_you_mean};
use crate::formula::{Formula, Scope, Slot, Value};
use crate::model::{Constant, spec_spelling};
use crate::plan::Function;
use crate::problem::{Problem, Result};

type Named = (&'static str, Slot);

#[derive(Debug)]
pub struct Step {
    /// Its position among its phase's steps.
    pub index: usize,
    pub span: Span,
    pub call: &'static Call,
    /// As the call's name says. A `form` field is another matter.
    pub form: Form,
    /// With the defaults filled in.
    pub fields: Vec<(&'static Field, Given)>,
    /// Every slot that its fields read.
    pub uses: Vec<Slot>,
}

/// A field's value, with the slots of the names that its kind provides.
#[derive(Debug)]
pub enum Given {
    Formula(Rc<Formula>, Vec<Slot>),
    Text(Vec<Piece>),
    Name(Slot),
    Steps(Rc<Node>, Vec<Slot>),
}

#[derive(Debug)]
pub enum Piece {
    Literal(String),
    Formula(Formula),
}

impl Step {
    #[inline]
    pub fn given(&self, field: &Field) -> Option<&Given> {
        self.fields.iter().find(|(own, _)| own.id == field.id).map(|(_, given)| given)
    }
}

pub struct StepReader<'a> {
    scope: &'a mut Scope,
    /// The names from `as`, which last to the end of the phase.
    outputs: Vec<(String, Slot)>,
    pub traits: Traits,
}

impl<'a> StepReader<'a> {
    pub fn new(scope: &'a mut Scope) -> Self {
        Self { scope, outputs: Vec::new(), traits: Traits::default() }
    }

    /// Leaves the node's names visible.
    pub fn open_node(&mut self, table: Table, what: &str) -> Result<Node> {
        let mut loops = Vec::new();
        for item in table.items("for") {
            let text = item.text()?;
            let (name, formula) = Formula::parse_loop(text, item.text_span(text), self.scope)?;
            let slot = self.scope.bind(&name).map_err(|problem| problem.at(&item.span()))?;
            loops.push(Binding { name, slot, formula });
        }
        let lets = table.bindings("let", self.scope)?;
        let condition = table.formula("if", self.scope)?;
        loops.iter().chain(&lets).for_each(|binding| self.traits.note(&binding.formula));
        condition.iter().for_each(|condition| self.traits.uses.extend(&condition.uses));
        let action = match table.get("call") {
            Some(call) => Action::Call(Rc::new(self.step(table, call)?)),
            None => self.group(table.require("steps", what)?)?,
        };
        Ok(Node { loops, lets, condition, action })
    }

    fn group(&mut self, steps: Item) -> Result<Action> {
        if steps.items().is_empty() {
            return Err(steps.problem("this list has no step, so it would test nothing"));
        }
        let nodes = steps.items().into_iter().map(|item| self.node(item));
        nodes.collect::<Result<_>>().map(Action::Group)
    }

    fn node(&mut self, item: Item) -> Result<Rc<Node>> {
        let table = item.table().map_err(|p| p.hint("a step is `{ call = \"barrier\" }`"))?;
        if table.get("call").is_none() {
            let keys = [&["call", "steps"][..], &keys::names(&[keys::CONTROL])].concat();
            table.allow(&keys, "a step without `call`")?;
        }
        self.scoped(|reader| reader.open_node(table, "a step needs `call`; a group")).map(Rc::new)
    }

    fn scoped<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let (mark, outputs) = (self.scope.enter(), self.outputs.len());
        let result = read(self)?;
        self.scope.leave(mark);
        self.outputs[outputs..]
            .iter()
            .try_for_each(|(name, slot)| self.scope.reveal(name, *slot))?;
        Ok(result)
    }

    fn step(&mut self, table: Table, call: Item) -> Result<Step> {
        let name = spec_spelling(call.text()?);
        let Some((call, form)) = calls::find(&name) else {
            return Err(call
                .problem(format!("there is no call `{name}`"))
                .hint("`runner reference` lists the calls")
                .maybe_hint(did_you_mean(&name, calls::spellings().map(|found| found.0))));
        };
        let what = format!("`{name}`");
        let keys = call
            .fields_in(form)
            .map(|field| field.name)
            .chain(["call"])
            .chain(keys::names(&[keys::CONTROL]));
        table.allow(&keys.collect::<Vec<_>>(), &what)?;
        let mut step =
            Step { index: 0, span: table.span(), call, form, fields: vec![], uses: vec![] };
        // What a step names is not there yet for its own fields.
        let mut fields: Vec<_> = call.fields_in(form).collect();
        fields.sort_by_key(|field| field.kind == FieldKind::Name);
        for field in fields {
            let given = match (table.get(field.name), field.default) {
                (Some(item), _) => {
                    self.traits.needs = self.traits.needs.and(field.needs);
                    self.field(field, item, &mut step.uses)?
                }
                (None, Some(default)) => {
                    let formula = Formula::parse(default, table.span(), &mut Scope::default())?;
                    Given::Formula(Rc::new(formula), Vec::new())
                }
                (None, None) if field.required => {
                    return Err(Problem::new(format!("{what} needs `{}`", field.name))
                        .at(&table.span())
                        .hint(field.doc));
                }
                (None, None) => continue,
            };
            step.fields.push((field, given));
        }
        step.uses.sort_unstable();
        step.uses.dedup();
        step.index = self.traits.steps;
        self.note_call(&step, table);
        Ok(step)
    }

    fn note_call(&mut self, step: &Step, table: Table) {
        self.traits.steps += 1;
        self.traits.names_comm |= table.get("comm").is_some();
        self.traits.needs = self.traits.needs.and(step.call.needs);
        if step.call.needs.has(Needs::NO_FUNCTION) {
            return;
        }
        let forms = if table.get("form").is_some() { step.call.forms } else { &[step.form][..] };
        for &form in forms {
            for large in [false, table.get("large").is_some()] {
                let function = Function { name: step.call.name, form, large };
                if !self.traits.functions.contains(&function) {
                    self.traits.functions.push(function);
                }
            }
        }
    }

    fn field(&mut self, field: &Field, item: Item, uses: &mut Vec<Slot>) -> Result<Given> {
        let given = match field.kind {
            FieldKind::Formula(names) => self.scoped(|reader| {
                let (slots, hidden) = reader.provide(names)?;
                let formula = item.formula(reader.scope)?;
                if let Some((name, _)) = hidden.iter().find(|(_, slot)| formula.uses.contains(slot))
                {
                    return Err(item
                        .problem(format!("`{name}` has its own meaning in `{}`", field.name))
                        .hint(format!("give your `{name}` another name")));
                }
                Ok(Given::Formula(Rc::new(formula), slots))
            })?,
            FieldKind::Steps(names) => self.scoped(|reader| {
                let (slots, _) = reader.provide(names)?;
                let action = reader.group(item)?;
                let node = Node { loops: vec![], lets: vec![], condition: None, action };
                Ok(Given::Steps(Rc::new(node), slots))
            })?,
            FieldKind::ErrorClass => Given::Formula(Rc::new(self.error_class(item)?), Vec::new()),
            FieldKind::Text => Given::Text(self.template(item)?),
            FieldKind::Name => Given::Name(self.output(item)?),
        };
        let mut note = |formula: &Formula, provided: &[Slot]| {
            self.traits.note(formula);
            uses.extend(formula.uses.iter().filter(|slot| !provided.contains(slot)));
        };
        match &given {
            Given::Formula(formula, provided) => note(formula, provided),
            Given::Text(pieces) => pieces.iter().for_each(|piece| {
                if let Piece::Formula(formula) = piece {
                    note(formula, &[]);
                }
            }),
            Given::Name(_) | Given::Steps(..) => {}
        }
        Ok(given)
    }

    /// Binds the names that a field provides. Also returns those that hide one of the author's.
    fn provide(&mut self, names: &[&'static str]) -> Result<(Vec<Slot>, Vec<Named>)> {
        let (mut slots, mut hiding) = (Vec::new(), Vec::new());
        for name in names {
            let taken = self.scope.find(name).is_some();
            let slot = self.scope.bind(name)?;
            slots.push(slot);
            hiding.extend(taken.then_some((*name, slot)));
        }
        Ok((slots, hiding))
    }

    /// A class may go without its `err_`, though `rank` or `count` mean other things in a formula.
    fn error_class(&mut self, item: Item) -> Result<Formula> {
        if item.is_array() {
            let classes = item.items().into_iter().map(|item| self.error_class(item));
            return Ok(Formula::list(classes.collect::<Result<_>>()?, item.span()));
        }
        let word = spec_spelling(item.word()?);
        let class = Constant::find(&format!("err_{word}")).map(Value::Constant);
        match class.or((word == "any").then_some(Value::Bool(true))) {
            Some(class) => Ok(Formula::literal(class, item.span())),
            None => item.formula(self.scope),
        }
    }

    /// Text in which `{formula}` stands for its value, and `{{` for a brace.
    fn template(&mut self, item: Item) -> Result<Vec<Piece>> {
        let mut pieces = Vec::new();
        let mut rest = item.word()?;
        if rest.contains('\0') {
            return Err(item.problem("text for a C function cannot hold a NUL"));
        }
        while let Some((before, after)) = rest.split_once('{') {
            pieces.push(Piece::Literal(before.to_owned()));
            if let Some(after) = after.strip_prefix('{') {
                pieces.push(Piece::Literal("{".to_owned()));
                rest = after;
                continue;
            }
            let unclosed = || item.problem("this `{` has no `}`").hint("write `{{` for a brace");
            let (text, after) = after.split_once('}').ok_or_else(unclosed)?;
            pieces.push(Piece::Formula(Formula::parse(text, item.text_span(text), self.scope)?));
            rest = after;
        }
        pieces.push(Piece::Literal(rest.to_owned()));
        Ok(pieces)
    }

    /// Steps in different branches may name one thing, so a name keeps its slot.
    fn output(&mut self, item: Item) -> Result<Slot> {
        let name = item.text()?.trim();
        let earlier = self.outputs.iter().find(|(own, _)| own == name).map(|(_, slot)| *slot);
        if self.scope.find(name) != earlier {
            return Err(item
                .problem(format!("`{name}` already names something else"))
                .hint("give this another name"));
        }
        if let Some(slot) = earlier {
            return Ok(slot);
        }
        let slot = self.scope.bind(name).map_err(|problem| problem.at(&item.span()))?;
        self.outputs.push((name.to_owned(), slot));
        self.traits.outputs.push(slot);
        Ok(slot)
    }
}
