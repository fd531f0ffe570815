//! Error handlers. Every communicator and window starts with `errors_return`.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{CODE, read_code};
use crate::calls::attributes::{Family, Holder, SELF, WORLD};
use crate::calls::fields::{AS, COMM};
use crate::calls::one_sided::WIN;
use crate::calls::{Call, Field, FieldKind};
use crate::constant;
use crate::formula::{ObjectKind, Value};
use crate::plan::{
    Arg, CFunction, CType, Callback, CallbackKind, Context, Effect, Expect, ExpectedError, Op,
    Steps, Var, Word,
};
use crate::problem::{Problem, Result, refuse};

const HANDLER: Field =
    Field::new("handler", "An error handler: a step's, `errors_return` or `errors_are_fatal`.")
        .required();
const ON_ERROR: Field = Field::new(
    "on_error",
    "Steps for the handler to run. `object` is what the error is raised on.",
)
.kind(FieldKind::Steps(&["object"]));

const ERRHANDLER: CType = CType::Handle("MPI_Errhandler");
const RETURNS: Word = Word::Constant(constant!("errors_return"));

macro_rules! family {
    ($prefix:literal, $family:ident, $object:expr, $make:literal, $on:literal $(, $more:expr)?) => {{
        const EXAMPLE: &str = concat!(
            $make,
            "\n{ call = \"", $prefix, r#"_create_errhandler", as = "h" },"#,
            "\n{ call = \"", $prefix, "_set_errhandler\", ", $on, r#"handler = "h" },"#,
            "\n{ call = \"", $prefix, "_get_errhandler\", ", $on, r#"as = "again" },"#,
            "\n", r#"{ call = "errhandler_free", handler = "h" },"#,
            "\n{ call = \"", $prefix, "_call_errhandler\", ", $on, r#"code = "err_other" },"#,
        );
        &[
            Call::new(
                concat!($prefix, "_create_errhandler"),
                |cx| create(cx, Family::$family),
                "Makes a handler. It must run once for each error on its object, with that object and the error.",
            )
            .fields(&[&[ON_ERROR, AS.required()]])
            .example(EXAMPLE),
            Call::new(concat!($prefix, "_set_errhandler"), |cx| set(cx, Family::$family), "Sets the handler, up to the end of the case.")
                .fields(&[&[$object, HANDLER]])
                .example(EXAMPLE),
            Call::new(concat!($prefix, "_get_errhandler"), |cx| get(cx, Family::$family), "Checks the handler, and gives a new handle to it.")
                .fields(&[&[$object, AS]])
                .example(EXAMPLE),
            Call::new(concat!($prefix, "_call_errhandler"), |cx| raise(cx, Family::$family), "Runs the handler with a code.")
                .fields(&[&[$object, CODE]])
                .example(EXAMPLE),
            $($more.example(EXAMPLE))?
        ]
    }};
}

pub const CALLS: &[Call] = family!(
    "comm",
    Comm,
    COMM,
    "",
    "",
    Call::new(
        "errhandler_free",
        free_step,
        "Frees a handle. The objects that have the handler keep it."
    )
    .fields(&[&[HANDLER]])
);
pub const ON_WINDOWS: &[Call] = family!(
    "win",
    Win,
    WIN,
    r#"{ call = "win_create", type = "int", count = 8, as = "w" },"#,
    r#"win = "w", "#
);

#[derive(Default)]
pub struct Handlers {
    /// By the variable of a handle.
    made: FxHashMap<Var, Handler>,
    created: usize,
    /// The objects with another handler than `errors_return`.
    pub set: Vec<(Holder, Handler)>,
}

#[derive(Clone)]
struct Function {
    family: Family,
    /// Which of the runner's C functions it is.
    slot: Var,
    steps: Option<Rc<Steps>>,
}

#[derive(Clone)]
pub struct Handler {
    handle: Word,
    /// `None` for a predefined handler.
    function: Option<Function>,
}

fn handler_of(cx: &Context, holder: &Holder) -> Handler {
    let found = cx.state().errors.handlers.set.iter().find(|found| found.0 == *holder);
    found.map_or(Handler { handle: RETURNS, function: None }, |found| found.1.clone())
}

fn assign(cx: &mut Context, holder: Holder, handler: Handler) {
    let set = &mut cx.state_mut().errors.handlers.set;
    set.retain(|found| found.0 != holder);
    set.extend((handler.handle != RETURNS).then_some((holder, handler)));
}

fn hold(cx: &mut Context, var: Var, handler: Handler) {
    cx.state_mut().errors.handlers.made.insert(var, handler);
    cx.bind_object(ObjectKind::Errhandler, var);
    cx.keep(var, move |cx| {
        free(cx, Word::Var(var));
        Ok(())
    });
}

fn create(cx: &mut Context, family: Family) -> Result<()> {
    let (var, steps) = (cx.new_var(), cx.steps(&ON_ERROR).map(Rc::new));
    let created = &mut cx.state_mut().errors.handlers.created;
    *created += 1;
    let slot = (*created % CFunction::ERROR_HANDLERS) as Var;
    let made = Arg::create(var, ERRHANDLER, constant!("errhandler_null"));
    cx.call(vec![Arg::Function(CFunction::ErrorHandler(slot)), made], Effect::None);
    let function = Some(Function { family, slot, steps });
    hold(cx, var, Handler { handle: Word::Var(var), function });
    Ok(())
}

