//! Eigenvalues and singular values.
//!
//! They are computed in double precision whatever the type of the call, which halves the code that
//! faer generates. The sign or phase of a vector, which LAPACK leaves open, may differ from its.

use faer::diag::Diag;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::{self, ComputeEigenvectors};
use faer::linalg::svd::{self, ComputeSvdVectors};
use faer::{Mat, MatMut, MatRef, Par, c64};

use crate::householder::self_adjoint;
use crate::item::converted;
use crate::scalar::norm;
use crate::{Plan, Scalar, Site};

/// The `info` of a matrix that is not finite, as `gesdd` and `geev` report it.
pub const NOT_FINITE: i32 = -4;
pub const NO_CONVERGENCE: i32 = 1;

/// The eigenvectors and ascending eigenvalues of a self-adjoint matrix.
pub fn syevd<T: Scalar>(site: &Site<'_>) -> Result<Plan, String> {
    let sizes = site.sizes::<T>("Tnn -> Tnn Rn I")?;
    let ([n], lower) = (sizes.of(['n']), site.letter("uplo", "LU")? == 'L');
    let wanted = site.letter("mode", "VN")? == 'V';
    sizes.plan(move |item| {
        let given = item.view::<T>(0, n, n);
        let mut a: Mat<T::Double> = match lower {
            true => self_adjoint(given),
            false => converted(self_adjoint::<T, T::Double>(given.transpose()).transpose()),
        };
        let Some(scale) = normalise(a.as_mut()) else { return item.fail(NO_CONVERGENCE) };
        let Some((values, vectors)) = self_adjoint_eigen(a.as_ref(), wanted) else {
            return item.fail(NO_CONVERGENCE);
        };
        item.put_matrix::<T, _>(0, vectors.as_ref());
        item.put(1, (0..n).map(|j| T::Part::of(values[j].widen().re * scale)));
        item.put_info(0);
    })
}

/// `A = U S Vᴴ`. The first result is workspace, and gets a copy of `A`.
pub fn gesdd<T: Scalar>(site: &Site<'_>) -> Result<Plan, String> {
    let (signature, vectors) = match site.letter("mode", "ASN")? {
        'A' => ("Tmn -> Tmn Rk Tmm Tnn I", ComputeSvdVectors::Full),
        'S' => ("Tmn -> Tmn Rk Tmk Tkn I", ComputeSvdVectors::Thin),
        _ => ("Tmn -> Tmn Rk Tmp Tqn I", ComputeSvdVectors::No),
    };
    let sizes = site.sizes::<T>(signature)?;
    let [m, n, k] = sizes.of(['m', 'n', 'k']);
    sizes.plan(move |item| {
        let mut a: Mat<T::Double> = converted(item.view::<T>(0, m, n));
        let Some(scale) = normalise(a.as_mut()) else { return item.fail(NOT_FINITE) };
        let Some((values, u, mut v)) = singular(a.as_ref(), vectors) else {
            return item.fail(NO_CONVERGENCE);
        };
        v.col_iter_mut().flat_map(|it| it.iter_mut()).for_each(|it| *it = it.conjugated());
        item.put(0, item.elements::<T>(0).iter().copied());
        item.put(1, (0..k).map(|j| T::Part::of(values[j].widen().re * scale)));
        item.put_matrix::<T, _>(2, u.as_ref());
        item.put_matrix::<T, _>(3, v.transpose());
        item.put_info(0);
    })
}

/// The eigenvalues, and the left and right eigenvectors, of any square matrix. Each vector has
/// length 1 and a real largest component. A real call returns the values' parts separately.
pub fn geev<T: Scalar>(site: &Site<'_>) -> Result<Plan, String> {
    let signature = if T::IS_REAL { "Tnn -> Rn Rn Cnn Cnn I" } else { "Tnn -> Cn Cnn Cnn I" };
    let sizes = site.sizes::<T>(signature)?;
    let [n] = sizes.of(['n']);
    let wanted = [site.letter("compute_left", "VN")?, site.letter("compute_right", "VN")?];
    sizes.plan(move |item| {
        let mut a: Mat<T::Double> = converted(item.view::<T>(0, n, n));
        // Balancing can shrink a matrix by any factor, so it comes first.
        let scales = balance(&mut a);
        let Some(scale) = normalise(a.as_mut()) else { return item.fail(NOT_FINITE) };
        let Some((values, [mut left, mut right])) =
            Eigen::of_matrix(&a, wanted.map(|it| it == 'V'))
        else {
            return item.fail(NO_CONVERGENCE);
        };
        standardise(&mut left, |row| scales[row].recip());
        standardise(&mut right, |row| scales[row]);
        if !(left.is_all_finite() && right.is_all_finite()) {
            return item.fail(NO_CONVERGENCE);
        }
        let first = put_eigenvalues::<T>(item, 0, values.iter().map(|it| it * scale));
        item.put_matrix::<T::Pair, _>(first, left.as_ref());
        item.put_matrix::<T::Pair, _>(first + 1, right.as_ref());
        item.put_info(0);
    })
}

