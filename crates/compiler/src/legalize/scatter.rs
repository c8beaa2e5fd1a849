//! Makes a scatter drop the whole of a window that is partly out of bounds.

use downhaul_builder::expr::with_exprs;
use downhaul_dialects::downhaul::{SizeValues, WHOLE_WINDOWS};
use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Attr, Extent, Op, OpState, Type};

use crate::analysis::reductions::window_sizes;
use crate::build;

/// A start that does not fit moves to the end of its axis, where every element is dropped.
pub fn whole_windows(op: Op<'_>) -> Option<Rewrite> {
    let op = op.get::<hlo::Scatter>().filter(|op| op.attr(WHOLE_WINDOWS).is_none())?;
    let (numbers, shape) = (op.scatter_dimension_numbers(), op.inputs().at(0).extents());
    let sizes = window_sizes(op);
    let indexed = numbers.scatter_dims_to_operand_dims.iter().map(|&axis| axis as usize);
    if indexed.clone().all(|axis| sizes[axis].is_at_most(1)) {
        return None;
    }
    let ends: Vec<Extent> = indexed.clone().map(|axis| shape[axis]).collect();
    let lasts: Vec<Extent> = indexed.map(|axis| shape[axis] - sizes[axis]).collect();
    let (position, vector_axis) = (op.inputs().len(), numbers.index_vector_dim);
    let mut state = OpState::like(*op, op.operands().ids).with_attr(WHOLE_WINDOWS, Attr::Unit);
    let body = op.update_computation().id;
    Rewrite::with_all(move |b| {
        state.operands[position] = with_exprs(b, &[state.operands[position]], |x| {
            let starts = x[0].to(Type::I64);
            // An implicit axis of index vectors has one entry.
            let axes =
                Vec::from_iter(Some(vector_axis).filter(|&axis| axis < starts.rank() as i64));
            let [end, last] = [ends, lasts].map(|list| {
                let ty = Type::tensor(&[list.len() as i64][..axes.len()], Type::I64);
                starts
                    .build(|b| SizeValues::build(b, list.into_iter().collect(), ty))
                    .broadcast(starts.extents(), &axes)
            });
            vec![starts.except(starts.lt(0) | starts.gt(last), end)]
        })[0];
        state.regions.push(build::copy_region(b, body));
        let scatter = b.create(state);
        b.results(scatter)
    })
}
