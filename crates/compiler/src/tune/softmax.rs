//! Faster forms of the ops in a softmax, whose ranges are known.
//!
//! Each would hide the softmax from the others, so all are found before any is rewritten.

use std::iter::successors;

use downhaul_builder::expr::with_exprs;
use downhaul_dialects::downhaul::{ExpNonpositive, Greater};
use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Op, OpDef, Type, Uses, Value};

use crate::analysis::constants::number_of;
use crate::analysis::{holder, other_axes};
use crate::build;
use crate::formula::{commutative_op, is_view};
use crate::rules::{Matcher, Survey};

/// The exponential in a softmax takes no number above zero.
pub fn nonpositive_exponential(survey: &Survey<'_>) -> Option<Matcher> {
    survey.plan(|op| {
        let shifted = shifted_exponential(op)?.0.id;
        Some((op.id, Rewrite::with(move |b| ExpNonpositive::build(b, shifted))?))
    })
}

/// A NaN among the inputs reaches every result through the sum, so the maximum need not notice one.
pub fn maximum_without_nans(survey: &Survey<'_>) -> Option<Matcher> {
    survey.plan(|op| {
        let maximum = private_softmax(op, &survey.uses)?;
        let (input, init) = (maximum.inputs().at(0).id, maximum.init_values().at(0).id);
        let axes = maximum.dimensions().to_vec();
        let rewrite = Rewrite::with(move |b| build::reduce(b, Greater::DEF, input, init, &axes));
        Some((maximum.id, rewrite?))
    })
}

pub fn division(survey: &Survey<'_>) -> Option<Matcher> {
    survey.plan(|op| {
        private_softmax(op, &survey.uses).filter(|_| survey.target.has_multiply_add())?;
        Some((op.id, divide_by_reciprocal(op)?))
    })
}

/// If `op` is the division of a softmax whose steps nothing else uses: its maximum.
fn private_softmax<'m>(op: Op<'m>, uses: &Uses) -> Option<hlo::Reduce<'m>> {
    // Whether a value, and each view on the way back to its source, has one use.
    let is_private = |value: Value<'m>| {
        let viewed = |view: &Value<'m>| view.op().filter(|&op| is_view(op)).map(|op| op.operand(0));
        successors(Some(value), viewed).all(|step| uses.count(step) == 1)
    };
    let op = op.get::<hlo::Divide>()?;
    let (difference, maximum) = shifted_exponential(op.lhs().op()?)?;
    let sum = spread_reduction(op.rhs(), hlo::Add::DEF, op.lhs(), 0.0)?;
    let is_softmax = sum.dimensions() == maximum.dimensions();
    let is_closed = uses.count(op.lhs()) == 2
        && [op.rhs(), sum.result(0), difference, difference.op()?.operand(1)]
            .into_iter()
            .all(is_private);
    (is_softmax && is_closed).then_some(maximum)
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
        with_exprs(b, &operands, |x| {
            let (power, sum) = (x[0], x[1]);
            let [reciprocal, negated] =
                [1.0 / sum, -sum].map(|factor| factor.broadcast(power.extents(), &axes));
            let estimate = power * reciprocal;
            let remainder = power.apply(hlo::Fma::DEF, &[estimate, negated, power]);
            vec![power.apply(hlo::Fma::DEF, &[remainder, reciprocal, estimate])]
        })
    })
}

/// If `op` is `exp(x - max(x))` of `f32` or `f64`, along some axes: that difference and maximum.
fn shifted_exponential(op: Op<'_>) -> Option<(Value<'_>, hlo::Reduce<'_>)> {
    let shifted = op.get::<hlo::Exponential>()?.operand();
    let difference = shifted.producer::<hlo::Subtract>()?;
    let maximum =
        spread_reduction(difference.rhs(), hlo::Maximum::DEF, difference.lhs(), f64::NEG_INFINITY)?;
    [Type::F32, Type::F64].contains(&shifted.ty().element()).then_some((shifted, maximum))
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
    let shape = reduce.inputs().at(0).extents();
    let sources = spread.broadcast_dimensions().iter().zip(spread.operand().extents());
    let kept = other_axes(shape.len(), &[reduce.dimensions()]).into_iter();
    let sources = sources.filter(|(_, size)| **size != 1).map(|(&axis, _)| axis);
    sources.eq(kept.filter(|&axis| shape[axis as usize] != 1))
}
