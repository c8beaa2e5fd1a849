//! Copies memory on all threads.

use std::ptr;

use crate::library::{Job, Plan};

/// The least that is worth handing to another thread.
const GRAIN: usize = 128 << 10;

pub(crate) struct Copy {
    pub bytes: usize,
}

impl Plan for Copy {
    unsafe fn run(&self, job: &Job) {
        job.pool.for_ranges(self.bytes, GRAIN, |range| {
            // SAFETY: both operands hold `bytes` bytes and do not overlap; the ranges are disjoint.
            unsafe {
                let [from, to] = [0, 1].map(|index| job.call.operand::<u8>(index).add(range.start));
                ptr::copy_nonoverlapping(from, to, range.len());
            }
        });
    }
}
