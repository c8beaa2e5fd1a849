//! The factorisations that LAPACK stores as reflectors: QR, Hessenberg and tridiagonal.

use crate::call::require;
use crate::condense::{to_hessenberg, to_tridiagonal};
use crate::matrix::{Mat, MatRef};
use crate::range::norm;
use crate::reflector::{expand, multiply, reduce_column, to_triangular};
use crate::{Plan, Scalar, Site};

/// `A = Q R`
pub fn geqrf<T: Scalar>(site: &Site<'_>) -> Result<Plan, String> {
    let sizes = site.sizes::<T>("Tmn -> Tmn Tk")?;
    let [m, n] = sizes.of(['m', 'n']);
    sizes.plan(move |item| {
        let mut taus = vec![T::zero(); m.min(n)];
        to_triangular(item.copy::<T>(0, m, n), &mut taus);
        item.put(1, taus);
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
                let lengths = (j..n).map(|column| (column, norm(&a.column(column)[j..])));
                let (longest, _) = lengths.fold((j, 0.0), |a, b| if b.1 > a.1 { b } else { a });
                order.swap(j, longest);
                if longest != j {
                    let [one, other] = a.as_mut().two_columns(j, longest);
                    one.swap_with_slice(other);
                }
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
        if left {
            return multiply(stored, taus, item.copy::<T>(2, m, n), adjoint);
        }
        // `C Q` is the adjoint of `Qᴴ Cᴴ`.
        let given = item.view::<T>(2, m, n);
        let mut c = Mat::from_fn(n, m, |i, j| given[(j, i)].conjugated());
        multiply(stored, taus, c.as_mut(), !adjoint);
        c.elements_mut().iter_mut().for_each(|entry| *entry = entry.conjugated());
        item.put_matrix::<T, T>(0, c.as_ref().transpose());
    })
}

/// `A = Q H Qᴴ`, for a matrix that is already triangular outside the rows `low` to `high`.
pub fn gehrd<T: Scalar>(site: &Site<'_>) -> Result<Plan, String> {
    let sizes = site.sizes::<T>("Tnn -> Tnn Tl I")?;
    let ([n], low, high) = (sizes.of(['n']), site.integer("low")?, site.integer("high")?);
    let in_order = 1 <= low && low <= high && high <= n as i64;
    require(in_order || (n, low, high) == (0, 1, 0), "it needs 1 <= low <= high <= the order")?;
    sizes.plan(move |item| {
        let taus = to_hessenberg(item.copy::<T>(0, n, n), low as usize - 1, high as usize);
        item.put(1, taus);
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
        let mut a = lower_triangle::<T, T>(given);
        let mut taus = to_tridiagonal(a.as_mut());
        (0..n).for_each(|j| (0..j).for_each(|i| a[(i, j)] = given[(i, j)]));
        (0..n).for_each(|j| a[(j, j)] = T::of(a[(j, j)].widen().re));
        let a = if lower { a.as_ref() } else { a.as_ref().reverse_rows_and_cols() };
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

/// All that counts of a self-adjoint matrix, with zeros above it.
pub fn lower_triangle<T: Scalar, U: Scalar>(given: MatRef<'_, T>) -> Mat<U> {
    Mat::from_fn(given.nrows(), given.ncols(), |i, j| match i.cmp(&j) {
        std::cmp::Ordering::Greater => given[(i, j)].cast(),
        std::cmp::Ordering::Equal => given[(i, j)].real().cast(),
        std::cmp::Ordering::Less => U::zero(),
    })
}
