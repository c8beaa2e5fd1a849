//! The Schur form, by Francis's double-shift QR iteration, the same for real and complex matrices.
//!
//! No step squares an element before scaling it, so each block converges at its own scale.

use std::ops::Range;

use super::multishift::LEAST_MULTISHIFT;
use crate::Scalar;
use crate::condense::to_hessenberg;
use crate::matrix::{Mat, MatMut};
use crate::range::{TINY, largest, power_of_two};
use crate::reflector::{expand, reflect};
use crate::scalar::c64;

/// `z t zᴴ` is the given matrix throughout, and `t` is Hessenberg between sweeps. If only the
/// eigenvalues are wanted, `z` has no rows and only the diagonal blocks of `t` are kept up.
pub struct Schur<T> {
    pub t: Mat<T>,
    pub z: Mat<T>,
}

pub type Shifts = [c64; 2];

impl<T: Scalar> Schur<T> {
    /// Fails if the iteration does not converge.
    pub fn of(a: Mat<T>, has_basis: bool) -> Option<Self> {
        let end = a.nrows();
        let mut schur = Self::hessenberg(a, end, has_basis);
        schur.iterate().map(|()| schur)
    }

    /// The Hessenberg form of a matrix that has it already from the row `end` on.
    pub fn hessenberg(mut t: Mat<T>, end: usize, has_basis: bool) -> Self {
        let n = t.nrows();
        let taus = to_hessenberg(t.as_mut(), 0, end);
        let mut z = Mat::identity(if has_basis { n } else { 0 }, n);
        if has_basis && end > 0 {
            let q = expand(t.get(1..end, ..), &taus[..end - 1], end - 1);
            z.get_mut(1..end, 1..end).copy_from(q.as_ref());
        }
        (0..end).for_each(|j| t.column_mut(j)[end.min(j + 2)..end].fill(T::zero()));
        Self { t, z }
    }

    pub fn iterate(&mut self) -> Option<()> {
        /// A block sheds an eigenvalue within a few sweeps as a rule. After this many, its
        /// elements are judged against the whole block instead of their neighbours.
        const PATIENCE: usize = 40;
        let n = self.t.nrows();
        let (mut block, mut sweeps) = (0..n, 0);
        while block.end > 0 {
            let floor = if sweeps > PATIENCE { f64::EPSILON * self.size_of(&block) } else { TINY };
            let start = (1..block.end).rfind(|&row| self.deflate(row, floor.max(TINY)));
            let start = start.unwrap_or(0);
            sweeps = if start == block.start { sweeps + 1 } else { 1 };
            block.start = start;
            match block.len() {
                1 => {}
                2 => self.settle_block(start),
                ..LEAST_MULTISHIFT if n >= LEAST_MULTISHIFT => {
                    let mut window = self.window(block.clone());
                    window.iterate()?;
                    self.replace(start, &window, &block);
                }
                _ if sweeps > 30 * n.max(10) => return None,
                LEAST_MULTISHIFT.. if sweeps < 10 => {
                    self.multishift(block.clone())?;
                    continue;
                }
                _ => {
                    let shifts = self.shifts(&block, sweeps);
                    self.chase(start..block.end - 1, block.end, Some(shifts));
                    continue;
                }
            }
            (block, sweeps) = (0..start, 0);
        }
        Some(())
    }

    /// The largest element of a diagonal block.
    pub fn size_of(&self, block: &Range<usize>) -> f64 {
        block.clone().map(|j| largest(&self.t.column(j)[block.clone()])).fold(0.0, f64::max)
    }

    /// The size of the subdiagonal element of `row`, or 0 if it has none.
    pub fn link(&self, row: usize) -> f64 {
        if (1..self.t.nrows()).contains(&row) { self.t[(row, row - 1)].size() } else { 0.0 }
    }

