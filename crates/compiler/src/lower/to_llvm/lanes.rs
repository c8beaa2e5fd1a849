//! Rearranges the lanes of LLVM's one-dimensional vectors.

use downhaul_dialects::llvm;
use downhaul_dialects::vector::POISON_INDEX;
use downhaul_ir::{Builder, Type, ValueId};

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
