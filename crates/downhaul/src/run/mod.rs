//! A program that is ready to run, on either engine.

mod handlers;
#[cfg(feature = "compiler")]
mod interpreted;
#[cfg(feature = "linalg")]
mod lapack;
mod native;
mod shares;
pub(crate) mod signature;

use std::fmt;
use std::path::Path;
use std::sync::atomic::AtomicBool;

use downhaul_runtime::Team;
use downhaul_tensor::Tensor;

#[cfg(feature = "compiler")]
pub(crate) use self::interpreted::Interpreted;
pub(crate) use self::native::{Arguments, Code, Native};
pub use self::shares::Share;
pub use self::signature::{Parameter, Signature};
use crate::{CompiledProgram, Options, Result};

/// One function of a module, ready to run. It may run on several threads at once.
pub struct Executable {
    signature: Signature,
    /// What one device sees, if there are several.
    parts: Option<Signature>,
    backend: Backend,
}

enum Backend {
    Native(Box<Native>),
    #[cfg(feature = "compiler")]
    Reference(Interpreted),
}

impl Executable {
    /// Loads a compiled program that holds all it needs, with the default options.
    /// [`CompiledProgram`] offers the rest.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        CompiledProgram::open(path)?.load(&Options::new())
    }

    pub(crate) fn native(signature: Signature, native: Native) -> Result<Self> {
        native.check_against(&signature)?;
        Ok(Self::new(signature, Backend::Native(Box::new(native))))
    }

    #[cfg(feature = "compiler")]
    pub(crate) fn interpreted(signature: Signature, interpreted: Interpreted) -> Self {
        Self::new(signature, Backend::Reference(interpreted))
    }

    fn new(signature: Signature, backend: Backend) -> Self {
        Self { parts: (signature.devices() > 1).then(|| signature.of_parts()), signature, backend }
    }

    /// The signature that one device sees.
    pub(crate) fn parts(&self) -> &Signature {
        self.parts.as_ref().unwrap_or(&self.signature)
    }

    /// Runs a team of the program's devices, each on its share.
    pub(crate) fn run_shares(
        &self,
        team: Team<'_>,
        shares: &mut [Share],
        stop: &AtomicBool,
    ) -> Result<()> {
        for Share { inputs, outputs } in &*shares {
            self.parts().check_inputs(inputs)?;
            signature::check("output", self.parts().outputs(), outputs)?;
        }
        match &self.backend {
            Backend::Native(native) => native.run_shares(self.parts(), team, shares, stop),
            #[cfg(feature = "compiler")]
            Backend::Reference(interpreted) => interpreted.run_shares(shares, stop),
        }
    }

    /// Runs all the program's devices, on whole tensors.
    fn run_dealt(
        &self,
        inputs: &[Tensor],
        outputs: &mut [Tensor],
        stop: &AtomicBool,
    ) -> Result<()> {
        let mut shares = self.signature.deal(inputs)?;
        self.run_shares(Team::local(&Vec::from_iter(0..shares.len())), &mut shares, stop)?;
        self.signature.collect(&shares, outputs);
        Ok(())
    }

    /// The inputs that a run takes and the outputs that it returns.
    pub fn signature(&self) -> &Signature {
        &self.signature
    }

    /// The size of the program's object code, without its constants. The reference engine has none.
    pub fn code_bytes(&self) -> usize {
        match &self.backend {
            Backend::Native(native) => native.code_bytes,
            #[cfg(feature = "compiler")]
            Backend::Reference(_) => 0,
        }
    }

    /// Runs the program and returns its outputs.
    pub fn run(&self, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        let mut outputs = self.allocate_outputs()?;
        self.run_into(inputs, &mut outputs)?;
        Ok(outputs)
    }

    /// Runs the program and overwrites `outputs`, which must have the signature's types. An open
    /// dimension of an output may have any size, and gets the one that it turns out to have.
    ///
    /// An output's memory is reused unless it is too small or a clone of the tensor shares it. On
    /// the native engine, only a run of new sizes allocates, or of several devices, or one that is
    /// the first to overlap so many others. After an error, what the outputs hold is unspecified.
    pub fn run_into(&self, inputs: &[Tensor], outputs: &mut [Tensor]) -> Result<()> {
        self.run_until(inputs, outputs, &AtomicBool::new(false))
    }

    /// Like [`run_into`](Self::run_into), but ends early, with the error `interrupted`, if another
    /// thread or a signal handler sets `stop`. It must then stay set until the run has ended.
    ///
    /// Native code looks at it between kernels and on each trip of a loop. The reference engine
    /// looks only at the start and the end.
    pub fn run_until(
        &self,
        inputs: &[Tensor],
        outputs: &mut [Tensor],
        stop: &AtomicBool,
    ) -> Result<()> {
        self.check(inputs, outputs)?;
        match &self.backend {
            _ if self.parts.is_some() => self.run_dealt(inputs, outputs, stop),
            Backend::Native(native) => {
                native.run(Arguments::Tensors { signature: &self.signature, inputs, outputs }, stop)
            }
            #[cfg(feature = "compiler")]
            Backend::Reference(interpreted) => {
                for (output, result) in outputs.iter_mut().zip(interpreted.run(inputs, stop)?) {
                    if output.ty() != result.ty() {
                        output.resize(result.shape())?;
                    }
                    output.bytes_mut().copy_from_slice(result.bytes());
                }
                Ok(())
            }
        }
    }

    /// Like [`run_into`](Self::run_into), but may update an input in place and make it an output,
    /// where the program would otherwise begin by copying it.
    ///
    /// Afterwards the values of the inputs are unspecified, except of those that a clone shares.
    pub fn run_reusing(&self, inputs: &mut [Tensor], outputs: &mut [Tensor]) -> Result<()> {
        self.run_reusing_until(inputs, outputs, &AtomicBool::new(false))
    }

    /// [`run_reusing`](Self::run_reusing), which ends early as [`run_until`](Self::run_until) does.
    pub fn run_reusing_until(
        &self,
        inputs: &mut [Tensor],
        outputs: &mut [Tensor],
        stop: &AtomicBool,
    ) -> Result<()> {
        match &self.backend {
            Backend::Native(native) if self.parts.is_none() => {
                self.check(inputs, outputs)?;
                native.run_reusing(&self.signature, inputs, outputs, stop)
            }
            _ => self.run_until(inputs, outputs, stop),
        }
    }

    fn check(&self, inputs: &[Tensor], outputs: &[Tensor]) -> Result<()> {
        self.signature.check_inputs(inputs)?;
        signature::check("output", self.signature.outputs(), outputs)
    }

    /// Like [`run_into`](Self::run_into), in memory that the caller owns. Each buffer holds the
    /// elements in row-major order, and must have the right length and be aligned for them. No input
    /// or output may have an open dimension.
    ///
    /// ```
    /// # #[cfg(feature = "compiler")] {
    /// # let text = "func.func @main(%x: tensor<3xui8>) -> tensor<3xui8> {
    /// #   %y = stablehlo.add %x, %x : tensor<3xui8>  return %y : tensor<3xui8> }";
    /// let double = downhaul::Module::parse(text)?.compile(&downhaul::Options::new())?;
    /// let mut doubled = [0u8; 3];
    /// double.run_buffers(&[&[1, 2, 3]], &mut [&mut doubled])?;
    /// assert_eq!(doubled, [2, 4, 6]);
    /// # }
    /// # Ok::<(), downhaul::Error>(())
    /// ```
    pub fn run_buffers(&self, inputs: &[&[u8]], outputs: &mut [&mut [u8]]) -> Result<()> {
        signature::check_buffers("input", self.signature.inputs(), inputs)?;
        signature::check_buffers("output", self.signature.outputs(), outputs)?;
        let typed = || self.signature.inputs().iter().map(|input| input.ty()).zip(inputs);
        typed().try_for_each(|(ty, data)| downhaul_tensor::validate(ty.element, data))?;
        let stop = &AtomicBool::new(false);
        match &self.backend {
            Backend::Native(native) if self.parts.is_none() => {
                native.run(Arguments::Buffers { inputs, outputs }, stop)
            }
            _ => {
                let inputs = typed().map(|(ty, &data)| Tensor::new(ty.clone(), data.into()));
                let results = self.run(&inputs.collect::<Result<Vec<_>, _>>()?)?;
                for (output, result) in outputs.iter_mut().zip(results) {
                    output.copy_from_slice(result.bytes());
                }
                Ok(())
            }
        }
    }

    /// A tensor for each output, to pass to [`run_into`](Self::run_into). An open one is empty.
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
