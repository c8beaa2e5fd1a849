//! Ops that make a tensor from parameters and shapes.

use downhaul_dialects::downhaul::Relation;
use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::{Extent, Type};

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
    if let Some(value) = c.constant() {
        e.dense(value.clone())
    } else if let Some(value) = c.tensor("value")? {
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
    value.only()?.broadcast(&c.given(0, Call::sizes)?)
}

fn shape(c: Site<'_>) -> Outcome<Array<'_>> {
    let (shape, rank) = (c.x()?.extents(), c.x()?.rank() as i64);
    let bound = |names, default| {
        let at = c.wide_ints(names)?.and_then(|list| list.first().copied()).unwrap_or(default);
        Outcome::Ok((if at < 0 { at + rank } else { at }).clamp(0, rank) as usize)
    };
    c.emitter().sizes(shape.get(bound("start", 0)?..bound("end", rank)?).unwrap_or_default())
}

fn range(c: Site<'_>) -> Outcome<Array<'_>> {
    c.allow("stash_type");
    let [start, limit, delta] = [0, 1, 2].map(|port| c.operand(port)?.only());
    let (start, limit, delta) = (start?, limit?, delta?);
    let is_alike = limit.element() == start.element() && delta.element() == start.element();
    ensure!(is_alike, "its operands are {}, {} and {}", start.ty, limit.ty, delta.ty);
    let count = match [whole(c, start)?, whole(c, limit)?, whole(c, delta)?] {
        [Some(start), Some(limit), Some(Extent::Known(step))]
            if step != 0 && (start.is_open() || limit.is_open()) =>
        {
            c.simplified((limit - start).div_ceil(step).max(0))
        }
        _ => range_length(start, limit, delta)?.measure("the length of the range")?,
    };
    start.precisely(|start| {
        let steps = start.e.iota(&[count], 0, start.element())?;
        steps.times(delta.widened()?)?.plus(start)
    })
}

/// A scalar as an extent, if it is a whole number that follows from sizes, be it made a float.
fn whole(c: Site<'_>, number: Array<'_>) -> Outcome<Option<Extent>> {
    if number.element().is_integer() {
        return Ok(c.held(number)?[0]);
    }
    if let Some(known) = number.cast(Type::F64)?.known()? {
        let real = f64::from_bits(known.bits(0));
        return Ok((f64::from(real as i32) == real).then(|| (real as i64).into()));
    }
    let source =
        number.e.edit(|b| Some(b.value(number.id).producer::<hlo::Convert>()?.operand().id));
    match source.map(|id| number.e.array(id)) {
        Some(source) if source.element().is_integer() && number.element().bits() >= Some(32) => {
            whole(c, source)
        }
        _ => Ok(None),
    }
}

fn range_length<'a>(start: Array<'a>, limit: Array<'a>, delta: Array<'a>) -> Outcome<Array<'a>> {
    const ENDLESS: &str = "the range has no end";
    if start.element().is_float() {
        let distance = limit.cast(Type::F64)?.minus(start.cast(Type::F64)?)?;
        let count = distance.over(delta.cast(Type::F64)?)?.ceil()?;
        count.abs()?.below(f64::INFINITY)?.require(ENDLESS)?;
        return count.max(0.0)?.cast(Type::I64);
    }
    delta.differs(0.0)?.require(ENDLESS)?;
    // Without a sign, a distance cannot overflow.
    let rises = delta.above(0.0)?;
    let (low, high) = (start.when(rises, limit)?, limit.when(rises, start)?);
    let unsigned = |wide: Array<'a>| wide.cast(Type::unsigned(64));
    let distance = unsigned(high.cast(Type::I64)?.minus(low.cast(Type::I64)?)?)?;
    let count = distance.minus(1.0)?.over(unsigned(delta.cast(Type::I64)?.abs()?)?)?.plus(1.0)?;
    count.when(low.below(high)?, 0.0)?.min(2f64.powi(62))?.cast(Type::I64)
}

fn eye(c: Site<'_>) -> Outcome<Array<'_>> {
    let (x, e) = (c.x()?, c.emitter());
    let shape: [Extent; 2] = x.sizes()?;
    let diagonal = e.iota(&shape, 0, Type::I64)?.plus(c.int_or("k", 0)? as f64)?;
    diagonal
        .equals(e.iota(&shape, 1, Type::I64)?)?
        .cast(element(c, "dtype")?.unwrap_or(x.element()))
}

fn one_hot(c: Site<'_>) -> Outcome<Array<'_>> {
    let depth = c.operand(1)?.only()?.cast(Type::I64)?.measure("its depth")?;
    c.emitter().expect(0, Relation::AtMost, depth, || "its depth is {1}".into())?;
    let (values, axis) = (c.operand(2)?, c.int_or("axis", -1)?);
    ensure!(values.rank() == 1, "expected two values, found {}", values.ty);
    let values = values.of_size(0, 2.into(), || "expected two values, found {0}".into())?;
    let indices = c.x()?.cast(Type::I64)?.unsqueeze(&[axis])?;
    let indices = indices.plus(depth)?.when(indices.below(0.0)?, indices)?;
    let mut shape = indices.extents().to_vec();
    shape[indices.axis(axis)?] = depth;
    let is_hot = c.emitter().iota(&shape, axis, Type::I64)?.equals(indices)?;
    values.pick(0, 1)?.when(is_hot, values.pick(0, 0)?)
}
