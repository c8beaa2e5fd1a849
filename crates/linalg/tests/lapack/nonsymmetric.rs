//! `gees` and `geev`.

use faer::{Mat, c64};

use crate::call::{Array, INFO, KINDS, info};
use crate::families::Source;
use crate::{Case, Matrix, adjoint, band, map, norm, poisoned_cases, scale_columns, square_cases};

/// Calls a routine whose result `at` is the eigenvalues, which a real one returns in two parts.
fn call(
    case: &Case,
    routine: &str,
    attributes: &[(&str, i64)],
    results: &[Array<'_>],
    at: usize,
) -> Vec<Matrix> {
    let (n, mut results) = (case.a.nrows(), results.to_vec());
    if case.kind.is_real() {
        results.insert(at, results[at]);
    }
    let mut found = case.kind.call(routine, attributes, &[(('T', &[n, n]), &case.a)], &results);
    if case.kind.is_real() {
        let imaginary = found.remove(at + 1);
        found[at] += map(&imaginary, |x| x * c64::I);
    }
    found
}

fn gees(case: &Case) -> Vec<Matrix> {
    let n = case.a.nrows();
    let results = [('T', &[n, n][..]), ('T', &[n, n]), ('T', &[n]), INFO, INFO];
    call(case, "gees", &[("mode", 'V' as i64), ("sort", 'N' as i64)], &results, 2)
}

fn geev(case: &Case, mode: char) -> Vec<Matrix> {
    let n = case.a.nrows();
    let results = [('T', &[n][..]), ('C', &[n, n]), ('C', &[n, n]), INFO];
    let attributes = [("compute_left", mode as i64), ("compute_right", mode as i64)];
    call(case, "geev", &attributes, &results, 0)
}

/// Returns the eigenvalues.
fn check_eigenvectors(case: &Case) -> Matrix {
    let (found, n) = (geev(case, 'V'), case.a.nrows());
    assert_eq!(info(&found), 0, "{}", case.name);
    let (w, size) = (&found[0], norm(&case.a));
    for (side, a, v, w) in [
        ("a left vector", adjoint(&case.a), &found[1], map(w, |x| x.conj())),
        ("a right vector", case.a.clone(), &found[2], w.clone()),
    ] {
        let residuals = a * v - scale_columns(v.as_ref(), &w);
        for j in 0..n {
            let [residual, vector] =
                [&residuals, v].map(|matrix| matrix.get(.., j..j + 1).to_owned());
            case.assert_small(side, norm(&residual), size);
            case.assert_small("its length", (norm(&vector) - 1.0).abs(), 1.0);
        }
    }
    let excess: c64 = (0..n).map(|j| w[(j, 0)] - case.a[(j, j)]).sum();
    case.assert_small("the trace", excess.norm(), size);
    w.clone()
}

/// Pairs each expected value with a different one of those found.
fn assert_spectrum(case: &Case, found: &Matrix, expected: &[c64], scale: impl Fn(c64) -> f64) {
    let mut found = found.col_as_slice(0).to_vec();
    for &value in expected {
        found.sort_by(|a, b| (b - value).norm().total_cmp(&(a - value).norm()));
        case.assert_small("an eigenvalue", (found.pop().unwrap() - value).norm(), scale(value));
    }
}

fn check_schur(case: &Case) {
    let (found, n) = (gees(case), case.a.nrows());
    let (t, z, w) = (&found[0], &found[1], &found[2]);
    assert_eq!(info(&found), 0, "{}", case.name);
    case.assert_orthonormal("Z", z);
    case.assert_near("Z T Zᴴ", &(z * t * adjoint(z)), &case.a);
    let lowest = if case.kind.is_real() { -1 } else { 0 };
    assert_eq!(norm(&band(t.as_ref(), isize::MIN..lowest)), 0.0, "{}", case.name);
    assert!((0..n).all(|j| w[(j, 0)].re == t[(j, j)].re), "{}", case.name);
    for j in (1..n).filter(|&j| t[(j, j - 1)] != c64::ZERO) {
        let is_alone = j == 1 || t[(j - 1, j - 2)] == c64::ZERO;
        let is_pair = t[(j, j - 1)].re.signum() != t[(j - 1, j)].re.signum();
        assert!(is_alone && is_pair && w[(j, 0)] == w[(j - 1, 0)].conj(), "{}", case.name);
    }
}

#[test]
fn schur_form_of_every_family() {
    square_cases().for_each(|case| check_schur(&case));
}

#[test]
fn eigenvectors_of_every_family() {
    for case in square_cases() {
        check_eigenvectors(&case);
    }
}

#[test]
fn eigenvalues_of_a_permuted_triangle_are_its_diagonal() {
    for (kind, n) in KINDS.into_iter().zip([60, 131, 5, 60]) {
        let mut source = Source::new(kind, (n, n), 0);
        let rate = |j| 1.0 + j as f64 / (n - 1) as f64;
        let chain = source.each(|i, j| rate(j) * (f64::from(i == j + 1) - f64::from(i == j)));
        let cluster = source.each(|i, j| f64::from(i == j) * (1.0 + 1e-6 * i as f64))
            + band(source.random().as_ref(), isize::MIN..0);
        for a in [chain, cluster, source.jordan(2.0)] {
            for order in [Vec::from_iter(0..n), source.permutation(n)] {
                let permuted = Mat::from_fn(n, n, |i, j| a[(order[i], order[j])]);
                let case = Case::new("permuted triangle", kind, &permuted);
                let diagonal = Vec::from_iter((0..n).map(|j| case.a[(j, j)]));
                for found in [&check_eigenvectors(&case), &geev(&case, 'N')[0], &gees(&case)[2]] {
                    assert_spectrum(&case, found, &diagonal, |_| 0.0);
                }
            }
        }
    }
}

#[test]
fn eigenvalues_of_a_cycle_survive_rows_of_any_scale() {
    for (kind, n) in KINDS.into_iter().flat_map(|kind| [2, 3, 12, 90].map(|n| (kind, n))) {
        let mut source = Source::new(kind, (n, n), 0);
        let cycle = source.each(|i, j| (i == (j + 1) % n).into());
        let a = source.disguise(&cycle);
        let scale = |i: usize| kind.huge.powf(0.9 * (i % 3) as f64 / 2.0);
        let scaled = Mat::from_fn(n, n, |i, j| a[(i, j)] * (scale(i) / scale(j)));
        let case = Case::new("badly scaled cycle", kind, &scaled);
        let angles = (0..n).map(|j| std::f64::consts::TAU * j as f64 / n as f64);
        let roots = Vec::from_iter(angles.map(c64::cis));
        assert_spectrum(&case, &geev(&case, 'N')[0], &roots, |_| 1.0);
        assert_spectrum(&case, &check_eigenvectors(&case), &roots, |_| 1.0);
    }
}

#[test]
fn the_small_eigenvalue_of_a_graded_pair_has_all_its_digits() {
    for kind in KINDS {
        let small = kind.huge.powf(-0.4);
        let rows = [[1.0, small], [small, 3.0 * small * small]];
        let case =
            Case::new("graded pair", kind, &Source::new(kind, (2, 2), 0).each(|i, j| rows[i][j]));
        let expected = [1.0, 2.0 * small * small].map(c64::from);
        assert_spectrum(&case, &check_eigenvectors(&case), &expected, c64::norm);
    }
}

#[test]
fn schur_form_converges_when_one_element_dwarfs_the_rest() {
    let rows = [
        [0.0, 1.23585205e-16, 0.0, 8.59224491e-17],
        [6.78553506e-17, 0.0, 1.23436791e-16, 0.0],
        [0.0, 2.06473999e306, 0.0, 3.60813101e-17],
        [1.70174359e-16, 0.0, 0.0, 3.737253e-18],
    ];
    for kind in [KINDS[1], KINDS[3]] {
        let a = Source::new(kind, (4, 4), 0).each(|i, j| rows[i][j]);
        check_schur(&Case::new("nearly nilpotent", kind, &a));
    }
}

#[test]
fn a_matrix_that_is_not_finite_is_reported() {
    for case in poisoned_cases() {
        for found in [gees(&case), geev(&case, 'V')] {
            assert!(info(&found) != 0 && found[0][(0, 0)].is_nan(), "{}", case.name);
        }
    }
}
