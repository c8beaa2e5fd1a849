//! Products, quotients and elementary functions of complex numbers.
//!
//! They are computed in f64, where the parts of a `complex<f32>` neither overflow nor cancel.
//! Branch cuts are C's: the sign of a zero part says from which side a point approaches the cut.

use std::f64::consts::{FRAC_PI_2, LN_2};

use downhaul_builder::expr::{Expr, Operand, formula};
use downhaul_dialects::{chlo, stablehlo as hlo};
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Op, OpDef, Type};

/// A function of one operand gets it twice.
type Function = for<'t> fn(Expr<'t>, Expr<'t>) -> Expr<'t>;

const FUNCTIONS: &[(&OpDef, Function)] = &[
    (hlo::Multiply::DEF, |z, w| {
        (z.re() * w.re() - z.im() * w.im()).complex(z.re() * w.im() + z.im() * w.re())
    }),
    (chlo::Square::DEF, |z, _| {
        ((z.re() - z.im()) * (z.re() + z.im())).complex(2.0 * z.re() * z.im())
    }),
    (hlo::Divide::DEF, divide),
    (hlo::Power::DEF, power),
    (hlo::Abs::DEF, |z, _| magnitude(z)),
    (hlo::Sign::DEF, |z, _| over(z, z.abs()).except(z.eq(0.0), 0.0)),
    (hlo::Sqrt::DEF, |z, _| sqrt(z)),
    (hlo::Rsqrt::DEF, |z, _| 1.0 / z.sqrt()),
    (hlo::Cbrt::DEF, |z, _| polar(z.abs().unary(hlo::Cbrt::DEF), angle(z) / 3.0)),
    (hlo::Exponential::DEF, |z, _| {
        polar(z.re().exp(), z.im()).except(z.im().eq(0.0), z.re().exp().complex(z.im()))
    }),
    (hlo::Exp2::DEF, |z, _| {
        let radius = z.re().unary(hlo::Exp2::DEF);
        polar(radius, z.im() * LN_2).except(z.im().eq(0.0), radius.complex(z.im()))
    }),
    (hlo::ExponentialMinusOne::DEF, |z, _| exp_m1(z)),
    (hlo::Log::DEF, |z, _| ln(z)),
    (hlo::Log2::DEF, |z, _| log2(z)),
    (hlo::LogPlusOne::DEF, |z, _| ln_1p(z)),
    (hlo::Logistic::DEF, |z, _| 1.0 / plus((-z).exp(), 1.0)),
    (chlo::Sinh::DEF, |z, _| (sinh(z.re()) * z.im().cos()).complex(cosh(z.re()) * z.im().sin())),
    (chlo::Cosh::DEF, |z, _| (cosh(z.re()) * z.im().cos()).complex(sinh(z.re()) * z.im().sin())),
    (hlo::Tanh::DEF, |z, _| tanh(z)),
    (hlo::Sine::DEF, |z, _| rotated(z, chlo::Sinh::DEF)),
    (hlo::Cosine::DEF, |z, _| cosh(times_i(z))),
    (hlo::Tan::DEF, |z, _| rotated(z, hlo::Tanh::DEF)),
    (chlo::Tan::DEF, |z, _| rotated(z, hlo::Tanh::DEF)),
    (chlo::Asin::DEF, |z, _| z.re().atan2(cosine_part(z)).complex(asin_im(z))),
    (chlo::Acos::DEF, |z, _| {
        (2.0 * plus(-z, 1.0).sqrt().re().atan2(plus(z, 1.0).sqrt().re())).complex(-asin_im(z))
    }),
    (chlo::AsinAcosKernel::DEF, |z, _| cosine_part(z).complex(asin_im(z).abs())),
    (chlo::Asinh::DEF, |z, _| rotated(z, chlo::Asin::DEF)),
    (chlo::Acosh::DEF, |z, _| acosh(z)),
    (chlo::Atanh::DEF, |z, _| atanh(z)),
    (chlo::Atan::DEF, |z, _| rotated(z, chlo::Atanh::DEF)),
    (hlo::Atan2::DEF, |y, x| -times_i(((x + times_i(y)) / (x * x + y * y).sqrt()).ln())),
];

