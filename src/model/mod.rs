//! What the standard says, with no help from any MPI library.

mod basic;
mod comm;
mod constant;
mod content;
pub mod datatype;
pub mod external32;
mod group;
mod layout;
mod ledger;
mod named_buffer;
mod operand;
mod operation;
pub mod order;
pub mod random;
mod scalar;
pub mod topology;
pub mod window;

pub use basic::{BASICS, Basic, Class, Element};
pub use comm::{Comm, CommHandle, Shape};
pub use constant::{Constant, Kind, spec_spelling};
pub use content::{Content, Fold, POISON, Stream, pattern};
pub use datatype::{Datatype, Run};
pub use group::{Group, Likeness};
pub use layout::{Block, Layout};
pub use ledger::{Channel, Ledger, MessageId, Tally};
pub use named_buffer::NamedBuffer;
pub use operand::Operand;
pub use operation::{Operation, Predefined, UserOperation};
pub use scalar::{Number, Scalar};
