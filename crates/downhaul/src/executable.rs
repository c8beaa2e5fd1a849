//! A compiled program.

use std::fmt;

use downhaul_tensor::Tensor;

use crate::engine::{self, Program};
use crate::entry::Entry;
use crate::{Module, Options, Result, Signature, signature};

/// One function of a module, ready to run. It may run on several threads at once.
pub struct Executable {
    signature: Signature,
    program: Box<dyn Program>,
}

impl Module {
    /// Prepares the entry function to be run.
    ///
    /// Fails if a weight is missing, a shape stays unknown, or the engine cannot run some op.
    pub fn compile(&self, options: &Options) -> Result<Executable> {
        let entry = Entry::prepare(self, options)?;
        let signature = Signature::of(entry.function())?;
        Ok(Executable { signature, program: engine::compile(entry, options)? })
    }
}

impl Executable {
    /// The inputs that a run takes and the outputs that it returns.
    pub fn signature(&self) -> &Signature {
        &self.signature
    }

    /// Runs the program and returns its outputs.
    pub fn run(&self, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        let mut outputs = self.allocate_outputs()?;
        self.run_into(inputs, &mut outputs)?;
        Ok(outputs)
    }

    /// Runs the program and overwrites `outputs`, which must have the signature's types.
    ///
    /// An output's memory is reused unless a clone of the tensor shares it. After an error, what
    /// the outputs hold is unspecified.
    pub fn run_into(&self, inputs: &[Tensor], outputs: &mut [Tensor]) -> Result<()> {
        self.check(inputs, outputs)?;
        self.program.run(inputs, outputs)
    }

    /// Like [`run_into`](Self::run_into), but may update an input in place and make it an output,
    /// where the program would otherwise begin by copying it.
    ///
    /// Afterwards the values of the inputs are unspecified, except of those that a clone shares.
    pub fn run_reusing(&self, inputs: &mut [Tensor], outputs: &mut [Tensor]) -> Result<()> {
        self.check(inputs, outputs)?;
        self.program.run_reusing(inputs, outputs)
    }

    fn check(&self, inputs: &[Tensor], outputs: &[Tensor]) -> Result<()> {
        signature::check("input", self.signature.inputs(), inputs)?;
        signature::check("output", self.signature.outputs(), outputs)?;
        Ok(inputs.iter().try_for_each(Tensor::validate)?)
    }

    /// A tensor for each output, to pass to [`run_into`](Self::run_into).
    pub fn allocate_outputs(&self) -> Result<Vec<Tensor>> {
        let zeroed =
            self.signature.outputs().iter().map(|output| Tensor::zeroed(output.ty().clone()));
        Ok(zeroed.collect::<Result<_, _>>()?)
    }
}

impl fmt::Debug for Executable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Executable").field("signature", &self.signature).finish_non_exhaustive()
    }
}
