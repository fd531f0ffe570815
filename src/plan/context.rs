//! What a call's description works with: the step's fields, the rank's state, and its ops.

use std::rc::Rc;

use super::{Answer, Arg, Effect, ExpectedError, Function, Op, Planner, Question, Var};
use crate::calls::fields::{AS, ERROR, FORM, LARGE};
use crate::calls::{Field, Form, Needs, State, apply_error_handlers};
use crate::constant;
use crate::diagnostic::Span;
use crate::formula::{Formula, Object, ObjectKind, Slot, Value};
use crate::limits::Limits;
use crate::model::random::mix_text;
use crate::model::{Comm, Kind};
use crate::problem::{Problem, Result, refuse};
use crate::spec::{Given, Node, Piece, Step};

pub struct Context<'a> {
    pub(super) planner: &'a mut Planner,
    /// `None` while the runner makes or frees objects by itself.
    step: Option<&'a Step>,
    pub span: Span,
    /// The step's own function, in the form that it asks for.
    pub function: Function,
    pub error: ExpectedError,
    asked: usize,
    pub(super) discarded: Vec<Var>,
}

impl<'a> Context<'a> {
    pub(super) fn outside_steps(planner: &'a mut Planner, span: Span) -> Self {
        Self {
            planner,
            step: None,
            span,
            function: "".into(),
            error: ExpectedError::None,
            asked: 0,
            discarded: Vec::new(),
        }
    }

    pub(super) fn lower(planner: &'a mut Planner, step: &'a Step) -> Result<()> {
        let mut cx = Self { step: Some(step), ..Self::outside_steps(planner, step.span.clone()) };
        cx.spend(1)?;
        if cx.state().finalized && !step.call.needs.has(Needs::ANY_TIME) {
            refuse!("`{}` cannot be called after `finalize`", step.call.name);
        }
        let form = |value: &Value| {
            let form = step.call.forms.iter().find(|form| value.is(form.constant()));
            form.copied().ok_or_else(|| value.is_not("a form that this call has"))
        };
        cx.function = Function {
            name: step.call.name,
            form: cx.optional(&FORM, form)?.unwrap_or(step.form),
            large: cx.flag(&LARGE)?,
        };
        cx.error = cx.optional(&ERROR, expected_error)?.unwrap_or_default();
        let (first, has_handlers) = (cx.planner.ready.len(), cx.state().errors.has_handlers());
        (step.call.lower)(&mut cx)?;
        if has_handlers {
            for mut op in cx.planner.ready.split_off(first) {
                apply_error_handlers(&mut cx, Rc::get_mut(&mut op).expect("it was just emitted"))?;
                cx.planner.ready.push_back(op);
            }
        }
        cx.end_lifetimes()
    }

    pub fn rank(&self) -> usize {
        self.planner.rank
    }

    pub fn size(&self) -> usize {
        self.planner.case.size
    }

    pub fn limits(&self) -> Limits {
        self.planner.case.spec.limits
    }

    /// Whether some step of the phase has this need.
    pub fn phase_needs(&self, needs: Needs) -> bool {
        self.planner.case.phase().traits.needs.has(needs)
    }

    pub fn state(&self) -> &State {
        &self.planner.state
    }

    /// A step that never calls this may be replayed in a loop without being planned again.
    pub fn state_mut(&mut self) -> &mut State {
        self.planner.version += 1;
        &mut self.planner.state
    }

    /// For a change that `State::open_epochs` or `fences` shows. A loop that undoes it can be replayed.
    pub fn epochs_mut(&mut self) -> &mut State {
        self.planner.epoch_changes += 1;
        self.state_mut()
    }

    /// Charges work that grows with the arguments, in units of about one call.
    pub fn spend(&self, work: usize) -> Result<()> {
        self.planner.fuel.spend(work)
    }

