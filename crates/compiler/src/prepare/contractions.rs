//! Brings every contraction to one of two forms: a `dot_general` of f32 or f64, for the matrix
//! library, or a reduction of products, for generated loops. A convolution is a `dot_general` of a
//! view of its input's windows.

use downhaul_dialects::downhaul::Windows;
use downhaul_dialects::stablehlo::{self as hlo, DotDimensionNumbers};
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Builder, Op, Type, ValueId};

use super::{build, windows};
use crate::other_axes;

/// A product of at most this many multiplications for each batch is quicker inline.
const MOST_INLINE_TERMS: i64 = 512;

pub fn dot(op: Op<'_>) -> Option<Rewrite> {
    let op = op.get::<hlo::Dot>()?;
    let numbers = DotDimensionNumbers {
        lhs_contracting_dimensions: vec![op.lhs().rank() as i64 - 1],
        rhs_contracting_dimensions: vec![0],
        ..Default::default()
    };
    let state = hlo::DotGeneral::state(op.lhs().id, op.rhs().id, &numbers)
        .with_results(&[op.result().ty()]);
    Rewrite::with(|b| b.create_value(state))
}

pub fn dot_general(op: Op<'_>) -> Option<Rewrite> {
    let op = op.get::<hlo::DotGeneral>()?;
    let (numbers, result, summed) =
        (op.dot_dimension_numbers().clone(), op.result().ty(), sum_type(*op));
    let size = |shape: &[i64], axes: &[i64]| {
        axes.iter().fold(1i64, |n, &axis| n.saturating_mul(shape[axis as usize]))
    };
    let depth = size(op.lhs().shape(), &numbers.lhs_contracting_dimensions);
    let outputs: i64 = result.shape()[numbers.lhs_batching_dimensions.len()..].iter().product();
    let is_inline = !summed.is_float()
        || depth <= 1
        || outputs == 1
        || depth.saturating_mul(outputs) <= MOST_INLINE_TERMS;
    if !is_inline && op.operands().iter().chain(op.results()).all(|it| it.ty().element() == summed)
    {
        return None;
    }
    let operands = [op.lhs().id, op.rhs().id];
    Rewrite::with(move |b| {
        let [lhs, rhs] = operands.map(|operand| build::convert(b, operand, summed));
        let sums = match is_inline {
            true => sum_of_products(b, [lhs, rhs], &numbers, result.shape()),
            false => hlo::DotGeneral::build(b, lhs, rhs, &numbers),
        };
        build::convert(b, sums, result.element())
    })
}

/// The type in which a contraction adds up its products.
fn sum_type(op: Op<'_>) -> Type {
    let mut elements = op.operands().iter().chain(op.results()).map(|value| value.ty().element());
    match () {
        () if elements.clone().any(|element| element == Type::F64) => Type::F64,
        () if elements.any(Type::is_float) => Type::F32,
        () => op.result(0).ty().element(),
    }
}

fn sum_of_products(
    b: &mut Builder<'_>,
    operands: [ValueId; 2],
    numbers: &DotDimensionNumbers,
    kept: &[i64],
) -> ValueId {
    let batches = [&numbers.lhs_batching_dimensions, &numbers.rhs_batching_dimensions];
    let depths = [&numbers.lhs_contracting_dimensions, &numbers.rhs_contracting_dimensions];
    let ty = b.ty(operands[0]);
    let shape: Vec<i64> =
        kept.iter().copied().chain(depths[0].iter().map(|&it| ty.shape()[it as usize])).collect();
    let mut free_positions = batches[0].len() as i64..;
    let [lhs, rhs] = [0, 1].map(|side| {
        let mut positions = vec![0; b.ty(operands[side]).rank()];
        let free = other_axes(positions.len(), &[batches[side], depths[side]]);
        let placed =
            batches[side].iter().zip(0..).chain(depths[side].iter().zip(kept.len() as i64..));
        for (&axis, position) in placed.chain(free.iter().zip(&mut free_positions)) {
            positions[axis as usize] = position;
        }
        build::broadcast(b, operands[side], &shape, &positions)
    });
    let (products, zero) = (hlo::Multiply::build(b, lhs, rhs), build::scalar(b, 0.0, ty.element()));
    build::reduce(
        b,
        hlo::Add::DEF,
        products,
        zero,
        &Vec::from_iter(kept.len() as i64..shape.len() as i64),
    )
}

