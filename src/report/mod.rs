//! One stream of events in; the terminal, snapshots and report files out.

pub mod event;
