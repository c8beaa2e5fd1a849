//! The method for a right operand that many calls share, such as a weight inside a loop. One
//! routine copies it into panels, and each later call streams them.
//!
//! A panel is a few vectors wide and has the whole depth; the last is only as wide as it must be.
//! A thread is dealt the same neighbouring panels on every call, so they stay in its own cache.

use std::ops::Range;

use super::blocking::Core;
use super::cost::Route;
use super::lookahead::Lookahead;
use super::packed::packing;
use super::product::{Block, Extents, Operands, row_tiles};
use super::shape::{Method, Shape};
use super::walk::{LHS, RHS, Run, Walk};
use crate::kernels::{Kernel, Kernels, MAX_ROWS, Strip, steps_per_prefetch, widest_tile};
use crate::library::{Job, RoutinePlan};
use crate::memory::CACHE_LINE;
use crate::parts::{Parts, pieces, useful_threads};
use crate::routine::extent;
use crate::simd::Scalar;
use crate::{Axis, Contraction, Element, Operand, Prepacked, Sharing, Target};

impl Prepacked {
    /// The same contraction with `operand` packed ahead, if that makes each call faster.
    pub fn if_faster(
        contraction: &Contraction,
        operand: Operand,
        target: Target,
    ) -> Option<Prepacked> {
        /// The most memory that a second copy of an operand may take.
        const MOST_BYTES: usize = 32 << 20;
        if contraction.element == Element::Bf16Pair || !contraction.allows_right(operand) {
            return None;
        }
        let core = Core::of(target, contraction.element);
        let panels = Shape::oriented(contraction, operand, core).prepacked();
        let prepacked = Prepacked { contraction: contraction.clone(), operand };
        let bytes = prepacked.elements() * core.element_bytes;
        // The estimate holds for panels of whole vectors, and rows that are no windows.
        let is_plain = panels.columns >= core.lanes && Run::of(&panels.axes.depth, LHS).whole;
        let pays = || Route::fastest(contraction, core).loses_to(&panels, bytes);
        (is_plain && bytes <= MOST_BYTES && pays()).then_some(prepacked)
    }

    /// The room for the panels, which is enough on every instruction set and with any caches.
    pub fn elements(&self) -> usize {
        let axes = self.contraction.with_right(self.operand);
        extent(&distinct_batches(&axes)) * batch_elements(&axes)
    }
}

/// The batch axes along which the right operand changes.
fn distinct_batches(axes: &Contraction) -> Vec<Axis> {
    axes.batch.iter().copied().filter(|axis| axis.rhs != 0).collect()
}

/// The distance between the panels of two batches. No vector is longer than a cache line.
fn batch_elements(axes: &Contraction) -> usize {
    extent(&axes.columns).next_multiple_of(CACHE_LINE / axes.element.bytes()) * extent(&axes.depth)
}

impl Shape {
    /// This shape with panels in place of its right operand.
    pub(super) fn prepacked(mut self) -> Shape {
        let mut stride = batch_elements(&self.axes);
        for axis in self.axes.batch.iter_mut().rev().filter(|axis| axis.rhs != 0) {
            axis.rhs = stride as i64;
            stride *= axis.size;
        }
        self.axes.rhs_offset = 0;
        self.by_fastest_of(&[Method::Prepacked])
    }
}

/// Writes the panels.
pub struct Packer<T: 'static> {
    kernels: &'static Kernels<T>,
    offset: isize,
    walks: [Walk; 3],
    batches: usize,
    batch_elements: usize,
    columns: Parts,
    depth: usize,
    width: usize,
    cycles: f64,
    threads: usize,
}

impl<T: Scalar> Packer<T> {
    pub fn new(shape: &Shape, kernels: &'static Kernels<T>, threads: usize) -> Self {
        let (axes, width) = (&shape.axes, shape.panel_width());
        let batch = distinct_batches(axes);
        let vectors = extent(&batch) * batch_elements(axes) / kernels.lanes;
        let cycles = 2.0 * vectors as f64;
        let threads = useful_threads(cycles, threads);
        let columns = Parts::aligned(shape.columns, threads, width);
        Packer {
            kernels,
            offset: axes.rhs_offset as isize,
            walks: [
                Walk::new(&batch, RHS),
                Walk::with_windows(&axes.columns, RHS, columns.longest()),
                Walk::with_windows(&axes.depth, RHS, shape.depth),
            ],
            batches: extent(&batch),
            batch_elements: batch_elements(axes),
            columns,
            depth: shape.depth,
            width,
            cycles,
            threads,
        }
    }

