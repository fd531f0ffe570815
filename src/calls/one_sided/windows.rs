//! Making and freeing windows, and attaching memory to dynamic ones.

use std::rc::Rc;

use super::{DATA, DISP, Flavor, Handle, Open, WIN, WIN_TYPE, on_a_window};
use crate::calls::buffers::{read_count, streams_of, within_limit};
use crate::calls::fields::{AS, COMM, COUNT, LARGE, OFFSET, TYPE};
use crate::calls::{Call, Field, Needs, free_holder};
use crate::constant;
use crate::formula::{ObjectKind, Value};
use crate::model::random::mix;
use crate::model::{Block, Comm};
use crate::plan::{
    Arg, CType, Collective, Contents, Context, Effect, Flow, Function, Timing, Window, WindowEvent,
    Word, Work,
};
use crate::problem::{Result, refuse};

const DISP_UNIT: Field =
    Field::new("disp_unit", "The bytes in one unit of `disp`; by default, those of an element.");
const FLAVOR: Field = Field::new(
    "flavor",
    "`win_flavor_create`, `win_flavor_allocate`, `win_flavor_shared` or `win_flavor_dynamic`, for a \
     sweep over the four kinds of window. A dynamic one has all its memory attached.",
)
.needs(Needs::PEERS);

const MEMORY: &[Field] = &[
    TYPE.required().doc("The predefined type of the window's elements."),
    COUNT.required().doc("The number of elements on this rank."),
    DATA.doc("The value that element `i` starts with, or a list of them all."),
    DISP_UNIT,
    COMM,
    AS.required(),
];
const HISTORY: Needs = Needs::WINDOWS.and(Needs::ORDER);

const DYNAMIC_EXAMPLE: &str = r#"
    { call = "win_create_dynamic", type = "int", count = 8, as = "w" },
    { call = "win_attach", win = "w", disp = 2, count = 4 },
    { call = "win_fence", win = "w" },
    { call = "put", win = "w", target = "1 - rank", disp = 3, type = "int", count = 2 },
    { call = "win_fence", win = "w" },
    { call = "win_detach", win = "w", disp = 2 },
"#;

