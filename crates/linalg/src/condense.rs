//! Reduces a matrix to Hessenberg, tridiagonal or bidiagonal form, by reflectors on both sides.

use std::ops::Range;

use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Mat, MatMut, MatRef};

use crate::Scalar;
use crate::reflector::reflect;
use crate::scalar::{as_column, as_column_mut, column_of, factor, set_product, subtract_product};

/// Reduces the rows and columns `start..end`, and returns a `tau` for each column but the last.
/// The reflectors lie below the subdiagonal.
pub fn to_hessenberg<T: Scalar>(a: MatMut<'_, T>, start: usize, end: usize) -> Vec<T> {
    let n = a.nrows();
    let (mut a, mut taus) = (Deferred::new(a), vec![T::zero(); n.saturating_sub(1)]);
    for (j, slot) in taus.iter_mut().enumerate().take(end.saturating_sub(1)).skip(start) {
        let below = j + 1..end;
        a.settle_column(0..end, j);
        let (v, tau) = a.reflect_column(below.clone(), j);
        if !tau.is_zero() {
            let image = a.times(false, 0..end, below.clone(), &v, tau);
            a.subtract((0, &image), (j + 1, &v));
            let image = a.times(true, j + 1..n, below, &v, tau);
            a.subtract((j + 1, &v), (j + 1, &image));
        }
        if a.is_full() || j + 2 == end {
            a.flush(0..end, j + 1..n);
        }
        *slot = tau;
    }
    taus
}

/// The same for a self-adjoint matrix, which is given whole. Only its lower triangle is finished.
pub fn to_tridiagonal<T: Scalar>(a: MatMut<'_, T>) -> Vec<T> {
    let n = a.nrows();
    let (mut a, mut taus) = (Deferred::new(a), vec![T::zero(); n.saturating_sub(1)]);
    for (j, slot) in taus.iter_mut().enumerate() {
        let below = j + 1..n;
        a.settle_column(j..n, j);
        let (v, tau) = a.reflect_column(below.clone(), j);
        if !tau.is_zero() {
            let mut w = a.times(false, below.clone(), below.clone(), &v, tau);
            let mut overlap = [T::zero()];
            let (lhs, rhs) = (factor(as_column(&v), true), factor(as_column(&w), false));
            set_product(as_column_mut(&mut overlap), lhs, rhs, tau.conjugated().times(0.5));
            w.iter_mut().zip(&v).for_each(|(w, &v)| *w -= overlap[0] * v);
            a.subtract((j + 1, &v), (j + 1, &w));
            a.subtract((j + 1, &w), (j + 1, &v));
        }
        if a.is_full() || j + 2 == n {
            a.flush(below.clone(), below);
        }
        *slot = tau;
    }
    taus
}

/// `A = Q B Pᴴ`, where `B` is real and upper bidiagonal.
pub struct Bidiagonal<T> {
    pub diagonal: Vec<f64>,
    pub above: Vec<f64>,
    /// The reflectors of `Q` and their `tau`s.
    pub left: (Mat<T>, Vec<T>),
    /// Those of `P`, whose first row and column are the identity's and are left out.
    pub right: (Mat<T>, Vec<T>),
}

/// `matrix` must not be wide or empty.
pub fn to_bidiagonal<T: Scalar>(mut matrix: Mat<T>) -> Bidiagonal<T> {
    let (m, n) = matrix.shape();
    let mut right = Mat::zeros(n - 1, n - 1);
    let (mut left_taus, mut right_taus) = (Vec::with_capacity(n), Vec::with_capacity(n));
    let mut a = Deferred::new(matrix.as_mut());
    for j in 0..n {
        a.settle_column(j..m, j);
        let (u, tau) = a.reflect_column(j..m, j);
        left_taus.push(tau);
        if j + 1 == n {
            break;
        }
        let image = a.times(true, j + 1..n, j..m, &u, tau);
        a.subtract((j, &u), (j + 1, &image));

        let row = &mut right.col_as_slice_mut(j)[j..];
        a.read_adjoint_of_row(j, j + 1..n, row);
        let (v, tau) = reflector_of(row);
        right_taus.push(tau);
        let image = a.times(false, j + 1..m, j + 1..n, &v, tau);
        a.subtract((j + 1, &image), (j + 1, &v));
        if a.is_full() {
            a.flush(j + 1..m, j + 1..n);
        }
    }
    let [diagonal, above] = [&matrix, &right].map(|part| real_diagonal(part.as_ref()));
    Bidiagonal { diagonal, above, left: (matrix, left_taus), right: (right, right_taus) }
}

