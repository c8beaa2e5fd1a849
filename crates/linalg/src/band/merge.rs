//! What merging the halves of a tridiagonal matrix and of a bidiagonal one have in common. Both
//! leave a diagonal `d` whose largest element is about 1, and a vector `z` that couples its parts.

use super::Rotation;
use crate::matrix::{Mat, MatMut, MatRef};
use crate::product::{factor, product};
use crate::range::norm;
use crate::vector::convert;
use crate::{Scalar, parallel};

pub const NEGLIGIBLE: f64 = 2.0 * f64::EPSILON;

/// Sets aside each index of `ascending` whose element of `d` is a solution already: because `z` is
/// negligible there, or because a rotation with an equal neighbour makes it so. Returns the
/// others, at which `d` ascends strictly and `z` is not zero.
pub fn deflate(
    ascending: Vec<usize>,
    d: &mut [f64],
    z: &mut [f64],
    bases: &mut [MatMut<'_, f64>],
) -> Vec<usize> {
    let mut kept: Vec<usize> = Vec::new();
    for j in ascending {
        if z[j].abs() <= NEGLIGIBLE {
            continue;
        }
        if let Some(&previous) = kept.last() {
            let (rotation, length) = Rotation::clearing(z[j], z[previous]);
            let gap = d[j] - d[previous];
            if (gap * rotation.cos * rotation.sin).abs() <= NEGLIGIBLE {
                bases.iter_mut().for_each(|basis| rotation.turn(basis.rb_mut(), j, previous));
                let moved = gap * rotation.sin.powi(2);
                (d[j], d[previous]) = ((d[j] - moved).max(d[previous]), d[previous] + moved);
                z[j] = length;
                kept.pop();
            }
        }
        kept.push(j);
    }
    kept
}

/// [`combine`], in the precision that the vectors are wanted in.
pub type Combine = fn(MatMut<'_, f64>, usize, &[usize], MatRef<'_, f64>);

/// Multiplies the columns `kept` of `basis` by `vectors`, each scaled to length 1. Most of those
/// columns are zero on one side of the row `split`, which halves the work.
pub fn combine<T: Scalar>(
    basis: MatMut<'_, f64>,
    split: usize,
    kept: &[usize],
    vectors: MatRef<'_, f64>,
) {
    let scales =
        Mat::by_columns(1, kept.len(), |j, scale| scale[0] = norm(vectors.column(j)).recip());
    let (upper, lower) = basis.split_at_row(split);
    for half in [upper, lower] {
        let is_used = |&k: &usize| half.rb().column(kept[k]).iter().any(|&x| x != 0.0);
        let used = Vec::from_iter((0..kept.len()).filter(is_used));
        let lhs = Mat::by_columns(half.nrows(), used.len(), |k, column| {
            convert(column, half.rb().column(kept[used[k]]))
        });
        let rhs = Mat::by_columns(used.len(), kept.len(), |j, column| {
            let (vector, scale) = (vectors.column(j), scales[(0, j)]);
            for k in 0..column.len() {
                column[k] = T::of(vector[used[k]] * scale);
            }
        });
        let combined = product(factor(lhs.as_ref(), false), factor(rhs.as_ref(), false));
        let mut sources = vec![None; half.ncols()];
        kept.iter().enumerate().for_each(|(k, &j)| sources[j] = Some(combined.column(k)));
        let rows = half.nrows();
        parallel::columns(half, rows, |numbers, part| {
            for (column, source) in part.columns().zip(&sources[numbers]) {
                source.inspect(|source| convert(column, source));
            }
        });
    }
}
