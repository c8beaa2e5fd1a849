//! Sorting with a comparator that cannot be trusted to be an order.
//!
//! The standard library's sorts may panic on such a comparator. Here no index depends on its being
//! consistent, so the result is always a permutation, after at most `n log n` comparisons.

use std::slice;

use super::Rows;
use crate::library::{Job, RoutinePlan};
use crate::memory::{Needs, Region};
use crate::{Sharing, SortBy};

pub struct MergeSort {
    length: usize,
    rows: Rows,
    spare: Region<i32>,
}

impl MergeSort {
    pub(super) fn new(sort: &SortBy, rows: Rows, needs: &mut Needs) -> MergeSort {
        MergeSort { length: sort.length, rows, spare: needs.private.reserve(sort.length) }
    }
}

impl RoutinePlan for MergeSort {
    unsafe fn run(&self, job: &Job) {
        // SAFETY: guaranteed by the caller; each row and each scratch block has one user.
        self.rows.for_each(job, |row, scratch| unsafe {
            let first = row * self.length;
            let out = slice::from_raw_parts_mut(job.call.operand::<i32>(0).add(first), self.length);
            let spare = slice::from_raw_parts_mut(self.spare.at(scratch), self.length);
            out.iter_mut().zip(0..).for_each(|(slot, position)| *slot = position);
            spare.copy_from_slice(out);
            let (compare, table) = (job.call.compare_callback(), job.call.callback_table);
            let flat = |position: i32| first as i64 + i64::from(position);
            sort(out, spare, &|a, b| compare(table, flat(a), flat(b)) != 0);
        });
    }

    fn sharing(&self) -> Sharing {
        self.rows.sharing
    }
}

/// Sorts `items`, given a copy of them in `spare`. The two change roles at each level.
fn sort(items: &mut [i32], spare: &mut [i32], before: &impl Fn(i32, i32) -> bool) {
    if items.len() < 2 {
        return;
    }
    let middle = items.len() / 2;
    let (left, right) = spare.split_at_mut(middle);
    sort(left, &mut items[..middle], before);
    sort(right, &mut items[middle..], before);
    let (mut from_left, mut from_right) = (0, 0);
    while from_left < left.len() && from_right < right.len() {
        let (a, b) = (left[from_left], right[from_right]);
        let takes_right = before(b, a);
        items[from_left + from_right] = std::hint::select_unpredictable(takes_right, b, a);
        from_left += usize::from(!takes_right);
        from_right += usize::from(takes_right);
    }
    let rest = if from_left < left.len() { &left[from_left..] } else { &right[from_right..] };
    items[from_left + from_right..].copy_from_slice(rest);
}
