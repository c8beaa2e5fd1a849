//! The Schur form and the eigenvectors of any square matrix: `gees` and `geev`.

mod balance;
mod multishift;
mod schur;
mod vectors;

use self::balance::{equalise, isolate};
use self::schur::Schur;
use crate::item::{Item, NO_CONVERGENCE, NOT_FINITE};
use crate::matrix::Mat;
use crate::range::{Scale, make_unit};
use crate::scalar::c64;
use crate::{Plan, Scalar, Site};

/// `A = Z T Zᴴ`. `T` is triangular, except that a real one has a block with an equal diagonal for
/// each pair of complex eigenvalues. They are not sorted, so the count of those selected is 0.
pub fn gees<T: Scalar>(site: &Site<'_>) -> Result<Plan, String> {
    let signature = if T::IS_REAL { "Tnn -> Tnn Tnn Tn Tn I I" } else { "Tnn -> Tnn Tnn Tn I I" };
    let sizes = site.sizes::<T>(signature)?;
    let [n] = sizes.of(['n']);
    site.letter("mode", "VN").and(site.letter("sort", "N"))?;
    sizes.plan(move |item| {
        let mut a: Mat<T::Double> = item.view::<T>(0, n, n).converted();
        let Some(scale) = Scale::normalise(&mut a) else { return item.fail(NOT_FINITE) };
        let (places, _) = isolate(&mut a);
        let Some(schur) = Schur::of(a, true) else { return item.fail(NO_CONVERGENCE) };
        let t = Mat::from_fn(n, n, |i, j| scale.restore(schur.t[(i, j)]));
        item.put_matrix::<T, _>(0, t.as_ref());
        item.put_matrix::<T, _>(1, Mat::from_fn(n, n, |i, j| schur.z[(places[i], j)]).as_ref());
        let selected = put_eigenvalues::<T>(item, 2, &eigenvalues(&schur, scale));
        item.put(selected, [0]);
        item.put_info(0);
    })
}

/// The eigenvalues, and the left and right eigenvectors. Each vector has length 1 and a real
/// largest component. A real call returns the values' parts separately.
pub fn geev<T: Scalar>(site: &Site<'_>) -> Result<Plan, String> {
    let signature = if T::IS_REAL { "Tnn -> Rn Rn Cnn Cnn I" } else { "Tnn -> Cn Cnn Cnn I" };
    let sizes = site.sizes::<T>(signature)?;
    let [n] = sizes.of(['n']);
    let wanted = [site.letter("compute_left", "VN")?, site.letter("compute_right", "VN")?];
    sizes.plan(move |item| {
        let a: Mat<T::Double> = item.view::<T>(0, n, n).converted();
        match spectrum(a, wanted.map(|job| job == 'V'), T::EPSILON) {
            Err(info) => item.fail(info),
            Ok((values, [left, right])) => {
                let next = put_eigenvalues::<T>(item, 0, &values);
                item.put_matrix::<T::Pair, _>(next, left.as_ref());
                item.put_matrix::<T::Pair, _>(next + 1, right.as_ref());
                item.put_info(0);
            }
        }
    })
}

/// The eigenvalues, and those of the left and the right vectors that are `wanted`; or an `info`.
fn spectrum<T: Scalar>(
    mut a: Mat<T>,
    wanted: [bool; 2],
    epsilon: f64,
) -> Result<(Vec<c64>, [Mat<c64>; 2]), i32> {
    let (n, (places, coupled)) = (a.nrows(), isolate(&mut a));
    // Balancing can shrink a matrix by any factor, so it comes first.
    let mut balanced = a.clone();
    let scales = equalise(&mut balanced, coupled);
    let scale = Scale::normalise(&mut balanced).ok_or(NOT_FINITE)?;
    let schur = Schur::of(balanced, wanted.contains(&true)).ok_or(NO_CONVERGENCE)?;
    let values = eigenvalues(&schur, scale);

    let mut sides = [Mat::empty(), Mat::empty()];
    for (side, is_left) in [(0, true), (1, false)].into_iter().filter(|side| wanted[side.0]) {
        let mut found = if is_left { vectors::left(&schur) } else { vectors::right(&schur) };
        for j in 0..n {
            let vector = found.column_mut(j);
            let each = vector.iter_mut().zip(&scales);
            each.for_each(|(it, &scale)| *it *= if is_left { scale.recip() } else { scale });
            make_unit(vector);
        }
        if scales.iter().any(|scale| !(0.5..=2.0).contains(scale)) {
            // A left vector is a right one of the adjoint.
            let turned = |i, j| if is_left { a[(j, i)].conjugated() } else { a[(i, j)] };
            let values = Vec::from_iter(
                values.iter().map(|&value| if is_left { value.conj() } else { value }),
            );
            vectors::mend(Mat::from_fn(n, n, turned), &values, &mut found, epsilon)
                .ok_or(NO_CONVERGENCE)?;
        }
        sides[side] = Mat::from_fn(n, n, |i, j| match T::IS_REAL && values[j].im < 0.0 {
            true => found[(places[i], j - 1)].conj(),
            false => found[(places[i], j)],
        });
        (0..n).for_each(|j| make_largest_real(sides[side].column_mut(j)));
    }
    Ok((values, sides))
}

fn eigenvalues<T: Scalar>(schur: &Schur<T>, scale: Scale) -> Vec<c64> {
    (0..schur.t.nrows()).map(|j| scale.restore(schur.eigenvalue(j))).collect()
}

/// Fills one complex result or two real ones, and returns the number of the next.
fn put_eigenvalues<T: Scalar>(item: &mut Item<'_, '_>, result: usize, values: &[c64]) -> usize {
    item.put(result, values.iter().copied().map(T::narrow));
    if T::IS_REAL {
        item.put(result + 1, values.iter().map(|value| T::of(value.im)));
    }
    result + 1 + usize::from(T::IS_REAL)
}

fn make_largest_real(vector: &mut [c64]) {
    let larger =
        |top: usize, i: usize| if vector[i].norm_sqr() > vector[top].norm_sqr() { i } else { top };
    let top = (0..vector.len()).fold(0, larger);
    if vector[top].im != 0.0 {
        let phase = vector[top].conj() / vector[top].norm();
        vector.iter_mut().for_each(|entry| *entry *= phase);
        vector[top].im = 0.0;
    }
}
