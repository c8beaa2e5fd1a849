//! Faster forms of the ops in a softmax, whose ranges are known.

use std::iter::successors;

use downhaul_dialects::downhaul::{Decay, Greater};
use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Op, OpDef, OpId, Type, Uses, Value};
use foldhash::HashSet;

use crate::analysis::constants::number_of;
use crate::analysis::{holder, other_axes};
use crate::build;
use crate::build::term::with_terms;
use crate::formula::{commutative_op, is_view};

/// The exponential in a softmax takes no number above zero.
pub fn decay(op: Op<'_>) -> Option<Rewrite> {
    let shifted = op.get::<hlo::Exponential>()?.operand();
    maximum_subtracted_from(shifted)
        .filter(|_| [Type::F32, Type::F64].contains(&shifted.ty().element()))?;
    let shifted = shifted.id;
    Rewrite::with(move |b| Decay::build(b, shifted))
}

/// The maximum and the division of each softmax whose steps nothing else uses.
pub fn private_steps(function: Op<'_>, uses: &Uses) -> HashSet<OpId> {
    // Whether a value, and each view on the way back to its source, has one use.
    let is_private = |value: Value<'_>| {
        let views = |it: &Value<'_>| it.op().filter(|&op| is_view(op)).map(|op| op.operand(0).id);
        let chain = successors(Some(value), |it| Some(function.module.value(views(it)?)));
        chain.into_iter().all(|it| uses.count(it) == 1)
    };
    let steps = |op: Op<'_>| {
        let op = op.get::<hlo::Divide>()?;
        let difference = op.lhs().producer::<Decay>()?.operand();
        let maximum = maximum_subtracted_from(difference)?;
        let sum = spread_reduction(op.rhs(), hlo::Add::DEF, op.lhs(), 0.0)?;
        let is_softmax = sum.dimensions() == maximum.dimensions();
        let is_closed = uses.count(op.lhs()) == 2
            && [op.rhs(), sum.result(0), difference, difference.op()?.operand(1)]
                .into_iter()
                .all(is_private);
        (is_softmax && is_closed).then_some([maximum.id, op.id])
    };
    let mut found = HashSet::default();
    function.walk(&mut |op| found.extend(steps(op).into_iter().flatten()));
    found
}

/// Rewrites one of the [`private_steps`].
pub fn shortcut(op: Op<'_>, has_multiply_add: bool) -> Option<Rewrite> {
    ignore_nans(op).or_else(|| divide_by_reciprocal(op).filter(|_| has_multiply_add))
}

/// A NaN among the inputs reaches every result through the sum, so the maximum need not notice one.
fn ignore_nans(op: Op<'_>) -> Option<Rewrite> {
    let op = op.get::<hlo::Reduce>()?;
    let (input, init) = (op.inputs().at(0).id, op.init_values().at(0).id);
    let axes = op.dimensions().to_vec();
    Rewrite::with(move |b| build::reduce(b, Greater::DEF, input, init, &axes))
}

/// Markstein's division: a product with the reciprocal, corrected by its exact remainder, is the
/// correctly rounded quotient. The sum lies between 1 and the length of the row, so nothing
/// overflows. A remainder underflows only for a power below 2^-100 in `f32`, and then errs by less
/// than the exponential itself may.
fn divide_by_reciprocal(op: Op<'_>) -> Option<Rewrite> {
    let op = op.get::<hlo::Divide>()?;
    let spread = op.rhs().producer::<hlo::BroadcastInDim>()?;
    let (operands, axes) =
        ([op.lhs().id, spread.operand().id], spread.broadcast_dimensions().to_vec());
    Rewrite::with_all(move |b| {
        with_terms(b, &operands, |x| {
            let (power, sum) = (x[0], x[1]);
            let [reciprocal, negated] =
                [1.0 / sum, -sum].map(|it| it.broadcast(power.shape(), &axes));
            let estimate = power * reciprocal;
            let remainder = power.apply(hlo::Fma::DEF, &[estimate, negated, power]);
            vec![power.apply(hlo::Fma::DEF, &[remainder, reciprocal, estimate])]
        })
    })
}

/// If `value` is `x - max(x)` along some axes: that maximum.
fn maximum_subtracted_from(value: Value<'_>) -> Option<hlo::Reduce<'_>> {
    let difference = value.producer::<hlo::Subtract>()?;
    spread_reduction(difference.rhs(), hlo::Maximum::DEF, difference.lhs(), f64::NEG_INFINITY)
}

/// If `value` is a reduction of `input`, broadcast back along the reduced axes: that reduction.
fn spread_reduction<'m>(
    value: Value<'m>,
    def: &OpDef,
    input: Value<'m>,
    init: f64,
) -> Option<hlo::Reduce<'m>> {
    let spread = value.producer::<hlo::BroadcastInDim>()?;
    let reduce = holder(spread.operand()).producer::<hlo::Reduce>()?;
    let matches = commutative_op(reduce.body().entry())?.def() == def
        && reduce.inputs().at(0) == input
        && number_of(reduce.init_values().at(0)) == Some(init)
        && spreads_back(spread, reduce);
    matches.then_some(reduce)
}

/// Whether a broadcast repeats along just the axes that `reduce` removes.
fn spreads_back(spread: hlo::BroadcastInDim<'_>, reduce: hlo::Reduce<'_>) -> bool {
    let shape = reduce.inputs().at(0).shape();
    let sources = spread.broadcast_dimensions().iter().zip(spread.operand().shape());
    let kept = other_axes(shape.len(), &[reduce.dimensions()]).into_iter();
    let sources = sources.filter(|(_, size)| **size > 1).map(|(&axis, _)| axis);
    sources.eq(kept.filter(|&axis| shape[axis as usize] > 1))
}
