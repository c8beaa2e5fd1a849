//! The time that each way of computing a contraction would take, and the choice between them.
//!
//! Times are rough counts of cycles on one core, fitted to the benchmarks that each comment names.
//! A choice changes the order of the sums, so none depends on the number of threads.

use super::blocking::Core;
use super::lanewise::Lanes;
use super::shape::{Method, Shape};
use super::walk::{LHS, OUT, RHS, Run};
use super::winograd::Window;
use crate::kernels::{BOUNDS, DOT_ROWS, MAX_ROWS};
use crate::routine::extent;
use crate::{Contraction, Element, Epilogue};

/// The estimates are rough, so the plain way keeps its place unless another takes less than this
/// part of its time.
pub const MARGIN: f64 = 0.85;
/// Steps of depth this many elements apart crowd a few cache sets and outrun the prefetcher.
pub const FAR_STEP: usize = 128;
/// To work out a block's passes and addresses (`small`).
const BLOCK_CYCLES: f64 = 150.0;
/// To copy a vector from beyond the first-level cache.
const COPY_CYCLES: f64 = 2.0;
/// To transform a weight to one of Winograd's points.
pub const TRANSFORM_CYCLES: f64 = 0.3;

/// A way to compute a contraction.
pub enum Route {
    Blocks(Shape),
    Small(Shape),
    Lanewise { lanes: Lanes, cycles: f64 },
    Winograd { window: Window, tile: usize, cycles: f64 },
}

impl Route {
    pub fn fastest(contraction: &Contraction, core: Core) -> Route {
        if let Some(route) = Route::winograd(contraction, core) {
            return route;
        }
        let shape = Shape::best(contraction, core);
        let in_blocks = shape.cycles + shape.batches as f64 * BLOCK_CYCLES;
        if let Some(lanes) = Lanes::find(contraction)
            && let cycles = lanewise_cycles(&lanes, extent(&contraction.depth), core)
            && cycles <= in_blocks
        {
            Route::Lanewise { lanes, cycles }
        } else if !shape.exchanged && shape.small_cycles() <= in_blocks {
            Route::Small(shape)
        } else {
            Route::Blocks(shape)
        }
    }

    /// If it is allowed, and beats the direct way.
    fn winograd(contraction: &Contraction, core: Core) -> Option<Route> {
        let is_allowed = contraction.element == Element::F32 && !contraction.as_written;
        let window = Window::find(contraction).filter(|_| is_allowed)?;
        let [small, large] = [2, 4].map(|tile| (tile, winograd_cycles(&window, tile, core)));
        let (tile, cycles) = if small.1 <= large.1 { small } else { large };
        let direct = Shape::new(contraction.clone(), core).cycles;
        (cycles < MARGIN * direct).then_some(Route::Winograd { window, tile, cycles })
    }

    /// Whether to keep a second copy of an operand, as `panels` of so many `bytes`, instead.
    pub fn loses_to(&self, panels: &Shape, bytes: usize) -> bool {
        /// Less is not worth the memory.
        const LEAST_GAIN: f64 = 1.02;
        /// An operand that is read in place is not aligned, and its sums are stored for each band.
        const IN_PLACE: f64 = 1.1;
        const BYTES_PER_CYCLE_BEYOND_L2: f64 = 8.0;
        let Route::Blocks(usual) = self else { return false };
        // The operand must reach the cores either way, unless the caches of two can hold it.
        let is_cached = bytes <= 2 * usual.core.caches.l2;
        let streaming = if is_cached { 0.0 } else { bytes as f64 / BYTES_PER_CYCLE_BEYOND_L2 };
        let slowness = if usual.method == Method::Packed { 1.0 } else { IN_PLACE };
        let [with, without] = [panels.delivered_cycles(), slowness * usual.delivered_cycles()];
        LEAST_GAIN * with.max(streaming) < without.max(streaming)
    }
}

fn lanewise_cycles(lanes: &Lanes, depth: usize, core: Core) -> f64 {
    const CALL_CYCLES: f64 = 15.0;
    let steps = lanes.count.div_ceil(core.lanes) * depth;
    extent(&lanes.results) as f64 * (steps as f64 + CALL_CYCLES)
}

/// Transforms are bound by the second-level cache, so their cost goes by the element rather than by
/// the vector (`convolution` and `gradient`).
fn winograd_cycles(window: &Window, tile: usize, Core { lanes, .. }: Core) -> f64 {
    const PER_ACTIVATION: f64 = 0.4;
    const PER_GATHERED: f64 = 0.7;
    let (tiles, channels) = (window.tiles(tile) as f64, window.channels.size as f64);
    let features = window.features.next_multiple_of(lanes) as f64;
    let gathering = if window.has_vectors_of(lanes) { 0.0 } else { PER_GATHERED };
    let per_point = channels * features * (tiles.max(4.0) * 0.7 / lanes as f64 + TRANSFORM_CYCLES)
        + tiles * (channels * (PER_ACTIVATION + gathering) + features * PER_ACTIVATION);
    per_point * ((tile + 2).pow(2) + BOUNDS) as f64
}

