//! The thread pool, in which the caller works too.
//!
//! A job is a count of tasks. Each thread is dealt a contiguous share, the same one for every job
//! of that count, so that data stays in its core's cache from one kernel to the next. It takes
//! tasks from the front of its share, then steals from the back of the others.
//!
//! A job is offered to each worker through its seat, and the offer is withdrawn if the tasks run
//! out first: the caller never waits for a worker that is asleep or has lost its processor. A pool
//! runs one job at a time, and a caller that finds it busy does its tasks alone.

use std::cell::UnsafeCell;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{hint, mem, process};

use crate::parts::Parts;
use crate::spares::Spares;
use crate::{RunError, Subnormals};

/// How long an idle worker polls before it sleeps. This bridges a program's serial kernels.
const POLLING: Duration = Duration::from_millis(1);
/// Polls between offers to give the processor to another thread.
const POLLS_PER_YIELD: u32 = 1024;
/// Generated code keeps tiles on the stack, so workers get as much as a main thread.
const STACK_BYTES: usize = 8 << 20;

/// A fixed set of threads that programs run on.
pub struct Pool {
    /// Seat 0 is the caller's, and seat `i + 1` belongs to `workers[i]`.
    seats: Arc<[Seat]>,
    workers: Vec<JoinHandle<()>>,
    busy: AtomicBool,
    failure: Option<(usize, String)>,
    /// The memory of the runs on this pool.
    pub(crate) arenas: Spares,
    pub(crate) scratch: Spares,
    pub(crate) tables: Spares,
}

