//! Counts what the plugin has done.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// In the order of the fields of Python's `downhaul.Statistics`.
#[derive(Clone, Copy)]
pub(crate) enum Counter {
    Compilations,
    MemoryHits,
    DiskHits,
    Runs,
}

static COUNTS: [AtomicU64; 4] = [const { AtomicU64::new(0) }; 4];

impl Counter {
    pub(crate) fn increment(self) {
        COUNTS[self as usize].fetch_add(1, Relaxed);
    }
}

/// The value of each counter.
pub fn counts() -> [u64; 4] {
    COUNTS.each_ref().map(|count| count.load(Relaxed))
}
