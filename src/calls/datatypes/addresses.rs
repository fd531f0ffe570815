//! Absolute addresses, and buffers that a call reaches from `MPI_BOTTOM`.

use crate::calls::buffers::within_limit;
use crate::calls::fields::OFFSET;
use crate::calls::{Call, Field, Form, free_type};
use crate::constant;
use crate::formula::Value;
use crate::plan::{Arg, CType, Context, Effect, Expect, Var, Word, Work};
use crate::problem::Result;

pub const BOTTOM: Field = Field::new(
    "bottom",
    "Pass `MPI_BOTTOM`, and one element of a type that holds the buffer's absolute address.",
);

pub const CALLS: &[Call] = &[Call::new(
    "get_address",
    get_address,
    "Takes the addresses of two bytes of one array, which must differ by their distance.",
)
.fields(&[&[OFFSET.required().doc("The distance in bytes.")]])
.example(r#"{ call = "get_address", offset = 12 },"#)];

/// New memory, and the variable of its `MPI_Aint`.
fn allocate(cx: &mut Context, low: i64, high: i64, offset: usize) -> Result<(Var, Var)> {
    within_limit(cx, (high - low) as u64)?;
    let (var, address) = (cx.new_var(), cx.new_var());
    cx.act(Effect::Allocate { var, low, high, offset });
    let args = vec![Word::Var(var).into(), Arg::update(address, CType::Aint)];
    cx.also("get_address", args, Effect::None);
    Ok((var, address))
}

fn get_address(cx: &mut Context) -> Result<()> {
    let distance = cx.get(&OFFSET, Value::natural)? as i64;
    let (start, address) = allocate(cx, 0, distance.saturating_add(1), 0)?;
    let location = cx.sum(CType::Pointer, vec![Word::Var(start), distance.into()]);
    let expected = cx.sum(CType::Aint, vec![Word::Var(address), distance.into()]);
    let output = Arg::out_as("address", CType::Aint, Expect::Is(Word::Var(expected)));
    cx.call(vec![Word::Var(location).into(), output], Effect::None);
    cx.discard_all([start, address, location, expected]);
    Ok(())
}

/// If the step asks for it, rewrites each buffer of `args` with the count and type that follow it.
#[inline]
pub fn from_bottom(cx: &mut Context, args: &mut [Arg], work: &mut Work) -> Result<()> {
    if !cx.flag(&BOTTOM)? {
        return Ok(());
    }
    for at in 0..args.len().saturating_sub(2) {
        let buffer = match args[at] {
            Arg::SendBuffer => work.send.as_mut(),
            Arg::RecvBuffer => work.recv.as_mut(),
            _ => None,
        };
        let (Some(buffer), Arg::Word(Word::Int(count)), Arg::Word(of)) =
            (buffer, &args[at + 1], &args[at + 2])
        else {
            continue;
        };
        if buffer.named.is_some() || i32::try_from(*count).is_err() || *count < 0 {
            return Err(cx.blame(
                &BOTTOM,
                "this needs a count from 0 that fits an `int`, and no named buffer",
            ));
        }
        let (home, address) = allocate(cx, buffer.layout.low, buffer.layout.high, buffer.offset)?;
        buffer.home = Some(home);
        let var = cx.new_var();
        let constructor = vec![
            1usize.into(),
            Arg::Array(CType::Int, vec![(*count).into()]),
            Arg::Array(CType::Aint, vec![Word::Var(address)]),
            Arg::Array(CType::DATATYPE, vec![of.clone()]),
            Arg::create(var, CType::DATATYPE, constant!("datatype_null")),
        ];
        cx.also("type_create_struct", constructor, Effect::None);
        cx.also("type_commit", vec![Arg::update(var, CType::DATATYPE)], Effect::None);
        cx.keep(var, move |cx| free_type(cx, var));
        if cx.function.form == Form::Blocking || cx.sweeps_form() {
            cx.discard_all([home, address, var]);
        }
        let absolute = [constant!("bottom").into(), 1usize.into(), Word::Var(var).into()];
        args[at..at + 3].clone_from_slice(&absolute);
    }
    if let (Some(send), Some(recv), true) = (&mut work.send, &work.recv, work.in_place) {
        send.home = recv.home;
    }
    Ok(())
}
