//! The QR iteration on large blocks, after Braman, Byers and Mathias: aggressive early deflation,
//! and sweeps with many shifts.
//!
//! Both work in a small window on the diagonal. What they did reaches the rest as matrix products.

use std::ops::Range;

use super::schur::{Schur, Shifts};
use crate::Scalar;
use crate::matrix::{Mat, MatMut};
use crate::product::{factor, product};
use crate::range::{TINY, largest};
use crate::reflector::reflect;
use crate::scalar::c64;

/// The order from which a block takes this way.
pub const LEAST_MULTISHIFT: usize = 75;

impl<T: Scalar> Schur<T> {
    /// Fails if the iteration does not converge in a window.
    pub fn multishift(&mut self, block: Range<usize>) -> Option<()> {
        let width = (block.len() / block.len().ilog2() as usize).min(LEAST_MULTISHIFT - 1);
        let (deflated, shifts) = self.deflate_early(&block, width)?;
        // After a good harvest, the next window is likely to yield more without a sweep.
        if deflated * 6 < width {
            self.sweep(block.start..block.end - deflated, &shifts);
        }
        Some(())
    }

    /// Takes the last `width` rows to Schur form, which turns the element that links them to the
    /// rest into a column, the spike. An eigenvalue whose part of that is negligible has converged.
    /// Returns how many have, and the others, which make good shifts.
    fn deflate_early(
        &mut self,
        block: &Range<usize>,
        width: usize,
    ) -> Option<(usize, Vec<Shifts>)> {
        let top = block.end - width;
        let (link, mut window) = (self.t[(top, top - 1)], self.window(top..block.end));
        window.iterate()?;
        let spike = |window: &Self, row: usize| link * window.z[(0, row)].conjugated();

        let (mut open, mut shifts, mut single) = (0..width, Vec::new(), None::<c64>);
        while !open.is_empty() {
            let last = window.last_block(open.clone());
            let values = match last.len() {
                1 => [window.t[(last.start, last.start)].widen(); 2],
                _ => window.eigenvalues_of_block(last.start),
            };
            let size = if values[0] == c64::ZERO { link.size() } else { values[0].l1_norm() };
            if last.clone().all(|row| spike(&window, row).size() <= TINY.max(f64::EPSILON * size)) {
                open.end = last.start;
                continue;
            }
            match (last.len(), single) {
                (2, _) => shifts.push(values),
                (_, Some(_)) => shifts.extend(single.take().map(|other| [other, values[0]])),
                (_, None) => single = Some(values[0]),
            }
            if window.raise(last.clone(), open.start).is_none() {
                break;
            }
            open.start += last.len();
        }

        if open.end < width {
            let bordered = Mat::from_fn(width + 1, width + 1, |i, j| match (i, j) {
                (1.., 1..) => window.t[(i - 1, j - 1)],
                (1.., 0) if i <= open.end => spike(&window, i - 1),
                _ => T::zero(),
            });
            let restored = Self::hessenberg(bordered, open.end + 1, true);
            self.t[(top, top - 1)] = restored.t[(1, 0)];
            window.t.as_mut().copy_from(restored.t.get(1.., 1..));
            window.z =
                product(factor(window.z.as_ref(), false), factor(restored.z.get(1.., 1..), false));
            self.replace(top, &window, block);
        }
        Some((width - open.end, shifts))
    }

    /// The last diagonal block within `rows` of a Schur form.
    pub fn last_block(&self, rows: Range<usize>) -> Range<usize> {
        let is_pair = rows.len() > 1 && self.link(rows.end - 1) != 0.0;
        rows.end - 1 - usize::from(is_pair)..rows.end
    }

    /// Moves a diagonal block up to the row `top`. If that fails, `z t zᴴ` is still the same
    /// matrix, but `t` is no Schur form in the rows between.
    fn raise(&mut self, mut block: Range<usize>, top: usize) -> Option<()> {
        while block.start > top {
            let above = self.last_block(top..block.start);
            self.swap(above.start, above.len(), block.len())?;
            block = above.start..above.start + block.len();
        }
        Some(())
    }

