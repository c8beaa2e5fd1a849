//! Numbers of more than 64 bits, which only the llvm dialect computes with.

use std::fmt::{self, Display};

use crate::Type;
use crate::text::separated;

/// One number, or the elements of a tensor or vector: all of them, or the one that all equal.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Wide {
    pub ty: Type,
    /// Integers are sign-extended, and floats are their bits.
    pub values: Box<[i128]>,
}

impl Wide {
    /// Whether the numbers of this type, or in it, are too wide for other attributes.
    pub fn is_needed(ty: Type) -> bool {
        !ty.element().is_complex() && ty.element().bits() > Some(64)
    }

    /// The element at a row-major position.
    pub fn at(&self, position: usize) -> i128 {
        self.values[position % self.values.len()]
    }

    /// The bits of a double as an `f80` or an `f128`, which both hold it exactly.
    pub(crate) fn float_bits(value: f64, width: u32) -> i128 {
        const BIAS: i32 = 16383;
        let (exponent, fraction) = ((value.to_bits() >> 52 & 0x7FF) as i32, value.to_bits() << 12);
        // The significand has 64 bits, of which the first is the whole one.
        let (exponent, significand) = match (exponent, fraction.leading_zeros()) {
            (0, 64) => (0, 0),
            (0, zeros) => (BIAS - 1023 - zeros as i32, fraction << zeros),
            (0x7FF, _) => (0x7FFF, 1 << 63 | fraction >> 1),
            _ => (BIAS - 1023 + exponent, 1 << 63 | fraction >> 1),
        };
        let head = i128::from(value.is_sign_negative()) << 15 | i128::from(exponent);
        match width {
            80 => head << 64 | i128::from(significand),
            _ => head << 112 | i128::from(significand << 1) << 48,
        }
    }

    fn write(&self, f: &mut fmt::Formatter<'_>, shape: &[i64], index: usize) -> fmt::Result {
        let Some((&size, inner)) = shape.split_first() else {
            return match self.ty.element() {
                element if element.is_unsigned() => (self.at(index) as u128).fmt(f),
                element if element.is_integer() => self.at(index).fmt(f),
                _ => write!(f, "0x{:X}", self.at(index)),
            };
        };
        let first = index * size as usize;
        let slices = (first..first + size as usize)
            .map(|index| fmt::from_fn(move |f| self.write(f, inner, index)));
        write!(f, "[{}]", separated(slices))
    }
}

impl Display for Wide {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shape = if self.values.len() == 1 { &[] } else { self.ty.shape() };
        let values = fmt::from_fn(|f| self.write(f, shape, 0));
        match self.ty == self.ty.element() {
            true => write!(f, "{values} : {}", self.ty),
            false => write!(f, "dense<{values}> : {}", self.ty),
        }
    }
}
