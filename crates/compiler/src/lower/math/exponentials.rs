//! `exp`, and the functions that are built on it.
//!
//! All write their argument as `n log(2) + r`, take a polynomial in `r`, and scale by `2^n`.
//! Arguments are clamped first, in a way that keeps a NaN.

use std::f64::consts::{LN_2, LOG2_E};

use downhaul_dialects::arith::CmpFPredicate::Olt;

use super::coefficients::{ERF_F32, ERFC_F32, EXP_F32, EXP_F64};
use super::quantity::{Bits, Float};

pub fn exp(x: Float<'_>) -> Float<'_> {
    let (bias, spare) = (x.bias(), x.mantissa() + 1);
    let clamped = x.at_least(-(bias + spare) as f64 * LN_2).at_most((bias as f64 + 1.25) * LN_2);
    let (n, exponent) = nearest(clamped, LOG2_E, 2 * bias);
    let r = remainder(clamped, n);
    let power = r.polynomial(x.choose(EXP_F32, EXP_F64)).fma(r, 1.0).fma(r, 1.0);
    scaled(power, exponent, x)
}

/// Exact where `x` is whole, since `r` is then zero.
pub fn exp2(x: Float<'_>) -> Float<'_> {
    let (bias, spare) = (x.bias(), x.mantissa() + 1);
    let clamped = x.at_least(-(bias + spare) as f64).at_most(bias as f64 + 1.25);
    let (n, exponent) = nearest(clamped, 1.0, 2 * bias);
    let fraction = clamped - n;
    let power = fraction.polynomial(&stretched(x, LN_2, 2)).fma(fraction, LN_2).fma(fraction, 1.0);
    scaled(power, exponent, x)
}

/// `power * 2^n`, given `n` plus twice the bias in the exponent's place, and an `x` of `n`'s sign.
///
/// `2^n` is not always a normal number, so it is the product of two. At the lower limit the second
/// is zero, which spares hugely negative inputs the slow path of an underflow.
fn scaled<'t>(power: Float<'t>, exponent: Bits<'t>, x: Float<'t>) -> Float<'t> {
    let (bias, spare) = (x.bias(), x.mantissa() + 1);
    let two = exponent.literal(x.bits_of(2.0));
    let first = two.unless(x.bits().has_sign(), (bias - spare) << x.mantissa());
    power * first.float() * (exponent - first).float()
}

