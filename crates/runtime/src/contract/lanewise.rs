//! Batches of products too small for a matrix kernel, whose batch axis is contiguous: depthwise
//! convolutions with channels last, and their gradients. Each lane of a vector is another batch.

use super::shape::Shape;
use super::walk::{LHS, OUT, RHS, Side, Walk};
use crate::kernels::{Kernels, Lanewise};
use crate::library::{Job, Plan};
use crate::parts::{Parts, pieces, useful_threads};
use crate::routine::extent;
use crate::simd::Scalar;
use crate::{Contraction, Epilogue};

/// A pass this deep leaves the right operand in cache for the next result.
const PASS_DEPTH: usize = 128;

pub struct SideBySide<T: 'static> {
    kernels: &'static Kernels<T>,
    lanes: usize,
    starts: [isize; 2],
    /// Over the other batch axes, the rows and the columns; in `lhs`, `rhs` and `out`.
    results: [Walk; 3],
    steps: [Walk; 2],
    depth: usize,
    tasks: Parts,
    threads: usize,
}

impl<T: Scalar> SideBySide<T> {
    /// A plan for `contraction`, if this is faster than the `matrix` way.
    pub fn new(
        contraction: &Contraction,
        matrix: &Shape,
        kernels: &'static Kernels<T>,
        threads: usize,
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
        Some(SideBySide {
            kernels,
            lanes,
            starts: [contraction.lhs_offset as isize, contraction.rhs_offset as isize],
            results: sides.map(|side| Walk::new(&results, side)),
            steps: [LHS, RHS].map(|side| Walk::with_windows(steps, side, depth.min(PASS_DEPTH))),
            depth,
            tasks: Parts::new(count, threads * if depth > PASS_DEPTH { 1 } else { 8 }),
            threads,
        })
    }

    unsafe fn compute(&self, job: &Job, task: usize) {
        // SAFETY: a contraction without an epilogue has three operands.
        let [lhs, rhs, out] = [0, 1, 2].map(|index| unsafe { job.call.operand::<T>(index) });
        for depth in pieces(0..self.depth, PASS_DEPTH) {
            let [(lhs_part, lhs_offsets), (rhs_part, rhs_offsets)] =
                self.steps.each_ref().map(|walk| walk.window(depth.start));
            for result in self.tasks.get(task) {
                let arguments = Lanewise {
                    lhs: lhs
                        .wrapping_offset(self.starts[0] + lhs_part + self.results[0].at(result)),
                    rhs: rhs
                        .wrapping_offset(self.starts[1] + rhs_part + self.results[1].at(result)),
                    lhs_offsets,
                    rhs_offsets,
                    depth: depth.len(),
                    out: out.wrapping_offset(self.results[2].at(result)),
                    lanes: self.lanes,
                    accumulate: depth.start > 0,
                };
                // SAFETY: these elements are the contraction's, and no other task has this result.
                unsafe { (self.kernels.lanewise)(&arguments) };
            }
        }
    }
}

impl<T: Scalar> Plan for SideBySide<T> {
    unsafe fn run(&self, job: &Job) {
        job.pool.run(self.tasks.count, self.threads, |tasks| {
            // SAFETY: guaranteed by the caller; each task is claimed once.
            tasks.for_each(|task| unsafe { self.compute(job, task) });
        });
    }
}
