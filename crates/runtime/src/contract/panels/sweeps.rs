//! Computes one block of a product with panels: each few panels in turn, for all of its rows.
//!
//! Weights come from main memory. While the strips of rows go through some panels, each fetches
//! its share of the next.

use std::mem::MaybeUninit;
use std::ptr;

use super::super::output::Place;
use super::super::walk::{LHS, RHS, Walk};
use super::PanelLayout;
use crate::kernels::Kernel;
use crate::kernels::panels::{BlockLayout, MAX_PANELS, Sweep, Tiles};
use crate::memory::{CACHE_LINE, Layout, Region};
use crate::parts::{Parts, pieces};
use crate::processor::Processor;
use crate::routine::extent;
use crate::{Blocks, Call, Contraction, Element, Storage};

/// The most rows in a block.
pub const MOST_ROWS: usize = 192;

/// What one core reads from main memory.
const BYTES_PER_CYCLE: f64 = 6.0;

pub struct Sweeps {
    pub layout: PanelLayout,
    /// Of a batch.
    pub rows: usize,
    tiles: Tiles,
    /// For narrow weights that many rows share: what widens a pass of a panel, and room for those.
    widening: Option<(Kernel<Sweep>, Region<u8>)>,
    /// The steps that are summed in registers.
    pass: usize,
    blocks: BlockLayout,
    /// The size of an element of `lhs`, and in such elements where batches and rows begin.
    element_bytes: isize,
    start: isize,
    lhs_batches: Walk,
    lhs_rows: Walk,
    /// The bytes from there to each step.
    offsets: Vec<isize>,
    /// The number of each batch's matrix.
    matrices: Walk,
    /// Products in a cycle.
    rate: f64,
}

impl Sweeps {
    pub fn new(
        axes: &Contraction,
        layout: PanelLayout,
        processor: Processor,
        scratch: &mut Layout,
    ) -> Self {
        /// Each pass adds to the result once, which keeps a long sum accurate.
        const DEEPEST: usize = 1024;
        let (floats, rows) = (processor.floats, extent(&axes.rows));
        let bytes = processor.bytes.taking(axes.element == Element::U8);
        let float_rate = 2.0 * (processor.set.f32.lanes * 4 / axes.element.bytes()) as f64;
        let (format, blocks) = match layout.storage {
            Storage::Plain | Storage::F16 => (0, BlockLayout::default()),
            Storage::Bf16 => (1, BlockLayout::default()),
            Storage::Blocks(blocks) => (1 + blocks.bits as usize / 4, blocks.layout()),
        };
        let (few, widen) = floats.narrow[format];
        let deep = Parts::at_most(layout.depth, DEEPEST, 16).longest();
        let (tiles, pass, rate, widens) = match axes.element {
            Element::U8 | Element::I8 => (bytes.bytes, layout.steps(), bytes.rate, false),
            Element::ScaledI8 => {
                (processor.bytes.scaled[format - 2], layout.depth, processor.bytes.rate, false)
            }
            Element::F64 => (floats.f64, deep, float_rate, false),
            Element::I16Pair | Element::Bf16Pair => (floats.pairs, deep, float_rate, false),
            Element::F32 if layout.storage.is_plain() => (floats.f32, deep, float_rate, false),
            Element::F32 if rows <= few.len() => (few, DEEPEST, float_rate / 3.0, false),
            Element::F32 => (floats.f32, Blocks::LONGEST, float_rate, true),
        };

        let element_bytes =
            if axes.element.has_bytes() { 1 } else { axes.element.bytes() as isize };
        let (depth, unit) = (Walk::new(&axes.depth, LHS), if layout.has_marks() { 4 } else { 1 });
        // A spare step of bytes has weights of zero.
        let offset = |step: usize| depth.at((step * unit).min(layout.depth - unit)) * element_bytes;
        let steps = if axes.element == Element::ScaledI8 { 0 } else { layout.steps() };
        let (mut batch, mut count) = (axes.batch.clone(), 1);
        for axis in batch.iter_mut().rev().filter(|axis| axis.rhs != 0) {
            (axis.rhs, count) = (count, count * axis.size as i64);
        }
        Sweeps {
            layout,
            rows,
            tiles,
            widening: widens.then(|| (widen, scratch.reserve(MAX_PANELS * pass * CACHE_LINE))),
            pass,
            blocks,
            element_bytes,
            start: axes.lhs_offset as isize,
            lhs_batches: Walk::new(&axes.batch, LHS),
            lhs_rows: Walk::new(&axes.rows, LHS),
            offsets: (0..steps).map(offset).collect(),
            matrices: Walk::new(&batch, RHS),
            rate,
        }
    }

