//! The factorisations that LAPACK stores as reflectors: QR, Hessenberg and tridiagonal.
//!
//! A reflector is `I - tau v vᴴ`, where `v` starts with a 1 that is not stored, and it leaves a
//! real number in the place of that 1. faer's reflectors differ in both scale and phase.

use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{ColMut, Mat, MatMut, MatRef};

use crate::call::require;
use crate::scalar::{factor, norm, product, subtract_product};
use crate::{Plan, Scalar, Site};

/// How many reflectors are applied at once.
const BLOCK: usize = 32;

/// `A = Q R`
pub fn geqrf<T: Scalar>(site: &Site<'_>) -> Result<Plan, String> {
    let sizes = site.sizes::<T>("Tmn -> Tmn Tk")?;
    let [m, n, k] = sizes.of(['m', 'n', 'k']);
    sizes.plan(move |item| {
        let mut a = item.matrix::<T>(0, m, n);
        let taus = item.result::<T>(1);
        for start in (0..k).step_by(BLOCK) {
            let taus = &mut taus[start..k.min(start + BLOCK)];
            let (mut panel, rest) = a.get_mut(start.., start..).split_at_col_mut(taus.len());
            for (j, tau) in taus.iter_mut().enumerate() {
                *tau = reduce_column(panel.rb_mut().get_mut(j.., j..));
            }
            if rest.ncols() > 0 {
                Reflectors::new(panel.rb(), taus).apply_left(rest, true);
            }
        }
        item.put_matrix::<T, T>(0, a.as_ref());
    })
}

/// `A P = Q R`, with the longest remaining column first. Columns whose entry in the second operand
/// is not zero go before all others. The second result numbers the columns of `A P` from 1.
pub fn geqp3<T: Scalar>(site: &Site<'_>) -> Result<Plan, String> {
    let sizes = site.sizes::<T>("Tmn In -> Tmn In Tk")?;
    let [m, n, k] = sizes.of(['m', 'n', 'k']);
    sizes.plan(move |item| {
        let (given, marks) = (item.view::<T>(0, m, n), item.elements::<i32>(1));
        let (mut order, mut fixed): (Vec<usize>, _) = ((0..n).collect(), 0);
        for j in (0..n).filter(|&j| marks[j] != 0) {
            order.swap(fixed, j);
            fixed += 1;
        }
        let mut a = Mat::from_fn(m, n, |i, j| given[(i, order[j])]);
        for j in 0..k {
            if j >= fixed {
                let lengths = (j..n).map(|column| (column, norm(a.get(j.., column))));
                let (longest, _) = lengths.fold((j, 0.0), |a, b| if b.1 > a.1 { b } else { a });
                order.swap(j, longest);
                faer::perm::swap_cols_idx(a.as_mut(), j, longest);
            }
            item.result::<T>(2)[j] = reduce_column(a.get_mut(j.., j..));
        }
        item.put_matrix::<T, T>(0, a.as_ref());
        item.put(1, order.iter().map(|&column| column as i32 + 1));
    })
}

/// The first columns of `Q`, from its reflectors.
pub fn orgqr<T: Scalar>(site: &Site<'_>) -> Result<Plan, String> {
    let sizes = site.sizes::<T>("Tmn Tr -> Tmn")?;
    let [m, n, r] = sizes.of(['m', 'n', 'r']);
    require(r <= n && n <= m, "it needs reflectors <= columns <= rows")?;
    sizes.plan(move |item| {
        let q = expand(item.view::<T>(0, m, n), item.elements(1), n);
        item.put_matrix::<T, T>(0, q.as_ref());
    })
}

/// Multiplies the third operand by `Q` or `Qᴴ`, on the left or on the right.
pub fn ormqr<T: Scalar>(site: &Site<'_>) -> Result<Plan, String> {
    let (left, adjoint) = (site.integer("left")? != 0, site.integer("transpose")? != 0);
    let sizes = site.sizes::<T>(if left { "Tmq Tr Tmn -> Tmn" } else { "Tnq Tr Tmn -> Tmn" })?;
    let [m, n, q, r] = sizes.of(['m', 'n', 'q', 'r']);
    let order = if left { m } else { n };
    require(r <= q.min(order), "there are more scales than reflectors")?;
    sizes.plan(move |item| {
        let (stored, taus) = (item.view::<T>(0, order, q), item.elements::<T>(1));
        let mut c = item.matrix::<T>(2, m, n);
        let mut blocks: Vec<_> = blocks(stored, taus).collect();
        if left != adjoint {
            blocks.reverse();
        }
        for (start, block) in blocks {
            match left {
                true => block.apply_left(c.get_mut(start.., ..), adjoint),
                false => block.apply_right(c.get_mut(.., start..), adjoint),
            }
        }
        item.put_matrix::<T, T>(0, c.as_ref());
    })
}

/// `A = Q H Qᴴ`, for a matrix that is already triangular outside the rows `low` to `high`.
pub fn gehrd<T: Scalar>(site: &Site<'_>) -> Result<Plan, String> {
    let sizes = site.sizes::<T>("Tnn -> Tnn Tl I")?;
    let ([n], low, high) = (sizes.of(['n']), site.integer("low")?, site.integer("high")?);
    let in_order = 1 <= low && low <= high && high <= n as i64;
    require(in_order || (n, low, high) == (0, 1, 0), "it needs 1 <= low <= high <= the order")?;
    sizes.plan(move |item| {
        let mut a = item.matrix::<T>(0, n, n);
        item.put(1, to_hessenberg(a.as_mut(), low as usize - 1, high as usize));
        item.put_matrix::<T, T>(0, a.as_ref());
        item.put_info(0);
    })
}

