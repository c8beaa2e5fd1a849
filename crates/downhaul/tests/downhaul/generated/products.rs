//! Steps that sum products: dots, attention and convolutions.

use downhaul_dialects::stablehlo::*;
use downhaul_ir::{Extent, Extents, Type};

use super::elementwise::{arithmetic, as_float, convert, factors, finite};
use super::generator::{Generator, Need, Steps};
use super::layout::starts;
use super::reductions::softmax_along;
use super::value::{Value, bf16, f16};

pub const STEPS: Steps = &[dot, dot, matmul, matvec, attention, convolution, convolution];

/// A product with any dimension numbers, on either side of an earlier value.
fn dot(g: &mut Generator) -> Vec<Value> {
    let x = g.any(Need::Nothing, 1);
    let x = if x.element() == Type::I1 { as_float(g, x) } else { x };
    let order = g.permutation(x.ty.rank());
    let (summed, rest) = order.split_at(g.choose(&[1, 1, 1, 1, 2, 0]).min(order.len()));
    let batch = &rest[..g.choose(&[0, 0, 1, 2]).min(rest.len())];
    let size = |axes: &[i64]| g.product(axes.iter().map(|&axis| x.extents()[axis as usize])).max(1);
    let largest = (size(summed) * size(batch)).max(g.count(x.ty) / size(summed)).max(1);
    let free = g.choose(&[1, 1, 1, 0, 2]);
    let free = g.extents(free, g.budget / largest);

    let sizes =
        [batch, summed].concat().into_iter().map(|axis| x.extents()[axis as usize]).chain(free);
    let sizes: Vec<Extent> = sizes.collect();
    let places = g.permutation(sizes.len());
    let y = g.like(Need::Nothing, Type::sized(&placed(&sizes, &places), x.element()));
    let sides =
        [(x, batch, summed), (y, &places[..batch.len()], &places[batch.len()..][..summed.len()])];
    let first = g.below(2);
    vec![product(g, sides[first], sides[1 - first])]
}

/// An operand with its batch axes and its contracted axes.
type Side<'a> = (Value, &'a [i64], &'a [i64]);

fn product(
    g: &mut Generator,
    (lhs, lhs_batch, lhs_sum): Side,
    (rhs, rhs_batch, rhs_sum): Side,
) -> Value {
    let [lhs, rhs] = factors(g, [lhs, rhs]);
    let numbers = DotDimensionNumbers {
        lhs_batching_dimensions: lhs_batch.into(),
        rhs_batching_dimensions: rhs_batch.into(),
        lhs_contracting_dimensions: lhs_sum.into(),
        rhs_contracting_dimensions: rhs_sum.into(),
    };
    let terms = g.product(lhs_sum.iter().map(|&axis| lhs.extents()[axis as usize]));
    let facts = lhs.facts.times(rhs.facts, lhs.epsilon()).summed(terms, lhs.epsilon());
    g.emit(DotGeneral::plain(lhs.id, rhs.id, &numbers), facts)
}

/// `shape[places[i]] = sizes[i]`
fn placed(sizes: &[Extent], places: &[i64]) -> Vec<Extent> {
    let mut shape = vec![Extent::ZERO; sizes.len()];
    places.iter().zip(sizes).for_each(|(&place, &size)| shape[place as usize] = size);
    shape
}

fn operand(g: &mut Generator, shape: &[Extent], element: Type) -> Value {
    g.like(Need::Nothing, Type::sized(shape, element))
}

/// Three sizes, of which any two give a matrix within the budget. All may be large at once.
fn sides(g: &mut Generator, budget: i64) -> [Extent; 3] {
    let most = budget.isqrt();
    [(); 3].map(|()| {
        let size = if g.one_in(2) { most - g.up_to(most / 2) } else { g.size(most) };
        g.or_open(size, most)
    })
}

/// A layer: a plain matrix product and an elementwise op on it.
fn matmul(g: &mut Generator) -> Vec<Value> {
    let ([m, n, k], element) = (
        sides(g, g.budget),
        g.choose(&[Type::F32, Type::F32, Type::F32, Type::F64, bf16(), f16(), Type::I8, Type::I16]),
    );
    let (lhs, rhs) = (operand(g, &[m, k], element), operand(g, &[k, n], element));
    let product = product(g, (lhs, &[], &[1]), (rhs, &[], &[0]));
    vec![arithmetic(g, product)]
}

