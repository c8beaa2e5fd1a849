//! Radix sort of 32-bit keys, least significant digit first.
//!
//! Between the first pass, which reads keys, and the last, which writes positions, a key travels
//! with its position as one 64-bit entry.

use std::mem;

/// From here, three passes with large tables beat four with small ones (`sort` benchmarks).
const MIN_FOR_WIDE_DIGITS: usize = 4096;
/// Reading several counters before storing through any of them is 1.4 times as fast.
const BATCH: usize = 4;

/// Puts the positions of `keys` in `order`. All the slices have the same length, which is not 0.
pub fn radix(keys: &[u32], entries: [&mut [u64]; 2], order: &mut [i32]) {
    assert!([entries[0].len(), entries[1].len(), order.len()] == [keys.len(); 3]);
    if keys.len() < MIN_FOR_WIDE_DIGITS {
        with_digits::<256, 4>(keys, entries, order);
    } else {
        with_digits::<2048, 3>(keys, entries, order);
    }
}

fn with_digits<const BUCKETS: usize, const DIGITS: usize>(
    keys: &[u32],
    [mut entries, mut spare]: [&mut [u64]; 2],
    order: &mut [i32],
) {
    let digit =
        |key: u32, place: usize| (key >> (place * BUCKETS.ilog2() as usize)) as usize % BUCKETS;
    let key = |entry: u64| (entry >> 32) as u32;
    let mut counts = [[0; BUCKETS]; DIGITS];
    for &key in keys {
        (0..DIGITS).for_each(|place| counts[place][digit(key, place)] += 1);
    }
    let entry = |key, position| u64::from(key) << 32 | position as u64;
    // SAFETY: each table counts its own digit of the keys, which every pass permutes.
    unsafe {
        scatter(keys, entries, &mut counts[0], |key| digit(key, 0), entry);
        for (place, counts) in counts.iter_mut().enumerate().skip(1) {
            let of_entry = |entry| digit(key(entry), place);
            if counts[digit(keys[0], place)] as usize == keys.len() {
                continue;
            } else if place == DIGITS - 1 {
                return scatter(entries, order, counts, of_entry, |entry, _| entry as i32);
            }
            scatter(entries, spare, counts, of_entry, |entry, _| entry);
            mem::swap(&mut entries, &mut spare);
        }
    }
    order.iter_mut().zip(entries).for_each(|(position, entry)| *position = *entry as i32);
}

/// Moves `items` to `to` in order of `bucket`, converting each with its index.
///
/// # Safety
/// `counts` must hold the number of items in each bucket, and `to` must be as long as `items`.
#[inline(always)]
unsafe fn scatter<From: Copy, To, const BUCKETS: usize>(
    items: &[From],
    to: &mut [To],
    counts: &mut [u32; BUCKETS],
    bucket: impl Fn(From) -> usize,
    convert: impl Fn(From, usize) -> To,
) {
    counts.iter_mut().fold(0, |start, count| start + mem::replace(count, start));
    let mut claim = |item| {
        let next = &mut counts[bucket(item)];
        mem::replace(next, *next + 1) as usize
    };
    let (batches, rest) = items.as_chunks::<BATCH>();
    for (number, &batch) in batches.iter().enumerate() {
        for (index, slot) in batch.map(&mut claim).into_iter().enumerate() {
            // SAFETY: the buckets divide `to` among the items.
            *unsafe { to.get_unchecked_mut(slot) } = convert(batch[index], number * BATCH + index);
        }
    }
    for (&item, index) in rest.iter().zip(items.len() - rest.len()..) {
        to[claim(item)] = convert(item, index);
    }
}
