//! The seam between the library and what runs a program.

use downhaul_tensor::Tensor;

use crate::entry::Entry;
use crate::native::Native;
use crate::{Engine, Options, Result};

/// An entry function that is ready to run, from several threads at once.
pub(crate) trait Program: Send + Sync {
    /// The caller has checked both lists against the function's signature. What the outputs held
    /// before means nothing.
    fn run(&self, inputs: &[Tensor], outputs: &mut [Tensor]) -> Result<()>;

    /// The same, but an input that nothing shares may trade places with an output.
    fn run_reusing(&self, inputs: &mut [Tensor], outputs: &mut [Tensor]) -> Result<()> {
        self.run(inputs, outputs)
    }
}

pub(crate) fn compile(entry: Entry, options: &Options) -> Result<Box<dyn Program>> {
    match options.engine {
        Engine::Native => Ok(Box::new(Native::compile(&entry, options.threads)?)),
        Engine::Reference => {
            downhaul_reference::check_supported(entry.function(), &entry.settings.handlers)?;
            Ok(Box::new(Interpreted(entry)))
        }
    }
}

struct Interpreted(Entry);

impl Program for Interpreted {
    fn run(&self, inputs: &[Tensor], outputs: &mut [Tensor]) -> Result<()> {
        let results = downhaul_reference::run(self.0.function(), inputs, &self.0.settings)?;
        for (output, result) in outputs.iter_mut().zip(results) {
            output.bytes_mut().copy_from_slice(result.bytes());
        }
        Ok(())
    }
}
