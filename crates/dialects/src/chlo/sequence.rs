//! Ops that work along one axis.

use downhaul_ir::attr::{Bool, I64};
use downhaul_ir::decl::Inferred;
use downhaul_ir::{DYNAMIC, OpDef, Type, op, require};

use crate::stablehlo::rules::*;
use crate::stablehlo::types::UNRANKED_TENSOR;

pub(super) const OPS: &[&OpDef] = &[TopK::DEF];

op! {
    /// The `k` largest elements along the last axis, in descending order, and their positions.
    "chlo.top_k" TopK(operand: UNRANKED_TENSOR) { k: I64, is_stable: Bool = true }
        -> (values: UNRANKED_TENSOR, indices: UNRANKED_TENSOR)
    traits(PURE)
    syntax "($operand, k = $k$(, is_stable = $is_stable)?) $attrs : $type(operand) -> \
            ($type(values), $type(indices))"
    infer(largest)
    requires {
        k "The operand has a last axis, and `k` lies between 0 and its size." => |op| {
            let (k, ty) = (op.k(), op.operand().ty());
            let has_room = ty.shape().last().is_some_and(|&size| size == DYNAMIC || k <= size);
            require!(k >= 0 && (has_room || is_unranked(ty)), "`k` is {k} for {ty}")
        },
    }
    ensures {
        types "The results have the operand's shape with a last size of `k`, and the positions are i32."
            => |op| inferred_types(*op),
    }
}

fn largest(op: TopK<'_>) -> Inferred {
    let mut values = op.operand().ty();
    if let [outer @ .., _] = &dims(values)[..] {
        values = tensor_of(&[outer, &[Dim::Static(op.k())]].concat(), values.element());
    }
    Ok([values, values.with_element(Type::I32)].into_iter().collect())
}
