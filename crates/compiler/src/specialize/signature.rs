//! What the caller of an entry passes and gets back.

use downhaul_dialects::downhaul::NAME;
use downhaul_dialects::func::Func;
use downhaul_ir::attr::{self, AttrKind, Dict, Str};
use downhaul_ir::{Attr, DYNAMIC, Diagnostic, Diagnostics, Extent, Type};
use downhaul_reference::host_type;
use downhaul_tensor::TensorType;

use super::Entry;

#[derive(Clone, Debug)]
pub struct Signature {
    /// Of the function.
    pub name: String,
    pub inputs: Vec<Parameter>,
    /// Those that were deferred. They are passed after the inputs.
    pub weights: Vec<Parameter>,
    pub outputs: Vec<Parameter>,
}

#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: String,
    /// An open dimension has the size 0 here.
    pub ty: TensorType,
    /// The name of each dimension that is open. Empty if none is.
    pub open: Vec<Option<String>>,
    /// Whether the caller has no further use for it.
    pub is_donated: bool,
}

impl Entry {
    /// Fails unless all that the function takes and returns are tensors of known shapes.
    pub fn signature(&self) -> Result<Signature, Diagnostics> {
        let function = self.function();
        let parameter =
            |(name, &ty): (String, &Type)| match host_type(ty.map_extents(&mut |_| Extent::ZERO)) {
                Some(host) => {
                    Ok(Parameter { name, ty: host, open: open_names(ty), is_donated: false })
                }
                None => {
                    let message = format!("`{name}` is a {ty}, not a tensor with a known shape");
                    Err(Diagnostics::from(function.error("signature", message)))
                }
            };
        let parameters = |names: Vec<String>, types: &[Type]| {
            names.into_iter().zip(types).map(parameter).collect::<Result<Vec<_>, _>>()
        };
        let mut inputs = parameters(input_names(function), function.inputs())?;
        for (input, attrs) in inputs.iter_mut().zip(function.arg_attrs()) {
            input.is_donated = is_donated(attrs);
        }
        let weights = inputs.split_off(inputs.len() - self.deferred_weights);
        let output_names = names(function.res_attrs(), function.outputs().len(), "result");
        let outputs = parameters(output_names, function.outputs())?;
        Ok(Signature { name: self.name.clone(), inputs, weights, outputs })
    }
}

/// A symbol's own name, or else the expression.
fn open_names(ty: Type) -> Vec<Option<String>> {
    let name = |extent: &Extent| match extent.as_symbol() {
        Some(symbol) => Some(symbol.into()),
        None => extent.is_open().then(|| extent.expression().to_string()),
    };
    ty.extents().iter().filter(|_| ty.is_open()).map(name).collect()
}

fn is_donated(attrs: &Attr) -> bool {
    let lookup = |name| attr::lookup(Dict::read(attrs)?, name);
    lookup("tf.aliasing_output").is_some()
        || lookup("jax.buffer_donor").and_then(Attr::as_int).is_some_and(|flag| flag != 0)
}

pub fn input_names(function: Func<'_>) -> Vec<String> {
    names(function.arg_attrs(), function.inputs().len(), "arg")
}

fn names(attrs: &[Attr], count: usize, prefix: &str) -> Vec<String> {
    let given = |number: usize| Str::read(attr::lookup(Dict::read(attrs.get(number)?)?, NAME)?);
    (0..count)
        .map(|number| given(number).map_or(format!("{prefix}{number}"), String::from))
        .collect()
}

/// Fails unless `function` can take tensors of the types `given`.
pub(super) fn check_inputs(function: Func<'_>, given: &[TensorType]) -> Result<(), Diagnostics> {
    let (expected, found) = (function.inputs().len(), given.len());
    if expected != found {
        let message = format!("the number of inputs: expected {expected}, found {found}");
        return Err(Diagnostic::error("input", message).into());
    }
    let inputs = input_names(function).into_iter().zip(function.inputs()).zip(given);
    let wrong = inputs.filter(|((_, declared), given)| !admits(**declared, given));
    let errors = wrong.map(|((name, declared), given)| {
        Diagnostic::error("input", format!("input `{name}`: expected {declared}, found {given}"))
    });
    Diagnostics(errors.collect()).into_result()
}

fn admits(declared: Type, given: &TensorType) -> bool {
    let scalar = host_type(Type::tensor(&[], declared.element()));
    let fits =
        |(&declared, &given): (&i64, &usize)| declared == DYNAMIC || declared == given as i64;
    scalar.is_some_and(|scalar| scalar.element == given.element)
        && declared.rank() == given.shape.len()
        && declared.shape().iter().zip(&given.shape).all(fits)
}
