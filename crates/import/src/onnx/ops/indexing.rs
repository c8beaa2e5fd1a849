//! Ops that read or write at positions that are data.

use downhaul_dialects::downhaul::Relation;
use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::{Extent, Type};

use crate::emit::Array;
use crate::error::{Outcome, ensure};
use crate::registry::Builtin::One;
use crate::registry::{Site, Table};

pub const OPS: Table = &[
    ("Gather", One(|c| c.x()?.take(c.int_or("axis", 0)?, c.operand(1)?))),
    ("GatherElements", One(|c| c.x()?.take_along(c.int_or("axis", 0)?, c.operand(1)?))),
    ("GatherND", One(gather_points)),
    ("Scatter/ScatterElements", One(scatter_elements)),
    ("ScatterND", One(|c| scatter(c, c.x()?.points(c.operand(1)?, 0)?))),
    ("TensorScatter", One(update_cache)),
    ("ReverseSequence", One(reverse_sequences)),
];

fn gather_points(c: Site<'_>) -> Outcome<Array<'_>> {
    let (x, batch) = (c.x()?, c.int_or("batch_dims", 0)?);
    ensure!(batch >= 0, "`batch_dims` is negative");
    x.gather_points(x.points(c.operand(1)?, batch as usize)?)
}

fn scatter_elements(c: Site<'_>) -> Outcome<Array<'_>> {
    let (x, axis) = (c.x()?, c.int_or("axis", 0)?);
    scatter(c, x.coordinates(axis, c.operand(1)?.wrapped(x.extent(axis)?)?)?)
}

fn scatter<'a>(c: Site<'a>, points: Array<'a>) -> Outcome<Array<'a>> {
    let combiner = match c.choice("reduction", &["none", "add", "mul", "max", "min", "mean"])? {
        "mean" => return scatter_mean(c.x()?, points, c.operand(2)?),
        "add" => Some(hlo::Add::DEF),
        "mul" => Some(hlo::Multiply::DEF),
        "max" => Some(hlo::Maximum::DEF),
        "min" => Some(hlo::Minimum::DEF),
        _ => None,
    };
    c.x()?.scatter(points, c.operand(2)?, combiner)
}

/// Each element becomes the mean of itself and its updates, rounded down if it is an integer.
/// Dividing comes first, so that no sum overflows.
fn scatter_mean<'a>(x: Array<'a>, points: Array<'a>, updates: Array<'a>) -> Outcome<Array<'a>> {
    ensure!(x.element() != Type::I1, "Booleans have no mean");
    ensure!(updates.element() == x.element(), "the updates {} do not fit {}", updates.ty, x.ty);
    let (e, add) = (x.e, Some(hlo::Add::DEF));
    let wide = match x.element() {
        element if element.is_float() => Type::F64,
        element if element.is_unsigned() => Type::unsigned(64),
        _ => Type::I64,
    };
    let ones = e.full(updates.extents(), 1.0, wide)?;
    let counts = e.full(x.extents(), 1.0, wide)?.scatter(points, ones, add)?;
    let summed = |share: fn(Array<'a>, Array<'a>) -> Outcome<Array<'a>>| {
        let shares = share(updates.cast(wide)?, counts.gather_points(points)?)?;
        share(x.cast(wide)?, counts)?.scatter(points, shares, add)
    };
    let mut mean = summed(Array::over)?;
    if wide.is_integer() {
        let rests = summed(Array::modulo)?;
        let is_cut_upwards = rests.modulo(counts)?.below(0.0)?.cast(wide)?;
        mean = mean.plus(rests.over(counts)?)?.minus(is_cut_upwards)?;
    }
    mean.cast(x.element())
}

/// Writes a run of positions into a cache, from a start that each batch entry has for itself.
fn update_cache(c: Site<'_>) -> Outcome<Array<'_>> {
    let (cache, update, e) = (c.x()?, c.operand(1)?, c.emitter());
    let axis = cache.axis(c.int_or("axis", -2)?)?;
    let problem = || format!("{} does not fit axis {axis} of {}", update.ty, cache.ty);
    ensure!(axis > 0 && update.rank() == cache.rank(), "{}", problem());
    for (at, (&new, &all)) in update.extents().iter().zip(cache.extents()).enumerate() {
        e.expect(new, if at == axis { Relation::AtMost } else { Relation::Equal }, all, problem)?;
    }
    let shape = [&update.extents()[..=axis], &[Extent::ONE]].concat();
    let mut columns = (0..=axis as i64)
        .map(|dimension| e.iota(&shape, dimension, Type::I64))
        .collect::<Outcome<Vec<_>>>()?;
    let (count, room) = (update.extents()[axis], cache.extents()[axis]);
    let is_circular = c.choice("mode", &["linear", "circular"])? == "circular";
    if let Some(starts) = c.optional(2) {
        let starts = match is_circular {
            true => starts.modulo(room)?.plus(room)?,
            false => {
                let problem = format!("{count} positions from {{0}} on do not fit in {room}");
                starts.within(Extent::ZERO..room - count + 1, &problem)?
            }
        };
        columns[axis] = columns[axis].plus(starts.lined_up(columns[axis], 0)?)?;
    }
    if is_circular {
        columns[axis] = columns[axis].modulo(room)?;
    }
    cache.scatter(Array::concat(&columns, -1)?, update, None)
}

fn reverse_sequences(c: Site<'_>) -> Outcome<Array<'_>> {
    let (x, time) = (c.x()?, c.int_or("time_axis", 0)?);
    let lengths =
        c.operand(1)?.lengths(x.extent(time)?)?.lined_up(x, c.int_or("batch_axis", 1)?)?;
    let steps = x.e.iota(x.extents(), time, Type::I64)?;
    x.take_along_within(time, lengths.minus(1.0)?.minus(steps)?.when(steps.below(lengths)?, steps)?)
}
