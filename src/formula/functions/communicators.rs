//! What the model knows of a communicator, and the sets of communicators and forms.

use std::rc::Rc;

use super::{Arguments, Function, function};
use crate::constant;
use crate::formula::eval::unset;
use crate::formula::{RANK, SIZE, Value};
use crate::model::topology::{self, Neighbourhood};
use crate::model::{Comm, Constant, Shape};
use crate::problem::{Problem, Result};

pub const FUNCTIONS: &[Function] = &[
    function("comm_rank(comm)", "This process's rank in a communicator.", |a| {
        Ok(comm(a)?.rank.into())
    }),
    function("comm_size(comm)", "The size of a communicator's local group.", |a| {
        Ok(comm(a)?.local.len().into())
    }),
    function(
        "peer_count(comm)",
        "How many ranks `dest`, `source` and `peer` can name: the remote size of an \
         intercommunicator, else the size.",
        |a| Ok(comm(a)?.peers().len().into()),
    ),
    function("world_rank(comm, peer)", "The rank in the world of a peer in a communicator.", |a| {
        let (comm, peer) = (comm(a)?, a[1].natural()?);
        let known = (peer < comm.peers().len()).then(|| comm.peers().world_rank(peer).into());
        known.ok_or_else(|| a[1].is_not("a rank of this communicator"))
    }),
    function("is_inter(comm)", "Whether it is an intercommunicator.", |a| match &a[0] {
        Value::Shape(shape) => Ok(Value::Bool(shape.is_inter())),
        _ => Ok(Value::Bool(comm(a)?.remote.is_some())),
    }),
    function(
        "root_of(comm, k)",
        "The `root` argument that makes the `k`th process the root, counting round. On an \
         intercommunicator it gives `root`, `proc_null` or a remote rank, as each process needs.",
        root_of,
    ),
    function(
        "sources(comm)",
        "The ranks that a neighbourhood collective receives from, one for each `peer`. Past the \
         border of a grid it is `proc_null`.",
        |a| {
            neighbours(a, |all| all.sources.iter().map(|from| from.map(|from| from.rank)).collect())
        },
    ),
    function("destinations(comm)", "As `sources`, for the ranks that it sends to.", |a| {
        neighbours(a, |all| all.destinations)
    }),
    function("grids(n, ndims)", "Every list of `ndims` dimensions whose product is `n`.", |a| {
        let grids = topology::grids(a[0].natural()?, a[1].natural()?)?;
        Value::list(grids.into_iter().map(Value::list_of).collect::<Result<_>>()?)
    }),
    function("communicators", "Every named communicator that exists at this size.", |a| {
        shapes(a, |_| true)
    }),
    function("intracommunicators", "Those that are no intercommunicators.", |a| {
        shapes(a, |s| !s.is_inter())
    }),
    function("intercommunicators", "Those that are; none in a world of one.", |a| {
        shapes(a, Shape::is_inter)
    }),
    function("forms", "`blocking`, `nonblocking` and `persistent`.", |_| {
        let forms = ["blocking", "nonblocking", "persistent"];
        Value::list(forms.map(|form| Value::Constant(Constant::named(form))).to_vec())
    }),
];

fn comm(a: &Arguments) -> Result<Rc<Comm>> {
    match &a[0] {
        Value::Comm(comm) => Ok(comm.clone()),
        Value::Shape(_) if a.values[RANK] == Value::Unset => Err(unset("rank", RANK, a.values)),
        Value::Shape(shape) => shape
            .realize(a.values[RANK].natural()?, a.values[SIZE].natural()?)
            .map(Rc::new)
            .ok_or_else(|| Problem::new(format!("`{}` needs at least 2 ranks", shape.name()))),
        other => Err(other.is_not("a communicator")),
    }
}

fn neighbours(a: &Arguments, side: fn(Neighbourhood) -> Vec<Option<usize>>) -> Result<Value> {
    let comm = comm(a)?;
    let topology =
        comm.topology.as_ref().ok_or_else(|| Problem::new("this communicator has no topology"))?;
    let ranks = side(topology.neighbourhood(comm.rank)?).into_iter();
    Value::list_of(ranks.map(|rank| Value::rank_or(rank, constant!("proc_null"))))
}

fn root_of(a: &Arguments) -> Result<Value> {
    let comm = comm(a)?;
    let chosen = a[1].natural()? % comm.population();
    let Some(remote) = &comm.remote else { return Ok(chosen.into()) };
    let (local_start, remote_start) =
        if comm.is_first_side() { (0, comm.local.len()) } else { (remote.len(), 0) };
    Ok(if (remote_start..remote_start + remote.len()).contains(&chosen) {
        (chosen - remote_start).into()
    } else if chosen == local_start + comm.rank {
        Value::Constant(constant!("root"))
    } else {
        Value::Constant(constant!("proc_null"))
    })
}

fn shapes(a: &Arguments, wanted: fn(Shape) -> bool) -> Result<Value> {
    let size = a.values[SIZE].natural()?;
    let exists = |shape: &Shape| wanted(*shape) && shape.realize(0, size).is_some();
    Value::list(
        Shape::ALL.map(|shape| shape.0).into_iter().filter(exists).map(Value::Shape).collect(),
    )
}
