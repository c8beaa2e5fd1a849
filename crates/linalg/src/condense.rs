//! Reduces a matrix to Hessenberg, tridiagonal or bidiagonal form, by reflectors on both sides.

use std::ops::Range;

use crate::Scalar;
use crate::matrix::{Mat, MatMut, MatRef};
use crate::product::{factor, product, subtract_lower, subtract_product};
use crate::reflector::reflect;
use crate::vector::{dot, self_adjoint_times, subtract_multiple};

/// Up to this many columns, each update is made at once, as in LAPACK. That is no slower, and it
/// keeps the small elements of a graded matrix from cancelling against stale large ones.
pub const MOST_EAGER: usize = 128;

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

/// The same for a self-adjoint matrix, of which only the lower triangle counts.
pub fn to_tridiagonal<T: Scalar>(a: MatMut<'_, T>) -> Vec<T> {
    let n = a.nrows();
    let (mut a, mut taus) = (Deferred::new(a), vec![T::zero(); n.saturating_sub(1)]);
    for (j, slot) in taus.iter_mut().enumerate() {
        let below = j + 1..n;
        a.settle_column(j..n, j);
        let (v, tau) = a.reflect_column(below.clone(), j);
        if !tau.is_zero() {
            let mut w = a.self_adjoint_times(below.clone(), &v, tau);
            let overlap = dot(&v, &w) * tau.conjugated().times(0.5);
            subtract_multiple(&mut w, &v, overlap);
            a.subtract((j + 1, &v), (j + 1, &w));
            a.subtract((j + 1, &w), (j + 1, &v));
        }
        if a.is_full() || j + 2 == n {
            a.flush_lower(below);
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
    let (m, n) = (matrix.nrows(), matrix.ncols());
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

        let row = &mut right.column_mut(j)[j..];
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

    fn new(a: MatMut<'a, T>) -> Self {
        let room = if a.ncols() <= MOST_EAGER { 0 } else { Self::MOST_RANK };
        Self { x: Mat::zeros(a.nrows(), room), y: Mat::zeros(a.ncols(), room), a, rank: 0 }
    }

    fn is_full(&self) -> bool {
        self.rank == Self::MOST_RANK
    }

    /// Subtracts `x yᴴ`. Each vector comes with the index at which it starts.
    fn subtract(&mut self, x: (usize, &[T]), y: (usize, &[T])) {
        if self.a.ncols() <= MOST_EAGER {
            let part = self.a.rb_mut().get(x.0..x.0 + x.1.len(), y.0..y.0 + y.1.len());
            return part
                .columns()
                .zip(y.1)
                .for_each(|(column, y)| subtract_multiple(column, x.1, y.conjugated()));
        }
        for (gathered, (start, vector)) in [(&mut self.x, x), (&mut self.y, y)] {
            let column = gathered.column_mut(self.rank);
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

    /// The same for the lower triangle of a part on the diagonal.
    fn flush_lower(&mut self, part: Range<usize>) {
        let [x, y] = [&self.x, &self.y].map(|side| side.get(part.clone(), ..self.rank));
        subtract_lower(self.a.rb_mut().get(part.clone(), part), x, y);
        self.rank = 0;
    }

    /// Updates a column that will not be needed again.
    fn settle_column(&mut self, rows: Range<usize>, j: usize) {
        self.update(rows, j..j + 1);
    }

    fn update(&mut self, rows: Range<usize>, columns: Range<usize>) {
        let x = self.x.get(rows.clone(), ..self.rank);
        let y = self.y.get(columns.clone(), ..self.rank);
        subtract_product(self.a.rb_mut().get(rows, columns), factor(x, false), factor(y, true));
    }

    fn reflect_column(&mut self, rows: Range<usize>, j: usize) -> (Vec<T>, T) {
        reflector_of(self.a.rb_mut().get(rows, ..).column(j))
    }

    fn read_adjoint_of_row(&self, i: usize, columns: Range<usize>, out: &mut [T]) {
        out.iter_mut().zip(columns.clone()).for_each(|(it, j)| *it = self.a[(i, j)].conjugated());
        let (x, y) = (self.x.get(i..i + 1, ..self.rank), self.y.get(columns, ..self.rank));
        subtract_product(MatMut::of_column(out), factor(y, false), factor(x, true));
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
        let ((a, conjugates), v) = (factor(self.a.rb(), adjoint), scaled(v, -tau));
        let (mut out, part) =
            (vec![T::zero(); rows.len()], (a.get(rows.clone(), columns.clone()), conjugates));
        subtract_product(MatMut::of_column(&mut out), part, factor(MatRef::of_column(&v), false));
        self.correct(&mut out, adjoint, [rows, columns], &scaled(&v, -T::one()));
        out
    }

    /// The same for a part on the diagonal, of which only the lower triangle is up to date.
    fn self_adjoint_times(&self, part: Range<usize>, v: &[T], tau: T) -> Vec<T> {
        let v = scaled(v, tau);
        let mut out = self_adjoint_times(self.a.rb().get(part.clone(), part.clone()), &v);
        self.correct(&mut out, false, [part.clone(), part], &v);
        out
    }

    /// Subtracts from a product with `v` what the gathered updates would have.
    fn correct(&self, out: &mut [T], adjoint: bool, [rows, columns]: [Range<usize>; 2], v: &[T]) {
        let (x, y) = if adjoint { (&self.y, &self.x) } else { (&self.x, &self.y) };
        let (x, y) = (x.get(rows, ..self.rank), y.get(columns, ..self.rank));
        let inner = product(factor(y, true), factor(MatRef::of_column(v), false));
        subtract_product(MatMut::of_column(out), factor(x, false), factor(inner.as_ref(), false));
    }
}

fn scaled<T: Scalar>(v: &[T], factor: T) -> Vec<T> {
    v.iter().map(|&entry| entry * factor).collect()
}
