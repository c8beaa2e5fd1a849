//! Elimination: LU, Cholesky, and triangular and tridiagonal systems.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{LltError, cholesky_in_place, cholesky_in_place_scratch};
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Conj, Mat, MatMut, MatRef, Par};

use crate::call::require;
use crate::item::converted;
use crate::scalar::{Factor, column_of, factor, subtract_product};
use crate::{Plan, Scalar, Site};

/// Up to this order, a product's setup takes longer than its arithmetic.
const MOST_UNBLOCKED: usize = 8;

/// `P A = L U`. `info` is the first zero pivot, counted from 1, and the factors are complete even
/// then. That is why this is not faer's LU, which divides by such a pivot.
pub fn getrf<T: Scalar>(site: &Site<'_>) -> Result<Plan, String> {
    let sizes = site.sizes::<T>("Tmn -> Tmn Ik I")?;
    let [m, n, k] = sizes.of(['m', 'n', 'k']);
    sizes.plan(move |item| {
        let (mut a, mut pivots) = (item.matrix::<T>(0, m, n), vec![0; k]);
        eliminate(a.as_mut(), &mut pivots);
        item.put_matrix::<T, T>(0, a.as_ref());
        item.put(1, pivots.iter().enumerate().map(|(row, below)| (row + below + 1) as i32));
        item.put_info((0..k).position(|j| a[(j, j)].is_zero()).map_or(0, |j| j as i32 + 1));
    })
}

/// Eliminates a column for each of `pivots`, which say how far below the diagonal each was found.
fn eliminate<T: Scalar>(mut a: MatMut<'_, T>, pivots: &mut [usize]) {
    if pivots.len() <= MOST_UNBLOCKED {
        return eliminate_unblocked(a, pivots);
    }
    let half = pivots.len() / 2;
    let (first, second) = pivots.split_at_mut(half);
    let (mut left, mut right) = a.rb_mut().split_at_col_mut(half);
    eliminate(left.rb_mut(), first);
    swap_rows(right.rb_mut(), first);
    let (diagonal, below) = left.split_at_row_mut(half);
    let (mut beside, mut rest) = right.split_at_row_mut(half);
    solve_lower(factor(diagonal.rb(), false), true, beside.rb_mut());
    subtract_product(rest.rb_mut(), factor(below.rb(), false), factor(beside.rb(), false));
    eliminate(rest, second);
    swap_rows(below, second);
}

fn eliminate_unblocked<T: Scalar>(mut a: MatMut<'_, T>, pivots: &mut [usize]) {
    for (j, slot) in pivots.iter_mut().enumerate() {
        let column = &column_of(a.rb_mut().col_mut(j))[j..];
        *slot = (1..column.len())
            .fold(0, |best, i| if column[i].size() > column[best].size() { i } else { best });
        swap_rows(a.rb_mut().get_mut(j.., ..), &[*slot]);
        let (left, right) = a.rb_mut().get_mut(j.., j..).split_at_col_mut(1);
        let (&mut pivot, factors) =
            column_of(left.col_mut(0)).split_first_mut().expect("j is a row");
        if !pivot.is_zero() {
            factors.iter_mut().for_each(|factor| *factor = factor.over(pivot));
        }
        for column in right.col_iter_mut().map(column_of) {
            let top = column[0];
            column[1..].iter_mut().zip(&*factors).for_each(|(it, &factor)| *it -= factor * top);
        }
    }
}

fn swap_rows<T>(a: MatMut<'_, T>, pivots: &[usize]) {
    for column in a.col_iter_mut().map(column_of) {
        pivots.iter().enumerate().for_each(|(row, below)| column.swap(row, row + below));
    }
}

/// `A = L Lᴴ` or `Uᴴ U`, in the triangle that `uplo` names; the other is kept. `info` is the order
/// of the first leading minor that is not positive.
pub fn potrf<T: Scalar>(site: &Site<'_>) -> Result<Plan, String> {
    let sizes = site.sizes::<T>("Tnn -> Tnn I")?;
    let ([n], lower) = (sizes.of(['n']), site.letter("uplo", "LU")? == 'L');
    sizes.plan(move |item| {
        let given = item.view::<T>(0, n, n);
        let given = if lower { given } else { given.transpose() };
        let mut a: Mat<T> = converted(given);
        let make_diagonal_real =
            |a: &mut Mat<T>| (0..n).for_each(|j| a[(j, j)] = T::of(a[(j, j)].widen().re));
        make_diagonal_real(&mut a);
        let needs = cholesky_in_place_scratch::<T>(n, Par::Seq, Default::default());
        let outcome = cholesky_in_place(
            a.as_mut(),
            Default::default(),
            Par::Seq,
            MemStack::new(&mut MemBuffer::new(needs)),
            Default::default(),
        );
        make_diagonal_real(&mut a);
        (0..n).for_each(|j| (0..j).for_each(|i| a[(i, j)] = given[(i, j)]));
        item.put_matrix::<T, T>(0, if lower { a.as_ref() } else { a.transpose() });
        item.put_info(
            outcome.map_or_else(|LltError::NonPositivePivot { index }| index as i32 + 1, |_| 0),
        );
    })
}

