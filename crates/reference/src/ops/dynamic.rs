//! Ops that take as operands what their static kin take as attributes.
//!
//! The result's shape is already fixed, so each checks what the verifier could not: that the
//! operands really give that shape.

use downhaul_dialects::stablehlo::*;
use downhaul_tensor::Tensor;

use super::convolution::{Groups, convolution};
use super::creation::iota;
use super::gather::gather;
use super::layout::broadcast_in_dim;
use super::slicing::{pad, slice};
use super::{Rules, Step};
use crate::elements::{Elements, dims, from_positions};
use crate::fault::Outcome;
use crate::index::{other_axes, pick};

pub const RULES: Rules = rules! {
    Stored GetDimensionSize => |op: GetDimensionSize, step: &Step| {
        from_positions(step.result(), |_| step.operand(0).dims()[op.dimension() as usize].into())
    },
    Stored SetDimensionSize => set_dimension_size,
    Numeric DynamicIota => |op: DynamicIota, step: &Step| {
        gives(step, step.operand(0).coordinates())?;
        iota(op.iota_dimension(), step)
    },
    Stored DynamicReshape => |_: DynamicReshape, step: &Step| {
        gives(step, step.operand(1).coordinates())?;
        step.operand(0).reshape(&dims(step.result()))
    },
    Stored DynamicBroadcastInDim => |op: DynamicBroadcastInDim, step: &Step| {
        gives(step, step.operand(1).coordinates())?;
        broadcast_in_dim(step.operand(0), op.broadcast_dimensions(), &dims(step.result()))
    },
    Stored DynamicPad => dynamic_pad,
    Stored RealDynamicSlice => real_dynamic_slice,
    Stored DynamicGather => dynamic_gather,
    Numeric DynamicConv => dynamic_conv,
};

/// Fails unless `sizes` are the result's.
pub fn gives<T: Into<i128>>(step: &Step, sizes: impl IntoIterator<Item = T>) -> Outcome<()> {
    agree(&dims(step.result()), sizes)
}

fn agree<T: Into<i128>>(declared: &[i64], sizes: impl IntoIterator<Item = T>) -> Outcome<()> {
    let sizes: Vec<i128> = sizes.into_iter().map(T::into).collect();
    if sizes.iter().copied().eq(declared.iter().map(|&size| size.into())) {
        return Ok(());
    }
    Err(format!("the operands give the sizes {sizes:?}, but the result has {declared:?}").into())
}

fn set_dimension_size(op: SetDimensionSize, step: &Step) -> Outcome<Tensor> {
    let (axis, size) = (op.dimension() as usize, step.operand(1).coordinate(0));
    if size > step.operand(0).dims()[axis] {
        return Err(format!("axis {axis} of {} cannot grow to {size}", step.operand(0).ty()).into());
    }
    gives(step, crate::index::with(&step.operand(0).dims(), axis, size))?;
    super::slicing::slice_along(step.operand(0), axis, 0, size)
}

fn dynamic_pad(_: DynamicPad, step: &Step) -> Outcome<Tensor> {
    let [low, high, interior] = [2, 3, 4].map(|number| step.operand(number).coordinates());
    if interior.iter().any(|&padding| padding < 0) {
        return Err(format!("the interior padding {interior:?} is negative").into());
    }
    let padded = step.operand(0).dims().into_iter().enumerate().map(|(d, size)| {
        let [size, low, high, interior] = [size, low[d], high[d], interior[d]].map(i128::from);
        low + size + (size - 1).max(0) * interior + high
    });
    gives(step, padded)?;
    pad(&low, &interior, step)
}

fn real_dynamic_slice(_: RealDynamicSlice, step: &Step) -> Outcome<Tensor> {
    let [start, limit, strides] = [1, 2, 3].map(|number| step.operand(number).coordinates());
    let (operand, sizes) = (step.operand(0), step.operand(0).dims());
    if !(0..sizes.len()).all(|d| [0, start[d], limit[d], sizes[d]].is_sorted() && strides[d] > 0) {
        return Err(format!(
            "{start:?} to {limit:?} by {strides:?} is no slice of {}",
            operand.ty()
        )
        .into());
    }
    gives(
        step,
        (0..sizes.len()).map(|d| ((limit[d] - start[d]) as u64).div_ceil(strides[d] as u64)),
    )?;
    slice(operand, &start, &strides, step.result())
}

fn dynamic_gather(op: DynamicGather, step: &Step) -> Outcome<Tensor> {
    let (numbers, sizes, limits) =
        (op.dimension_numbers(), step.operand(2).coordinates(), step.operand(0).dims());
    let dropped = [&numbers.collapsed_slice_dims[..], &numbers.operand_batching_dims].concat();
    let fits = sizes.iter().zip(&limits).all(|(size, &limit)| (0..=limit).contains(size));
    if !fits || pick(&sizes, &dropped).iter().any(|&size| size > 1) {
        return Err(format!("the slice sizes {sizes:?} do not fit {}", step.operand(0).ty()).into());
    }
    let window = pick(&sizes, &other_axes(sizes.len(), &[&dropped]));
    agree(&pick(&dims(step.result()), &numbers.offset_dims), window)?;
    gather(numbers, &sizes, step)
}

fn dynamic_conv(op: DynamicConv, step: &Step) -> Outcome<Tensor> {
    let numbers = op.dimension_numbers();
    let window = op.padded_window(&step.operand(2).coordinates());
    let input = pick(&step.operand(0).dims(), &numbers.input_spatial_dimensions);
    let places =
        window.iter().zip(input).map(|(axis, size)| axis.positions(shape::Dim::Static(size)));
    let places = places.collect::<Result<Vec<_>, _>>()?.into_iter().map(|places| match places {
        shape::Dim::Static(size) => size,
        _ => downhaul_ir::DYNAMIC,
    });
    agree(&pick(&dims(step.result()), &numbers.output_spatial_dimensions), places)?;
    let groups = Groups { features: op.feature_group_count(), batches: op.batch_group_count() };
    convolution(numbers, &window, groups, step)
}
