//! Cartesian grids.

use std::rc::Rc;

use super::{
    Asked, DISTINCT, RANK, REORDER, ensure_fits, exactly, finish, kind, map, padded, read_room,
};
use crate::calls::communicators::{Construction, Members};
use crate::calls::fields::{AS, COMM};
use crate::calls::{Call, Field};
use crate::constant;
use crate::formula::Value;
use crate::model::topology::{Grid, Topology, balanced};
use crate::plan::{Arg, Context, Effect, Expect};
use crate::problem::{Problem, Result};

const DIMS: Field =
    Field::new("dims", "A list of the number of processes in each dimension.").required();
const PERIODS: Field =
    Field::new("periods", "Whether each dimension wraps round: a list, or one value for all.")
        .default("false");
const REMAIN_DIMS: Field =
    Field::new("remain_dims", "Whether each dimension is kept: a list, or one value for all.")
        .required();
const COORDS: Field =
    Field::new("coords", "A list of coordinates. Periodic ones may be out of range.").required();
const DIRECTION: Field = Field::new("direction", "The dimension.").required();
const DISP: Field = Field::new("disp", "How far to shift.").default("1");
const MAXDIMS: Field = Field::new("maxdims", "The length of the arrays; by default they just fit.");
const NNODES: Field = Field::new("nnodes", "The number of processes.").required();
const CLOSEST: Field = Field::new(
    "closest",
    "Demand the least difference between the largest and the smallest free dimension.",
);

macro_rules! on_grid {
    ($name:literal, $lower:expr, $fields:expr, $doc:literal, $example:literal) => {
        Call::new($name, $lower, $doc).fields(&[&[COMM], $fields]).example(concat!(
            r#"{ call = "cart_create", dims = ["size", 1], periods = [true, false], as = "c" },"#,
            "\n{ call = \"",
            $name,
            "\", comm = \"c\"",
            $example,
            " },"
        ))
    };
}

