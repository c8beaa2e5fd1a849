//! Complex functions, in forms that neither overflow early nor cancel near their zeros.
//!
//! Branch cuts are C's: the sign of a zero part says from which side a point approaches the cut.

use std::f64::consts::{FRAC_PI_2, LN_2};

use num_complex::Complex64 as C;

const ONE: C = C::new(1.0, 0.0);

/// Smith's algorithm, which scales by the larger part of the divisor.
pub fn divide(x: C, y: C) -> C {
    if y == C::ZERO {
        return C::new(x.re / y.re, x.im / y.re);
    }
    if y.is_infinite() && x.is_finite() {
        return C::ZERO;
    }
    if y.re.abs() >= y.im.abs() {
        let ratio = y.im / y.re;
        C::new(x.re + x.im * ratio, x.im - x.re * ratio) / (y.re + y.im * ratio)
    } else {
        let ratio = y.re / y.im;
        C::new(x.re * ratio + x.im, x.im * ratio - x.re) / (y.re * ratio + y.im)
    }
}

pub fn reciprocal(z: C) -> C {
    divide(ONE, z)
}

pub fn sign(z: C) -> C {
    if z == C::ZERO { C::ZERO } else { z / z.norm() }
}

pub fn sqrt(z: C) -> C {
    if z.im.is_infinite() {
        return C::new(f64::INFINITY, z.im);
    }
    if z == C::ZERO {
        return C::new(0.0, z.im);
    }
    // Powers of four keep the sum below away from both ends of the range.
    let scale = if z.l1_norm() > 1.0 { 0.25 } else { 4f64.powi(30) };
    let larger = (((z * scale).norm() + (z.re * scale).abs()) / 2.0).sqrt() / scale.sqrt();
    let smaller = z.im.abs() / (2.0 * larger);
    let (re, im) = if z.re >= 0.0 { (larger, smaller) } else { (smaller, larger) };
    C::new(re, im.copysign(z.im))
}

pub fn cbrt(z: C) -> C {
    C::from_polar(z.norm().cbrt(), z.arg() / 3.0)
}

pub fn exp(z: C) -> C {
    if z.im == 0.0 { C::new(z.re.exp(), z.im) } else { z.exp() }
}

pub fn exp2(z: C) -> C {
    if z.im == 0.0 { C::new(z.re.exp2(), z.im) } else { C::from_polar(z.re.exp2(), z.im * LN_2) }
}

pub fn exp_m1(z: C) -> C {
    let cos_m1 = -2.0 * (z.im / 2.0).sin().powi(2);
    let re = if z.re.abs() < 1.0 { z.re.exp_m1() * z.im.cos() + cos_m1 } else { exp(z).re - 1.0 };
    C::new(re, exp(z).im)
}

pub fn ln(z: C) -> C {
    let (larger, smaller) = (z.re.abs().max(z.im.abs()), z.re.abs().min(z.im.abs()));
    let re = match z.norm() {
        0.7..1.5 => smaller.mul_add(smaller, (larger - 1.0) * (larger + 1.0)).ln_1p() / 2.0,
        f64::INFINITY => (z / 2.0).norm().ln() + LN_2,
        norm => norm.ln(),
    };
    C::new(re, z.arg())
}

/// On an axis, a power of two gives a whole number.
pub fn log2(z: C) -> C {
    let general = ln(z) / LN_2;
    if z.re == 0.0 || z.im == 0.0 { C::new(z.l1_norm().log2(), general.im) } else { general }
}

pub fn ln_1p(z: C) -> C {
    if z.norm() < 0.5 {
        C::new(z.im.mul_add(z.im, z.re * (2.0 + z.re)).ln_1p() / 2.0, (z + 1.0).arg())
    } else {
        ln(z + 1.0)
    }
}

pub fn power(base: C, exponent: C) -> C {
    if exponent == C::ZERO || base == ONE {
        ONE
    } else if base == C::ZERO && exponent.re > 0.0 {
        C::ZERO
    } else {
        let (norm, arg) = base.to_polar();
        let magnitude = norm.powf(exponent.re) * (-exponent.im * arg).exp();
        C::from_polar(magnitude, exponent.re * arg + exponent.im * norm.ln())
    }
}

