//! Times the steps of a program that was compiled to be profiled. No other program calls it.

use std::sync::LazyLock;
use std::time::Instant;

use crate::Sharing;
use crate::library::{Job, RoutinePlan};

static START: LazyLock<Instant> = LazyLock::new(Instant::now);

pub(crate) struct Lap {
    pub counter: usize,
}

impl RoutinePlan for Lap {
    unsafe fn run(&self, job: &Job) {
        let now = START.elapsed().as_nanos() as u64;
        // SAFETY: the operand holds pairs up to this counter's.
        unsafe {
            let pairs = job.call.operand::<[u64; 2]>(0);
            let [nanoseconds, laps] = *pairs.add(self.counter);
            let elapsed = now.wrapping_sub((*pairs)[0]);
            *pairs.add(self.counter) = [nanoseconds.wrapping_add(elapsed), laps.wrapping_add(1)];
            (*pairs)[0] = now;
        }
    }

    fn sharing(&self) -> Sharing {
        Sharing::alone(0.0)
    }
}
