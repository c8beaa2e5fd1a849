//! Scaled dot-product attention on `[..., heads, positions, features]`, in steps, so that each
//! vocabulary can put its own masks and caps between them.
//!
//! Keys and values may have fewer heads than queries. They are never repeated: the queries that
//! share a head become more rows of one product.

use downhaul_ir::Type;

use super::product::{matmul, matmul_transposed};
use crate::emit::Array;
use crate::error::{Outcome, ensure};

/// The scaled products of each query with each key. The scale defaults to `1 / sqrt(features)`.
pub fn scores<'e>(q: Array<'e>, k: Array<'e>, scale: Option<f64>) -> Outcome<Array<'e>> {
    let scale = scale.unwrap_or(1.0 / (q.size(-1)? as f64).sqrt());
    by_shared_head(q.widened()?, k.widened()?, matmul_transposed)?.times(scale)
}

/// The values, averaged with `weights`.
pub fn mix<'e>(weights: Array<'e>, v: Array<'e>) -> Outcome<Array<'e>> {
    let wide = v.widened()?;
    by_shared_head(weights.cast(wide.element())?, wide, matmul)?.cast(v.element())
}

/// Hides the scores where a Boolean `mask` is false, or adds any other mask.
pub fn masked<'e>(scores: Array<'e>, mask: Array<'e>) -> Outcome<Array<'e>> {
    let masked = match mask.element() == Type::I1 {
        true => scores.when(mask, f64::NEG_INFINITY)?,
        false => scores.plus(mask.cast(scores.element())?)?,
    };
    ensure!(masked.ty == scores.ty, "the mask {} does not fit the scores {}", mask.ty, scores.ty);
    Ok(masked)
}

/// How far each key lies before each query, as a matrix of i32, if the first of both coincide.
pub fn distances(scores: Array<'_>) -> Outcome<Array<'_>> {
    let shape = [scores.size(-2)?, scores.size(-1)?];
    scores.e.iota(&shape, 0, Type::I32)?.minus(scores.e.iota(&shape, 1, Type::I32)?)
}

fn by_shared_head<'e>(
    rows: Array<'e>,
    shared: Array<'e>,
    multiply: fn(Array<'e>, Array<'e>) -> Outcome<Array<'e>>,
) -> Outcome<Array<'e>> {
    let positions = rows.size(-2)?;
    shared.axis(-2)?;
    let (heads, fewer) = (rows.size(-3).unwrap_or(1), shared.size(-3).unwrap_or(1));
    if heads == fewer {
        return multiply(rows, shared);
    }
    let fits = fewer > 0 && heads % fewer == 0;
    ensure!(fits, "{heads} query heads cannot share {fewer} key and value heads");
    let head_axes = |x: Array<'_>| x.rank() - 3..x.rank() - 1;
    let stacked = rows.regroup(head_axes(rows), &[fewer, heads / fewer * positions])?;
    let product = multiply(stacked, shared)?;
    product.regroup(head_axes(product), &[heads, positions])
}
