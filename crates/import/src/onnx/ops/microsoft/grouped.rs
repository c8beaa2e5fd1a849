//! `GroupQueryAttention`: causal attention in which queries share keys, with a cache.
//!
//! The cache may be just as long as the past, and then grows, or have room to spare. Each entry of
//! the batch has a length of its own, and its new keys go at the end of that.

use downhaul_dialects::downhaul::Relation;
use downhaul_ir::{Extent, Type};

use super::attention::angles;
use crate::Call;
use crate::emit::Array;
use crate::error::{Outcome, ensure};
use crate::nn::activation::softmax;
use crate::nn::attention::{self, masked, merge_heads, split_heads};
use crate::nn::norm::{self, Affine};
use crate::registry::Builtin::Many;
use crate::registry::{Site, Table};

pub const OPS: Table = &[("GroupQueryAttention", Many(attend))];

fn attend(c: Site<'_>) -> Outcome<Vec<Array<'_>>> {
    for name in ["qk_output", "sliding_window_cache"] {
        ensure!(c.int_or(name, 0)? == 0, "`{name}` is not supported");
    }
    let [mut q, mut k, v] = heads(c)?;
    let (count, total) = (q.extent(2)?, c.given(6, Call::size)?);
    q.e.expect(count, Relation::AtMost, total, || "it has {0} new tokens, but {1} in all".into())?;
    let positions = positions(c, count, total)?;
    let positions =
        positions.of_size(0, q.extent(0)?, || "it has {0} lengths for a batch of {1}".into())?;
    let common = c.float_or("qk_norm_epsilon", 1e-6)?;
    for (x, port, epsilon) in [(&mut q, 14, "q_norm_epsilon"), (&mut k, 15, "k_norm_epsilon")] {
        let (scale, epsilon) = (c.optional(port), c.float_or(epsilon, common)?);
        if scale.is_some() {
            *x = norm::rms(*x, &[-1], epsilon, Affine { scale, offset: None })?;
        }
    }
    let (is_interleaved, tables) =
        (c.flag("rotary_interleaved", false)?, [c.optional(7), c.optional(8)]);
    let given = c.optional(9);
    if c.flag("do_rotary", false)? {
        let tables = angles(
            [c.given(7, |_, _| Ok(tables[0]))?, c.given(8, |_, _| Ok(tables[1]))?],
            given.unwrap_or(positions),
        )?;
        for x in [&mut q, &mut k] {
            let turned =
                attention::rotated(x.widened()?, tables, tables[0].extent(2)? * 2, is_interleaved)?;
            *x = turned.cast(x.element())?;
        }
    }
    let (k, v) =
        (cached(c.optional(3), k, positions, total)?, cached(c.optional(4), v, positions, total)?);

    let mut scores = attention::scores(
        q,
        k.narrow(2, 0, total)?,
        c.float("scale")?.filter(|&scale| scale != 0.0),
    )?;
    if let Some(cap) = c.float("softcap")?.filter(|&cap| cap > 0.0) {
        scores = scores.over(cap)?.tanh()?.times(cap)?;
    }
    scores =
        scores.maybe(masked, c.optional(10).map(|bias| bias.narrow(-1, 0, total)).transpose()?)?;
    let weights = weights(c, masked(scores, visible(c, positions, total)?)?)?;
    Ok(vec![
        merge_heads(attention::mix(weights, v.narrow(2, 0, total)?)?.cast(q.element())?)?,
        k,
        v,
    ])
}

/// The queries, the keys and the values, which may all be in the first operand.
fn heads(c: Site<'_>) -> Outcome<[Array<'_>; 3]> {
    let (own, shared) =
        (c.required("num_heads", Call::int)?, c.required("kv_num_heads", Call::int)?);
    ensure!(c.x()?.rank() == 3, "expected queries of rank 3, found {}", c.x()?.ty);
    if c.optional(1).is_none() {
        let parts =
            split_heads(c.x()?, Some(own + 2 * shared))?.split(1, &[own, shared, shared])?;
        return Ok([parts[0], parts[1], parts[2]]);
    }
    let of = |port, heads| split_heads(c.operand(port)?, Some(heads));
    Ok([of(0, own)?, of(1, shared)?, of(2, shared)?])
}

/// The place of each new token of each entry. Those of a first prompt start at 0, however much of
/// it is padding.
fn positions(c: Site<'_>, count: Extent, total: Extent) -> Outcome<Array<'_>> {
    let (last, e) = (c.operand(5)?.cast(Type::I32)?.reshape(&[-1, 1])?, c.emitter());
    let is_first = e.size(count, Type::I32)?.equals(total)?;
    let past = last.number(0.0)?.when(is_first, last.minus(count - 1)?)?;
    let past = past.within(
        Extent::ZERO..total - count + 1,
        "`seqlens_k` puts the new tokens at {0}, outside `total_sequence_length`",
    )?;
    past.plus(e.iota(&[count], 0, Type::I32)?)
}

fn cached<'a>(
    past: Option<Array<'a>>,
    new: Array<'a>,
    positions: Array<'a>,
    total: Extent,
) -> Outcome<Array<'a>> {
    let ([batch, heads, count, _], zero) = (new.sizes()?, new.number(0.0)?);
    let Some(past) = past else {
        return new.of_size(2, total, || "without a past, it has {0} tokens of {1}".into());
    };
    let length = past.extent(2)?;
    new.e.expect(total, Relation::AtMost, length + count, || {
        "it has {0} tokens in all, but its past and its input {1}".into()
    })?;
    let shape = [batch, heads, count, Extent::ONE];
    let places = positions.unsqueeze(&[1, 3])?.broadcast(&shape)?;
    let points = Array::concat(
        &[new.e.iota(&shape, 0, Type::I32)?, new.e.iota(&shape, 1, Type::I32)?, places],
        3,
    )?;
    past.pad(2, [Extent::ZERO, total.max(length) - length], zero)?.scatter(points, new, None)
}

fn visible<'a>(c: Site<'a>, positions: Array<'a>, total: Extent) -> Outcome<Array<'a>> {
    let keys = positions.e.iota(&[total], 0, Type::I32)?;
    let (is_causal, window) = (c.flag("causal", true)?, c.int_or("local_window_size", -1)?);
    let last = if is_causal {
        positions.unsqueeze(&[1, 3])?
    } else {
        c.operand(5)?.cast(Type::I32)?.reshape(&[-1, 1, 1, 1])?
    };
    let is_past = keys.at_most(last)?;
    if window < 0 { Ok(is_past) } else { is_past.and(last.minus(keys)?.below(window as f64)?) }
}

/// A sink is one more score of each head, which has no value.
fn weights<'a>(c: Site<'a>, scores: Array<'a>) -> Outcome<Array<'a>> {
    let is_smooth = c.int_or("smooth_softmax", -1)? == 1;
    let sink = match c.optional(11) {
        Some(sinks) => sinks.cast(scores.element())?.lined_up(scores, 1)?,
        None if is_smooth => scores.number(0.0)?,
        None => return softmax(scores, &[-1]),
    };
    let greatest = scores.largest(&[-1])?.max(sink)?;
    let powers = scores.minus(greatest)?.exp()?;
    powers.over(powers.sum(&[-1])?.plus(sink.minus(greatest)?.exp()?)?)
}
