//! Householder reflectors, in LAPACK's form.
//!
//! A reflector is `I - tau v vᴴ`, where `v` starts with a 1 that is not stored, and it leaves a
//! real number in the place of that 1.

use crate::matrix::{Mat, MatMut, MatRef};
use crate::product::{factor, product, subtract_product};
use crate::range::norm;
use crate::vector::{dot, subtract_multiple, wide};
use crate::{Scalar, parallel};

/// How many reflectors are applied at once.
const BLOCK: usize = 32;
/// Fewer reflectors than this, or fewer columns, do not repay forming a block.
const LEAST_BLOCKED: usize = 12;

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
        let (tail, divisor) = (&mut column[1..], head.re - beta);
        wide!(for i in 0..tail.len() {
            tail[i] = T::of(tail[i].widen().re / divisor)
        });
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
        let (mut panel, rest) = a.rb_mut().get(start.., start..).split_at_col(taus.len());
        for (j, tau) in taus.iter_mut().enumerate() {
            *tau = reduce_column(panel.rb_mut().get(j.., j..));
        }
        apply_block(panel.rb(), taus, rest, true);
    }
}

/// Reflects the first column of `a`, and applies that to the others.
pub fn reduce_column<T: Scalar>(a: MatMut<'_, T>) -> T {
    let (mut first, rest) = a.split_at_col(1);
    let tau = reflect(first.rb_mut().column(0));
    apply_block(first.rb(), &[tau], rest, true);
    tau
}

/// The first `columns` of the product of the reflectors below the diagonal of `stored`.
pub fn expand<T: Scalar>(stored: MatRef<'_, T>, taus: &[T], columns: usize) -> Mat<T> {
    let mut q = Mat::identity(stored.nrows(), columns);
    // A reflector leaves the earlier columns of the identity alone.
    let size = if columns < LEAST_BLOCKED { 1 } else { BLOCK };
    for (start, stored, taus) in blocks(stored, taus, size).rev() {
        apply_block(stored, taus, q.get_mut(start.., start..), false);
    }
    q
}

/// Multiplies the last rows of `c`, as many as `stored` has, by the product of its reflectors or by
/// the adjoint of that.
pub fn multiply<T: Scalar>(stored: MatRef<'_, T>, taus: &[T], c: MatMut<'_, T>, adjoint: bool) {
    let (skipped, columns) = (c.nrows() - stored.nrows(), c.ncols());
    let mut blocks = Vec::from_iter(
        blocks(stored, taus, BLOCK)
            .map(|(start, stored, taus)| (skipped + start, Block::of(stored, taus))),
    );
    if columns >= LEAST_BLOCKED {
        parallel::each(&mut blocks, |(_, block)| block.join(columns));
    }
    if !adjoint {
        blocks.reverse();
    }
    // Each thread takes its columns through all the blocks, so they stay in its cache.
    parallel::columns(c, stored.nrows() * taus.len() / 2, |_, mut c| {
        blocks.iter().for_each(|(start, block)| block.apply(c.rb_mut().get(*start.., ..), adjoint));
    });
}

/// The reflectors of `stored` in blocks, each with the row at which it starts.
fn blocks<'a, T: Scalar>(
    stored: MatRef<'a, T>,
    taus: &'a [T],
    size: usize,
) -> impl DoubleEndedIterator<Item = (usize, MatRef<'a, T>, &'a [T])> {
    taus.chunks(size).enumerate().map(move |(number, taus)| {
        let start = number * size;
        (start, stored.get(start.., start..start + taus.len()), taus)
    })
}

fn apply_block<T: Scalar>(stored: MatRef<'_, T>, taus: &[T], c: MatMut<'_, T>, adjoint: bool) {
    let (mut block, cost) = (Block::of(stored, taus), c.nrows() * taus.len());
    block.join(c.ncols());
    let cost = if block.joined.is_some() { cost / 2 } else { 2 * cost };
    parallel::columns(c, cost, |_, c| block.apply(c, adjoint));
}

/// Some reflectors in a row.
struct Block<'a, T> {
    stored: MatRef<'a, T>,
    taus: &'a [T],
    joined: Option<(Mat<T>, Mat<T>)>,
}

impl<'a, T: Scalar> Block<'a, T> {
    fn of(stored: MatRef<'a, T>, taus: &'a [T]) -> Self {
        Self { stored, taus, joined: None }
    }

    /// Makes them one, if so many columns repay that.
    fn join(&mut self, columns: usize) {
        self.joined =
            (self.taus.len().min(columns) >= LEAST_BLOCKED).then(|| as_one(self.stored, self.taus));
    }

    fn apply(&self, c: MatMut<'_, T>, adjoint: bool) {
        let Self { stored, taus, ref joined } = *self;
        if let Some((v, w)) = joined {
            let (x, y) = if adjoint { (v.as_ref(), w.as_ref()) } else { (w.as_ref(), v.as_ref()) };
            let inner = product(factor(y, true), factor(c.rb(), false));
            return subtract_product(c, factor(x, false), factor(inner.as_ref(), false));
        }
        for column in c.columns() {
            let order = (0..taus.len()).map(|j| if adjoint { j } else { taus.len() - 1 - j });
            for j in order.filter(|&j| !taus[j].is_zero()) {
                let (v, (head, tail)) = (&stored.column(j)[j + 1..], column[j..].split_at_mut(1));
                let overlap = (head[0] + dot(v, tail)) * taus[j].conjugated_if(adjoint);
                head[0] -= overlap;
                subtract_multiple(tail, v, overlap);
            }
        }
    }
}

/// The `v` and `w` for which the product of the reflectors is `I - w vᴴ`.
fn as_one<T: Scalar>(stored: MatRef<'_, T>, taus: &[T]) -> (Mat<T>, Mat<T>) {
    let mut v = Mat::zeros(stored.nrows(), taus.len());
    for j in 0..taus.len() {
        v[(j, j)] = T::one();
        v.column_mut(j)[j + 1..].copy_from_slice(&stored.column(j)[j + 1..]);
    }
    let overlaps = product(factor(v.as_ref(), true), factor(v.as_ref(), false));
    let mut t = Mat::zeros(taus.len(), taus.len());
    for (j, &tau) in taus.iter().enumerate() {
        t[(j, j)] = tau;
        for k in 0..j {
            let [earlier, own] = t.as_mut().two_columns(k, j);
            subtract_multiple(&mut own[..=k], earlier, overlaps[(k, j)] * tau);
        }
    }
    let w = product(factor(v.as_ref(), false), factor(t.as_ref(), false));
    (v, w)
}
