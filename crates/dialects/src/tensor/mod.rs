//! The `tensor` dialect, as far as StableHLO programs use it.

use downhaul_ir::{Dialect, TypeKind, TypeRule, op};

use crate::stablehlo::rules::{all_types, same_elements, same_shapes};

pub static DIALECT: Dialect = Dialect::new("tensor", &[&[Cast::DEF]]);

const TENSOR: TypeRule = TypeRule::new("a tensor", |ty| {
    matches!(ty.kind(), TypeKind::Tensor { .. } | TypeKind::UnrankedTensor(_))
});

op! {
    /// The same tensor, under a type that says more or less about its shape.
    "tensor.cast" Cast(source: TENSOR) -> (dest: TENSOR)
    traits(PURE, MOVEMENT)
    syntax "$source $attrs : $type(source) to $type(dest)"
    ensures {
        types "Both types have the same elements, and could describe the same shape."
            => |op| same_elements(all_types(*op)).and(same_shapes(all_types(*op))),
    }
}
