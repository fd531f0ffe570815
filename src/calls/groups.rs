//! Groups of processes.

use rustc_hash::{FxHashMap, FxHashSet};

use super::fields::{AS, COMM};
use super::{Call, Field};
use crate::constant;
use crate::formula::{ObjectKind, Value};
use crate::model::{Constant, Group, Likeness};
use crate::plan::{Arg, CType, Context, Effect, Expect, Var, Word};
use crate::problem::Result;

pub const GROUP: Field = Field::new("group", "A named group, or `group_empty`.").required();
const OTHER: Field = Field::new("other", "The second group.").required();
const RANKS: Field = Field::new("ranks", "A list of ranks in `group`.").required();
const RANGES: Field =
    Field::new("ranges", "A list of `[first, last, stride]`; `last` is included.").required();

const NULL: Constant = constant!("group_null");
const UNDEFINED: Constant = constant!("undefined");

macro_rules! on_groups {
    ($name:literal, $lower:expr, $fields:expr, $doc:literal, $example:literal) => {
        Call::new($name, $lower, $doc).fields(&[&[GROUP], $fields]).example(concat!(
            "{ call = \"comm_group\", as = \"g\" },\n{ call = \"",
            $name,
            "\", group = \"g\"",
            $example,
            " },"
        ))
    };
}

