//! Convolution: for each group, the product of each window of `lhs` with that group's kernel.

use downhaul_dialects::stablehlo::*;
use downhaul_tensor::Tensor;

use super::layout::transpose;
use super::slicing::slice_along;
use super::window::covered;
use super::{Rules, Step};
use crate::elements::{Elements, Output, dims};
use crate::fault::Outcome;
use crate::index::{assign, index_space, pick, position};
use crate::math::product::{accumulator, multiplier};
use crate::scalar::Scalar;

pub const RULES: Rules = rules! {
    Numeric Convolution => |op: Convolution, step: &Step| {
        let groups = Groups { features: op.feature_group_count(), batches: op.batch_group_count() };
        convolution(op.dimension_numbers(), &op.window(), groups, step)
    },
};

/// At most one of the two is above 1.
pub struct Groups {
    pub features: i64,
    pub batches: i64,
}

pub fn convolution(
    numbers: &ConvDimensionNumbers,
    window: &[WindowAxis],
    groups: Groups,
    step: &Step,
) -> Outcome<Tensor> {
    // The operands become `[batch, spatial..., feature]` and `[spatial..., input, output]`.
    let [input_axes, kernel_axes, output_axes] = numbers.layouts();
    let lhs = transpose(
        step.operand(0),
        &[&input_axes[..1], &input_axes[2..], &input_axes[1..2]].concat(),
    )?;
    let rhs = transpose(step.operand(1), &[&kernel_axes[2..], &kernel_axes[..2]].concat())?;
    let (spatial, ty) = (window.len(), step.result());
    let (input_dims, output_dims) = (lhs.dims(), pick(&dims(ty), &output_axes));
    let group_count = groups.features * groups.batches;
    let (batches, inputs, outputs) =
        (output_dims[0], rhs.dims()[spatial], output_dims[1] / group_count);
    let accumulator = accumulator([lhs.element_type(), rhs.element_type(), ty.element]);

    let (mut result, mut target) = (Output::new(ty)?, dims(ty));
    for group in 0..group_count {
        let kernel = slice_along(&rhs, spatial + 1, group * outputs, outputs)?;
        let times_kernel = multiplier(
            accumulator,
            (0..kernel.count()).map(|at| kernel.get(at)),
            outputs as usize,
        )?;
        let (first_batch, first_input) =
            (group % groups.batches * batches, group % groups.features * inputs);
        for batch in 0..batches {
            for place in index_space(&output_dims[2..]) {
                let mut row = covered(window, &input_dims[1..], &place).flat_map(|source| {
                    let index =
                        source.map(|at| [&[first_batch + batch], &at[..], &[first_input]].concat());
                    let (lhs, start) = (&lhs, index.map(|index| position(lhs.shape(), &index)));
                    (0..inputs as usize).map(move |input| {
                        start.map_or(Scalar::Int(0), |start| lhs.get(start + input))
                    })
                });
                assign(&mut target, &output_axes[2..], &place);
                for (output, sum) in (group * outputs..).zip(times_kernel(&mut row)?) {
                    assign(&mut target, &output_axes[..2], &[batch, output]);
                    result.set(position(&ty.shape, &target), sum);
                }
            }
        }
    }
    result.finish()
}
