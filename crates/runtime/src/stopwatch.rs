//! Times the steps of a program that was compiled to be profiled. No other program calls it.

use std::cell::RefCell;
use std::sync::LazyLock;
use std::time::Instant;

use crate::Sharing;
use crate::library::{Job, RoutinePlan};

static START: LazyLock<Instant> = LazyLock::new(Instant::now);

/// The counter and the time of each lap, and how many may be kept.
type Record = (Vec<(usize, Instant)>, usize);

thread_local!(static RECORD: RefCell<Record> = const { RefCell::new((Vec::new(), 0)) });

/// Also gives the counter and the time of the first `most` laps that `run` makes on this thread.
pub fn recording_laps<T>(most: usize, run: impl FnOnce() -> T) -> (T, Vec<(usize, Instant)>) {
    let outer = RECORD.replace((Vec::new(), most));
    (run(), RECORD.replace(outer).0)
}

pub(crate) struct Lap {
    pub counter: usize,
}

impl RoutinePlan for Lap {
    unsafe fn run(&self, job: &Job) {
        let (start, instant) = (*START, Instant::now());
        RECORD.with_borrow_mut(|(laps, most)| {
            laps.extend((laps.len() < *most).then_some((self.counter, instant)));
        });
        let now = (instant - start).as_nanos() as u64;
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
