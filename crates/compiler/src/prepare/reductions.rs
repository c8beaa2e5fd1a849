//! Rewrites reductions into forms that vectorise and share out well.

use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Op, OpState, Type, Value, Values};

use super::build;
use crate::constants::number_of;
use crate::cost::elements;
use crate::formula::commutative_op;
use crate::other_axes;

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

/// Reduces a long axis to few results in two steps, of which the first can be shared among
/// threads. The pieces depend on the shape alone, so the result does not depend on the threads.
pub fn split_long(op: Op<'_>) -> Option<Rewrite> {
    const FEWEST_ELEMENTS: i64 = 1 << 16;
    const PIECES: std::ops::RangeInclusive<i64> = 4..=32;
    let op = op.get::<hlo::Reduce>()?;
    let (def, input, init) =
        (commutative_op(op.body().entry())?, op.inputs().at(0), op.init_values().at(0));
    let (shape, results) = (input.shape(), elements(op.result(0).ty()));
    // Down the columns, a vector of results is still only one task.
    let keeps_last = shape
        .iter()
        .rposition(|&size| size > 1)
        .is_some_and(|it| !op.dimensions().contains(&(it as i64)));
    let are_few = if keeps_last {
        results <= 512 && reduced_count(op) >= 1024
    } else {
        results < *PIECES.start()
    };
    if !are_few || elements(input.ty()) < FEWEST_ELEMENTS || !is_repeatable(def, init) {
        return None;
    }
    let divisor = |axis: i64| PIECES.rev().find(|pieces| shape[axis as usize] % pieces == 0);
    let (axis, pieces) =
        op.dimensions().iter().filter_map(|&axis| Some((axis, divisor(axis)?))).min()?;
    let mut split = shape.to_vec();
    split.splice(axis as usize..=axis as usize, [pieces, shape[axis as usize] / pieces]);
    let first: Vec<i64> = op.dimensions().iter().map(|&it| it + i64::from(it >= axis)).collect();
    let second = other_axes(axis as usize, &[op.dimensions()]).len() as i64;
    let (def, input, init) = (def.def(), input.id, init.id);
    Rewrite::with(move |b| {
        let input = build::reshape(b, input, &split);
        let partial = build::reduce(b, def, input, init, &first);
        build::reduce(b, def, partial, init, &[second])
    })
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
