//! Ops that only rearrange elements. Each returns its operand if it would change nothing.

use downhaul_dialects::stablehlo as hlo;

use super::{Array, ids};
use crate::Invalid;
use crate::invalid::{ensure, refuse};

pub fn normalize_axis(axis: i64, rank: usize) -> Result<usize, Invalid> {
    let position = if axis < 0 { axis + rank as i64 } else { axis };
    usize::try_from(position)
        .ok()
        .filter(|&position| position < rank)
        .ok_or(Invalid::Axis { axis, rank })
}

/// The product of sizes, which saturates so that the limit on sizes refuses it.
pub fn product(sizes: &[i64]) -> i64 {
    sizes.iter().fold(1, |count, &size| count.saturating_mul(size))
}

/// The shape that all of `shapes` broadcast to, aligned at the right.
pub fn broadcast_shapes(shapes: &[&[i64]]) -> Result<Vec<i64>, Invalid> {
    let mut common = vec![1; shapes.iter().map(|shape| shape.len()).max().unwrap_or(0)];
    for shape in shapes {
        for (common, &size) in common.iter_mut().rev().zip(shape.iter().rev()) {
            ensure!(
                size == 1 || [1, size].contains(common),
                "the shapes {shapes:?} do not broadcast"
            );
            *common = if size == 1 { *common } else { size };
        }
    }
    Ok(common)
}

impl<'e, E: From<Invalid>> Array<'e, E> {
    /// One size may be -1, which stands for the rest.
    pub fn reshape(self, shape: &[i64]) -> Result<Self, E> {
        let mut sizes = shape.to_vec();
        if let Some(free) = sizes.iter().position(|&size| size == -1) {
            sizes[free] = 1;
            sizes[free] = self.count().checked_div(product(&sizes)).unwrap_or(-1);
        }
        let fits = sizes.iter().all(|&size| size >= 0) && product(&sizes) == self.count();
        ensure!(fits, "{} cannot take the shape {shape:?}", self.ty);
        if sizes == self.shape() {
            return Ok(self);
        }
        self.e.one(hlo::Reshape::state(self.id, self.e.tensor_type(&sizes, self.element())?))
    }

    /// Replaces the axes in `range` by axes of these sizes.
    pub fn regroup(self, range: std::ops::Range<usize>, sizes: &[i64]) -> Result<Self, E> {
        ensure!(
            range.start <= range.end && range.end <= self.rank(),
            "{} has too few axes",
            self.ty
        );
        let (shape, mut sizes) = (self.shape(), sizes.to_vec());
        if sizes == [-1] {
            sizes[0] = product(&shape[range.clone()]);
        }
        self.reshape(&[&shape[..range.start], &sizes, &shape[range.end..]].concat())
    }

    /// Adds leading axes of size 1.
    pub fn with_rank(self, rank: usize) -> Result<Self, E> {
        self.regroup(0..0, &vec![1; rank.saturating_sub(self.rank())])
    }

    /// Shapes a vector so that it broadcasts along `axis` of `other`.
    pub fn lined_up(self, other: Self, axis: i64) -> Result<Self, E> {
        let mut shape = vec![1; other.rank() - other.axis(axis)?];
        shape[0] = self.count();
        let fits = [1, other.size(axis)?].contains(&shape[0]);
        ensure!(fits, "{} does not fit axis {axis} of {}", self.ty, other.ty);
        self.reshape(&shape)
    }

    /// `axes` count in the result.
    pub fn unsqueeze(self, axes: &[i64]) -> Result<Self, E> {
        let mut shape = self.shape().to_vec();
        distinct_axes(axes, self.rank() + axes.len())?
            .iter()
            .for_each(|&axis| shape.insert(axis as usize, 1));
        self.reshape(&shape)
    }

    /// Without `axes`, drops every axis of size 1.
    pub fn squeeze(self, axes: Option<&[i64]>) -> Result<Self, E> {
        let mut shape = self.shape().to_vec();
        match axes {
            None => shape.retain(|&size| size != 1),
            Some(axes) => {
                for axis in distinct_axes(axes, self.rank())?.into_iter().rev() {
                    let size = shape.remove(axis as usize);
                    ensure!(size == 1, "axis {axis} of {} does not have size 1", self.ty);
                }
            }
        }
        self.reshape(&shape)
    }

    /// Broadcasts from the right.
    pub fn broadcast(self, shape: &[i64]) -> Result<Self, E> {
        if shape == self.shape() {
            return Ok(self);
        }
        self.e.0.check_shape(shape)?;
        let fits = broadcast_shapes(&[self.shape(), shape]).is_ok_and(|common| common == shape);
        ensure!(fits, "{} does not broadcast to {shape:?}", self.ty);
        let axes = Vec::from_iter((shape.len() - self.rank()) as i64..shape.len() as i64);
        self.broadcast_along(shape, &axes)
    }

    /// Axis i becomes axis `axes[i]` of `shape`.
    pub fn broadcast_along(self, shape: &[i64], axes: &[i64]) -> Result<Self, E> {
        let ty = self.e.tensor_type(shape, self.element())?;
        self.e.one(hlo::BroadcastInDim::state(self.id, axes, ty))
    }

    /// Repeats each element `times` times along `axis`.
    pub fn stretch(self, axis: usize, times: i64) -> Result<Self, E> {
        self.repeat(axis, axis + 1, times)
    }

    /// Repeats the whole of `axis` `times` times.
    pub fn tile(self, axis: usize, times: i64) -> Result<Self, E> {
        self.repeat(axis, axis, times)
    }

