//! Graphs that every process knows in full.

use super::{Asked, DISTINCT, RANK, REORDER, ensure_fits, exactly, finish, map, padded, read_room};
use crate::calls::communicators::Construction;
use crate::calls::fields::{AS, COMM};
use crate::calls::groups::within;
use crate::calls::{Call, Field};
use crate::formula::Value;
use crate::model::topology::Topology;
use crate::plan::{Arg, Context, Effect};
use crate::problem::Result;

const EDGES: Field = Field::new(
    "edges",
    "For each node, a list of its neighbours. `nnodes` and `index` follow from it.",
)
.required();
const MAXINDEX: Field = Field::new("maxindex", "The length of `index`; by default it just fits.");
const MAXEDGES: Field = Field::new("maxedges", "The length of `edges`; by default it just fits.");
const MAXNEIGHBORS: Field =
    Field::new("maxneighbors", "The length of the array; by default it just fits.");

macro_rules! on_graph {
    ($name:literal, $lower:expr, $fields:expr, $doc:literal) => {
        Call::new($name, $lower, $doc).fields(&[&[COMM], $fields]).example(concat!(
            r#"{ call = "graph_create", edges = [[1, 0, 1], [0, 0]], as = "c" },"#,
            "\n{ call = \"",
            $name,
            "\", comm = \"c\" },"
        ))
    };
}

pub const CALLS: &[Call] = &[
    Call::new(
        "graph_create",
        create,
        "A graph of the first processes. The others get `comm_null`.",
    )
    .fields(&[&[COMM, EDGES, REORDER, AS]])
    .example(
        r#"{ call = "graph_create", edges = "[[(k + 1) % size] for k in 0..size]", as = "c" },"#,
    ),
    on_graph!("graphdims_get", graphdims_get, &[], "Checks the numbers of nodes and edges."),
    on_graph!("graph_get", get, &[MAXINDEX, MAXEDGES], "Checks `index` and `edges`."),
    on_graph!(
        "graph_neighbors_count",
        neighbors_count,
        &[RANK, AS],
        "Checks a node's number of neighbours."
    ),
    on_graph!(
        "graph_neighbors",
        neighbors,
        &[RANK, MAXNEIGHBORS, AS],
        "Checks a node's neighbours, in order and with repeats."
    ),
    Call::new(
        "graph_map",
        graph_map,
        "Checks that the rank which the library would choose is in the graph, or `undefined`.",
    )
    .fields(&[&[COMM, EDGES, DISTINCT]])
    .example(r#"{ call = "graph_map", edges = [[1], [0]], distinct = true },"#),
];

type Graph = Vec<Vec<usize>>;

fn asked(cx: &mut Context) -> Result<Asked<Graph>> {
    let asked = Asked::read(cx, "graph", |topology| match topology {
        Topology::Graph(graph) => Some(graph),
        _ => None,
    })?;
    cx.spend(asked.topology.iter().map(|edges| 1 + edges.len()).sum::<usize>() / 8)?;
    Ok(asked)
}

/// The number of edges up to and with each node's.
fn index<T>(graph: &[Vec<T>]) -> Vec<usize> {
    let running = graph.iter().scan(0, |sum, edges| {
        *sum += edges.len();
        Some(*sum)
    });
    running.collect()
}

fn read_graph(cx: &mut Context) -> Result<(Graph, Vec<Arg>)> {
    let given = cx.get(&EDGES, |nodes| nodes.each(|edges| edges.each(Value::c_int)))?;
    let all = given.concat();
    cx.spend((given.len() + all.len()) / 4)?;
    let node = |node: &i64| Ok(within(cx, &EDGES, *node, given.len())?.unwrap_or(0));
    let graph =
        given.iter().map(|edges| edges.iter().map(node).collect()).collect::<Result<_>>()?;
    Ok((graph, vec![given.len().into(), Arg::ints(index(&given)), Arg::ints(all)]))
}

fn create(cx: &mut Context) -> Result<()> {
    let (mut call, (graph, args)) = (Construction::on_intra(cx)?, read_graph(cx)?);
    ensure_fits(cx, &EDGES, graph.len(), &call.parent)?;
    call.args.extend(args);
    call.agree(
        "edges",
        Value::list(graph.iter().cloned().map(Value::list_of).collect::<Result<_>>()?)?,
    );
    finish(cx, call, graph.len(), Topology::Graph(graph.clone()), |cx, new| {
        cx.also("graphdims_get", dims_args(new.clone(), &graph), Effect::None);
        let rooms = (graph.len() as i64, graph.concat().len() as i64);
        cx.also("graph_get", get_args(new, &graph, rooms), Effect::None);
    })
}

fn graph_map(cx: &mut Context) -> Result<()> {
    let (graph, args) = read_graph(cx)?;
    map(cx, &EDGES, graph.len(), args)
}

fn dims_args(handle: Arg, graph: &Graph) -> Vec<Arg> {
    vec![handle, Arg::out("nnodes", graph.len()), Arg::out("nedges", graph.concat().len())]
}

fn graphdims_get(cx: &mut Context) -> Result<()> {
    let Asked { handle, topology: graph, .. } = asked(cx)?;
    cx.call(dims_args(handle, &graph), Effect::None);
    Ok(())
}

fn get_args(handle: Arg, graph: &Graph, (maxindex, maxedges): (i64, i64)) -> Vec<Arg> {
    let index = padded("index", maxindex, exactly(index(graph)));
    vec![
        handle,
        maxindex.into(),
        maxedges.into(),
        index,
        padded("edges", maxedges, exactly(graph.concat())),
    ]
}

fn get(cx: &mut Context) -> Result<()> {
    let Asked { handle, topology: graph, .. } = asked(cx)?;
    let (nodes, edges) = (graph.len(), graph.concat().len());
    let rooms = (read_room(cx, &MAXINDEX, nodes, nodes)?, read_room(cx, &MAXEDGES, edges, edges)?);
    cx.call(get_args(handle, &graph, rooms), Effect::None);
    Ok(())
}

/// The first two arguments of a question about a node, and its neighbours.
fn node(cx: &mut Context) -> Result<(Vec<Arg>, Vec<usize>)> {
    let asked = asked(cx)?;
    let (argument, rank) = asked.rank(cx)?;
    Ok((vec![asked.handle, argument], asked.topology.get(rank).cloned().unwrap_or_default()))
}

fn neighbors_count(cx: &mut Context) -> Result<()> {
    let (args, neighbours) = node(cx)?;
    cx.answer(args, "nneighbors", neighbours.len().into())
}

fn neighbors(cx: &mut Context) -> Result<()> {
    let (mut args, neighbours) = node(cx)?;
    let room = read_room(cx, &MAXNEIGHBORS, neighbours.len(), neighbours.len())?;
    cx.bind(Value::list_of(neighbours.clone())?);
    args.extend([room.into(), padded("neighbors", room, exactly(neighbours))]);
    cx.call(args, Effect::None);
    Ok(())
}
