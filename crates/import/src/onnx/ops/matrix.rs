//! Ops on matrices that take a loop.

use downhaul_builder::Trip;
use downhaul_dialects::stablehlo::ComparisonDirection as Direction;
use downhaul_ir::{Extent, Type};

use crate::emit::Array;
use crate::error::{Outcome, ensure};
use crate::nn::product::{matmul, matmul_transposed};
use crate::nn::selection::positions_of;
use crate::registry::Builtin::One;
use crate::registry::{Site, Table};

pub const OPS: Table = &[("GroupedMatMul", One(grouped)), ("Det", One(determinant))];

/// Each group multiplies only the rows that chose it, so no weights are copied for a row.
fn grouped(c: Site<'_>) -> Outcome<Array<'_>> {
    let (x, weights, groups, e) = (c.x()?, c.operand(1)?, c.operand(2)?, c.emitter());
    let ([rows, _], [count, _, _], [_, choices]) = (x.sizes()?, weights.sizes()?, groups.sizes()?);
    let is_transposed = c.int_or("transB", 0)? != 0;
    let columns = weights.extent(if is_transposed { 1 } else { 2 })?;
    let groups =
        groups.of_size(0, rows, || "there are indices for {0} rows, but {1} rows".into())?;
    let groups = groups.within(Extent::ZERO..count, "there is no group {0}")?.cast(Type::I64)?;
    let bias = c.optional(3).map(|bias| bias.reshape(&[count, columns])).transpose()?;
    let none = e.full(&[rows * choices, columns], 0.0, x.element())?;
    if none.count() == 0 {
        return none.reshape(&[rows, choices, columns]);
    }
    let done = e.repeat(count, &[none], |group, so_far| {
        let places = positions_of(groups.equals(group)?)?;
        let multiply = if is_transposed { matmul_transposed } else { matmul };
        let products = multiply(x.take_within(0, places.over(choices)?)?, weights.row(group)?)?;
        let products = products.maybe(Array::plus, bias.map(|all| all.row(group)).transpose()?)?;
        let state = vec![so_far[0].scatter(places.unsqueeze(&[1])?, products, None)?];
        Ok(Trip { state, rows: Vec::new() })
    })?;
    done.state[0].reshape(&[rows, choices, columns])
}

/// By Gauss's elimination, with the largest element of each column as its pivot.
fn determinant(c: Site<'_>) -> Outcome<Array<'_>> {
    let (x, e) = (c.x()?.widened()?, c.emitter());
    ensure!(x.element().is_float(), "expected floating-point numbers, found {}", x.ty);
    let (size, outer) = (x.extent(-2)?, x.axis(-2)?);
    let square = x.of_size(-1, size, || "a matrix of {1} by {0} is not square".into())?;
    let all = square.regroup(0..outer, &[-1])?;
    let ones = e.full(&[all.extent(0)?, Extent::ONE, Extent::ONE], 1.0, x.element())?;
    if size == 0 {
        return ones.reshape(&x.extents()[..outer])?.cast(c.x()?.element());
    }
    let done = e.repeat(size, &[all, ones], |step, state| {
        let (all, rows) = (state[0], e.iota(&[size, Extent::ONE], 0, Type::I64)?);
        let candidates = all.slice_at(2, step)?.abs()?.when(rows.at_least(step)?, -1.0)?;
        let best = candidates.position_of(Direction::Gt, 1)?.cast(Type::I64)?;
        let (pivots, best) = (all.take_batched(1, 1, best)?, best.unsqueeze(&[2])?);
        // The row of this step is not needed again, so only half of the exchange is made.
        let all = all.when(rows.differs(best)?, all.slice_at(1, step)?)?;
        let pivot = pivots.slice_at(2, step)?;
        let factors = all.slice_at(2, step)?.over(pivot)?.when(pivot.differs(0.0)?, 0.0)?;
        let product = state[1].times(pivot.when(best.equals(step)?, pivot.negated()?)?)?;
        Ok(Trip { state: vec![all.minus(factors.times(pivots)?)?, product], rows: Vec::new() })
    })?;
    done.state[1].reshape(&x.extents()[..outer])?.cast(c.x()?.element())
}
