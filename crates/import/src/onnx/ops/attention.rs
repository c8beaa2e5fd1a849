//! Attention, in its softmax and its linear form, and rotary embeddings.

use downhaul_builder::Trip;
use downhaul_dialects::downhaul::Relation;
use downhaul_ir::{Extent, Type};

use crate::Call;
use crate::emit::Array;
use crate::error::{Outcome, ensure, refuse};
use crate::nn::activation::softmax;
use crate::nn::attention::{self, masked, merge_heads, split_heads};
use crate::nn::product::matmul;
use crate::registry::Builtin::{Many, One};
use crate::registry::{Site, Table};

pub const OPS: Table = &[
    ("Attention", Many(attend)),
    ("LinearAttention", Many(linear)),
    ("RotaryEmbedding", One(rotate)),
];

fn attend(c: Site<'_>) -> Outcome<Vec<Array<'_>>> {
    // The softmax is always taken in at least f32.
    c.allow("softmax_precision");
    let (q, shared) = (split_heads(c.x()?, c.int("q_num_heads")?)?, c.int("kv_num_heads")?);
    let cached = |port, past| {
        let new = split_heads(c.operand(port)?, shared)?;
        new.maybe(|new, past| Array::concat(&[past, new], 2), c.optional(past))
    };
    let (k, v) = (cached(1, 4)?, cached(2, 5)?);
    let scores = attention::scores(q, k, c.float("scale")?)?;
    let capped = match c.float_or("softcap", 0.0)? {
        cap if cap > 0.0 => scores.over(cap)?.tanh()?.times(cap)?,
        _ => scores,
    };
    let masks = masks(c, scores)?;
    let biased = masks.iter().try_fold(capped, |scores, &mask| masked(scores, mask))?;
    let mut weights = softmax(biased, &[-1])?;
    // A query that may see no key has no weights. The diagonal alone rules that out for most masks.
    if c.optional(3).is_some() || c.optional(6).is_some() || !q.extent(2)?.is_at_most(k.extent(2)?)
    {
        weights = weights.when(biased.largest(&[-1])?.differs(f64::NEG_INFINITY)?, 0.0)?;
    }
    let y = attention::mix(weights, v)?.cast(q.element())?;
    let stages = [scores, capped, biased, weights];
    let Some(shown) = stages.get(c.int_or("qk_matmul_output_mode", 0)? as usize) else {
        refuse!("`qk_matmul_output_mode` must be 0 to 3")
    };
    Ok(vec![if c.x()?.rank() == 3 { merge_heads(y)? } else { y }, k, v, shown.cast(q.element())?])
}

fn masks<'a>(c: Site<'a>, scores: Array<'a>) -> Outcome<Vec<Array<'a>>> {
    let ([_, _, queries, keys], mut masks) = (scores.sizes()?, Vec::new());
    if let Some(mask) = c.optional(3) {
        let hidden =
            mask.number(if mask.element() == Type::I1 { 0.0 } else { f64::NEG_INFINITY })?;
        let length = mask.extent(-1)?;
        masks.push(if c.version() < 24 && (length == 1 || length.is_open()) {
            mask
        } else {
            let problem = || "its mask is {0} long, but there are {1} keys".into();
            mask.e.expect(length, Relation::AtMost, keys, problem)?;
            mask.pad(-1, [Extent::ZERO, keys - length], hidden)?
        });
    }
    let mut distances = attention::distances(scores)?;
    if let Some(past) = c.optional(4) {
        distances = distances.plus(past.extent(2)?)?;
    }
    if let Some(lengths) = c.optional(6) {
        let lengths = lengths.lengths(keys)?.cast(Type::I32)?.lined_up(scores, 0)?;
        masks.push(scores.e.iota(&[keys], 0, Type::I32)?.below(lengths)?);
        distances = distances.plus(lengths.minus(queries)?)?;
    }
    let (left, right) = (c.int_or("left_window_size", -1)?, c.int_or("right_window_size", -1)?);
    let right = if c.flag("is_causal", false)? { 0 } else { right };
    if left >= 0 {
        masks.push(distances.at_most(left as f64)?);
    }
    if right >= 0 {
        masks.push(distances.at_least(-right as f64)?);
    }
    Ok(masks)
}

/// Each position decays a matrix of state, adds the product of its key and value, and reads it.
fn linear(c: Site<'_>) -> Outcome<Vec<Array<'_>>> {
    // This only advises on how to schedule the work.
    c.allow("chunk_size");
    let rule = c.choice("update_rule", &["gated_delta", "linear", "gated", "delta"])?;
    let key_heads = c.required("kv_num_heads", Call::int)?;
    let heads = c.int("v_num_heads")?.filter(|&count| count != 0).unwrap_or(key_heads);
    // Each becomes `[positions, batch, heads, features]`.
    let by_step = |port, heads: Extent| {
        split_heads(c.operand(port)?.widened()?, Some(heads))?.move_axis(2, 0)
    };
    ensure!(key_heads > 0, "`kv_num_heads` must be positive");
    let (sharing, heads) = (heads / key_heads, Extent::from(heads));
    let k = by_step(1, key_heads.into())?.stretch(2, sharing)?;
    let q = by_step(0, c.required("q_num_heads", Call::int)?.into())?.stretch(2, sharing)?;
    let (v, [steps, batch, _, width]) = (by_step(2, heads)?, k.sizes()?);
    let decay = rule.starts_with("gated").then(|| by_step(4, heads)?.exp()).transpose()?;
    let rate =
        rule.ends_with("delta").then(|| by_step(5, c.operand(5)?.extent(-1)?)).transpose()?;
    let scale = attention::scale(c.float("scale")?.filter(|&scale| scale != 0.0), width, q)?;
    let (element, past) = (c.x()?.element(), c.optional(3));
    let initial = past.map_or_else(|| v.number(0.0), Array::widened)?.broadcast(&[
        batch,
        heads,
        width,
        v.extent(3)?,
    ])?;
    let done = c.emitter().repeat(steps, &[initial], |step, state| {
        let (key, mut value, mut state) = (k.row(step)?, v.row(step)?.unsqueeze(&[2])?, state[0]);
        if let Some(decay) = decay {
            state = state.times(decay.row(step)?.unsqueeze(&[3])?)?;
        }
        if let Some(rate) = rate {
            let recalled = matmul(key.unsqueeze(&[2])?, state)?;
            value = value.minus(recalled)?.times(rate.row(step)?.unsqueeze(&[3])?)?;
        }
        state = state.plus(key.unsqueeze(&[3])?.times(value)?)?;
        let read =
            matmul(q.row(step)?.regroup(1..2, &[heads, (-1).into()])?, state)?.times(scale)?;
        Ok(Trip { state: vec![state], rows: vec![read.regroup(1..4, &[-1])?, state] })
    })?;
    let kept = past.map_or(element, Array::element);
    let [output, states] = [0, 1].map(|side| done.rows[side].move_axis(0, 1));
    Ok(vec![output?.cast(element)?, done.state[0].cast(kept)?, states?.cast(kept)?])
}

fn rotate(c: Site<'_>) -> Outcome<Array<'_>> {
    let x = split_heads(c.x()?, c.int("num_heads")?)?.widened()?;
    let width = x.extent(3)?;
    let turned =
        c.int("rotary_embedding_dim")?.filter(|&size| size != 0).map_or(width, Extent::from);
    let table =
        |port| c.operand(port)?.maybe(|table, positions| table.take(0, positions), c.optional(3));
    let y = attention::rotated(x, [table(1)?, table(2)?], turned, c.flag("interleaved", false)?)?;
    if c.x()?.rank() == 3 { merge_heads(y)? } else { y }.cast(c.x()?.element())
}