    /// Clears the subdiagonal element of `row` if it is negligible.
    fn deflate(&mut self, row: usize, floor: f64) -> bool {
        let [a, b, c, d] = self.block(row - 1);
        let mut beside = a.size() + d.size();
        if beside == 0.0 {
            beside = self.link(row - 1) + self.link(row + 1);
        }
        // Ahues and Tisseur's test: clearing it moves the eigenvalue `d` by about `b c / (a - d)`.
        let spares_eigenvalue = || {
            let sorted = |p: T, q: T| (p.size().min(q.size()), p.size().max(q.size()));
            let (off, on) = (sorted(b, c), sorted(d, a - d));
            let scale = off.1 + on.1;
            off.0 * (off.1 / scale) <= TINY.max(f64::EPSILON * on.0 * (on.1 / scale))
        };
        let is_negligible =
            c.size() <= floor || c.size() <= f64::EPSILON * beside && spares_eigenvalue();
        if is_negligible {
            self.t[(row, row - 1)] = T::zero();
        }
        is_negligible
    }

    /// Every tenth sweep takes arbitrary shifts, from either end in turn, to break a cycle.
    fn shifts(&self, block: &Range<usize>, sweeps: usize) -> Shifts {
        let last = block.end - 1;
        if sweeps.is_multiple_of(10) {
            let (row, link) = match sweeps.is_multiple_of(20) {
                true => (block.start, block.start + 2),
                false => (last, last),
            };
            let size = self.link(link) + self.link(link - 1);
            return [0.66, -0.66].map(|im| self.t[(row, row)].widen() + c64::new(0.75, im) * size);
        }
        match self.eigenvalues_of_block(last - 1) {
            pair if T::IS_REAL && pair[0].im != 0.0 => pair,
            [_, nearer] => [nearer; 2],
        }
    }

    /// Moves a bulge through `rows`, in a block that stops at `end`. Given `shifts`, it first
    /// makes that bulge.
    pub fn chase(&mut self, rows: Range<usize>, end: usize, mut shifts: Option<Shifts>) {
        for row in rows {
            let (mut room, length) = ([T::zero(); 3], 3.min(end - row));
            let tau = if let Some(shifts) = shifts.take() {
                room = self.bulge(row, shifts);
                reflect(&mut room)
            } else {
                let column = &mut self.t.column_mut(row - 1)[row..row + length];
                let tau = reflect(column);
                room[1..length].swap_with_slice(&mut column[1..]);
                tau
            };
            self.transform(row, &room[..length], tau, row..end.min(row + 4));
        }
    }

    /// A multiple of the first column of the product of the two shifted matrices.
    fn bulge(&self, top: usize, [first, second]: Shifts) -> [T; 3] {
        let [p, q, r, s] = self.block(top).map(T::widen);
        let scale = ((p - second).l1_norm() + r.l1_norm()).max(f64::MIN_POSITIVE);
        let r = r / scale;
        let head = (p - first) * ((p - second) / scale) + q * r;
        [head, r * ((p - first) + (s - second)), r * self.t[(top + 2, top + 1)].widen()]
            .map(T::narrow)
    }

    /// Makes the 2x2 block at `row` triangular, or its diagonal equal if only complex numbers could.
    fn settle_block(&mut self, row: usize) {
        let has_pair = |schur: &Self| T::IS_REAL && schur.offset(row).im != 0.0;
        let rotate = |schur: &mut Self, mut v: [T; 2]| {
            let tau = reflect(&mut v);
            schur.transform(row, &v, tau, row..row + 2);
        };
        let [a, b, c, d] = self.block(row).map(|entry| entry.widen().re);
        if has_pair(self) && a != d {
            let angle = ((d - a) / (b + c)).atan() / 2.0;
            rotate(self, [T::of(angle.cos()), T::of(angle.sin())]);
            [self.t[(row, row)], self.t[(row + 1, row + 1)]] = [T::of((a + d) / 2.0); 2];
        }
        // Rounding may have made the eigenvalues real.
        if !has_pair(self) {
            let values = self.eigenvalues_of_block(row).map(T::narrow);
            rotate(self, [T::narrow(self.offset(row)), self.t[(row + 1, row)]]);
            [self.t[(row, row)], self.t[(row + 1, row + 1)]] = values;
            self.t[(row + 1, row)] = T::zero();
        }
    }

