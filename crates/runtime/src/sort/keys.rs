//! Sorting by unsigned keys: selection when few are kept, ranks for short rows, radix otherwise.
//!
//! The last two work on 32 bits. Wider keys are sorted by the highest 32 bits in which they differ,
//! and the few runs that tie there are then put in order by comparison.

use std::slice;

use super::Sorter;
use super::radix::radix;
use crate::Call;
use crate::memory::{Layout, Region};

/// Up to here, counting the smaller keys in vector registers beats radix (`sort` benchmarks).
const MAX_RANKED: usize = 64;
/// Selection pays when at most one key in this many is kept.
const SELECTIVITY: usize = 32;
/// How many keys are compared at once, without a branch for each.
const CHUNK: usize = 16;

pub trait SortKey: Copy + Ord + Into<u64> + Send + Sync + 'static {
    /// 32 bits of each key that order them as far as possible, and whether that is all the way.
    fn prefixes<'a>(keys: &'a [Self], room: &'a mut [u32]) -> (&'a [u32], bool);
}

impl SortKey for u32 {
    fn prefixes<'a>(keys: &'a [u32], _: &'a mut [u32]) -> (&'a [u32], bool) {
        (keys, true)
    }
}

impl SortKey for u64 {
    fn prefixes<'a>(keys: &'a [u64], room: &'a mut [u32]) -> (&'a [u32], bool) {
        let varying = keys.iter().fold(0, |varying, key| varying | (key ^ keys[0]));
        let dropped = u32::BITS.saturating_sub(varying.leading_zeros());
        room.iter_mut().zip(keys).for_each(|(prefix, key)| *prefix = (key >> dropped) as u32);
        (room, varying.trailing_zeros() >= dropped)
    }
}

pub struct KeySort<K> {
    candidates: Region<(K, i32)>,
    prefixes: Region<u32>,
    entries: [Region<u64>; 2],
    order: Region<i32>,
}

impl<K: SortKey> KeySort<K> {
    /// Puts all the positions of `keys` in `order`.
    unsafe fn sort_all(&self, keys: &[K], order: &mut [i32], scratch: *mut u8) {
        // SAFETY: the regions are distinct, and each has room for a row.
        let (room, entries) = unsafe {
            (
                slice::from_raw_parts_mut(self.prefixes.at(scratch), keys.len()),
                self.entries.map(|room| slice::from_raw_parts_mut(room.at(scratch), keys.len())),
            )
        };
        let (prefixes, are_decisive) = K::prefixes(keys, room);
        if keys.len() <= MAX_RANKED {
            rank(prefixes, order);
        } else {
            radix(prefixes, entries, order);
        }
        if !are_decisive {
            for ties in order.chunk_by_mut(|&a, &b| prefixes[a as usize] == prefixes[b as usize]) {
                ties.sort_unstable_by_key(|&position| (keys[position as usize], position));
            }
        }
    }
}

impl<K: SortKey> Sorter for KeySort<K> {
    type Key = K;
    const OUT: usize = 1;
    const IS_CONSISTENT: bool = true;
    const MERGE_CYCLES: f64 = 8.0;

    fn cycles(length: usize, keep: usize) -> f64 {
        const PER_SORTED: f64 = 16.0;
        const PER_SELECTED: f64 = 200.0;
        match selects(length, keep) {
            true => length as f64 / 2.0 + keep as f64 * PER_SELECTED,
            false => length as f64 * PER_SORTED,
        }
    }

    fn new(length: usize, keep: usize, scratch: &mut Layout) -> Self {
        KeySort {
            candidates: scratch.reserve(most_candidates(keep)),
            prefixes: scratch.reserve(length),
            entries: [scratch.reserve(length), scratch.reserve(length)],
            order: scratch.reserve(length),
        }
    }

