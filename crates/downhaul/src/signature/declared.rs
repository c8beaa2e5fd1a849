//! Reads a signature from a function's types and attributes.

use downhaul_dialects::downhaul::NAME;
use downhaul_dialects::func::Func;
use downhaul_ir::attr::{self, AttrKind, Dict, Str};
use downhaul_ir::{Attr, Type};

use super::{Parameter, Signature};
use crate::{Error, Result};

impl Signature {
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

pub(crate) fn input_names(function: Func<'_>) -> Vec<String> {
    names(function.arg_attrs(), function.inputs().len(), "arg")
}

fn names(attrs: &[Attr], count: usize, prefix: &str) -> Vec<String> {
    let given = |number: usize| Str::read(attr::lookup(Dict::read(attrs.get(number)?)?, NAME)?);
    (0..count)
        .map(|number| given(number).map_or(format!("{prefix}{number}"), String::from))
        .collect()
}
