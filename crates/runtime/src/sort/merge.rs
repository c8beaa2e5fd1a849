//! Sorting with a comparator that cannot be trusted to be an order.
//!
//! The standard library's sorts may panic on such a comparator. Here no index depends on its being
//! consistent, so the result is always a permutation, after at most `n log n` comparisons.

use std::{hint, slice};

use super::Sorter;
use crate::Call;
use crate::memory::{Layout, Region};

pub struct MergeSort {
    spare: Region<i32>,
}

impl Sorter for MergeSort {
    type Key = ();
    const OUT: usize = 0;
    const IS_CONSISTENT: bool = false;
    const MERGE_CYCLES: f64 = 20.0;

    fn cycles(length: usize, _: usize) -> f64 {
        length as f64 * (length.max(2) as f64).log2() * Self::MERGE_CYCLES
    }

    fn new(length: usize, _: usize, scratch: &mut Layout) -> Self {
        MergeSort { spare: scratch.reserve(length) }
    }

    unsafe fn sort(
        &self,
        call: &Call,
        start: usize,
        length: usize,
        out: &mut [i32],
        scratch: *mut u8,
    ) {
        // SAFETY: guaranteed by the caller.
        unsafe {
            let spare = slice::from_raw_parts_mut(self.spare.at(scratch), length);
            out.iter_mut().zip(0..).for_each(|(slot, position)| *slot = position);
            spare.copy_from_slice(out);
            let (call, flat) = (*call, |position: i32| ((), start + position as usize));
            sort(out, spare, &move |one, other| Self::is_before(&call, flat(one), flat(other)));
        }
    }

    unsafe fn key(_: &Call, _: usize) {}

    unsafe fn is_before(call: &Call, ((), one): ((), usize), ((), other): ((), usize)) -> bool {
        // SAFETY: guaranteed by the caller.
        unsafe { call.compare_callback()(call.callback_table, one as i64, other as i64) != 0 }
    }
}

/// Sorts `items`, given a copy of them in `spare`. The two change roles at each level.
fn sort(items: &mut [i32], spare: &mut [i32], is_before: &impl Fn(i32, i32) -> bool) {
    if items.len() < 2 {
        return;
    }
    let middle = items.len() / 2;
    let (left, right) = spare.split_at_mut(middle);
    sort(left, &mut items[..middle], is_before);
    sort(right, &mut items[middle..], is_before);
    merge([left, right], items, is_before, |position| position);
}

/// Fills `out` with the first items of two sorted runs, the left one's first where they tie.
#[inline]
pub fn merge<T: Copy, Out>(
    [left, right]: [&[T]; 2],
    out: &mut [Out],
    is_before: impl Fn(T, T) -> bool,
    convert: impl Fn(T) -> Out,
) {
    let (mut from_left, mut from_right) = (0, 0);
    while from_left < left.len() && from_right < right.len() && from_left + from_right < out.len() {
        let (a, b) = (left[from_left], right[from_right]);
        let takes_right = is_before(b, a);
        out[from_left + from_right] = convert(hint::select_unpredictable(takes_right, b, a));
        from_left += usize::from(!takes_right);
        from_right += usize::from(takes_right);
    }
    let rest = if from_left < left.len() { &left[from_left..] } else { &right[from_right..] };
    let slots = out[from_left + from_right..].iter_mut();
    slots.zip(rest).for_each(|(slot, &item)| *slot = convert(item));
}
