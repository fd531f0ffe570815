//! Everything in mpispec that needs no MPI library.
//!
//! The product's stable interfaces are the spec language, the `runner` command and its file
//! formats. These modules exist for the `mpispec-runner` crate of the same version; they are
//! hidden because they are not an API.
#![forbid(unsafe_code)]

#[doc(hidden)]
pub mod calls;
#[doc(hidden)]
pub mod diagnostic;
#[doc(hidden)]
pub mod formula;
#[doc(hidden)]
pub mod judge;
#[doc(hidden)]
pub mod limits;
#[doc(hidden)]
pub mod model;
#[doc(hidden)]
pub mod plan;
#[doc(hidden)]
pub mod problem;
#[doc(hidden)]
pub mod reference;
#[doc(hidden)]
pub mod report;
#[doc(hidden)]
pub mod shrink;
#[doc(hidden)]
pub mod spec;
#[doc(hidden)]
pub mod trace;
#[doc(hidden)]
pub mod world;