pub const CALLS: &[Call] = &[
    Call::new("win_create", create_any, "Makes a window of the runner's memory, between guard zones.")
        .fields(&[MEMORY, &[OFFSET, FLAVOR, LARGE]])
        .needs(HISTORY)
        .example(on_a_window!(r#"{ call = "load", win = "w" },"#)),
    Call::new("win_allocate", |cx| create(cx, Flavor::Allocate), "Makes a window of the library's memory. A barrier follows its filling.")
        .fields(&[MEMORY, &[LARGE]])
        .needs(HISTORY)
        .example(r#"{ call = "win_allocate", type = "double", count = "rank + 1", data = "i", as = "w" },"#),
    Call::new("win_allocate_shared", |cx| create(cx, Flavor::Shared), "As `win_allocate`, in memory that all members can load from and store to.")
        .fields(&[MEMORY, &[LARGE]])
        .needs(HISTORY.and(Needs::PEERS))
        .example(super::queries::SHARED_EXAMPLE),
    Call::new("win_create_dynamic", |cx| create(cx, Flavor::Dynamic), "Makes a dynamic window, and memory to attach to it. An allgather shares the addresses, so that `disp` counts from that memory's start.")
        .fields(&[MEMORY, &[OFFSET]])
        .needs(HISTORY.and(Needs::PEERS))
        .example(DYNAMIC_EXAMPLE),
    Call::new("win_attach", attach_step, "Attaches a part of a dynamic window's memory.")
        .fields(&[&[WIN, DISP.doc("Where the part starts."), COUNT.doc("Its elements; by default, all from `disp` on.")]])
        .example(DYNAMIC_EXAMPLE),
    Call::new("win_detach", detach, "Detaches a part of a dynamic window's memory.")
        .fields(&[&[WIN, DISP.doc("Where the part starts.")]])
        .example(DYNAMIC_EXAMPLE),
    Call::new("win_free", |cx| Handle::read(cx).and_then(|handle| free(cx, &handle)), "Frees a window. Its last contents are checked, also when the runner frees it.")
        .fields(&[&[WIN]])
        .example(on_a_window!(r#"{ call = "store", win = "w" },"#)),
];

fn create_any(cx: &mut Context) -> Result<()> {
    let flavor = cx.optional(&FLAVOR, |value| {
        let flavor = Flavor::ALL.into_iter().find(|flavor| value.is(flavor.constant()));
        flavor.ok_or_else(|| value.is_not("a flavor of window, such as `win_flavor_allocate`"))
    })?;
    create(cx, flavor.unwrap_or(Flavor::Create))
}

fn create(cx: &mut Context, flavor: Flavor) -> Result<()> {
    if cx.phase_needs(Needs::FINALIZE) {
        refuse!("a phase with `finalize` cannot have windows, since they are judged after its end");
    }
    let (comm, comm_word) = cx.comm(&COMM)?;
    if comm.remote.is_some() {
        cx.invalid(&COMM, "a window needs an intracommunicator")?;
    }
    let (memory, size, disp_unit) = read_memory(cx)?;
    let mut members = Vec::new();
    if matches!(flavor, Flavor::Shared | Flavor::Dynamic) {
        let own = Value::list(vec![size.into(), disp_unit.into()])?;
        let Some(all) = cx.gather(&comm, own) else { return Ok(()) };
        for member in comm.local.members() {
            members.push([all[&member].item(0).i64()?, all[&member].item(1).i64()?]);
        }
    }
    let contents = match cx.has(&DATA) {
        true => Contents::Stated(streams_of(cx, &DATA, std::slice::from_ref(&memory))?.remove(0)),
        false if cx.phase_needs(Needs::ACCUMULATES) => Contents::Modest,
        false => Contents::Pattern,
    };
    let made = cx.state_mut().windows.made.entry(comm.id).or_default();
    *made += 1;
    let (number, id) = (*made, mix(!comm.id, *made));
    let [base, helper, origin, compare, result, var] = [(); 6].map(|()| cx.new_var());
    let (span, is_dynamic) = (cx.span.clone(), flavor == Flavor::Dynamic);
    let buffers = [origin, compare, result];
    let window =
        Window { span, id, comm: comm.clone(), memory, disp_unit, base, buffers, is_dynamic };
    let handle = Rc::new(Handle { var, number, window: Rc::new(window), flavor, members, helper });

    let offset = cx.optional(&OFFSET, Value::natural)?.unwrap_or(0) % 64;
    let offset = (!flavor.is_library_memory()).then_some(offset);
    let mut fill = Some(WindowEvent::Fill { offset, contents });
    if let Some(fill) = fill.take_if(|_| offset.is_some()) {
        handle.note(cx, fill);
    }
    let attaches = cx.function.name == "win_create";
    call_constructor(cx, &handle, size, comm_word.clone());
    if cx.doomed() {
        return Ok(());
    }
    cx.also(
        "win_set_errhandler",
        vec![handle.arg(), constant!("errors_return").into()],
        Effect::None,
    );
    let open = Open { handle: handle.clone(), epochs: Default::default(), attached: Vec::new() };
    cx.state_mut().windows.open.insert(var, open);
    if let Some(fill) = fill {
        handle.note(cx, fill);
        // Unlike a duplicate, it runs no attribute's callback. It outlives the step's communicator.
        let own = Arg::create(helper, CType::COMM, constant!("comm_null"));
        let args = vec![comm_word.into(), 0usize.into(), 0usize.into(), own];
        cx.also("comm_split", args, cx.together(&comm));
        cx.also("barrier", vec![Word::Var(helper).into()], cx.together(&comm));
    } else if is_dynamic {
        if attaches && size > 0 {
            attach(cx, &handle, 0..size);
        }
        share_addresses(cx, &handle, &comm, comm_word);
    }
    cx.bind_object(ObjectKind::Window, var);
    cx.keep(var, move |cx| free(cx, &handle));
    Ok(())
}

/// The elements, and the size and the displacement unit to tell the library.
fn read_memory(cx: &mut Context) -> Result<(Block, i64, i64)> {
    let datatype = cx.get(&TYPE, |value| {
        let predefined = value.datatype().ok().filter(|of| of.as_predefined().is_some());
        predefined.ok_or_else(|| value.is_not("a predefined type for the window's elements"))
    })?;
    let (count, extent) = (read_count(cx, &COUNT, None)?, datatype.extent());
    let memory = Block::new(0, count, datatype)?;
    within_limit(cx, memory.stream_bytes() as u64)?;
    let disp_unit = cx.optional(&DISP_UNIT, Value::c_int)?.unwrap_or(extent);
    if disp_unit <= 0 {
        cx.invalid(&DISP_UNIT, "a displacement unit must be positive")?;
    }
    Ok((memory, count.saturating_mul(extent), disp_unit))
}

fn call_constructor(cx: &mut Context, handle: &Handle, size: i64, comm: Word) {
    let Window { base, disp_unit, .. } = *handle.window;
    let mut args: Vec<Arg> =
        vec![size.into(), disp_unit.into(), constant!("info_null").into(), comm.into()];
    match handle.flavor {
        Flavor::Create => args.insert(0, Word::Var(base).into()),
        Flavor::Allocate | Flavor::Shared => args.push(Arg::update(base, CType::Pointer)),
        Flavor::Dynamic => drop(args.drain(..2)),
    }
    args.push(Arg::create(handle.var, WIN_TYPE, constant!("win_null")));
    let name = ["win_create", "win_allocate", "win_allocate_shared", "win_create_dynamic"];
    let large = cx.function.large && handle.flavor != Flavor::Dynamic;
    cx.function = Function { large, ..name[handle.flavor as usize].into() };
    cx.call(args, cx.together(&handle.window.comm));
}

fn share_addresses(cx: &mut Context, handle: &Handle, comm: &Rc<Comm>, comm_word: Word) {
    let (own, table) = (cx.new_var(), handle.helper);
    let args = vec![Word::Var(handle.window.base).into(), Arg::update(own, CType::Aint)];
    cx.also("get_address", args, Effect::None);
    cx.act(Effect::Allocate { var: table, low: 0, high: 8 * comm.local.len() as i64, offset: 0 });
    let one = || [1usize.into(), constant!("aint").into()];
    let mut args = vec![Arg::Array(CType::Aint, vec![Word::Var(cx.discard(own))])];
    args.extend(one().into_iter().chain([Word::Var(table).into()]).chain(one()));
    args.push(comm_word.into());
    let flow = Flow::Collective(Collective { synchronizes: true, ..Collective::plain(comm) });
    let work = Work::without_data(cx.span.clone(), comm.clone(), flow);
    cx.also("allgather", args, Effect::Transfer(work.into(), Timing::Blocking));
}

fn free(cx: &mut Context, handle: &Handle) -> Result<()> {
    if cx.doomed() {
        refuse!("`win_free` cannot be expected to fail, since no library need recover from that");
    }
    handle.state(cx).epochs.ensure_closed()?;
    let comm = &handle.window.comm;
    if handle.flavor.is_library_memory() {
        // The memory goes with the window, so everyone must be done with it before that.
        cx.also("barrier", vec![Word::Var(handle.helper).into()], cx.together(comm));
        handle.note(cx, WindowEvent::Close);
    }
    let release = Arg::release(handle.var, WIN_TYPE, constant!("win_null"));
    free_holder(cx, "win_free", release, (WIN_TYPE, handle.var), cx.together(comm))?;
    if handle.flavor.is_library_memory() {
        let release = Arg::release(handle.helper, CType::COMM, constant!("comm_null"));
        cx.also("comm_free", vec![release], Effect::None);
    } else {
        handle.note(cx, WindowEvent::Close);
    }
    cx.state_mut().windows.open.remove(&handle.var);
    cx.discard_all([handle.window.base, handle.helper].into_iter().chain(handle.window.buffers));
    Ok(())
}

/// The window, and the first byte of the part that a step names.
fn read_part(cx: &mut Context) -> Result<(Rc<Handle>, i64)> {
    let handle = Handle::read(cx)?;
    if handle.flavor != Flavor::Dynamic {
        cx.invalid(&WIN, "this window is not dynamic")?;
    }
    let start = cx.get(&DISP, Value::c_int)? * handle.window.disp_unit;
    Ok((handle, start))
}

/// The variable that now holds the address of a byte of the window's memory.
fn address(cx: &mut Context, handle: &Handle, byte: i64) -> Arg {
    let (var, base) = (handle.window.buffers[0], handle.window.base);
    handle.note(cx, WindowEvent::Point { var, from: base, bytes: byte });
    Word::Var(var).into()
}

fn attach_step(cx: &mut Context) -> Result<()> {
    let (handle, start) = read_part(cx)?;
    let extent = handle.window.memory.datatype.extent();
    let end =
        cx.optional(&COUNT, Value::c_int)?.map_or(handle.bytes(), |count| start + count * extent);
    if start < 0 || end < start || end > handle.bytes() {
        refuse!("bytes {start}..{end} are not within the window's memory of {}", handle.bytes());
    }
    let overlaps =
        |part: &std::ops::Range<i64>| part.start == start || (part.start < end && start < part.end);
    if handle.state(cx).attached.iter().any(overlaps) {
        cx.invalid(&DISP, "some of this memory is attached already")?;
    }
    attach(cx, &handle, start..end);
    Ok(())
}

fn attach(cx: &mut Context, handle: &Handle, bytes: std::ops::Range<i64>) {
    cx.function = "win_attach".into();
    let args =
        vec![handle.arg(), address(cx, handle, bytes.start), (bytes.end - bytes.start).into()];
    cx.call(args, Effect::None);
    if !cx.doomed() {
        handle.state_mut(cx).attached.push(bytes.clone());
        handle.note(cx, WindowEvent::Attach(bytes));
    }
}

fn detach(cx: &mut Context) -> Result<()> {
    let (handle, start) = read_part(cx)?;
    if !handle.state(cx).attached.iter().any(|part| part.start == start) {
        cx.invalid(&DISP, "no attached memory starts here")?;
    }
    if !cx.doomed() {
        handle.state_mut(cx).attached.retain(|part| part.start != start);
        handle.note(cx, WindowEvent::Detach(start));
    }
    let args = vec![handle.arg(), address(cx, &handle, start)];
    cx.call(args, Effect::None);
    Ok(())
}
