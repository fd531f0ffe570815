//! The buffer for buffered sends.

use crate::calls::buffers::within_limit;
use crate::calls::fields::LARGE;
use crate::calls::{Call, Field};
use crate::constant;
use crate::formula::Value;
use crate::plan::{
    Arg, CType, Context, Effect, Expect, Flow, Function, Peer, SendMode, Var, Word, Work,
};
use crate::problem::{Problem, Result, refuse};

const BYTES: Field =
    Field::new("bytes", "The data in all the messages that it must hold.").required();
const MESSAGES: Field =
    Field::new("messages", "How many those are. Each adds `MPI_BSEND_OVERHEAD` to the size.")
        .default("1");

/// More than any library's `MPI_BSEND_OVERHEAD`; the runner's shim checks that.
const OVERHEAD_BOUND: i64 = 1024;

pub const EXAMPLE: &str = r#"
    { call = "buffer_attach", bytes = "3 * sizeof(int)" },
    { call = "bsend", dest = "1 - rank", type = "int", count = 3 },
    { call = "recv", source = "1 - rank", type = "int", count = 3 },
    { call = "buffer_detach" },
"#;

pub const CALLS: &[Call] = &[
    Call::new(
        "buffer_attach",
        attach,
        "Attaches room for every buffered send up to the next `buffer_detach`.",
    )
    .fields(&[&[BYTES, MESSAGES, LARGE]])
    .example(EXAMPLE),
    Call::new(
        "buffer_detach",
        |cx| detach(cx, cx.function.large),
        "Detaches it, and checks the address and size that come back.",
    )
    .fields(&[&[LARGE]])
    .example(EXAMPLE),
];

pub struct Attached {
    var: Var,
    size: Word,
    /// What is left.
    bytes: i64,
    messages: i64,
}

fn attach(cx: &mut Context) -> Result<()> {
    if cx.state().buffering.is_some() && !cx.doomed() {
        refuse!("a buffer is attached already");
    }
    let (bytes, messages) =
        (cx.get(&BYTES, Value::natural)? as i64, cx.get(&MESSAGES, Value::natural)? as i64);
    let most = messages.saturating_mul(OVERHEAD_BOUND).saturating_add(bytes);
    within_limit(cx, most as u64)?;
    if most > i32::MAX.into() && !cx.function.large {
        refuse!("a buffer of this size needs `large = true`");
    }
    let (var, size) = (
        cx.new_var(),
        Word::Scaled { constant: constant!("bsend_overhead"), factor: messages, addend: bytes },
    );
    cx.act(Effect::Allocate { var, low: 0, high: most, offset: 0 });
    cx.call(vec![Word::Var(var).into(), size.clone().into()], Effect::None);
    if !cx.doomed() {
        let large = cx.function.large;
        cx.state_mut().buffering = Some(Attached { var, size, bytes, messages });
        cx.keep(var, move |cx| detach(cx, large));
    }
    Ok(())
}

fn detach(cx: &mut Context, large: bool) -> Result<()> {
    let Some(Attached { var, size, .. }) = cx.state_mut().buffering.take() else {
        refuse!("no buffer is attached");
    };
    cx.forget(var);
    cx.discard(var);
    let args = vec![
        Arg::out_as("buffer_addr", CType::Pointer, Expect::Is(Word::Var(var))),
        Arg::out_as("size", if large { CType::Count } else { CType::Int }, Expect::Is(size)),
    ];
    cx.also(Function { large, .."buffer_detach".into() }, args, Effect::Detach);
    Ok(())
}

/// Takes a buffered send's room. None is given back, since no library must free it by a set time.
pub fn reserve(cx: &mut Context, work: &Work) -> Result<()> {
    let (Flow::Messages(Some(sending), _), Some(send)) = (&work.flow, &work.send) else {
        return Ok(());
    };
    if sending.mode != SendMode::Buffered || sending.dest == Peer::Null {
        return Ok(());
    }
    let block = &send.layout.blocks[0];
    let fits = cx.state_mut().buffering.as_mut().is_some_and(|attached| {
        attached.bytes -= block.count * block.datatype.size;
        attached.messages -= 1;
        attached.bytes >= 0 && attached.messages >= 0
    });
    if !fits {
        return Err(Problem::new("no attached buffer has room for this message")
            .hint("`buffer_attach` needs the `bytes` and `messages` of all the sends until it is detached"));
    }
    Ok(())
}
