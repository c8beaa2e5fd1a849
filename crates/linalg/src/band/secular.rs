//! The eigenvalues and eigenvectors of `diag(p) + w wᵀ`, from the secular equation
//! `1 + Σ wᵢ² / (pᵢ - λ) = 0`, which has a root above each of the poles `p`.

use std::ops::Range;
use std::sync::OnceLock;

use crate::matrix::Mat;
use crate::parallel;
use crate::vector::wide;

pub struct Secular {
    pub roots: Vec<Root>,
    /// The columns `wᵢ / (pᵢ - λ)`, which are orthogonal.
    pub vectors: Mat<f64>,
}

/// A root, measured from the nearest pole so that its distance to each has all its digits.
pub struct Root {
    pub pole: usize,
    pub offset: f64,
}

/// They must ascend strictly.
#[derive(Clone, Copy)]
pub struct Poles<'a> {
    pub values: &'a [f64],
    /// Whether the poles are the squares of the values, which are never formed.
    pub are_squared: bool,
}

impl Poles<'_> {
    /// The distance between the poles of two values, with all its digits.
    #[inline(always)]
    fn gap(self, value: f64, other: f64) -> f64 {
        (value - other) * if self.are_squared { value + other } else { 1.0 }
    }

    /// `sign (pᵢ - pⱼ) - offset` for each `i`.
    fn gaps(self, out: &mut [f64], j: usize, sign: f64, offset: f64) {
        let (values, own) = (&self.values[..out.len()], self.values[j]);
        wide!(for i in 0..out.len() {
            out[i] = sign * self.gap(values[i], own) - offset
        });
    }
}

impl Secular {
    /// No weight may be zero.
    pub fn solve(weights: &[f64], poles: Poles<'_>) -> Self {
        let n = weights.len();
        let squares = Vec::from_iter(weights.iter().map(|weight| weight * weight));
        let total = squares.iter().sum();
        let found = Vec::from_iter((0..n).map(|_| OnceLock::new()));
        parallel::ranges(n, parallel::TASK / (64 * n + 1) + 1, &|taken| {
            taken.for_each(|j| _ = found[j].set(root(j, &squares, total, poles)));
        });
        let roots = Vec::from_iter(found.into_iter().filter_map(OnceLock::into_inner));
        let mut vectors = Mat::by_columns(n, n, |j, column| {
            poles.gaps(column, roots[j].pole, 1.0, roots[j].offset)
        });

        // The vectors are orthogonal only with the weights for which the rounded roots are exact.
        let mut exact = vec![1.0; n];
        let share = (parallel::TASK / (n + 1)).max(32);
        parallel::each(exact.chunks_mut(share).zip((0..).step_by(share)), |(own, first)| {
            let (count, mut gaps) = (own.len(), vec![0.0; own.len()]);
            let values = &poles.values[first..][..count];
            for j in 0..n {
                let (distances, pole) = (&vectors.column(j)[first..][..count], poles.values[j]);
                wide! {
                    let gaps = &mut gaps[..count];
                    for k in 0..count {
                        gaps[k] = poles.gap(values[k], pole);
                    }
                    if let Some(own) = gaps.get_mut(j.wrapping_sub(first)) {
                        *own = -1.0;
                    }
                    for k in 0..count {
                        own[k] *= distances[k] / gaps[k];
                    }
                }
            }
        });
        exact.iter_mut().zip(weights).for_each(|(it, &weight)| *it = it.sqrt().copysign(weight));
        parallel::columns(vectors.as_mut(), 4 * n, |_, part| {
            for column in part.columns() {
                let exact = &exact[..column.len()];
                wide!(for i in 0..column.len() {
                    column[i] = exact[i] / column[i]
                });
            }
        });
        Self { roots, vectors }
    }
}

/// The root between the pole `j` and the next. `total` is the sum of the squares.
fn root(j: usize, squares: &[f64], total: f64, poles: Poles<'_>) -> Root {
    let n = squares.len();
    let seen_from = |pole: usize, sign: f64| {
        let mut gaps = vec![0.0; n];
        poles.gaps(&mut gaps, pole, sign, 0.0);
        Equation { poles: gaps, squares, split: j + 1, sign }
    };
    let upwards = seen_from(j, 1.0);
    if j + 1 == n {
        return Root { pole: j, offset: upwards.solve(squares[j] / 2.0, total, None) };
    }
    let width = poles.gap(poles.values[j + 1], poles.values[j]);
    let (pole, equation) = match upwards.at(width / 2.0).value >= 0.0 {
        true => (j, upwards),
        false => (j + 1, seen_from(j + 1, -1.0)),
    };
    // Nearer than this, the pole's own term outweighs all the others.
    let least = squares[pole] / (2.0 + 4.0 * total / width);
    Root { pole, offset: equation.sign * equation.solve(least, width / 2.0, Some(width)) }
}

