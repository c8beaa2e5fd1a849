//! Steps that move elements.

use downhaul_dialects::stablehlo::*;
use downhaul_ir::{Extent, Extents, Type, ValueId};

use super::elementwise::convert;
use super::generator::{Generator, Need, Steps};
use super::value::{Facts, Value, ids};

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
        if g.count(x.ty) <= 2 * g.budget {
            x = g.choose(MOVES)(g, x);
        }
    }
    vec![x]
}

/// `x`, which is exact, converted and then broadcast, reshaped or cut to `ty`, if that is simple.
pub fn adapt(g: &mut Generator, x: Value, ty: Type) -> Option<Value> {
    let (from, to) = (x.extents(), ty.extents());
    let mut free = 0..to.len() as i64;
    let axes = from.iter().map(|&size| free.find(|&axis| size == 1 || size == to[axis as usize]));
    let axes: Option<Vec<i64>> = axes.collect();
    let x = Some(convert(g, x, ty.element())).filter(|x| x.facts.error == 0.0)?;
    let state = match axes {
        _ if from == to => return Some(x),
        Some(axes) => BroadcastInDim::state(x.id, &axes, ty),
        None if x.ty.count() == ty.count() => Reshape::state(x.id, ty),
        None if from.len() == to.len() => {
            let (none, zero) = (vec![0; to.len()], g.splat(x.scalar(), 0.0));
            let high: Vec<Extent> = to.iter().zip(from).map(|(&to, &from)| to - from).collect();
            Pad::state(x.id, zero.id, Extents::of(&none), Extents::of(&high), &none)
        }
        None => return None,
    };
    Some(g.emit(state, x.facts))
}

fn iota(g: &mut Generator) -> Value {
    let (x, element) = (g.any(Need::Nothing, 1), g.choose(&[Type::I32, Type::F32, Type::I64]));
    let axis = g.below(x.ty.rank());
    let facts = Facts { bound: g.most(x.extents()[axis]) as f64, error: 0.0 };
    g.emit(Iota::state(axis as i64, x.ty.with_element(element)), facts)
}

/// The size of a part of an axis: often all of it, and seldom none.
pub fn part(g: &mut Generator, size: Extent) -> Extent {
    match (g.below(40), size.known()) {
        (0..16, _) => size,
        (16..22, _) => size.min(1),
        (22..25, _) if g.is_open => size.min(g.extent(g.most(size))),
        (22..39, Some(known)) => size - g.up_to((known - 1).max(0)),
        (22..39, None) => {
            let (few, least) = (1 + g.up_to(8), g.least(size));
            let most = if few <= least { size - few } else { (size - few).max(0) };
            g.choose(&[
                most,
                most,
                size.div_floor(2),
                size.div_floor(2) * 2,
                size.min(few),
                least.into(),
            ])
        }
        _ => Extent::ZERO,
    }
}

/// The first elements of `x` along each axis.
pub fn prefix(g: &mut Generator, x: Value, sizes: &[Extent]) -> Value {
    let (starts, strides) = (Extents::filled(0, sizes.len()), vec![1; sizes.len()]);
    g.emit(Slice::state(x.id, starts, Extents::of(sizes), &strides), x.facts)
}

fn slice(g: &mut Generator, x: Value) -> Value {
    let (mut starts, mut limits, mut strides) =
        (Extents::default(), Extents::default(), Vec::new());
    for &size in x.extents() {
        let length = part(g, size);
        let start = match size - length {
            Extent::Known(slack) => g.up_to(slack).into(),
            slack => g.choose(&[Extent::ZERO, slack, slack.div_floor(2), slack.min(1)]),
        };
        starts.push(start);
        limits.push(start + length);
        strides.push(g.choose(&[1, 1, 1, 1, 2, 3]));
    }
    g.emit(Slice::state(x.id, starts, limits, &strides), x.facts)
}

fn transpose(g: &mut Generator, x: Value) -> Value {
    let permutation = g.permutation(x.ty.rank());
    g.emit(Transpose::state(x.id, &permutation), x.facts)
}

