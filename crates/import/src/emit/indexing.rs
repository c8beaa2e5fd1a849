//! Gathers and scatters. A negative index counts from the end.
//!
//! An index that is out of range is refused if it is a constant. At run time it is clamped by a
//! gather and skipped by a scatter, as StableHLO specifies.

use downhaul_dialects::stablehlo::{self as hlo, GatherDimensionNumbers, ScatterDimensionNumbers};
use downhaul_ir::{OpDef, Type};

use super::Term;
use crate::error::{Outcome, ensure, refuse};

impl<'e> Term<'e> {
    /// These indices into an axis of `size`, counted from its start.
    pub fn wrapped(self, size: i64) -> Outcome<Self> {
        let is_index = self.element().is_integer() && self.element() != Type::I1;
        ensure!(is_index, "expected integers as indices, found {}", self.ty);
        if let Some(known) = self.known()? {
            if let Some(index) = known.ints().find(|index| !(-size..size).contains(index)) {
                refuse!("the index {index} is out of range for an axis of size {size}");
            }
            if known.ints().all(|index| index >= 0) {
                return self.precomputed();
            }
        }
        if self.element().is_unsigned() {
            return Ok(self);
        }
        let is_wide = self.element().bits() >= Some(32) && size <= i32::MAX.into();
        let x = if is_wide { self } else { self.cast(Type::I64)? };
        x.plus(size as f64)?.when(x.below(0.0)?, x)
    }

    /// NumPy's `take`.
    pub fn take(self, axis: i64, indices: Self) -> Outcome<Self> {
        let indices = indices.wrapped(self.size(axis)?)?;
        if indices.rank() == 0
            && let Some(known) = indices.known()?
        {
            return self.pick(axis, known.ints().sum());
        }
        self.take_within(axis, indices)
    }

    /// The same, of indices that lie within the axis by construction.
    pub fn take_within(self, axis: i64, indices: Self) -> Outcome<Self> {
        let gather = |x: Self, axis: usize| {
            let mut sizes = x.shape().to_vec();
            sizes[axis] = sizes[axis].min(1);
            let (axis, rank) = (axis as i64, indices.rank() as i64);
            let numbers = GatherDimensionNumbers {
                offset_dims: (0..axis).chain(axis + rank..x.rank() as i64 - 1 + rank).collect(),
                collapsed_slice_dims: vec![axis],
                start_index_map: vec![axis],
                index_vector_dim: rank,
                ..Default::default()
            };
            x.e.one(hlo::Gather::state(x.id, indices.unsqueeze(&[-1])?.id, &numbers, &sizes))
        };
        if indices.rank() == 1 { self.along(axis, gather) } else { gather(self, self.axis(axis)?) }
    }

    /// NumPy's `take_along_axis`, without broadcasting.
    pub fn take_along(self, axis: i64, indices: Self) -> Outcome<Self> {
        self.gather_points(self.coordinates(axis, indices)?)
    }

    /// The whole coordinates of the elements that `indices` pick along `axis`, on a new last axis.
    pub fn coordinates(self, axis: i64, indices: Self) -> Outcome<Self> {
        let (size, axis) = (self.size(axis)?, self.axis(axis)?);
        let sizes = self.shape().iter().zip(indices.shape()).enumerate();
        let fits =
            indices.rank() == self.rank() && { sizes }.all(|(at, (x, it))| at == axis || it <= x);
        ensure!(fits, "the indices {} do not fit {}", indices.ty, self.ty);
        let column = indices.wrapped(size)?.cast(Type::I64)?.unsqueeze(&[-1])?;
        let coordinate = |at| match at == axis {
            true => Ok(column),
            false => self.e.iota(column.shape(), at as i64, Type::I64),
        };
        Self::concat(&(0..self.rank()).map(coordinate).collect::<Outcome<Vec<_>>>()?, -1)
    }

    /// `indices`, whose last axis holds coordinates along the axes after the first `batch`, with
    /// the coordinates along those put in front.
    pub fn points(self, indices: Self, batch: usize) -> Outcome<Self> {
        let depth = indices.size(-1)? as usize;
        let fits = batch < indices.rank() && batch + depth <= self.rank();
        let fits = fits && self.shape()[..batch] == indices.shape()[..batch];
        ensure!(fits, "the indices {} do not fit {}", indices.ty, self.ty);
        let shape = indices.narrow(-1, 0, 1)?.shape();
        let coordinate = |axis: usize| match axis.checked_sub(batch) {
            None => self.e.iota(shape, axis as i64, Type::I64),
            Some(at) => {
                indices.narrow(-1, at as i64, 1)?.wrapped(self.shape()[axis])?.cast(Type::I64)
            }
        };
        Self::concat(&(0..batch + depth).map(coordinate).collect::<Outcome<Vec<_>>>()?, -1)
    }

    /// The slices at `points`, whose last axis holds coordinates along the leading axes.
    pub fn gather_points(self, points: Self) -> Outcome<Self> {
        let (depth, lead) = (points.size(-1)?, points.rank() as i64 - 1);
        let size = |(&size, axis): (&i64, i64)| if axis < depth { size.min(1) } else { size };
        let sizes: Vec<i64> = self.shape().iter().zip(0..).map(size).collect();
        let numbers = GatherDimensionNumbers {
            offset_dims: (lead..lead + self.rank() as i64 - depth).collect(),
            collapsed_slice_dims: (0..depth).collect(),
            start_index_map: (0..depth).collect(),
            index_vector_dim: lead,
            ..Default::default()
        };
        self.e.one(hlo::Gather::state(self.id, points.id, &numbers, &sizes))
    }

    /// Writes `updates` at `points`, or combines them by `def` with what is there.
    pub fn scatter(
        self,
        points: Self,
        updates: Self,
        def: Option<&'static OpDef>,
    ) -> Outcome<Self> {
        let (depth, lead) = (points.size(-1)?, points.rank() - 1);
        let shape = [&points.shape()[..lead], &self.shape()[depth as usize..]].concat();
        ensure!(
            updates.shape() == shape,
            "expected updates of shape {shape:?}, found {}",
            updates.ty
        );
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
    pub fn row(self, step: Self) -> Outcome<Self> {
        if self.size(0)? == 0 {
            // A loop over these rows never runs, but its body still needs the type.
            return self.e.full(&self.shape()[1..], 0.0, self.element());
        }
        let sizes = [&[1], &self.shape()[1..]].concat();
        let starts = self.row_start(step)?;
        self.e.one(hlo::DynamicSlice::state(self.id, &starts, &sizes))?.squeeze(Some(&[0]))
    }

    /// This term with the slice at `step` along the first axis replaced.
    pub fn with_row(self, step: Self, row: Self) -> Outcome<Self> {
        let (row, starts) = (row.unsqueeze(&[0])?, self.row_start(step)?);
        self.e.one(hlo::DynamicUpdateSlice::state(self.id, row.id, &starts))
    }

    fn row_start(self, step: Self) -> Outcome<Vec<downhaul_ir::ValueId>> {
        let zero = step.number(0.0)?.id;
        Ok((0..self.rank()).map(|axis| if axis == 0 { step.id } else { zero }).collect())
    }
}
