//! Ops that make a tensor from parameters and shapes.

use downhaul_ir::Type;

use super::element;
use crate::Call;
use crate::emit::Array;
use crate::error::{Outcome, ensure, refuse};
use crate::registry::Builtin::One;
use crate::registry::{Site, Table};

pub const OPS: Table = &[
    ("Constant", One(constant)),
    ("ConstantOfShape", One(constant_of_shape)),
    ("Shape", One(shape)),
    ("Size", One(|c| c.emitter().sizes(&[c.x()?.count()])?.only())),
    ("Range", One(range)),
    ("EyeLike", One(eye)),
    ("OneHot", One(one_hot)),
];

fn constant(c: Site<'_>) -> Outcome<Array<'_>> {
    let e = c.emitter();
    if let Some(value) = c.tensor("value")? {
        e.tensor(value)
    } else if let Some(value) = c.float("value_float")? {
        e.scalar(value, Type::F32)
    } else if let Some(values) = c.floats("value_floats")? {
        e.vector(&values, Type::F32)
    } else if let Some(value) = c.wide_ints("value_int")? {
        e.ints(&value)?.only()
    } else if let Some(values) = c.wide_ints("value_ints")? {
        e.ints(&values)
    } else {
        refuse!("only dense numbers are supported as its value")
    }
}

fn constant_of_shape(c: Site<'_>) -> Outcome<Array<'_>> {
    let e = c.emitter();
    let value =
        c.tensor("value")?.map_or_else(|| e.scalar(0.0, Type::F32), |value| e.tensor(value))?;
    value.only()?.broadcast(&c.given(0, Call::known_ints)?)
}

fn shape(c: Site<'_>) -> Outcome<Array<'_>> {
    let (shape, rank) = (c.x()?.shape(), c.x()?.rank() as i64);
    let bound = |names, default| {
        let at = c.wide_ints(names)?.and_then(|list| list.first().copied()).unwrap_or(default);
        Outcome::Ok((if at < 0 { at + rank } else { at }).clamp(0, rank) as usize)
    };
    c.emitter().ints(shape.get(bound("start", 0)?..bound("end", rank)?).unwrap_or_default())
}

fn range(c: Site<'_>) -> Outcome<Array<'_>> {
    c.allow("stash_type");
    let (start, delta) = (c.x()?.only()?, c.operand(2)?.only()?);
    c.operand(1)?.only()?;
    let count = if start.element().is_float() {
        let number = |port| c.given(port, Call::known_floats).map(|values| values[0]);
        let count = ((number(1)? - number(0)?) / number(2)?).ceil();
        count.is_finite().then_some(count as i64)
    } else {
        let number =
            |port| c.given(port, Call::known_wide_ints).map(|values| i128::from(values[0]));
        let (distance, step) = (number(1)? - number(0)?, number(2)?);
        (distance + step - step.signum()).checked_div(step).and_then(|count| count.try_into().ok())
    };
    let Some(count) = count else { refuse!("the range has no end") };
    start.precisely(|start| {
        let steps = start.e.iota(&[count.max(0)], 0, start.element())?;
        steps.times(delta.widened()?)?.plus(start)
    })
}

fn eye(c: Site<'_>) -> Outcome<Array<'_>> {
    let (x, e) = (c.x()?, c.emitter());
    let shape: [i64; 2] = x.sizes()?;
    let diagonal = e.iota(&shape, 0, Type::I64)?.plus(c.int_or("k", 0)? as f64)?;
    diagonal
        .equals(e.iota(&shape, 1, Type::I64)?)?
        .cast(element(c, "dtype")?.unwrap_or(x.element()))
}

fn one_hot(c: Site<'_>) -> Outcome<Array<'_>> {
    let (depth, values, axis) =
        (c.given(1, Call::known_floats)?, c.operand(2)?, c.int_or("axis", -1)?);
    ensure!(depth.len() == 1 && values.shape() == [2], "expected one depth and two values");
    let indices = c.x()?.cast(Type::I64)?.unsqueeze(&[axis])?;
    let indices = indices.plus(depth[0].trunc())?.when(indices.below(0.0)?, indices)?;
    let mut shape = indices.shape().to_vec();
    shape[indices.axis(axis)?] = depth[0] as i64;
    let is_hot = c.emitter().iota(&shape, axis, Type::I64)?.equals(indices)?;
    values.pick(0, 1)?.when(is_hot, values.pick(0, 0)?)
}
