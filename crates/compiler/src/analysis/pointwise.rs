//! The pointwise ops that `legalize` may leave, and that `generate` therefore has code for.

use downhaul_dialects::{chlo, downhaul, stablehlo as hlo};
use downhaul_ir::{Op, OpDef};

const ON_ANY: &[&OpDef] = &[
    hlo::Select::DEF,
    hlo::Clamp::DEF,
    hlo::Compare::DEF,
    hlo::Convert::DEF,
    hlo::BitcastConvert::DEF,
];

pub const ON_INTEGERS: &[&OpDef] = &[
    hlo::Add::DEF,
    hlo::Subtract::DEF,
    hlo::Multiply::DEF,
    hlo::And::DEF,
    hlo::Or::DEF,
    hlo::Xor::DEF,
    hlo::Abs::DEF,
    hlo::Popcnt::DEF,
    hlo::CountLeadingZeros::DEF,
    hlo::Maximum::DEF,
    hlo::Minimum::DEF,
    hlo::Negate::DEF,
    hlo::Not::DEF,
    hlo::Sign::DEF,
    hlo::Divide::DEF,
    hlo::Remainder::DEF,
    hlo::ShiftLeft::DEF,
    hlo::ShiftRightLogical::DEF,
    hlo::ShiftRightArithmetic::DEF,
    hlo::Power::DEF,
];

pub const ON_FLOATS: &[&OpDef] = &[
    hlo::Add::DEF,
    hlo::Subtract::DEF,
    hlo::Multiply::DEF,
    hlo::Fma::DEF,
    hlo::Divide::DEF,
    hlo::Remainder::DEF,
    hlo::Maximum::DEF,
    hlo::Minimum::DEF,
    hlo::Negate::DEF,
    hlo::Abs::DEF,
    hlo::Ceil::DEF,
    hlo::Floor::DEF,
    hlo::RoundNearestAfz::DEF,
    hlo::RoundNearestEven::DEF,
    hlo::Sqrt::DEF,
    hlo::Rsqrt::DEF,
    hlo::Cbrt::DEF,
    hlo::Exp2::DEF,
    hlo::Exponential::DEF,
    hlo::ExponentialMinusOne::DEF,
    hlo::Log::DEF,
    hlo::Log2::DEF,
    hlo::LogPlusOne::DEF,
    hlo::Power::DEF,
    hlo::Sine::DEF,
    hlo::Cosine::DEF,
    hlo::Tan::DEF,
    hlo::Tanh::DEF,
    hlo::Atan2::DEF,
    chlo::Tan::DEF,
    chlo::Erf::DEF,
    chlo::Erfc::DEF,
    downhaul::ExpNonpositive::DEF,
    hlo::Logistic::DEF,
    hlo::Sign::DEF,
    hlo::IsFinite::DEF,
    downhaul::Greater::DEF,
];

pub fn is_primitive(op: Op<'_>) -> bool {
    let typed = if op.operand(0).ty().element().is_float() { ON_FLOATS } else { ON_INTEGERS };
    ON_ANY.contains(&op.def()) || typed.contains(&op.def())
}

/// Whether it converts floats to integers, which rounds and saturates.
pub fn is_quantizing(op: Op<'_>) -> bool {
    op.is::<hlo::Convert>()
        && op.operand(0).ty().element().is_float()
        && op.result(0).ty().element().is_integer()
}
