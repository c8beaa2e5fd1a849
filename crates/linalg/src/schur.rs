//! The Schur form, which faer computes but does not return: Francis's double-shift QR iteration,
//! the same for real and complex matrices.

use std::ops::Range;

use faer::{ColMut, Mat, c64};

use crate::householder::{expand, reflect, to_hessenberg};
use crate::item::converted;
use crate::spectral::{NO_CONVERGENCE, NOT_FINITE, normalise, put_eigenvalues};
use crate::{Plan, Scalar, Site};

/// `A = Z T Zᴴ`. `T` is triangular, except that a real one has a block with an equal diagonal for
/// each pair of complex eigenvalues. They are not sorted, so the count of those selected is 0.
pub fn gees<T: Scalar>(site: &Site<'_>) -> Result<Plan, String> {
    let signature = if T::IS_REAL { "Tnn -> Tnn Tnn Tn Tn I I" } else { "Tnn -> Tnn Tnn Tn I I" };
    let sizes = site.sizes::<T>(signature)?;
    let [n] = sizes.of(['n']);
    site.letter("mode", "VN").and(site.letter("sort", "N"))?;
    sizes.plan(move |item| {
        let mut a: Mat<T::Double> = converted(item.view::<T>(0, n, n));
        let Some(scale) = normalise(a.as_mut()) else { return item.fail(NOT_FINITE) };
        let Some(mut schur) = Schur::of(a) else { return item.fail(NO_CONVERGENCE) };
        let elements = schur.t.col_iter_mut().flat_map(|it| it.iter_mut());
        elements.for_each(|it| *it *= T::Double::of(scale));
        item.put_matrix::<T, _>(0, schur.t.as_ref());
        item.put_matrix::<T, _>(1, schur.z.as_ref());
        let selected = put_eigenvalues::<T>(item, 2, (0..n).map(|j| schur.eigenvalue(j)));
        item.put(selected, [0]);
        item.put_info(0);
    })
}

/// `z t zᴴ` is the given matrix throughout.
struct Schur<T> {
    t: Mat<T>,
    z: Mat<T>,
}

impl<T: Scalar> Schur<T> {
    fn of(mut t: Mat<T>) -> Option<Self> {
        let n = t.nrows();
        let (taus, mut z) = (to_hessenberg(t.as_mut(), 0, n), Mat::identity(n, n));
        if n > 0 {
            z.get_mut(1.., 1..).copy_from(expand(t.get(1.., ..), &taus, n - 1));
        }
        (0..n).for_each(|j| (j + 2..n).for_each(|i| t[(i, j)] = T::zero()));

        let (mut schur, mut end, mut sweeps) = (Self { t, z }, n, 0);
        while end > 0 {
            let start = (1..end).rev().find(|&row| schur.deflate(row)).unwrap_or(0);
            if end - start > 2 {
                sweeps += 1;
                (sweeps <= 30 * n.max(10)).then(|| schur.sweep(start..end, sweeps % 10 == 0))?;
                continue;
            }
            if end - start == 2 {
                schur.settle_block(start);
            }
            (end, sweeps) = (start, 0);
        }
        Some(schur)
    }

    /// Clears the subdiagonal element of `row` if it is negligible.
    fn deflate(&mut self, row: usize) -> bool {
        let beside = self.t[(row - 1, row - 1)].size() + self.t[(row, row)].size();
        let scale = if beside == 0.0 { 1.0 } else { beside };
        let is_negligible = self.t[(row, row - 1)].size() <= (f64::EPSILON * scale).max(1e-150);
        if is_negligible {
            self.t[(row, row - 1)] = T::zero();
        }
        is_negligible
    }

