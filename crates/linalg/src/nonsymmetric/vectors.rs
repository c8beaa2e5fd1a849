//! Eigenvectors, by back substitution in a Schur form.

use std::ops::Range;

use super::schur::Schur;
use crate::Scalar;
use crate::matrix::{Mat, MatRef};
use crate::product::{factor, product};
use crate::range::{Scale, TINY, largest, make_unit, norm};
use crate::scalar::c64;

/// A column for each eigenvalue, of a length near 1.
pub fn right<T: Scalar>(schur: &Schur<T>) -> Mat<c64> {
    let n = schur.t.nrows();
    // The two columns of a conjugate pair hold the real and the imaginary part of its first vector.
    let mut packed = Mat::<T>::zeros(n, n);
    for block in blocks(schur, n) {
        let x = solve(schur, block.clone());
        let size = largest(&x);
        for (j, phase) in block.zip([c64::ONE, -c64::I]) {
            let column = packed.column_mut(j).iter_mut();
            column.zip(&x).for_each(|(slot, value)| *slot = T::narrow(value / size * phase));
        }
    }
    let packed = product(factor(schur.z.as_ref(), false), factor(packed.as_ref(), false));
    let mut vectors: Mat<c64> = packed.as_ref().converted();
    for j in blocks(schur, n).filter(|block| block.len() == 2).map(|block| block.start) {
        for i in 0..n {
            let value = c64::new(vectors[(i, j)].re, vectors[(i, j + 1)].re);
            [vectors[(i, j)], vectors[(i, j + 1)]] = [value, value.conj()];
        }
    }
    vectors
}

/// They are the right vectors of the adjoint.
pub fn left<T: Scalar>(schur: &Schur<T>) -> Mat<c64> {
    right(&adjoint(schur)).as_ref().reverse_cols().converted()
}

/// Undoing the balancing can magnify a vector's error until it is no eigenvector of `a` at all.
/// This finds each of the unit `vectors` whose residual is more than rounding by `epsilon`
/// explains, and mends it by inverse iteration on `a` itself. Fails if `a` has no Schur form.
pub fn mend<T: Scalar>(
    mut a: Mat<T>,
    values: &[c64],
    vectors: &mut Mat<c64>,
    epsilon: f64,
) -> Option<()> {
    let (n, scale) = (a.nrows(), Scale::normalise(&mut a)?);
    let size = norm(&Vec::from_iter((0..n).map(|j| norm(a.column(j)))));
    let whole: Mat<c64> = a.as_ref().converted();
    let mut residuals = product(factor(whole.as_ref(), false), factor(vectors.as_ref(), false));
    let spoilt = Vec::from_iter((0..n).filter(|&j| {
        let (residual, value) = (residuals.column_mut(j), scale.apply(values[j]));
        residual.iter_mut().zip(vectors.column(j)).for_each(|(it, x)| *it -= value * x);
        norm(residual) > 2.0 * (n + 2) as f64 * epsilon * size
    }));
    if spoilt.is_empty() {
        return Some(());
    }

    let schur = Schur::of(a, true)?;
    let (adjoint, z) = (adjoint(&schur), schur.z.as_ref().converted::<c64>());
    for j in spoilt {
        let mut x = product(factor(z.as_ref(), true), factor(vectors.get(.., j..j + 1), false));
        let (x, value) = (x.column_mut(0), scale.apply(values[j]));
        // The start must not lack the wanted direction altogether.
        x.iter_mut().enumerate().for_each(|(i, it)| *it += 1e-3 / (i + 1) as f64);
        // A solve with each of the two leads to the vector with the least residual.
        for _ in 0..2 {
            for (form, value) in [(&adjoint, value.conj()), (&schur, value)] {
                x.reverse();
                back_substitute(form, value, f64::EPSILON * size / 4.0, x, n);
                make_unit(x);
            }
        }
        let mended = product(factor(z.as_ref(), false), factor(MatRef::of_column(x), false));
        vectors.column_mut(j).copy_from_slice(mended.column(0));
    }
    Some(())
}

