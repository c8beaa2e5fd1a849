//! The matrix microkernel: a few rows of the left operand times a row of panels of the right one.
//!
//! The left operand is read where it lies, through a pointer for each row and an offset for each
//! step of depth. That covers any strides, and with them convolution, for one scalar load a step.
//! Each result is summed in depth order whatever the shape of its tile.

use std::ptr;

use crate::memory::CACHE_LINE;
use crate::simd::{Scalar, Vector, prefetch, prefetch_far};

/// The height of a full tile: as many row pointers as x86-64 has registers to spare.
pub const MAX_ROWS: usize = 6;
pub const MAX_VECTORS: usize = 4;

/// The right operand is in whole, padded panels, and `schedule` says what to prefetch.
pub const PACKED: u8 = 0;
/// The right operand is read where it lies, and prefetched `ahead` elements further on.
pub const DIRECT: u8 = 1;
/// As `DIRECT`, but only `last_lanes` of the last vector exist.
pub const RAGGED: u8 = 2;

/// The most vectors across a tile of `rows`, leaving registers for a step's operands.
pub const fn widest_tile(registers: usize, rows: usize) -> usize {
    let vectors = (registers - 1) / (rows + 1);
    if vectors < MAX_VECTORS { vectors } else { MAX_VECTORS }
}

/// How many steps of depth a packed tile takes for each entry of its schedule.
pub const fn steps_per_prefetch(vectors: usize) -> usize {
    if vectors > 2 { 2 } else { 4 }
}

/// The arguments of a kernel for some number of rows and of vectors in a panel.
pub struct Strip<T> {
    pub lhs: [*const T; MAX_ROWS],
    /// For each step of depth, the offset from a row's pointer to its element.
    pub lhs_offsets: *const isize,
    pub depth: usize,
    pub rhs: *const T,
    /// Elements from one step of depth to the next, and from one panel to the next.
    pub rhs_step: isize,
    pub rhs_panel: usize,
    pub panels: usize,
    /// How many lanes of each panel's last vector to store.
    pub last_lanes: usize,
    pub out: [*mut T; MAX_ROWS],
    /// The first panel's first column in `out`.
    pub column: usize,
    /// Whether to add to `out` rather than overwrite it.
    pub accumulate: bool,
    pub ahead: isize,
    /// Byte offsets from `upcoming` to prefetch, one for each [`steps_per_prefetch`] of each panel.
    pub schedule: *const i32,
    pub upcoming: *const u8,
}

type Sums<V, const ROWS: usize, const VECTORS: usize> = [[V; VECTORS]; ROWS];

impl<T> Strip<T> {
    /// Arguments that still lack rows and a right operand.
    pub fn new(lhs_offsets: *const isize, depth: usize, accumulate: bool) -> Strip<T> {
        Strip {
            lhs: [ptr::null(); MAX_ROWS],
            lhs_offsets,
            depth,
            rhs: ptr::null(),
            rhs_step: 0,
            rhs_panel: 0,
            panels: 0,
            last_lanes: 0,
            out: [ptr::null_mut(); MAX_ROWS],
            column: 0,
            accumulate,
            ahead: 0,
            schedule: ptr::null(),
            upcoming: ptr::null(),
        }
    }

    /// Moves past the panels that a kernel has just computed, each `width` columns wide.
    pub fn advance(&mut self, width: usize) {
        self.rhs = self.rhs.wrapping_add(self.panels * self.rhs_panel);
        self.column += self.panels * width;
    }
}

