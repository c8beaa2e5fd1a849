//! What an [`Expr`] can do with whole axes: move, index, sum and loop.

use std::ops::Range;

use downhaul_dialects::stablehlo::{self as hlo, DotDimensionNumbers};
use downhaul_ir::{BlockId, Extent, Extents, OpDef, Type};

use super::{Expr, ids, surely};
use crate::{Array, Invalid, Trip, shorthands};

/// `shape` with another size along one axis.
pub fn resized(shape: &[Extent], axis: usize, size: impl Into<Extent>) -> Extents {
    let mut shape = Extents::of(shape);
    shape[axis] = size.into();
    shape
}

impl Expr<'_> {
    pub fn rank(self) -> usize {
        self.extents().len()
    }

    pub fn reshape(self, shape: &[Extent]) -> Self {
        if shape == self.extents() {
            self
        } else {
            self.build(|b| shorthands::reshape(b, self.id, shape))
        }
    }

    pub fn flatten(self) -> Self {
        self.reshape(&[self.extents().iter().product()])
    }

    /// Axis i becomes axis `axes[i]` of `shape`.
    pub fn broadcast(self, shape: &[Extent], axes: &[i64]) -> Self {
        self.through(|x| x.broadcast_along(shape, axes))
    }

    /// Repeats a scalar, or the axes of size 1 of a tensor that has the rank of `shape`.
    pub fn spread(self, shape: &[Extent]) -> Self {
        self.broadcast(shape, &Vec::from_iter(0..self.rank() as i64))
    }

    pub fn transpose(self, order: &[i64]) -> Self {
        self.through(|x| x.transpose(order))
    }

    pub fn swap_axes(self, first: usize, second: usize) -> Self {
        let mut order = Vec::from_iter(0..self.rank() as i64);
        order.swap(first, second);
        self.transpose(&order)
    }

    pub fn reverse(self, axes: &[i64]) -> Self {
        self.through(|x| x.reverse(axes))
    }

    pub fn slice(self, axis: usize, range: Range<impl Into<Extent>>) -> Self {
        let starts = resized(&Extents::filled(0, self.rank()), axis, range.start);
        let limits = resized(self.extents(), axis, range.end);
        match starts[axis] == 0 && limits[axis] == self.extents()[axis] {
            true => self,
            false => self.build(|b| shorthands::slice(b, self.id, &starts, &limits)),
        }
    }

    /// One element of a vector, as a scalar.
    pub fn at(self, position: usize) -> Self {
        self.slice(0, position as i64..position as i64 + 1).reshape(&[])
    }

    pub fn concatenate(pieces: &[Self], axis: usize) -> Self {
        surely(Array::concat(&arrays(pieces), axis as i64)).into()
    }

    /// Joins tensors of one shape along a new axis.
    pub fn stack(pieces: &[Self], axis: usize) -> Self {
        let (before, after) = pieces[0].extents().split_at(axis);
        let shape = [before, &[Extent::ONE], after].concat();
        Self::concatenate(&Vec::from_iter(pieces.iter().map(|piece| piece.reshape(&shape))), axis)
    }

    pub fn iota(self, shape: &[Extent], axis: usize, element: Type) -> Self {
        self.through(|x| x.e.iota(shape, axis as i64, element))
    }

    /// Each element's position along `axis`.
    pub fn positions(self, axis: usize) -> Self {
        self.iota(self.extents(), axis, Type::I64)
    }

    /// The slice of size 1 at a position that is known when the program runs.
    pub fn pick(self, axis: usize, position: Self) -> Self {
        self.through(|x| x.slice_at(axis, position.array()))
    }

    /// Replaces what [`Self::pick`] would give.
    pub fn put(self, axis: usize, position: Self, slice: Self) -> Self {
        let slice = slice.reshape(&resized(self.extents(), axis, 1));
        self.through(|x| x.with_slice_at(axis, position.array(), slice.array()))
    }

    /// Replaces `axis` by the axes of `indices`, but for the first `batch`, which both share.
    pub fn take(self, axis: usize, batch: usize, indices: Self) -> Self {
        self.through(|x| x.take_batched(axis, batch, indices.array()))
    }

    /// Reduces with a binary op, starting from zero.
    pub fn reduce(self, def: &'static OpDef, axes: &[i64]) -> Self {
        self.through(|x| x.fold(def, self.full(&[], self.element(), 0.0).array(), axes))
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
        trips: impl Into<Extent>,
        state: &[Self],
        mut step: impl FnMut(Self, &[Self]) -> Vec<Self>,
    ) -> Vec<Self> {
        let done = state[0].e.repeat(trips, &arrays(state), |trip, state| {
            let state = arrays(&step(trip.into(), &exprs(state)));
            Ok(Trip { state, rows: Vec::new() })
        });
        exprs(&surely(done).state)
    }

    /// What `compute` gives, which runs only if `condition` holds.
    pub fn when(
        condition: Self,
        otherwise: &[Self],
        compute: impl FnOnce() -> Vec<Self>,
    ) -> Vec<Self> {
        let (taken, skipped) = (|| Ok(arrays(&compute())), || Ok(arrays(otherwise)));
        exprs(&surely(condition.e.branch(condition.array(), taken, skipped)))
    }
}

fn arrays<'t>(exprs: &[Expr<'t>]) -> Vec<Array<'t, Invalid>> {
    exprs.iter().map(|expr| expr.array()).collect()
}

fn exprs<'t>(arrays: &[Array<'t, Invalid>]) -> Vec<Expr<'t>> {
    arrays.iter().copied().map(Expr::from).collect()
}
