//! Removes the work that nothing needs, where binding a symbol that nothing uses is no effect.

use downhaul_dialects::downhaul::{Measure, Pin, bound_by};
use downhaul_ir::{BlockId, IdMap, Module, Op, OpId, Region, Traits, ValueId};
use foldhash::HashSet;

use super::scopes::each_extent;

pub fn remove_dead_ops(module: &mut Module, function: OpId) {
    Needed::default().sweep(module, function);
}

#[derive(Default)]
struct Needed {
    values: IdMap<ValueId, bool>,
    symbols: HashSet<&'static str>,
}

impl Needed {
    fn sweep(&mut self, module: &mut Module, op: OpId) {
        let blocks: Vec<BlockId> =
            module.op(op).regions().flat_map(Region::dominance_order).collect();
        for block in blocks.into_iter().rev() {
            let mut ops = module.take_ops(block);
            ops.reverse();
            ops.retain(|&id| {
                let op = module.op(id);
                let is_needed = self.includes(op);
                if is_needed {
                    op.operands().ids.iter().for_each(|&operand| self.values[operand] = true);
                    each_extent(op, &mut |extent| self.symbols.extend(extent.symbols()));
                    self.sweep(module, id);
                }
                is_needed
            });
            ops.into_iter().rev().for_each(|op| module.append(block, op));
        }
    }

    fn includes(&self, op: Op<'_>) -> bool {
        let mut bound = bound_by(op).into_iter().filter_map(|symbol| symbol.as_symbol());
        op.results().ids.iter().any(|&result| self.values[result])
            || op.has(Traits::TERMINATOR)
            || bound.any(|symbol| self.symbols.contains(symbol))
            || has_effect(op)
    }
}

fn has_effect(op: Op<'_>) -> bool {
    let mut found = false;
    op.walk(&mut |op| {
        found |= !(op.has(Traits::PURE)
            || op.has(Traits::TERMINATOR)
            || op.is::<Measure>()
            || op.is::<Pin>());
    });
    found
}
