//! Fixes open dimensions that the user names.
//!
//! A dimension goes by its symbol. A `?` goes by its argument and axis, as in `arg0.1`, and in an
//! export of JAX also by the variable that it stands for.

use downhaul_dialects::func::{Call, Func};
use downhaul_dialects::stablehlo::{
    Compare, ComparisonDirection, Convert, CustomCall, GetDimensionSize,
};
use downhaul_ir::{Diagnostic, Diagnostics, Extent, Module, Op, Value, listed};
use foldhash::HashMap;

use super::custom::ASSERTION;
use super::symbols::{Frame, Given, entry_types};
use super::{dynamic_functions, translate};
use crate::specialize::functions;
use crate::specialize::platforms::constant_name;

/// Refines the public functions for these sizes. Their other dimensions stay open.
pub fn fix_dimensions(module: &Module, sizes: &[(String, usize)]) -> Result<Module, Diagnostics> {
    let roots = Vec::from_iter(functions(module).filter(|function| function.is_public()));
    let names = Vec::from_iter(roots.iter().flat_map(|&root| names(root)));
    let mut fixed = HashMap::default();
    for (name, size) in sizes {
        let mut symbols = names.iter().filter(|(known, _)| known == name).peekable();
        if symbols.peek().is_none() {
            return Err(unknown(name, &names).into());
        }
        let Some(size) = i64::try_from(*size).ok().filter(|&size| size <= Extent::MOST_SYMBOL)
        else {
            let message = format!("`{name}` is {size}, a size that would not fit in memory");
            return Err(Diagnostic::error("input", message).into());
        };
        for &(_, symbol) in symbols {
            if let Some(other) = fixed.insert(symbol, size).filter(|&other| other != size) {
                let message = format!("`{symbol}` is given the sizes {other} and {size}");
                return Err(Diagnostic::error("input", message).into());
            }
        }
    }
    translate(module, &roots, Given::Sizes(&fixed), dynamic_functions(module, &[]))
}

fn unknown(name: &str, names: &[(&str, &str)]) -> Diagnostic {
    let mut known = Vec::from_iter(names.iter().map(|&(name, _)| name));
    known.sort_unstable();
    known.dedup();
    let error = Diagnostic::error("input", format!("no input has a dimension `{name}`"));
    match known.is_empty() {
        true => error.note("all of the program's sizes are fixed"),
        false => error.note(format!("its open dimensions are {}", listed(known.into_iter()))),
    }
}

/// Each name of an open dimension of an argument, with the dimension's symbol.
fn names(function: Func<'_>) -> Vec<(&str, &'static str)> {
    let types = entry_types(function, Given::Types(&[]), &mut Frame::default());
    let symbols = types.iter().flat_map(|ty| ty.extents()).filter_map(|size| size.as_symbol());
    let mut names = Vec::from_iter(symbols.map(|symbol| (symbol, symbol)));
    let body = function.body().entry();
    let symbol = |size: Value<'_>| {
        let size = size.producer::<Convert>().map_or(size, Convert::operand);
        let size = size.producer::<GetDimensionSize>()?;
        let argument = body.arguments().ids.iter().position(|&id| id == size.operand().id)?;
        types[argument].extents().get(size.dimension() as usize)?.as_symbol()
    };
    // JAX passes the first dimension that has a variable, and asserts that the others equal it.
    let equal = Vec::from_iter(body.ops().filter_map(|op| {
        let [a, b] = asserted_equal(op)?;
        Some([symbol(a)?, symbol(b)?])
    }));
    for (call, callee) in body.ops().filter_map(|op| Some((op, op.get::<Call>()?.function()?))) {
        for (at, operand) in call.operands().iter().enumerate() {
            let name = constant_name(callee, at).filter(|name| !name.is_empty());
            let (Some(name), Some(first)) = (name, symbol(operand)) else { continue };
            let others = equal.iter().filter(|pair| pair.contains(&first)).flatten();
            names.extend(others.chain([&first]).map(|&symbol| (name, symbol)));
        }
    }
    names
}

fn asserted_equal(op: Op<'_>) -> Option<[Value<'_>; 2]> {
    let call = op.get::<CustomCall>().filter(|call| call.call_target_name() == ASSERTION)?;
    let test = call.inputs().iter().next()?.producer::<Compare>()?;
    (test.comparison_direction() == ComparisonDirection::Eq).then(|| [test.lhs(), test.rhs()])
}
