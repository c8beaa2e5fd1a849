//! Into how many pieces to cut a reduction or a histogram.
//!
//! The pieces decide the order of a sum, so they follow from the shapes and the target, and never
//! from the threads. They are chosen as if each had a core: the time is then that of one piece
//! plus that of joining them all, which is least at a square root. What joining costs on few cores
//! is an ever smaller share of the whole.

use downhaul_target::Target;

use super::caches::rows_side_by_side;
use super::cycles::{CALL, SHARED_LAUNCH, nearby_l3};
use super::{CACHE_LINE, STRIP_LINES, SUM_BLOCK};

/// With this many tasks, even the largest machines are evenly busy.
const ENOUGH_TASKS: i64 = 512;
/// Fewer results that stay together in a fused row leave even a small machine idle.
const FEWEST_FUSED_ROWS: i64 = 4;
/// A processor's prefetcher follows about this many streams, if each is this long.
const STREAMS: i64 = 16;
const STREAM_BYTES: i64 = 1 << 10;

/// Storing a partial result and reading it back, counted in terms of the sum. Along a row, the
/// lanes of a vector must be joined first.
const JOIN_DOWN_COLUMNS: f64 = 4.0;
const JOIN_ALONG_ROWS: f64 = 64.0;
/// On one core nothing is gained, so a piece should take this many times as long as joining it.
const PIECE_PER_JOIN: f64 = 16.0;

pub struct Reduction {
    /// How many tensors it reduces side by side, and how many results each gives.
    pub inputs: usize,
    pub results: i64,
    /// The terms of each result.
    pub terms: i64,
    pub element_bytes: i64,
    /// What computing a term costs, in additions.
    pub term_cost: i64,
    /// The axis that would be cut.
    pub length: i64,
    /// How many results lie along the axes outside that one.
    pub outer: i64,
    /// How many neighbouring elements belong to different results: 1 along rows.
    pub columns: i64,
}

impl Reduction {
    /// How many rows to take as one, if rows that end inside a cache line waste enough of the time.
    pub fn rows_to_join(&self) -> Option<i64> {
        /// In the time of reading a line: a row's addition must wait for the one before.
        const LATENCY: f64 = 1.5;
        /// The lines that a second kernel must save, to be worth calling and compiling.
        const LEAST_SAVING: f64 = 400.0;
        let line = CACHE_LINE / self.element_bytes.max(4);
        if self.columns <= 1 || self.columns >= STREAM_BYTES / self.element_bytes {
            return None;
        }
        let strip = STRIP_LINES * line;
        let fills = |rows: &i64| rows * self.columns % line == 0 && rows * self.columns >= strip;
        let rows = (0..=strip.ilog2()).map(|power| 1 << power).find(fills)?;
        let lines = self.columns as f64 / line as f64;
        let strips = (self.columns as f64 / strip as f64).ceil();
        let alone = (lines + if lines.fract() > 0.0 { strips } else { 0.0 }).max(LATENCY);
        let joined = self.terms / self.length * (self.length - self.length % rows);
        let saving = joined as f64 * (alone - lines) - rows as f64 * (alone + lines);
        let pays = saving >= self.terms as f64 * alone / 8.0
            && saving * (self.results / self.columns) as f64 >= LEAST_SAVING;
        pays.then_some(rows)
    }

    /// For an open axis: into how many pieces to cut it, and what their lengths are a multiple of.
    /// It may be very long, so it is cut wherever the results alone would leave cores idle.
    pub fn open_pieces(&self) -> Option<[i64; 2]> {
        const PIECES: i64 = 64;
        let line = CACHE_LINE / self.element_bytes.max(4);
        let tasks = self.results / self.columns.min(line);
        (tasks < FEWEST_FUSED_ROWS).then_some([PIECES, (line / self.columns).max(1)])
    }