/// Fills one complex result or two real ones, and returns the number of the next.
pub fn put_eigenvalues<T: Scalar>(
    item: &mut crate::Item<'_, '_>,
    result: usize,
    values: impl Iterator<Item = c64> + Clone,
) -> usize {
    item.put(result, values.clone().map(T::narrow));
    if T::IS_REAL {
        item.put(result + 1, values.map(|it| T::of(it.im)));
    }
    result + 1 + usize::from(T::IS_REAL)
}

/// Divides `a` by a power of two near its largest element, so that no square overflows or
/// vanishes, and returns that power. Fails if an element is not finite.
pub fn normalise<T: Scalar>(mut a: MatMut<'_, T>) -> Option<f64> {
    let mut largest = 0f64;
    for value in a.as_ref().col_iter().flat_map(|it| it.iter()).map(|it| it.widen()) {
        largest = value.is_finite().then(|| largest.max(value.re.abs()).max(value.im.abs()))?;
    }
    let exponent = if largest == 0.0 { 0 } else { (largest.log2() as i32).clamp(-1000, 1000) };
    let factor = T::of(2f64.powi(-exponent));
    a.as_mut().col_iter_mut().flat_map(|it| it.iter_mut()).for_each(|it| *it *= factor);
    Some(2f64.powi(exponent))
}

/// Replaces `a` by `D⁻¹ a D`, whose rows are about as long as its columns and whose eigenvalues
/// therefore suffer less from rounding. Returns the diagonal of `D`, which is powers of two.
fn balance<T: Scalar>(a: &mut Mat<T>) -> Vec<f64> {
    /// Each pass shrinks the matrix, and a few are the rule.
    const MOST_PASSES: usize = 64;
    let mut scales = vec![1.0; a.nrows()];
    for _ in 0..MOST_PASSES {
        let mut changed = false;
        for (j, scale) in scales.iter_mut().enumerate() {
            let (column, row) = (norm(a.col(j)), norm(a.row(j).transpose()));
            let factor = ((row / column).log2() / 2.0).round().exp2();
            let is_safe = (1e-100..1e100).contains(&(*scale * factor));
            if is_safe && column * factor + row / factor < 0.95 * (column + row) {
                a.col_mut(j).iter_mut().for_each(|it| *it *= T::of(factor));
                a.row_mut(j).iter_mut().for_each(|it| *it *= T::of(factor.recip()));
                *scale *= factor;
                changed = true;
            }
        }
        if !changed {
            break;
        }
    }
    scales
}

/// Scales each row, and then gives each column length 1 and a real largest component.
fn standardise(vectors: &mut Mat<c64>, scale: impl Fn(usize) -> f64) {
    for mut vector in vectors.col_iter_mut() {
        vector.as_mut().iter_mut().enumerate().for_each(|(row, it)| *it *= scale(row));
        let length = norm(vector.as_ref());
        vector.as_mut().iter_mut().for_each(|it| *it /= length);
        let by_size =
            |&a: &usize, &b: &usize| vector[a].norm_sqr().total_cmp(&vector[b].norm_sqr());
        let Some(largest) = (0..vector.nrows()).max_by(by_size) else { return };
        if vector[largest].im != 0.0 {
            let phase = vector[largest].conj() / vector[largest].norm();
            vector.as_mut().iter_mut().for_each(|it| *it *= phase);
            vector[largest].im = 0.0;
        }
    }
}

/// Room for `count` vectors of `rows` elements if they are `wanted`, and otherwise for none.
fn room<T: Scalar>(wanted: bool, rows: usize, count: usize) -> Mat<T> {
    Mat::identity(rows, if wanted { count } else { 0 })
}

fn unless_empty<T>(vectors: &mut Mat<T>) -> Option<MatMut<'_, T>> {
    (vectors.ncols() > 0).then(|| vectors.as_mut())
}

fn computes(wanted: bool) -> ComputeEigenvectors {
    if wanted { ComputeEigenvectors::Yes } else { ComputeEigenvectors::No }
}

