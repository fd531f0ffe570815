//! The fields that several chapters share.

use super::{Field, FieldKind, Needs};

pub const AS: Field =
    Field::new("as", "A name for what the call creates or returns.").kind(FieldKind::Name);
pub const ERROR: Field = Field::new(
    "error",
    "The error class that the call must return: one, a list of them, `any`, or a formula that may \
     also give `success`. The step may then be invalid on purpose.",
)
.kind(FieldKind::ErrorClass)
.needs(Needs::PEERS);
pub const FORM: Field = Field::new(
    "form",
    "`blocking`, `nonblocking` or `persistent`. The step starts and completes its request itself.",
);
pub const LARGE: Field =
    Field::new("large", "Use the large-count function, whose name ends in `_c`.");
pub const COMM: Field = Field::new("comm", "The communicator.").default("world");

pub const TYPE: Field = Field::new("type", "The datatype.");
pub const COUNT: Field = Field::new("count", "The number of elements.");
pub const SEND_TYPE: Field = Field::new("send_type", "`type`, for what is sent.");
pub const SEND_COUNT: Field = Field::new("send_count", "`count`, for what is sent.");
pub const RECV_TYPE: Field = Field::new("recv_type", "`type`, for what is received.");
pub const RECV_COUNT: Field = Field::new("recv_count", "`count`, for what is received.");
pub const OFFSET: Field =
    Field::new("offset", "Bytes by which the buffers miss a 64-byte boundary.");

pub const DATA: Field =
    Field::new("data", "The value of element `i` of the input, or a list of them all.")
        .of(&["i"])
        .needs(Needs::PEERS);
pub const RESULT: Field =
    Field::new("result", "The value of element `i` of the output, checked as well as the model's.")
        .of(&["i"]);
pub const TOLERANCE: Field =
    Field::new("tolerance", "How far a floating-point element may be from `result`.");

pub const BUFFER: Field = Field::new("buffer", "A named buffer to use.").needs(Needs::PEERS);
pub const SEND_BUFFER: Field =
    Field::new("send_buffer", "A named buffer to send from.").needs(Needs::PEERS);
pub const RECV_BUFFER: Field =
    Field::new("recv_buffer", "A named buffer to receive into.").needs(Needs::PEERS);

/// For a call with one buffer.
pub const ONE_BUFFER: &[Field] = &[TYPE.required(), COUNT.required(), BUFFER, OFFSET, LARGE];
/// For a call with a send and a receive buffer.
pub const TWO_BUFFERS: &[Field] = &[SEND_BUFFER, RECV_BUFFER, OFFSET, LARGE];
pub const TWO_SIGNATURES: &[Field] = &[TYPE, COUNT, SEND_TYPE, SEND_COUNT, RECV_TYPE, RECV_COUNT];
pub const OUTPUT: &[Field] = &[RESULT, TOLERANCE];