    /// Those of the 2x2 block at `row`. The second is the nearer to its last element.
    pub fn eigenvalues_of_block(&self, row: usize) -> Shifts {
        let ([_, b, c, d], offset) = (self.block(row).map(T::widen), self.offset(row));
        match offset {
            c64::ZERO => [d, d],
            _ if T::IS_REAL && offset.im != 0.0 => [d + offset, d + offset.conj()],
            _ if b.l1_norm() < c.l1_norm() => [d + offset, d - b.over(offset) * c],
            _ => [d + offset, d - c.over(offset) * b],
        }
    }

    /// The way from the last element of the 2x2 block at `row` to its farther eigenvalue.
    fn offset(&self, row: usize) -> c64 {
        let [a, b, c, d] = self.block(row).map(T::widen);
        let half = (a - d) / 2.0;
        let scale = power_of_two(half.l1_norm().max(b.l1_norm().sqrt() * c.l1_norm().sqrt()));
        // With a zero for one factor, the other may be too large to scale.
        let coupling =
            if b == c64::ZERO || c == c64::ZERO { b * c } else { b / scale * (c / scale) };
        let root = ((half / scale).powi(2) + coupling).sqrt();
        half + root * if ((half / scale).conj() * root).re < 0.0 { -scale } else { scale }
    }

    /// Applies the reflector `v`, whose head is ignored, to the rows and the columns from `row` on.
    /// Those rows are zero before `reach`, and those columns after it.
    pub fn transform(&mut self, row: usize, v: &[T], tau: T, reach: Range<usize>) {
        match *v {
            _ if tau.is_zero() => {}
            [_, a] => self.transform_by(row, [T::one(), a], tau, reach),
            [_, a, b] => self.transform_by(row, [T::one(), a, b], tau, reach),
            [_, a, b, c] => self.transform_by(row, [T::one(), a, b, c], tau, reach),
            _ => unreachable!("a reflector spans two blocks at most"),
        }
    }

    fn transform_by<const N: usize>(&mut self, row: usize, v: [T; N], tau: T, reach: Range<usize>) {
        let conjugate = v.map(T::conjugated);
        let scaled = v.map(|entry| entry * tau.conjugated());
        for column in self.t.get_mut(row..row + N, reach.start..).columns() {
            let sum = (1..N).fold(column[0], |sum, k| sum + conjugate[k] * column[k]);
            (0..N).for_each(|k| column[k] -= sum * scaled[k]);
        }
        let scaled = scaled.map(T::conjugated);
        reflect_rows(self.t.get_mut(..reach.end, row..row + N), v, scaled);
        reflect_rows(self.z.get_mut(.., row..row + N), v, scaled);
    }

    fn block(&self, row: usize) -> [T; 4] {
        [(0, 0), (0, 1), (1, 0), (1, 1)].map(|(i, j)| self.t[(row + i, row + j)])
    }

    pub fn eigenvalue(&self, row: usize) -> c64 {
        let imaginary = |second: usize| match self.link(second) {
            0.0 => 0.0,
            link => link.sqrt() * self.t[(second - 1, second)].size().sqrt(),
        };
        self.t[(row, row)].widen() + c64::new(0.0, imaginary(row + 1) - imaginary(row))
    }
}

/// `a -= a v scaledᵀ`, where `v` starts with 1.
fn reflect_rows<T: Scalar, const N: usize>(a: MatMut<'_, T>, v: [T; N], scaled: [T; N]) {
    let (rows, mut columns) = (a.nrows(), a.columns());
    let mut columns = v.map(|_| &mut columns.next().expect("it has N columns")[..rows]);
    for i in 0..rows {
        let sum = (1..N).fold(columns[0][i], |sum, k| sum + columns[k][i] * v[k]);
        columns.iter_mut().zip(scaled).for_each(|(column, factor)| column[i] -= sum * factor);
    }
}
