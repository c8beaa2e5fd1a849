//! Deals devices to threads.
//!
//! Each thread has a lane of neighbouring devices, which it resumes in turn, so that their data
//! stays in its cache. It turns to another lane only if that has no thread, or its own has been
//! idle for a while. So a run needs no thread but the caller's.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};
use std::{hint, thread};

use corosensei::Coroutine;
use corosensei::stack::DefaultStack;

use super::Pause;
use crate::{Pool, Subnormals};

/// About what it costs to move a device's data to another core.
const PATIENCE: Duration = Duration::from_micros(30);
/// After this, an idle thread naps between its rounds, for a share of the time that it has waited.
const DROWSY: Duration = Duration::from_millis(2);
const LONGEST_NAP: Duration = Duration::from_millis(1);

pub type Fiber<'s> = Coroutine<(), Pause, (), &'s mut DefaultStack>;

pub struct Lanes<'s> {
    slots: Box<[Slot<'s>]>,
    /// For each lane, whether its thread has come.
    is_served: Box<[AtomicBool]>,
    unfinished: AtomicUsize,
    is_stuck: &'s AtomicBool,
}

#[repr(align(128))]
struct Slot<'s>(Mutex<Fiber<'s>>);

// SAFETY: a fiber's job may be sent, and it pauses only in an exchange, where it holds no lock and
// nothing of its thread's.
unsafe impl Sync for Slot<'_> {}

impl<'s> Lanes<'s> {
    pub fn new(
        fibers: impl Iterator<Item = Fiber<'s>>,
        threads: usize,
        is_stuck: &'s AtomicBool,
    ) -> Self {
        let slots: Box<[_]> = fibers.map(|fiber| Slot(fiber.into())).collect();
        let is_served = (0..threads.min(slots.len())).map(|_| false.into()).collect();
        Self { unfinished: slots.len().into(), slots, is_served, is_stuck }
    }

    /// Runs every fiber to its end.
    pub fn run(self, pool: &Pool, on_each_thread: &(dyn Fn(&dyn Fn()) + Sync)) {
        let lanes = self.is_served.len();
        pool.run(lanes, lanes, |tasks| {
            let lane = tasks.thread;
            on_each_thread(&|| self.serve(lane));
            tasks.for_each(drop);
        });
    }

    fn serve(&self, own: usize) {
        let _mode = Subnormals::of_this_thread().enter();
        let (lanes, mut idle_since) = (self.is_served.len(), None::<Instant>);
        self.is_served.iter().skip(own).take(1).for_each(|flag| flag.store(true, Relaxed));
        while self.unfinished.load(Acquire) > 0 {
            let idle = idle_since.map_or(Duration::ZERO, |since| since.elapsed());
            let is_ours = |&lane: &usize| {
                lane == own || idle > PATIENCE || !self.is_served[lane].load(Relaxed)
            };
            if (own..lanes).chain(0..own).filter(is_ours).any(|lane| self.round(lane)) {
                idle_since = None;
                continue;
            }
            idle_since.get_or_insert_with(Instant::now);
            if idle > DROWSY {
                if own == 0 && self.is_deadlocked() {
                    self.is_stuck.store(true, Release);
                }
                thread::sleep((idle / 64).min(LONGEST_NAP));
            } else if idle > PATIENCE {
                thread::yield_now();
            } else {
                hint::spin_loop();
            }
        }
    }

    /// Resumes each device of a lane that no other thread has. Says whether any got further.
    fn round(&self, lane: usize) -> bool {
        let first = |lane: usize| lane * self.slots.len() / self.is_served.len();
        let free = self.slots[first(lane)..first(lane + 1)].iter().map(|slot| slot.0.try_lock());
        let pauses = free.flatten().map(|mut fiber| self.resume(&mut fiber));
        pauses.filter(|&pause| pause == Pause::Advanced).count() > 0
    }

    fn resume(&self, fiber: &mut Fiber<'s>) -> Pause {
        if fiber.done() {
            return Pause::Waiting;
        }
        fiber.resume(()).as_yield().unwrap_or_else(|| {
            self.unfinished.fetch_sub(1, Release);
            Pause::Advanced
        })
    }

    /// While this thread holds every device, only they can change what they wait for.
    fn is_deadlocked(&self) -> bool {
        let all: Option<Vec<MutexGuard<'_, Fiber<'s>>>> =
            self.slots.iter().map(|slot| slot.0.try_lock().ok()).collect();
        all.is_some_and(|mut all| all.iter_mut().all(|fiber| self.resume(fiber) == Pause::Waiting))
    }
}
