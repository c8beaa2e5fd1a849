//! The loops over vectors in which the unblocked algorithms spend their time.
//!
//! Sums have a fixed number of lanes and no fused multiplications, so that they are the same with
//! any instructions. Loops are counted, since an iterator's adaptor that is not inlined would not
//! get the wide vectors.

use std::ops::Range;

use crate::matrix::MatRef;
use crate::{Scalar, parallel};

const LANES: usize = 8;

/// Evaluates a block with wider vectors than every processor has, if this one has them. They
/// reach only what is inlined into it.
macro_rules! wide {
    ($($body:tt)*) => {
        $crate::vector::with_wide_vectors(#[inline(always)] || { $($body)* })
    };
}
pub(crate) use wide;

/// An array of `$count` elements, like `array::from_fn` but certain to be inlined.
macro_rules! lanes {
    ($count:expr, |$lane:ident| $value:expr) => {{
        let $lane = 0;
        let mut all = [$value; $count];
        for $lane in 1..$count {
            all[$lane] = $value;
        }
        all
    }};
}
pub(crate) use lanes;

#[inline(always)]
pub fn with_wide_vectors<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn with_avx2<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        // SAFETY: the processor has been asked.
        return unsafe { with_avx2(work) };
    }
    work()
}

/// `xᴴ y`
pub fn dot<T: Scalar>(x: &[T], y: &[T]) -> T {
    wide!(dots::<T, 1, { 2 * LANES }>([x], y, true)[0])
}

/// Rounds or widens each element.
pub fn convert<T: Scalar, U: Scalar>(to: &mut [T], from: &[U]) {
    let from = &from[..to.len()];
    wide!(for i in 0..to.len() {
        to[i] = from[i].cast()
    });
}

/// `y -= x * factor`
pub fn subtract_multiple<T: Scalar>(y: &mut [T], x: &[T], factor: T) {
    let x = &x[..y.len()];
    wide!(for i in 0..y.len() {
        y[i] -= x[i] * factor
    });
}

/// `y += A x`, with the conjugate of `A` if that is asked for. Its columns must be contiguous.
pub fn add_columns<T: Scalar>(y: &mut [T], a: MatRef<'_, T>, conjugates: bool, x: &[T]) {
    let whole = x.len() - x.len() % 4;
    wide! {
        for group in 0..whole / 4 {
            let columns = lanes!(4, |j| a.column(4 * group + j));
            add_group(y, columns, conjugates, lanes!(4, |j| x[4 * group + j]));
        }
        for j in whole..x.len() {
            add_group(y, [a.column(j)], conjugates, [x[j]]);
        }
    }
}

/// The same for the transpose of `A`.
pub fn add_dots<T: Scalar>(y: &mut [T], a: MatRef<'_, T>, conjugates: bool, x: &[T]) {
    let whole = y.len() - y.len() % 4;
    wide! {
        for group in 0..whole / 4 {
            let sums = dots::<T, 4, LANES>(lanes!(4, |j| a.column(4 * group + j)), x, conjugates);
            for j in 0..4 {
                y[4 * group + j] += sums[j];
            }
        }
        for j in whole..y.len() {
            y[j] += dots::<T, 1, LANES>([a.column(j)], x, conjugates)[0];
        }
    }
}

/// `A x` for the self-adjoint matrix with the lower triangle of `a`. Threads share bands of columns
/// with equal areas, which each have sums of their own.
pub fn self_adjoint_times<T: Scalar>(a: MatRef<'_, T>, x: &[T]) -> Vec<T> {
    let n = x.len();
    let bands = 1 << (n * n / parallel::TASK).clamp(1, 8).ilog2();
    let edge = |band: usize| n - (n as f64 * (1.0 - band as f64 / bands as f64).sqrt()) as usize;
    let mut sums = vec![vec![T::zero(); n]; bands];
    parallel::each(sums.iter_mut().enumerate(), |(band, y)| {
        add_band(y, a, x, edge(band)..edge(band + 1))
    });
    let add = |mut total: Vec<T>, other: Vec<T>| {
        subtract_multiple(&mut total, &other, -T::one());
        total
    };
    sums.into_iter().reduce(add).unwrap_or_default()
}

/// Each group of columns is used twice while it is in the cache.
fn add_band<T: Scalar>(y: &mut [T], a: MatRef<'_, T>, x: &[T], columns: Range<usize>) {
    for start in columns.clone().step_by(4) {
        let end = columns.end.min(start + 4);
        for j in start..end {
            y[j] += x[j] * a[(j, j)].real();
            for i in j + 1..end {
                y[i] += a[(i, j)] * x[j];
                y[j] += a[(i, j)].conjugated() * x[i];
            }
        }
        let ((own, later), below) =
            (y[start..].split_at_mut(end - start), a.get(end.., start..end));
        add_dots(own, below, true, &x[end..]);
        add_columns(later, below, false, &x[start..end]);
    }
}

#[inline(always)]
fn add_group<T: Scalar, const N: usize>(
    y: &mut [T],
    columns: [&[T]; N],
    conjugates: bool,
    factors: [T; N],
) {
    let columns = lanes!(N, |j| &columns[j][..y.len()]);
    for i in 0..y.len() {
        let mut sum = y[i];
        for j in 0..N {
            sum += columns[j][i].conjugated_if(conjugates) * factors[j];
        }
        y[i] = sum;
    }
}

#[inline(always)]
fn dots<T: Scalar, const N: usize, const L: usize>(
    columns: [&[T]; N],
    x: &[T],
    conjugates: bool,
) -> [T; N] {
    let (groups, columns) = (x.as_chunks::<L>().0, lanes!(N, |j| &columns[j][..x.len()]));
    let grouped = lanes!(N, |j| &columns[j].as_chunks::<L>().0[..groups.len()]);
    let mut sums = [[T::zero(); L]; N];
    for group in 0..groups.len() {
        for j in 0..N {
            for lane in 0..L {
                sums[j][lane] +=
                    grouped[j][group][lane].conjugated_if(conjugates) * groups[group][lane];
            }
        }
    }
    // Otherwise the optimiser shapes the loop above after the sums below, and halves its vectors.
    let (sums, mut totals) = (std::hint::black_box(sums), [T::zero(); N]);
    for j in 0..N {
        let mut quarters = lanes!(4, |lane| sums[j][lane]);
        for lane in 4..L {
            quarters[lane % 4] += sums[j][lane];
        }
        totals[j] = (quarters[0] + quarters[2]) + (quarters[1] + quarters[3]);
    }
    for i in L * groups.len()..x.len() {
        for j in 0..N {
            totals[j] += columns[j][i].conjugated_if(conjugates) * x[i];
        }
    }
    totals
}