pub const CALLS: &[Call] = &[
    Call::new("comm_group", |cx| of_comm(cx, false), "A communicator's local group. Each step that makes a group checks its size, rank and members.")
        .fields(&[&[COMM, AS]])
        .example(r#"{ call = "comm_group", comm = "world_reversed", as = "g" },"#),
    Call::new("comm_remote_group", |cx| of_comm(cx, true), "An intercommunicator's remote group.")
        .fields(&[&[COMM, AS]])
        .example(r#"{ call = "comm_remote_group", comm = "inter_halves", as = "g" },"#),
    on_groups!("group_size", size, &[AS], "Checks the number of members.", r#", as = "n""#),
    on_groups!("group_rank", rank, &[AS], "Checks this process's rank, or `undefined`.", r#", as = "me""#),
    on_groups!("group_translate_ranks", translate, &[RANKS.doc("A list of ranks in `group`, or `proc_null`s."), OTHER, AS],
        "Checks the ranks that these members have in `other`.", r#", ranks = [1, "proc_null"], other = "g""#),
    on_groups!("group_compare", compare, &[OTHER, AS], "Checks for `ident`, `similar` or `unequal`.", r#", other = "group_empty""#),
    on_groups!("group_incl", |cx| select(cx, listed, true), &[RANKS, AS], "These members, in this order.", r#", ranks = [1, 0], as = "h""#),
    on_groups!("group_excl", |cx| select(cx, listed, false), &[RANKS, AS], "The other members, in their order.", r#", ranks = [0], as = "h""#),
    on_groups!("group_range_incl", |cx| select(cx, ranged, true), &[RANGES, AS], "`group_incl`, by ranges.", r#", ranges = [["size - 1", 0, -1]], as = "h""#),
    on_groups!("group_range_excl", |cx| select(cx, ranged, false), &[RANGES, AS], "`group_excl`, by ranges.", r#", ranges = [[0, "size - 1", 2]], as = "h""#),
    on_groups!("group_union", |cx| combine(cx, Group::union), &[OTHER, AS], "The first group, then the rest of the second.", r#", other = "group_empty", as = "h""#),
    on_groups!("group_intersection", |cx| combine(cx, Group::intersection), &[OTHER, AS], "The members of both, in the first's order.", r#", other = "g", as = "h""#),
    on_groups!("group_difference", |cx| combine(cx, Group::difference), &[OTHER, AS], "The members of only the first, in its order.", r#", other = "g", as = "h""#),
    on_groups!("group_free", free_step, &[], "Frees a group. What was made from it stays valid.", ""),
];

pub type Groups = FxHashMap<Var, Group>;

/// The group that a field names, and its handle. For `group_null`, in a step that expects an
/// error, the model goes on with no members.
pub fn read(cx: &mut Context, field: &Field) -> Result<(Group, Word)> {
    match cx.value(field)? {
        Value::Constant(constant) if [NULL, constant!("group_empty")].contains(&constant) => {
            if constant == NULL {
                cx.invalid(field, "`group_null` is no group; the empty one is `group_empty`")?;
            }
            Ok((Group::range(0..0), constant.into()))
        }
        _ => {
            let var = cx.object(field, ObjectKind::Group)?;
            let group = cx.state().groups[&var].clone();
            cx.spend(group.len() / 8)?;
            Ok((group, Word::Var(var)))
        }
    }
}

/// Emits the step's call, which makes `group` in one more argument, and checks the result.
pub fn make(cx: &mut Context, mut args: Vec<Arg>, group: Group) -> Result<()> {
    let var = cx.new_var();
    let expect = match cx.function.name == "group_incl" && group.is_empty() {
        true => Expect::Is(constant!("group_empty").into()),
        false => Expect::IsNot(NULL.into()),
    };
    args.push(Arg::Variable { var, ctype: CType::GROUP, expect, last_use: false });
    cx.call(args, Effect::None);
    if cx.doomed() {
        return Ok(());
    }
    verify(cx, var, &group)?;
    cx.state_mut().groups.insert(var, group);
    cx.bind_object(ObjectKind::Group, var);
    cx.keep(var, move |cx| {
        free(cx, var);
        Ok(())
    });
    Ok(())
}

/// Asks the library for a group's size, this process's rank, and every member's rank in the world.
pub fn verify(cx: &mut Context, var: Var, group: &Group) -> Result<()> {
    cx.spend(group.len() / 8)?;
    let (handle, own) = (Arg::from(Word::Var(var)), rank_or_undefined(group.rank_of(cx.rank())));
    cx.also("group_size", vec![handle.clone(), Arg::out("size", group.len())], Effect::None);
    cx.also("group_rank", vec![handle.clone(), Arg::out("rank", own)], Effect::None);
    if group.is_empty() {
        let ident = Arg::out("result", constant!("ident"));
        cx.also(
            "group_compare",
            vec![handle, constant!("group_empty").into(), ident],
            Effect::None,
        );
        return Ok(());
    }
    let members = group.members().map(|member| Expect::Is(member.into()));
    with_group_of(cx, "comm_group", constant!("comm_world").into(), |cx, world| {
        let members = Arg::out_each("world ranks of the members", members);
        let args = vec![
            handle,
            group.len().into(),
            Arg::ints(0..group.len()),
            Word::Var(world).into(),
            members,
        ];
        cx.also("group_translate_ranks", args, Effect::None);
        Ok(())
    })
}

/// Gets a communicator's group with `function`, for the time of `check`.
pub fn with_group_of(
    cx: &mut Context,
    function: &'static str,
    comm: Word,
    check: impl FnOnce(&mut Context, Var) -> Result<()>,
) -> Result<()> {
    let var = cx.new_var();
    cx.also(function, vec![comm.into(), Arg::create(var, CType::GROUP, NULL)], Effect::None);
    check(cx, var)?;
    free(cx, var);
    Ok(())
}

fn free(cx: &mut Context, var: Var) {
    cx.forget(var);
    cx.state_mut().groups.remove(&var);
    cx.also("group_free", vec![Arg::release(var, CType::GROUP, NULL)], Effect::None);
}

fn free_step(cx: &mut Context) -> Result<()> {
    match read(cx, &GROUP)?.1 {
        Word::Var(var) if !cx.doomed() => free(cx, var),
        handle => {
            cx.invalid(&GROUP, "only a group that a step has made can be freed")?;
            cx.call(vec![Arg::copy("group", CType::GROUP, handle)], Effect::None);
        }
    }
    Ok(())
}

fn rank_or_undefined(rank: Option<usize>) -> Word {
    rank.map_or(UNDEFINED.into(), Word::from)
}

fn of_comm(cx: &mut Context, remote: bool) -> Result<()> {
    let (comm, handle) = cx.comm(&COMM)?;
    if remote {
        super::communicators::ensure_inter(cx, &comm)?;
    }
    make(cx, vec![handle.into()], if remote { comm.peers() } else { &comm.local }.clone())
}

fn size(cx: &mut Context) -> Result<()> {
    let (group, handle) = read(cx, &GROUP)?;
    cx.answer(vec![handle.into()], "size", group.len().into())
}

fn rank(cx: &mut Context) -> Result<()> {
    let (group, handle) = read(cx, &GROUP)?;
    cx.answer(vec![handle.into()], "rank", Value::rank_or(group.rank_of(cx.rank()), UNDEFINED))
}

fn compare(cx: &mut Context) -> Result<()> {
    let (first, second) = (read(cx, &GROUP)?, read(cx, &OTHER)?);
    let result = match first.0.likeness(&second.0) {
        Likeness::Same => constant!("ident"),
        Likeness::Reordered => constant!("similar"),
        Likeness::Different => constant!("unequal"),
    };
    cx.answer(vec![first.1.into(), second.1.into()], "result", Value::Constant(result))
}

/// `None` for a rank that the group lacks, in a step that expects an error.
pub fn within(cx: &Context, field: &Field, rank: i64, size: usize) -> Result<Option<usize>> {
    let known = usize::try_from(rank).ok().filter(|rank| *rank < size);
    if known.is_none() {
        cx.invalid(field, format!("there is no rank {rank} in a group of {size}"))?;
    }
    Ok(known)
}

fn translate(cx: &mut Context) -> Result<()> {
    let ((from, from_handle), (to, to_handle)) = (read(cx, &GROUP)?, read(cx, &OTHER)?);
    let (theirs, null) = (to.ranks(), constant!("proc_null"));
    let given = cx.get(&RANKS, |ranks| ranks.each(|rank| Ok(rank.clone())))?;
    cx.spend(given.len() / 8)?;
    let translated = |rank: &Value| {
        if rank.is(null) {
            return Ok(rank.clone());
        }
        let rank = within(cx, &RANKS, rank.c_int()?, from.len())?;
        Ok(Value::rank_or(
            rank.and_then(|rank| theirs.get(&from.world_rank(rank)).copied()),
            UNDEFINED,
        ))
    };
    let results = Value::list(given.iter().map(translated).collect::<Result<_>>()?)?;
    let ranks = given.iter().map(Word::of).collect::<Result<Vec<_>>>()?;
    cx.answer(
        vec![from_handle.into(), ranks.len().into(), Arg::ints(ranks), to_handle.into()],
        "ranks2",
        results,
    )
}

fn combine(cx: &mut Context, operation: fn(&Group, &Group) -> Group) -> Result<()> {
    let (first, second) = (read(cx, &GROUP)?, read(cx, &OTHER)?);
    make(cx, vec![first.1.into(), second.1.into()], operation(&first.0, &second.0))
}

/// Some ranks, the field that names them, and the call's two arguments for them.
struct Selection(Vec<i64>, &'static Field, [Arg; 2]);

fn listed(cx: &mut Context, _size: usize) -> Result<Selection> {
    let ranks = cx.get(&RANKS, |ranks| ranks.each(Value::c_int))?;
    Ok(Selection(ranks.clone(), &RANKS, [ranks.len().into(), Arg::ints(ranks)]))
}

fn ranged(cx: &mut Context, size: usize) -> Result<Selection> {
    let triplet = |range: &Value| {
        <[i64; 3]>::try_from(range.each(Value::c_int)?)
            .map_err(|_| range.is_not("`[first, last, stride]`"))
    };
    let ranges = cx.get(&RANGES, |ranges| ranges.each(triplet))?;
    let mut ranks = Vec::new();
    for &[first, last, stride] in &ranges {
        if stride == 0 || (last - first) * stride < 0 {
            cx.invalid(
                &RANGES,
                format!("a stride of {stride} does not lead from {first} to {last}"),
            )?;
            continue;
        }
        // One rank more than the group has is enough to show that they are wrong.
        let steps = (0..=(last - first) / stride).take((size + 1).saturating_sub(ranks.len()));
        ranks.extend(steps.map(|step| first + step * stride));
    }
    Ok(Selection(ranks, &RANGES, [ranges.len().into(), Arg::ints(ranges.concat())]))
}

fn select(
    cx: &mut Context,
    selection: fn(&mut Context, usize) -> Result<Selection>,
    includes: bool,
) -> Result<()> {
    let (group, handle) = read(cx, &GROUP)?;
    let Selection(given, field, [count, array]) = selection(cx, group.len())?;
    let (mut ranks, mut seen) = (Vec::new(), FxHashSet::default());
    for rank in given {
        ranks.extend(within(cx, field, rank, group.len())?);
        if !seen.insert(rank) {
            cx.invalid(field, format!("rank {rank} is named twice"))?;
        }
    }
    let chosen = group.pick(ranks);
    make(
        cx,
        vec![handle.into(), count, array],
        if includes { chosen } else { group.difference(&chosen) },
    )
}
