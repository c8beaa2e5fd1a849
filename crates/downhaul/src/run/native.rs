//! The native engine: compiled code, linked into this process, with its data and its threads.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::{mem, ptr};

use downhaul_runtime::{self as runtime, Caller, Guard, Loaded, Pool, RunError, Setting, Team};
use downhaul_target::{Caches, Target};
use downhaul_tensor::{Bytes, Tensor};
use smallvec::SmallVec;

use super::Share;
use crate::error::Report;
use crate::{ElementType, Error, Options, Parameter, Result, Signature};

/// What the compiler makes of a function.
#[derive(Clone)]
pub(crate) struct Code {
    pub program: runtime::Program,
    pub constants: Vec<Bytes>,
    /// Pairs of an argument and a result that may be given the same memory.
    pub handovers: Vec<[usize; 2]>,
}

pub(crate) struct Native {
    code: Loaded,
    pub code_bytes: usize,
    weights: Vec<Bytes>,
    constants: Vec<Bytes>,
    handovers: Vec<[usize; 2]>,
    pool: Arc<Pool>,
    /// The text that a failed call points into. It may be huge, so it is kept only if one can fail.
    #[cfg(feature = "compiler")]
    pub source: Option<Arc<downhaul_ir::Source>>,
}

/// The inputs and outputs of one run, which have been checked against the signature.
pub(crate) enum Arguments<'a, 'b> {
    /// An open output is resized when its shape is known.
    Tensors {
        signature: &'a Signature,
        inputs: &'a [Tensor],
        outputs: &'a mut [Tensor],
    },
    Buffers {
        inputs: &'a [&'a [u8]],
        outputs: &'a mut [&'b mut [u8]],
    },
}

/// One run, as the runtime sees it.
struct Run<'a, 'b> {
    native: &'a Native,
    arguments: Arguments<'a, 'b>,
    /// For each of these, the output already holds the input's value.
    handovers: &'a [[usize; 2]],
}

impl Native {
    /// The kernel library takes its instructions from `target`, and sizes its blocks for the caches
    /// that are here. The caller has checked that the code can run here.
    pub fn link(
        code: &Code,
        weights: Vec<Bytes>,
        target: Target,
        options: &Options,
    ) -> Result<Self> {
        let target = Target { caches: Caches::host(), ..target };
        let loaded = Loaded::new(&code.program, target, &options.all_handlers());
        Ok(Self {
            code: loaded.map_err(|problem| Error::new("load", problem.to_string()))?,
            code_bytes: code.program.objects.iter().map(Vec::len).sum(),
            weights,
            constants: code.constants.clone(),
            handovers: code.handovers.clone(),
            pool: Pool::shared(options.thread_count()),
            #[cfg(feature = "compiler")]
            source: None,
        })
    }

    /// Fails if the code would write an open output without sizing it.
    pub fn check_against(&self, signature: &Signature) -> Result<()> {
        let ranks = &self.code.sizes().outputs;
        let is_unsized = |&(number, output): &(usize, &Parameter)| {
            // To the code, the halves of a complex number are one more axis.
            let rank = output.ty().shape.len()
                + usize::from(matches!(output.ty().element, ElementType::Complex(_)));
            output.is_open() && ranks.get(number).map(Vec::len) != Some(rank)
        };
        Error::gather(signature.outputs().iter().enumerate().filter(is_unsized).map(
            |(_, output)| {
                Error::new("load", format!("the code does not size the output `{}`", output.name()))
            },
        ))
    }

