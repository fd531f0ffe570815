//! One stream of events in; the terminal, snapshots and report files out.

pub mod c;
pub mod compare;
pub mod event;
mod failure;
pub mod file;
mod grid;
pub mod html;
pub mod json;
pub mod junit;
pub mod record;
pub mod snapshot;
pub mod tap;
pub mod terminal;
pub mod text;
