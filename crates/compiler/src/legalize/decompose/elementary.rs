//! CHLO's inverse and hyperbolic functions of real numbers, and its one-line ops.

use std::f64::consts::LN_2;

use downhaul_builder::expr::{Expr, Operand, formula};
use downhaul_dialects::{chlo, stablehlo as hlo};
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Op, Type};

use super::Rules;

pub const RULES: Rules = &[
    (chlo::Square::DEF, |op| formula(op, |x| x[0] * x[0])),
    (chlo::Conj::DEF, |op| Rewrite::to(op.operand(0).id)),
    (hlo::Real::DEF, |op| Rewrite::to(op.operand(0).id)),
    (hlo::Imag::DEF, |op| formula(op, |x| 0.0.like(x[0]))),
    (chlo::IsInf::DEF, |op| computed_in(Type::F32, op, |x| x.is_infinite())),
    (chlo::IsPosInf::DEF, |op| computed_in(Type::F32, op, |x| x.eq(f64::INFINITY))),
    (chlo::IsNegInf::DEF, |op| computed_in(Type::F32, op, |x| x.eq(f64::NEG_INFINITY))),
    (chlo::Atan::DEF, |op| computed_in(Type::F32, op, |x| x.atan2(1.0))),
    (chlo::Asin::DEF, |op| computed_in(Type::F32, op, |x| x.atan2(other_side(x)))),
    (chlo::Acos::DEF, |op| computed_in(Type::F32, op, |x| other_side(x).atan2(x))),
    (chlo::Sinh::DEF, |op| computed_in(Type::F64, op, sinh)),
    (chlo::Cosh::DEF, |op| computed_in(Type::F64, op, cosh)),
    (chlo::Asinh::DEF, |op| computed_in(Type::F64, op, asinh)),
    (chlo::Acosh::DEF, |op| computed_in(Type::F64, op, acosh)),
    (chlo::Atanh::DEF, |op| computed_in(Type::F64, op, atanh)),
];

/// A function of one operand, with at least the precision of `least` until its result is rounded.
pub fn computed_in(least: Type, op: Op<'_>, function: fn(Expr<'_>) -> Expr<'_>) -> Option<Rewrite> {
    formula(op, move |x| function(x[0].widened(least)))
}

/// Beyond this, `exp(x)` overflows although half of it may not.
const NEARLY_OVERFLOWS: f64 = 709.0;
/// Beyond this, `x * x + 1` is `x * x`.
const DWARFS_ONE: f64 = 1e9;

/// `sqrt(1 - x * x)`
fn other_side(x: Expr<'_>) -> Expr<'_> {
    ((1.0 - x) * (1.0 + x)).sqrt()
}

fn half_exp(x: Expr<'_>) -> Expr<'_> {
    let root = (x * 0.5).exp();
    0.5 * root * root
}

fn sinh(x: Expr<'_>) -> Expr<'_> {
    let (size, excess) = (x.abs(), x.abs().exp_m1());
    let moderate = 0.5 * (excess + excess / (excess + 1.0));
    moderate.except(size.gt(NEARLY_OVERFLOWS), half_exp(size)).copysign(x)
}

fn cosh(x: Expr<'_>) -> Expr<'_> {
    let (size, power) = (x.abs(), x.abs().exp());
    (0.5 * power + 0.5 / power).except(size.gt(NEARLY_OVERFLOWS), half_exp(size))
}

fn asinh(x: Expr<'_>) -> Expr<'_> {
    let (size, square) = (x.abs(), x * x);
    log_of_sum(size, size + square / (1.0 + (1.0 + square).sqrt())).copysign(x)
}

fn acosh(x: Expr<'_>) -> Expr<'_> {
    let excess = x - 1.0;
    log_of_sum(x, excess + (excess * (x + 1.0)).sqrt()).except(x.lt(1.0), f64::NAN)
}

/// `log(1 + excess)`, where that sum tends to `2 * x` and may overflow.
fn log_of_sum<'t>(x: Expr<'t>, excess: Expr<'t>) -> Expr<'t> {
    let is_large = x.gt(DWARFS_ONE);
    let logarithm = excess.except(is_large, x - 1.0).ln_1p();
    logarithm.except(is_large, logarithm + LN_2)
}

fn atanh(x: Expr<'_>) -> Expr<'_> {
    (0.5 * (2.0 * x.abs() / (1.0 - x.abs())).ln_1p()).copysign(x)
}