    /// Chases a bulge down `rows`. An `exceptional` shift breaks a cycle.
    fn sweep(&mut self, rows: Range<usize>, exceptional: bool) {
        let (top, last, t) = (rows.start, rows.end - 1, &self.t);
        let [mut a, mut b, mut c, mut d] = self.block(last - 1);
        if exceptional {
            let size = c.size() + t[(last - 1, last - 2)].size();
            (b, c, d) = (T::of(-0.5 * size), T::of(size), d + T::of(0.75 * size));
            a = d;
        }
        // The first column of the product of the two shifted matrices.
        let [p, q, r, s] = self.block(top);
        let mut bulge =
            [(p - a) * (p - d) - b * c + q * r, r * (p - a + s - d), r * t[(top + 2, top + 1)]];
        for row in top..last {
            let v = &mut bulge[..3.min(rows.end - row)];
            if row > top {
                v.iter_mut().zip(row..).for_each(|(it, i)| *it = self.t[(i, row - 1)]);
            }
            self.reflect(row, v);
            if row > top {
                (1..v.len()).for_each(|i| self.t[(row + i, row - 1)] = T::zero());
            }
        }
    }

    /// Makes the 2x2 block at `row` triangular, or its diagonal equal if only complex numbers could.
    fn settle_block(&mut self, row: usize) {
        let discriminant = |[a, b, c, d]: [c64; 4]| ((a - d) / 2.0).powi(2) + b * c;
        let has_pair = |block| T::IS_REAL && discriminant(block).re < 0.0;
        let block = |schur: &Self| schur.block(row).map(T::widen);
        if has_pair(block(self)) {
            let [a, b, c, d] = block(self).map(|it| it.re);
            if a != d {
                let angle = ((d - a) / (b + c)).atan() / 2.0;
                self.reflect(row, &mut [T::of(angle.cos()), T::of(angle.sin())]);
                let mean = T::of((a + d) / 2.0);
                [self.t[(row, row)], self.t[(row + 1, row + 1)]] = [mean; 2];
            }
        }
        // Rounding may have made the eigenvalues real.
        if !has_pair(block(self)) {
            let [a, _, c, d] = block(self);
            let (half, root) = ((a - d) / 2.0, discriminant(block(self)).sqrt());
            let first = if (half.conj() * root).re < 0.0 { half - root } else { half + root };
            self.reflect(row, &mut [T::narrow(first), T::narrow(c)]);
            self.t[(row + 1, row)] = T::zero();
        }
    }

    /// Changes the basis of the rows from `row` on, so that `v` becomes the first of them.
    fn reflect(&mut self, row: usize, v: &mut [T]) {
        let (tau, n) = (reflect(ColMut::from_slice_mut(v)), self.t.nrows());
        v[0] = T::one();
        let parts = || v.iter().copied().zip(row..);
        for j in row.saturating_sub(1)..n {
            let sum = parts().fold(T::zero(), |sum, (v, i)| sum + v.conjugated() * self.t[(i, j)]);
            parts().for_each(|(v, i)| self.t[(i, j)] -= tau.conjugated() * sum * v);
        }
        for (matrix, rows) in [(&mut self.t, n.min(row + v.len() + 1)), (&mut self.z, n)] {
            for i in 0..rows {
                let sum = parts().fold(T::zero(), |sum, (v, j)| sum + matrix[(i, j)] * v);
                parts().for_each(|(v, j)| matrix[(i, j)] -= tau * sum * v.conjugated());
            }
        }
    }

    fn block(&self, row: usize) -> [T; 4] {
        [(0, 0), (0, 1), (1, 0), (1, 1)].map(|(i, j)| self.t[(row + i, row + j)])
    }

    fn eigenvalue(&self, row: usize) -> c64 {
        let imaginary = |first: usize| {
            let [_, b, c, _] = self.block(first);
            b.size().sqrt() * c.size().sqrt()
        };
        let below = if row + 1 < self.t.nrows() { imaginary(row) } else { 0.0 };
        let above = if row > 0 { imaginary(row - 1) } else { 0.0 };
        self.t[(row, row)].widen() + c64::new(0.0, below - above)
    }
}
