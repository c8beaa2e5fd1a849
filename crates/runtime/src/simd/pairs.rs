//! Lanes for products of narrow integers. An operand's lane holds two `i16`, so that one
//! instruction makes two products and adds them; a sum's lane holds one wrapping `i32`. Their
//! vectors also serve pairs of `bf16`.

use std::marker::PhantomData;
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

/// Arithmetic on the bits of a vector of `f32`, taken as lanes of `L`.
///
/// # Safety
/// As for [`Vector`].
pub trait Words<L = Pair>: Vector<Lane = f32> {
    unsafe fn add_words(self, other: Self) -> Self;
    unsafe fn sub_words(self, other: Self) -> Self;
    unsafe fn mul_add_pairs(self, factor: Self, addend: Self) -> Self;
    unsafe fn sum_words(self) -> L;
}

/// A lane of 32 bits.
pub trait Word: Scalar {
    /// The float that has the same bits.
    fn as_float(self) -> f32;
}

impl Word for Pair {
    #[inline(always)]
    fn as_float(self) -> f32 {
        f32::from_bits(self.0 as u32)
    }
}

/// A vector of pairs. It moves as a vector of floats does.
#[derive(Clone, Copy)]
pub struct Pairs<V, L = Pair>(V, PhantomData<L>);

impl<V, L> Pairs<V, L> {
    #[inline(always)]
    fn of(vector: V) -> Self {
        Pairs(vector, PhantomData)
    }
}

impl<V: Words<L>, L: Word> Vector for Pairs<V, L> {
    type Lane = L;
    const LANES: usize = V::LANES;
    const REGISTERS: usize = V::REGISTERS;

    methods! {
        fn splat(value: L) -> Self = Self::of(V::splat(value.as_float()));
        fn load(from: *const L) -> Self = Self::of(V::load(from.cast()));
        fn load_first(from: *const L, count: usize) -> Self =
            Self::of(V::load_first(from.cast(), count));
        fn load_groups(base: *const L, offsets: *const isize) -> Self =
            Self::of(V::load_groups(base.cast(), offsets));
        fn store(self, to: *mut L) = self.0.store(to.cast());
        fn store_first(self, to: *mut L, count: usize) = self.0.store_first(to.cast(), count);
        fn add(self, other: Self) -> Self = Self::of(self.0.add_words(other.0));
        fn sub(self, other: Self) -> Self = Self::of(self.0.sub_words(other.0));
        fn mul_add(self, factor: Self, addend: Self) -> Self =
            Self::of(self.0.mul_add_pairs(factor.0, addend.0));
        fn zip(self, other: Self) -> [Self; 2] = {
            let [low, high] = self.0.zip(other.0);
            [Self::of(low), Self::of(high)]
        };
        fn sum(self) -> L = self.0.sum_words();
    }
}
