//! Starting and ending MPI, what it says about itself, and its memory.

use super::buffers::within_limit;
use super::fields::AS;
use super::{Call, Field, Needs, attributes, local, requests};
use crate::constant;
use crate::formula::{ObjectKind, Value};
use crate::model::{Constant, Content, Shape};
use crate::plan::{Arg, CType, Context, Effect, Expect, Op, Var, Word};
use crate::problem::{Result, refuse};

const EXAMPLE: &str = r#"{ call = "initialized" }, { call = "finalized" },"#;

const QUERIES: &str = r#"
    { call = "get_version" },
    { call = "get_processor_name" },
    { call = "query_thread" },
    { call = "is_thread_main" },
"#;
const MEMORY_EXAMPLE: &str =
    r#"{ call = "alloc_mem", bytes = 100, as = "m" }, { call = "free_mem", memory = "m" },"#;

const BYTES: Field = Field::new("bytes", "The size.").required();
const LENGTH: Field = Field::new("check_length", "`false` takes any `resultlen`.").default("true");
const MEMORY: Field = Field::new("memory", "What `alloc_mem` has given.").required();

pub const CALLS: &[Call] = &[
    Call::new("finalize", finalize, "Ends MPI, which runs the delete callbacks on `self` in reverse order. Only the last phase can, and it cannot sweep.")
        .needs(Needs::FINALIZE)
        .example(r#"{ call = "finalize" }, { call = "finalized" },"#),
    Call::new("finalized", |cx| flag(cx, cx.state().finalized), "Must be false until `finalize` has returned, and true from then on.")
        .needs(Needs::ANY_TIME)
        .example(EXAMPLE),
    Call::new("initialized", |cx| flag(cx, true), "Must be true, also after `finalize`.").needs(Needs::ANY_TIME).example(EXAMPLE),
    Call::new("get_version", version, "Must give the version of the header.").needs(Needs::ANY_TIME).example(QUERIES),
    Call::new("get_library_version", |cx| text(cx, "version", constant!("max_library_version_string")), "Must give a string and its length.")
        .needs(Needs::ANY_TIME)
        .fields(&[&[LENGTH]])
    .example(r#"{ call = "get_library_version", check_length = false },"#),
    Call::new("get_processor_name", |cx| text(cx, "name", constant!("max_processor_name")), "Must give a string and its length.").example(QUERIES),
    Call::new("query_thread", query_thread, "Must give one of the four levels.").example(QUERIES),
    Call::new("is_thread_main", |cx| flag(cx, true), "Must be true.").example(QUERIES),
    Call::new("alloc_mem", allocate, "Allocates memory, and fills it with `MPI_Pack_external`.")
        .fields(&[&[BYTES, AS]])
        .example(MEMORY_EXAMPLE),
    Call::new("free_mem", free_step, "Checks that the memory still holds its bytes, and frees it.")
        .fields(&[&[MEMORY]])
        .example(MEMORY_EXAMPLE),
];

/// By its variable, the size of each allocation and the key of its bytes.
pub type Allocations = rustc_hash::FxHashMap<Var, (usize, u64)>;

fn version(cx: &mut Context) -> Result<()> {
    let outputs = [
        Arg::out("version", constant!("version")),
        Arg::out("subversion", constant!("subversion")),
    ];
    cx.call(outputs.into(), Effect::None);
    Ok(())
}

fn text(cx: &mut Context, name: &'static str, capacity: Constant) -> Result<()> {
    let text = Arg::OutText { name, capacity: capacity.into(), allowed: Vec::new() };
    let length = match cx.optional(&LENGTH, Value::truth)? {
        Some(false) => Arg::out_as("resultlen", CType::Int, Expect::Any),
        _ => Arg::text_length(),
    };
    cx.call(vec![text, length], Effect::None);
    Ok(())
}

pub fn any_thread_level() -> Expect {
    Expect::Within(constant!("thread_single").into(), constant!("thread_multiple").into())
}

fn query_thread(cx: &mut Context) -> Result<()> {
    cx.call(vec![Arg::out_as("provided", CType::Int, any_thread_level())], Effect::None);
    Ok(())
}

fn allocate(cx: &mut Context) -> Result<()> {
    let (bytes, var) = (cx.get(&BYTES, Value::i64)?, cx.new_var());
    if bytes < 0 {
        cx.invalid(&BYTES, "a size cannot be negative")?;
    }
    let expect = if bytes > 0 { Expect::IsNot(Word::NULL) } else { Expect::Any };
    let address = Arg::Variable { var, ctype: CType::Pointer, expect, last_use: false };
    cx.call(vec![bytes.into(), constant!("info_null").into(), address], Effect::None);
    if cx.doomed() {
        return Ok(());
    }
    within_limit(cx, bytes as u64)?;
    let key = local::fresh_key(cx);
    cx.state_mut().allocations.insert(var, (bytes as usize, key));
    cx.bind_object(ObjectKind::Memory, var);
    cx.keep(var, move |cx| free(cx, var));
    copy(cx, var, true)
}

/// Copies an allocation's bytes into it, or out of it to be compared.
fn copy(cx: &mut Context, var: Var, fills: bool) -> Result<()> {
    let (size, key) = cx.state().allocations[&var];
    let length = size.min(i32::MAX as usize);
    if length == 0 {
        return Ok(());
    }
    let buffer = local::bytes(cx, 0, length)?;
    let stream = local::stream_of(cx, &Content::Pattern(key), &buffer.layout.blocks[0])?;
    let packed =
        [Word::Var(var).into(), length.into(), Arg::Array(CType::Aint, vec![Word::Int(0)])];
    let own = [
        if fills { Arg::SendBuffer } else { Arg::RecvBuffer },
        length.into(),
        constant!("byte").into(),
    ];
    let (from, to) = if fills { (own, packed) } else { (packed, own) };
    let args = [Arg::Text("external32".into())].into_iter().chain(from).chain(to).collect();
    cx.function = if fills { "pack_external" } else { "unpack_external" }.into();
    match fills {
        true => local::call(cx, None, args, Some(local::holding(buffer, &stream)), None),
        false => local::call(cx, None, args, None, local::output(buffer, stream)),
    }
}

fn free_step(cx: &mut Context) -> Result<()> {
    if cx.doomed() {
        refuse!("freeing valid memory cannot be expected to fail");
    }
    cx.object(&MEMORY, ObjectKind::Memory).and_then(|var| free(cx, var))
}

fn free(cx: &mut Context, var: Var) -> Result<()> {
    copy(cx, var, false)?;
    cx.forget(var);
    cx.discard(var);
    cx.state_mut().allocations.remove(&var);
    cx.also("free_mem", vec![Word::Var(var).into()], Effect::None);
    Ok(())
}

fn flag(cx: &mut Context, expected: bool) -> Result<()> {
    cx.call(vec![Arg::flag(expected)], Effect::None);
    Ok(())
}

fn finalize(cx: &mut Context) -> Result<()> {
    if std::mem::replace(&mut cx.state_mut().finalizing, true) || cx.doomed() {
        refuse!("`finalize` can only be called once, and must succeed");
    }
    let callbacks = attributes::at_finalize(cx)?;
    requests::ensure_none_active(cx)?;
    cx.forget_all();
    cx.state_mut().finalized = true;
    let world = cx.shape(Shape::World)?.0;
    cx.emit(Op { callbacks, ..cx.own_op(Vec::new(), Effect::Finalize(world)) });
    Ok(())
}
