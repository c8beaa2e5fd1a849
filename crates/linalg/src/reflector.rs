//! Householder reflectors, in LAPACK's form.
//!
//! A reflector is `I - tau v vᴴ`, where `v` starts with a 1 that is not stored, and it leaves a
//! real number in the place of that 1. faer's reflectors differ in both scale and phase.

use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Mat, MatMut, MatRef};

use crate::Scalar;
use crate::range::norm;
use crate::scalar::{column_of, factor, product, subtract_product};

/// How many reflectors are applied at once.
const BLOCK: usize = 32;

/// Replaces `column` by the reflector whose adjoint clears all but its head, and returns `tau`.
pub fn reflect<T: Scalar>(column: &mut [T]) -> T {
    if column[0].widen().im == 0.0 && column[1..].iter().all(T::is_zero) {
        return T::zero();
    }
    // The reflector is unitary only if `tau` and `v` agree to the last digit. Subnormal numbers,
    // to which the rest of a matrix of low rank decays, lack those digits. So both are computed
    // in double precision and in the middle of its range.
    let mut length = norm(column);
    let mut scale = 1.0;
    if !(1e-150..1e150).contains(&length) {
        scale = 2f64.powi(if length < 1.0 { 600 } else { -600 });
        column.iter_mut().for_each(|entry| *entry = entry.times(scale));
        length = norm(column);
    }
    let head = column[0].widen();
    let beta = -length.copysign(head.re);
    if T::IS_REAL {
        column[1..]
            .iter_mut()
            .for_each(|entry| *entry = T::of(entry.widen().re / (head.re - beta)));
    } else {
        let inverse = (head - beta).inv();
        column[1..].iter_mut().for_each(|entry| *entry = T::narrow(entry.widen() * inverse));
    }
    column[0] = T::of(beta / scale);
    T::narrow((beta - head) / beta)
}

/// Replaces `a` by the `R` of `A = Q R` and, below it, the reflectors of `Q`.
pub fn to_triangular<T: Scalar>(mut a: MatMut<'_, T>, taus: &mut [T]) {
    for (number, taus) in taus.chunks_mut(BLOCK).enumerate() {
        let start = number * BLOCK;
        let (mut panel, rest) = a.rb_mut().get_mut(start.., start..).split_at_col_mut(taus.len());
        for (j, tau) in taus.iter_mut().enumerate() {
            *tau = reduce_column(panel.rb_mut().get_mut(j.., j..));
        }
        if rest.ncols() > 0 {
            Reflectors::new(panel.rb(), taus).apply_left(rest, true);
        }
    }
}

/// Reflects the first column of `a`, and applies that to the others.
pub fn reduce_column<T: Scalar>(a: MatMut<'_, T>) -> T {
    let (mut first, rest) = a.split_at_col_mut(1);
    let tau = reflect(column_of(first.rb_mut().col_mut(0)));
    if rest.ncols() > 0 && !tau.is_zero() {
        Reflectors::new(first.rb(), &[tau]).apply_left(rest, true);
    }
    tau
}

/// The first `columns` of the product of the reflectors below the diagonal of `stored`.
pub fn expand<T: Scalar>(stored: MatRef<'_, T>, taus: &[T], columns: usize) -> Mat<T> {
    let mut q = Mat::identity(stored.nrows(), columns);
    for (start, block) in blocks(stored, taus).rev() {
        block.apply_left(q.get_mut(start.., start..), false);
    }
    q
}

/// Multiplies the last rows of `c`, as many as `stored` has, by the product of its reflectors.
pub fn multiply<T: Scalar>(stored: MatRef<'_, T>, taus: &[T], c: &mut Mat<T>) {
    let skipped = c.nrows() - stored.nrows();
    for (start, block) in blocks(stored, taus).rev() {
        block.apply_left(c.get_mut(skipped + start.., ..), false);
    }
}

/// The reflectors of `stored` in blocks, each with the row at which it starts.
pub fn blocks<'a, T: Scalar>(
    stored: MatRef<'a, T>,
    taus: &'a [T],
) -> impl DoubleEndedIterator<Item = (usize, Reflectors<T>)> {
    taus.chunks(BLOCK).enumerate().map(move |(number, taus)| {
        let start = number * BLOCK;
        (start, Reflectors::new(stored.get(start.., start..start + taus.len()), taus))
    })
}

/// A product of reflectors, as `I - w vᴴ`.
pub struct Reflectors<T> {
    v: Mat<T>,
    w: Mat<T>,
}

impl<T: Scalar> Reflectors<T> {
    fn new(stored: MatRef<'_, T>, taus: &[T]) -> Self {
        let v = Mat::from_fn(stored.nrows(), taus.len(), |i, j| match i.cmp(&j) {
            std::cmp::Ordering::Greater => stored[(i, j)],
            std::cmp::Ordering::Equal => T::one(),
            std::cmp::Ordering::Less => T::zero(),
        });
        let mut w = v.clone();
        for (j, &tau) in taus.iter().enumerate() {
            let (before, mut this) = w.get_mut(.., ..j + 1).split_at_col_mut(j);
            if j > 0 {
                let overlap =
                    product(factor(v.get(.., ..j), true), factor(v.get(.., j..j + 1), false));
                let overlap = factor(overlap.as_ref(), false);
                subtract_product(this.rb_mut(), factor(before.rb(), false), overlap);
            }
            this.col_mut(0).iter_mut().for_each(|entry| *entry *= tau);
        }
        Self { v, w }
    }

    /// The `x` and `y` for which the product, or its adjoint, is `I - x yᴴ`.
    fn sides(&self, adjoint: bool) -> (MatRef<'_, T>, MatRef<'_, T>) {
        if adjoint {
            (self.v.as_ref(), self.w.as_ref())
        } else {
            (self.w.as_ref(), self.v.as_ref())
        }
    }

    pub fn apply_left(&self, c: MatMut<'_, T>, adjoint: bool) {
        let (x, y) = self.sides(adjoint);
        let inner = product(factor(y, true), factor(c.rb(), false));
        subtract_product(c, factor(x, false), factor(inner.as_ref(), false));
    }

    pub fn apply_right(&self, c: MatMut<'_, T>, adjoint: bool) {
        let (x, y) = self.sides(adjoint);
        let inner = product(factor(c.rb(), false), factor(x, false));
        subtract_product(c, factor(inner.as_ref(), false), factor(y, true));
    }
}
