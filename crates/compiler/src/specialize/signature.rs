//! Reads the signature of an entry, and checks inputs against it.

use downhaul_dialects::downhaul::NAME;
use downhaul_dialects::func::Func;
use downhaul_dialects::stablehlo::shape::{Dim, dims};
use downhaul_ir::attr::{self, AttrKind, Dict, Str};
use downhaul_ir::{Attr, Diagnostic, Diagnostics, Extent, Type};
use downhaul_reference::host_type;
use downhaul_tensor::TensorType;
use foldhash::HashMap;

use super::Entry;
use super::refine::as_tensor;
use crate::analysis::processes::Grid;
use crate::signature::{Parameter, Signature};

impl Entry {
    /// Fails unless all that the function takes and returns are tensors of known shapes.
    pub fn signature(&self) -> Result<Signature, Diagnostics> {
        let function = self.function();
        let parameter = |(name, &ty): (String, &Type)| match host_type(ty.emptied()) {
            Some(host) => Ok(Parameter {
                name,
                ty: host,
                open: open_names(ty),
                is_donated: false,
                tiling: None,
            }),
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
        let outputs = parameters(output_names(function), function.outputs())?;
        Ok(Signature {
            name: self.name.clone(),
            inputs,
            weights,
            outputs,
            caches: self.caches.clone(),
            devices: Grid::of(self.module()).devices(),
        })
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

pub fn output_names(function: Func<'_>) -> Vec<String> {
    names(function.res_attrs(), function.outputs().len(), "result")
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
    Diagnostics(errors.collect()).into_result()?;
    check_symbols(function, given)
}

/// Dimensions that have one symbol have one size.
fn check_symbols(function: Func<'_>, given: &[TensorType]) -> Result<(), Diagnostics> {
    let mut bound = HashMap::default();
    for ((name, declared), given) in input_names(function).iter().zip(function.inputs()).zip(given)
    {
        for (axis, (extent, &size)) in declared.extents().iter().zip(&given.shape).enumerate() {
            let Some(symbol) = extent.as_symbol() else { continue };
            let origin = format!("dimension {axis} of input `{name}`");
            let (first, elsewhere) = bound.entry(symbol).or_insert((size, origin.clone()));
            if *first != size {
                let message =
                    format!("`{symbol}` is {first} in {elsewhere}, but {size} in {origin}");
                return Err(Diagnostic::error("input", message).into());
            }
        }
    }
    Ok(())
}

fn admits(declared: Type, given: &TensorType) -> bool {
    let declared = as_tensor(declared);
    let scalar = host_type(Type::tensor(&[], declared.element()));
    let fits = |(declared, &given): (Dim, &usize)| match declared {
        Dim::Static(size) => size == given as i64,
        Dim::AtMost(bound) => given as i64 <= bound,
        Dim::Unknown | Dim::Open(_) => true,
    };
    scalar.is_some_and(|scalar| scalar.element == given.element)
        && declared.rank() == given.shape.len()
        && dims(declared).into_iter().zip(&given.shape).all(fits)
}
