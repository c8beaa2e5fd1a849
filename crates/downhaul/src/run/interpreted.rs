//! The reference engine: a specialised function, which is interpreted op by op.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use downhaul_compiler::specialize::Entry;
use downhaul_compiler::{Compiled, partition};
use downhaul_ir as ir;
use downhaul_reference::{self as reference, Settings};
use downhaul_runtime::RunError;
use downhaul_tensor::Tensor;

use super::Share;
use crate::{Error, Result, Signature};

pub(crate) struct Interpreted {
    /// Of one device.
    entry: Entry,
    settings: Settings,
}

impl Interpreted {
    /// Fails if the engine cannot run some op.
    pub fn new(entry: &Entry, settings: Settings) -> Result<(Signature, Self)> {
        let (mut entry, mut signature) = (entry.clone(), entry.signature()?);
        if signature.devices > 1 {
            let whole = Compiled { signature, module: ir::Module::clone(entry.module()) };
            let Compiled { signature: tiled, module } = partition(whole, false)?;
            entry = Entry::find(Arc::new(ir::verify(module)?), Some(&tiled.name))?;
            signature = tiled;
        }
        reference::check_supported(entry.function(), &settings.handlers)?;
        Ok((signature.into(), Self { entry, settings }))
    }

    /// The caller has checked the inputs against the signature.
    pub fn run(&self, inputs: &[Tensor], stop: &AtomicBool) -> Result<Vec<Tensor>> {
        unless(stop, || reference::run(self.entry.function(), inputs, &self.settings))
    }

    /// The same, with a share for each device.
    pub fn run_shares(&self, shares: &mut [Share], stop: &AtomicBool) -> Result<()> {
        let inputs = Vec::from_iter(shares.iter().map(|share| share.inputs.clone()));
        let (function, grid) = (self.entry.function(), [1, shares.len()]);
        let results =
            unless(stop, || reference::run_on_grid(function, grid, &inputs, &self.settings))?;
        shares.iter_mut().zip(results).for_each(|(share, outputs)| share.outputs = outputs);
        Ok(())
    }
}

fn unless<T>(stop: &AtomicBool, run: impl FnOnce() -> Result<T, ir::Diagnostic>) -> Result<T> {
    let go_on = || match stop.load(Relaxed) {
        true => Err(Error::new("interrupted", RunError::Interrupted.to_string())),
        false => Ok(()),
    };
    go_on()?;
    let results = run()?;
    go_on().map(|()| results)
}
