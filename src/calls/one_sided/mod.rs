//! One-sided communication: windows, epochs and accesses.

mod accesses;
mod epochs;
mod queries;
mod synchronization;
mod windows;

use std::rc::Rc;

use rustc_hash::FxHashMap;

pub use accesses::CALLS as ACCESSES;
pub use queries::{CALLS as QUERIES, window_attribute};
pub use synchronization::CALLS as EPOCHS;
pub use windows::CALLS as WINDOWS;

use super::{Field, State};
use crate::constant;
use crate::formula::{ObjectKind, Value};
use crate::plan::{Arg, CType, Context, Effect, OneSided, Var, Window, WindowEvent, Word};
use crate::problem::Result;

pub const WIN: Field = Field::new("win", "The window.").required();
const TARGET: Field = Field::new("target", "The target's rank in the window's group.").required();
const DISP: Field =
    Field::new("disp", "Where in the target's window, in its displacement units.").default("0");
/// Data travels to its target with the history, so no rank needs to simulate its peers for it.
const DATA: Field = super::fields::DATA.needs(super::Needs::NONE);

pub const WIN_TYPE: CType = CType::Handle("MPI_Win");

/// The steps of an example, between the creation and the end of a window `w` of eight `int`s.
macro_rules! on_a_window {
    ($steps:literal) => {
        concat!(
            r#"{ call = "win_create", type = "int", count = 8, as = "w" },
            "#,
            $steps,
            r#"
               { call = "win_free", win = "w" },"#
        )
    };
}
use on_a_window;

#[derive(Default)]
pub struct Windows {
    open: FxHashMap<Var, Open>,
    /// By communicator, how many it has had.
    made: FxHashMap<u64, u64>,
}

impl Windows {
    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    pub fn forget(&mut self, comm: u64) {
        self.made.remove(&comm);
    }
}

/// The epochs of all of a rank's windows at one time, however many fences came before.
#[derive(PartialEq)]
pub struct OpenEpochs(Vec<epochs::Epochs>);

impl State {
    pub fn open_epochs(&self) -> OpenEpochs {
        let uncounted = |open: &Open| epochs::Epochs { fences: 0, ..open.epochs.clone() };
        OpenEpochs(self.windows.open.values().map(uncounted).collect())
    }

    pub fn fences(&self) -> u64 {
        self.windows.open.values().map(|open| open.epochs.fences).sum()
    }
}

struct Open {
    handle: Rc<Handle>,
    epochs: epochs::Epochs,
    /// The attached bytes of a dynamic window.
    attached: Vec<std::ops::Range<i64>>,
}

/// What never changes about a window.
struct Handle {
    var: Var,
    /// It is this many windows into its communicator's.
    number: u64,
    window: Rc<Window>,
    flavor: Flavor,
    /// For a shared or a dynamic window, each member's size and displacement unit.
    members: Vec<[i64; 2]>,
    /// For a dynamic window, an array of each member's address. For one of the library's memory,
    /// a communicator for the runner's barriers.
    helper: Var,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Flavor {
    Create,
    Allocate,
    Shared,
    Dynamic,
}

impl Flavor {
    const ALL: [Self; 4] = [Self::Create, Self::Allocate, Self::Shared, Self::Dynamic];

    fn constant(self) -> crate::model::Constant {
        match self {
            Self::Create => constant!("win_flavor_create"),
            Self::Allocate => constant!("win_flavor_allocate"),
            Self::Shared => constant!("win_flavor_shared"),
            Self::Dynamic => constant!("win_flavor_dynamic"),
        }
    }

    fn is_library_memory(self) -> bool {
        matches!(self, Self::Allocate | Self::Shared)
    }
}

impl Handle {
    fn read(cx: &mut Context) -> Result<Rc<Self>> {
        let var = cx.object(&WIN, ObjectKind::Window)?;
        Ok(cx.state().windows.open[&var].handle.clone())
    }

    fn arg(&self) -> Arg {
        Word::Var(self.var).into()
    }

    fn bytes(&self) -> i64 {
        self.window.memory.stream_bytes() as i64
    }

    fn state<'a>(&self, cx: &'a Context) -> &'a Open {
        &cx.state().windows.open[&self.var]
    }

    fn state_mut<'a>(&self, cx: &'a mut Context) -> &'a mut Open {
        cx.state_mut().windows.open.get_mut(&self.var).expect("an open window")
    }

    fn epochs<'a>(&self, cx: &'a mut Context) -> &'a mut epochs::Epochs {
        &mut cx.epochs_mut().windows.open.get_mut(&self.var).expect("an open window").epochs
    }

    fn note(&self, cx: &mut Context, event: WindowEvent) {
        cx.act(Effect::OneSided(Box::new(OneSided { window: self.window.clone(), event })));
    }

    /// `None` for `proc_null`, and for a rank that is out of range on purpose.
    fn target(&self, cx: &mut Context) -> Result<(Option<usize>, Word)> {
        let value = cx.value(&TARGET)?;
        if value.is(constant!("proc_null")) {
            return Ok((None, constant!("proc_null").into()));
        }
        let (rank, size) = (cx.get(&TARGET, Value::c_int)?, self.window.comm.local.len());
        let target = usize::try_from(rank).ok().filter(|target| *target < size);
        if target.is_none() {
            cx.invalid(&TARGET, format!("there is no rank {rank} in a window of {size} ranks"))?;
        }
        Ok((target, rank.into()))
    }
}
