//! The rates in which the rewrites of `tune` compare their alternatives: cycles of one core. They
//! are round figures, good for finding where one alternative overtakes another.

use downhaul_target::Target;

/// Handing a kernel to the threads, and waiting for the last of them.
pub const SHARED_LAUNCH: f64 = 8000.0;

/// Calling a kernel on one thread, and starting its loops.
pub const CALL: f64 = 32.0;

/// Reading or writing `bytes` of data that takes `footprint` bytes in all.
pub fn moving(bytes: f64, footprint: f64, target: &Target) -> f64 {
    // Other data takes half of each cache.
    let fits = |cache: i64| 2.0 * footprint <= cache as f64;
    let bytes_per_cycle = match target.caches {
        caches if fits(caches.l1) => 2 * target.vector_bytes(),
        caches if fits(caches.l2) => target.vector_bytes(),
        _ if fits(nearby_l3(target)) => 16,
        _ => 6,
    };
    bytes / bytes_per_cycle as f64
}

/// As much of L3 as one core can count on. A system may report that of a whole socket, most of
/// which belongs to other groups of cores.
pub fn nearby_l3(target: &Target) -> i64 {
    target.caches.l3.min(32 * target.caches.l2)
}
