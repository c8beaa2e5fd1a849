//! Reductions, running reductions, and softmax.

use downhaul_builder::Trip;
use downhaul_dialects::stablehlo::{self as hlo, ComparisonDirection as Direction};
use downhaul_ir::{OpDef, Type};

use super::axes::with_axes;
use crate::emit::Array;
use crate::error::{Outcome, ensure, refuse};
use crate::nn::activation::{log_softmax, softmax};
use crate::registry::Builtin::One;
use crate::registry::{Site, Table};

pub const OPS: Table = &[
    ("ReduceSum", One(|c| reduce_since(c, 13, Array::sum))),
    ("ReduceMean", One(|c| reduce(c, Array::mean))),
    ("ReduceMax", One(|c| reduce(c, Array::largest))),
    ("ReduceMin", One(|c| reduce(c, |x, axes| x.reduce(hlo::Minimum::DEF, axes)))),
    ("ReduceProd", One(|c| reduce(c, |x, axes| x.reduce(hlo::Multiply::DEF, axes)))),
    ("ReduceL1", One(|c| reduce(c, |x, axes| x.abs()?.sum(axes)))),
    ("ReduceL2", One(|c| reduce(c, |x, axes| real(x, |x| x.squared()?.sum(axes)?.sqrt())))),
    ("ReduceSumSquare", One(|c| reduce(c, |x, axes| x.precisely(|x| x.squared()?.sum(axes))))),
    ("ReduceLogSum", One(|c| reduce(c, |x, axes| real(x, |x| x.sum(axes)?.log())))),
    ("ReduceLogSumExp", One(|c| reduce(c, log_sum_exp))),
    ("ArgMax", One(|c| position(c, Direction::Gt))),
    ("ArgMin", One(|c| position(c, Direction::Lt))),
    ("CumSum", One(|c| running(c, hlo::Add::DEF))),
    ("CumProd", One(|c| running(c, hlo::Multiply::DEF))),
    ("LogCumSumExp", One(running_log_sum_exp)),
    ("Softmax", One(|c| softmax(c.x()?, &softmax_axes(c)?))),
    ("LogSoftmax", One(|c| log_softmax(c.x()?, &softmax_axes(c)?))),
    ("Hardmax", One(hardmax)),
];

type Reduction<'a> = fn(Array<'a>, &[i64]) -> Outcome<Array<'a>>;

fn reduce<'a>(c: Site<'a>, reduction: Reduction<'a>) -> Outcome<Array<'a>> {
    reduce_since(c, 18, reduction)
}

/// The axes are an operand from opset `since` on.
fn reduce_since<'a>(c: Site<'a>, since: i64, reduction: Reduction<'a>) -> Outcome<Array<'a>> {
    let (x, keeps_axes) = (c.x()?, c.flag("keepdims", true)?);
    let may_be_idle = c.flag("noop_with_empty_axes", false)?;
    let along = |axes: &[i64]| {
        let axes = if axes.is_empty() && !may_be_idle { x.axes_from(0) } else { axes.to_vec() };
        let reduced = reduction(x, &axes)?;
        if keeps_axes { Ok(reduced) } else { reduced.squeeze(Some(&axes)) }
    };
    match c.version() < since {
        true => along(&c.ints("axes")?.unwrap_or_default()),
        false => with_axes(c, 1, [x.rank(); 2], &along),
    }
}

/// Applies a formula in floating point, even to integers.
fn real<'a>(
    x: Array<'a>,
    formula: impl FnOnce(Array<'a>) -> Outcome<Array<'a>>,
) -> Outcome<Array<'a>> {
    let real = if x.element().is_float() { x.widened() } else { x.cast(Type::F64) };
    formula(real?)?.cast(x.element())
}

fn log_sum_exp<'a>(x: Array<'a>, axes: &[i64]) -> Outcome<Array<'a>> {
    real(x, |x| {
        let largest = x.largest(axes)?;
        let shift = largest.when(largest.abs()?.below(f64::INFINITY)?, 0.0)?;
        x.minus(shift)?.exp()?.sum(axes)?.log()?.plus(shift)
    })
}

fn position(c: Site<'_>, better: Direction) -> Outcome<Array<'_>> {
    let (x, axis) = (c.x()?, c.int_or("axis", 0)?);
    let found = match c.flag("select_last_index", false)? {
        true => {
            x.reverse(&[axis])?.position_of(better, axis)?.negated()?.plus(x.extent(axis)? - 1)?
        }
        false => x.position_of(better, axis)?,
    };
    if c.flag("keepdims", true)? { found.unsqueeze(&[axis])? } else { found }.cast(Type::I64)
}

fn running<'a>(c: Site<'a>, def: &'static OpDef) -> Outcome<Array<'a>> {
    let (x, is_reversed) = (c.x()?, c.flag("reverse", false)?);
    let shift = i64::from(c.flag("exclusive", false)?) * if is_reversed { -1 } else { 1 };
    with_axes(c, 1, [x.rank(); 2], &|axes| {
        let &[axis] = axes else { refuse!("expected one axis, found {axes:?}") };
        x.pad(axis, [shift, -shift], x.neutral(def)?)?.running(def, axis, is_reversed)
    })
}

/// Each sum is shifted by its own largest term, so it is taken one step at a time.
fn running_log_sum_exp(c: Site<'_>) -> Outcome<Array<'_>> {
    let (x, axis) = (c.x()?, c.int_or("axis", 0)?);
    ensure!(x.element().is_float(), "expected floating-point numbers, found {}", x.ty);
    let rows = x.widened()?.move_axis(axis, 0)?;
    let none = x.e.full(&rows.extents()[1..], f64::NEG_INFINITY, rows.element())?;
    let done = x.e.repeat(rows.extent(0)?, &[none], |step, so_far| {
        let (old, new) = (so_far[0], rows.row(step)?);
        // Equal infinities have no difference.
        let gap = old.minus(new)?.abs()?.when(old.differs(new)?, 0.0)?;
        let sum = old.max(new)?.plus(gap.negated()?.exp()?.log1p()?)?;
        Ok(Trip { state: vec![sum], rows: vec![sum] })
    })?;
    done.rows[0].move_axis(0, axis)?.cast(x.element())
}

/// Before opset 13, these ops took all the axes from `axis` on as one.
fn softmax_axes(c: Site<'_>) -> Outcome<Vec<i64>> {
    match c.version() {
        ..13 => Ok(c.x()?.axes_from(c.x()?.axis(c.int_or("axis", 1)?)?)),
        _ => Ok(vec![c.int_or("axis", -1)?]),
    }
}

fn hardmax(c: Site<'_>) -> Outcome<Array<'_>> {
    let (x, axes) = (c.x()?, softmax_axes(c)?);
    let first = x.axis(axes[0])?;
    let axis = first as i64;
    let merged = x.regroup(first..first + axes.len(), &[-1])?;
    let winners = merged.position_of(Direction::Gt, axis)?.unsqueeze(&[axis])?;
    x.e.iota(merged.extents(), axis, Type::I32)?
        .equals(winners)?
        .cast(x.element())?
        .reshape(x.extents())
}
