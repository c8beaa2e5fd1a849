//! Vectors as arrays. They serve where a processor has no instruction for bytes, and tests use wide
//! ones to run the tile shapes of processors they are not on.

use std::array;
use std::marker::PhantomData;

use super::narrow::{ByteDot, Narrow};
use super::{Ordered, Scalar, Vector, methods};

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Array<T, const LANES: usize, const REGISTERS: usize>([T; LANES]);

impl<T: Scalar, const LANES: usize, const REGISTERS: usize> Vector for Array<T, LANES, REGISTERS> {
    type Lane = T;
    const LANES: usize = LANES;
    const REGISTERS: usize = REGISTERS;

    methods! {
        fn splat(value: T) -> Self = Array([value; LANES]);
        fn load(from: *const T) -> Self = from.cast::<Self>().read();
        fn load_first(from: *const T, count: usize) -> Self =
            Array(array::from_fn(|i| if i < count { *from.add(i) } else { T::ZERO }));
        fn load_groups(base: *const T, offsets: *const isize) -> Self = Array(array::from_fn(|i| {
            *base.wrapping_offset(*offsets.add(i - i % T::GROUP)).add(i % T::GROUP)
        }));
        fn store(self, to: *mut T) = to.cast::<Self>().write(self);
        fn store_first(self, to: *mut T, count: usize) =
            (0..LANES).filter(|&i| i < count).for_each(|i| *to.add(i) = self.0[i]);
        fn add(self, other: Self) -> Self = Array(array::from_fn(|i| self.0[i] + other.0[i]));
        fn sub(self, other: Self) -> Self = Array(array::from_fn(|i| self.0[i] - other.0[i]));
        fn mul_add(self, factor: Self, addend: Self) -> Self =
            Array(array::from_fn(|i| self.0[i] * factor.0[i] + addend.0[i]));
        fn zip(self, other: Self) -> [Self; 2] = [0, T::GROUP / 2].map(|half| {
            Array(array::from_fn(|i| [self, other][i % 2].0[i - i % T::GROUP + half + i % T::GROUP / 2]))
        });
        fn sum(self) -> T = self.0.into_iter().fold(T::ZERO, T::add);
    }
}

impl<const LANES: usize, const REGISTERS: usize> Ordered for Array<f32, LANES, REGISTERS> {
    methods! {
        fn abs(self) -> Self = Array(self.0.map(f32::abs));
        fn min(self, other: Self) -> Self =
            Array(array::from_fn(|i| if self.0[i] < other.0[i] { self.0[i] } else { other.0[i] }));
        fn max(self, other: Self) -> Self =
            Array(array::from_fn(|i| if self.0[i] > other.0[i] { self.0[i] } else { other.0[i] }));
    }
}

impl<const LANES: usize, const REGISTERS: usize> Array<f32, LANES, REGISTERS> {
    #[inline(always)]
    fn of_bits(lane: impl Fn(usize) -> u32) -> Self {
        Array(array::from_fn(|i| f32::from_bits(lane(i))))
    }
}

impl<const LANES: usize, const REGISTERS: usize> Narrow for Array<f32, LANES, REGISTERS> {
    methods! {
        fn load_f16(from: *const u16) -> Self = Self::of_bits(|i| widened((*from.add(i)).into()));
        fn load_bf16(from: *const u16) -> Self = Self::of_bits(|i| u32::from(*from.add(i)) << 16);
        fn mul(self, other: Self) -> Self = Array(array::from_fn(|i| self.0[i] * other.0[i]));
        fn field(self, shift: u32, mask: u32) -> Self = Self::of_bits(|i| self.0[i].to_bits() >> shift & mask);
        fn add_ints(self, other: Self) -> Self = Self::of_bits(|i| self.0[i].to_bits().wrapping_add(other.0[i].to_bits()));
        fn to_floats(self) -> Self = Array(self.0.map(|lane| lane.to_bits() as i32 as f32));
    }
}

/// The bits of an `f16` as those of an `f32`.
#[inline(always)]
fn widened(half: u32) -> u32 {
    const LEAST: f32 = 1.0 / (1 << 24) as f32;
    let magnitude = match half & 0x7fff {
        subnormal @ ..0x400 => (subnormal as f32 * LEAST).to_bits(),
        normal @ ..0x7c00 => (normal << 13) + ((127 - 15) << 23),
        special => special << 13 | 0xff << 23,
    };
    half >> 15 << 31 | magnitude
}

pub struct ArrayDot<V, const UNSIGNED: bool>(PhantomData<V>);

impl<const LANES: usize, const REGISTERS: usize, const UNSIGNED: bool> ByteDot
    for ArrayDot<Array<f32, LANES, REGISTERS>, UNSIGNED>
{
    type Vector = Array<f32, LANES, REGISTERS>;
    const HAS_SHORT_SUMS: bool = false;
    const TAKES_UNSIGNED: bool = UNSIGNED;

    methods! {
        fn dot(sums: Self::Vector, left: Self::Vector, right: Self::Vector) -> Self::Vector = Array::of_bits(|i| {
            let (left, right) = (left.0[i].to_le_bytes(), right.0[i].to_le_bytes());
            let factor = |byte: u8| if UNSIGNED { i32::from(byte) } else { i32::from(byte as i8) };
            let sum: i32 = (0..4).map(|at| factor(left[at]) * i32::from(right[at] as i8)).sum();
            sums.0[i].to_bits().wrapping_add_signed(sum)
        });
        fn total(sums: Self::Vector, shift: u32) -> Self::Vector = Array::of_bits(|i| sums.0[i].to_bits() << shift);
    }
}
