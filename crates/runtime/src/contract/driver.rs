//! Runs the blocks of a contraction on the pool.
//!
//! Tasks that share a part of the right operand are numbered consecutively, so a thread packs it
//! once. Normally a task delivers its own block. When the result is too small to occupy several
//! threads, tasks divide the depth too, or divide rows that the epilogue wants whole; they then
//! leave their sums in shared memory, and a second round adds and delivers them.

use std::ops::Range;
use std::slice;

use super::grid::{COLUMN_UNIT, Grid};
use super::output::{Output, Place, padded_stride};
use super::product::{Block, Destination, Extents, Product, Worker};
use super::shape::Shape;
use super::walk::Walk;
use crate::Sharing;
use crate::kernels::Kernels;
use crate::library::{Job, RoutinePlan};
use crate::memory::{Needs, Region};
use crate::parts::{Parts, useful_threads};
use crate::simd::Scalar;

pub struct Driver<T: 'static> {
    product: Product<T>,
    output: Output<T>,
    exchanged: bool,
    grid: Grid,
    claims: Parts,
    cycles: f64,
    threads: usize,
    partial: Option<PartialSums<T>>,
}

/// A whole result for each part of the depth, and how the second round divides it.
struct PartialSums<T> {
    region: Region<T>,
    stride: Walk,
    rows: Parts,
    columns: Parts,
    cycles: f64,
    threads: usize,
}

/// The part of the result that one run computes: all of it, or what [`Shape::slab`] planned for.
pub struct Slab {
    pub batches: Range<usize>,
    pub rows: Range<usize>,
}

impl Slab {
    /// The place of a block whose batch and rows count from the slab's first, unless the slab ends
    /// before it.
    pub fn place(&self, batch: usize, rows: Range<usize>, columns: Range<usize>) -> Option<Place> {
        let batch = self.batches.start + batch;
        let rows = self.rows.start + rows.start..(self.rows.start + rows.end).min(self.rows.end);
        (batch < self.batches.end && !rows.is_empty()).then_some(Place { batch, rows, columns })
    }
}

impl<T: Scalar> Driver<T> {
    pub fn new(
        shape: &Shape,
        kernels: &'static Kernels<T>,
        threads: usize,
        needs: &mut Needs,
    ) -> Driver<T> {
        let threads = useful_threads(shape.cycles, threads);
        let grid = Grid::new(shape, threads);
        let block = Extents {
            rows: grid.rows.longest(),
            columns: grid.columns.longest(),
            depth: grid.depth.longest(),
        };
        let repeats_rhs = grid.repeats_rhs(shape, threads);
        let divides_rows = shape.wants_whole_rows() && grid.columns.count > 1;
        let partial = (grid.depth.count > 1 || divides_rows).then(|| {
            let stride = padded_stride::<T>(shape.columns);
            let elements = grid.depth.count * shape.batches * shape.rows * stride;
            let cycles = elements as f64 / 2.0;
            let threads = useful_threads(cycles, threads);
            let count = if shape.wants_whole_columns() { 1 } else { threads };
            let (region, rows) = (needs.shared.reserve(elements), Parts::new(shape.rows, count));
            let count =
                if shape.wants_whole_rows() { 1 } else { threads / (shape.batches * rows.count) };
            let columns = Parts::aligned(shape.columns, count, COLUMN_UNIT);
            PartialSums { region, stride: Walk::strided(stride), rows, columns, cycles, threads }
        });
        let delivered = match &partial {
            Some(partial) => Extents {
                rows: partial.rows.longest(),
                columns: partial.columns.longest(),
                ..block
            },
            None => block,
        };
        Driver {
            product: Product::new(shape, (block, repeats_rhs), kernels, &mut needs.private),
            output: Output::of(shape, 2, delivered, &mut needs.private),
            exchanged: shape.exchanged,
            grid,
            claims: grid.claims(threads),
            cycles: shape.cycles,
            threads,
            partial,
        }
    }

    /// # Safety
    /// As for [`RoutinePlan::run`], but the operands need only hold what the slab reaches.
    pub unsafe fn run_slab(&self, job: &Job, slab: &Slab) {
        job.pool.run(self.claims.count, self.threads, |claims| {
            let mut worker = Worker::new(job.scratch.private(claims.thread));
            // SAFETY: guaranteed by the caller; each task is claimed once.
            claims.for_each(|claim| unsafe {
                self.compute(job, slab, self.claims.get(claim), &mut worker)
            });
        });
        if let Some(partial) = &self.partial {
            let count = self.grid.batches * partial.rows.count * partial.columns.count;
            job.pool.run(count, partial.threads, |tasks| {
                let scratch = job.scratch.private(tasks.thread);
                // SAFETY: as above.
                tasks.for_each(|task| unsafe { self.finish(partial, job, slab, task, scratch) });
            });
        }
    }

