//! Where this rank is, for whoever has to explain a hang or a crash.

use std::sync::atomic::{AtomicU64, Ordering};

use mpispec::plan::Op;

/// The span of the step that is running: its start in the high half, its end in the low one.
static STEP: AtomicU64 = AtomicU64::new(0);

#[inline]
pub fn enter(op: &Op) {
    STEP.store((op.span.start as u64) << 32 | op.span.end as u64, Ordering::Relaxed);
}
