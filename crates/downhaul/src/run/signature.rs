//! The names and types of a function's inputs and outputs.

use std::collections::HashMap;
use std::fmt;

#[cfg(feature = "compiler")]
use downhaul_compiler::signature;
use downhaul_tensor::{Tensor, TensorType, Tiling};

use crate::{Error, Result};

/// What an executable takes and returns.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature {
    inputs: Vec<Parameter>,
    outputs: Vec<Parameter>,
    /// Each open dimension of an input whose name an earlier one has, after that earlier one.
    ties: Vec<[Dimension; 2]>,
    devices: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Dimension {
    input: usize,
    axis: usize,
}

/// One input or output. It prints as its type does in StableHLO, such as `tensor<?x3xf32>`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    pub(crate) name: String,
    pub(crate) ty: TensorType,
    /// The name of each dimension that is open. Empty if none is.
    pub(crate) open: Vec<Option<String>>,
    pub(crate) is_donated: bool,
    /// What each device has of it, unless that is all.
    pub(crate) tiling: Option<Tiling>,
}

impl Signature {
    pub(crate) fn new(inputs: Vec<Parameter>, outputs: Vec<Parameter>, devices: usize) -> Self {
        let (mut firsts, mut ties) = (HashMap::new(), Vec::new());
        for (input, parameter) in inputs.iter().enumerate() {
            for (axis, name) in parameter.open.iter().enumerate() {
                let (Some(name), this) = (name, Dimension { input, axis }) else { continue };
                let first = *firsts.entry(name).or_insert(this);
                ties.extend((first != this).then_some([first, this]));
            }
        }
        Self { inputs, outputs, ties, devices }
    }

    /// The inputs, in the order in which a run takes them.
    pub fn inputs(&self) -> &[Parameter] {
        &self.inputs
    }

    /// The outputs, in the order in which a run returns them.
    pub fn outputs(&self) -> &[Parameter] {
        &self.outputs
    }

    /// How many devices the program's shardings name. A run deals its inputs out among them, and
    /// puts the outputs together.
    pub fn devices(&self) -> usize {
        self.devices
    }

    /// Fails unless a run can take these.
    pub(crate) fn check_inputs(&self, given: &[Tensor]) -> Result<()> {
        check("input", &self.inputs, given)?;
        let size = |Dimension { input, axis }| given[input].shape()[axis];
        if let Some(&tie) = self.ties.iter().find(|&&[first, later]| size(first) != size(later)) {
            let name = self.inputs[tie[0].input].open_dimension(tie[0].axis).unwrap_or_default();
            let [first, later] = tie.map(|at @ Dimension { input, axis }| {
                format!("{} in dimension {axis} of input `{}`", size(at), self.inputs[input].name)
            });
            return Err(Error::new("input", format!("`{name}` is {first}, but {later}")));
        }
        Ok(given.iter().try_for_each(Tensor::validate)?)
    }
}

impl Parameter {
    /// The name that the program gives it, or else `arg0`, `arg1`, ... for inputs and `result0`,
    /// `result1`, ... for outputs.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its type. A quantized tensor is passed as its stored integers. An open dimension has the
    /// size 0 here.
    pub fn ty(&self) -> &TensorType {
        &self.ty
    }

    /// Whether the size of some dimension is known only at run time.
    pub fn is_open(&self) -> bool {
        self.open.iter().any(Option::is_some)
    }

    /// The name of dimension `axis`, if it is open. Those of inputs that share a name must have the
    /// same size.
    pub fn open_dimension(&self, axis: usize) -> Option<&str> {
        self.open.get(axis)?.as_deref()
    }

    /// Whether the program says that its caller has no further use for this input, as JAX's
    /// `donate_argnums` does.
    pub fn is_donated(&self) -> bool {
        self.is_donated
    }

    pub(crate) fn part_type(&self) -> TensorType {
        self.tiling.as_ref().map_or_else(|| self.ty.clone(), |tiling| tiling.part_of(&self.ty))
    }

    fn admits(&self, given: &TensorType) -> bool {
        let fits =
            |axis| given.shape[axis] == self.ty.shape[axis] || self.open_dimension(axis).is_some();
        (given.element, given.shape.len()) == (self.ty.element, self.ty.shape.len())
            && (0..given.shape.len()).all(fits)
    }
}

impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("tensor<")?;
        for (axis, size) in self.ty.shape.iter().enumerate() {
            match self.open_dimension(axis) {
                Some(_) => f.write_str("?x")?,
                None => write!(f, "{size}x")?,
            }
        }
        write!(f, "{}>", self.ty.element)
    }
}

#[cfg(feature = "compiler")]
#[doc(hidden)]
impl From<signature::Signature> for Signature {
    fn from(signature::Signature { inputs, outputs, devices, .. }: signature::Signature) -> Self {
        let [inputs, outputs] =
            [inputs, outputs].map(|list| list.into_iter().map(Parameter::from).collect());
        Self::new(inputs, outputs, devices)
    }
}

#[cfg(feature = "compiler")]
#[doc(hidden)]
impl From<signature::Parameter> for Parameter {
    fn from(parameter: signature::Parameter) -> Self {
        let signature::Parameter { name, ty, open, is_donated, tiling } = parameter;
        Self { name, ty, open, is_donated, tiling }
    }
}

/// Fails unless `tensors` fit `parameters`, which are the "input"s or the "output"s.
pub(crate) fn check(role: &str, parameters: &[Parameter], tensors: &[Tensor]) -> Result<()> {
    if tensors.len() != parameters.len() {
        return Err(wrong_count(role, parameters.len(), tensors.len()));
    }
    let wrong = parameters.iter().zip(tensors).filter(|(wanted, given)| !wanted.admits(given.ty()));
    Error::gather(wrong.map(|(wanted, given)| {
        let (name, found) = (&wanted.name, given.ty());
        Error::new(role, format!("{role} `{name}`: expected {wanted}, found {found}"))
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
        |(parameter @ Parameter { name, ty, .. }, data)| {
            let (data, alignment) = (data.as_ref(), ty.element.alignment());
            let (expected, found) = (ty.byte_len().unwrap_or(usize::MAX), data.len());
            let problem = if parameter.is_open() {
                format!("{parameter} has open dimensions, so it must be passed with its shape")
            } else if expected != found {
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
