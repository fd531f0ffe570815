//! Graphs of which each process gives a part.

use super::{Asked, REORDER, exactly, finish, padded, read_room};
use crate::calls::communicators::Construction;
use crate::calls::fields::{AS, COMM};
use crate::calls::groups::within;
use crate::calls::info::{self, HINTS};
use crate::calls::{Call, Field, Needs};
use crate::constant;
use crate::formula::Value;
use crate::model::topology::{Adjacency, Edge, Topology, ends, matching_blocks};
use crate::plan::{Arg, CType, Context, Effect, Expect, Word};
use crate::problem::{Problem, Result};

const SOURCES: Field =
    Field::new("sources", "A list of the ranks with an edge to this process.").required();
const DESTINATIONS: Field =
    Field::new("destinations", "A list of the ranks that it has an edge to.").required();
const SOURCE_WEIGHTS: Field =
    Field::new("source_weights", "A weight for each source.").default("unweighted");
const DEST_WEIGHTS: Field =
    Field::new("dest_weights", "A weight for each destination.").default("unweighted");
const EDGES: Field = Field::new(
    "edges",
    "A list of `[source, destination]`, or of `[source, destination, weight]`, between any ranks. Edges in a row from one source share an item of `sources`.",
)
.required();
const WEIGHTED: Field = Field::new("weighted", "Whether the edges have weights.");
const MAXINDEGREE: Field =
    Field::new("maxindegree", "The length of `sources`; by default it just fits.");
const MAXOUTDEGREE: Field =
    Field::new("maxoutdegree", "The length of `destinations`; by default it just fits.");
const WEIGHTS: Field =
    Field::new("weights", "`false`: pass `MPI_UNWEIGHTED` even if the graph has weights.")
        .default("true");

const EXAMPLE: &str = r#"{ call = "dist_graph_create", edges = [[0, 1, "rank"], [1, "rank", 5]], weighted = true, as = "c" },
    { call = "dist_graph_neighbors_count", comm = "c" },
    { call = "dist_graph_neighbors", comm = "c" },"#;

