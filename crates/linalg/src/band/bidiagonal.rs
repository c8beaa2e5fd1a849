//! The singular values and vectors of an upper bidiagonal matrix, `B = U S Vᵀ`.

use super::merge::{Combine, NEGLIGIBLE, combine, deflate};
use super::secular::{Poles, Secular};
use super::{Block, MOST_UNDIVIDED, Rotation, ascending, reordered, solve_both};
use crate::matrix::{Mat, MatMut};
use crate::range::{TINY, largest, power_of_two};
use crate::vector::wide;
use crate::{Scalar, parallel};

/// Replaces the diagonal `d` by the descending singular values, of which even the least is right
/// to nearly all its digits. Returns `U` and `V`, which have no rows unless they are `wanted`.
/// They have the precision of `T`. Fails if the iteration does not converge.
pub fn singular<T: Scalar>(d: &mut [f64], e: &mut [f64], wanted: bool) -> Option<[Mat<f64>; 2]> {
    let n = d.len();
    let identities = |rows| [(); 2].map(|()| Mat::identity(rows, n));
    let [mut u, mut v] = identities(if wanted { n } else { 0 });
    let mut order = if wanted && n > MOST_UNDIVIDED {
        // Merging gets a value right only in proportion to the largest, so it gives just vectors.
        let (mut rough, mut links) = (d.to_vec(), e.to_vec());
        let [mut no_u, mut no_v] = identities(0);
        let jobs: [&mut (dyn FnMut() -> Option<()> + Send); 2] =
            [&mut || iterate(d, e, no_u.as_mut(), no_v.as_mut()), &mut || {
                divide_halves(&mut rough, &mut links, u.as_mut(), v.as_mut(), combine::<T>)
            }];
        solve_both(n, jobs, |job| job())?;
        merge(&mut rough, n / 2, links[n / 2], u.as_mut(), v.as_mut(), combine::<T>);
        ascending(&rough)
    } else {
        iterate(d, e, u.as_mut(), v.as_mut())?;
        ascending(d)
    };
    order.reverse();
    d.sort_by(|a, b| b.total_cmp(a));
    Some([u, v].map(|basis| reordered(&basis, &order)))
}

/// Demmel and Kahan's QR iteration.
fn iterate(
    d: &mut [f64],
    e: &mut [f64],
    mut u: MatMut<'_, f64>,
    mut v: MatMut<'_, f64>,
) -> Option<()> {
    let mut block = Block::default();
    while block.advance(d, e).is_some() {
        // Without a shift, convergence takes sweeps in proportion to the order.
        (block.sweeps < 100 * block.rows.len().max(10)).then_some(())?;
        // To be reversed and stay upper bidiagonal, the block is transposed as well.
        let (mut left, mut right) = match block.is_reversed {
            true => (v.rb_mut(), u.rb_mut()),
            false => (u.rb_mut(), v.rb_mut()),
        };
        let turn = |row, of_rows, of_columns| {
            block.turn(left.rb_mut(), row, of_rows);
            block.turn(right.rb_mut(), row, of_columns);
        };
        block.visit(d, e, |d, e| match least_value(d, e) {
            Err(negligible) => e[negligible] = 0.0,
            // A shifted sweep errs in proportion to the largest value, which would swamp the least.
            Ok(least) if least * 100.0 * d.len() as f64 <= largest(d).max(largest(e)) => {
                sweep_unshifted(d, e, turn)
            }
            Ok(_) => sweep_shifted(d, e, turn),
        });
    }
    for (j, value) in d.iter_mut().enumerate().filter(|(_, value)| value.is_sign_negative()) {
        *value = -*value;
        v.rb_mut().column(j).iter_mut().for_each(|x| *x = -*x);
    }
    Some(())
}

/// An estimate of the least singular value, or else an element of `e` that moves no value by more
/// than a few of its own last digits.
fn least_value(d: &[f64], e: &[f64]) -> Result<f64, usize> {
    let is_negligible = |i: usize, beside: f64| e[i].abs() <= TINY.max(4.0 * f64::EPSILON * beside);
    if is_negligible(e.len() - 1, d[e.len()].abs()) {
        return Err(e.len() - 1);
    }
    let (mut running, mut least) = (d[0].abs(), d[0].abs());
    for i in 0..e.len() {
        if is_negligible(i, running) {
            return Err(i);
        }
        running = d[i + 1].abs() * (running / (running + e[i].abs()));
        least = least.min(running);
    }
    Ok(least)
}

/// This subtracts nothing, so it keeps every element right to its last digits.
fn sweep_unshifted(d: &mut [f64], e: &mut [f64], mut turn: impl FnMut(usize, Rotation, Rotation)) {
    let last = e.len();
    let (mut left, mut right) = (Rotation::IDENTITY, Rotation::IDENTITY);
    for i in 0..last {
        let length;
        (right, length) = Rotation::clearing(d[i] * right.cos, e[i]);
        if i > 0 {
            e[i - 1] = left.sin * length;
        }
        (left, d[i]) = Rotation::clearing(left.cos * length, d[i + 1] * right.sin);
        turn(i, left, right);
    }
    (e[last - 1], d[last]) = left.of(0.0, d[last] * right.cos);
}

