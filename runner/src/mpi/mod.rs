//! The binding to the MPI library: the only place where its functions are called.
#![allow(unsafe_code)]

#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
compile_error!(
    "the runner knows the calling convention and `long double` of Linux on x86-64 and AArch64"
);

pub mod callbacks;
mod frame;
mod library;
pub mod pvars;
pub mod qmpi;
mod session;
pub mod settings;
pub mod window_memory;

pub use frame::{Cell, Frame, MOST_ARGUMENTS};
pub use library::{Entry, ErrorCode, Functions, check_headers, constant, identify};
pub use session::Session;
