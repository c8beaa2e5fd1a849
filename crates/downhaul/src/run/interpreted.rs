//! The reference engine: a specialised function, which is interpreted op by op.

use downhaul_compiler::specialize::Entry;
use downhaul_reference::{self as reference, Settings};
use downhaul_tensor::Tensor;

use crate::Result;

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

    /// The caller has checked both lists against the signature.
    pub fn run<'a>(
        &self,
        inputs: &[Tensor],
        outputs: impl Iterator<Item = &'a mut [u8]>,
    ) -> Result<()> {
        let results = reference::run(self.entry.function(), inputs, &self.settings)?;
        outputs.zip(results).for_each(|(output, result)| output.copy_from_slice(result.bytes()));
        Ok(())
    }
}
