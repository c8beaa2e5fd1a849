//! Turns weights that live outside a program's ops into plain constants, so that no engine needs
//! to know about `util.global` or `dense_resource`.

use std::collections::HashMap;

use downhaul_dialects::stablehlo::Constant;
use downhaul_dialects::util::{Global, GlobalLoad};
use downhaul_ir::{Attr, BlockId, Builder, Dense, Diagnostic, Mapping, Op, OpId, Type};
use downhaul_tensor::Tensor;

use crate::{Error, Module, Result};

type Weights = HashMap<String, Tensor>;

pub(crate) fn bind(module: &Module, weights: &Weights) -> Result<Module> {
    let mut external = Vec::new();
    module.ir.root().walk(&mut |op| external.extend(source(op).map(|source| (op, source))));
    if external.is_empty() {
        return match weights.is_empty() {
            true => Ok(module.clone()),
            false => Err(Error::new("weight", "weights were given, but the program names none")),
        };
    }
    let mut values = HashMap::new();
    for (op, source) in external {
        values.insert(op.id, resolve(op, source, weights)?);
    }
    let mut ir = module.clone().into_ir();
    replace(&mut ir, &values);
    ir.resources.clear();
    Module::verify(ir)
}

enum Source<'m> {
    Weight(&'m str),
    /// A constant attribute, which may name a resource.
    Value(&'m Attr),
}

/// Where the value of `op` comes from, if not from the op itself.
fn source(op: Op<'_>) -> Option<Source<'_>> {
    if let Some(load) = op.get::<GlobalLoad>() {
        let global: Global = op.symbol(load.global())?.get()?;
        return global.weight().map(Source::Weight).or(global.initial_value().map(Source::Value));
    }
    let value = op.get::<Constant>()?.value();
    matches!(value, Attr::Resource(_)).then_some(Source::Value(value))
}

fn resolve(op: Op<'_>, source: Source<'_>, weights: &Weights) -> Result<Dense> {
    let tensor = match source {
        Source::Weight(name) => weight(op, name, op.result(0).ty(), weights)?,
        Source::Value(Attr::Resource(resource))
            if !op.module.resources.contains_key(&resource.0) =>
        {
            weight(op, &resource.0, resource.1, weights)?
        }
        Source::Value(value) => downhaul_reference::constant(op, value)?,
    };
    Ok(Dense::from_tensor(&tensor))
}

/// Exporters may store a weight flat, so a tensor of rank 1 takes whatever shape is declared.
fn weight(op: Op<'_>, name: &str, declared: Type, weights: &Weights) -> Result<Tensor, Diagnostic> {
    let error = |found: &str| {
        op.error("weight", format!("weight `{name}`: expected {declared}, found {found}"))
    };
    let Some(given) = weights.get(name) else {
        return Err(match weights.is_empty() {
            true => {
                error("nothing").note("no weights were given; `--weights` names a file of them")
            }
            false => error("nothing").suggest(name, weights.keys().map(String::as_str)),
        });
    };
    let fitting = declared.host_tensor().filter(|ty| {
        ty.element == given.element_type()
            && (ty.shape == given.shape() || given.shape().len() == 1)
    });
    let reshaped = fitting.and_then(|ty| Tensor::new(ty, given.data().clone()).ok());
    reshaped.ok_or_else(|| error(&given.ty().to_string()))
}

/// Puts a constant in the place of each op in `values`, and removes the globals.
fn replace(ir: &mut downhaul_ir::Module, values: &HashMap<OpId, Dense>) {
    let (mut blocks, mut users): (Vec<BlockId>, Vec<OpId>) = Default::default();
    ir.root().walk(&mut |op| {
        blocks.extend(op.regions().flat_map(|region| region.blocks()).map(|block| block.id));
        users.push(op.id);
    });
    let mut mapping = Mapping::default();
    for block in blocks {
        for id in ir.take_ops(block) {
            if let Some(value) = values.get(&id) {
                let (result, location) = (ir.op(id).result(0), ir.op(id).location());
                let (old, ty) = (result.id, result.ty());
                let mut builder = Builder::new(ir, block);
                builder.location = location;
                let state = Constant::state(&value.clone().into()).with_results(&[ty]);
                mapping.insert(old, builder.create_value(state));
            } else if !ir.op(id).is::<Global>() {
                ir.append(block, id);
            }
        }
    }
    for user in users {
        for operand in ir.operands_mut(user) {
            if mapping.contains(*operand) {
                *operand = mapping.get(*operand);
            }
        }
    }
}
