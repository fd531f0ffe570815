//! Communicators, and what their constructors share.

mod bridges;
mod duplicates;
mod queries;
mod subsets;

use std::rc::Rc;

pub use bridges::CALLS as BRIDGES;
pub use duplicates::CALLS as DUPLICATES;
pub use queries::CALLS as QUERIES;
use rustc_hash::FxHashMap;
pub use subsets::CALLS as SUBSETS;

use super::fields::{AS, COMM};
use super::{free_comm, groups, topologies};
use crate::constant;
use crate::formula::Value;
use crate::model::random::mix;
use crate::model::topology::Topology;
use crate::model::{Comm, CommHandle, Constant, Group};
use crate::plan::{
    Agreed, Arg, CType, Collective, Context, Effect, Expect, Flow, Timing, Var, Word, Work,
};
use crate::problem::{Problem, Result};

pub const NULL: Constant = constant!("comm_null");

#[derive(Default)]
pub struct Communicators {
    /// By communicator, how many constructors were called on it.
    constructions: FxHashMap<u64, u64>,
    names: FxHashMap<u64, Rc<str>>,
    /// By the variable of a nonblocking duplicate, that of its request.
    requests: FxHashMap<Var, Var>,
}

impl Communicators {
    pub fn forget(&mut self, id: u64, var: Var) {
        self.constructions.remove(&id);
        self.names.remove(&id);
        self.requests.remove(&var);
    }

    pub fn made_by(&self, comm: Var) -> Option<Var> {
        self.requests.get(&comm).copied()
    }
}

/// What a new communicator consists of.
pub struct Members {
    pub local: Group,
    pub remote: Option<Group>,
    pub topology: Option<Rc<Topology>>,
}

impl From<Group> for Members {
    fn from(local: Group) -> Self {
        Self { local, remote: None, topology: None }
    }
}

impl Members {
    /// `None` where the call gives `comm_null`.
    fn seen_by(self, world_rank: usize, id: u64, var: Var) -> Option<Rc<Comm>> {
        let Self { local, remote, topology } = self;
        let rank = local.rank_of(world_rank)?;
        let first_remote = remote.as_ref().unwrap_or(&local).members().next()?;
        // One call can make several communicators, but no two with a member in common.
        let id = mix(id, local.world_rank(0).min(first_remote) as u64);
        Some(Rc::new(Comm { id, handle: CommHandle::Var(var), local, remote, rank, topology }))
    }
}

/// A constructor's call as it is put together.
pub struct Construction {
    /// Those over whom the call is collective.
    pub parent: Rc<Comm>,
    /// All that come before the new communicator.
    pub args: Vec<Arg>,
    agreed: Vec<(&'static str, Agreed)>,
}

impl Construction {
    pub fn new(cx: &mut Context) -> Result<Self> {
        let (parent, handle) = cx.comm(&COMM)?;
        Ok(Self { parent, args: vec![handle.into()], agreed: Vec::new() })
    }

    pub fn on_intra(cx: &mut Context) -> Result<Self> {
        let call = Self::new(cx)?;
        ensure_intra(cx, &call.parent).map(|()| call)
    }

    pub fn agree(&mut self, what: &'static str, value: Value) {
        self.agreed.push((what, Agreed::Everywhere(value)));
    }

    /// For a call that is collective over other processes than those of its `comm`.
    fn among(&mut self, cx: &Context, id: u64, members: Members) {
        self.parent = members.seen_by(cx.rank(), id, 0).expect("the caller is one of them");
    }

    fn effect(&mut self, cx: &Context, timing: Timing) -> Effect {
        let agreed = std::mem::take(&mut self.agreed);
        let flow = Flow::Collective(Collective { agreed, ..Collective::plain(&self.parent) });
        let work = Work::without_data(cx.span.clone(), self.parent.clone(), flow);
        Effect::Transfer(Rc::new(work), if cx.doomed() { Timing::Refused } else { timing })
    }

    /// Adds the argument for the new communicator, and returns the model of it.
    fn add_result(
        &mut self,
        cx: &mut Context,
        members: Option<Members>,
    ) -> Option<(Rc<Comm>, Var)> {
        let var = cx.new_var();
        let mut comm = None;
        if !cx.doomed() {
            let count =
                cx.state_mut().communicators.constructions.entry(self.parent.id).or_default();
            *count += 1;
            let id = mix(mix(self.parent.id, u64::MAX), *count);
            comm = members.and_then(|members| members.seen_by(cx.rank(), id, var));
        }
        self.args.push(match comm {
            Some(_) => Arg::create(var, CType::COMM, NULL),
            None => Arg::out_as("newcomm", CType::COMM, Expect::Is(NULL.into())),
        });
        comm.map(|comm| (comm, var))
    }

    fn emit(mut self, cx: &mut Context) {
        let effect = self.effect(cx, Timing::Blocking);
        cx.call(self.args, effect);
    }

