//! The hard matrices. Each family comes in any shape, and is complex where the type is.

use faer::{Mat, c64};

use crate::call::Kind;
use crate::{Matrix, adjoint, band, map};

pub type Family = (&'static str, fn(&mut Source) -> Matrix);

pub const FAMILIES: &[Family] = &[
    ("random", Source::random),
    ("zero", |source| source.each(|_, _| 0.0)),
    ("identity", |source| source.each(|i, j| (i == j).into())),
    ("ones", |source| source.each(|_, _| 1.0)),
    ("blocks of ones", |source| source.blocks_of_ones(4)),
    ("repeated rows", |source| source.repeated_rows(5)),
    ("sparse", |source| map(&source.random(), |x| if x.re.abs() > 0.9 { x } else { c64::ZERO })),
    ("projector", |source| source.with_values(|at| (at < 0.5).into())),
    ("reflection", |source| source.with_values(|at| (at - 0.3).signum())),
    ("clusters", |source| source.with_values(|at| (3.0 * at).floor() + 1e-13 * at)),
    ("falling values", |source| source.with_values(|at| 1e-20f64.powf(at))),
    ("graded rows", |source| source.graded(1.0, 0.0)),
    ("graded columns", |source| source.graded(0.0, -1.0)),
    ("graded down", |source| source.graded(0.5, 0.5)),
    ("graded up", |source| source.graded(-0.5, -0.5)),
    ("upper triangle", |source| band(source.random().as_ref(), 0..isize::MAX)),
    ("lower triangle", |source| band(source.random().as_ref(), isize::MIN..1)),
    ("graded tridiagonal", |source| band(source.graded(-0.5, -0.5).as_ref(), -1..2)),
    ("Jordan block", |source| source.jordan(2.0)),
    ("hidden Jordan block", |source| {
        let a = source.jordan(0.0);
        source.disguise(&a)
    }),
    ("cycle", |source| source.each(|i, j| (i == (j + 1) % source.shape.0).into())),
    ("second difference", |source| source.tridiagonal(|_| 2.0, |_| -1.0)),
    ("zero diagonal", |source| {
        source.tridiagonal(|_| 0.0, |i| if i % 2 == 0 { 1.0 } else { 1e-9 })
    }),
    ("glued Wilkinson", |source| {
        source.tridiagonal(
            |i| (i % 21).abs_diff(10) as f64,
            |i| if i % 21 == 20 { 1e-12 } else { 1.0 },
        )
    }),
    ("equal rotations", |source| {
        let a = source.each(|i, j| if i / 2 == j / 2 { i as f64 - j as f64 } else { 0.0 });
        source.disguise(&a)
    }),
    ("Hilbert", |source| source.each(|i, j| 1.0 / (i + j + 1) as f64)),
    ("tiny", |source| map(&source.random(), |x| x / source.kind.huge)),
    ("tiny ones", |source| source.each(|_, _| 1.0 / source.kind.huge)),
    ("huge", |source| map(&source.random(), |x| x * source.kind.huge)),
    ("huge repeated rows", |source| map(&source.repeated_rows(3), |x| x * source.kind.huge)),
];

/// Seeded numbers, and matrices of one shape.
pub struct Source {
    kind: Kind,
    shape: (usize, usize),
    state: u64,
}

impl Source {
    pub fn new(kind: Kind, shape: (usize, usize), seed: u64) -> Self {
        Self { kind, shape, state: seed << 32 | (shape.0 * 1000 + shape.1) as u64 }
    }

    /// Uniform between -1 and 1.
    fn real(&mut self) -> f64 {
        self.state = self.state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.state >> 11) as f64 / 2f64.powi(52) - 1.0
    }

    fn number(&mut self) -> c64 {
        let value = c64::new(self.real(), self.real());
        self.kind.round(value)
    }

    pub fn random(&mut self) -> Matrix {
        Mat::from_fn(self.shape.0, self.shape.1, |_, _| self.number())
    }

    pub fn each(&self, element: impl Fn(usize, usize) -> f64) -> Matrix {
        Mat::from_fn(self.shape.0, self.shape.1, |i, j| element(i, j).into())
    }

    pub fn blocks_of_ones(&self, count: usize) -> Matrix {
        self.each(|i, j| (i * count / self.shape.0 == j * count / self.shape.1).into())
    }

    pub fn repeated_rows(&mut self, count: usize) -> Matrix {
        let (a, (m, n)) = (self.random(), self.shape);
        Mat::from_fn(m, n, |i, j| a[(i * count.min(m) / m, j)])
    }

    pub fn jordan(&self, value: f64) -> Matrix {
        self.each(|i, j| if i == j { value } else { (i + 1 == j).into() })
    }

    pub fn tridiagonal(&self, on: impl Fn(usize) -> f64, off: impl Fn(usize) -> f64) -> Matrix {
        self.each(|i, j| match i.abs_diff(j) {
            0 => on(i),
            1 => off(i.min(j)),
            _ => 0.0,
        })
    }

    /// A random matrix that falls by these powers of `huge` along its rows and its columns. With a
    /// negative power, it rises to 1.
    pub fn graded(&mut self, rows: f64, columns: f64) -> Matrix {
        let (a, (m, n)) = (self.random(), self.shape);
        let fall = |power: f64, at: usize, count: usize| {
            self.kind.huge.powf(power.min(0.0) - power * at as f64 / count as f64)
        };
        Mat::from_fn(m, n, |i, j| a[(i, j)] * fall(rows, i, m) * fall(columns, j, n))
    }

    /// A dense matrix whose values are a function of their place, which goes from 0 to 1.
    pub fn with_values(&mut self, value: impl Fn(f64) -> f64) -> Matrix {
        let count = self.shape.0.min(self.shape.1) as f64;
        let a = self.each(|i, j| if i == j { value(i as f64 / count) } else { 0.0 });
        self.disguise(&a)
    }

    /// `P a Qᴴ` for random unitary matrices, which are one and the same if `a` is square.
    pub fn disguise(&mut self, a: &Matrix) -> Matrix {
        let left = self.unitary(a.nrows());
        let right = if a.nrows() == a.ncols() { left.clone() } else { self.unitary(a.ncols()) };
        left * a * adjoint(&right)
    }

    /// Rounds of rotations between random pairs of columns.
    fn unitary(&mut self, n: usize) -> Matrix {
        let mut q = Matrix::identity(n, n);
        for _ in 0..5 {
            for &[first, second] in self.permutation(n).as_chunks().0 {
                let (cos, sin) = (self.number(), self.number());
                let length = cos.norm().hypot(sin.norm());
                let (cos, sin) = (cos / length, sin / length);
                for i in 0..n {
                    let (x, y) = (q[(i, first)], q[(i, second)]);
                    q[(i, first)] = cos * x + sin * y;
                    q[(i, second)] = cos.conj() * y - sin.conj() * x;
                }
            }
        }
        q
    }

    pub fn permutation(&mut self, n: usize) -> Vec<usize> {
        let mut order = Vec::from_iter(0..n);
        order.sort_by_cached_key(|_| self.real().to_bits());
        order
    }
}
