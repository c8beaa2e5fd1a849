//! Steps that combine elements along axes or within windows.

use downhaul_dialects::downhaul::Scan;
use downhaul_dialects::stablehlo::*;
use downhaul_ir::{Extent, OpDef, RegionId, Type};

use super::elementwise::{apply, arithmetic, as_float, binary, finite};
use super::generator::{Generator, Need, Steps};
use super::value::{Facts, Value};

pub const STEPS: Steps =
    &[reduction, reduction, normalization, softmax, argmax, pooling, unpooling, running];

/// An associative, commutative op on elements like those of `x`.
pub fn combiner(g: &mut Generator, x: Value) -> &'static OpDef {
    match x.element() {
        ty if ty == Type::I1 => g.choose(&[Or::DEF, And::DEF, Xor::DEF]),
        ty if ty.is_float() => g.choose(&[Add::DEF, Add::DEF, Maximum::DEF, Minimum::DEF]),
        _ => g.choose(&[Add::DEF, Maximum::DEF, Minimum::DEF, Multiply::DEF, Or::DEF, Xor::DEF]),
    }
}

pub fn body(g: &mut Generator, def: &'static OpDef, x: Value) -> RegionId {
    g.region(&[x.scalar(); 2], |g, pair| {
        let [a, b] = [pair[0], pair[1]].map(|id| g.value(id, x.facts));
        vec![apply(g, def, &[a, b], x.facts).id]
    })
}

/// An initial value that may be used any number of times, and the facts of `terms` combined.
fn initial(g: &mut Generator, def: &'static OpDef, x: Value, terms: i64) -> (Value, Facts) {
    if def == Add::DEF || def == Xor::DEF || def == Multiply::DEF {
        let identity = g.splat(x.scalar(), f64::from(def == Multiply::DEF));
        return (identity, x.facts.summed(terms, x.epsilon()));
    }
    let any = g.like(Need::Nothing, x.scalar());
    (any, x.facts.or(any.facts))
}

pub fn reduce(g: &mut Generator, def: &'static OpDef, x: Value, axes: &[i64]) -> Value {
    let terms = g.product(axes.iter().map(|&axis| x.extents()[axis as usize]));
    let ((initial, facts), body) = (initial(g, def, x, terms), body(g, def, x));
    g.emit(Reduce::state(&[x.id], &[initial.id], axes, body), facts)
}

/// Undoes the change of shape that a reduction of `x` along `axes` made.
fn spread(g: &mut Generator, reduced: Value, x: Value, axes: &[i64]) -> Value {
    let kept: Vec<i64> = (0..x.ty.rank() as i64).filter(|axis| !axes.contains(axis)).collect();
    g.emit(BroadcastInDim::state(reduced.id, &kept, x.ty), reduced.facts)
}

fn reduced_axes(g: &mut Generator, x: Value) -> Vec<i64> {
    if g.one_in(2) { g.axes(x.ty.rank()) } else { vec![x.ty.rank() as i64 - 1] }
}

fn reduction(g: &mut Generator) -> Vec<Value> {
    let x = g.any(Need::Nothing, 1);
    let (def, axes) = (combiner(g, x), reduced_axes(g, x));
    vec![reduce(g, def, x, &axes)]
}

/// A reduction that feeds back into its operand's shape.
fn normalization(g: &mut Generator) -> Vec<Value> {
    let x = g.any(Need::Nothing, 1);
    let (def, axes) = (combiner(g, x), reduced_axes(g, x));
    let mut reduced = reduce(g, def, x, &axes);
    if g.one_in(2) {
        reduced = arithmetic(g, reduced);
    }
    let (spread, def) = (spread(g, reduced, x, &axes), combiner(g, x));
    let combined = binary(g, def, x, spread);
    if g.one_in(4) { vec![reduced, combined] } else { vec![combined] }
}

fn softmax(g: &mut Generator) -> Vec<Value> {
    let x = g.any(Need::Nothing, 1);
    let (x, axes) = (as_float(g, x), reduced_axes(g, x));
    vec![softmax_along(g, x, &axes)]
}

pub fn softmax_along(g: &mut Generator, x: Value, axes: &[i64]) -> Value {
    let (lowest, greater) = (g.splat(x.scalar(), f64::NEG_INFINITY), body(g, Maximum::DEF, x));
    let top = g.emit(Reduce::state(&[x.id], &[lowest.id], axes, greater), x.facts);
    let top = spread(g, top, x, axes);
    let shifted = binary(g, Subtract::DEF, x, top);
    let weights = apply(g, Exponential::DEF, &[shifted], x.facts);
    let total = reduce(g, Add::DEF, weights, axes);
    let total = spread(g, total, x, axes);
    let terms = g.product(axes.iter().map(|&axis| x.extents()[axis as usize]));
    // The error of the total, relative to it.
    let weight = Facts { bound: 1.0, error: x.epsilon() };
    let total_error = weight.summed(terms, x.epsilon()).error / terms.max(1) as f64;
    let facts = Facts { bound: 1.0, error: 4.0 * shifted.facts.error };
    apply(
        g,
        Divide::DEF,
        &[weights, total],
        Facts { error: facts.error + 4.0 * x.epsilon() + total_error, ..facts },
    )
}

