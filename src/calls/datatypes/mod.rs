//! Datatypes as objects, questions about them, and packing.

mod objects;

use rustc_hash::FxHashMap;

pub use objects::{CALLS as OBJECTS, ensure_committed, own_handle};

use crate::plan::Var;

#[derive(Default)]
pub struct Datatypes {
    held: FxHashMap<Var, objects::Held>,
}
