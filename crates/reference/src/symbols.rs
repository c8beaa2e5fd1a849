//! The values that the symbols of open sizes have in one call.

use std::collections::BTreeSet;

use downhaul_dialects::downhaul::{NAME, input_origin, with_origins};
use downhaul_dialects::func::Func;
use downhaul_ir::attr::{self, AttrKind, Dict, Str};
use downhaul_ir::{Attr, Extent, Type};
use downhaul_tensor::{Tensor, TensorType};
use foldhash::HashMap;

use crate::elements::{Elements, tensor_type};
use crate::fault::Outcome;
use crate::index::Index;
use crate::value::{Value, held_as};

/// Each symbol's value, and the words for where that came from.
#[derive(Default)]
pub struct Symbols(HashMap<&'static str, (i64, String)>);

impl Symbols {
    /// Those that the arguments of `function` bind. The ops find a second size for one of them.
    pub fn of_call(function: Func<'_>, arguments: &[Value]) -> Self {
        let mut symbols = Self::default();
        for (number, (ty, argument)) in function.inputs().iter().zip(arguments).enumerate() {
            let (true, Some(tensor)) = (ty.is_open(), argument.tensor()) else { continue };
            for (axis, (extent, size)) in ty.extents().iter().zip(tensor.dims()).enumerate() {
                let Some(symbol) = extent.as_symbol() else { continue };
                let origin = || input_origin(symbol, &input_name(function, number), axis);
                symbols.0.entry(symbol).or_insert_with(|| (size, origin()));
            }
        }
        symbols
    }

    /// Gives the symbol that `extent` is a value, which errors call `what`.
    pub fn bind(&mut self, extent: Extent, value: i64, what: &str) {
        self.0.extend(extent.as_symbol().map(|symbol| (symbol, (value, what.into()))));
    }

    pub fn value(&self, extent: Extent) -> Outcome<i64> {
        extent.evaluate(&|symbol| Some(self.0.get(symbol)?.0)).ok_or_else(|| {
            match extent.symbols().iter().find(|symbol| !self.0.contains_key(*symbol)) {
                Some(symbol) => format!("nothing has given `{symbol}` a value").into(),
                None => format!("the size {extent} is too large").into(),
            }
        })
    }

    pub fn values(&self, extents: &[Extent]) -> Outcome<Index> {
        extents.iter().map(|&extent| self.value(extent)).collect()
    }

    /// `message`, and the origin and value of each symbol of `extents`.
    pub fn explain(&self, message: &str, extents: &[Extent]) -> String {
        let names = BTreeSet::from_iter(extents.iter().flat_map(|extent| extent.symbols()));
        let facts = names.into_iter().filter_map(|name| self.0.get(name));
        with_origins(message, facts.map(|(value, origin)| (&origin[..], *value)))
    }

    /// The host tensor that holds a value of type `ty` now.
    pub fn held_as(&self, ty: Type) -> Outcome<TensorType> {
        if !(ty.is_open() && ty.is_sized()) {
            return held_as(ty);
        }
        let sizes = self.values(ty.extents())?;
        if sizes.iter().any(|&size| size < 0) {
            return Err(format!("{ty} would have the sizes {sizes:?}").into());
        }
        Ok(tensor_type(held_as(Type::tensor(&[], ty.element()))?.element, &sizes))
    }

    /// The verifier's guarantees hold only for tensors that have the shape which it saw.
    pub fn check_shape(&self, tensor: &Tensor, ty: Type) -> Outcome<()> {
        if tensor.shape().iter().map(|&size| size as i64).eq(ty.shape().iter().copied())
            || self.held_as(ty)?.shape[..] == *tensor.shape()
        {
            return Ok(());
        }
        Err(format!("expected {ty}, found {}", tensor.ty()).into())
    }
}

pub fn input_name(function: Func<'_>, number: usize) -> String {
    name_in(function.arg_attrs(), number).map_or(format!("arg{number}"), String::from)
}

pub fn result_name(function: Func<'_>, number: usize) -> String {
    name_in(function.res_attrs(), number).map_or(format!("result{number}"), String::from)
}

fn name_in(attrs: &[Attr], number: usize) -> Option<&str> {
    Str::read(attr::lookup(Dict::read(attrs.get(number)?)?, NAME)?)
}
