//! Pointwise ops on floats.

use downhaul_dialects::arith::{self, CmpFPredicate};
use downhaul_dialects::stablehlo::{self as hlo, ComparisonDirection, ComparisonType};
use downhaul_dialects::{chlo, downhaul, math};
use downhaul_ir::{Attr, Builder, OpDef, Type, ValueId, Values};

use super::{Operand, direct, float, int, integers};

/// The ops that `arith` or `math` has as they are.
const TWINS: &[(&OpDef, &OpDef)] = &[
    (hlo::Add::DEF, arith::AddF::DEF),
    (hlo::Subtract::DEF, arith::SubF::DEF),
    (hlo::Multiply::DEF, arith::MulF::DEF),
    (hlo::Fma::DEF, math::Fma::DEF),
    (hlo::Divide::DEF, arith::DivF::DEF),
    (hlo::Remainder::DEF, arith::RemF::DEF),
    (hlo::Maximum::DEF, arith::MaximumF::DEF),
    (hlo::Minimum::DEF, arith::MinimumF::DEF),
    (hlo::Negate::DEF, arith::NegF::DEF),
    (hlo::Abs::DEF, math::AbsF::DEF),
    (hlo::Ceil::DEF, math::Ceil::DEF),
    (hlo::Floor::DEF, math::Floor::DEF),
    (hlo::RoundNearestAfz::DEF, math::Round::DEF),
    (hlo::RoundNearestEven::DEF, math::RoundEven::DEF),
    (hlo::Sqrt::DEF, math::Sqrt::DEF),
    (hlo::Rsqrt::DEF, math::Rsqrt::DEF),
    (hlo::Cbrt::DEF, math::Cbrt::DEF),
    (hlo::Exp2::DEF, math::Exp2::DEF),
    (hlo::Exponential::DEF, math::Exp::DEF),
    (hlo::ExponentialMinusOne::DEF, math::ExpM1::DEF),
    (hlo::Log::DEF, math::Log::DEF),
    (hlo::Log2::DEF, math::Log2::DEF),
    (hlo::LogPlusOne::DEF, math::Log1p::DEF),
    (hlo::Power::DEF, math::PowF::DEF),
    (hlo::Sine::DEF, math::Sin::DEF),
    (hlo::Cosine::DEF, math::Cos::DEF),
    (hlo::Tan::DEF, math::Tan::DEF),
    (hlo::Tanh::DEF, math::Tanh::DEF),
    (hlo::Atan2::DEF, math::Atan2::DEF),
    (chlo::Tan::DEF, math::Tan::DEF),
    (chlo::Erf::DEF, math::Erf::DEF),
    (chlo::Erfc::DEF, math::Erfc::DEF),
];

type Composition = fn(&mut Builder<'_>, ValueId) -> ValueId;

const COMPOSED: &[(&OpDef, Composition)] = &[
    (downhaul::ExpNonpositive::DEF, exp_nonpositive),
    (hlo::Logistic::DEF, logistic),
    (hlo::Sign::DEF, sign),
    (hlo::IsFinite::DEF, is_finite),
];

pub fn apply(b: &mut Builder<'_>, def: &OpDef, operands: &[Operand]) -> ValueId {
    let values: Values = operands.iter().map(|operand| operand.value).collect();
    if let Some((_, compose)) = COMPOSED.iter().find(|composed| composed.0 == def) {
        return compose(b, values[0]);
    }
    if def == downhaul::Greater::DEF {
        let is_greater = arith::CmpF::build(b, values[0], values[1], CmpFPredicate::Ogt);
        return arith::Select::build(b, is_greater, values[0], values[1]);
    }
    let twin = TWINS.iter().find(|twin| twin.0 == def).expect("`legalize` refuses any other op").1;
    direct(b, twin, &values)
}

pub fn compare(b: &mut Builder<'_>, op: hlo::Compare<'_>, lhs: ValueId, rhs: ValueId) -> ValueId {
    if op.compare_type() == Some(ComparisonType::TotalOrder) {
        let (lhs, rhs) = (ordered_bits(b, lhs), ordered_bits(b, rhs));
        return integers::compare(b, op.comparison_direction(), Type::I64, lhs, rhs);
    }
    let predicate = match op.comparison_direction() {
        ComparisonDirection::Eq => CmpFPredicate::Oeq,
        ComparisonDirection::Ne => CmpFPredicate::Une,
        ComparisonDirection::Ge => CmpFPredicate::Oge,
        ComparisonDirection::Gt => CmpFPredicate::Ogt,
        ComparisonDirection::Le => CmpFPredicate::Ole,
        ComparisonDirection::Lt => CmpFPredicate::Olt,
    };
    arith::CmpF::build(b, lhs, rhs, predicate)
}

/// Signed integers in IEEE 754's total order: a negative float has its magnitude inverted.
fn ordered_bits(b: &mut Builder<'_>, x: ValueId) -> ValueId {
    let width = b.ty(x).element().bits().unwrap_or(64);
    let ty = b.ty(x).with_element(Type::int(width));
    let bits = arith::Bitcast::build(b, x, ty);
    let (last, one) = (int(b, i64::from(width) - 1, bits), int(b, 1, bits));
    let sign = arith::ShRSI::build(b, bits, last);
    let magnitude = arith::ShRUI::build(b, sign, one);
    arith::XOrI::build(b, bits, magnitude)
}

fn exp_nonpositive(b: &mut Builder<'_>, x: ValueId) -> ValueId {
    b.create_value(math::Exp::state(x).with_attr(downhaul::NONPOSITIVE, Attr::Unit))
}

fn logistic(b: &mut Builder<'_>, x: ValueId) -> ValueId {
    let (one, negated) = (float(b, 1.0, x), arith::NegF::build(b, x));
    let power = math::Exp::build(b, negated);
    let denominator = arith::AddF::build(b, one, power);
    arith::DivF::build(b, one, denominator)
}

/// Zeros and NaN are their own signs.
fn sign(b: &mut Builder<'_>, x: ValueId) -> ValueId {
    let (zero, one) = (float(b, 0.0, x), float(b, 1.0, x));
    let (has_sign, unit) =
        (arith::CmpF::build(b, x, zero, CmpFPredicate::One), math::CopySign::build(b, one, x));
    arith::Select::build(b, has_sign, unit, x)
}

fn is_finite(b: &mut Builder<'_>, x: ValueId) -> ValueId {
    let (magnitude, infinity) = (math::AbsF::build(b, x), float(b, f64::INFINITY, x));
    arith::CmpF::build(b, magnitude, infinity, CmpFPredicate::Olt)
}

#[test]
fn there_is_code_for_just_the_ops_that_are_legal() {
    let coded = TWINS.iter().map(|twin| twin.0).chain(COMPOSED.iter().map(|composed| composed.0));
    let legal = crate::analysis::pointwise::ON_FLOATS.iter().copied();
    assert!(foldhash::HashSet::from_iter(coded.chain([downhaul::Greater::DEF])) == legal.collect());
}
