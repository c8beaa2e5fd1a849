//! Runs one program as several devices, which exchange tensors.
//!
//! A device is a fiber: a stack of its own, which any thread of the pool may resume. One that waits
//! for another hands its thread to the next, so more devices than threads cost no system calls.
//!
//! - [`lanes`] deals the fibers to the threads, and finds a deadlock.
//! - [`exchange`] is the one routine that all collectives are made of.

mod exchange;
mod lanes;

use std::cell::Cell;
use std::mem;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, Yielder};

use self::exchange::Offer;
pub use self::exchange::{DEVICE, EXCHANGE, Exchange, Party};
pub(crate) use self::exchange::{plan, validate};
use self::lanes::Lanes;
use crate::pool::STACK_BYTES;
use crate::{Pool, RunError, Subnormals};

/// Each takes a stack, and a flag for every other.
pub const MAX_DEVICES: usize = 4096;

/// Carries bytes to and from the devices of other processes. Between two devices, messages keep
/// their order. No method waits.
pub trait Network: Sync {
    fn send(&self, from: usize, to: usize, message: &[u8]) -> Result<(), String>;

    /// Whether all that a device has sent is on its way for good.
    fn has_sent(&self, from: usize) -> Result<bool, String>;

    /// Fills `room` with the next message, and says so, if that has arrived.
    fn receive(&self, from: usize, to: usize, room: &mut [u8]) -> Result<bool, String>;
}

/// The part of a run that this process makes.
#[derive(Clone, Copy)]
pub struct Team<'a> {
    /// The numbers of its devices, in ascending order.
    pub devices: &'a [usize],
    /// The way to the others, if there are any.
    pub network: Option<&'a dyn Network>,
    /// Each thread does its share of the run inside a call of this.
    pub on_each_thread: &'a (dyn Fn(&dyn Fn()) + Sync),
}

/// One device, during a run.
pub struct Device<'a> {
    /// Its position in [`Team::devices`].
    seat: usize,
    shared: &'a Shared<'a>,
    yielder: &'a Yielder<(), Pause>,
    /// Whether it has got anywhere since it last paused.
    has_advanced: Cell<bool>,
    /// Whether it has failed only because another did.
    was_let_down: Cell<bool>,
}

struct Shared<'a> {
    team: Team<'a>,
    /// What the devices' kernels run on.
    pool: &'a Pool,
    offers: Box<[Offer]>,
    has_failed: AtomicBool,
    is_stuck: AtomicBool,
}

/// Why a device has handed its thread back.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Pause {
    /// It has got further, and now waits.
    Advanced,
    /// It still waits, for devices of this process only.
    Waiting,
    /// It still waits for the network.
    Listening,
}

/// Stacks that runs borrow in turn.
#[derive(Default)]
pub(crate) struct Stacks(Vec<DefaultStack>);

impl<'a> Team<'a> {
    /// All of a program's devices, in one process.
    pub fn local(devices: &'a [usize]) -> Self {
        Self { devices, network: None, on_each_thread: &|work| work() }
    }

    /// Does each of `jobs` as the device in the same position. If several fail, the error is the
    /// first that no other has caused. The outer one is the team's own.
    pub fn run<E: Send>(
        self,
        pool: &Pool,
        jobs: impl Iterator<Item = impl FnOnce(&Device<'_>) -> Result<(), E> + Send>,
    ) -> Result<Result<(), E>, RunError> {
        pool.check_started()?;
        let (count, mut stacks) = (self.devices.len(), pool.stacks.borrow());
        while stacks.0.len() < count {
            let (bytes, purpose) = (STACK_BYTES, "a device's stack");
            let stack = DefaultStack::new(bytes);
            stacks.0.push(stack.map_err(|cause| RunError::Allocation { bytes, purpose, cause })?);
        }
        let shared = Shared {
            team: self,
            // With a device for every thread, there is nobody to share a kernel with.
            pool: if count < pool.threads() { pool } else { pool.alone() },
            offers: (0..count).map(|_| Offer::new(count)).collect(),
            has_failed: false.into(),
            is_stuck: false.into(),
        };
        let mut failures = Vec::from_iter((0..count).map(|_| None));
        let members = jobs.zip(&mut failures).zip(&mut stacks.0).enumerate();
        let fibers = members.map(|(seat, ((job, failure), stack))| {
            let shared = &shared;
            let life = move |yielder: &Yielder<(), Pause>, ()| {
                let (has_advanced, was_let_down) = (true.into(), false.into());
                let device = Device { seat, shared, yielder, has_advanced, was_let_down };
                if let Err(error) = job(&device) {
                    *failure = Some((device.was_let_down.get(), error));
                    shared.has_failed.store(true, Release);
                }
            };
            // SAFETY: every fiber ends before this function does.
            unsafe { Coroutine::with_stack_unchecked(stack, life) }
        });
        Lanes::new(fibers, pool.threads(), &shared.is_stuck).run(pool, self.on_each_thread);
        let cause = failures.into_iter().flatten().min_by_key(|&(was_let_down, _)| was_let_down);
        Ok(cause.map_or(Ok(()), |(_, error)| Err(error)))
    }
}

impl<'a> Device<'a> {
    /// What its run must use.
    pub fn pool(&self) -> &'a Pool {
        self.shared.pool
    }

    fn number(&self) -> usize {
        self.shared.team.devices[self.seat]
    }

    /// Lets other devices run. It may come back on another thread.
    fn pause(&self, why: Pause, stop: &AtomicBool) -> Result<(), RunError> {
        let why = if self.has_advanced.take() { Pause::Advanced } else { why };
        let subnormals = Subnormals::of_this_thread();
        self.yielder.suspend(why);
        // The lane gives its thread's own mode back.
        mem::forget(subnormals.enter());
        let number = self.number();
        if stop.load(Acquire) {
            Err(RunError::Interrupted)
        } else if self.shared.has_failed.load(Acquire) {
            self.was_let_down.set(true);
            Err(RunError::Devices(format!("device {number} waits for one that has failed")))
        } else if self.shared.is_stuck.load(Acquire) {
            let problem = "waits in a collective that the others of its group never reach";
            Err(RunError::Devices(format!("device {number} {problem}")))
        } else {
            Ok(())
        }
    }

    /// Does `work` on the thread's own stack, as a handler's interpreter may insist on.
    pub(crate) fn off_its_stack<T>(&self, work: impl FnOnce() -> T) -> T {
        struct SameThread<F>(F);
        // SAFETY: only the stack changes.
        unsafe impl<F> Send for SameThread<F> {}
        let work = SameThread(work);
        self.yielder.on_parent_stack(move || { work }.0())
    }
}