    unsafe fn sort(
        &self,
        call: &Call,
        start: usize,
        length: usize,
        out: &mut [i32],
        scratch: *mut u8,
    ) {
        let keep = out.len();
        // SAFETY: guaranteed by the caller.
        unsafe {
            let keys = slice::from_raw_parts(call.operand::<K>(0).add(start), length);
            if keep == length {
                self.sort_all(keys, out, scratch);
            } else if selects(length, keep) {
                let room = self.candidates.at(scratch);
                select(keys, slice::from_raw_parts_mut(room, most_candidates(keep)), out);
            } else {
                let order = slice::from_raw_parts_mut(self.order.at(scratch), length);
                self.sort_all(keys, order, scratch);
                out.copy_from_slice(&order[..keep]);
            }
        }
    }

    unsafe fn key(call: &Call, element: usize) -> K {
        // SAFETY: guaranteed by the caller.
        unsafe { *call.operand::<K>(0).add(element) }
    }

    unsafe fn is_before(_: &Call, (one, _): (K, usize), (other, _): (K, usize)) -> bool {
        one < other
    }
}

fn selects(length: usize, keep: usize) -> bool {
    keep <= length / SELECTIVITY
}

/// Sorts by counting, for each key, the keys that go before it.
fn rank(keys: &[u32], order: &mut [i32]) {
    // Baseline x86-64 compares only signed lanes.
    let signed = |key: u32| (key ^ 1 << 31) as i32;
    for (chunk, first) in keys.chunks(CHUNK).zip((0..).step_by(CHUNK)) {
        let (mut own, mut ranks) = ([0; CHUNK], [first as i32; CHUNK]);
        own.iter_mut().zip(chunk).for_each(|(own, &key)| *own = signed(key));
        for other in keys[..first].iter().map(|&key| signed(key)) {
            (0..CHUNK).for_each(|lane| ranks[lane] -= i32::from(other > own[lane]));
        }
        for (other, at) in chunk.iter().map(|&key| signed(key)).zip(0..) {
            for ((rank, own), lane) in ranks.iter_mut().zip(own).zip(0..CHUNK as i32) {
                *rank += i32::from((other < own) | ((other == own) & (at < lane)));
            }
        }
        for other in keys[first + chunk.len()..].iter().map(|&key| signed(key)) {
            (0..CHUNK).for_each(|lane| ranks[lane] += i32::from(other < own[lane]));
        }
        for (&rank, position) in ranks[..chunk.len()].iter().zip(first as i32..) {
            order[rank as usize] = position;
        }
    }
}

fn most_candidates(keep: usize) -> usize {
    2 * keep + CHUNK
}

/// Fills `out` with the positions of the smallest keys. Keys under a bound are collected, and
/// whenever there are too many the bound is lowered, so the time is linear whatever their order.
fn select<K: SortKey>(keys: &[K], candidates: &mut [(K, i32)], out: &mut [i32]) {
    let keep = out.len();
    // One comparison, and no branch, for both key and position.
    let merit =
        |&(key, position): &(K, i32)| u128::from(key.into()) << 32 | position as u32 as u128;
    for (candidate, (&key, position)) in candidates.iter_mut().zip(keys[..keep].iter().zip(0..)) {
        *candidate = (key, position);
    }
    let mut bound = *keys[..keep].iter().max().expect("something is kept");
    let mut count = keep;
    let (chunks, rest) = keys[keep..].as_chunks::<CHUNK>();
    let mut collect = |chunk: &[K], first: usize, bound: &mut K| {
        for (&key, position) in chunk.iter().zip(first as i32..) {
            candidates[count] = (key, position);
            count += usize::from(key < *bound);
        }
        if count >= 2 * keep {
            *bound = candidates[..count].select_nth_unstable_by_key(keep - 1, merit).1.0;
            count = keep;
        }
    };
    for (index, chunk) in chunks.iter().enumerate() {
        if chunk.iter().fold(false, |any, &key| any | (key < bound)) {
            collect(chunk, keep + index * CHUNK, &mut bound);
        }
    }
    collect(rest, keys.len() - rest.len(), &mut bound);
    candidates[..count].sort_unstable_by_key(merit);
    out.iter_mut().zip(candidates).for_each(|(slot, candidate)| *slot = candidate.1);
}
