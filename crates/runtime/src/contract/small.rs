//! Products so small that deciding what to do would take longer than doing it. Their kernel calls
//! are listed once, and each batch only adds its addresses.

use std::ops::Range;

use super::output::{Output, Place};
use super::packed::packing;
use super::product::{Destination, Extents, row_tiles};
use super::shape::Shape;
use super::walk::{LHS, RHS, Walk};
use crate::Sharing;
use crate::kernels::{Kernel, Kernels, MAX_ROWS, Strip, widest_tile};
use crate::library::{Job, RoutinePlan};
use crate::memory::{Needs, Region};
use crate::parts::{Parts, pieces, useful_threads};
use crate::simd::Scalar;

pub struct Small<T: 'static> {
    kernels: &'static Kernels<T>,
    size: Extents,
    starts: [isize; 2],
    batches: [Walk; 2],
    depth: [Walk; 2],
    rhs_columns: Walk,
    /// Room for the right operand as a plain matrix, unless it is one, and its row stride.
    copy: Option<Region<T>>,
    rhs_step: isize,
    tiles: Vec<Tile<T>>,
    output: Output<T>,
    tasks: Parts,
    cycles: f64,
    threads: usize,
}

/// One kernel call.
struct Tile<T> {
    kernel: Kernel<Strip<T>>,
    rows: Range<usize>,
    lhs_rows: [isize; MAX_ROWS],
    column: usize,
    last_lanes: usize,
}

impl<T: Scalar> Small<T> {
    pub fn new(
        shape: &Shape,
        kernels: &'static Kernels<T>,
        threads: usize,
        needs: &mut Needs,
    ) -> Self {
        const CALL_CYCLES: f64 = 50.0;
        let &Shape { ref axes, batches, rows, columns, depth, .. } = shape;
        let (lanes, lhs_rows) = (kernels.lanes, Walk::new(&axes.rows, LHS));
        let whole = columns - columns % lanes;
        let mut tiles = Vec::new();
        for rows in row_tiles(0..rows) {
            let lhs_rows =
                std::array::from_fn(|index| lhs_rows.at((rows.start + index).min(rows.end - 1)));
            let mut add = |kernel, column, last_lanes| {
                tiles.push(Tile { kernel, rows: rows.clone(), lhs_rows, column, last_lanes });
            };
            for panel in pieces(0..whole, widest_tile(kernels.registers, rows.len()) * lanes) {
                add(kernels.direct[rows.len() - 1][panel.len() / lanes - 1], panel.start, lanes);
            }
            if whole < columns {
                add(kernels.ragged[rows.len() - 1][0], whole, columns - whole);
            }
        }
        let size = Extents { rows, columns, depth };
        let depth_walks = [LHS, RHS].map(|side| Walk::with_windows(&axes.depth, side, depth));
        let rhs_columns = Walk::with_windows(&axes.columns, RHS, columns);
        let is_plain = rhs_columns.run.is_contiguous() && depth_walks[1].run.whole;
        let padded = columns.next_multiple_of(lanes);
        let cycles = shape.cycles + (batches * tiles.len()) as f64 * CALL_CYCLES;
        let threads = useful_threads(cycles, threads);
        Small {
            kernels,
            size,
            starts: [axes.lhs_offset as isize, axes.rhs_offset as isize],
            batches: [LHS, RHS].map(|side| Walk::new(&axes.batch, side)),
            copy: (!is_plain).then(|| needs.private.reserve(depth * padded)),
            rhs_step: if is_plain { depth_walks[1].run.stride } else { padded as isize },
            depth: depth_walks,
            rhs_columns,
            tiles,
            output: Output::of(shape, 2, size, &mut needs.private),
            tasks: Parts::new(batches, threads * 8),
            cycles,
            threads,
        }
    }

    unsafe fn compute(&self, job: &Job, scratch: *mut u8, batches: Range<usize>) {
        let mut strip = Strip::new(self.depth[0].window(0).1, self.size.depth, false);
        (strip.rhs_step, strip.panels) = (self.rhs_step, 1);
        for batch in batches {
            let [lhs, mut rhs] = [0, 1].map(|side| {
                // SAFETY: a contraction has two inputs.
                let base = unsafe { job.call.operand::<T>(side) };
                base.wrapping_offset(self.starts[side] + self.batches[side].at(batch))
            });
            if let Some(copy) = &self.copy {
                let (across, along) = (
                    (&self.rhs_columns, 0..self.size.columns),
                    (&self.depth[1], 0..self.size.depth),
                );
                let pack = packing(rhs, across, along, copy.at(scratch), self.rhs_step as usize);
                // SAFETY: the region has room for the whole operand.
                unsafe { (self.kernels.pack)(&pack) };
                rhs = copy.at(scratch);
            }
            let place = Place { batch, rows: 0..self.size.rows, columns: 0..self.size.columns };
            let compute = |target: Destination<T>| {
                for tile in &self.tiles {
                    strip.lhs = tile.lhs_rows.map(|row| lhs.wrapping_offset(row).cast_const());
                    strip
                        .out
                        .iter_mut()
                        .zip(tile.rows.clone())
                        .for_each(|(out, row)| *out = target.row(row));
                    (strip.rhs, strip.column) = (rhs.wrapping_add(tile.column), tile.column);
                    strip.last_lanes = tile.last_lanes;
                    // SAFETY: the tile lies within the product.
                    unsafe { (tile.kernel)(&strip) };
                }
            };
            // SAFETY: no other task has this batch.
            unsafe { self.output.produce(&job.call, scratch, &place, compute) };
        }
    }
}

impl<T: Scalar> RoutinePlan for Small<T> {
    unsafe fn run(&self, job: &Job) {
        job.pool.run(self.tasks.count, self.threads, |tasks| {
            let scratch = job.scratch.private(tasks.thread);
            // SAFETY: guaranteed by the caller; each task is claimed once.
            tasks.for_each(|task| unsafe { self.compute(job, scratch, self.tasks.get(task)) });
        });
    }

    fn sharing(&self) -> Sharing {
        Sharing::of_parts(&[self.tasks], self.cycles, self.threads)
    }
}