pub fn convolution(op: Op<'_>) -> Option<Rewrite> {
    let op = op.get::<hlo::Convolution>()?;
    let (numbers, window, summed) = (op.dimension_numbers().clone(), op.window(), sum_type(*op));
    let (groups, splits_batch) =
        (op.feature_group_count() * op.batch_group_count(), op.batch_group_count() > 1);
    let (operands, result) = ([op.lhs().id, op.rhs().id], op.result().ty());
    Rewrite::with(move |b| {
        let [input, kernel] = operands.map(|operand| build::convert(b, operand, summed));
        let (spatial, zero) = (window.len(), build::scalar(b, 0.0, summed));
        if b.ty(kernel).shape().contains(&0) {
            let zero = build::convert(b, zero, result.element());
            return build::broadcast(b, zero, result.shape(), &[]);
        }

        // The kernel becomes [window.., input feature, group, output feature].
        let reversed =
            numbers.kernel_spatial_dimensions.iter().zip(&window).filter(|it| it.1.reversed);
        let kernel = hlo::Reverse::build(b, kernel, &reversed.map(|it| *it.0).collect::<Vec<_>>());
        let features =
            [numbers.kernel_input_feature_dimension, numbers.kernel_output_feature_dimension];
        let kernel = hlo::Transpose::build(
            b,
            kernel,
            &[&numbers.kernel_spatial_dimensions, &features[..]].concat(),
        );
        let (depth, outputs) = b.ty(kernel).shape().split_at(spatial + 1);
        let kernel = build::reshape(b, kernel, &[depth, &[groups, outputs[0] / groups]].concat());

        // The input is padded in its own layout, and only viewed in another.
        let padded = windows::pad(
            b,
            input,
            zero,
            numbers.input_spatial_dimensions.iter().copied().zip(&window),
        );
        let order = [
            &[numbers.input_batch_dimension],
            &numbers.input_spatial_dimensions[..],
            &[numbers.input_feature_dimension],
        ];
        let padded = hlo::Transpose::build(b, padded, &order.concat());
        let framed = |field: fn(&hlo::WindowAxis) -> i64| {
            [vec![1], window.iter().map(field).collect(), vec![1]].concat()
        };
        let view = Windows::build(
            b,
            padded,
            &framed(|it| it.size),
            &framed(|it| it.stride),
            &framed(|it| it.window_dilation),
        );

        // The view becomes [batch, position.., feature, window..], with the group before the batch
        // or before the feature.
        let mut shape = [&b.ty(view).shape()[..spatial + 2], &depth[..spatial]].concat();
        let group_axis = if splits_batch { 0 } else { spatial + 1 };
        shape[group_axis] /= groups;
        shape.insert(group_axis, groups);
        let (view, spatial) = (build::reshape(b, view, &shape), spatial as i64);
        let contraction = DotDimensionNumbers {
            lhs_batching_dimensions: vec![group_axis as i64],
            rhs_batching_dimensions: vec![spatial + 1],
            lhs_contracting_dimensions: (spatial + 3..2 * spatial + 3)
                .chain([spatial + 2])
                .collect(),
            rhs_contracting_dimensions: (0..=spatial).collect(),
        };
        let sums = hlo::DotGeneral::build(b, view, kernel, &contraction);

        // The sums are [group, batch, position.., feature]; the group joins the feature.
        let order = [
            &[numbers.output_batch_dimension],
            &numbers.output_spatial_dimensions[..],
            &[numbers.output_feature_dimension],
        ];
        let mut order: Vec<i64> =
            build::inverse(&order.concat()).iter().map(|axis| axis + 1).collect();
        order.insert(numbers.output_feature_dimension as usize, 0);
        let sums = hlo::Transpose::build(b, sums, &order);
        let sums = build::reshape(b, sums, result.shape());
        build::convert(b, sums, result.element())
    })
}
