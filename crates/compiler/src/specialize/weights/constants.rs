//! Turns weights that live outside a program's ops into plain constants, so that no engine needs
//! to know about `util.global` or `dense_resource`.

use std::collections::HashMap;

use downhaul_dialects::downhaul::NAME;
use downhaul_dialects::stablehlo::Constant;
use downhaul_dialects::util::{Global, GlobalLoad};
use downhaul_ir::attr::{AttrKind, Str};
use downhaul_ir::rewrite::replace;
use downhaul_ir::{self as ir, Attr, Dense, Diagnostic, Diagnostics, Op, Values};
use downhaul_tensor::{Tensor, WeightError, Weights};

use super::{Source, source};
use crate::specialize::Entry;

pub fn bind(entry: Entry, weights: &Weights) -> Result<Entry, Diagnostics> {
    let (mut external, mut held) = (Vec::new(), Vec::new());
    let is_given = |(name, _): &(&str, _)| weights.0.contains_key(*name);
    entry.module().root().walk(&mut |op| {
        external.extend(source(op).map(|source| (op, source)));
        held.extend(held_weight(op).filter(is_given).map(|weight| (op, weight)));
    });
    let names_one = external.iter().any(|(_, source)| matches!(source, Source::Weight(_)));
    if !weights.is_empty() && !names_one && held.is_empty() {
        return Err(Diagnostic::from(WeightError::none_named()).into());
    }
    held.into_iter().try_for_each(|(op, (name, value))| check_held(op, name, value, weights))?;
    if external.is_empty() {
        return Ok(entry);
    }
    let mut values = HashMap::new();
    for (op, source) in external {
        values.insert(op.id, resolve(op, source, weights)?);
    }
    let mut ir = ir::Module::clone(entry.module());
    replace(&mut ir, |builder, op| {
        if builder.op(op).is::<Global>() {
            return Some(Values::new());
        }
        let state = Constant::state(&values.get(&op)?.clone().into());
        let state = state.with_results(&[builder.op(op).result(0).ty()]);
        Some(Values::from_slice(&[builder.create_value(state)]))
    });
    ir.resources.clear();
    entry.within(ir)
}

/// The name and the value of a weight that the program holds itself.
fn held_weight(op: Op<'_>) -> Option<(&str, &Attr)> {
    match source(op) {
        Some(Source::Weight(_)) => None,
        Some(Source::Value(value @ Attr::Resource(resource))) => Some((&resource.0, value)),
        Some(Source::Value(value)) => Some((op.get::<GlobalLoad>()?.global(), value)),
        None => {
            let value = op.get::<Constant>()?.value();
            Some((Str::read(op.attr(NAME)?)?, value))
        }
    }
}

/// The program's own value counts, so another one of that name would be dropped.
fn check_held(op: Op<'_>, name: &str, value: &Attr, weights: &Weights) -> Result<(), Diagnostics> {
    let held = downhaul_reference::constant(op, value)?;
    let is_same =
        |given: &Tensor| given.element_type() == held.element_type() && given.data() == held.data();
    if weights.0[name].as_ref().is_ok_and(is_same) {
        return Ok(());
    }
    let message =
        format!("weight `{name}`: the one that was given is not the one that the program holds");
    Err(op
        .error("weight", message)
        .note("export or import the program again with these weights")
        .into())
}

fn resolve(op: Op<'_>, source: Source<'_>, weights: &Weights) -> Result<Dense, Diagnostics> {
    let declared = op.result(0).ty();
    let tensor = match source {
        Source::Weight(name) => weights
            .find(name, downhaul_reference::host_type(declared), declared)
            .map_err(|error| op.module.locate(error.into(), op.location()))?,
        Source::Value(value) => downhaul_reference::constant(op, value)?,
    };
    Ok(Dense::from_tensor(&tensor))
}
