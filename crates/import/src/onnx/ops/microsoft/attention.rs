//! Attention with as many heads of keys as of queries, and rotary embeddings by position.

use downhaul_ir::{Extent, Type};

use super::quantized::to_floats;
use crate::Call;
use crate::emit::Array;
use crate::error::{Outcome, ensure, refuse};
use crate::nn::activation::softmax;
use crate::nn::attention::{self, masked, merge_heads, split_heads};
use crate::nn::product::{as_weights, matmul};
use crate::registry::Builtin::{Many, One};
use crate::registry::{Site, Table};

pub const OPS: Table = &[
    ("Attention", Many(projecting)),
    ("QAttention", Many(quantized)),
    ("MultiHeadAttention", Many(multi_head)),
    ("RotaryEmbedding", One(rotate)),
];

/// What hides or favours keys, if anything does.
struct Masks<'a> {
    padding: Option<Array<'a>>,
    bias: Option<Array<'a>>,
}

fn projecting(c: Site<'_>) -> Outcome<Vec<Array<'_>>> {
    let projected =
        matmul(c.x()?, as_weights(c.operand(1)?)?)?.maybe(Array::plus, c.optional(2))?;
    of_projections(
        c,
        projected,
        c.optional(4),
        Masks { padding: c.optional(3), bias: c.optional(5) },
    )
}

fn quantized(c: Site<'_>) -> Outcome<Vec<Array<'_>>> {
    let projected = to_floats(c, [c.x()?, c.operand(3)?], c.optional(6), [4, 7, 2])?;
    of_projections(c, projected, c.optional(8), Masks { padding: c.optional(5), bias: None })
}

/// The queries, the keys and the values lie side by side, and the past has keys and values stacked.
fn of_projections<'a>(
    c: Site<'a>,
    all: Array<'a>,
    past: Option<Array<'a>>,
    masks: Masks<'a>,
) -> Outcome<Vec<Array<'a>>> {
    for name in ["do_rotary", "past_present_share_buffer"] {
        ensure!(!c.flag(name, false)?, "`{name}` is not supported");
    }
    let heads = c.required("num_heads", Call::int)?;
    let sizes =
        c.ints("qkv_hidden_sizes")?.map_or_else(|| Outcome::Ok(vec![all.size(-1)? / 3; 3]), Ok)?;
    let [q, k, v] = all.split(-1, &sizes)?[..] else {
        refuse!("`qkv_hidden_sizes` must be three sizes")
    };
    let cached = |new, side: i64| {
        after(past.map(|past| past.pick(0, side)).transpose()?, split_heads(new, Some(heads))?)
    };
    let (k, v) = (cached(k, 0)?, cached(v, 1)?);
    let mut results = vec![attend(c, [split_heads(q, Some(heads))?, k, v], masks)?];
    if c.wants(1) {
        results.push(Array::concat(&[k.unsqueeze(&[0])?, v.unsqueeze(&[0])?], 0)?);
    }
    Ok(results)
}