    fn repeat(self, axis: usize, new: usize, times: i64) -> Result<Self, E> {
        if times == 1 {
            return Ok(self);
        }
        let mut shape = self.shape().to_vec();
        shape.insert(new, times);
        self.unsqueeze(&[new as i64])?.broadcast(&shape)?.regroup(axis..axis + 2, &[-1])
    }

    pub fn transpose(self, order: &[i64]) -> Result<Self, E> {
        let is_whole = distinct_axes(order, self.rank())?.len() == self.rank();
        ensure!(is_whole, "{order:?} is not an order of the axes of {}", self.ty);
        let mut order: Vec<i64> =
            order.iter().map(|axis| axis.rem_euclid(self.rank() as i64)).collect();
        let mut source = self.id;
        self.e.edit(|b| {
            if let Some(inner) = b.value(source).producer::<hlo::Transpose>() {
                order.iter_mut().for_each(|axis| *axis = inner.permutation()[*axis as usize]);
                source = inner.operand().id;
            }
        });
        match order.is_sorted() {
            true => Ok(self.e.array(source)),
            false => self.e.one(hlo::Transpose::state(source, &order)),
        }
    }

    /// Without an order, reverses the axes.
    pub fn permute(self, order: Option<Vec<i64>>) -> Result<Self, E> {
        self.transpose(&order.unwrap_or_else(|| (0..self.rank() as i64).rev().collect()))
    }

    pub fn move_axis(self, from: i64, to: i64) -> Result<Self, E> {
        let mut order = self.axes_from(0);
        let moved = order.remove(self.axis(from)?);
        order.insert(self.axis(to)?, moved);
        self.transpose(&order)
    }

    pub fn reverse(self, axes: &[i64]) -> Result<Self, E> {
        self.e.one(hlo::Reverse::state(self.id, &distinct_axes(axes, self.rank())?))
    }

    /// Every `stride`th element from `start` up to `limit` along `axis`.
    pub fn strided(self, axis: i64, start: i64, limit: i64, stride: i64) -> Result<Self, E> {
        let size = self.size(axis)?;
        let fits = 0 <= start && start <= limit && limit <= size && stride > 0;
        ensure!(fits, "{start}:{limit}:{stride} is no range along axis {axis} of {}", self.ty);
        if (start, limit, stride) == (0, size, 1) {
            return Ok(self);
        }
        let axis = self.axis(axis)?;
        let (mut starts, mut limits) = (vec![0; self.rank()], self.shape().to_vec());
        let mut strides = vec![1; self.rank()];
        (starts[axis], limits[axis], strides[axis]) = (start, limit, stride.min(size.max(1)));
        self.e.one(hlo::Slice::state(self.id, &starts, &limits, &strides))
    }

    pub fn narrow(self, axis: i64, start: i64, length: i64) -> Result<Self, E> {
        self.strided(axis, start, start.saturating_add(length), 1)
    }

    /// The element at `position` along `axis`, which is dropped.
    pub fn pick(self, axis: i64, position: i64) -> Result<Self, E> {
        self.narrow(axis, position, 1)?.squeeze(Some(&[axis]))
    }

    pub fn split(self, axis: i64, sizes: &[i64]) -> Result<Vec<Self>, E> {
        let fits = sizes.iter().sum::<i64>() == self.size(axis)?;
        ensure!(fits, "pieces of {sizes:?} do not make up axis {axis} of {}", self.ty);
        let mut end = 0;
        let piece = |&size| {
            end += size;
            self.narrow(axis, end - size, size)
        };
        sizes.iter().map(piece).collect()
    }

    pub fn concat(parts: &[Self], axis: i64) -> Result<Self, E> {
        let Some(&first) = parts.first() else { refuse!("there is nothing to concatenate") };
        let axis = first.axis(axis)? as i64;
        match parts {
            [only] => Ok(*only),
            _ => first.e.one(hlo::Concatenate::state(&ids(parts), axis)),
        }
    }

    /// Adds elements before and after along `axis`, or removes them where a count is negative.
    pub fn pad(self, axis: i64, [before, after]: [i64; 2], fill: Self) -> Result<Self, E> {
        if [before, after] == [0, 0] {
            return Ok(self);
        }
        let axis = self.axis(axis)?;
        let [mut low, mut high, interior] = [(); 3].map(|()| vec![0; self.rank()]);
        (low[axis], high[axis]) = (before, after);
        self.e.one(hlo::Pad::state(self.id, fill.reshape(&[])?.id, &low, &high, &interior))
    }

    /// Zeroes what lies above, or else below, the diagonal with this offset.
    pub fn triangle(self, is_lower: bool, offset: Self) -> Result<Self, E> {
        let (matrix, ty) = ([self.size(-2)?, self.size(-1)?], offset.element());
        let diagonal = self.e.iota(&matrix, 1, ty)?.minus(self.e.iota(&matrix, 0, ty)?)?;
        let offset = offset.reshape(&[])?;
        self.when(if is_lower { diagonal.at_most(offset) } else { diagonal.at_least(offset) }?, 0.0)
    }
}

/// The axes counted from the start, and sorted.
pub fn distinct_axes(axes: &[i64], rank: usize) -> Result<Vec<i64>, Invalid> {
    let normalized = axes.iter().map(|&axis| Ok(normalize_axis(axis, rank)? as i64));
    let mut sorted = normalized.collect::<Result<Vec<i64>, Invalid>>()?;
    sorted.sort_unstable();
    ensure!(sorted.is_sorted_by(|a, b| a < b), "{axes:?} names an axis twice");
    Ok(sorted)
}
