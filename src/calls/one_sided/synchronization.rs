//! Synchronization calls, and the epochs that they open and close on one rank.

use rustc_hash::FxHashSet;

use super::epochs::{Fence, Side};
use super::{Handle, TARGET, WIN, on_a_window};
use crate::calls::{Call, Field};
use crate::constant;
use crate::formula::Value;
use crate::model::Constant;
use crate::model::random::mix;
use crate::plan::{
    Agreed, Arg, CType, Collective, Context, Effect, Flow, Reach, Timing, WindowEvent, Word, Work,
};
use crate::problem::Result;

const ASSERT: Field =
    Field::new("assert", "A promise to the library, such as `mode_nocheck`, or a list of them.");
const LOCK: Field = Field::new("lock", "`exclusive` or `shared`.").default("exclusive");
const GROUP: Field = Field::new("group", "A list of ranks in the window's group.").required();

const NOCHECK: Constant = constant!("mode_nocheck");
const NOSTORE: Constant = constant!("mode_nostore");
const NOPUT: Constant = constant!("mode_noput");
const NOPRECEDE: Constant = constant!("mode_noprecede");
const NOSUCCEED: Constant = constant!("mode_nosucceed");

pub const FENCE_EXAMPLE: &str = on_a_window!(
    r#"{ call = "win_fence", win = "w", assert = "mode_noprecede" },
       { call = "put", win = "w", target = "1 - rank", type = "int", count = 4 },
       { call = "get", win = "w", target = "1 - rank", disp = 4, type = "int", count = 4 },
       { call = "win_fence", win = "w" },"#
);
const LOCK_EXAMPLE: &str = on_a_window!(
    r#"{ call = "win_lock", win = "w", target = 0, lock = "exclusive" },
       { call = "get", win = "w", target = 0, type = "int", count = 8 },
       { call = "win_flush_local", win = "w", target = 0 },
       { call = "put", win = "w", target = 0, type = "int", count = 8 },
       { call = "win_flush", win = "w", target = 0 },
       { call = "win_unlock", win = "w", target = 0 },"#
);
const LOCK_ALL_EXAMPLE: &str = on_a_window!(
    r#"{ call = "win_lock_all", win = "w" },
       { call = "put", win = "w", target = "1 - rank", type = "int", count = 8 },
       { call = "win_flush_local_all", win = "w" },
       { call = "win_flush_all", win = "w" },
       { call = "barrier" },
       { call = "win_sync", win = "w" },
       { call = "load", win = "w" },
       { call = "win_unlock_all", win = "w" },"#
);
macro_rules! exposure_ended_by {
    ($call:literal) => {
        concat!(
            r#"{ call = "win_create", type = "int", count = 8, as = "w" },
               { call = "win_post", win = "w", group = ["1 - rank"] },
               { call = "win_start", win = "w", group = ["1 - rank"] },
               { call = "put", win = "w", target = "1 - rank", type = "int", count = 8 },
               { call = "win_complete", win = "w" },
               { call = ""#,
            $call,
            r#"", win = "w" },"#
        )
    };
}
const WAIT_EXAMPLE: &str = exposure_ended_by!("win_wait");

pub const CALLS: &[Call] = &[
    Call::new("win_fence", fence, "Completes the accesses since the last fence, and lets more begin.")
        .fields(&[&[WIN, ASSERT]])
        .aliases(&["fence"])
        .example(FENCE_EXAMPLE),
    Call::new("win_lock", lock, "Begins a passive epoch at one target.")
        .fields(&[&[WIN, TARGET, LOCK, ASSERT]])
        .aliases(&["lock"])
        .example(LOCK_EXAMPLE),
    Call::new("win_unlock", |cx| flush(cx, Reach::Unlock), "Ends it, and completes its accesses.")
        .fields(&[&[WIN, TARGET]])
        .aliases(&["unlock"])
        .example(LOCK_EXAMPLE),
    Call::new("win_lock_all", lock_all, "Takes a shared lock at every target.")
        .fields(&[&[WIN, ASSERT]])
        .aliases(&["lock_all"])
        .example(LOCK_ALL_EXAMPLE),
    Call::new("win_unlock_all", |cx| flush(cx, Reach::Unlock), "Gives them up, and completes all accesses.")
        .fields(&[&[WIN]])
        .aliases(&["unlock_all"])
        .example(LOCK_ALL_EXAMPLE),
    Call::new("win_flush", |cx| flush(cx, Reach::Target), "Completes the accesses to one target.")
        .fields(&[&[WIN, TARGET]])
        .aliases(&["flush"])
        .example(LOCK_EXAMPLE),
    Call::new("win_flush_all", |cx| flush(cx, Reach::Target), "Completes the accesses to all targets.")
        .fields(&[&[WIN]])
        .aliases(&["flush_all"])
        .example(LOCK_ALL_EXAMPLE),
    Call::new("win_flush_local", |cx| flush(cx, Reach::Origin), "Completes the accesses to one target at the origin. Their buffers are then checked and overwritten.")
        .fields(&[&[WIN, TARGET]])
        .aliases(&["flush_local"])
        .example(LOCK_EXAMPLE),
    Call::new("win_flush_local_all", |cx| flush(cx, Reach::Origin), "The same for all targets.")
        .fields(&[&[WIN]])
        .aliases(&["flush_local_all"])
        .example(LOCK_ALL_EXAMPLE),
    Call::new("win_sync", sync, "Reconciles the window's public and private copies, in a passive epoch.")
        .fields(&[&[WIN]])
        .example(LOCK_ALL_EXAMPLE),
    Call::new("win_post", |cx| begin(cx, Side::Target), "Exposes the window to a group of origins.")
        .fields(&[&[WIN, GROUP, ASSERT]])
        .example(WAIT_EXAMPLE),
    Call::new("win_start", |cx| begin(cx, Side::Origin), "Begins an epoch at a group of targets. It may wait for their posts.")
        .fields(&[&[WIN, GROUP, ASSERT]])
        .example(WAIT_EXAMPLE),
    Call::new("win_complete", |cx| end(cx, Side::Origin), "Ends the epoch that `win_start` began.")
        .fields(&[&[WIN]])
        .example(WAIT_EXAMPLE),
    Call::new("win_wait", |cx| end(cx, Side::Target), "Waits until the origins of `win_post` have completed.")
        .fields(&[&[WIN]])
        .example(WAIT_EXAMPLE),
    Call::new("win_test", |cx| end(cx, Side::Target), "As `win_wait`, polling.")
        .fields(&[&[WIN]])
        .example(exposure_ended_by!("win_test")),
];

/// Refuses the call for this reason, unless that is what the step tests.
fn forbid(cx: &Context, why: Option<&str>) -> Result<()> {
    why.map_or(Ok(()), |why| {
        cx.invalid(&WIN, format!("`{}` is erroneous here: {why}", cx.function.name))
    })
}

fn read_asserts(cx: &mut Context, handle: &Handle, allowed: &[Constant]) -> Result<Vec<Constant>> {
    let one = |value: &Value| {
        let names =
            || allowed.iter().map(|c| format!("`{}`", c.name())).collect::<Vec<_>>().join(" or ");
        allowed.iter().copied().find(|c| value.is(*c)).ok_or_else(|| value.is_not(&names()))
    };
    let asserts = cx.optional(&ASSERT, |value| value.one_or_each(one))?.unwrap_or_default();
    if std::mem::take(&mut handle.epochs(cx).has_stored) && asserts.contains(&NOSTORE) {
        cx.invalid(&ASSERT, "the window was stored to since the last synchronization")?;
    }
    Ok(asserts)
}

fn fence(cx: &mut Context) -> Result<()> {
    let handle = Handle::read(cx)?;
    let asserts = read_asserts(cx, &handle, &[NOSTORE, NOPUT, NOPRECEDE, NOSUCCEED])?;
    let (noprecede, nosucceed) = (asserts.contains(&NOPRECEDE), asserts.contains(&NOSUCCEED));
    let noput = asserts.contains(&NOPUT);
    let state = &handle.state(cx).epochs;
    let is_used = state.fence == Fence::Used;
    forbid(cx, state.access_epoch().filter(|_| !is_used).or(state.exposure_epoch()))?;
    forbid(
        cx,
        (is_used && noprecede).then_some("it completes accesses, despite `mode_noprecede`"),
    )?;
    let comm = &handle.window.comm;
    let agreed = [("`mode_noprecede`", noprecede), ("`mode_nosucceed`", nosucceed)];
    let agreed = agreed.map(|(what, is_given)| (what, Agreed::Everywhere(Value::Bool(is_given))));
    let window = ("window", Agreed::Everywhere(Value::Int(handle.number.into())));
    let agreed = [window].into_iter().chain(agreed).collect();
    let flow = Flow::Collective(Collective { agreed, ..Collective::plain(comm) });
    let work = Work::without_data(cx.span.clone(), comm.clone(), flow).into();
    let timing = if cx.doomed() { Timing::Refused } else { Timing::Blocking };
    cx.call(vec![Word::Flags(asserts).into(), handle.arg()], Effect::Transfer(work, timing));
    if !cx.doomed() {
        let state = handle.epochs(cx);
        state.fence = if nosucceed { Fence::Shut } else { Fence::Ajar };
        state.fences += 1;
        let key = mix(handle.window.id, state.fences);
        handle.note(cx, WindowEvent::Fence { key, noput });
    }
    Ok(())
}

fn read_target(cx: &mut Context, handle: &Handle) -> Result<(Option<usize>, Word)> {
    let (target, word) = handle.target(cx)?;
    if target.is_none() {
        cx.invalid(&TARGET, "only an access may have `proc_null` as its target")?;
    }
    Ok((target, word))
}

fn lock(cx: &mut Context) -> Result<()> {
    let handle = Handle::read(cx)?;
    let (target, word) = read_target(cx, &handle)?;
    let exclusive = cx.get(&LOCK, |value| match value.constant().map(Constant::name) {
        Ok("lock_exclusive") => Ok(true),
        Ok("lock_shared") => Ok(false),
        _ => Err(value.is_not("`exclusive` or `shared`")),
    })?;
    let kind = if exclusive { constant!("lock_exclusive") } else { constant!("lock_shared") };
    acquire(cx, &handle, target, exclusive, vec![kind.into(), word.into()])
}

fn lock_all(cx: &mut Context) -> Result<()> {
    let handle = Handle::read(cx)?;
    acquire(cx, &handle, None, false, Vec::new())
}

fn acquire(
    cx: &mut Context,
    handle: &Handle,
    target: Option<usize>,
    exclusive: bool,
    mut args: Vec<Arg>,
) -> Result<()> {
    let asserts = read_asserts(cx, handle, &[NOCHECK])?;
    let nocheck = !asserts.is_empty();
    let state = &handle.state(cx).epochs;
    forbid(cx, state.access_epoch().filter(|_| state.locks.is_empty() || state.is_locked(target)))?;
    args.extend([Word::Flags(asserts).into(), handle.arg()]);
    cx.call(args, Effect::None);
    if !cx.doomed() {
        let state = handle.epochs(cx);
        state.fence = Fence::Shut;
        state.locks.insert(target);
        handle.note(cx, WindowEvent::Lock { target, exclusive, nocheck });
    }
    Ok(())
}

/// An unlock or a flush, of one target or of all.
fn flush(cx: &mut Context, reach: Reach) -> Result<()> {
    let handle = Handle::read(cx)?;
    let named = cx.has(&TARGET).then(|| read_target(cx, &handle)).transpose()?;
    let target = named.as_ref().and_then(|named| named.0);
    let state = &handle.state(cx).epochs;
    let is_held = if reach == Reach::Unlock {
        state.locks.contains(&target)
    } else {
        state.is_locked(target)
    };
    forbid(cx, (!is_held).then_some("no such lock is held"))?;
    cx.call(
        named.map(|named| named.1.into()).into_iter().chain([handle.arg()]).collect(),
        Effect::None,
    );
    if !cx.doomed() {
        if reach == Reach::Unlock {
            handle.epochs(cx).locks.remove(&target);
        }
        handle.note(cx, WindowEvent::Flush { target, reach });
    }
    Ok(())
}

fn sync(cx: &mut Context) -> Result<()> {
    let handle = Handle::read(cx)?;
    forbid(cx, handle.state(cx).epochs.locks.is_empty().then_some("no lock is held"))?;
    cx.call(vec![handle.arg()], Effect::None);
    Ok(())
}

fn read_group(cx: &mut Context, handle: &Handle) -> Result<Vec<usize>> {
    let (size, mut seen) = (handle.window.comm.local.len(), FxHashSet::default());
    let ranks = cx.get(&GROUP, |value| {
        value.one_or_each(|item| {
            let rank = item.natural().ok().filter(|rank| *rank < size && seen.insert(*rank));
            rank.ok_or_else(|| item.is_not(&format!("a rank below {size} that is listed once")))
        })
    })?;
    cx.spend(ranks.len() / 4)?;
    Ok(ranks)
}

/// A start or a post. A pair's post signals their epoch's key, and their complete its inverse.
fn begin(cx: &mut Context, side: Side) -> Result<()> {
    let handle = Handle::read(cx)?;
    let allowed: &[_] = if side == Side::Origin { &[NOCHECK] } else { &[NOCHECK, NOSTORE, NOPUT] };
    let (asserts, peers) = (read_asserts(cx, &handle, allowed)?, read_group(cx, &handle)?);
    let (nocheck, noput) = (asserts.contains(&NOCHECK), asserts.contains(&NOPUT));
    let state = &handle.state(cx).epochs;
    forbid(
        cx,
        match side {
            Side::Target if state.fence != Fence::Used => state.exposure_epoch(),
            _ => state.access_epoch(),
        },
    )?;
    let (whole, part) = (super::queries::group_of(cx, &handle), cx.new_var());
    let ranks = Arg::Array(CType::Int, peers.iter().map(|&peer| peer.into()).collect());
    let made = Arg::create(part, CType::GROUP, constant!("group_null"));
    cx.also(
        "group_incl",
        vec![Word::Var(whole).into(), peers.len().into(), ranks, made],
        Effect::None,
    );
    cx.call(vec![Word::Var(part).into(), Word::Flags(asserts).into(), handle.arg()], Effect::None);
    // An empty group is the predefined one.
    for group in [whole, part].into_iter().take(if peers.is_empty() { 1 } else { 2 }) {
        super::queries::free_group(cx, group);
    }
    if cx.doomed() {
        return Ok(());
    }
    let (own, state) = (handle.window.comm.rank, handle.epochs(cx));
    let keyed = peers.into_iter().map(|peer| {
        let pair = if side == Side::Origin { [own, peer] } else { [peer, own] };
        let count = &mut state.pairings.entry(pair).or_default()[side as usize];
        *count += 1;
        // Both sides must promise `mode_nocheck`, or neither: otherwise they never meet.
        let facts = [pair[0] as u64, pair[1] as u64, *count, nocheck.into()];
        (peer, facts.into_iter().fold(!handle.window.id, mix))
    });
    let keyed: Vec<(usize, u64)> = keyed.collect();
    state.fence = Fence::Shut;
    state.groups[side as usize] = Some(keyed.clone());
    handle.note(
        cx,
        match side {
            Side::Origin => WindowEvent::Start { posts: keyed, nocheck },
            Side::Target => {
                WindowEvent::Post { keys: keyed.iter().map(|peer| peer.1).collect(), noput }
            }
        },
    );
    Ok(())
}

/// A complete, a wait or a test.
fn end(cx: &mut Context, side: Side) -> Result<()> {
    let handle = Handle::read(cx)?;
    let is_open = handle.state(cx).epochs.groups[side as usize].is_some();
    forbid(
        cx,
        (!is_open).then_some(["no `win_start` is open", "no `win_post` is open"][side as usize]),
    )?;
    if cx.function.name == "win_test" {
        cx.call(vec![handle.arg(), Arg::flag(true)], Effect::Poll);
    } else {
        cx.call(vec![handle.arg()], Effect::None);
    }
    if !cx.doomed() {
        let state = handle.epochs(cx);
        state.has_stored = false;
        let peers = state.groups[side as usize].take().into_iter().flatten();
        let peers = peers.map(|(peer, key)| (peer, !key));
        handle.note(
            cx,
            match side {
                Side::Origin => WindowEvent::Complete(peers.map(|peer| peer.1).collect()),
                Side::Target => WindowEvent::Wait(peers.collect()),
            },
        );
    }
    Ok(())
}