/// Read backwards, the adjoint of a Schur form is one too.
fn adjoint<T: Scalar>(schur: &Schur<T>) -> Schur<T> {
    let n = schur.t.nrows();
    let t = Mat::from_fn(n, n, |i, j| schur.t[(n - 1 - j, n - 1 - i)].conjugated());
    Schur { t, z: schur.z.as_ref().reverse_cols().converted() }
}

/// The diagonal blocks above the row `end`, from the last.
fn blocks<T: Scalar>(schur: &Schur<T>, end: usize) -> impl Iterator<Item = Range<usize>> {
    let before = |end: usize| (end > 0).then(|| schur.last_block(0..end));
    std::iter::successors(before(end), move |block| before(block.start))
}

/// The eigenvector of `t` for the first eigenvalue of `block`, without the zeros that end it.
fn solve<T: Scalar>(schur: &Schur<T>, block: Range<usize>) -> Vec<c64> {
    let (t, first, value) = (&schur.t, block.start, schur.eigenvalue(block.start));
    let mut x = vec![c64::ZERO; block.end];
    x[first] = c64::ONE;
    if block.len() == 2 {
        let (above, below) = (t[(first, first + 1)].widen().re, t[(first + 1, first)].widen().re);
        let (p, q) = (above.abs().sqrt(), below.abs().sqrt());
        [x[first], x[first + 1]] =
            [p.into(), c64::I * q.copysign(above)].map(|entry| entry / p.max(q));
    }
    substitute(t, &mut x, block);
    // A repeated eigenvalue makes a pivot zero. It is moved by no more than rounding would.
    back_substitute(schur, value, TINY.max(f64::EPSILON * value.l1_norm()), &mut x, first);
    x
}

/// Solves the rows of `(t - value) y = x` above `end`, up to a factor on all of `x`. No pivot is
/// taken to be less than `least`.
fn back_substitute<T: Scalar>(schur: &Schur<T>, value: c64, least: f64, x: &mut [c64], end: usize) {
    let t = &schur.t;
    let nonzero = |pivot: c64| if pivot.l1_norm() < least { least.into() } else { pivot };
    let shifted = |i, j| t[(i, j)].widen() - if i == j { value } else { c64::ZERO };
    for block in blocks(schur, end) {
        let (top, bottom) = (block.start, block.end - 1);
        if top == bottom {
            divide(x, top, nonzero(shifted(top, top)));
        } else {
            // Elimination with complete pivoting: `(i, j)` is the pivot and `(k, l)` is opposite.
            let corners = [(top, top), (top, bottom), (bottom, top), (bottom, bottom)];
            let size = |&(i, j): &(usize, usize)| shifted(i, j).l1_norm();
            let (i, j) =
                corners.iter().fold(corners[0], |a, b| if size(b) > size(&a) { *b } else { a });
            let (k, l, pivot) = (top + bottom - i, top + bottom - j, nonzero(shifted(i, j)));
            let multiple = shifted(k, j).over(pivot);
            (x[j], x[l]) = (x[i], x[k] - multiple * x[i]);
            divide(x, l, nonzero(shifted(k, l) - multiple * shifted(i, l)));
            let known = shifted(i, l) * x[l];
            x[j] -= known;
            divide(x, j, pivot);
        }
        substitute(t, x, block);
    }
}

/// Moves the terms of the solved elements `block` to the right sides, which are the rows above.
fn substitute<T: Scalar>(t: &Mat<T>, x: &mut [c64], block: Range<usize>) {
    for j in block.clone() {
        let solved = x[j];
        for (side, element) in x[..block.start].iter_mut().zip(t.column(j)) {
            *side -=
                if T::IS_REAL { solved * element.widen().re } else { solved * element.widen() };
        }
    }
}

/// Divides one element by `pivot`. Along a Jordan block the elements grow without bound, so the
/// whole vector is shrunk whenever the quotient is large.
fn divide(x: &mut [c64], row: usize, pivot: c64) {
    let (side, side_size, pivot_size) = (x[row], x[row].l1_norm(), pivot.l1_norm());
    if side_size <= 1e100 * pivot_size {
        x[row] = side.over(pivot);
    } else {
        x.iter_mut().for_each(|entry| *entry *= pivot_size / side_size);
        x[row] = (side / side_size) / (pivot / pivot_size);
    }
}