/// Solves `op(A) X = alpha B` or `X op(A) = alpha B`. Only older versions of JAX pass `alpha`.
pub fn trsm<T: Scalar>(site: &Site<'_>) -> Result<Plan, String> {
    let (operands, scaled) = match site.operands {
        [matrices @ .., alpha] if matrices.len() == 2 => {
            let fits = alpha.element == T::ELEMENT && alpha.sizes.is_empty();
            (
                require(fits, "operand 2 must be a scalar of the matrices' type")
                    .map(|()| matrices)?,
                true,
            )
        }
        matrices => (matrices, false),
    };
    let left = site.letter("side", "LR")? == 'L';
    let signature = if left { "Tpp Tpq -> Tpq" } else { "Tpp Tqp -> Tqp" };
    let sizes = Site { operands, ..*site }.sizes::<T>(signature)?;
    let [p, q] = sizes.of(['p', 'q']);
    let operation = site.letter("trans_x", "NTC")?;
    let conj = if operation == 'C' { Conj::Yes } else { Conj::No };
    // A system on the right is the transpose of one on the left.
    let transposed = (operation != 'N') == left;
    let lower = (site.letter("uplo", "LU")? == 'L') != transposed;
    let unit = site.letter("diag", "UN")? == 'U';
    sizes.plan(move |item| {
        let a = item.view::<T>(0, p, p);
        let a = if transposed { a.transpose() } else { a };
        let (b, alpha) = (item.elements::<T>(1), scaled.then(|| item.operands[2]));
        let x = item.result::<T>(0);
        x.copy_from_slice(b);
        if let Some(alpha) = alpha.map(bytemuck::pod_read_unaligned::<T>) {
            x.iter_mut().for_each(|entry| *entry *= alpha);
        }
        let x = match left {
            true => MatMut::from_column_major_slice_mut(x, p, q),
            false => MatMut::from_column_major_slice_mut(x, q, p).transpose_mut(),
        };
        // Read backwards, an upper triangle is a lower one.
        let (a, x) = if lower { (a, x) } else { (a.reverse_rows_and_cols(), x.reverse_rows_mut()) };
        solve_lower((a, conj), unit, x);
    })
}

/// Replaces `x` by `L⁻¹ x`. A `unit` diagonal is not read. faer's solver divides each row of `L` by
/// its diagonal first, which overflows or vanishes if the columns differ widely in scale.
fn solve_lower<T: Scalar>((l, conj): Factor<'_, T>, unit: bool, x: MatMut<'_, T>) {
    let n = l.nrows();
    if n > MOST_UNBLOCKED {
        let half = (n / 2).next_multiple_of(MOST_UNBLOCKED / 2);
        let (first, _, below, second) = l.split_at(half, half);
        let (mut top, mut bottom) = x.split_at_row_mut(half);
        solve_lower((first, conj), unit, top.rb_mut());
        subtract_product(bottom.rb_mut(), (below, conj), factor(top.rb(), false));
        return solve_lower((second, conj), unit, bottom);
    }
    let mut rows = [[T::zero(); MOST_UNBLOCKED]; MOST_UNBLOCKED];
    for (i, j) in (0..n).flat_map(|i| (0..=i).map(move |j| (i, j))) {
        rows[i][j] = if conj == Conj::Yes { l[(i, j)].conjugated() } else { l[(i, j)] };
    }
    for mut column in x.col_iter_mut() {
        let mut solved = [T::zero(); MOST_UNBLOCKED];
        for (i, row) in rows.iter().enumerate().take(n) {
            let rest = (0..i).fold(column[i], |rest, j| rest - row[j] * solved[j]);
            solved[i] = if unit { rest } else { rest.over(row[i]) };
            column[i] = solved[i];
        }
    }
}

/// Solves a tridiagonal system, with partial pivoting. The first element of the lower diagonal and
/// the last of the upper are not used. `info` is the first zero pivot.
pub fn gtsv<T: Scalar>(site: &Site<'_>) -> Result<Plan, String> {
    let sizes = site.sizes::<T>("Tn Tn Tn Tnq -> Tn Tn Tn Tnq I")?;
    let [n, q] = sizes.of(['n', 'q']);
    sizes.plan(move |item| {
        let mut parts = [0, 1, 2].map(|operand| item.elements::<T>(operand).to_vec());
        let [lower, diagonal, upper] = &mut parts;
        let rows = item.view::<T>(3, n, q).row_iter();
        let mut b: Vec<T> = rows.flat_map(|row| row.iter().copied()).collect();
        let singular = solve_tridiagonal(&mut lower[n.min(1)..], diagonal, upper, &mut b, q).err();
        parts.into_iter().enumerate().for_each(|(result, part)| item.put(result, part));
        item.put_matrix::<T, T>(3, MatRef::from_row_major_slice(&b, n, q));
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
