//! Ops that cut an axis, or lengthen it.

use downhaul_builder::distinct_axes;
use downhaul_dialects::downhaul::Relation;
use downhaul_ir::{Extent, Extents, Type};

use super::axes::{named, spread};
use crate::Call;
use crate::emit::{Array, MAX_TABLE};
use crate::error::{Outcome, ensure};
use crate::registry::Builtin::{Many, One};
use crate::registry::{Site, Table};

pub const OPS: Table = &[
    ("Split", Many(split)),
    ("Slice", One(slice)),
    ("Pad", One(pad)),
    ("CenterCropPad", One(center)),
];

/// Exporters write a bound from here on, such as 2^31 - 1, to mean the end of an axis.
const ENDLESS: i64 = 1_000_000_000;

fn split(c: Site<'_>) -> Outcome<Vec<Array<'_>>> {
    let (x, axis, count) = (c.x()?, c.int_or("axis", 0)?, c.result_count() as i64);
    let (length, asked) = (x.extent(axis)?, c.int_or("num_outputs", count)?);
    let count = if count == 0 { asked } else { count };
    ensure!(
        asked == count && (1..=MAX_TABLE).contains(&count),
        "`num_outputs` is {asked}, with {count} outputs"
    );
    let given =
        if c.version() < 13 { c.ints("split")?.map(Extents::from_iter) } else { c.sizes(1)? };
    let size = length.div_ceil(count);
    let piece = |number: i64| match length.is_open() && c.version() < 18 {
        // Until then, the pieces had to be equal.
        true => length.div_floor(count),
        false => (length - size * number).clamp(0, size),
    };
    x.split(axis, &given.unwrap_or_else(|| (0..count).map(piece).collect()))
}

/// The axes that an op names, which default to the first `count`.
fn named_axes(x: Array<'_>, axes: Option<Vec<i64>>, count: usize) -> Outcome<Vec<i64>> {
    let axes = axes.unwrap_or_else(|| (0..count as i64).collect());
    ensure!(axes.len() == count, "expected {count} axes, found {axes:?}");
    distinct_axes(&axes, x.rank())?;
    Ok(axes)
}

fn slice(c: Site<'_>) -> Outcome<Array<'_>> {
    let (mut x, e, is_early) = (c.x()?, c.emitter(), c.version() < 10);
    let list = |names, port| match is_early {
        true => e.ints(&c.required(names, Call::wide_ints)?),
        false => c.operand(port)?.reshape(&[-1]),
    };
    let (starts, ends) = (list("starts", 1)?, list("ends", 2)?);
    let steps = c.optional(4).map_or_else(|| e.full(starts.extents(), 1.0, Type::I64), Ok)?;
    let mut lists = [starts, ends, steps.reshape(&[-1])?];
    let axes = if c.is_variable(3)? {
        let (axes, rank) = (c.operand(3)?, [x.rank() as i64]);
        named(axes, x.rank())?;
        let defaults =
            [e.full(&rank, 0.0, Type::I64), e.sizes(x.extents()), e.full(&rank, 1.0, Type::I64)];
        for (list, defaults) in lists.iter_mut().zip(defaults) {
            *list = spread(axes, *list, defaults?)?;
        }
        None
    } else if is_early {
        c.ints("axes")?
    } else {
        c.known_ints(3)?
    };
    let [starts, ends, steps] = [c.held(lists[0])?, c.held(lists[1])?, c.held(lists[2])?];
    let fits = ends.len() == starts.len() && steps.len() == starts.len();
    ensure!(fits, "it has {} starts, {} ends and {} steps", starts.len(), ends.len(), steps.len());
    for (at, axis) in named_axes(x, axes, starts.len())?.into_iter().enumerate() {
        x = match (starts[at], ends[at], steps[at]) {
            (Some(start), Some(end), Some(Extent::Known(step))) => {
                slice_by_sizes(c, x, axis, [start, end], step)?
            }
            _ => {
                let [start, end, step] = lists.map(|list| list.pick(0, at as i64)?.cast(Type::I64));
                slice_by_data(x, axis, [start?, end?, step?])?
            }
        };
    }
    Ok(x)
}

fn slice_by_sizes<'a>(
    c: Site<'a>,
    x: Array<'a>,
    axis: i64,
    bounds: [Extent; 2],
    step: i64,
) -> Outcome<Array<'a>> {
    ensure!(step != 0, "a step is 0");
    let size = x.extent(axis)?;
    let from_the_start = |bound: Extent| match bound {
        Extent::Known(far) if size.is_open() && far.saturating_abs() >= ENDLESS => {
            let problem =
                || format!("axis {axis} is longer than the bound {far} that stands for its end");
            if far.saturating_abs() < Extent::MOST_SYMBOL {
                x.e.expect(size, Relation::AtMost, far.abs() - 1, problem)?;
            }
            Ok(if far > 0 { size } else { -Extent::ONE })
        }
        _ => Outcome::Ok(bound + size * c.simplified((-bound).is_positive_flag())),
    };
    let (start, end) = (from_the_start(bounds[0])?.max(0), from_the_start(bounds[1])?);
    let (x, start, end) = match step > 0 {
        true => (x, start, end),
        false => (x.reverse(&[axis])?, (size - 1 - start).max(0), size - 1 - end),
    };
    // Spelled so, `x[1:]` and `x[:-1]` have the same size.
    let length = c.simplified((end.min(size) - start).max(0));
    let start = c.simplified(start.min(size));
    x.strided(axis, start, start + length, step.saturating_abs())
}

