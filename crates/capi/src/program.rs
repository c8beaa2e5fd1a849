//! A loaded program, with its signature in C's terms.

use std::ffi::{CString, c_char};
use std::num::NonZeroUsize;
use std::path::Path;

use downhaul::{CompiledProgram, Executable, Options};

use crate::{Outcome, c_string};

/// A `downhaul_program`.
pub struct Program {
    pub(crate) compiled: CompiledProgram,
    pub(crate) executable: Executable,
    pub(crate) inputs: Vec<Parameter>,
    pub(crate) outputs: Vec<Parameter>,
    options: Options,
    /// What the parameters' strings point into. Their shapes point into `compiled`'s heap.
    _strings: Vec<CString>,
}

/// A `downhaul_parameter`.
#[repr(C)]
pub struct Parameter {
    name: *const c_char,
    element: *const c_char,
    rank: usize,
    shape: *const usize,
    bytes: usize,
}

impl Program {
    pub(crate) fn load(
        compiled: CompiledProgram,
        weights: Option<&Path>,
        threads: usize,
    ) -> Outcome<Self> {
        let mut options =
            weights.map_or(Ok(Options::new()), |path| Options::new().weights_from(path))?;
        if let Some(threads) = NonZeroUsize::new(threads) {
            options = options.threads(threads);
        }
        let (executable, mut strings) = (compiled.load(&options)?, Vec::new());
        let mut keep = |text: &str| {
            strings.push(c_string(text));
            strings[strings.len() - 1].as_ptr()
        };
        let signature = compiled.signature();
        let [inputs, outputs] = [signature.inputs(), signature.outputs()].map(|parameters| {
            Vec::from_iter(parameters.iter().map(|parameter| {
                let ty = parameter.ty();
                Parameter {
                    name: keep(parameter.name()),
                    element: keep(&ty.element.to_string()),
                    rank: ty.shape.len(),
                    shape: ty.shape.as_ptr(),
                    bytes: ty.byte_len().expect("opening has checked it"),
                }
            }))
        });
        Ok(Self { compiled, executable, inputs, outputs, options, _strings: strings })
    }

    pub(crate) fn seed(&mut self, seed: u64) -> Outcome {
        self.executable = self.compiled.load(&self.options.clone().seed(seed))?;
        Ok(())
    }
}
