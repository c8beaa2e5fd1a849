//! Ops that read or write at positions that are data.

use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::Type;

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
    scatter(c, x.coordinates(axis, c.operand(1)?.wrapped(x.size(axis)?)?)?)
}

fn scatter<'a>(c: Site<'a>, points: Array<'a>) -> Outcome<Array<'a>> {
    let combiner = match c.choice("reduction", &["none", "add", "mul", "max", "min"])? {
        "add" => Some(hlo::Add::DEF),
        "mul" => Some(hlo::Multiply::DEF),
        "max" => Some(hlo::Maximum::DEF),
        "min" => Some(hlo::Minimum::DEF),
        _ => None,
    };
    c.x()?.scatter(points, c.operand(2)?, combiner)
}

/// Writes a run of positions into a cache, from a start that each batch entry has for itself.
fn update_cache(c: Site<'_>) -> Outcome<Array<'_>> {
    let (cache, update, e) = (c.x()?, c.operand(1)?, c.emitter());
    let axis = cache.axis(c.int_or("axis", -2)?)?;
    let mut sizes = update.shape().iter().zip(cache.shape()).enumerate();
    let fits = sizes.all(|(at, (new, all))| new == all || (at == axis && new < all));
    ensure!(
        axis > 0 && update.rank() == cache.rank() && fits,
        "{} does not fit axis {axis} of {}",
        update.ty,
        cache.ty
    );
    let shape = [&update.shape()[..=axis], &[1]].concat();
    let mut columns = (0..=axis as i64)
        .map(|dimension| e.iota(&shape, dimension, Type::I64))
        .collect::<Outcome<Vec<_>>>()?;
    let (count, room) = (update.shape()[axis], cache.shape()[axis]);
    let is_circular = c.choice("mode", &["linear", "circular"])? == "circular";
    if let Some(starts) = c.optional(2) {
        let starts = match is_circular {
            true => starts.modulo(room as f64)?.plus(room as f64)?,
            false => {
                let problem = format!("{count} positions from {{0}} on do not fit in {room}");
                starts.within(0..room - count + 1, &problem)?
            }
        };
        columns[axis] = columns[axis].plus(starts.lined_up(columns[axis], 0)?)?;
    }
    if is_circular {
        columns[axis] = columns[axis].modulo(room as f64)?;
    }
    cache.scatter(Array::concat(&columns, -1)?, update, None)
}

fn reverse_sequences(c: Site<'_>) -> Outcome<Array<'_>> {
    let (x, time) = (c.x()?, c.int_or("time_axis", 0)?);
    let lengths = c.operand(1)?.lengths(x.size(time)?)?.lined_up(x, c.int_or("batch_axis", 1)?)?;
    let steps = x.e.iota(x.shape(), time, Type::I64)?;
    x.take_along_within(time, lengths.minus(1.0)?.minus(steps)?.when(steps.below(lengths)?, steps)?)
}