pub fn logistic(z: C) -> C {
    reciprocal(exp(-z) + 1.0)
}

/// Kahan's form, which has no difference of large terms.
pub fn tanh(z: C) -> C {
    if z.re.is_infinite() && !z.im.is_finite() {
        return C::new(z.re.signum(), 0.0);
    }
    if z.re.abs() > 40.0 && z.im.is_finite() {
        return C::new(z.re.signum(), 2.0 * (2.0 * z.im).sin() * (-2.0 * z.re.abs()).exp());
    }
    let (tan, sinh) = (z.im.tan(), z.re.sinh());
    let secant_squared = 1.0 + tan * tan;
    C::new(secant_squared * z.re.cosh() * sinh, tan) / (1.0 + secant_squared * sinh * sinh)
}

pub fn tan(z: C) -> C {
    over_i(tanh(times_i(z)))
}

pub fn atan2(y: C, x: C) -> C {
    over_i(ln(divide(x + times_i(y), sqrt(x * x + y * y))))
}

/// This and the next two are Kahan's products of `sqrt(1 - z)` and `sqrt(1 + z)`.
pub fn asin(z: C) -> C {
    let (below, above) = (sqrt(-z + 1.0), sqrt(z + 1.0));
    C::new(z.re.atan2((below * above).re), (below.conj() * above).im.asinh())
}

pub fn acos(z: C) -> C {
    let (below, above) = (sqrt(-z + 1.0), sqrt(z + 1.0));
    C::new(2.0 * below.re.atan2(above.re), (above.conj() * below).im.asinh())
}

pub fn acosh(z: C) -> C {
    let (below, above) = (sqrt(z - 1.0), sqrt(z + 1.0));
    C::new((below.conj() * above).re.asinh(), 2.0 * below.im.atan2(above.re))
}

/// What `asin` and `acos` share: `asin(z)` has the real part `atan2(z.re, k.re)`, and an imaginary
/// part of the size of `k.im`.
pub fn asin_acos_kernel(z: C) -> C {
    C::new((sqrt(-z + 1.0) * sqrt(z + 1.0)).re, asin(z).im.abs())
}

pub fn asinh(z: C) -> C {
    over_i(asin(times_i(z)))
}

pub fn atanh(z: C) -> C {
    if z.norm() > 1e150 {
        return C::new(reciprocal(z).re, FRAC_PI_2.copysign(z.im));
    }
    let (x, y) = (z.re.abs(), z.im);
    let re = (4.0 * x / ((1.0 - x).powi(2) + y * y)).ln_1p() / 4.0;
    C::new(re.copysign(z.re), (2.0 * y).atan2((1.0 - x) * (1.0 + x) - y * y) / 2.0)
}

pub fn atan(z: C) -> C {
    over_i(atanh(times_i(z)))
}

fn times_i(z: C) -> C {
    C::new(-z.im, z.re)
}

fn over_i(z: C) -> C {
    C::new(z.im, -z.re)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inverses_undo_their_functions() {
        type Function = fn(C) -> C;
        let pairs: [(Function, Function); 9] = [
            (sqrt, |z| z * z),
            (ln, exp),
            (ln_1p, exp_m1),
            (asin, C::sin),
            (acos, C::cos),
            (atan, tan),
            (asinh, C::sinh),
            (acosh, C::cosh),
            (atanh, tanh),
        ];
        let parts = [-3.0, -0.9, -0.1, 0.2, 0.7, 40.0];
        for (inverse, function) in pairs {
            for z in parts.into_iter().flat_map(|re| parts.map(|im| C::new(re, im))) {
                assert!((function(inverse(z)) - z).norm() < 1e-13 * z.norm(), "at {z}");
            }
        }
    }

    #[test]
    fn the_sign_of_zero_picks_the_side_of_a_cut() {
        assert_eq!(sqrt(C::new(-4.0, 0.0)), C::new(0.0, 2.0));
        assert_eq!(sqrt(C::new(-4.0, -0.0)), C::new(0.0, -2.0));
        assert!(asin(C::new(2.0, 0.0)).im > 0.0 && asin(C::new(2.0, -0.0)).im < 0.0);
    }
}
