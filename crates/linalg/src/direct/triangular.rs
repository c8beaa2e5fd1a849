//! Triangular systems.

use bytemuck::cast_slice_mut;

use super::fills_lanes;
use crate::call::require;
use crate::item::Item;
use crate::lanes::{Group, LANES, MOST_ORDER, Part, Places, substitute};
use crate::matrix::{MatMut, MatRef};
use crate::product::{Factor, factor, subtract_product};
use crate::vector::{lanes, wide};
use crate::{Plan, Scalar, Site, parallel};

/// Up to this order, a product's setup takes longer than its arithmetic.
const MOST_UNBLOCKED: usize = 16;

/// How to see a call as `L X = B`, with `p` rows and `q` columns.
#[derive(Clone, Copy)]
struct System {
    p: usize,
    q: usize,
    is_on_the_left: bool,
    is_transposed: bool,
    is_conjugated: bool,
    /// Read backwards, an upper triangle is a lower one.
    is_backwards: bool,
    is_unit: bool,
}

/// Solves `op(A) X = alpha B` or `X op(A) = alpha B`. Only older versions of JAX pass `alpha`.
pub fn trsm<T: Scalar>(site: &Site<'_>) -> Result<Plan, String> {
    let (operands, alpha) =
        site.operands.split_at(site.operands.len() - usize::from(site.operands.len() == 3));
    let fits = alpha.iter().all(|alpha| alpha.element == T::ELEMENT && alpha.sizes.is_empty());
    require(fits, "operand 2 must be a scalar of the matrices' type")?;
    let is_on_the_left = site.letter("side", "LR")? == 'L';
    let signature = if is_on_the_left { "Tpp Tpq -> Tpq" } else { "Tpp Tqp -> Tqp" };
    let sizes = Site { operands, ..*site }.sizes::<T>(signature)?;
    let ([p, q], operation) = (sizes.of(['p', 'q']), site.letter("trans_x", "NTC")?);
    // A system on the right is the transpose of one on the left.
    let is_transposed = (operation != 'N') == is_on_the_left;
    let system = System {
        p,
        q,
        is_on_the_left,
        is_transposed,
        is_conjugated: operation == 'C',
        is_backwards: (site.letter("uplo", "LU")? == 'L') == is_transposed,
        is_unit: site.letter("diag", "UN")? == 'U',
    };
    if alpha.is_empty() && (1..=MOST_ORDER).contains(&p) {
        match q {
            1..=MOST_ORDER if fills_lanes::<T>(sizes.batch) => {
                return sizes.plan_together(2, move |items| system.in_lanes::<T, LANES>(items));
            }
            1 => return sizes.plan_together(2, move |items| system.in_lanes::<T, 1>(items)),
            _ => {}
        }
    }
    sizes.plan(move |item| {
        let (a, alpha) = (system.triangle(item.elements::<T>(0)), item.operands.get(2).copied());
        let x = if is_on_the_left { item.copy::<T>(1, p, q) } else { item.copy::<T>(1, q, p) };
        if let Some(alpha) = alpha.map(bytemuck::pod_read_unaligned::<T>) {
            x.columns().flatten().for_each(|entry| *entry *= alpha);
        }
        solve_lower((a, system.is_conjugated), system.is_unit, system.sides(item.result(0)));
    })
}

impl System {
    fn triangle<T: Scalar>(self, elements: &[T]) -> MatRef<'_, T> {
        let a = MatRef::of(elements, self.p, self.p);
        let a = if self.is_transposed { a.transpose() } else { a };
        if self.is_backwards { a.reverse_rows_and_cols() } else { a }
    }

    fn sides<T: Scalar>(self, elements: &mut [T]) -> MatMut<'_, T> {
        let x = match self.is_on_the_left {
            true => MatMut::of(elements, self.p, self.q),
            false => MatMut::of(elements, self.q, self.p).transpose(),
        };
        if self.is_backwards { x.reverse_rows() } else { x }
    }

    fn in_lanes<T: Scalar, const L: usize>(self, items: &mut Item<'_, '_>) {
        let Self { p, q, .. } = self;
        let (triangles, sides, [solutions]) =
            (items.all::<T>(0), items.all::<T>(1), items.all_results());
        let solutions = cast_slice_mut::<_, T>(solutions);
        let (l_places, start) = (
            Places::of(self.triangle(&triangles[..p * p]), triangles.as_ptr()),
            solutions.as_ptr(),
        );
        let x_places = Places::of(self.sides(&mut solutions[..p * q]).rb(), start);
        let (mut l, mut x) = (Group::<T, L>::new(p, p), Group::<T, L>::new(p, q));
        let given = triangles.chunks(L * p * p).zip(sides.chunks(L * p * q));
        for ((triangles, sides), solutions) in given.zip(solutions.chunks_mut(L * p * q)) {
            wide! {
                l.load(triangles, l_places, Part::Lower);
                x.load(sides, x_places, Part::Whole);
                for j in 0..q {
                    substitute(&mut x.elements_mut()[j * p..][..p], l.elements_mut(), self.is_conjugated, self.is_unit);
                }
                x.store(solutions, x_places, Part::Whole);
            }
        }
    }
}

/// Replaces `x` by `L⁻¹ x`. A unit diagonal is not read.
pub fn solve_lower<T: Scalar>(l: Factor<'_, T>, is_unit: bool, x: MatMut<'_, T>) {
    parallel::columns(x, l.0.nrows().pow(2) / 4, |_, x| solve_in_halves(l, is_unit, x));
}

fn solve_in_halves<T: Scalar>((l, conjugates): Factor<'_, T>, is_unit: bool, x: MatMut<'_, T>) {
    let n = l.nrows();
    if n <= MOST_UNBLOCKED {
        return match x.ncols() {
            1 => solve_unblocked::<T, 1>((l, conjugates), is_unit, x),
            _ => solve_unblocked::<T, { 2 * LANES }>((l, conjugates), is_unit, x),
        };
    }
    let half = (n / 2).next_multiple_of(MOST_UNBLOCKED);
    let (mut top, mut bottom) = x.split_at_row(half);
    solve_in_halves((l.get(..half, ..half), conjugates), is_unit, top.rb_mut());
    subtract_product(bottom.rb_mut(), (l.get(half.., ..half), conjugates), factor(top.rb(), false));
    solve_in_halves((l.get(half.., half..), conjugates), is_unit, bottom);
}

/// The lanes are columns of `x`.
fn solve_unblocked<T: Scalar, const L: usize>(
    (l, conjugates): Factor<'_, T>,
    is_unit: bool,
    mut x: MatMut<'_, T>,
) {
    let (n, mut columns, mut rows) = (
        l.nrows(),
        [[T::zero()]; MOST_UNBLOCKED * MOST_UNBLOCKED],
        [[T::zero(); L]; MOST_UNBLOCKED],
    );
    (0..n).for_each(|j| (j..n).for_each(|i| columns[i + j * n] = [l[(i, j)]]));
    for start in (0..x.ncols()).step_by(L) {
        let (rows, count) = (&mut rows[..n], L.min(x.ncols() - start));
        let mut part = x.rb_mut().get(.., start..start + count);
        wide! {
            // Spare lanes repeat the last column.
            let own = lanes!(L, |lane| lane.min(count - 1));
            for i in 0..n {
                rows[i] = lanes!(L, |lane| part[(i, own[lane])]);
            }
            substitute(rows, &columns, conjugates, is_unit);
            for i in 0..n {
                for lane in 0..L {
                    part[(i, own[lane])] = rows[i][lane];
                }
            }
        }
    }
}
