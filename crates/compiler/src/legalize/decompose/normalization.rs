//! Batch normalisation, with its statistics in at least f32.

use downhaul_builder::expr::{Expr, formula, formulas};
use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::{Extent, Type};

use super::Rules;
use crate::analysis::other_axes;

pub const RULES: Rules = &[
    (hlo::BatchNormInference::DEF, |op| {
        let view = op.get::<hlo::BatchNormInference>()?;
        let batch = Batch::new(op.operand(0).extents(), view.feature_index(), view.epsilon());
        formula(op, move |x| {
            let [x, scale, offset, mean, variance] = widened(x);
            batch.normalize(x, mean, variance) * batch.spread(scale) + batch.spread(offset)
        })
    }),
    (hlo::BatchNormTraining::DEF, |op| {
        let view = op.get::<hlo::BatchNormTraining>()?;
        let batch = Batch::new(op.operand(0).extents(), view.feature_index(), view.epsilon());
        formulas(op, move |x| {
            let [x, scale, offset] = widened(x);
            let mean = batch.sum(x) / batch.count();
            let centred = x - batch.spread(mean);
            let variance = batch.sum(centred * centred) / batch.count();
            let scaled = batch.normalize(x, mean, variance) * batch.spread(scale);
            vec![scaled + batch.spread(offset), mean, variance]
        })
    }),
    (hlo::BatchNormGrad::DEF, |op| {
        let view = op.get::<hlo::BatchNormGrad>()?;
        let batch = Batch::new(op.operand(0).extents(), view.feature_index(), view.epsilon());
        formulas(op, move |x| {
            let [x, scale, mean, variance, dy] = widened(x);
            let normalized = batch.normalize(x, mean, variance);
            let (d_scale, d_offset) = (batch.sum(dy * normalized), batch.sum(dy));
            let shared = batch.spread(d_offset) + batch.spread(d_scale) * normalized;
            let gain = batch.spread(scale / (variance + batch.epsilon).sqrt());
            vec![gain * (dy - shared / batch.count()), d_scale, d_offset]
        })
    }),
];

fn widened<'t, const N: usize>(operands: &[Expr<'t>]) -> [Expr<'t>; N] {
    std::array::from_fn(|number| operands[number].widened(Type::F32))
}

struct Batch {
    shape: &'static [Extent],
    feature_axis: i64,
    other_axes: Vec<i64>,
    epsilon: f64,
}

impl Batch {
    fn new(shape: &'static [Extent], feature_axis: i64, epsilon: f64) -> Self {
        Self {
            shape,
            feature_axis,
            other_axes: other_axes(shape.len(), &[&[feature_axis]]),
            epsilon,
        }
    }

    /// How many elements each feature has.
    fn count(&self) -> Extent {
        self.other_axes.iter().map(|&axis| self.shape[axis as usize]).product()
    }

    fn sum<'t>(&self, x: Expr<'t>) -> Expr<'t> {
        x.sum(&self.other_axes)
    }

    fn spread<'t>(&self, per_feature: Expr<'t>) -> Expr<'t> {
        per_feature.broadcast(self.shape, &[self.feature_axis])
    }

    fn normalize<'t>(&self, x: Expr<'t>, mean: Expr<'t>, variance: Expr<'t>) -> Expr<'t> {
        (x - self.spread(mean)) * self.spread(1.0 / (variance + self.epsilon).sqrt())
    }
}
