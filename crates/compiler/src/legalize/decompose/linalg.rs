//! Cholesky factorisation and triangular solves. Both halve a large matrix, which leaves most of
//! the work to matrix products, and loop over the rows of a small one.
//!
//! In here a tensor has one batch axis, then rows, then columns.

use downhaul_builder::expr::{Expr, Operand, formula};
use downhaul_dialects::stablehlo::{self as hlo, Transposition};
use downhaul_ir::rewrite::Rewrite;
use downhaul_ir::{Extent, Op, Type};

use super::Rules;

pub const RULES: Rules =
    &[(hlo::Cholesky::DEF, cholesky), (hlo::TriangularSolve::DEF, triangular_solve)];

/// The other triangle is zero. A matrix that is not positive definite gives NaN in this one.
fn cholesky(op: Op<'_>) -> Option<Rewrite> {
    let is_upper = !op.get::<hlo::Cholesky>()?.lower();
    formula(op, move |x| {
        let a = transposed_if(is_upper, matrices(x[0]));
        let factor = factorize(a, leaf_size(a));
        let (row, column) = (factor.positions(1), factor.positions(2));
        let fails = (row.eq(column) & !factor.re().gt(0.0)).reduce(hlo::Or::DEF, &[1, 2]);
        let checked = factor.except(fails.broadcast(a.extents(), &[0]) & row.ge(column), f64::NAN);
        transposed_if(is_upper, checked).reshape(x[0].extents())
    })
}

/// `x * m = b` is solved as `transpose(m) * x = b`, and an upper system as the lower one with its
/// unknowns in reverse.
fn triangular_solve(op: Op<'_>) -> Option<Rewrite> {
    let op = op.get::<hlo::TriangularSolve>()?;
    let (is_right, has_unit_diagonal) = (!op.left_side(), op.unit_diagonal());
    let is_transposed = (op.transpose_a() != Transposition::NoTranspose) != is_right;
    let (is_lower, is_adjoint) =
        (op.lower() != is_transposed, op.transpose_a() == Transposition::Adjoint);
    formula(*op, move |x| {
        let (rows, both): (&[i64], &[i64]) = if is_lower { (&[], &[]) } else { (&[1], &[1, 2]) };
        let mut a = transposed_if(is_transposed, matrices(x[0])).reverse(both);
        if is_adjoint {
            a = a.conj();
        }
        if has_unit_diagonal {
            a = a.except(a.positions(1).eq(a.positions(2)), 1.0);
        }
        let b = transposed_if(is_right, matrices(x[1])).reverse(rows);
        transposed_if(is_right, solve(a, b, leaf_size(a)).reverse(rows)).reshape(x[1].extents())
    })
}

/// The most rows that one loop takes. It grows with the matrix, so that the code does not. A matrix
/// of an open size is not halved.
fn leaf_size(a: Expr<'_>) -> Extent {
    a.extents()[1].known().map_or(a.extents()[1], |rows| (rows / 16 + 1).max(64).into())
}

/// The lower factor, from the lower triangle.
fn factorize(a: Expr<'_>, leaf: Extent) -> Expr<'_> {
    let n = a.extents()[1];
    if n.is_at_most(leaf) {
        return Expr::repeat(n, &[0.0.like(a)], |j, state| {
            let factor = state[0];
            let rest = a.pick(2, j) - factor.contract(2, factor.pick(1, j).conj(), 2, 1);
            let pivot = rest.pick(1, j).re().sqrt().to(a.element()).spread(rest.extents());
            let (row, diagonal) = (rest.positions(1), j.spread(rest.extents()));
            let column =
                (rest / pivot).except(row.eq(diagonal), pivot).except(row.lt(diagonal), 0.0);
            vec![factor.put(2, j, column)]
        })[0];
    }
    let [[first, above], [below, second]] = quarters(a);
    let first = factorize(first, leaf);
    let below = solve(first.conj(), below.swap_axes(1, 2), leaf).swap_axes(1, 2);
    let second = factorize(second - below.contract(2, below.conj(), 2, 1), leaf);
    let rows = [[first, 0.0.like(above)], [below, second]].map(|row| Expr::concatenate(&row, 2));
    Expr::concatenate(&rows, 1)
}

/// The `x` of `a * x = b`, from the lower triangle of `a`.
fn solve<'t>(a: Expr<'t>, b: Expr<'t>, leaf: Extent) -> Expr<'t> {
    let n = a.extents()[1];
    if n.is_at_most(leaf) {
        let strict = a.except(a.positions(1).le(a.positions(2)), 0.0);
        return Expr::repeat(n, &[0.0.like(b)], |i, state| {
            let rest = b.pick(1, i) - strict.pick(1, i).contract(2, state[0], 1, 1);
            vec![state[0].put(1, i, rest / a.pick(1, i).pick(2, i).spread(rest.extents()))]
        })[0];
    }
    let [[first, _], [below, second]] = quarters(a);
    let [top, bottom] = halves(b, 1);
    let top = solve(first, top, leaf);
    Expr::concatenate(&[top, solve(second, bottom - below.contract(2, top, 1, 1), leaf)], 1)
}

fn matrices(x: Expr<'_>) -> Expr<'_> {
    let (batch, matrix) = x.extents().split_at(x.rank() - 2);
    x.widened(Type::F32).reshape(&[batch.iter().product(), matrix[0], matrix[1]])
}

fn transposed_if(condition: bool, x: Expr<'_>) -> Expr<'_> {
    if condition { x.swap_axes(1, 2) } else { x }
}

fn quarters(a: Expr<'_>) -> [[Expr<'_>; 2]; 2] {
    halves(a, 1).map(|rows| halves(rows, 2))
}

fn halves(x: Expr<'_>, axis: usize) -> [Expr<'_>; 2] {
    let size = x.extents()[axis];
    [Extent::ZERO..size.div_floor(2), size.div_floor(2)..size].map(|range| x.slice(axis, range))
}