/// Cuts the same prime factors, or now and then the same in reverse, into other axes.
fn reshape(g: &mut Generator, x: Value) -> Value {
    let mut factors: Vec<Extent> = x.extents().iter().flat_map(|&size| factors_of(size)).collect();
    if g.one_in(4) {
        factors.reverse();
    }
    let mut shape = if g.one_in(4) { vec![Extent::ONE] } else { Vec::new() };
    for factor in factors {
        let splits = shape.len() < 4 && g.one_in(3);
        match shape.last_mut() {
            Some(last) if !splits => *last *= factor,
            _ => shape.push(factor),
        }
    }
    g.emit(Reshape::state(x.id, Type::sized(&shape, x.element())), x.facts)
}

fn factors_of(size: Extent) -> Vec<Extent> {
    let primes = |number| prime_factors(number).into_iter().map(Extent::from);
    let Extent::Open(polynomial) = size else { return primes(size.estimate()).collect() };
    match Vec::from_iter(polynomial.terms())[..] {
        [(factors, scale @ 1..)]
            if factors.iter().all(|&factor| Extent::from(factor).is_at_least(0)) =>
        {
            factors
                .iter()
                .map(|&factor| factor.into())
                .chain(primes(scale).filter(|&prime| prime != 1))
                .collect()
        }
        _ => vec![size],
    }
}

fn prime_factors(size: i64) -> Vec<i64> {
    match (2..size).take_while(|factor| factor * factor <= size).find(|factor| size % factor == 0) {
        Some(factor) => [vec![factor], prime_factors(size / factor)].concat(),
        None => vec![size],
    }
}

fn broadcast(g: &mut Generator, x: Value) -> Value {
    let rank = (x.ty.rank() + g.choose(&[1, 0, 2])).min(4).max(x.ty.rank());
    let mut shape = g.extents(rank, g.budget / g.count(x.ty).max(1));
    let mut axes = g.permutation(rank)[..x.ty.rank()].to_vec();
    if !g.one_in(4) {
        axes.sort();
    }
    for (&axis, &size) in axes.iter().zip(x.extents()).filter(|(_, size)| **size != 1) {
        shape[axis as usize] = size;
    }
    g.emit(BroadcastInDim::state(x.id, &axes, Type::sized(&shape, x.element())), x.facts)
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
    for &size in x.extents() {
        let interior = g.choose(&[0, 0, 0, 0, 1, 2]);
        let [low, high] = [(); 2].map(|()| g.choose(&[0, 0, 1, 2, -1, -2, 5, -3]));
        let [mut low, high] = [low, high].map(Extent::from);
        if g.is_open && g.one_in(6) {
            low += g.extent(5);
        }
        let inner = with_gaps(size, interior);
        lows.push(low);
        highs.push(high.max(size.min(1) - inner - low));
        interiors.push(interior);
    }
    let padding = g.like(Need::Nothing, x.scalar());
    g.emit(
        Pad::state(x.id, padding.id, Extents::of(&lows), Extents::of(&highs), &interiors),
        x.facts.or(padding.facts),
    )
}

fn concatenate(g: &mut Generator, x: Value) -> Value {
    if x.ty.rank() == 0 {
        return x;
    }
    let (axis, mut parts) = (g.below(x.ty.rank()), vec![x]);
    for _ in 0..=g.below(3) {
        let mut shape = x.extents().to_vec();
        shape[axis] = part(g, shape[axis]);
        let other = g.like(Need::Nothing, Type::sized(&shape, x.element()));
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

pub fn part_shape(g: &mut Generator, x: Value) -> Vec<Extent> {
    x.extents().iter().map(|&size| part(g, size)).collect()
}

fn dynamic_slice(g: &mut Generator, x: Value) -> Value {
    let (starts, sizes) = (starts(g, x), part_shape(g, x));
    g.emit(DynamicSlice::state(x.id, &starts, Extents::of(&sizes)), x.facts)
}

/// The update is often a part of `x` itself, which an update in place must not overwrite first.
fn update(g: &mut Generator, x: Value) -> Value {
    let update = if g.one_in(2) {
        dynamic_slice(g, x)
    } else {
        let ty = Type::sized(&part_shape(g, x), x.element());
        g.like(Need::Nothing, ty)
    };
    let starts = starts(g, x);
    g.emit(DynamicUpdateSlice::state(x.id, update.id, &starts), x.facts.or(update.facts))
}
