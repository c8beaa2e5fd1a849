//! A convolution is a `dot_general` of the kernel with a view of the input's windows.

use downhaul_dialects::downhaul::Windows;
use downhaul_dialects::stablehlo::{
    self as hlo, ConvDimensionNumbers, DotDimensionNumbers, WindowAxis,
};
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Attr, Builder, Extent, Extents, Op, ValueId, Values};

use super::contractions::sum_type;
use super::windows;
use crate::build;

const PRECISION: &str = "precision_config";

#[derive(Clone)]
struct Geometry {
    numbers: ConvDimensionNumbers,
    /// No axis is reversed.
    window: Vec<WindowAxis>,
    groups: i64,
    splits_batch: bool,
    result: Extents,
    /// Takes the place of the window's own, since a phase may need an open amount.
    padding_high: Extents,
    precision: Option<Attr>,
}

pub fn decompose(op: Op<'_>) -> Option<Rewrite> {
    let op = op.get::<hlo::Convolution>()?;
    let (operands, result) = ([op.lhs().id, op.rhs().id], op.result().ty());
    let geometry = Geometry {
        numbers: op.dimension_numbers().clone(),
        window: op.window(),
        groups: op.feature_group_count() * op.batch_group_count(),
        splits_batch: op.batch_group_count() > 1,
        result: Extents::of(result.extents()),
        padding_high: op.window().iter().map(|window| window.padding_high).collect(),
        precision: op.attr(PRECISION).cloned(),
    };
    let summed = sum_type(*op);
    Rewrite::with(move |b| {
        let [input, kernel] = operands.map(|operand| build::convert(b, operand, summed));
        let axes = geometry.numbers.kernel_spatial_dimensions.iter().zip(&geometry.window);
        let reversed: Vec<i64> = axes.filter(|pair| pair.1.reversed).map(|pair| *pair.0).collect();
        let kernel = hlo::Reverse::build(b, kernel, &reversed);
        let sums = convolve(b, input, kernel, &geometry);
        build::convert(b, sums, result.element())
    })
}

fn convolve(b: &mut Builder<'_>, input: ValueId, kernel: ValueId, geometry: &Geometry) -> ValueId {
    // Each phase is a product of its own.
    const MOST_PHASES: i64 = 64;
    let phases = geometry
        .window
        .iter()
        .fold(1i64, |count, window| count.saturating_mul(window.base_dilation));
    let is_transposed = |window: &WindowAxis| {
        window.base_dilation > 1 && window.stride == 1 && window.window_dilation == 1
    };
    match geometry.window.iter().position(is_transposed).filter(|_| phases <= MOST_PHASES) {
        _ if b.ty(kernel).shape().contains(&0) => zeros(b, input, &geometry.result),
        Some(axis) if !b.ty(input).shape().contains(&0) => {
            by_phases(b, input, kernel, geometry, axis)
        }
        _ => as_product(b, input, kernel, geometry),
    }
}

/// With the input dilated by `d`, only every `d`-th tap of a window meets an element. The outputs
/// whose positions agree modulo `d` use the same taps, and are a plain convolution by those.
fn by_phases(
    b: &mut Builder<'_>,
    input: ValueId,
    kernel: ValueId,
    geometry: &Geometry,
    axis: usize,
) -> ValueId {
    let (numbers, window) = (&geometry.numbers, geometry.window[axis]);
    let [input_axis, kernel_axis, output_axis] = [
        &numbers.input_spatial_dimensions,
        &numbers.kernel_spatial_dimensions,
        &numbers.output_spatial_dimensions,
    ]
    .map(|axes| axes[axis] as usize);
    let (period, length, mut part) =
        (window.base_dilation, b.ty(input).extents()[input_axis], geometry.clone());
    let outputs = geometry.result[output_axis].div_ceil(period);
    part.result[output_axis] = outputs;
    let mut stacked = part.result.clone();
    stacked.insert(output_axis + 1, Extent::ONE);
    let phases = (0..period).map(|phase| {
        let first_tap = (window.padding_low - phase).rem_euclid(period);
        if first_tap >= window.size {
            return zeros(b, input, &stacked);
        }
        let limits = b.ty(kernel).shape();
        let (mut starts, mut steps) = (vec![0; limits.len()], vec![1; limits.len()]);
        (starts[kernel_axis], steps[kernel_axis]) = (first_tap, period);
        let taps = hlo::Slice::build(b, kernel, Extents::of(&starts), Extents::of(limits), &steps);
        let (size, padding_low) =
            (b.ty(taps).shape()[kernel_axis], (window.padding_low - phase - first_tap) / period);
        part.padding_high[axis] = outputs + size - 1 - length - padding_low;
        part.window[axis] = WindowAxis { size, padding_low, base_dilation: 1, ..window };
        let sums = convolve(b, input, taps, &part);
        build::reshape(b, sums, &stacked)
    });
    let phases: Values = phases.collect();
    let interleaved = hlo::Concatenate::build(b, &phases, output_axis as i64 + 1);
    part.result[output_axis] *= period;
    let (whole, rank) = (build::reshape(b, interleaved, &part.result), part.result.len());
    build::slice(b, whole, &Extents::filled(0, rank), &geometry.result)
}