/// `sign + Σ squaresᵢ / (polesᵢ - x)`: the equation with its origin at a pole, and mirrored if that
/// is above the root. So the root is positive, and the function rises through it.
struct Equation<'a> {
    poles: Vec<f64>,
    squares: &'a [f64],
    /// The poles before this index are on one side of the root, and the rest on the other.
    split: usize,
    sign: f64,
}

struct Point {
    value: f64,
    /// The sum of the terms' magnitudes.
    size: f64,
    /// The derivative of the terms on the origin's side of the root, and of those on the far side.
    near_slope: f64,
    far_slope: f64,
}

impl Equation<'_> {
    fn solve(&self, mut low: f64, mut high: f64, far_pole: Option<f64>) -> f64 {
        /// Interpolation takes about four steps. After this many, every other step bisects.
        const PATIENCE: usize = 8;
        let (mut x, mut steps) = (high, 0);
        loop {
            let point = self.at(x);
            *if point.value < 0.0 { &mut low } else { &mut high } = x;
            let is_open = high - low > 4.0 * f64::EPSILON * high;
            if !is_open || point.value.abs() <= f64::EPSILON * point.size {
                return x;
            }
            steps += 1;
            let guess = point.interpolate(x, far_pole);
            let is_trusted = low < guess && guess < high && (steps < PATIENCE || steps % 2 == 0);
            x = if is_trusted { guess } else { (low * high).sqrt() };
        }
    }

    /// Of some terms and of their slopes. Each side is summed towards the root, where its terms tend
    /// to be largest.
    fn sums<const BACKWARDS: bool>(&self, terms: Range<usize>, x: f64) -> (f64, f64) {
        let split = |all| match BACKWARDS {
            true => {
                let (rest, groups) = <[f64]>::as_rchunks::<4>(all);
                (groups, rest)
            }
            false => <[f64]>::as_chunks::<4>(all),
        };
        let ((poles, last_poles), (squares, last_squares)) =
            (split(&self.poles[terms.clone()]), split(&self.squares[terms]));
        let [sums, slopes] = wide! {
            let (mut sums, mut slopes) = ([0.0; 4], [0.0; 4]);
            for step in 0..poles.len() {
                let group = if BACKWARDS { poles.len() - 1 - step } else { step };
                for lane in 0..4 {
                    let inverse = 1.0 / (poles[group][lane] - x);
                    sums[lane] += squares[group][lane] * inverse;
                    slopes[lane] += squares[group][lane] * inverse * inverse;
                }
            }
            [sums, slopes]
        };
        last_poles.iter().zip(last_squares).fold(
            (sums.iter().sum(), slopes.iter().sum()),
            |(sum, slope), (pole, square)| {
                let inverse = (pole - x).recip();
                (sum + square * inverse, slope + square * inverse * inverse)
            },
        )
    }

    fn at(&self, x: f64) -> Point {
        let (before, after) = (
            self.sums::<false>(0..self.split, x),
            self.sums::<true>(self.split..self.poles.len(), x),
        );
        let (near, far) = if self.sign > 0.0 { (before, after) } else { (after, before) };
        let (value, size) = (self.sign + near.0 + far.0, 1.0 - near.0 + far.0);
        Point { value, size, near_slope: near.1, far_slope: far.1 }
    }
}

impl Point {
    /// The root of the `c - a / x + b / (far_pole - x)` that has this value and these slopes at `x`.
    fn interpolate(&self, x: f64, far_pole: Option<f64>) -> f64 {
        let (a, c) = (self.near_slope * x * x, self.value + self.near_slope * x);
        let Some(pole) = far_pole else { return a / c };
        let (b, c) = (self.far_slope * (pole - x).powi(2), c - self.far_slope * (pole - x));
        let linear = c * pole + a + b;
        let radical = ((c * pole - a + b).powi(2) + 4.0 * a * b).sqrt();
        if linear > 0.0 {
            2.0 * a * pole / (linear + radical)
        } else {
            (linear - radical) / (2.0 * c)
        }
    }
}