/// A vector times a matrix of narrower elements, which is often a layer taken from a stack.
fn matvec(g: &mut Generator) -> Vec<Value> {
    let (layers, pairs) = (
        g.choose(&[1, 3]),
        [
            (Type::F32, bf16()),
            (Type::F32, Type::F32),
            (Type::I32, Type::I8),
            (Type::I32, Type::I16),
        ],
    );
    let ([_, n, k], (wide, narrow)) = (sides(g, g.budget / layers), g.choose(&pairs));
    let stack = g.like(Need::Exact, Type::sized(&[layers.into(), k, n], narrow));
    let from = starts(g, stack);
    let layer = g
        .emit(DynamicSlice::state(stack.id, &from, Extents::of(&[Extent::ONE, k, n])), stack.facts);
    let (rows, element) = (g.choose(&[1, 1, 5]), g.choose(&[wide, narrow]));
    let rows = g.or_open(rows, 17);
    let x = g.like(Need::Exact, Type::sized(&[rows, k], narrow));
    let [x, layer] = [x, layer].map(|value| convert(g, value, element));
    vec![product(g, (x, &[], &[1]), (layer, &[], &[1]))]
}

fn attention(g: &mut Generator) -> Vec<Value> {
    let heads = g.extent(3);
    let [queries, keys, depth] = sides(g, g.budget / g.most(heads).max(1));
    let [q, k, v] = [queries, keys, keys].map(|rows| operand(g, &[heads, rows, depth], Type::F32));
    let mut scores = product(g, (q, &[0], &[2]), (k, &[0], &[2]));
    if g.one_in(2) {
        scores = arithmetic(g, scores);
    }
    let weights = softmax_along(g, scores, &[2]);
    vec![product(g, (weights, &[0], &[2]), (v, &[0], &[1]))]
}

fn convolution(g: &mut Generator) -> Vec<Value> {
    let (spatial, element) = (
        g.choose(&[2, 2, 2, 1, 1, 3, 0]),
        g.choose(&[
            Type::F32,
            Type::F32,
            Type::F32,
            Type::F64,
            Type::I32,
            Type::I8,
            Type::I16,
            bf16(),
        ]),
    );
    let groups = g.choose(&[1, 1, 1, 2, 3, 16]).min(g.budget.isqrt());
    let (feature_groups, batch_groups) = if g.one_in(5) { (1, groups) } else { (groups, 1) };
    let channels = (g.budget.isqrt() / groups).min(67);
    let (batch, inputs, outputs) = (g.extent(3), g.size(channels), g.size(channels));
    let room = g.budget / (g.most(batch) * groups * inputs.max(outputs)).max(1);
    let image: Vec<Extent> = (0..spatial)
        .map(|_| g.extent((room as f64).powf(1.0 / spatial as f64) as i64 + 2))
        .collect();

    // The plainest windows have the most special kernels.
    let is_plain = !g.one_in(2);
    let mut each = |plain: &[i64], wild: &[i64]| match is_plain {
        true => vec![g.choose(plain); spatial],
        false => (0..spatial).map(|_| g.choose(wild)).collect(),
    };
    let (window, strides) = (each(&[3, 3, 1], &[1, 2, 3, 4]), each(&[1, 1, 2], &[1, 1, 2, 3]));
    let (lhs_dilation, rhs_dilation) = (each(&[1], &[1, 1, 1, 2, 3]), each(&[1], &[1, 1, 2]));
    let (low, high) = (each(&[1, 0], &[0, 1, 2, -1, 3]), each(&[1, 0], &[0, 1, 2, -1, 3]));
    let reversal = each(&[0], &[0, 0, 0, 0, 1]);

    let image_axes: Vec<i64> =
        [0, spatial + 1].into_iter().chain(1..=spatial).map(|axis| axis as i64).collect();
    let kernel_axes: Vec<i64> =
        [spatial, spatial + 1].into_iter().chain(0..spatial).map(|axis| axis as i64).collect();
    let layouts = match g.below(3) {
        0 | 1 => [image_axes.clone(), kernel_axes, image_axes],
        _ => [(); 3].map(|()| g.permutation(spatial + 2)),
    };
    let lhs = placed(
        &[&[batch * batch_groups, (inputs * feature_groups).into()], &image[..]].concat(),
        &layouts[0],
    );
    let rhs =
        placed(&Extents::of(&[&[inputs, outputs * groups], &window[..]].concat()), &layouts[1]);
    let [lhs, rhs] = [lhs, rhs].map(|shape| {
        let any = operand(g, &shape, element);
        finite(g, any)
    });

    let state = Convolution::state(
        lhs.id,
        rhs.id,
        Some(&strides),
        Some(low.into_iter().zip(high).map(Into::into).collect()),
        Some(&lhs_dilation),
        Some(&rhs_dilation),
        Some(&reversal),
        &ConvDimensionNumbers::from_layouts(layouts.each_ref().map(|layout| &layout[..])),
        feature_groups,
        batch_groups,
    );
    let terms = inputs * window.iter().product::<i64>();
    let facts = lhs.facts.times(rhs.facts, lhs.epsilon()).summed(terms, lhs.epsilon());
    // Winograd's transforms round even integers.
    vec![g.emit(state, facts.inexact(4.0 * lhs.epsilon()))]
}
