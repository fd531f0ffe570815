//! From two groups to an intercommunicator, and back to one group.

use super::{Construction, Members, TAG, ensure_inter, read_tag, verify_unordered};
use crate::calls::fields::{AS, COMM};
use crate::calls::groups::within;
use crate::calls::{Call, Field, Needs};
use crate::constant;
use crate::formula::Value;
use crate::model::random::mix;
use crate::plan::Context;
use crate::problem::Result;

const LOCAL_LEADER: Field = Field::new("local_leader", "The leader's rank in `comm`.").default("0");
const PEER_COMM: Field =
    Field::new("peer_comm", "A communicator with both leaders. Others may give `comm_null`.")
        .default("world");
const REMOTE_LEADER: Field =
    Field::new("remote_leader", "The other leader's rank in `peer_comm`.").required();
const HIGH: Field = Field::new("high", "Whether this side comes last.").required();

pub const CALLS: &[Call] = &[
    Call::new("intercomm_create", create, "Joins the groups of two communicators.")
        .fields(&[&[COMM.doc("The local communicator."), LOCAL_LEADER, PEER_COMM, REMOTE_LEADER, TAG, AS]])
        .needs(Needs::PEERS)
        .example(r#"{ call = "intercomm_create", comm = "world_parity", remote_leader = "1 - rank % 2", as = "c" },"#),
    Call::new("intercomm_merge", merge, "One group of both sides. If they give the same `high`, the library chooses the order: the step checks the members and frees the result.")
        .fields(&[&[COMM, HIGH, AS]])
        .needs(Needs::PEERS)
        .example(r#"{ call = "intercomm_merge", comm = "inter_uneven", high = "rank == 0", as = "c" },"#),
];

fn create(cx: &mut Context) -> Result<()> {
    let mut call = Construction::on_intra(cx)?;
    let (local, leader) = (call.parent.clone(), cx.get(&LOCAL_LEADER, Value::c_int)?);
    let leads = within(cx, &LOCAL_LEADER, leader, local.local.len())? == Some(local.rank);
    let (peer, peer_handle) = match !leads && cx.value(&PEER_COMM)?.is(constant!("comm_null")) {
        true => (local.clone(), constant!("comm_null").into()),
        false => cx.comm(&PEER_COMM)?,
    };
    let (remote_leader, tag) = (cx.get(&REMOTE_LEADER, Value::c_int)?, read_tag(cx)?);
    call.args.extend([leader.into(), peer_handle.into(), remote_leader.into(), tag.into()]);
    let partner =
        if leads { within(cx, &REMOTE_LEADER, remote_leader, peer.peers().len())? } else { None };
    let partner = partner.map(|rank| peer.peers().world_rank(rank));
    if partner.is_some_and(|partner| local.local.rank_of(partner).is_some()) {
        cx.invalid(&REMOTE_LEADER, "the remote leader is in the local group")?;
    }
    if cx.doomed() {
        return call.finish(cx, None);
    }
    // As in a library: the leaders swap their groups, and each tells its own.
    let mut other_side = Value::Unset;
    if let Some(partner) = partner {
        let facts = [cx.rank().min(partner) as u64, cx.rank().max(partner) as u64, tag as u64];
        let key = facts.into_iter().fold(peer.id, mix);
        let Some(both) = cx.exchange(key, 2, Value::Comm(local.clone())) else { return Ok(()) };
        other_side = both[&partner].clone();
    }
    let Some(all) = cx.gather(&local, Value::list(vec![leader.into(), other_side])?) else {
        return Ok(());
    };
    cx.spend(all.len() / 4)?;
    let agrees = all.values().all(|given| given.item(0) == leader.into());
    let (true, Value::Comm(remote)) =
        (agrees, all[&local.local.world_rank(leader as usize)].item(1))
    else {
        return Err(cx.blame(&LOCAL_LEADER, "the ranks of one group disagree on their leader"));
    };
    let members = || Members { remote: Some(remote.local.clone()), ..local.local.clone().into() };
    if let Some(shared) = local.local.intersection(&remote.local).members().next() {
        return Err(cx.blame(&COMM, format!("rank {shared} of the world is in both groups")));
    }
    call.among(cx, mix(local.id.min(remote.id), local.id.max(remote.id)), members());
    call.finish(cx, Some(members()))
}

fn merge(cx: &mut Context) -> Result<()> {
    let (mut call, high) = (Construction::new(cx)?, cx.get(&HIGH, Value::c_int)?);
    let parent = call.parent.clone();
    ensure_inter(cx, &parent)?;
    call.args.push(high.into());
    if cx.doomed() {
        return call.finish(cx, None);
    }
    let own = Value::Bool(high != 0);
    let Some(all) = cx.gather(&parent, own.clone()) else { return Ok(()) };
    if parent.local.members().any(|member| all[&member] != own) {
        return Err(cx.blame(&HIGH, "the ranks of one group disagree on `high`"));
    }
    let (local, remote) = (&parent.local, parent.peers());
    let merged = if high != 0 { remote.union(local) } else { local.union(remote) };
    if remote.members().any(|member| all[&member] != own) {
        return call.finish(cx, Some(merged.into()));
    }
    let hint = "give the two sides different values of `high`, or drop `as`";
    call.finish_unnamed(cx, hint, |cx, new| verify_unordered(cx, &new, &merged))
}
