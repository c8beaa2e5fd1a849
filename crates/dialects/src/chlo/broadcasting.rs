//! Elementwise ops that first stretch their operands to one shape, as NumPy does.

use downhaul_ir::attr::{AttrKind, I64s};
use downhaul_ir::decl::{Inferred, one};
use downhaul_ir::{Op, OpDef, Type, TypeKind, TypeRule, op};

use super::math::{BOOLS, COMPLEXES, FLOATS};
use super::{ComparisonDirection, ComparisonType};
use crate::stablehlo::rules::*;
use crate::stablehlo::types::{self, UNRANKED_TENSOR as ANY, class, maybe_unranked};

pub(super) const OPS: &[&OpDef] =
    &[BroadcastCompare::DEF, BroadcastComplex::DEF, BroadcastSelect::DEF];

const BITS: TypeRule =
    maybe_unranked::<{ class::BOOL | class::INTEGER }>("a tensor of booleans or integers");

/// Declares a binary op whose result has the elements that a function of the operands' type gives.
macro_rules! binary {
    ($(#[$doc:meta])+ $name:literal $view:ident($operand:ident) { $($attrs:tt)* } -> $result:ident
        $element:expr
    ) => {
        op! {
            $(#[$doc])+
            concat!("chlo.broadcast_", $name) $view(lhs: $operand, rhs: $operand) {
                broadcast_dimensions: I64s?,
                $($attrs)*
            } -> (result: $result)
            traits(PURE)
            syntax "$lhs, $rhs $attrs : $signature"
            infer(|op| stretched(*op, $element(op.lhs().ty().element())))
            requires {
                elements "The operands have one element type."
                    => |op| same_baselines(types_of(op.operands())),
                axes warning "Operands of one rank have no `broadcast_dimensions` of another length."
                    => |op| match (op.broadcast_dimensions(), spelled_axes(*op)) {
                        (Some(axes), None) => has_length("broadcast_dimensions", axes, op.lhs().rank()),
                        _ => Ok(()),
                    },
            }
            ensures {
                types "The operands stretch to one shape, which the result has, with the op's \
                       element type." => |op| inferred_types(*op),
            }
        }
    };
}

/// Declares the binary ops that keep the element type, and the list of their definitions.
macro_rules! uniform {
    ($($name:literal $view:ident $rule:ident;)*) => {
        pub(super) const UNIFORM: &[&OpDef] = &[$($view::DEF),*];
        $(binary! {
            #[doc = concat!("Applies `", $name, "` to operands that are stretched to one shape.")]
            $name $view($rule) {} -> $rule std::convert::identity
        })*
    };
}

uniform! {
    "add" BroadcastAdd ANY;
    "and" BroadcastAnd BITS;
    "atan2" BroadcastAtan2 ANY;
    "divide" BroadcastDivide ANY;
    "maximum" BroadcastMaximum ANY;
    "minimum" BroadcastMinimum ANY;
    "multiply" BroadcastMultiply ANY;
    "next_after" BroadcastNextAfter ANY;
    "or" BroadcastOr BITS;
    "polygamma" BroadcastPolygamma ANY;
    "power" BroadcastPower ANY;
    "remainder" BroadcastRemainder ANY;
    "shift_left" BroadcastShiftLeft ANY;
    "shift_right_arithmetic" BroadcastShiftRightArithmetic ANY;
    "shift_right_logical" BroadcastShiftRightLogical ANY;
    "subtract" BroadcastSubtract ANY;
    "xor" BroadcastXor BITS;
    "zeta" BroadcastZeta FLOATS;
}

binary! {
    /// Applies `compare` to operands that are stretched to one shape.
    "compare" BroadcastCompare(ANY) {
        comparison_direction: ComparisonDirection,
        compare_type: ComparisonType?,
    } -> BOOLS boolean
}

binary! {
    /// Applies `complex` to operands that are stretched to one shape.
    "complex" BroadcastComplex(FLOATS) {} -> COMPLEXES complex
}

op! {
    /// Applies `select` to operands that are stretched to one shape.
    "chlo.broadcast_select" BroadcastSelect(pred: types::BOOLS, on_true: ANY, on_false: ANY)
        -> (result: ANY)
    traits(PURE)
    syntax "$pred, $on_true, $on_false $attrs : $signature"
    infer(|op| stretched(*op, op.on_true().ty().element()))
    requires {
        elements "Both choices have one element type."
            => |op| same_elements([op.on_true().ty(), op.on_false().ty()]),
    }
    ensures {
        types "The operands stretch to one shape, which the result has, with the choices' element \
               type." => |op| inferred_types(*op),
    }
}

fn boolean(_: Type) -> Type {
    Type::I1
}

fn complex(part: Type) -> Type {
    Type::new(TypeKind::Complex(part))
}

/// For each axis of an operand of a broadcasting op, the axis of the result that it becomes.
pub fn broadcast_axes(op: Op<'_>, operand: usize) -> Vec<i64> {
    let rank = op.operands().iter().map(|operand| operand.rank()).max().unwrap_or(0) as i64;
    let own = op.operand(operand).rank() as i64;
    match spelled_axes(op) {
        Some((smaller, axes)) if smaller == operand => axes.to_vec(),
        _ => (rank - own..rank).collect(),
    }
}

/// The operand that `broadcast_dimensions` places, and those axes.
fn spelled_axes(op: Op<'_>) -> Option<(usize, &[i64])> {
    let axes = op.def().attr("broadcast_dimensions").and(op.attr("broadcast_dimensions"))?;
    let (axes, [left, right]) = (I64s::read(axes)?, [0, 1].map(|index| op.operand(index).rank()));
    // Operands of one rank need no placing, so a list of another length is only a warning.
    (left != right || axes.len() == left).then_some((usize::from(left > right), axes))
}

fn stretched(op: Op<'_>, element: Type) -> Inferred {
    if types_of(op.operands()).any(is_unranked) {
        return one(Type::new(TypeKind::UnrankedTensor(element)));
    }
    let rank = op.operands().iter().map(|operand| operand.rank()).max().unwrap_or(0);
    let mut all = Dims::from_elem(Dim::Static(1), rank);
    for (index, ty) in types_of(op.operands()).enumerate() {
        let (name, axes) = ("broadcast_dimensions", broadcast_axes(op, index));
        has_length(name, &axes, ty.rank())
            .and(in_rank(name, &axes, rank))
            .and(distinct(name, &axes))?;
        for (dim, axis) in dims(ty).into_iter().zip(axes) {
            let known = &mut all[axis as usize];
            *known = match (*known, dim) {
                (Dim::Static(1), other) | (other, Dim::Static(1)) => other,
                (Dim::Static(a), Dim::Static(b)) if a != b => {
                    return Err(format!("axis {axis} would have both the sizes {a} and {b}"));
                }
                (fixed @ Dim::Static(_), _) | (_, fixed @ Dim::Static(_)) => fixed,
                (a, b) => a.join(b),
            };
        }
    }
    one(tensor_of(&all, element))
}
