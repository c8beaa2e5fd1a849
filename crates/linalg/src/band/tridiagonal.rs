//! The eigenvalues and eigenvectors of a symmetric tridiagonal matrix.

use super::merge::{Combine, combine, deflate};
use super::secular::{Poles, Secular};
use super::{Block, MOST_UNDIVIDED, Rotation, ascending, reordered, solve_both};
use crate::Scalar;
use crate::matrix::{Mat, MatMut};
use crate::range::{TINY, largest, power_of_two};

/// Replaces the diagonal `d` by the ascending eigenvalues, and returns their vectors, which have
/// no rows unless they are `wanted`. They have the precision of `T`. Fails if the iteration does not
/// converge.
pub fn eigen<T: Scalar>(d: &mut [f64], e: &mut [f64], wanted: bool) -> Option<Mat<f64>> {
    let mut q = Mat::identity(if wanted { d.len() } else { 0 }, d.len());
    if wanted { divide(d, e, q.as_mut(), combine::<T>) } else { iterate(d, e, q.as_mut()) }?;
    let order = ascending(d);
    d.sort_by(f64::total_cmp);
    Some(reordered(&q, &order))
}

/// Whether `e[i]` is too small to move even the lesser of the eigenvalues beside it.
fn is_negligible(d: &[f64], e: &[f64], i: usize) -> bool {
    const ROUNDING: f64 = f64::EPSILON / 2.0;
    let (above, below, size) = (d[i].abs(), d[i + 1].abs(), e[i].abs());
    size <= TINY
        || size <= ROUNDING * (above + below) && size <= ROUNDING * above.sqrt() * below.sqrt()
}

fn iterate(d: &mut [f64], e: &mut [f64], mut q: MatMut<'_, f64>) -> Option<()> {
    /// Two or three sweeps are the rule. After this many, a bulge is being lost to underflow, and
    /// elements are judged against the whole block instead of their neighbours.
    const PATIENCE: usize = 30;
    let mut block = Block::default();
    while block.advance(d, e).is_some() {
        (block.sweeps < 10 * PATIENCE).then_some(())?;
        block.visit(d, e, |d, e| {
            let is_stuck = block.sweeps > PATIENCE;
            let floor = if is_stuck { f64::EPSILON * largest(d).max(largest(e)) } else { 0.0 };
            match (0..e.len()).rfind(|&i| is_negligible(d, e, i) || e[i].abs() <= floor) {
                Some(i) => e[i] = 0.0,
                None => sweep(d, e, |row, rotation| block.turn(q.rb_mut(), row, rotation)),
            }
        });
    }
    Some(())
}

/// One implicit QR step, with Wilkinson's shift.
fn sweep(d: &mut [f64], e: &mut [f64], mut turn: impl FnMut(usize, Rotation)) {
    let last = e.len();
    let (half, corner) = ((d[last - 1] - d[last]) / 2.0, e[last - 1]);
    let shift = d[last] - corner * (corner / (half + half.hypot(corner).copysign(half)));
    let (mut head, mut bulge) = (d[0] - shift, e[0]);
    for i in 0..last {
        let (rotation @ Rotation { cos, sin }, length) = Rotation::clearing(head, bulge);
        if i > 0 {
            e[i - 1] = length;
        }
        let moved = (d[i + 1] - d[i]) * sin + 2.0 * cos * e[i];
        d[i] += sin * moved;
        d[i + 1] -= sin * moved;
        head = cos * moved - e[i];
        if i + 1 < last {
            (bulge, e[i + 1]) = rotation.of(0.0, e[i + 1]);
        }
        turn(i, rotation);
    }
    e[last - 1] = head;
}

/// Cuppen's method: the matrix is two halves plus a matrix of rank one. `q` starts as the identity.
fn divide(d: &mut [f64], e: &mut [f64], mut q: MatMut<'_, f64>, combine: Combine) -> Option<()> {
    let n = d.len();
    if n <= MOST_UNDIVIDED {
        return iterate(d, e, q);
    }
    // Parts that are apart already are not merged, so each keeps its own scale.
    let gap = (1..n).filter(|&i| is_negligible(d, e, i - 1)).min_by_key(|i| i.abs_diff(n / 2));
    let (split, link) = gap.map_or((n / 2, e[n / 2 - 1]), |split| (split, 0.0));
    d[split - 1] -= link.abs();
    d[split] -= link.abs();
    let (ds, es, qs) =
        (d.split_at_mut(split), e.split_at_mut(split), q.rb_mut().split_at_col(split));
    let halves = [
        (ds.0, &mut es.0[..split - 1], qs.0.get(..split, ..)),
        (ds.1, es.1, qs.1.get(split.., ..)),
    ];
    solve_both(n, halves, |(d, e, q)| divide(d, e, q, combine))?;
    if gap.is_none() {
        merge(d, link, q, split, combine);
    }
    Some(())
}

fn merge(d: &mut [f64], link: f64, mut q: MatMut<'_, f64>, split: usize, combine: Combine) {
    let scale = power_of_two(largest(d).max(link.abs()));
    d.iter_mut().for_each(|x| *x /= scale);
    let (link, strength) = (link / scale, link.abs() / scale);
    // In the basis `q`, the matrix is `diag(d) + z zᵀ / strength`.
    let couple = |j| strength * q[(split - 1, j)] + link * q[(split, j)];
    let mut z = Vec::from_iter((0..d.len()).map(couple));
    let kept = deflate(ascending(d), d, &mut z, &mut [q.rb_mut()]);

    let poles = Vec::from_iter(kept.iter().map(|&j| d[j]));
    let weights = Vec::from_iter(kept.iter().map(|&j| z[j] / strength.sqrt()));
    let secular = Secular::solve(&weights, Poles { values: &poles, are_squared: false });
    for (&j, root) in kept.iter().zip(&secular.roots) {
        d[j] = poles[root.pole] + root.offset;
    }
    d.iter_mut().for_each(|x| *x *= scale);
    combine(q, split, &kept, secular.vectors.as_ref());
}
