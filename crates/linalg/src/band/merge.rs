//! What merging the halves of a tridiagonal matrix and of a bidiagonal one have in common. Both
//! leave a diagonal `d` whose largest element is about 1, and a vector `z` that couples its parts.

use super::Rotation;
use crate::matrix::{Mat, MatMut};
use crate::parallel;
use crate::product::{factor, product};
use crate::range::make_unit;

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

/// Multiplies the columns `kept` of `basis` by `vectors`, each scaled to length 1. Most of those
/// columns are zero on one side of the row `split`, which halves the work.
pub fn combine(basis: MatMut<'_, f64>, split: usize, kept: &[usize], mut vectors: Mat<f64>) {
    parallel::columns(vectors.as_mut(), kept.len(), |_, part| part.columns().for_each(make_unit));
    let (upper, lower) = basis.split_at_row(split);
    for mut half in [upper, lower] {
        let is_used = |&k: &usize| half.rb().column(kept[k]).iter().any(|&x| x != 0.0);
        let used = Vec::from_iter((0..kept.len()).filter(is_used));
        let lhs = Mat::by_columns(half.nrows(), used.len(), |k, column| {
            column.copy_from_slice(half.rb().column(kept[used[k]]))
        });
        let rhs = Mat::from_fn(used.len(), kept.len(), |k, j| vectors[(used[k], j)]);
        let combined = product(factor(lhs.as_ref(), false), factor(rhs.as_ref(), false));
        for (k, &j) in kept.iter().enumerate() {
            half.rb_mut().column(j).copy_from_slice(combined.column(k));
        }
    }
}
