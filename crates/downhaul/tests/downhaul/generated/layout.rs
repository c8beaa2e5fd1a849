//! Steps that move elements.

use downhaul_dialects::stablehlo::*;
use downhaul_ir::{Type, ValueId};

use super::elementwise::convert;
use super::generator::{Generator, Need, Steps};
use super::value::{Facts, Value, count, ids};

pub const STEPS: Steps =
    &[|g| chain(g, 1), |g| chain(g, 1), |g| chain(g, 2), |g| chain(g, 4), |g| vec![iota(g)]];

const MOVES: &[fn(&mut Generator, Value) -> Value] = &[
    slice,
    transpose,
    reshape,
    broadcast,
    reverse,
    pad,
    concatenate,
    dynamic_slice,
    update,
    barrier,
];

/// Several moves in a row, which a compiler will want to merge.
fn chain(g: &mut Generator, length: usize) -> Vec<Value> {
    let mut x = g.any(Need::Nothing, 0);
    for _ in 0..length {
        if count(x.ty) <= 2 * g.budget {
            x = g.choose(MOVES)(g, x);
        }
    }
    vec![x]
}

/// `x`, which is exact, converted and then broadcast, reshaped or cut to `ty`, if that is simple.
pub fn adapt(g: &mut Generator, x: Value, ty: Type) -> Option<Value> {
    let (from, to) = (x.shape(), ty.shape());
    let mut free = 0..to.len() as i64;
    let axes = from.iter().map(|&size| free.find(|&axis| size == 1 || size == to[axis as usize]));
    let axes: Option<Vec<i64>> = axes.collect();
    let x = Some(convert(g, x, ty.element())).filter(|x| x.facts.error == 0.0)?;
    let state = match axes {
        _ if from == to => return Some(x),
        Some(axes) => BroadcastInDim::state(x.id, &axes, ty),
        None if count(x.ty) == count(ty) => Reshape::state(x.id, ty),
        None if from.len() == to.len() => {
            let (none, zero) = (vec![0; to.len()], g.splat(x.scalar(), 0.0));
            let high: Vec<i64> = to.iter().zip(from).map(|(to, from)| to - from).collect();
            Pad::state(
                x.id,
                zero.id,
                downhaul_ir::Extents::of(&none),
                downhaul_ir::Extents::of(&high),
                &none,
            )
        }
        None => return None,
    };
    Some(g.emit(state, x.facts))
}

fn iota(g: &mut Generator) -> Value {
    let (x, element) = (g.any(Need::Nothing, 1), g.choose(&[Type::I32, Type::F32, Type::I64]));
    let axis = g.below(x.ty.rank());
    let facts = Facts { bound: x.shape()[axis] as f64, error: 0.0 };
    g.emit(Iota::state(axis as i64, x.ty.with_element(element)), facts)
}

/// The size of a part of an axis: often all of it, and seldom none.
pub fn part(g: &mut Generator, size: i64) -> i64 {
    match g.below(40) {
        0..16 => size,
        16..22 => size.min(1),
        22..39 => size - g.up_to((size - 1).max(0)),
        _ => 0,
    }
}

fn slice(g: &mut Generator, x: Value) -> Value {
    let (mut starts, mut limits, mut strides) = (Vec::new(), Vec::new(), Vec::new());
    for &size in x.shape() {
        let length = part(g, size);
        let start = g.up_to(size - length);
        starts.push(start);
        limits.push(start + length);
        strides.push(g.choose(&[1, 1, 1, 1, 2, 3]));
    }
    g.emit(
        Slice::state(
            x.id,
            downhaul_ir::Extents::of(&starts),
            downhaul_ir::Extents::of(&limits),
            &strides,
        ),
        x.facts,
    )
}

fn transpose(g: &mut Generator, x: Value) -> Value {
    let permutation = g.permutation(x.ty.rank());
    g.emit(Transpose::state(x.id, &permutation), x.facts)
}

/// Cuts the same prime factors, or now and then the same in reverse, into other axes.
fn reshape(g: &mut Generator, x: Value) -> Value {
    let mut factors: Vec<i64> = x.shape().iter().flat_map(|&size| prime_factors(size)).collect();
    if g.one_in(4) {
        factors.reverse();
    }
    let mut shape = if g.one_in(4) { vec![1] } else { Vec::new() };
    for factor in factors {
        let splits = shape.len() < 4 && g.one_in(3);
        match shape.last_mut() {
            Some(last) if !splits => *last *= factor,
            _ => shape.push(factor),
        }
    }
    g.emit(Reshape::state(x.id, Type::tensor(&shape, x.element())), x.facts)
}

