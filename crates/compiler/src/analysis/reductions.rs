//! What is known of the ops that combine many terms.

use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::{Block, Extent, Extents, Op, Traits, Value};

use super::constants::number_of;
use super::{beneath, other_axes};
use crate::formula::is_view;

/// How many elements go into each result.
pub fn reduced_count(op: hlo::Reduce<'_>) -> Extent {
    op.dimensions().iter().map(|&axis| op.inputs().at(0).extents()[axis as usize]).product()
}

/// If the body of a reduction combines each input by itself, and all by the same commutative op:
/// the op for each.
pub fn combiners(body: Block<'_>) -> Option<Vec<Op<'_>>> {
    let (held, offered) = body.arguments().ids.split_at(body.yielded().len());
    let def = body.yielded().first()?.op().filter(|op| op.has(Traits::COMMUTATIVE))?.def();
    let pairs = body.yielded().iter().zip(held.iter().zip(offered));
    let ops = pairs.map(|(next, (&held, &offered))| {
        let op = next.op().filter(|op| op.def() == def)?;
        (op.operands().ids == [held, offered] || op.operands().ids == [offered, held]).then_some(op)
    });
    ops.collect()
}

/// Whether it makes no difference how often `init` enters a reduction by `op`.
pub fn is_repeatable(op: Op<'_>, init: Value<'_>) -> bool {
    // Constants may not have been folded, and these ops keep a zero or a one.
    let init = beneath(init, |op| is_view(op) || op.is::<hlo::Convert>());
    match op.def() {
        def if def == hlo::Multiply::DEF => number_of(init) == Some(1.0),
        def if def == hlo::Add::DEF || def == hlo::Xor::DEF => number_of(init) == Some(0.0),
        _ => true,
    }
}

/// The extent of one update along each axis of the inputs.
pub fn window_sizes(op: hlo::Scatter<'_>) -> Extents {
    let (numbers, rank) = (op.scatter_dimension_numbers(), op.inputs().at(0).rank());
    let window = other_axes(rank, &[&numbers.inserted_window_dims, &numbers.input_batching_dims]);
    let mut sizes = Extents::filled(1, rank);
    for (&axis, &from) in window.iter().zip(&numbers.update_window_dims) {
        sizes[axis as usize] = op.updates().at(0).extents()[from as usize];
    }
    sizes
}
