//! CHLO's special functions, from their series and recurrences. All but the `erf_inv` of a narrow
//! float are computed in f64.

use std::f64::consts::{FRAC_2_SQRT_PI, PI, TAU};

use downhaul_builder::expr::{Expr, Operand, formula};
use downhaul_dialects::chlo;
use downhaul_ir::Type;

use super::Rules;
use super::elementary::computed_in;
use super::gamma::{BERNOULLI, digamma, lgamma};

pub const RULES: Rules = &[
    (chlo::ErfInv::DEF, |op| computed_in(Type::F32, op, erf_inv)),
    (chlo::BesselI1e::DEF, |op| computed_in(Type::F64, op, bessel_i1e)),
    (chlo::Zeta::DEF, |op| formula(op, |x| zeta(x[0].to(Type::F64), x[1].to(Type::F64)))),
    (chlo::Polygamma::DEF, |op| formula(op, |x| polygamma(x[0].to(Type::F64), x[1].to(Type::F64)))),
];

/// Halley's iteration from Winitzki's estimate, which has three digits.
fn erf_inv(y: Expr<'_>) -> Expr<'_> {
    if y.element() != Type::F64 {
        return single_erf_inv(y);
    }
    let (target, log) = (y.abs(), (-y * y).ln_1p());
    let middle = 2.0 / (PI * 0.147) + log * 0.5;
    let estimate = ((middle * middle - log / 0.147).sqrt() - middle).abs().sqrt();
    let root = (0..3).fold(estimate, |x, _| {
        let from_above = 1.0 - target - x.unary(chlo::Erfc::DEF);
        let excess = from_above.except(target.lt(0.5), x.unary(chlo::Erf::DEF) - target);
        x - excess / (FRAC_2_SQRT_PI * (-x * x).exp() + x * excess)
    });
    root.except(target.eq(1.0), f64::INFINITY).copysign(y)
}

/// Giles' single-precision approximation ("Approximating the erfinv function", 2011). JAX draws
/// normal samples with it, so the same coefficients give the same samples.
fn single_erf_inv(x: Expr<'_>) -> Expr<'_> {
    const CENTRE: [f64; 9] = [
        2.81022636e-08,
        3.43273939e-07,
        -3.5233877e-06,
        -4.39150654e-06,
        0.00021858087,
        -0.00125372503,
        -0.00417768164,
        0.246640727,
        1.50140941,
    ];
    const TAIL: [f64; 9] = [
        -0.000200214257,
        0.000100950558,
        0.00134934322,
        -0.00367342844,
        0.00573950773,
        -0.0076224613,
        0.00943887047,
        1.00167406,
        2.83297682,
    ];
    let w = -(-x * x).ln_1p();
    let (centre, tail) = ((w - 2.5).polynomial(&CENTRE), (w.sqrt() - 3.0).polynomial(&TAIL));
    tail.except(w.lt(5.0), centre).except(w.eq(f64::INFINITY), f64::INFINITY) * x
}

/// Hurwitz's zeta function. For a negative `q`, the terms left of zero are, up to sign, a
/// difference of two sums over positive numbers.
fn zeta<'t>(s: Expr<'t>, q: Expr<'t>) -> Expr<'t> {
    let (fraction, is_even) = (q - q.floor(), is_whole(s * 0.5));
    let starts = Expr::stack(&[q.except(q.lt(0.0), fraction), 1.0 - fraction, 1.0 - q], 0);
    let sums = positive_zeta(Expr::stack(&[s; 3], 0), starts);
    let [right, near, far] = [0, 1, 2].map(|at| sums.slice(0, at..at + 1).reshape(q.extents()));
    let left = (far - near).except(is_even, near - far);
    (right.except(q.lt(0.0), right + left))
        .except(q.le(0.0) & is_whole(q), f64::NAN.like(q).except(is_even, f64::INFINITY))
        .except(s.lt(1.0) | q.le(0.0) & !is_whole(s), f64::NAN)
        .except(s.eq(1.0), f64::INFINITY)
}

/// The first terms, and Euler and Maclaurin's formula for the rest.
fn positive_zeta<'t>(s: Expr<'t>, q: Expr<'t>) -> Expr<'t> {
    let state = Expr::repeat(16, &[0.0.like(q), q], |_, state| {
        vec![state[0] + state[1].pow(-s), state[1] + 1.0]
    });
    let (sum, q) = (state[0], state[1]);
    let series = BERNOULLI.iter().fold(0.0.like(q), |rest, &(n, b)| {
        b + rest * (s + (n - 1.0)) * (s + n) / ((n + 1.0) * (n + 2.0) * q * q)
    });
    let power = q.pow(-s);
    let corrections = (power * (0.5 + series * s / (2.0 * q))).except(power.eq(0.0), 0.0);
    sum + (q.pow(1.0 - s) / (s - 1.0) + corrections)
}

fn polygamma<'t>(n: Expr<'t>, x: Expr<'t>) -> Expr<'t> {
    let factorial = lgamma(n + 1.0).exp().round();
    (factorial.except(is_whole(n * 0.5), -factorial) * zeta(n + 1.0, x))
        .except(n.lt(0.0) | !is_whole(n), f64::NAN)
        .except(n.eq(0.0), digamma(x))
}

/// The power series, or the asymptotic one from where that reaches the precision of f64.
fn bessel_i1e(x: Expr<'_>) -> Expr<'_> {
    // Coefficients that start at 1, each `ratio(k)` times the one before, the last first.
    let series = |terms: u32, ratio: fn(f64) -> f64| {
        (1..terms).fold(vec![1.0], |all, k| [vec![all[0] * ratio(k.into())], all].concat())
    };
    let size = x.abs();
    let near = (size * size).polynomial(&series(40, |k| 0.25 / (k * (k + 1.0))));
    let far = (1.0 / size).polynomial(&series(25, |k| (k - 1.5) * (k + 0.5) / (2.0 * k)));
    (far / (TAU * size).sqrt()).except(size.lt(20.0), 0.5 * size * near * (-size).exp()).copysign(x)
}

fn is_whole(x: Expr<'_>) -> Expr<'_> {
    x.eq(x.floor())
}
