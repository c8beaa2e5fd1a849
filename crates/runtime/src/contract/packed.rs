//! The method for many rows. Each pass copies a part of the right operand into panels that fill a
//! fraction of the second-level cache, then runs every strip of rows across them.
//!
//! If a thread's next block has the same columns, and all their panels fit in scratch memory, they
//! are kept. The left operand is read in place, unless its steps of depth are far apart.

use std::ops::Range;

use super::cost::FAR_STEP;
use super::lookahead::{Lookahead, Stretches};
use super::product::{Block, Extents, Operands, Worker, row_tiles};
use super::shape::Shape;
use super::walk::Walk;
use crate::kernels::{Kernels, MAX_ROWS, Pack, Strip, ramp, steps_per_prefetch, widest_tile};
use crate::memory::{CACHE_LINE, Layout, Region};
use crate::parts::pieces;
use crate::simd::{Scalar, prefetch_far};

/// The most panels that a thread keeps from one block to the next.
const RESIDENT_BYTES: usize = 4 << 20;
const NEARLY_A_PAGE: usize = 4000;
/// How many rows of the left operand are copied at a time: whole tiles and whole cache lines.
const LHS_ROWS: usize = 48;

pub struct Packed<T> {
    pass: Extents,
    /// The vectors across a panel.
    vectors: usize,
    panels: Region<T>,
    /// Whether `panels` has room for all passes of a block.
    keeps_panels: bool,
    /// Room for a copy of some rows, and the offset of each step of depth in it.
    lhs_copy: Option<(Region<T>, Vec<isize>)>,
    /// Whether rows are long and contiguous, and so worth fetching a strip ahead.
    fetches_rows: bool,
    fetch_source: Lookahead,
    fetch_panels: Lookahead,
    fetch_nothing: Lookahead,
}

/// Identifies the part of the right operand whose panels a thread holds.
pub struct Resident<T>(*const T, Range<usize>, Range<usize>);

/// One pass over a block.
struct Pass<'a, T> {
    columns: Range<usize>,
    depth: Range<usize>,
    panels: *mut T,
    upcoming: Option<(&'a Lookahead, *const u8)>,
}

impl<T: Scalar> Packed<T> {
    pub fn new(
        shape: &Shape,
        operands: &Operands<T>,
        (block, repeats_rhs): (Extents, bool),
        mut pass: Extents,
        scratch: &mut Layout,
    ) -> Self {
        let Kernels { lanes, registers, .. } = *operands.kernels;
        let vectors = widest_tile(registers, MAX_ROWS).min(shape.columns.div_ceil(lanes));
        let width = vectors * lanes;
        pass.columns = pass.columns.min(block.columns.next_multiple_of(width));
        let all = block.columns.next_multiple_of(lanes) * block.depth;
        let keeps_panels = repeats_rhs && all * size_of::<T>() <= RESIDENT_BYTES;
        let panels = scratch.reserve(if keeps_panels { all } else { pass.columns * pass.depth });

        // A copy pays if several tiles read it, or if each step would be on another page.
        let step = operands.lhs_depth.run.stride.unsigned_abs();
        let copies_lhs = step >= FAR_STEP
            && operands.lhs_rows.run.has_stretches_of(lanes)
            && (pass.columns >= 4 * width || step * size_of::<T>() >= NEARLY_A_PAGE);
        let lhs_copy = copies_lhs
            .then(|| (scratch.reserve(LHS_ROWS * pass.depth), ramp(pass.depth, lanes as isize)));

        let strips = block.rows.div_ceil(MAX_ROWS);
        let slots = pass.columns.div_ceil(width) * (pass.depth / steps_per_prefetch(vectors));
        let fetch = |count, elements, stride| {
            Lookahead::new(Stretches::of::<T>(count, elements, stride), strips, slots)
        };
        let (depth, columns) = (operands.rhs_depth.run, operands.rhs_columns.run);
        let fetch_source = if columns.is_contiguous() && depth.whole {
            fetch(pass.depth, pass.columns, depth.stride)
        } else if depth.is_contiguous() && columns.whole {
            fetch(pass.columns, pass.depth, columns.stride)
        } else {
            Lookahead::idle(slots)
        };
        let fetch_panels = fetch(pass.depth, pass.columns, pass.columns as isize);
        let fetch_nothing = Lookahead::idle(slots.max(pass.depth));
        Packed {
            pass,
            vectors,
            panels,
            keeps_panels,
            lhs_copy,
            fetches_rows: operands.lhs_depth.run.is_contiguous() && pass.depth >= 128,
            fetch_source,
            fetch_panels,
            fetch_nothing,
        }
    }

