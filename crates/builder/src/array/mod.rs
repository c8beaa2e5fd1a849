//! A value with methods that append ops. Sizes may be open, and axes may count from the end.

mod control;
mod elementwise;
mod indexing;
mod layout;
mod reduction;

use downhaul_dialects::stablehlo as hlo;
use downhaul_ir::{Dense, Extent, Type, ValueId};

pub use self::control::Trip;
pub use self::elementwise::Operand;
pub use self::layout::{distinct_axes, normalize_axis};
use crate::{Emitter, Invalid};

/// `E` is what its sink fails with.
pub struct Array<'e, E> {
    pub e: Emitter<'e, E>,
    pub id: ValueId,
    pub ty: Type,
}

impl<E> Clone for Array<'_, E> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<E> Copy for Array<'_, E> {}

impl<E: From<Invalid>> Array<'_, E> {
    pub fn shape(self) -> &'static [i64] {
        self.ty.shape()
    }

    pub fn extents(self) -> &'static [Extent] {
        self.ty.extents()
    }

    pub fn rank(self) -> usize {
        self.ty.rank()
    }

    pub fn element(self) -> Type {
        self.ty.element()
    }

    pub fn count(self) -> Extent {
        self.ty.count()
    }

    pub fn axis(self, axis: i64) -> Result<usize, E> {
        Ok(normalize_axis(axis, self.rank())?)
    }

    pub fn extent(self, axis: i64) -> Result<Extent, E> {
        Ok(self.extents()[self.axis(axis)?])
    }

    /// The size of an axis that must not be open.
    pub fn size(self, axis: i64) -> Result<i64, E> {
        let open = || Invalid::Other(format!("axis {axis} of {} needs a fixed size", self.ty));
        Ok(self.extent(axis)?.known().ok_or_else(open)?)
    }

    /// The extents, of which there must be `N`.
    pub fn sizes<const N: usize>(self) -> Result<[Extent; N], E> {
        let wrong = |_| Invalid::Other(format!("expected a tensor of rank {N}, found {}", self.ty));
        Ok(self.extents().try_into().map_err(wrong)?)
    }

    /// The axes from `first` on.
    pub fn axes_from(self, first: usize) -> Vec<i64> {
        (first as i64..self.rank() as i64).collect()
    }

    /// The contents, if the sink can tell them now.
    pub fn known(self) -> Result<Option<Dense>, E> {
        self.e.0.known(self.id)
    }

    /// A constant in place of this value, if it is [`known`](Self::known).
    pub fn precomputed(self) -> Result<Self, E> {
        if self.e.edit(|b| b.value(self.id).producer::<hlo::Constant>().is_some()) {
            return Ok(self);
        }
        self.known()?.map_or(Ok(self), |value| self.e.dense(value))
    }
}

pub fn ids<E>(arrays: &[Array<'_, E>]) -> Vec<ValueId> {
    arrays.iter().map(|array| array.id).collect()
}
