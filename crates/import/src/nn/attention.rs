//! Scaled dot-product attention on `[..., heads, positions, features]`, in steps, so that each
//! vocabulary can put its own masks and caps between them.
//!
//! Keys and values may have fewer heads than queries. They are never repeated: the queries that
//! share a head become more rows of one product.

use downhaul_ir::{Extent, Type};

use super::product::{matmul, matmul_transposed};
use crate::emit::Array;
use crate::error::Outcome;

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
