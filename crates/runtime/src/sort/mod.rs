//! Stable sorts that produce positions, each row on one thread.

mod keys;
mod merge;
mod radix;
#[cfg(test)]
mod tests;

use self::keys::KeySort;
use self::merge::MergeSort;
use crate::library::{Job, RoutinePlan};
use crate::memory::Needs;
use crate::parts::Parts;
use crate::{Argsort, Key, Sharing, SortBy};

pub fn plan_argsort(sort: &Argsort, threads: usize, needs: &mut Needs) -> Box<dyn RoutinePlan> {
    let rows = Rows::new(if sort.keep == 0 { 0 } else { sort.rows }, sort.length, threads);
    match sort.key {
        Key::U32 => Box::new(KeySort::<u32>::new(sort, rows, needs)),
        Key::U64 => Box::new(KeySort::<u64>::new(sort, rows, needs)),
    }
}

pub fn plan_sort_by(sort: &SortBy, threads: usize, needs: &mut Needs) -> Box<dyn RoutinePlan> {
    let rows = Rows::new(if sort.length == 0 { 0 } else { sort.rows }, sort.length, threads);
    Box::new(MergeSort::new(sort, rows, needs))
}

/// The rows of a sort, in groups that are worth a task.
struct Rows {
    groups: Parts,
    sharing: Sharing,
}

impl Rows {
    fn new(rows: usize, length: usize, threads: usize) -> Rows {
        const MIN_ELEMENTS: usize = 512;
        const CYCLES_PER_KEY: f64 = 20.0;
        const TASKS_PER_THREAD: usize = 16;
        let tasks = rows.saturating_mul(length) / MIN_ELEMENTS;
        let groups = Parts::new(rows, tasks.min(threads * TASKS_PER_THREAD));
        let cycles = rows as f64 * length as f64 * CYCLES_PER_KEY;
        Rows { groups, sharing: Sharing::of_parts(&[groups], cycles, threads) }
    }

    /// Calls `sort` with each row's number and its thread's scratch memory.
    fn for_each(&self, job: &Job, sort: impl Fn(usize, *mut u8) + Sync) {
        job.pool.run(self.groups.count, usize::MAX, |tasks| {
            let scratch = job.scratch.private(tasks.thread);
            tasks.flat_map(|task| self.groups.get(task)).for_each(|row| sort(row, scratch));
        });
    }
}
