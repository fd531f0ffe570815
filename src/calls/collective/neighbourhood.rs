//! The collectives between the neighbours in a topology.

use super::side::{RECV_DISPL, SEND_DISPL, Side, Spread, TYPED};
use super::{COMMON, Draft};
use crate::calls::buffers::Direction::{Recv, Send};
use crate::calls::fields::*;
use crate::calls::{Call, Field, Form};
use crate::model::topology::{Edge, Neighbourhood, Topology};
use crate::plan::{Context, Input};
use crate::problem::{Problem, Result};

const PEER: &[&str] = &["peer"];
const EACH_RECEIVED: Field =
    RECV_COUNT.of(PEER).doc("The number of elements from `sources(comm)[peer]`, or a list.");
const EACH_SENT: Field =
    SEND_COUNT.of(PEER).doc("The number of elements for `destinations(comm)[peer]`, or a list.");

macro_rules! neighbourly {
    ($name:literal, $send:expr, $recv:ident, $fields:expr, $signatures:expr, $doc:literal, $example:literal) => {
        Call::new($name, |cx| exchange(cx, $send, Spread::$recv), $doc)
            .fields(&[$fields, $signatures, COMMON, TWO_BUFFERS])
            .forms(Form::ALL)
            .example(concat!(
                r#"{ call = "cart_create", dims = ["size"], as = "line" },"#,
                "\n{ call = \"",
                $name,
                "\", comm = \"line\", ",
                $example,
                " },"
            ))
    };
}

pub const CALLS: &[Call] = &[
    neighbourly!(
        "neighbor_allgather",
        Spread::One(None),
        Even,
        &[],
        TWO_SIGNATURES,
        "Each gets a block from each of its sources. A block from `proc_null` must stay untouched.",
        r#"type = "int", count = 3"#
    ),
    neighbourly!(
        "neighbor_allgatherv",
        Spread::One(None),
        Varied,
        &[RECV_DISPL],
        &[TYPE, COUNT, SEND_TYPE, SEND_COUNT, RECV_TYPE, EACH_RECEIVED],
        "`neighbor_allgather`, with blocks of any size and place. `peer` counts the neighbours.",
        r#"type = "int", send_count = "rank + 1", recv_count = [1, 2]"#
    ),
    neighbourly!(
        "neighbor_alltoall",
        Spread::Even,
        Even,
        &[],
        TWO_SIGNATURES,
        "Each gets its own block from each of its sources. On a grid, what is sent down arrives from above. Repeated edges match in order.",
        r#"type = "int", count = 3"#
    ),
    neighbourly!(
        "neighbor_alltoallv",
        Spread::Varied,
        Varied,
        &[SEND_DISPL, RECV_DISPL],
        &[TYPE, COUNT.of(PEER), SEND_TYPE, EACH_SENT, RECV_TYPE, EACH_RECEIVED],
        "`neighbor_alltoall`, with blocks of any size and place. `peer` counts the neighbours.",
        r#"type = "int", send_count = [1, 2], recv_count = [2, 1]"#
    ),
    neighbourly!(
        "neighbor_alltoallw",
        Spread::TypedWide,
        TypedWide,
        &[SEND_DISPL, RECV_DISPL],
        TYPED,
        "`neighbor_alltoallv`, with a type for each block.",
        r#"send_type = ["int", "double"], recv_type = ["double", "int"], count = 2"#
    ),
];

fn exchange(cx: &mut Context, send: Spread, recv: Spread) -> Result<()> {
    let mut draft = Draft::new(cx)?;
    let sends_one = matches!(send, Spread::One(_));
    let Neighbourhood { sources, destinations } = match draft.comm.topology.as_deref() {
        Some(topology) => {
            ensure_order_is_known(topology, sends_one)?;
            topology.neighbourhood(draft.comm.rank)?
        }
        None => {
            cx.invalid(&COMM, "a neighbourhood collective needs a communicator with a topology")?;
            Neighbourhood { sources: vec![None], destinations: vec![None] }
        }
    };
    draft.send = Side::read(cx, Send, send, destinations.len())?.pass(cx, &mut draft.args)?;
    draft.recv = Side::read(cx, Recv, recv, sources.len())?.pass(cx, &mut draft.args)?;
    draft.collective.inputs.extend(sources.into_iter().map(|source| match source {
        Some(from) => {
            Input::Block { from: from.rank, block: if sends_one { 0 } else { from.block } }
        }
        None => Input::Untouched,
    }));
    draft.finish(cx)
}

fn ensure_order_is_known(topology: &Topology, sends_one: bool) -> Result<()> {
    let differ = |edges: &[Edge]| edges.iter().any(|edge| edge.rank != edges[0].rank);
    match topology {
        Topology::Distributed(graph)
            if !graph.ordered
                && (differ(&graph.incoming) || (differ(&graph.outgoing) && !sends_one)) =>
        {
            Err(Problem::new(
                "the library chooses the order of these neighbours, and so of the blocks",
            )
            .hint("make the graph with `dist_graph_create_adjacent`"))
        }
        _ => Ok(()),
    }
}
