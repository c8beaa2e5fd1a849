//! Reductions that change their type, or have too few elements for a loop.

use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Op, OpState, Type, Values};

use crate::analysis::reductions::reduced_count;
use crate::build;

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
    let wanted = op.operands().iter().zip(owners).map(|(operand, owner)| {
        owner.map_or(operand, |position| op.result(position)).ty().element()
    });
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
            .for_each(|(operand, element)| *operand = build::convert(b, *operand, element));
        state.regions.push(build::copy_region(b, body));
        let promoted = b.create(state);
        b.results(promoted)
    })
}

/// A reduction of no element is its initial value, and that of one element is elementwise.
pub fn reduce_few(op: Op<'_>) -> Option<Rewrite> {
    let op = op.get::<hlo::Reduce>()?;
    let (shape, body, count) = (op.result(0).extents(), op.body().entry(), reduced_count(op));
    if !matches!(count.known(), Some(0 | 1)) || !build::is_scalar_block(body) {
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
