//! Steps that move elements.

use downhaul_dialects::stablehlo::*;

use downhaul_ir::{Extents, OpState, Type};

use super::{along, any, emit, known, offsets, other_axes, strides};
use crate::generated::generator::{Generator, Steps};
use crate::generated::value::{Value, count};

pub const STEPS: Steps = &[|g| {
    let x = any(g);
    let (order, axis) = (g.permutation(x.ty.rank()), g.below(x.ty.rank()));
    let start = g.up_to(x.shape()[axis] - 1).min(3);
    vec![match g.below(4) {
        0 => transpose(g, x, &order),
        1 => reshape(g, x, &[x.shape()[axis], count(x.ty) / x.shape()[axis]]),
        2 => slice(g, x, axis, start..x.shape()[axis]),
        _ => barrier(g, x),
    }]
}];

/// An op whose result holds the elements of `x` at `positions`.
fn moved(
    g: &mut Generator,
    state: OpState,
    x: Value,
    positions: impl IntoIterator<Item = usize>,
) -> Value {
    let source = known(g, x);
    emit(g, state, positions.into_iter().map(|at| source[at]))
}

pub fn transpose(g: &mut Generator, x: Value, order: &[i64]) -> Value {
    moved(g, Transpose::state(x.id, order), x, along(x, order))
}

pub fn reshape(g: &mut Generator, x: Value, shape: &[i64]) -> Value {
    moved(g, Reshape::state(x.id, Type::tensor(shape, x.element())), x, 0..count(x.ty) as usize)
}

pub fn slice(g: &mut Generator, x: Value, axis: usize, part: std::ops::Range<i64>) -> Value {
    let (mut starts, mut limits) = (vec![0; x.ty.rank()], x.shape().to_vec());
    let (mut shape, strides) = (limits.clone(), strides(x.shape()));
    (starts[axis], limits[axis], shape[axis]) = (part.start, part.end, part.end - part.start);
    let (first, steps) = ((part.start * strides[axis]) as usize, vec![1; shape.len()]);
    let positions = offsets(&shape, &strides).into_iter().map(|at| first + at);
    moved(g, Slice::state(x.id, Extents::of(&starts), Extents::of(&limits), &steps), x, positions)
}

pub fn barrier(g: &mut Generator, x: Value) -> Value {
    moved(g, OptimizationBarrier::state(&[x.id]), x, 0..count(x.ty) as usize)
}

/// Gives `x` the shape of `like`, by repeating it along `axes`.
pub fn spread(g: &mut Generator, x: Value, like: Value, axes: &[i64]) -> Value {
    let (kept, mut steps) = (other_axes(like, axes), vec![0; like.ty.rank()]);
    kept.iter().zip(strides(x.shape())).for_each(|(&axis, stride)| steps[axis as usize] = stride);
    moved(g, BroadcastInDim::state(x.id, &kept, like.ty), x, offsets(like.shape(), &steps))
}
