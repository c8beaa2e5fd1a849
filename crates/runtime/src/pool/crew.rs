//! The workers of a pool, and the boards that they watch.
//!
//! A board is opened whenever more callers are running jobs than ever before. Each counts its ranks
//! from another worker, so that small jobs of different callers find different ones.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};
use std::{hint, iter};

use super::board::{Board, HeldBoard};

/// How long an idle worker polls before it sleeps. This bridges a program's serial kernels.
pub const POLLING: Duration = Duration::from_millis(1);
/// Polls between offers to give the processor to another thread.
const POLLS_PER_YIELD: u32 = 1024;

pub struct Crew {
    sleepers: Box<[Sleeper]>,
    /// One for each thread. With yet more callers, those alone keep every processor busy.
    boards: Box<[OnceLock<Box<Board>>]>,
    opened: AtomicUsize,
    is_dismissed: AtomicBool,
}

/// How to wake a worker.
#[repr(align(128))]
#[derive(Default)]
struct Sleeper {
    is_asleep: AtomicBool,
    thread: OnceLock<Thread>,
}

impl Crew {
    pub fn new(workers: usize) -> Crew {
        let crew = Crew {
            sleepers: iter::repeat_with(Sleeper::default).take(workers).collect(),
            boards: iter::repeat_with(OnceLock::new).take(workers + 1).collect(),
            opened: AtomicUsize::new(0),
            is_dismissed: AtomicBool::new(false),
        };
        crew.open(0);
        crew
    }

    /// A free board: if possible the one this thread had last, and with it the same workers.
    pub fn hold_board(&self) -> Option<HeldBoard<'_>> {
        thread_local!(static LAST: Cell<usize> = const { Cell::new(0) });
        let last = LAST.get().min(self.opened.load(Relaxed) - 1);
        let mut candidates = iter::once(last).chain(0..self.boards.len());
        candidates.find_map(|index| self.open(index).hold().inspect(|_| LAST.set(index)))
    }

    fn open(&self, index: usize) -> &Board {
        let board = self.boards[index].get_or_init(|| {
            // 0, 1/2, 1/4, 3/4, ... of the way round.
            let (workers, turn) = (self.sleepers.len(), (index as u16).reverse_bits());
            Box::new(Board::new(workers, (workers * usize::from(turn)) >> u16::BITS))
        });
        if self.opened.load(SeqCst) <= index {
            self.opened.fetch_max(index + 1, SeqCst);
        }
        board
    }

    /// The boards on which `worker` has an offer.
    fn offers(&self, worker: usize) -> impl Iterator<Item = &Board> {
        let boards = self.boards[..self.opened.load(SeqCst)].iter().filter_map(OnceLock::get);
        boards.map(Box::as_ref).filter(move |board| board.has_offer_for(worker))
    }

    /// The life of a worker.
    pub fn serve(&self, worker: usize) {
        self.sleepers[worker].thread.get_or_init(thread::current);
        while !self.is_dismissed.load(Relaxed) {
            self.wait_for_offer(worker);
            self.offers(worker).for_each(|board| board.accept(self, worker));
        }
    }

    fn wait_for_offer(&self, worker: usize) {
        let is_wanted = || self.offers(worker).next().is_some() || self.is_dismissed.load(SeqCst);
        let mut idle_since = None;
        while !poll(is_wanted) {
            if idle_since.get_or_insert_with(Instant::now).elapsed() < POLLING {
                thread::yield_now();
                continue;
            }
            self.sleepers[worker].is_asleep.store(true, SeqCst);
            if !is_wanted() {
                thread::park();
            }
            self.sleepers[worker].is_asleep.store(false, Relaxed);
            // Even if that offer is gone, the next is likely to follow soon.
            idle_since = None;
        }
    }

    pub fn is_asleep(&self, worker: usize) -> bool {
        self.sleepers[worker].is_asleep.load(SeqCst)
    }

    pub fn wake(&self, worker: usize) {
        if self.is_asleep(worker) {
            self.sleepers[worker].thread.get().expect("it is set before the first sleep").unpark();
        }
    }

    pub fn dismiss(&self) {
        self.is_dismissed.store(true, SeqCst);
        (0..self.sleepers.len()).for_each(|worker| self.wake(worker));
    }
}

/// Whether `ready` came true within a few microseconds.
pub fn poll(ready: impl Fn() -> bool) -> bool {
    for _ in 0..POLLS_PER_YIELD {
        if ready() {
            return true;
        }
        hint::spin_loop();
    }
    false
}