fn slice_by_data<'a>(
    x: Array<'a>,
    axis: i64,
    [start, end, step]: [Array<'a>; 3],
) -> Outcome<Array<'a>> {
    let (size, is_forward) = (x.extent(axis)?, step.above(0.0)?);
    step.differs(0.0)?.require("a step is 0")?;
    if size == 0 {
        return Ok(x);
    }
    let least = step.sign()?.min(0.0)?;
    let clamped = |bound: Array<'a>, low| {
        bound.plus(size)?.when(bound.below(0.0)?, bound)?.max(low)?.min(least.plus(size)?)
    };
    let (start, end) = (clamped(start, start.number(0.0)?)?, clamped(end, least)?);
    let distance = end.minus(start)?.when(is_forward, start.minus(end)?)?;
    let count =
        distance.minus(1.0)?.over(step.abs()?)?.plus(1.0)?.when(distance.above(0.0)?, 0.0)?;
    let count = count.measure("the length of the slice")?;
    if step.equals(1.0)?.truth()? == Some(true) {
        return x.run_from(x.axis(axis)?, start, count);
    }
    x.take_within(axis, x.e.iota(&[count], 0, Type::I64)?.times(step)?.plus(start)?)
}

fn pad(c: Site<'_>) -> Outcome<Array<'_>> {
    let mut x = c.x()?;
    let mode = c.choice("mode", &["constant", "reflect", "edge", "wrap"])?;
    let fill = c.optional(2).map_or_else(|| x.number(c.float_or("value", 0.0)?), Ok)?;
    let (axes, pads) = if c.is_variable(3)? {
        (x.axes_from(0), pads_of_all_axes(c.operand(1)?, c.operand(3)?, x.rank())?)
    } else {
        let pads = match c.version() {
            ..11 => c.required("pads", Call::ints)?.into_iter().collect(),
            _ => c.given(1, Call::amounts)?,
        };
        (c.known_ints(3)?.unwrap_or_else(|| x.axes_from(0)), pads)
    };
    ensure!(
        pads.len() == 2 * axes.len(),
        "{pads:?} is not a start and an end for each of {axes:?}"
    );
    for (at, axis) in named_axes(x, Some(axes), pads.len() / 2)?.into_iter().enumerate() {
        let amounts = [pads[at], pads[pads.len() / 2 + at]];
        if mode == "constant" {
            x = padded(x, axis, amounts, fill)?;
            continue;
        }
        x = padded(x, axis, amounts.map(|amount| amount.min(0)), fill)?;
        let (size, [before, after]) = (x.extent(axis)?, amounts.map(|amount| amount.max(0)));
        let problem = || format!("cannot extend axis {axis}, which is empty");
        x.e.expect((before + after).min(1), Relation::AtMost, size, problem)?;
        let mut parts = vec![x];
        if before != 0 {
            parts.insert(0, continuation(x, axis, mode, -before, before)?);
        }
        if after != 0 {
            parts.push(continuation(x, axis, mode, size, after)?);
        }
        x = Array::concat(&parts, axis)?;
    }
    Ok(x)
}

fn pads_of_all_axes<'a>(pads: Array<'a>, axes: Array<'a>, rank: usize) -> Outcome<Extents> {
    named(axes, rank)?;
    let (mut all, none) = (Extents::default(), axes.e.full(&[rank as i64], 0.0, Type::I64)?);
    for half in pads.split(0, &[axes.count(); 2])? {
        let amounts = spread(axes, half, none)?;
        for axis in 0..rank as i64 {
            all.push(amounts.pick(0, axis)?.measure_signed("an amount of padding")?);
        }
    }
    Ok(all)
}

fn padded<'a>(
    x: Array<'a>,
    axis: i64,
    amounts: [Extent; 2],
    fill: Array<'a>,
) -> Outcome<Array<'a>> {
    let size = x.extent(axis)? + amounts[0] + amounts[1];
    x.e.expect(0, Relation::AtMost, size, || format!("axis {axis} would have the size {{1}}"))?;
    x.pad(axis, amounts, fill)
}

/// What a padding `mode` puts at `count` positions from `start` on, all of which lie outside `x`.
fn continuation<'e>(
    x: Array<'e>,
    axis: i64,
    mode: &str,
    start: Extent,
    count: Extent,
) -> Outcome<Array<'e>> {
    let last = x.extent(axis)? - 1;
    if last == -1 {
        return x.narrow(axis, 0, 0);
    }
    if (mode == "edge" || last == 0) && count.is_at_least(1) {
        let edge = x.narrow(axis, if start.is_below(0) { Extent::ZERO } else { last }, 1)?;
        return edge.stretch(edge.axis(axis)?, count);
    }
    let steps = x.e.iota(&[count], 0, Type::I64)?;
    let period = if mode == "wrap" { last + 1 } else { last * 2 }.max(1);
    let around = || steps.plus(start.modulo(period))?.modulo(period);
    let at = match mode {
        "edge" => steps.plus(start)?.min(last)?.max(0.0)?,
        "wrap" => around()?,
        _ => around().and_then(|at| at.min(at.negated()?.plus(period)?))?,
    };
    x.take_within(axis, at)
}

fn center(c: Site<'_>) -> Outcome<Array<'_>> {
    let (mut x, shape) = (c.x()?, c.given(1, Call::sizes)?);
    for (axis, size) in named_axes(x, c.ints("axes")?, shape.len())?.into_iter().zip(shape) {
        let growth = size - x.extent(axis)?;
        let before = growth.max(0).div_floor(2) - (-growth).max(0).div_floor(2);
        x = x.pad(axis, [before, growth - before], x.number(0.0)?)?;
    }
    Ok(x)
}
