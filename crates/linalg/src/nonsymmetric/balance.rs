//! Exact similarities that make the eigenvalues of a matrix suffer less from rounding.

use std::ops::Range;

use crate::Scalar;
use crate::matrix::Mat;
use crate::range::{largest, norm};

/// Permutes `a` to be upper triangular outside a block that is as small as can be. The diagonal
/// there holds eigenvalues, which no rounding touches. Returns where each row went, and the block.
pub fn isolate<T: Scalar>(a: &mut Mat<T>) -> (Vec<usize>, Range<usize>) {
    let n = a.nrows();
    let (mut order, mut block) = (Vec::from_iter(0..n), 0..n);
    // Rows that are zero within the block sink to its end. Then such columns rise to its start.
    for by_rows in [true, false] {
        let view = if by_rows { a.as_ref() } else { a.as_ref().transpose() };
        let is_linked = |i: usize, j: usize| i != j && !view[(i, j)].is_zero();
        let mut links = vec![0; n];
        for &i in &order[block.clone()] {
            links[i] = order[block.clone()].iter().filter(|&&j| is_linked(i, j)).count();
        }
        loop {
            let mut free = block.clone().filter(|&place| links[order[place]] == 0);
            let places = match by_rows {
                true => free.next_back().and_then(|from| Some((from, block.next_back()?))),
                false => free.next().and_then(|from| Some((from, block.next()?))),
            };
            let Some((from, to)) = places else { break };
            order.swap(from, to);
            for &i in &order[block.clone()] {
                links[i] -= usize::from(is_linked(i, order[to]));
            }
        }
    }
    *a = Mat::from_fn(n, n, |i, j| a[(order[i], order[j])]);
    let mut places = vec![0; n];
    order.iter().enumerate().for_each(|(place, &row)| places[row] = place);
    (places, block)
}

/// Replaces `a` by `D⁻¹ a D`, whose rows within `block` are about as long as its columns. Returns
/// the diagonal of `D`, which is powers of two.
pub fn equalise<T: Scalar>(a: &mut Mat<T>, block: Range<usize>) -> Vec<f64> {
    /// No scale goes beyond this or its inverse, and no element grows beyond it.
    const LIMIT: f64 = 1e290;
    let (mut scales, mut row) = (vec![1.0; a.nrows()], Vec::new());
    // Each change shrinks the matrix and there are only so many scales, so this ends.
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for j in block.clone() {
            row.clear();
            row.extend((0..a.ncols()).map(|k| a[(j, k)]));
            let column = a.column(j);
            // With the diagonal counted in, a nearly triangular matrix is not scaled without end,
            // which would spoil its eigenvectors.
            let (height, width) = (norm(&column[block.clone()]), norm(&row[block.clone()]));
            let exponent = ((width.log2() - height.log2()) / 2.0).round();
            if exponent == 0.0 || !exponent.is_finite() {
                continue;
            }
            let most = (LIMIT / largest(column)).min(LIMIT / scales[j]).max(1.0);
            let least = (largest(&row) / LIMIT).max(1.0 / LIMIT / scales[j]).min(1.0);
            let exponent = exponent.min(most.log2().floor()).max(least.log2().ceil());
            let factor = 2f64.powi(exponent.clamp(-900.0, 900.0) as i32);
            if height * factor + width / factor < 0.95 * (height + width) {
                for i in (0..a.nrows()).filter(|&i| i != j) {
                    a[(i, j)] = a[(i, j)].times(factor);
                    a[(j, i)] = a[(j, i)].times(factor.recip());
                }
                scales[j] *= factor;
                changed = true;
            }
        }
    }
    scales
}
