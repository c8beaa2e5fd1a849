//! Division of work: a range into consecutive parts of nearly equal length, for enough threads.
//!
//! The longer parts are spread evenly, so any run of parts is a fair share of the whole.

use std::ops::Range;

/// A division of `0..total`.
#[derive(Clone, Copy, Debug)]
pub struct Parts {
    pub count: usize,
    pub total: usize,
    /// Every boundary but the last is a multiple of this.
    unit: usize,
    /// The mean number of units in a part, in fixed point with 64 fractional bits.
    mean: usize,
    fraction: u64,
}

impl Parts {
    /// `count` parts, or as near as leaves none empty.
    pub fn new(total: usize, count: usize) -> Parts {
        Parts::aligned(total, count, 1)
    }

    /// A part for each of `0..total`.
    pub fn singles(total: usize) -> Parts {
        Parts::new(total, total)
    }

    /// One part, which [`Parts::in_parts`] leaves whole.
    pub fn whole(total: usize) -> Parts {
        Parts::aligned(total, 1, total)
    }

    /// Like [`Parts::new`], with boundaries at multiples of `unit`.
    pub fn aligned(total: usize, count: usize, unit: usize) -> Parts {
        let units = total.div_ceil(unit);
        let count = count.min(units).max(1);
        let fraction = match units % count {
            0 => 0,
            rest => ((rest as u128) << 64).div_ceil(count as u128) as u64,
        };
        Parts { count, total, unit, mean: units / count, fraction }
    }

    /// As few parts as keep each within `limit`, rounded up to a whole unit.
    pub fn at_most(total: usize, limit: usize, unit: usize) -> Parts {
        Parts::aligned(total, total.div_ceil(limit.max(1).next_multiple_of(unit)), unit)
    }

    /// The same range with the same unit, in about `count` parts.
    pub fn in_parts(&self, count: usize) -> Parts {
        Parts::aligned(self.total, count, self.unit)
    }

    /// The most parts that there could be.
    pub fn units(&self) -> usize {
        self.total.div_ceil(self.unit)
    }

    pub fn get(&self, index: usize) -> Range<usize> {
        self.boundary(index)..self.boundary(index + 1).min(self.total)
    }

    pub fn iter(&self) -> impl Iterator<Item = Range<usize>> {
        (0..self.count).map(|index| self.get(index))
    }

    fn boundary(&self, index: usize) -> usize {
        let carried = (index as u128 * u128::from(self.fraction)) >> 64;
        (index * self.mean + carried as usize) * self.unit
    }

    /// No part is longer than this.
    pub fn longest(&self) -> usize {
        ((self.mean + usize::from(self.fraction != 0)) * self.unit).min(self.total)
    }
}

/// `range` in consecutive pieces of `length`, the last of which may be shorter.
pub fn pieces(range: Range<usize>, length: usize) -> impl Iterator<Item = Range<usize>> {
    let Range { mut start, end } = range;
    std::iter::from_fn(move || {
        let piece = start..(start + length).min(end);
        start = piece.end;
        (!piece.is_empty()).then_some(piece)
    })
}

/// Each thread needs this many cycles of work to repay handing it out (`small` benchmarks).
const CYCLES_PER_THREAD: f64 = 4000.0;

/// How many of `threads` are worth using on `cycles` of work.
pub fn useful_threads(cycles: f64, threads: usize) -> usize {
    ((cycles / CYCLES_PER_THREAD) as usize).clamp(1, threads)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_cover_the_range_evenly() {
        for (total, count, unit) in (1..200).map(|n| (n * 7 % 311 + 1, n % 23, n % 5 + 1)) {
            let parts = Parts::aligned(total, count, unit);
            let mut end = 0;
            for part in parts.iter() {
                assert!(part.start == end && part.start % unit == 0);
                assert!((1..=parts.longest()).contains(&part.len()));
                assert!(part.len() + 2 * unit > parts.longest());
                end = part.end;
            }
            assert_eq!(end, total);
        }
    }
}
