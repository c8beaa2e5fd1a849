//! How to compute a product: in the matrix library or in generated loops, and in which type.

use downhaul_target::Target;

use super::cycles::moving;
use super::fusion::MOST_WRITTEN_OUT;
use super::tiles::outgrows;

/// Finding a batch's operands and starting a microkernel on them.
const LIBRARY_BATCH: f64 = 224.0;
/// A vector of products. The library starts two in a cycle, but one if it has only a few rows to use
/// each element for. A generated loop loads an operand for each, and one over a tiny matrix spends
/// most of its time on edges.
const IN_LIBRARY: f64 = 0.5;
const IN_A_THIN_TILE: f64 = 1.0;
const IN_A_LONG_LOOP: f64 = 0.75;
const IN_A_SHORT_LOOP: f64 = 4.0;
/// A vector's worth of one op that converts or scales.
const WIDENING_OP: f64 = 0.5;

/// The size of a matrix that generated loops apply to many vectors.
const MOST_THIN_TERMS: i64 = 16;
/// A streamed product has code of its own for each row.
const MOST_STREAMED_ROWS: i64 = 16;
/// Products no wider than this, as in attention, are likely to form a pipeline.
const MOST_PIPELINE_WIDTH: i64 = 256;

#[derive(Clone, Copy)]
pub struct Sizes {
    pub batch: i64,
    /// The rows of the left operand, and the columns of the right.
    pub free: [i64; 2],
    pub depth: i64,
    /// Of the type in which it adds.
    pub element_bytes: i64,
}

/// How an operand is computed from what lies in memory.
#[derive(Clone, Copy)]
pub struct Widening {
    pub stored_bytes: i64,
    pub ops: i64,
    /// Whether a loop around the product would widen it only once.
    pub is_hoisted: bool,
}

impl Sizes {
    /// Whether generated loops beat the library even on operands that are in memory.
    pub fn is_quicker_inline(&self, target: &Target) -> bool {
        let outputs = self.free[0] as f64 * self.free[1] as f64;
        // Without a sum there is only a result to write, which fusion may spare. A single sum has
        // no element that a tile could use twice.
        if self.depth <= 1 || outputs == 1.0 {
            return true;
        }
        // A few terms for each of a few rows are written out along the long side, where they fuse
        // with their neighbours. The library would spend its time on the edges of its tiles.
        let [rows, columns] = [self.free[0].min(self.free[1]), self.free[0].max(self.free[1])];
        if self.depth <= MOST_WRITTEN_OUT
            && rows * self.depth <= MOST_THIN_TERMS
            && columns >= target.lanes()
        {
            return true;
        }
        // Short loops fill no more than 8 lanes.
        let vectors = outputs * self.depth as f64 / target.lanes().min(8) as f64;
        vectors * IN_A_SHORT_LOOP <= LIBRARY_BATCH + vectors * IN_LIBRARY
    }

    /// Whether to widen the operand on `side` in registers, for all rows of the other at once,
    /// rather than write it out for the library.
    pub fn is_quicker_streamed(&self, side: usize, widening: Widening, target: &Target) -> bool {
        let rows = self.free[1 - side];
        let count = self.batch as f64 * self.free[side] as f64 * self.depth as f64;
        let [stored, wide] =
            [widening.stored_bytes, self.element_bytes].map(|size| count * size as f64);
        // The code for each row is not worth compiling for what a cache makes cheap to write out.
        let cheap = if stored < wide { target.caches.l1 } else { target.caches.l2 / 2 };
        if rows > MOST_STREAMED_ROWS || wide < cheap as f64 {
            return false;
        }
        let vectors = wide / target.vector_bytes() as f64;
        let (products, converting) =
            (vectors * rows as f64, vectors * widening.ops as f64 * WIDENING_OP);
        // Each row has an accumulator and a total.
        let spills = if 2 * rows + 4 > target.registers() { 1.25 } else { 1.0 };
        let streamed =
            moving(stored, stored, target).max(converting + products * IN_A_LONG_LOOP * spills);

        let footprint = stored + wide;
        let writing = moving(footprint, footprint, target).max(converting);
        // For several rows, the library first packs the matrix.
        let passes = if rows > 1 { 2.0 } else { 1.0 };
        let multiplying = moving(passes * wide, footprint, target) + products * IN_A_THIN_TILE;
        streamed <= multiplying + if widening.is_hoisted { 0.0 } else { writing }
    }

    /// Whether the library uses each element often enough to repay cutting it in two.
    pub fn is_quicker_in_halves(&self) -> bool {
        self.free.iter().chain([&self.depth]).all(|&size| size >= 16)
    }

    /// Into how many bands of rows to cut a square product of which only a triangle is needed. Each
    /// packs its columns again. A shallow product gains more from a pipeline, which bands would break.
    pub fn bands_of_a_triangle(&self) -> Option<i64> {
        const FEWEST_ROWS: i64 = 192;
        let [rows, columns] = self.free;
        let bands = (rows / FEWEST_ROWS).min(8);
        (rows == columns && bands >= 2 && 2 * self.depth >= rows).then_some(bands)
    }

    /// For operands of `bf16`. `is_computed` says which of them come from arithmetic.
    pub fn is_quicker_in_pairs(&self, is_computed: [bool; 2], target: &Target) -> bool {
        // Attention gains more from a pipeline, which pairs would break, and needs far less memory.
        // The other product of that pipeline is taken to be as wide as this one.
        let is_passed_on =
            |matrix, width| width <= MOST_PIPELINE_WIDTH || outgrows(matrix, 2 * width);
        let may_end_pipeline = |side: usize| {
            is_computed[side] && is_passed_on([self.free[side], self.depth], self.free[1 - side])
        };
        let may_be_pipelined = is_passed_on(self.free, self.depth) || (0..2).any(may_end_pipeline);
        // With less than a vector of rows or columns, reading takes longer than multiplying.
        let is_bound_by_arithmetic = self.free.iter().all(|&size| size >= target.lanes());
        target.pairs_bf16 && !may_be_pipelined && is_bound_by_arithmetic
    }
}

/// Whether a constant matrix of floats is worth packing while compiling. A small one is packed in no
/// time on each run, and may join a pipeline. The last panel's spare columns cost as much as any.
pub fn is_worth_panels(depth: i64, columns: i64) -> bool {
    const FEWEST_ELEMENTS: i64 = 4 << 10;
    const WIDTH: i64 = 16;
    depth.saturating_mul(columns) > FEWEST_ELEMENTS && (-columns).rem_euclid(WIDTH) * 8 <= columns
}
