//! The trigonometric functions.
//!
//! An angle is written as `n pi / 2 + r`, with `|r| <= pi / 4`. Three floats of `pi / 2` suffice
//! for that up to a limit, and lanes beyond it take their result from the C library.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, PI};

use downhaul_dialects::arith::CmpFPredicate::{Oeq, Ogt, Olt};

use super::coefficients::{ATAN_F32, COS_F32, COS_F64, SIN_F32, SIN_F64, TAN_F32};
use super::quantity::{Bits, Float, Mask};
use super::to_llvm::call_cold;

pub fn sin(x: Float<'_>) -> Float<'_> {
    let (r, quadrant) = reduced(x);
    or_library("sin", x, sine(r, quadrant))
}

pub fn cos(x: Float<'_>) -> Float<'_> {
    let (r, quadrant) = reduced(x);
    or_library("cos", x, sine(r, quadrant + 1))
}

pub fn tan(x: Float<'_>) -> Float<'_> {
    let (r, quadrant) = reduced(x);
    let square = r * r;
    let tangent = (r * square).fma(square.polynomial(TAN_F32), r);
    or_library("tan", x, tangent.unless(is_odd(r, quadrant), x.literal(-1.0) / tangent))
}

pub fn atan2<'t>(y: Float<'t>, x: Float<'t>) -> Float<'t> {
    let (rise, run) = (y.abs(), x.abs());
    let is_steep = rise.compare(Ogt, run);
    let slope = rise.unless(is_steep, run) / run.unless(is_steep, rise);
    // Two zeros or two infinities have no quotient.
    let diagonal = x.literal(1.0).unless(rise.compare(Oeq, 0.0), 0.0);
    let slope = slope.unless(rise.compare(Oeq, run), diagonal);
    let square = slope * slope;
    let angle = (slope * square).fma(square.polynomial(ATAN_F32), slope);
    let angle = angle.unless(is_steep, x.literal(FRAC_PI_2) - angle);
    angle.unless(x.bits().has_sign(), x.literal(PI) - angle).with_sign_of(y)
}

/// `r`, and bits that end in those of `n`.
fn reduced(x: Float<'_>) -> (Float<'_>, Bits<'_>) {
    // Every part is positive, so that an angle of -0 stays so.
    const SINGLE: [f64; 3] = [1.570796251296997, 7.549789415861596e-8, 5.390302953474238e-15];
    const DOUBLE: [f64; 3] = [FRAC_PI_2, 6.123233995736765e-17, 1.082856673921914e-32];
    let sum = x.fma(FRAC_2_PI, x.rounder());
    let n = sum - x.rounder();
    (x.choose(SINGLE, DOUBLE).into_iter().fold(x, |r, part| n.fma(-part, r)), sum.bits())
}

/// `sin(r + quadrant pi / 2)`. Everything that depends on the quadrant is ready before `r` is.
fn sine<'t>(r: Float<'t>, quadrant: Bits<'t>) -> Float<'t> {
    let (square, is_cosine) = (r * r, is_odd(r, quadrant));
    let sign_bit = i64::from(r.width()) - 1;
    let sign = (quadrant >> 1 << sign_bit | r.bits_of(1.0)).float();
    let leading = r.unless(is_cosine, 1.0) * sign;
    let sine = square.polynomial(r.choose(SIN_F32, SIN_F64));
    let rest = sine.unless(is_cosine, square.polynomial(r.choose(COS_F32, COS_F64)));
    // Adding +0 makes the correction -0 for either zero, which leaves `leading` its sign.
    leading.fma(square, 0.0).fma(rest, leading)
}

/// Compares floats, because a scalar select on a comparison of integers becomes a branch.
fn is_odd<'t>(r: Float<'t>, quadrant: Bits<'t>) -> Mask<'t> {
    (quadrant << (i64::from(r.width()) - 1) | r.bits_of(1.0)).float().compare(Olt, 0.0)
}

fn or_library<'t>(name: &str, x: Float<'t>, inline: Float<'t>) -> Float<'t> {
    let is_huge = x.abs().compare(Ogt, x.choose(2f64.powi(18), 2f64.powi(30)));
    inline.unless_rarely(is_huge, |cx| call_cold(cx, name, &[x.id]))
}
