//! Copies a block of an operand, with any strides, into the panels that the microkernel streams.
//!
//! A panel holds `width` columns for each step of depth in turn. The last panel is narrower if
//! fewer vectors hold the remaining columns; spare lanes are filled but mean nothing. Each vector of columns is
//! copied, transposed or gathered, whichever its offsets allow.

use super::MAX_VECTORS;
use crate::parts::pieces;
use crate::simd::{Scalar, Vector};

/// The arguments of the packing kernel.
pub struct Pack<T> {
    pub source: *const T,
    /// The element at a depth and column lies at the sum of their offsets from `source`.
    pub depth_offsets: *const isize,
    pub depth: usize,
    pub column_offsets: *const isize,
    pub columns: usize,
    /// Whether the column offsets are known to be consecutive, and the depth offsets.
    pub consecutive_columns: bool,
    pub consecutive_depth: bool,
    pub panels: *mut T,
    /// A whole number of vectors.
    pub width: usize,
}

/// A table of offsets: the first `length` multiples of `stride`.
pub fn ramp(length: usize, stride: isize) -> Vec<isize> {
    (0..length as isize).map(|index| index * stride).collect()
}

/// One vector's worth of columns, and where it goes.
struct Column<T> {
    offsets: *const isize,
    lanes: usize,
    to: *mut T,
    step: usize,
}

impl<T: Scalar> Pack<T> {
    /// # Safety
    /// The processor must support `V`, and every address that the fields describe must be valid.
    #[inline(always)]
    pub unsafe fn run<V: Vector<Lane = T>>(&self) {
        let is_plain = self.consecutive_columns && self.width <= MAX_VECTORS * V::LANES;
        let whole = if is_plain { self.columns / self.width } else { 0 };
        let padded = self.columns.next_multiple_of(V::LANES);
        // SAFETY: guaranteed by the caller.
        unsafe {
            match self.width / V::LANES {
                1 => self.copy_panels::<V, 1>(whole),
                2 => self.copy_panels::<V, 2>(whole),
                3 => self.copy_panels::<V, 3>(whole),
                _ => self.copy_panels::<V, MAX_VECTORS>(whole),
            }
            for panel in pieces(whole * self.width..self.columns, self.width) {
                for lanes in pieces(panel.clone(), V::LANES) {
                    let column = Column {
                        offsets: self.column_offsets.add(lanes.start),
                        lanes: lanes.len(),
                        to: self.panels.add(panel.start * self.depth + lanes.start - panel.start),
                        step: (padded - panel.start).min(self.width),
                    };
                    if is_consecutive(column.offsets, column.lanes) {
                        self.copy::<V>(&column);
                    } else {
                        self.transpose::<V>(&column);
                    }
                }
            }
        }
    }

    /// Copies the first `count` panels of consecutive columns, in the order of the source.
    #[inline(always)]
    unsafe fn copy_panels<V: Vector<Lane = T>, const VECTORS: usize>(&self, count: usize) {
        /// Rows copied side by side: few enough for the prefetcher and for the cache's ways.
        const BAND: usize = 8;
        let Pack { depth_offsets, panels, depth: steps, .. } = *self;
        let width = VECTORS * V::LANES;
        // SAFETY: guaranteed by the caller of `run`.
        unsafe {
            let source = self.source.wrapping_offset(*self.column_offsets);
            for band in pieces(0..steps, BAND) {
                for panel in 0..count {
                    let source = source.wrapping_add(panel * width);
                    for depth in band.clone() {
                        let from = source.wrapping_offset(*depth_offsets.add(depth));
                        let to = panels.add((panel * steps + depth) * width);
                        for vector in 0..VECTORS {
                            V::load(from.add(vector * V::LANES)).store(to.add(vector * V::LANES));
                        }
                    }
                }
            }
        }
    }

    #[inline(always)]
    unsafe fn copy<V: Vector<Lane = T>>(&self, column: &Column<T>) {
        // SAFETY: guaranteed by the caller of `run`.
        unsafe {
            let source = self.source.wrapping_offset(*column.offsets);
            for depth in 0..self.depth {
                let from = source.wrapping_offset(*self.depth_offsets.add(depth));
                let whole = column.lanes == V::LANES;
                let vector = if whole { V::load(from) } else { V::load_first(from, column.lanes) };
                vector.store(column.to.add(depth * column.step));
            }
        }
    }

    /// Moves groups of consecutive depths through registers, and gathers the rest one by one.
    #[inline(always)]
    unsafe fn transpose<V: Vector<Lane = T>>(&self, column: &Column<T>) {
        const MAX_LANES: usize = 16;
        // SAFETY: guaranteed by the caller of `run`.
        unsafe {
            // Spare lanes repeat the last column, which is as harmless as zero.
            let mut offsets = [0; MAX_LANES];
            for lane in 0..V::LANES {
                offsets[lane] = *column.offsets.add(lane.min(column.lanes - 1));
            }
            let mut depth = 0;
            while depth < self.depth {
                let from = self.source.wrapping_offset(*self.depth_offsets.add(depth));
                let to = column.to.add(depth * column.step);
                if depth + T::GROUP <= self.depth
                    && (self.consecutive_depth
                        || is_consecutive(self.depth_offsets.add(depth), T::GROUP))
                {
                    let rows = transpose_groups::<V>(from, offsets.as_ptr());
                    for row in 0..T::GROUP {
                        rows[row].store(to.add(row * column.step));
                    }
                    depth += T::GROUP;
                } else {
                    for lane in 0..V::LANES {
                        *to.add(lane) = *from.wrapping_offset(offsets[lane]);
                    }
                    depth += 1;
                }
            }
        }
    }
}

#[inline(always)]
unsafe fn is_consecutive(offsets: *const isize, count: usize) -> bool {
    // SAFETY: the caller passes `count` offsets.
    unsafe { (1..count).all(|index| *offsets.add(index) == *offsets + index as isize) }
}

/// Reads a group of elements at each lane's offset. Vector `i` of the result holds element `i` of
/// every group.
#[inline(always)]
pub(super) unsafe fn transpose_groups<V: Vector>(
    from: *const V::Lane,
    offsets: *const isize,
) -> [V; 4] {
    // SAFETY: the caller passes an offset for each lane, each with a group to read.
    unsafe {
        let [a, b] = [V::load_groups(from, offsets), V::load_groups(from, offsets.add(1))];
        if V::Lane::GROUP == 2 {
            let [first, second] = a.zip(b);
            return [first, second, first, second];
        }
        let [c, d] = [V::load_groups(from, offsets.add(2)), V::load_groups(from, offsets.add(3))];
        let ([ac_low, ac_high], [bd_low, bd_high]) = (a.zip(c), b.zip(d));
        let ([first, second], [third, fourth]) = (ac_low.zip(bd_low), ac_high.zip(bd_high));
        [first, second, third, fourth]
    }
}
