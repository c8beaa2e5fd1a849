//! Cleans up after the last sweep, so that patterns can build constants wherever they need them.
//! Each region keeps one of each constant, at its start, and dead ops are removed.

use foldhash::HashMap;

use crate::{BlockId, IdMap, Module, Op, OpId, RegionId, Traits, ValueId, rewrite};

pub fn run(module: &mut Module) {
    let (mut regions, mut forwarded) = (Vec::new(), IdMap::default());
    module.root().walk(&mut |op| regions.extend(op.regions().map(|region| region.id)));
    regions.into_iter().for_each(|region| pool_constants(module, region, &mut forwarded));
    for operand in module.ops.values_mut().flat_map(|op| &mut op.operands) {
        *operand = forwarded[*operand].unwrap_or(*operand);
    }
    rewrite::remove_dead_ops(module, module.root().id);
}

fn pool_constants(
    module: &mut Module,
    region: RegionId,
    forwarded: &mut IdMap<ValueId, Option<ValueId>>,
) {
    let (mut pool, mut kept) = (HashMap::default(), Vec::<OpId>::new());
    let ops = module.region(region).blocks().flat_map(|block| block.ops());
    for op in ops.filter(|&op| is_constant(op)) {
        let result = op.result(0);
        forwarded[result.id] =
            Some(*pool.entry((op.def(), op.attrs(), result.ty())).or_insert_with(|| {
                kept.push(op.id);
                result.id
            }));
    }
    let blocks: Vec<BlockId> = module.region(region).blocks().map(|block| block.id).collect();
    for block in blocks {
        let mut ops = module.take_ops(block);
        ops.retain(|&op| !is_constant(module.op(op)));
        kept.drain(..).chain(ops).for_each(|op| module.append(block, op));
    }
}

fn is_constant(op: Op<'_>) -> bool {
    op.operands().is_empty()
        && op.has(Traits::PURE)
        && op.results().len() == 1
        && op.regions().len() == 0
}
