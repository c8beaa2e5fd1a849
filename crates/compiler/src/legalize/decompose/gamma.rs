//! The logarithm of the gamma function and its derivative, in f64.
//!
//! A large argument takes Stirling's series. A small one steps by the recurrence to a Taylor series
//! about a zero, so that the error stays relative there. A negative one is reflected.

use std::f64::consts::{PI, TAU};

use downhaul_builder::expr::{Expr, Operand};
use downhaul_dialects::chlo;
use downhaul_dialects::stablehlo::{CustomCall, NamedFunction};
use downhaul_ir::Type;

use super::Rules;
use super::elementary::computed_in;

pub const RULES: Rules = &[
    (chlo::Lgamma::DEF, |op| computed_in(Type::F64, op, lgamma)),
    (chlo::Digamma::DEF, |op| computed_in(Type::F64, op, digamma)),
    (CustomCall::DEF, |op| match op.get::<CustomCall>()?.named_function()? {
        NamedFunction::Lgamma => computed_in(Type::F64, op, lgamma),
        NamedFunction::Digamma => {
            computed_in(Type::F64, op, |x| digamma(x).except(x.eq(0.0), -1.0 / x))
        }
    }),
];

/// Pairs of `n` and the Bernoulli number `B(n)`, for the asymptotic series.
pub const BERNOULLI: [(f64, f64); 8] = [
    (16.0, -3617.0 / 510.0),
    (14.0, 7.0 / 6.0),
    (12.0, -691.0 / 2730.0),
    (10.0, 5.0 / 66.0),
    (8.0, -1.0 / 30.0),
    (6.0, 1.0 / 42.0),
    (4.0, -1.0 / 30.0),
    (2.0, 1.0 / 6.0),
];

/// From here on, Stirling's series are accurate to f64.
const ASYMPTOTIC: i32 = 10;
/// `digamma(2)`, which is 1 less Euler's constant.
const SLOPE_AT_TWO: f64 = 0.42278433509846713;
/// Two floats whose sum is the positive zero of `digamma`.
const ROOT: [f64; 2] = [1.4616321449683622, 9.549995429965697e-17];

pub fn lgamma(x: Expr<'_>) -> Expr<'_> {
    let y = x.abs();
    let (whole, t) = (y.round(), y - y.round());
    let taylor = (2..=27).rev().map(|k| alternating_zeta(k, 2.0) / f64::from(k));
    let near_two = t * t.polynomial(&Vec::from_iter(taylor.chain([SLOPE_AT_TWO])));
    let steps_down = (2..ASYMPTOTIC)
        .map(f64::from)
        .fold(1.0.like(y), |product, k| product.except(whole.gt(k), product * (t + k)));
    let steps_up = y.except(whole.eq(0.0), y * (y + 1.0));
    let logarithm = steps_down.except(whole.lt(2.0), steps_up).except(is_large(y), y).ln();
    let small = near_two + logarithm.except(whole.lt(2.0), -logarithm);
    let series = (1.0 / (y * y)).polynomial(&BERNOULLI.map(|(n, b)| b / (n * (n - 1.0)))) / y;
    let large = (y - 0.5) * (logarithm - 1.0) + ((TAU.ln() - 1.0) / 2.0 + series);
    let direct = small.except(is_large(y), large);
    // The product of a tiny argument and its sine would underflow.
    let [sine, size] = [(PI * t).sin().abs() / PI, y].map(Expr::ln);
    (direct.except(x.lt(0.0), -sine - size - direct)).except(x.is_infinite(), f64::INFINITY)
}

/// It is NaN at the poles.
pub fn digamma(x: Expr<'_>) -> Expr<'_> {
    let (y, turn) = (x.except(x.le(0.0), 1.0 - x), PI * (x - x.round()));
    let steps = (y - ROOT[0]).round();
    let t = y - steps.max(0.0) - (ROOT[0] + steps.min(0.0)) - ROOT[1];
    let taylor = (2..=37).rev().map(|k| alternating_zeta(k, ROOT[0]));
    let near_root = t * t.polynomial(&Vec::from_iter(taylor));
    let steps_down = (1..ASYMPTOTIC)
        .map(f64::from)
        .fold(near_root, |sum, k| sum.except(steps.ge(k), sum + 1.0 / (y - k)));
    let small = steps_down.except(steps.lt(0.0), near_root - 1.0 / y);
    let series = (1.0 / (y * y)).polynomial(&BERNOULLI.map(|(n, b)| b / n)) / (y * y);
    let direct = small.except(is_large(y), y.ln() - (0.5 / y + series));
    let reflected = (direct - PI * turn.cos() / turn.sin()).except(turn.eq(0.0), f64::NAN);
    direct.except(x.le(0.0), reflected)
}

fn is_large(y: Expr<'_>) -> Expr<'_> {
    y.ge(f64::from(ASYMPTOTIC))
}

/// `(-1)^k` times Hurwitz's zeta function: its first terms, and Euler and Maclaurin's formula.
fn alternating_zeta(k: i32, q: f64) -> f64 {
    const TERMS: i32 = 20;
    let (s, end) = (f64::from(k), q + f64::from(TERMS));
    let series = BERNOULLI.iter().fold(0.0, |rest, &(n, b)| {
        b + rest * (s + n - 1.0) * (s + n) / ((n + 1.0) * (n + 2.0) * end * end)
    });
    let tail = end.powf(-s) * (end / (s - 1.0) + 0.5 + series * s / (2.0 * end));
    let sum = (0..TERMS).rev().fold(tail, |sum, n| sum + (q + f64::from(n)).powf(-s));
    if k % 2 == 0 { sum } else { -sum }
}
