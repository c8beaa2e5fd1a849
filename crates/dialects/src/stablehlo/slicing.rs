//! Ops that cut a box out of a tensor, or put one together from several.

use downhaul_ir::attr::{AttrKind, I64, I64s, Sizes};
use downhaul_ir::decl::{Directive, Inferred, one};
use downhaul_ir::text::{Draft, Parsed, Parser, Printer};
use downhaul_ir::{Check, DYNAMIC, Extent, Extents, Op, OpDef, Type, op, require};

use super::rules::*;
use super::types::*;
use super::window::with_gaps;

pub(super) const OPS: &[&OpDef] =
    &[Slice::DEF, DynamicSlice::DEF, DynamicUpdateSlice::DEF, Concatenate::DEF, Pad::DEF];

op! {
    /// Takes every `strides`-th element from `start_indices` up to `limit_indices`.
    "stablehlo.slice" Slice(operand: TENSOR) {
        start_indices: Sizes,
        limit_indices: Sizes,
        strides: I64s,
    } -> (result: TENSOR)
    traits(PURE, MOVEMENT)
    syntax "$operand $RANGES $attrs : $signature"
    infer(|op| {
        let shape = sliced_shape(&op.start_indices(), &op.limit_indices(), op.strides());
        one(Type::sized(&shape, op.operand().ty().element()))
    })
    requires {
        C2 "There is a start, a limit and a stride for each axis."
            => |op| one_for_each_axis(*op, RANGES.spells),
        C3 "On each axis, 0 <= start <= limit <= size."
            => |op| ranges_fit(&op.start_indices(), &op.limit_indices(), op.operand().ty()),
        C4 "Strides are positive." => |op| positive("strides", op.strides()),
    }
    ensures {
        C1 "The result has the operand's element type." => |op| inferred_elements(*op),
        C5 "Each size of the result is `(limit - start) / stride`, rounded up."
            => |op| inferred_shapes(*op),
    }

    /// Takes a box of static size at a computed position, moved as far as needed to fit.
    "stablehlo.dynamic_slice" DynamicSlice(operand: TENSOR, start_indices: [SCALAR_INTEGER]) {
        slice_sizes: Sizes,
    } -> (result: TENSOR)
    traits(PURE, MOVEMENT)
    syntax "$operand, $($start_indices, )?sizes = $slice_sizes $attrs : $signature"
    infer(|op| one(Type::sized(&op.slice_sizes(), op.operand().ty().element())))
    requires {
        C2 "There is a start and a size for each axis." => |op| {
            has_length("start_indices", op.start_indices().ids, op.operand().rank())?;
            has_length("slice_sizes", &op.slice_sizes(), op.operand().rank())
        },
        C3 "The starts have one type." => |op| same_elements(types_of(op.start_indices())),
        C4 "Each slice size lies between 0 and the operand's size."
            => |op| fits_inside("slice_sizes", &op.slice_sizes(), op.operand().ty()),
    }
    ensures {
        C1 "The result has the operand's element type." => |op| inferred_elements(*op),
        C5 "The result's shape is `slice_sizes`." => |op| inferred_shapes(*op),
    }

    /// Overwrites a box at a computed position, moved as far as needed to fit.
    "stablehlo.dynamic_update_slice"
    DynamicUpdateSlice(operand: TENSOR, update: TENSOR, start_indices: [SCALAR_INTEGER])
        -> (result: TENSOR)
    traits(PURE)
    syntax "$operand, $update$(, $start_indices)? $attrs : $signature"
    infer(|op| one(op.operand().ty()))
    requires {
        C2 "The update has the operand's element type."
            => |op| same_elements([op.operand().ty(), op.update().ty()]),
        C3 "The update has the operand's rank." => |op| same_rank(op.operand().ty(), op.update().ty()),
        C4 "There is a start for each axis."
            => |op| has_length("start_indices", op.start_indices().ids, op.operand().rank()),
        C5 "The starts have one type." => |op| same_elements(types_of(op.start_indices())),
        C6 "The update is nowhere larger than the operand." => |op| {
            let least: Extents = op.update().extents().iter().map(|&size| size.max(0)).collect();
            fits_inside("update", &least, op.operand().ty())
        },
    }
    ensures {
        C1 "The result has the operand's type."
            => |op| inferred_elements(*op).and_then(|()| inferred_shapes(*op)),
    }

    /// Joins tensors end to end along one axis.
    "stablehlo.concatenate" Concatenate(inputs: [TENSOR]) { dimension: I64 } -> (result: TENSOR)
    traits(PURE)
    syntax "$($inputs, )?dim = $dimension $attrs : $signature"
    infer(concatenated)
    requires {
        C3 "There is at least one input." => |op| has_some("inputs", op.inputs()),
        C1 "The inputs have one element type." => |op| same_elements(types_of(op.inputs())),
        C4 "`dimension` is an axis of the inputs."
            => |op| in_rank("dimension", &[op.dimension()], op.inputs().at(0).rank()),
        C2 "The inputs have one shape, apart from `dimension`." => |op| other_dims(op).map(drop),
    }
    ensures {
        C5 "The result has the inputs' element type." => |op| same_elements(all_types(*op)),
        C6 "The result has the inputs' shape, with their sizes along `dimension` added up."
            => |op| inferred_shapes(*op),
    }

    /// Puts `padding_value` before, after and between the elements. Negative edges cut some off.
    "stablehlo.pad" Pad(operand: TENSOR, padding_value: SCALAR) {
        edge_padding_low: Sizes,
        edge_padding_high: Sizes,
        interior_padding: I64s,
    } -> (result: TENSOR)
    traits(PURE, MOVEMENT)
    syntax "$operand, $padding_value, low = $edge_padding_low, high = $edge_padding_high, \
            interior = $interior_padding $attrs : $signature"
    infer(|op| {
        let (low, high) = (op.edge_padding_low(), op.edge_padding_high());
        one(padded(op.operand().ty(), &low, &high, op.interior_padding())?)
    })
    requires {
        C2 "There is a low, a high and an interior padding for each axis." => |op| {
            one_for_each_axis(*op, &["edge_padding_low", "edge_padding_high", "interior_padding"])
        },
        C3 "No interior padding is negative."
            => |op| at_least("interior_padding", op.interior_padding(), 0),
    }
    ensures {
        C1 "Operand, padding value and result have one element type."
            => |op| same_elements(all_types(*op)),
        C4 "Each size of the result is the operand's plus all the padding on that axis."
            => |op| inferred_shapes(*op),
    }
}

