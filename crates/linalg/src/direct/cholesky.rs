//! `A = L Lᴴ`

use bytemuck::cast_slice_mut;

use super::fills_lanes;
use super::triangular::solve_lower;
use crate::item::Item;
use crate::lanes::{Group, LANES, MOST_ORDER, Part, Places};
use crate::matrix::{MatMut, MatRef};
use crate::product::{SPILL, subtract_lower};
use crate::vector::wide;
use crate::{Plan, Scalar, Site};

/// The factor goes into the triangle that `uplo` names, and the other is kept. `info` is the order
/// of the first leading minor that is not positive.
pub fn potrf<T: Scalar>(site: &Site<'_>) -> Result<Plan, String> {
    let sizes = site.sizes::<T>("Tnn -> Tnn I")?;
    let ([n], lower) = (sizes.of(['n']), site.letter("uplo", "LU")? == 'L');
    if (1..=MOST_ORDER).contains(&n) {
        return match fills_lanes::<T>(sizes.batch) {
            true => sizes.plan_together(1, move |items| in_lanes::<T, LANES>(items, n, lower)),
            false => sizes.plan_together(1, move |items| in_lanes::<T, 1>(items, n, lower)),
        };
    }
    sizes.plan(move |item| {
        let (given, a) = (item.view::<T>(0, n, n), item.copy::<T>(0, n, n));
        let (given, mut a) = if lower { (given, a) } else { (given.transpose(), a.transpose()) };
        let outcome = factorise(a.rb_mut());
        (0..n).for_each(|j| (j.saturating_sub(SPILL)..j).for_each(|i| a[(i, j)] = given[(i, j)]));
        item.put_info(outcome.err().unwrap_or(0));
    })
}

fn in_lanes<T: Scalar, const L: usize>(items: &mut Item<'_, '_>, n: usize, lower: bool) {
    let (given, [factors, infos]) = (items.all::<T>(0), items.all_results());
    let first = MatRef::of(&given[..n * n], n, n);
    let places = Places::of(if lower { first } else { first.transpose() }, given.as_ptr());
    let matrices = given.chunks(L * n * n).zip(cast_slice_mut(factors).chunks_mut(L * n * n));
    let mut group = Group::<T, L>::new(n, n);
    for ((given, factors), infos) in matrices.zip(cast_slice_mut::<_, i32>(infos).chunks_mut(L)) {
        factors.copy_from_slice(given);
        let info = wide! {
            group.load(given, places, Part::Lower);
            let info = group.cholesky();
            group.store(factors, places, Part::Lower);
            info
        };
        (0..infos.len()).for_each(|lane| infos[lane] = info[lane]);
    }
}

/// Fails with `info`.
fn factorise<T: Scalar>(mut a: MatMut<'_, T>) -> Result<(), i32> {
    let n = a.nrows();
    if n <= MOST_ORDER {
        let mut group = Group::<T, 1>::new(n, n);
        MatMut::of(group.elements_mut().as_flattened_mut(), n, n).copy_from(a.rb());
        let [info] = wide!(group.cholesky());
        a.rb_mut().copy_from(MatRef::of(group.elements_mut().as_flattened(), n, n));
        return if info == 0 { Ok(()) } else { Err(info) };
    }
    let half = (n / 2).next_multiple_of(LANES);
    let (left, right) = a.split_at_col(half);
    let ((mut first, mut below), mut second) = (left.split_at_row(half), right.get(half.., ..));
    factorise(first.rb_mut())?;
    solve_lower((first.rb(), true), false, below.rb_mut().transpose());
    subtract_lower(second.rb_mut(), below.rb(), below.rb());
    factorise(second).map_err(|info| info + half as i32)
}
