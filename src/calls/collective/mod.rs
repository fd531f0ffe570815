//! Collective communication.

mod moves;
mod neighbourhood;
mod operations;
mod reduce_local;
mod reductions;
pub mod side;

use std::rc::Rc;

pub use moves::CALLS as MOVES;
pub use neighbourhood::CALLS as NEIGHBOURHOOD;
pub use operations::CALLS as OPERATIONS;
pub use reduce_local::CALLS as REDUCE_LOCAL;
pub use reductions::CALLS as REDUCTIONS;

use super::fields::{COMM, DATA, RESULT, TOLERANCE};
use super::requests::{STARTS, transfer};
use super::{Field, Form};
use crate::constant;
use crate::formula::Value;
use crate::model::Comm;
use crate::model::random::mix;
use crate::plan::{Agreed, Arg, Buffer, Collective, Context, Flow, Word, Work};
use crate::problem::Result;

const ROOT: Field = Field::new(
    "root",
    "The root's rank. On an intercommunicator its own group gives `root` or `proc_null`; see `root_of`.",
)
.required();
const IN_PLACE: Field =
    Field::new("in_place", "Pass `MPI_IN_PLACE` on the ranks where the standard allows it.");

/// In `data` and `result`, `peer` is the block that element `i` lies in.
pub const COMMON: &[Field] =
    &[COMM, DATA.of(&["i", "peer"]), RESULT.of(&["i", "peer"]), TOLERANCE, STARTS];

/// A collective call as it is put together.
pub struct Draft {
    pub comm: Rc<Comm>,
    handle: Word,
    pub args: Vec<Arg>,
    pub send: Option<Buffer>,
    pub recv: Option<Buffer>,
    pub in_place: bool,
    pub collective: Collective,
}

/// A process's part in a rooted call.
struct Role {
    /// Whether it is the root.
    hub: bool,
    /// If it exchanges data with the root, the root's rank among its peers.
    spoke: Option<usize>,
    root: Word,
}

impl Draft {
    pub fn new(cx: &mut Context) -> Result<Self> {
        let (comm, handle) = cx.comm(&COMM)?;
        let collective = Collective::plain(&comm);
        Ok(Self {
            comm,
            handle,
            args: Vec::new(),
            send: None,
            recv: None,
            in_place: false,
            collective,
        })
    }

    fn agree(&mut self, what: &'static str, value: Value) {
        self.collective.agreed.push((what, Agreed::Everywhere(value)));
    }

    fn role(&mut self, cx: &mut Context) -> Result<Role> {
        let (comm, value) = (self.comm.clone(), cx.value(&ROOT)?);
        let (is_inter, size) = (comm.remote.is_some(), comm.peers().len());
        let nobody = |root| Role { hub: false, spoke: None, root };
        if is_inter && value.is(constant!("root")) {
            self.agree("root (its rank in the world)", comm.world_rank().into());
            return Ok(Role { hub: true, ..nobody(constant!("root").into()) });
        }
        if is_inter && value.is(constant!("proc_null")) {
            return Ok(nobody(constant!("proc_null").into()));
        }
        let root = value.c_int().map_err(|problem| cx.blame(&ROOT, problem.message()))?;
        let Some(rank) = usize::try_from(root).ok().filter(|rank| *rank < size) else {
            cx.invalid(&ROOT, format!("there is no rank {root} in a communicator of {size}"))?;
            return Ok(Role { spoke: Some(0), ..nobody(root.into()) });
        };
        self.agree("root (its rank in the world)", comm.peers().world_rank(rank).into());
        Ok(Role { hub: !is_inter && rank == comm.rank, spoke: Some(rank), root: root.into() })
    }

    /// Reads `in_place` for a call with a root, where only the root may use it.
    fn in_place_at(&mut self, cx: &mut Context, hub: bool) -> Result<()> {
        self.in_place = cx.flag(&IN_PLACE)? && hub && self.comm.remote.is_none();
        Ok(())
    }

    /// Reads `in_place` for a call where all ranks use it or none.
    fn in_place_everywhere(&mut self, cx: &mut Context) -> Result<()> {
        self.in_place_at(cx, true)?;
        self.agree("use of `in_place`", Value::Bool(self.in_place));
        Ok(())
    }

    /// Adds the communicator and emits the call.
    pub fn finish(mut self, cx: &mut Context) -> Result<()> {
        if cx.function.form == Form::Persistent && !cx.doomed() {
            let made = cx.state_mut().persistent_collectives.entry(self.comm.id).or_default();
            *made += 1;
            self.collective.lane = mix(!self.comm.id, *made);
        }
        let Self { comm, handle, mut args, send, recv, in_place, collective } = self;
        args.push(handle.into());
        let flow = Flow::Collective(collective);
        transfer(cx, args, Work { span: cx.span.clone(), comm, send, recv, in_place, flow })
    }
}
