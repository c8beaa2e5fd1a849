//! The thread pool, in which the caller works too.
//!
//! A job is a count of tasks. Each thread that takes part has a rank, the caller 0, and each rank
//! a contiguous share of the tasks. The share and its thread are the same for every job of that
//! count, so data stays in a core's cache from one kernel to the next.
//!
//! - [`board`] starts and ends a job through a tree of offers. An offer is withdrawn if the tasks
//!   run out first, so nobody waits for a worker that is asleep, busy or without a processor.
//! - [`tasks`] lets a thread that has finished its share steal from a few others.
//! - [`crew`] is the workers. Each caller has a board of its own, and they serve all in turn.
//!
//! Apart from the tasks themselves, a job takes time logarithmic in its threads.

mod board;
mod crew;
mod tasks;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};
use std::thread::{self, JoinHandle};
use std::{mem, process};

use downhaul_calls::Threads;

use self::crew::Crew;
pub(crate) use self::tasks::Tasks;
use crate::RunError;
use crate::devices::Stacks;
use crate::parts::Parts;
use crate::sizes::SectionMemory;
use crate::spares::{Block, Spares};

/// Generated code keeps tiles on the stack, so workers get as much as a main thread.
pub(crate) const STACK_BYTES: usize = 8 << 20;

/// A fixed set of threads that programs run on. Callers that use it at once share its workers.
pub struct Pool {
    crew: Arc<Crew>,
    workers: Vec<JoinHandle<()>>,
    failure: Option<(usize, String)>,
    /// The process that has the workers. In a fork of it, callers do all the work themselves.
    process: u32,
    /// The memory of the runs on this pool.
    pub(crate) arenas: Spares<Block>,
    pub(crate) scratch: Spares<Block>,
    pub(crate) tables: Spares<Block>,
    pub(crate) sections: Spares<SectionMemory>,
    pub(crate) stacks: Spares<Stacks>,
    alone: OnceLock<Box<Pool>>,
}

impl Pool {
    /// A pool that computes a run on at most `threads` threads, counting the caller's. If the
    /// system refuses to start them, every run on the pool says so.
    pub fn new(threads: usize) -> Pool {
        /// Bounds the seats allocated before the system gets to refuse a thread.
        const MAX_THREADS: usize = 4096;
        let wanted = threads.clamp(1, MAX_THREADS) - 1;
        let crew = Arc::new(Crew::new(wanted));
        let (workers, failure, arenas, scratch, tables, sections, stacks, alone) =
            Default::default();
        let process = process::id();
        let mut pool = Pool {
            crew,
            workers,
            failure,
            process,
            arenas,
            scratch,
            tables,
            sections,
            stacks,
            alone,
        };
        for worker in 0..wanted {
            let crew = Arc::clone(&pool.crew);
            let builder = thread::Builder::new().name(format!("downhaul-{}", worker + 1));
            match builder.stack_size(STACK_BYTES).spawn(move || crew.serve(worker)) {
                Ok(worker) => pool.workers.push(worker),
                Err(error) => {
                    pool.failure = Some((threads, error.to_string()));
                    break;
                }
            }
        }
        pool
    }

    /// The process's one pool of this size, which lasts as long as something holds it.
    pub fn shared(threads: usize) -> Arc<Pool> {
        static POOLS: Mutex<Vec<Weak<Pool>>> = Mutex::new(Vec::new());
        let mut pools = POOLS.lock().unwrap_or_else(PoisonError::into_inner);
        pools.retain(|pool| pool.strong_count() > 0);
        let found = pools.iter().filter_map(Weak::upgrade).find(|pool| {
            pool.threads() == threads && pool.failure.is_none() && !pool.is_inherited()
        });
        found.unwrap_or_else(|| {
            let pool = Arc::new(Pool::new(threads));
            pools.push(Arc::downgrade(&pool));
            pool
        })
    }

    /// The number of processors that this process may use.
    pub fn default_threads() -> usize {
        thread::available_parallelism().map_or(1, usize::from)
    }

    /// The number of threads, counting the caller's.
    pub fn threads(&self) -> usize {
        self.workers.len() + 1
    }

    /// A pool without workers, for runs that are themselves tasks of this one.
    pub(crate) fn alone(&self) -> &Pool {
        if self.workers.is_empty() { self } else { self.alone.get_or_init(|| Pool::new(1).into()) }
    }

    fn is_inherited(&self) -> bool {
        self.process != process::id()
    }

    pub(crate) fn check_started(&self) -> Result<(), RunError> {
        match self.failure.clone() {
            None => Ok(()),
            Some((threads, cause)) => Err(RunError::Threads { threads, cause }),
        }
    }

    /// Calls `work` on disjoint ranges, of `grain` items or more, that cover `0..items`. A grain
    /// of 0 asks for one range for each thread, where each range has a cost of its own.
    pub fn for_ranges(&self, items: usize, grain: usize, work: impl Fn(Range<usize>) + Sync) {
        let threads = self.threads();
        if threads > 1 && items / 2 >= grain.max(1) {
            let ranges = Pool::ranges(items, grain, threads);
            self.run(ranges.count, threads, move |tasks| {
                tasks.for_each(|task| work(ranges.get(task)));
            });
        } else if items > 0 {
            work(0..items);
        }
    }

    /// The ranges that several `threads` get from [`Pool::for_ranges`].
    pub(crate) fn ranges(items: usize, grain: usize, threads: usize) -> Parts {
        /// Enough to even out a slow thread, and few enough that claiming them costs nothing.
        const RANGES_PER_THREAD: usize = 16;
        let most = items / grain.max(1);
        let each = if grain == 0 { 1 } else { RANGES_PER_THREAD };
        let even = (most / threads.max(1)).min(each) * threads;
        Parts::new(items, if even == 0 { most } else { even })
    }

    /// Calls `work` once on each of up to `threads` threads, whose [`Tasks`] together yield
    /// `0..tasks`. `work` must exhaust them.
    #[inline]
    pub(crate) fn run(&self, tasks: usize, threads: usize, work: impl Fn(Tasks<'_>) + Sync) {
        let threads = threads.min(self.threads()).min(tasks);
        if threads > 1
            && tasks <= tasks::MOST_TASKS
            && let Some(board) = self.crew.hold_board()
        {
            /// Workers read the closure, and must not share its lines with our busy stack.
            #[repr(align(128))]
            struct Apart<Work>(Work);
            let apart = Apart(work);
            board.run(&self.crew, tasks, threads, &apart.0);
        } else {
            work(Tasks::alone(tasks));
        }
    }
}

impl Threads for Pool {
    fn share(&self, items: usize, grain: usize, work: &(dyn Fn(Range<usize>) + Sync)) {
        self.for_ranges(items, grain, work);
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        if self.is_inherited() {
            return self.workers.drain(..).for_each(mem::forget);
        }
        self.crew.dismiss();
        for worker in self.workers.drain(..) {
            worker.join().expect("a worker aborts rather than unwinds");
        }
    }
}