/// A reduction of two operands: the greatest element, and the first place where it stands.
fn argmax(g: &mut Generator) -> Vec<Value> {
    use ComparisonDirection::{Eq, Gt, Lt};
    let x = g.any(Need::Exact, 1);
    let x = finite(g, x);
    let (axis, index) = (g.below(x.ty.rank()) as i64, Type::tensor(&[], Type::I32));
    let places = g.emit(Iota::state(axis, x.ty.with_element(Type::I32)), x.facts);
    let initial = [g.splat(x.scalar(), -1.0).id, g.splat(index, i32::MAX.into()).id];
    let body = g.region(&[x.scalar(), index, x.scalar(), index], |g, arguments| {
        let (b, &[x, i, y, j]) = (&mut g.builder, arguments) else { unreachable!() };
        let [wins, ties, is_first] = [(x, y, Gt), (x, y, Eq), (i, j, Lt)]
            .map(|(p, q, order)| Compare::build(b, p, q, order, None));
        let wins_tie = And::build(b, ties, is_first);
        let stays = Or::build(b, wins, wins_tie);
        vec![Select::build(b, stays, x, y), Select::build(b, stays, i, j)]
    });
    let facts = x.facts.or(Facts { bound: 1.0, error: 0.0 });
    let both = g.emit_all(Reduce::state(&[x.id, places.id], &initial, &[axis], body), &[facts; 2]);
    both[g.below(2)..].to_vec()
}

/// The sizes of a window that is not too slow for the reference, and its strides.
fn window(g: &mut Generator, x: Value) -> (Vec<i64>, Vec<i64>) {
    let mut room = (8 * g.budget / g.count(x.ty).max(1)).min(64);
    let size = |&size: &Extent| {
        let size = g.most(size);
        let chosen = g.choose(&[1, 1, 2, 3, size]).clamp(1, room.min(size + 1).max(1));
        room /= chosen;
        chosen
    };
    let sizes = x.extents().iter().map(size).collect();
    (sizes, x.shape().iter().map(|_| g.choose(&[1, 1, 2, 3])).collect())
}

fn pooling(g: &mut Generator) -> Vec<Value> {
    let x = g.any(Need::Nothing, 1);
    let ((sizes, strides), def) = (window(g, x), combiner(g, x));
    let [base, dilations] =
        [(); 2].map(|()| Vec::from_iter(sizes.iter().map(|_| 1 + i64::from(g.one_in(8)))));
    let padding =
        sizes.iter().map(|&size| [(); 2].map(|()| g.choose(&[0, 0, 0, size - 1, 1, -1]))).collect();
    let ((initial, facts), body) = (initial(g, def, x, sizes.iter().product()), body(g, def, x));
    let (strides, base, dilations) = (Some(&strides[..]), Some(&base[..]), Some(&dilations[..]));
    let state = ReduceWindow::state(
        &[x.id],
        &[initial.id],
        &sizes,
        strides,
        base,
        dilations,
        Some(padding),
        body,
    );
    vec![g.emit(state, facts)]
}

/// A cumulative sum or its kin, from either end, as JAX writes it.
fn running(g: &mut Generator) -> Vec<Value> {
    let x = g.any(Need::Nothing, 1);
    let (axis, def) = (g.below(x.ty.rank()), combiner(g, x));
    let length = g.most(x.extents()[axis]).max(1);
    if x.extents()[axis].is_open() {
        let ((initial, facts), body) = (initial(g, def, x, length), body(g, def, x));
        let is_reversed = g.one_in(2);
        return vec![g.emit(Scan::state(x.id, initial.id, axis as i64, is_reversed, body), facts)];
    }
    if length * g.count(x.ty) > 40 * g.budget {
        return Vec::new();
    }
    let (mut sizes, mut padding) = (vec![1; x.ty.rank()], vec![[0; 2]; x.ty.rank()]);
    sizes[axis] = length;
    padding[axis][g.below(2)] = length - 1;
    let ((initial, facts), body) = (initial(g, def, x, length), body(g, def, x));
    let state =
        ReduceWindow::state(&[x.id], &[initial.id], &sizes, None, None, None, Some(padding), body);
    vec![g.emit(state, facts)]
}

/// The gradient of max pooling.
fn unpooling(g: &mut Generator) -> Vec<Value> {
    let x = g.any(Need::Exact, 1);
    let x = as_float(g, x);
    let x = finite(g, x);
    let (sizes, strides) = window(g, x);
    let padding: Vec<[i64; 2]> =
        sizes.iter().map(|&size| [(); 2].map(|()| g.up_to(size - 1))).collect();
    let places = |d: usize| {
        window_positions(
            x.extents()[d] + padding[d][0] + padding[d][1],
            sizes[d].into(),
            strides[d],
        )
    };
    let places: Vec<Extent> = (0..sizes.len()).map(places).collect();
    let (source, zero) =
        (g.like(Need::Nothing, Type::sized(&places, x.element())), g.splat(x.scalar(), 0.0));
    let select = g.region(&[x.scalar(); 2], |g, pair| {
        vec![Compare::build(&mut g.builder, pair[0], pair[1], ComparisonDirection::Ge, None)]
    });
    let (scatter, facts) =
        (body(g, Add::DEF, x), source.facts.summed(sizes.iter().product(), x.epsilon()));
    let state = SelectAndScatter::state(
        x.id,
        source.id,
        zero.id,
        Some(&sizes),
        Some(&strides),
        Some(padding),
        select,
        scatter,
    );
    vec![g.emit(state, facts)]
}
