//! Copies and fills memory on all threads.

use std::{ptr, slice};

use crate::Sharing;
use crate::library::{Job, RoutinePlan};

/// What one core moves beyond its own caches.
const BYTES_PER_CYCLE: f64 = 8.0;

/// The fewest bytes in a task.
fn grain(bytes: usize) -> usize {
    /// Less is likely to be in the caller's cache, and best left there.
    const FEWEST_SHARED: usize = 256 << 10;
    const WORTH_A_TASK: usize = 32 << 10;
    if bytes < FEWEST_SHARED { bytes } else { WORTH_A_TASK }
}

fn sharing(bytes: usize, threads: usize) -> Sharing {
    Sharing::of_ranges(bytes, grain(bytes), bytes as f64 / BYTES_PER_CYCLE, threads)
}

pub(crate) struct Copy {
    pub bytes: usize,
    pub threads: usize,
}

pub(crate) struct Fill {
    pub bytes: usize,
    pub threads: usize,
    pub pattern: i64,
}

impl RoutinePlan for Copy {
    unsafe fn run(&self, job: &Job) {
        // SAFETY: a copy has two operands. They are one if an input was handed over to an output.
        if unsafe { job.call.operand::<u8>(0) == job.call.operand(1) } {
            return;
        }
        job.pool.for_ranges(self.bytes, grain(self.bytes), |range| {
            // SAFETY: both operands hold `bytes` bytes and do not overlap; the ranges are disjoint.
            unsafe {
                let [from, to] = [0, 1].map(|index| job.call.operand::<u8>(index).add(range.start));
                ptr::copy_nonoverlapping(from, to, range.len());
            }
        });
    }

    fn sharing(&self) -> Sharing {
        sharing(self.bytes, self.threads)
    }
}

impl RoutinePlan for Fill {
    unsafe fn run(&self, job: &Job) {
        job.pool.for_ranges(self.bytes, grain(self.bytes), |range| {
            // SAFETY: the operand holds `bytes` bytes, and the ranges are disjoint.
            let part = unsafe {
                slice::from_raw_parts_mut(job.call.operand::<u8>(0).add(range.start), range.len())
            };
            let pattern = self.pattern.rotate_right(range.start as u32 % 8 * 8).to_le_bytes();
            if pattern == [pattern[0]; 8] {
                return part.fill(pattern[0]);
            }
            let (words, rest) = part.as_chunks_mut();
            words.fill(pattern);
            rest.copy_from_slice(&pattern[..rest.len()]);
        });
    }

    fn sharing(&self) -> Sharing {
        sharing(self.bytes, self.threads)
    }
}
