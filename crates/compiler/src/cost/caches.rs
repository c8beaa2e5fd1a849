//! What the caches can hold.

use downhaul_target::Target;

/// Whether a tensor is too large to be in the core's own caches when a kernel starts on it.
pub fn is_streamed(target: &Target, bytes: i64) -> bool {
    bytes > target.caches.l2
}

/// The most that several passes over one row may touch, if each is to find it in the core's caches.
pub fn most_row_bytes(target: &Target) -> i64 {
    target.caches.l2 / 4 * 3
}

/// The longest row that is still in L1 when it is used, if it is fetched a row ahead.
pub fn most_prefetched_row_bytes(target: &Target) -> i64 {
    target.caches.l1 / 4
}
