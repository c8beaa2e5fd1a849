//! Steps that add up many elements: along axes, as they run, within windows and by indices.

use downhaul::FloatFormat;
use downhaul_dialects::stablehlo::*;
use downhaul_ir::{Dense, Type};

use super::interval::Sum;
use super::{Interval, along, any, argument, constant, emit, format, known, other_axes};
use crate::generated::generator::{Generator, Steps};
use crate::generated::recipe::Random;
use crate::generated::reductions::body;
use crate::generated::value::Value;

pub const STEPS: Steps = &[reduction, reduction, running, window, scatter];

/// A block of a sum, and as many more roundings to join the blocks, the lanes and the threads.
pub const LONGEST_RUN: i64 = 192;

pub fn some_axes(g: &mut Generator, x: Value) -> Vec<i64> {
    let axes = g.axes(x.ty.rank());
    if axes.is_empty() { vec![g.below(x.ty.rank()) as i64] } else { axes }
}

/// What `combine` makes of the elements along `axes`, for each position along the others.
pub fn each_along(
    g: &Generator,
    x: Value,
    axes: &[i64],
    combine: impl Fn(&mut dyn Iterator<Item = Interval>) -> Interval,
) -> Vec<Interval> {
    let (source, within) = (known(g, x), along(x, axes));
    let starts = along(x, &other_axes(x, axes)).into_iter();
    starts.map(|start| combine(&mut within.iter().map(|at| source[start + at]))).collect()
}

pub fn sum(g: &mut Generator, x: Value, axes: &[i64]) -> Value {
    let terms = axes.iter().map(|&axis| x.shape()[axis as usize]).product();
    let sums = each_along(g, x, axes, |all| Sum::of(all).among(terms, LONGEST_RUN, format(x)));
    let (zero, add) = (constant(g, x.scalar(), 0.0), body(g, Add::DEF, x));
    emit(g, Reduce::state(&[x.id], &[zero.id], axes, add), sums)
}

fn reduction(g: &mut Generator) -> Vec<Value> {
    let x = any(g);
    let axes = some_axes(g, x);
    vec![sum(g, x, &axes)]
}

/// A window of `size` along one axis, with this padding, and the sums that `line` gives for the
/// elements along that axis.
fn sliding(
    g: &mut Generator,
    (x, axis): (Value, usize),
    (size, ends): (i64, [i64; 2]),
    line: impl Fn(&[Interval]) -> Vec<Sum>,
) -> Vec<Value> {
    let (source, within) = (known(g, x), along(x, &[axis as i64]));
    let mut sums = source.to_vec();
    for start in along(x, &other_axes(x, &[axis as i64])) {
        let terms = Vec::from_iter(within.iter().map(|at| source[start + at]));
        for (at, sum) in within.iter().zip(line(&terms)) {
            sums[start + at] = sum.among(size, LONGEST_RUN, format(x));
        }
    }
    let (mut sizes, mut padding) = (vec![1; x.ty.rank()], vec![[0; 2]; x.ty.rank()]);
    (sizes[axis], padding[axis]) = (size, ends);
    let (zero, add) = (constant(g, x.scalar(), 0.0).id, body(g, Add::DEF, x));
    let state = ReduceWindow::state(&[x.id], &[zero], &sizes, None, None, None, Some(padding), add);
    vec![emit(g, state, sums)]
}

fn running(g: &mut Generator) -> Vec<Value> {
    let x = any(g);
    let (axis, is_reversed) = (g.below(x.ty.rank()), g.one_in(3));
    let length = x.shape()[axis];
    let ends = if is_reversed { [0, length - 1] } else { [length - 1, 0] };
    sliding(g, (x, axis), (length, ends), |terms| {
        let (mut sums, mut sum) = (vec![Sum::default(); terms.len()], Sum::default());
        for step in 0..terms.len() {
            let at = if is_reversed { terms.len() - 1 - step } else { step };
            sum = sum.plus(terms[at]);
            sums[at] = sum;
        }
        sums
    })
}

fn window(g: &mut Generator) -> Vec<Value> {
    let x = any(g);
    let (axis, most) = (g.below(x.ty.rank()), (1_000_000 / g.budget).max(3));
    let size = g.choose(&[3, 16, 300]).min(most).min(x.shape()[axis]);
    sliding(g, (x, axis), (size, [0, size - 1]), |terms| {
        let from = |at: usize| Sum::of(terms[at..].iter().take(size as usize).copied());
        (0..terms.len()).map(from).collect()
    })
}

/// Adds the rows of a value into a few places, or into many of which one takes half.
fn scatter(g: &mut Generator) -> Vec<Value> {
    let updates = any(g);
    let (rows, places) =
        (updates.shape()[0], g.choose(&[1, 3, 20, updates.shape()[0]]).min(updates.shape()[0]));
    let mut random = Random(g.below(1 << 16) as u64);
    let place = |_| (random.below(2) * random.below(places as u64)) as i64;
    let targets = Vec::from_iter((0..rows).map(place));
    let indices = Dense::from_ints(Type::tensor(&[rows], Type::I32), targets.iter().copied());
    let indices = g.argument_of(indices, 0.0);
    let shape = [&[places], &updates.shape()[1..]].concat();
    let x = argument(g, Type::tensor(&shape, updates.element()));

    let (mut sums, terms) =
        (Vec::from_iter(known(g, x).iter().map(|&term| Sum::of([term]))), known(g, updates));
    for (row, target) in terms.chunks(terms.len() / rows as usize).zip(targets) {
        let sums = &mut sums[target as usize * row.len()..];
        sums.iter_mut().zip(row).for_each(|(sum, &term)| *sum = sum.plus(term));
    }
    let longest = match format(x) {
        // There is no wider type to add these in.
        FloatFormat::F64 => i64::MAX,
        _ if terms.len() < 8 * rows as usize => 1024 + LONGEST_RUN,
        _ => (64 * places).clamp(1024, 1 << 16) + LONGEST_RUN,
    };
    let numbers = ScatterDimensionNumbers {
        update_window_dims: (1..x.ty.rank() as i64).collect(),
        inserted_window_dims: vec![0],
        scatter_dims_to_operand_dims: vec![0],
        index_vector_dim: 1,
        ..Default::default()
    };
    let state = Scatter::state(&[x.id], indices.id, &[updates.id], &numbers, body(g, Add::DEF, x));
    vec![emit(g, state, sums.into_iter().map(|sum| sum.among(rows, longest, format(x))))]
}
