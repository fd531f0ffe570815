//! Type constructors, what the model knows of a type, and the sets of types and operations.

use super::{Arguments, Function, function};
use crate::constant;
use crate::formula::Value;
use crate::model::datatype::{Distribution, MAX_PARTS, derived_family};
use crate::model::{BASICS, Basic, Class, Constant, Datatype, Operation, Predefined};
use crate::problem::{Result, refuse};

pub const FUNCTIONS: &[Function] = &[
    function("contiguous(count, type)", "`MPI_Type_contiguous`.", |a| {
        Datatype::contiguous(a[0].i64()?, a[1].datatype()?).map(Value::Type)
    }),
    function("vector(count, blocklength, stride, type)", "`MPI_Type_vector`.", |a| {
        vector(a, false)
    }),
    function("hvector(count, blocklength, stride, type)", "`MPI_Type_create_hvector`.", |a| {
        vector(a, true)
    }),
    function("indexed(blocklengths, displacements, type)", "`MPI_Type_indexed`.", |a| {
        indexed(a, false)
    }),
    function("hindexed(blocklengths, displacements, type)", "`MPI_Type_create_hindexed`.", |a| {
        indexed(a, true)
    }),
    function(
        "indexed_block(blocklength, displacements, type)",
        "`MPI_Type_create_indexed_block`.",
        |a| indexed_block(a, false),
    ),
    function(
        "hindexed_block(blocklength, displacements, type)",
        "`MPI_Type_create_hindexed_block`.",
        |a| indexed_block(a, true),
    ),
    function("struct(blocklengths, displacements, types)", "`MPI_Type_create_struct`.", |a| {
        Datatype::structure(ints(&a[0])?, ints(&a[1])?, a[2].each(Value::datatype)?)
            .map(Value::Type)
    }),
    function(
        "subarray(sizes, subsizes, starts, order, type)",
        "`MPI_Type_create_subarray`.",
        |a| {
            let (order, of) = (a[3].constant()?, a[4].datatype()?);
            Datatype::subarray(ints(&a[0])?, ints(&a[1])?, ints(&a[2])?, order, of).map(Value::Type)
        },
    ),
    function(
        "darray(size, rank, gsizes, distribs, dargs, psizes, order, type)",
        "`MPI_Type_create_darray`.",
        darray,
    ),
    function("resized(type, lb, extent)", "`MPI_Type_create_resized`.", |a| {
        Datatype::resized(a[0].datatype()?, a[1].i64()?, a[2].i64()?).map(Value::Type)
    }),
    function("dup(type)", "`MPI_Type_dup`.", |a| Datatype::dup(a[0].datatype()?).map(Value::Type)),
    function(
        "flattened(type)",
        "A struct of the same signature, its elements in order and without gaps but for alignment.",
        flattened,
    ),
    function("sizeof(type)", "The bytes of data in one element.", |a| {
        Ok(a[0].datatype()?.size.into())
    }),
    function("extent(type)", "The distance between two elements.", |a| {
        Ok(a[0].datatype()?.extent().into())
    }),
    function("elements(type)", "The number of predefined elements in one element.", |a| {
        Ok(a[0].datatype()?.elements.into())
    }),
    function("type_min(type)", "The least value of a predefined integer type.", |a| {
        Ok(Value::Int(integer(&a[0])?.scalar.exact_range().0))
    }),
    function("type_max(type)", "The greatest value of a predefined integer type.", |a| {
        Ok(Value::Int(integer(&a[0])?.scalar.exact_range().1))
    }),
    function(
        "types_for(op)",
        "The predefined types that a predefined operation is defined for.",
        |a| {
            let Operation::Predefined(operation) = a[0].operation()? else {
                return Err(a[0].is_not("a predefined operation"));
            };
            types(|basic| operation.is_defined_for(basic))
        },
    ),
    function(
        "derived_types(count, seed?, base?)",
        "That many derived types, the same for the same seed. They take each constructor in turn, \
         nest up to three deep, and can be received into. `base` is the type or the types to build on.",
        derived_types,
    ),
    function("predefined_types", "Every predefined C type but `packed`.", |_| types(|_| true)),
    function("integer_types", "The standard's C integer types.", |_| of_class(Class::Integer)),
    function("floating_types", "`float`, `double` and `long_double`.", |_| {
        of_class(Class::Floating)
    }),
    function("complex_types", "The three C complex types.", |_| of_class(Class::Complex)),
    function("pair_types", "The types for `minloc` and `maxloc`.", |_| of_class(Class::Pair)),
    function("reduction_ops", "The twelve predefined operations of reductions.", |_| {
        let reducing = Predefined::ALL.into_iter().filter(|op| !op.is_one_sided_only());
        Value::list(reducing.map(|op| Value::Operation(Operation::Predefined(op))).collect())
    }),
];

