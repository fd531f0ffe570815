//! Puts, gets, accumulates and atomics, and the runner's own loads and stores.

use super::synchronization::FENCE_EXAMPLE;
use super::{DATA, DISP, Flavor, Handle, TARGET, WIN, on_a_window};
use crate::calls::buffers::{Direction, Signature, read_count, read_type, streams_of};
use crate::calls::fields::{AS, COUNT, LARGE, OFFSET, OUTPUT, TYPE};
use crate::calls::{Call, Field, Needs, requests};
use crate::constant;
use crate::formula::Value;
use crate::model::window::Action;
use crate::model::{Block, Class, Layout, Operation, Predefined};
use crate::plan::{Arg, CType, Context, Effect, Route, WindowAccess, WindowEvent, Word};
use crate::problem::{Result, refuse};

const TARGET_TYPE: Field = Field::new("target_type", "`type`, for the layout at the target.");
const TARGET_COUNT: Field = Field::new("target_count", "`count`, for the layout at the target.");
const RESULT_TYPE: Field =
    Field::new("result_type", "`type`, for the buffer that is fetched into.");
const RESULT_COUNT: Field =
    Field::new("result_count", "`count`, for the buffer that is fetched into.");
const OP: Field =
    Field::new("op", "A predefined operation, `replace`, or in a call that fetches `no_op`.")
        .required();
const COMPARE: Field = Field::new("compare", "The value that the target must hold to be replaced.")
    .of(&["i"])
    .required();

const PLACE: &[Field] = &[
    WIN,
    TARGET.doc("The target's rank in the window's group, or `proc_null`."),
    DISP,
    TYPE.required(),
    OFFSET,
];
const ARRAYS: &[Field] = &[COUNT.required(), TARGET_TYPE, TARGET_COUNT, LARGE];
const FETCHES: &[Field] = &[OP, DATA, RESULT_TYPE, RESULT_COUNT];
const LOCAL: &[Field] = &[
    WIN,
    Field::new("target", "In a shared window, whose memory; by default this rank's."),
    DISP,
    TYPE.doc("The datatype; by default the window's."),
    COUNT.doc("The number of elements; by default as many as fit."),
];

const ATOMICS_EXAMPLE: &str = on_a_window!(
    r#"{ call = "win_lock_all", win = "w" },
       { call = "accumulate", win = "w", target = 0, op = "sum", type = "int", count = 4 },
       { call = "get_accumulate", win = "w", target = 0, op = "sum", type = "int", count = 2 },
       { call = "fetch_and_op", win = "w", target = 0, disp = 4, op = "max", type = "int" },
       { call = "compare_and_swap", win = "w", target = 0, disp = 5, type = "int", compare = 0 },
       { call = "win_unlock_all", win = "w" },"#
);
const REQUESTS_EXAMPLE: &str = on_a_window!(
    r#"{ call = "win_lock", win = "w", target = 0 },
       { call = "rput", win = "w", target = 0, type = "int", count = 2 },
       { call = "rget", win = "w", target = 0, disp = 2, type = "int", count = 2 },
       { call = "raccumulate", win = "w", target = 0, disp = 4, op = "sum", type = "int", count = 4 },
       { call = "rget_accumulate", win = "w", target = 0, disp = 4, op = "no_op", type = "int", count = 4 },
       { call = "waitall" },
       { call = "win_unlock", win = "w", target = 0 },"#
);
const LOCAL_EXAMPLE: &str = on_a_window!(
    r#"{ call = "store", win = "w", disp = 2, count = 3, data = "10 * i" },
       { call = "load", win = "w", disp = 3, count = 2, result = [10, 20] },"#
);

macro_rules! access {
    ($name:literal, $lower:expr, $doc:literal, $example:expr, $($fields:expr),*) => {
        Call::new($name, $lower, $doc).fields(&[PLACE, $($fields),*]).example($example)
    };
}

