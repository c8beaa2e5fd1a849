//! Gathers and scatters. A negative index counts from the end.
//!
//! An index that is out of range is refused if it is a constant, and otherwise fails the run.
//! StableHLO alone would clamp it in a gather and skip it in a scatter.

use std::ops::Range;

use downhaul_dialects::downhaul::Relation;
use downhaul_dialects::stablehlo::{self as hlo, GatherDimensionNumbers, ScatterDimensionNumbers};
use downhaul_ir::{Extent, Extents, OpDef, Type, ValueId};

use super::Array;
use crate::Invalid;
use crate::invalid::{ensure, refuse};
use crate::shorthands::requirement;

impl<'e, E: From<Invalid>> Array<'e, E> {
    /// These indices into an axis of `size`, counted from its start.
    pub fn wrapped(self, size: impl Into<Extent>) -> Result<Self, E> {
        let size = size.into();
        let shown = size.known().map_or("{1}".into(), |size| size.to_string());
        let problem = format!("the index {{0}} is out of range for an axis of size {shown}");
        self.within(-size..size, &problem)?;
        if self.known()?.is_some_and(|known| known.ints().all(|index| index >= 0)) {
            return self.precomputed();
        }
        if self.element().is_unsigned() {
            return Ok(self);
        }
        let is_wide = self.element().bits() >= Some(32) && size.is_at_most(i64::from(i32::MAX));
        let x = if is_wide { self } else { self.cast(Type::I64)? };
        x.plus(size)?.when(x.below(0.0)?, x)
    }

    /// These lengths of sequences that have room for `most` elements.
    pub fn lengths(self, most: impl Into<Extent>) -> Result<Self, E> {
        let most = most.into();
        let problem = match most {
            Extent::Known(most) => format!("the length {{0}} is not between 0 and {most}"),
            Extent::Open(_) => "the length {0} is negative, or not below {1}".into(),
        };
        self.within(Extent::ZERO..most + 1, &problem)
    }

    /// These integers, which must all lie in `range`. In `problem`, `{0}` is one that does not,
    /// and `{1}` the end of an open range.
    pub fn within(self, range: Range<impl Into<Extent>>, problem: &str) -> Result<Self, E> {
        let range: Range<Extent> = range.start.into()..range.end.into();
        let is_index = self.element().is_integer() && self.element() != Type::I1;
        ensure!(is_index, "expected integers as indices, found {}", self.ty);
        let (wide, start) = match self.element().is_unsigned() {
            true => (Type::unsigned(64), range.start.max(0)),
            false => (Type::I64, range.start),
        };
        if let Some(known) = self.known()?.filter(|_| !start.is_open() && !range.end.is_open()) {
            let inside = start.estimate()..range.end.estimate();
            if let Some(outside) = known.ints().find(|index| !inside.contains(index)) {
                refuse!("{}", problem.replace("{0}", &outside.to_string()));
            }
        } else if let Some(held) = self.held()?.and_then(Option::<Vec<Extent>>::from_iter) {
            for index in held {
                let problem = || {
                    problem
                        .replace("{0}", &index.to_string())
                        .replace("{1}", &range.end.to_string())
                };
                self.e.expect(start, Relation::AtMost, index, problem)?;
                self.e.expect(index + 1, Relation::AtMost, range.end, problem)?;
            }
        } else if self.count() != 0 {
            let number = |value: Extent, ty| self.e.size(value, ty);
            // As an unsigned number, a distance from the start is huge if it is negative. So one
            // reduction serves both ends, and finds the culprit too.
            let distances =
                self.cast(wide)?.minus(number(start, wide)?)?.cast(Type::unsigned(64))?;
            let farthest = distances.largest(&self.axes_from(0))?.only()?;
            let fits = farthest.below(number((range.end - start).max(0), farthest.element())?)?;
            let fits = match self.count() {
                count if count.is_at_least(1) => fits,
                count => fits.or(number(count, Type::I64)?.equals(0.0)?)?,
            };
            let mut shown = vec![farthest.cast(wide)?.plus(number(start, wide)?)?];
            if range.end.is_open() {
                shown.push(number(range.end, Type::I64)?);
            }
            fits.fail_unless("index", problem, &shown)?;
        }
        Ok(self)
    }

