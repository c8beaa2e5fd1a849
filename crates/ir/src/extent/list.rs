//! An extent for each axis.

use std::fmt;
use std::ops::{Deref, DerefMut};

use smallvec::SmallVec;

use super::Extent;
use crate::Shape;

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Extents(SmallVec<[Extent; 6]>);

impl Extents {
    /// From numbers or from extents.
    pub fn of(sizes: &[impl Into<Extent> + Copy]) -> Self {
        sizes.iter().copied().collect()
    }

    pub fn filled(size: impl Into<Extent>, count: usize) -> Self {
        Self(SmallVec::from_elem(size.into(), count))
    }

    /// The numbers, unless one of `extents` is open.
    pub fn known(extents: &[Extent]) -> Option<Shape> {
        extents.iter().map(|extent| extent.known()).collect()
    }

    pub fn estimates(extents: &[Extent]) -> Shape {
        extents.iter().map(|extent| extent.estimate()).collect()
    }
}

impl Deref for Extents {
    type Target = SmallVec<[Extent; 6]>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Extents {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl<T: Into<Extent>> FromIterator<T> for Extents {
    fn from_iter<I: IntoIterator<Item = T>>(sizes: I) -> Self {
        Self(sizes.into_iter().map(Into::into).collect())
    }
}

impl IntoIterator for Extents {
    type Item = Extent;
    type IntoIter = smallvec::IntoIter<[Extent; 6]>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl fmt::Debug for Extents {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
