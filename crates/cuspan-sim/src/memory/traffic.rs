//! Counting the bytes that cross the bus to and from pinned memory.

use std::sync::atomic::{AtomicU64, Ordering};

use crate::checker::Mode;

static READ: AtomicU64 = AtomicU64::new(0);
static WRITTEN: AtomicU64 = AtomicU64::new(0);

/// The bytes of pinned memory that copies, fills and kernels have touched. One kernel counts a byte once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PinnedTraffic {
    /// What has gone up to the GPUs.
    pub read: u64,
    /// What has come down to the host.
    pub written: u64,
}

/// The process's traffic so far. Work counts when it runs, so wait for it first.
pub fn pinned_traffic() -> PinnedTraffic {
    PinnedTraffic {
        read: READ.load(Ordering::Relaxed),
        written: WRITTEN.load(Ordering::Relaxed),
    }
}

pub(super) fn count(mode: Mode, bytes: usize) {
    let counter = match mode {
        Mode::Read | Mode::AtomicRead => &READ,
        Mode::Write | Mode::Atomic => &WRITTEN,
    };
    counter.fetch_add(bytes as u64, Ordering::Relaxed);
}