    /// Refuses now, or else fails the run, unless all of these Booleans are true.
    pub fn require(self, problem: &str) -> Result<(), E> {
        let holds = self.reduce(hlo::Minimum::DEF, &self.axes_from(0))?.only()?;
        match holds.truth()? {
            Some(true) => Ok(()),
            Some(false) => refuse!("{problem}"),
            None => holds.fail_unless("run", problem, &[]),
        }
    }

    /// Fails the run unless this Boolean is true.
    fn fail_unless(self, code: &str, problem: &str, shown: &[Self]) -> Result<(), E> {
        let shown = Vec::from_iter(shown.iter().map(|operand| operand.id));
        let call = requirement(self.id, code, &self.e.0.describe(problem), &shown);
        self.e.many(call).map(drop)
    }

    /// NumPy's `take`.
    pub fn take(self, axis: i64, indices: Self) -> Result<Self, E> {
        let indices = indices.wrapped(self.extent(axis)?)?;
        if indices.rank() == 0
            && let Some(&[Some(position)]) = indices.held()?.as_deref()
        {
            return self.pick(axis, position);
        }
        self.take_within(axis, indices)
    }

    /// The same, of indices that lie within the axis by construction.
    pub fn take_within(self, axis: i64, indices: Self) -> Result<Self, E> {
        self.take_batched(self.axis(axis)?, 0, indices)
    }

    /// Replaces `axis` by the axes of `indices`, but for the first `batch`, which both share.
    pub fn take_batched(self, axis: usize, batch: usize, indices: Self) -> Result<Self, E> {
        let mut sizes = Extents::of(self.extents());
        (0..batch).chain([axis]).for_each(|taken| sizes[taken] = sizes[taken].min(1));
        let [axis, batch, own, theirs] =
            [axis, batch, self.rank(), indices.rank()].map(|count| count as i64);
        let inner = axis + theirs - batch;
        let numbers = GatherDimensionNumbers {
            offset_dims: (batch..axis).chain(inner..inner + own - axis - 1).collect(),
            collapsed_slice_dims: vec![axis],
            operand_batching_dims: (0..batch).collect(),
            start_indices_batching_dims: (0..batch).collect(),
            start_index_map: vec![axis],
            index_vector_dim: theirs,
        };
        self.e.one(hlo::Gather::state(self.id, indices.id, &numbers, sizes))
    }

    /// NumPy's `take_along_axis`, without broadcasting.
    pub fn take_along(self, axis: i64, indices: Self) -> Result<Self, E> {
        self.take_along_within(axis, indices.wrapped(self.extent(axis)?)?)
    }

    /// The same, of indices that are known to lie within the axis.
    pub fn take_along_within(self, axis: i64, indices: Self) -> Result<Self, E> {
        self.gather_points(self.coordinates(axis, indices)?)
    }

    /// The whole coordinates of the elements that `indices` pick along `axis`, on a new last axis.
    /// The indices must lie within the axis.
    pub fn coordinates(self, axis: i64, indices: Self) -> Result<Self, E> {
        let axis = self.axis(axis)?;
        let problem = || format!("the indices {} do not fit {}", indices.ty, self.ty);
        ensure!(indices.rank() == self.rank(), "{}", problem());
        for at in (0..self.rank()).filter(|&at| at != axis) {
            self.e.expect(indices.extents()[at], Relation::AtMost, self.extents()[at], problem)?;
        }
        let column = indices.cast(Type::I64)?.unsqueeze(&[-1])?;
        let coordinate = |at| match at == axis {
            true => Ok(column),
            false => self.e.iota(column.extents(), at as i64, Type::I64),
        };
        Self::concat(&(0..self.rank()).map(coordinate).collect::<Result<Vec<_>, E>>()?, -1)
    }

    /// `indices`, whose last axis holds coordinates along the axes after the first `batch`, with
    /// the coordinates along those put in front.
    pub fn points(self, mut indices: Self, batch: usize) -> Result<Self, E> {
        let depth = indices.size(-1)? as usize;
        let fits = batch < indices.rank() && batch + depth <= self.rank();
        let problem = {
            let ty = indices.ty;
            move || format!("the indices {ty} do not fit {}", self.ty)
        };
        ensure!(fits, "{}", problem());
        for axis in 0..batch {
            indices = indices.of_size(axis as i64, self.extents()[axis], problem)?;
        }
        let shape = indices.narrow(-1, 0, 1)?.extents();
        let coordinate = |axis: usize| match axis.checked_sub(batch) {
            None => self.e.iota(shape, axis as i64, Type::I64),
            Some(at) => {
                indices.narrow(-1, at as i64, 1)?.wrapped(self.extents()[axis])?.cast(Type::I64)
            }
        };
        Self::concat(&(0..batch + depth).map(coordinate).collect::<Result<Vec<_>, E>>()?, -1)
    }

