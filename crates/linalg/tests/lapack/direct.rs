//! LU, Cholesky, and triangular and tridiagonal systems.

use faer::{Mat, c64};

use crate::call::{INFO, KINDS, info};
use crate::families::Source;
use crate::{
    Case, Matrix, ORDERS, adjoint, all_cases, band, cases, map, norm, poisoned_cases, real_parts,
    self_adjoint, square_cases,
};

fn getrf(case: &Case) -> Vec<Matrix> {
    let (m, n) = case.a.shape();
    let a = ('T', &[m, n][..]);
    case.kind.call("getrf", &[], &[(a, &case.a)], &[a, ('I', &[m.min(n)]), INFO])
}

fn potrf(case: &Case, uplo: char) -> Vec<Matrix> {
    let a = ('T', &[case.a.nrows(); 2][..]);
    case.kind.call("potrf", &[("uplo", uplo as i64)], &[(a, &case.a)], &[a, INFO])
}

fn trsm(case: &Case, letters: [char; 4], b: &Matrix) -> Matrix {
    let names = ["side", "uplo", "trans_x", "diag"];
    let attributes = Vec::from_iter(names.into_iter().zip(letters.map(|letter| letter as i64)));
    let x = ('T', &[b.nrows(), b.ncols()][..]);
    let operands = [(('T', &[case.a.nrows(); 2][..]), &case.a), (x, b)];
    case.kind.call("trsm", &attributes, &operands, &[x]).remove(0)
}

fn gtsv(case: &Case, b: &Matrix) -> Vec<Matrix> {
    let n = case.a.nrows();
    let diagonal = |shift| Mat::from_fn(n, 1, |i, _| case.a[(i, (i + n + shift - 1) % n)]);
    let ([lower, main, upper], d) = ([0, 1, 2].map(diagonal), ('T', &[n][..]));
    let x = ('T', &[n, b.ncols()][..]);
    let operands = [(d, &lower), (d, &main), (d, &upper), (x, b)];
    case.kind.call("gtsv", &[], &operands, &[d, d, d, x, INFO])
}

/// Each element of `lhs * rhs` is judged against its own terms, however small they are.
fn assert_product(case: &Case, lhs: &Matrix, rhs: &Matrix, expected: &Matrix) {
    let sizes = |a| map(a, |x| x.l1_norm().into());
    let (errors, terms) = (lhs * rhs - expected, sizes(lhs) * sizes(rhs));
    for (i, j) in (0..errors.ncols()).flat_map(|j| (0..errors.nrows()).map(move |i| (i, j))) {
        case.assert_small("an element", errors[(i, j)].l1_norm(), terms[(i, j)].re);
    }
}

#[test]
fn lu_of_every_family() {
    for case in all_cases() {
        let (found, (m, n)) = (getrf(&case), case.a.shape());
        let (k, mut order) = (m.min(n), Vec::from_iter(0..m));
        (0..k).zip(real_parts(&found[1])).for_each(|(i, other)| order.swap(i, other as usize - 1));
        let l = band(found[0].get(.., ..k), isize::MIN..0) + Matrix::identity(m, k);
        let u = band(found[0].get(..k, ..), 0..isize::MAX);
        case.assert_near("L U", &(l * &u), &Mat::from_fn(m, n, |i, j| case.a[(order[i], j)]));
        let first_zero = (0..k).position(|j| u[(j, j)] == c64::ZERO);
        assert_eq!(info(&found), first_zero.map_or(0, |j| j as i32 + 1), "{}", case.name);
    }
}

#[test]
fn cholesky_of_every_family_made_definite() {
    for (case, uplo) in square_cases().zip("LLU".chars().cycle()) {
        let (a, n) = (self_adjoint(&case.a), case.a.nrows());
        let shift = if norm(&a) == 0.0 { 1.0 } else { 1.01 * norm(&a) };
        let a = map(&(a + map(&Mat::identity(n, n), |x| x * shift)), |x| case.kind.round(x));
        // The imaginary part of the diagonal is not to be read.
        let given = &a + map(&Mat::identity(n, n), |x| x * c64::I * shift);
        let found = potrf(&Case::new(&case.name, case.kind, &given), uplo);
        assert_eq!(info(&found), 0, "{}", case.name);
        let stored = if uplo == 'L' { found[0].clone() } else { adjoint(&found[0]) };
        let l = band(stored.as_ref(), isize::MIN..1);
        case.assert_near("L Lᴴ", &(&l * adjoint(&l)), &a);
    }
}

