//! Rebuilds an op so that it works with some axes last.

use downhaul_dialects::downhaul::Windows;
use downhaul_dialects::stablehlo::{self as hlo, GatherDimensionNumbers};
use downhaul_ir::attr::{AttrKind, I64, I64s, Sizes};
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Builder, Extents, Op, OpId, OpState, Type, Value, ValueId, Values};

use super::axes::Axes;
use super::constants;
use super::links::{Links, keeps_axes, sliced_axes};
use crate::analysis::other_axes;
use crate::build::{self, inverse};
use crate::formula::commutative_op;

/// The attributes that have an entry for each axis of the first operand.
const PER_AXIS: [&str; 9] = [
    "edge_padding_low",
    "edge_padding_high",
    "interior_padding",
    "start_indices",
    "limit_indices",
    "strides",
    "slice_sizes",
    "sizes",
    "dilations",
];

/// The value whose channels decide how an op is rebuilt: the one with the most axes.
pub fn frame(op: Op<'_>) -> Option<Value<'_>> {
    if op.is::<hlo::Reduce>() { op.operands().first() } else { op.results().first() }
}

/// The new orders of the axes of an op's first operand, and of its results.
pub struct Orders {
    from: Vec<i64>,
    to: Vec<i64>,
}

impl Orders {
    /// `None` if `op` cannot work with these channels of its [`frame`] last.
    pub fn of(op: Op<'_>, channels: Axes) -> Option<Self> {
        let links = Links::of(op, op.operands().first()?)?;
        if let Some(op) = op.get::<hlo::Reduce>() {
            return Self::of_reduction(op, channels);
        }
        let mut to = channels.moved_last(op.result(0).extents());
        if keeps_axes(op) {
            return Some(Self { from: to.clone(), to });
        }
        let is_sliced = (channels - links.reach()).is_empty();
        let mut from = links.reversed().carry(channels)?.moved_last(op.operand(0).extents());
        if op.is::<Windows>() {
            to =
                [from.clone(), from.iter().map(|axis| axis + from.len() as i64).collect()].concat();
        } else if let Some(gather) = op.get::<hlo::Gather>() {
            // The other axes of its result have the order of its indices.
            from = is_sliced.then(|| order_for_gather(gather, &from, &to))?;
        }
        Some(Self { from, to })
    }

    fn of_reduction(op: hlo::Reduce<'_>, channels: Axes) -> Option<Self> {
        let (input, axes) = (op.operand(0), op.dimensions());
        let windows = input.producer::<Windows>().and_then(|windows| Self::of(*windows, channels));
        let from = windows.map_or_else(|| channels.moved_last(input.extents()), |orders| orders.to);
        let reduced = from.iter().filter(|&axis| axes.contains(axis));
        let keeps_order = reduced.filter(|&&axis| input.extents()[axis as usize] != 1).is_sorted();
        let kept = other_axes(from.len(), &[axes]);
        let to =
            from.iter().filter_map(|axis| Some(kept.binary_search(axis).ok()? as i64)).collect();
        (keeps_order || commutative_op(op.body().entry()).is_some()).then_some(Self { from, to })
    }

    pub fn rewrite(self, op: OpId) -> Rewrite {
        let Self { from, to } = self;
        Rewrite::Built(Box::new(move |b| {
            if let Some(transpose) = b.op(op).get::<hlo::Transpose>() {
                let (source, order) = (transpose.operand().id, transpose.permutation().to_vec());
                return Values::from_slice(&[transposed(b, source, &order)]);
            }
            let operands = operands_in(b, op, &from);
            let mut state = reordered(b.op(op), &operands, &from, &to);
            let body = b.op(op).regions().next().map(|body| body.id);
            state.regions.extend(body.map(|body| build::copy_region(b, body)));
            let (rebuilt, back) = (b.create(state), inverse(&to));
            b.results(rebuilt).into_iter().map(|result| transposed(b, result, &back)).collect()
        }))
    }
}

/// `wanted`, with the sliced axes in the order that they have in `to`, as a gather keeps it.
fn order_for_gather(op: hlo::Gather<'_>, wanted: &[i64], to: &[i64]) -> Vec<i64> {
    let (sliced, offsets) = (sliced_axes(op), &op.dimension_numbers().offset_dims);
    let mut in_order = to.iter().filter_map(|axis| Some(sliced[offsets.binary_search(axis).ok()?]));
    let place = |&axis: &i64| if sliced.contains(&axis) { in_order.next() } else { Some(axis) };
    wanted.iter().filter_map(place).collect()
}

fn operands_in(b: &mut Builder<'_>, id: OpId, order: &[i64]) -> Values {
    let op = b.op(id);
    let (mut operands, is_gather) = (op.operands().to_ids(), op.is::<hlo::Gather>());
    if op.is::<hlo::DynamicSlice>() || op.is::<hlo::DynamicUpdateSlice>() {
        let first = operands.len() - order.len();
        let starts = permuted(&operands[first..], order);
        operands[first..].copy_from_slice(&starts);
    }
    let count = if is_gather { 1 } else { operands.len() };
    for operand in &mut operands[..count] {
        if b.ty(*operand).rank() == order.len() {
            *operand = transposed(b, *operand, order);
        }
    }
    operands
}

/// `op` on operands whose axes are in the order `from`, with results in the order `to`.
fn reordered(op: Op<'_>, operands: &[ValueId], from: &[i64], to: &[i64]) -> OpState {
    let ty =
        |result: Value<'_>| Type::sized(&permuted(result.extents(), to), result.ty().element());
    let types = Vec::from_iter(op.results().iter().map(ty));
    let mut state = OpState::like(op, operands).with_results(&types);
    let list = |name: &str| op.def().attr(name).and(op.attr(name)).and_then(I64s::read);
    for name in PER_AXIS {
        if let Some(entries) = op.def().attr(name).and(op.attr(name)).and_then(Sizes::read) {
            state = state.with_attr(name, Sizes::write(Extents::of(&permuted(&entries, from))));
        }
    }
    if op.is::<hlo::Reduce>() || op.is::<hlo::Reverse>() {
        let axes = sorted(renumbered(list("dimensions").unwrap_or_default(), from));
        state.with_attr("dimensions", I64s::write(&axes))
    } else if let Some(op) = op.get::<hlo::Concatenate>() {
        state.with_attr("dimension", I64::write(renumbered(&[op.dimension()], from)[0]))
    } else if let Some(op) = op.get::<hlo::BroadcastInDim>() {
        let axes = renumbered(&permuted(op.broadcast_dimensions(), from), to);
        state.with_attr("broadcast_dimensions", I64s::write(&axes))
    } else if let Some(op) = op.get::<hlo::Gather>() {
        let numbers = op.dimension_numbers();
        let mut batches = Vec::from_iter(
            (renumbered(&numbers.operand_batching_dims, from).into_iter())
                .zip(numbers.start_indices_batching_dims.iter().copied()),
        );
        batches.sort_unstable();
        let (operand_batching_dims, start_indices_batching_dims) = batches.into_iter().unzip();
        let numbers = GatherDimensionNumbers {
            offset_dims: sorted(renumbered(&numbers.offset_dims, to)),
            collapsed_slice_dims: sorted(renumbered(&numbers.collapsed_slice_dims, from)),
            operand_batching_dims,
            start_indices_batching_dims,
            start_index_map: renumbered(&numbers.start_index_map, from),
            index_vector_dim: numbers.index_vector_dim,
        };
        let sizes = permuted(&op.slice_sizes(), from);
        hlo::Gather::state(operands[0], operands[1], &numbers, Extents::of(&sizes))
    } else {
        state
    }
}

/// Joins the transposes that `value` has been through, so that one which is undone is never made.
fn transposed(b: &mut Builder<'_>, mut value: ValueId, order: &[i64]) -> ValueId {
    let mut order = order.to_vec();
    while let Some(inner) = b.value(value).producer::<hlo::Transpose>() {
        (value, order) = (inner.operand().id, permuted(inner.permutation(), &order));
    }
    if order.is_sorted() {
        return value;
    }
    let view = hlo::Transpose::build(b, value, &order);
    constants::evaluated(b, view)
}

fn permuted<T: Copy>(entries: &[T], order: &[i64]) -> Vec<T> {
    order.iter().map(|&axis| entries[axis as usize]).collect()
}

/// Where `axes` are, once all are in `order`.
fn renumbered(axes: &[i64], order: &[i64]) -> Vec<i64> {
    permuted(&inverse(order), axes)
}

fn sorted(mut axes: Vec<i64>) -> Vec<i64> {
    axes.sort_unstable();
    axes
}
