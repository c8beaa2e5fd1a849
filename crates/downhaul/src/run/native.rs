//! The native engine: compiled code, linked into this process, with its data and its threads.

use std::sync::Arc;
use std::{mem, ptr};

use downhaul_runtime::{self as runtime, Guard, Loaded, Pool, RunError};
use downhaul_target::{Caches, Target};
use downhaul_tensor::{Bytes, Tensor};
use smallvec::SmallVec;

use crate::error::Report;
use crate::{Error, Options, Result};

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

    /// The caller has checked the buffers against the signature. What an output holds beforehand
    /// means nothing, except that for each of `handovers` it is the input's value.
    #[allow(unsafe_code)]
    pub fn run<'a>(
        &'a self,
        inputs: impl ExactSizeIterator<Item = &'a [u8]>,
        outputs: impl ExactSizeIterator<Item = &'a mut [u8]>,
        handovers: &[[usize; 2]],
    ) -> Result<()> {
        let first_output = inputs.len() + self.weights.len();
        let written = first_output..first_output + outputs.len();
        let shared = |data: &[u8]| ptr::from_ref(data).cast_mut();
        let buffers = (inputs.chain(self.weights.iter().map(Bytes::as_ref)).map(shared))
            .chain(outputs.map(ptr::from_mut))
            .chain(self.constants.iter().map(Bytes::as_ref).map(shared));
        let hand_over = |table: &mut [*mut u8]| {
            handovers.iter().for_each(|&[from, to]| table[from] = table[first_output + to]);
        };
        // SAFETY: the code was compiled for buffers of these types in this order, and writes only
        // to the outputs, which are borrowed exclusively.
        let outcome = unsafe {
            if let Some(guard) = Guard::chosen() {
                let (mut table, lengths): (Vec<_>, Vec<_>) =
                    buffers.map(|buffer| (buffer.cast(), buffer.len())).unzip();
                hand_over(&mut table);
                guard.run(&self.code, &self.pool, &table, &lengths, written)
            } else {
                self.code.run_with(&self.pool, written.end + self.constants.len(), |table| {
                    table.iter_mut().zip(buffers).for_each(|(slot, buffer)| *slot = buffer.cast());
                    hand_over(table);
                })
            }
        };
        outcome.map_err(|failure| self.explain(failure))
    }

    pub fn run_tensors(
        &self,
        inputs: &[Tensor],
        outputs: &mut [Tensor],
        handovers: &[[usize; 2]],
    ) -> Result<()> {
        self.run(
            inputs.iter().map(Tensor::bytes),
            outputs.iter_mut().map(Tensor::bytes_mut),
            handovers,
        )
    }

    /// The same, but an input that nothing shares may trade places with an output.
    pub fn run_reusing(&self, inputs: &mut [Tensor], outputs: &mut [Tensor]) -> Result<()> {
        let mut handovers = SmallVec::<[_; 64]>::from_slice(&self.handovers);
        // An argument beyond the inputs is a weight.
        handovers.retain(|&mut [input, output]| {
            inputs
                .get_mut(input)
                .is_some_and(|tensor| tensor.is_exclusive() && tensor.ty() == outputs[output].ty())
        });
        for &[input, output] in &handovers {
            mem::swap(&mut inputs[input], &mut outputs[output]);
        }
        self.run_tensors(inputs, outputs, &handovers)
    }

    fn explain(&self, failure: RunError) -> Error {
        let error = match &failure {
            RunError::Call { cause, .. } => {
                Report { notes: cause.notes.clone(), ..Report::error(&cause.code, &cause.message) }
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
