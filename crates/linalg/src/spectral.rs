//! The eigenvalues of self-adjoint matrices, and singular values. The sign or phase of a vector,
//! which LAPACK leaves open, may differ from its.
//!
//! A large matrix is reduced in its own precision, and its vectors are multiplied in that too. A
//! small one, where that would gain little, and the band that either comes down to are worked on in
//! double precision.

use crate::band::{bidiagonal, tridiagonal};
use crate::condense::{Bidiagonal, MOST_EAGER, real_diagonal, to_bidiagonal, to_tridiagonal};
use crate::householder::lower_triangle;
use crate::item::{Item, NO_CONVERGENCE, NOT_FINITE};
use crate::matrix::{Mat, MatRef};
use crate::range::Scale;
use crate::reflector::{multiply, to_triangular};
use crate::{Plan, Scalar, Site};

/// The eigenvectors and ascending eigenvalues of a self-adjoint matrix.
pub fn syevd<T: Scalar>(site: &Site<'_>) -> Result<Plan, String> {
    let sizes = site.sizes::<T>("Tnn -> Tnn Rn I")?;
    let ([n], lower) = (sizes.of(['n']), site.letter("uplo", "LU")? == 'L');
    let wanted = site.letter("mode", "VN")? == 'V';
    match n > MOST_EAGER {
        true => sizes.plan(move |item| eigen_in::<T, T>(item, n, lower, wanted)),
        false => sizes.plan(move |item| eigen_in::<T, T::Double>(item, n, lower, wanted)),
    }
}

fn eigen_in<T: Scalar, Work: Scalar>(item: &mut Item<'_, '_>, n: usize, lower: bool, wanted: bool) {
    // Read backwards, the upper triangle is a lower one. LAPACK too reduces it from that end,
    // which matters to the small eigenvalues of a graded matrix.
    let given = item.view::<T>(0, n, n);
    let mut a: Mat<Work> =
        lower_triangle(if lower { given } else { given.reverse_rows_and_cols() });
    let Some(scale) = Scale::normalise(&mut a) else { return item.fail(NO_CONVERGENCE) };
    let Some((values, vectors)) = self_adjoint_eigen(a, wanted) else {
        return item.fail(NO_CONVERGENCE);
    };
    item.put_matrix::<T, _>(
        0,
        if lower { vectors.as_ref() } else { vectors.as_ref().reverse_rows() },
    );
    item.put(1, values.iter().map(|&value| T::Part::of(scale.restore(value))));
    item.put_info(0);
}

/// `A = U S Vᴴ`. The first result is workspace, and gets a copy of `A`.
pub fn gesdd<T: Scalar>(site: &Site<'_>) -> Result<Plan, String> {
    let mode = site.letter("mode", "ASN")?;
    let sizes = site.sizes::<T>(match mode {
        'A' => "Tmn -> Tmn Rk Tmm Tnn I",
        'S' => "Tmn -> Tmn Rk Tmk Tkn I",
        _ => "Tmn -> Tmn Rk Tmp Tqn I",
    })?;
    let [m, n, k] = sizes.of(['m', 'n', 'k']);
    let columns = (mode != 'N').then_some(if mode == 'A' { m.max(n) } else { k });
    match k > MOST_EAGER {
        true => sizes.plan(move |item| singular_in::<T, T>(item, m, n, columns)),
        false => sizes.plan(move |item| singular_in::<T, T::Double>(item, m, n, columns)),
    }
}

fn singular_in<T: Scalar, Work: Scalar>(
    item: &mut Item<'_, '_>,
    m: usize,
    n: usize,
    columns: Option<usize>,
) {
    let given = item.view::<T>(0, m, n);
    let mut a: Mat<Work> = if m < n { given.transpose() } else { given }.converted();
    let Some(scale) = Scale::normalise(&mut a) else { return item.fail(NOT_FINITE) };
    let Some((values, u, mut v)) = singular(a, columns) else {
        return item.fail(NO_CONVERGENCE);
    };
    v.elements_mut().iter_mut().for_each(|entry| *entry = entry.conjugated());
    let (left, right) = if m < n { (v, u) } else { (u, v) };
    item.copy::<T>(0, m, n);
    item.put(1, values.iter().map(|&value| T::Part::of(scale.restore(value))));
    item.put_matrix::<T, _>(2, left.as_ref());
    item.put_matrix::<T, _>(3, right.as_ref().transpose());
    item.put_info(0);
}

fn self_adjoint_eigen<T: Scalar>(mut a: Mat<T>, wanted: bool) -> Option<(Vec<f64>, Mat<T>)> {
    let taus = to_tridiagonal(a.as_mut());
    let stored = a.get(a.nrows().min(1).., ..);
    let mut values = real_diagonal(a.as_ref());
    let vectors = tridiagonal::eigen::<T::Part>(&mut values, &mut real_diagonal(stored), wanted)?;
    let mut vectors = vectors.as_ref().converted();
    if wanted {
        multiply(stored, &taus, vectors.as_mut(), false);
    }
    Some((values, vectors))
}

/// The values, the first `columns` of `U`, and `V`, of a matrix that is not wide. Without
/// `columns`, both are empty.
fn singular<T: Scalar>(
    mut a: Mat<T>,
    columns: Option<usize>,
) -> Option<(Vec<f64>, Mat<T>, Mat<T>)> {
    let (m, n) = (a.nrows(), a.ncols());
    if n == 0 {
        return Some((Vec::new(), Mat::identity(m, columns.unwrap_or(0)), Mat::empty()));
    }
    // Reflectors on one side cost less than on two, so a tall matrix is first made square.
    if m >= 2 * n {
        let mut taus = vec![T::zero(); n];
        to_triangular(a.as_mut(), &mut taus);
        let r = Mat::from_fn(n, n, |i, j| if i <= j { a[(i, j)] } else { T::zero() });
        let (values, u, v) = singular(r, columns.and(Some(n)))?;
        let u = columns.map_or_else(Mat::empty, |count| lift(u.as_ref(), &(a, taus), count));
        return Some((values, u, v));
    }
    let Bidiagonal { diagonal: mut values, mut above, left, right } = to_bidiagonal(a);
    let [u, v] = bidiagonal::singular::<T::Part>(&mut values, &mut above, columns.is_some())?;
    let Some(columns) = columns else { return Some((values, Mat::empty(), Mat::empty())) };
    let mut v = v.as_ref().converted();
    multiply(right.0.as_ref(), &right.1, v.as_mut(), false);
    Some((values, lift(u.as_ref(), &left, columns), v))
}

/// The first `columns` of `Q [u 0; 0 I]`, given the reflectors of `Q`.
fn lift<T: Scalar, U: Scalar>(
    u: MatRef<'_, U>,
    (stored, taus): &(Mat<T>, Vec<T>),
    columns: usize,
) -> Mat<T> {
    let mut lifted = Mat::identity(stored.nrows(), columns);
    lifted.get_mut(..u.nrows(), ..u.ncols()).copy_from(u);
    multiply(stored.as_ref(), taus, lifted.as_mut(), false);
    lifted
}
