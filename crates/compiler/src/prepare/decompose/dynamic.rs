//! Ops whose result has a static shape, although their sizes and offsets are known only at run time.
//!
//! The result's type decides the sizes. Operands that contradict it, which the specification leaves
//! undefined, still read nothing out of bounds.

use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Op, OpState, Type};

use super::Rules;
use crate::other_axes;
use crate::prepare::arrays::resized;
use crate::prepare::term::{Term, formula, ids};

pub const RULES: Rules = &[
    (hlo::DynamicReshape::DEF, |op| {
        let ty = op.result(0).ty();
        let fits = ty.element_count() == op.operand(0).ty().element_count();
        fits.then(|| formula(op, move |x| x[0].reshape(ty.shape())))?
    }),
    (hlo::DynamicIota::DEF, |op| {
        let (axis, ty) = (op.get::<hlo::DynamicIota>()?.iota_dimension(), op.result(0).ty());
        Rewrite::with(move |b| hlo::Iota::build(b, axis, ty))
    }),
    (hlo::DynamicBroadcastInDim::DEF, |op| {
        let axes = op.get::<hlo::DynamicBroadcastInDim>()?.broadcast_dimensions().to_vec();
        let (operand, ty) = (op.operand(0).id, op.result(0).ty());
        Rewrite::with(move |b| hlo::BroadcastInDim::build(b, operand, &axes, ty))
    }),
    (hlo::SetDimensionSize::DEF, |op| {
        let axis = op.get::<hlo::SetDimensionSize>()?.dimension() as usize;
        let size = op.result(0).shape()[axis];
        (size <= op.operand(0).shape()[axis])
            .then(|| formula(op, move |x| x[0].slice(axis, 0..size)))?
    }),
    (hlo::DynamicPad::DEF, dynamic_pad),
    (hlo::RealDynamicSlice::DEF, dynamic_slice),
    (hlo::DynamicGather::DEF, dynamic_gather),
    (hlo::DynamicConv::DEF, dynamic_conv),
];

fn dynamic_pad(op: Op<'_>) -> Option<Rewrite> {
    let shape = op.result(0).shape();
    formula(op, move |x| {
        let (low, interior) = (x[2].to(Type::I64), x[4].to(Type::I64));
        shape.iter().enumerate().fold(x[0], |padded, (axis, &size)| {
            pad_along(padded, x[1], axis, size, [low.at(axis), interior.at(axis) + 1])
        })
    })
}

/// Puts element `i` along `axis` at `start + i * step`, among `size` places.
fn pad_along<'t>(
    x: Term<'t>,
    filler: Term<'t>,
    axis: usize,
    size: i64,
    start_and_step: [Term<'t>; 2],
) -> Term<'t> {
    let (shape, length) = (resized(x.shape(), axis, size), x.shape()[axis]);
    if length == 0 {
        return filler.spread(&shape);
    }
    let [start, step] = start_and_step.map(|it| it.spread(&[size]));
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
        shape.iter().enumerate().fold(x[0], |sliced, (axis, &size)| {
            let [start, step] = [x[1], x[3]].map(|it| it.to(Type::I64).at(axis).spread(&[size]));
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
    let (operand, indices) = (op.operand().id, op.start_indices().id);
    let fits = sizes.iter().zip(limits).all(|(size, limit)| size <= limit);
    fits.then(|| Rewrite::with(move |b| hlo::Gather::build(b, operand, indices, &numbers, &sizes)))?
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
        let input = window.iter().enumerate().fold(x[0], |input, (number, it)| {
            let places = shape[numbers.output_spatial_dimensions[number] as usize];
            let size = (places - 1) * it.stride + ((it.size - 1) * it.window_dilation + 1).max(0);
            let step = input.full(&[], Type::I64, it.base_dilation as f64);
            let axis = numbers.input_spatial_dimensions[number] as usize;
            pad_along(input, zero, axis, size, [padding.at(2 * number), step])
        });
        input.build(|b| b.create_value(OpState { operands: ids(&[input, x[1]]), ..state }))
    })
}