    /// # Safety
    /// As for [`Product::compute`](super::product::Product::compute).
    pub unsafe fn compute(&self, operands: &Operands<T>, block: &Block<T>, worker: &mut Worker<T>) {
        let lanes = operands.kernels.lanes;
        let is_resident = worker.resident.as_ref().is_some_and(|Resident(rhs, columns, depth)| {
            (rhs, columns, depth) == (&block.rhs, &block.columns, &block.depth)
        });
        let mut panels = self.panels.at(worker.scratch);
        for columns in pieces(block.columns.clone(), self.pass.columns) {
            for depth in pieces(block.depth.clone(), self.pass.depth) {
                let end = panels.wrapping_add(columns.len().next_multiple_of(lanes) * depth.len());
                let source = |depth, column| operands.rhs_element(block.rhs, depth, column);
                let next = if depth.end < block.depth.end {
                    Some(source(depth.end, columns.start))
                } else {
                    (columns.end < block.columns.end)
                        .then(|| source(block.depth.start, columns.end))
                };
                let upcoming = match next {
                    Some(_) if is_resident => Some((&self.fetch_panels, end.cast_const().cast())),
                    _ => next.or(block.next_rhs).map(|start| (&self.fetch_source, start.cast())),
                };
                let pass = Pass { columns: columns.clone(), depth, panels, upcoming };
                // SAFETY: the pass lies within the block, and `panels` has room for it.
                unsafe {
                    if !is_resident {
                        let across = (&operands.rhs_columns, pass.columns.clone());
                        let along = (&operands.rhs_depth, pass.depth.clone());
                        let width = self.vectors * lanes;
                        (operands.kernels.pack)(&packing(block.rhs, across, along, panels, width));
                    }
                    self.multiply(operands, block, &pass, worker.scratch);
                }
                if self.keeps_panels {
                    panels = end;
                }
            }
        }
        if self.keeps_panels {
            worker.resident = Some(Resident(block.rhs, block.columns.clone(), block.depth.clone()));
        }
    }

    /// Runs every strip of the block's rows across the pass's panels.
    unsafe fn multiply(
        &self,
        operands: &Operands<T>,
        block: &Block<T>,
        pass: &Pass<T>,
        scratch: *mut u8,
    ) {
        let (kernels, depth) = (operands.kernels, &pass.depth);
        let (lanes, width) = (kernels.lanes, self.vectors * kernels.lanes);
        let (whole, rest) = (pass.columns.len() / width, pass.columns.len() % width);
        let rest_vectors = rest.div_ceil(lanes);
        let mut strip = operands.strip(block, depth);
        strip.rhs_panel = width * depth.len();
        let mut number = 0;
        let group = if self.lhs_copy.is_some() { LHS_ROWS } else { block.rows.len() };
        for group in pieces(block.rows.clone(), group) {
            let copy = self.lhs_copy.as_ref().map(|(region, offsets)| {
                let (across, along) = (&operands.lhs_rows, &operands.lhs_depth);
                let copy = region.at(scratch);
                let pack = packing(
                    block.lhs,
                    (across, group.clone()),
                    (along, depth.clone()),
                    copy,
                    lanes,
                );
                // SAFETY: these rows lie within the block, and the region has room for them.
                unsafe { (kernels.pack)(&pack) };
                strip.lhs_offsets = offsets.as_ptr();
                copy.cast_const()
            });
            for rows in row_tiles(group.clone()) {
                let next_rows = rows.end..(rows.end + MAX_ROWS).min(block.rows.end);
                if self.fetches_rows {
                    next_rows.for_each(|row| start_fetching(operands.lhs_row(block, row, depth)));
                }
                let height = rows.len() - 1;
                for (index, row) in rows.enumerate() {
                    let (copied, lane) = (row - group.start, (row - group.start) & (lanes - 1));
                    strip.lhs[index] = match copy {
                        Some(copy) => copy.wrapping_add((copied - lane) * depth.len() + lane),
                        None => operands.lhs_row(block, row, depth),
                    };
                    strip.out[index] = block.target.row(row);
                }
                (strip.rhs, strip.column) = (pass.panels, pass.columns.start - block.columns.start);
                let share = pass
                    .upcoming
                    .and_then(|(fetch, start)| Some((fetch, fetch.share(start, number)?)));
                number += 1;
                if whole > 0 {
                    self.schedule(&mut strip, share);
                    (strip.panels, strip.last_lanes) = (whole, lanes);
                    // SAFETY: the panels are packed, and the schedule has a slot for each step.
                    unsafe { kernels.packed[height][self.vectors - 1](&strip) };
                    strip.advance(width);
                }
                if rest > 0 {
                    self.schedule(&mut strip, share.filter(|_| whole == 0));
                    (strip.panels, strip.last_lanes) = (1, rest - (rest_vectors - 1) * lanes);
                    // SAFETY: as above; a narrower tile takes no more slots.
                    unsafe { kernels.packed[height][rest_vectors - 1](&strip) };
                }
            }
        }
    }

    fn schedule(&self, strip: &mut Strip<T>, share: Option<(&Lookahead, *const u8)>) {
        let (lookahead, start) = share.unwrap_or((&self.fetch_nothing, strip.rhs.cast()));
        (strip.schedule, strip.upcoming) = (lookahead.schedule.as_ptr(), start);
    }
}

/// Asks for enough of a row to set the hardware prefetcher going.
fn start_fetching<T>(row: *const T) {
    (0..4).for_each(|line| prefetch_far(row.wrapping_byte_add(line * CACHE_LINE)));
}

/// The arguments that pack some of `operand` into panels `width` across.
pub fn packing<T>(
    operand: *const T,
    (across, columns): (&Walk, Range<usize>),
    (along, depth): (&Walk, Range<usize>),
    panels: *mut T,
    width: usize,
) -> Pack<T> {
    let (column_part, column_offsets) = across.window(columns.start);
    let (depth_part, depth_offsets) = along.window(depth.start);
    Pack {
        source: operand.wrapping_offset(column_part + depth_part),
        depth_offsets,
        depth: depth.len(),
        column_offsets,
        columns: columns.len(),
        consecutive_columns: across.run.is_contiguous(),
        consecutive_depth: along.run.is_contiguous(),
        panels,
        width,
    }
}
