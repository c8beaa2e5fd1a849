//! The factors of the ops that take positions from data.
//!
//! A dimension in which a position picks one element can be divided too. A read is then the sum
//! over the parts, of which one has the element, and a write happens in that one.

use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::Op;

use super::{Linear, Role, Rule, is_summable};
use crate::analysis::other_axes;
use crate::analysis::reductions::combiners;

pub fn describe(op: Op<'_>, rule: &mut Rule<'_>) -> Option<()> {
    (op.get().map(|op| gather(op, rule)))
        .or_else(|| op.get().map(|op| scatter(op, rule)))
        .or_else(|| op.get().map(|op| dynamic_slice(op, rule)))
        .or_else(|| op.get().map(|op| dynamic_update_slice(op, rule)))
}

/// Lets a dimension of the first operand, from which one element is read, be divided.
fn picked(op: Op<'_>, dimension: usize, rule: &mut Rule<'_>) {
    if is_summable(op.result(0).ty().element()) {
        rule.add(op.operand(0).shape()[dimension], Role::Reduced(hlo::Add::DEF), [(0, dimension)]);
    }
}

fn dynamic_slice(op: hlo::DynamicSlice<'_>, rule: &mut Rule<'_>) {
    for (at, (&from, &to)) in op.operand().shape().iter().zip(op.result().shape()).enumerate() {
        if from == to {
            rule.add_to_all(at, Role::Free);
        } else if to == 1 {
            picked(*op, at, rule);
        }
    }
    rule.linear = Linear::Jointly(vec![0]);
}

fn dynamic_update_slice(op: hlo::DynamicUpdateSlice<'_>, rule: &mut Rule<'_>) {
    for (at, (&whole, &part)) in op.operand().shape().iter().zip(op.update().shape()).enumerate() {
        let role = if part == 1 { Role::Free } else { Role::Whole };
        match whole == part {
            true => rule.add_to_all(at, Role::Free),
            false => rule.add(whole, role, [(0, at), (rule.operands, at)]),
        }
    }
    rule.linear = Linear::Jointly(vec![0, 1]);
}

/// For each dimension of `indices` but the one of vectors: it, the operand's that it batches, and
/// the one that it becomes.
fn batches(
    (indices, vectors): (usize, i64),
    [batching, batched]: [&[i64]; 2],
    (rank, windows): (usize, &[i64]),
) -> Vec<(usize, Option<usize>, usize)> {
    let pairs = other_axes(indices, &[&[vectors]]).into_iter().zip(other_axes(rank, &[windows]));
    let of_operand = |own| batching.iter().position(|&at| at == own).map(|at| batched[at] as usize);
    pairs.map(|(own, made)| (own as usize, of_operand(own), made as usize)).collect()
}

fn gather(op: hlo::Gather<'_>, rule: &mut Rule<'_>) {
    let (numbers, shape) = (op.dimension_numbers(), op.operand().shape());
    for (own, batched, made) in batches(
        (op.start_indices().rank(), numbers.index_vector_dim),
        [&numbers.start_indices_batching_dims, &numbers.operand_batching_dims],
        (op.result().rank(), &numbers.offset_dims),
    ) {
        let places = [(1, own), (2, made)].into_iter().chain(batched.map(|at| (0, at)));
        rule.add(op.result().shape()[made], Role::Free, places);
    }
    let kept =
        other_axes(shape.len(), &[&numbers.collapsed_slice_dims, &numbers.operand_batching_dims]);
    for (&from, &to) in kept.iter().zip(&numbers.offset_dims) {
        let (from, to) = (from as usize, to as usize);
        if op.result().shape()[to] == shape[from] {
            rule.add(shape[from], Role::Free, [(0, from), (2, to)]);
        }
    }
    for at in numbers.start_index_map.iter().map(|&at| at as usize) {
        if op.slice_sizes()[at] == 1 && shape[at] > 1 {
            picked(*op, at, rule);
        }
    }
    rule.linear = Linear::Jointly(vec![0]);
}

fn scatter(op: hlo::Scatter<'_>, rule: &mut Rule<'_>) {
    let (numbers, count) = (op.scatter_dimension_numbers(), op.inputs().len());
    let (input, update) = (op.inputs().at(0), op.updates().at(0));
    let targets =
        |at| (0..count).chain(2 * count + 1..3 * count + 1).map(move |tensor| (tensor, at));
    let updates = |at| (count + 1..2 * count + 1).map(move |tensor| (tensor, at));
    let element = input.ty().element();
    let adds = matches!(combiners(op.update_computation().entry()).as_deref(), Some([add]) if add.is::<hlo::Add>())
        && op.outputs().at(0).ty().element() == element
        && is_summable(element);
    if adds {
        (rule.linear, rule.addend) = (Linear::Jointly(vec![0, 2]), Some(0));
    }
    for (own, batched, made) in batches(
        (op.scatter_indices().rank(), numbers.index_vector_dim),
        [&numbers.scatter_indices_batching_dims, &numbers.input_batching_dims],
        (update.rank(), &numbers.update_window_dims),
    ) {
        let role = match batched {
            Some(_) => Role::Free,
            None if adds => Role::Reduced(hlo::Add::DEF),
            None => Role::Whole,
        };
        let places =
            updates(made).chain([(count, own)]).chain(batched.into_iter().flat_map(targets));
        rule.add(update.shape()[made], role, places);
    }
    let kept =
        other_axes(input.rank(), &[&numbers.inserted_window_dims, &numbers.input_batching_dims]);
    for dimension in other_axes(input.rank(), &[&numbers.input_batching_dims]) {
        let window = kept.iter().position(|&kept| kept == dimension);
        let window = window.map(|position| numbers.update_window_dims[position] as usize);
        let (at, length) = (dimension as usize, window.map_or(1, |at| update.shape()[at]));
        let size = input.shape()[at];
        match (numbers.scatter_dims_to_operand_dims.contains(&dimension), window) {
            (false, Some(window)) if length == size => {
                rule.add(size, Role::Free, targets(at).chain(updates(window)));
            }
            (true, _) if length == 1 => rule.add(size, Role::Free, targets(at)),
            _ => rule.add(size, Role::Whole, targets(at)),
        }
    }
}
