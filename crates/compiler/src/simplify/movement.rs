//! Moves less data, or the same data in fewer steps.

use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Extent, Extents, Op, OpId, ValueId, Values};
use foldhash::HashMap;

use crate::analysis::constants::dense_of;
use crate::analysis::other_axes;
use crate::analysis::reductions::window_sizes;
use crate::build;

use crate::rules::Matcher;

/// Joins two reshapes or two transposes, and recognises reshapes under other names.
pub fn merge_views(op: Op<'_>) -> Option<Rewrite> {
    let (source, result) = (op.operands().first()?, op.results().first()?.ty());
    let reshaped = |source: ValueId| Rewrite::with(move |b| hlo::Reshape::build(b, source, result));
    // Whether axes of more than one element keep their order.
    let keeps_order = |axes: &[i64], sizes: &[Extent]| {
        axes.iter().zip(sizes).filter(|(_, size)| **size != 1).map(|(axis, _)| axis).is_sorted()
    };
    if op.is::<hlo::Reshape>() {
        return reshaped(source.producer::<hlo::Reshape>()?.operand().id);
    }
    if let Some(op) = op.get::<hlo::BroadcastInDim>() {
        let is_reshape = source.ty().count() == result.count()
            && keeps_order(op.broadcast_dimensions(), source.extents());
        return reshaped(is_reshape.then_some(source.id)?);
    }
    let outer = op.get::<hlo::Transpose>()?.permutation();
    if keeps_order(outer, result.extents()) {
        return reshaped(source.id);
    }
    let inner = source.producer::<hlo::Transpose>()?;
    let both: Vec<i64> = outer.iter().map(|&axis| inner.permutation()[axis as usize]).collect();
    let source = inner.operand().id;
    Rewrite::with(move |b| hlo::Transpose::build(b, source, &both))
}

/// A slice that lies within one piece of a concatenation is a slice of that piece.
pub fn slice_of_concatenation() -> Matcher {
    // Where each piece ends. There may be thousands, and a slice of each.
    let mut piece_ends: HashMap<OpId, Vec<Extent>> = HashMap::default();
    Box::new(move |op| {
        let op = op.get::<hlo::Slice>()?;
        let joined = op.operand().producer::<hlo::Concatenate>()?;
        let (axis, strides) = (joined.dimension() as usize, op.strides().to_vec());
        let ends = piece_ends.entry(joined.id).or_insert_with(|| {
            let ends = joined.inputs().iter().scan(Extent::ZERO, |end, piece| {
                *end += piece.extents()[axis];
                Some(*end)
            });
            ends.collect()
        });
        let (mut starts, mut limits) = (op.start_indices(), op.limit_indices());
        let position = ends.partition_point(|end| !end.is_at_least(limits[axis]));
        ends.get(position).filter(|end| end.is_at_least(limits[axis]))?;
        let offset = position.checked_sub(1).map_or(Extent::ZERO, |before| ends[before]);
        (starts[axis], limits[axis]) = (starts[axis] - offset, limits[axis] - offset);
        let piece = starts[axis].is_at_least(0).then(|| joined.operand(position).id)?;
        Rewrite::with(move |b| hlo::Slice::build(b, piece, starts, limits, &strides))
    })
}

/// A slice that takes none of the padding around a value is a slice of that value.
pub fn slice_of_padding(op: Op<'_>) -> Option<Rewrite> {
    let op = op.get::<hlo::Slice>()?;
    let padded = op.operand().producer::<hlo::Pad>()?;
    let [starts, limits] = [op.start_indices(), op.limit_indices()].map(|ends| {
        Extents::from_iter(
            ends.into_iter().zip(padded.edge_padding_low()).map(|(end, low)| end - low),
        )
    });
    let is_inside = starts.iter().all(|start| start.is_at_least(0))
        && limits
            .iter()
            .zip(padded.operand().extents())
            .all(|(limit, &size)| limit.is_at_most(size))
        && padded.interior_padding().iter().all(|&gap| gap == 0);
    let (source, strides) = (is_inside.then_some(padded.operand().id)?, op.strides().to_vec());
    Rewrite::with(move |b| hlo::Slice::build(b, source, starts, limits, &strides))
}

/// A scatter of one window at a known place inside its operand, as `x.at[1:-1].set(y)` gives.
pub fn scatter_to_update(op: Op<'_>) -> Option<Rewrite> {
    let op = op.get::<hlo::Scatter>().filter(|op| op.inputs().len() == 1)?;
    let (numbers, indices) = (op.scatter_dimension_numbers(), dense_of(op.scatter_indices())?);
    let (input, update, body) =
        (op.inputs().at(0), op.updates().at(0), op.update_computation().entry());
    let is_one_window = indices.len() == numbers.scatter_dims_to_operand_dims.len()
        && other_axes(update.rank(), &[&numbers.update_window_dims])
            .iter()
            .all(|&axis| update.extents()[axis as usize] == 1);
    if !is_one_window || input.ty() != op.result(0).ty() || !build::is_scalar_block(body) {
        return None;
    }
    let (mut starts, sizes) = (Extents::filled(0, input.rank()), window_sizes(op));
    for (&axis, start) in numbers.scatter_dims_to_operand_dims.iter().zip(indices.ints()) {
        starts[axis as usize] = start.into();
    }
    let limits: Extents =
        starts.iter().zip(sizes.iter()).map(|(&start, &size)| start + size).collect();
    if starts.iter().any(|start| start.is_below(0))
        || limits.iter().zip(input.extents()).any(|(limit, &length)| !limit.is_at_most(length))
    {
        return None;
    }
    let (input, update, body) = (input.id, update.id, body.id);
    Rewrite::with(move |b| {
        let old = build::slice(b, input, &starts, &limits);
        let update = build::reshape(b, update, &sizes);
        let new = build::lift_results(b, body, &[old, update])[0];
        let starts: Values = starts.iter().map(|&start| build::size(b, start)).collect();
        hlo::DynamicUpdateSlice::build(b, input, new, &starts)
    })
}
