//! The reference engine: a specialised function, which is interpreted op by op.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use downhaul_compiler::specialize::Entry;
use downhaul_reference::{self as reference, Settings};
use downhaul_runtime::RunError;
use downhaul_tensor::Tensor;

use crate::{Error, Result};

pub(crate) struct Interpreted {
    entry: Entry,
    settings: Settings,
}

impl Interpreted {
    /// Fails if the engine cannot run some op.
    pub fn new(entry: Entry, settings: Settings) -> Result<Self> {
        reference::check_supported(entry.function(), &settings.handlers)?;
        Ok(Self { entry, settings })
    }

    /// The caller has checked the inputs against the signature.
    pub fn run(&self, inputs: &[Tensor], stop: &AtomicBool) -> Result<Vec<Tensor>> {
        let go_on = || match stop.load(Relaxed) {
            true => Err(Error::new("interrupted", RunError::Interrupted.to_string())),
            false => Ok(()),
        };
        go_on()?;
        let results = reference::run(self.entry.function(), inputs, &self.settings)?;
        go_on().map(|()| results)
    }
}
