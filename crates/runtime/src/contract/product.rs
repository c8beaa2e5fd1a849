//! One thread's view of a contraction: computing a block of rows and columns, by any method.

use std::ops::Range;

use super::direct::{Direct, DotProducts};
use super::packed::{Packed, Resident};
use super::shape::{Method, Shape};
use super::walk::{LHS, RHS, Walk};
use crate::kernels::{Kernels, MAX_ROWS, Strip};
use crate::memory::Layout;
use crate::simd::Scalar;

pub struct Product<T: 'static> {
    operands: Operands<T>,
    method: Planned<T>,
}

enum Planned<T> {
    Packed(Packed<T>),
    Direct(Direct),
    Dots(DotProducts<T>),
}

/// Where the elements of both operands are, and the kernels to use on them.
pub struct Operands<T: 'static> {
    pub kernels: &'static Kernels<T>,
    lhs_offset: isize,
    rhs_offset: isize,
    lhs_batch: Walk,
    rhs_batch: Walk,
    pub lhs_rows: Walk,
    pub lhs_depth: Walk,
    pub rhs_depth: Walk,
    pub rhs_columns: Walk,
}

/// The most of each dimension: in a [`Block`], or in one pass of a kernel over part of a block.
#[derive(Clone, Copy)]
pub struct Extents {
    pub rows: usize,
    pub columns: usize,
    pub depth: usize,
}

/// A part of one batch's product.
pub struct Block<'a, T> {
    /// The batch's operands.
    pub lhs: *const T,
    pub rhs: *const T,
    pub rows: Range<usize>,
    pub columns: Range<usize>,
    pub depth: Range<usize>,
    pub target: Destination<'a, T>,
    /// The first element of the right operand that the thread's next block is likely to read.
    pub next_rhs: Option<*const T>,
}

/// Where a block goes: row `r` of its first column is at `origin + rows.at(r)`.
#[derive(Clone, Copy)]
pub struct Destination<'a, T> {
    pub origin: *mut T,
    pub rows: &'a Walk,
}

impl<'a, T> Destination<'a, T> {
    /// The target that has row `first` at `start`.
    pub fn starting(start: *mut T, first: usize, rows: &'a Walk) -> Self {
        Destination { origin: start.wrapping_offset(-rows.at(first)), rows }
    }

    pub fn row(&self, row: usize) -> *mut T {
        self.origin.wrapping_offset(self.rows.at(row))
    }
}

/// What a thread remembers between the blocks of one call.
pub struct Worker<T> {
    pub scratch: *mut u8,
    pub resident: Option<Resident<T>>,
}

impl<T> Worker<T> {
    pub fn new(scratch: *mut u8) -> Self {
        Worker { scratch, resident: None }
    }
}

impl<T: Scalar> Product<T> {
    /// Plans for blocks of up to `block`, and reserves each thread's scratch memory. If a thread's
    /// blocks may have the same part of the right operand, `repeats_rhs` lets it keep their panels.
    pub fn new(
        shape: &Shape,
        (block, repeats_rhs): (Extents, bool),
        kernels: &'static Kernels<T>,
        scratch: &mut Layout,
    ) -> Product<T> {
        let (axes, pass) = (&shape.axes, Extents { rows: block.rows, ..shape.pass(block.depth) });
        let operands = Operands {
            kernels,
            lhs_offset: axes.lhs_offset as isize,
            rhs_offset: axes.rhs_offset as isize,
            lhs_batch: Walk::new(&axes.batch, LHS),
            rhs_batch: Walk::new(&axes.batch, RHS),
            lhs_rows: Walk::with_windows(&axes.rows, LHS, block.rows),
            lhs_depth: Walk::with_windows(&axes.depth, LHS, pass.depth),
            rhs_depth: Walk::with_windows(&axes.depth, RHS, pass.depth),
            rhs_columns: Walk::with_windows(&axes.columns, RHS, pass.columns.min(block.columns)),
        };
        let method = match shape.method {
            Method::Packed => {
                Planned::Packed(Packed::new(shape, &operands, (block, repeats_rhs), pass, scratch))
            }
            Method::Direct => Planned::Direct(Direct::new(shape, &operands, pass)),
            Method::Dots => Planned::Dots(DotProducts::new(&operands, pass, scratch)),
        };
        Product { operands, method }
    }

    /// The left operand of `batch`.
    pub fn lhs(&self, base: *const T, batch: usize) -> *const T {
        base.wrapping_offset(self.operands.lhs_offset + self.operands.lhs_batch.at(batch))
    }

    /// The right operand of `batch`.
    pub fn rhs(&self, base: *const T, batch: usize) -> *const T {
        base.wrapping_offset(self.operands.rhs_offset + self.operands.rhs_batch.at(batch))
    }

    pub fn rhs_element(&self, rhs: *const T, depth: usize, column: usize) -> *const T {
        self.operands.rhs_element(rhs, depth, column)
    }

    /// Overwrites the block's target with its sums.
    ///
    /// # Safety
    /// The block must be within the planned extents, with valid operands and target, and the
    /// worker's scratch memory must have the planned layout.
    pub unsafe fn compute(&self, block: &Block<T>, worker: &mut Worker<T>) {
        // SAFETY: guaranteed by the caller.
        unsafe {
            match &self.method {
                Planned::Packed(method) => method.compute(&self.operands, block, worker),
                Planned::Direct(method) => method.compute(&self.operands, block),
                Planned::Dots(method) => method.compute(&self.operands, block, worker.scratch),
            }
        }
    }
}

impl<T> Operands<T> {
    pub fn rhs_element(&self, rhs: *const T, depth: usize, column: usize) -> *const T {
        rhs.wrapping_offset(self.rhs_depth.at(depth) + self.rhs_columns.at(column))
    }

    /// Kernel arguments for one pass over `depth`, still without rows or a right operand.
    pub fn strip(&self, block: &Block<T>, depth: &Range<usize>) -> Strip<T> {
        let lhs_offsets = self.lhs_depth.window(depth.start).1;
        Strip::new(lhs_offsets, depth.len(), depth.start != block.depth.start)
    }

    /// The pointer to `row` that goes with the offsets of [`Operands::strip`].
    pub fn lhs_row(&self, block: &Block<T>, row: usize, depth: &Range<usize>) -> *const T {
        block.lhs.wrapping_offset(self.lhs_rows.at(row) + self.lhs_depth.window(depth.start).0)
    }
}

/// Divides `rows` into the fewest tiles, leaving none so short that its sums wait on each other.
pub fn row_tiles(mut rows: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        let height = match rows.len() {
            0 => return None,
            left @ 1..=MAX_ROWS => left,
            7 | 8 => 4,
            left @ 9..=25 if left % MAX_ROWS != 0 => 5,
            _ => MAX_ROWS,
        };
        rows.start += height;
        Some(rows.start - height..rows.start)
    })
}