#[test]
fn cholesky_keeps_the_digits_of_a_graded_matrix_and_finds_the_first_bad_minor() {
    for (kind, &n) in KINDS.into_iter().cycle().zip(&ORDERS[1..]) {
        let scale = |i: usize| kind.huge.powf(0.4 - 0.8 * i as f64 / n as f64);
        let a = Source::new(kind, (n, n), 0)
            .each(|i, j| scale(i) * scale(j) * (1.0 + f64::from(i == j)));
        let mut case = Case::new("graded", kind, &a);
        let l = band(potrf(&case, 'L')[0].as_ref(), isize::MIN..1);
        assert_product(&case, &l, &adjoint(&l), &case.a);
        case.a[(n - 1, n - 1)] = c64::ZERO;
        assert_eq!(info(&potrf(&case, 'L')), n as i32, "{}", case.name);
    }
}

#[test]
fn triangular_systems_whose_columns_differ_widely_in_scale() {
    let all = |letters: &'static str| letters.chars().cycle();
    let mut choices = all("LR").zip(all("LLUU")).zip(all("NTC"));
    for (kind, n) in KINDS.into_iter().flat_map(|kind| ORDERS.map(|n| (kind, n))) {
        let ((side, uplo), operation) = choices.next().unwrap();
        let scale = |j: usize| kind.huge.powf(if j % 3 == 1 { 0.8 } else { -0.8 });
        let random = Source::new(kind, (n, n), 0).random();
        // `m x = b` is the system once it is turned to the left side.
        let is_transposed = (operation != 'N') == (side == 'L');
        let range = if (uplo == 'L') != is_transposed { isize::MIN..1 } else { 0..isize::MAX };
        let b = Source::new(kind, (n, 3), 1).random();
        for diag in ['N', 'U'] {
            let element = |i: usize, j: usize| match diag {
                'N' => (random[(i, j)] / n as f64 + 2.0 * f64::from(i == j)) * scale(j),
                _ => random[(i, j)] / n as f64,
            };
            let whole = Mat::from_fn(n, n, |i, j| kind.round(element(i, j)));
            let given = if is_transposed { whole.transpose() } else { whole.as_ref() }.to_owned();
            let given = if operation == 'C' { map(&given, |x| x.conj()) } else { given };
            let letters = [side, uplo, operation, diag];
            let case = Case::new(&String::from_iter(letters), kind, &given);
            let turned =
                |a: &Matrix| if side == 'L' { a.clone() } else { a.transpose().to_owned() };
            let mut m = band(whole.as_ref(), range.clone());
            if diag == 'U' {
                m.diagonal_mut().fill(c64::ONE);
            }
            assert_product(&case, &m, &turned(&trsm(&case, letters, &turned(&b))), &b);
        }
    }
}

#[test]
fn tridiagonal_systems_of_every_family() {
    let mut solved = 0;
    for mut case in cases([1, 2, 3, 8, 34].map(|n| (n, n))) {
        let n = case.a.nrows();
        case.a = band(case.a.as_ref(), -1..2);
        let b =
            map(&(&case.a * Source::new(case.kind, (n, 2), 0).random()), |x| case.kind.round(x));
        let found = gtsv(&case, &b);
        match info(&found) {
            0 => {
                let error = norm(&(&case.a * &found[3] - b));
                case.assert_small("A X", error, norm(&case.a) * norm(&found[3]));
                solved += 1;
            }
            row => assert_eq!(found[1][(row as usize - 1, 0)], c64::ZERO, "{}", case.name),
        }
    }
    assert!(solved > 300, "{solved}");
}

#[test]
fn a_nan_reaches_the_result() {
    for case in poisoned_cases() {
        let b = Source::new(case.kind, (case.a.nrows(), 2), 0).random();
        let (x, _) = (trsm(&case, ['L', 'L', 'N', 'N'], &b), gtsv(&case, &b));
        assert!(!norm(&getrf(&case)[0]).is_finite(), "{}", case.name);
        assert_ne!(info(&potrf(&case, 'L')), 0, "{}", case.name);
        // An infinite diagonal gives an honest zero.
        assert!(norm(&x).is_nan() || case.name.starts_with("with inf"), "{}", case.name);
    }
}
