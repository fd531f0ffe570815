//! The sources of counters, and their reading around a case.

mod fence;
mod meter;
mod network;
mod papi;
mod pvars;
mod qmpi;
mod span;

use mpispec::judge::Reach;
use mpispec::model::Number;
use mpispec::plan::Bindable;
use mpispec::spec::{Origin, Source};

pub use meter::Meter;
pub use pvars::MONITORING;

/// MPI_T, PAPI, the kernel's network interfaces or the QMPI tools.
pub trait Provider {
    /// All that it can count, or why it can count nothing.
    fn catalogue(&self) -> Result<&[Info], String>;

    /// A counter that exists, though the catalogue does not list it.
    fn unlisted(&self, _name: &str) -> Option<Info> {
        None
    }

    /// Starts one of its counters.
    fn open(&self, info: &Info, object: Object) -> Result<Box<dyn Gauge>, String>;

    /// Why nothing matches, and what to do about it, if there is more to say than that.
    fn advice(&self, _source: &Source) -> Option<String> {
        None
    }

    /// What the reader of the catalogue should know.
    fn remarks(&self) -> Vec<String> {
        Vec::new()
    }
}

/// A counter that is running.
pub trait Gauge {
    fn read(&self) -> Result<Vec<Number>, String>;
}

#[derive(Clone)]
pub struct Info {
    /// How its provider knows it.
    position: usize,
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

impl Info {
    /// A noisy count that only grows.
    fn new(position: usize, name: String, description: &str, reach: Reach) -> Self {
        let (description, details, class) = (description.to_owned(), String::new(), "counter");
        Self {
            position,
            name,
            description,
            details,
            class,
            reach,
            noisy: true,
            only_by_name: false,
        }
    }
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
        Origin::Papi => Box::new(papi::Events::new()),
        Origin::Network => Box::new(network::Interfaces::new()),
        Origin::Qmpi => Box::new(qmpi::Interceptions::new()),
    }
}
