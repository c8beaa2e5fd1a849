//! A pipeline of long rows, which all threads compute together, a slab of rows at a time.
//!
//! A slab takes a round for each product and one for the callback. Each product is blocked for the
//! caches as any other is, and a thread reads only its own part of each right operand. So the one
//! slab is nearly all the memory that this takes, however many threads there are.

use super::super::blocking::{Core, TALL_BLOCK};
use super::super::driver::{Driver, Slab};
use super::super::output::{hand_over, padded_stride};
use super::{CALLBACK_CYCLES, Halves, reserve_spare};
use crate::kernels::{Kernels, MAX_ROWS};
use crate::library::{Job, RoutinePlan};
use crate::memory::{Needs, Region};
use crate::parts::{Parts, useful_threads};
use crate::routine::extent;
use crate::simd::Scalar;
use crate::{Call, Pipeline, Sharing};

pub struct SlabPipeline<T: 'static> {
    first: Driver<T>,
    second: Driver<T>,
    /// A slab is a part of one batch's rows, or all rows of several batches.
    batches: Parts,
    rows: Parts,
    between: Region<T>,
    columns: usize,
    stride: usize,
    callback: CallbackRound,
}

struct CallbackRound {
    /// Of each batch of a slab.
    rows: Parts,
    spare: Option<Region<u8>>,
    cycles: f64,
    threads: usize,
}

impl<T: Scalar> SlabPipeline<T> {
    pub fn new(
        pipeline: &Pipeline,
        (kernels, core): (&'static Kernels<T>, Core),
        threads: usize,
        needs: &mut Needs,
    ) -> Self {
        const CALLS_PER_THREAD: usize = 8;
        let whole = &pipeline.first;
        let [batches, rows, columns] =
            [&whole.batch, &whole.rows, &whole.columns].map(|axes| extent(axes));
        // Each slab packs the right operands again, which a short one would not repay.
        let cached = core.caches.l3 / 2 / (padded_stride::<T>(columns) * size_of::<T>());
        let tallest = cached.clamp(TALL_BLOCK / 2, 2 * TALL_BLOCK);
        let batches = Parts::at_most(batches, tallest / rows, 1);
        let rows = Parts::at_most(rows, tallest, MAX_ROWS);

        let (count, height) = (batches.longest(), rows.longest());
        let Halves { first, second, stride } = Halves::new::<T>(pipeline, core, count > 1);
        let cycles = (count * height * columns) as f64 * CALLBACK_CYCLES;
        // The rounds use a thread's memory in turn.
        let (start, mut private) = (needs.private, needs.private);
        let spare = reserve_spare(pipeline, &mut private);
        let [first, second] = [first, second].map(|shape| {
            needs.private = start;
            let driver = Driver::new(&shape.slab(count, height), kernels, threads, needs);
            private = private.max(needs.private);
            driver
        });
        needs.private = private;
        SlabPipeline {
            first,
            second,
            batches,
            rows,
            between: needs.shared.reserve(count * height * stride),
            columns,
            stride,
            callback: CallbackRound {
                rows: Parts::new(height, (threads * CALLS_PER_THREAD).div_ceil(count)),
                spare,
                cycles,
                threads: useful_threads(cycles, threads),
            },
        }
    }

    unsafe fn compute(&self, job: &Job, slab: &Slab) {
        let skipped_batches = if self.batches.longest() > 1 { slab.batches.start } else { 0 };
        let skipped = (skipped_batches * self.rows.total + slab.rows.start) * self.stride;
        // The products index the whole matrix in between, of which only the slab is there.
        let between = self.between.at(job.scratch.shared).wrapping_sub(skipped).cast();
        // SAFETY: a pipeline has four operands, and each product reaches only the slab's rows.
        unsafe {
            let [lhs, first_rhs, second_rhs, out] = [0, 1, 2, 3].map(|at| job.call.operand(at));
            let multiply = |driver: &Driver<T>, operands: [*mut u8; 3]| {
                let call = Call { operands: operands.as_ptr(), ..job.call };
                driver.run_slab(&Job { call, ..*job }, slab);
            };
            multiply(&self.first, [lhs, first_rhs, between]);
            self.call_back(job, slab);
            multiply(&self.second, [between, second_rhs, out]);
        }
    }

    unsafe fn call_back(&self, job: &Job, slab: &Slab) {
        let CallbackRound { rows: parts, spare, threads, .. } = self.callback;
        job.pool.run(slab.batches.len() * parts.count, threads, |tasks| {
            let spare = spare.map(|region| region.at(job.scratch.private(tasks.thread)));
            for task in tasks {
                let (batch, rows) = (task / parts.count, parts.get(task % parts.count));
                let offset = (batch * parts.total + rows.start) * self.stride;
                let tile = self.between.at(job.scratch.shared).wrapping_add(offset);
                if let Some(place) = slab.place(batch, rows, 0..self.columns) {
                    let tile = (tile, self.stride);
                    // SAFETY: the first product filled these rows, and no other task has them.
                    unsafe { hand_over(&job.call, &place, self.rows.total, tile, spare) };
                }
            }
        });
    }
}

impl<T: Scalar> RoutinePlan for SlabPipeline<T> {
    unsafe fn run(&self, job: &Job) {
        for batches in self.batches.iter() {
            for rows in self.rows.iter() {
                // SAFETY: guaranteed by the caller.
                unsafe { self.compute(job, &Slab { batches: batches.clone(), rows }) };
            }
        }
    }

    fn sharing(&self) -> Sharing {
        let CallbackRound { rows, cycles, threads, .. } = self.callback;
        let calls = [Parts::singles(self.batches.longest()), rows];
        let slab = self.first.sharing().then(Sharing::of_parts(&calls, cycles, threads));
        slab.then(self.second.sharing()).repeated(self.batches.count * self.rows.count)
    }
}