pub const CALLS: &[Call] = &[
    access!(
        "put",
        |cx| remote(cx, Action::Write),
        "Writes to the target's window.",
        FENCE_EXAMPLE,
        ARRAYS,
        &[DATA]
    ),
    access!(
        "get",
        |cx| remote(cx, Action::Read),
        "Reads from the target's window.",
        FENCE_EXAMPLE,
        ARRAYS,
        OUTPUT
    ),
    access!(
        "accumulate",
        accumulate,
        "Combines data with the target's, each element atomically.",
        ATOMICS_EXAMPLE,
        ARRAYS,
        &[OP, DATA]
    )
    .needs(Needs::ACCUMULATES),
    access!(
        "get_accumulate",
        fetch,
        "As `accumulate`, and fetches what the target held.",
        ATOMICS_EXAMPLE,
        ARRAYS,
        FETCHES,
        OUTPUT
    )
    .needs(Needs::ACCUMULATES),
    access!(
        "fetch_and_op",
        fetch,
        "As `get_accumulate`, for one predefined element.",
        ATOMICS_EXAMPLE,
        &[OP, DATA],
        OUTPUT
    )
    .needs(Needs::ACCUMULATES),
    access!(
        "compare_and_swap",
        |cx| remote(cx, Action::CompareAndSwap),
        "Fetches one element, and replaces it if it equals `compare`.",
        ATOMICS_EXAMPLE,
        &[COMPARE, DATA],
        OUTPUT
    ),
    access!(
        "rput",
        |cx| remote(cx, Action::Write),
        "`put`, with a request for its completion at the origin.",
        REQUESTS_EXAMPLE,
        ARRAYS,
        &[DATA, AS]
    ),
    access!(
        "rget",
        |cx| remote(cx, Action::Read),
        "`get`, with a request.",
        REQUESTS_EXAMPLE,
        ARRAYS,
        OUTPUT,
        &[AS]
    ),
    access!(
        "raccumulate",
        accumulate,
        "`accumulate`, with a request.",
        REQUESTS_EXAMPLE,
        ARRAYS,
        &[OP, DATA, AS]
    )
    .needs(Needs::ACCUMULATES),
    access!(
        "rget_accumulate",
        fetch,
        "`get_accumulate`, with a request.",
        REQUESTS_EXAMPLE,
        ARRAYS,
        FETCHES,
        OUTPUT,
        &[AS]
    )
    .needs(Needs::ACCUMULATES),
    Call::new(
        "load",
        |cx| local(cx, Action::Read),
        "Reads the window's memory directly. It is judged like a get.",
    )
    .fields(&[LOCAL, OUTPUT])
    .needs(Needs::NO_FUNCTION)
    .example(LOCAL_EXAMPLE),
    Call::new("store", |cx| local(cx, Action::Write), "Writes the window's memory directly.")
        .fields(&[LOCAL, &[DATA]])
        .needs(Needs::NO_FUNCTION)
        .example(LOCAL_EXAMPLE),
];

fn read_operation(cx: &mut Context) -> Result<Predefined> {
    cx.get(&OP, |value| match value.operation()? {
        Operation::Predefined(operation) => Ok(operation),
        Operation::User(_) => refuse!("an accumulate cannot use a user's operation"),
    })
}

fn accumulate(cx: &mut Context) -> Result<()> {
    let operation = read_operation(cx)?;
    if operation == Predefined::NoOp {
        cx.invalid(&OP, "only a call that fetches may use `no_op`")?;
    }
    remote(cx, Action::Accumulate(operation))
}

fn fetch(cx: &mut Context) -> Result<()> {
    let operation = read_operation(cx)?;
    remote(cx, Action::Fetch(operation))
}

/// A call without `count` has one element.
fn read_signature(cx: &mut Context, count: &Field, datatype: &Field) -> Result<Signature> {
    let (count, datatype) = (cx.either(count, &COUNT), cx.either(datatype, &TYPE));
    let count = if cx.has(count) { read_count(cx, count, None)? } else { 1 };
    let (datatype, handle) = read_type(cx, datatype, None)?;
    Ok(Signature { count, datatype, handle })
}

fn remote(cx: &mut Context, action: Action) -> Result<()> {
    let handle = Handle::read(cx)?;
    let ((target, target_word), disp) = (handle.target(cx)?, cx.get(&DISP, Value::i64)?);
    if disp < 0 {
        cx.invalid(&DISP, "a displacement cannot be negative")?;
    }
    let ours = read_signature(cx, &COUNT, &TYPE)?;
    let theirs = read_signature(cx, &TARGET_COUNT, &TARGET_TYPE)?;
    let fetched = read_signature(cx, &RESULT_COUNT, &RESULT_TYPE)?;
    let (block, is_single) = (theirs.block(0)?, !cx.has(&COUNT));
    let origin = (action != Action::Read).then(|| ours.buffer(cx, Direction::Send)).transpose()?;
    let result = action.reads().then(|| fetched.buffer(cx, Direction::Recv)).transpose()?;
    let sides = origin.iter().filter(|_| action.writes()).chain(&result);
    for side in sides.map(|buffer| &buffer.layout.blocks[0]) {
        let is_alike = !action.is_atomic() || side.datatype.uniform == block.datatype.uniform;
        if !side.has_signature_of(&block) || !(is_alike || block.stream_bytes() == 0) {
            cx.invalid(
                &TARGET_TYPE,
                format!("the signatures differ: {side} here, {block} at the target"),
            )?;
        }
    }
    ensure_defined(cx, action, &block, is_single)?;
    let compare = cx.has(&COMPARE).then(|| streams_of(cx, &COMPARE, std::slice::from_ref(&block)));
    let compare = compare.transpose()?.map(|mut streams| streams.remove(0));

    let has_request = cx.function.name.starts_with('r');
    let request = has_request.then(|| cx.new_var());
    if !cx.doomed() {
        handle.epochs(cx).admit(target, has_request).map_err(crate::problem::Problem::new)?;
    }
    let [from, compared, into] = handle.window.buffers.map(|var| Arg::from(Word::Var(var)));
    let mut args = match action {
        Action::CompareAndSwap => vec![from, compared, into, ours.handle.into()],
        _ if is_single => vec![from, into, ours.handle.into()],
        Action::Read => [into].into_iter().chain(ours.args()).collect(),
        Action::Fetch(_) => {
            [from].into_iter().chain(ours.args()).chain([into]).chain(fetched.args()).collect()
        }
        _ => [from].into_iter().chain(ours.args()).collect(),
    };
    args.extend([target_word.into(), displacement(cx, &handle, target, disp).into()]);
    args.extend(theirs.args().into_iter().filter(|_| !is_single));
    args.extend(action.operation().map(|operation| operation.constant().into()));
    args.push(handle.arg());
    args.extend(request.map(|var| Arg::create(var, CType::REQUEST, constant!("request_null"))));

    let (target, route) =
        (target.filter(|_| !cx.doomed()), request.map_or(Route::Call, Route::Request));
    let access = WindowAccess { action, target, disp, block, origin, compare, result, route };
    handle.note(cx, WindowEvent::Access(access.into()));
    cx.call(args, Effect::None);
    request.map_or(Ok(()), |var| requests::open(cx, var, None, false))
}

