//! Reductions, running reductions, softmax and selection by rank.

use downhaul_dialects::chlo;
use downhaul_dialects::stablehlo::{self as hlo, ComparisonDirection as Direction};
use downhaul_ir::{OpDef, Type};

use super::moved_ints;
use crate::Call;
use crate::emit::Array;
use crate::error::{Outcome, ensure};
use crate::nn::activation::{log_softmax, softmax};
use crate::registry::Builtin::{Many, One};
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
    ("Softmax", One(|c| softmax(c.x()?, &softmax_axes(c)?))),
    ("LogSoftmax", One(|c| log_softmax(c.x()?, &softmax_axes(c)?))),
    ("Hardmax", One(hardmax)),
    ("TopK", Many(top)),
];

type Reduction<'a> = fn(Array<'a>, &[i64]) -> Outcome<Array<'a>>;

fn reduce<'a>(c: Site<'a>, reduction: Reduction<'a>) -> Outcome<Array<'a>> {
    reduce_since(c, 18, reduction)
}

/// The axes are an operand from opset `since` on.
fn reduce_since<'a>(c: Site<'a>, since: i64, reduction: Reduction<'a>) -> Outcome<Array<'a>> {
    let (x, mut axes) = (c.x()?, moved_ints(c, "axes", since, 1)?.unwrap_or_default());
    if !c.flag("noop_with_empty_axes", false)? && axes.is_empty() {
        axes = x.axes_from(0);
    }
    let reduced = reduction(x, &axes)?;
    if c.flag("keepdims", true)? { Ok(reduced) } else { reduced.squeeze(Some(&axes)) }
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
        true => x
            .reverse(&[axis])?
            .position_of(better, axis)?
            .negated()?
            .plus((x.size(axis)? - 1) as f64)?,
        false => x.position_of(better, axis)?,
    };
    if c.flag("keepdims", true)? { found.unsqueeze(&[axis])? } else { found }.cast(Type::I64)
}

fn running<'a>(c: Site<'a>, def: &'static OpDef) -> Outcome<Array<'a>> {
    let (x, axis, is_reversed) = (c.x()?, c.given(1, Call::known_int)?, c.flag("reverse", false)?);
    let shift = i64::from(c.flag("exclusive", false)?) * if is_reversed { -1 } else { 1 };
    x.pad(axis, [shift, -shift], x.neutral(def)?)?.running(def, axis, is_reversed)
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
    let (axis, first) = (axes[0], x.axis(axes[0])?);
    let merged = x.regroup(first..first + axes.len(), &[-1])?;
    let winners = merged.position_of(Direction::Gt, axis)?.unsqueeze(&[axis])?;
    x.e.iota(merged.shape(), axis, Type::I32)?
        .equals(winners)?
        .cast(x.element())?
        .reshape(x.shape())
}

fn top(c: Site<'_>) -> Outcome<Vec<Array<'_>>> {
    c.allow("sorted");
    let count =
        if c.version() < 10 { c.required("k", Call::int) } else { c.given(1, Call::known_int) }?;
    let (x, axis) = (c.x()?, c.int_or("axis", -1)?);
    ensure!(
        (0..=x.size(axis)?).contains(&count),
        "axis {axis} of {} has no {count} elements",
        x.ty
    );
    let rows = x.move_axis(axis, -1)?;
    let indices = match c.flag("largest", true)? {
        true => x.e.many(chlo::TopK::state(rows.ranks()?.id, count))?[1],
        false => rows.ascending_order(-1)?.narrow(-1, 0, count)?,
    };
    let values = rows.take_along_within(-1, indices)?;
    Ok(vec![values.move_axis(-1, axis)?, indices.move_axis(-1, axis)?.cast(Type::I64)?])
}