/// `A = Q T Qᴴ` for a self-adjoint matrix, of which only the triangle `uplo` is read and written.
pub fn sytrd<T: Scalar>(site: &Site<'_>) -> Result<Plan, String> {
    let sizes = site.sizes::<T>("Tnn -> Tnn Rn Rl Tl I")?;
    let ([n, l], lower) = (sizes.of(['n', 'l']), site.letter("uplo", "LU")? == 'L');
    sizes.plan(move |item| {
        // Read backwards, the upper triangle is a lower one, and so is its factorisation.
        let given = item.view::<T>(0, n, n);
        let given = if lower { given } else { given.reverse_rows_and_cols() };
        let mut a = self_adjoint::<T, T>(given);
        let mut taus = to_hessenberg(a.as_mut(), 0, n);
        (0..n).for_each(|j| (0..j).for_each(|i| a[(i, j)] = given[(i, j)]));
        (0..n).for_each(|j| a[(j, j)] = T::of(a[(j, j)].widen().re));
        let a = if lower { a.as_ref() } else { a.reverse_rows_and_cols() };
        if !lower {
            taus.reverse();
        }
        item.put_matrix::<T, T>(0, a);
        item.put::<T::Part>(1, (0..n).map(|j| a[(j, j)].cast()));
        item.put::<T::Part>(
            2,
            (0..l).map(|j| a[if lower { (j + 1, j) } else { (j, j + 1) }].cast()),
        );
        item.put(3, taus);
        item.put_info(0);
    })
}

/// The self-adjoint matrix whose lower triangle `given` holds.
pub fn self_adjoint<T: Scalar, U: Scalar>(given: MatRef<'_, T>) -> Mat<U> {
    Mat::from_fn(given.nrows(), given.ncols(), |i, j| match i.cmp(&j) {
        std::cmp::Ordering::Greater => given[(i, j)].cast(),
        std::cmp::Ordering::Equal => U::of(given[(i, j)].widen().re),
        std::cmp::Ordering::Less => given[(j, i)].conjugated().cast(),
    })
}

/// Reduces the rows and columns `start..end`, and returns a `tau` for each column but the last.
pub fn to_hessenberg<T: Scalar>(mut a: MatMut<'_, T>, start: usize, end: usize) -> Vec<T> {
    let mut taus = vec![T::zero(); a.nrows().saturating_sub(1)];
    for j in start..end.saturating_sub(1) {
        taus[j] = reflect(a.rb_mut().get_mut(j + 1..end, j));
        let reflector = Reflectors::new(a.rb().get(j + 1..end, j..j + 1), &taus[j..=j]);
        reflector.apply_right(a.rb_mut().get_mut(..end, j + 1..end), false);
        reflector.apply_left(a.rb_mut().get_mut(j + 1..end, j + 1..), true);
    }
    taus
}

/// The first `columns` of the product of the reflectors below the diagonal of `stored`.
pub fn expand<T: Scalar>(stored: MatRef<'_, T>, taus: &[T], columns: usize) -> Mat<T> {
    let mut q = Mat::identity(stored.nrows(), columns);
    for (start, block) in blocks(stored, taus).rev() {
        block.apply_left(q.get_mut(start.., start..), false);
    }
    q
}

/// Replaces `column` by the reflector whose adjoint clears all but its head, and returns `tau`.
pub fn reflect<T: Scalar>(mut column: ColMut<'_, T>) -> T {
    let (head, tail) = (column[0].widen(), norm(column.rb().get(1..)));
    if tail == 0.0 && head.im == 0.0 {
        return T::zero();
    }
    let beta = -head.norm().hypot(tail).copysign(head.re);
    let divisor = T::narrow(head - beta);
    column.rb_mut().iter_mut().for_each(|it| *it = it.over(divisor));
    column[0] = T::of(beta);
    T::narrow((beta - head) / beta)
}

/// Reflects the first column of `a`, and applies that to the others.
fn reduce_column<T: Scalar>(a: MatMut<'_, T>) -> T {
    let (mut first, rest) = a.split_at_col_mut(1);
    let tau = reflect(first.rb_mut().col_mut(0));
    if rest.ncols() > 0 && !tau.is_zero() {
        Reflectors::new(first.rb(), &[tau]).apply_left(rest, true);
    }
    tau
}

/// The reflectors of `stored` in blocks, each with the row at which it starts.
fn blocks<'a, T: Scalar>(
    stored: MatRef<'a, T>,
    taus: &'a [T],
) -> impl DoubleEndedIterator<Item = (usize, Reflectors<T>)> {
    taus.chunks(BLOCK).enumerate().map(move |(number, taus)| {
        let start = number * BLOCK;
        (start, Reflectors::new(stored.get(start.., start..start + taus.len()), taus))
    })
}

/// A product of reflectors, as `I - w vᴴ`.
struct Reflectors<T> {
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
            this.col_mut(0).iter_mut().for_each(|it| *it *= tau);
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

    fn apply_left(&self, c: MatMut<'_, T>, adjoint: bool) {
        let (x, y) = self.sides(adjoint);
        let inner = product(factor(y, true), factor(c.rb(), false));
        subtract_product(c, factor(x, false), factor(inner.as_ref(), false));
    }

    fn apply_right(&self, c: MatMut<'_, T>, adjoint: bool) {
        let (x, y) = self.sides(adjoint);
        let inner = product(factor(c.rb(), false), factor(x, false));
        subtract_product(c, factor(inner.as_ref(), false), factor(y, true));
    }
}
