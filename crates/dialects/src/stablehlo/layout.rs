//! Ops that rearrange or repeat the elements of one tensor, with their dynamic counterparts.

use downhaul_ir::attr::I64s;
use downhaul_ir::decl::{Inferred, one};
use downhaul_ir::{Check, DYNAMIC, Op, OpDef, Type, op, require};

use super::rules::*;
use super::syntax::ONE_TYPE;
use super::types::*;
use crate::quant::Quantized;

pub(super) const OPS: &[&OpDef] = &[
    Broadcast::DEF,
    BroadcastInDim::DEF,
    DynamicBroadcastInDim::DEF,
    Reshape::DEF,
    DynamicReshape::DEF,
    Transpose::DEF,
    Reverse::DEF,
];

/// Declares an op under the constraints of `broadcast_in_dim`, ahead of its own.
macro_rules! broadcasting {
    ({ $($head:tt)* } $($own:tt)*) => {
        op! {
            $($head)*
            requires {
                C2 "`broadcast_dimensions` has an entry for each axis of the operand." => |op| {
                    has_length("broadcast_dimensions", op.broadcast_dimensions(), op.operand().rank())
                },
                C4 "`broadcast_dimensions` names no axis twice."
                    => |op| distinct("broadcast_dimensions", op.broadcast_dimensions()),
            }
            ensures {
                C1 "The result has the operand's element type, apart from per-axis parameters."
                    => |op| match Quantized::axis_of(op.operand().ty()) {
                        Some(_) => same_baselines([op.operand().ty(), op.result().ty()]),
                        None => same_elements([op.operand().ty(), op.result().ty()]),
                    },
                C3 "`broadcast_dimensions` names axes of the result." => |op| {
                    in_rank("broadcast_dimensions", op.broadcast_dimensions(), op.result().rank())
                },
                C5 "Each axis of the operand has size 1, or the size of the axis that it becomes."
                    => |op| stretches(*op, op.broadcast_dimensions()),
                C6 "Per-axis quantization follows its axis, and repeats where that is stretched."
                    => |op| broadcasts_parameters(*op, op.broadcast_dimensions()),
            }
            $($own)*
        }
    };
}

broadcasting!({
    /// Places the operand's axes among those of a larger shape, and repeats it along the rest.
    "stablehlo.broadcast_in_dim" BroadcastInDim(operand: ANY_TENSOR) { broadcast_dimensions: I64s }
        -> (result: NEARLY_STATIC)
    traits(PURE, MOVEMENT)
    syntax "$operand, dims = $broadcast_dimensions $attrs : $signature"
});

broadcasting!({
    /// Like `broadcast_in_dim`, to a shape that is an operand.
    "stablehlo.dynamic_broadcast_in_dim"
    DynamicBroadcastInDim(operand: ANY_TENSOR, output_dimensions: SIZES) {
        broadcast_dimensions: I64s,
        known_expanding_dimensions: I64s = &[],
        known_nonexpanding_dimensions: I64s = &[],
    } -> (result: ANY_TENSOR)
    traits(PURE)
    syntax "$operand, $output_dimensions, dims = $broadcast_dimensions $attrs : $signature"
}
    requires {
        C8 "No axis is named twice as known to expand or not to." => |op| disjoint(
            ("known_expanding_dimensions", op.known_expanding_dimensions()),
            ("known_nonexpanding_dimensions", op.known_nonexpanding_dimensions()),
        ),
        C9 "`known_expanding_dimensions` names axes of the operand." => |op| {
            in_rank("known_expanding_dimensions", op.known_expanding_dimensions(), op.operand().rank())
        },
        C10 "`known_nonexpanding_dimensions` names axes of the operand." => |op| {
            let axes = op.known_nonexpanding_dimensions();
            in_rank("known_nonexpanding_dimensions", axes, op.operand().rank())
        },
    }
    ensures {
        C7 "`output_dimensions` gives the result's shape."
            => |op| gives_shape(op.output_dimensions(), op.result().ty()),
    }
);

