//! Lanes for products of `bf16`. An operand's lane holds two of them, so that one instruction makes
//! two products and adds them; a sum's lane holds one `f32`.

use std::ops::{Add, Mul, Sub};

use super::Scalar;
use super::pairs::Word;

/// The two `bf16` in a word, the low one first.
pub fn halves(word: u32) -> [f32; 2] {
    [word << 16, word & 0xffff_0000].map(f32::from_bits)
}

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Bf16Pair(pub f32);

impl Scalar for Bf16Pair {
    const ZERO: Self = Self(0.0);
}

impl Word for Bf16Pair {
    #[inline(always)]
    fn as_float(self) -> f32 {
        self.0
    }
}

impl Add for Bf16Pair {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

impl Sub for Bf16Pair {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 - other.0)
    }
}

impl Mul for Bf16Pair {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let [left, right] = [self, other].map(|pair| halves(pair.0.to_bits()));
        Self(left[0] * right[0] + left[1] * right[1])
    }
}