    /// The slices at `points`, whose last axis holds coordinates along the leading axes.
    pub fn gather_points(self, points: Self) -> Result<Self, E> {
        let (depth, lead) = (points.size(-1)?, points.rank() as i64 - 1);
        let size = |(&size, axis): (&Extent, i64)| if axis < depth { size.min(1) } else { size };
        let sizes: Extents = self.extents().iter().zip(0..).map(size).collect();
        let numbers = GatherDimensionNumbers {
            offset_dims: (lead..lead + self.rank() as i64 - depth).collect(),
            collapsed_slice_dims: (0..depth).collect(),
            start_index_map: (0..depth).collect(),
            index_vector_dim: lead,
            ..Default::default()
        };
        self.e.one(hlo::Gather::state(self.id, points.id, &numbers, sizes))
    }

    /// Writes `updates` at `points`, or combines them by `def` with what is there.
    pub fn scatter(
        self,
        points: Self,
        mut updates: Self,
        def: Option<&'static OpDef>,
    ) -> Result<Self, E> {
        let (depth, lead) = (points.size(-1)?, points.rank() - 1);
        let shape = [&points.extents()[..lead], &self.extents()[depth as usize..]].concat();
        let problem = {
            let (shape, ty) = (&shape, updates.ty);
            move || format!("expected updates of shape {shape:?}, found {ty}")
        };
        ensure!(updates.rank() == shape.len(), "{}", problem());
        for (&own, &size) in updates.extents().iter().zip(&shape) {
            self.e.agree(own, size, problem)?;
        }
        updates = updates.conform(&shape)?;
        let numbers = ScatterDimensionNumbers {
            update_window_dims: updates.axes_from(lead),
            inserted_window_dims: (0..depth).collect(),
            scatter_dims_to_operand_dims: (0..depth).collect(),
            index_vector_dim: lead as i64,
            ..Default::default()
        };
        let body = match def {
            Some(def) => self.combiner(def)?,
            None => self.e.region(&[self.scalar_type(); 2], |pair| Ok(vec![pair[1]]))?,
        };
        self.e.one(hlo::Scatter::state(&[self.id], points.id, &[updates.id], &numbers, body))
    }

    /// The slice at `step` along the first axis, which is dropped.
    pub fn row(self, step: Self) -> Result<Self, E> {
        if self.extent(0)? == 0 {
            // A loop over these rows never runs, but its body still needs the type.
            return self.e.full(&self.extents()[1..], 0.0, self.element());
        }
        self.slice_at(0, step)?.squeeze(Some(&[0]))
    }

    /// This array with the slice at `step` along the first axis replaced.
    pub fn with_row(self, step: Self, row: Self) -> Result<Self, E> {
        self.with_slice_at(0, step, row.unsqueeze(&[0])?)
    }

    /// The slice of size 1 at a position that is known when the program runs.
    pub fn slice_at(self, axis: usize, position: Self) -> Result<Self, E> {
        self.run_from(axis, position, Extent::ONE)
    }

    /// `length` elements along `axis`, which lie within it, from a `start` that is data.
    pub fn run_from(self, axis: usize, start: Self, length: Extent) -> Result<Self, E> {
        let (mut sizes, starts) = (Extents::of(self.extents()), self.starts(axis, start)?);
        sizes[axis] = length;
        self.e.one(hlo::DynamicSlice::state(self.id, &starts, sizes))
    }

    /// Replaces what [`Self::slice_at`] would give.
    pub fn with_slice_at(self, axis: usize, position: Self, slice: Self) -> Result<Self, E> {
        let starts = self.starts(axis, position)?;
        self.e.one(hlo::DynamicUpdateSlice::state(self.id, slice.id, &starts))
    }

    fn starts(self, axis: usize, position: Self) -> Result<Vec<ValueId>, E> {
        let mut starts = vec![position.number(0.0)?.id; self.rank()];
        starts[axis] = position.id;
        Ok(starts)
    }
}
