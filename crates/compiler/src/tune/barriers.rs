//! An `optimization_barrier` hides its operands from every rule, and goes only after the last.

use downhaul_dialects::stablehlo::OptimizationBarrier;
use downhaul_ir::{Mapping, Module, OpId, rewrite};

/// Not a rule, because a sweep would merge the equal ops that a barrier has kept apart.
pub fn remove(module: &mut Module, function: OpId) {
    let (mut sources, mut users) = (Mapping::default(), Vec::new());
    module.op(function).walk(&mut |op| {
        if op.is::<OptimizationBarrier>() {
            sources.insert_all(op.results().ids, &sources.get_all(op.operands().ids));
        } else if op.operands().ids.iter().any(|&operand| sources.contains(operand)) {
            users.push(op.id);
        }
    });
    if users.is_empty() {
        return;
    }
    for user in users {
        module.operands_mut(user).iter_mut().for_each(|operand| *operand = sources.get(*operand));
    }
    rewrite::remove_dead_ops(module, function);
}
