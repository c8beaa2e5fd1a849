//! The two methods for few rows, which read the right operand once, where it lies. They are bound
//! by memory, so they visit it in long contiguous stretches and prefetch ahead.

use std::ptr;

use super::product::{Block, Extents, Operands, row_tiles};
use super::shape::Shape;
use super::walk::{RHS, Run};
use crate::kernels::{DOT_ROWS, Dots, MAX_ROWS, widest_tile};
use crate::memory::{Layout, Region};
use crate::parts::{Parts, pieces};
use crate::simd::Float;

/// Sweeps bands of the right operand's rows from left to right, adding into the target.
pub struct Direct {
    pass: Extents,
    ahead: isize,
    /// The vectors across a tile of each height.
    vectors: [usize; MAX_ROWS],
}

impl Direct {
    pub fn pass<T>(shape: &Shape, depth: usize) -> Extents {
        /// The sums of a sweep stay in the first-level cache.
        const TARGET_BYTES: usize = 16 << 10;
        const BAND_BYTES: usize = 16 << 10;
        let columns = (TARGET_BYTES / size_of::<T>() / shape.rows).next_multiple_of(192);
        let stride = Run::of(&shape.axes.depth, RHS).stride.unsigned_abs().max(1);
        let band =
            (BAND_BYTES / size_of::<T>() / stride).clamp(if shape.rows > 2 { 16 } else { 8 }, 256);
        Extents { rows: shape.rows, columns, depth: Parts::at_most(depth, band, 1).longest() }
    }

    pub fn new<T>(operands: &Operands<T>, pass: Extents) -> Direct {
        let ahead = operands.rhs_depth.run.stride * pass.depth.min(32) as isize;
        let vectors = std::array::from_fn(|row| widest_tile(operands.kernels.registers, row + 1));
        Direct { pass, ahead, vectors }
    }

    /// # Safety
    /// As for [`Product::compute`](super::product::Product::compute).
    pub unsafe fn compute<T>(&self, operands: &Operands<T>, block: &Block<T>) {
        let kernels = operands.kernels;
        let lanes = kernels.lanes;
        for columns in pieces(block.columns.clone(), self.pass.columns) {
            let (whole, ragged) = (columns.len() >> lanes.ilog2(), columns.len() & (lanes - 1));
            for depth in pieces(block.depth.clone(), self.pass.depth) {
                let mut strip = operands.strip(block, &depth);
                (strip.rhs_step, strip.ahead) = (operands.rhs_depth.run.stride, self.ahead);
                for rows in row_tiles(block.rows.clone()) {
                    let height = rows.len() - 1;
                    for (index, row) in rows.enumerate() {
                        strip.lhs[index] = operands.lhs_row(block, row, &depth);
                        let skipped = columns.start - block.columns.start;
                        strip.out[index] = block.target.row(row).wrapping_add(skipped);
                    }
                    strip.rhs = operands.rhs_element(block.rhs, depth.start, columns.start);
                    strip.last_lanes = lanes;
                    let widest = self.vectors[height];
                    for (vectors, panels) in [(widest, whole / widest), (whole % widest, 1)] {
                        if vectors * panels > 0 {
                            (strip.rhs_panel, strip.panels) = (vectors * lanes, panels);
                            // SAFETY: these panels lie within the block.
                            unsafe { kernels.direct[height][vectors - 1](&strip) };
                            strip.advance(vectors * lanes);
                        }
                    }
                    if ragged > 0 {
                        (strip.panels, strip.last_lanes) = (1, ragged);
                        // SAFETY: these are the block's last columns.
                        unsafe { kernels.ragged[height](&strip) };
                    }
                }
            }
        }
    }
}

/// Takes the dot product of each row with each column.
pub struct DotProducts<T> {
    pass: Extents,
    ahead: isize,
    /// Room for a pass's rows, if they are not contiguous where they lie.
    gathered: Option<Region<T>>,
}

impl<T> DotProducts<T> {
    pub fn pass(shape: &Shape, depth: usize) -> Extents {
        /// The rows of one kernel call stay in the first-level cache.
        const ROW_BYTES: usize = 16 << 10;
        /// Columns that several calls read stay in the second.
        const COLUMN_BYTES: usize = 128 << 10;
        let limit = ROW_BYTES / size_of::<T>() / shape.rows.min(DOT_ROWS);
        let depth = Parts::at_most(depth, limit, 16).longest();
        let columns = (COLUMN_BYTES / size_of::<T>() / depth).next_multiple_of(16).min(1024);
        Extents { rows: shape.rows, columns, depth }
    }
}

impl<T: Float> DotProducts<T> {
    pub fn new(operands: &Operands<T>, pass: Extents, scratch: &mut Layout) -> Self {
        /// Short columns are prefetched this far ahead, longer ones one group of four ahead.
        const AHEAD_BYTES: usize = 4096;
        let columns_ahead = (AHEAD_BYTES / size_of::<T>() / pass.depth).max(1).next_multiple_of(4);
        let in_place = operands.lhs_depth.run.is_contiguous();
        let gathered = (!in_place).then(|| scratch.reserve(pass.rows * pass.depth));
        DotProducts {
            pass,
            ahead: operands.rhs_columns.run.stride * columns_ahead as isize,
            gathered,
        }
    }

    /// # Safety
    /// As for [`Product::compute`](super::product::Product::compute).
    pub unsafe fn compute(&self, operands: &Operands<T>, block: &Block<T>, scratch: *mut u8) {
        for depth in pieces(block.depth.clone(), self.pass.depth) {
            let lhs_row = |row: usize| match &self.gathered {
                Some(region) => {
                    region.at(scratch).wrapping_add((row - block.rows.start) * depth.len())
                }
                None => operands.lhs_row(block, row, &depth).cast_mut(),
            };
            if self.gathered.is_some() {
                let offsets = operands.lhs_depth.window(depth.start).1;
                for row in block.rows.clone() {
                    let (from, to) = (operands.lhs_row(block, row, &depth), lhs_row(row));
                    for step in 0..depth.len() {
                        // SAFETY: an element of the block goes to the room reserved for it.
                        unsafe { *to.add(step) = *from.wrapping_offset(*offsets.add(step)) };
                    }
                }
            }
            for columns in pieces(block.columns.clone(), self.pass.columns) {
                let (common, column_offsets) = operands.rhs_columns.window(columns.start);
                let mut dots = Dots {
                    lhs: [ptr::null(); DOT_ROWS],
                    rhs: block.rhs.wrapping_offset(common).wrapping_add(depth.start),
                    column_offsets,
                    columns: columns.len(),
                    depth: depth.len(),
                    out: [ptr::null_mut(); DOT_ROWS],
                    accumulate: depth.start != block.depth.start,
                    ahead: self.ahead,
                };
                for rows in pieces(block.rows.clone(), DOT_ROWS) {
                    for (index, row) in rows.clone().enumerate() {
                        dots.lhs[index] = lhs_row(row);
                        let skipped = columns.start - block.columns.start;
                        dots.out[index] = block.target.row(row).wrapping_add(skipped);
                    }
                    // SAFETY: these rows and columns lie within the block.
                    unsafe { operands.kernels.dots[rows.len() - 1](&dots) };
                }
            }
        }
    }
}
