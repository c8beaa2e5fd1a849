//! Two products with a callback between them, run a block of rows at a time.
//!
//! The intermediate rows live in each thread's scratch memory. A batch's blocks are consecutive
//! tasks, so a thread packs that batch's right operands once.

use super::driver::{CLAIMS_PER_THREAD, block_rows};
use super::output::{Output, Place, hand_over, padded_stride};
use super::product::{Block, Destination, Extents, Product, Worker};
use super::shape::Shape;
use super::walk::Walk;
use crate::kernels::{Kernels, MAX_ROWS};
use crate::library::{Job, RoutinePlan};
use crate::memory::{Needs, Region};
use crate::parts::{Parts, useful_threads};
use crate::simd::Scalar;
use crate::{Axis, Contraction, Epilogue, Pipeline, Sharing};

pub struct Stages<T: 'static> {
    first: (Product<T>, Extents),
    second: (Product<T>, Extents),
    between: Region<T>,
    stride: Walk,
    spare: Option<Region<u8>>,
    output: Output<T>,
    batches: usize,
    rows: Parts,
    claims: Parts,
    cycles: f64,
    threads: usize,
}

impl<T: Scalar> Stages<T> {
    pub fn new(
        pipeline: &Pipeline,
        kernels: &'static Kernels<T>,
        threads: usize,
        needs: &mut Needs,
    ) -> Stages<T> {
        /// A guess at what the callback spends on each element.
        const CALLBACK_CYCLES: f64 = 1.0;
        let first = Shape::new(pipeline.first.clone(), kernels.lanes);
        let stride = padded_stride::<T>(first.columns);
        let second = Shape::new(reading_rows(&pipeline.second, stride), kernels.lanes);
        let between = (first.batches * first.rows * first.columns) as f64;
        let cycles = first.cycles + second.cycles + between * CALLBACK_CYCLES;
        let threads = useful_threads(cycles, threads);

        let tallest = block_rows::<T>(&first, first.columns.max(second.columns), 2);
        let mut count = first.rows.div_ceil(tallest);
        while !(first.batches * count).is_multiple_of(threads)
            && first.batches * count < 8 * threads
        {
            count += 1;
        }
        let rows = Parts::aligned(first.rows, count, MAX_ROWS);
        let scratch = &mut needs.private;
        let mut stage = |shape: &Shape| {
            let block =
                Extents { rows: rows.longest(), columns: shape.columns, depth: shape.depth };
            (Product::new(shape, block, kernels, scratch), block)
        };
        let (first_stage, second_stage) = (stage(&first), stage(&second));
        Stages {
            between: scratch.reserve(rows.longest() * stride),
            stride: Walk::strided(stride),
            spare: (pipeline.spare_bytes > 0).then(|| scratch.reserve(pipeline.spare_bytes)),
            output: Output::new(&second, 3, second_stage.1, scratch),
            first: first_stage,
            second: second_stage,
            batches: first.batches,
            rows,
            claims: Parts::new(first.batches * rows.count, threads * CLAIMS_PER_THREAD),
            cycles,
            threads,
        }
    }

    unsafe fn compute(&self, job: &Job, task: usize, workers: &mut [Worker<T>; 2]) {
        let (batch, rows) = (task / self.rows.count, self.rows.get(task % self.rows.count));
        let ((first, first_extents), (second, second_extents)) = (&self.first, &self.second);
        // SAFETY: a pipeline has three inputs.
        let [lhs, first_rhs, second_rhs] =
            [0, 1, 2].map(|index| unsafe { job.call.operand(index) });
        let scratch = workers[0].scratch;
        let tile = self.between.at(scratch);
        let between = Destination::starting(tile, rows.start, &self.stride);
        let is_last = rows.end == self.rows.total && batch + 1 < self.batches;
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
            hand_over(&job.call, &place(first_extents), self.rows.total, (tile, stride), spare);
            let mixed = block(between.origin, second, second_rhs, second_extents, between);
            self.output.produce(&job.call, scratch, &place(second_extents), |target| {
                second.compute(&Block { target, ..mixed }, &mut workers[1]);
            });
        }
    }
}

impl<T: Scalar> RoutinePlan for Stages<T> {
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
        match self.claims.count < self.claims.total {
            true => Sharing::of_parts(&[self.claims], self.cycles, self.threads),
            false => Sharing::of_parts(
                &[Parts::singles(self.batches), self.rows],
                self.cycles,
                self.threads,
            ),
        }
    }
}

/// `second`, with a left operand that is a row-major matrix whose rows are `stride` apart.
fn reading_rows(second: &Contraction, stride: usize) -> Contraction {
    let row_major = |axes: &mut [Axis], mut stride: usize| {
        for axis in axes.iter_mut().rev() {
            axis.lhs = stride as i64;
            stride *= axis.size;
        }
    };
    let mut second = Contraction { lhs_offset: 0, epilogue: Epilogue::None, ..second.clone() };
    row_major(&mut second.batch, 0);
    row_major(&mut second.rows, stride);
    row_major(&mut second.depth, 1);
    second
}