    #[inline]
    fn given(&self, field: &Field) -> Option<&'a Given> {
        self.step?.given(field)
    }

    #[inline]
    pub fn has(&self, field: &Field) -> bool {
        self.given(field).is_some()
    }

    /// The first of the fields that the step has: `send_count`, else `count`.
    pub fn either<'f>(&self, specific: &'f Field, general: &'f Field) -> &'f Field {
        if self.has(specific) { specific } else { general }
    }

    /// Evaluates a field with the names that it provides (`peer`; `i`, `peer`) set to `provided`.
    #[inline]
    pub fn with<T>(
        &mut self,
        field: &Field,
        provided: &[usize],
        convert: impl FnOnce(&Value) -> Result<T>,
    ) -> Result<T> {
        let Some(Given::Formula(formula, slots)) = self.given(field) else {
            return Err(self.missing(field));
        };
        for (slot, value) in slots.iter().zip(provided) {
            self.planner.values[*slot] = (*value).into();
        }
        formula.get(&mut self.planner.values, convert)
    }

    #[cold]
    fn missing(&self, field: &Field) -> Problem {
        Problem::new(format!("`{}` needs `{}`", self.function.name, field.name)).hint(field.doc)
    }

    #[inline]
    pub fn get<T>(
        &mut self,
        field: &Field,
        convert: impl FnOnce(&Value) -> Result<T>,
    ) -> Result<T> {
        self.with(field, &[], convert)
    }

    #[inline]
    pub fn value(&mut self, field: &Field) -> Result<Value> {
        self.get(field, |value| Ok(value.clone()))
    }

    #[inline]
    pub fn optional<T>(
        &mut self,
        field: &Field,
        convert: impl FnOnce(&Value) -> Result<T>,
    ) -> Result<Option<T>> {
        if self.has(field) { self.get(field, convert).map(Some) } else { Ok(None) }
    }

    /// False when the field is absent.
    #[inline]
    pub fn flag(&mut self, field: &Field) -> Result<bool> {
        Ok(self.optional(field, Value::truth)?.unwrap_or(false))
    }

    pub fn text(&mut self, field: &Field) -> Result<Rc<str>> {
        let Some(Given::Text(pieces)) = self.given(field) else { return Err(self.missing(field)) };
        let piece = |piece: &Piece| match piece {
            Piece::Literal(text) => Ok(text.clone()),
            Piece::Formula(formula) => Ok(formula.eval(&mut self.planner.values)?.to_string()),
        };
        let text = pieces.iter().map(piece).collect::<Result<String>>()?;
        if text.contains('\0') {
            refuse!("text for a C function cannot hold a NUL");
        }
        Ok(text.into())
    }

    /// A formula to evaluate later, the slots that its field provides, and the values now.
    /// It gets only those that it reads, or each of a loop's operations would keep the last alive.
    pub fn closure(&self, field: &Field) -> Option<(Rc<Formula>, Vec<Slot>, Vec<Value>)> {
        let Given::Formula(formula, slots) = self.given(field)? else { return None };
        let mut values = vec![Value::Unset; self.planner.values.len()];
        formula.uses.iter().for_each(|slot| values[*slot] = self.planner.values[*slot].clone());
        Some((formula.clone(), slots.clone(), values))
    }

    /// Steps to run later, in a callback.
    pub fn steps(&mut self, field: &Field) -> Option<Steps> {
        let Given::Steps(node, provided) = self.given(field)? else { return None };
        let (node, provided) = (node.clone(), provided.clone());
        let captured = Rc::from(&self.planner.values[..]);
        self.planner.captures.retain(|earlier| earlier.strong_count() > 0);
        self.planner.captures.push(Rc::downgrade(&captured));
        Some(Steps { node, provided, captured })
    }

    /// Plans a callback's steps. Loop variables and `let` names have the values that they had
    /// when the callback was written down; names from `as` have today's.
    pub fn run_steps(&mut self, steps: &Steps, provided: &[Value]) -> Result<Vec<Rc<Op>>> {
        let outputs = &self.planner.case.phase().traits.outputs;
        let mut values = steps.captured.to_vec();
        outputs.iter().for_each(|slot| values[*slot] = self.planner.values[*slot].clone());
        steps.provided.iter().zip(provided).for_each(|(slot, value)| values[*slot] = value.clone());
        let mut outer = std::mem::replace(&mut self.planner.values, values);
        let was_in_callback = std::mem::replace(&mut self.planner.is_in_callback, true);
        let ops = self.planner.nested(&steps.node);
        self.planner.is_in_callback = was_in_callback;
        for slot in &self.planner.case.phase().traits.outputs {
            outer[*slot] = self.planner.values[*slot].clone();
        }
        self.planner.values = outer;
        ops
    }

    /// A problem that points at a field, or at the step if the field is absent.
    pub fn blame(&self, field: &Field, message: impl Into<String>) -> Problem {
        match self.given(field) {
            Some(Given::Formula(formula, _)) => Problem::new(message).at(&formula.span),
            _ => Problem::new(message),
        }
    }

    /// Whether the step expects the library to refuse it, so that it changes no state.
    #[inline]
    pub fn doomed(&self) -> bool {
        self.error.is_refusal()
    }

    /// Refuses an erroneous argument, unless that is what the step tests.
    pub fn invalid(&self, field: &Field, message: impl Into<String>) -> Result<()> {
        if self.doomed() { Ok(()) } else { Err(self.blame(field, message)) }
    }

    /// Sets the step's `as` name, if it has one.
    pub fn bind(&mut self, value: Value) {
        self.bind_to(&AS, value);
    }

    pub fn bind_to(&mut self, field: &Field, value: Value) {
        if let (Some(Given::Name(slot)), false) = (self.given(field), self.doomed()) {
            self.planner.version += 1;
            self.planner.values[*slot] = value;
        }
    }

    pub fn bind_object(&mut self, kind: ObjectKind, var: Var) {
        self.bind(Value::Object(Object { kind, var }));
    }

    /// Emits the step's own call, with the error that the step expects.
    pub fn call(&mut self, args: Vec<Arg>, effect: Effect) {
        self.emit(self.own_op(args, effect));
    }

    /// Emits a call whose last argument is its only output, and names that output.
    pub fn answer(&mut self, mut args: Vec<Arg>, name: &'static str, value: Value) -> Result<()> {
        args.push(Arg::out_value(name, &value)?);
        self.call(args, Effect::None);
        self.bind(value);
        Ok(())
    }

    pub fn own_op(&self, args: Vec<Arg>, effect: Effect) -> Op {
        Op {
            error: self.error.clone(),
            ..Op::new(self.span.clone(), Some(self.function), args, effect)
        }
    }

    /// Emits another call on the step's behalf, which must succeed.
    pub fn also(&mut self, function: impl Into<Function>, args: Vec<Arg>, effect: Effect) {
        self.emit(Op::new(self.span.clone(), Some(function.into()), args, effect));
    }

    /// Emits something for the runner to do without the library.
    pub fn act(&mut self, effect: Effect) {
        self.emit(Op::new(self.span.clone(), None, Vec::new(), effect));
    }

    pub fn emit(&mut self, op: Op) {
        self.planner.ready.push_back(Rc::new(op));
    }

    /// What `parties` ranks give for the same `key`; the call must need `Needs::PEERS`.
    ///
    /// On `None`, return at once: the step is planned again from its start when the answer is in.
    /// So nothing before this may emit an op or change state.
    pub fn exchange(&mut self, key: u64, parties: usize, value: Value) -> Option<Answer> {
        self.asked += 1;
        self.planner.version += 1;
        let answer = self.planner.answers.get(self.asked - 1).cloned();
        if answer.is_none() {
            self.planner.question = Some(Question { span: self.span.clone(), key, parties, value });
        }
        answer
    }

    /// `exchange` among all the processes of a communicator.
    pub fn gather(&mut self, comm: &Comm, value: Value) -> Option<Answer> {
        self.exchange(mix_text(comm.id, self.function.name), comm.population(), value)
    }

    /// Whether a `form` field chose the form. Such a step completes its request by itself.
    pub fn sweeps_form(&self) -> bool {
        self.has(&FORM) && self.function.form != Form::Blocking
    }
}

/// A callback's steps, with the names' values where they were written down.
#[derive(Debug)]
pub struct Steps {
    node: Rc<Node>,
    provided: Vec<Slot>,
    captured: Rc<[Value]>,
}

fn expected_error(value: &Value) -> Result<ExpectedError> {
    let class = |value: &Value| {
        let class = value.constant().ok().filter(|constant| constant.kind() == Kind::ErrorClass);
        class.ok_or_else(|| value.is_not("an error class such as `truncate`, or `any`"))
    };
    Ok(match value {
        Value::Bool(true) => ExpectedError::Any,
        Value::Bool(false) => ExpectedError::None,
        _ if value.is(constant!("success")) => ExpectedError::None,
        _ => ExpectedError::OneOf(value.one_or_each(class)?),
    })
}
