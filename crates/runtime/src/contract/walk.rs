//! The map from a linear index over some axes to an offset in one operand.
//!
//! Each operand merges its own axes, so a convolution's kernel is a plain matrix even though its
//! input is not. What does not merge into one stride is tabulated.

use std::iter;
use std::ops::Range;

use crate::Axis;
use crate::kernels::ramp;

/// Selects an operand's stride.
pub type Side = fn(&Axis) -> i64;
pub const LHS: Side = |axis| axis.lhs;
pub const RHS: Side = |axis| axis.rhs;
pub const OUT: Side = |axis| axis.out;

/// The innermost stretch of indices that are equally spaced in an operand.
#[derive(Clone, Copy)]
pub struct Run {
    pub length: usize,
    pub stride: isize,
    /// Whether it covers every index.
    pub whole: bool,
}

impl Run {
    pub fn of(axes: &[Axis], side: Side) -> Run {
        let mut run = Run { length: 1, stride: 1, whole: true };
        for axis in axes.iter().rev().filter(|axis| axis.size > 1) {
            if run.length == 1 {
                run.stride = side(axis) as isize;
            } else if side(axis) as isize != run.stride * run.length as isize {
                return Run { whole: false, ..run };
            }
            run.length *= axis.size;
        }
        run
    }

    /// Whether all indices lie side by side.
    pub fn is_contiguous(self) -> bool {
        self.whole && self.stride == 1
    }

    /// Whether stretches of at least `length` indices do.
    pub fn has_stretches_of(self, length: usize) -> bool {
        self.stride == 1 && self.length >= length
    }

    /// Cuts `indices` wherever a run ends.
    pub fn stretches(self, mut indices: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let mut end = if self.whole {
            indices.end
        } else {
            (indices.start + 1).next_multiple_of(self.length)
        };
        iter::from_fn(move || {
            let stretch = indices.start..end.min(indices.end);
            (indices.start, end) = (stretch.end, end.saturating_add(self.length));
            (!stretch.is_empty()).then_some(stretch)
        })
    }
}

pub struct Walk {
    pub run: Run,
    /// Every offset, or if the run is whole, those of the longest window.
    table: Vec<isize>,
}

impl Walk {
    /// A walk for [`Walk::at`] alone.
    pub fn new(axes: &[Axis], side: Side) -> Walk {
        Walk::with_windows(axes, side, 0)
    }

    /// A walk that also gives windows of up to `longest` indices.
    pub fn with_windows(axes: &[Axis], side: Side, longest: usize) -> Walk {
        let run = Run::of(axes, side);
        if run.whole {
            return Walk { run, table: ramp(longest, run.stride) };
        }
        let table = axes.iter().fold(vec![0], |outer: Vec<isize>, axis| {
            let inner = ramp(axis.size, side(axis) as isize);
            outer.iter().flat_map(|base| inner.iter().map(move |offset| base + offset)).collect()
        });
        Walk { run, table }
    }

    pub fn strided(stride: usize) -> Walk {
        let run = Run { length: usize::MAX, stride: stride as isize, whole: true };
        Walk { run, table: Vec::new() }
    }

    #[inline]
    pub fn at(&self, index: usize) -> isize {
        if self.run.whole { index as isize * self.run.stride } else { self.table[index] }
    }

    /// The offsets from `start` on, as a common part and a table of what to add to it.
    #[inline]
    pub fn window(&self, start: usize) -> (isize, *const isize) {
        match self.run.whole {
            true => (self.at(start), self.table.as_ptr()),
            false => (0, self.table[start..].as_ptr()),
        }
    }
}