    /// The rows and the columns of a full tile. The callback's blocks begin at multiples of 16.
    pub fn tile(&self) -> [usize; 2] {
        let height = self.tiles.len().min(self.rows);
        [height, (self.layout.width() << (self.tiles[height - 1].len() - 1)).max(16)]
    }

    pub fn widens(&self) -> bool {
        self.widening.is_some()
    }

    /// What a pass reads of a row.
    pub fn row_bytes(&self) -> usize {
        let steps = self.pass.min(self.layout.steps());
        steps * if self.layout.has_marks() { 4 } else { self.element_bytes as usize }
    }

    /// For one batch.
    pub fn cycles(&self) -> f64 {
        self.block_cycles(self.rows, self.layout.columns)
    }

    pub fn block_cycles(&self, rows: usize, columns: usize) -> f64 {
        /// Starting a block, and reading a byte of its rows that another core has written.
        const BLOCK: f64 = 200.0;
        const PER_BYTE: f64 = 0.06;
        let panels = columns.div_ceil(self.layout.width());
        let products =
            (rows * panels * self.layout.width()) as f64 * self.layout.depth as f64 / self.rate;
        let streaming = (panels * self.layout.panel_bytes()) as f64 / BYTES_PER_CYCLE;
        let reading = (rows * self.layout.depth) as f64 * self.element_bytes as f64 * PER_BYTE;
        products.max(streaming) + products.min(streaming) / 4.0 + reading + BLOCK
    }

    /// Overwrites the block at `place`, each of whose rows begins where `out` says.
    ///
    /// # Safety
    /// `call` must suit the contraction, and have the rows and the panels at `operands`. The block
    /// must begin with a panel, and have room to end with one.
    pub unsafe fn compute(
        &self,
        call: &Call,
        operands: [usize; 2],
        place: &Place,
        out: impl Fn(usize) -> *mut u8,
        scratch: *mut u8,
    ) {
        let (layout, panel_bytes) = (&self.layout, self.layout.panel_bytes());
        // SAFETY: guaranteed by the caller.
        let [lhs, panels] = operands.map(|index| unsafe { call.operand::<u8>(index) });
        let first = self.start + self.lhs_batches.at(place.batch);
        let mut lhs_rows = [MaybeUninit::<*const u8>::uninit(); MOST_ROWS];
        let mut out_rows = [MaybeUninit::<*mut u8>::uninit(); MOST_ROWS];
        for (index, row) in place.rows.clone().enumerate() {
            lhs_rows[index]
                .write(lhs.wrapping_offset((first + self.lhs_rows.at(row)) * self.element_bytes));
            out_rows[index].write(out(row));
        }
        let groups = [2, 3].map(|index| match layout.element {
            // SAFETY: such a contraction has these operands.
            Element::ScaledI8 => unsafe {
                call.operand::<f32>(index).add(place.rows.start * layout.depth / Blocks::GROUP)
            }
            .cast_const(),
            _ => ptr::null(),
        });
        let number = self.matrices.at(place.batch) as usize * layout.panels()
            + place.columns.start / layout.width();
        let panels = panels.wrapping_add(number * panel_bytes).cast_const();
        let (rows, count) = (place.rows.len(), place.columns.len().div_ceil(layout.width()));
        let strips = rows.div_ceil(self.tiles.len());
        let (height, widest) =
            (rows / strips, 1 << (self.tiles[rows.div_ceil(strips) - 1].len() - 1));
        let mut sweep = Sweep {
            lhs: lhs_rows.as_ptr().cast(),
            out: out_rows.as_ptr().cast(),
            strips,
            column: 0,
            accumulate: false,
            offsets: ptr::null(),
            steps: 0,
            weights: panels,
            panel_bytes,
            upcoming: panels,
            pace: CACHE_LINE.div_ceil(strips),
            blocks: self.blocks,
            groups,
        };
        // A single strip reads each panel from end to end. More keep a pass of their rows in cache.
        let together = if strips == 1 && !self.widens() { widest } else { count };
        for some in pieces(0..count, together) {
            for steps in pieces(0..layout.steps(), self.pass) {
                let (begin, end) =
                    (layout.bytes_before(steps.start), layout.bytes_before(steps.end));
                (sweep.steps, sweep.accumulate) = (steps.len(), steps.start > 0);
                sweep.offsets = self.offsets.as_ptr().wrapping_add(steps.start);
                let mut panel = some.start;
                while panel < some.end {
                    let across = 1 << (some.end - panel).min(widest).ilog2();
                    let next = match panel + across {
                        next if next < some.end => next * panel_bytes + begin,
                        _ if steps.end < layout.steps() => some.start * panel_bytes + end,
                        next => next * panel_bytes,
                    };
                    sweep.weights = panels.wrapping_add(panel * panel_bytes + begin);
                    (sweep.upcoming, sweep.column) =
                        (panels.wrapping_add(next), panel * CACHE_LINE);
                    // SAFETY: these rows, panels and steps lie within the block.
                    unsafe { self.sweep(sweep, [rows, height], across, scratch) };
                    panel += across;
                }
            }
        }
    }

