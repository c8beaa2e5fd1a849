//! Shares out a scatter that adds many updates into few places, such as a histogram.

use downhaul_builder::expr::{Expr, formula, ids, resized};
use downhaul_dialects::downhaul::WIDENED;
use downhaul_dialects::stablehlo::{self as hlo, ScatterDimensionNumbers};
use downhaul_ir::attr::AttrKind;
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Extent, Op, OpState, Type};

use crate::build;
use crate::cost::elements;
use crate::cost::reductions::histogram_pieces;
use crate::formula::commutative_op;

/// Each piece of the updates goes to sums of its own, which are then added up.
pub fn split_sums(op: Op<'_>) -> Option<Rewrite> {
    let op = op.get::<hlo::Scatter>()?;
    commutative_op(op.update_computation().entry())?.get::<hlo::Add>()?;
    let (numbers, updates) = (op.scatter_dimension_numbers(), op.updates().at(0));
    let (&count, sums) = (
        updates.shape().first().filter(|_| updates.ty().is_static())?,
        elements(op.result(0).ty()).max(1),
    );
    let pieces = histogram_pieces(elements(updates.ty()), sums, count);
    if pieces == 1
        || numbers.update_window_dims.contains(&0)
        || numbers.index_vector_dim == 0
        || !numbers.input_batching_dims.is_empty()
        || [op.inputs().at(0), updates]
            .iter()
            .any(|value| value.ty().element() != op.result(0).ty().element())
    {
        return None;
    }
    let (piece, batched) = (count / pieces, with_batch_axis(numbers));
    let mut state = OpState::like(*op, &[]);
    // The pieces are shorter, and each is widened again only if it must be.
    let element = if op.attr(WIDENED).is_some() { Type::F32 } else { updates.ty().element() };
    state.attrs.retain(|attr| attr.name != WIDENED);
    formula(*op, move |operands| {
        let scatter = |state: OpState, operands: [Expr<'_>; 3]| {
            let mut state = state.with_results(&[operands[0].ty()]);
            operands[0].with_builder(|b| {
                state.operands = ids(&operands);
                state.regions.push(b.build_region(&[Type::tensor(&[], element); 2], |b, pair| {
                    let sum = hlo::Add::build(b, pair[0], pair[1]);
                    hlo::Return::build(b, &[sum]);
                }));
                b.create_value(state)
            })
        };
        let (mut input, lists) = (operands[0].to(element), [operands[1], operands[2].to(element)]);
        let [indices, updates] = lists.map(|list| {
            let shape = [&[Extent::from(pieces)], &resized(list.extents(), 0, piece)[..]].concat();
            list.slice(0, 0..pieces * piece).reshape(&shape)
        });
        // Only the negative zero leaves every sum as it is.
        let zero = input.full(&[], input.element(), -0.0);
        let zeros = zero.broadcast(&[&[Extent::from(pieces)], input.extents()].concat(), &[]);
        let numbers = ScatterDimensionNumbers::write(&batched);
        let own = state.clone().with_attr("scatter_dimension_numbers", numbers);
        let own = scatter(own, [zeros, indices, updates]);
        if pieces * piece < count {
            let [indices, updates] = lists.map(|list| list.slice(0, pieces * piece..count));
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
