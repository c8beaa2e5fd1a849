//! Scaled dot-product attention on `[..., heads, positions, features]`, in steps, so that each
//! vocabulary can put its own masks and caps between them.
//!
//! Keys and values may have fewer heads than queries. They are never repeated: the queries that
//! share a head become more rows of one product.

use downhaul_ir::{Extent, Type};

use super::product::{matmul, matmul_transposed};
use crate::emit::Array;
use crate::error::{Outcome, refuse};

/// From `[batch, positions, heads * features]` to `[batch, heads, positions, features]`.
pub fn split_heads(x: Array<'_>, heads: Option<impl Into<Extent>>) -> Outcome<Array<'_>> {
    match (x.rank(), heads.map(Into::into).filter(|heads| !heads.is_below(1))) {
        (3, Some(heads)) => x.regroup(2..3, &[heads, (-1).into()])?.move_axis(2, 1),
        (4, _) => Ok(x),
        _ => refuse!("expected rank 4, or rank 3 and a number of heads, found {}", x.ty),
    }
}

pub fn merge_heads(x: Array<'_>) -> Outcome<Array<'_>> {
    x.move_axis(1, 2)?.regroup(2..4, &[-1])
}

/// Turns the first `turned` features of each head in pairs, which are neighbours or else half of
/// them apart. The cosines and the sines are `[batch, positions, pairs]`.
pub fn rotated<'e>(
    x: Array<'e>,
    tables: [Array<'e>; 2],
    turned: Extent,
    is_interleaved: bool,
) -> Outcome<Array<'e>> {
    let (width, half) = (x.extent(3)?, turned.div_floor(2));
    x.e.agree(half * 2, turned, || "cannot rotate {1} features in pairs".into())?;
    let [cos, sin] =
        tables.map(|table| table.cast(x.element())?.narrow(2, 0, half)?.unsqueeze(&[1]));
    let (cos, sin) = (cos?, sin?);
    let (pairs, side) = if is_interleaved { ([half, 2.into()], 4) } else { ([2.into(), half], 3) };
    let pairs = x.narrow(3, 0, turned)?.regroup(3..4, &pairs)?;
    let (real, imaginary) = (pairs.pick(side, 0)?, pairs.pick(side, 1)?);
    let rotated = [
        real.times(cos)?.minus(imaginary.times(sin)?)?.unsqueeze(&[side])?,
        real.times(sin)?.plus(imaginary.times(cos)?)?.unsqueeze(&[side])?,
    ];
    let y = Array::concat(&rotated, side)?.regroup(3..5, &[-1])?;
    if turned == width { Ok(y) } else { Array::concat(&[y, x.strided(3, turned, width, 1)?], 3) }
}

/// The scaled products of each query with each key. The scale defaults to `1 / sqrt(features)`.
pub fn scores<'e>(q: Array<'e>, k: Array<'e>, scale: Option<f64>) -> Outcome<Array<'e>> {
    let products = by_shared_head(q.widened()?, k.widened()?, matmul_transposed)?;
    products.times(self::scale(scale, q.extent(-1)?, products)?)
}

/// `given`, or else `1 / sqrt(features)`, in the element type of `like`.
pub fn scale(given: Option<f64>, features: Extent, like: Array<'_>) -> Outcome<Array<'_>> {
    let Some(given) = given.or(features.known().map(|count| 1.0 / (count as f64).sqrt())) else {
        return like.e.size(features, like.element())?.rsqrt();
    };
    like.number(given)
}

/// The values, averaged with `weights`.
pub fn mix<'e>(weights: Array<'e>, v: Array<'e>) -> Outcome<Array<'e>> {
    let wide = v.widened()?;
    by_shared_head(weights.cast(wide.element())?, wide, matmul)?.cast(v.element())
}

/// Hides the scores where a Boolean `mask` is false, or adds any other mask.
pub fn masked<'e>(scores: Array<'e>, mask: Array<'e>) -> Outcome<Array<'e>> {
    match mask.element() == Type::I1 {
        true => scores.when(mask.broadcast(scores.extents())?, f64::NEG_INFINITY),
        false => scores.plus(mask.cast(scores.element())?.broadcast(scores.extents())?),
    }
}

/// How far each key lies before each query, as a matrix of i32, if the first of both coincide.
pub fn distances(scores: Array<'_>) -> Outcome<Array<'_>> {
    let shape = [scores.extent(-2)?, scores.extent(-1)?];
    scores.e.iota(&shape, 0, Type::I32)?.minus(scores.e.iota(&shape, 1, Type::I32)?)
}

fn by_shared_head<'e>(
    rows: Array<'e>,
    shared: Array<'e>,
    multiply: fn(Array<'e>, Array<'e>) -> Outcome<Array<'e>>,
) -> Outcome<Array<'e>> {
    let positions = rows.extent(-2)?;
    shared.axis(-2)?;
    let (heads, fewer) =
        (rows.extent(-3).unwrap_or(Extent::ONE), shared.extent(-3).unwrap_or(Extent::ONE));
    if heads == fewer {
        return multiply(rows, shared);
    }
    let problem = || format!("{heads} query heads cannot share {fewer} key and value heads");
    rows.e.agree(heads.div_floor(fewer) * fewer, heads, problem)?;
    let head_axes = |x: Array<'_>| x.rank() - 3..x.rank() - 1;
    let stacked = rows.regroup(head_axes(rows), &[fewer, heads.div_floor(fewer) * positions])?;
    let product = multiply(stacked, shared)?;
    product.regroup(head_axes(product), &[heads, positions])
}
