//! A pipeline of short rows, in which each thread takes a block of rows from start to end.
//!
//! The rows in between live in the thread's scratch memory. A batch's blocks are consecutive tasks,
//! so a thread packs that batch's right operands once.

use super::super::blocking::Core;
use super::super::grid::Grid;
use super::super::output::{Output, Place, hand_over};
use super::super::product::{Block, Destination, Extents, Product, Worker};
use super::super::shape::Shape;
use super::super::walk::Walk;
use super::{CALLBACK_CYCLES, Halves, reserve_spare};
use crate::kernels::{Kernels, MAX_ROWS};
use crate::library::{Job, RoutinePlan};
use crate::memory::{Needs, Region};
use crate::parts::{Parts, useful_threads};
use crate::simd::Scalar;
use crate::{Pipeline, Sharing};

pub struct BlockPipeline<T: 'static> {
    first: (Product<T>, Extents),
    second: (Product<T>, Extents),
    between: Region<T>,
    stride: Walk,
    spare: Option<Region<u8>>,
    output: Output<T>,
    grid: Grid,
    claims: Parts,
    cycles: f64,
    threads: usize,
}

impl<T: Scalar> BlockPipeline<T> {
    pub fn new(
        pipeline: &Pipeline,
        (kernels, core): (&'static Kernels<T>, Core),
        threads: usize,
        needs: &mut Needs,
    ) -> Self {
        let Halves { first, second, stride } = Halves::new::<T>(pipeline, core, false);
        let callback_cycles = |rows: usize| (rows * first.columns) as f64 * CALLBACK_CYCLES;
        let cycles = first.cycles + callback_cycles(first.batches * first.rows) + second.cycles;
        let threads = useful_threads(cycles, threads);

        let tallest = first.block_rows(first.columns.max(second.columns), 2);
        let (rows, whole) = (Parts::at_most(first.rows, tallest, MAX_ROWS), Parts::whole(1));
        let grid = Grid { batches: first.batches, depth: whole, columns: whole, rows };
        let grid = grid.balanced(threads, |rows, _| {
            let product = |shape: &Shape| shape.block_cycles(rows, shape.columns, shape.depth);
            product(&first) + callback_cycles(rows) + product(&second)
        });
        let (height, scratch) = (grid.rows.longest(), &mut needs.private);
        let [first_half, second_half] = [&first, &second].map(|shape| {
            let block = Extents { rows: height, columns: shape.columns, depth: shape.depth };
            (
                Product::new(shape, (block, grid.repeats_rhs(shape, threads)), kernels, scratch),
                block,
            )
        });
        BlockPipeline {
            between: scratch.reserve(height * stride),
            stride: Walk::strided(stride),
            spare: reserve_spare(pipeline, scratch),
            output: Output::of(&second, 3, second_half.1, scratch),
            first: first_half,
            second: second_half,
            grid,
            claims: grid.claims(threads),
            cycles,
            threads,
        }
    }

    unsafe fn compute(&self, job: &Job, task: usize, workers: &mut [Worker<T>; 2]) {
        let (batch, rows) =
            (task / self.grid.rows.count, self.grid.rows.get(task % self.grid.rows.count));
        let ((first, first_extents), (second, second_extents)) = (&self.first, &self.second);
        // SAFETY: a pipeline has three inputs.
        let [lhs, first_rhs, second_rhs] =
            [0, 1, 2].map(|index| unsafe { job.call.operand(index) });
        let scratch = workers[0].scratch;
        let tile = self.between.at(scratch);
        let between = Destination::starting(tile, rows.start, &self.stride);
        let is_last = rows.end == self.grid.rows.total && batch + 1 < self.grid.batches;
        let block = |lhs, product: &Product<T>, base, extents: &Extents, target| Block {
            lhs,
            rhs: product.rhs(base, batch),
            rows: rows.clone(),
            columns: 0..extents.columns,
            depth: 0..extents.depth,
            target,
            next_rhs: is_last.then(|| product.rhs(base, batch + 1)),
        };
        let place =
            |extents: &Extents| Place { batch, rows: rows.clone(), columns: 0..extents.columns };
        // SAFETY: these are the blocks planned for, and no other task has these rows.
        unsafe {
            let scores = block(first.lhs(lhs, batch), first, first_rhs, first_extents, between);
            first.compute(&scores, &mut workers[0]);
            let stride = self.stride.run.stride as usize;
            let spare = self.spare.map(|region| region.at(scratch));
            hand_over(
                &job.call,
                &place(first_extents),
                self.grid.rows.total,
                (tile, stride),
                spare,
            );
            let mixed = block(between.origin, second, second_rhs, second_extents, between);
            self.output.produce(&job.call, scratch, &place(second_extents), |target| {
                second.compute(&Block { target, ..mixed }, &mut workers[1]);
            });
        }
    }
}

impl<T: Scalar> RoutinePlan for BlockPipeline<T> {
    unsafe fn run(&self, job: &Job) {
        job.pool.run(self.claims.count, self.threads, |claims| {
            let mut workers = [(); 2].map(|()| Worker::new(job.scratch.private(claims.thread)));
            for task in claims.flat_map(|claim| self.claims.get(claim)) {
                // SAFETY: guaranteed by the caller; each task is claimed once.
                unsafe { self.compute(job, task, &mut workers) };
            }
        });
    }

    fn sharing(&self) -> Sharing {
        self.grid.sharing(self.cycles, self.threads)
    }
}
