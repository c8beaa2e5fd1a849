//! `gesdd` and `syevd`.

use faer::{Mat, c64};

use crate::call::{INFO, KINDS, info};
use crate::families::Source;
use crate::{
    Case, Matrix, adjoint, all_cases, band, map, poisoned_cases, real_parts, scale_columns,
    self_adjoint, square_cases,
};

fn gesdd(case: &Case, mode: char) -> Vec<Matrix> {
    let (m, n) = case.a.shape();
    let [p, q] = if mode == 'A' { [m, n] } else { [m.min(n); 2] };
    let a = ('T', &[m, n][..]);
    let results = [a, ('R', &[m.min(n)]), ('T', &[m, p]), ('T', &[q, n]), INFO];
    case.kind.call("gesdd", &[("mode", mode as i64)], &[(a, &case.a)], &results)
}

fn syevd(case: &Case, uplo: char, mode: char) -> Vec<Matrix> {
    let n = case.a.nrows();
    let (a, attributes) = (('T', &[n, n][..]), [("uplo", uplo as i64), ("mode", mode as i64)]);
    case.kind.call("syevd/heevd", &attributes, &[(a, &case.a)], &[a, ('R', &[n]), INFO])
}

/// Returns the singular values.
fn check_svd(case: &Case, mode: char) -> Vec<f64> {
    let found = gesdd(case, mode);
    let (s, u, vh, values) = (&found[1], &found[2], &found[3], real_parts(&found[1]));
    assert_eq!(info(&found), 0, "{}", case.name);
    assert!(values.iter().chain(&[0.0]).is_sorted_by(|a, b| a >= b), "{}: {values:?}", case.name);
    case.assert_orthonormal("U", u);
    case.assert_orthonormal("V", &adjoint(vh));
    case.assert_near("U S Vᴴ", &(scale_columns(u.as_ref(), s) * vh.get(..s.nrows(), ..)), &case.a);
    assert_eq!(real_parts(&gesdd(case, 'N')[1]), values, "{}", case.name);
    values
}

#[test]
fn svd_of_every_family() {
    for (case, mode) in all_cases().zip("ASS".chars().cycle()) {
        check_svd(&case, mode);
    }
}

#[test]
fn singular_values_of_large_matrices_of_low_rank() {
    let source = |kind: usize, n| Source::new(KINDS[kind], (n, n), 0);
    for (kind, a, rank, value) in [
        (0, source(0, 200).blocks_of_ones(4), 4, Some(50.0)),
        (0, source(0, 200).repeated_rows(5), 5, None),
        (1, source(1, 150).with_values(|at| (at < 0.5).into()), 75, Some(1.0)),
    ] {
        let case = Case::new("low rank", KINDS[kind], &a);
        let values = check_svd(&case, 'A');
        assert!(values[rank - 1] > 0.5, "{}: {values:?}", case.name);
        case.assert_small("the first zero", values[rank], values[0]);
        if let Some(value) = value {
            values[..rank]
                .iter()
                .for_each(|found| case.assert_small("a value", (found - value).abs(), value));
        }
    }
}

/// Their product is that of the diagonal, to which the least matters as much as the greatest.
#[test]
fn tiny_singular_values_of_a_bidiagonal_matrix_have_all_their_digits() {
    for (kind, n) in KINDS.into_iter().flat_map(|kind| [2, 7, 40].map(|n| (kind, n))) {
        for power in [0.4, -0.4, 0.0] {
            let a = band(Source::new(kind, (n, n), 1).graded(power, power).as_ref(), 0..2);
            let case = Case::new("graded bidiagonal", kind, &a);
            let mut diagonal = Vec::from_iter((0..n).map(|j| case.a[(j, j)].norm()));
            diagonal.sort_by(|a, b| b.total_cmp(a));
            let ratios = check_svd(&case, 'A').into_iter().zip(diagonal).map(|(s, d)| s / d);
            case.assert_small("the determinant", (ratios.product::<f64>() - 1.0).abs(), 1.0);
        }
    }
}

#[test]
fn self_adjoint_eigenvectors_of_every_family() {
    for (case, uplo) in square_cases().zip("LLU".chars().cycle()) {
        let a = self_adjoint(&if uplo == 'L' { case.a.clone() } else { adjoint(&case.a) });
        let found = syevd(&case, uplo, 'V');
        let (v, w) = (&found[0], &found[1]);
        assert_eq!(info(&found), 0, "{}", case.name);
        assert!(real_parts(w).is_sorted(), "{}", case.name);
        case.assert_orthonormal("V", v);
        case.assert_near("V W Vᴴ", &(scale_columns(v.as_ref(), w) * adjoint(v)), &a);
        case.assert_near("W alone", &syevd(&case, uplo, 'N')[1], w);
    }
}

#[test]
fn each_block_of_a_self_adjoint_matrix_keeps_its_own_scale() {
    let (n, small) = (90, 70);
    for kind in KINDS {
        let scale = |i| if i < small { kind.huge.powf(-0.6) } else { kind.huge.powf(0.6) };
        let off = |i| if i + 1 == small { 0.0 } else { -scale(i) };
        let a = Source::new(kind, (n, n), 0).tridiagonal(|i| 2.0 * scale(i), off);
        let case = Case::new("two second differences", kind, &a);
        let angle = |j| (j + 1) as f64 * std::f64::consts::PI / (small + 1) as f64;
        let expected = Mat::from_fn(small, 1, |j, _| c64::from(2.0 - 2.0 * angle(j).cos()));
        let found = syevd(&case, 'L', 'V')[1].get(..small, ..).to_owned();
        case.assert_near("the small values", &map(&found, |x| x / scale(0)), &expected);
    }
}

#[test]
fn a_matrix_that_is_not_finite_is_reported() {
    for case in poisoned_cases() {
        for found in [gesdd(&case, 'A'), syevd(&case, 'L', 'V')] {
            assert!(info(&found) != 0 && found[1][(0, 0)].is_nan(), "{}", case.name);
        }
    }
}