type Work<'a> = &'a (dyn Fn(Tasks<'_>) + Sync);

const IDLE: u8 = 0;
const OFFERED: u8 = 1;
const WORKING: u8 = 2;
const DISMISSED: u8 = 3;

/// All that a worker needs to start a job, in one cache line with no prefetched neighbour.
#[repr(align(128))]
#[derive(Default)]
struct Seat {
    state: AtomicU8,
    asleep: AtomicBool,
    /// The tasks left in this seat's share: the first in the low half, the end in the high half.
    share: AtomicU64,
    /// The work, the number of seats taking part, and the caller's arithmetic.
    job: UnsafeCell<Option<(Work<'static>, usize, Subnormals)>>,
}

// SAFETY: `job` is written only by the holder of `busy` while the state is IDLE, and read only by
// the seat's worker while it is WORKING.
unsafe impl Sync for Seat {}

impl Pool {
    /// A pool that computes on at most `threads` threads, counting the caller's. If the system
    /// refuses to start them, every run on the pool says so.
    pub fn new(threads: usize) -> Pool {
        /// Bounds the seats allocated before the system gets to refuse a thread.
        const MAX_THREADS: usize = 4096;
        let seats: Arc<[Seat]> =
            (0..threads.clamp(1, MAX_THREADS)).map(|_| Seat::default()).collect();
        let (workers, busy, failure, arenas, scratch, tables) = Default::default();
        let mut pool = Pool { seats, workers, busy, failure, arenas, scratch, tables };
        for index in 1..pool.seats.len() {
            let seats = Arc::clone(&pool.seats);
            let builder = thread::Builder::new().name(format!("downhaul-{index}"));
            match builder.stack_size(STACK_BYTES).spawn(move || serve(&seats, index)) {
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
        let found = pools
            .iter()
            .filter_map(Weak::upgrade)
            .find(|pool| pool.threads() == threads && pool.failure.is_none());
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

    pub(crate) fn check_started(&self) -> Result<(), RunError> {
        match self.failure.clone() {
            None => Ok(()),
            Some((threads, cause)) => Err(RunError::Threads { threads, cause }),
        }
    }

    /// Calls `work` on disjoint ranges, of `grain` items or more, that cover `0..items`.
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
        let even = (most / threads.max(1)).min(RANGES_PER_THREAD) * threads;
        Parts::new(items, if even == 0 { most } else { even })
    }

    /// Calls `work` once on each of up to `threads` threads, whose [`Tasks`] together yield
    /// `0..tasks`. `work` must exhaust them.
    #[inline]
    pub(crate) fn run(&self, tasks: usize, threads: usize, work: impl Fn(Tasks<'_>) + Sync) {
        let threads = threads.min(self.threads()).min(tasks);
        if threads > 1 && u32::try_from(tasks).is_ok() && !self.busy.swap(true, Acquire) {
            self.share_out(tasks, &self.seats[..threads], &work);
            self.busy.store(false, Release);
        } else {
            work(Tasks { thread: 0, alone: 0..tasks, seats: &[], visited: 0 });
        }
    }

    fn share_out(&self, tasks: usize, seats: &[Seat], work: Work<'_>) {
        // SAFETY: every worker has finished with `work` or been refused it before we return, and
        // `participate` does not unwind.
        let work = unsafe { mem::transmute::<Work<'_>, Work<'static>>(work) };
        let (shares, subnormals) = (Parts::new(tasks, seats.len()), Subnormals::of_this_thread());
        for (index, seat) in seats.iter().enumerate() {
            let Range { start, end } = shares.get(index);
            seat.share.store(start as u64 | (end as u64) << 32, Relaxed);
        }
        for (seat, worker) in seats[1..].iter().zip(&self.workers) {
            // SAFETY: we hold `busy`, and the last job left the seat IDLE.
            unsafe { *seat.job.get() = Some((work, seats.len(), subnormals)) };
            seat.state.store(OFFERED, SeqCst);
            if seat.asleep.load(SeqCst) {
                worker.thread().unpark();
            }
        }
        participate(work, seats, 0);
        for seat in &seats[1..] {
            while !poll(|| match seat.state.load(Acquire) {
                OFFERED => seat.state.compare_exchange(OFFERED, IDLE, Relaxed, Relaxed).is_ok(),
                state => state == IDLE,
            }) {
                thread::yield_now();
            }
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        for (seat, worker) in self.seats[1..].iter().zip(&self.workers) {
            seat.state.store(DISMISSED, SeqCst);
            worker.thread().unpark();
        }
        for worker in self.workers.drain(..) {
            worker.join().expect("a worker aborts rather than unwinds");
        }
    }
}

/// The life of a worker.
fn serve(seats: &[Seat], index: usize) {
    let seat = &seats[index];
    loop {
        wait_for_offer(seat);
        match seat.state.compare_exchange(OFFERED, WORKING, Acquire, Relaxed) {
            Ok(_) => {
                // SAFETY: nobody writes the job while the seat is WORKING.
                let (work, threads, subnormals) =
                    unsafe { *seat.job.get() }.expect("an offer has a job");
                let _mode = subnormals.enter();
                participate(work, &seats[..threads], index);
                seat.state.store(IDLE, Release);
            }
            Err(DISMISSED) => return,
            Err(_) => {}
        }
    }
}

fn wait_for_offer(seat: &Seat) {
    let mut idle_since = None;
    while !poll(|| seat.state.load(Relaxed) != IDLE) {
        if idle_since.get_or_insert_with(Instant::now).elapsed() < POLLING {
            thread::yield_now();
            continue;
        }
        seat.asleep.store(true, SeqCst);
        if seat.state.load(SeqCst) == IDLE {
            thread::park();
        }
        seat.asleep.store(false, Relaxed);
        // Even if that offer is gone, the next is likely to follow soon.
        idle_since = None;
    }
}

/// Whether `ready` came true within a few microseconds.
fn poll(ready: impl Fn() -> bool) -> bool {
    for _ in 0..POLLS_PER_YIELD {
        if ready() {
            return true;
        }
        hint::spin_loop();
    }
    false
}

/// Runs one thread's part of a job. A panic aborts, since other threads borrow the caller's stack.
fn participate(work: Work<'_>, seats: &[Seat], thread: usize) {
    struct AbortOnUnwind;
    impl Drop for AbortOnUnwind {
        fn drop(&mut self) {
            process::abort();
        }
    }
    let guard = AbortOnUnwind;
    work(Tasks { thread, alone: 0..0, seats, visited: 0 });
    mem::forget(guard);
}

/// The tasks of a job that fall to one thread.
pub(crate) struct Tasks<'a> {
    /// Distinguishes the threads of one job; the caller is 0.
    pub thread: usize,
    alone: Range<usize>,
    seats: &'a [Seat],
    /// How many shares, starting with its own, this thread has seen empty.
    visited: usize,
}

impl Iterator for Tasks<'_> {
    type Item = usize;

    fn next(&mut self) -> Option<usize> {
        let halves = |share: u64| (share as u32 as usize, (share >> 32) as usize);
        while self.visited < self.seats.len() {
            let own = self.visited == 0;
            let seat = &self.seats[(self.thread + self.visited) % self.seats.len()];
            let claimed = seat.share.fetch_update(Relaxed, Relaxed, |share| {
                let (first, end) = halves(share);
                (first < end).then(|| if own { share + 1 } else { share - (1 << 32) })
            });
            match claimed.map(halves) {
                Ok((first, end)) => return Some(if own { first } else { end - 1 }),
                Err(_) => self.visited += 1,
            }
        }
        self.alone.next()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_covers_once(pool: &Pool, items: usize, grain: usize) {
        let visits: Vec<AtomicU8> = (0..items).map(|_| AtomicU8::new(0)).collect();
        pool.for_ranges(items, grain, |range| {
            assert!(range.len() >= grain.min(items));
            visits[range].iter().for_each(|count| _ = count.fetch_add(1, Relaxed));
        });
        assert!(visits.iter().all(|count| count.load(Relaxed) == 1));
    }

    #[test]
    fn several_callers_each_cover_their_items_once() {
        for threads in [0, 1, 2, 5] {
            let pool = Pool::new(threads);
            thread::scope(|scope| {
                for grain in [0, 3, 40] {
                    let pool = &pool;
                    scope.spawn(move || (0..500).for_each(|n| assert_covers_once(pool, n, grain)));
                }
            });
        }
    }

    #[test]
    fn pools_of_one_size_are_shared() {
        let [first, other, second] = [3, 4, 3].map(Pool::shared);
        assert!(Arc::ptr_eq(&first, &second));
        assert_eq!([first.threads(), other.threads()], [3, 4]);
    }

    #[test]
    fn a_sleeping_worker_wakes_up() {
        let pool = Pool::new(2);
        while !pool.seats[1].asleep.load(SeqCst) {
            thread::sleep(POLLING);
        }
        let both = std::sync::Barrier::new(2);
        let met = AtomicU8::new(0);
        pool.for_ranges(2, 1, |_| {
            both.wait();
            met.fetch_add(1, Relaxed);
        });
        assert_eq!(met.into_inner(), 2);
    }
}