pub const CALLS: &[Call] = &[
    Call::new("dist_graph_create_adjacent", create_adjacent, "A graph in which each process gives its own edges. Both ends must give each edge.")
        .fields(&[&[COMM, SOURCES, SOURCE_WEIGHTS, DESTINATIONS, DEST_WEIGHTS, HINTS, REORDER, AS]])
        .needs(Needs::PEERS)
        .example(r#"{ call = "dist_graph_create_adjacent", sources = ["(rank - 1) % size"], destinations = ["(rank + 1) % size"], as = "c" },"#),
    Call::new("dist_graph_create", create, "A graph of all the edges that any process gives. The library chooses the order of each process's neighbours.")
        .fields(&[&[COMM, EDGES, WEIGHTED, HINTS, REORDER, AS]])
        .needs(Needs::PEERS)
        .example(EXAMPLE),
    Call::new("dist_graph_neighbors_count", neighbors_count, "Checks the degrees, and whether there are weights. `as` names `[indegree, outdegree]`.")
        .fields(&[&[COMM, AS]])
        .example(EXAMPLE),
    Call::new("dist_graph_neighbors", neighbors, "Checks the sources and destinations, with their weights.")
        .fields(&[&[COMM, MAXINDEGREE, MAXOUTDEGREE, WEIGHTS]])
        .example(EXAMPLE),
];

fn asked(cx: &mut Context) -> Result<Asked<Adjacency>> {
    Asked::read(cx, "distributed graph", |topology| match topology {
        Topology::Distributed(adjacency) => Some(adjacency),
        _ => None,
    })
}

fn weights_argument(cx: &Context, field: &Field, weights: Option<Vec<i64>>) -> Result<Arg> {
    if weights.iter().flatten().any(|weight| *weight < 0) {
        cx.invalid(field, "a weight cannot be negative")?;
    }
    Ok(match weights {
        None => constant!("unweighted").into(),
        Some(weights) if weights.is_empty() => constant!("weights_empty").into(),
        Some(weights) => Arg::ints(weights),
    })
}

/// Adds the degree, the ranks and the weights of one side. Returns its edges, and whether they
/// have weights.
fn read_side(
    cx: &mut Context,
    call: &mut Construction,
    field: &Field,
    weights_field: &Field,
) -> Result<(Vec<Edge>, bool)> {
    let ranks = cx.get(field, |ranks| ranks.each(Value::c_int))?;
    let weights = cx.get(weights_field, |weights| match weights.is(constant!("unweighted")) {
        true => Ok(None),
        false if weights.length()? == ranks.len() => weights.each(Value::c_int).map(Some),
        false => Err(weights.is_not(&format!("a weight for each of {} edges", ranks.len()))),
    })?;
    let edge = |(at, rank): (usize, &i64)| {
        let rank = within(cx, field, *rank, call.parent.local.len())?.unwrap_or(0);
        Ok(Edge { rank, weight: weights.as_ref().map_or(0, |weights| weights[at]) })
    };
    let (edges, weighted) =
        (ranks.iter().enumerate().map(edge).collect::<Result<_>>()?, weights.is_some());
    call.args.extend([
        ranks.len().into(),
        Arg::ints(ranks),
        weights_argument(cx, weights_field, weights)?,
    ]);
    Ok((edges, weighted))
}

fn pack(edges: &[Edge]) -> Result<Value> {
    Value::list_of(edges.iter().flat_map(|edge| [edge.rank as i64, edge.weight]))
}

fn unpack(packed: &Value) -> Vec<Edge> {
    let numbers = packed.each(Value::i64).unwrap_or_default();
    numbers.chunks_exact(2).map(|edge| Edge { rank: edge[0] as usize, weight: edge[1] }).collect()
}

fn weights_to(edges: &[Edge], rank: usize) -> Vec<i64> {
    let mut weights: Vec<_> =
        edges.iter().filter(|edge| edge.rank == rank).map(|edge| edge.weight).collect();
    weights.sort_unstable();
    weights
}

fn create_adjacent(cx: &mut Context) -> Result<()> {
    let mut call = Construction::on_intra(cx)?;
    let (incoming, weighted) = read_side(cx, &mut call, &SOURCES, &SOURCE_WEIGHTS)?;
    let (outgoing, also_weighted) = read_side(cx, &mut call, &DESTINATIONS, &DEST_WEIGHTS)?;
    if weighted != also_weighted {
        cx.invalid(&DEST_WEIGHTS, "give both `source_weights` and `dest_weights`, or neither")?;
    }
    let mut adjacency =
        Adjacency { incoming, outgoing, blocks: Vec::new(), weighted, ordered: true };
    if !cx.doomed() {
        let (parent, sides) = (&call.parent, [&adjacency.incoming, &adjacency.outgoing]);
        let Some(all) = cx.gather(parent, Value::list(vec![pack(sides[0])?, pack(sides[1])?])?)
        else {
            return Ok(());
        };
        let side_of =
            |rank: usize, side: usize| unpack(&all[&parent.local.world_rank(rank)].item(side));
        for (side, field) in [&SOURCES, &DESTINATIONS].into_iter().enumerate() {
            for other in ends(sides[side]) {
                let theirs = side_of(other, 1 - side);
                cx.spend(1 + (sides[side].len() + theirs.len()) / 8)?;
                let (here, there) =
                    (weights_to(sides[side], other), weights_to(&theirs, parent.rank));
                if here != there {
                    return Err(
                        cx.blame(field, disagreement([other, parent.rank], side, &here, &there))
                    );
                }
            }
        }
        let blocks =
            matching_blocks(parent.rank, &ends(sides[0]), |source| ends(&side_of(source, 1)));
        adjacency.blocks = blocks.expect("both ends give each edge");
    }
    conclude(cx, call, adjacency)
}

fn disagreement(ranks: [usize; 2], side: usize, here: &[i64], there: &[i64]) -> String {
    let (from, to) = (ranks[side], ranks[1 - side]);
    let start = format!("the two ends disagree on the edges from rank {from} to rank {to}");
    match here.len() == there.len() {
        true => format!("{start}: their weights are {here:?} here and {there:?} there"),
        false => format!("{start}: {} here and {} there", here.len(), there.len()),
    }
}

fn create(cx: &mut Context) -> Result<()> {
    let (mut call, weighted) = (Construction::on_intra(cx)?, cx.flag(&WEIGHTED)?);
    let edge = |edge: &Value| match (&edge.each(Value::c_int)?[..], weighted) {
        (&[from, to], false) => Ok([from, to, 0]),
        (&[from, to, weight], true) => Ok([from, to, weight]),
        (_, false) => {
            Err(edge.is_not("`[source, destination]`").hint("for weights, set `weighted = true`"))
        }
        (_, true) => Err(edge.is_not("`[source, destination, weight]`")),
    };
    let (given, parent) = (cx.get(&EDGES, |edges| edges.each(edge))?, call.parent.clone());
    for rank in given.iter().flat_map(|edge| &edge[..2]) {
        within(cx, &EDGES, *rank, parent.local.len())?;
    }
    let rows: Vec<_> = given.chunk_by(|a, b| a[0] == b[0]).collect();
    let column = |column: usize| given.iter().map(|edge| edge[column]).collect::<Vec<_>>();
    call.args.extend([
        rows.len().into(),
        Arg::ints(rows.iter().map(|row| row[0][0])),
        Arg::ints(rows.iter().map(|row| row.len())),
        Arg::ints(column(1)),
        weights_argument(cx, &EDGES, weighted.then(|| column(2)))?,
    ]);
    let mut adjacency = Adjacency { weighted, ..Adjacency::default() };
    if !cx.doomed() {
        let Some(all) = cx.gather(&parent, Value::list_of(given.concat())?) else { return Ok(()) };
        let numbers = parent.local.members().map(|member| all[&member].each(Value::i64));
        let numbers = numbers.collect::<Result<Vec<_>>>()?.concat();
        cx.spend(all.len() / 4 + numbers.len() / 8)?;
        let (mut degrees, own) = (vec![0; parent.local.len()], parent.rank);
        for edge in numbers.chunks_exact(3) {
            let (from, to, weight) = (edge[0] as usize, edge[1] as usize, edge[2]);
            if from == own {
                adjacency.outgoing.push(Edge { rank: to, weight });
            }
            if to == own {
                adjacency.incoming.push(Edge { rank: from, weight });
                adjacency.blocks.push(degrees[from]);
            }
            degrees[from] += 1;
        }
    }
    conclude(cx, call, adjacency)
}

fn conclude(cx: &mut Context, mut call: Construction, adjacency: Adjacency) -> Result<()> {
    call.args.push(info::hints(cx)?.into());
    let (nodes, weighted) = (call.parent.local.len(), adjacency.weighted);
    call.agree("use of weights", Value::Bool(weighted));
    finish(cx, call, nodes, Topology::Distributed(adjacency), |cx, new| {
        let degrees = [Expect::Between(0, i64::MAX), Expect::Between(0, i64::MAX)];
        cx.also("dist_graph_neighbors_count", count_args(new, degrees, weighted), Effect::None);
    })
}

fn count_args(handle: Arg, [indegree, outdegree]: [Expect; 2], weighted: bool) -> Vec<Arg> {
    let outputs =
        [("indegree", indegree), ("outdegree", outdegree), ("weighted", Expect::Flag(weighted))];
    [handle]
        .into_iter()
        .chain(outputs.map(|(name, expect)| Arg::out_as(name, CType::Int, expect)))
        .collect()
}

fn neighbors_count(cx: &mut Context) -> Result<()> {
    let Asked { handle, topology: graph, .. } = asked(cx)?;
    let degrees = [graph.incoming.len(), graph.outgoing.len()];
    cx.call(
        count_args(handle, degrees.map(|degree| Expect::Is(degree.into())), graph.weighted),
        Effect::None,
    );
    cx.bind(Value::list_of(degrees)?);
    Ok(())
}

fn neighbors(cx: &mut Context) -> Result<()> {
    let Asked { handle, topology: graph, .. } = asked(cx)?;
    let (mut args, weighted) = (vec![handle], cx.flag(&WEIGHTS)? && graph.weighted);
    for (field, edges, names) in [
        (&MAXINDEGREE, &graph.incoming, ["sources", "sourceweights"]),
        (&MAXOUTDEGREE, &graph.outgoing, ["destinations", "destweights"]),
    ] {
        let room = read_room(cx, field, 0, edges.len())?;
        if !graph.ordered && room != edges.len() as i64 && !cx.doomed() {
            return Err(Problem::new(format!(
                "`{}` must be the degree where the library chooses the order",
                field.name
            ))
            .hint("make the graph with `dist_graph_create_adjacent`"));
        }
        let array = |paired: bool, item: fn(&Edge) -> i64| {
            let (name, items) = (names[usize::from(paired)], edges.iter().map(item));
            match graph.ordered {
                true => padded(name, room, exactly(items.take(room.max(0) as usize))),
                false => Arg::Unordered { name, expect: items.collect(), paired },
            }
        };
        let weights = if weighted {
            array(true, |edge| edge.weight)
        } else {
            Word::from(constant!("unweighted")).into()
        };
        args.extend([room.into(), array(false, |edge| edge.rank as i64), weights]);
    }
    cx.call(args, Effect::None);
    Ok(())
}
