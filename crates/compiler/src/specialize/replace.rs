//! Swaps single ops for other values, and leaves the rest of a module as it is.

use downhaul_ir::{self as ir, BlockId, Builder, Mapping, OpId, Values};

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