impl Shape {
    /// For all batches, if `method` can read these operands.
    pub fn cycles_by(&self, method: Method) -> Option<f64> {
        let (columns, depth) = (Run::of(&self.axes.columns, RHS), Run::of(&self.axes.depth, RHS));
        let has_vectors = columns.is_contiguous() || columns.has_stretches_of(2 * self.core.lanes);
        let one_batch = match method {
            Method::Packed => self.tile_cycles() + self.packing_cycles(),
            Method::Direct if has_vectors && depth.whole => {
                self.tile_cycles() + self.rereading_cycles()
            }
            Method::Dots if depth.is_contiguous() => self.dots_cycles(),
            Method::Direct | Method::Dots => return None,
        };
        Some(one_batch * self.batches as f64)
    }

    /// With the estimate for a right operand that arrives in panels.
    pub fn in_panels(self) -> Shape {
        Shape { cycles: self.tile_cycles() * self.batches as f64, ..self }
    }

    /// With the cost of moving results that the kernels cannot store in place.
    pub fn delivered_cycles(&self) -> f64 {
        let columns = Run::of(&self.axes.columns, OUT);
        let per_element = match self.axes.epilogue {
            Epilogue::None if columns.is_contiguous() => 0.0,
            Epilogue::None if columns.has_stretches_of(8) => 0.25,
            Epilogue::Tiles | Epilogue::Rows if !self.exchanged => 0.0,
            _ => 1.5,
        };
        self.cycles + (self.batches * self.rows * self.columns) as f64 * per_element
    }

    /// For a block on a thread that has neither operand in its cache yet.
    pub fn block_cycles(&self, rows: usize, columns: usize, depth: usize) -> f64 {
        let whole = self.batches * self.rows * self.columns * self.depth;
        let vectors = ((rows + columns) * depth) as f64 / self.core.lanes as f64;
        self.cycles * (rows * columns * depth) as f64 / whole as f64
            + vectors * COPY_CYCLES
            + BLOCK_CYCLES
    }

    /// For all batches, by a list of kernel calls that neither block nor prefetch (`small`).
    fn small_cycles(&self) -> f64 {
        const SLOWNESS: f64 = 1.1;
        let is_plain = Run::of(&self.axes.columns, RHS).is_contiguous()
            && Run::of(&self.axes.depth, RHS).whole;
        let reading = if is_plain { self.rereading_cycles() } else { self.packing_cycles() };
        SLOWNESS * (self.tile_cycles() + reading) * self.batches as f64
    }

    /// The vectors in one batch of the right operand.
    fn rhs_vectors(&self) -> f64 {
        (self.columns.div_ceil(self.core.lanes) * self.depth) as f64
    }

    /// Two vector multiply-adds a cycle, if there are enough independent sums and the left operand
    /// is cheap to read.
    fn tile_cycles(&self) -> f64 {
        let sums = self.rows.min(MAX_ROWS) * self.columns.div_ceil(self.core.lanes);
        let stalled = (8.0 / sums as f64).max(1.0);
        let is_far = Run::of(&self.axes.depth, LHS).stride.unsigned_abs() >= FAR_STEP;
        let waiting = if is_far { (self.rows * self.depth) as f64 * 0.5 } else { 0.0 };
        self.rows.max(2) as f64 * self.rhs_vectors() * 0.5 * stalled + waiting
    }

    fn packing_cycles(&self) -> f64 {
        let lanes = self.core.lanes;
        let (columns, depth) = (Run::of(&self.axes.columns, RHS), Run::of(&self.axes.depth, RHS));
        let per_vector = if columns.is_contiguous() || columns.has_stretches_of(4 * lanes) {
            COPY_CYCLES
        } else if depth.has_stretches_of(4) {
            0.5 * lanes as f64
        } else {
            1.25 * lanes as f64
        };
        self.rhs_vectors() * per_vector
    }

    /// What later strips of rows lose by reading the right operand where it lies (`skinny`). That
    /// is little if it is so narrow as to be nearly a panel (`gradient`).
    fn rereading_cycles(&self) -> f64 {
        let is_narrow = Run::of(&self.axes.depth, RHS).stride.unsigned_abs() <= 64;
        let later_strips = self.rows.div_ceil(MAX_ROWS) - 1;
        later_strips as f64 * self.rhs_vectors() * if is_narrow { 0.27 } else { 1.25 }
    }

    /// Each few rows fetch the columns from the second-level cache again (`skinny`).
    fn dots_cycles(&self) -> f64 {
        const PER_VECTOR: f64 = 0.6;
        const PER_SUM: f64 = 4.0;
        const PER_FETCHED: f64 = 0.06;
        let is_gathered = !Run::of(&self.axes.depth, LHS).is_contiguous();
        let (rows, depth) = (self.rows as f64, self.depth as f64);
        let per_dot = self.depth.div_ceil(self.core.lanes) as f64 * PER_VECTOR + PER_SUM;
        let fetching = (self.rows.div_ceil(DOT_ROWS) - 1) as f64 * depth * PER_FETCHED;
        self.columns.next_multiple_of(4) as f64 * (rows * per_dot + fetching)
            + if is_gathered { rows * depth } else { 0.0 }
    }
}
