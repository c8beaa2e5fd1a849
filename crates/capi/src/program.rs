//! A loaded program, with its signature in C's terms.

use std::ffi::{CStr, CString, c_char};
use std::num::NonZeroUsize;
use std::path::Path;
use std::ptr;

use downhaul::{CompiledProgram, Executable, Options};

use crate::{Outcome, c_string};

/// A `downhaul_program`.
pub struct Program {
    pub(crate) compiled: CompiledProgram,
    pub(crate) executable: Executable,
    pub(crate) inputs: Vec<Parameter>,
    pub(crate) outputs: Vec<Parameter>,
    options: Options,
    /// What the inputs and then the outputs point into.
    descriptions: Vec<Description>,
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

struct Description {
    name: CString,
    element: CString,
    shape: Vec<usize>,
    bytes: usize,
    dimension_names: Vec<Option<CString>>,
}

/// `DOWNHAUL_OPEN`.
const OPEN: usize = usize::MAX;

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
        let (executable, signature) = (compiled.load(&options)?, compiled.signature());
        let all = signature.inputs().iter().chain(signature.outputs());
        let descriptions = Vec::from_iter(all.map(Description::of));
        let mut inputs = Vec::from_iter(descriptions.iter().map(Description::parameter));
        let outputs = inputs.split_off(signature.inputs().len());
        Ok(Self { compiled, executable, inputs, outputs, options, descriptions })
    }

    /// None unless `parameter` is one of this program's, or a copy of one, and open along `axis`.
    pub(crate) fn dimension_name(&self, parameter: &Parameter, axis: usize) -> Option<&CStr> {
        let is_its =
            |description: &&Description| ptr::eq(description.name.as_ptr(), parameter.name);
        self.descriptions.iter().find(is_its)?.dimension_names.get(axis)?.as_deref()
    }

    pub(crate) fn seed(&mut self, seed: u64) -> Outcome {
        self.executable = self.compiled.load(&self.options.clone().seed(seed))?;
        Ok(())
    }
}

impl Description {
    fn of(parameter: &downhaul::Parameter) -> Self {
        let ty = parameter.ty();
        let names = || (0..ty.shape.len()).map(|axis| parameter.open_dimension(axis));
        Self {
            name: c_string(parameter.name()),
            element: c_string(&ty.element.to_string()),
            shape: names()
                .zip(&ty.shape)
                .map(|(name, &size)| name.map_or(size, |_| OPEN))
                .collect(),
            bytes: ty.byte_len().filter(|_| !parameter.is_open()).unwrap_or(OPEN),
            dimension_names: names().map(|name| name.map(c_string)).collect(),
        }
    }

    fn parameter(&self) -> Parameter {
        Parameter {
            name: self.name.as_ptr(),
            element: self.element.as_ptr(),
            rank: self.shape.len(),
            shape: self.shape.as_ptr(),
            bytes: self.bytes,
        }
    }
}
