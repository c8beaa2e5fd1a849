//! Rearranges the lanes of LLVM's one-dimensional vectors.

use downhaul_dialects::llvm;
use downhaul_dialects::vector::POISON_INDEX;
use downhaul_ir::{Builder, Dense, Shape, Type, ValueId};

use super::number::Number;

pub fn count(b: &Builder<'_>, vector: ValueId) -> i64 {
    b.ty(vector).shape()[0]
}

/// A vector of type `ty` with `scalar` in every lane.
pub fn repeat(b: &mut Builder<'_>, scalar: ValueId, ty: Type) -> ValueId {
    let first = assemble(b, &[scalar], ty);
    pick(b, first, (0..ty.shape()[0]).map(|_| 0))
}

/// A vector of type `ty` that starts with these scalars.
pub fn assemble(b: &mut Builder<'_>, scalars: &[ValueId], ty: Type) -> ValueId {
    let empty = llvm::Poison::build(b, ty);
    let lanes = scalars.iter().zip(0..);
    lanes.fold(empty, |vector, (&scalar, lane)| set(b, vector, Number::Known(lane), scalar))
}

pub fn get(b: &mut Builder<'_>, vector: ValueId, lane: Number) -> ValueId {
    let lane = lane.value(b);
    llvm::ExtractElement::build(b, vector, lane)
}

pub fn set(b: &mut Builder<'_>, vector: ValueId, lane: Number, scalar: ValueId) -> ValueId {
    let lane = lane.value(b);
    llvm::InsertElement::build(b, vector, scalar, lane)
}

/// These lanes of one vector.
pub fn pick(b: &mut Builder<'_>, vector: ValueId, lanes: impl Iterator<Item = i64>) -> ValueId {
    let mask: Vec<i64> = lanes.collect();
    if mask.iter().copied().eq(0..count(b, vector)) {
        return vector;
    }
    let unused = llvm::Poison::build(b, b.ty(vector));
    llvm::ShuffleVector::build(b, vector, unused, &mask)
}

/// These lanes of two vectors, of any lengths, laid end to end.
pub fn shuffle(
    b: &mut Builder<'_>,
    pair: [ValueId; 2],
    lanes: impl Iterator<Item = i64>,
) -> ValueId {
    let (first, width) = (count(b, pair[0]), count(b, pair[0]).max(count(b, pair[1])));
    let [left, right] = pair.map(|vector| {
        let own = count(b, vector);
        pick(b, vector, (0..width).map(|lane| if lane < own { lane } else { POISON_INDEX }))
    });
    let mask: Vec<i64> =
        lanes.map(|lane| if lane < first { lane } else { lane - first + width }).collect();
    llvm::ShuffleVector::build(b, left, right, &mask)
}

/// One or more vectors, end to end.
pub fn concatenate(b: &mut Builder<'_>, vectors: &[ValueId]) -> ValueId {
    if let [only] = *vectors {
        return only;
    }
    let (front, back) = vectors.split_at(vectors.len() / 2);
    let pair = [front, back].map(|half| concatenate(b, half));
    shuffle(b, pair, 0..count(b, pair[0]) + count(b, pair[1]))
}

/// Each position in a shape, in the order of the lanes.
pub fn positions(shape: &[i64]) -> impl Iterator<Item = Shape> + Clone {
    (0..shape.iter().product()).map(|mut lane: i64| {
        let mut position = Shape::from_slice(shape);
        for index in position.iter_mut().rev() {
            (*index, lane) = (lane % *index, lane / *index);
        }
        position
    })
}

/// The lane of a position in a shape.
pub fn lane(shape: &[i64], position: impl IntoIterator<Item = i64>) -> i64 {
    shape.iter().zip(position).fold(0, |outer, (size, index)| outer * size + index)
}

/// The index along `axis` of each lane of a shape, as a vector of i64.
pub fn indices(b: &mut Builder<'_>, shape: &[i64], axis: usize) -> ValueId {
    let ty = Type::vector(&[shape.iter().product()], Type::I64);
    llvm::Constant::build(b, &Dense::from_ints(ty, positions(shape).map(|at| at[axis])).into(), ty)
}

/// The mask of the lanes whose index along each of some axes is below its bound.
pub fn below(b: &mut Builder<'_>, shape: &[i64], bounds: &[(usize, Number)]) -> Option<ValueId> {
    bounds.iter().fold(None, |mask, &(axis, bound)| {
        let (indices, bound) = (indices(b, shape, axis), bound.value(b));
        let bounds = repeat(b, bound, b.ty(indices));
        let is_below = llvm::ICmp::build(b, indices, bounds, llvm::ICmpPredicate::Slt);
        both(b, mask, Some(is_below))
    })
}

/// The lanes that both masks select, where `None` selects all.
pub fn both(b: &mut Builder<'_>, one: Option<ValueId>, other: Option<ValueId>) -> Option<ValueId> {
    one.zip(other).map(|(one, other)| llvm::And::build(b, one, other)).or(one).or(other)
}
