//! What a window says about itself.

use super::{Flavor, Handle, TARGET, WIN, on_a_window};
use crate::calls::Call;
use crate::calls::fields::LARGE;
use crate::constant;
use crate::model::Constant;
use crate::plan::{Arg, CType, Context, Effect, Expect, Var, WindowEvent, Word};
use crate::problem::{Result, refuse};

pub const SHARED_EXAMPLE: &str = r#"
    { call = "win_allocate_shared", type = "int", count = 4, as = "w" },
    { call = "win_shared_query", win = "w", target = "1 - rank" },
    { call = "store", win = "w", target = "1 - rank" },
    { call = "win_fence", win = "w" },
    { call = "load", win = "w" },
"#;

pub const CALLS: &[Call] = &[
    Call::new("win_shared_query", shared_query, "Checks the size, the displacement unit and the address of a member's part of a shared window.")
        .fields(&[&[WIN, TARGET.doc("A member, or `proc_null` for the first that has memory."), LARGE]])
        .example(SHARED_EXAMPLE),
    Call::new("win_get_group", get_group, "Checks the window's group: its size, and each member's rank in the world.")
        .fields(&[&[WIN]])
        .example(on_a_window!(r#"{ call = "win_get_group", win = "w" },"#)),
];

/// What a predefined attribute of the step's window must be.
pub fn window_attribute(cx: &mut Context, key: Constant) -> Result<Expect> {
    let handle = Handle::read(cx)?;
    let is_dynamic = handle.flavor == Flavor::Dynamic;
    let (size, unit) = if is_dynamic { (0, 1) } else { (handle.bytes(), handle.window.disp_unit) };
    let to = |ctype, expect| Expect::PointsTo(ctype, Box::new(expect));
    let models = [constant!("win_separate"), constant!("win_unified")].map(Word::from);
    Ok(match key.name() {
        "win_base" if is_dynamic => Expect::Is(constant!("bottom").into()),
        "win_base" if size == 0 => Expect::Any,
        "win_base" => Expect::Is(Word::Var(handle.window.base)),
        "win_size" => to(CType::Aint, Expect::Is(size.into())),
        "win_disp_unit" => to(CType::Int, Expect::Is(unit.into())),
        "win_create_flavor" => to(CType::Int, Expect::Is(handle.flavor.constant().into())),
        "win_model" => to(CType::Int, Expect::OneOf(models.into())),
        other => refuse!("`{other}` is no attribute of a window"),
    })
}

fn shared_query(cx: &mut Context) -> Result<()> {
    let handle = Handle::read(cx)?;
    if handle.flavor != Flavor::Shared {
        return Err(cx.blame(&WIN, "this window is not from `win_allocate_shared`"));
    }
    let (target, word) = handle.target(cx)?;
    let first = || handle.members.iter().position(|member| member[0] > 0).unwrap_or(0);
    locate(cx, &handle, target.unwrap_or_else(first), word);
    Ok(())
}

/// Makes the step's call `MPI_Win_shared_query`, and returns the variable that gets the address.
pub fn locate(cx: &mut Context, handle: &Handle, target: usize, word: Word) -> Var {
    let (var, [size, unit]) = (cx.new_var(), handle.members[target]);
    let unit_type = if cx.function.large { CType::Aint } else { CType::Int };
    let unit = if size > 0 { Expect::Is(unit.into()) } else { Expect::Any };
    let outputs = [
        Arg::out_as("size", CType::Aint, Expect::Is(size.into())),
        Arg::out_as("disp_unit", unit_type, unit),
        Arg::update(var, CType::Pointer),
    ];
    cx.call([handle.arg(), word.into()].into_iter().chain(outputs).collect(), Effect::None);
    // The members' parts follow each other without a gap.
    let start = |member: usize| handle.members[..member].iter().map(|part| part[0]).sum::<i64>();
    if size > 0 && handle.bytes() > 0 && !cx.doomed() {
        let bytes = start(target) - start(handle.window.comm.rank);
        handle.note(cx, WindowEvent::Locate { var, bytes });
    }
    cx.discard(var)
}

pub fn group_of(cx: &mut Context, handle: &Handle) -> Var {
    let var = cx.new_var();
    let made = Arg::create(var, CType::GROUP, constant!("group_null"));
    cx.also("win_get_group", vec![handle.arg(), made], Effect::None);
    var
}

pub fn free_group(cx: &mut Context, var: Var) {
    cx.also(
        "group_free",
        vec![Arg::release(var, CType::GROUP, constant!("group_null"))],
        Effect::None,
    );
}

fn get_group(cx: &mut Context) -> Result<()> {
    let handle = Handle::read(cx)?;
    let members = &handle.window.comm.local;
    cx.spend(members.len() / 4)?;
    let (group, world) = (group_of(cx, &handle), cx.new_var());
    cx.also(
        "group_size",
        vec![Word::Var(group).into(), Arg::out("size", members.len())],
        Effect::None,
    );
    let made = Arg::create(world, CType::GROUP, constant!("group_null"));
    cx.also("comm_group", vec![constant!("comm_world").into(), made], Effect::None);
    let ranks = Arg::Array(CType::Int, (0..members.len()).map(Word::from).collect());
    let expect = members.members().map(|member| Expect::Is(member.into())).collect();
    let translated = Arg::Out { name: "ranks2", ctype: CType::Int, initial: None, expect };
    let args = vec![
        Word::Var(group).into(),
        members.len().into(),
        ranks,
        Word::Var(world).into(),
        translated,
    ];
    cx.also("group_translate_ranks", args, Effect::None);
    free_group(cx, world);
    free_group(cx, group);
    Ok(())
}
