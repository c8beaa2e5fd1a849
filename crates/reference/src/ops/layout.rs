//! Ops that rearrange all of a tensor's elements, or its bits.

use downhaul_dialects::stablehlo::*;
use downhaul_tensor::{ElementType, Tensor, TensorType};

use super::{Rules, Step};
use crate::elements::{Elements, Output, dims, from_bits, tensor_type};
use crate::fault::Outcome;
use crate::index::{Index, assign, pick};
use crate::scalar::ones;

pub const RULES: Rules = rules! {
    Stored BroadcastInDim => |op: BroadcastInDim, step: &Step| {
        broadcast_in_dim(step.operand(0), op.broadcast_dimensions(), &dims(step.result()))
    },
    Stored Broadcast => |_: Broadcast, step: &Step| {
        broadcast_trailing(step.operand(0), &dims(step.result()))
    },
    Stored Reshape => |_: Reshape, step: &Step| step.operand(0).reshape(&dims(step.result())),
    Stored Transpose => |op: Transpose, step: &Step| transpose(step.operand(0), op.permutation()),
    Stored Reverse => reverse,
    Stored BitcastConvert => |_: BitcastConvert, step: &Step| {
        bitcast_convert(step.operand(0), step.result())
    },
};

pub fn broadcast_in_dim(operand: &Tensor, axes: &[i64], to: &[i64]) -> Outcome<Tensor> {
    let sizes = operand.dims();
    from_bits(&tensor_type(operand.element_type(), to), |index| {
        let along = |(&axis, &size): (&i64, &i64)| if size == 1 { 0 } else { index[axis as usize] };
        operand.bits_at(&axes.iter().zip(&sizes).map(along).collect::<Index>())
    })
}

/// Broadcasts as NumPy does, with the operand's axes last.
pub fn broadcast_trailing(operand: &Tensor, to: &[i64]) -> Outcome<Tensor> {
    let axes: Index =
        (to.len() - operand.shape().len()..to.len()).map(|axis| axis as i64).collect();
    broadcast_in_dim(operand, &axes, to)
}

pub fn transpose(operand: &Tensor, permutation: &[i64]) -> Outcome<Tensor> {
    if permutation.is_sorted() {
        return Ok(operand.clone());
    }
    let mut source = operand.dims();
    from_bits(&tensor_type(operand.element_type(), &pick(&source, permutation)), |index| {
        assign(&mut source, permutation, index);
        operand.bits_at(&source)
    })
}

fn reverse(op: Reverse, step: &Step) -> Outcome<Tensor> {
    let (sizes, axes) = (step.operand(0).dims(), op.dimensions());
    from_bits(step.result(), |index| {
        let mut source = Index::from_slice(index);
        for axis in axes.iter().map(|&axis| axis as usize) {
            source[axis] = sizes[axis] - 1 - index[axis];
        }
        step.operand(0).bits_at(&source)
    })
}

/// Cuts the operand's bits anew. Where one element makes several, its low bits come first.
fn bitcast_convert(operand: &Tensor, ty: &TensorType) -> Outcome<Tensor> {
    let is_packed = |element: ElementType| element.bits() as usize == 8 * element.size();
    if is_packed(operand.element_type()) && is_packed(ty.element) {
        return Ok(Tensor::new(ty.clone(), operand.data().clone())?);
    }
    let (from, to) = (operand.element_type().bits() as usize, ty.element.bits() as usize);
    let mut result = Output::new(ty)?;
    let piece = from.min(to);
    for position in 0..result.count() {
        let pieces = (0..to).step_by(piece).map(|shift| {
            let bit = position * to + shift;
            (operand.bits(bit / from) >> (bit % from) & ones(piece as u32) as u128) << shift
        });
        result.set_bits(position, pieces.sum());
    }
    result.finish()
}
