//! The extra operands of a `dot_general`, which say what its stored operands stand for.
//!
//! An element becomes `(element - zero) * scale`, with the zero and the scale of its block. Then,
//! along a sparse axis, it takes the slot that its index names in a group that is otherwise zero.

use downhaul_ir::{Check, DYNAMIC, Type, require};

use super::rules::{all_types, same_shapes};
use super::types::INTEGERS_OR_FLOATS;
use super::{DotGeneral, TensorBlockScalingConfig, TensorSparsityConfig};

/// How one axis of an operand is cut into blocks. A block is `size / step` chunks of `step`
/// neighbours, which start `stride` apart, so that `stride / step` blocks interleave.
#[derive(Clone, Copy)]
pub struct Blocks {
    pub size: i64,
    pub step: i64,
    pub stride: i64,
}

impl<'m> DotGeneral<'m> {
    /// Side 0 is `lhs`, and side 1 `rhs`.
    pub fn scaling(self, side: usize) -> Option<&'m TensorBlockScalingConfig> {
        self.block_scaling_config().and_then(|config| [&config.lhs, &config.rhs][side].as_ref())
    }

    pub fn sparsity(self, side: usize) -> Option<&'m TensorSparsityConfig> {
        self.sparsity_config().and_then(|config| [&config.lhs, &config.rhs][side].as_ref())
    }

    /// What scaled elements are held in. Unless all types are integers, it is a float of at least
    /// 32 bits.
    pub fn scaled_element(self) -> Type {
        let elements = || all_types(*self).map(Type::element);
        if elements().any(|element| element == Type::F64) {
            Type::F64
        } else if elements().any(Type::is_float) {
            Type::F32
        } else {
            self.result().ty().element()
        }
    }

    /// The type of the operand that a stored one stands for.
    pub(super) fn dense(self, side: usize) -> Type {
        let stored = self.operand(side).ty();
        let Some(sparsity) = self.sparsity(side) else { return stored };
        let (mut shape, axis) = (stored.shape().to_vec(), sparsity.dimension as usize);
        if shape[axis] != DYNAMIC {
            shape[axis] *= sparsity.block_size;
        }
        Type::tensor(&shape, stored.element())
    }
}

impl TensorBlockScalingConfig {
    /// For an axis with `length` elements and `scales` scales. A step of 0 is a whole block.
    pub fn blocks(&self, axis: usize, length: i64, scales: i64) -> Blocks {
        let given = |list: &Option<Vec<i64>>| list.as_ref().map(|list| list[axis]);
        let size = given(&self.block_sizes).unwrap_or(length / scales.max(1));
        match [&self.steps, &self.strides].map(|list| given(list).unwrap_or(0)) {
            [0, 0] => {
                let size = size.min(length);
                Blocks { size, step: size, stride: size }
            }
            [step, stride] => Blocks { size, step, stride },
        }
    }
}

pub(super) fn each_extra_has_one_role(op: DotGeneral<'_>) -> Check {
    let scalings = [0, 1].into_iter().filter_map(|side| op.scaling(side));
    let indices = [0, 1].map(|side| op.sparsity(side).map(|sparsity| sparsity.idx));
    let named =
        scalings.flat_map(|scaling| [Some(scaling.scale_idx), scaling.zero_idx]).chain(indices);
    let mut named = Vec::from_iter(named.flatten());
    named.sort_unstable();
    let count = op.operands().len();
    require!(
        named.iter().copied().eq(2..count as i64),
        "{named:?} are named, of {count} operands"
    )?;
    let other = all_types(*op).find(|&ty| count > 2 && !(INTEGERS_OR_FLOATS.accepts)(ty));
    other.map_or(Ok(()), |ty| Err(format!("one of its types is {ty}")))
}

pub(super) fn scales_cover(op: DotGeneral<'_>, side: usize) -> Check {
    let Some(scaling) = op.scaling(side) else { return Ok(()) };
    let (stored, scales) = (op.operand(side).ty(), op.operand(scaling.scale_idx as usize).ty());
    require!(scales.rank() == stored.rank(), "the scales of {stored} are {scales}")?;
    same_shapes([
        scales,
        scaling.zero_idx.map_or(scales, |index| op.operand(index as usize).ty()),
    ])?;
    for list in [&scaling.strides, &scaling.steps, &scaling.block_sizes].into_iter().flatten() {
        require!(list.len() == stored.rank(), "{list:?} is given for {stored}")?;
    }
    for (axis, (&length, &count)) in stored.shape().iter().zip(scales.shape()).enumerate() {
        if [length, count].contains(&DYNAMIC) || length == 0 {
            continue;
        }
        let Blocks { size, step, stride } = scaling.blocks(axis, length, count);
        let is_covered = size > 0 && size.saturating_mul(count) >= length;
        require!(is_covered, "{scales} does not cover axis {axis} of {stored}")?;
        let is_plain = step == size && stride == size;
        let interleaves = || {
            let period = (size / step).checked_mul(stride);
            size % step == 0
                && stride % step == 0
                && period.is_some_and(|period| length % period == 0)
        };
        require!(
            is_plain || (step > 0 && stride > 0 && interleaves()),
            "blocks of {size} with step {step} and stride {stride} do not fill {length} elements"
        )?;
    }
    Ok(())
}

pub(super) fn groups_fit(op: DotGeneral<'_>, side: usize) -> Check {
    let Some(sparsity) = op.sparsity(side) else { return Ok(()) };
    let &TensorSparsityConfig { num_non_zero, block_size, dimension, stride, idx } = sparsity;
    let (stored, indices) = (op.operand(side).ty(), op.operand(idx as usize).ty());
    require!(num_non_zero == 1 && block_size > 1, "it keeps {num_non_zero} of {block_size}")?;
    let is_contracted = op.dot_dimension_numbers().depths()[side].contains(&dimension);
    require!(is_contracted, "axis {dimension} is not contracted")?;
    require!(indices.element().is_integer(), "the indices are {indices}")?;
    same_shapes([stored, indices])?;
    let length = stored.shape()[dimension as usize];
    let fits = || length % stride == 0 && length.checked_mul(block_size).is_some();
    require!(
        stride > 0 && (length == DYNAMIC || fits()),
        "{length} groups of {block_size} cannot have the stride {stride}"
    )
}
