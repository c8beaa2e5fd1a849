//! The names and types of a function's inputs and outputs.

use downhaul_dialects::func::Func;
use downhaul_ir::attr::{self, AttrKind, Dict, Str};
use downhaul_ir::{Attr, Type};
use downhaul_tensor::{Tensor, TensorType};

use crate::{Error, Result};

/// What an executable takes and returns.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature {
    inputs: Vec<Parameter>,
    outputs: Vec<Parameter>,
}

/// One input or output.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    name: String,
    ty: TensorType,
    is_donated: bool,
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

    pub(crate) fn of(function: Func<'_>) -> Result<Self> {
        let parameters = |names: Vec<String>, types: &[Type]| {
            let parameter = |(name, &ty): (String, &Type)| match downhaul_reference::host_type(ty) {
                Some(ty) => Ok(Parameter { name, ty, is_donated: false }),
                None => {
                    let message = format!("`{name}` is a {ty}, not a tensor with a known shape");
                    Err(Error::from(function.error("signature", message)))
                }
            };
            names.into_iter().zip(types).map(parameter).collect::<Result<Vec<_>>>()
        };
        let output_names = names(function.res_attrs(), function.outputs().len(), "result");
        let mut inputs = parameters(input_names(function), function.inputs())?;
        for (input, attrs) in inputs.iter_mut().zip(function.arg_attrs()) {
            let has = |name| Dict::read(attrs).and_then(|it| attr::lookup(it, name));
            input.is_donated = has("tf.aliasing_output").is_some()
                || has("jax.buffer_donor").and_then(Attr::as_int).is_some_and(|it| it != 0);
        }
        Ok(Self { inputs, outputs: parameters(output_names, function.outputs())? })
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

/// The attribute that names an argument or a result.
const NAME: &str = "downhaul.name";

pub(crate) fn input_names(function: Func<'_>) -> Vec<String> {
    names(function.arg_attrs(), function.inputs().len(), "arg")
}

fn names(attrs: &[Attr], count: usize, prefix: &str) -> Vec<String> {
    let given = |number: usize| Str::read(attr::lookup(Dict::read(attrs.get(number)?)?, NAME)?);
    (0..count)
        .map(|number| given(number).map_or(format!("{prefix}{number}"), String::from))
        .collect()
}

/// Fails unless `tensors` fit `parameters`, which are the "input"s or the "output"s.
pub(crate) fn check(role: &str, parameters: &[Parameter], tensors: &[Tensor]) -> Result<()> {
    if tensors.len() != parameters.len() {
        return Err(wrong_count(role, parameters.len(), tensors.len()));
    }
    let wrong = parameters.iter().zip(tensors).filter(|(wanted, given)| wanted.ty != *given.ty());
    Error::gather(
        wrong.map(|(wanted, given)| wrong_type(role, &wanted.name, &wanted.ty, given.ty())),
    )
}

pub(crate) fn wrong_count(role: &str, expected: usize, found: usize) -> Error {
    Error::new(role, format!("the number of {role}s: expected {expected}, found {found}"))
}

pub(crate) fn wrong_type(
    role: &str,
    name: &str,
    expected: impl std::fmt::Display,
    found: &TensorType,
) -> Error {
    Error::new(role, format!("{role} `{name}`: expected {expected}, found {found}"))
}
