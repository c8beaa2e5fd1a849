//! A fork copies only its own thread, so a lock that another one held is never released. The child
//! of a process that was busy therefore refuses work, where it might otherwise hang.

use std::cell::Cell;
use std::sync::Once;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use crate::error::{Code, Error, Result};

/// The calls under way that may take a lock, in all threads and in this one.
static ALL: AtomicUsize = AtomicUsize::new(0);
thread_local!(static OWN: Cell<usize> = const { Cell::new(0) });

static WAS_CUT_OFF: AtomicBool = AtomicBool::new(false);

pub fn watch() {
    extern "C" fn in_the_child() {
        WAS_CUT_OFF.fetch_or(ALL.load(SeqCst) > OWN.get(), Relaxed);
    }
    static WATCHING: Once = Once::new();
    // SAFETY: the handler takes no lock and allocates nothing.
    WATCHING.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(in_the_child)) });
}

/// Marks a call that may take a lock, until it is dropped.
pub struct Busy(());

impl Busy {
    pub fn new() -> Result<Self> {
        if WAS_CUT_OFF.load(Relaxed) {
            let message = "this process was forked while another thread was using downhaul, which \
                           cannot go on in it; start processes with the method `spawn` or `forkserver`";
            return Err(Error::new(Code::FailedPrecondition, message));
        }
        ALL.fetch_add(1, SeqCst);
        OWN.set(OWN.get() + 1);
        Ok(Self(()))
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        OWN.set(OWN.get() - 1);
        ALL.fetch_sub(1, SeqCst);
    }
}
