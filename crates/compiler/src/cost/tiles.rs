//! Whether a product should hand its result over in tiles, or write it to memory whole.
//!
//! Tiles save the trip through memory. But tiles of whole rows fix the product's blocking, so that
//! it reads its right operand more often than it would choose to.

use downhaul_target::Target;

use super::cycles::moving;

/// The rows that a product takes at a time if it may choose, and if they must be whole and are long.
const FREE_BLOCK_ROWS: f64 = 192.0;
const LEAST_BLOCK_ROWS: f64 = 96.0;
/// With fewer rows in all, only the columns could keep the threads busy.
const FEWEST_WHOLE_ROWS: i64 = 8;
/// What a kernel costs before it does anything: the call, and waking the threads.
const LAUNCH_CYCLES: f64 = 1000.0;
/// No result is kept that is this many times the size of all that enters and leaves its pipeline,
/// so that memory stays linear in the size of the inputs.
const MOST_GROWTH: f64 = 4.0;

/// Whether a matrix between two products is too large to keep. `widths` is the depth of the first
/// plus the columns of the second.
pub fn outgrows([rows, columns]: [i64; 2], widths: i64) -> bool {
    rows as f64 * columns as f64 >= MOST_GROWTH * (rows + columns) as f64 * widths as f64
}

/// The sizes of a batch of matrix products.
#[derive(Clone, Copy)]
pub struct Matrices {
    pub batches: i64,
    pub rows: i64,
    pub depth: i64,
    pub columns: i64,
    pub element_bytes: i64,
    /// The rows of all batches in the smallest run, where the others are guesses.
    pub fewest_rows: i64,
    /// Whether both the rows and the columns are open, so that the result has no linear bound.
    pub is_quadratic: bool,
}

impl Matrices {
    /// The cycles saved if a kernel takes the result from the cache, in tiles of any shape.
    pub fn epilogue_gain(&self, target: &Target) -> f64 {
        self.passes_over_result(target, 2.0) + LAUNCH_CYCLES
    }

    /// Whether that still pays if the kernel needs whole rows.
    pub fn suits_whole_rows(&self, target: &Target) -> bool {
        self.has_rows_to_share()
            && self.epilogue_gain(target) > self.rereading(target, self.columns)
    }

    /// The cycles saved if `second` takes the result in blocks of rows, unless that loses.
    pub fn pipeline_gain(&self, second: &Self, target: &Target) -> Option<f64> {
        if self.is_quadratic || outgrows([self.rows, self.columns], self.depth + second.columns) {
            return Some(f64::INFINITY);
        }
        // Apart, the matrix in between is written, read, and packed as an operand.
        let saved = self.passes_over_result(target, 3.0) + LAUNCH_CYCLES;
        let lost = self.rereading(target, self.columns) + second.rereading(target, self.columns);
        (self.has_rows_to_share() && saved > lost).then_some(saved - lost)
    }

    fn has_rows_to_share(&self) -> bool {
        self.fewest_rows >= FEWEST_WHOLE_ROWS
    }

    /// Of such a matrix in every batch.
    fn bytes(&self, rows: i64, columns: i64) -> f64 {
        [self.batches, rows, columns, self.element_bytes].map(|size| size as f64).iter().product()
    }

    /// The operands pass through the caches too, while the result waits there.
    fn passes_over_result(&self, target: &Target, passes: f64) -> f64 {
        let result = self.bytes(self.rows, self.columns);
        let footprint = result + self.bytes(self.rows + self.columns, self.depth);
        moving(passes * result, footprint, target)
    }

    /// What it costs to work on blocks of rows that are `width` long: at the least, a second thread
    /// reads all of a right operand of which it would have read half.
    fn rereading(&self, target: &Target, width: i64) -> f64 {
        let (all, room) = (self.bytes(self.depth, self.columns), target.caches.l2 / 2);
        let operand = all as i64 / self.batches;
        if operand <= room {
            return 0.0;
        }
        let block = LEAST_BLOCK_ROWS.max(room as f64 / (width * self.element_bytes) as f64);
        let passes = self.rows as f64 * (1.0 / block - 1.0 / FREE_BLOCK_ROWS);
        moving(passes.max(1.0 / self.batches as f64) * all, operand as f64, target)
    }
}
