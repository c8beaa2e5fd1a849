//! Turns LLVM's fatal errors into ordinary ones.
//!
//! LLVM ends the process when its handler returns, and cannot be unwound through. So it works on a
//! thread of its own, which the handler parks for good, with everything that the work owns.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::ffi::CStr;
use std::sync::mpsc::{self, Sender};
use std::{panic, thread};

use crate::Error;
use crate::api::Text;

/// As much as a main thread has, which is what LLVM's recursion is tested with.
const STACK_BYTES: usize = 8 << 20;

thread_local! {
    /// Where this thread reports a fatal error, if another one waits for it.
    static WAITER: Cell<Option<Sender<String>>> = const { Cell::new(None) };
}

/// Runs `work`, which calls LLVM, and waits until it returns or LLVM gives up.
pub fn survive<T, W>(work: W) -> Result<T, Error>
where
    T: Send + 'static,
    W: FnOnce() -> Result<T, Error> + Send + 'static,
{
    let (give_work, given) = mpsc::channel::<W>();
    let (report, reported) = mpsc::channel();
    let builder = thread::Builder::new().name("downhaul-llvm".into()).stack_size(STACK_BYTES);
    let worker = builder.spawn(move || {
        WAITER.set(Some(report));
        given.recv().expect("a thread that starts is given the work")()
    });
    // A process that may start no thread still compiles, without the protection.
    let Ok(worker) = worker else { return work() };
    give_work.send(work).expect("the thread waits for its work");
    match reported.recv() {
        Ok(message) => Err(Error::Refused { step: "compile the program", message }),
        // The sender has gone with its thread.
        Err(_) => worker.join().unwrap_or_else(|payload| panic::resume_unwind(payload)),
    }
}

/// LLVM's handler of fatal errors.
///
/// # Safety
/// `reason` is a C string.
pub unsafe extern "C" fn handle(reason: Text) {
    // SAFETY: guaranteed by the caller.
    let reason = unsafe { CStr::from_ptr(reason) }.to_string_lossy().trim_end().to_owned();
    let Some(waiter) = WAITER.take() else {
        eprintln!("error: LLVM could not compile the program: {reason}");
        // SAFETY: skipping exit handlers keeps LLVM's from running under our other threads.
        unsafe { libc::_exit(1) }
    };
    _ = waiter.send(reason);
    loop {
        thread::park();
    }
}