    /// Takes `rows` through so many panels, in strips of `height` or of one more.
    #[inline(always)]
    unsafe fn sweep(
        &self,
        mut sweep: Sweep,
        [rows, height]: [usize; 2],
        panels: usize,
        scratch: *mut u8,
    ) {
        /// How far ahead of itself a single strip fetches.
        const AHEAD: usize = 2048;
        let pass_bytes = self.layout.bytes_before(sweep.steps);
        if let Some((widen, room)) = &self.widening {
            let panel_bytes = sweep.steps * CACHE_LINE;
            for panel in 0..panels {
                let to = room.at(scratch).wrapping_add(panel * panel_bytes);
                let [weights, upcoming] = [sweep.weights, sweep.upcoming]
                    .map(|at| at.wrapping_add(panel * sweep.panel_bytes));
                // SAFETY: there is room for a pass of as many panels as any kernel takes.
                unsafe { widen(&Sweep { out: &to, weights, upcoming, pace: CACHE_LINE, ..sweep }) };
            }
            let weights = room.at(scratch).cast_const();
            sweep = Sweep { weights, panel_bytes, upcoming: weights, pace: 0, ..sweep };
        } else if sweep.strips == 1 && (panels == 1 || pass_bytes > 4 * AHEAD) {
            sweep.upcoming = sweep.weights.wrapping_add(AHEAD >> panels.ilog2());
        }
        // Shorter tiles are at least as wide.
        let tile = |height: usize| self.tiles[height - 1][panels.ilog2() as usize];
        let (strips, taller) = (sweep.strips, rows - height * sweep.strips);
        if taller > 0 {
            sweep.strips = taller;
            // SAFETY: guaranteed by the caller.
            unsafe { tile(height + 1)(&sweep) };
            let done = (height + 1) * taller;
            (sweep.lhs, sweep.out) = (sweep.lhs.wrapping_add(done), sweep.out.wrapping_add(done));
            for first in &mut sweep.groups {
                *first = first.wrapping_add(done * sweep.steps / Blocks::GROUP);
            }
            sweep.upcoming =
                sweep.upcoming.wrapping_add(taller * sweep.pace * pass_bytes / CACHE_LINE);
            sweep.strips = strips - taller;
        }
        // SAFETY: guaranteed by the caller.
        unsafe { tile(height)(&sweep) };
    }
}
