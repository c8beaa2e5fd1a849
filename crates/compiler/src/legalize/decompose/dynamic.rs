//! Ops whose result has a static shape, although their sizes and offsets are known only at run
//! time.
//!
//! The result's type decides the sizes. Operands that contradict it, which the specification leaves
//! undefined, fail the run; if they are constants, that check costs nothing.

use downhaul_builder::expr::{Expr, formula, ids, resized};
use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Dense, Extents, Op, OpState, Type};

use super::Rules;
use crate::analysis::other_axes;
use crate::legalize::foreign::require;

/// `specialize` has replaced those of these ops whose shapes are open.
pub const RULES: Rules = &[
    (hlo::DynamicReshape::DEF, |op| {
        let ty = op.result(0).ty();
        let fits = ty.element_count() == op.operand(0).ty().element_count();
        fits.then(|| sized(op, 1, move |x| x[0].reshape(ty.extents())))?
    }),
    (hlo::DynamicIota::DEF, |op| {
        let (axis, ty) = (op.get::<hlo::DynamicIota>()?.iota_dimension(), op.result(0).ty());
        sized(op, 0, move |x| x[0].iota(ty.extents(), axis as usize, ty.element()))
    }),
    (hlo::DynamicBroadcastInDim::DEF, |op| {
        let axes = op.get::<hlo::DynamicBroadcastInDim>()?.broadcast_dimensions().to_vec();
        let ty = op.result(0).ty();
        sized(op, 1, move |x| x[0].build(|b| hlo::BroadcastInDim::build(b, x[0].id, &axes, ty)))
    }),
    (hlo::SetDimensionSize::DEF, |op| {
        let axis = op.get::<hlo::SetDimensionSize>()?.dimension() as usize;
        let size = op.result(0).shape()[axis];
        (size <= op.operand(0).shape()[axis]).then(|| {
            formula(op, move |x| {
                require_sizes(x[1].flatten(), &[size]);
                x[0].slice(axis, 0..size)
            })
        })?
    }),
    (hlo::DynamicPad::DEF, dynamic_pad),
    (hlo::RealDynamicSlice::DEF, dynamic_slice),
    (hlo::DynamicGather::DEF, dynamic_gather),
    (hlo::DynamicConv::DEF, dynamic_conv),
];

/// Fails the run unless the list `sizes` is `declared`.
pub fn require_sizes(sizes: Expr<'_>, declared: &[i64]) {
    let message = format!("the operands give the sizes {{0}}, but the result has {declared:?}");
    require(sizes.to(Type::I64).eq(list(sizes, declared)), "run", &message, &[sizes]);
}

/// A constant in the function of `like`.
fn list<'t>(like: Expr<'t>, numbers: &[i64]) -> Expr<'t> {
    let ty = Type::tensor(&[numbers.len() as i64], Type::I64);
    like.constant(Dense::from_ints(ty, numbers.iter().copied()))
}

/// Like [`formula`], for an op whose operand number `sizes` is the shape of its result.
fn sized(
    op: Op<'_>,
    sizes: usize,
    compute: impl for<'t> FnOnce(&[Expr<'t>]) -> Expr<'t> + 'static,
) -> Option<Rewrite> {
    let shape = op.result(0).shape();
    formula(op, move |x| {
        require_sizes(x[sizes], shape);
        compute(x)
    })
}

fn dynamic_pad(op: Op<'_>) -> Option<Rewrite> {
    let shape = op.result(0).shape();
    formula(op, move |x| {
        let [low, high, interior] = [2, 3, 4].map(|number| x[number].to(Type::I64));
        require(interior.ge(0), "run", "the interior padding {0} is negative", &[interior]);
        let sizes = list(low, x[0].ty().shape());
        require_sizes(low + sizes + (sizes - 1).max(0) * interior + high, shape);
        shape.iter().enumerate().fold(x[0], |padded, (axis, &size)| {
            pad_along(padded, x[1], axis, size, [low.at(axis), interior.at(axis) + 1])
        })
    })
}

