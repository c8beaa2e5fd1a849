//! The sums of products inside dots and convolutions.
//!
//! Each sum runs from its first term to its last, in the type that [`accumulator`] chooses. A long
//! one is made of runs, which are added up in the widest type.

use std::num::Wrapping;
use std::ops::{Add, Mul};

use downhaul_tensor::{ElementType, FloatFormat};
use num_complex::{Complex32, Complex64};

use crate::elements::collect;
use crate::fault::Outcome;
use crate::scalar::Scalar;

const RUN: usize = 1024;

/// The type in which operands of these types are multiplied and summed for a result of the last.
/// Floats narrower than `f32` are widened to it, and integers wrap.
pub fn accumulator(types: [ElementType; 3]) -> ElementType {
    use ElementType::{Complex, Float};
    let any = |test: fn(&ElementType) -> bool| types.iter().any(test);
    let is_wide = any(|ty| matches!(ty, Float(FloatFormat::F64) | Complex(FloatFormat::F64)));
    let format = if is_wide { FloatFormat::F64 } else { FloatFormat::F32 };
    if any(|ty| matches!(ty, Complex(_))) {
        Complex(format)
    } else if any(|ty| matches!(ty, Float(_))) {
        Float(format)
    } else {
        ElementType::I64
    }
}

/// Multiplies a row by a matrix that it holds.
pub type Multiplier = Box<dyn Fn(&mut dyn Iterator<Item = Scalar>) -> Outcome<Vec<Scalar>>>;

/// The multiplier for a row-major matrix with at least one column.
pub fn multiplier(
    accumulator: ElementType,
    matrix: impl ExactSizeIterator<Item = Scalar>,
    columns: usize,
) -> Outcome<Multiplier> {
    match accumulator {
        ElementType::F32 => typed(matrix, columns, |x| x.real() as f32, |x| f64::from(x).into()),
        ElementType::F64 => typed(matrix, columns, Scalar::real, Scalar::Float),
        ElementType::Complex(FloatFormat::F32) => typed(
            matrix,
            columns,
            |z| Complex32::new(z.real() as f32, z.complex().im as f32),
            |z| Complex64::new(z.re.into(), z.im.into()).into(),
        ),
        ElementType::Complex(_) => typed(matrix, columns, Scalar::complex, Scalar::Complex),
        _ => typed(matrix, columns, |x| Wrapping(x.int() as i64), |x| x.0.into()),
    }
}

fn typed<T: Copy + Default + Add<Output = T> + Mul<Output = T> + 'static>(
    matrix: impl ExactSizeIterator<Item = Scalar>,
    columns: usize,
    narrow: fn(Scalar) -> T,
    widen: fn(T) -> Scalar,
) -> Outcome<Multiplier> {
    let matrix = collect(matrix.map(narrow))?;
    Ok(Box::new(move |row| {
        let mut totals = collect(std::iter::repeat_n(widen(T::default()), columns))?;
        let mut sums = collect(std::iter::repeat_n(T::default(), columns))?;
        for run in matrix.chunks(RUN.saturating_mul(columns)) {
            for (ys, x) in run.chunks_exact(columns).zip((&mut *row).map(narrow)) {
                for (sum, &y) in sums.iter_mut().zip(ys) {
                    *sum = *sum + x * y;
                }
            }
            for (total, sum) in totals.iter_mut().zip(&mut sums) {
                *total = total.plus(widen(std::mem::take(sum)));
            }
        }
        Ok(totals)
    }))
}
