//! Elementwise arithmetic, logic and conversion: the ops whose results are exactly defined.

use downhaul_dialects::chlo;
use downhaul_dialects::stablehlo::*;
use downhaul_tensor::ElementType;
use num_complex::Complex64;

use super::Rules;
use super::elementwise::Kernel::Any;
use super::elementwise::{BINARY, UNARY, kernels};
use super::selection::{maximum, minimum};
use crate::math::complex;
use crate::scalar::{Scalar, ones, ordinal, sign_extend};

// A Boolean result is true unless it is zero, which makes `add` their `or`.
pub const RULES: Rules = kernels! {
    Add => BINARY.int(|x, y, _| x + y).float(|x, y| x + y).complex(|x, y| x + y),
    Subtract => BINARY.int(|x, y, _| x - y).float(|x, y| x - y).complex(|x, y| x - y),
    Multiply => BINARY.int(|x, y, _| x.wrapping_mul(y)).float(|x, y| x * y).complex(|x, y| x * y),
    Divide => BINARY
        .int(|x, y, _| x.checked_div(y).unwrap_or(-1))
        .float(|x, y| x / y)
        .complex(complex::divide),
    Remainder => BINARY.int(|x, y, _| x.checked_rem(y).unwrap_or(x)).float(|x, y| x % y),
    Power => BINARY.int(|x, y, _| integer_power(x, y)).float(f64::powf).complex(complex::power),
    Maximum => Any(|x, y, _| maximum(x, y)),
    Minimum => Any(|x, y, _| minimum(x, y)),
    Negate => UNARY.int(|x, _| -x).float(|x| -x).complex(|z| -z),
    Abs => UNARY.int(|x, _| x.abs()).float(f64::abs).complex(|z| z.norm().into()),
    Sign => UNARY
        .int(|x, _| x.signum())
        .float(|x| if x == 0.0 { x } else { x.signum() })
        .complex(complex::sign),
    chlo::Square => UNARY.float(|x| x * x).complex(|z| {
        Complex64::new((z.re - z.im) * (z.re + z.im), 2.0 * z.re * z.im)
    }),
    chlo::Mulhi => BINARY.int(|x, y, bits| x.wrapping_mul(y) >> bits),
    chlo::NextAfter => Any(|x, y, element| next_after(x.real(), y.real(), element)),

    Ceil => UNARY.float(f64::ceil),
    Floor => UNARY.float(f64::floor),
    RoundNearestAfz => UNARY.float(f64::round),
    RoundNearestEven => UNARY.float(f64::round_ties_even),

    And => BINARY.int(|x, y, _| x & y),
    Or => BINARY.int(|x, y, _| x | y),
    Xor => BINARY.int(|x, y, _| x ^ y),
    Not => UNARY.int(|x, bits| x ^ ones(bits)),
    Popcnt => UNARY.int(|x, bits| (x & ones(bits)).count_ones().into()),
    CountLeadingZeros => UNARY.int(|x, bits| ((x & ones(bits)).leading_zeros() + bits - 128).into()),
    ShiftLeft => BINARY.int(|x, by, bits| x << shift(by, bits)),
    ShiftRightArithmetic => BINARY.int(|x, by, bits| sign_extend(x, bits) >> shift(by, bits)),
    ShiftRightLogical => BINARY.int(|x, by, bits| (x & ones(bits)) >> shift(by, bits)),

    IsFinite => Any(|x, _, _| x.real().is_finite().into()),
    chlo::IsInf => Any(|x, _, _| x.real().is_infinite().into()),
    chlo::IsNegInf => Any(|x, _, _| (x.real() == f64::NEG_INFINITY).into()),
    chlo::IsPosInf => Any(|x, _, _| (x.real() == f64::INFINITY).into()),

    Complex => Any(|re, im, _| Complex64::new(re.real(), im.real()).into()),
    Real => Any(|z, _, _| z.real().into()),
    Imag => Any(|z, _, _| z.complex().im.into()),
    chlo::Conj => UNARY.float(|x| x).complex(|z| z.conj()),

    // Reading the operand and storing the result are all that these three do.
    Convert => Any(|x, _, _| x),
    UniformQuantize => Any(|x, _, _| x),
    UniformDequantize => Any(|x, _, _| x),
};

/// A shift count is unsigned, and beyond the width it makes no further difference.
fn shift(count: i128, bits: u32) -> i128 {
    (count & ones(bits)).min(bits.into())
}

/// A negative exponent gives the reciprocal, truncated; for a base of zero that is zero too.
fn integer_power(base: i128, exponent: i128) -> i128 {
    if exponent < 0 && base.abs() != 1 {
        return 0;
    }
    (0..64).rev().fold(1, |power: i128, bit| {
        let factor = if exponent.abs() >> bit & 1 == 1 { base } else { 1 };
        power.wrapping_mul(power).wrapping_mul(factor)
    })
}

fn next_after(from: f64, toward: f64, element: ElementType) -> Scalar {
    let ElementType::Float(format) = element else { return from.into() };
    let next = match from.partial_cmp(&toward) {
        None => return f64::NAN.into(),
        Some(std::cmp::Ordering::Equal) => return toward.into(),
        Some(order) => ordinal(format, from) - order as i128,
    };
    let sign = if next == 0 { from } else { next as f64 };
    format.decode(next.unsigned_abs() as u64).copysign(sign).into()
}