fn one_for_each_axis(op: Op<'_>, names: &[&str]) -> Check {
    names.iter().try_for_each(|name| {
        has_length(
            name,
            &op.attr(name).and_then(Sizes::read).unwrap_or_default(),
            op.operand(0).rank(),
        )
    })
}

/// Of open ranges, this refuses only those that never fit. The run checks the others.
pub(super) fn ranges_fit(starts: &[Extent], limits: &[Extent], operand: Type) -> Check {
    dims(operand).iter().enumerate().try_for_each(|(axis, dim)| {
        let (start, limit) = (starts[axis], limits[axis]);
        let is_beyond = dim.limit().is_some_and(|size| Extent::from(size).is_below(limit));
        let fits = !(start.is_below(0) || limit.is_below(start) || is_beyond);
        require!(fits, "{start}:{limit} is not a range of axis {axis} of {operand}")
    })
}

pub(super) fn sliced_shape(starts: &[Extent], limits: &[Extent], strides: &[i64]) -> Extents {
    (0..starts.len()).map(|axis| (limits[axis] - starts[axis]).div_ceil(strides[axis])).collect()
}

pub(super) fn padded(
    ty: Type,
    low: &[Extent],
    high: &[Extent],
    interior: &[i64],
) -> Result<Type, String> {
    let pad = |(axis, dim): (usize, Dim)| {
        let open = |size| with_gaps(size, interior[axis]) + low[axis] + high[axis];
        let Some((low, high)) = low[axis].known().zip(high[axis].known()) else {
            let dim = if dim.extent() == DYNAMIC { Dim::Unknown } else { Dim::Open(dim.extent()) };
            return dim.map(|size| size, open);
        };
        let edges = i128::from(low) + i128::from(high);
        dim.map(|size| size + edges + (size - 1).max(0) * i128::from(interior[axis]), open)
    };
    let padded: Dims = dims(ty).into_iter().enumerate().map(pad).collect::<Result<_, _>>()?;
    Ok(tensor_of(&padded, ty.element()))
}

/// What the inputs say about every axis but the one along which they are joined.
fn other_dims(op: Concatenate<'_>) -> Result<Dims, String> {
    let (first, axis) = (op.inputs().at(0).ty(), op.dimension());
    types_of(op.inputs()).try_fold(dims_without(first, &[&[axis]]), |known, ty| {
        same_rank(first, ty)?;
        meet_dims(&known, &dims_without(ty, &[&[axis]])).ok_or_else(|| {
            format!("{ty} differs from the inputs before it on another axis than {axis}")
        })
    })
}

fn concatenated(op: Concatenate<'_>) -> Inferred {
    let axis = op.dimension() as usize;
    let total = types_of(op.inputs()).try_fold(Dim::Static(0), |total, ty| {
        let (dim, sum) = (dims(ty)[axis], total.limit());
        if dim.extent().is_open() || total.extent().is_open() {
            let is_sized = dim.extent() != DYNAMIC && total.extent() != DYNAMIC;
            return Ok(if is_sized {
                (total.extent() + dim.extent()).into()
            } else {
                Dim::Unknown
            });
        }
        let Some(sum) = sum else { return Ok(Dim::Unknown) };
        let dim = if total.size() == DYNAMIC { dim.join(Dim::AtMost(0)) } else { dim };
        dim.map(|size| size + i128::from(sum), |size| size + sum)
    })?;
    let mut all = other_dims(op)?;
    all.insert(axis, total);
    one(tensor_of(&all, op.inputs().at(0).ty().element()))
}

/// `[start:limit:stride, ...]`
const RANGES: Directive = Directive::new(parse_ranges, print_ranges).spelling(&[
    "start_indices",
    "limit_indices",
    "strides",
]);

fn parse_ranges<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Parsed<()> {
    let mut lists: [Extents; 3] = Default::default();
    p.each("[", "]", |p| {
        lists[0].push(p.extent()?);
        p.expect(":")?;
        lists[1].push(p.extent()?);
        lists[2].push(if p.eat(":") { p.integer()? } else { 1 }.into());
        Ok(())
    })?;
    for (name, list) in RANGES.spells.iter().zip(lists) {
        draft.set_attr(name, Sizes::write(list));
    }
    Ok(())
}

fn print_ranges(op: Op<'_>, p: &mut Printer) {
    let Some(op) = op.get::<Slice>() else { return };
    let (starts, limits) = (op.start_indices(), op.limit_indices());
    p.text("[");
    p.each(op.strides().iter().enumerate(), |p, (axis, &stride)| {
        write!(p, "{}:{}", starts[axis], limits[axis]);
        if stride != 1 {
            write!(p, ":{stride}");
        }
    });
    p.text("]");
}
