//! Sets of axes, and the order in which such a set comes last.

use std::ops::{BitAnd, BitOr, Sub};

use downhaul_ir::Extent;

use crate::cost::guess;

/// It holds no axis of size 1, whose place makes no difference in memory.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Axes(u64);

impl Axes {
    pub const MOST: usize = u64::BITS as usize;

    /// Those of `axes` that are longer than 1 in `shape`.
    pub fn among(shape: &[Extent], axes: impl IntoIterator<Item = usize>) -> Self {
        let long = axes.into_iter().filter(|&axis| axis < Self::MOST && guess(shape[axis]) > 1);
        Self(long.fold(0, |bits, axis| bits | 1 << axis))
    }

    pub fn all(shape: &[Extent]) -> Self {
        Self::among(shape, 0..shape.len())
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn contains(self, axis: i64) -> bool {
        (axis as usize) < Self::MOST && self.0 >> axis & 1 == 1
    }

    /// Whether they are some of the axes of `shape`, so that they could come first or last.
    pub fn divide(self, shape: &[Extent]) -> bool {
        !self.is_empty() && self != Self::all(shape)
    }

    /// Whether they are innermost in a tensor of `shape` already.
    pub fn are_last(self, shape: &[Extent]) -> bool {
        self.is_empty() || (Self::all(shape) - self).0 >> self.0.trailing_zeros() == 0
    }

    /// The transposition that puts them last, and keeps every other order.
    pub fn moved_last(self, shape: &[Extent]) -> Vec<i64> {
        let mut order = Vec::from_iter(0..shape.len() as i64);
        if !self.are_last(shape) {
            order.sort_by_key(|&axis| self.contains(axis));
        }
        order
    }
}

impl BitAnd for Axes {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for Axes {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Sub for Axes {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}
