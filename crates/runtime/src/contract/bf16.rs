//! Contractions of pairs of `bf16`.
//!
//! The instruction that multiplies pairs takes subnormal numbers for zero. So each call first looks
//! for its operands' least magnitudes. If a subnormal could arise, or there is no such instruction,
//! the operands are widened to `f32` instead.

use std::slice;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use super::plan_with;
use crate::library::{Job, RoutinePlan};
use crate::memory::{Needs, Region};
use crate::processor::Processor;
use crate::simd::bf16::halves;
use crate::{Axis, Call, Contraction, Element, Epilogue, Sharing, Subnormals};

/// The fewest words that are worth handing to another thread.
const GRAIN: usize = 32 << 10;
/// To read or to write one.
const CYCLES_PER_WORD: f64 = 0.25;

pub struct Bf16Product {
    operands: [Span; 2],
    has_out: bool,
    paired: Option<Paired>,
    widened: Box<dyn RoutinePlan>,
    threads: usize,
}

struct Paired {
    plan: Box<dyn RoutinePlan>,
    least_magnitude: unsafe fn(&[u16]) -> u32,
}

/// The words that an operand's strides reach, and room for their low halves and then their high.
struct Span {
    start: isize,
    length: usize,
    halves: Region<f32>,
}

impl Bf16Product {
    pub fn new(
        pairs: &Contraction,
        processor: Processor,
        threads: usize,
        needs: &mut Needs,
    ) -> Self {
        let paired = processor.set.bf16().map(|kernels| Paired {
            plan: plan_with(&kernels.products, pairs, processor, threads, needs),
            least_magnitude: kernels.least_magnitude,
        });
        let reaches = [pairs.reach(|axis| axis.lhs), pairs.reach(|axis| axis.rhs)];
        let [lhs, rhs] = reaches.map(|(below, above)| below + above + 1);
        let widened = Contraction {
            element: Element::F32,
            as_written: true,
            depth: [&[Axis { size: 2, lhs, rhs, out: 0 }], &pairs.depth[..]].concat(),
            lhs_offset: reaches[0].0,
            rhs_offset: reaches[1].0,
            ..pairs.clone()
        };
        let widened = plan_with(&processor.set.f32, &widened, processor, threads, needs);
        let operands =
            [(pairs.lhs_offset - reaches[0].0, lhs), (pairs.rhs_offset - reaches[1].0, rhs)];
        let operands = operands.map(|(start, length)| Span {
            start: start as isize,
            length: length as usize,
            halves: needs.shared.reserve(2 * length as usize),
        });
        Self { operands, has_out: pairs.epilogue == Epilogue::None, paired, widened, threads }
    }

    /// # Safety
    /// As for [`RoutinePlan::run`].
    unsafe fn words<'a>(&self, job: &'a Job, side: usize) -> &'a [u32] {
        let Span { start, length, .. } = self.operands[side];
        // SAFETY: the operand holds everything that its strides reach.
        unsafe { slice::from_raw_parts(job.call.operand::<u32>(side).offset(start), length) }
    }

    /// Whether every operand, product and sum is zero or normal.
    unsafe fn stays_normal(&self, job: &Job, least_magnitude: unsafe fn(&[u16]) -> u32) -> bool {
        const MANTISSA_BITS: u32 = 7;
        const BIAS: u32 = 127;
        let [lhs, rhs] = [0, 1].map(|side| {
            // SAFETY: guaranteed by the caller.
            let (words, least) = (unsafe { self.words(job, side) }, AtomicU32::new(u32::MAX));
            job.pool.for_ranges(words.len(), GRAIN, |range| {
                // SAFETY: any bits are a `u16`, and `Set::bf16` checked the processor.
                let found = unsafe { least_magnitude(words[range].align_to().1) };
                least.fetch_min(found, Relaxed);
            });
            least.into_inner() >> MANTISSA_BITS
        });
        // Every sum is a multiple of the product of the operands' least last places.
        lhs.min(rhs) > 0 && lhs + rhs > BIAS + 2 * MANTISSA_BITS
    }

    unsafe fn widen(&self, job: &Job, side: usize) -> *mut u8 {
        // SAFETY: guaranteed by the caller.
        let (words, room) = (unsafe { self.words(job, side) }, self.operands[side].halves);
        job.pool.for_ranges(words.len(), GRAIN, |range| {
            for half in 0..2 {
                // SAFETY: there is room for both halves of every word, and the ranges are disjoint.
                let floats = unsafe {
                    let start = room.at(job.scratch.shared).add(half * words.len() + range.start);
                    slice::from_raw_parts_mut(start, range.len())
                };
                for (float, &word) in floats.iter_mut().zip(&words[range.clone()]) {
                    *float = halves(word)[half];
                }
            }
        });
        room.at(job.scratch.shared).cast()
    }
}

impl RoutinePlan for Bf16Product {
    unsafe fn run(&self, job: &Job) {
        let flushes = Subnormals::of_this_thread() == Subnormals::Flushed;
        // SAFETY: guaranteed by the caller. The widened operands are as their plan describes them.
        unsafe {
            match &self.paired {
                Some(paired) if flushes || self.stays_normal(job, paired.least_magnitude) => {
                    paired.plan.run(job)
                }
                _ => {
                    let out = if self.has_out { job.call.operand(2) } else { std::ptr::null_mut() };
                    let operands = [self.widen(job, 0), self.widen(job, 1), out];
                    let call = Call { operands: operands.as_ptr(), ..job.call };
                    self.widened.run(&Job { call, ..*job });
                }
            }
        }
    }

    fn sharing(&self) -> Sharing {
        let (plan, passes) = match &self.paired {
            Some(paired) => (&paired.plan, 1.0),
            None => (&self.widened, 3.0),
        };
        self.operands.iter().fold(plan.sharing(), |sharing, span| {
            let cycles = span.length as f64 * passes * CYCLES_PER_WORD;
            sharing.then(Sharing::of_ranges(span.length, GRAIN, cycles, self.threads))
        })
    }
}
