//! Vectors as arrays, which the compiler maps to whatever the baseline architecture has. Tests also
//! use wide ones, to run the tile shapes of processors they are not on.

use std::array;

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
