//! What the caches can hold.

use downhaul_target::Target;

use super::{CACHE_LINE, element_bytes};
use crate::formula::{Formulas, Nest};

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

/// How many trips of a loop, up to `most`, can have their lines in the cache together.
pub fn side_by_side(nest: &Nest, number: usize, most: i64, formulas: &Formulas<'_>) -> i64 {
    let accesses = formulas.loads(nest).into_iter().chain(nest.writes());
    let strides = accesses.filter_map(|access| {
        let size = element_bytes(formulas.module.value(access.value).ty());
        Some(formulas.stride(&access.address, number)? * size)
    });
    strides
        .filter(|stride| stride.abs() >= CACHE_LINE)
        .fold(most, |most, stride| rows_side_by_side(stride, most))
}

/// How many rows to walk side by side, if they are `stride` bytes apart: `most`, unless so many
/// would crowd a few of L1's sets and evict each other. That happens near multiples of a page.
pub fn rows_side_by_side(stride: i64, most: i64) -> i64 {
    const PAGE: i64 = 4096;
    /// Half the ways of a set, and the ways of a whole one.
    const CROWD: usize = 4;
    const FEWEST_ROWS: i64 = 8;
    let set = |row: i64| row * stride.rem_euclid(PAGE) % PAGE / CACHE_LINE;
    let is_crowded =
        (0..most).any(|row| (0..most).filter(|&other| set(other) == set(row)).count() > CROWD);
    if is_crowded && most > FEWEST_ROWS { rows_side_by_side(stride, most / 2) } else { most }
}
