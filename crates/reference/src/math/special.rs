//! Special functions of a real argument, from their series and recurrences.

use std::f64::consts::{FRAC_2_SQRT_PI, PI, TAU};

/// The Bernoulli numbers B2, B4, ..., B16.
const BERNOULLI: [f64; 8] = [
    1.0 / 6.0,
    -1.0 / 30.0,
    1.0 / 42.0,
    -1.0 / 30.0,
    5.0 / 66.0,
    -691.0 / 2730.0,
    7.0 / 6.0,
    -3617.0 / 510.0,
];

/// From here on, the asymptotic series that use [`BERNOULLI`] are accurate to `f64`.
const ASYMPTOTIC: f64 = 16.0;

pub fn logistic(x: f64) -> f64 {
    if x < 0.0 { x.exp() / (1.0 + x.exp()) } else { 1.0 / (1.0 + (-x).exp()) }
}

pub fn acosh(x: f64) -> f64 {
    // `libm` assumes an argument within the domain.
    if x < 1.0 { f64::NAN } else { libm::acosh(x) }
}

/// Halley's iteration from Winitzki's estimate.
pub fn erf_inv(y: f64) -> f64 {
    let target = y.abs();
    if target == 1.0 {
        return f64::INFINITY.copysign(y);
    }
    let log = (-target * target).ln_1p();
    let middle = 2.0 / (PI * 0.147) + log / 2.0;
    let mut x = ((middle * middle - log / 0.147).sqrt() - middle).abs().sqrt();
    for _ in 0..4 {
        let excess =
            if target < 0.5 { libm::erf(x) - target } else { 1.0 - target - libm::erfc(x) };
        x -= excess / (FRAC_2_SQRT_PI * (-x * x).exp() + x * excess);
    }
    x.copysign(y)
}

/// The derivative of `lgamma`. It is NaN at the poles.
pub fn digamma(mut x: f64) -> f64 {
    if x <= 0.0 {
        let fraction = x - x.round();
        return if fraction == 0.0 {
            f64::NAN
        } else {
            digamma(1.0 - x) - PI / (PI * fraction).tan()
        };
    }
    let mut shifted = 0.0;
    while x < ASYMPTOTIC {
        shifted += 1.0 / x;
        x += 1.0;
    }
    let terms = (1..).zip(BERNOULLI).map(|(k, b)| b / (f64::from(2 * k) * x.powi(2 * k)));
    x.ln() - 0.5 / x - terms.sum::<f64>() - shifted
}

/// Hurwitz's zeta function, the sum of `(q + k)^-s` over `k >= 0`, by Euler and Maclaurin's formula.
pub fn zeta(s: f64, mut q: f64) -> f64 {
    if s == 1.0 {
        return f64::INFINITY;
    }
    if s.is_nan() || q.is_nan() || s < 1.0 || (q <= 0.0 && s.fract() != 0.0) {
        return f64::NAN;
    }
    let is_even = s % 2.0 == 0.0;
    if q <= 0.0 && q == q.floor() {
        return if is_even { f64::INFINITY } else { f64::NAN };
    }
    if q < 0.0 {
        // The terms left of zero are, up to sign, a difference of two sums over positive numbers.
        let fraction = q - q.floor();
        let left = zeta(s, 1.0 - fraction) - zeta(s, 1.0 - q);
        return zeta(s, fraction) + if is_even { left } else { -left };
    }
    let mut sum = 0.0;
    for _ in 0..2 * ASYMPTOTIC as usize {
        sum += q.powf(-s);
        q += 1.0;
    }
    let power = q.powf(-s);
    if power == 0.0 {
        return sum + q.powf(1.0 - s) / (s - 1.0);
    }
    let (mut factor, mut tail) = (s / (2.0 * q), q / (s - 1.0) + 0.5);
    for (k, b) in (1..).map(|k| f64::from(2 * k)).zip(BERNOULLI) {
        tail += b * factor;
        factor *= (s + k - 1.0) * (s + k) / ((k + 1.0) * (k + 2.0) * q * q);
    }
    sum + power * tail
}

/// The `n`th derivative of `digamma`.
pub fn polygamma(n: f64, x: f64) -> f64 {
    if n == 0.0 {
        digamma(x)
    } else if n < 0.0 || n.fract() != 0.0 {
        f64::NAN
    } else {
        let sign = if n % 2.0 == 0.0 { -1.0 } else { 1.0 };
        sign * libm::tgamma(n + 1.0) * zeta(n + 1.0, x)
    }
}

/// `exp(-|x|)` times the modified Bessel function of the first kind and order 1.
pub fn bessel_i1e(x: f64) -> f64 {
    let size = x.abs();
    // The sum of terms that start at 1, each `ratio(k)` times the one before.
    let series = |terms: u32, ratio: &dyn Fn(f64) -> f64| {
        (1..terms).rev().fold(1.0, |rest, k| 1.0 + ratio(k.into()) * rest)
    };
    let value = if size < 25.0 {
        size / 2.0 * series(60, &|k| size * size / (4.0 * k * (k + 1.0))) * (-size).exp()
    } else {
        series(25, &|k| ((2.0 * k - 1.0).powi(2) - 4.0) / (8.0 * k * size)) / (TAU * size).sqrt()
    };
    value.copysign(x)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected values are SciPy's.
    #[test]
    fn values_match_an_independent_implementation() {
        let cases = [
            (erf_inv(1e-20), 8.86226925452758e-21),
            (erf_inv(-0.3), -0.2724627147267544),
            (erf_inv(0.999999999999), 5.042031898572696),
            (digamma(0.25), -4.2274535333762655),
            (digamma(-2.7), -1.1153471291406887),
            (digamma(300.0), 5.702114882064637),
            (zeta(1.5, 0.1), 34.052975515075595),
            (zeta(3.0, -2.25), -61.94847488703007),
            (zeta(40.0, 9.0), 6.867776153065527e-39),
            (polygamma(2.0, 1.5), -0.8287966442343201),
            (bessel_i1e(-0.5), -0.15642080318487173),
            (bessel_i1e(24.0), 0.08014413927653474),
            (bessel_i1e(26.0), 0.07709652456966624),
        ];
        for (case, (found, expected)) in cases.into_iter().enumerate() {
            assert!(
                (found / expected - 1.0).abs() < 1e-14,
                "case {case}: {found} is not {expected}"
            );
        }
    }
}
