//! Two products with a callback between them, such that only a few rows of the matrix in between
//! exist at a time.
//!
//! While some rows of it and both right operands stay near one core, each thread takes [`blocks`]
//! of rows from start to end. Beyond that, all threads work together on one of the [`slabs`] after
//! another. Either way the memory is linear in the length of a row, and no thread needs much.

mod blocks;
mod slabs;

use self::blocks::BlockPipeline;
use self::slabs::SlabPipeline;
use super::blocking::{Core, SHORT_BLOCK};
use super::output::padded_stride;
use super::shape::Shape;
use crate::kernels::Kernels;
use crate::library::RoutinePlan;
use crate::memory::{Layout, Needs, Region};
use crate::routine::extent;
use crate::simd::Scalar;
use crate::{Axis, Contraction, Epilogue, Pipeline};

/// A guess at what the callback spends on each element.
const CALLBACK_CYCLES: f64 = 1.0;

pub fn plan<T: Scalar>(
    pipeline: &Pipeline,
    (kernels, core): (&'static Kernels<T>, Core),
    threads: usize,
    needs: &mut Needs,
) -> Box<dyn RoutinePlan> {
    // The two order their sums differently, so the threads have no say.
    if fits_one_core(pipeline, core) {
        Box::new(BlockPipeline::new(pipeline, (kernels, core), threads, needs))
    } else {
        Box::new(SlabPipeline::new(pipeline, (kernels, core), threads, needs))
    }
}

/// Whether a thread may keep a block and both right operands (`attention` benchmarks).
pub fn fits_one_core(Pipeline { first, second, .. }: &Pipeline, core: Core) -> bool {
    let block = extent(&first.rows).min(SHORT_BLOCK);
    let per_column = block + extent(&first.depth) + extent(&second.columns);
    per_column * extent(&first.columns) <= 3 * core.in_l2(1)
}

/// Both products, where the first writes and the second reads rows that are `stride` apart.
struct Halves {
    first: Shape,
    second: Shape,
    stride: usize,
}

impl Halves {
    /// Each batch's rows follow the last one's if `has_batches`, and otherwise take their place.
    fn new<T>(pipeline: &Pipeline, core: Core, has_batches: bool) -> Halves {
        let stride = padded_stride::<T>(extent(&pipeline.first.columns));
        let batch_stride = if has_batches { stride * extent(&pipeline.first.rows) } else { 0 };
        let row_major = |lists: [&mut Vec<Axis>; 3], side: fn(&mut Axis) -> &mut i64| {
            for (axes, mut stride) in lists.into_iter().zip([batch_stride, stride, 1]) {
                for axis in axes.iter_mut().rev() {
                    *side(axis) = stride as i64;
                    stride *= axis.size;
                }
            }
        };
        let epilogue = Epilogue::None;
        let mut first = Contraction { epilogue, ..pipeline.first.clone() };
        let mut second = Contraction { epilogue, lhs_offset: 0, ..pipeline.second.clone() };
        row_major([&mut first.batch, &mut first.rows, &mut first.columns], |axis| &mut axis.out);
        row_major([&mut second.batch, &mut second.rows, &mut second.depth], |axis| &mut axis.lhs);
        Halves { first: Shape::new(first, core), second: Shape::new(second, core), stride }
    }
}

fn reserve_spare(pipeline: &Pipeline, private: &mut Layout) -> Option<Region<u8>> {
    (pipeline.spare_bytes > 0).then(|| private.reserve(pipeline.spare_bytes))
}
