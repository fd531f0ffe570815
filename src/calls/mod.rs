//! Each call of the language, described once: its fields, and the ops that a step turns into.
//!
//! The parser, the planner, the reference manual and the JSON Schema all read these tables.

mod attributes;
mod buffers;
mod collective;
mod communicators;
mod compute;
mod datatypes;
mod description;
mod environment;
mod errors;
pub mod fields;
mod groups;
mod info;
mod local;
mod one_sided;
mod partitioned;
mod point_to_point;
mod requests;
mod statuses;
mod tools;
mod topologies;

use std::rc::Rc;

pub use description::{Call, Field, FieldKind, Form, Needs};
pub(crate) use errors::observe as apply_error_handlers;
pub(crate) use one_sided::OpenEpochs;

use crate::constant;
use crate::model::Comm;
use crate::plan::{Arg, CType, Context, Effect, Op, Var, Word};
use crate::problem::Result;

/// In the reference manual's order. A `const` would be copied for each use, and each rank's loader
/// would relocate every copy.
pub static CHAPTERS: &[(&str, &[&[Call]])] = &[
    (
        "Point to point",
        &[point_to_point::TRANSFERS, point_to_point::PROBES, point_to_point::BUFFERING],
    ),
    ("Requests", &[requests::COMPLETIONS, requests::CALLS, statuses::CALLS]),
    ("Partitioned communication", &[partitioned::CALLS]),
    (
        "Collectives",
        &[
            collective::MOVES,
            collective::REDUCTIONS,
            collective::REDUCE_LOCAL,
            collective::OPERATIONS,
        ],
    ),
    (
        "One-sided",
        &[one_sided::WINDOWS, one_sided::EPOCHS, one_sided::ACCESSES, one_sided::QUERIES],
    ),
    (
        "Datatypes",
        &[datatypes::OBJECTS, datatypes::QUERIES, datatypes::DECODING, datatypes::ADDRESSES],
    ),
    ("Packing", &[datatypes::PACKING, datatypes::EXTERNAL]),
    ("Groups", &[groups::CALLS]),
    (
        "Communicators",
        &[
            communicators::QUERIES,
            communicators::DUPLICATES,
            communicators::SUBSETS,
            communicators::BRIDGES,
        ],
    ),
    (
        "Topologies",
        &[
            topologies::CARTESIAN,
            topologies::GRAPHS,
            topologies::DISTRIBUTED,
            collective::NEIGHBOURHOOD,
        ],
    ),
    ("Info objects", &[info::CALLS]),
    ("Attributes", &[attributes::CALLS, attributes::ON_TYPES, attributes::ON_WINDOWS]),
    ("Errors", &[errors::CALLS, errors::HANDLERS, errors::WINDOW_HANDLERS]),
    ("Environment", &[environment::CALLS]),
    ("Tool interface", &[tools::CALLS]),
    ("Local steps", &[compute::CALLS]),
];

/// What one rank's steps have done so far, as far as later steps depend on it.
#[derive(Default)]
pub struct State {
    pub finalized: bool,
    finalizing: bool,
    /// The greatest tag that a step has made sure of, if any.
    promised_tag: i64,
    requests: requests::Requests,
    windows: one_sided::Windows,
    buffering: Option<point_to_point::Attached>,
    matched: point_to_point::Matched,
    /// By communicator, how many persistent collectives it has.
    persistent_collectives: rustc_hash::FxHashMap<u64, u64>,
    attributes: attributes::Attributes,
    groups: groups::Groups,
    pub communicators: communicators::Communicators,
    infos: info::Infos,
    datatypes: datatypes::Datatypes,
    pub(crate) errors: errors::Errors,
    partitioned: partitioned::Partitioned,
    tools: tools::Tools,
    allocations: environment::Allocations,
    named_buffers: Vec<Var>,
}

pub fn all() -> impl Iterator<Item = &'static Call> {
    CHAPTERS.iter().flat_map(|chapter| chapter.1).copied().flatten()
}

/// Every name that `call` can have.
pub fn spellings() -> impl Iterator<Item = (String, &'static Call, Form)> {
    all().flat_map(|call| {
        let forms = call.forms.iter().map(move |form| (form.spell(call.name), call, *form));
        forms.chain(
            call.aliases.iter().map(move |alias| ((*alias).to_owned(), call, Form::Blocking)),
        )
    })
}

pub fn find(name: &str) -> Option<(&'static Call, Form)> {
    static BY_NAME: std::sync::LazyLock<rustc_hash::FxHashMap<String, (&Call, Form)>> =
        std::sync::LazyLock::new(|| {
            spellings().map(|(name, call, form)| (name, (call, form))).collect()
        });
    BY_NAME.get(name).copied()
}

/// `MPI_Comm_free`, with the callbacks of its attributes.
pub fn free_comm(cx: &mut Context, comm: &Rc<Comm>, var: Var) -> Result<()> {
    let release = Arg::release(var, CType::COMM, constant!("comm_null"));
    free_holder(cx, "comm_free", release, (CType::COMM, var), cx.together(comm))?;
    // A request, a matched message or a window may go on with a communicator that is freed.
    let state = cx.state_mut();
    if state.requests.is_empty() && state.matched.is_empty() && state.windows.is_empty() {
        state.communicators.forget(comm.id, var);
        state.persistent_collectives.remove(&comm.id);
        state.windows.forget(comm.id);
        state.partitioned.made.retire(comm.id);
        cx.act(Effect::Retire(comm.id));
    }
    Ok(())
}

/// `MPI_Type_free`, with the callbacks of its attributes.
pub fn free_type(cx: &mut Context, var: Var) -> Result<()> {
    let release = Arg::release(var, CType::DATATYPE, constant!("datatype_null"));
    free_holder(cx, "type_free", release, (CType::DATATYPE, var), Effect::None)?;
    cx.state_mut().datatypes.forget(var);
    Ok(())
}

fn free_holder(
    cx: &mut Context,
    function: &'static str,
    release: Arg,
    (ctype, var): (CType, Var),
    effect: Effect,
) -> Result<()> {
    // Its callbacks may still use it, also where the end of the case frees it.
    cx.keep(var, |_| Ok(()));
    let callbacks = attributes::delete_all(cx, &(ctype, Word::Var(var)))?;
    cx.forget(var);
    cx.emit(Op {
        callbacks,
        ..Op::new(cx.span.clone(), Some(function.into()), vec![release], effect)
    });
    Ok(())
}
