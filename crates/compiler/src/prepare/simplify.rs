//! Removes ops that do nothing, and merges or cheapens others. Every rule is exact.

use downhaul_dialects::downhaul::Transfer;
use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Op, Type, ValueId, Values};

use super::scatter;
use crate::analysis::constants::{dense_of, int_of, number_of};
use crate::analysis::other_axes;
use crate::build;
use crate::cost::elements;

/// Ops whose results are values that exist already.
pub fn forward(op: Op<'_>) -> Option<Rewrite> {
    let first = op.operands().first()?;
    if op.is::<Transfer>() {
        return Some(Rewrite::Existing(op.operands().to_ids()));
    }
    if let Some(op) = op.get::<hlo::GetTupleElement>() {
        return Rewrite::to(first.producer::<hlo::Tuple>()?.operand(op.index() as usize).id);
    }
    if let Some(op) = op.get::<hlo::Select>() {
        return Rewrite::to(if int_of(first)? != 0 { op.on_true().id } else { op.on_false().id });
    }
    if let Some(op) = op.get::<hlo::DynamicUpdateSlice>() {
        return Rewrite::to(Some(op.update()).filter(|it| it.ty() == first.ty())?.id);
    }
    let only_resizes = [
        hlo::Convert::DEF,
        hlo::BitcastConvert::DEF,
        hlo::Reshape::DEF,
        hlo::Slice::DEF,
        hlo::DynamicSlice::DEF,
        hlo::Concatenate::DEF,
    ];
    let pads_nothing = |op: hlo::Pad<'_>| {
        [op.edge_padding_low(), op.edge_padding_high(), op.interior_padding()]
            .concat()
            .iter()
            .all(|&it| it == 0)
    };
    let is_identity = only_resizes.contains(&op.def()) || op.get().is_some_and(pads_nothing);
    Rewrite::to(Some(first).filter(|it| is_identity && it.ty() == op.result(0).ty())?.id)
}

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

/// `x * 1`, `max(x, -inf)` and their like.
pub fn neutral_operand(op: Op<'_>) -> Option<Rewrite> {
    let &[lhs, rhs] = op.operands().ids else { return None };
    let commuted = number_of(op.operand(0)).filter(|_| op.has(downhaul_ir::Traits::COMMUTATIVE));
    let (kept, number) =
        number_of(op.operand(1)).map(|it| (lhs, it)).or(commuted.map(|it| (rhs, it)))?;
    let is_float = op.operand(0).ty().element().is_float();
    let is_neutral = match op.def() {
        def if def == hlo::Multiply::DEF || def == hlo::Divide::DEF || def == hlo::Power::DEF => {
            number == 1.0
        }
        def if def == hlo::Maximum::DEF => number == f64::NEG_INFINITY,
        def if def == hlo::Minimum::DEF => number == f64::INFINITY,
        // Adding +0 would turn -0 into +0.
        def if def == hlo::Add::DEF => number == 0.0 && (!is_float || number.is_sign_negative()),
        _ => false,
    };
    if op.is::<hlo::Power>() && number == 2.0 {
        return Rewrite::with(move |b| hlo::Multiply::build(b, kept, kept));
    }
    Rewrite::to(is_neutral.then_some(kept)?)
}

/// Only a power of two has a reciprocal by which multiplying gives the same as dividing.
pub fn divide_by_power_of_two(op: Op<'_>) -> Option<Rewrite> {
    let op = op.get::<hlo::Divide>()?;
    let (format, divisor) = (op.result().ty().element().float_format()?, number_of(op.rhs())?);
    let (dividend, reciprocal) = (op.lhs().id, 1.0 / divisor);
    // A subnormal might be taken for zero.
    let is_exact = [divisor, reciprocal].iter().all(|&it| (it as f32).is_normal())
        && divisor.to_bits().trailing_zeros() >= f64::MANTISSA_DIGITS - 1
        && format.decode(format.encode(reciprocal)) == reciprocal;
    is_exact.then(|| {
        Rewrite::with(move |b| {
            let reciprocal = build::splat(b, reciprocal, dividend);
            hlo::Multiply::build(b, dividend, reciprocal)
        })
    })?
}

/// A slice that lies within one piece of a concatenation is a slice of that piece.
pub fn slice_of_concatenation(op: Op<'_>) -> Option<Rewrite> {
    let op = op.get::<hlo::Slice>()?;
    let joined = op.operand().producer::<hlo::Concatenate>()?;
    let (axis, strides) = (joined.dimension() as usize, op.strides().to_vec());
    let (mut starts, mut limits) = (op.start_indices().to_vec(), op.limit_indices().to_vec());
    for piece in joined.inputs() {
        let (piece, length) = (piece.id, piece.shape()[axis]);
        if starts[axis] >= 0 && limits[axis] <= length {
            return Rewrite::with(move |b| hlo::Slice::build(b, piece, &starts, &limits, &strides));
        }
        (starts[axis], limits[axis]) = (starts[axis] - length, limits[axis] - length);
    }
    None
}

/// A slice that takes none of the padding around a value is a slice of that value.
pub fn slice_of_padding(op: Op<'_>) -> Option<Rewrite> {
    let op = op.get::<hlo::Slice>()?;
    let padded = op.operand().producer::<hlo::Pad>()?;
    let [starts, limits] = [op.start_indices(), op.limit_indices()].map(|ends| {
        Vec::from_iter(
            ends.iter().zip(padded.edge_padding_low()).map(|(end, low)| end.saturating_sub(*low)),
        )
    });
    let is_inside = starts.iter().all(|&start| start >= 0)
        && limits.iter().zip(padded.operand().shape()).all(|(limit, size)| limit <= size)
        && padded.interior_padding().iter().all(|&gap| gap == 0);
    let (source, strides) = (is_inside.then_some(padded.operand().id)?, op.strides().to_vec());
    Rewrite::with(move |b| hlo::Slice::build(b, source, &starts, &limits, &strides))
}

pub fn known_branch(op: Op<'_>) -> Option<Rewrite> {
    let (selector, last) = (int_of(op.operands().first()?)?, op.regions().len().checked_sub(1)?);
    let taken = match op {
        _ if op.is::<hlo::If>() => usize::from(selector == 0),
        _ if op.is::<hlo::Case>() => usize::try_from(selector).map_or(last, |it| it.min(last)),
        _ => return None,
    };
    let block = op.region(taken).entry().id;
    Rewrite::with_all(move |b| b.inline(block, &[]))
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
            .all(|&it| update.shape()[it as usize] == 1);
    if !is_one_window || input.ty() != op.result(0).ty() || !build::is_scalar_block(body) {
        return None;
    }
    let (mut starts, sizes) = (vec![0; input.rank()], scatter::window_sizes(op));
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
        let old = hlo::Slice::build(b, input, &starts, &limits, &vec![1; sizes.len()]);
        let update = build::reshape(b, update, &sizes);
        let new = build::lift_results(b, body, &[old, update])[0];
        let starts: Values =
            starts.iter().map(|&start| build::scalar(b, start as f64, Type::I64)).collect();
        hlo::DynamicUpdateSlice::build(b, input, new, &starts)
    })
}