    pub fn run<'a>(&'a self, arguments: Arguments<'a, '_>, stop: &AtomicBool) -> Result<()> {
        Run { native: self, arguments, handovers: &[] }.make(Setting::new(&self.pool, stop))
    }

    /// The same, but an input that nothing shares may trade places with an output.
    pub fn run_reusing(
        &self,
        signature: &Signature,
        inputs: &mut [Tensor],
        outputs: &mut [Tensor],
        stop: &AtomicBool,
    ) -> Result<()> {
        self.hand_over(signature, inputs, outputs, Setting::new(&self.pool, stop))
    }

    /// The same on each of a team's devices, whose shares fit the signature of the `parts`.
    pub fn run_shares(
        &self,
        parts: &Signature,
        team: Team<'_>,
        shares: &mut [Share],
        stop: &AtomicBool,
    ) -> Result<()> {
        let jobs = shares.iter_mut().map(|Share { inputs, outputs }| {
            move |device: &runtime::Device<'_>| {
                let setting = Setting { pool: device.pool(), device: Some(device), stop };
                self.hand_over(parts, inputs, outputs, setting)
            }
        });
        team.run(&self.pool, jobs).map_err(|failure| self.explain(failure))?
    }

    fn hand_over(
        &self,
        signature: &Signature,
        inputs: &mut [Tensor],
        outputs: &mut [Tensor],
        setting: Setting<'_>,
    ) -> Result<()> {
        let mut handovers = SmallVec::<[_; 64]>::from_slice(&self.handovers);
        // An argument beyond the inputs is a weight.
        handovers.retain(|&mut [input, output]| {
            let are_alike =
                |from: &Parameter, to: &Parameter| from.ty == to.ty && from.open == to.open;
            inputs.get_mut(input).is_some_and(Tensor::is_exclusive)
                && are_alike(&signature.inputs()[input], &signature.outputs()[output])
        });
        for &[input, output] in &handovers {
            mem::swap(&mut inputs[input], &mut outputs[output]);
        }
        let arguments = Arguments::Tensors { signature, inputs, outputs };
        Run { native: self, arguments, handovers: &handovers }.make(setting)
    }

    fn explain(&self, failure: RunError) -> Error {
        let error = match &failure {
            RunError::Call { cause, .. } => {
                Report { notes: cause.notes.clone(), ..Report::error(&cause.code, &cause.message) }
            }
            RunError::Size(_) => Report::error("size", failure.to_string()),
            RunError::Devices(_) => Report::error("collective", failure.to_string()),
            RunError::Interrupted => Report::error("interrupted", failure.to_string()),
            RunError::Allocation { .. } | RunError::Output { .. } => {
                Report::error("memory", failure.to_string())
            }
            _ => Report::error("run", failure.to_string()),
        };
        #[cfg(feature = "compiler")]
        if let (Some(source), RunError::Call { offset: Some(offset), .. }) = (&self.source, failure)
        {
            return error.at(source, offset as usize).into();
        }
        error.into()
    }

    #[cfg(feature = "cli")]
    pub fn use_threads(&mut self, threads: usize) {
        self.pool = Pool::shared(threads);
    }

    /// What the library's routines hold during a run, besides the arena.
    #[cfg(feature = "cli")]
    pub fn scratch_bytes(&self) -> usize {
        self.code.library().scratch_bytes(self.pool.threads())
    }
}

impl Run<'_, '_> {
    #[allow(unsafe_code)]
    fn make(mut self, setting: Setting<'_>) -> Result<()> {
        let native @ Native { code, .. } = self.native;
        // SAFETY: the code was compiled for buffers of these types in this order, and writes only
        // to the outputs, which are borrowed exclusively.
        let outcome = unsafe {
            match Guard::chosen() {
                Some(guard) => guard.run(code, setting, &mut self),
                None => code.run_for(setting, &mut self),
            }
        };
        outcome.map_err(|failure| native.explain(failure))
    }
}

/// The buffers are the inputs, the weights, the outputs and the constants.
impl Caller for Run<'_, '_> {
    fn count(&self) -> usize {
        self.outputs().end + self.native.constants.len()
    }

    fn outputs(&self) -> Range<usize> {
        let (inputs, outputs) = match &self.arguments {
            Arguments::Tensors { inputs, outputs, .. } => (inputs.len(), outputs.len()),
            Arguments::Buffers { inputs, outputs } => (inputs.len(), outputs.len()),
        };
        let first = inputs + self.native.weights.len();
        first..first + outputs
    }

    fn list(&mut self, mut put: impl FnMut(usize, *mut [u8])) {
        let (Native { weights, constants, code, .. }, written) = (self.native, self.outputs());
        let shared = |data: &[u8]| ptr::from_ref(data).cast_mut();
        for (first, list) in [(written.start - weights.len(), weights), (written.end, constants)] {
            (first..).zip(list).for_each(|(number, data)| put(number, shared(data)));
        }
        match &mut self.arguments {
            Arguments::Tensors { inputs, outputs, .. } => {
                (0..).zip(*inputs).for_each(|(number, input)| put(number, shared(input.bytes())));
                for (number, output) in outputs.iter_mut().enumerate() {
                    let is_open = code.sizes().is_open(number);
                    put(written.start + number, if is_open { &mut [] } else { output.bytes_mut() });
                }
                for &[input, output] in self.handovers {
                    put(input, outputs[output].bytes_mut());
                }
            }
            Arguments::Buffers { inputs, outputs } => {
                (0..).zip(*inputs).for_each(|(number, input)| put(number, shared(input)));
                written.zip(&mut **outputs).for_each(|(number, output)| put(number, *output));
            }
        }
    }

    fn input(&self, index: usize) -> Option<(&str, &[usize])> {
        let Arguments::Tensors { signature, inputs, outputs } = &self.arguments else {
            return None;
        };
        let name = signature.inputs().get(index)?.name();
        let handed = self.handovers.iter().find(|&&[input, _]| input == index);
        Some((name, handed.map_or(&inputs[index], |&[_, output]| &outputs[output]).shape()))
    }

    fn allocate(&mut self, output: usize, shape: &[usize]) -> Result<*mut [u8], RunError> {
        let Arguments::Tensors { signature, outputs, .. } = &mut self.arguments else {
            return Err(RunError::Size(format!("output {output} is open, but its buffer is not")));
        };
        let rank = signature.outputs()[output].ty().shape.len();
        match outputs[output].resize(&shape[..rank]) {
            Ok(()) => Ok(outputs[output].bytes_mut()),
            Err(cause) => {
                Err(RunError::Output { name: signature.outputs()[output].name().into(), cause })
            }
        }
    }
}
