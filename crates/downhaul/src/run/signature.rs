//! The names and types of a function's inputs and outputs.

#[cfg(feature = "compiler")]
use downhaul_compiler::specialize;
use downhaul_tensor::{Tensor, TensorType};

use crate::{Error, Result};

/// What an executable takes and returns.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature {
    pub(crate) inputs: Vec<Parameter>,
    pub(crate) outputs: Vec<Parameter>,
}

/// One input or output.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    pub(crate) name: String,
    pub(crate) ty: TensorType,
    pub(crate) is_donated: bool,
}

impl Signature {
    /// The inputs, in the order in which a run takes them.
    pub fn inputs(&self) -> &[Parameter] {
        &self.inputs
    }

    /// The outputs, in the order in which a run returns them.
    pub fn outputs(&self) -> &[Parameter] {
        &self.outputs
    }
}

impl Parameter {
    /// The name that the program gives it, or else `arg0`, `arg1`, ... for inputs and `result0`,
    /// `result1`, ... for outputs.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its type. A quantized tensor is passed as its stored integers.
    pub fn ty(&self) -> &TensorType {
        &self.ty
    }

    /// Whether the program says that its caller has no further use for this input, as JAX's
    /// `donate_argnums` does.
    pub fn is_donated(&self) -> bool {
        self.is_donated
    }
}

#[cfg(feature = "compiler")]
#[doc(hidden)]
impl From<specialize::Signature> for Signature {
    fn from(specialize::Signature { inputs, outputs, .. }: specialize::Signature) -> Self {
        let [inputs, outputs] =
            [inputs, outputs].map(|list| list.into_iter().map(Parameter::from).collect());
        Self { inputs, outputs }
    }
}

#[cfg(feature = "compiler")]
#[doc(hidden)]
impl From<specialize::Parameter> for Parameter {
    fn from(specialize::Parameter { name, ty, is_donated, .. }: specialize::Parameter) -> Self {
        Self { name, ty, is_donated }
    }
}

/// Fails unless `tensors` fit `parameters`, which are the "input"s or the "output"s.
pub(crate) fn check(role: &str, parameters: &[Parameter], tensors: &[Tensor]) -> Result<()> {
    if tensors.len() != parameters.len() {
        return Err(wrong_count(role, parameters.len(), tensors.len()));
    }
    let wrong = parameters.iter().zip(tensors).filter(|(wanted, given)| wanted.ty != *given.ty());
    Error::gather(wrong.map(|(Parameter { name, ty, .. }, given)| {
        Error::new(role, format!("{role} `{name}`: expected {ty}, found {}", given.ty()))
    }))
}

/// Like [`check`], for bare bytes.
pub(crate) fn check_buffers(
    role: &str,
    parameters: &[Parameter],
    buffers: &[impl AsRef<[u8]>],
) -> Result<()> {
    if buffers.len() != parameters.len() {
        return Err(wrong_count(role, parameters.len(), buffers.len()));
    }
    Error::gather(parameters.iter().zip(buffers).filter_map(
        |(Parameter { name, ty, .. }, data)| {
            let (data, alignment) = (data.as_ref(), ty.element.alignment());
            let (expected, found) = (ty.byte_len().unwrap_or(usize::MAX), data.len());
            let problem = if expected != found {
                format!("expected {expected} bytes for {ty}, found {found}")
            } else if found > 0 && !data.as_ptr().addr().is_multiple_of(alignment) {
                format!("its buffer is not aligned to {alignment} bytes")
            } else {
                return None;
            };
            Some(Error::new(role, format!("{role} `{name}`: {problem}")))
        },
    ))
}

fn wrong_count(role: &str, expected: usize, found: usize) -> Error {
    Error::new(role, format!("the number of {role}s: expected {expected}, found {found}"))
}
