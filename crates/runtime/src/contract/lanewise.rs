//! Batches of products too small for a matrix kernel, whose batch axis is contiguous: depthwise
//! convolutions with channels last, and their gradients. Each lane of a vector is another batch.

use std::ops::Range;
use std::slice;

use super::driver::MOST_PASSES;
use super::shape::Shape;
use super::walk::{LHS, OUT, RHS, Side, Walk};
use crate::kernels::{Kernels, Lanewise};
use crate::library::{Job, RoutinePlan};
use crate::memory::{Needs, Region};
use crate::parts::{Parts, pieces, useful_threads};
use crate::routine::extent;
use crate::simd::Scalar;
use crate::{Contraction, Epilogue, Sharing};

/// A pass this deep leaves the right operand in cache for the next result.
const PASS_DEPTH: usize = 128;
const STRETCH_DEPTH: usize = PASS_DEPTH * MOST_PASSES;

pub struct SideBySide<T: 'static> {
    kernels: &'static Kernels<T>,
    lanes: usize,
    starts: [isize; 2],
    /// Over the other batch axes, the rows and the columns; in `lhs`, `rhs` and `out`.
    results: [Walk; 3],
    steps: [Walk; 2],
    depth: usize,
    /// Room for a task's sums over each later stretch of the depth, if it takes too many passes.
    stretch: Option<Region<T>>,
    tasks: Parts,
    cycles: f64,
    threads: usize,
}

impl<T: Scalar> SideBySide<T> {
    /// A plan for `contraction`, if this is faster than the `matrix` way.
    pub fn new(
        contraction: &Contraction,
        matrix: &Shape,
        kernels: &'static Kernels<T>,
        threads: usize,
        needs: &mut Needs,
    ) -> Option<Self> {
        /// What a kernel call costs, and what a block of a matrix method does.
        const CALL_CYCLES: f64 = 15.0;
        const BLOCK_CYCLES: f64 = 100.0;
        let Contraction { batch, rows, columns, depth: steps, epilogue, .. } = contraction;
        let mut batch = batch.clone();
        let along =
            batch.iter().position(|it| it.size > 1 && [it.lhs, it.rhs, it.out] == [1; 3])?;
        let lanes = batch.remove(along).size;
        let results = [&batch[..], rows, columns].concat();
        let (count, depth) = (extent(&results), extent(steps));
        let cycles = count as f64 * ((lanes.div_ceil(kernels.lanes) * depth) as f64 + CALL_CYCLES);

        if *epilogue != Epilogue::None
            || cycles > matrix.cycles + matrix.batches as f64 * BLOCK_CYCLES
        {
            return None;
        }
        let threads = useful_threads(cycles, threads);
        let sides: [Side; 3] = [LHS, RHS, OUT];
        let tasks = Parts::new(count, threads * if depth > PASS_DEPTH { 1 } else { 8 });
        Some(SideBySide {
            kernels,
            lanes,
            starts: [contraction.lhs_offset as isize, contraction.rhs_offset as isize],
            results: sides.map(|side| Walk::new(&results, side)),
            steps: [LHS, RHS].map(|side| Walk::with_windows(steps, side, depth.min(PASS_DEPTH))),
            depth,
            stretch: (depth > STRETCH_DEPTH)
                .then(|| needs.private.reserve(tasks.longest() * lanes)),
            tasks,
            cycles,
            threads,
        })
    }

    unsafe fn compute(&self, job: &Job, scratch: *mut u8, task: usize) {
        let results = self.tasks.get(task);
        // SAFETY: a contraction without an epilogue has three operands. No other task has these
        // results, and the region has room for them.
        unsafe {
            let out = |result| job.call.operand::<T>(2).wrapping_offset(self.results[2].at(result));
            self.sum(job, &results, 0..self.depth.min(STRETCH_DEPTH), out);
            let Some(region) = &self.stretch else { return };
            let own = |result: usize| region.at(scratch).add((result - results.start) * self.lanes);
            for stretch in pieces(STRETCH_DEPTH..self.depth, STRETCH_DEPTH) {
                self.sum(job, &results, stretch, own);
                for result in results.clone() {
                    let sums = slice::from_raw_parts_mut(out(result), self.lanes);
                    let more = slice::from_raw_parts(own(result), self.lanes);
                    sums.iter_mut().zip(more).for_each(|(sum, &more)| *sum = *sum + more);
                }
            }
        }
    }

    /// Writes the sums over a stretch of the depth to where `out` says for each result.
    unsafe fn sum(
        &self,
        job: &Job,
        results: &Range<usize>,
        stretch: Range<usize>,
        out: impl Fn(usize) -> *mut T,
    ) {
        // SAFETY: a contraction has two inputs.
        let [lhs, rhs] = [0, 1].map(|index| unsafe { job.call.operand::<T>(index) });
        for depth in pieces(stretch.clone(), PASS_DEPTH) {
            let [(lhs_part, lhs_offsets), (rhs_part, rhs_offsets)] =
                self.steps.each_ref().map(|walk| walk.window(depth.start));
            for result in results.clone() {
                let arguments = Lanewise {
                    lhs: lhs
                        .wrapping_offset(self.starts[0] + lhs_part + self.results[0].at(result)),
                    rhs: rhs
                        .wrapping_offset(self.starts[1] + rhs_part + self.results[1].at(result)),
                    lhs_offsets,
                    rhs_offsets,
                    depth: depth.len(),
                    out: out(result),
                    lanes: self.lanes,
                    accumulate: depth.start > stretch.start,
                };
                // SAFETY: these elements are the contraction's, and no other task has this result.
                unsafe { (self.kernels.lanewise)(&arguments) };
            }
        }
    }
}

impl<T: Scalar> RoutinePlan for SideBySide<T> {
    unsafe fn run(&self, job: &Job) {
        job.pool.run(self.tasks.count, self.threads, |tasks| {
            let scratch = job.scratch.private(tasks.thread);
            // SAFETY: guaranteed by the caller; each task is claimed once.
            tasks.for_each(|task| unsafe { self.compute(job, scratch, task) });
        });
    }

    fn sharing(&self) -> Sharing {
        Sharing::of_parts(&[self.tasks], self.cycles, self.threads)
    }
}
