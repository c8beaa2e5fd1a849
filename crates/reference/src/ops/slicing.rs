//! Ops that take a part of a tensor, or put tensors together.

use downhaul_dialects::stablehlo::*;
use downhaul_tensor::{Tensor, TensorType};

use super::{Rules, Step};
use crate::elements::{Elements, Output, dims, from_bits, tensor_type};
use crate::fault::Outcome;
use crate::index::{Index, index_space, offset, position, with};

pub const RULES: Rules = rules! {
    Stored Slice => |op: Slice, step: &Step| {
        slice(step.operand(0), &step.sizes(&op.start_indices())?, op.strides(), step.result())
    },
    Stored DynamicSlice => dynamic_slice,
    Stored DynamicUpdateSlice => dynamic_update_slice,
    Stored Concatenate => |op: Concatenate, step: &Step| {
        concatenate(step.operands, op.dimension() as usize)
    },
    Stored Pad => |op: Pad, step: &Step| {
        pad(&step.sizes(&op.edge_padding_low())?, op.interior_padding(), step)
    },
};

pub fn slice(operand: &Tensor, start: &[i64], strides: &[i64], ty: &TensorType) -> Outcome<Tensor> {
    from_bits(ty, |index| {
        let source: Index = (0..index.len()).map(|d| start[d] + index[d] * strides[d]).collect();
        operand.bits_at(&source)
    })
}

/// The `length` slices of `operand` along `axis` that begin at `start`.
pub fn slice_along(operand: &Tensor, axis: usize, start: i64, length: i64) -> Outcome<Tensor> {
    let ty = tensor_type(operand.element_type(), &with(&operand.dims(), axis, length));
    from_bits(&ty, |index| operand.bits_at(&with(index, axis, start + index[axis])))
}

fn dynamic_slice(_: DynamicSlice, step: &Step) -> Outcome<Tensor> {
    let start = clamped_start(&step.operands[1..], step.operand(0), &dims(step.result()));
    from_bits(step.result(), |index| step.operand(0).bits_at(&offset(&start, index)))
}

fn dynamic_update_slice(_: DynamicUpdateSlice, step: &Step) -> Outcome<Tensor> {
    let (operand, update) = (step.operand(0), step.operand(1));
    let mut result = Output::copy_of(operand)?;
    paste(
        &mut result,
        operand.shape(),
        &clamped_start(&step.operands[2..], operand, &update.dims()),
        update,
    );
    result.finish()
}

/// The nearest start at which a slice of these sizes lies within `operand`.
fn clamped_start(starts: &[Tensor], operand: &Tensor, sizes: &[i64]) -> Index {
    let limits = operand.dims();
    (0..sizes.len()).map(|d| starts[d].coordinate(0).clamp(0, limits[d] - sizes[d])).collect()
}

/// There is at least one input, and they differ only in their size along `axis`.
pub fn concatenate(inputs: &[Tensor], axis: usize) -> Outcome<Tensor> {
    let length = inputs.iter().map(|input| input.dims()[axis]).sum();
    let ty = tensor_type(inputs[0].element_type(), &with(&inputs[0].dims(), axis, length));
    let (mut result, mut start) = (Output::new(&ty)?, Index::from_elem(0, ty.shape.len()));
    for input in inputs {
        paste(&mut result, &ty.shape, &start, input);
        start[axis] += input.dims()[axis];
    }
    result.finish()
}

/// Copies `part` into `whole`, which has the dimensions `shape`, from `start` on.
fn paste(whole: &mut Output, shape: &[usize], start: &[i64], part: &Tensor) {
    for (source, index) in index_space(&part.dims()).enumerate() {
        whole.set_bits(position(shape, &offset(start, &index)), part.bits(source));
    }
}

pub fn pad(low: &[i64], interior: &[i64], step: &Step) -> Outcome<Tensor> {
    let (operand, padding) = (step.operand(0), step.operand(1).bits(0));
    let sizes = operand.dims();
    from_bits(step.result(), |index| {
        let source = (0..index.len())
            .map(|d| unpadded(index[d].into(), low[d], i128::from(interior[d]) + 1, sizes[d]));
        source.collect::<Option<Index>>().map_or(padding, |source| operand.bits_at(&source))
    })
}

/// Which of `size` elements lies at `at`, when they are `spacing` apart and the first is at `low`.
pub fn unpadded(at: i128, low: i64, spacing: i128, size: i64) -> Option<i64> {
    let distance = at - i128::from(low);
    let (source, remainder) =
        if spacing == 1 { (distance, 0) } else { (distance / spacing, distance % spacing) };
    (remainder == 0 && (0..size.into()).contains(&source)).then_some(source as i64)
}