fn self_adjoint_eigen<T: Scalar>(a: MatRef<'_, T>, wanted: bool) -> Option<(Diag<T>, Mat<T>)> {
    let n = a.nrows();
    let (mut values, mut vectors) = (Diag::zeros(n), room(wanted, n, n));
    if n > 0 {
        let needs =
            evd::self_adjoint_evd_scratch::<T>(n, computes(wanted), Par::Seq, Default::default());
        let (memory, u) = (&mut MemBuffer::new(needs), unless_empty(&mut vectors));
        let stack = MemStack::new(memory);
        evd::self_adjoint_evd(a, values.as_mut(), u, Par::Seq, stack, Default::default()).ok()?;
    }
    Some((values, vectors))
}

fn singular<T: Scalar>(
    a: MatRef<'_, T>,
    vectors: ComputeSvdVectors,
) -> Option<(Diag<T>, Mat<T>, Mat<T>)> {
    let (m, n) = a.shape();
    let (wanted, full) = (vectors != ComputeSvdVectors::No, vectors == ComputeSvdVectors::Full);
    let [mut u, mut v] = [m, n].map(|rows| room(wanted, rows, if full { rows } else { m.min(n) }));
    let mut values = Diag::zeros(m.min(n));
    if m.min(n) > 0 {
        let needs = svd::svd_scratch::<T>(m, n, vectors, vectors, Par::Seq, Default::default());
        let (memory, u, v) =
            (&mut MemBuffer::new(needs), unless_empty(&mut u), unless_empty(&mut v));
        let stack = MemStack::new(memory);
        svd::svd(a, values.as_mut(), u, v, Par::Seq, stack, Default::default()).ok()?;
    }
    Some((values, u, v))
}

/// The eigenvalues, and the left and the right eigenvectors.
type Spectrum = (Vec<c64>, [Mat<c64>; 2]);

/// faer has one routine for real matrices and another for complex ones.
pub trait Eigen: Sized {
    fn of_matrix(a: &Mat<Self>, wanted: [bool; 2]) -> Option<Spectrum>;
}

fn eigen_memory<T: Scalar>(n: usize, wanted: [bool; 2]) -> MemBuffer {
    let [left, right] = wanted.map(computes);
    MemBuffer::new(evd::evd_scratch::<T>(n, left, right, Par::Seq, Default::default()))
}

impl Eigen for c64 {
    fn of_matrix(a: &Mat<c64>, wanted: [bool; 2]) -> Option<Spectrum> {
        let n = a.nrows();
        let (mut values, mut vectors) = (Diag::zeros(n), wanted.map(|it| room(it, n, n)));
        let [left, right] = vectors.each_mut().map(unless_empty);
        let memory = &mut eigen_memory::<c64>(n, wanted);
        let (s, stack) = (values.as_mut(), MemStack::new(memory));
        evd::evd_cplx(a.as_ref(), s, left, right, Par::Seq, stack, Default::default()).ok()?;
        Some(((0..n).map(|j| values[j]).collect(), vectors))
    }
}

impl Eigen for f64 {
    fn of_matrix(a: &Mat<f64>, wanted: [bool; 2]) -> Option<Spectrum> {
        let n = a.nrows();
        let (mut re, mut im) = (Diag::zeros(n), Diag::zeros(n));
        let mut packed = wanted.map(|it| room(it, n, n));
        let [left, right] = packed.each_mut().map(unless_empty);
        let memory = &mut eigen_memory::<f64>(n, wanted);
        let (s, t, stack) = (re.as_mut(), im.as_mut(), MemStack::new(memory));
        evd::evd_real(a.as_ref(), s, t, left, right, Par::Seq, stack, Default::default()).ok()?;

        // Two neighbouring columns hold the real and the imaginary part of a conjugate pair.
        let mut vectors: [Mat<c64>; 2] = packed.each_ref().map(|it| converted(it.as_ref()));
        let mut pairs = (0..n).filter(|&j| im[j] != 0.0);
        while let (Some(first), Some(second)) = (pairs.next(), pairs.next()) {
            for vectors in vectors.iter_mut().filter(|it| it.ncols() > 0) {
                for row in 0..n {
                    let value = c64::new(vectors[(row, first)].re, vectors[(row, second)].re);
                    [vectors[(row, first)], vectors[(row, second)]] = [value, value.conj()];
                }
            }
        }
        Some(((0..n).map(|j| c64::new(re[j], im[j])).collect(), vectors))
    }
}
