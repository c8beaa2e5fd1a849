//! The two things that stop a run: Ctrl-C, and `RunOptions.terminate`.

use std::ffi::c_int;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::{mem, ptr};

use pyo3::prelude::*;

/// A switch that stops every run that watches it, for as long as it is on.
#[pyclass(frozen, module = "downhaul._native")]
#[derive(Default)]
pub struct Stop(Mutex<Watchers>);

#[derive(Default)]
struct Watchers {
    is_on: bool,
    /// Each run has a flag of its own, which stays set even if the switch is turned off again.
    flags: Vec<Arc<AtomicBool>>,
}

#[pymethods]
impl Stop {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    #[getter]
    fn is_on(&self) -> bool {
        self.watchers().is_on
    }

    fn turn(&self, on: bool) {
        let mut watchers = self.watchers();
        watchers.is_on = on;
        watchers.flags.iter().for_each(|flag| _ = flag.fetch_or(on, SeqCst));
    }
}

impl Stop {
    fn watchers(&self) -> MutexGuard<'_, Watchers> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The flag of the run on Python's main thread, which alone handles signals.
static MAIN_FLAG: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
static WAS_SIGNALLED: AtomicBool = AtomicBool::new(false);
/// The handler that ours stands in front of.
static NEXT_HANDLER: AtomicUsize = AtomicUsize::new(0);

/// Sets the flag of one run when there is reason to, until it is dropped.
pub struct Watch<'a> {
    pub flag: Arc<AtomicBool>,
    switch: Option<&'a Stop>,
    /// What SIGINT did before.
    replaced: Option<libc::sigaction>,
}

impl<'a> Watch<'a> {
    pub fn new(switch: Option<&'a Stop>, is_main_thread: bool) -> Self {
        let flag = if is_main_thread { Arc::clone(&MAIN_FLAG) } else { Arc::default() };
        flag.store(false, SeqCst);
        if let Some(mut watchers) = switch.map(Stop::watchers) {
            flag.store(watchers.is_on, SeqCst);
            watchers.flags.push(Arc::clone(&flag));
        }
        Self { flag, switch, replaced: is_main_thread.then(intercept).flatten() }
    }

    pub fn was_signalled(&self) -> bool {
        self.replaced.is_some() && WAS_SIGNALLED.load(SeqCst)
    }
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        if let Some(mut watchers) = self.switch.map(Stop::watchers) {
            watchers.flags.retain(|flag| !Arc::ptr_eq(flag, &self.flag));
        }
        if let Some(action) = &self.replaced {
            // SAFETY: this is the action that the system gave us.
            unsafe { libc::sigaction(libc::SIGINT, action, ptr::null_mut()) };
        }
    }
}

/// Python's handler only notes a signal for later, so ours goes in front of it. A signal that is
/// ignored, that kills, or that has a handler of another kind than Python's is left alone.
fn intercept() -> Option<libc::sigaction> {
    extern "C" fn handle(signal: c_int) {
        WAS_SIGNALLED.store(true, SeqCst);
        // SAFETY: `intercept` has stored a handler that takes one argument.
        let next =
            unsafe { mem::transmute::<usize, extern "C" fn(c_int)>(NEXT_HANDLER.load(SeqCst)) };
        next(signal);
        MAIN_FLAG.store(true, SeqCst);
    }
    // SAFETY: zeros are a valid action, and our handler uses only atomics that exist already.
    unsafe {
        let mut before: libc::sigaction = mem::zeroed();
        if libc::sigaction(libc::SIGINT, ptr::null(), &mut before) != 0
            || [libc::SIG_DFL, libc::SIG_IGN].contains(&before.sa_sigaction)
            || before.sa_flags & libc::SA_SIGINFO != 0
        {
            return None;
        }
        WAS_SIGNALLED.store(false, SeqCst);
        NEXT_HANDLER.store(before.sa_sigaction, SeqCst);
        let ours = libc::sigaction { sa_sigaction: handle as *const () as usize, ..before };
        (libc::sigaction(libc::SIGINT, &ours, ptr::null_mut()) == 0).then_some(before)
    }
}
