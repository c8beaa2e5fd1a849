//! How much of a kernel is worth handing to another thread. Work is in additions of one element.

use downhaul_ir::Extent;
use downhaul_target::Target;

/// The least work that repays handing it over: a few microseconds.
const WORK_PER_TASK: i64 = 40_000;

/// How many tasks some work is worth cutting into.
pub fn tasks(work: i64) -> i64 {
    work / WORK_PER_TASK
}

/// Whether some run may have work for two threads.
pub fn may_be_shared(work: Extent) -> bool {
    tasks(work.bounds()[1]) > 1
}

/// The fewest of a kernel's items that a thread should take, if two threads can each have as many.
pub fn grain(items: Extent, work: Extent) -> Option<Extent> {
    if let (Extent::Known(items), Extent::Known(work)) = (items, work) {
        let grain = (WORK_PER_TASK as f64 * items as f64 / work.max(1) as f64).ceil() as i64;
        return (2 * grain <= items).then_some(grain.into());
    }
    let grain = match work.div_exact(items) {
        Some(each) => Extent::from(WORK_PER_TASK).div_ceil(each.max(1)),
        None => (items * WORK_PER_TASK).div_floor(work.max(1)) + 1,
    };
    (items != 1 && may_be_shared(work)).then_some(grain)
}

/// How many threads can usefully share a scatter of rows of this size, if each reads every index.
pub fn owners(row_bytes: i64) -> i64 {
    /// Reading an index and mispredicting whose it is costs as much as updating this many bytes.
    const INDEX_BYTES: i64 = 256;
    row_bytes / INDEX_BYTES
}

/// How much of a tensor one thread fetches from the others for `work` that it does alone.
pub fn fetched_bytes(target: &Target, tensor_bytes: i64, work: i64) -> i64 {
    /// A kernel reads no more than this for each unit of its work, however large its arguments are.
    const MOST_BYTES_PER_WORK: i64 = 4;
    let would_have_stayed = tensor_bytes <= target.caches.l2;
    if would_have_stayed { tensor_bytes.min(work.saturating_mul(MOST_BYTES_PER_WORK)) } else { 0 }
}

/// Whether sharing some work saves more than it costs to fetch its results back to one core.
pub fn sharing_pays(work: i64, fetched_bytes: i64) -> bool {
    /// It breaks even at about 4 between cores with a common cache, and later between others.
    const WORK_PER_MOVED_BYTE: i64 = 6;
    work >= WORK_PER_MOVED_BYTE * fetched_bytes
}