/// Declares an op under the constraints of `reshape`, after its own.
macro_rules! reshaping {
    ($($head:tt)*) => {
        op! {
            $($head)*
            ensures {
                C1 "The result has the operand's element type, apart from the quantized axis."
                    => |op| same_but_for_axis(op.operand().ty(), op.result().ty()),
                C2 "The result has as many elements as the operand."
                    => |op| same_count(op.operand().ty(), stated_result(*op)),
                C3 "A quantized axis keeps its size, and the number of elements before it."
                    => |op| keeps_quantized_axis(op.operand().ty(), op.result().ty()),
            }
        }
    };
}

reshaping! {
    /// Gives the same elements, in row-major order, another shape.
    "stablehlo.reshape" Reshape(operand: ANY_TENSOR) -> (result: NEARLY_STATIC)
    traits(PURE, MOVEMENT)
    syntax "$operand $attrs : $signature"
}

reshaping! {
    /// Like `reshape`, to a shape that is an operand.
    "stablehlo.dynamic_reshape" DynamicReshape(operand: ANY_TENSOR, output_shape: SIZES)
        -> (result: ANY_TENSOR)
    traits(PURE)
    syntax "$operand, $output_shape $attrs : $signature"
    ensures {
        C4 "`output_shape` gives the result's shape."
            => |op| gives_shape(op.output_shape(), op.result().ty()),
    }
}

op! {
    /// Repeats the operand along new leading axes.
    "stablehlo.broadcast" Broadcast(operand: TENSOR) { broadcast_sizes: I64s } -> (result: TENSOR)
    traits(PURE, MOVEMENT)
    syntax "$operand, sizes = $broadcast_sizes $attrs : $signature"
    infer(|op| {
        let leading = op.broadcast_sizes().iter().map(|&size| Dim::Static(size));
        let all: Dims = leading.chain(dims(op.operand().ty())).collect();
        one(tensor_of(&all, op.operand().ty().element()))
    })
    requires { sizes "No size is negative." => |op| at_least("broadcast_sizes", op.broadcast_sizes(), 0), }
    ensures {
        elements "The result has the operand's element type." => |op| inferred_elements(*op),
        shape "The result's shape is `broadcast_sizes` and then the operand's."
            => |op| inferred_shapes(*op),
    }

    /// Reorders the axes: axis `i` of the result is axis `permutation[i]` of the operand.
    "stablehlo.transpose" Transpose(operand: ANY_TENSOR) { permutation: I64s } -> (result: ANY_TENSOR)
    traits(PURE, MOVEMENT)
    syntax "$operand, dims = $permutation $attrs : $signature"
    infer(transposed)
    requires {
        C2 "`permutation` names each axis of the operand once." => |op| {
            has_length("permutation", op.permutation(), op.operand().rank())?;
            in_rank("permutation", op.permutation(), op.operand().rank())?;
            distinct("permutation", op.permutation())
        },
    }
    ensures {
        C1 "The result has the operand's element type, apart from the quantized axis."
            => |op| same_but_for_axis(op.operand().ty(), op.result().ty()),
        C3 "The result's shape is the operand's, permuted." => |op| inferred_shapes(*op),
        C4 "Per-axis quantization follows its axis." => |op| match Quantized::of(op.result().ty()) {
            Some(_) => inferred_elements(*op),
            None => Ok(()),
        },
    }

    /// Reverses the order of the elements along some axes.
    "stablehlo.reverse" Reverse(operand: TENSOR) { dimensions: I64s } -> (result: TENSOR)
    traits(PURE, MOVEMENT)
    syntax "$operand, dims = $dimensions $attrs : $ONE_TYPE"
    infer(|op| one(op.operand().ty()))
    requires {
        C2 "`dimensions` names no axis twice." => |op| distinct("dimensions", op.dimensions()),
        C3 "`dimensions` names axes of the operand."
            => |op| in_rank("dimensions", op.dimensions(), op.operand().rank()),
    }
    ensures {
        C1 "The result has the operand's type."
            => |op| inferred_elements(*op).and_then(|()| inferred_shapes(*op)),
    }
}

