//! What a [`Term`] can do with whole axes: move, index, sum and loop.

use std::ops::Range;

use downhaul_dialects::stablehlo::{self as hlo, DotDimensionNumbers, GatherDimensionNumbers};
use downhaul_ir::{BlockId, OpDef, RegionId, Type};

use super::term::{Term, ids};
use crate::build;

/// `shape` with another size along one axis.
pub fn resized(shape: &[i64], axis: usize, size: i64) -> Vec<i64> {
    [&shape[..axis], &[size], &shape[axis + 1..]].concat()
}

impl Term<'_> {
    pub fn rank(self) -> usize {
        self.shape().len()
    }

    pub fn reshape(self, shape: &[i64]) -> Self {
        self.build(|b| build::reshape(b, self.id, shape))
    }

    pub fn flatten(self) -> Self {
        self.reshape(&[self.shape().iter().product()])
    }

    /// Axis i becomes axis `axes[i]` of `shape`.
    pub fn broadcast(self, shape: &[i64], axes: &[i64]) -> Self {
        self.build(|b| build::broadcast(b, self.id, shape, axes))
    }

    /// Repeats a scalar, or the axes of size 1 of a tensor that has the rank of `shape`.
    pub fn spread(self, shape: &[i64]) -> Self {
        self.broadcast(shape, &Vec::from_iter(0..self.rank() as i64))
    }

    pub fn transpose(self, order: &[i64]) -> Self {
        self.build(|b| hlo::Transpose::build(b, self.id, order))
    }

    pub fn swap_axes(self, first: usize, second: usize) -> Self {
        let mut order = Vec::from_iter(0..self.rank() as i64);
        order.swap(first, second);
        self.transpose(&order)
    }

    pub fn reverse(self, axes: &[i64]) -> Self {
        self.build(|b| hlo::Reverse::build(b, self.id, axes))
    }

    pub fn slice(self, axis: usize, range: Range<i64>) -> Self {
        let starts = resized(&vec![0; self.rank()], axis, range.start);
        let (limits, strides) = (resized(self.shape(), axis, range.end), vec![1; self.rank()]);
        self.build(|b| hlo::Slice::build(b, self.id, &starts, &limits, &strides))
    }

    /// One element of a vector, as a scalar.
    pub fn at(self, position: usize) -> Self {
        self.slice(0, position as i64..position as i64 + 1).reshape(&[])
    }

    pub fn concatenate(pieces: &[Self], axis: usize) -> Self {
        pieces[0].build(|b| hlo::Concatenate::build(b, &ids(pieces), axis as i64))
    }

    /// Joins tensors of one shape along a new axis.
    pub fn stack(pieces: &[Self], axis: usize) -> Self {
        let (before, after) = pieces[0].shape().split_at(axis);
        let shape = [before, &[1], after].concat();
        Self::concatenate(&Vec::from_iter(pieces.iter().map(|it| it.reshape(&shape))), axis)
    }

    pub fn iota(self, shape: &[i64], axis: usize, element: Type) -> Self {
        self.build(|b| hlo::Iota::build(b, axis as i64, Type::tensor(shape, element)))
    }

    /// Each element's position along `axis`.
    pub fn positions(self, axis: usize) -> Self {
        self.iota(self.shape(), axis, Type::I64)
    }

    /// The slice of size 1 at a position that is known when the program runs.
    pub fn pick(self, axis: usize, position: Self) -> Self {
        let (starts, sizes) = (ids(&self.starts(axis, position)), resized(self.shape(), axis, 1));
        self.build(|b| hlo::DynamicSlice::build(b, self.id, &starts, &sizes))
    }

    /// Replaces what [`Self::pick`] would give.
    pub fn put(self, axis: usize, position: Self, slice: Self) -> Self {
        let starts = ids(&self.starts(axis, position));
        let slice = slice.reshape(&resized(self.shape(), axis, 1));
        self.build(|b| hlo::DynamicUpdateSlice::build(b, self.id, slice.id, &starts))
    }

    fn starts(self, axis: usize, position: Self) -> Vec<Self> {
        let mut starts = vec![self.full(&[], position.element(), 0.0); self.rank()];
        starts[axis] = position;
        starts
    }

    /// Replaces `axis` by the axes of `indices`, but for the first `batch`, which both share.
    pub fn take(self, axis: usize, batch: usize, indices: Self) -> Self {
        let mut sizes = resized(self.shape(), axis, 1);
        sizes[..batch].fill(1);
        let [axis, batch, own, theirs] =
            [axis, batch, self.rank(), indices.rank()].map(|it| it as i64);
        let inner = axis + theirs - batch;
        let numbers = GatherDimensionNumbers {
            offset_dims: (batch..axis).chain(inner..inner + own - axis - 1).collect(),
            collapsed_slice_dims: vec![axis],
            operand_batching_dims: (0..batch).collect(),
            start_indices_batching_dims: (0..batch).collect(),
            start_index_map: vec![axis],
            index_vector_dim: theirs,
        };
        self.build(|b| hlo::Gather::build(b, self.id, indices.id, &numbers, &sizes))
    }

    /// Reduces with a binary op, starting from zero.
    pub fn reduce(self, def: &'static OpDef, axes: &[i64]) -> Self {
        let zero = self.full(&[], self.element(), 0.0);
        self.build(|b| build::reduce(b, def, self.id, zero.id, axes))
    }

    pub fn sum(self, axes: &[i64]) -> Self {
        self.reduce(hlo::Add::DEF, axes)
    }

    pub fn dot(self, other: Self, numbers: &DotDimensionNumbers) -> Self {
        self.build(|b| b.create_value(hlo::DotGeneral::plain(self.id, other.id, numbers)))
    }

    /// Sums products along an axis of each. The first `batch` axes are shared.
    pub fn contract(self, axis: usize, other: Self, theirs: usize, batch: i64) -> Self {
        let numbers = DotDimensionNumbers {
            lhs_batching_dimensions: (0..batch).collect(),
            rhs_batching_dimensions: (0..batch).collect(),
            lhs_contracting_dimensions: vec![axis as i64],
            rhs_contracting_dimensions: vec![theirs as i64],
        };
        self.dot(other, &numbers)
    }

    /// What a block yields for `arguments`.
    pub fn inline(self, block: BlockId, arguments: &[Self]) -> Vec<Self> {
        self.siblings(&self.with_builder(|b| b.inline(block, &ids(arguments))))
    }

    /// A loop whose `step` takes the number of the trip and the state, and gives the next state.
    pub fn repeat(
        trips: i64,
        state: &[Self],
        step: impl FnOnce(Self, &[Self]) -> Vec<Self>,
    ) -> Vec<Self> {
        let first = state[0].full(&[], Type::I64, 0.0);
        let carried = [&[first], state].concat();
        let cond = first.region(&carried, |carried| vec![carried[0].lt(trips)]);
        let body = first.region(&carried, |carried| {
            [vec![carried[0] + 1], step(carried[0], &carried[1..])].concat()
        });
        let results = first.with_builder(|b| {
            let op = hlo::While::build(b, &ids(&carried), cond, body);
            b.results(op)
        });
        first.siblings(&results[1..])
    }

    /// What `compute` gives, which runs only if `condition` holds.
    pub fn when(
        condition: Self,
        otherwise: &[Self],
        compute: impl FnOnce() -> Vec<Self>,
    ) -> Vec<Self> {
        let taken = condition.region(&[], |_| compute());
        let skipped = condition.region(&[], |_| otherwise.to_vec());
        condition.siblings(&condition.with_builder(|b| {
            let op = hlo::If::build(b, condition.id, taken, skipped);
            b.results(op)
        }))
    }

    /// A region whose arguments have the types of `like`.
    fn region(self, like: &[Self], fill: impl FnOnce(&[Self]) -> Vec<Self>) -> RegionId {
        let (region, outer, arguments) = self.with_builder(|b| {
            let types = b.types(&ids(like));
            let (region, entry) = b.open_region(&types);
            (region, std::mem::replace(&mut b.block, entry), b.arguments(entry))
        });
        let yielded = ids(&fill(&self.siblings(&arguments)));
        self.with_builder(|b| {
            hlo::Return::build(b, &yielded);
            b.block = outer;
        });
        region
    }
}
