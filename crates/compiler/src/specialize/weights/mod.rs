//! The weights that a program names. Those that are given become constants. Those that are
//! deferred become arguments, which loading binds.

mod arguments;
mod constants;

use downhaul_dialects::stablehlo::Constant;
use downhaul_dialects::util::{Global, GlobalLoad};
use downhaul_ir::{self as ir, Attr, BlockId, Builder, Mapping, Op, OpId, Values};

pub use self::arguments::{Deferred, defer};
pub use self::constants::bind;

enum Source<'m> {
    Weight(&'m str),
    /// A constant attribute, which may name a resource that the module holds.
    Value(&'m Attr),
}

/// Where the value of `op` comes from, if not from the op itself.
fn source(op: Op<'_>) -> Option<Source<'_>> {
    let value = match op.get::<GlobalLoad>() {
        Some(load) => {
            let global: Global = op.symbol(load.global())?.get()?;
            if let Some(name) = global.weight() {
                return Some(Source::Weight(name));
            }
            global.initial_value()?
        }
        None => Some(op.get::<Constant>()?.value())
            .filter(|value| matches!(value, Attr::Resource(_)))?,
    };
    Some(match value {
        Attr::Resource(name) if !op.module.resources.contains_key(&name.0) => {
            Source::Weight(&name.0)
        }
        _ => Source::Value(value),
    })
}

/// Removes each op for which `substitute` gives values, and puts those in the place of its results.
pub fn replace(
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
        for operand in
            ir.operands_mut(user).iter_mut().filter(|operand| mapping.contains(**operand))
        {
            *operand = mapping.get(*operand);
        }
    }
}
