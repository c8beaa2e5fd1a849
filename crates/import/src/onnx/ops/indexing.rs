//! Ops that read or write at positions that are data.

use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::Type;

use crate::emit::Term;
use crate::error::{Outcome, ensure};
use crate::registry::Builtin::One;
use crate::registry::{Site, Table};

pub const OPS: Table = &[
    ("Gather", One(|c| c.x()?.take(c.int_or("axis", 0)?, c.operand(1)?))),
    ("GatherElements", One(|c| c.x()?.take_along(c.int_or("axis", 0)?, c.operand(1)?))),
    ("GatherND", One(gather_points)),
    (
        "Scatter/ScatterElements",
        One(|c| scatter(c, c.x()?.coordinates(c.int_or("axis", 0)?, c.operand(1)?)?)),
    ),
    ("ScatterND", One(|c| scatter(c, c.x()?.points(c.operand(1)?, 0)?))),
    ("TensorScatter", One(update_cache)),
    ("ReverseSequence", One(reverse_sequences)),
];

fn gather_points(c: Site<'_>) -> Outcome<Term<'_>> {
    let (x, batch) = (c.x()?, c.int_or("batch_dims", 0)?);
    ensure!(batch >= 0, "`batch_dims` is negative");
    x.gather_points(x.points(c.operand(1)?, batch as usize)?)
}

fn scatter<'a>(c: Site<'a>, points: Term<'a>) -> Outcome<Term<'a>> {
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
fn update_cache(c: Site<'_>) -> Outcome<Term<'_>> {
    let (cache, update, e) = (c.x()?, c.operand(1)?, c.emitter());
    let axis = cache.axis(c.int_or("axis", -2)?)?;
    ensure!(
        axis > 0 && update.rank() == cache.rank(),
        "{} does not fit axis {axis} of {}",
        update.ty,
        cache.ty
    );
    let shape = [&update.shape()[..=axis], &[1]].concat();
    let mut columns =
        (0..=axis as i64).map(|it| e.iota(&shape, it, Type::I64)).collect::<Outcome<Vec<_>>>()?;
    columns[axis] =
        columns[axis].maybe(|at, starts| at.plus(starts.lined_up(at, 0)?), c.optional(2))?;
    if c.choice("mode", &["linear", "circular"])? == "circular" {
        columns[axis] = columns[axis].modulo(cache.shape()[axis] as f64)?;
    }
    cache.scatter(Term::concat(&columns, -1)?, update, None)
}

fn reverse_sequences(c: Site<'_>) -> Outcome<Term<'_>> {
    let (x, time) = (c.x()?, c.int_or("time_axis", 0)?);
    let lengths = c.operand(1)?.lined_up(x, c.int_or("batch_axis", 1)?)?;
    let steps = x.e.iota(x.shape(), time, Type::I64)?;
    x.take_along(time, lengths.minus(1.0)?.minus(steps)?.when(steps.below(lengths)?, steps)?)
}
