//! Batches of products too small for a matrix kernel, whose batch axis is contiguous: depthwise
//! convolutions with channels last, and their gradients. Each lane of a vector is another batch.

use std::ops::Range;
use std::slice;

use super::blocking::MOST_PASSES;
use super::walk::{LHS, OUT, RHS, Walk};
use crate::kernels::{Kernels, Lanewise, MAX_VECTORS};
use crate::library::{Job, RoutinePlan};
use crate::memory::{Needs, Region};
use crate::parts::{Parts, pieces, useful_threads};
use crate::routine::extent;
use crate::simd::Scalar;
use crate::{Axis, Contraction, Epilogue, Sharing};

/// A pass this deep leaves the right operand in cache for the next result.
const PASS_DEPTH: usize = 128;
const STRETCH_DEPTH: usize = PASS_DEPTH * MOST_PASSES;

/// The axes of such a contraction.
pub struct Lanes {
    /// The size of the contiguous batch axis.
    pub count: usize,
    /// The other batch axes, the rows and the columns.
    pub results: Vec<Axis>,
}

impl Lanes {
    pub fn find(contraction: &Contraction) -> Option<Lanes> {
        let Contraction { batch, rows, columns, epilogue: Epilogue::None, .. } = contraction else {
            return None;
        };
        let is_contiguous = |axis: &Axis| axis.size > 1 && [axis.lhs, axis.rhs, axis.out] == [1; 3];
        let along = batch.iter().position(is_contiguous)?;
        let results = [&batch[..along], &batch[along + 1..], rows, columns].concat();
        Some(Lanes { count: batch[along].size, results })
    }
}

pub struct SideBySide<T: 'static> {
    kernels: &'static Kernels<T>,
    starts: [isize; 2],
    /// Over the results, in `lhs`, `rhs` and `out`.
    walks: [Walk; 3],
    steps: [Walk; 2],
    depth: usize,
    /// Room for a task's sums over each later stretch of the depth, if it takes too many passes.
    stretch: Option<Region<T>>,
    /// A task has a part of each.
    results: Parts,
    lanes: Parts,
    cycles: f64,
    threads: usize,
}

impl<T: Scalar> SideBySide<T> {
    pub fn new(
        contraction: &Contraction,
        (axes, cycles): (Lanes, f64),
        kernels: &'static Kernels<T>,
        threads: usize,
        needs: &mut Needs,
    ) -> Self {
        let (threads, depth) = (useful_threads(cycles, threads), extent(&contraction.depth));
        let tasks = threads * if depth > PASS_DEPTH { 1 } else { 8 };
        let results = Parts::new(extent(&axes.results), tasks);
        let lanes =
            Parts::aligned(axes.count, threads / results.count, MAX_VECTORS * kernels.lanes);
        let steps = |side| Walk::with_windows(&contraction.depth, side, depth.min(PASS_DEPTH));
        SideBySide {
            kernels,
            starts: [contraction.lhs_offset as isize, contraction.rhs_offset as isize],
            walks: [LHS, RHS, OUT].map(|side| Walk::new(&axes.results, side)),
            steps: [LHS, RHS].map(steps),
            depth,
            stretch: (depth > STRETCH_DEPTH)
                .then(|| needs.private.reserve(results.longest() * lanes.longest())),
            results,
            lanes,
            cycles,
            threads,
        }
    }

    unsafe fn compute(&self, job: &Job, scratch: *mut u8, task: usize) {
        let results = self.results.get(task % self.results.count);
        let lanes = self.lanes.get(task / self.results.count);
        // SAFETY: a contraction without an epilogue has three operands. No other task has these
        // results, and the region has room for them.
        unsafe {
            let first = job.call.operand::<T>(2).wrapping_add(lanes.start);
            let out = |result| first.wrapping_offset(self.walks[2].at(result));
            self.sum(job, [&results, &lanes], 0..self.depth.min(STRETCH_DEPTH), out);
            let Some(region) = &self.stretch else { return };
            let own =
                |result: usize| region.at(scratch).add((result - results.start) * lanes.len());
            for stretch in pieces(STRETCH_DEPTH..self.depth, STRETCH_DEPTH) {
                self.sum(job, [&results, &lanes], stretch, own);
                for result in results.clone() {
                    let sums = slice::from_raw_parts_mut(out(result), lanes.len());
                    let more = slice::from_raw_parts(own(result), lanes.len());
                    sums.iter_mut().zip(more).for_each(|(sum, &more)| *sum = *sum + more);
                }
            }
        }
    }

    /// Writes the sums over a stretch of the depth to where `out` says for each result.
    unsafe fn sum(
        &self,
        job: &Job,
        [results, lanes]: [&Range<usize>; 2],
        stretch: Range<usize>,
        out: impl Fn(usize) -> *mut T,
    ) {
        // SAFETY: a contraction has two inputs.
        let [lhs, rhs] =
            [0, 1].map(|index| unsafe { job.call.operand::<T>(index) }.wrapping_add(lanes.start));
        for depth in pieces(stretch.clone(), PASS_DEPTH) {
            let [(lhs_part, lhs_offsets), (rhs_part, rhs_offsets)] =
                self.steps.each_ref().map(|walk| walk.window(depth.start));
            for result in results.clone() {
                let arguments = Lanewise {
                    lhs: lhs.wrapping_offset(self.starts[0] + lhs_part + self.walks[0].at(result)),
                    rhs: rhs.wrapping_offset(self.starts[1] + rhs_part + self.walks[1].at(result)),
                    lhs_offsets,
                    rhs_offsets,
                    depth: depth.len(),
                    out: out(result),
                    lanes: lanes.len(),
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
        job.pool.run(self.results.count * self.lanes.count, self.threads, |tasks| {
            let scratch = job.scratch.private(tasks.thread);
            // SAFETY: guaranteed by the caller; each task is claimed once.
            tasks.for_each(|task| unsafe { self.compute(job, scratch, task) });
        });
    }

    fn sharing(&self) -> Sharing {
        Sharing::of_parts(&[self.results, self.lanes], self.cycles, self.threads)
    }
}