fn as_product(
    b: &mut Builder<'_>,
    input: ValueId,
    kernel: ValueId,
    geometry: &Geometry,
) -> ValueId {
    let Geometry { numbers, window, groups, .. } = geometry;
    let (spatial, groups) = (window.len(), *groups);

    // The kernel becomes [window.., input feature, group, output feature].
    let features =
        [numbers.kernel_input_feature_dimension, numbers.kernel_output_feature_dimension];
    let kernel = hlo::Transpose::build(
        b,
        kernel,
        &[&numbers.kernel_spatial_dimensions, &features[..]].concat(),
    );
    let (depth, outputs) = b.ty(kernel).extents().split_at(spatial + 1);
    let kernel = build::reshape(
        b,
        kernel,
        &[depth, &[groups.into(), outputs[0].div_floor(groups)]].concat(),
    );

    // The input is padded in its own layout, and only viewed in another.
    let zero = zeros(b, input, &[]);
    let axes =
        numbers.input_spatial_dimensions.iter().zip(window).zip(geometry.padding_high.iter());
    let padded =
        windows::pad(b, input, zero, axes.map(|((&axis, window), &high)| (axis, window, high)));
    let order = [
        &[numbers.input_batch_dimension],
        &numbers.input_spatial_dimensions[..],
        &[numbers.input_feature_dimension],
    ];
    let padded = hlo::Transpose::build(b, padded, &order.concat());
    let framed = |field: fn(&WindowAxis) -> i64| {
        [vec![1], window.iter().map(field).collect(), vec![1]].concat()
    };
    let view = Windows::build(
        b,
        padded,
        &framed(|window| window.size),
        &framed(|window| window.stride),
        &framed(|window| window.window_dilation),
    );

    // The view becomes [batch, position.., feature, window..], with the group before the batch or
    // before the feature.
    let mut shape = [&b.ty(view).extents()[..spatial + 2], &depth[..spatial]].concat();
    let group_axis = if geometry.splits_batch { 0 } else { spatial + 1 };
    shape[group_axis] = shape[group_axis].div_floor(groups);
    shape.insert(group_axis, groups.into());
    let (view, spatial) = (build::reshape(b, view, &shape), spatial as i64);
    let contraction = DotDimensionNumbers {
        lhs_batching_dimensions: vec![group_axis as i64],
        rhs_batching_dimensions: vec![spatial + 1],
        lhs_contracting_dimensions: (spatial + 3..2 * spatial + 3).chain([spatial + 2]).collect(),
        rhs_contracting_dimensions: (0..=spatial).collect(),
    };
    let state = hlo::DotGeneral::plain(view, kernel, &contraction);
    let sums = b.create_value(match geometry.precision.clone() {
        Some(precision) => state.with_attr(PRECISION, precision),
        None => state,
    });

    // The sums are [group, batch, position.., feature]; the group joins the feature.
    let order = [
        &[numbers.output_batch_dimension],
        &numbers.output_spatial_dimensions[..],
        &[numbers.output_feature_dimension],
    ];
    let mut order: Vec<i64> = build::inverse(&order.concat()).iter().map(|axis| axis + 1).collect();
    order.insert(numbers.output_feature_dimension as usize, 0);
    let sums = hlo::Transpose::build(b, sums, &order);
    build::reshape(b, sums, &geometry.result)
}

/// Zeros of the element type of `like`.
fn zeros(b: &mut Builder<'_>, like: ValueId, shape: &[Extent]) -> ValueId {
    let element = b.ty(like).element();
    let zero = build::scalar(b, 0.0, element);
    build::broadcast(b, zero, shape, &[])
}
