//! Keeps numbers away from overflow and underflow. Scaling is by powers of two, which is exact.

use crate::Scalar;
use crate::matrix::Mat;
use crate::vector::wide;

/// A number below this is negligible in a matrix that [`Scale::normalise`] has scaled, and the
/// rounding error of one above it is not subnormal.
pub const TINY: f64 = f64::MIN_POSITIVE / f64::EPSILON;

/// The factor that a matrix was divided by, as its root: the factor itself may not fit an `f64`.
#[derive(Clone, Copy)]
pub struct Scale {
    root: f64,
}

impl Scale {
    /// Brings the largest element of `a` near 2⁴⁰⁰, or 2⁶⁰ in single precision. No sum overflows from
    /// there, and elements of 1e-400 times that size keep all their digits, or of 1e-50. Fails if an
    /// element is not finite.
    pub fn normalise<T: Scalar>(a: &mut Mat<T>) -> Option<Self> {
        a.elements()
            .iter()
            .fold(true, |all, value| all & value.widen().is_finite())
            .then_some(())?;
        let (top, half) = (largest(a.elements()), if T::EPSILON > f64::EPSILON { 30 } else { 200 });
        let least =
            if T::EPSILON > f64::EPSILON { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE };
        let scale = Self { root: power_of_two(top.max(least).sqrt()) / 2f64.powi(half) };
        a.elements_mut().iter_mut().for_each(|entry| *entry = scale.apply(*entry));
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
    let size = |top: f64, value: T| {
        let (re, im) = (value.widen().re.abs(), value.widen().im.abs());
        let top = if re > top { re } else { top };
        if im > top { im } else { top }
    };
    let (groups, rest) = values.as_chunks::<8>();
    let mut tops = [0.0; 8];
    for group in groups {
        for lane in 0..8 {
            tops[lane] = size(tops[lane], group[lane]);
        }
    }
    rest.iter().copied().fold(tops.into_iter().fold(0.0, f64::max), size)
}

/// The Euclidean norm, which neither overflows nor loses digits to underflow.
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
    if values.len() > 512 {
        let (first, second) = values.split_at(values.len() / 2);
        return sum_of_squares(first, factor) + sum_of_squares(second, factor);
    }
    let square = |value: &T| squared(*value, factor);
    let (groups, rest) = values.as_chunks::<16>();
    let last = rest.iter().map(square).sum::<f64>();
    if groups.is_empty() {
        return last;
    }
    let sums = wide! {
        let mut sums = [0.0; 16];
        for group in groups {
            for lane in 0..16 {
                sums[lane] += squared(group[lane], factor);
            }
        }
        sums
    };
    (0..4)
        .map(|lane| (sums[lane] + sums[lane + 4]) + (sums[lane + 8] + sums[lane + 12]))
        .sum::<f64>()
        + last
}

#[inline(always)]
fn squared<T: Scalar>(value: T, factor: f64) -> f64 {
    let (re, im) = (value.widen().re * factor, value.widen().im * factor);
    if T::IS_REAL { re * re } else { re * re + im * im }
}
