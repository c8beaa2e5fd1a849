//! Layer normalisation, joined with the sum or the embeddings before it.

use downhaul_ir::Type;

use super::super::quantization::to_reals;
use crate::emit::Array;
use crate::error::Outcome;
use crate::nn::norm::{self, Affine};
use crate::registry::Builtin::Many;
use crate::registry::{Site, Table};

pub const OPS: Table = &[
    ("SkipLayerNormalization", Many(|c| skip(c, true))),
    ("SkipSimplifiedLayerNormalization", Many(|c| skip(c, false))),
    ("EmbedLayerNormalization", Many(|c| embed(c, false))),
    ("QEmbedLayerNormalization", Many(|c| embed(c, true))),
];

const EPSILON: f64 = 1e-12;

/// The simplified form neither subtracts the mean nor has an offset.
fn skip(c: Site<'_>, is_centred: bool) -> Outcome<Vec<Array<'_>>> {
    let (element, epsilon) = (c.x()?.element(), c.float_or("epsilon", EPSILON)?);
    let bias = c.optional(3 + usize::from(is_centred)).map(Array::widened).transpose()?;
    let x = c.x()?.widened()?;
    let sum = x.plus(c.operand(1)?.widened()?.broadcast(x.extents())?)?.maybe(Array::plus, bias)?;
    let [standard, mean, factor] = if is_centred {
        norm::standardize(sum, &[-1], epsilon)?
    } else {
        let factor = norm::inverse_rms(sum, &[-1], epsilon)?;
        [sum.times(factor)?, factor.number(0.0)?.broadcast(factor.extents())?, factor]
    };
    let affine =
        Affine { scale: Some(c.operand(2)?), offset: c.optional(3).filter(|_| is_centred) };
    Ok(vec![affine.apply(standard)?.cast(element)?, mean, factor, sum.cast(element)?])
}

/// In the quantized form, the five tables' scales follow the mask, and their zero points those.
fn embed(c: Site<'_>, is_quantized: bool) -> Outcome<Vec<Array<'_>>> {
    // This only says whether the second result is meant to be read.
    c.allow("mask_index_type");
    let (ids, e) = (c.x()?, c.emitter());
    let element = if is_quantized { Type::F32 } else { c.operand(2)?.element() };
    let [batch, length] = ids.sizes()?;
    let real = |port: usize, x: Array<'_>| match is_quantized {
        true => to_reals(
            e.array(x.id),
            c.operand(port + 6)?.only()?,
            Some(c.operand(port + 11)?.only()?),
        ),
        false => Ok(e.array(x.id)),
    };
    let rows = |port, ids: Array<'_>| {
        let table = c.operand(port)?;
        let ids = e.array(ids.id).within(0.into()..table.extent(0)?, "the table has no row {0}")?;
        real(port, table.take_within(0, ids)?)?.widened()
    };
    let positions = if is_quantized { None } else { c.optional(8) };
    let positions = positions.map_or_else(|| e.iota(&[length], 0, Type::I32), Ok)?;
    let segments = c.optional(1).map(|segments| rows(4, segments)).transpose()?;
    let sum = rows(2, ids)?.plus(rows(3, positions)?)?.maybe(Array::plus, segments)?;
    let [scale, offset] = [5, 6].map(|port| real(port, c.operand(port)?));
    let affine = Affine { scale: Some(scale?), offset: Some(offset?) };
    let normalised = norm::layer(sum, &[-1], c.float_or("epsilon", EPSILON)?, affine)?;
    let lengths = match c.optional(7) {
        Some(mask) => mask.equals(1.0)?.cast(Type::I32)?.sum(&[1])?.reshape(&[batch])?,
        None => e.full(&[batch], 0.0, Type::I32)?,
    };
    Ok(vec![normalised.cast(element)?, lengths, sum.cast(element)?])
}