fn ints(list: &Value) -> Result<Vec<i64>> {
    list.each(Value::i64)
}

fn vector(a: &Arguments, in_bytes: bool) -> Result<Value> {
    Datatype::vector(in_bytes, a[0].i64()?, a[1].i64()?, a[2].i64()?, a[3].datatype()?)
        .map(Value::Type)
}

fn indexed(a: &Arguments, in_bytes: bool) -> Result<Value> {
    Datatype::indexed(in_bytes, ints(&a[0])?, ints(&a[1])?, a[2].datatype()?).map(Value::Type)
}

fn indexed_block(a: &Arguments, in_bytes: bool) -> Result<Value> {
    Datatype::indexed_block(in_bytes, a[0].i64()?, ints(&a[1])?, a[2].datatype()?).map(Value::Type)
}

fn darray(a: &Arguments) -> Result<Value> {
    let block = |darg: &Value| match darg.is(constant!("distribute_dflt_darg")) {
        true => Ok(None),
        false => darg.i64().map(Some),
    };
    let (sizes, kinds) = (ints(&a[2])?, a[3].each(Value::constant)?);
    let (blocks, grid) = (a[4].each(block)?, ints(&a[5])?);
    if [kinds.len(), blocks.len(), grid.len()] != [sizes.len(); 3] {
        refuse!("the four lists of `darray` must be equally long");
    }
    let dimension = |d: usize| Distribution {
        size: sizes[d],
        kind: kinds[d],
        block: blocks[d],
        processes: grid[d],
    };
    let dimensions: Vec<_> = (0..sizes.len()).map(dimension).collect();
    let (order, of) = (a[6].constant()?, a[7].datatype()?);
    Datatype::darray(a[0].i64()?, a[1].i64()?, &dimensions, order, of).map(Value::Type)
}

fn flattened(a: &Arguments) -> Result<Value> {
    let datatype = a[0].datatype()?;
    if datatype.uniform.is_none() && datatype.elements as u64 > MAX_PARTS {
        refuse!("`flattened` takes a mixed type of {MAX_PARTS} elements at most");
    }
    Datatype::of_signature(&datatype.signature(1)).map(Value::Type)
}

fn integer(value: &Value) -> Result<Basic> {
    let basic = value.datatype()?.as_predefined();
    let basic = basic.filter(|basic| !basic.scalar.is_floating() && basic.second().is_none());
    basic.ok_or_else(|| value.is_not("a predefined integer type"))
}

fn types(wanted: impl Fn(Basic) -> bool) -> Result<Value> {
    let basics = BASICS.iter().filter(|basic| basic.class != Class::Packed && wanted(**basic));
    Value::list(basics.map(|basic| Value::Type(Datatype::predefined(*basic))).collect())
}

fn of_class(class: Class) -> Result<Value> {
    types(|basic| basic.class == class)
}

fn derived_types(a: &Arguments) -> Result<Value> {
    const MOST: usize = 10_000;
    let usual = ["int", "char", "double", "short", "float", "int64_t"];
    let usual =
        Value::list(usual.map(|name| Value::from_constant(Constant::named(name))).to_vec())?;
    let bases = a.given.get(2).unwrap_or(&usual).one_or_each(Value::datatype)?;
    let (count, seed) = (a[0].natural()?, a.given.get(1).map_or(Ok(0), Value::natural)?);
    if count > MOST || bases.is_empty() {
        refuse!("`derived_types` makes {MOST} types at most, and needs a type to build on");
    }
    let family = derived_family(count as u64, seed as u64, &bases)?;
    Value::list(family.into_iter().map(Value::Type).collect())
}
