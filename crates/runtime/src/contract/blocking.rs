//! How much of a product each method takes at a time, so that what it reads again is in cache.
//!
//! Nothing here depends on the number of threads, since passes and parts of the depth shape the
//! sums. The fractions of the caches come from the benchmarks that each comment names.

use downhaul_target::Target;

use super::product::Extents;
use super::shape::{Method, Shape};
use super::walk::{LHS, RHS, Run};
use crate::Element;
use crate::kernels::{DOT_ROWS, Kernels, MAX_ROWS, widest_tile};
use crate::memory::CACHE_LINE;
use crate::parts::Parts;
use crate::processor::CacheBudget;

/// Each pass rounds the sums that it adds to, so their error grows with the number of passes.
pub const MOST_PASSES: usize = 256;
/// The most rows in an interleaved band.
pub const MAX_STREAMS: usize = 8;
/// With fewer rows in a block, packing or fetching its right operand shows.
pub const SHORT_BLOCK: usize = 8 * MAX_ROWS;
/// Enough strips to hide fetching the next pass, and few enough to keep their sums in cache.
pub const TALL_BLOCK: usize = 32 * MAX_ROWS;

/// A core's registers and caches, as a product of one element type sees them.
#[derive(Clone, Copy)]
pub struct Core {
    pub element_bytes: usize,
    pub lanes: usize,
    pub registers: usize,
    pub caches: CacheBudget,
}

impl Core {
    pub fn with_kernels<T>(kernels: &Kernels<T>, caches: CacheBudget) -> Core {
        let Kernels { lanes, registers, .. } = *kernels;
        Core { element_bytes: size_of::<T>(), lanes, registers, caches }
    }

    /// Of a target whose kernels this machine need not have.
    pub fn of(target: Target, element: Element) -> Core {
        Core {
            element_bytes: element.bytes(),
            lanes: target.isa.vector_bytes() / element.bytes(),
            registers: target.registers() as usize,
            caches: CacheBudget::of(target.caches),
        }
    }

    /// The columns across a tile of full height.
    pub fn tile_width(&self) -> usize {
        widest_tile(self.registers, MAX_ROWS) * self.lanes
    }

    /// The elements in one of so many equal parts of the first-level cache.
    pub fn in_l1(&self, parts: usize) -> usize {
        self.caches.l1 / parts / self.element_bytes
    }

    pub fn in_l2(&self, parts: usize) -> usize {
        self.caches.l2 / parts / self.element_bytes
    }
}

/// Which rows of the right operand [`Method::Direct`] reads together (`skinny` and `small`).
#[derive(Clone, Copy, PartialEq)]
pub enum Banding {
    /// Many neighbouring short rows, which are one stream as they are.
    Short,
    /// Neighbouring long rows of an operand that is likely to be in cache. There are more of them
    /// than a prefetcher follows, which saves loading and storing sums.
    Cached,
    /// Long rows far apart, and then the next of each. Memory is read as a few unbroken streams,
    /// which is what hardware prefetchers follow best.
    Interleaved,
}

impl Shape {
    /// The columns and the depth that a kernel covers at once, in a block that is `depth` deep.
    pub fn pass(&self, depth: usize) -> Extents {
        let [columns, depth] = match self.method {
            Method::Packed => self.packed_pass(depth),
            Method::Direct => self.direct_pass(depth),
            Method::Dots => self.dots_pass(depth),
        };
        Extents { rows: self.rows, columns, depth }
    }

    fn packed_pass(&self, depth: usize) -> [usize; 2] {
        const DEEPEST: usize = 1024;
        const WIDEST: usize = 1024;
        /// Larger panels leave a product too few passes to fetch one during another.
        const MOST_BYTES: usize = 256 << 10;
        let core = &self.core;
        // The cache also holds the next pass's source, the rows and the sums. Shallow, wide passes
        // read that source in longer stretches (`large`).
        let elements = (3 * core.in_l2(8)).min(MOST_BYTES / core.element_bytes);
        let shallowest = match core.lanes * core.element_bytes {
            CACHE_LINE => 256,
            // Many rows repay a source that is read in short stretches. Deep passes then reload
            // their sums less often, which gains a tenth on a result that is larger than the cache.
            _ if self.rows >= 256 && Run::of(&self.axes.depth, LHS).is_contiguous() => DEEPEST,
            _ => 192,
        };
        let width = core.tile_width();
        let deepest = (elements / self.columns.next_multiple_of(width)).clamp(shallowest, DEEPEST);
        let depth = Parts::at_most(depth, deepest, 16).longest();
        [(elements / depth).min(WIDEST).next_multiple_of(width.max(16)), depth]
    }

