//! Batch normalisation, computed in `f64` and rounded once.

use downhaul_dialects::stablehlo::*;
use downhaul_tensor::{Tensor, TensorType};

use super::{Rules, Step};
use crate::elements::{Elements, collect, from_indices, from_positions};
use crate::fault::Outcome;
use crate::index::index_space;

pub const RULES: Rules = rules! {
    Numeric BatchNormInference => inference,
    Numeric BatchNormTraining => training,
    Numeric BatchNormGrad => gradient,
};

fn inference(op: BatchNormInference, step: &Step) -> Outcome<Tensor> {
    let (mean, variance) = (reals(step.operand(3))?, reals(step.operand(4))?);
    normalize(step, op.feature_index() as usize, op.epsilon(), &mean, &variance)
}

fn training(op: BatchNormTraining, step: &Step) -> Outcome<Vec<Tensor>> {
    let (x, axis) = (step.operand(0), op.feature_index() as usize);
    let count = (x.count() / x.shape()[axis]) as f64;
    let mut mean = sums(x, axis, |index, _| x.at(index).real())?;
    mean.iter_mut().for_each(|sum| *sum /= count);
    let mut variance = sums(x, axis, |index, f| (x.at(index).real() - mean[f]).powi(2))?;
    variance.iter_mut().for_each(|sum| *sum /= count);
    let output = normalize(step, axis, op.epsilon(), &mean, &variance)?;
    Ok(vec![output, vector(&step.results[1], &mean)?, vector(&step.results[2], &variance)?])
}

fn gradient(op: BatchNormGrad, step: &Step) -> Outcome<Vec<Tensor>> {
    let (x, dy, axis) = (step.operand(0), step.operand(4), op.feature_index() as usize);
    let [scale, mean, variance] =
        [1, 2, 3].map(|number| move |f| step.operand(number).get(f).real());
    let count = (x.count() / x.shape()[axis]) as f64;
    let deviation = |f| (variance(f) + op.epsilon()).sqrt();
    let normalized = |index: &[i64], f| (x.at(index).real() - mean(f)) / deviation(f);
    let grad_offset = sums(x, axis, |index, _| dy.at(index).real())?;
    let grad_scale = sums(x, axis, |index, f| dy.at(index).real() * normalized(index, f))?;
    let grad_operand = from_indices(step.result(), |index| {
        let f = index[axis] as usize;
        let shared = (grad_offset[f] + grad_scale[f] * normalized(index, f)) / count;
        (scale(f) / deviation(f) * (dy.at(index).real() - shared)).into()
    })?;
    Ok(vec![
        grad_operand,
        vector(&step.results[1], &grad_scale)?,
        vector(&step.results[2], &grad_offset)?,
    ])
}

/// The first three operands are the input, the scale and the offset.
fn normalize(
    step: &Step,
    axis: usize,
    epsilon: f64,
    mean: &[f64],
    variance: &[f64],
) -> Outcome<Tensor> {
    from_indices(step.result(), |index| {
        let f = index[axis] as usize;
        let normalized =
            (step.operand(0).at(index).real() - mean[f]) / (variance[f] + epsilon).sqrt();
        (step.operand(1).get(f).real() * normalized + step.operand(2).get(f).real()).into()
    })
}

/// For each feature, the sum of `term(index, feature)` over the indices of `x` that belong to it.
fn sums(x: &Tensor, axis: usize, term: impl Fn(&[i64], usize) -> f64) -> Outcome<Vec<f64>> {
    let mut sums = collect(std::iter::repeat_n(0.0, x.shape()[axis]))?;
    for index in index_space(&x.dims()) {
        sums[index[axis] as usize] += term(&index, index[axis] as usize);
    }
    Ok(sums)
}

fn reals(tensor: &Tensor) -> Outcome<Vec<f64>> {
    collect((0..tensor.count()).map(|position| tensor.get(position).real()))
}

fn vector(ty: &TensorType, values: &[f64]) -> Outcome<Tensor> {
    from_positions(ty, |position| values[position].into())
}