pub fn real_diagonal<T: Scalar>(a: MatRef<'_, T>) -> Vec<f64> {
    (0..a.nrows().min(a.ncols())).map(|j| a[(j, j)].widen().re).collect()
}

/// Leaves the stored form in `column`, and returns the whole of `v`, and `tau`.
fn reflector_of<T: Scalar>(column: &mut [T]) -> (Vec<T>, T) {
    let tau = reflect(column);
    let mut v = column.to_vec();
    v[0] = T::one();
    (v, tau)
}

/// The matrix `a - x yᴴ`. Updates of rank one gather in `x` and `y`, and reach `a` as one product.
struct Deferred<'a, T> {
    a: MatMut<'a, T>,
    x: Mat<T>,
    y: Mat<T>,
    rank: usize,
}

impl<'a, T: Scalar> Deferred<'a, T> {
    const MOST_RANK: usize = 32;
    /// Up to this many columns, each update is made at once, as in LAPACK. That is no slower, and
    /// it keeps the small elements of a graded matrix from cancelling against stale large ones.
    const MOST_EAGER: usize = 128;

    fn new(a: MatMut<'a, T>) -> Self {
        let room = if a.ncols() <= Self::MOST_EAGER { 0 } else { Self::MOST_RANK };
        Self { x: Mat::zeros(a.nrows(), room), y: Mat::zeros(a.ncols(), room), a, rank: 0 }
    }

    fn is_full(&self) -> bool {
        self.rank == Self::MOST_RANK
    }

    /// Subtracts `x yᴴ`. Each vector comes with the index at which it starts.
    fn subtract(&mut self, x: (usize, &[T]), y: (usize, &[T])) {
        if self.a.ncols() <= Self::MOST_EAGER {
            let part = self.a.rb_mut().submatrix_mut(x.0, y.0, x.1.len(), y.1.len());
            return subtract_product(
                part,
                factor(as_column(x.1), false),
                factor(as_column(y.1), true),
            );
        }
        for (gathered, (start, vector)) in [(&mut self.x, x), (&mut self.y, y)] {
            let column = gathered.col_as_slice_mut(self.rank);
            column.fill(T::zero());
            column[start..][..vector.len()].copy_from_slice(vector);
        }
        self.rank += 1;
    }

    /// Updates the part of `a` that is still needed, and forgets the updates.
    fn flush(&mut self, rows: Range<usize>, columns: Range<usize>) {
        self.update(rows, columns);
        self.rank = 0;
    }

    /// Updates a column that will not be needed again.
    fn settle_column(&mut self, rows: Range<usize>, j: usize) {
        self.update(rows, j..j + 1);
    }

    fn update(&mut self, rows: Range<usize>, columns: Range<usize>) {
        let x = self.x.get(rows.clone(), ..self.rank);
        let y = self.y.get(columns.clone(), ..self.rank);
        subtract_product(self.a.rb_mut().get_mut(rows, columns), factor(x, false), factor(y, true));
    }

    fn reflect_column(&mut self, rows: Range<usize>, j: usize) -> (Vec<T>, T) {
        reflector_of(column_of(self.a.rb_mut().get_mut(rows, j)))
    }

    fn read_adjoint_of_row(&self, i: usize, columns: Range<usize>, out: &mut [T]) {
        out.iter_mut().zip(columns.clone()).for_each(|(it, j)| *it = self.a[(i, j)].conjugated());
        let (x, y) = (self.x.get(i..i + 1, ..self.rank), self.y.get(columns, ..self.rank));
        subtract_product(as_column_mut(out), factor(y, false), factor(x, true));
    }

    /// A part of the matrix, or of its adjoint, times `tau v`.
    fn times(
        &self,
        adjoint: bool,
        rows: Range<usize>,
        columns: Range<usize>,
        v: &[T],
        tau: T,
    ) -> Vec<T> {
        let (a, conj) = factor(self.a.rb(), adjoint);
        let (mut out, v) = (vec![T::zero(); rows.len()], factor(as_column(v), false));
        set_product(as_column_mut(&mut out), (a.get(rows.clone(), columns.clone()), conj), v, tau);
        if self.rank > 0 {
            let (x, y) = if adjoint { (&self.y, &self.x) } else { (&self.x, &self.y) };
            let (x, y) = (x.get(rows, ..self.rank), y.get(columns, ..self.rank));
            let mut inner = vec![T::zero(); self.rank];
            set_product(as_column_mut(&mut inner), factor(y, true), v, tau);
            let inner = factor(as_column(&inner), false);
            subtract_product(as_column_mut(&mut out), factor(x, false), inner);
        }
        out
    }
}
