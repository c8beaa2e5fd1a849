//! Lanes for products of narrow integers. An operand's lane holds two `i16`, so that one
//! instruction makes two products and adds them; a sum's lane holds one wrapping `i32`.

use std::ops::{Add, Mul, Sub};

use super::{Scalar, Vector, methods};

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Pair(pub i32);

impl Scalar for Pair {
    const ZERO: Pair = Pair(0);
}

impl Add for Pair {
    type Output = Pair;

    fn add(self, other: Pair) -> Pair {
        Pair(self.0.wrapping_add(other.0))
    }
}

impl Sub for Pair {
    type Output = Pair;

    fn sub(self, other: Pair) -> Pair {
        Pair(self.0.wrapping_sub(other.0))
    }
}

impl Mul for Pair {
    type Output = Pair;

    fn mul(self, other: Pair) -> Pair {
        let low = i32::from(self.0 as i16) * i32::from(other.0 as i16);
        Pair(low.wrapping_add((self.0 >> 16) * (other.0 >> 16)))
    }
}

/// Integer arithmetic on the bits of a vector of `f32`.
///
/// # Safety
/// As for [`Vector`].
pub trait Words: Vector<Lane = f32> {
    unsafe fn add_words(self, other: Self) -> Self;
    unsafe fn sub_words(self, other: Self) -> Self;
    unsafe fn mul_add_pairs(self, factor: Self, addend: Self) -> Self;
    unsafe fn sum_words(self) -> i32;
}

/// A vector of [`Pair`]s. It moves as a vector of floats does.
#[derive(Clone, Copy)]
pub struct Pairs<V>(V);

impl<V: Words> Vector for Pairs<V> {
    type Lane = Pair;
    const LANES: usize = V::LANES;
    const REGISTERS: usize = V::REGISTERS;

    methods! {
        fn splat(value: Pair) -> Self = Pairs(V::splat(f32::from_bits(value.0 as u32)));
        fn load(from: *const Pair) -> Self = Pairs(V::load(from.cast()));
        fn load_first(from: *const Pair, count: usize) -> Self =
            Pairs(V::load_first(from.cast(), count));
        fn load_groups(base: *const Pair, offsets: *const isize) -> Self =
            Pairs(V::load_groups(base.cast(), offsets));
        fn store(self, to: *mut Pair) = self.0.store(to.cast());
        fn store_first(self, to: *mut Pair, count: usize) = self.0.store_first(to.cast(), count);
        fn add(self, other: Self) -> Self = Pairs(self.0.add_words(other.0));
        fn sub(self, other: Self) -> Self = Pairs(self.0.sub_words(other.0));
        fn mul_add(self, factor: Self, addend: Self) -> Self =
            Pairs(self.0.mul_add_pairs(factor.0, addend.0));
        fn zip(self, other: Self) -> [Self; 2] = {
            let [low, high] = self.0.zip(other.0);
            [Pairs(low), Pairs(high)]
        };
        fn sum(self) -> Pair = Pair(self.0.sum_words());
    }
}
