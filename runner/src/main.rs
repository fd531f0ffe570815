//! The `runner` executable.

fn main() {}