/// The shift is the lesser singular value of the last two rows.
fn sweep_shifted(d: &mut [f64], e: &mut [f64], mut turn: impl FnMut(usize, Rotation, Rotation)) {
    let last = e.len();
    let (upper, corner, lower) = (d[last - 1].abs(), e[last - 1], d[last].abs());
    let greater = ((upper + lower).hypot(corner) + (upper - lower).hypot(corner)) / 2.0;
    let shift = upper / greater * lower;
    let (mut head, mut bulge) = ((d[0].abs() - shift) * (d[0].signum() + shift / d[0]), e[0]);
    for i in 0..last {
        let (right, length) = Rotation::clearing(head, bulge);
        if i > 0 {
            e[i - 1] = length;
        }
        (head, e[i]) = right.of(d[i], e[i]);
        (bulge, d[i + 1]) = (right.sin * d[i + 1], right.cos * d[i + 1]);
        let left;
        (left, d[i]) = Rotation::clearing(head, bulge);
        (head, d[i + 1]) = left.of(e[i], d[i + 1]);
        if i + 1 < last {
            (bulge, e[i + 1]) = (left.sin * e[i + 1], left.cos * e[i + 1]);
        }
        turn(i, left, right);
    }
    e[last - 1] = head;
}

/// Gu and Eisenstat's method: the matrix is two halves and the row between them. `u` and `v` start
/// as identities. If `e` is as long as `d`, the matrix has one more column than rows, and the last
/// column of `v` becomes its null vector.
fn divide(
    d: &mut [f64],
    e: &mut [f64],
    mut u: MatMut<'_, f64>,
    mut v: MatMut<'_, f64>,
    combine: Combine,
) -> Option<()> {
    let n = d.len();
    if n <= MOST_UNDIVIDED {
        if let Some(mut bulge) = e.get(n - 1).copied() {
            for i in (0..n).rev() {
                let rotation;
                (rotation, d[i]) = Rotation::clearing(d[i], bulge);
                rotation.turn(v.rb_mut(), i, n);
                if i > 0 {
                    (e[i - 1], bulge) = rotation.of(e[i - 1], 0.0);
                }
            }
        }
        return iterate(d, &mut e[..n - 1], u, v);
    }
    divide_halves(d, e, u.rb_mut(), v.rb_mut(), combine)?;
    merge(d, n / 2, e[n / 2], u, v, combine);
    Some(())
}

fn divide_halves(
    d: &mut [f64],
    e: &mut [f64],
    u: MatMut<'_, f64>,
    v: MatMut<'_, f64>,
    combine: Combine,
) -> Option<()> {
    let (n, row, next) = (d.len(), d.len() / 2, d.len() / 2 + 1);
    let (ds, es) = (d.split_at_mut(next), e.split_at_mut(next));
    let [us, vs] = [u, v].map(|vectors| vectors.split_at_col(next));
    let halves = [
        (&mut ds.0[..row], &mut es.0[..row], us.0.get(..row, ..row), vs.0.get(..next, ..)),
        (ds.1, es.1, us.1.get(next.., ..), vs.1.get(next.., ..)),
    ];
    solve_both(n, halves, |(d, e, u, v)| divide(d, e, u, v, combine))
}

fn merge(
    d: &mut [f64],
    row: usize,
    link: f64,
    mut u: MatMut<'_, f64>,
    mut v: MatMut<'_, f64>,
    combine: Combine,
) {
    let scale = power_of_two(largest(d).max(link.abs()));
    d.iter_mut().for_each(|x| *x /= scale);
    // In the bases `u` and `v`, the matrix is `diag(d)` with `z` in the place of `row`.
    let couple = |j| d[row] * v[(row, j)] + link / scale * v[(row + 1, j)];
    let mut z = Vec::from_iter((0..v.ncols()).map(couple));
    d[row] = 0.0;
    // The columns that hold nothing but their element of `z` are gathered into one.
    for j in (0..z.len()).filter(|&j| j != row && d.get(j).is_none_or(|&x| x <= NEGLIGIBLE)) {
        let rotation;
        (rotation, z[row]) = Rotation::clearing(z[row], z[j]);
        rotation.turn(v.rb_mut(), row, j);
        z[j] = 0.0;
    }
    // That one cannot be set aside, because its row is all of `z`.
    z[row] = z[row].abs().max(NEGLIGIBLE).copysign(z[row]);
    let others = ascending(d).into_iter().filter(|&j| j != row).collect();
    let mut kept = deflate(others, d, &mut z, &mut [u.rb_mut(), v.rb_mut()]);
    kept.insert(0, row);

    // The squares of the values are the eigenvalues of `diag(d)² + z zᵀ`.
    let [poles, weights] = [&*d, &z].map(|all| Vec::from_iter(kept.iter().map(|&j| all[j])));
    let secular = Secular::solve(&weights, Poles { values: &poles, are_squared: true });
    for (&j, root) in kept.iter().zip(&secular.roots) {
        d[j] = (poles[root.pole].powi(2) + root.offset).sqrt();
    }
    d.iter_mut().for_each(|x| *x *= scale);
    let mut vectors = secular.vectors;
    combine(v, row + 1, &kept, vectors.as_ref());
    parallel::columns(vectors.as_mut(), poles.len(), |_, part| {
        for column in part.columns() {
            let poles = &poles[..column.len()];
            wide!(for i in 0..column.len() {
                column[i] *= poles[i]
            });
            column[0] = -1.0;
        }
    });
    combine(u, row + 1, &kept, vectors.as_ref());
}
