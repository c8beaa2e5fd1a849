//! `P A = L U`, with partial pivoting.

use bytemuck::cast_slice_mut;

use super::fills_lanes;
use super::triangular::solve_lower;
use crate::item::Item;
use crate::lanes::{Group, LANES, MOST_ORDER, Part, Places};
use crate::matrix::{MatMut, MatRef};
use crate::product::{factor, subtract_product};
use crate::vector::{subtract_multiple, wide};
use crate::{Plan, Scalar, Site, parallel};

/// Up to this many columns, a product's setup takes longer than its arithmetic.
const MOST_UNBLOCKED: usize = 8;

/// `info` is the first zero pivot, counted from 1, and the factors are complete even then.
pub fn getrf<T: Scalar>(site: &Site<'_>) -> Result<Plan, String> {
    let sizes = site.sizes::<T>("Tmn -> Tmn Ik I")?;
    let [m, n, k] = sizes.of(['m', 'n', 'k']);
    if k > 0 && m.max(n) <= MOST_ORDER {
        return match fills_lanes::<T>(sizes.batch) {
            true => sizes.plan_together(1, move |items| in_lanes::<T, LANES>(items, m, n)),
            false => sizes.plan_together(1, move |items| in_lanes::<T, 1>(items, m, n)),
        };
    }
    sizes.plan(move |item| {
        let (mut a, mut pivots) = (item.copy::<T>(0, m, n), vec![0; k]);
        eliminate(a.rb_mut(), &mut pivots);
        let info = (0..k).position(|j| a[(j, j)].is_zero()).map_or(0, |j| j as i32 + 1);
        item.put(1, pivots.iter().enumerate().map(|(row, below)| (row + below + 1) as i32));
        item.put_info(info);
    })
}

fn in_lanes<T: Scalar, const L: usize>(items: &mut Item<'_, '_>, m: usize, n: usize) {
    let (given, [factors, pivots, infos], k) = (items.all::<T>(0), items.all_results(), m.min(n));
    let (mut group, places) =
        (Group::<T, L>::new(m, n), Places::of(MatRef::of(&given[..m * n], m, n), given.as_ptr()));
    let matrices = given.chunks(L * m * n).zip(cast_slice_mut(factors).chunks_mut(L * m * n));
    let numbers =
        cast_slice_mut::<_, i32>(pivots).chunks_mut(L * k).zip(cast_slice_mut(infos).chunks_mut(L));
    let mut rows = [[0; L]; MOST_ORDER];
    for ((given, factors), (pivots, infos)) in matrices.zip(numbers) {
        let info = wide! {
            group.load(given, places, Part::Whole);
            let info = group.eliminate(&mut rows);
            group.store(factors, places, Part::Whole);
            info
        };
        for (lane, (slot, pivots)) in infos.iter_mut().zip(pivots.chunks_exact_mut(k)).enumerate() {
            *slot = info[lane];
            (0..k).for_each(|j| pivots[j] = rows[j][lane] + 1);
        }
    }
}

/// Eliminates a column for each of `pivots`, which say how far below the diagonal each was found.
fn eliminate<T: Scalar>(a: MatMut<'_, T>, pivots: &mut [usize]) {
    if pivots.len() <= MOST_UNBLOCKED {
        return eliminate_unblocked(a, pivots);
    }
    let half = (pivots.len() / 2).next_multiple_of(MOST_UNBLOCKED);
    let (first, second) = pivots.split_at_mut(half);
    let (mut left, mut right) = a.split_at_col(half);
    eliminate(left.rb_mut(), first);
    swap_rows(right.rb_mut(), first);
    let (diagonal, below) = left.split_at_row(half);
    let (mut beside, mut rest) = right.split_at_row(half);
    solve_lower(factor(diagonal.rb(), false), true, beside.rb_mut());
    subtract_product(rest.rb_mut(), factor(below.rb(), false), factor(beside.rb(), false));
    eliminate(rest, second);
    swap_rows(below, second);
}

fn eliminate_unblocked<T: Scalar>(mut a: MatMut<'_, T>, pivots: &mut [usize]) {
    for (j, slot) in pivots.iter_mut().enumerate() {
        let sizes = a.rb().column(j)[j..].iter().map(|entry| entry.size()).enumerate();
        *slot = sizes
            .reduce(|best, own| if own.1 > best.1 { own } else { best })
            .map_or(0, |best| best.0);
        a.rb_mut().columns().for_each(|column| column.swap(j, j + *slot));
        let (left, right) = a.rb_mut().get(j.., j..).split_at_col(1);
        let (&mut pivot, factors) = left.column(0).split_first_mut().expect("j is a row");
        if !pivot.is_zero() {
            wide!(for i in 0..factors.len() {
                factors[i] = factors[i].over(pivot)
            });
        }
        for column in right.columns() {
            let top = column[0];
            subtract_multiple(&mut column[1..], factors, top);
        }
    }
}

fn swap_rows<T: Scalar>(a: MatMut<'_, T>, pivots: &[usize]) {
    parallel::columns(a, 8 * pivots.len(), |_, part| {
        for column in part.columns() {
            pivots.iter().enumerate().for_each(|(row, below)| column.swap(row, row + below));
        }
    });
}
