//! Removes ops that do nothing, and cheapens others. Every rule is exact.

use downhaul_dialects::{downhaul, stablehlo as hlo};
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Op, Type, Values};
use downhaul_runtime::REQUIRE;

use crate::analysis::constants::{int_of, number_of};
use crate::build;

/// Ops whose results are values that exist already.
pub fn forward(op: Op<'_>) -> Option<Rewrite> {
    let first = op.operands().first()?;
    if let Some(op) = op.get::<hlo::Select>() {
        let is_true = op.on_true() == op.on_false() || int_of(first)? != 0;
        return Rewrite::to(if is_true { op.on_true().id } else { op.on_false().id });
    }
    if let Some(op) = op.get::<hlo::DynamicUpdateSlice>() {
        return Rewrite::to(Some(op.update()).filter(|update| update.ty() == first.ty())?.id);
    }
    let only_resizes = [
        hlo::Convert::DEF,
        hlo::BitcastConvert::DEF,
        hlo::Reshape::DEF,
        hlo::Slice::DEF,
        hlo::DynamicSlice::DEF,
        hlo::Concatenate::DEF,
        downhaul::Stretch::DEF,
    ];
    let pads_nothing = |op: hlo::Pad<'_>| {
        let mut edges = op.edge_padding_low().into_iter().chain(op.edge_padding_high());
        edges.all(|amount| amount == 0) && op.interior_padding().iter().all(|&gap| gap == 0)
    };
    let is_identity = only_resizes.contains(&op.def()) || op.get().is_some_and(pads_nothing);
    Rewrite::to(Some(first).filter(|operand| is_identity && operand.ty() == op.result(0).ty())?.id)
}

/// A float that is converted to a wider one and back.
pub fn round_trip(op: Op<'_>) -> Option<Rewrite> {
    let op = op.get::<hlo::Convert>()?;
    let source = op.operand().producer::<hlo::Convert>()?.operand();
    let (narrow, wide) = (source.ty().element(), op.operand().ty().element());
    let is_exact =
        narrow.is_float() && [Type::F32, Type::F64].contains(&wide) && narrow.bits() < wide.bits();
    Rewrite::to((is_exact && source.ty() == op.result().ty()).then_some(source.id)?)
}

/// `x * 1`, `max(x, -inf)` and their like.
pub fn neutral_operand(op: Op<'_>) -> Option<Rewrite> {
    let &[lhs, rhs] = op.operands().ids else { return None };
    let commuted = number_of(op.operand(0)).filter(|_| op.has(downhaul_ir::Traits::COMMUTATIVE));
    let (kept, number) = number_of(op.operand(1))
        .map(|number| (lhs, number))
        .or(commuted.map(|number| (rhs, number)))?;
    let is_float = op.operand(0).ty().element().is_float();
    let is_neutral = match op.def() {
        def if def == hlo::Multiply::DEF || def == hlo::Divide::DEF || def == hlo::Power::DEF => {
            number == 1.0
        }
        def if def == hlo::Maximum::DEF => number == f64::NEG_INFINITY,
        def if def == hlo::Minimum::DEF => number == f64::INFINITY,
        // Adding +0 would turn -0 into +0.
        def if def == hlo::Add::DEF => number == 0.0 && (!is_float || number.is_sign_negative()),
        _ => false,
    };
    if op.is::<hlo::Power>() && number == 2.0 {
        return Rewrite::with(move |b| hlo::Multiply::build(b, kept, kept));
    }
    Rewrite::to(is_neutral.then_some(kept)?)
}

/// Only a power of two has a reciprocal by which multiplying gives the same as dividing.
pub fn divide_by_power_of_two(op: Op<'_>) -> Option<Rewrite> {
    let op = op.get::<hlo::Divide>()?;
    let (format, divisor) = (op.result().ty().element().float_format()?, number_of(op.rhs())?);
    let (dividend, reciprocal) = (op.lhs().id, 1.0 / divisor);
    // A subnormal might be taken for zero.
    let is_exact = [divisor, reciprocal].iter().all(|&number| (number as f32).is_normal())
        && divisor.to_bits().trailing_zeros() >= f64::MANTISSA_DIGITS - 1
        && format.decode(format.encode(reciprocal)) == reciprocal;
    is_exact.then(|| {
        Rewrite::with(move |b| {
            let reciprocal = build::splat(b, reciprocal, dividend);
            hlo::Multiply::build(b, dividend, reciprocal)
        })
    })?
}

/// A check of conditions that are known to hold.
pub fn met_requirement(op: Op<'_>) -> Option<Rewrite> {
    let call = op.get::<downhaul::Call>()?;
    let conditions = call.inputs().first().filter(|_| call.outputs().is_empty())?;
    let is_met = conditions.ty().count() == 0 || int_of(conditions) == Some(1);
    (is_met && call.target() == REQUIRE).then(|| Rewrite::Existing(Values::new()))
}