    /// Swaps the block of order `p` at `row` with the next, of order `q`. Fails if their
    /// eigenvalues are too close to tell apart.
    fn swap(&mut self, row: usize, p: usize, q: usize) -> Option<()> {
        let (order, both) = (p + q, row..row + p + q);
        let negligible = TINY.max(10.0 * f64::EPSILON * self.size_of(&both));
        let [mut first, mut second] = self.invariant_subspace(row, p, q)?;
        let tau = reflect(&mut first[..order]);
        self.transform(row, &first[..order], tau, both.clone());
        if q == 2 {
            let overlap =
                (1..order).fold(second[0], |sum, i| sum + first[i].conjugated() * second[i]);
            (1..order).for_each(|i| second[i] -= tau.conjugated() * overlap * first[i]);
            let tau = reflect(&mut second[1..order]);
            self.transform(row + 1, &second[1..order], tau, both.clone());
        }
        let below = row + q..both.end;
        let is_clear = |j| largest(&self.t.column(j)[below.clone()]) <= negligible;
        (row..row + q).all(is_clear).then_some(())?;
        (row..row + q).for_each(|j| self.t.column_mut(j)[below.clone()].fill(T::zero()));
        Some(())
    }

    /// For the blocks `[A C; 0 B]`, columns that span `[X; I]`, where `A X - X B = -C`.
    fn invariant_subspace(&self, row: usize, p: usize, q: usize) -> Option<[[T; 4]; 2]> {
        let (t, mut columns) = (self.t.get(row.., row..), [[T::zero(); 4]; 2]);
        if (p, q) == (1, 1) {
            columns[0][..2].copy_from_slice(&[t[(0, 1)], t[(1, 1)] - t[(0, 0)]]);
            return Some(columns);
        }
        // An equation for each element of `X`, with its right side last.
        let (count, mut system) = (p * q, [[T::zero(); 5]; 4]);
        for (number, equation) in system[..count].iter_mut().enumerate() {
            let (i, j) = (number % p, number / p);
            (0..p).for_each(|k| equation[k + j * p] += t[(i, k)]);
            (0..q).for_each(|k| equation[i + k * p] -= t[(p + k, p + j)]);
            equation[4] = -t[(i, p + j)];
        }
        for k in 0..count {
            let by_size =
                |&a: &usize, &b: &usize| system[a][k].size().total_cmp(&system[b][k].size());
            let best = (k..count).max_by(by_size)?;
            system.swap(k, best);
            let pivot = system[k];
            for equation in &mut system[k + 1..count] {
                let multiple = equation[k].over(pivot[k]);
                equation.iter_mut().zip(pivot).for_each(|(it, pivot)| *it -= multiple * pivot);
            }
        }
        for k in (0..count).rev() {
            let x = system[k][4].over(system[k][k]);
            system[..k].iter_mut().for_each(|equation| equation[4] -= equation[k] * x);
            columns[k / p][k % p] = (x.size() < 1e150).then_some(x)?;
        }
        (0..q).for_each(|j| columns[j][p + j] = T::one());
        Some(columns)
    }

    /// Chases a bulge for each pair of shifts down `block`, one close behind the other.
    fn sweep(&mut self, block: Range<usize>, shifts: &[Shifts]) {
        /// The rows that a bulge takes up.
        const SPACING: usize = 3;
        let (done, mut positions) = (block.end - 1, vec![block.start; shifts.len()]);
        while let Some(&hindmost) = positions.last().filter(|&&position| position < done) {
            let top = hindmost.saturating_sub(1).max(block.start);
            let end = block.end.min(top + 2 * SPACING * (shifts.len() + 1));
            let mut window = self.window(top..end);
            let mut stop = if end == block.end { done } else { end - SPACING };
            for (position, &shifts) in positions.iter_mut().zip(shifts) {
                if *position < stop {
                    let shifts = (*position == block.start).then_some(shifts);
                    window.chase(*position - top..stop - top, end - top, shifts);
                    *position = stop;
                }
                if *position < done {
                    stop = position.saturating_sub(SPACING);
                }
            }
            self.replace(top, &window, &block);
        }
    }

    pub fn window(&self, rows: Range<usize>) -> Self {
        let z = Mat::identity(rows.len(), rows.len());
        Self { t: self.t.get(rows.clone(), rows).converted(), z }
    }

    /// Puts back a window that starts at the row `top` of `block`.
    pub fn replace(&mut self, top: usize, window: &Self, block: &Range<usize>) {
        let (rows, q) = (top..top + window.t.nrows(), window.z.as_ref());
        let kept = if self.z.nrows() > 0 { 0..self.t.nrows() } else { block.clone() };
        self.t.get_mut(rows.clone(), rows.clone()).copy_from(window.t.as_ref());
        let beside = self.t.get_mut(rows.clone(), rows.end..kept.end);
        let turned = product(factor(q, true), factor(beside.rb(), false));
        beside.copy_from(turned.as_ref());
        let turn = |columns: MatMut<'_, T>| {
            let turned = product(factor(columns.rb(), false), factor(q, false));
            columns.copy_from(turned.as_ref());
        };
        turn(self.t.get_mut(kept.start..top, rows.clone()));
        turn(self.z.get_mut(.., rows));
    }
}