    /// Emits the call and checks its result. A process outside `members` must get `comm_null`.
    pub fn finish(mut self, cx: &mut Context, members: Option<Members>) -> Result<()> {
        let made = self.add_result(cx, members);
        self.emit(cx);
        let Some((comm, var)) = made else {
            cx.bind(Value::Constant(NULL));
            return Ok(());
        };
        adopt(cx, &comm, var);
        verify(cx, &comm, var)
    }

    /// For a result whose ranks the library chooses. No plan can depend on those, so the step
    /// checks what holds for every choice and frees it.
    pub fn finish_unnamed(
        mut self,
        cx: &mut Context,
        hint: &str,
        check: impl FnOnce(&mut Context, Word) -> Result<()>,
    ) -> Result<()> {
        if cx.has(&AS) {
            let message =
                "the library chooses the ranks of this communicator, so `as` cannot name it";
            return Err(Problem::new(message).hint(hint));
        }
        let alone = Group::range(cx.rank()..cx.rank() + 1);
        let made = self.add_result(cx, Some(alone.into()));
        self.emit(cx);
        let Some((_, var)) = made else { return Ok(()) };
        cx.also("comm_test_inter", vec![Word::Var(var).into(), Arg::flag(false)], Effect::None);
        check(cx, Word::Var(var))?;
        cx.also("comm_free", vec![Arg::release(var, CType::COMM, NULL)], Effect::None);
        Ok(())
    }
}

fn adopt(cx: &mut Context, comm: &Rc<Comm>, var: Var) {
    cx.bind(Value::Comm(comm.clone()));
    let comm = comm.clone();
    cx.keep(var, move |cx| free_comm(cx, &comm, var));
}

/// Asks the library all about a new communicator, so that a wrong one is reported at its step.
fn verify(cx: &mut Context, comm: &Comm, var: Var) -> Result<()> {
    let mut ask =
        |function, output| cx.also(function, vec![Word::Var(var).into(), output], Effect::None);
    ask("comm_test_inter", Arg::flag(comm.remote.is_some()));
    ask("comm_size", Arg::out("size", comm.local.len()));
    ask("comm_rank", Arg::out("rank", comm.rank));
    match &comm.remote {
        Some(remote) => ask("comm_remote_size", Arg::out("size", remote.len())),
        None => ask("topo_test", Arg::out("status", topologies::kind(comm))),
    }
    let remote = comm.remote.iter().map(|remote| ("comm_remote_group", remote));
    for (function, group) in [("comm_group", &comm.local)].into_iter().chain(remote) {
        groups::with_group_of(cx, function, Word::Var(var), |cx, var| {
            groups::verify(cx, var, group)
        })?;
    }
    Ok(())
}

/// Checks that a communicator has these members, in any order.
pub fn verify_unordered(cx: &mut Context, handle: &Word, members: &Group) -> Result<()> {
    let size = members.len();
    cx.spend(size / 8)?;
    cx.also("comm_size", vec![handle.clone().into(), Arg::out("size", size)], Effect::None);
    let expect = (0..size as i64).collect();
    verify_ranks(cx, handle, members, Arg::Unordered { name: "new ranks", expect, paired: false })
}

/// Checks the `ranks` that these processes have in a communicator.
fn verify_ranks(cx: &mut Context, handle: &Word, processes: &Group, ranks: Arg) -> Result<()> {
    groups::with_group_of(cx, "comm_group", constant!("comm_world").into(), |cx, world| {
        groups::with_group_of(cx, "comm_group", handle.clone(), |cx, new| {
            let (world, new) = (Word::Var(world).into(), Word::Var(new).into());
            let args =
                vec![world, processes.len().into(), Arg::ints(processes.members()), new, ranks];
            cx.also("group_translate_ranks", args, Effect::None);
            Ok(())
        })
    })
}

pub fn ensure_inter(cx: &Context, comm: &Comm) -> Result<()> {
    match comm.remote {
        Some(_) => Ok(()),
        None => cx.invalid(&COMM, format!("`{}` needs an intercommunicator", cx.function.name)),
    }
}

pub fn ensure_intra(cx: &Context, comm: &Comm) -> Result<()> {
    match comm.remote {
        Some(_) => cx.invalid(
            &COMM,
            format!("`{}` is not defined on an intercommunicator", cx.function.name),
        ),
        None => Ok(()),
    }
}

const TAG: super::Field =
    super::Field::new("tag", "Tells apart calls that overlap in time.").default("0");

fn read_tag(cx: &mut Context) -> Result<i64> {
    let tag =
        cx.get(&TAG, |tag| Ok(if tag.is(constant!("any_tag")) { -1 } else { tag.c_int()? }))?;
    if !(0..=32767).contains(&tag) {
        cx.invalid(&TAG, "a tag that every library takes lies between 0 and 32767")?;
    }
    Ok(tag)
}
