//! Dot products.

use downhaul_dialects::stablehlo::*;
use downhaul_tensor::{ElementType, Tensor};

use super::layout::transpose;
use super::{Rules, Step};
use crate::elements::{Elements, Output, from_indices, tensor_type};
use crate::fault::Outcome;
use crate::index::{Index, other_axes, pick, position, with};
use crate::math::product::{accumulator, multiplier};

pub const RULES: Rules = rules! {
    Numeric DotGeneral => |op: DotGeneral, step: &Step| {
        dot_general(&dense(op, step, 0)?, &dense(op, step, 1)?, op.dot_dimension_numbers(), step.result().element)
    },
    Numeric Dot => |op: Dot, step: &Step| {
        dot_general(step.operand(0), step.operand(1), &op.dot_dimension_numbers(), step.result().element)
    },
};

/// What a stored operand stands for.
fn dense(op: DotGeneral, step: &Step, side: usize) -> Outcome<Tensor> {
    let mut operand = step.operand(side).clone();
    let at = |tensor: &Tensor, index: &[i64]| tensor.get(position(tensor.shape(), index));
    if let Some(scaling) = op.scaling(side) {
        let scales = step.operand(scaling.scale_idx as usize);
        let zeros = scaling.zero_idx.map(|number| step.operand(number as usize));
        let element = op.scaled_element().host_element().ok_or("it scales no numbers")?;
        let (lengths, counts) = (operand.dims(), scales.dims());
        operand = from_indices(&tensor_type(element, &lengths), |index| {
            let block = Index::from_iter(index.iter().enumerate().map(|(axis, k)| {
                let Blocks { size, step, stride } =
                    scaling.blocks(axis, lengths[axis], counts[axis]);
                k / (size / step * stride) * (stride / step) + k % stride / step
            }));
            let offset = zeros.map_or(0i64.into(), |zeros| at(zeros, &block).times((-1i64).into()));
            at(&operand, index).plus(offset).times(at(scales, &block))
        })?;
    }
    if let Some(&TensorSparsityConfig { block_size, dimension, stride, idx, .. }) =
        op.sparsity(side)
    {
        let (axis, slots) = (dimension as usize, step.operand(idx as usize));
        let dims = with(&operand.dims(), axis, operand.dims()[axis] * block_size);
        operand = from_indices(&tensor_type(operand.element_type(), &dims), |index| {
            let k = index[axis];
            let stored = with(index, axis, k / (block_size * stride) * stride + k % stride);
            let is_kept = at(slots, &stored).int() == i128::from(k / stride % block_size);
            if is_kept { at(&operand, &stored) } else { 0i64.into() }
        })?;
    }
    Ok(operand)
}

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
