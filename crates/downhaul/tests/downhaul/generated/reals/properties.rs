//! Steps that use an inexact value several times, and hold only if every use sees the same bits.

use downhaul_dialects::stablehlo::*;

use super::pointwise::{affine, binary, exponential, scaled};
use super::sums::{LONGEST_RUN, each_along, some_axes, sum};
use super::views::{reshape, slice, spread, transpose};
use super::{Interval, any, constant, emit, format, known};
use crate::generated::generator::{Generator, Steps};
use crate::generated::reductions::body;
use crate::generated::value::{Facts, Value, count, ids};

pub const STEPS: Steps = &[maximum_is_attained, softmax, copies_are_equal];

/// A value that is cheap enough to be computed again wherever it is used.
fn subject(g: &mut Generator) -> Value {
    let x = any(g);
    match g.below(4) {
        0 | 1 => affine(g, x),
        2 => scaled(g, x),
        _ => x,
    }
}

fn maximum(g: &mut Generator, x: Value, axes: &[i64]) -> Value {
    let greatest = each_along(g, x, axes, |all| all.reduce(|a, b| a.combine(b, f64::max)).unwrap());
    let (lowest, max) = (constant(g, x.scalar(), f64::NEG_INFINITY), body(g, Maximum::DEF, x));
    emit(g, Reduce::state(&[x.id], &[lowest.id], axes, max), greatest)
}

/// Replaces the intervals of `x` by what is known for other reasons, where they are known at all.
fn tighten(g: &mut Generator, x: Value, better: impl Fn(Interval) -> Interval) -> Value {
    let tighter = known(g, x)
        .iter()
        .map(|&range| if range.is_known() { better(range) } else { range })
        .collect();
    g.intervals.insert(x.id, tighter);
    x
}

/// One where the two are equal, and zero elsewhere.
fn equality(g: &mut Generator, x: Value, y: Value) -> Value {
    let equal = g.emit(Compare::state(x.id, y.id, ComparisonDirection::Eq, None), Facts::default());
    let operand = known(g, x);
    let either = |range: &Interval| if range.is_known() { Interval::new(0.0, 1.0) } else { *range };
    emit(g, Convert::state(equal.id, x.ty), operand.iter().map(either))
}

fn maximum_is_attained(g: &mut Generator) -> Vec<Value> {
    let x = subject(g);
    let axes = some_axes(g, x);
    let top = maximum(g, x, &axes);
    let top = spread(g, top, x, &axes);
    let is_top = equality(g, x, top);
    let has_top = maximum(g, is_top, &axes);
    vec![tighten(g, has_top, |_| Interval::exactly(1.0))]
}

/// However inexact the logits are, none exceeds their maximum, and the shares add up to one.
fn softmax(g: &mut Generator) -> Vec<Value> {
    let x = subject(g);
    let axes = some_axes(g, x);
    let top = maximum(g, x, &axes);
    let top = spread(g, top, x, &axes);
    let shifted = binary(g, Subtract::DEF, x, top);
    tighten(g, shifted, |range| range.map(|end| end.min(0.0)));
    let weights = exponential(g, shifted);
    let total = sum(g, weights, &axes);
    tighten(g, total, |range| range.map(|end| end.max(1.0)));
    let total = spread(g, total, x, &axes);
    let shares = binary(g, Divide::DEF, weights, total);
    if g.one_in(2) || format(x).bits() < 32 {
        return vec![shares];
    }
    let (whole, roundings) = (sum(g, shares, &axes), (2 * LONGEST_RUN + 1) as f64);
    vec![tighten(g, whole, |_| Interval::exactly(1.0).blurred(roundings, 1.0, format(x)))]
}

/// Each piece of a concatenation has loops of its own, which compute the value in another order.
fn copies_are_equal(g: &mut Generator) -> Vec<Value> {
    let x = subject(g);
    let order = g.permutation(x.ty.rank());
    let turned = transpose(g, x, &order);
    let (flat, cut) = (reshape(g, turned, &[count(x.ty)]), g.up_to(count(x.ty)));
    let pieces = [0..cut, cut..count(x.ty)].map(|part| slice(g, flat, 0, part));
    let intervals = known(g, flat);
    let copy = emit(g, Concatenate::state(&ids(&pieces), 0), intervals.iter().copied());
    let difference = binary(g, Subtract::DEF, flat, copy);
    vec![tighten(g, difference, |_| Interval::exactly(0.0))]
}