impl<T: Scalar> Strip<T> {
    /// # Safety
    /// The processor must support `V`, and every address that the fields describe must be valid,
    /// except for those that are only prefetched.
    #[inline(always)]
    pub unsafe fn run<
        V: Vector<Lane = T>,
        const ROWS: usize,
        const VECTORS: usize,
        const MODE: u8,
    >(
        &self,
    ) {
        // Shapes that no driver asks for are not worth compiling.
        if const {
            let rows = if MODE == PACKED { MAX_ROWS } else { ROWS };
            MODE != RAGGED && VECTORS > widest_tile(V::REGISTERS, rows)
        } {
            unreachable!("the tile does not fit in registers");
        }
        let mut schedule = self.schedule;
        for panel in 0..self.panels {
            let column = self.column + panel * VECTORS * V::LANES;
            let mut rhs = self.rhs.wrapping_add(panel * self.rhs_panel);
            let mut offsets = self.lhs_offsets;
            // SAFETY: guaranteed by the caller.
            unsafe {
                let mut sums = [[V::splat(T::ZERO); VECTORS]; ROWS];
                let end = offsets.add(self.depth);
                if MODE == PACKED {
                    for row in 0..ROWS {
                        for line in 0..(VECTORS * size_of::<V>()).div_ceil(CACHE_LINE) {
                            prefetch(
                                self.out[row].add(column).wrapping_byte_add(line * CACHE_LINE),
                            );
                        }
                    }
                    let steps = const { steps_per_prefetch(VECTORS) };
                    let unrolled_end = end.sub(self.depth % steps);
                    while offsets != unrolled_end {
                        prefetch_far(self.upcoming.wrapping_offset(*schedule as isize));
                        schedule = schedule.add(1);
                        for _ in 0..steps {
                            self.step::<V, ROWS, VECTORS, MODE>(&mut sums, &mut offsets, &mut rhs);
                        }
                    }
                }
                while offsets != end {
                    self.step::<V, ROWS, VECTORS, MODE>(&mut sums, &mut offsets, &mut rhs);
                }
                self.store(&sums, column);
            }
        }
    }

    #[inline(always)]
    unsafe fn step<V: Vector<Lane = T>, const ROWS: usize, const VECTORS: usize, const MODE: u8>(
        &self,
        sums: &mut Sums<V, ROWS, VECTORS>,
        offsets: &mut *const isize,
        rhs: &mut *const T,
    ) {
        /// Panels of line-wide vectors leave the second-level cache faster than the hardware
        /// prefetcher alone delivers them.
        const PANEL_AHEAD_BYTES: usize = 1024;
        // SAFETY: guaranteed by the caller of `run`.
        unsafe {
            for line in 0..(VECTORS * size_of::<V>()).div_ceil(CACHE_LINE) {
                let line = rhs.wrapping_byte_add(line * CACHE_LINE);
                if MODE != PACKED {
                    prefetch(line.wrapping_offset(self.ahead));
                } else if size_of::<V>() == CACHE_LINE && VECTORS > 2 {
                    prefetch(line.wrapping_byte_add(PANEL_AHEAD_BYTES));
                }
            }
            let mut right = [V::splat(T::ZERO); VECTORS];
            for vector in 0..VECTORS {
                right[vector] = match MODE {
                    RAGGED if vector == VECTORS - 1 => {
                        V::load_first(rhs.add(vector * V::LANES), self.last_lanes)
                    }
                    _ => V::load(rhs.add(vector * V::LANES)),
                };
            }
            let offset = **offsets;
            for row in 0..ROWS {
                let left = V::splat(*self.lhs[row].wrapping_offset(offset));
                for vector in 0..VECTORS {
                    sums[row][vector] = left.mul_add(right[vector], sums[row][vector]);
                }
            }
            *offsets = offsets.add(1);
        }
        *rhs = match MODE {
            PACKED => rhs.wrapping_add(VECTORS * V::LANES),
            _ => rhs.wrapping_offset(self.rhs_step),
        };
    }

    #[inline(always)]
    unsafe fn store<V: Vector<Lane = T>, const ROWS: usize, const VECTORS: usize>(
        &self,
        sums: &Sums<V, ROWS, VECTORS>,
        column: usize,
    ) {
        let mut sums = *sums;
        let (last, lanes) = (VECTORS - 1, self.last_lanes);
        // SAFETY: guaranteed by the caller of `run`.
        unsafe {
            // All loads come first: rows a page apart would seem to depend on each other's stores.
            if self.accumulate {
                for row in 0..ROWS {
                    for vector in 0..VECTORS {
                        let from = self.out[row].add(column + vector * V::LANES);
                        let whole = vector < last || lanes == V::LANES;
                        let earlier =
                            if whole { V::load(from) } else { V::load_first(from, lanes) };
                        sums[row][vector] = sums[row][vector].add(earlier);
                    }
                }
            }
            for row in 0..ROWS {
                for vector in 0..last {
                    sums[row][vector].store(self.out[row].add(column + vector * V::LANES));
                }
            }
            let column = column + last * V::LANES;
            if lanes == V::LANES {
                for row in 0..ROWS {
                    sums[row][last].store(self.out[row].add(column));
                }
            } else {
                for row in 0..ROWS {
                    sums[row][last].store_first(self.out[row].add(column), lanes);
                }
            }
        }
    }
}
