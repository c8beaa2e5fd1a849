//! Turns weights that live outside a program's ops into plain constants, so that no engine needs
//! to know about `util.global` or `dense_resource`.

use std::collections::HashMap;

use downhaul_dialects::downhaul::NAME;
use downhaul_dialects::stablehlo::Constant;
use downhaul_dialects::util::{Global, GlobalLoad};
use downhaul_ir::attr::{AttrKind, Str};
use downhaul_ir::{self as ir, Attr, BlockId, Builder, Dense, Mapping, Op, OpId, Values};

use super::{Given, find, none_named};
use crate::{Module, Result, Tensor};

pub(crate) fn bind(module: &Module, weights: &Given) -> Result<Module> {
    let (mut external, mut held) = (Vec::new(), Vec::new());
    module.ir.root().walk(&mut |op| {
        external.extend(source(op).map(|source| (op, source)));
        held.extend(held_weight(op).filter(|it| weights.contains_key(it.0)).map(|it| (op, it)));
    });
    let names_one = external.iter().any(|(_, source)| matches!(source, Source::Weight(_)));
    if !weights.is_empty() && !names_one && held.is_empty() {
        return Err(none_named());
    }
    held.into_iter().try_for_each(|(op, (name, value))| check_held(op, name, value, weights))?;
    if external.is_empty() {
        return Ok(module.clone());
    }
    let mut values = HashMap::new();
    for (op, source) in external {
        values.insert(op.id, resolve(op, source, weights)?);
    }
    let mut ir = module.clone().into_ir();
    replace(&mut ir, |builder, op| {
        if builder.op(op).is::<Global>() {
            return Some(Values::new());
        }
        let state = Constant::state(&values.get(&op)?.clone().into());
        let state = state.with_results(&[builder.op(op).result(0).ty()]);
        Some(Values::from_slice(&[builder.create_value(state)]))
    });
    ir.resources.clear();
    Module::verify(ir)
}

pub(super) enum Source<'m> {
    Weight(&'m str),
    /// A constant attribute, which may name a resource that the module holds.
    Value(&'m Attr),
}

/// Where the value of `op` comes from, if not from the op itself.
pub(super) fn source(op: Op<'_>) -> Option<Source<'_>> {
    let value = match op.get::<GlobalLoad>() {
        Some(load) => {
            let global: Global = op.symbol(load.global())?.get()?;
            if let Some(name) = global.weight() {
                return Some(Source::Weight(name));
            }
            global.initial_value()?
        }
        None => Some(op.get::<Constant>()?.value()).filter(|it| matches!(it, Attr::Resource(_)))?,
    };
    Some(match value {
        Attr::Resource(it) if !op.module.resources.contains_key(&it.0) => Source::Weight(&it.0),
        _ => Source::Value(value),
    })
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
fn check_held(op: Op<'_>, name: &str, value: &Attr, weights: &Given) -> Result<()> {
    let held = downhaul_reference::constant(op, value)?;
    let is_same =
        |it: &Tensor| it.element_type() == held.element_type() && it.data() == held.data();
    if weights[name].as_ref().is_ok_and(is_same) {
        return Ok(());
    }
    let message =
        format!("weight `{name}`: the one that was given is not the one that the program holds");
    Err(op
        .error("weight", message)
        .note("export or import the program again with these weights")
        .into())
}

fn resolve(op: Op<'_>, source: Source<'_>, weights: &Given) -> Result<Dense> {
    let declared = op.result(0).ty();
    let tensor = match source {
        Source::Weight(name) => {
            find(weights, name, downhaul_reference::host_type(declared), declared)
                .map_err(|error| op.module.locate(error, op.location()))?
        }
        Source::Value(value) => downhaul_reference::constant(op, value)?,
    };
    Ok(Dense::from_tensor(&tensor))
}

/// Removes each op for which `substitute` gives values, and puts those in the place of its results.
pub(super) fn replace(
    ir: &mut ir::Module,
    mut substitute: impl FnMut(&mut Builder<'_>, OpId) -> Option<Values>,
) {
    let mut blocks: Vec<BlockId> = Vec::new();
    ir.root().walk(&mut |op| {
        blocks.extend(op.regions().flat_map(|region| region.blocks()).map(|block| block.id));
    });
    let mut mapping = Mapping::default();
    for block in blocks {
        for id in ir.take_ops(block) {
            let mut builder = Builder::new(ir, block);
            builder.location = builder.op(id).location();
            match substitute(&mut builder, id) {
                Some(values) => mapping.insert_all(&builder.results(id), &values),
                None => ir.append(block, id),
            }
        }
    }
    let mut users = Vec::new();
    ir.root().walk(&mut |op| users.push(op.id));
    for user in users {
        for operand in ir.operands_mut(user).iter_mut().filter(|it| mapping.contains(**it)) {
            *operand = mapping.get(*operand);
        }
    }
}
