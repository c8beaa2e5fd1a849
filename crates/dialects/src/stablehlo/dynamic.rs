//! Ops that read or set sizes at run time. Other dynamic ops lie beside their static forms.

use downhaul_ir::attr::I64;
use downhaul_ir::decl::{Inferred, one};
use downhaul_ir::{Check, Extents, OpDef, Shape, Type, ValueList, op};

use super::rules::*;
use super::slicing::{padded, ranges_fit, sliced_shape};
use super::types::*;

pub(super) const OPS: &[&OpDef] = &[
    GetDimensionSize::DEF,
    SetDimensionSize::DEF,
    DynamicIota::DEF,
    DynamicPad::DEF,
    RealDynamicSlice::DEF,
];

op! {
    /// The size of one dimension.
    "stablehlo.get_dimension_size" GetDimensionSize(operand: ANY_TENSOR) { dimension: I64 }
        -> (result: SCALAR_I32)
    traits(PURE)
    syntax "$operand, dim = $dimension $attrs : $signature"
    infer(|_| one(scalar(Type::I32)))
    requires {
        C1 "`dimension` is an axis of the operand."
            => |op| in_rank("dimension", &[op.dimension()], op.operand().rank()),
    }

    /// Keeps only the first `size` positions along one axis, whose old size becomes its bound.
    "stablehlo.set_dimension_size" SetDimensionSize(operand: TENSOR, size: SCALAR_I32) {
        dimension: I64,
    } -> (result: TENSOR)
    traits(PURE)
    syntax "$operand, $size, dim = $dimension $attrs : $signature"
    infer(resized)
    requires {
        dimension "`dimension` is an axis of the operand."
            => |op| in_rank("dimension", &[op.dimension()], op.operand().rank()),
    }
    ensures {
        types "The result has the operand's type, with `dimension` bounded by its old size."
            => |op| inferred_types(*op),
    }

    /// Like `iota`, with a shape that is an operand.
    "stablehlo.dynamic_iota" DynamicIota(output_shape: SIZES) { iota_dimension: I64 }
        -> (result: TENSOR)
    traits(PURE)
    syntax "$output_shape, dim = $iota_dimension $attrs : $signature"
    requires {
        C1 "`iota_dimension` is one of the axes that `output_shape` describes." => |op| {
            in_rank("iota_dimension", &[op.iota_dimension()], op.output_shape().shape()[0] as usize)
        },
    }
    ensures {
        C2 "`output_shape` gives the result's shape."
            => |op| gives_shape(op.output_shape(), op.result().ty()),
    }

    /// Like `pad`, with amounts that are operands.
    "stablehlo.dynamic_pad" DynamicPad(
        operand: TENSOR,
        padding_value: SCALAR,
        edge_padding_low: SIZES,
        edge_padding_high: SIZES,
        interior_padding: SIZES,
    ) -> (result: TENSOR)
    traits(PURE)
    syntax "$operand, $padding_value, $edge_padding_low, $edge_padding_high, $interior_padding \
            $attrs : $signature"
    infer(|op| match constants(op.operands().slice(2..5)) {
        Some([low, high, interior]) => {
            one(padded(op.operand().ty(), &Extents::of(&low), &Extents::of(&high), &interior)?)
        }
        None => with_unknown_sizes(op.operand().ty()),
    })
    requires {
        C2 "The three paddings have one type, with an element for each axis."
            => |op| describe_axes(op.operands().slice(2..5), op.operand().ty()),
        C3 "No interior padding is negative." => |op| {
            at_least("interior_padding", &constant_ints(op.interior_padding()).unwrap_or_default(), 0)
        },
    }
    ensures {
        C1 "Operand, padding value and result have one element type."
            => |op| same_elements([op.operand(), op.padding_value(), op.result()].map(|value| value.ty())),
        C4 "Each size of the result is the operand's plus all the padding on that axis."
            => |op| inferred_shapes(*op),
    }

    /// Like `slice`, with ranges that are operands.
    "stablehlo.real_dynamic_slice" RealDynamicSlice(
        operand: TENSOR,
        start_indices: SIZES,
        limit_indices: SIZES,
        strides: SIZES,
    ) -> (result: TENSOR)
    traits(PURE)
    syntax "$operand, $start_indices, $limit_indices, $strides $attrs : $signature"
    infer(|op| match op.static_ranges() {
        Some([starts, limits, strides]) => {
            let shape = sliced_shape(&Extents::of(&starts), &Extents::of(&limits), &strides);
            one(Type::sized(&shape, op.operand().ty().element()))
        }
        None => with_unknown_sizes(op.operand().ty()),
    })
    requires {
        ranges "Starts, limits and strides have one type, with an element for each axis."
            => |op| describe_axes(op.operands().slice(1..4), op.operand().ty()),
    }
    ensures {
        elements "The result has the operand's element type." => |op| inferred_elements(*op),
        shape "Each size of the result is `(limit - start) / stride`, rounded up."
            => |op| inferred_shapes(*op),
    }
}

impl RealDynamicSlice<'_> {
    /// The starts, limits and strides, if they are constants that a `slice` could have.
    pub fn static_ranges(self) -> Option<[Shape; 3]> {
        constants(self.operands().slice(1..4)).filter(|[starts, limits, strides]| {
            strides.iter().all(|&stride| stride > 0)
                && ranges_fit(&Extents::of(starts), &Extents::of(limits), self.operand().ty())
                    .is_ok()
        })
    }
}

fn constants(values: ValueList<'_>) -> Option<[Shape; 3]> {
    Some([constant_ints(values.at(0))?, constant_ints(values.at(1))?, constant_ints(values.at(2))?])
}

fn describe_axes(lists: ValueList<'_>, ty: Type) -> Check {
    same_elements(types_of(lists))?;
    lists.iter().try_for_each(|list| one_for_each_axis_of(list, ty))
}

fn with_unknown_sizes(ty: Type) -> Inferred {
    one(tensor_of(&Dims::from_elem(Dim::Unknown, ty.rank()), ty.element()))
}

fn resized(op: SetDimensionSize<'_>) -> Inferred {
    let mut all = dims(op.operand().ty());
    let dim = &mut all[op.dimension() as usize];
    if let Some(limit) = dim.limit() {
        let is_full = constant_ints(op.size()).is_some_and(|size| size[0] == limit);
        *dim = if is_full { Dim::Static(limit) } else { Dim::AtMost(limit) };
    }
    one(tensor_of(&all, op.operand().ty().element()))
}
