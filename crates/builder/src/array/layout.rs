//! Ops that only rearrange elements. Each returns its operand if it would change nothing.

use downhaul_dialects::downhaul::{Relation, Stretch};
use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::{Extent, Extents};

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

impl<'e, E: From<Invalid>> Array<'e, E> {
    /// One size may be -1, which stands for the rest.
    pub fn reshape(self, shape: &[impl Into<Extent> + Copy]) -> Result<Self, E> {
        let (asked, mut sizes) = (Extents::of(shape), Extents::of(shape));
        if let Some(free) = sizes.iter().position(|&size| size == -1) {
            sizes[free] = Extent::ONE;
            let others: Extent = sizes.iter().product();
            sizes[free] = if others == 0 { (-1).into() } else { self.count().div_floor(others) };
        }
        let count: Extent = sizes.iter().product();
        let fits =
            !sizes.iter().any(|size| size.is_below(0)) && !count.always_differs(self.count());
        ensure!(fits, "{} cannot take the shape {asked:?}", self.ty);
        if sizes[..] == *self.extents() {
            return Ok(self);
        }
        let problem = || "a tensor of {0} elements cannot take a shape of {1}".into();
        self.e.expect(self.count(), Relation::Equal, count, problem)?;
        self.e.one(hlo::Reshape::state(self.id, self.e.tensor_type(&sizes, self.element())?))
    }

    /// The one element, as a scalar.
    pub fn only(self) -> Result<Self, E> {
        self.reshape(&Extents::default())
    }

    /// Replaces the axes in `range` by axes of these sizes.
    pub fn regroup(
        self,
        range: std::ops::Range<usize>,
        sizes: &[impl Into<Extent> + Copy],
    ) -> Result<Self, E> {
        ensure!(
            range.start <= range.end && range.end <= self.rank(),
            "{} has too few axes",
            self.ty
        );
        let (shape, mut sizes) = (self.extents(), Extents::of(sizes));
        if let Some(free) = sizes.iter().position(|&size| size == -1) {
            sizes[free] = Extent::ONE;
            let (all, others): (Extent, Extent) =
                (shape[range.clone()].iter().product(), sizes.iter().product());
            sizes[free] = all.div_floor(others);
        }
        self.reshape(&[&shape[..range.start], &sizes, &shape[range.end..]].concat())
    }

    /// Adds leading axes of size 1.
    pub fn with_rank(self, rank: usize) -> Result<Self, E> {
        self.regroup(0..0, &vec![1; rank.saturating_sub(self.rank())])
    }

    /// Shapes a vector so that it broadcasts along `axis` of `other`.
    pub fn lined_up(self, other: Self, axis: i64) -> Result<Self, E> {
        let mut shape = Extents::filled(1, other.rank() - other.axis(axis)?);
        shape[0] = self.count();
        let problem = || format!("{} does not fit axis {axis} of {}", self.ty, other.ty);
        self.e.expect(shape[0], Relation::Stretches, other.extent(axis)?, problem)?;
        let column = self.reshape(&shape)?;
        if shape[0].is_open() {
            shape[0] = other.extent(axis)?;
        }
        column.expand(&shape)
    }

    /// `axes` count in the result.
    pub fn unsqueeze(self, axes: &[i64]) -> Result<Self, E> {
        let mut shape = self.extents().to_vec();
        distinct_axes(axes, self.rank() + axes.len())?
            .iter()
            .for_each(|&axis| shape.insert(axis as usize, Extent::ONE));
        self.reshape(&shape)
    }

    /// Without `axes`, drops every axis of size 1.
    pub fn squeeze(self, axes: Option<&[i64]>) -> Result<Self, E> {
        let mut shape = self.extents().to_vec();
        match axes {
            None => {
                let is_certain = |size: &Extent| !size.is_open() || size.always_differs(1);
                ensure!(
                    shape.iter().all(is_certain),
                    "the rank of its result depends on which sizes of {} are 1",
                    self.ty
                );
                shape.retain(|&size| size != 1);
            }
            Some(axes) => {
                for axis in distinct_axes(axes, self.rank())?.into_iter().rev() {
                    let size = shape.remove(axis as usize);
                    let problem = || format!("axis {axis} of {} does not have size 1", self.ty);
                    self.e.expect(size, Relation::Equal, 1, problem)?;
                }
            }
        }
        self.reshape(&shape)
    }

    /// Broadcasts from the right.
    pub fn broadcast(self, shape: &[impl Into<Extent> + Copy]) -> Result<Self, E> {
        let shape = Extents::of(shape);
        self.e.0.check_shape(&shape)?;
        let problem = || format!("{} does not broadcast to {shape:?}", self.ty);
        ensure!(self.rank() <= shape.len(), "{}", problem());
        for (&own, &size) in self.extents().iter().rev().zip(shape.iter().rev()) {
            self.e.expect(own, Relation::Stretches, size, problem)?;
        }
        self.expand(&shape)
    }

    /// The same, to a shape that has been checked.
    pub fn expand(mut self, shape: &[Extent]) -> Result<Self, E> {
        let first = shape.len() - self.rank();
        let sizes = self.extents().iter().zip(&shape[first..]);
        let stretched: Extents =
            sizes.map(|(&own, &size)| if own == 1 { own } else { size }).collect();
        if stretched[..] != *self.extents() {
            self = self
                .e
                .one(Stretch::state(self.id, self.e.tensor_type(&stretched, self.element())?))?;
        }
        match shape == self.extents() {
            true => Ok(self),
            false => self.broadcast_along(shape, &Vec::from_iter(first as i64..shape.len() as i64)),
        }
    }

