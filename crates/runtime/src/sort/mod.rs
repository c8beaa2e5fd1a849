//! Stable sorts that produce positions: by [`keys`], or by a comparator in [`merge`].
//!
//! A thread sorts whole rows, unless there are too few. Then [`runs`] cuts each into pieces and
//! merges them. The result is the same either way.

mod keys;
mod merge;
mod radix;
mod runs;
#[cfg(test)]
mod tests;

use self::keys::KeySort;
use self::merge::MergeSort;
use self::runs::Runs;
use crate::library::RoutinePlan;
use crate::memory::{Layout, Needs};
use crate::{Argsort, Call, Key, SortBy};

/// A way to order elements, which it knows by their flat positions in all rows.
trait Sorter: Send + Sync + 'static {
    /// What a merge needs to know of an element, besides its position.
    type Key: Copy + 'static;
    /// The number of the operand that gets the positions.
    const OUT: usize;
    /// Whether the order can be trusted to be one.
    const IS_CONSISTENT: bool;
    /// For each element that a merge gives.
    const MERGE_CYCLES: f64;

    /// To find the first `keep` of `length` elements.
    fn cycles(length: usize, keep: usize) -> f64;

    /// For pieces of up to `length` elements.
    fn new(length: usize, keep: usize, scratch: &mut Layout) -> Self;

    /// Fills `out`, which is not empty, with the positions of the first of the `length` elements
    /// from `start` on. They count from `start`.
    ///
    /// # Safety
    /// For all of these, `call` must be as the routine's description says and hold the elements.
    /// `scratch` must have the planned layout and no other user.
    unsafe fn sort(
        &self,
        call: &Call,
        start: usize,
        length: usize,
        out: &mut [i32],
        scratch: *mut u8,
    );

    unsafe fn key(call: &Call, element: usize) -> Self::Key;

    unsafe fn is_before(call: &Call, one: (Self::Key, usize), other: (Self::Key, usize)) -> bool;
}

pub fn plan_argsort(sort: &Argsort, threads: usize, needs: &mut Needs) -> Box<dyn RoutinePlan> {
    let sizes = [sort.rows, sort.length, sort.keep];
    match sort.key {
        Key::U32 => Box::new(Runs::<KeySort<u32>>::new(sizes, threads, needs)),
        Key::U64 => Box::new(Runs::<KeySort<u64>>::new(sizes, threads, needs)),
    }
}

pub fn plan_sort_by(sort: &SortBy, threads: usize, needs: &mut Needs) -> Box<dyn RoutinePlan> {
    Box::new(Runs::<MergeSort>::new([sort.rows, sort.length, sort.length], threads, needs))
}
