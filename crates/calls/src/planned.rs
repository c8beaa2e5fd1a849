//! Handlers of our own, which check a site once and may use the run's threads.

use std::ops::Range;

use crate::{Buffer, CallSite};

/// Plans a call, or says what is wrong with it.
pub type Planner = dyn Fn(&CallSite) -> Result<Box<dyn Planned>, String> + Send + Sync;

/// What to do at one site.
pub trait Planned: Send {
    /// Overwrites every element of `results`, which may hold anything before.
    fn run(
        &self,
        operands: &[Buffer<'_, &[u8]>],
        results: &mut [Buffer<'_, &mut [u8]>],
        threads: &dyn Threads,
    );
}

/// The threads of a run.
pub trait Threads {
    /// Calls `work` on disjoint ranges, of `grain` items or more, that cover `0..items`. A grain of
    /// 0 asks for one range for each thread.
    fn share(&self, items: usize, grain: usize, work: &(dyn Fn(Range<usize>) + Sync));
}

/// The caller's alone.
pub struct OneThread;

impl Threads for OneThread {
    fn share(&self, items: usize, _: usize, work: &(dyn Fn(Range<usize>) + Sync)) {
        if items > 0 {
            work(0..items);
        }
    }
}