fn transposed(op: Transpose<'_>) -> Inferred {
    let (ty, permutation) = (op.operand().ty(), op.permutation());
    let element = match Quantized::of(ty) {
        Some(quantized @ Quantized { axis: Some(axis), .. }) => {
            let axis = permutation.iter().position(|from| from == axis).map(|to| to as i64);
            Type::dialect(Quantized { axis, ..quantized.clone() })
        }
        _ => ty.element(),
    };
    let from = dims(ty);
    one(tensor_of(&permutation.iter().map(|&axis| from[axis as usize]).collect::<Dims>(), element))
}

/// The result's type, with the sizes that a constant shape operand gives it.
fn stated_result(op: Op<'_>) -> Type {
    let result = op.result(0).ty();
    let sizes = op.operands().iter().nth(1).and_then(constant_ints);
    let sizes = sizes.filter(|sizes| sizes.len() == result.rank() && !result.is_static());
    sizes.map_or(result, |sizes| Type::tensor(&sizes, result.element()))
}

fn stretches(op: Op<'_>, axes: &[i64]) -> Check {
    let (operand, result) = (op.operand(0).ty(), stated_result(op));
    let is_dynamic = op.is::<DynamicBroadcastInDim>();
    operand.extents().iter().zip(axes).enumerate().try_for_each(|(from, (&size, &to))| {
        let stretched = result.extents()[to as usize];
        require!(
            size == 1
                || size == DYNAMIC
                || size == stretched
                || (is_dynamic && (stretched == DYNAMIC || size.is_open() || stretched.is_open())),
            "axis {from} of {operand} has size {size}, but becomes axis {to} of {result}"
        )
    })
}

fn broadcasts_parameters(op: Op<'_>, axes: &[i64]) -> Check {
    let (operand, result) = (op.operand(0).ty(), op.result(0).ty());
    let (Some(from @ Quantized { axis: Some(axis), .. }), Some(to)) =
        (Quantized::of(operand), Quantized::of(result))
    else {
        return Ok(());
    };
    let moved = axes[*axis as usize];
    require!(to.axis == Some(moved), "{result} should be quantized along axis {moved}")?;
    let repeats = to.parameters.iter().all(|parameters| *parameters == from.parameters[0]);
    require!(
        operand.shape()[*axis as usize] != 1 || repeats,
        "{result} should repeat the scale and zero point of {operand}"
    )
}

fn same_but_for_axis(operand: Type, result: Type) -> Check {
    let parameters = |ty| Quantized::of(ty).map(|quantized| &quantized.parameters);
    same_baselines([operand, result])?;
    require!(
        parameters(operand) == parameters(result),
        "the scales or zero points of {operand} and {result} differ"
    )
}

fn same_count(operand: Type, result: Type) -> Check {
    if !(operand.is_static() && result.is_static()) {
        return Ok(());
    }
    let count = |ty: Type| ty.element_count().ok_or_else(|| format!("{ty} has too many elements"));
    let (from, to) = (count(operand)?, count(result)?);
    require!(from == to, "{operand} has {from} elements, but {result} has {to}")
}

fn keeps_quantized_axis(operand: Type, result: Type) -> Check {
    let (Some(from), Some(to)) = (Quantized::axis_of(operand), Quantized::axis_of(result)) else {
        return Ok(());
    };
    paired_sizes((operand, &[from]), (result, &[to]))?;
    let before =
        |ty: Type, axis| Type::tensor(&ty.shape()[..axis as usize], Type::I1).element_count();
    match (before(operand, from), before(result, to)) {
        (Some(a), Some(b)) => {
            require!(a == b, "the axes before it hold {a} elements, and then {b}")
        }
        _ => Ok(()),
    }
}