/// Puts element `i` along `axis` at `start + i * step`, among `size` places.
fn pad_along<'t>(
    x: Expr<'t>,
    filler: Expr<'t>,
    axis: usize,
    size: i64,
    start_and_step: [Expr<'t>; 2],
) -> Expr<'t> {
    let (shape, length) = (resized(x.extents(), axis, size), x.ty().shape()[axis]);
    if length == 0 {
        return filler.spread(&shape);
    }
    let [start, step] = start_and_step.map(|bound| bound.spread(&[size.into()]));
    let offset = start.positions(0) - start;
    let is_filler = offset.lt(0) | (offset % step).ne(0) | (offset / step).ge(length);
    let is_filler = is_filler.broadcast(&shape, &[axis as i64]);
    x.take(axis, 0, offset / step).except(is_filler, filler.spread(&shape))
}

fn dynamic_slice(op: Op<'_>) -> Option<Rewrite> {
    let shape = op.result(0).shape();
    if op.operand(0).shape().iter().zip(shape).any(|(length, size)| size > length) {
        return None;
    }
    formula(op, move |x| {
        let [start, limit, step] = [1, 2, 3].map(|number| x[number].to(Type::I64));
        let fits =
            start.ge(0) & start.le(limit) & limit.le(list(limit, x[0].ty().shape())) & step.gt(0);
        let message = format!("{{0}} to {{1}} by {{2}} is no slice of {}", x[0].ty());
        require(fits, "run", &message, &[start, limit, step]);
        require_sizes(((limit - start - 1) / step + 1).except(limit.eq(start), 0), shape);
        shape.iter().enumerate().fold(x[0], |sliced, (axis, &size)| {
            let [start, step] = [start, step].map(|bound| bound.at(axis).spread(&[size.into()]));
            sliced.take(axis, 0, start + start.positions(0) * step)
        })
    })
}

fn dynamic_gather(op: Op<'_>) -> Option<Rewrite> {
    let op = op.get::<hlo::DynamicGather>()?;
    let (numbers, limits) = (op.dimension_numbers().clone(), op.operand().shape());
    let dropped = [&numbers.collapsed_slice_dims[..], &numbers.operand_batching_dims];
    let mut sizes = vec![1; limits.len()];
    for (axis, &from) in other_axes(limits.len(), &dropped).into_iter().zip(&numbers.offset_dims) {
        sizes[axis as usize] = op.result().shape()[from as usize];
    }
    let fits = sizes.iter().zip(limits).all(|(size, limit)| size <= limit);
    let is_dropped = Vec::from_iter(
        (0..sizes.len() as i64).map(|dimension| dropped.concat().contains(&dimension).into()),
    );
    fits.then(|| {
        formula(*op, move |x| {
            // An axis that the result lacks may have the size 0 too.
            let given = x[2].to(Type::I64);
            require_sizes(given.except(given.eq(0), list(given, &is_dropped)), &sizes);
            x[0].build(|b| hlo::Gather::build(b, x[0].id, x[1].id, &numbers, Extents::of(&sizes)))
        })
    })?
}

/// A convolution without padding, of an input that is padded to just what its windows cover.
fn dynamic_conv(op: Op<'_>) -> Option<Rewrite> {
    let op = op.get::<hlo::DynamicConv>()?;
    let (numbers, shape) = (op.dimension_numbers().clone(), op.result().shape());
    let window = op.padded_window(&vec![0; 2 * numbers.input_spatial_dimensions.len()]);
    let mut state = OpState { def: hlo::Convolution::DEF, ..OpState::like(*op, &[]) };
    state.attrs.retain(|attr| attr.name != "lhs_dilation");
    formula(*op, move |x| {
        let (padding, zero) = (x[2].to(Type::I64).flatten(), x[0].full(&[], x[0].element(), 0.0));
        let input = window.iter().enumerate().fold(x[0], |input, (number, side)| {
            let places = shape[numbers.output_spatial_dimensions[number] as usize];
            let extent = ((side.size - 1) * side.window_dilation + 1).max(0);
            let size = (places - 1) * side.stride + extent;
            let step = input.full(&[], Type::I64, side.base_dilation as f64);
            let axis = numbers.input_spatial_dimensions[number] as usize;
            let dilated = ((input.ty().shape()[axis] - 1) * side.base_dilation + 1).max(0);
            let padded = padding.at(2 * number) + padding.at(2 * number + 1) + dilated;
            let given = ((padded - extent) / side.stride + 1).except(padded.lt(extent.max(1)), 0);
            require_sizes(given.flatten(), &[places]);
            pad_along(input, zero, axis, size, [padding.at(2 * number), step])
        });
        input.build(|b| b.create_value(OpState { operands: ids(&[input, x[1]]), ..state }))
    })
}
