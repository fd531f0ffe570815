//! The constructors that keep some of a communicator's processes.

use super::{Construction, Members, TAG, read_tag, verify_ranks};
use crate::calls::fields::{AS, COMM};
use crate::calls::groups::{self, GROUP};
use crate::calls::info::{self, HINTS};
use crate::calls::{Call, Field, Needs};
use crate::constant;
use crate::formula::Value;
use crate::model::random::mix;
use crate::model::{Constant, Group};
use crate::plan::{Answer, Arg, CType, Context, Effect, Expect, Word};
use crate::problem::{Problem, Result};

const COLOR: Field =
    Field::new("color", "A number from 0 up, or `undefined` for `comm_null`.").required();
const KEY: Field = Field::new("key", "Orders the new ranks; the old ones break ties.").default("0");
const SPLIT_TYPE: Field =
    Field::new("split_type", "`comm_type_shared` or `undefined`.").default("comm_type_shared");
const ONE_HOST: Field = Field::new(
    "one_host",
    "States that all the processes share memory, so that the result is known and `as` can name it.",
);

const UNDEFINED: Constant = constant!("undefined");

pub const CALLS: &[Call] = &[
    Call::new("comm_split", split, "A communicator for each colour. On an intercommunicator, a colour that one side lacks gives `comm_null`.")
        .fields(&[&[COMM, COLOR, KEY, AS]])
        .needs(Needs::PEERS)
        .example(r#"{ call = "comm_split", color = "rank == 0 ? undefined : 7", key = "-rank", as = "c" },
    { call = "barrier", comm = "c", if = "c != comm_null" },"#),
    Call::new("comm_split_type", split_type, "A communicator for each host. The step checks what holds on any number of hosts, and frees it.")
        .fields(&[&[COMM, SPLIT_TYPE, KEY, HINTS, ONE_HOST, AS]])
        .needs(Needs::PEERS)
        .example(r#"{ call = "comm_split_type", key = "-rank" },"#),
    Call::new("comm_create", create, "A communicator of a group, or one for each of several disjoint groups. Other processes get `comm_null`.")
        .fields(&[&[COMM, GROUP, AS]])
        .needs(Needs::PEERS)
        .example(r#"{ call = "comm_group", comm = "world_parity", as = "g" },
    { call = "comm_create", group = "g", as = "c" },"#),
    Call::new("comm_create_group", create_group, "`comm_create`, which only the group's members need to call.")
        .fields(&[&[COMM, GROUP, TAG, AS]])
        .example(r#"{ call = "comm_group", comm = "self", as = "g" },
    { call = "comm_create_group", group = "g", as = "c", if = "rank == 1" },"#),
];

/// Adds the arguments, and returns what the others need of them.
fn color_and_key(cx: &mut Context, call: &mut Construction, color: Value) -> Result<Value> {
    let key = cx.get(&KEY, Value::c_int)?;
    call.args.extend([Word::of(&color)?.into(), key.into()]);
    cx.spend(call.parent.population() / 4)?;
    Value::list(vec![color, key.into()])
}

/// The members with this process's colour, by their keys.
fn same_color(cx: &Context, call: &Construction, all: &Answer) -> Option<Members> {
    let color = Some(all[&cx.rank()].item(0)).filter(|color| !color.is(UNDEFINED))?;
    let part = |group: &Group| {
        let mut members: Vec<_> =
            group.members().filter(|member| all[member].item(0) == color).collect();
        members.sort_by_cached_key(|member| all[member].item(1).int().ok());
        Group::from_iter(members)
    };
    let (local, remote) = (part(&call.parent.local), call.parent.remote.as_ref().map(part));
    Some(Members { remote, ..local.into() })
}

fn split(cx: &mut Context) -> Result<()> {
    let mut call = Construction::new(cx)?;
    let color = cx.get(&COLOR, |color| {
        Ok(if color.is(UNDEFINED) { color.clone() } else { color.c_int()?.into() })
    })?;
    if matches!(color, Value::Int(..0)) {
        cx.invalid(&COLOR, "a colour cannot be negative; for none, write `undefined`")?;
    }
    let own = color_and_key(cx, &mut call, color)?;
    if cx.doomed() {
        return call.finish(cx, None);
    }
    let Some(all) = cx.gather(&call.parent, own) else { return Ok(()) };
    let members = same_color(cx, &call, &all);
    call.finish(cx, members)
}

fn split_type(cx: &mut Context) -> Result<()> {
    let (mut call, kind) = (Construction::new(cx)?, cx.value(&SPLIT_TYPE)?);
    if !kind.is(UNDEFINED) && !kind.is(constant!("comm_type_shared")) {
        cx.invalid(&SPLIT_TYPE, kind.is_not("`comm_type_shared` or `undefined`").message())?;
    }
    let own = color_and_key(cx, &mut call, kind)?;
    call.args.push(info::hints(cx)?.into());
    if cx.doomed() {
        return call.finish(cx, None);
    }
    let Some(all) = cx.gather(&call.parent, own) else { return Ok(()) };
    let most = match (same_color(cx, &call, &all), cx.flag(&ONE_HOST)?) {
        (Some(Members { local, remote: None, .. }), false) => local,
        (Some(_), false) => {
            return Err(Problem::new(
                "on an intercommunicator, the hosts decide who gets `comm_null`",
            )
            .hint("state `one_host = true`"));
        }
        (members, _) => return call.finish(cx, members),
    };
    let (parent, ranks) = (call.parent.clone(), most.ranks());
    call.finish_unnamed(cx, "state `one_host = true`, or drop `as`", |cx, new| {
        // Each process that is on another host can only lower the ranks after it.
        let (own, size) = (cx.rank(), Expect::Between(1, most.len() as i64));
        let rank = |member| match ranks.get(&member) {
            Some(highest) if member == own => Expect::Between(0, *highest as i64),
            Some(highest) => {
                Expect::OneOf((0..=*highest).map(Word::from).chain([UNDEFINED.into()]).collect())
            }
            None => Expect::Is(UNDEFINED.into()),
        };
        cx.spend(most.len() * most.len() / 16)?;
        cx.also(
            "comm_size",
            vec![new.clone().into(), Arg::out_as("size", CType::Int, size)],
            Effect::None,
        );
        verify_ranks(
            cx,
            &new,
            &parent.local,
            Arg::out_each("new ranks", parent.local.members().map(rank)),
        )
    })
}

fn read_subgroup(cx: &mut Context, call: &mut Construction) -> Result<Group> {
    let (group, handle) = groups::read(cx, &GROUP)?;
    cx.spend(call.parent.population() / 8)?;
    if let Some(stranger) = group.difference(&call.parent.local).members().next() {
        cx.invalid(
            &GROUP,
            format!("rank {stranger} of the world is in this group, but not in the communicator's"),
        )?;
    }
    call.args.push(handle.into());
    Ok(group)
}

fn create(cx: &mut Context) -> Result<()> {
    let mut call = Construction::new(cx)?;
    let (group, parent) = (read_subgroup(cx, &mut call)?, call.parent.clone());
    if cx.doomed() {
        return call.finish(cx, None);
    }
    let fingerprint = Value::Int(group.fingerprint().into());
    let own = Value::list(vec![fingerprint.clone(), Value::list_of(group.members())?])?;
    let Some(all) = cx.gather(&parent, own) else { return Ok(()) };
    let bound = if parent.remote.is_some() { &parent.local } else { &group };
    if let Some(other) = bound.members().find(|member| all[member].item(0) != fingerprint) {
        let (own, theirs) = (all[&cx.rank()].item(1), all[&other].item(1));
        return Err(cx.blame(
            &GROUP,
            format!("rank {other} must give the same group, {own}, but gives {theirs}"),
        ));
    }
    let remote = parent
        .remote
        .as_ref()
        .map(|remote| all[&remote.world_rank(0)].item(1).each(Value::natural));
    let remote = remote.transpose()?.map(Group::from_iter);
    call.finish(cx, Some(Members { remote, ..group.into() }))
}

fn create_group(cx: &mut Context) -> Result<()> {
    let mut call = Construction::on_intra(cx)?;
    let (group, tag) = (read_subgroup(cx, &mut call)?, read_tag(cx)?);
    call.args.push(tag.into());
    call.agree("tag", tag.into());
    // For a process outside the group the call is local.
    let callers = match group.rank_of(cx.rank()) {
        Some(_) => group.clone(),
        None => Group::range(cx.rank()..cx.rank() + 1),
    };
    call.among(cx, mix(call.parent.id, callers.fingerprint()), callers.into());
    call.finish(cx, Some(group.into()))
}
