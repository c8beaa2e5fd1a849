//! The two things that stop a run: Ctrl-C, and `RunOptions.terminate`.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pyo3::prelude::*;

use crate::signals::{Handlers, Interruption};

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

/// Sets the flag of one run when there is reason to, until it is dropped.
pub struct Watch<'a> {
    pub flag: Arc<AtomicBool>,
    switch: Option<&'a Stop>,
    interruption: Option<Interruption>,
}

impl<'a> Watch<'a> {
    pub fn new(switch: Option<&'a Stop>) -> Self {
        let interruption = Interruption::watch(Handlers::Any);
        let flag =
            interruption.as_ref().map_or_else(Arc::default, |watched| Arc::clone(&watched.flag));
        if let Some(mut watchers) = switch.map(Stop::watchers) {
            flag.fetch_or(watchers.is_on, SeqCst);
            watchers.flags.push(Arc::clone(&flag));
        }
        Self { flag, switch, interruption }
    }

    pub fn was_signalled(&self) -> bool {
        self.interruption.as_ref().is_some_and(Interruption::was_signalled)
    }
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        if let Some(mut watchers) = self.switch.map(Stop::watchers) {
            watchers.flags.retain(|flag| !Arc::ptr_eq(flag, &self.flag));
        }
    }
}
