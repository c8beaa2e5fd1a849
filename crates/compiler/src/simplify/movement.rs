//! Moves less data, or the same data in fewer steps.

use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Op, OpId, Type, ValueId, Values};
use foldhash::HashMap;

use crate::analysis::constants::dense_of;
use crate::analysis::other_axes;
use crate::analysis::reductions::window_sizes;
use crate::build;
use crate::cost::elements;
use crate::rules::Matcher;

/// Joins two reshapes or two transposes, and recognises reshapes under other names.
pub fn merge_views(op: Op<'_>) -> Option<Rewrite> {
    let (source, result) = (op.operands().first()?, op.results().first()?.ty());
    let reshaped = |source: ValueId| Rewrite::with(move |b| hlo::Reshape::build(b, source, result));
    // Whether axes of more than one element keep their order.
    let keeps_order = |axes: &[i64], sizes: &[i64]| {
        axes.iter().zip(sizes).filter(|(_, size)| **size > 1).map(|(axis, _)| axis).is_sorted()
    };
    if op.is::<hlo::Reshape>() {
        return reshaped(source.producer::<hlo::Reshape>()?.operand().id);
    }
    if let Some(op) = op.get::<hlo::BroadcastInDim>() {
        let is_reshape = elements(source.ty()) == elements(result)
            && keeps_order(op.broadcast_dimensions(), source.shape());
        return reshaped(is_reshape.then_some(source.id)?);
    }
    let outer = op.get::<hlo::Transpose>()?.permutation();
    if keeps_order(outer, result.shape()) {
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
    let mut piece_ends: HashMap<OpId, Vec<i64>> = HashMap::default();
    Box::new(move |op| {
        let op = op.get::<hlo::Slice>()?;
        let joined = op.operand().producer::<hlo::Concatenate>()?;
        let (axis, strides) = (joined.dimension() as usize, op.strides().to_vec());
        let ends = piece_ends.entry(joined.id).or_insert_with(|| {
            let ends = joined.inputs().iter().scan(0, |end, piece| {
                *end += piece.shape()[axis];
                Some(*end)
            });
            ends.collect()
        });
        let (mut starts, mut limits) =
            (op.start_indices().fixed().to_vec(), op.limit_indices().fixed().to_vec());
        let position = ends.partition_point(|&end| end < limits[axis]);
        let offset = position.checked_sub(1).map_or(0, |before| ends[before]);
        (starts[axis], limits[axis]) = (starts[axis] - offset, limits[axis] - offset);
        let piece = (starts[axis] >= 0).then(|| joined.operand(position).id)?;
        Rewrite::with(move |b| {
            hlo::Slice::build(
                b,
                piece,
                downhaul_ir::Extents::of(&starts),
                downhaul_ir::Extents::of(&limits),
                &strides,
            )
        })
    })
}

/// A slice that takes none of the padding around a value is a slice of that value.
pub fn slice_of_padding(op: Op<'_>) -> Option<Rewrite> {
    let op = op.get::<hlo::Slice>()?;
    let padded = op.operand().producer::<hlo::Pad>()?;
    let [starts, limits] = [op.start_indices().fixed(), op.limit_indices().fixed()].map(|ends| {
        Vec::from_iter(
            ends.iter()
                .zip(padded.edge_padding_low().fixed())
                .map(|(end, low)| end.saturating_sub(low)),
        )
    });
    let is_inside = starts.iter().all(|&start| start >= 0)
        && limits.iter().zip(padded.operand().shape()).all(|(limit, size)| limit <= size)
        && padded.interior_padding().iter().all(|&gap| gap == 0);
    let (source, strides) = (is_inside.then_some(padded.operand().id)?, op.strides().to_vec());
    Rewrite::with(move |b| {
        hlo::Slice::build(
            b,
            source,
            downhaul_ir::Extents::of(&starts),
            downhaul_ir::Extents::of(&limits),
            &strides,
        )
    })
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
            .all(|&axis| update.shape()[axis as usize] == 1);
    if !is_one_window || input.ty() != op.result(0).ty() || !build::is_scalar_block(body) {
        return None;
    }
    let (mut starts, sizes) = (vec![0; input.rank()], window_sizes(op));
    for (&axis, start) in numbers.scatter_dims_to_operand_dims.iter().zip(indices.ints()) {
        starts[axis as usize] = start;
    }
    let limits: Vec<i64> =
        starts.iter().zip(&sizes).map(|(start, size)| start.saturating_add(*size)).collect();
    if starts.iter().any(|&start| start < 0)
        || limits.iter().zip(input.shape()).any(|(limit, length)| limit > length)
    {
        return None;
    }
    let (input, update, body) = (input.id, update.id, body.id);
    Rewrite::with(move |b| {
        let old = hlo::Slice::build(
            b,
            input,
            downhaul_ir::Extents::of(&starts),
            downhaul_ir::Extents::of(&limits),
            &vec![1; sizes.len()],
        );
        let update = build::reshape(b, update, &sizes);
        let new = build::lift_results(b, body, &[old, update])[0];
        let starts: Values =
            starts.iter().map(|&start| build::scalar(b, start as f64, Type::I64)).collect();
        hlo::DynamicUpdateSlice::build(b, input, new, &starts)
    })
}
