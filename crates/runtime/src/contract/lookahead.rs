//! Prefetching the next part of the right operand while the microkernel works on this one.
//!
//! Weights come from main memory, and copying them into panels would leave the arithmetic units
//! idle for as long as that takes. So each strip of rows fetches its share of the next part, a line
//! at a time from within the kernel's loop, following a table that is the same for every strip.

use crate::memory::CACHE_LINE;

pub struct Lookahead {
    /// Byte offsets, one for each prefetch that a strip issues.
    pub schedule: Vec<i32>,
    /// How many strips it takes to fetch everything, and the bytes from one's share to the next.
    strips: usize,
    advance: isize,
}

/// Equally spaced stretches of memory.
pub struct Stretches {
    count: usize,
    bytes: usize,
    stride_bytes: isize,
}

impl Stretches {
    pub fn of<T>(count: usize, elements: usize, stride: isize) -> Stretches {
        let size = size_of::<T>();
        Stretches { count, bytes: elements * size, stride_bytes: stride * size as isize }
    }
}

impl Lookahead {
    /// Spreads `memory` over `strips` strips that issue `slots` prefetches each.
    pub fn new(memory: Stretches, strips: usize, slots: usize) -> Lookahead {
        let share = memory.count.div_ceil(strips);
        // A stretch that is not aligned reaches into one more line.
        let lines = memory.bytes.div_ceil(CACHE_LINE) + 1;
        let wanted = (share * lines).min(slots);
        let offset = |slot: usize| {
            let line = slot * wanted / slots;
            let within = (line % lines * CACHE_LINE).min(memory.bytes - 1);
            // Truncation can only misdirect a prefetch.
            ((line / lines) as isize * memory.stride_bytes + within as isize) as i32
        };
        Lookahead {
            schedule: (0..slots).map(offset).collect(),
            strips: memory.count.div_ceil(share),
            advance: share as isize * memory.stride_bytes,
        }
    }

    /// A schedule that stays on one line.
    pub fn idle(slots: usize) -> Lookahead {
        Lookahead { schedule: vec![0; slots], strips: 0, advance: 0 }
    }

    /// Where the share of strip number `strip` begins, if it has one.
    pub fn share(&self, start: *const u8, strip: usize) -> Option<*const u8> {
        (strip < self.strips).then(|| start.wrapping_offset(strip as isize * self.advance))
    }
}
