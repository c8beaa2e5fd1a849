//! Stable sorts that produce positions, each row on one thread.

mod keys;
mod merge;
mod radix;
#[cfg(test)]
mod tests;

use self::keys::KeySort;
use self::merge::MergeSort;
use crate::library::{Job, Plan};
use crate::memory::Needs;
use crate::parts::Parts;
use crate::{Argsort, Key, SortBy};

pub fn plan_argsort(sort: &Argsort, threads: usize, needs: &mut Needs) -> Box<dyn Plan> {
    let rows = Rows::new(if sort.keep == 0 { 0 } else { sort.rows }, sort.length, threads);
    match sort.key {
        Key::U32 => Box::new(KeySort::<u32>::new(sort, rows, needs)),
        Key::U64 => Box::new(KeySort::<u64>::new(sort, rows, needs)),
    }
}

pub fn plan_sort_by(sort: &SortBy, threads: usize, needs: &mut Needs) -> Box<dyn Plan> {
    let rows = Rows::new(if sort.length == 0 { 0 } else { sort.rows }, sort.length, threads);
    Box::new(MergeSort::new(sort, rows, needs))
}

/// The rows of a sort, in groups that are worth a task.
struct Rows(Parts);

impl Rows {
    fn new(rows: usize, length: usize, threads: usize) -> Rows {
        const MIN_ELEMENTS: usize = 512;
        const TASKS_PER_THREAD: usize = 16;
        let tasks = rows.saturating_mul(length) / MIN_ELEMENTS;
        Rows(Parts::new(rows, tasks.min(threads * TASKS_PER_THREAD)))
    }

    /// Calls `sort` with each row's number and its thread's scratch memory.
    fn for_each(&self, job: &Job, sort: impl Fn(usize, *mut u8) + Sync) {
        job.pool.run(self.0.count, usize::MAX, |tasks| {
            let scratch = job.scratch.private(tasks.thread);
            tasks.flat_map(|task| self.0.get(task)).for_each(|row| sort(row, scratch));
        });
    }
}
