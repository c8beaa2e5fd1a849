//! QR, and the Hessenberg and tridiagonal forms.

use faer::{Mat, MatRef};

use crate::call::{INFO, KINDS};
use crate::families::Source;
use crate::{
    Case, Matrix, OBLONG, adjoint, all_cases, band, cases, norm, poisoned_cases, real_parts,
    self_adjoint, square_cases,
};

fn geqrf(case: &Case) -> Vec<Matrix> {
    let (m, n) = case.a.shape();
    let a = ('T', &[m, n][..]);
    case.kind.call("geqrf", &[], &[(a, &case.a)], &[a, ('T', &[m.min(n)])])
}

fn geqp3(case: &Case) -> Vec<Matrix> {
    let (m, n) = case.a.shape();
    let (a, order) = (('T', &[m, n][..]), ('I', &[n][..]));
    let operands = [(a, &case.a), (order, &Mat::zeros(n, 1))];
    case.kind.call("geqp3", &[], &operands, &[a, order, ('T', &[m.min(n)])])
}

fn gehrd(case: &Case, low: usize, high: usize) -> Vec<Matrix> {
    let n = case.a.nrows();
    let (a, attributes) = (('T', &[n, n][..]), [("low", low as i64), ("high", high as i64)]);
    let results = [a, ('T', &[n.saturating_sub(1)]), INFO];
    case.kind.call("gehrd", &attributes, &[(a, &case.a)], &results)
}

fn sytrd(case: &Case, uplo: char) -> Vec<Matrix> {
    let (n, l) = (case.a.nrows(), case.a.nrows().saturating_sub(1));
    let a = ('T', &[n, n][..]);
    let results = [a, ('R', &[n]), ('R', &[l]), ('T', &[l]), INFO];
    case.kind.call("sytrd/hetrd", &[("uplo", uplo as i64)], &[(a, &case.a)], &results)
}

/// A column of `Q` for each reflector.
fn orgqr(case: &Case, stored: MatRef<'_, faer::c64>, taus: &Matrix) -> Matrix {
    let (m, k) = (stored.nrows(), taus.nrows());
    let (q, stored) = (('T', &[m, k][..]), stored.get(.., ..k).to_owned());
    case.kind.call("orgqr/ungqr", &[], &[(q, &stored), (('T', &[k]), taus)], &[q]).remove(0)
}

fn check_qr(case: &Case, a: &Matrix, stored: &Matrix, taus: &Matrix) {
    let q = orgqr(case, stored.as_ref(), taus);
    case.assert_orthonormal("Q", &q);
    case.assert_near("Q R", &(q * band(stored.get(..taus.nrows(), ..), 0..isize::MAX)), a);
}

/// `stored` holds reflectors below its subdiagonal.
fn check_similarity(case: &Case, a: &Matrix, form: &Matrix, stored: &Matrix, taus: &Matrix) {
    let (n, skipped) = (a.nrows(), a.nrows().min(1));
    let mut q = Matrix::identity(n, n);
    q.get_mut(skipped.., skipped..).copy_from(orgqr(case, stored.get(skipped.., ..), taus));
    case.assert_orthonormal("Q", &q);
    case.assert_near("Q H Qᴴ", &(&q * form * adjoint(&q)), a);
}

#[test]
fn qr_of_every_family() {
    let ones = |n| Case::new("ones", KINDS[0], &Source::new(KINDS[0], (n, n), 0).each(|_, _| 1.0));
    for case in all_cases().chain([100, 200].map(ones)) {
        let found = geqrf(&case);
        check_qr(&case, &case.a, &found[0], &found[1]);
    }
}

#[test]
fn pivoted_qr_of_every_family() {
    for case in cases([(5, 5), (34, 34)].into_iter().chain(OBLONG)) {
        let (found, (m, n)) = (geqp3(&case), case.a.shape());
        let order = real_parts(&found[1]);
        assert!((1..=n).all(|j| order.contains(&(j as f64))), "{}", case.name);
        let permuted = Mat::from_fn(m, n, |i, j| case.a[(i, order[j] as usize - 1)]);
        check_qr(&case, &permuted, &found[0], &found[2]);
        for j in 1..m.min(n) {
            let rise = found[0][(j, j)].norm() - found[0][(j - 1, j - 1)].norm();
            case.assert_small("the order of the diagonal", rise, found[0][(0, 0)].norm());
        }
    }
}

#[test]
fn multiplying_by_reflectors_is_multiplying_by_q() {
    for case in cases([(3, 3), (34, 34)]) {
        let (found, n) = (geqrf(&case), case.a.nrows());
        let (q, square) = (orgqr(&case, found[0].as_ref(), &found[1]), ('T', &[n, n][..]));
        let c = Source::new(case.kind, (n, n), 0).random();
        let operands = [(square, &found[0]), (('T', &[n]), &found[1]), (square, &c)];
        for (left, transpose, expected) in
            [(1, 0, &q * &c), (1, 1, adjoint(&q) * &c), (0, 0, &c * &q), (0, 1, &c * adjoint(&q))]
        {
            let attributes = [("left", left), ("transpose", transpose)];
            let product = case.kind.call("ormqr/unmqr", &attributes, &operands, &[square]);
            case.assert_near("the product", &product[0], &expected);
        }
    }
}

#[test]
fn hessenberg_form_of_every_family() {
    let check = |case: &Case, low, high| {
        let found = gehrd(case, low, high);
        let form = band(found[0].as_ref(), -1..isize::MAX);
        check_similarity(case, &case.a, &form, &found[0], &found[1]);
    };
    square_cases().for_each(|case| check(&case, 1, case.a.nrows()));
    for mut case in cases([(30, 30)]).chain(cases([(131, 131)]).take(1)) {
        let (n, is_kept) = (case.a.nrows(), |i, j| i <= j || (j >= 3 && i < 25));
        case.a = Mat::from_fn(n, n, |i, j| case.a[(i, j)] * f64::from(is_kept(i, j)));
        check(&case, 4, 25);
    }
}

#[test]
fn tridiagonal_form_of_every_family() {
    for (case, uplo) in square_cases().zip("LLU".chars().cycle()) {
        let mut found = sytrd(&case, uplo);
        found.push(case.a.clone());
        if uplo == 'U' {
            found.iter_mut().for_each(|matrix| *matrix = matrix.reverse_rows_and_cols().to_owned());
        }
        let (d, e, n) = (real_parts(&found[1]), real_parts(&found[2]), case.a.nrows());
        let form = Source::new(case.kind, (n, n), 0).tridiagonal(|i| d[i], |i| e[i]);
        check_similarity(&case, &self_adjoint(&found[5]), &form, &found[0], &found[3]);
    }
}

#[test]
fn a_number_that_is_not_finite_reaches_the_result() {
    for case in poisoned_cases() {
        let n = case.a.nrows();
        for found in [geqrf(&case), geqp3(&case), gehrd(&case, 1, n), sytrd(&case, 'L')] {
            assert!(!norm(&found[0]).is_finite(), "{}", case.name);
        }
    }
}
