//! Ops that pick elements by their values, and so decide how many there are.

use downhaul_builder::Trip;
use downhaul_dialects::chlo;
use downhaul_dialects::downhaul::Relation;
use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::{Extent, Type};

use crate::Call;
use crate::emit::Array;
use crate::error::{Outcome, ensure};
use crate::nn::selection::{coordinates_of, positions_of};
use crate::registry::Builtin::{Many, One};
use crate::registry::{Site, Table};

pub const OPS: Table = &[
    ("NonZero", One(|c| c.once("nonzero", c.x()?, || coordinates_of(c.x()?.differs(0.0)?)))),
    ("Compress", One(compress)),
    ("Unique", Many(unique)),
    ("TopK", Many(top)),
];

/// The operand and the axis that `axis` names, or without that the flattened operand and 0.
fn along_axis(c: Site<'_>) -> Outcome<(Array<'_>, i64)> {
    match (c.x()?, c.int("axis")?) {
        (x, Some(axis)) => Ok((x, axis)),
        (x, None) => Ok((x.reshape(&[x.count()])?, 0)),
    }
}

fn compress(c: Site<'_>) -> Outcome<Array<'_>> {
    let ((x, axis), condition) = (along_axis(c)?, c.operand(1)?);
    ensure!(condition.rank() == 1, "expected a vector as its condition, found {}", condition.ty);
    let (size, positions) =
        (x.extent(axis)?, c.once("positions", condition, || positions_of(condition))?);
    if !condition.count().is_at_most(size) {
        positions.within(
            Extent::ZERO..size,
            "its condition picks element {0}, which is beyond the axis",
        )?;
    }
    x.take_within(axis, positions)
}

/// Sorts the slices, and keeps each that differs from the one before it. All NaNs count as one.
fn unique(c: Site<'_>) -> Outcome<Vec<Array<'_>>> {
    let ((x, axis), e) = (along_axis(c)?, c.emitter());
    let rows = x.move_axis(axis, 0)?.regroup(1..x.rank(), &[-1])?;
    let (count, order) = (rows.extent(0)?, row_order(rows)?);
    let at = e.iota(&[count], 0, Type::I64)?;
    let sorted = rows.take_within(0, order)?;
    let before = sorted.take_within(0, at.minus(1.0)?.max(0.0)?)?;
    let differs =
        sorted.differs(before)?.and(sorted.equals(sorted)?.or(before.equals(before)?)?)?;
    let is_first = differs.largest(&[1])?.squeeze(Some(&[1]))?.or(at.equals(0.0)?)?;

    let starts = positions_of(is_first)?;
    let ends = Array::concat(&[starts, e.sizes(&[count])?], 0)?.narrow(0, 1, starts.count())?;
    let (mut firsts, mut counts) = (order.take_within(0, starts)?, ends.minus(starts)?);
    let groups = is_first.cast(Type::I64)?.running(hlo::Add::DEF, 0, false)?.minus(1.0)?;
    let mut inverse = at.scatter(order.unsqueeze(&[1])?, groups, None)?;
    if !c.flag("sorted", true)? {
        let by_first = firsts.ascending_order(0)?;
        (firsts, counts) = (firsts.take_within(0, by_first)?, counts.take_within(0, by_first)?);
        let numbers = e.iota(firsts.extents(), 0, Type::I64)?;
        inverse =
            numbers.scatter(by_first.unsqueeze(&[1])?, numbers, None)?.take_within(0, inverse)?;
    }
    Ok(vec![x.take_within(axis, firsts)?, firsts, inverse, counts])
}

/// The i64 positions that sort the rows of a matrix stably: by each column, from the last on.
fn row_order(rows: Array<'_>) -> Outcome<Array<'_>> {
    let [count, width] = rows.sizes()?;
    let columns = if rows.element() == Type::I1 { rows.cast(Type::I32)? } else { rows };
    let columns = columns.transpose(&[1, 0])?;
    if width == 1 {
        return columns.pick(0, 0)?.ascending_order(0)?.cast(Type::I64);
    }
    let done = rows.e.repeat(width, &[rows.e.iota(&[count], 0, Type::I64)?], |step, order| {
        let keys = columns.row(step.negated()?.plus(width - 1)?)?.take_within(0, order[0])?;
        let order = order[0].take_within(0, keys.ascending_order(0)?)?;
        Ok(Trip { state: vec![order], rows: Vec::new() })
    })?;
    Ok(done.state[0])
}

fn top(c: Site<'_>) -> Outcome<Vec<Array<'_>>> {
    c.allow("sorted");
    let count = match c.version() {
        ..10 => c.required("k", Call::int)?.into(),
        _ => c.given(1, Call::size)?,
    };
    let (x, axis) = (c.x()?, c.int_or("axis", -1)?);
    let (size, rows) = (x.extent(axis)?, x.move_axis(axis, -1)?);
    ensure!(!count.is_below(0), "`k` is negative");
    let problem = || format!("axis {axis} has {{1}} elements, not the {{0}} that it takes");
    x.e.expect(count, Relation::AtMost, size, problem)?;
    let indices = match (c.flag("largest", true)?, count) {
        (true, Extent::Known(count)) => x.e.many(chlo::TopK::state(rows.ranks()?.id, count))?[1],
        // Turned round before and after, so that of equal elements the first still comes first.
        (true, _) => {
            let order = rows.reverse(&[-1])?.ascending_order(-1)?.reverse(&[-1])?;
            order.narrow(-1, 0, count)?.negated()?.plus(size - 1)?
        }
        (false, _) => rows.ascending_order(-1)?.narrow(-1, 0, count)?,
    };
    let values = rows.take_along_within(-1, indices)?;
    Ok(vec![values.move_axis(-1, axis)?, indices.move_axis(-1, axis)?.cast(Type::I64)?])
}
