//! Lets Ctrl-C stop a run on Python's main thread, which alone handles signals.
//!
//! Python's handler only notes a signal for later, so ours stands in front of it. It stays there
//! until `signal.signal` puts Python's back.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, LazyLock};
use std::{mem, ptr};

use pyo3::prelude::*;

static FLAG: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
/// Whether a signal sets the flag.
static IS_ARMED: AtomicBool = AtomicBool::new(false);
static WAS_SIGNALLED: AtomicBool = AtomicBool::new(false);
/// The handler that ours stands in front of.
static NEXT_HANDLER: AtomicUsize = AtomicUsize::new(0);
/// Whether Python will answer a signal with `KeyboardInterrupt`.
static RAISES: AtomicBool = AtomicBool::new(false);

thread_local! {
    // SAFETY: the calls have no preconditions. The wheel's glibc, 2.28, has no `gettid`.
    static IS_MAIN: bool = unsafe { libc::syscall(libc::SYS_gettid) == i64::from(libc::getpid()) };
    /// A run's callback may start another.
    static DEPTH: Cell<usize> = const { Cell::new(0) };
}

/// Which handlers a run gives way to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Handlers {
    /// The run can be made again, if the handler raises nothing.
    Any,
    /// Only Python's default, which is certain to raise.
    Default,
}

/// While it lives, Ctrl-C sets its flag.
pub struct Interruption {
    pub flag: Arc<AtomicBool>,
}

impl Interruption {
    /// `None` where no signal could stop this thread.
    pub fn watch(handlers: Handlers) -> Option<Self> {
        if !IS_MAIN.with(|&is_main| is_main) || (DEPTH.get() == 0 && !arm(handlers)) {
            return None;
        }
        DEPTH.set(DEPTH.get() + 1);
        Some(Self { flag: Arc::clone(&FLAG) })
    }

    pub fn was_signalled(&self) -> bool {
        WAS_SIGNALLED.load(SeqCst)
    }
}

impl Drop for Interruption {
    fn drop(&mut self) {
        DEPTH.set(DEPTH.get() - 1);
        IS_ARMED.store(DEPTH.get() > 0, SeqCst);
    }
}

fn arm(handlers: Handlers) -> bool {
    FLAG.store(false, SeqCst);
    WAS_SIGNALLED.store(false, SeqCst);
    let is_armed = intercept() && (handlers == Handlers::Any || RAISES.load(SeqCst));
    IS_ARMED.store(is_armed, SeqCst);
    is_armed
}

/// A signal that is ignored, that kills, or that has a handler of another kind than Python's is left
/// alone. So is a handler that came after ours, since it may call ours.
fn intercept() -> bool {
    extern "C" fn handle(signal: c_int) {
        // SAFETY: `intercept` has stored a handler that takes one argument.
        let next =
            unsafe { mem::transmute::<usize, extern "C" fn(c_int)>(NEXT_HANDLER.load(SeqCst)) };
        next(signal);
        if IS_ARMED.load(SeqCst) {
            WAS_SIGNALLED.store(true, SeqCst);
            FLAG.store(true, SeqCst);
        }
    }
    let ours = handle as *const () as usize;
    // SAFETY: zeros are a valid action, and our handler uses only atomics that exist already.
    unsafe {
        let mut current: libc::sigaction = mem::zeroed();
        libc::sigaction(libc::SIGINT, ptr::null(), &mut current);
        if current.sa_sigaction == ours {
            return true;
        }
        if [libc::SIG_DFL, libc::SIG_IGN].contains(&current.sa_sigaction)
            || current.sa_flags & libc::SA_SIGINFO != 0
            || ![0, current.sa_sigaction].contains(&NEXT_HANDLER.load(SeqCst))
        {
            return false;
        }
        NEXT_HANDLER.store(current.sa_sigaction, SeqCst);
        RAISES.store(crate::attach(has_default_handler).unwrap_or(false), SeqCst);
        libc::sigaction(
            libc::SIGINT,
            &libc::sigaction { sa_sigaction: ours, ..current },
            ptr::null_mut(),
        ) == 0
    }
}

/// Asks the module that is written in C: Python code would run a pending handler, and lose its exception.
fn has_default_handler(py: Python<'_>) -> PyResult<bool> {
    let signal = py.import("_signal")?;
    Ok(signal
        .call_method1("getsignal", (libc::SIGINT,))?
        .is(signal.getattr("default_int_handler")?))
}
