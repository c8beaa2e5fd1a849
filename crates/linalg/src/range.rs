//! Keeps numbers away from overflow and underflow. Scaling is by powers of two, which is exact.

use faer::Mat;

use crate::Scalar;

/// A number below this is negligible in a matrix that [`Scale::normalise`] has scaled, and the
/// rounding error of one above it is not subnormal.
pub const TINY: f64 = f64::MIN_POSITIVE / f64::EPSILON;

/// The factor that a matrix was divided by, as its root: the factor itself may not fit an `f64`.
#[derive(Clone, Copy)]
pub struct Scale {
    root: f64,
}

impl Scale {
    /// Brings the largest element of `a` near 2⁴⁰⁰. No sum overflows from there, and elements of
    /// 1e-400 times that size keep all their digits. Fails if an element is not finite.
    pub fn normalise<T: Scalar>(a: &mut Mat<T>) -> Option<Self> {
        let columns = || (0..a.ncols()).map(|j| a.col_as_slice(j));
        columns().flatten().all(|value| value.widen().is_finite()).then_some(())?;
        let top = columns().map(largest).fold(0.0, f64::max);
        let scale = Self { root: power_of_two(top.max(f64::MIN_POSITIVE).sqrt()) / 2f64.powi(200) };
        for j in 0..a.ncols() {
            a.col_as_slice_mut(j).iter_mut().for_each(|entry| *entry = scale.apply(*entry));
        }
        Some(scale)
    }

    pub fn apply<T: Scalar>(self, value: T) -> T {
        value.times(self.root.recip()).times(self.root.recip())
    }

    pub fn restore<T: Scalar>(self, value: T) -> T {
        value.times(self.root).times(self.root)
    }
}

/// Rounds `size` down to a power of two. Neither that nor its inverse is subnormal, because a
/// program may run with subnormals taken for zero.
pub fn power_of_two(size: f64) -> f64 {
    f64::from_bits(size.clamp(f64::MIN_POSITIVE, 1e300).to_bits() & f64::INFINITY.to_bits())
}

/// The largest magnitude of any real or imaginary part.
pub fn largest<T: Scalar>(values: &[T]) -> f64 {
    values
        .iter()
        .map(|value| value.widen())
        .fold(0.0, |top, it| top.max(it.re.abs()).max(it.im.abs()))
}

/// The Euclidean norm. faer's is inexact for subnormal numbers, and overflows on a strided vector.
pub fn norm<T: Scalar>(values: &[T]) -> f64 {
    let squares = sum_of_squares(values, 1.0);
    if (1e-280..1e280).contains(&squares) {
        return squares.sqrt();
    }
    let scale = power_of_two(largest(values));
    sum_of_squares(values, scale.recip()).sqrt() * scale
}

pub fn make_unit<T: Scalar>(vector: &mut [T]) {
    let inverse = norm(vector).recip();
    vector.iter_mut().for_each(|entry| *entry = entry.times(inverse));
}

/// Sums in halves, so that the error hardly grows with the length.
fn sum_of_squares<T: Scalar>(values: &[T], factor: f64) -> f64 {
    if values.len() > 128 {
        let (first, second) = values.split_at(values.len() / 2);
        return sum_of_squares(first, factor) + sum_of_squares(second, factor);
    }
    let square = |value: &T| match value.widen() * factor {
        scaled if T::IS_REAL => scaled.re * scaled.re,
        scaled => scaled.norm_sqr(),
    };
    let (groups, rest) = values.as_chunks::<4>();
    let mut sums = [0.0; 4];
    for group in groups {
        sums.iter_mut().zip(group).for_each(|(sum, value)| *sum += square(value));
    }
    sums.into_iter().chain(rest.iter().map(square)).sum()
}
