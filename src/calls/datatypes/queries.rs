//! The size and the bounds of a type.

use super::objects::read;
use crate::calls::fields::{AS, LARGE, TYPE};
use crate::calls::{Call, Field};
use crate::constant;
use crate::formula::Value;
use crate::model::Datatype;
use crate::plan::{Arg, CType, Context, Effect, Expect, Word};
use crate::problem::{Result, refuse};

const CLASS: Field =
    Field::new("class", "`typeclass_integer`, `typeclass_real` or `typeclass_complex`.").required();
const BYTES: Field = Field::new("bytes", "The size of a C type of that class.").required();

macro_rules! query {
    ($name:literal, $lower:expr, $fields:expr, $doc:literal) => {
        Call::new($name, $lower, $doc).fields(&[&[TYPE.required(), AS], $fields]).example(concat!(
            "{ call = \"",
            $name,
            r#"", type = "resized(vector(3, 1, 2, int), -4, 32)" },"#
        ))
    };
}

pub const CALLS: &[Call] = &[
    query!(
        "type_size",
        size,
        &[LARGE],
        "Checks the bytes of data, or `undefined` if they exceed an `int`."
    ),
    query!("type_size_x", size, &[], "`type_size`, as an `MPI_Count`."),
    query!(
        "type_get_extent",
        |cx| bounds(cx, false),
        &[LARGE],
        "Checks the lower bound and the extent. `as` names the list of both."
    ),
    query!("type_get_extent_x", |cx| bounds(cx, false), &[], "`type_get_extent`, as `MPI_Count`s."),
    query!(
        "type_get_true_extent",
        |cx| bounds(cx, true),
        &[LARGE],
        "`type_get_extent`, of the data alone."
    ),
    query!(
        "type_get_true_extent_x",
        |cx| bounds(cx, true),
        &[],
        "`type_get_true_extent`, as `MPI_Count`s."
    ),
    Call::new(
        "type_match_size",
        match_size,
        "Checks that the type that comes back is predefined and of that size.",
    )
    .fields(&[&[CLASS, BYTES]])
    .example(r#"{ call = "type_match_size", class = "typeclass_real", bytes = 8 },"#),
];

/// The type of the outputs, where the plain function has `narrow`.
fn width(cx: &Context, narrow: CType) -> CType {
    if cx.function.large || cx.function.name.ends_with("_x") { CType::Count } else { narrow }
}

fn size(cx: &mut Context) -> Result<()> {
    let ((datatype, handle), ctype) = (read(cx)?, width(cx, CType::Int));
    let (word, value) = match ctype == CType::Int && datatype.size > i32::MAX.into() {
        true => (constant!("undefined").into(), Value::Constant(constant!("undefined"))),
        false => (Word::Int(datatype.size), datatype.size.into()),
    };
    cx.call(vec![handle.into(), Arg::out_as("size", ctype, Expect::Is(word))], Effect::None);
    cx.bind(value);
    Ok(())
}

/// A type without data has no true bounds: they are the least and the greatest of nothing.
pub fn true_bounds(datatype: &Datatype, ctype: CType) -> [Arg; 2] {
    let expect =
        |value: i64| if datatype.size == 0 { Expect::Any } else { Expect::Is(value.into()) };
    [
        Arg::out_as("true_lb", ctype, expect(datatype.true_lb)),
        Arg::out_as("true_extent", ctype, expect(datatype.true_ub - datatype.true_lb)),
    ]
}

fn bounds(cx: &mut Context, of_data: bool) -> Result<()> {
    let ((datatype, handle), ctype) = (read(cx)?, width(cx, CType::Aint));
    let (values, outputs) = if of_data {
        ([datatype.true_lb, datatype.true_ub - datatype.true_lb], true_bounds(&datatype, ctype))
    } else {
        // Nor has an empty type map any bounds.
        let is_defined = datatype.size > 0 || datatype.has_markers;
        let expect = |value: i64| if is_defined { Expect::Is(value.into()) } else { Expect::Any };
        let output = |name, value| Arg::out_as(name, ctype, expect(value));
        let [lb, extent] = [datatype.lb, datatype.extent()];
        ([lb, extent], [output("lb", lb), output("extent", extent)])
    };
    cx.call([handle.into()].into_iter().chain(outputs).collect(), Effect::None);
    cx.bind(Value::list(values.map(Value::from).into())?);
    Ok(())
}

fn match_size(cx: &mut Context) -> Result<()> {
    let (class, bytes) = (cx.get(&CLASS, Value::constant)?, cx.get(&BYTES, Value::c_int)?);
    let sizes: &[i64] = match class.name() {
        "typeclass_integer" => &[1, 2, 4, 8],
        "typeclass_real" => &[4, 8],
        "typeclass_complex" => &[8, 16],
        other => refuse!("`{other}` is no class of types"),
    };
    if !sizes.contains(&bytes) {
        cx.invalid(&BYTES, format!("only the sizes {sizes:?} are sure to have such a type"))?;
    }
    let var = cx.new_var();
    cx.discard(var);
    let found = Arg::create(var, CType::DATATYPE, constant!("datatype_null"));
    cx.call(vec![class.into(), bytes.into(), found], Effect::None);
    if !cx.doomed() {
        cx.also("type_size", vec![Word::Var(var).into(), Arg::out("size", bytes)], Effect::None);
        let named = Value::from_constant(constant!("byte")).datatype()?;
        let args = super::decoding::envelope(&named, Word::Var(var), false, false);
        cx.also("type_get_envelope", args, Effect::None);
    }
    Ok(())
}
