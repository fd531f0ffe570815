//! Datatypes as objects, questions about them, and packing.

mod addresses;
mod decoding;
mod external;
mod objects;
mod packing;
mod queries;

use rustc_hash::FxHashMap;

pub use addresses::{BOTTOM, CALLS as ADDRESSES, from_bottom};
pub use decoding::CALLS as DECODING;
pub use external::CALLS as EXTERNAL;
pub use objects::{CALLS as OBJECTS, ensure_committed, own_handle};
pub use packing::CALLS as PACKING;
pub use queries::CALLS as QUERIES;

use crate::plan::Var;

#[derive(Default)]
pub struct Datatypes {
    held: FxHashMap<Var, objects::Held>,
    has_held_any: bool,
    packed: FxHashMap<Var, packing::Packed>,
}

impl Datatypes {
    pub fn forget(&mut self, var: Var) {
        self.held.remove(&var);
    }
}