/// The same as [`exp`] where `x` is not above zero. The first factor of `2^n` is then a constant,
/// which the coefficients absorb.
pub fn exp_nonpositive(x: Float<'_>) -> Float<'_> {
    let (bias, spare) = (x.bias(), x.mantissa() + 1);
    let clamped = x.at_least(-(bias + spare) as f64 * LN_2);
    let (n, exponent) = nearest(clamped, LOG2_E, bias + spare);
    // In f32, rounding log(2) errs twenty times less than the subtraction that made `x` may have.
    let r = if x.width() == 32 { n.fma(-LN_2, clamped) } else { remainder(clamped, n) };
    let first = 0.5f64.powi(spare as i32);
    let coefficients: Vec<f64> =
        x.choose(EXP_F32, EXP_F64).iter().map(|coefficient| coefficient * first).collect();
    r.polynomial(&coefficients).fma(r, first).fma(r, first) * exponent.float()
}

/// `exp(x)` in f64, but only as precise and far-reaching as f32 needs.
pub fn exp_for_f32(x: Float<'_>) -> Float<'_> {
    let x = x.at_least(-200.0).at_most(200.0);
    let (n, exponent) = nearest(x, LOG2_E, x.bias());
    let r = n.fma(-LN_2, x);
    r.polynomial(EXP_F32).fma(r, 1.0).fma(r, 1.0) * exponent.float()
}

pub fn expm1(x: Float<'_>) -> Float<'_> {
    let lowest = -(x.mantissa() + 3) as f64 * LN_2;
    let clamped = x.at_least(lowest).at_most((x.bias() as f64 + 1.25) * LN_2);
    // Half of the result comes first, since the largest `2^n` overflows.
    let (n, exponent) = nearest(clamped, LOG2_E, x.bias() - 1);
    let (growth, half_scale) = (growth(remainder(clamped, n), 1.0), exponent.float());
    let half = half_scale.fma(growth, half_scale - 0.5);
    (half + half).unless(x.abs().compare(Olt, 1e-20), x)
}

pub fn tanh(x: Float<'_>) -> Float<'_> {
    let a = x.abs().at_most(x.choose(9.5, 19.5));
    let (n, exponent) = nearest(a, 2.0 * LOG2_E, x.bias());
    // The error of a rounded log(2) grows with `n`, but its effect on the result shrinks faster.
    let (growth, scale) = (growth(n.fma(-LN_2 / 2.0, a), 2.0), exponent.float());
    let half_expm1 = scale.fma(growth, scale.fma(0.5, -0.5));
    (half_expm1 / (half_expm1 + 1.0)).with_sign_of(x)
}

pub fn erf(x: Float<'_>) -> Float<'_> {
    let a = x.abs().at_most(4.0);
    let y = a.fma(a.polynomial(ERF_F32), a);
    let (n, exponent) = nearest(y, -LOG2_E, x.bias());
    let (decay, scale) = (growth(n.fma(LN_2, y), -1.0), exponent.float());
    scale.fma(decay, x.literal(1.0) - scale).with_sign_of(x)
}

pub fn erfc(x: Float<'_>) -> Float<'_> {
    // At the limit the scale is zero, as in `exp`.
    let a = x.abs().at_most(10.23);
    let t = x.literal(1.0) / (a + 1.0);
    let factor = (t * (a * t)).fma(a.fma(t, -0.5).polynomial(ERFC_F32), t);
    let (n, exponent) = nearest(a * a, -LOG2_E, x.bias() + 24);
    // The square enters unrounded: its error would be magnified a hundred times.
    let (high, low) = split_ln_2(x);
    let decay = growth(n.fma(low, a.fma(a, n * high)), -1.0);
    let tail = (-factor).fma(decay, factor) * 2f64.powi(-24) * exponent.float();
    tail.unless(x.compare(Olt, 0.0), x.literal(2.0) - tail)
}

/// The whole number `n` that is nearest to `x * factor`, and `n + offset` in the exponent's place.
fn nearest(x: Float<'_>, factor: f64, offset: i64) -> (Float<'_>, Bits<'_>) {
    let rounder = x.rounder() + offset as f64;
    let sum = x.fma(factor, rounder);
    (sum - rounder, sum.bits() << x.mantissa())
}

/// `x - n log(2)`
fn remainder<'t>(x: Float<'t>, n: Float<'t>) -> Float<'t> {
    let (high, low) = split_ln_2(x);
    n.fma(-low, n.fma(-high, x))
}

/// Two floats whose sum is log(2). The first is so short that its product with any `n` is exact.
fn split_ln_2(x: Float<'_>) -> (f64, f64) {
    const ROUNDING_ERROR: f64 = 2.3190468138462996e-17;
    let unit = x.choose(2f64.powi(-16), 2f64.powi(-40));
    let high = (LN_2 / unit).floor() * unit;
    (high, LN_2 - high + ROUNDING_ERROR)
}

/// `expm1(rate * r) / rate`, for `|rate * r| <= log(2) / 2` and a power of two as `|rate|`.
fn growth(r: Float<'_>, rate: f64) -> Float<'_> {
    (r * r).fma(r.polynomial(&stretched(r, rate, 1)), r)
}

/// The coefficients of `exp`'s polynomial, each times the next power of `rate`.
fn stretched(x: Float<'_>, rate: f64, first_power: i32) -> Vec<f64> {
    let coefficients = x.choose(EXP_F32, EXP_F64).iter().zip(first_power..);
    coefficients.map(|(coefficient, power)| coefficient * rate.powi(power)).collect()
}
