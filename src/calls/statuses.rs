//! Statuses that a step fills in, and reads back.

use super::buffers::{read_count, read_type};
use super::fields::{COUNT, LARGE, TYPE};
use super::{Call, Field};
use crate::constant;
use crate::formula::Value;
use crate::model::Class;
use crate::plan::{Arg, CType, Context, Effect, Expect, Function, Word};
use crate::problem::{Result, refuse};

const ELEMENTS: &[Field] =
    &[TYPE.required(), COUNT.required().doc("The number of predefined elements."), CANCELLED];
const CANCELLED: Field = Field::new("cancelled", "Set this flag first. It must stay as it is.");
const VALUE: Field = Field::new("value", "What to set.").required();

macro_rules! accessors {
    ($field:literal, $value:literal) => {
        Call::new(
            concat!("status_set_", $field),
            |cx| set_and_get(cx, concat!("status_get_", $field), $field),
            concat!("Sets the field, and reads it with `MPI_Status_get_", $field, "`."),
        )
        .fields(&[&[VALUE]])
        .example(concat!("{ call = \"status_set_", $field, "\", value = ", $value, " },"))
    };
}

pub const CALLS: &[Call] = &[
    Call::new(
        "status_set_elements",
        set_elements,
        "Sets a status, and checks `MPI_Get_elements` and `MPI_Get_count`.",
    )
    .fields(&[ELEMENTS, &[LARGE]])
    .example(r#"{ call = "status_set_elements", type = "int", count = 3 },"#),
    Call::new(
        "status_set_elements_x",
        set_elements,
        "The same with an `MPI_Count`, and `MPI_Get_elements_x`.",
    )
    .fields(&[ELEMENTS])
    .example(r#"{ call = "status_set_elements_x", type = "int", count = 5000000000 },"#),
    Call::new(
        "status_set_cancelled",
        set_cancelled,
        "Sets a status, and checks `MPI_Test_cancelled`.",
    )
    .fields(&[&[VALUE]])
    .example(r#"{ call = "status_set_cancelled", value = true },"#),
    accessors!("source", 1),
    accessors!("tag", 7),
    accessors!("error", "\"err_tag\""),
];

/// The address of room for any library's `MPI_Status`, for this step.
pub fn allocate(cx: &mut Context) -> Word {
    let var = cx.new_var();
    cx.act(Effect::Allocate { var, low: 0, high: 256, offset: 0 });
    Word::Var(cx.discard(var))
}

fn set_elements(cx: &mut Context) -> Result<()> {
    let (datatype, handle) = read_type(cx, &TYPE, None)?;
    let (is_x, large) = (cx.function.name.ends_with("_x"), cx.function.large);
    let elements = match is_x {
        true => cx.get(&COUNT, Value::natural)? as i64,
        false => read_count(cx, &COUNT, None)?,
    };
    let has_pairs = datatype.signature(1).iter().any(|run| run.0.class == Class::Pair);
    if datatype.elements == 0
        || has_pairs
        || datatype.uniform.is_some_and(|b| b.class == Class::Pair)
    {
        refuse!("the standard does not say how to count in a type that is empty or has pairs");
    }
    let (status, cancelled) = (allocate(cx), cx.optional(&CANCELLED, Value::truth)?);
    if let Some(flag) = cancelled {
        cx.also(
            "status_set_cancelled",
            vec![status.clone().into(), i64::from(flag).into()],
            Effect::None,
        );
    }
    cx.call(vec![status.clone().into(), handle.clone().into(), elements.into()], Effect::None);
    if cx.doomed() {
        return Ok(());
    }
    let mut check = |name: &'static str, wide: bool, number: Option<i64>| {
        let number = number.filter(|number| wide || *number <= i32::MAX.into());
        let expect = Expect::Is(number.map_or(constant!("undefined").into(), Word::Int));
        let output = Arg::out_as("count", if wide { CType::Count } else { CType::Int }, expect);
        let args = vec![status.clone().into(), handle.clone().into(), output];
        cx.also(Function { large, ..name.into() }, args, Effect::None);
    };
    if is_x {
        check("get_elements_x", true, Some(elements));
    }
    check("get_elements", large, Some(elements));
    let whole = elements % datatype.elements == 0;
    check("get_count", large, whole.then_some(elements / datatype.elements));
    if let Some(flag) = cancelled {
        cx.also("test_cancelled", vec![status.into(), Arg::flag(flag)], Effect::None);
    }
    Ok(())
}

/// The flag is first set the other way, since the status starts as anything.
fn set_cancelled(cx: &mut Context) -> Result<()> {
    let (status, wanted) = (allocate(cx), cx.flag(&VALUE)?);
    for flag in [!wanted, wanted] {
        cx.call(vec![status.clone().into(), i64::from(flag).into()], Effect::None);
        cx.also("test_cancelled", vec![status.clone().into(), Arg::flag(flag)], Effect::None);
    }
    Ok(())
}

fn set_and_get(cx: &mut Context, getter: &'static str, field: &'static str) -> Result<()> {
    let (status, value) = (allocate(cx), cx.get(&VALUE, Word::of)?);
    cx.call(vec![status.clone().into(), value.clone().into()], Effect::None);
    cx.also(getter, vec![status.into(), Arg::out(field, value)], Effect::None);
    Ok(())
}
