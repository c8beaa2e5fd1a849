//! Dot products.

use downhaul_dialects::stablehlo::*;
use downhaul_tensor::{ElementType, Tensor};

use super::layout::transpose;
use super::{Rules, Step};
use crate::elements::{Elements, Output, tensor_type};
use crate::fault::Outcome;
use crate::index::{other_axes, pick};
use crate::math::product::{accumulator, multiplier};

pub const RULES: Rules = rules! {
    Numeric DotGeneral => |op: DotGeneral, step: &Step| {
        dot_general(step.operand(0), step.operand(1), op.dot_dimension_numbers(), step.result().element)
    },
    Numeric Dot => |op: Dot, step: &Step| {
        dot_general(step.operand(0), step.operand(1), &op.dot_dimension_numbers(), step.result().element)
    },
};

/// A batch of matrix products, once the axes are in the order `[batch, row, sum] x [batch, sum, column]`.
pub fn dot_general(
    lhs: &Tensor,
    rhs: &Tensor,
    numbers: &DotDimensionNumbers,
    element: ElementType,
) -> Outcome<Tensor> {
    let ([lhs_batch, rhs_batch], [lhs_sum, rhs_sum]) = (numbers.batches(), numbers.depths());
    let row_axes = other_axes(lhs.shape().len(), &[lhs_batch, lhs_sum]);
    let column_axes = other_axes(rhs.shape().len(), &[rhs_batch, rhs_sum]);
    let dims = [
        pick(&lhs.dims(), lhs_batch),
        pick(&lhs.dims(), &row_axes),
        pick(&rhs.dims(), &column_axes),
    ];
    let mut result = Output::new(&tensor_type(element, &dims.concat()))?;
    let [batches, rows, columns] = dims.map(|dims| dims.iter().product::<i64>() as usize);
    let terms = lhs.count() / (batches * rows);

    let lhs = transpose(lhs, &[lhs_batch, &row_axes, lhs_sum].concat())?;
    let rhs = transpose(rhs, &[rhs_batch, rhs_sum, &column_axes].concat())?;
    let accumulator = accumulator([lhs.element_type(), rhs.element_type(), element]);
    for batch in 0..batches {
        let matrix = (0..terms * columns).map(|at| rhs.get(batch * terms * columns + at));
        let times_matrix = multiplier(accumulator, matrix, columns)?;
        for row in batch * rows..(batch + 1) * rows {
            let sums = times_matrix(&mut (0..terms).map(|term| lhs.get(row * terms + term)))?;
            for (column, sum) in sums.into_iter().enumerate() {
                result.set(row * columns + column, sum);
            }
        }
    }
    result.finish()
}
