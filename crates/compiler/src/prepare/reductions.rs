//! Rewrites reductions into forms that vectorise and share out well.

use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Builder, Op, OpState, Type, Value, Values};

use crate::analysis::constants::number_of;
use crate::analysis::other_axes;
use crate::build;
use crate::cost::{bytes, element_bytes, elements};
use crate::formula::commutative_op;

/// Converts the operands of a reduce or a scatter whose body works in wider types.
pub fn promote(op: Op<'_>) -> Option<Rewrite> {
    let count = op.results().len();
    // The results that each operand stands for.
    let owners: Vec<Option<usize>> = match op {
        _ if op.is::<hlo::Reduce>() => (0..count).chain(0..count).map(Some).collect(),
        _ if op.is::<hlo::Scatter>() => {
            (0..count).map(Some).chain([None]).chain((0..count).map(Some)).collect()
        }
        _ => return None,
    };
    let wanted = op
        .operands()
        .iter()
        .zip(owners)
        .map(|(operand, owner)| owner.map_or(operand, |it| op.result(it)).ty().element());
    let wanted: Vec<Type> = wanted.collect();
    if op
        .operands()
        .iter()
        .zip(&wanted)
        .all(|(operand, &element)| operand.ty().element() == element)
    {
        return None;
    }
    let (mut state, body) = (OpState::like(op, op.operands().ids), op.region(0).id);
    Rewrite::with_all(move |b| {
        state
            .operands
            .iter_mut()
            .zip(wanted)
            .for_each(|(it, element)| *it = build::convert(b, *it, element));
        state.regions.push(build::copy_region(b, body));
        let promoted = b.create(state);
        b.results(promoted)
    })
}

/// A reduction of no element is its initial value, and that of one element is elementwise.
pub fn reduce_few(op: Op<'_>) -> Option<Rewrite> {
    let op = op.get::<hlo::Reduce>()?;
    let (shape, body, count) = (op.result(0).shape(), op.body().entry(), reduced_count(op));
    if count > 1 || !build::is_scalar_block(body) {
        return None;
    }
    let (inputs, inits, body) = (op.inputs().to_ids(), op.init_values().to_ids(), body.id);
    Rewrite::with_all(move |b| {
        let mut arguments: Values =
            inits.iter().map(|&init| build::broadcast(b, init, shape, &[])).collect();
        if count == 0 {
            return arguments;
        }
        arguments.extend(inputs.iter().map(|&input| build::reshape(b, input, shape)));
        build::lift_results(b, body, &arguments)
    })
}

/// Reduces a long axis in two steps: each of its pieces, and then those results. The pieces depend
/// on the shape alone, so the result does not depend on the threads.
pub fn split_long(op: Op<'_>) -> Option<Rewrite> {
    let op = op.get::<hlo::Reduce>()?;
    let (def, input, init) =
        (commutative_op(op.body().entry())?, op.inputs().at(0), op.init_values().at(0));
    let (axis, piece) = long_axis(op).filter(|_| is_repeatable(def, init))?;
    let (shape, axes) = (input.shape(), op.dimensions().to_vec());
    let (pieces, rest) = (shape[axis] / piece, shape[axis] % piece);
    let (def, input, init) = (def.def(), input.id, init.id);
    Rewrite::with(move |b| {
        let part = |b: &mut Builder<'_>, start: i64, end: i64| {
            let (mut starts, mut limits) = (vec![0; shape.len()], shape.to_vec());
            (starts[axis], limits[axis]) = (start, end);
            hlo::Slice::build(b, input, &starts, &limits, &vec![1; shape.len()])
        };
        let most = part(b, 0, pieces * piece);
        let split = build::reshape(
            b,
            most,
            &[&shape[..axis], &[pieces, piece], &shape[axis + 1..]].concat(),
        );
        let within: Vec<i64> = axes.iter().map(|&it| it + i64::from(it >= axis as i64)).collect();
        let partial = build::reduce(b, def, split, init, &within);
        let total =
            build::reduce(b, def, partial, init, &[other_axes(axis, &[&axes]).len() as i64]);
        if rest == 0 {
            return total;
        }
        let last = part(b, pieces * piece, shape[axis]);
        let operands = [total, build::reduce(b, def, last, init, &axes)];
        b.create_value(OpState { operands: operands[..].into(), ..OpState::new(def) })
    })
}

/// An axis that is worth cutting, and the length of a piece.
fn long_axis(op: hlo::Reduce<'_>) -> Option<(usize, i64)> {
    /// A smaller reduction takes one thread a few microseconds.
    const FEWEST_ELEMENTS: i64 = 1 << 16;
    const FEWEST_PIECES: i64 = 8;
    const MOST_PIECES: i64 = 32;
    /// Beyond the cache, a fold down wide columns is as fast as its rows are prefetched, and a
    /// processor follows about this many streams.
    const STREAMS: i64 = 16;
    const UNCACHED_BYTES: i64 = 2 << 20;
    const WIDE_BYTES: i64 = 1 << 10;
    let (input, results) = (op.inputs().at(0).ty(), elements(op.result(0).ty()));
    let (shape, is_reduced) =
        (input.shape(), |axis: usize| op.dimensions().contains(&(axis as i64)));
    let axis = (0..shape.len()).find(|&axis| is_reduced(axis) && shape[axis] >= FEWEST_PIECES)?;
    let is_down_columns =
        shape.iter().rposition(|&size| size > 1).is_some_and(|last| !is_reduced(last));
    let row_bytes = shape[axis + 1..].iter().product::<i64>() * element_bytes(input);
    if is_down_columns
        && shape[axis] == reduced_count(op)
        && shape[axis] >= 4 * STREAMS
        && row_bytes >= WIDE_BYTES
        && bytes(input) >= UNCACHED_BYTES
    {
        return Some((axis, STREAMS));
    }
    // Down the columns, a whole vector of results is still only one task.
    let are_few =
        if is_down_columns { results <= 512 && reduced_count(op) >= 1024 } else { results < 4 };
    let even = (FEWEST_PIECES..=MOST_PIECES).rev().find(|pieces| shape[axis] % pieces == 0);
    (are_few && elements(input) >= FEWEST_ELEMENTS)
        .then(|| (axis, shape[axis] / even.unwrap_or(FEWEST_PIECES)))
}

/// Whether it makes no difference how often `init` enters a reduction by `op`.
pub fn is_repeatable(op: Op<'_>, init: Value<'_>) -> bool {
    match op.def() {
        def if def == hlo::Multiply::DEF => number_of(init) == Some(1.0),
        def if def == hlo::Add::DEF || def == hlo::Xor::DEF => number_of(init) == Some(0.0),
        _ => true,
    }
}

pub fn reduced_count(op: hlo::Reduce<'_>) -> i64 {
    op.dimensions().iter().map(|&axis| op.inputs().at(0).shape()[axis as usize]).product()
}
