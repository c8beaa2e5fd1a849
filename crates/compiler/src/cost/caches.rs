//! What the caches can hold.

use downhaul_target::Target;

use super::{CACHE_LINE, PAGE, element_bytes};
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
    far_strides(nest, number, formulas).fold(most, |most, stride| rows_side_by_side(stride, most))
}

/// Whether `rows` trips of a loop hold every way of some sets of L1 from one vector to the next,
/// because they stop in the middle of their lines. Whatever else the nest reads then evicts them.
pub fn fills_sets(
    nest: &Nest,
    number: usize,
    rows: i64,
    formulas: &Formulas<'_>,
    target: &Target,
) -> bool {
    far_strides(nest, number, formulas)
        .any(|stride| stride % CACHE_LINE != 0 && crowd(stride, rows) >= target.caches.l1 / PAGE)
}

/// The steps in bytes that leave a cache line behind on each trip of a loop.
fn far_strides(nest: &Nest, number: usize, formulas: &Formulas<'_>) -> impl Iterator<Item = i64> {
    let accesses = formulas.loads(nest).into_iter().chain(nest.writes());
    let strides = accesses.filter_map(move |access| {
        let size = element_bytes(formulas.module.value(access.value).ty());
        Some(formulas.stride(&access.address, number)? * size)
    });
    strides.filter(|stride| stride.abs() >= CACHE_LINE)
}

/// How many rows to walk side by side, if they are `stride` bytes apart: `most`, unless so many
/// would crowd a few of L1's sets and evict each other. That happens near multiples of a page.
pub fn rows_side_by_side(stride: i64, most: i64) -> i64 {
    /// Half the ways of a set, and the ways of a whole one.
    const CROWD: i64 = 4;
    const FEWEST_ROWS: i64 = 8;
    let is_crowded = most > FEWEST_ROWS && crowd(stride, most) > CROWD;
    if is_crowded { rows_side_by_side(stride, most / 2) } else { most }
}

/// The most rows that meet in one set of L1. One that is not aligned reaches into the next line.
fn crowd(stride: i64, rows: i64) -> i64 {
    let is_near = |apart: i64| (apart * (stride % PAGE)).rem_euclid(PAGE) < CACHE_LINE * 3 / 2;
    let near = |row| (0..rows).filter(|other| is_near(other - row)).count() as i64;
    (0..rows).map(near).max().unwrap_or(0)
}
