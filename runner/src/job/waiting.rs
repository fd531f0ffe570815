//! Waits for what another process does, where nothing would wake this one.

use std::time::{Duration, Instant};

/// The longest time between two looks.
pub const TICK: Duration = Duration::from_millis(50);

/// Returns once `is_over`, or after `longest`.
pub fn wait_until(longest: Duration, mut is_over: impl FnMut() -> bool) {
    let began = Instant::now();
    while !is_over() && began.elapsed() < longest {
        std::thread::sleep((began.elapsed() / 16).clamp(TICK / 500, TICK));
    }
}