    /// The length of a piece along the axis, if cutting pays. `is_spread` tells whether its results
    /// are spread back over its input, as those of a softmax are.
    pub fn piece(&self, is_spread: bool, target: &Target) -> Option<i64> {
        // Several partial results for each piece cost more than the streams that go unfollowed.
        let stride = self.columns * self.element_bytes;
        let rows = if self.inputs > 1 { SUM_BLOCK } else { rows_side_by_side(stride, STREAMS) };
        if self.outruns_the_prefetcher(target) && self.length >= 4 * rows {
            return Some(rows);
        }
        let row_bytes = self.terms.saturating_mul(self.element_bytes);
        let fuses_by_rows = is_spread && self.columns == 1;
        if fuses_by_rows && self.results >= FEWEST_FUSED_ROWS && row_bytes <= target.caches.l2 {
            return None;
        }
        let per_task = self.columns.min(self.strip_bytes(target) / self.element_bytes);
        let task_terms = self.terms as f64 * per_task as f64;
        let join = if self.columns > 1 { JOIN_DOWN_COLUMNS } else { JOIN_ALONG_ROWS };
        // A task takes its piece of all the outer results, and those are joined side by side.
        let joins = self.terms as f64 / join;
        let best =
            (joins * self.outer as f64).sqrt().min(joins / PIECE_PER_JOIN).max(joins.sqrt()) as i64;
        let lanes = (target.vector_bytes() / self.element_bytes.max(4)) as f64;
        let tasks = self.results / per_task;
        // A core does two additions while it reads a term. Several tasks share that work already.
        let cycles = if tasks < FEWEST_FUSED_ROWS { (self.term_cost / 2).max(1) } else { 1 };
        let pays = tasks < ENOUGH_TASKS && task_terms * cycles as f64 / lanes > SHARED_LAUNCH;
        let most = best.min(self.length);
        // Equal pieces spare a kernel for the rest.
        let equal = || {
            (most / 4..=most).rev().find(|&pieces| pieces > self.outer && self.length % pieces == 0)
        };
        (pays && most > self.outer).then(|| self.length / equal().unwrap_or(most))
    }

    /// The width of the columns that one task can take down all rows at full speed. Once a strip
    /// of single cache lines outgrows L1, it must be wide enough to be prefetched.
    fn strip_bytes(&self, target: &Target) -> i64 {
        let stays_in_l1 = self.terms < 2 * target.caches.l1 / CACHE_LINE;
        if stays_in_l1 { CACHE_LINE } else { 2 * STREAM_BYTES }
    }

    /// Beyond the cache, a fold down wide columns is only as fast as its rows are prefetched.
    fn outruns_the_prefetcher(&self, target: &Target) -> bool {
        let bytes = self.results.saturating_mul(self.terms).saturating_mul(self.element_bytes);
        self.length == self.terms
            && self.columns * self.element_bytes >= STREAM_BYTES
            && bytes > nearby_l3(target) / 2
    }
}

/// For `updates` elements in `rows` rows that are added to `sums` places. 1 if cutting does not pay.
pub fn histogram_pieces(updates: i64, sums: i64, rows: i64) -> i64 {
    /// Adding an element of a row to its place, what each row waits for the one before, and
    /// clearing and joining one sum of a piece.
    const UPDATE: f64 = 2.0;
    const ROW: f64 = 8.0;
    const JOIN: f64 = 0.5;
    /// On one core nothing is gained, so joining may add only this share to the time.
    const MOST_OVERHEAD: f64 = 1.0 / 24.0;
    let (updating, joining) =
        (updates as f64 * UPDATE + rows as f64 * ROW, sums as f64 * JOIN + CALL);
    let best = (updating / joining).sqrt().min(MOST_OVERHEAD * updating / joining);
    // A power of two divides evenly among the usual numbers of threads.
    let pieces = 1 << (best as i64).min(rows).max(1).ilog2();
    // Clearing, scattering and joining are three launches, and two pieces would not repay them.
    if pieces > 2 && updating > 4.0 * SHARED_LAUNCH { pieces } else { 1 }
}

/// Whether a maximum of so many terms saves more than it takes to turn its key back into a float.
pub fn repays_integer_keys(terms: i64) -> bool {
    terms >= 16
}
