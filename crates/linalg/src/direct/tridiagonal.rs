//! Tridiagonal systems.

use crate::matrix::Mat;
use crate::{Plan, Scalar, Site};

/// Solves a tridiagonal system, with partial pivoting. The first element of the lower diagonal and
/// the last of the upper are not used. `info` is the first zero pivot.
pub fn gtsv<T: Scalar>(site: &Site<'_>) -> Result<Plan, String> {
    let sizes = site.sizes::<T>("Tn Tn Tn Tnq -> Tn Tn Tn Tnq I")?;
    let [n, q] = sizes.of(['n', 'q']);
    sizes.plan(move |item| {
        let mut parts = [0, 1, 2].map(|operand| item.elements::<T>(operand).to_vec());
        let [lower, diagonal, upper] = &mut parts;
        let mut b: Mat<T> = item.view::<T>(3, n, q).transpose().converted();
        let singular =
            solve_tridiagonal(&mut lower[n.min(1)..], diagonal, upper, b.elements_mut(), q).err();
        parts.into_iter().enumerate().for_each(|(result, part)| item.put(result, part));
        item.put_matrix::<T, T>(3, b.as_ref().transpose());
        item.put_info(singular.map_or(0, |row| row as i32 + 1));
    })
}

/// Leaves the second superdiagonal of `U` in `lower`. Each row of `b` has `width` elements.
fn solve_tridiagonal<T: Scalar>(
    lower: &mut [T],
    diagonal: &mut [T],
    upper: &mut [T],
    b: &mut [T],
    width: usize,
) -> Result<(), usize> {
    let n = diagonal.len();
    for i in 0..n.saturating_sub(1) {
        let next_upper = if i + 2 < n { upper[i + 1] } else { T::zero() };
        let mut rows =
            [[diagonal[i], upper[i], T::zero()], [lower[i], diagonal[i + 1], next_upper]];
        let (this, next) = b[i * width..][..2 * width].split_at_mut(width);
        if rows[1][0].size() > rows[0][0].size() {
            rows.swap(0, 1);
            this.swap_with_slice(next);
        }
        let [pivot, other] = rows;
        if pivot[0].is_zero() {
            return Err(i);
        }
        let multiple = other[0].over(pivot[0]);
        [diagonal[i], upper[i]] = [pivot[0], pivot[1]];
        diagonal[i + 1] = other[1] - multiple * pivot[1];
        if i + 2 < n {
            [lower[i], upper[i + 1]] = [pivot[2], other[2] - multiple * pivot[2]];
        }
        next.iter_mut().zip(this).for_each(|(next, this)| *next -= multiple * *this);
    }
    if diagonal.last().is_some_and(T::is_zero) {
        return Err(n - 1);
    }
    for i in (0..n).rev() {
        for at in i * width..(i + 1) * width {
            let mut rest = b[at];
            if i + 1 < n {
                rest -= upper[i] * b[at + width];
            }
            if i + 2 < n {
                rest -= lower[i] * b[at + 2 * width];
            }
            b[at] = rest.over(diagonal[i]);
        }
    }
    Ok(())
}
