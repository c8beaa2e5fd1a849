//! Sorting by unsigned keys: ranks for short rows, selection when few are kept, radix otherwise.
//!
//! A key and its position make one integer, an entry. Entries are distinct, so any sort of them is
//! stable in the keys.

use std::{mem, slice};

use super::Rows;
use crate::Argsort;
use crate::library::{Job, Plan};
use crate::memory::{Needs, Region};

/// Up to here, counting the smaller keys in vector registers beats moving anything.
const MAX_RANKED: usize = 32;
/// From here, the passes of a radix sort repay their tables (`sort` benchmarks).
const MIN_RADIX: usize = 256;
/// Selection pays when at most one key in this many is kept.
const SELECTIVITY: usize = 16;

pub trait SortKey: Copy + Ord + Send + Sync + 'static {
    type Entry: Copy + Ord;
    /// Whether a radix sort's passes are few enough to beat comparisons at this length.
    fn suits_radix(length: usize) -> bool;
    fn entry(self, position: usize) -> Self::Entry;
    fn key(entry: Self::Entry) -> Self;
    fn position(entry: Self::Entry) -> i32;
    fn bits(self) -> u64;
}

macro_rules! sort_key {
    ($key:ty, $entry:ty, $radix_from:expr) => {
        impl SortKey for $key {
            type Entry = $entry;

            fn suits_radix(length: usize) -> bool {
                length >= $radix_from
            }

            fn entry(self, position: usize) -> $entry {
                <$entry>::from(self) << <$key>::BITS | position as $entry
            }

            fn key(entry: $entry) -> $key {
                (entry >> <$key>::BITS) as $key
            }

            fn position(entry: $entry) -> i32 {
                entry as i32
            }

            fn bits(self) -> u64 {
                self.into()
            }
        }
    };
}

sort_key!(u32, u64, MIN_RADIX);
sort_key!(u64, u128, 4 * MIN_RADIX);

pub struct KeySort<K: SortKey> {
    length: usize,
    keep: usize,
    rows: Rows,
    entries: [Region<K::Entry>; 2],
}

impl<K: SortKey> KeySort<K> {
    pub(super) fn new(sort: &Argsort, rows: Rows, needs: &mut Needs) -> Self {
        let entries = [(); 2].map(|()| needs.private.reserve(sort.length));
        KeySort { length: sort.length, keep: sort.keep, rows, entries }
    }
}

impl<K: SortKey> Plan for KeySort<K> {
    unsafe fn run(&self, job: &Job) {
        let KeySort { length, keep, .. } = *self;
        self.rows.for_each(job, |row, scratch| {
            // SAFETY: guaranteed by the caller; each row and each scratch block has one user.
            let (keys, out, [entries, spare]) = unsafe {
                (
                    slice::from_raw_parts(job.call.operand::<K>(0).add(row * length), length),
                    slice::from_raw_parts_mut(job.call.operand::<i32>(1).add(row * keep), keep),
                    self.entries.map(|it| slice::from_raw_parts_mut(it.at(scratch), length)),
                )
            };
            if length <= MAX_RANKED {
                return rank(keys, out);
            }
            let sorted = if keep <= length / SELECTIVITY {
                select(keys, keep, entries)
            } else {
                fill(entries, keys);
                if !K::suits_radix(length) {
                    entries.sort_unstable();
                    entries
                } else if length < 4096 {
                    radix::<K, 256>(keys, entries, spare)
                } else {
                    radix::<K, 2048>(keys, entries, spare)
                }
            };
            out.iter_mut().zip(sorted).for_each(|(slot, &entry)| *slot = K::position(entry));
        });
    }
}

fn fill<K: SortKey>(entries: &mut [K::Entry], keys: &[K]) {
    for (position, (entry, key)) in entries.iter_mut().zip(keys).enumerate() {
        *entry = key.entry(position);
    }
}

fn rank<K: SortKey>(keys: &[K], out: &mut [i32]) {
    for (position, key) in keys.iter().enumerate() {
        let earlier: u32 = keys[..position].iter().map(|other| u32::from(other <= key)).sum();
        let later: u32 = keys[position..].iter().map(|other| u32::from(other < key)).sum();
        if let Some(slot) = out.get_mut((earlier + later) as usize) {
            *slot = position as i32;
        }
    }
}

/// The `keep` smallest entries, in order. Keys under a bound are collected, and whenever there are
/// too many the bound is lowered, so the time is linear whatever their order.
fn select<'a, K: SortKey>(keys: &[K], keep: usize, entries: &'a mut [K::Entry]) -> &'a [K::Entry] {
    /// Keys that are tested against the bound together, without a branch for each.
    const CHUNK: usize = 16;
    let crowded = (2 * keep).max(CHUNK);
    fill(entries, &keys[..keep]);
    let mut bound = *keys[..keep].iter().max().expect("something is kept");
    let mut count = keep;
    for (chunk, first) in keys[keep..].chunks(CHUNK).zip((keep..).step_by(CHUNK)) {
        if !chunk.iter().fold(false, |any, &key| any | (key < bound)) {
            continue;
        }
        for (&key, position) in chunk.iter().zip(first..) {
            entries[count] = key.entry(position);
            count += usize::from(key < bound);
        }
        if count >= crowded {
            bound = K::key(*entries[..count].select_nth_unstable(keep - 1).1);
            count = keep;
        }
    }
    entries[..count].sort_unstable();
    &entries[..keep]
}

/// Sorts `entries` by key, least significant digit first, skipping digits that all keys share.
fn radix<'a, K: SortKey, const BUCKETS: usize>(
    keys: &[K],
    mut entries: &'a mut [K::Entry],
    mut spare: &'a mut [K::Entry],
) -> &'a [K::Entry] {
    const MAX_DIGITS: usize = 8;
    let digit_bits = BUCKETS.ilog2() as usize;
    let digits = (8 * size_of::<K>()).div_ceil(digit_bits);
    let digit = |key: K, place: usize| (key.bits() >> (place * digit_bits)) as usize % BUCKETS;
    let mut counts = [[0u32; BUCKETS]; MAX_DIGITS];
    for &key in keys {
        (0..digits).for_each(|place| counts[place][digit(key, place)] += 1);
    }
    for (place, next) in counts[..digits].iter_mut().enumerate() {
        if next[digit(keys[0], place)] as usize == keys.len() {
            continue;
        }
        next.iter_mut().fold(0, |start, count| start + mem::replace(count, start));
        for &entry in &*entries {
            let slot = &mut next[digit(K::key(entry), place)];
            spare[*slot as usize] = entry;
            *slot += 1;
        }
        mem::swap(&mut entries, &mut spare);
    }
    entries
}