fn prime_factors(size: i64) -> Vec<i64> {
    match (2..size).take_while(|factor| factor * factor <= size).find(|factor| size % factor == 0) {
        Some(factor) => [vec![factor], prime_factors(size / factor)].concat(),
        None => vec![size],
    }
}

fn broadcast(g: &mut Generator, x: Value) -> Value {
    let rank = (x.ty.rank() + g.choose(&[1, 0, 2])).min(4).max(x.ty.rank());
    let mut shape = g.shape(rank, g.budget / count(x.ty).max(1));
    let mut axes = g.permutation(rank)[..x.ty.rank()].to_vec();
    if !g.one_in(4) {
        axes.sort();
    }
    for (&axis, &size) in axes.iter().zip(x.shape()).filter(|(_, size)| **size != 1) {
        shape[axis as usize] = size;
    }
    g.emit(BroadcastInDim::state(x.id, &axes, Type::tensor(&shape, x.element())), x.facts)
}

fn barrier(g: &mut Generator, x: Value) -> Value {
    g.emit(OptimizationBarrier::state(&[x.id]), x.facts)
}

fn reverse(g: &mut Generator, x: Value) -> Value {
    let axes = g.axes(x.ty.rank());
    g.emit(Reverse::state(x.id, &axes), x.facts)
}

fn pad(g: &mut Generator, x: Value) -> Value {
    let (mut lows, mut highs, mut interiors) = (Vec::new(), Vec::new(), Vec::new());
    for &size in x.shape() {
        let interior = g.choose(&[0, 0, 0, 0, 1, 2]);
        let [low, high] = [(); 2].map(|()| g.choose(&[0, 0, 1, 2, -1, -2, 5, -3]));
        let inner = size + (size - 1).max(0) * interior;
        lows.push(low);
        highs.push(high.max(size.min(1) - inner - low));
        interiors.push(interior);
    }
    let padding = g.like(Need::Nothing, x.scalar());
    g.emit(
        Pad::state(
            x.id,
            padding.id,
            downhaul_ir::Extents::of(&lows),
            downhaul_ir::Extents::of(&highs),
            &interiors,
        ),
        x.facts.or(padding.facts),
    )
}

fn concatenate(g: &mut Generator, x: Value) -> Value {
    if x.ty.rank() == 0 {
        return x;
    }
    let (axis, mut parts) = (g.below(x.ty.rank()), vec![x]);
    for _ in 0..=g.below(3) {
        let mut shape = x.shape().to_vec();
        shape[axis] = part(g, shape[axis]);
        let other = g.like(Need::Nothing, Type::tensor(&shape, x.element()));
        parts.insert(g.below(parts.len() + 1), other);
    }
    let facts = parts.iter().fold(x.facts, |facts, part| facts.or(part.facts));
    g.emit(Concatenate::state(&ids(&parts), axis as i64), facts)
}

/// A start for each axis of `x`. Many are out of bounds, and must be clamped.
pub fn starts(g: &mut Generator, x: Value) -> Vec<ValueId> {
    let ty = Type::tensor(&[], g.choose(&[Type::I32, Type::I32, Type::I64, Type::unsigned(32)]));
    x.shape().iter().map(|_| g.like(Need::Exact, ty).id).collect()
}

pub fn part_shape(g: &mut Generator, x: Value) -> Vec<i64> {
    x.shape().iter().map(|&size| part(g, size)).collect()
}

fn dynamic_slice(g: &mut Generator, x: Value) -> Value {
    let (starts, sizes) = (starts(g, x), part_shape(g, x));
    g.emit(DynamicSlice::state(x.id, &starts, downhaul_ir::Extents::of(&sizes)), x.facts)
}

/// The update is often a part of `x` itself, which an update in place must not overwrite first.
fn update(g: &mut Generator, x: Value) -> Value {
    let update = if g.one_in(2) {
        dynamic_slice(g, x)
    } else {
        let ty = Type::tensor(&part_shape(g, x), x.element());
        g.like(Need::Nothing, ty)
    };
    let starts = starts(g, x);
    g.emit(DynamicUpdateSlice::state(x.id, update.id, &starts), x.facts.or(update.facts))
}
