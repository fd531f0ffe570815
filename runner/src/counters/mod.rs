//! The sources of counters, and their reading around a case.

mod fence;
mod meter;
mod network;
mod pvars;
mod span;

use mpispec::judge::Reach;
use mpispec::model::Number;
use mpispec::plan::Bindable;
use mpispec::spec::{Origin, Source};

pub use meter::Meter;

/// MPI_T, PAPI, the kernel's network interfaces or the QMPI tools.
pub trait Provider {
    /// All that it can count, or why it can count nothing.
    fn catalogue(&self) -> Result<&[Info], String>;

    /// Starts the counter at this position in the catalogue.
    fn open(&self, position: usize, object: Object) -> Result<Box<dyn Gauge>, String>;

    /// Why nothing matches, and what to do about it, if there is more to say than that.
    fn advice(&self, _source: &Source) -> Option<String> {
        None
    }
}

/// A counter that is running.
pub trait Gauge {
    fn read(&self) -> Result<Vec<Number>, String>;
}

#[derive(Clone)]
pub struct Info {
    pub name: String,
    pub description: String,
    /// Its type, unit and the like, for `runner counters`.
    pub details: String,
    /// One of MPI_T's.
    pub class: &'static str,
    pub reach: Reach,
    /// It varies between runs.
    pub noisy: bool,
    /// Patterns leave it out, since it repeats what others count or counts no real device.
    pub only_by_name: bool,
}

/// What `bind` names.
#[derive(Clone, Copy)]
pub struct Object {
    pub kind: Bindable,
    pub handle: i64,
}

pub fn provider(origin: Origin) -> Box<dyn Provider> {
    match origin {
        Origin::MpiT => Box::new(pvars::Variables::new()),
        _ => Box::new(network::Interfaces::new()),
    }
}
