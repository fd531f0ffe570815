//! Virtual topologies, and what their calls share.

mod cartesian;
mod distributed;
mod graphs;

use std::rc::Rc;

pub use cartesian::CALLS as CARTESIAN;
pub use distributed::CALLS as DISTRIBUTED;
pub use graphs::CALLS as GRAPHS;

use super::Field;
use super::communicators::{Construction, Members, NULL, ensure_intra, verify_unordered};
use super::fields::COMM;
use crate::constant;
use crate::formula::Value;
use crate::model::topology::Topology;
use crate::model::{Comm, Constant};
use crate::plan::{Arg, CType, Context, Effect, Expect, Word};
use crate::problem::Result;

const REORDER: Field = Field::new(
    "reorder",
    "Let the library choose the ranks. The step then checks what holds for any choice, and frees the result.",
);
const RANK: Field = Field::new("rank", "The rank to ask about; by default this process's.");
const DISTINCT: Field = Field::new(
    "distinct",
    "All ranks make this step, and check with `MPI_Comm_split` that no two get the same answer.",
);

/// What `MPI_Topo_test` gives.
pub fn kind(comm: &Comm) -> Constant {
    comm.topology.as_deref().map_or(constant!("undefined"), kind_of)
}

fn kind_of(topology: &Topology) -> Constant {
    match topology {
        Topology::Grid(_) => constant!("cart"),
        Topology::Graph(_) => constant!("graph"),
        Topology::Distributed(_) => constant!("dist_graph"),
    }
}

/// A communicator that a step asks about.
struct Asked<T> {
    comm: Rc<Comm>,
    handle: Arg,
    /// Empty if it has no such topology, in a step that expects an error.
    topology: T,
}

impl<T: Clone + Default> Asked<T> {
    fn read(cx: &mut Context, what: &str, pick: fn(&Topology) -> Option<&T>) -> Result<Self> {
        let (comm, handle) = cx.comm(&COMM)?;
        let topology = comm.topology.as_deref().and_then(pick).cloned();
        if topology.is_none() {
            cx.invalid(&COMM, format!("this communicator has no {what} topology"))?;
        }
        Ok(Self { comm, handle: handle.into(), topology: topology.unwrap_or_default() })
    }

    /// The `rank` argument, and the rank for the model to go on with.
    fn rank(&self, cx: &mut Context) -> Result<(Arg, usize)> {
        let given = cx.optional(&RANK, Value::c_int)?.unwrap_or(self.comm.rank as i64);
        let rank = super::groups::within(cx, &RANK, given, self.comm.local.len())?;
        Ok((given.into(), rank.unwrap_or(0)))
    }
}

/// The length that the caller states for an output array. By default it just fits.
fn read_room(cx: &mut Context, field: &Field, least: usize, needed: usize) -> Result<i64> {
    const MOST_SPARE: i64 = 1 << 16;
    let room = cx.optional(field, Value::c_int)?.unwrap_or(needed as i64);
    if room > needed as i64 + MOST_SPARE {
        return Err(cx.blame(field, format!("an array may have {MOST_SPARE} spare items at most")));
    }
    if room < least as i64 {
        cx.invalid(field, format!("the array needs room for {least} items"))?;
    }
    cx.spend(room.max(0) as usize / 8)?;
    Ok(room)
}

/// An array of `room` items that starts with these. The standard leaves the rest open.
fn padded(name: &'static str, room: i64, items: impl IntoIterator<Item = Expect>) -> Arg {
    let mut expect: Vec<_> = items.into_iter().collect();
    expect.resize(expect.len().max(room.max(0) as usize), Expect::Any);
    Arg::out_each(name, expect)
}

fn exactly<T: Into<Word>>(items: impl IntoIterator<Item = T>) -> impl Iterator<Item = Expect> {
    items.into_iter().map(|item| Expect::Is(item.into()))
}

fn ensure_fits(cx: &Context, field: &Field, nodes: usize, comm: &Comm) -> Result<()> {
    match comm.local.len() {
        size if nodes > size => cx.invalid(
            field,
            format!("this has {nodes} nodes, but the communicator has {size} processes"),
        ),
        _ => Ok(()),
    }
}

/// Adds the `reorder` argument and emits a constructor's call. `check` asks a reordered result
/// what does not depend on the ranks.
fn finish(
    cx: &mut Context,
    mut call: Construction,
    nodes: usize,
    topology: Topology,
    check: impl FnOnce(&mut Context, Arg),
) -> Result<()> {
    let (reorder, parent) = (cx.flag(&REORDER)?, call.parent.clone());
    call.args.push(usize::from(reorder).into());
    call.agree("value of `reorder`", Value::Bool(reorder));
    if cx.doomed() || nodes == 0 {
        return call.finish(cx, None);
    }
    if !reorder {
        let members = parent.local.pick(0..nodes).into();
        return call.finish(cx, Some(Members { topology: Some(Rc::new(topology)), ..members }));
    }
    if nodes < parent.local.len() {
        let message = "the library would choose who gets `comm_null`; give every process a node";
        return Err(cx.blame(&REORDER, message));
    }
    call.finish_unnamed(cx, "drop `reorder`, or `as`", |cx, new| {
        cx.also(
            "topo_test",
            vec![new.clone().into(), Arg::out("status", kind_of(&topology))],
            Effect::None,
        );
        check(cx, new.clone().into());
        verify_unordered(cx, &new, &parent.local)
    })
}

/// `MPI_Cart_map` and `MPI_Graph_map`, with the arguments that describe the topology.
fn map(cx: &mut Context, field: &Field, nodes: usize, described: Vec<Arg>) -> Result<()> {
    let (comm, handle) = cx.comm(&COMM)?;
    ensure_intra(cx, &comm)?;
    ensure_fits(cx, field, nodes, &comm)?;
    let (var, is_full) = (cx.new_var(), nodes >= comm.local.len());
    cx.discard(var);
    cx.spend(comm.local.len() / 8)?;
    let expect = match is_full {
        true => Expect::Between(0, comm.local.len() as i64 - 1),
        false => Expect::OneOf(
            (0..nodes).map(Word::from).chain([constant!("undefined").into()]).collect(),
        ),
    };
    let newrank = Arg::Variable { var, ctype: CType::Int, expect, last_use: false };
    cx.call([vec![handle.clone().into()], described, vec![newrank]].concat(), Effect::None);
    if !cx.flag(&DISTINCT)? || cx.doomed() {
        return Ok(());
    }
    if !is_full {
        return Err(cx.blame(&DISTINCT, "`distinct` needs a node for every process"));
    }
    // Sorting by the answers gives each rank its own answer just if they are a permutation.
    let sorted = cx.new_var();
    let args = vec![
        handle.into(),
        0usize.into(),
        Word::Var(var).into(),
        Arg::create(sorted, CType::COMM, NULL),
    ];
    cx.also("comm_split", args, cx.together(&comm));
    let rank = Arg::out("rank, in the order of the new ranks", Word::Var(var));
    cx.also("comm_rank", vec![Word::Var(sorted).into(), rank], Effect::None);
    cx.also("comm_free", vec![Arg::release(sorted, CType::COMM, NULL)], Effect::None);
    Ok(())
}
