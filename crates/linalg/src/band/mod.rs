//! Diagonalises real tridiagonal and bidiagonal matrices, to which the eigenvalues of a
//! self-adjoint matrix and the singular values of any matrix come down.
//!
//! Small ones, and values without vectors, take the QR iteration. Larger ones are torn in two,
//! and the solutions of the halves are merged.

pub mod bidiagonal;
mod merge;
mod secular;
pub mod tridiagonal;

use std::ops::Range;
use std::sync::OnceLock;

use crate::matrix::{Mat, MatMut};
use crate::parallel;
use crate::range::power_of_two;
use crate::vector::wide;

/// The largest order whose vectors come from the QR iteration.
const MOST_UNDIVIDED: usize = 32;

#[derive(Clone, Copy)]
struct Rotation {
    cos: f64,
    sin: f64,
}

impl Rotation {
    const IDENTITY: Self = Self { cos: 1.0, sin: 0.0 };

    /// The rotation that takes `(f, g)` to `(r, 0)`, and `r`.
    #[inline]
    fn clearing(f: f64, g: f64) -> (Self, f64) {
        if g == 0.0 {
            return (Self::IDENTITY, f);
        }
        let unscaled = |f: f64, g: f64| {
            let r = (f * f + g * g).sqrt();
            (Self { cos: f / r, sin: g / r }, r)
        };
        let size = f.abs().max(g.abs());
        if (1e-145..1e145).contains(&size) {
            return unscaled(f, g);
        }
        let scale = power_of_two(size);
        let (rotation, r) = unscaled(f / scale, g / scale);
        (rotation, r * scale)
    }

    #[inline(always)]
    fn of(self, p: f64, q: f64) -> (f64, f64) {
        (self.cos * p + self.sin * q, self.cos * q - self.sin * p)
    }

    /// Rotates two columns. A basis that nobody wants has no rows.
    fn turn(self, basis: MatMut<'_, f64>, first: usize, second: usize) {
        if basis.nrows() > 0 {
            let [first, second] = basis.two_columns(first, second);
            let second = &mut second[..first.len()];
            wide!(for i in 0..first.len() {
                (first[i], second[i]) = self.of(first[i], second[i])
            });
        }
    }
}

/// The unreduced block that a QR iteration works on.
///
/// Sweeps run from its larger end to its smaller, since a shift would otherwise be lost in
/// rounding. They are written for one direction, and for the other the block is reversed.
#[derive(Default)]
struct Block {
    rows: Range<usize>,
    is_reversed: bool,
    /// How many sweeps it has had since it last shrank.
    sweeps: usize,
}

impl Block {
    /// Moves on to the last block that has more than one row, if there is one.
    fn advance(&mut self, diagonal: &[f64], beside: &[f64]) -> Option<()> {
        let last = beside.iter().rposition(|&link| link != 0.0)? + 1;
        let first = beside[..last].iter().rposition(|&link| link == 0.0).map_or(0, |gap| gap + 1);
        if !self.rows.contains(&last) {
            self.is_reversed = diagonal[first].abs() < diagonal[last].abs();
        }
        self.sweeps = if self.rows == (first..last + 1) { self.sweeps + 1 } else { 0 };
        self.rows = first..last + 1;
        Some(())
    }

    /// Runs `sweep` on the block's part of both diagonals.
    fn visit(
        &self,
        diagonal: &mut [f64],
        beside: &mut [f64],
        sweep: impl FnOnce(&mut [f64], &mut [f64]),
    ) {
        let (d, e) = (&mut diagonal[self.rows.clone()], &mut beside[self.rows.start..]);
        let e = &mut e[..d.len() - 1];
        let reverse = |d: &mut [f64], e: &mut [f64]| {
            if self.is_reversed {
                d.reverse();
                e.reverse();
            }
        };
        reverse(d, e);
        sweep(d, e);
        reverse(d, e);
    }

    /// Applies a rotation of what a sweep calls `row` and the next.
    fn turn(&self, basis: MatMut<'_, f64>, row: usize, rotation: Rotation) {
        match self.is_reversed {
            true => rotation.turn(basis, self.rows.end - 1 - row, self.rows.end - 2 - row),
            false => rotation.turn(basis, self.rows.start + row, self.rows.start + row + 1),
        }
    }
}

/// Solves two parts of a problem of order `n`. Those of a large one each have work for all threads.
fn solve_both<Part: Send>(
    n: usize,
    parts: [Part; 2],
    solve: impl Fn(Part) -> Option<()> + Sync,
) -> Option<()> {
    if n > 1024 {
        return parts.into_iter().try_for_each(solve);
    }
    let failure = OnceLock::new();
    parallel::each(parts, |part| {
        if solve(part).is_none() {
            _ = failure.set(());
        }
    });
    failure.get().is_none().then_some(())
}

/// The indices of `values`, from that of the least.
fn ascending(values: &[f64]) -> Vec<usize> {
    let mut order = Vec::from_iter(0..values.len());
    order.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
    order
}

fn reordered(basis: &Mat<f64>, order: &[usize]) -> Mat<f64> {
    Mat::by_columns(basis.nrows(), order.len(), |j, column| {
        column.copy_from_slice(basis.column(order[j]))
    })
}
