//! Shares out a scatter that adds many updates into few places, such as a histogram.

use downhaul_dialects::stablehlo::{self as hlo, ScatterDimensionNumbers};
use downhaul_ir::attr::AttrKind;
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Op, OpState};

use crate::build;
use crate::build::arrays::resized;
use crate::build::term::{Term, formula, ids};
use crate::cost::elements;
use crate::formula::commutative_op;

/// Their number depends on the shapes alone, so the result does not depend on the threads.
const MOST_PIECES: i64 = 32;
const FEWEST_PIECES: i64 = 4;
/// Fewer updates take one thread a few microseconds.
const FEWEST_UPDATES: i64 = 1 << 14;
/// Clearing and adding up the pieces' own sums must take little of the time.
const UPDATES_PER_SUM: i64 = 8;

/// Each piece of the updates goes to sums of its own, which are then added up.
pub fn split_sums(op: Op<'_>) -> Option<Rewrite> {
    let op = op.get::<hlo::Scatter>()?;
    commutative_op(op.update_computation().entry())?.get::<hlo::Add>()?;
    let (numbers, updates) = (op.scatter_dimension_numbers(), op.updates().at(0));
    let (&count, sums) = (updates.shape().first()?, elements(op.result(0).ty()).max(1));
    let most = (elements(updates.ty()) / sums / UPDATES_PER_SUM).min(count).min(MOST_PIECES);
    if most < FEWEST_PIECES
        || elements(updates.ty()) < FEWEST_UPDATES
        || numbers.update_window_dims.contains(&0)
        || numbers.index_vector_dim == 0
        || !numbers.input_batching_dims.is_empty()
        || [op.inputs().at(0), updates]
            .iter()
            .any(|it| it.ty().element() != op.result(0).ty().element())
    {
        return None;
    }
    let pieces = 1 << most.ilog2();
    let (piece, batched) = (count / pieces, with_batch_axis(numbers));
    let (state, body) = (OpState::like(*op, &[]), op.update_computation().id);
    formula(*op, move |operands| {
        let scatter = |state: OpState, operands: [Term<'_>; 3]| {
            let mut state = state.with_results(&[operands[0].ty()]);
            operands[0].with_builder(|b| {
                state.operands = ids(&operands);
                state.regions.push(build::copy_region(b, body));
                b.create_value(state)
            })
        };
        let (mut input, lists) = (operands[0], [operands[1], operands[2]]);
        let [indices, updates] = lists.map(|it| {
            let shape = [&[pieces], &resized(it.shape(), 0, piece)[..]].concat();
            it.slice(0, 0..pieces * piece).reshape(&shape)
        });
        // Only the negative zero leaves every sum as it is.
        let zero = input.full(&[], input.element(), -0.0);
        let zeros = zero.broadcast(&[&[pieces], input.shape()].concat(), &[]);
        let numbers = ScatterDimensionNumbers::write(&batched);
        let own = state.clone().with_attr("scatter_dimension_numbers", numbers);
        let own = scatter(own, [zeros, indices, updates]);
        if pieces * piece < count {
            let [indices, updates] = lists.map(|it| it.slice(0, pieces * piece..count));
            input = input.sibling(scatter(state, [input, indices, updates]));
        }
        input + input.build(|b| build::reduce(b, hlo::Add::DEF, own, zero.id, &[0]))
    })
}

fn with_batch_axis(numbers: &ScatterDimensionNumbers) -> ScatterDimensionNumbers {
    let shifted = |axes: &[i64]| axes.iter().map(|axis| axis + 1).collect();
    ScatterDimensionNumbers {
        update_window_dims: shifted(&numbers.update_window_dims),
        inserted_window_dims: shifted(&numbers.inserted_window_dims),
        input_batching_dims: vec![0],
        scatter_indices_batching_dims: vec![0],
        scatter_dims_to_operand_dims: shifted(&numbers.scatter_dims_to_operand_dims),
        index_vector_dim: numbers.index_vector_dim + 1,
    }
}
