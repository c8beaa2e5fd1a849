//! Each routine on families of hard matrices, judged by its residual and by the orthogonality of
//! its factors.

mod batches;
mod call;
mod direct;
mod families;
mod householder;
mod nonsymmetric;
mod spectral;

use std::ops::Range;

use faer::{Mat, MatRef, c64};

use self::call::{KINDS, Kind};
use self::families::{FAMILIES, Source};

/// The tests hold a matrix of any type in this one.
type Matrix = Mat<c64>;

/// Orders on both sides of each threshold: 16 for substitution, 32 for a block of reflectors and for
/// dividing, 64 for dividing twice, 75 for many shifts, and 128 for deferred updates.
const ORDERS: [usize; 15] = [0, 1, 2, 3, 4, 9, 16, 17, 32, 33, 34, 64, 74, 76, 131];

/// A matrix is tall from twice its width.
const OBLONG: [(usize, usize); 11] = [
    (3, 0),
    (0, 3),
    (7, 1),
    (1, 7),
    (9, 5),
    (5, 10),
    (65, 33),
    (33, 66),
    (20, 45),
    (300, 6),
    (90, 40),
];

/// A matrix, the type that it is exact in, and a name for both.
struct Case {
    name: String,
    kind: Kind,
    a: Matrix,
}

/// Every family in every shape. Small ones come in each type, and in larger ones types take turns.
fn cases(shapes: impl IntoIterator<Item = (usize, usize)>) -> impl Iterator<Item = Case> {
    let shapes = shapes.into_iter().enumerate();
    shapes.flat_map(|(turn, (m, n))| {
        FAMILIES.iter().enumerate().flat_map(move |(number, (family, build))| {
            let has_turn = move |&k: &usize| m.min(n) < 10 || (turn + number) % KINDS.len() == k;
            (0..KINDS.len()).filter(has_turn).map(move |k| {
                let a = build(&mut Source::new(KINDS[k], (m, n), number as u64));
                Case::new(family, KINDS[k], &a)
            })
        })
    })
}

fn square_cases() -> impl Iterator<Item = Case> {
    cases(ORDERS.map(|n| (n, n)))
}

fn all_cases() -> impl Iterator<Item = Case> {
    square_cases().chain(cases(OBLONG))
}

impl Case {
    fn new(family: &str, kind: Kind, a: &Matrix) -> Self {
        let name = format!("{family}, {:?}, {:?}", kind.element, a.shape());
        Self { name, kind, a: map(a, |x| kind.round(x)) }
    }

    /// A few roundings for each row. LAPACK's own tests allow about ten times as many.
    fn tolerance(&self) -> f64 {
        3.0 * (self.a.nrows().max(self.a.ncols()) + 3) as f64 * self.kind.epsilon
    }

    #[track_caller]
    fn assert_small(&self, what: &str, error: f64, scale: f64) {
        let allowed = self.tolerance() * scale;
        assert!(error <= allowed, "{}: {what} is off by {error:e}, above {allowed:e}", self.name);
    }

    #[track_caller]
    fn assert_near(&self, what: &str, found: &Matrix, expected: &Matrix) {
        self.assert_small(what, norm(&(found - expected)), norm(expected));
    }

    #[track_caller]
    fn assert_orthonormal(&self, what: &str, q: &Matrix) {
        let error = norm(&(adjoint(q) * q - Matrix::identity(q.ncols(), q.ncols())));
        self.assert_small(&format!("the orthogonality of {what}"), error, 2.0);
    }
}

/// The Frobenius norm, which is NaN if an element is.
fn norm(a: &Matrix) -> f64 {
    let elements = || (0..a.ncols()).flat_map(|j| a.col_as_slice(j));
    let scale = elements().fold(f64::MIN_POSITIVE, |top, it| top.max(it.l1_norm()));
    elements().map(|x| (x / scale).norm_sqr()).sum::<f64>().sqrt() * scale
}

fn map(a: &Matrix, each: impl Fn(c64) -> c64) -> Matrix {
    Mat::from_fn(a.nrows(), a.ncols(), |i, j| each(a[(i, j)]))
}

fn adjoint(a: &Matrix) -> Matrix {
    a.adjoint().to_owned()
}

/// The diagonals `range` of `a`, counted upwards from the main one.
fn band(a: MatRef<'_, c64>, range: Range<isize>) -> Matrix {
    let is_kept = |i: usize, j: usize| range.contains(&(j as isize - i as isize));
    Mat::from_fn(a.nrows(), a.ncols(), |i, j| if is_kept(i, j) { a[(i, j)] } else { c64::ZERO })
}

/// Multiplies each column by an element of the vector `values`.
fn scale_columns(a: MatRef<'_, c64>, values: &Matrix) -> Matrix {
    Mat::from_fn(a.nrows(), values.nrows(), |i, j| a[(i, j)] * values[(j, 0)])
}

/// The self-adjoint matrix with the lower triangle of `a`.
fn self_adjoint(a: &Matrix) -> Matrix {
    let below = band(a.as_ref(), isize::MIN..0);
    adjoint(&below) + below + map(&band(a.as_ref(), 0..1), |x| x.re.into())
}

fn real_parts(vector: &Matrix) -> Vec<f64> {
    vector.col(0).iter().map(|x| x.re).collect()
}

/// Matrices with a NaN or an infinity in their lower triangle, of orders that take each way.
fn poisoned_cases() -> impl Iterator<Item = Case> {
    let places = [(1, 0, 0), (3, 2, 0), (40, 17, 17), (80, 79, 3)];
    KINDS.into_iter().flat_map(move |kind| {
        places.into_iter().flat_map(move |(n, i, j)| {
            [f64::NAN, f64::INFINITY].map(|poison| {
                let mut a = Source::new(kind, (n, n), 0).random();
                a[(i, j)] = poison.into();
                Case::new(&format!("with {poison}"), kind, &a)
            })
        })
    })
}