    /// Computes the blocks numbered `tasks`.
    unsafe fn compute(&self, job: &Job, slab: &Slab, tasks: Range<usize>, worker: &mut Worker<T>) {
        let (grid, product) = (&self.grid, &self.product);
        let operand = |index| {
            // SAFETY: a contraction has two inputs.
            unsafe { job.call.operand::<T>(index ^ usize::from(self.exchanged)) }
        };
        let mut task = grid.task(tasks.start);
        for _ in tasks {
            let [batch, split, column_part, row_part] = task;
            task = grid.successor(task);
            let (rows, columns) = (grid.rows.get(row_part), grid.columns.get(column_part));
            let Some(place) = slab.place(batch, rows, columns) else { continue };
            let next_rhs = (task[3] == 0 && task[0] < slab.batches.len()).then(|| {
                let (depth, columns) = (grid.depth.get(task[1]), grid.columns.get(task[2]));
                let rhs = product.rhs(operand(1), slab.batches.start + task[0]);
                product.rhs_element(rhs, depth.start, columns.start)
            });
            let scratch = worker.scratch;
            let mut compute = |target: Destination<T>| {
                let block = Block {
                    lhs: product.lhs(operand(0), place.batch),
                    rhs: product.rhs(operand(1), place.batch),
                    rows: place.rows.clone(),
                    columns: place.columns.clone(),
                    depth: grid.depth.get(split),
                    target,
                    next_rhs,
                };
                // SAFETY: the grid's blocks are the ones planned for, and no two overlap.
                unsafe { product.compute(&block, worker) }
            };
            match &self.partial {
                Some(partial) => {
                    compute(self.partial_sums(partial, job, slab, split, &place));
                }
                // SAFETY: as above.
                None => unsafe { self.output.produce(&job.call, scratch, &place, compute) },
            }
        }
    }

    /// Where one part of the depth leaves its sums for the columns of `place`.
    fn partial_sums<'a>(
        &self,
        partial: &'a PartialSums<T>,
        job: &Job,
        slab: &Slab,
        split: usize,
        place: &Place,
    ) -> Destination<'a, T> {
        let row =
            (split * self.grid.batches + place.batch - slab.batches.start) * self.grid.rows.total;
        let start = partial.region.at(job.scratch.shared).wrapping_offset(partial.stride.at(row));
        Destination::starting(
            start.wrapping_add(place.columns.start),
            slab.rows.start,
            &partial.stride,
        )
    }

    /// Adds the partial sums of a block, as a tree, and delivers them.
    unsafe fn finish(
        &self,
        partial: &PartialSums<T>,
        job: &Job,
        slab: &Slab,
        task: usize,
        scratch: *mut u8,
    ) {
        let columns = partial.columns.get(task % partial.columns.count);
        let task = task / partial.columns.count;
        let (batch, rows) =
            (task / partial.rows.count, partial.rows.get(task % partial.rows.count));
        let Some(place) = slab.place(batch, rows, columns) else { return };
        let columns = place.columns.len();
        let sums = |split, row| self.partial_sums(partial, job, slab, split, &place).row(row);
        // SAFETY: the first round filled this block, and no other task of this one has it.
        unsafe {
            for row in place.rows.clone() {
                // Going down, a part has received the later ones of its group before it is added.
                for split in (1..self.grid.depth.count).rev() {
                    let total = slice::from_raw_parts_mut(sums(split & (split - 1), row), columns);
                    let more = slice::from_raw_parts(sums(split, row), columns);
                    total.iter_mut().zip(more).for_each(|(sum, &more)| *sum = *sum + more);
                }
            }
            let (tile, stride) = (sums(0, place.rows.start), partial.stride.run.stride as usize);
            self.output.deliver(&job.call, scratch, &place, tile, stride);
        }
    }
}

impl<T: Scalar> RoutinePlan for Driver<T> {
    unsafe fn run(&self, job: &Job) {
        let whole = Slab { batches: 0..self.grid.batches, rows: 0..self.grid.rows.total };
        // SAFETY: guaranteed by the caller.
        unsafe { self.run_slab(job, &whole) }
    }

    fn sharing(&self) -> Sharing {
        self.partial.iter().fold(self.grid.sharing(self.cycles, self.threads), |blocks, partial| {
            let tasks = [Parts::singles(self.grid.batches), partial.rows, partial.columns];
            blocks.then(Sharing::of_parts(&tasks, partial.cycles, partial.threads))
        })
    }
}
