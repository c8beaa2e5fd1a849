//! Events. A call that fails returns its error at once, so only an interrupted run has one that fails.
//!
//! All have happened by the time that the caller sees them, except the one that says when a
//! borrowed host array is no longer needed.

use std::ffi::c_void;
use std::ptr;
use std::sync::{Arc, Condvar, LazyLock, Mutex};

use crate::abi::{In, Out, Plain};
use crate::error::{Error, Result};
use crate::lock;

pub struct Event {
    /// `None` once the event has happened.
    listeners: Mutex<Option<Vec<Listener>>>,
    happened: Condvar,
    was_interrupted: bool,
}

/// The caller's share of an event.
#[repr(transparent)]
pub struct Shared(*const Event);

impl Plain for Shared {}

/// Makes its event happen when it is dropped.
pub struct Trigger(Arc<Event>);

type Callback = unsafe extern "C" fn(*mut Error, *mut c_void);

struct Listener(Callback, *mut c_void);

// SAFETY: PJRT lets a callback run on any thread.
unsafe impl Send for Listener {}

impl Event {
    pub fn past() -> Shared {
        static PAST: LazyLock<Arc<Event>> = LazyLock::new(|| Event::new(None, false));
        Shared(Arc::into_raw(Arc::clone(&PAST)))
    }

    pub fn future() -> (Shared, Trigger) {
        let event = Self::new(Some(Vec::new()), false);
        (Shared(Arc::into_raw(Arc::clone(&event))), Trigger(event))
    }

    pub fn interrupted() -> Shared {
        Shared(Arc::into_raw(Self::new(None, true)))
    }

    fn new(listeners: Option<Vec<Listener>>, was_interrupted: bool) -> Arc<Self> {
        Arc::new(Self {
            listeners: Mutex::new(listeners),
            happened: Condvar::new(),
            was_interrupted,
        })
    }

    fn outcome(&self) -> Result<()> {
        if self.was_interrupted { Err(Error::interrupted()) } else { Ok(()) }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        if !self.0.is_null() {
            // SAFETY: the pointer came from `Arc::into_raw`, and stands for one count.
            drop(unsafe { Arc::from_raw(self.0) });
        }
    }
}

impl Drop for Trigger {
    fn drop(&mut self) {
        let listeners = lock(&self.0.listeners).take();
        self.0.happened.notify_all();
        listeners.into_iter().flatten().for_each(|listener| listener.notify(Ok(())));
    }
}

impl Listener {
    fn notify(self, outcome: Result<()>) {
        // SAFETY: the callback came with this argument, and is called once.
        unsafe { self.0(outcome.err().map_or(ptr::null_mut(), Box::into_raw), self.1) }
    }
}

pub fn destroy(_: In<Shared>) {}

pub fn is_ready(event: &Event, is_ready: Out<bool>) {
    is_ready.set(lock(&event.listeners).is_none());
}

pub fn wait(event: &Event) -> Result<()> {
    drop(event.happened.wait_while(lock(&event.listeners), |listeners| listeners.is_some()));
    event.outcome()
}

pub fn on_ready(
    event: &Event,
    In(callback): In<Option<Callback>>,
    In(argument): In<*mut c_void>,
) -> Result<()> {
    let callback = callback.ok_or_else(|| Error::invalid("an event's callback is null"))?;
    let listener = Listener(callback, argument);
    if let Some(listeners) = &mut *lock(&event.listeners) {
        listeners.push(listener);
        return Ok(());
    }
    listener.notify(event.outcome());
    Ok(())
}
