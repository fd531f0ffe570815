//! What the standard says, with no help from any MPI library.

mod basic;
mod comm;
mod constant;
pub mod datatype;
mod group;
mod layout;
mod operation;
pub mod order;
pub mod random;
mod scalar;
pub mod window;

pub use basic::{BASICS, Basic, Class, Element};
pub use comm::{Comm, CommHandle, Shape};
pub use constant::{Constant, Kind, spec_spelling};
pub use datatype::{Datatype, Run};
pub use group::Group;
pub use layout::{Block, Layout};
pub use operation::{Operation, Predefined, UserOperation};
pub use scalar::{Number, Scalar};
