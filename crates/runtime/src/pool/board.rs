//! Where one caller at a time posts its jobs: a seat for each rank.
//!
//! The ranks form a tree. A thread that joins a job offers it to its children before it starts, and
//! when it has run out of tasks, withdraws the offers that nobody took and waits for the others.

use std::cell::UnsafeCell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU8, AtomicU64};
use std::{mem, process, ptr, thread};

use super::crew::{Crew, poll};
use super::tasks::{Deal, Share, Tasks};
use crate::Subnormals;
use crate::simd::prefetch;

/// An offer moves one cache line, and accepting it several, so the tree is wider than binary.
const CHILDREN: usize = 4;

const IDLE: u8 = 0;
const OFFERED: u8 = 1;
const WORKING: u8 = 2;

type Work<'a> = &'a (dyn Fn(Tasks<'_>) + Sync);

pub struct Board {
    /// By rank.
    seats: Box<[Seat]>,
    /// The worker that has rank 1. The others follow it, round the crew.
    first_worker: usize,
    holder: Holder,
}

/// What the caller writes for every job, on a page of its own so that no worker prefetches it.
#[repr(align(4096))]
#[derive(Default)]
struct Holder {
    is_present: AtomicBool,
    jobs: AtomicU64,
}

/// A board that no other caller can use until [`HeldBoard::run`] returns.
pub struct HeldBoard<'a>(&'a Board);

/// All that a worker needs to start a job, in one cache line with no prefetched neighbour.
#[repr(align(128))]
#[derive(Default)]
pub struct Seat {
    state: AtomicU8,
    offer: UnsafeCell<Option<Offer>>,
    /// Where the offer's work lies. Unlike the offer, this may be read at any time.
    captures: AtomicPtr<u8>,
    pub(super) share: Share,
}

// SAFETY: `offer` is written only by the rank's parent while the state is IDLE, and read only by
// the rank's worker while it is WORKING.
unsafe impl Sync for Seat {}

#[derive(Clone, Copy)]
struct Offer {
    work: Work<'static>,
    deal: Deal,
    /// The caller's arithmetic.
    subnormals: Subnormals,
}

impl HeldBoard<'_> {
    /// Runs a job as rank 0 of `ranks`, which must be no more than the tasks or the seats.
    pub fn run(self, crew: &Crew, tasks: usize, ranks: usize, work: Work<'_>) {
        let HeldBoard(board) = self;
        // SAFETY: every worker has finished with `work` or been refused it before we return, and
        // `participate` does not unwind.
        let work = unsafe { mem::transmute::<Work<'_>, Work<'static>>(work) };
        let number = board.holder.jobs.load(Relaxed) + 1;
        board.holder.jobs.store(number, Relaxed);
        let deal = Deal { number, tasks: tasks as u32, ranks: ranks as u32 };
        board.participate(crew, Offer { work, deal, subnormals: Subnormals::of_this_thread() }, 0);
        board.holder.is_present.store(false, Release);
    }
}

impl Board {
    pub fn new(workers: usize, first_worker: usize) -> Board {
        let seats = (0..=workers).map(|_| Seat::default()).collect();
        Board { seats, first_worker, holder: Holder::default() }
    }

    pub fn hold(&self) -> Option<HeldBoard<'_>> {
        let is_present = &self.holder.is_present;
        (!is_present.load(Relaxed) && !is_present.swap(true, Acquire)).then_some(HeldBoard(self))
    }

    pub fn has_offer_for(&self, worker: usize) -> bool {
        self.seats[self.rank_of(worker)].state.load(SeqCst) == OFFERED
    }

    /// Takes part in the job that `worker` has been offered, if the offer still stands.
    pub fn accept(&self, crew: &Crew, worker: usize) {
        let rank = self.rank_of(worker);
        let seat = &self.seats[rank];
        // This line and the seat's both come from another core, and can travel at once.
        prefetch(seat.captures.load(Relaxed));
        if seat.state.compare_exchange(OFFERED, WORKING, Acquire, Relaxed).is_ok() {
            // SAFETY: nobody writes the offer while the seat is WORKING.
            let offer = unsafe { *seat.offer.get() }.expect("it is written before the state");
            let _mode = offer.subnormals.enter();
            self.participate(crew, offer, rank);
            seat.state.store(IDLE, Release);
        }
    }

    /// One rank's part of a job. A panic aborts, since other threads borrow the caller's stack.
    fn participate(&self, crew: &Crew, offer: Offer, rank: usize) {
        struct AbortOnUnwind;
        impl Drop for AbortOnUnwind {
            fn drop(&mut self) {
                process::abort();
            }
        }
        let guard = AbortOnUnwind;
        let first_child = CHILDREN * rank + 1;
        let children = first_child..(first_child + CHILDREN).min(offer.deal.ranks as usize);
        for child in children.clone() {
            let seat = &self.seats[child];
            // SAFETY: we are the parent, and the last job left the seat IDLE.
            unsafe { *seat.offer.get() = Some(offer) };
            seat.captures.store(ptr::from_ref(offer.work).cast_mut().cast(), Relaxed);
            seat.state.store(OFFERED, SeqCst);
            crew.wake(self.worker_of(child));
        }
        (offer.work)(Tasks::shared(offer.deal, &self.seats, rank));
        for Seat { state, .. } in children.map(|child| &self.seats[child]) {
            while !poll(|| match state.load(Acquire) {
                OFFERED => state.compare_exchange(OFFERED, IDLE, Relaxed, Relaxed).is_ok(),
                other => other == IDLE,
            }) {
                thread::yield_now();
            }
        }
        mem::forget(guard);
    }

    fn rank_of(&self, worker: usize) -> usize {
        let workers = self.seats.len() - 1;
        1 + if worker < self.first_worker { worker + workers } else { worker } - self.first_worker
    }

    fn worker_of(&self, rank: usize) -> usize {
        let worker = self.first_worker + rank - 1;
        worker.checked_sub(self.seats.len() - 1).unwrap_or(worker)
    }
}
