//! Ops that draw random numbers.
//!
//! A node has one key, which each run draws afresh unless the node has a `seed`. An element is a
//! hash of that key and its own position, so it needs no state and fuses with what uses it.

use std::f64::consts::TAU;

use downhaul_dialects::downhaul::Relation;
use downhaul_dialects::stablehlo::{self as hlo, RngDistribution};
use downhaul_ir::{Dense, Extent, Extents, Type};

use super::element;
use crate::Call;
use crate::emit::Array;
use crate::error::{Outcome, ensure};
use crate::registry::Builtin::{Many, One};
use crate::registry::{Site, Table};

pub const OPS: Table = &[
    ("RandomUniform", One(|c| uniform(c, stated(c)?))),
    ("RandomUniformLike", One(|c| uniform(c, alike(c)?))),
    ("RandomNormal", One(|c| normal(c, stated(c)?))),
    ("RandomNormalLike", One(|c| normal(c, alike(c)?))),
    ("Bernoulli", One(bernoulli)),
    ("Multinomial", One(multinomial)),
    ("Dropout", Many(dropout)),
];

fn stated(c: Site<'_>) -> Outcome<Type> {
    let shape = Extents::from_iter(c.required("shape", Call::ints)?);
    c.emitter().tensor_type(&shape, element(c, "dtype")?.unwrap_or(Type::F32))
}

fn alike(c: Site<'_>) -> Outcome<Type> {
    Ok(c.x()?.ty.with_element(element(c, "dtype")?.unwrap_or(c.x()?.element())))
}

fn uniform(c: Site<'_>, ty: Type) -> Outcome<Array<'_>> {
    let (low, high) = (c.float_or("low", 0.0)?, c.float_or("high", 1.0)?);
    let samples = unit(bits(c, ty.extents())?, ty.element())?.times(high - low)?.plus(low)?;
    let samples = samples.cast(ty.element())?;
    // Rounding may reach the end that the interval excludes.
    samples.when(samples.differs(high)?, low)
}

/// By Box and Muller's transform.
fn normal(c: Site<'_>, ty: Type) -> Outcome<Array<'_>> {
    let (first, element) = (bits(c, ty.extents())?, ty.element());
    let second = match element == Type::F64 {
        true => hashed(first, first.number(0.0)?)?,
        false => first.binary(hlo::ShiftLeft::DEF, 32.0)?,
    };
    let radius = unit(first, element)?.negated()?.plus(1.0)?.log()?.times(-2.0)?.sqrt()?;
    let standard = radius.times(unit(second, element)?.minus(0.5)?.times(TAU)?.cos()?)?;
    standard.times(c.float_or("scale", 1.0)?)?.plus(c.float_or("mean", 0.0)?)?.cast(element)
}

fn bernoulli(c: Site<'_>) -> Outcome<Array<'_>> {
    let chances = c.x()?.widened()?;
    unit(bits(c, chances.extents())?, chances.element())?.below(chances)?.cast(alike(c)?.element())
}

/// A sample is the number of classes whose cumulated chance a uniform one has passed.
fn multinomial(c: Site<'_>) -> Outcome<Array<'_>> {
    let (x, count) = (c.x()?.widened()?, c.int_or("sample_size", 1)?);
    let [batch, classes] = x.sizes()?;
    x.e.expect(batch.min(1), Relation::AtMost, classes, || "there is no class to draw".into())?;
    let chances = x.minus(x.largest(&[1])?)?.exp()?.cast(Type::F64)?;
    let cumulated = chances.running(hlo::Add::DEF, 1, false)?.unsqueeze(&[1])?;
    let drawn = unit(bits(c, &[batch, count.into(), Extent::ONE])?, Type::F64)?;
    let has_passed = cumulated.at_most(drawn.times(cumulated.largest(&[2])?)?)?;
    let samples = has_passed.cast(element(c, "dtype")?.unwrap_or(Type::I32))?;
    samples.sum(&[2])?.squeeze(Some(&[2]))
}

fn dropout(c: Site<'_>) -> Outcome<Vec<Array<'_>>> {
    c.allow("seed/ratio");
    let (x, ratio, is_training) =
        (c.x()?, c.optional(1), c.optional(2).map(Array::only).transpose()?);
    let mask = if c.version() < 10 { x.element() } else { Type::I1 };
    let Some(is_training) = is_training.filter(|flag| flag.truth() != Ok(Some(false))) else {
        return Ok(vec![x, x.e.full(x.extents(), 1.0, mask)?]);
    };
    let wide = x.widened()?;
    let ratio =
        ratio.map_or_else(|| wide.number(0.5), |ratio| ratio.only()?.cast(wide.element()))?;
    let ratio = ratio.when(is_training, 0.0)?;
    ratio
        .at_least(0.0)?
        .and(ratio.below(1.0)?)?
        .require("its ratio is not at least 0 and below 1")?;
    let is_kept = unit(bits(c, x.extents())?, wide.element())?.at_least(ratio)?;
    let scaled = wide.over(ratio.negated()?.plus(1.0)?)?;
    Ok(vec![scaled.when(is_kept, 0.0)?.cast(x.element())?, is_kept])
}

/// 64 random bits for each element of a shape.
fn bits<'a>(c: Site<'a>, shape: &[Extent]) -> Outcome<Array<'a>> {
    let (e, word) = (c.emitter(), Type::unsigned(64));
    let source = match c.float("seed")? {
        Some(seed) => e.scalar(seed, Type::F64)?,
        None => {
            let [low, high] = [e.scalar(1.0, Type::F64)?.id, e.scalar(2.0, Type::F64)?.id];
            e.one(hlo::Rng::state(low, high, e.ints(&[])?.id, RngDistribution::Uniform))?
        }
    };
    let source = e.one(hlo::BitcastConvert::state(source.id, source.ty.with_element(word)))?;
    // With a seed, the trips of a loop must still differ.
    let mut key = hashed(source, source.number(0.0)?)?;
    for step in c.steps() {
        key = hashed(key, step.cast(word)?)?;
    }
    hashed(key, e.iota(&[shape.iter().product::<Extent>()], 0, word)?.reshape(shape)?)
}

/// The numbers at these positions of the SplitMix64 generator that starts from `key`.
fn hashed<'a>(key: Array<'a>, positions: Array<'a>) -> Outcome<Array<'a>> {
    let word = |bits: u64| key.e.dense(Dense::from_bits(key.scalar_type(), [bits]));
    let stirred =
        |x: Array<'a>, by: f64| x.binary(hlo::Xor::DEF, x.binary(hlo::ShiftRightLogical::DEF, by)?);
    let state = positions.plus(1.0)?.times(word(0x9E37_79B9_7F4A_7C15)?)?.plus(key)?;
    let mixed = stirred(state, 30.0)?.times(word(0xBF58_476D_1CE4_E5B9)?)?;
    stirred(stirred(mixed, 27.0)?.times(word(0x94D0_49BB_1331_11EB)?)?, 31.0)
}

/// Numbers from 0 to below 1, from the highest bits: in f64 for that `element`, and else in f32.
fn unit(bits: Array<'_>, element: Type) -> Outcome<Array<'_>> {
    ensure!(element.is_float(), "it needs floating-point numbers, not {element}");
    let (digits, whole, real) = match element == Type::F64 {
        true => (53, Type::I64, Type::F64),
        false => (24, Type::I32, Type::F32),
    };
    let highest = bits.binary(hlo::ShiftRightLogical::DEF, f64::from(64 - digits))?;
    highest.cast(whole)?.cast(real)?.times(0.5f64.powi(digits))
}