    unsafe fn pack(&self, job: &Job, batch: usize, columns: Range<usize>) {
        let [batches, across, along] = &self.walks;
        // SAFETY: the operands are the source and room for all panels, of which no other task
        // writes these.
        unsafe {
            let [source, panels] = [0, 1].map(|index| job.call.operand::<T>(index));
            let source = source.wrapping_offset(self.offset + batches.at(batch));
            let panels = panels.add(batch * self.batch_elements + columns.start * self.depth);
            let along = (along, 0..self.depth);
            (self.kernels.pack)(&packing(source, (across, columns), along, panels, self.width));
        }
    }
}

impl<T: Scalar> RoutinePlan for Packer<T> {
    unsafe fn run(&self, job: &Job) {
        let count = self.columns.count;
        job.pool.run(self.batches * count, self.threads, |tasks| {
            for task in tasks {
                // SAFETY: guaranteed by the caller; each task is claimed once.
                unsafe { self.pack(job, task / count, self.columns.get(task % count)) };
            }
        });
    }

    fn sharing(&self) -> Sharing {
        let dimensions = [Parts::singles(self.batches), self.columns];
        Sharing::of_parts(&dimensions, self.cycles, self.threads)
    }
}

/// Reads the panels.
pub struct Panels {
    pass: Extents,
    width: usize,
    /// Of the whole product, and so of each panel.
    depth: usize,
    fetch_nothing: Lookahead,
}

impl Panels {
    pub fn new(shape: &Shape, pass: Extents) -> Panels {
        let width = shape.panel_width();
        let slots =
            pass.columns / width * pass.depth / steps_per_prefetch(width / shape.core.lanes);
        let fetch_nothing = Lookahead::idle(slots.max(pass.depth));
        Panels { pass, width, depth: shape.depth, fetch_nothing }
    }

    /// # Safety
    /// As for [`Product::compute`](super::product::Product::compute). The block must begin with a
    /// panel, and end with one.
    pub unsafe fn compute<T>(&self, operands: &Operands<T>, block: &Block<T>) {
        for columns in pieces(block.columns.clone(), self.pass.columns) {
            let last = columns.end - columns.len() % self.width;
            for depth in pieces(block.depth.clone(), self.pass.depth) {
                let mut strip = operands.strip(block, &depth);
                strip.schedule = self.fetch_nothing.schedule.as_ptr();
                strip.upcoming = block.rhs.cast();
                for rows in row_tiles(block.rows.clone()) {
                    for (index, row) in rows.clone().enumerate() {
                        strip.lhs[index] = operands.lhs_row(block, row, &depth);
                        strip.out[index] = block.target.row(row);
                    }
                    for part in [columns.start..last, last..columns.end] {
                        if !part.is_empty() {
                            let vectors =
                                self.aim(&mut strip, operands.kernels, block, part, depth.start);
                            // SAFETY: the strip lies within the block, and the schedule has a slot
                            // for each step.
                            unsafe { kernel(operands.kernels, rows.len(), vectors)(&strip) };
                        }
                    }
                }
            }
        }
    }

    /// Points `strip` at `columns`, which are whole panels or the last one. Returns their vectors.
    fn aim<T>(
        &self,
        strip: &mut Strip<T>,
        kernels: &Kernels<T>,
        block: &Block<T>,
        columns: Range<usize>,
        depth: usize,
    ) -> usize {
        const AHEAD_STEPS: isize = 8;
        let width = columns.len().min(self.width);
        let step = width.next_multiple_of(kernels.lanes);
        strip.rhs = block.rhs.wrapping_add(columns.start * self.depth + depth * step);
        (strip.rhs_step, strip.ahead) = (step as isize, step as isize * AHEAD_STEPS);
        (strip.rhs_panel, strip.panels) = (step * self.depth, columns.len() / width);
        strip.column = columns.start - block.columns.start;
        strip.last_lanes = width + kernels.lanes - step;
        step / kernels.lanes
    }
}

/// The unrolled kernels exist only for the widths that suit a full strip of rows.
fn kernel<T>(kernels: &Kernels<T>, rows: usize, vectors: usize) -> Kernel<Strip<T>> {
    let is_unrolled = vectors <= widest_tile(kernels.registers, MAX_ROWS);
    (if is_unrolled { &kernels.packed } else { &kernels.direct })[rows - 1][vectors - 1]
}