fn ensure_defined(cx: &mut Context, action: Action, block: &Block, is_single: bool) -> Result<()> {
    let datatype = &block.datatype;
    if !datatype.dense {
        cx.spend((block.count * datatype.elements) as usize / 8)?;
    }
    if action.writes() && Layout::new(vec![block.clone()]).overlaps() {
        cx.invalid(&TARGET_TYPE, "two elements overlap at the target")?;
    }
    if is_single && datatype.as_predefined().is_none() {
        refuse!("`{}` takes a predefined type", cx.function.name);
    }
    let is_swappable = |class| {
        matches!(class, Class::Integer | Class::MultiLanguage | Class::Logical | Class::Byte)
    };
    match (action.operation(), datatype.uniform) {
        (Some(_), None) if datatype.size > 0 => {
            cx.invalid(&TYPE, "an accumulate's type must be built from one predefined type")
        }
        (Some(operation), Some(basic)) if !operation.is_defined_for(basic) => cx.invalid(
            &OP,
            format!("`{}` is not defined for `{}`", operation.constant().name(), basic.name()),
        ),
        (None, Some(basic)) if action == Action::CompareAndSwap && !is_swappable(basic.class) => {
            cx.invalid(&TYPE, "`compare_and_swap` takes an integer, logical or byte type")
        }
        _ => Ok(()),
    }
}

/// In a dynamic window, the library is given the address itself.
fn displacement(cx: &mut Context, handle: &Handle, target: Option<usize>, disp: i64) -> Word {
    let Some(target) = target.filter(|_| handle.flavor == Flavor::Dynamic) else {
        return disp.into();
    };
    let (var, bytes) = (cx.new_var(), disp.saturating_mul(handle.members[target][1]));
    handle.note(cx, WindowEvent::LookUp { var, table: handle.helper, target, bytes });
    Word::Var(cx.discard(var))
}

fn local(cx: &mut Context, action: Action) -> Result<()> {
    let handle = Handle::read(cx)?;
    let (window, own) = (&handle.window, handle.window.comm.rank);
    let target = if cx.has(&TARGET) { handle.target(cx)?.0 } else { Some(own) };
    let (target, base, [size, unit]) = match target {
        Some(target) if target == own => (own, window.base, [handle.bytes(), window.disp_unit]),
        Some(target) if handle.flavor == Flavor::Shared => {
            cx.function = "win_shared_query".into();
            (
                target,
                super::queries::locate(cx, &handle, target, target.into()),
                handle.members[target],
            )
        }
        _ => {
            return Err(
                cx.blame(&TARGET, "only in a shared window can a rank reach another's memory")
            );
        }
    };
    let disp = cx.get(&DISP, Value::c_int)?;
    let datatype = cx.optional(&TYPE, Value::datatype)?.unwrap_or(window.memory.datatype.clone());
    let fitting = (size - disp * unit).checked_div(datatype.extent()).unwrap_or(0);
    let count = if cx.has(&COUNT) { read_count(cx, &COUNT, None)? } else { fitting };
    let ours = Signature { count, datatype, handle: Word::NULL };
    let block = ours.block(0)?;
    let (low, high) = ours.block((disp * unit).into())?.reach().unwrap_or_default();
    if low < 0 || high > size {
        refuse!("bytes {low}..{high} are outside the window, which has {size}");
    }
    let origin = action.writes().then(|| ours.buffer(cx, Direction::Send)).transpose()?;
    let result = action.reads().then(|| ours.buffer(cx, Direction::Recv)).transpose()?;
    handle.epochs(cx).has_stored |= action.writes() && target == own;
    let (target, route) = (Some(target), Route::Memory(base, disp * unit));
    let access = WindowAccess { action, target, disp, block, origin, compare: None, result, route };
    handle.note(cx, WindowEvent::Access(access.into()));
    Ok(())
}
