//! The two methods for few rows, which read the right operand once, where it lies. They are bound
//! by memory, so they visit it in long contiguous stretches and prefetch ahead.

use std::ops::Range;
use std::ptr;

use super::blocking::{Banding, MAX_STREAMS};
use super::product::{Block, Extents, Operands, row_tiles};
use super::shape::Shape;
use crate::kernels::{DOT_ROWS, Dots, MAX_ROWS, Strip, widest_tile};
use crate::memory::{Layout, Region};
use crate::parts::pieces;
use crate::simd::Scalar;

/// Sweeps bands of the right operand's rows from left to right, adding into the target.
pub struct Direct {
    pass: Extents,
    banding: Banding,
    ahead: isize,
    /// The vectors across a tile of each height.
    vectors: [usize; MAX_ROWS],
}

impl Direct {
    pub fn new<T>(shape: &Shape, operands: &Operands<T>, pass: Extents) -> Direct {
        /// How far to prefetch along long rows, and across short ones.
        const AHEAD_BYTES: usize = 256;
        const AHEAD_ROWS: isize = 16;
        let banding = shape.banding();
        let ahead = match banding {
            Banding::Short => operands.rhs_depth.run.stride * AHEAD_ROWS,
            _ => (AHEAD_BYTES / size_of::<T>()) as isize,
        };
        let vectors = std::array::from_fn(|row| widest_tile(operands.kernels.registers, row + 1));
        Direct { pass, banding, ahead, vectors }
    }

    /// # Safety
    /// As for [`Product::compute`](super::product::Product::compute).
    pub unsafe fn compute<T>(&self, operands: &Operands<T>, block: &Block<T>) {
        let mut strip = operands.strip(block, &block.depth);
        (strip.rhs_step, strip.ahead) = (operands.rhs_depth.run.stride, self.ahead);
        let stretches = operands.rhs_columns.run.stretches(block.columns.clone());
        for columns in stretches.flat_map(|stretch| pieces(stretch, self.pass.columns)) {
            strip.accumulate = false;
            if self.banding == Banding::Interleaved {
                let bands = block.depth.len().div_ceil(self.pass.depth);
                let mut offsets = [0; MAX_STREAMS];
                strip.rhs_step = operands.rhs_depth.run.stride * bands as isize;
                for first in block.depth.start..block.depth.start + bands {
                    strip.depth = 0;
                    while first + strip.depth * bands < block.depth.end {
                        offsets[strip.depth] = operands.lhs_depth.at(first + strip.depth * bands);
                        strip.depth += 1;
                    }
                    strip.lhs_offsets = offsets.as_ptr();
                    // SAFETY: the band lies within the block.
                    unsafe { self.sweep(operands, block, &mut strip, (0, first), &columns) };
                }
            } else {
                for depth in pieces(block.depth.clone(), self.pass.depth) {
                    let (common, offsets) = operands.lhs_depth.window(depth.start);
                    (strip.lhs_offsets, strip.depth) = (offsets, depth.len());
                    // SAFETY: the band lies within the block.
                    unsafe {
                        self.sweep(operands, block, &mut strip, (common, depth.start), &columns)
                    };
                }
            }
        }
    }

    /// Adds the band that `strip` describes, given what to add to its offsets and its first depth.
    #[inline]
    unsafe fn sweep<T>(
        &self,
        operands: &Operands<T>,
        block: &Block<T>,
        strip: &mut Strip<T>,
        (common, depth): (isize, usize),
        columns: &Range<usize>,
    ) {
        let kernels = operands.kernels;
        let lanes = kernels.lanes;
        // The lanes are a power of two, and a division would show in so short a sweep.
        let whole_vectors = |columns: usize| columns >> lanes.trailing_zeros();
        let vectors = |columns: usize| whole_vectors(columns + lanes - 1);
        for rows in row_tiles(block.rows.clone()) {
            let height = rows.len() - 1;
            for (index, row) in rows.enumerate() {
                strip.lhs[index] = block.lhs.wrapping_offset(operands.lhs_rows.at(row) + common);
                strip.out[index] = block.target.row(row);
            }
            strip.rhs = operands.rhs_element(block.rhs, depth, columns.start);
            (strip.column, strip.last_lanes) = (columns.start - block.columns.start, lanes);
            let (widest, ragged) = (self.vectors[height], kernels.ragged[height]);
            let width = widest * lanes;
            let mut panels = if columns.len() < width { 0 } else { columns.len() / width };
            let mut left = columns.len() - panels * width;
            if left > 0 && panels > 0 && widest + vectors(left) <= ragged.len() {
                (panels, left) = (panels - 1, left + width);
            }
            let is_whole = left & (lanes - 1) == 0 && left < width;
            let rest =
                if is_whole || vectors(left) > ragged.len() { whole_vectors(left) } else { 0 };
            for (vectors, panels) in [(widest, panels), (rest, 1)] {
                if vectors * panels > 0 {
                    (strip.rhs_panel, strip.panels) = (vectors * lanes, panels);
                    // SAFETY: these panels lie within the block.
                    unsafe { kernels.direct[height][vectors - 1](strip) };
                    strip.advance(vectors * lanes);
                }
            }
            left -= rest * lanes;
            if left > 0 {
                (strip.panels, strip.last_lanes) = (1, left - (vectors(left) - 1) * lanes);
                // SAFETY: these are the block's last columns.
                unsafe { ragged[vectors(left) - 1](strip) };
            }
        }
        strip.accumulate = true;
    }
}

/// Takes the dot product of each row with each column.
pub struct DotProducts<T> {
    pass: Extents,
    ahead: isize,
    /// Room for a pass's rows, if they are not contiguous where they lie.
    gathered: Option<Region<T>>,
}

impl<T: Scalar> DotProducts<T> {
    pub fn new(operands: &Operands<T>, pass: Extents, scratch: &mut Layout) -> Self {
        /// Columns with gaps between them are prefetched at the same place in a later column.
        const AHEAD_BYTES: usize = 512;
        let (distance, stride) = (AHEAD_BYTES / size_of::<T>(), operands.rhs_columns.run.stride);
        let ahead = match pass.depth < 4 * distance {
            true => stride * distance.div_ceil(pass.depth) as isize,
            false => distance as isize,
        };
        let in_place = operands.lhs_depth.run.is_contiguous();
        let gathered = (!in_place).then(|| scratch.reserve(pass.rows * pass.depth));
        DotProducts { pass, ahead, gathered }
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
