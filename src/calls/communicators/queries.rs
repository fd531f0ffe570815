//! What can be asked of a communicator or set on it, and freeing it.

use std::rc::Rc;

use super::ensure_inter;
use crate::calls::fields::{AS, COMM};
use crate::calls::info::{self, INFO};
use crate::calls::{Call, Field, FieldKind, free_comm};
use crate::constant;
use crate::formula::Value;
use crate::model::{Comm, CommHandle, Likeness, Shape};
use crate::plan::{Arg, CType, Context, Effect, Word};
use crate::problem::Result;

const OTHER: Field = Field::new("other", "The second communicator.").required();
const NAME: Field = Field::new("name", "The name.").kind(FieldKind::Text).required();

const NAMING: &str = r#"{ call = "comm_set_name", name = "all of {size}" },
    { call = "comm_get_name" },"#;
const HINTING: &str = r#"{ call = "info_create", as = "hints" },
    { call = "info_set", info = "hints", key = "mpi_assert_no_any_tag", value = "true" },
    { call = "comm_set_info", comm = "world_dup", info = "hints" },
    { call = "comm_get_info", comm = "world_dup", as = "used" },"#;

pub const CALLS: &[Call] = &[
    Call::new(
        "comm_size",
        |cx| count(cx, "size", |comm| comm.local.len()),
        "Checks the size of the local group.",
    )
    .fields(&[&[COMM, AS]])
    .example(r#"{ call = "comm_size", comm = "world_halves", as = "n" },"#),
    Call::new("comm_rank", |cx| count(cx, "rank", |comm| comm.rank), "Checks this process's rank.")
        .fields(&[&[COMM, AS]])
        .example(r#"{ call = "comm_rank", comm = "world_reversed", as = "me" },"#),
    Call::new(
        "comm_remote_size",
        remote_size,
        "Checks the size of an intercommunicator's remote group.",
    )
    .fields(&[&[COMM, AS]])
    .example(r#"{ call = "comm_remote_size", comm = "inter_halves" },"#),
    Call::new("comm_test_inter", test_inter, "Checks whether it is an intercommunicator.")
        .fields(&[&[COMM, AS]])
        .example(r#"{ call = "comm_test_inter", comm = "inter_halves" },"#),
    Call::new("comm_compare", compare, "Checks for `ident`, `congruent`, `similar` or `unequal`.")
        .fields(&[&[COMM, OTHER, AS]])
        .example(r#"{ call = "comm_compare", other = "world_reversed" },"#),
    Call::new(
        "comm_set_name",
        set_name,
        "Names a communicator on this process, to the end of the case.",
    )
    .fields(&[&[COMM, NAME]])
    .example(NAMING),
    Call::new(
        "comm_get_name",
        get_name,
        "Checks the name. It may have lost trailing spaces, and all past 63 bytes.",
    )
    .fields(&[&[COMM]])
    .example(NAMING),
    Call::new(
        "comm_set_info",
        set_info,
        "Gives hints. The spec must keep what an `mpi_assert_` hint promises.",
    )
    .fields(&[&[COMM, INFO]])
    .example(HINTING),
    Call::new(
        "comm_get_info",
        get_info,
        "A new info object with the hints in use, which the library chooses.",
    )
    .fields(&[&[COMM, AS]])
    .example(HINTING),
    Call::new(
        "comm_free",
        free,
        "Frees a communicator that a step made. Pending calls on it still complete.",
    )
    .fields(&[&[COMM]])
    .example(
        r#"{ call = "comm_dup", as = "c" },
    { call = "comm_free", comm = "c" },"#,
    ),
];

fn count(cx: &mut Context, name: &'static str, of: fn(&Comm) -> usize) -> Result<()> {
    let (comm, handle) = cx.comm(&COMM)?;
    cx.answer(vec![handle.into()], name, of(&comm).into())
}

fn remote_size(cx: &mut Context) -> Result<()> {
    let (comm, handle) = cx.comm(&COMM)?;
    ensure_inter(cx, &comm)?;
    cx.answer(vec![handle.into()], "size", comm.peers().len().into())
}

fn test_inter(cx: &mut Context) -> Result<()> {
    let (comm, handle) = cx.comm(&COMM)?;
    cx.answer(vec![handle.into()], "flag", Value::Bool(comm.remote.is_some()))
}

fn compare(cx: &mut Context) -> Result<()> {
    let ((first, first_handle), (second, second_handle)) = (cx.comm(&COMM)?, cx.comm(&OTHER)?);
    cx.spend(first.population() / 8)?;
    let remotes = match (&first.remote, &second.remote) {
        (Some(first), Some(second)) => first.likeness(second),
        (None, None) => Likeness::Same,
        _ => Likeness::Different,
    };
    let result = match first.local.likeness(&second.local).max(remotes) {
        _ if first_handle == second_handle => constant!("ident"),
        Likeness::Same => constant!("congruent"),
        Likeness::Reordered => constant!("similar"),
        Likeness::Different => constant!("unequal"),
    };
    cx.answer(vec![first_handle.into(), second_handle.into()], "result", Value::Constant(result))
}

fn first_name(comm: &Comm) -> Rc<str> {
    match comm.handle {
        CommHandle::Shape(Shape::World) => "MPI_COMM_WORLD".into(),
        CommHandle::Shape(Shape::Alone) => "MPI_COMM_SELF".into(),
        _ => "".into(),
    }
}

fn set_name(cx: &mut Context) -> Result<()> {
    let ((comm, handle), name) = (cx.comm(&COMM)?, cx.text(&NAME)?);
    cx.call(vec![handle.clone().into(), Arg::Text(name.clone())], Effect::None);
    if cx.doomed() {
        return Ok(());
    }
    let is_first = cx.state_mut().communicators.names.insert(comm.id, name).is_none();
    // A predefined communicator outlives the case, and its new name must not.
    if is_first && matches!(handle, Word::Constant(_)) {
        let var = cx.new_var();
        cx.keep(var, move |cx| {
            cx.state_mut().communicators.names.remove(&comm.id);
            cx.also(
                "comm_set_name",
                vec![handle.into(), Arg::Text(first_name(&comm))],
                Effect::None,
            );
            Ok(())
        });
    }
    Ok(())
}

fn get_name(cx: &mut Context) -> Result<()> {
    /// `MPI_MAX_OBJECT_NAME` is at least 64. No library is known to go past the upper end.
    const KEPT: std::ops::RangeInclusive<usize> = 63..=1023;
    let (comm, handle) = cx.comm(&COMM)?;
    let name =
        cx.state().communicators.names.get(&comm.id).cloned().unwrap_or_else(|| first_name(&comm));
    let cut = KEPT.filter_map(|length| name.get(..length)).chain([&*name]);
    let mut allowed: Vec<Rc<str>> =
        cut.flat_map(|name| [name.trim_end_matches(' ').into(), name.into()]).collect();
    allowed.dedup();
    let text =
        Arg::OutText { name: "comm_name", capacity: constant!("max_object_name").into(), allowed };
    cx.call(vec![handle.into(), text, Arg::text_length()], Effect::None);
    Ok(())
}

fn set_info(cx: &mut Context) -> Result<()> {
    let ((comm, handle), hints) = (cx.comm(&COMM)?, info::hints(cx)?);
    if matches!(handle, Word::Constant(_)) {
        cx.invalid(
            &COMM,
            "hints on a predefined communicator would outlive the case; use `world_dup`",
        )?;
    }
    cx.call(vec![handle.into(), hints.into()], cx.together(&comm));
    Ok(())
}

fn get_info(cx: &mut Context) -> Result<()> {
    let handle = cx.comm(&COMM)?.1;
    info::make_open(cx, vec![handle.into()])
}

fn free(cx: &mut Context) -> Result<()> {
    let (comm, handle) = cx.comm(&COMM)?;
    if let (CommHandle::Var(var), false) = (comm.handle, cx.doomed()) {
        return free_comm(cx, &comm, var);
    }
    cx.invalid(&COMM, "only a communicator that a step has made can be freed")?;
    cx.call(vec![Arg::copy("comm", CType::COMM, handle)], Effect::None);
    Ok(())
}