pub const CALLS: &[Call] = &[
    Call::new("dims_create", dims_create, "Checks that the free dimensions have the right product, do not rise, and cannot be brought closer by moving one factor. `as` needs there to be only one such answer.")
        .fields(&[&[NNODES, DIMS.doc("A list of dimensions, with 0 for each that is free."), CLOSEST, AS]])
        .example(r#"{ call = "dims_create", nnodes = 6, dims = [0, 3, 0], as = "d" },"#),
    Call::new("cart_create", create, "A grid of the first processes. The others get `comm_null`.")
        .fields(&[&[COMM, DIMS, PERIODS, REORDER, AS]])
        .example(r#"{ call = "cart_create", dims = ["size", 1], periods = true, as = "c" },"#),
    on_grid!("topo_test", topo_test, &[AS], "Checks for `cart`, `graph`, `dist_graph` or `undefined`.", ""),
    on_grid!("cartdim_get", cartdim_get, &[AS], "Checks the number of dimensions.", ""),
    on_grid!("cart_get", get, &[MAXDIMS], "Checks the dimensions, the periods and this process's coordinates.", ""),
    on_grid!("cart_rank", rank, &[COORDS, AS], "Checks the rank at some coordinates.", ", coords = [-1, 0]"),
    on_grid!("cart_coords", coords, &[RANK, MAXDIMS, AS], "Checks the coordinates of a rank.", r#", rank = 1, as = "place""#),
    on_grid!("cart_shift", shift, &[DIRECTION, DISP, AS], "Checks the two ends of a shift. `as` names `[source, dest]`.", r#", direction = 0, as = "ends""#),
    on_grid!("cart_sub", sub, &[REMAIN_DIMS, AS], "Cuts a grid into grids of some of its dimensions.", r#", remain_dims = [true, false], as = "column""#),
    Call::new("cart_map", cart_map, "Checks that the rank which the library would choose is in the grid, or `undefined`.")
        .fields(&[&[COMM, DIMS, PERIODS, DISTINCT]])
        .example(r#"{ call = "cart_map", dims = ["size"], distinct = true },"#),
];

fn asked(cx: &mut Context) -> Result<Asked<Grid>> {
    Asked::read(cx, "Cartesian", |topology| match topology {
        Topology::Grid(grid) => Some(grid),
        _ => None,
    })
}

/// An `int` for each dimension. C takes any number but 0 as true, so they are passed as given.
fn read_each(cx: &mut Context, field: &Field, ndims: usize) -> Result<Vec<i64>> {
    cx.get(field, |value| match value.length() {
        Ok(length) if length == ndims => value.each(Value::c_int),
        Ok(_) => Err(value.is_not(&format!("one item for each of {ndims} dimensions"))),
        Err(_) => Ok(vec![value.c_int()?; ndims]),
    })
}

fn truths(flags: &[i64]) -> Vec<bool> {
    flags.iter().map(|flag| *flag != 0).collect()
}

fn read_grid(cx: &mut Context) -> Result<(Grid, Vec<Arg>)> {
    const MOST_DIMENSIONS: usize = 1000;
    let dims = cx.get(&DIMS, |dims| dims.each(Value::c_int))?;
    if dims.len() > MOST_DIMENSIONS {
        return Err(
            cx.blame(&DIMS, format!("a grid may have {MOST_DIMENSIONS} dimensions at most"))
        );
    }
    if dims.iter().any(|extent| *extent < 1) {
        cx.invalid(&DIMS, "each dimension needs at least one process")?;
    }
    let periods = read_each(cx, &PERIODS, dims.len())?;
    let grid = Grid {
        dims: dims.iter().map(|extent| *extent.max(&1) as usize).collect(),
        periods: truths(&periods),
    };
    Ok((grid, vec![dims.len().into(), Arg::ints(dims), Arg::ints(periods)]))
}

fn dims_create(cx: &mut Context) -> Result<()> {
    let (nodes, initial) =
        (cx.get(&NNODES, Value::c_int)?, cx.get(&DIMS, |dims| dims.each(Value::c_int))?);
    let fixed = initial
        .iter()
        .filter(|extent| **extent != 0)
        .fold(1, |all: i64, extent| all.saturating_mul(*extent));
    let free = initial.iter().filter(|extent| **extent == 0).count();
    let mut choices = Vec::new();
    if nodes > 0 && initial.iter().all(|extent| *extent >= 0) && nodes % fixed == 0 {
        choices = balanced((nodes / fixed) as usize, free, cx.flag(&CLOSEST)?)?;
        cx.spend(nodes.isqrt() as usize / 8)?;
    }
    let filled = |choice: Vec<usize>| {
        let mut chosen = choice.into_iter().map(|extent| extent as i64);
        initial
            .iter()
            .filter_map(|&extent| if extent == 0 { chosen.next() } else { Some(extent) })
            .collect()
    };
    let allowed: Vec<Vec<i64>> = choices.into_iter().map(filled).collect();
    match &allowed[..] {
        [] => cx.invalid(&DIMS, format!("no grid of {nodes} processes has these dimensions"))?,
        [only] => cx.bind(Value::list_of(only.clone())?),
        [one, other, ..] if cx.has(&AS) => {
            return Err(Problem::new(format!(
                "the library may give {one:?} or {other:?}, so `as` cannot name the result"
            )));
        }
        _ => {}
    }
    cx.call(
        vec![nodes.into(), initial.len().into(), Arg::InOut { name: "dims", initial, allowed }],
        Effect::None,
    );
    Ok(())
}

fn create(cx: &mut Context) -> Result<()> {
    let (mut call, (grid, args)) = (Construction::on_intra(cx)?, read_grid(cx)?);
    ensure_fits(cx, &DIMS, grid.nodes(), &call.parent)?;
    call.args.extend(args);
    call.agree("dimensions", Value::list_of(grid.dims.clone())?);
    call.agree("periods", Value::list_of(grid.periods.iter().copied().map(Value::Bool))?);
    finish(cx, call, grid.nodes(), Topology::Grid(grid.clone()), |cx, new| {
        let anywhere = grid.dims.iter().map(|extent| Expect::Between(0, *extent as i64 - 1));
        cx.also("cartdim_get", vec![new.clone(), Arg::out("ndims", grid.dims.len())], Effect::None);
        cx.also("cart_get", get_args(new, &grid, grid.dims.len() as i64, anywhere), Effect::None);
    })
}

fn cart_map(cx: &mut Context) -> Result<()> {
    let (grid, args) = read_grid(cx)?;
    map(cx, &DIMS, grid.nodes(), args)
}

fn topo_test(cx: &mut Context) -> Result<()> {
    let (comm, handle) = cx.comm(&COMM)?;
    cx.answer(vec![handle.into()], "status", Value::Constant(kind(&comm)))
}

fn cartdim_get(cx: &mut Context) -> Result<()> {
    let Asked { handle, topology: grid, .. } = asked(cx)?;
    cx.answer(vec![handle], "ndims", grid.dims.len().into())
}

/// With no dimensions, the standard wants the array left alone.
fn per_dimension(name: &'static str, room: i64, items: impl Iterator<Item = Expect>) -> Arg {
    let mut items = items.peekable();
    match items.peek() {
        Some(_) => padded(name, room, items),
        None => Arg::untouched(name, room.max(1) as usize),
    }
}

fn get_args(handle: Arg, grid: &Grid, room: i64, coords: impl Iterator<Item = Expect>) -> Vec<Arg> {
    vec![
        handle,
        room.into(),
        per_dimension("dims", room, exactly(grid.dims.clone())),
        per_dimension("periods", room, grid.periods.iter().copied().map(Expect::Flag)),
        per_dimension("coords", room, coords),
    ]
}

fn get(cx: &mut Context) -> Result<()> {
    let Asked { comm, handle, topology: grid } = asked(cx)?;
    let room = read_room(cx, &MAXDIMS, grid.dims.len(), grid.dims.len())?;
    cx.call(get_args(handle, &grid, room, exactly(grid.coords(comm.rank))), Effect::None);
    Ok(())
}

fn coords(cx: &mut Context) -> Result<()> {
    let asked = asked(cx)?;
    let (argument, rank) = asked.rank(cx)?;
    let coords = asked.topology.coords(rank);
    let room = read_room(cx, &MAXDIMS, coords.len(), coords.len())?;
    cx.bind(Value::list_of(coords.clone())?);
    cx.call(
        vec![asked.handle, argument, room.into(), per_dimension("coords", room, exactly(coords))],
        Effect::None,
    );
    Ok(())
}

/// In a step that expects an error for want of a grid, the list may have any length.
fn read_along(cx: &mut Context, field: &Field, grid: &Grid) -> Result<Vec<i64>> {
    match cx.doomed() && grid.dims.is_empty() {
        true => cx.get(field, |value| value.one_or_each(Value::c_int)),
        false => read_each(cx, field, grid.dims.len()),
    }
}

fn rank(cx: &mut Context) -> Result<()> {
    let Asked { handle, topology: grid, .. } = asked(cx)?;
    let coords = read_along(cx, &COORDS, &grid)?;
    let rank = grid.rank(&coords);
    if rank.is_none() {
        cx.invalid(
            &COORDS,
            format!("{coords:?} is outside the grid in a dimension that is not periodic"),
        )?;
    }
    cx.answer(vec![handle, Arg::ints(coords)], "rank", rank.unwrap_or(0).into())
}

fn shift(cx: &mut Context) -> Result<()> {
    let Asked { comm, handle, topology: grid } = asked(cx)?;
    let (direction, by) = (cx.get(&DIRECTION, Value::c_int)?, cx.get(&DISP, Value::c_int)?);
    let axis = usize::try_from(direction).ok().filter(|axis| *axis < grid.dims.len());
    if axis.is_none() {
        cx.invalid(
            &DIRECTION,
            format!("there is no dimension {direction} among {}", grid.dims.len()),
        )?;
    }
    let end = |by| {
        Value::rank_or(
            axis.and_then(|axis| grid.shifted(comm.rank, axis, by)),
            constant!("proc_null"),
        )
    };
    let (source, dest) = (end(-by), end(by));
    let outputs = [Arg::out_value("rank_source", &source)?, Arg::out_value("rank_dest", &dest)?];
    cx.call(
        [handle, direction.into(), by.into()].into_iter().chain(outputs).collect(),
        Effect::None,
    );
    cx.bind(Value::list(vec![source, dest])?);
    Ok(())
}

fn sub(cx: &mut Context) -> Result<()> {
    let (mut call, grid) = (Construction::new(cx)?, asked(cx)?.topology);
    let given = read_along(cx, &REMAIN_DIMS, &grid)?;
    let remain = truths(&given);
    call.args.push(Arg::ints(given));
    if cx.doomed() {
        return call.finish(cx, None);
    }
    call.agree("dimensions that remain", Value::list_of(remain.iter().copied().map(Value::Bool))?);
    let (part, ranks) = grid.slice(call.parent.rank, &remain);
    let members = call.parent.local.pick(ranks).into();
    call.finish(cx, Some(Members { topology: Some(Rc::new(Topology::Grid(part))), ..members }))
}
