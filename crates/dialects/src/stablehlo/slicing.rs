//! Ops that cut a box out of a tensor, or put one together from several.

use downhaul_ir::attr::{AttrKind, I64, I64s};
use downhaul_ir::decl::{Directive, Inferred, one};
use downhaul_ir::text::{Draft, Parsed, Parser, Printer};
use downhaul_ir::{Check, DYNAMIC, Op, OpDef, Shape, Type, op, require};

use super::rules::*;
use super::types::*;

pub(super) const OPS: &[&OpDef] =
    &[Slice::DEF, DynamicSlice::DEF, DynamicUpdateSlice::DEF, Concatenate::DEF, Pad::DEF];

op! {
    /// Takes every `strides`-th element from `start_indices` up to `limit_indices`.
    "stablehlo.slice" Slice(operand: TENSOR) {
        start_indices: I64s,
        limit_indices: I64s,
        strides: I64s,
    } -> (result: TENSOR)
    traits(PURE, MOVEMENT)
    syntax "$operand $RANGES $attrs : $signature"
    infer(|op| {
        let shape = sliced_shape(op.start_indices(), op.limit_indices(), op.strides());
        one(Type::tensor(&shape, op.operand().ty().element()))
    })
    requires {
        C2 "There is a start, a limit and a stride for each axis."
            => |op| one_for_each_axis(*op, RANGES.spells),
        C3 "On each axis, 0 <= start <= limit <= size."
            => |op| ranges_fit(op.start_indices(), op.limit_indices(), op.operand().ty()),
        C4 "Strides are positive." => |op| positive("strides", op.strides()),
    }
    ensures {
        C1 "The result has the operand's element type." => |op| inferred_elements(*op),
        C5 "Each size of the result is `(limit - start) / stride`, rounded up."
            => |op| inferred_shapes(*op),
    }

    /// Takes a box of static size at a computed position, moved as far as needed to fit.
    "stablehlo.dynamic_slice" DynamicSlice(operand: TENSOR, start_indices: [SCALAR_INTEGER]) {
        slice_sizes: I64s,
    } -> (result: TENSOR)
    traits(PURE, MOVEMENT)
    syntax "$operand, $($start_indices, )?sizes = $slice_sizes $attrs : $signature"
    infer(|op| one(Type::tensor(op.slice_sizes(), op.operand().ty().element())))
    requires {
        C2 "There is a start and a size for each axis." => |op| {
            has_length("start_indices", op.start_indices().ids, op.operand().rank())?;
            has_length("slice_sizes", op.slice_sizes(), op.operand().rank())
        },
        C3 "The starts have one type." => |op| same_elements(types_of(op.start_indices())),
        C4 "Each slice size lies between 0 and the operand's size."
            => |op| fits_inside("slice_sizes", op.slice_sizes(), op.operand().ty()),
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
            let least: Shape = op.update().shape().iter().map(|&size| size.max(0)).collect();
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
        edge_padding_low: I64s,
        edge_padding_high: I64s,
        interior_padding: I64s,
    } -> (result: TENSOR)
    traits(PURE, MOVEMENT)
    syntax "$operand, $padding_value, low = $edge_padding_low, high = $edge_padding_high, \
            interior = $interior_padding $attrs : $signature"
    infer(|op| {
        let (low, high) = (op.edge_padding_low(), op.edge_padding_high());
        one(padded(op.operand().ty(), low, high, op.interior_padding())?)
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
            op.attr(name).and_then(I64s::read).unwrap_or_default(),
            op.operand(0).rank(),
        )
    })
}

pub(super) fn ranges_fit(starts: &[i64], limits: &[i64], operand: Type) -> Check {
    dims(operand).iter().enumerate().try_for_each(|(axis, dim)| {
        let (start, limit) = (starts[axis], limits[axis]);
        let fits = 0 <= start && start <= limit && dim.limit().is_none_or(|size| limit <= size);
        require!(fits, "{start}:{limit} is not a range of axis {axis} of {operand}")
    })
}

pub(super) fn sliced_shape(starts: &[i64], limits: &[i64], strides: &[i64]) -> Shape {
    let size = |axis: usize| ((limits[axis] - starts[axis]) as u64).div_ceil(strides[axis] as u64);
    (0..starts.len()).map(|axis| size(axis) as i64).collect()
}

pub(super) fn padded(
    ty: Type,
    low: &[i64],
    high: &[i64],
    interior: &[i64],
) -> Result<Type, String> {
    let pad = |(axis, dim): (usize, Dim)| {
        let edges = i128::from(low[axis]) + i128::from(high[axis]);
        dim.map(|size| size + edges + (size - 1).max(0) * i128::from(interior[axis]))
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
        let Some(sum) = sum else { return Ok(Dim::Unknown) };
        let dim = if total.size() == DYNAMIC { dim.join(Dim::AtMost(0)) } else { dim };
        dim.map(|size| size + i128::from(sum))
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
    let mut lists: [Shape; 3] = Default::default();
    p.each("[", "]", |p| {
        lists[0].push(p.integer()?);
        p.expect(":")?;
        lists[1].push(p.integer()?);
        lists[2].push(if p.eat(":") { p.integer()? } else { 1 });
        Ok(())
    })?;
    for (name, list) in RANGES.spells.iter().zip(&lists) {
        draft.set_attr(name, I64s::write(list));
    }
    Ok(())
}

fn print_ranges(op: Op<'_>, p: &mut Printer) {
    let Some(op) = op.get::<Slice>() else { return };
    p.text("[");
    p.each(op.strides().iter().enumerate(), |p, (axis, &stride)| {
        write!(p, "{}:{}", op.start_indices()[axis], op.limit_indices()[axis]);
        if stride != 1 {
            write!(p, ":{stride}");
        }
    });
    p.text("]");
}