    pub fn banding(&self) -> Banding {
        // Most of an operand that is a little too large for the cache stays there too.
        let most_cached = self.core.caches.l2 / 4 * 5;
        let row = Run::of(&self.axes.columns, RHS).length;
        let bytes = self.batches * self.depth * self.columns * self.core.element_bytes;
        if row * self.core.element_bytes <= 4 * CACHE_LINE {
            Banding::Short
        } else if bytes <= most_cached {
            Banding::Cached
        } else {
            Banding::Interleaved
        }
    }

    fn direct_pass(&self, depth: usize) -> [usize; 2] {
        /// Whole tiles of any width.
        const COLUMN_UNIT: usize = 192;
        // A sweep's sums stay in the second-level cache, and a band of short rows in the first.
        let columns = (self.core.in_l2(8) / self.rows).max(1).next_multiple_of(COLUMN_UNIT);
        let band = match self.banding() {
            Banding::Short => self.core.in_l1(3) / Run::of(&self.axes.columns, RHS).length,
            Banding::Cached => 16,
            Banding::Interleaved if self.rows > 2 => MAX_STREAMS,
            Banding::Interleaved => MAX_STREAMS - 2,
        };
        [columns, Parts::at_most(depth, band.min(256), 1).longest()]
    }

    fn dots_pass(&self, depth: usize) -> [usize; 2] {
        // The rows of one call stay in the first-level cache, and columns that several calls read
        // in the second.
        let deepest = self.core.in_l1(3) / self.rows.min(DOT_ROWS);
        let depth = Parts::at_most(depth, deepest, 16).longest();
        let shared = (self.core.in_l2(8) / depth).next_multiple_of(16);
        [if self.rows > DOT_ROWS { shared } else { 4 * shared }.min(1024), depth]
    }

    /// The most rows in a block that has `columns`, all of which are computed in `passes`.
    pub fn block_rows(&self, columns: usize, passes: usize) -> usize {
        match self.method {
            Method::Direct | Method::Dots => TALL_BLOCK,
            // A block that takes one pass has nothing to fetch, and can fit the first-level cache.
            Method::Packed if passes == 1 && self.rows > TALL_BLOCK => {
                (self.core.in_l1(2) / columns).clamp(SHORT_BLOCK, 4 * TALL_BLOCK)
            }
            Method::Packed => (self.core.in_l2(2) / columns).clamp(SHORT_BLOCK, TALL_BLOCK),
        }
    }

    /// The parts of the depth that get sums of their own: to keep the passes few, and to give
    /// threads a share of a product whose result is small.
    pub fn depth_parts(&self) -> Parts {
        /// With less work in a part, starting it would show.
        const TASK_CYCLES: f64 = 30_000.0;
        let columns_per_block = match self.method {
            Method::Packed => 128,
            Method::Direct => usize::MAX,
            Method::Dots => 16,
        };
        let blocks =
            self.batches * (self.rows / 96).max(1) * (self.columns / columns_per_block).max(1);
        let with_at_least = |steps: usize, cycles: f64| {
            (self.depth / steps).min((self.cycles / cycles) as usize).max(1)
        };
        // Adding up parts this deep takes about 1% of the time, so there may be any number.
        let free = with_at_least(8 * (self.rows + self.columns), TASK_CYCLES * blocks as f64);
        // Shallower parts cost more, and are worth it only until a few cores have work.
        let needed = if blocks < 4 { with_at_least(256, TASK_CYCLES).min(16 / blocks) } else { 1 };
        let for_accuracy = self.depth.div_ceil(self.pass(self.depth).depth).div_ceil(MOST_PASSES);
        Parts::aligned(self.depth, for_accuracy.max(1 << free.max(needed).ilog2()), 16)
    }
}
