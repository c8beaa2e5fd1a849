//! The values that the symbols of open sizes have in one call.

use downhaul_dialects::downhaul::NAME;
use downhaul_dialects::func::Func;
use downhaul_ir::attr::{self, AttrKind, Dict, Str};
use downhaul_ir::{Diagnostic, Extent, Type};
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
    /// Those that the arguments of `function` bind.
    pub fn of_call(function: Func<'_>, arguments: &[Value]) -> Outcome<Self> {
        let mut symbols = Self::default();
        for (number, (ty, argument)) in function.inputs().iter().zip(arguments).enumerate() {
            let (true, Value::Tensor(tensor)) = (ty.is_open(), argument) else { continue };
            let name = input_name(function, number);
            for (axis, (extent, size)) in ty.extents().iter().zip(tensor.dims()).enumerate() {
                let Some(symbol) = extent.as_symbol() else { continue };
                let origin = format!("dimension {axis} of input `{name}`");
                let (first, elsewhere) = symbols.0.entry(symbol).or_insert((size, origin.clone()));
                if *first != size {
                    let message = format!(
                        "{origin} is {size}, but {elsewhere} is {first}, and both are `{symbol}`"
                    );
                    return Err(Diagnostic::error("input", message).into());
                }
            }
        }
        Ok(symbols)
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

    /// A line for each symbol of `extents`: what it is, and its value.
    pub fn explain(&self, extents: &[Extent]) -> Vec<String> {
        let mut names = Vec::from_iter(extents.iter().flat_map(|extent| extent.symbols()));
        names.sort_unstable();
        names.dedup();
        let line = |name: &&str| {
            self.0.get(name).map(|(value, origin)| format!("`{name}` is {value}: {origin}"))
        };
        names.into_iter().filter_map(line).collect()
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

fn input_name(function: Func<'_>, number: usize) -> String {
    let given = || Str::read(attr::lookup(Dict::read(function.arg_attrs().get(number)?)?, NAME)?);
    given().map_or(format!("arg{number}"), String::from)
}
