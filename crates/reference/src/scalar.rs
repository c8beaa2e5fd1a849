//! One element of any type, held exactly.
//!
//! Arithmetic happens in these wide types, and storing the result wraps or rounds it once. For
//! `+`, `-`, `*`, `/` and square roots that gives the correctly rounded result in every format.

use std::fmt;

use downhaul_tensor::{ElementType, FloatFormat};
use num_complex::Complex64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scalar {
    /// An integer of either signedness, or a Boolean as 0 or 1.
    Int(i128),
    Float(f64),
    Complex(Complex64),
}

impl Scalar {
    /// The value that `bits` stand for. A complex number has its real part in the low half.
    #[inline]
    pub fn decode(element: ElementType, bits: u128) -> Self {
        match element {
            ElementType::Bool | ElementType::Unsigned(_) => Self::Int(bits as i128),
            ElementType::Signed(width) => Self::Int(sign_extend(bits as i128, width.into())),
            ElementType::Float(format) => Self::Float(format.decode(bits as u64)),
            ElementType::Complex(format) => {
                let part = |bits: u128| format.decode(bits as u64);
                Self::Complex(Complex64::new(part(bits), part(bits >> (4 * element.size()))))
            }
        }
    }

    /// The bits of this value converted to `element`, as `stablehlo.convert` defines it.
    #[inline]
    pub fn encode(self, element: ElementType) -> u128 {
        match element {
            ElementType::Bool => (self.real() != 0.0).into(),
            ElementType::Signed(_) | ElementType::Unsigned(_) => {
                let value = match self {
                    Self::Int(value) => value,
                    _ => {
                        let (least, greatest) = integer_range(element);
                        (self.real() as i128).clamp(least, greatest)
                    }
                };
                (value & ones(element.bits())) as u128
            }
            ElementType::Float(format) => self.encode_real(format),
            ElementType::Complex(format) => {
                let imaginary = u128::from(format.encode(self.complex().im));
                self.encode_real(format) | imaginary << (4 * element.size())
            }
        }
    }

    fn encode_real(self, format: FloatFormat) -> u128 {
        let real = match self {
            Self::Int(value) if format != FloatFormat::F64 => round_to_odd(value),
            _ => self.real(),
        };
        format.encode(real).into()
    }

    /// The nearest value of type `element`.
    pub fn convert(self, element: ElementType) -> Self {
        Self::decode(element, self.encode(element))
    }

    /// The integer, or the real part truncated.
    pub fn int(self) -> i128 {
        if let Self::Int(value) = self { value } else { self.real() as i128 }
    }

    pub fn real(self) -> f64 {
        self.complex().re
    }

    #[inline]
    pub fn complex(self) -> Complex64 {
        match self {
            Self::Int(value) => (value as f64).into(),
            Self::Float(value) => value.into(),
            Self::Complex(value) => value,
        }
    }

    /// The sum, in the wider of the two kinds.
    pub fn plus(self, other: Self) -> Self {
        match (self, other) {
            (Self::Int(x), Self::Int(y)) => Self::Int(x.wrapping_add(y)),
            _ => Self::Complex(self.complex() + other.complex()),
        }
    }

    /// The product, in the wider of the two kinds.
    pub fn times(self, other: Self) -> Self {
        match (self, other) {
            (Self::Int(x), Self::Int(y)) => Self::Int(x.wrapping_mul(y)),
            (Self::Complex(_), _) | (_, Self::Complex(_)) => {
                (self.complex() * other.complex()).into()
            }
            _ => Self::Float(self.real() * other.real()),
        }
    }

    pub fn is_true(self) -> bool {
        self.int() != 0
    }

    /// Writes the value as a constant of type `element` would, with the digits that identify it.
    pub fn display(self, element: ElementType) -> impl fmt::Display {
        let is_narrow =
            !matches!(element, ElementType::F64 | ElementType::Complex(FloatFormat::F64));
        let real =
            move |x: f64| if is_narrow { format!("{:?}", x as f32) } else { format!("{x:?}") };
        match self {
            Self::Int(value) if element == ElementType::Bool => (value != 0).to_string(),
            Self::Int(value) => value.to_string(),
            Self::Float(value) => real(value),
            Self::Complex(value) => format!("({}, {})", real(value.re), real(value.im)),
        }
    }
}

impl From<bool> for Scalar {
    fn from(value: bool) -> Self {
        Self::Int(value.into())
    }
}

impl From<i64> for Scalar {
    fn from(value: i64) -> Self {
        Self::Int(value.into())
    }
}

impl From<f64> for Scalar {
    fn from(value: f64) -> Self {
        Self::Float(value)
    }
}

impl From<Complex64> for Scalar {
    fn from(value: Complex64) -> Self {
        Self::Complex(value)
    }
}

/// An integer with its low `bits` bits set.
pub fn ones(bits: u32) -> i128 {
    (1 << bits) - 1
}

/// The low `bits` bits of `value`, read as two's complement.
pub fn sign_extend(value: i128, bits: u32) -> i128 {
    value << (128 - bits) >> (128 - bits)
}

/// Numbers the values of a float format in increasing order, with both zeros at 0.
pub fn ordinal(format: FloatFormat, value: f64) -> i128 {
    let magnitude = i128::from(format.encode(value.abs()));
    if value.is_sign_negative() { -magnitude } else { magnitude }
}

fn integer_range(element: ElementType) -> (i128, i128) {
    match element {
        ElementType::Signed(_) => (!ones(element.bits() - 1), ones(element.bits() - 1)),
        _ => (0, ones(element.bits())),
    }
}

/// An `f64` that rounds to any narrower format as `value` itself would: the last bit that it
/// keeps records whether any were dropped.
fn round_to_odd(value: i128) -> f64 {
    let magnitude = value.abs();
    let dropped = (128 - magnitude.leading_zeros()).saturating_sub(f64::MANTISSA_DIGITS);
    let sticky = i128::from(magnitude & ones(dropped) != 0);
    (value.signum() * ((magnitude >> dropped | sticky) << dropped)) as f64
}

/// An `f64` that rounds to any narrower format as the exact `x + y` would.
pub fn sum_rounded_to_odd(x: f64, y: f64) -> f64 {
    let sum = x + y;
    let error = if x.abs() >= y.abs() { y - (sum - x) } else { x - (sum - y) };
    match sum.is_finite() && sum.to_bits() & 1 == 0 {
        true if error > 0.0 => sum.next_up(),
        true if error < 0.0 => sum.next_down(),
        _ => sum,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wide_integer_is_rounded_once() {
        // Just above a tie between two `f32`s, by less than an `f64` can hold.
        let value = (1 << 60) + (1 << 36) + 1;
        assert_eq!(Scalar::Int(value).convert(ElementType::F32).int(), (1 << 60) + (1 << 37));
    }

    #[test]
    fn floats_saturate_and_integers_wrap() {
        let narrow = |value: Scalar| value.convert(ElementType::Signed(4)).int();
        let found = [1e30.into(), (-8.9).into(), f64::NAN.into(), Scalar::Int(9)].map(narrow);
        assert_eq!(found, [7, -8, 0, -7]);
    }
}