    /// Axis i becomes axis `axes[i]` of `shape`.
    pub fn broadcast_along(
        self,
        shape: &[impl Into<Extent> + Copy],
        axes: &[i64],
    ) -> Result<Self, E> {
        let ty = self.e.tensor_type(shape, self.element())?;
        self.e.one(hlo::BroadcastInDim::state(self.id, axes, ty))
    }

    /// Repeats each element `times` times along `axis`.
    pub fn stretch(self, axis: usize, times: impl Into<Extent>) -> Result<Self, E> {
        self.repeat(axis, axis + 1, times.into())
    }

    /// Repeats the whole of `axis` `times` times.
    pub fn tile(self, axis: usize, times: impl Into<Extent>) -> Result<Self, E> {
        self.repeat(axis, axis, times.into())
    }

    fn repeat(self, axis: usize, new: usize, times: Extent) -> Result<Self, E> {
        if times == 1 {
            return Ok(self);
        }
        let mut shape = self.extents().to_vec();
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
    pub fn strided(
        self,
        axis: i64,
        start: impl Into<Extent>,
        limit: impl Into<Extent>,
        stride: i64,
    ) -> Result<Self, E> {
        let (size, start, limit) = (self.extent(axis)?, start.into(), limit.into());
        let problem =
            || format!("{start}:{limit}:{stride} is no range along axis {axis} of {}", self.ty);
        ensure!(stride > 0, "{}", problem());
        for (low, high) in [(Extent::ZERO, start), (start, limit), (limit, size)] {
            self.e.expect(low, Relation::AtMost, high, problem)?;
        }
        if start == 0 && limit == size && stride == 1 {
            return Ok(self);
        }
        let axis = self.axis(axis)?;
        let (mut starts, mut limits) =
            (Extents::filled(0, self.rank()), Extents::of(self.extents()));
        let mut strides = vec![1; self.rank()];
        (starts[axis], limits[axis], strides[axis]) =
            (start, limit, stride.min(size.bounds()[1].max(1)));
        self.e.one(hlo::Slice::state(self.id, starts, limits, &strides))
    }

    pub fn narrow(
        self,
        axis: i64,
        start: impl Into<Extent>,
        length: impl Into<Extent>,
    ) -> Result<Self, E> {
        let start = start.into();
        self.strided(axis, start, start + length, 1)
    }

    /// The element at `position` along `axis`, which is dropped.
    pub fn pick(self, axis: i64, position: impl Into<Extent>) -> Result<Self, E> {
        self.narrow(axis, position, 1)?.squeeze(Some(&[axis]))
    }

    pub fn split(self, axis: i64, sizes: &[impl Into<Extent> + Copy]) -> Result<Vec<Self>, E> {
        let (sizes, mut end) = (Extents::of(sizes), Extent::ZERO);
        let problem = || format!("pieces of {sizes:?} do not make up axis {axis} of {}", self.ty);
        self.e.agree(sizes.iter().sum(), self.extent(axis)?, problem)?;
        let piece = |&size: &Extent| {
            end += size;
            self.narrow(axis, end - size, size)
        };
        sizes.iter().map(piece).collect()
    }

    pub fn concat(parts: &[Self], axis: i64) -> Result<Self, E> {
        let Some(&first) = parts.first() else { refuse!("there is nothing to concatenate") };
        let axis = first.axis(axis)? as i64;
        if let [only] = parts {
            return Ok(*only);
        }
        let mut parts = parts.to_vec();
        if parts.iter().any(|part| part.ty.is_open())
            && parts.iter().all(|part| part.rank() == first.rank())
        {
            for other in first.axes_from(0).into_iter().filter(|&other| other != axis) {
                let sizes = parts.iter().map(|part| part.extents()[other as usize]);
                let size = sizes.min_by_key(|size| size.weight()).unwrap_or_default();
                for part in &mut parts {
                    let problem = || {
                        format!("its operands have the sizes {{0}} and {{1}} along axis {other}")
                    };
                    *part = part.of_size(other, size, problem)?;
                }
            }
        }
        first.e.one(hlo::Concatenate::state(&ids(&parts), axis))
    }

    /// Adds elements before and after along `axis`, or removes them where a count is negative.
    pub fn pad(self, axis: i64, amounts: [impl Into<Extent>; 2], fill: Self) -> Result<Self, E> {
        let [before, after] = amounts.map(Into::into);
        if before == 0 && after == 0 {
            return Ok(self);
        }
        let axis = self.axis(axis)?;
        let [mut low, mut high] = [(); 2].map(|()| Extents::filled(0, self.rank()));
        (low[axis], high[axis]) = (before, after);
        self.e.one(hlo::Pad::state(self.id, fill.only()?.id, low, high, &vec![0; self.rank()]))
    }

    /// Zeroes what lies above, or else below, the diagonal with this offset.
    pub fn triangle(self, is_lower: bool, offset: Self) -> Result<Self, E> {
        let (matrix, ty) = ([self.extent(-2)?, self.extent(-1)?], offset.element());
        let diagonal = self.e.iota(&matrix, 1, ty)?.minus(self.e.iota(&matrix, 0, ty)?)?;
        let offset = offset.only()?;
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