/// The step's handler, and the handle by which it names it.
fn read(cx: &mut Context) -> Result<(Handler, Word)> {
    if let Ok(constant) = cx.value(&HANDLER)?.constant() {
        if ![constant!("errors_return"), constant!("errors_are_fatal")].contains(&constant) {
            cx.invalid(&HANDLER, format!("`{}` is no error handler", constant.name()))?;
        }
        return Ok((Handler { handle: constant.into(), function: None }, constant.into()));
    }
    let var = cx.object(&HANDLER, ObjectKind::Errhandler)?;
    Ok((cx.state().errors.handlers.made[&var].clone(), Word::Var(var)))
}

fn set(cx: &mut Context, family: Family) -> Result<()> {
    let (holder, (handler, handle)) = (family.holder(cx)?, read(cx)?);
    if handler.function.as_ref().is_some_and(|function| function.family != family) {
        cx.invalid(&HANDLER, "this handler is for another kind of object")?;
    }
    cx.call(vec![holder.1.clone().into(), handle.into()], Effect::None);
    if cx.doomed() {
        return Ok(());
    }
    assign(cx, holder.clone(), handler);
    if holder == WORLD || holder == SELF {
        let var = cx.new_var();
        cx.keep(var, move |cx| {
            cx.also("comm_set_errhandler", vec![holder.1.into(), RETURNS.into()], Effect::None);
            Ok(())
        });
    }
    Ok(())
}

fn get(cx: &mut Context, family: Family) -> Result<()> {
    let (holder, var) = (family.holder(cx)?, cx.new_var());
    let handler = handler_of(cx, &holder);
    let expect = Expect::Is(handler.handle.clone());
    let output = Arg::Variable { var, ctype: ERRHANDLER, expect, last_use: false };
    cx.call(vec![holder.1.into(), output], Effect::None);
    hold(cx, var, handler);
    Ok(())
}

fn free_step(cx: &mut Context) -> Result<()> {
    let handle = read(cx)?.1;
    match handle {
        Word::Var(_) if cx.doomed() => {
            refuse!("freeing a valid handler cannot be expected to fail")
        }
        Word::Var(var) => release(cx, var),
        _ => cx.invalid(&HANDLER, "only a handle that a step has got can be freed")?,
    }
    free(cx, handle);
    Ok(())
}

/// The variable stays while an object or another handle has its handler.
fn release(cx: &mut Context, var: Var) {
    cx.forget(var);
    let Handlers { made, set, .. } = &mut cx.state_mut().errors.handlers;
    made.remove(&var);
    let mut all = made.values().chain(set.iter().map(|(_, handler)| handler));
    if all.all(|handler| handler.handle != Word::Var(var)) {
        cx.discard(var);
    }
}

/// Frees a copy of the variable, since an object may give the same handle back later.
fn free(cx: &mut Context, handle: Word) {
    let expect = vec![Expect::Is(constant!("errhandler_null").into())];
    let copy = Arg::Out { name: "errhandler", ctype: ERRHANDLER, initial: Some(handle), expect };
    cx.emit(Op { function: Some("errhandler_free".into()), ..cx.own_op(vec![copy], Effect::None) });
}

/// The callback, if any, of an error on the step's object.
fn callback(cx: &mut Context, family: Family) -> Result<Option<Callback>> {
    let (object, named) = (family.holder(cx)?, cx.value(family.field())?);
    let Function { slot, steps, .. } = match handler_of(cx, &object) {
        Handler { function: Some(function), .. } => function,
        Handler { handle: RETURNS, .. } => return Ok(None),
        Handler { .. } => refuse!("under `errors_are_fatal`, an error would end the job"),
    };
    let ops = steps.map(|steps| cx.run_steps(&steps, &[named])).transpose()?.unwrap_or_default();
    let returns = constant!("success");
    Ok(Some(Callback { kind: CallbackKind::Error, key: slot, object, value: 0, ops, returns }))
}

fn raise(cx: &mut Context, family: Family) -> Result<()> {
    if cx.error != ExpectedError::None {
        refuse!("this call succeeds once the handler has returned");
    }
    let args = vec![family.holder(cx)?.1.into(), read_code(cx, &CODE)?.into()];
    let mut op = cx.own_op(args, Effect::None);
    op.callbacks.expected.extend(callback(cx, family)?);
    cx.emit(op);
    Ok(())
}

/// Applies the handlers to an op of any step: a new communicator inherits its parent's, and an
/// error runs its object's.
pub fn observe(cx: &mut Context, op: &mut Op) -> Result<()> {
    if op.error != ExpectedError::None {
        let family = [Family::Win, Family::Comm].into_iter().find(|family| cx.has(family.field()));
        let is_null = |value: Value| value.constant().is_ok();
        let family = family.filter(|family| !cx.value(family.field()).is_ok_and(is_null));
        let has_own = |holder| handler_of(cx, holder).handle != RETURNS;
        let is_of_request = matches!(op.effect, Effect::Complete(_) | Effect::Start(_));
        match family {
            Some(family) if !is_of_request => op.callbacks.expected.extend(callback(cx, family)?),
            _ if is_of_request || has_own(&WORLD) || has_own(&SELF) => {
                return Err(Problem::new("libraries differ in which handler gets this error")
                    .hint("expect it while all handlers are `errors_return`"));
            }
            _ => {}
        }
        return Ok(());
    }
    let made = op.args.iter().find_map(|arg| match arg {
        Arg::Variable { var, ctype: CType::COMM, last_use: false, .. } => Some(*var),
        _ => None,
    });
    if let (Some(Arg::Word(parent)), Some(var)) = (op.args.first(), made) {
        let handler = handler_of(cx, &(CType::COMM, parent.clone()));
        assign(cx, (CType::COMM, Word::Var(var)), handler);
    }
    Ok(())
}