pub fn compute(op: Op<'_>) -> Option<Rewrite> {
    let function = FUNCTIONS.iter().find(|entry| entry.0 == op.def())?.1;
    formula(op, move |x| function(x[0].widened(Type::F64), x[x.len() - 1].widened(Type::F64)))
}

/// Scaling by a power of two keeps the squares in range.
fn magnitude(z: Expr<'_>) -> Expr<'_> {
    let larger = z.re().abs().max(z.im().abs());
    let factor = |exponent: i32| {
        let unscaled = 1.0.like(larger);
        let for_large = unscaled.except(larger.gt(1e150), 2f64.powi(-exponent));
        for_large.except(larger.lt(1e-150), 2f64.powi(exponent))
    };
    let (x, y) = (z.re() * factor(600), z.im() * factor(600));
    ((x * x + y * y).sqrt() * factor(-600)).except(has_infinity(z), f64::INFINITY)
}

/// Smith's algorithm. Turning both by a right angle makes the divisor's real part the larger.
fn divide<'t>(z: Expr<'t>, w: Expr<'t>) -> Expr<'t> {
    let is_steep = w.re().abs().lt(w.im().abs());
    let [top, bottom] = [z, w].map(|part| part.except(is_steep, -times_i(part)));
    let ratio = bottom.im() / bottom.re();
    let scaled = (top.re() + top.im() * ratio).complex(top.im() - top.re() * ratio);
    let is_finite = !(has_infinity(z) | z.is_nan());
    let (is_zero, divisor) = (w.eq(0.0), bottom.re() + bottom.im() * ratio);
    over(scaled.except(is_zero, z), divisor.except(is_zero, w.re()))
        .except(has_infinity(w) & !w.is_nan() & is_finite, 0.0)
}

fn power<'t>(base: Expr<'t>, exponent: Expr<'t>) -> Expr<'t> {
    let (radius, turn) = (base.abs(), angle(base));
    let size = radius.pow(exponent.re()) * (-exponent.im() * turn).exp();
    polar(size, exponent.re() * turn + exponent.im() * radius.ln())
        .except(base.eq(0.0) & exponent.re().gt(0.0), 0.0)
        .except(exponent.eq(0.0) | base.eq(1.0), 1.0)
}

fn sqrt(z: Expr<'_>) -> Expr<'_> {
    let (x, y) = (z.re(), z.im());
    // The sum below must stay away from both ends of the range.
    let root_of_scale = 2f64.powi(30).like(x).except((x.abs() + y.abs()).gt(1.0), 0.5);
    let [u, v] = [x, y].map(|part| part * (root_of_scale * root_of_scale));
    let larger = ((u.complex(v).abs() + u.abs()) * 0.5).sqrt() / root_of_scale;
    let smaller = y.abs() / (2.0 * larger);
    let [re, im] =
        [(smaller, larger), (larger, smaller)].map(|pair| pair.0.except(x.ge(0.0), pair.1));
    re.complex(im.copysign(y))
        .except(z.eq(0.0), x.abs().complex(y))
        .except(y.is_infinite(), y.abs().complex(y))
}

fn exp_m1(z: Expr<'_>) -> Expr<'_> {
    let half_sine = (z.im() * 0.5).sin();
    let near_zero = z.re().exp_m1() * z.im().cos() - 2.0 * half_sine * half_sine;
    (z.exp().re() - 1.0).except(z.re().abs().lt(1.0), near_zero).complex(z.exp().im())
}

fn ln(z: Expr<'_>) -> Expr<'_> {
    let (radius, x, y) = (z.abs(), z.re().abs(), z.im().abs());
    let (larger, smaller) = (x.max(y), x.min(y));
    let near_one = (smaller * smaller + (larger - 1.0) * (larger + 1.0)).ln_1p() * 0.5;
    let overflows = radius.is_infinite();
    let logarithm = radius.except(overflows, (x * 0.5).complex(y * 0.5).abs()).ln();
    let re = logarithm.except(overflows, logarithm + LN_2);
    re.except(radius.ge(0.7) & radius.lt(1.5), near_one).complex(angle(z))
}

/// On an axis, a power of two gives a whole number.
fn log2(z: Expr<'_>) -> Expr<'_> {
    let (general, is_on_axis) = (over(z.ln(), LN_2.like(z.re())), z.re().eq(0.0) | z.im().eq(0.0));
    let on_axis = (z.re() + z.im()).abs().unary(hlo::Log2::DEF);
    general.re().except(is_on_axis, on_axis).complex(general.im())
}

fn ln_1p(z: Expr<'_>) -> Expr<'_> {
    let (far, x, y) = (plus(z, 1.0).ln(), z.re(), z.im());
    far.re().except(z.abs().lt(0.5), (y * y + x * (2.0 + x)).ln_1p() * 0.5).complex(far.im())
}

/// Kahan's form, which has no difference of large terms.
fn tanh(z: Expr<'_>) -> Expr<'_> {
    let (x, tangent) = (z.re(), z.im().unary(hlo::Tan::DEF));
    let secant_squared = 1.0 + tangent * tangent;
    let top = (secant_squared * cosh(x) * sinh(x)).complex(tangent);
    let tail = 4.0 * tangent / secant_squared * (-2.0 * x.abs()).exp();
    let tail = tail.except(x.is_infinite() & tangent.is_nan(), 0.0);
    let is_saturated = x.abs().gt(40.0) & (!tangent.is_nan() | x.is_infinite());
    over(top, 1.0 + secant_squared * sinh(x) * sinh(x))
        .except(is_saturated, 1.0.like(x).copysign(x).complex(tail))
}

/// This and the next two are Kahan's products of `sqrt(1 - z)` and `sqrt(1 + z)`.
fn cosine_part(z: Expr<'_>) -> Expr<'_> {
    (plus(-z, 1.0).sqrt() * plus(z, 1.0).sqrt()).re()
}

fn asin_im(z: Expr<'_>) -> Expr<'_> {
    (plus(-z, 1.0).sqrt().conj() * plus(z, 1.0).sqrt()).im().unary(chlo::Asinh::DEF)
}

fn acosh(z: Expr<'_>) -> Expr<'_> {
    let (below, above) = (plus(z, -1.0).sqrt(), plus(z, 1.0).sqrt());
    (below.conj() * above).re().unary(chlo::Asinh::DEF).complex(2.0 * below.im().atan2(above.re()))
}

fn atanh(z: Expr<'_>) -> Expr<'_> {
    let (x, y) = (z.re().abs(), z.im());
    let re = (4.0 * x / ((1.0 - x) * (1.0 - x) + y * y)).ln_1p() * 0.25;
    let im = (2.0 * y).atan2((1.0 - x) * (1.0 + x) - y * y) * 0.5;
    let far = (1.0 / z).re().complex(FRAC_PI_2.like(y).copysign(y));
    re.copysign(z.re()).complex(im).except(z.abs().gt(1e150), far)
}

/// `f(iz) / i`, which turns a circular function into a hyperbolic one, and back.
fn rotated<'t>(z: Expr<'t>, function: &'static OpDef) -> Expr<'t> {
    -times_i(times_i(z).unary(function))
}

fn times_i(z: Expr<'_>) -> Expr<'_> {
    (-z.im()).complex(z.re())
}

/// Adding a complex number would lose the sign of an imaginary zero.
fn plus(z: Expr<'_>, real: f64) -> Expr<'_> {
    (z.re() + real).complex(z.im())
}

fn over<'t>(z: Expr<'t>, real: Expr<'t>) -> Expr<'t> {
    (z.re() / real).complex(z.im() / real)
}

fn polar<'t>(radius: Expr<'t>, angle: Expr<'t>) -> Expr<'t> {
    (radius * angle.cos()).complex(radius * angle.sin())
}

fn angle(z: Expr<'_>) -> Expr<'_> {
    z.im().atan2(z.re())
}

fn has_infinity(z: Expr<'_>) -> Expr<'_> {
    z.re().is_infinite() | z.im().is_infinite()
}

fn sinh(x: Expr<'_>) -> Expr<'_> {
    x.unary(chlo::Sinh::DEF)
}

fn cosh(x: Expr<'_>) -> Expr<'_> {
    x.unary(chlo::Cosh::DEF)
}