fn multi_head(c: Site<'_>) -> Outcome<Vec<Array<'_>>> {
    let heads = c.required("num_heads", Call::int)?;
    let packed =
        |x: Array<'_>, part: i64| c.emitter().array(x.id).pick(3, part)?.regroup(2..4, &[-1]);
    let given = match (c.x()?, c.optional(1), c.optional(2)) {
        (all, None, None) if all.rank() == 5 => [packed(all, 0)?, packed(all, 1)?, packed(all, 2)?],
        (q, Some(both), None) if both.rank() == 5 => [q, packed(both, 0)?, packed(both, 1)?],
        (q, ..) => [q, c.operand(1)?, c.operand(2)?],
    };
    let (mut parts, mut start) = (given, Extent::ZERO);
    for part in &mut parts {
        // Keys and values that have their heads apart come from a cache, and have their bias.
        let width =
            if part.rank() == 4 { part.extent(1)? * part.extent(3)? } else { part.extent(-1)? };
        let bias =
            c.optional(3).filter(|_| part.rank() == 3).map(|bias| bias.narrow(0, start, width));
        (*part, start) =
            (split_heads(part.maybe(Array::plus, bias.transpose()?)?, Some(heads))?, start + width);
    }
    let (k, v) = (after(c.optional(6), parts[1])?, after(c.optional(7), parts[2])?);
    Ok(vec![
        attend(c, [parts[0], k, v], Masks { padding: c.optional(4), bias: c.optional(5) })?,
        k,
        v,
    ])
}

fn after<'a>(past: Option<Array<'a>>, new: Array<'a>) -> Outcome<Array<'a>> {
    new.maybe(|new, past| Array::concat(&[past, new], 2), past)
}

fn attend<'a>(c: Site<'a>, [q, k, v]: [Array<'a>; 3], masks: Masks<'a>) -> Outcome<Array<'a>> {
    let mut scores = attention::scores(q, k, c.float("scale")?.filter(|&scale| scale != 0.0))?;
    let penalty = scores.number(c.float_or("mask_filter_value", -10000.0)?)?;
    if let Some(padding) = masks.padding {
        scores = masked(scores, scores.number(0.0)?.when(visible(padding, scores)?, penalty)?)?;
    }
    scores = scores.maybe(masked, masks.bias)?;
    if c.flag("unidirectional", false)? {
        let distances = attention::distances(scores)?.plus(k.extent(2)? - q.extent(2)?)?;
        scores = masked(scores, distances.at_least(0.0)?)?;
    }
    merge_heads(attention::mix(softmax(scores, &[-1])?, v)?.cast(q.element())?)
}

/// Which keys are no padding: from a mask, from each one's end, or from the ends and then the starts.
fn visible<'a>(padding: Array<'a>, scores: Array<'a>) -> Outcome<Array<'a>> {
    let [batch, _, _, keys] = scores.sizes()?;
    let positions = scores.e.iota(&[keys], 0, padding.element())?;
    let bound = |number: i64| padding.narrow(0, batch * number, batch)?.lined_up(scores, 0);
    match padding.rank() {
        1 if padding.count() == batch * 2 => {
            positions.below(bound(0)?)?.and(positions.at_least(bound(1)?)?)
        }
        1 => {
            padding.of_size(0, batch, || "it has {0} lengths for a batch of {1}".into())?;
            positions.below(bound(0)?)
        }
        2 => padding.above(0.0)?.unsqueeze(&[1, 2]),
        3 => padding.above(0.0)?.unsqueeze(&[1]),
        _ => refuse!("a mask like {} is not supported", padding.ty),
    }
}

fn rotate(c: Site<'_>) -> Outcome<Array<'_>> {
    ensure!(!c.flag("is_packed_batching", false)?, "`is_packed_batching` is not supported");
    ensure!(c.float_or("scale", 1.0)? == 1.0, "a `scale` is not supported");
    let (given, mut positions, tables) = (c.x()?, c.operand(1)?, [c.operand(2)?, c.operand(3)?]);
    let turned = c
        .int("rotary_embedding_dim")?
        .filter(|&size| size != 0)
        .map_or(tables[0].extent(1)? * 2, Extent::from);
    let heads = c
        .int("num_heads")?
        .filter(|&count| count != 0)
        .map_or(given.extent(-1)?.div_floor(turned.max(1)), Extent::from);
    let x = split_heads(given, Some(heads))?.widened()?;
    // A single position is that of the first token.
    if positions.rank() < 2 {
        positions = positions.only()?.plus(x.e.iota(
            &[Extent::ONE, x.extent(2)?],
            1,
            positions.element(),
        )?)?;
    }
    let y =
        attention::rotated(x, angles(tables, positions)?, turned, c.flag("interleaved", false)?)?;
    if given.rank() == 3 { merge_heads(y)? } else { y }.cast(given.element())
}

/// The rows of the cosines and of the sines for `positions`.
pub fn angles<'a>([cos, sin]: [Array<'a>; 2], positions: Array<'a>) -> Outcome<[Array<'a>; 2]> {
    let rows = cos.extent(0)?.min(sin.extent(0)?);
    let positions = positions
        .cast(Type::I64)?
        .within(Extent::ZERO..rows, "the table of angles has no position {0}")?;
    Ok([cos.take_within(0, positions)?, sin.take_within(0, positions)?])
}
