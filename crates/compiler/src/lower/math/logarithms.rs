//! `log`, and the other functions that take a float apart.
//!
//! The logarithms write their argument as `2^n (1 + r)`, with `1 + r` between `sqrt(1/2)` and
//! `sqrt(2)`.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use downhaul_dialects::arith::CmpFPredicate::{Oeq, Ogt, Olt, One, Uge, Une};
use downhaul_ir::Type;

use super::coefficients::{ATANH_F64, ATANH_FOR_POWER, LOG_F32};
use super::exponentials::exp_for_f32;
use super::quantity::{Bits, Float};

pub fn log(x: Float<'_>) -> Float<'_> {
    let (r, minus_n) = taken_apart(x);
    with_limits(combined(r, minus_n, ATANH_F64), x, 0.0)
}

/// Exact for a power of two, since `r` is then zero.
pub fn log2(x: Float<'_>) -> Float<'_> {
    let (r, minus_n) = taken_apart(x);
    let (first, second) = curvature(r, ATANH_F64);
    // What log2(e) loses by being rounded.
    let lost = x.choose(LOG2_E - f64::from(LOG2_E as f32), 2.0355273740931033e-17);
    let small = (first * second).fma(LOG2_E, r * lost);
    with_limits(r.fma(LOG2_E, small) - minus_n, x, 0.0)
}

/// `r` and `-n`
fn taken_apart(x: Float<'_>) -> (Float<'_>, Float<'_>) {
    let is_tiny = x.compare(Olt, x.choose(f32::MIN_POSITIVE.into(), f64::MIN_POSITIVE));
    let spare = x.mantissa() as f64;
    let shifted = shifted(x.unless(is_tiny, x * spare.exp2()));
    let origin = x.literal(origin(x)).unless(is_tiny, origin(x) + spare);
    (fraction(x, shifted), origin - exponent(x, shifted))
}

pub fn log1p(x: Float<'_>) -> Float<'_> {
    let shifted = shifted(x + 1.0);
    let n = (shifted & -1 << x.mantissa()) - x.bits_of(1.0);
    // `r = x / 2^n - (1 - 1 / 2^n)` does not see how `x + 1` was rounded. The factor of 4 keeps
    // the smallest `1 / 2^n` a normal number.
    let rest = (n.literal(x.bits_of(4.0)) - n).float().fma(-0.25, 1.0);
    let r = (x.bits() - n).float() - rest;
    with_limits(combined(r, x.literal(origin(x)) - exponent(x, shifted), ATANH_F64), x, -1.0)
}

/// `exp(y log|x|)` needs seven more bits than its result, so it is computed in f64.
pub fn power<'t>(x: Float<'t>, y: Float<'t>) -> Float<'t> {
    let a = x.abs();
    let (is_ordinary, wide) =
        (a.compare(One, 0.0) & a.compare(Olt, f64::INFINITY), a.to(Type::F64));
    let shifted = shifted(wide);
    let minus_n = wide.literal(origin(wide)) - exponent(wide, shifted);
    let log = combined(fraction(wide, shifted), minus_n, ATANH_FOR_POWER);
    // The logarithms of 0, infinity and NaN are finite here, so the exponent makes up for them.
    let exponent = (y * (a + f64::INFINITY)).unless(is_ordinary, y);
    let magnitude = exp_for_f32(log * exponent.to(Type::F64)).to(Type::F32);
    let magnitude = magnitude.unless(y.compare(Oeq, 0.0) | a.compare(Oeq, 1.0), 1.0);
    let (whole, half) = (y.round(), y * 0.5);
    let is_odd = whole.compare(Oeq, y) & half.round().compare(Une, half);
    let is_complex =
        whole.compare(Une, y) & x.compare(Olt, 0.0) & x.compare(Ogt, f64::NEG_INFINITY);
    magnitude.unless(is_odd, magnitude.with_sign_of(x)).nan_if(is_complex)
}

pub fn cbrt(x: Float<'_>) -> Float<'_> {
    let is_tiny = x.abs().compare(Olt, f64::from(f32::MIN_POSITIVE));
    let a = x.abs().unless(is_tiny, x.abs() * 2f64.powi(24));
    // A float's bits are nearly its logarithm, so a third of them is a root that is 3% off at
    // most. Each of Newton's steps squares that error.
    let offset = (2.0 / 3.0 * 127.0 - 0.034) * 2f64.powi(23);
    let guess = a.bits().converted().fma(1.0 / 3.0, offset).truncated().float();
    let root = (0..3).fold(guess, |root, _| (a / (root * root) - root).fma(1.0 / 3.0, root));
    let root = root.unless(is_tiny, root * 2f64.powi(-8)).with_sign_of(x);
    root.unless(x.compare(Oeq, 0.0) | a.compare(Uge, f64::INFINITY), x)
}

/// The bits of `x`, moved so that the exponent steps up at `sqrt(2)` instead of at 2.
fn shifted(x: Float<'_>) -> Bits<'_> {
    x.bits() + (x.bits_of(1.0) - x.bits_of(FRAC_1_SQRT_2))
}

/// `r`, in the precision of `x`.
fn fraction<'t>(x: Float<'t>, shifted: Bits<'t>) -> Float<'t> {
    ((shifted & ((1 << x.mantissa()) - 1)) + x.bits_of(FRAC_1_SQRT_2)).float() - 1.0
}

/// `origin(x) + n`. This needs no conversion from 64-bit integers, which AVX2 lacks.
fn exponent<'t>(x: Float<'t>, shifted: Bits<'t>) -> Float<'t> {
    (shifted >> x.mantissa() | x.bits_of(x.rounder())).float()
}

fn origin(x: Float<'_>) -> f64 {
    x.rounder() + x.bias() as f64
}

/// `log(1 + r) + n log(2)`, which is -0 where `r` is.
fn combined<'t>(r: Float<'t>, minus_n: Float<'t>, atanh: &[f64]) -> Float<'t> {
    let (first, second) = curvature(r, atanh);
    minus_n.fma(-LN_2, first.fma(second, r))
}

/// Two factors of `log(1 + r) - r`. In f64 a division pays for itself, and the polynomial is that
/// of `atanh`.
fn curvature<'t>(r: Float<'t>, atanh: &[f64]) -> (Float<'t>, Float<'t>) {
    if r.width() == 32 {
        return (r * r, r.polynomial(LOG_F32));
    }
    let s = r / (r + 2.0);
    let square = s * s;
    (-s, r - square * square.polynomial(atanh))
}

/// Corrects a logarithm for an `x` that is infinite, NaN, or not above the pole.
fn with_limits<'t>(result: Float<'t>, x: Float<'t>, pole: f64) -> Float<'t> {
    let result = result.unless(x.compare(Uge, f64::INFINITY), x);
    result.unless(x.compare(Oeq, pole), f64::NEG_INFINITY).nan_if(x.compare(Olt, pole))
}
